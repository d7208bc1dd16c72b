//! An admission webhook's failed calls, by witness.

use serde::{Deserialize, Serialize};

use super::episode::SLACK;
use crate::api::{Calls, Cause, CauseCount, Policy, Time, Webhook};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tallies {
    log: Calls,
    metrics: Calls,
    canceled: u64,
    /// Cancelled calls that the counters take for failures.
    canceled_in_metrics: Calls,
    /// Rejections by a match condition, which the counters miss.
    log_only: u64,
    causes: Vec<CauseCount>,
    /// The latest log line about a call, cancelled ones included, on the operator's clock.
    last_logged: Option<Time>,
}

impl Tallies {
    #[inline]
    pub fn count_logged(&mut self, policy: Policy, cause: &Cause, seen: Time) {
        self.count_cause(cause, 1);
        self.log.add(policy, 1);
        self.log_only += u64::from(matches!(cause, Cause::MatchConditionError));
        self.last_logged = self.last_logged.max(Some(seen));
    }

    pub fn count_canceled(&mut self, counted_as: Option<Policy>, seen: Time) {
        self.canceled += 1;
        if let Some(policy) = counted_as {
            self.canceled_in_metrics.add(policy, 1);
        }
        self.last_logged = self.last_logged.max(Some(seen));
    }

    pub fn count_rise(&mut self, rise: Calls) {
        self.metrics.add_all(rise);
    }

    pub fn was_logged_since(&self, time: Time) -> bool {
        self.last_logged.is_some_and(|line| line + SLACK >= time)
    }

    fn count_cause(&mut self, cause: &Cause, count: u64) {
        match self.causes.binary_search_by(|counted| counted.cause.cmp(cause)) {
            Ok(at) => self.causes[at].count += count,
            Err(at) => self.causes.insert(at, CauseCount { cause: cause.clone(), count }),
        }
    }

    /// Takes over the counts of an entry that has to go.
    pub fn absorb(&mut self, other: &Self) {
        self.log.add_all(other.failed());
        self.metrics.add_all(other.failed());
        self.canceled += other.canceled;
        for counted in &other.causes {
            self.count_cause(&counted.cause, counted.count);
        }
    }

    /// Lines and counters cannot be matched call by call, so the larger tally stands, never the sum.
    fn failed(&self) -> Calls {
        let counted = |policy| self.metrics.get(policy).saturating_sub(self.canceled_in_metrics.get(policy));
        Calls {
            open: self.log.open.max(counted(Policy::Open)),
            closed: self.log.closed.max(counted(Policy::Closed).saturating_add(self.log_only)),
        }
    }

    pub fn project(&self, webhook: &mut Webhook) {
        webhook.failed_open = self.failed().open;
        webhook.failed_closed = self.failed().closed;
        webhook.canceled = self.canceled;
        webhook.causes = self.causes.clone();
    }
}
