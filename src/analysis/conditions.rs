//! The conditions and the summary, from the findings and from how much can be seen.

use super::Analysis;
use super::clock::Clock;
use crate::api::{
    Condition, ConditionType, Duration, Kind, Policy, Reason, State, Status, Summary, Troubled, Truth, limits, text,
};

/// How much of the cluster can be seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sight {
    /// `Observed`'s reason and message.
    pub reason: Reason,
    pub message: String,
    /// Whether `/metrics` can be read.
    pub metrics: bool,
    /// Whether Nodes can be listed.
    pub nodes: bool,
    /// Whether all that has been logged so far has been read.
    pub caught_up: bool,
    /// Whether Cluster API is still bringing up the control plane.
    pub provisioning: bool,
}

impl Sight {
    pub fn of(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), ..Self::default() }
    }

    pub fn has_logs(&self) -> bool {
        matches!(self.reason, Reason::Streaming | Reason::Partial | Reason::SavedLog)
    }

    pub fn is_observed(&self) -> bool {
        self.has_logs() || self.reason == Reason::MetricsOnly
    }

    pub fn is_deliberate(&self) -> bool {
        matches!(self.reason, Reason::Suspended | Reason::Deleting)
    }
}

pub struct Verdict {
    status: Truth,
    reason: Reason,
    message: String,
}

impl Verdict {
    pub fn yes(reason: Reason, message: impl Into<String>) -> Self {
        Self { status: Truth::True, reason, message: message.into() }
    }

    pub fn no(reason: Reason, message: impl Into<String>) -> Self {
        Self { status: Truth::False, reason, message: message.into() }
    }

    pub fn unknown(reason: Reason, message: impl Into<String>) -> Self {
        Self { status: Truth::Unknown, reason, message: message.into() }
    }
}

impl From<&Condition> for Verdict {
    fn from(condition: &Condition) -> Self {
        Self { status: condition.status, reason: condition.reason.clone(), message: condition.message.clone() }
    }
}

