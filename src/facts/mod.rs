//! Evidence as typed facts. Log records, API objects and metrics all end up here, so there is one analysis.

mod cause;
mod etcd;
mod exit;
mod memo;
mod metrics;
mod objects;
mod rules;
mod trace;

pub use cause::{Failure, cause_of};
pub use etcd::etcd_cause_of;
pub use metrics::{SLOW_ETCD_SECONDS, Scrape, ScrapeReader};
pub use objects::*;
pub use rules::{Extractor, is_from_another_component};
pub use trace::Trace;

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
    Denied,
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

/// What comes before and after the first `separator`.
fn split_once<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    // Building a substring searcher costs more than these short texts take to search.
    let at = memchr::memchr_iter(*separator.first()?, text).find(|&at| text[at..].starts_with(separator))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

/// For searching a table: most rows are ruled out by one byte, without a call.
fn starts_with(text: &[u8], start: &str) -> bool {
    let (start, middle) = (start.as_bytes(), start.len() * 7 / 8);
    text.get(middle) == start.get(middle) && text.starts_with(start)
}

fn contains(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}

fn first_word(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr2(b' ', b'\n', text).unwrap_or(text.len())]
}
