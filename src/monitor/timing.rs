//! When a monitor's loop has to run again, and whether it is too early for an evaluation.

use std::time::Duration;

use tokio::time::Instant;

use super::coverage::{self, FIRST_LOOK};
use super::health::{Health, Task};
use super::schedule::Plan;
use crate::analysis::Needs;
use crate::api::Reason;
use crate::facts::Coverage;

/// How long a judgement waits for an answer that could change it.
const ANSWER_PATIENCE: Duration = Duration::from_secs(3);
/// A new report gets its conditions after this long, even if they only say that it is too early. Most first looks end
/// sooner, which saves that write.
const FIRST_CONDITIONS: Duration = Duration::from_secs(5);
/// A flood of lines is looked at no more often.
const BETWEEN_PLANS: Duration = Duration::from_millis(25);

pub struct Timing {
    planned_at: Instant,
    wake_at: Option<Instant>,
    lookups_at: Option<Instant>,
    /// When time alone will change the status.
    status_changes_at: Option<Instant>,
    /// When an analysis that has had no evaluation gets one, however far the first look is.
    first_conditions_at: Option<Instant>,
    waiting_for_answer_since: Option<Instant>,
}

impl Timing {
    pub fn new(now: Instant, has_conditions: bool) -> Self {
        Self {
            planned_at: now,
            wake_at: Some(now),
            lookups_at: None,
            status_changes_at: None,
            first_conditions_at: (!has_conditions).then_some(now + FIRST_CONDITIONS),
            waiting_for_answer_since: None,
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.wake_at
    }

    pub fn wake_by(&mut self, at: Instant) {
        self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn wake_for_news(&mut self, now: Instant) {
        self.wake_by(now.max(self.planned_at + BETWEEN_PLANS));
    }

    pub fn want_conditions_at_once(&mut self) {
        self.first_conditions_at = Some(Instant::now());
    }

    /// Half of a large backlog's findings would be a costly write that the whole soon replaces.
    pub fn see_large_backlog(&mut self, now: Instant) {
        self.first_conditions_at.take_if(|at| *at > now);
    }

    pub fn planned(&mut self, plan: &Plan, health: &Health, now: Instant) {
        let status_changes_at = self.status_changes_at.filter(|&at| at > now);
        self.wake_at =
            [plan.wake_at, status_changes_at, coverage::next_change(health, now)].into_iter().flatten().min();
        self.lookups_at = plan.lookups_at;
        self.planned_at = now;
    }

    pub fn evaluated(&mut self, status_changes_at: Option<Instant>) {
        self.status_changes_at = status_changes_at;
        self.first_conditions_at = None;
        self.waiting_for_answer_since = None;
    }

    pub fn too_early_until(
        &mut self,
        coverage: &Coverage,
        health: &Health,
        needs: &Needs,
        now: Instant,
    ) -> Option<Instant> {
        let until = if coverage.reason == Reason::Connecting {
            // What is stored stands until the backlog is read.
            self.first_conditions_at.or(health.looking_since.map(|since| since + FIRST_LOOK))
        } else {
            let lookups = health.probe(&Task::Lookups);
            let is_near = lookups.started_at.is_some() || self.lookups_at.is_some_and(|at| at < now + ANSWER_PATIENCE);
            let awaits_lookup = needs.lookups.has_new && is_near && lookups.setbacks < 3;
            let awaits_objects = health.api_answers()
                && health.object_tasks(needs, now).iter().any(|task| !health.probe(task).is_tried());
            (awaits_lookup || awaits_objects)
                .then(|| *self.waiting_for_answer_since.get_or_insert(now) + ANSWER_PATIENCE)
        };
        until.filter(|&until| now < until)
    }
}