impl Analysis {
    pub(super) fn settle_conditions(&mut self, sight: &Sight, bootstrapped: Verdict, clock: &mut Clock) {
        let observed = match &sight.reason {
            reason if sight.is_observed() => Verdict::yes(reason.clone(), &sight.message),
            Reason::Connecting => Verdict::unknown(Reason::Connecting, &sight.message),
            reason => Verdict::no(reason.clone(), &sight.message),
        };
        let faults = ConditionType::FAULTS.map(|fault| {
            let verdict = self.judge_fault(&fault, sight, clock);
            (fault, verdict)
        });
        let verdicts = [(ConditionType::Observed, observed), (ConditionType::Bootstrapped, bootstrapped)];
        let conditions = verdicts.into_iter().chain(faults).map(|(r#type, verdict)| {
            let unchanged = self.status.condition(&r#type).filter(|known| known.status == verdict.status);
            Condition {
                last_transition_time: unchanged
                    .map_or(clock.now.truncated(Duration::SECOND), |it| it.last_transition_time),
                r#type,
                status: verdict.status,
                reason: verdict.reason,
                message: text::clean(verdict.message, limits::NOTE),
                observed_generation: self.status.observed_generation,
            }
        });
        self.status.conditions = conditions.collect();
        self.status.summary = summary(&self.status, sight);
    }

    fn judge_fault(&self, fault: &ConditionType, sight: &Sight, clock: &mut Clock) -> Verdict {
        let standing = self.status.condition(fault).filter(|known| known.status == Truth::True);
        match fault {
            _ if sight.is_deliberate() => Verdict::unknown(sight.reason.clone(), &sight.message),
            // Losing sight of a fault does not cure it.
            _ if !sight.is_observed() => standing
                .map_or_else(|| Verdict::unknown(Reason::NotObserved, "The cluster is not observed."), Into::into),
            ConditionType::WebhookFailingClosed => self.judge_troubles(
                "webhook has rejected a request by failing",
                |it| it.kind != Kind::ApiService,
                Policy::Closed,
            ),
            ConditionType::WebhookFailingOpen => self.judge_troubles(
                "webhook has been skipped for failing",
                |it| it.kind == Kind::Admission,
                Policy::Open,
            ),
            ConditionType::APIServiceUnavailable => {
                self.judge_troubles("aggregated API has failed", |it| it.kind == Kind::ApiService, Policy::Closed)
            }
            ConditionType::StorageDegraded => self.judge_storage(sight, clock),
            _ => self.judge_crashes(sight, clock),
        }
    }

    fn judge_troubles(&self, none: &str, of_kind: impl Fn(&Troubled<'_>) -> bool, policy: Policy) -> Verdict {
        let ever = |it: &Troubled<'_>| it.failed(policy) || it.calls.get(policy) > 0;
        let mut entries: Vec<_> =
            self.status.troubles().filter(|it| of_kind(it) && !it.trouble.ignored && ever(it)).collect();
        // The longest outage leads, so that the reason does not change with every line.
        entries.sort_by_key(|it| it.trouble.episode.as_ref().map(|episode| episode.since));
        let in_state = |state: State| entries.iter().filter(move |it| it.trouble.state == state && it.failed(policy));
        let described = |it: &Troubled<'_>| {
            let cause = it.trouble.cause.clone().unwrap_or_default();
            match it.calls.get(policy) {
                0 => format!("{} ({cause})", it.name),
                calls => format!("{} ({cause}, {})", it.name, text::count(calls, "failed call")),
            }
        };
        if let Some(first) = in_state(State::Failing).next() {
            let shared = Some(&self.status.shared_cause).filter(|shared| !shared.is_empty());
            let advice = shared.filter(|_| first.trouble.cause.as_ref().is_some_and(|it| it.is_network()));
            let names = text::list(in_state(State::Failing).map(described), 4);
            let reason = first.trouble.cause.clone().unwrap_or_default().as_str().into();
            return Verdict::yes(
                reason,
                format!("Failing: {names}. {}", advice.unwrap_or(&first.trouble.hint)).trim_end(),
            );
        }
        if in_state(State::Installing).next().is_some() {
            let names = text::list(in_state(State::Installing).map(described), 4);
            return Verdict::no(Reason::Installing, format!("Failing as usual while being installed: {names}."));
        }
        let Some(latest) = entries.iter().max_by_key(|it| it.trouble.episode.as_ref().map(|episode| episode.last))
        else {
            return Verdict::no(Reason::NoFailures, format!("No {none}."));
        };
        let (reason, outcome) = match latest.trouble.state {
            State::Recovered => (Reason::Recovered, "has recovered"),
            State::Removed => (Reason::Removed, "has been removed"),
            _ => (Reason::Quiet, "has not done so lately"),
        };
        Verdict::no(reason, format!("{}, the last to fail, {outcome}.", latest.name))
    }
}

fn summary(status: &Status, sight: &Sight) -> Summary {
    let webhooks = || status.troubles().filter(|it| it.kind != Kind::ApiService && !it.trouble.ignored);
    let failing = |policy| webhooks().filter(|it| it.is_failing() && it.failed(policy)).count();
    let installing = webhooks().filter(|it| it.trouble.state == State::Installing).count();
    let counts = [
        (failing(Policy::Closed), "failing closed"),
        (failing(Policy::Open), "failing open"),
        (installing, "installing"),
    ];
    let counts: Vec<String> =
        counts.iter().filter(|it| it.0 > 0).map(|(count, how)| format!("{count} {how}")).collect();
    let faults: Vec<_> =
        ConditionType::FAULTS.iter().filter(|it| status.truth(it) == Truth::True).map(|it| it.to_string()).collect();
    let bootstrapped = status.condition(&ConditionType::Bootstrapped).map(|condition| &condition.reason);
    let is_plain = sight.is_observed() || bootstrapped == Some(&Reason::DeadlineExceeded);
    Summary {
        status: bootstrapped.filter(|_| is_plain).unwrap_or(&sight.reason).to_string(),
        ready_in: status.ready_in.map(Duration::brief),
        total: status.total.map(Duration::brief),
        webhooks: match counts.is_empty() {
            true if sight.is_observed() => "OK".into(),
            false if !sight.is_deliberate() => counts.join(", "),
            _ => "Unknown".into(),
        },
        faults: faults.join(","),
    }
}
