//! What every part of the analysis judges by. None of it is stored.

use wildmatch::WildMatch;

use crate::api::{Duration, OTHERS, Spec, Time};
use crate::facts::Coverage;

#[derive(Debug, Default)]
pub struct Context {
    pub spec: Spec,
    pub generation: Option<i64>,
    pub coverage: Coverage,
    /// How far the cluster's clock is behind the operator's.
    pub skew: Duration,
    ignored: Vec<WildMatch>,
}

impl Context {
    pub fn set_spec(&mut self, spec: Spec, generation: Option<i64>) {
        self.ignored = spec.ignore_webhooks.iter().map(|glob| WildMatch::new(glob)).collect();
        self.spec = spec;
        self.generation = generation;
    }

    pub fn is_ignored(&self, name: &[u8]) -> bool {
        self.ignored.iter().any(|glob| glob.matches(&String::from_utf8_lossy(name))) && name != OTHERS.as_bytes()
    }

    pub fn is_saved_log(&self) -> bool {
        self.coverage.is_saved_log()
    }
}

/// The time of one evaluation. It remembers the earliest future time that it was asked about, as that is when the
/// answers will change.
pub struct Now {
    pub time: Time,
    next_change: Option<Time>,
}

impl Now {
    pub fn at(time: Time) -> Self {
        Self { time, next_change: None }
    }

    pub fn passed(&mut self, time: Time) -> bool {
        if time > self.time {
            self.next_change = Some(self.next_change.map_or(time, |next| next.min(time)));
        }
        time <= self.time
    }

    pub fn next_change(&self) -> Option<Time> {
        self.next_change
    }
}
