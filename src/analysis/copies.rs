//! Recognises a second copy of a process's log, so that it counts once.
//!
//! Two real calls can have the same text and nearly the same time, so single records are never compared. A copy is
//! known by its first record being one that was read before; it is then passed over until it gets further than the
//! original did.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::fast::{FixedState, RandomState};

use super::StreamId;
use crate::api::Time;

/// Starts that are remembered. A file with more processes than this is no set of copies.
const MOST_STARTS: usize = 100_000;

/// Tells a record from others, however it was wrapped or escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
    pub time: Time,
    file: u64,
}

impl Mark {
    pub fn of(file: &[u8], time: Time) -> Self {
        Self { time, file: FixedState::default().hash_one(file) }
    }
}

/// A stretch of one process's log.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub stream: StreamId,
    /// The latest time in it.
    pub latest: Time,
    last: Mark,
    /// How many records in a row had that mark.
    repeats: u32,
}

/// Where one speaker is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub run: Option<usize>,
    /// While it retells its run: how many more records with the run's last mark are still old.
    retelling: Option<u32>,
}

impl Place {
    pub fn is_retelling(&self) -> bool {
        self.retelling.is_some()
    }
}

#[derive(Debug, Default)]
pub struct Copies {
    pub runs: Vec<Run>,
    /// Records that begin a process or a file, with the run in which each was read.
    starts: HashMap<Mark, Option<usize>, RandomState>,
    /// Whether some file's first record has yet to be met.
    watching: bool,
}

impl Copies {
    /// Announces the first record of a file that will be read later.
    pub fn expect(&mut self, first: Mark) {
        self.starts.insert(first, None);
        self.watching = true;
    }

    /// Whether the record was read before. `begins` is true for the first record of a process or of a speaker.
    pub fn is_repeat(&mut self, place: &mut Place, mark: Mark, begins: bool) -> bool {
        if begins {
            let original = self.starts.get(&mark).copied().flatten();
            // Within one run, a start that shares its microsecond with the record before is no retelling.
            if let Some(run) = original.filter(|&run| place.run != Some(run) || self.runs[run].last != mark) {
                *place = Place { run: Some(run), retelling: Some(self.runs[run].repeats) };
            }
        }
        let (Some(run), Some(left)) = (place.run.map(|run| self.runs[run]), place.retelling) else { return false };
        let is_old = mark.time <= run.latest;
        let left = left - u32::from(mark == run.last);
        place.retelling = Some(left).filter(|&left| is_old && left > 0);
        is_old
    }

    /// Notes a record that is new.
    pub fn note(&mut self, place: &mut Place, stream: StreamId, mark: Mark, begins: bool) {
        let index = match place.run {
            Some(run) if !begins || self.runs.len() >= MOST_STARTS => run,
            _ => {
                self.runs.push(Run { stream, latest: mark.time, last: mark, repeats: 0 });
                self.starts.insert(mark, Some(self.runs.len() - 1));
                *place.run.insert(self.runs.len() - 1)
            }
        };
        let run = &mut self.runs[index];
        run.repeats = if run.last == mark { run.repeats.saturating_add(1) } else { 1 };
        (run.latest, run.last) = (run.latest.max(mark.time), mark);
        if self.watching
            && let Some(unread @ None) = self.starts.get_mut(&mark)
        {
            *unread = Some(index);
        }
    }
}
