//! A status in the few words that kubectl's columns have room for.

use crate::api::{ConditionType, Duration, Policy, Reason, State, Status, Summary, Truth};
use crate::facts::Coverage;

pub fn summary(status: &Status, coverage: &Coverage) -> Summary {
    let bootstrapped = status.condition(&ConditionType::Bootstrapped).map(|condition| &condition.reason);
    let is_known = coverage.is_observed() || bootstrapped == Some(&Reason::DeadlineExceeded);
    Summary {
        status: bootstrapped.filter(|_| is_known).unwrap_or(&coverage.reason).to_string(),
        ready_in: status.ready_in.map(Duration::brief),
        total: status.total.map(Duration::brief),
        webhooks: webhooks(status, coverage),
        faults: status.faults().map(|fault| fault.to_string()).collect::<Vec<_>>().join(","),
    }
}

fn webhooks(status: &Status, coverage: &Coverage) -> String {
    let webhooks = || status.all_webhooks().filter(|it| !it.failures.ignored);
    let failing = |policy| webhooks().filter(|it| it.is_failing() && it.failed(policy)).count();
    let counts = [
        (failing(Policy::Closed), "failing closed"),
        (failing(Policy::Open), "failing open"),
        (webhooks().filter(|it| it.failures.state == State::Installing).count(), "installing"),
    ];
    let counts: Vec<_> = counts.iter().filter(|it| it.0 > 0).map(|(count, how)| format!("{count} {how}")).collect();
    if !counts.is_empty() && !coverage.is_deliberate() {
        counts.join(", ")
    } else if Policy::ALL.iter().all(|&policy| status.truth(&policy.condition()) == Truth::False) {
        "OK".into()
    } else {
        "Unknown".into()
    }
}
