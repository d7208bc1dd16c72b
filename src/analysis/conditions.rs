//! The conditions: each part's verdict, tempered by how much can be seen.

use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::api::{Condition, ConditionType, Duration, Reason, Time, Truth, limits, text};
use crate::facts::Coverage;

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

/// As they were last judged.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn all(&self) -> &[Condition] {
        &self.0
    }

    pub fn get(&self, r#type: &ConditionType) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == *r#type)
    }

    pub fn has_fault(&self) -> bool {
        self.0.iter().any(|it| it.status == Truth::True && ConditionType::FAULTS.contains(&it.r#type))
    }

    /// `judge` gives a fault's verdict on the evidence so far. It is asked only while the cluster is observed.
    pub fn update(
        &mut self,
        bootstrapped: Verdict,
        mut judge: impl FnMut(&ConditionType) -> Verdict,
        context: &Context,
        now: Time,
    ) {
        let coverage = &context.coverage;
        let mut verdicts =
            vec![(ConditionType::Observed, observed(coverage)), (ConditionType::Bootstrapped, bootstrapped)];
        for fault in ConditionType::FAULTS {
            let verdict = self.fault(&fault, coverage.is_observed().then(|| judge(&fault)), coverage);
            verdicts.push((fault, verdict));
        }
        let condition = |(r#type, verdict): (ConditionType, Verdict)| {
            let unchanged = self.get(&r#type).filter(|known| known.status == verdict.status);
            Condition {
                last_transition_time: unchanged.map_or(now.truncated(Duration::SECOND), |it| it.last_transition_time),
                r#type,
                status: verdict.status,
                reason: verdict.reason,
                message: text::clean(verdict.message, limits::NOTE),
                observed_generation: context.generation,
            }
        };
        self.0 = verdicts.into_iter().map(condition).collect();
    }

    fn fault(&self, fault: &ConditionType, judged: Option<Verdict>, coverage: &Coverage) -> Verdict {
        if coverage.is_deliberate() {
            return Verdict::unknown(coverage.reason.clone(), &coverage.message);
        }
        let why_unknown = match judged {
            Some(verdict) if verdict.status == Truth::True || !coverage.has_unread_log => return verdict,
            Some(_) => "A log is still being read.",
            None => "The cluster is not observed.",
        };
        match self.get(fault) {
            // Losing sight of a fault does not cure it.
            Some(standing) if standing.status == Truth::True => standing.into(),
            _ => Verdict::unknown(Reason::NotObserved, why_unknown),
        }
    }
}

fn observed(coverage: &Coverage) -> Verdict {
    match &coverage.reason {
        reason if coverage.is_observed() => Verdict::yes(reason.clone(), &coverage.message),
        Reason::Connecting => Verdict::unknown(Reason::Connecting, &coverage.message),
        reason => Verdict::no(reason.clone(), &coverage.message),
    }
}
