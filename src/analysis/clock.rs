//! The time of one evaluation.

use crate::api::Time;

/// Remembers the earliest future time that it was asked about, which is when the answers will change.
pub struct Clock {
    pub now: Time,
    next: Option<Time>,
}

impl Clock {
    pub fn at(now: Time) -> Self {
        Self { now, next: None }
    }

    pub fn passed(&mut self, time: Time) -> bool {
        if time > self.now {
            self.next = Some(self.next.map_or(time, |next| next.min(time)));
        }
        time <= self.now
    }

    pub fn next(&self) -> Option<Time> {
        self.next
    }
}
