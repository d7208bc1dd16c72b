//! How soon a change is written.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

use crate::api::{Status, Truth};

const SECOND: Duration = Duration::from_secs(1);
/// Counts that keep rising are written ever less often, down to this.
const SLOWEST_DETAILS: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

/// What differs from the stored status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// Counts, times, texts, or only working state.
    Details,
    /// A condition, a state or the timeline.
    Judgement,
    /// A fault has turned True.
    Alarm,
}

impl Change {
    pub fn between(old: &Status, new: &Status) -> Option<Self> {
        if old == new {
            return None;
        }
        if new.faults().any(|fault| old.truth(&fault) != Truth::True) {
            return Some(Self::Alarm);
        }
        let verdicts =
            |status: &Status| status.conditions.iter().map(|it| (it.status, it.reason.clone())).collect::<Vec<_>>();
        let states = |status: &Status| status.dependencies().map(|it| it.failures.state.clone()).collect::<Vec<_>>();
        let is_judged_alike = verdicts(old) == verdicts(new)
            && states(old) == states(new)
            && old.milestones == new.milestones
            && old.observed_generation == new.observed_generation;
        Some(if is_judged_alike { Self::Details } else { Self::Judgement })
    }
}

pub struct WritePolicy {
    written_at: Option<Instant>,
    alarmed_at: Option<Instant>,
    details_wait: Duration,
    retry_at: Instant,
    retries: ExponentialBackoff,
}

impl WritePolicy {
    pub fn new() -> Self {
        Self { written_at: None, alarmed_at: None, details_wait: SECOND, retry_at: Instant::now(), retries: retries() }
    }

    /// Nothing is asked of the management cluster before this.
    pub fn retry_at(&self) -> Instant {
        self.retry_at
    }

    pub fn due(&self, change: Change) -> Instant {
        let earliest = match change {
            Change::Details => self.written_at.map(|at| at + self.details_wait),
            Change::Judgement => self.written_at.map(|at| at + SECOND),
            Change::Alarm => self.alarmed_at.map(|at| at + SECOND),
        };
        earliest.map_or(self.retry_at, |earliest| earliest.max(self.retry_at))
    }

    pub fn written(&mut self, change: Change) {
        let is_steady =
            change == Change::Details && self.written_at.is_some_and(|at| at.elapsed() < self.details_wait + SECOND);
        self.details_wait = if is_steady { (self.details_wait + SECOND / 2).min(SLOWEST_DETAILS) } else { SECOND };
        self.written_at = Some(Instant::now());
        self.retries = retries();
        if change == Change::Alarm {
            self.alarmed_at = self.written_at;
        }
    }

    pub fn failed(&mut self) {
        self.retry_at = Instant::now() + self.retries.next().unwrap_or(LONGEST_RETRY);
    }
}

fn retries() -> ExponentialBackoff {
    let builder = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(LONGEST_RETRY);
    builder.with_jitter().without_max_times().build()
}
