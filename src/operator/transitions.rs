//! What is worth an Event, from the difference between two stored statuses.

use crate::api::{
    Condition, ConditionType, Dependency, Duration, Exit, Kind, PhaseName, Policy, Reason, State, Status, Time, Truth,
    limits, text,
};

/// What happened longer ago than this is history, not news.
const NEWS: Duration = Duration::HOUR;

#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub warning: bool,
    pub reason: &'static str,
    pub note: String,
    /// Equal for two tellings of one occurrence, and different otherwise.
    pub occurrence: String,
}

impl Transition {
    fn new(warning: bool, reason: &'static str, note: impl AsRef<str>, occurrence: impl ToString) -> Self {
        let note = text::clean(note.as_ref().trim_end(), limits::NOTE);
        Self { warning, reason, note, occurrence: occurrence.to_string() }
    }

    pub fn unreadable(error: &str) -> Self {
        let advice = "Correct it, or run the version of bootwatch that wrote it.";
        Self::new(
            true,
            "Unreadable",
            format!("This report cannot be read and is left as it is: {error}. {advice}"),
            error,
        )
    }
}

pub fn between(old: &Status, new: &Status, now: Time) -> Vec<Transition> {
    let mut transitions = of_phases(old, new, now);
    transitions.extend(new.conditions.iter().filter_map(|condition| of_condition(condition, old, new, now)));
    transitions.extend(of_crashes(old, new, now));
    for entry in new.dependencies().filter(|entry| !entry.failures.ignored) {
        let before = old.dependencies().find(|known| known.kind == entry.kind && known.name == entry.name);
        let was = before.filter(|known| !known.failures.ignored).map_or(&State::Unknown, |known| &known.failures.state);
        transitions.extend(of_dependency(&entry, was, now));
    }
    transitions
}

fn of_phases(old: &Status, new: &Status, now: Time) -> Vec<Transition> {
    let is_over = |status: &Status, name: &PhaseName| {
        status.phases.iter().any(|phase| phase.name == *name)
            && (*name != PhaseName::Addons || status.timeline.closed_at.is_some())
    };
    let mut transitions = Vec::new();
    for phase in new.phases.iter().filter(|phase| is_over(new, &phase.name) && !is_over(old, &phase.name)) {
        let closed_at = new.timeline.closed_at.filter(|_| phase.name == PhaseName::Addons && !old.phases.is_empty());
        if now - closed_at.unwrap_or(phase.started_at + phase.duration) <= NEWS {
            let note = format!("{} took {}.", phase.name, phase.duration.brief());
            transitions.push(Transition::new(false, "PhaseCompleted", note, &phase.name));
        }
    }
    transitions
}

fn of_condition(condition: &Condition, old: &Status, new: &Status, now: Time) -> Option<Transition> {
    let before = old.condition(&condition.r#type);
    let was = before.map_or(Truth::Unknown, |it| it.status);
    let is_expected =
        |reason: &Reason| matches!(reason, Reason::WaitingForControlPlane | Reason::Suspended | Reason::Deleting);
    let was_lost = was == Truth::False && !before.is_some_and(|it| is_expected(&it.reason));
    let is_news = new.timeline.witnessed || new.timeline.bootstrapped_at.is_some_and(|time| now - time <= NEWS);
    let (warning, reason) = match (&condition.r#type, was, condition.status) {
        (ConditionType::Bootstrapped, _, Truth::False)
            if new.timeline.missed_deadline && !old.timeline.missed_deadline =>
        {
            (true, "DeadlineExceeded")
        }
        (ConditionType::Observed, _, Truth::False) if !was_lost && !is_expected(&condition.reason) => {
            (true, "ObservationLost")
        }
        (_, was, is) if was == is => return None,
        (ConditionType::Observed, _, Truth::True) if was_lost => (false, "ObservationRegained"),
        (ConditionType::Bootstrapped, _, Truth::True) if is_news => (false, "Bootstrapped"),
        (ConditionType::StorageDegraded, _, Truth::True) => (true, "StorageDegraded"),
        (ConditionType::StorageDegraded, Truth::True, _) if new.truth(&ConditionType::Observed) == Truth::True => {
            (false, "StorageQuiet")
        }
        (ConditionType::APIServerCrashing, _, Truth::True) if condition.reason == Reason::Restarting => {
            (true, "APIServerRestarting")
        }
        _ => return None,
    };
    Some(Transition::new(warning, reason, &condition.message, now))
}

fn of_crashes(old: &Status, new: &Status, now: Time) -> Vec<Transition> {
    // An exit's time is its node's. The condition is judged on the operator's clock, and so holds where that is wrong.
    let raised = new.condition(&ConditionType::APIServerCrashing).filter(|it| it.status == Truth::True);
    let has_its_reason = |exit: &&Exit| raised.is_some_and(|it| it.reason.as_str() == exit.reason.as_str());
    let latest = new.crashes().map(|(_, exit)| exit).filter(has_its_reason).max_by_key(|exit| exit.time);
    let mut transitions = Vec::new();
    for (process, exit) in new.crashes() {
        let is_news = exit.time.is_some_and(|time| now - time <= NEWS) || latest == Some(exit);
        if is_news && !old.crashes().any(|(known, its_exit)| known.pod == process.pod && its_exit == exit) {
            let note = format!("{} ended ({}): {}", process.pod, exit.reason, exit.message);
            transitions.push(Transition::new(
                true,
                "APIServerCrashed",
                note,
                format!("{} {:?}", process.pod, exit.time),
            ));
        }
    }
    transitions
}

fn of_dependency(entry: &Dependency<'_>, was: &State, now: Time) -> Option<Transition> {
    let (failures, since) = (entry.failures, entry.failures.failing_since?);
    let cause = failures.cause.clone().unwrap_or_default();
    let is_news = failures.failing_until.is_none_or(|until| now - until <= NEWS);
    let is_api = entry.kind == Kind::ApiService;
    let (of_webhook, of_api, what) = match &failures.state {
        state if state == was => return None,
        State::Installing if is_news => (
            "WebhookInstalling",
            "APIServiceInstalling",
            format!("is failing as usual while being installed: {cause}."),
        ),
        State::Failing if is_news || *was == State::Installing => {
            let is_closed = entry.failed(Policy::Closed);
            let (reason, how) = if is_closed {
                ("WebhookFailingClosed", "failing closed")
            } else {
                ("WebhookFailingOpen", "failing open")
            };
            let how = if is_api { "unavailable" } else { how };
            (reason, "APIServiceUnavailable", format!("is {how}: {cause}. {}", failures.hint))
        }
        _ if !was.is_active() => return None,
        State::Recovered => ("WebhookRecovered", "APIServiceRecovered", "has recovered.".into()),
        State::Removed => ("WebhookRemoved", "APIServiceRemoved", "has been removed.".into()),
        State::Quiet => {
            ("WebhookQuiet", "APIServiceQuiet", "has stopped failing. Nothing shows yet that it works.".into())
        }
        _ => return None,
    };
    let service = if failures.service.is_empty() { String::new() } else { format!(" (Service {})", failures.service) };
    let note = format!("The {} {}{service} {what}", entry.kind.noun(), entry.name);
    let reason = if is_api { of_api } else { of_webhook };
    Some(Transition::new(failures.state == State::Failing, reason, note, format!("{} {since}", entry.name)))
}
