//! The times when a cluster that had been up did not answer, and what the logs show of why.

use serde::{Deserialize, Serialize};

use super::process::{LEAD_UP, Process};
use super::processes::Processes;
use super::replicas::Replicas;
use crate::analysis::context::Context;
use crate::api::{Duration, Outage, OutageCause, Reason, Status, Time, limits};

/// After this, logs that turn up are about something else.
const EXPLAINED_WITHIN: Duration = Duration::minutes(10);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outages {
    has_answered: bool,
    spans: Vec<Outage>,
    dropped: u64,
}

impl Outages {
    pub fn see_answer(&mut self, at: Time) {
        self.has_answered = true;
        self.end(at);
    }

    pub fn see_silence(&mut self, since: Time) {
        if !self.has_answered || self.spans.last().is_some_and(|last| last.ended_at.is_none()) {
            return;
        }
        self.spans.push(Outage { started_at: since.truncated(Duration::SECOND), ..Outage::default() });
        if self.spans.len() > limits::OUTAGES {
            self.spans.remove(0);
            self.dropped += 1;
        }
    }

    fn end(&mut self, at: Time) {
        if let Some(last) = self.spans.last_mut() {
            last.ended_at.get_or_insert(at.truncated(Duration::SECOND));
        }
    }

    pub fn settle(&mut self, processes: &Processes, replicas: &Replicas, context: &Context, now: Time) {
        if context.coverage.is_deliberate() {
            // Nobody is asking any more.
            self.end(now);
        }
        for outage in self.spans.iter_mut().filter(|outage| outage.cause == OutageCause::Unseen) {
            let (start, end) = (outage.started_at, outage.ended_at.unwrap_or(now) + Duration::SECOND);
            if now - end > EXPLAINED_WITHIN {
                continue;
            }
            let crashed = |process: &Process| {
                process.exit().is_some_and(|exit| exit.is_crash())
                    && process.exit_seen_at().is_some_and(|at| (start - LEAD_UP..=end).contains(&at))
            };
            let is_read = outage.ended_at.is_some()
                && context.coverage.logs_caught_up
                && context.coverage.reason == Reason::Streaming;
            if processes.all().iter().any(crashed) {
                outage.cause = OutageCause::Crashed;
            } else if is_read && kept_running(processes, replicas, start) {
                outage.cause = OutageCause::KeptRunning;
            }
        }
    }

    pub fn latest_unexplained(&self) -> Option<&Outage> {
        self.spans.iter().rfind(|outage| outage.cause == OutageCause::Unseen)
    }

    pub fn project(&self, status: &mut Status) {
        status.outages = self.spans.clone();
        status.dropped.outages = self.dropped;
    }
}

/// Whether some process has run from before `since` until now. Where lines are missing, another may have taken over.
fn kept_running(processes: &Processes, replicas: &Replicas, since: Time) -> bool {
    let running = replicas.all().iter().filter(|replica| !replica.gone).filter_map(|it| processes.newest(&it.pod));
    running.filter(|process| process.exit().is_none()).any(|process| {
        let has_gap =
            replicas.gaps().iter().any(|it| it.pod == process.pod() && Some(it.after) >= process.first_record());
        process.seen_at().is_some_and(|seen| seen < since) && !has_gap
    })
}
