//! All that the analysis can be told.

use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::fact::Fact;
use super::metrics::Scrape;
use super::objects::Observation;
use crate::api::{Duration, Exit, Time};

#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// One log record, with its fact if it has one. Only a bare last word in a saved log has no moment.
    Record {
        pod: &'a str,
        moment: Option<Moment>,
        fact: Option<&'a Fact<'a>>,
    },
    Log {
        pod: &'a str,
        event: &'a LogEvent,
    },
    Observation(&'a Observation),
    Scrape {
        scrape: &'a Scrape,
        began_at: Time,
    },
    Coverage(&'a Coverage),
}

/// When something happened, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// As the cluster tells it. This is what the report shows.
    pub logged: Time,
    /// On the operator's clock. This is what ages.
    pub seen: Time,
}

impl Moment {
    pub fn at(time: Time) -> Self {
        Self { logged: time, seen: time }
    }
}

/// What happens to a pod's log, other than records.
#[derive(Clone, Debug, PartialEq)]
pub enum LogEvent {
    /// The pod is listed, with the end of its last container.
    Listed(Option<Termination>),
    /// It no longer is. Unless its log was read to the end, lines may have gone with it.
    Gone { read_to_end: bool },
    /// The log goes on in another file: a new container's, or one that may be either that or a rotation.
    NextFile { is_new_container: bool },
    /// Every record up to here has been told.
    ReadTo(Position),
    /// The cursor's line is not there any more, so lines after it may be missing.
    CursorLost,
    /// The line of this time has turned up, so nothing after it is missing.
    CursorFound(Time),
    /// A new container's log has been read, which followed the line of this time.
    NewContainerRead(Time),
    /// A line's tail was not read.
    LongLine,
}

/// Where the reading of a pod's log carries on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub cursor: Option<Cursor>,
    /// How far the node's clock is behind the operator's.
    pub skew: Duration,
}

/// A line of a pod's log. Stamps have nanoseconds, so it also tells containers apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cursor {
    /// The kubelet's stamp on the line, to the microsecond.
    pub time: Time,
    /// The stamp's remaining nanoseconds.
    pub nanos: u16,
    /// How many lines in a row, up to this one, have that stamp.
    pub lines: u32,
    /// The latest stamp before it, if the clock has stepped back since.
    pub stepped_back_from: Option<Time>,
}

/// The end of a container, as the kubelet tells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Termination {
    pub started_at: Time,
    pub exit: Option<Exit>,
    /// Whether the kubelet is backing off from restarting it.
    pub crash_looping: bool,
    pub restarts: u32,
}
