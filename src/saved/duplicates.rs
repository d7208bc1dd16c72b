//! Recognises a second copy of a process's log, so that it counts once.
//!
//! Two real calls can have the same text and the same time, so a record is never dropped for equalling its neighbour.
//! A copy is known by its first record being one that was read before; it is then passed over until it gets further
//! than the original did. That needs no memory, but misjudges filtered copies and overlaps within a file, so the first
//! facts are also remembered one by one, and decide for as long as all of them fit.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::fast::{FixedState, RandomState};

use crate::api::{Duration, Time};

/// Starts that are remembered. A file with more processes than this is no set of copies.
const MOST_STARTS: usize = 100_000;

/// Facts that are remembered one by one.
const MOST_FACTS: usize = 100_000;
/// klog's times go back by up to half of this. Any further, and the log is being told again.
const STEP_BACK: Duration = Duration::millis(100);
/// As much of a message as no wrapper cuts or reflows.
const MESSAGE_START: usize = 96;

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
    /// The number of its pod.
    pub pod: usize,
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
    /// Numbers the stretch that it is in, within which equal records are separate events.
    telling: u32,
    previous: Option<Time>,
}

/// How often one fact has been told.
#[derive(Clone, Copy, Debug, Default)]
struct Told {
    most: u32,
    telling: u32,
    in_telling: u32,
}

impl Place {
    pub fn is_retelling(&self) -> bool {
        self.retelling.is_some()
    }
}

#[derive(Debug, Default)]
pub struct Duplicates {
    pub runs: Vec<Run>,
    /// Records that begin a process or a file, with the run in which each was read.
    starts: HashMap<Mark, Option<usize>, RandomState>,
    /// Whether some file's first record has yet to be met.
    watching: bool,
    facts: HashMap<u64, Told, RandomState>,
    /// The facts of the first telling, which need no index unless a second comes.
    first_facts: Vec<u64>,
    tellings: u32,
}

impl Duplicates {
    /// Announces the first record of a file that will be read later.
    pub fn expect(&mut self, first: Mark) {
        self.starts.insert(first, None);
        self.watching = true;
    }

    /// Whether the record was read before. `begins` is true for the first record of a process or of a speaker, and
    /// `fact` is the message of a record that has a fact.
    pub fn is_repeat(&mut self, place: &mut Place, mark: Mark, begins: bool, fact: Option<&[u8]>) -> bool {
        if place.previous.replace(mark.time).is_none_or(|previous| previous - mark.time > STEP_BACK) {
            for key in std::mem::take(&mut self.first_facts) {
                let told = self.facts.entry(key).or_default();
                *told = Told { most: told.most + 1, telling: 1, in_telling: told.most + 1 };
            }
            self.tellings = self.tellings.wrapping_add(1);
            place.telling = self.tellings;
        }
        let is_retold = self.retells_run(place, mark, begins);
        let Some(message) = fact.filter(|_| self.facts.len() + self.first_facts.len() < MOST_FACTS) else {
            return is_retold;
        };
        let key = FixedState::default().hash_one((mark, &message[..message.len().min(MESSAGE_START)]));
        if self.tellings == 1 {
            self.first_facts.push(key);
            return false;
        }
        let told = self.facts.entry(key).or_default();
        told.in_telling = if told.telling == place.telling { told.in_telling.saturating_add(1) } else { 1 };
        let is_old = told.in_telling <= told.most;
        (told.telling, told.most) = (place.telling, told.most.max(told.in_telling));
        is_old
    }

    fn retells_run(&mut self, place: &mut Place, mark: Mark, begins: bool) -> bool {
        if begins {
            let original = self.starts.get(&mark).copied().flatten();
            // Within one run, a start that shares its microsecond with the record before is no retelling.
            if let Some(run) = original.filter(|&run| place.run != Some(run) || self.runs[run].last != mark) {
                (place.run, place.retelling) = (Some(run), Some(self.runs[run].repeats));
            }
        }
        let (Some(run), Some(left)) = (place.run.map(|run| self.runs[run]), place.retelling) else { return false };
        let is_old = mark.time <= run.latest;
        let left = left - u32::from(mark == run.last);
        place.retelling = Some(left).filter(|&left| is_old && left > 0);
        is_old
    }

    /// Notes a record that is new.
    pub fn note(&mut self, place: &mut Place, pod: usize, mark: Mark, begins: bool) {
        if place.is_retelling() {
            return;
        }
        let index = match place.run {
            Some(run) if !begins || self.runs.len() >= MOST_STARTS => run,
            _ => {
                self.runs.push(Run { pod, latest: mark.time, last: mark, repeats: 0 });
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
