//! What one log record can show.

use super::cause::Failure;
use super::trace::Trace;
use crate::api::{Cause, ExitReason, MilestoneName, Policy};

/// What one log record shows. Its text is borrowed and still untrusted.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact<'a> {
    /// One of the first things that a process logs.
    Starting,
    Version(&'a [u8]),
    /// The verbosity is high enough for slow traces.
    TracesEnabled,
    Serving,
    /// Only a cluster's first process creates the system PriorityClasses.
    FirstBoot,
    /// The process has published its address, which it does once it is ready.
    Published,
    Reached(MilestoneName),
    /// `namespace/name`.
    Service(&'a [u8]),
    ApiGroup(&'a [u8]),
    WebhookFailed {
        name: &'a [u8],
        policy: Policy,
        failure: Failure<'a>,
    },
    /// Another line's mention of a failed call. It counts only where the call's own line was filtered out.
    WebhookEcho {
        name: &'a [u8],
        policy: Policy,
        /// `None` for a cancelled call.
        failure: Option<Failure<'a>>,
    },
    WebhookCanceled {
        name: &'a [u8],
        /// The failure counter that took it for a failure, if any.
        counted_as: Option<Policy>,
    },
    /// A working webhook said no.
    Denied {
        name: &'a [u8],
    },
    ConversionFailed {
        group: &'a [u8],
        kind: &'a [u8],
        failure: Failure<'a>,
    },
    ApiServiceFailed {
        name: &'a [u8],
        failure: Failure<'a>,
    },
    Slow(Trace),
    EtcdFailed {
        cause: Cause,
        message: &'a [u8],
    },
    Exit {
        reason: ExitReason,
        message: &'a [u8],
        /// It is a line with no header, which may as well be the tail of another message.
        bare: bool,
    },
}
