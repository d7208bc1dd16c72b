//! What is worth an Event, from the difference between two stored statuses.

use crate::api::{
    ConditionType, Duration, Kind, PhaseName, Policy, Reason, State, Status, Time, Troubled, Truth, limits, text,
};

/// What happened longer ago than this is history, not news.
const NEWS: Duration = Duration::HOUR;

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub warning: bool,
    pub reason: &'static str,
    pub text: String,
    /// Equal for two tellings of one occurrence, and different otherwise.
    pub occurrence: String,
}

impl Note {
    pub fn new(warning: bool, reason: &'static str, text: impl AsRef<str>, occurrence: impl ToString) -> Self {
        Self {
            warning,
            reason,
            text: text::clean(text.as_ref().trim_end(), limits::NOTE),
            occurrence: occurrence.to_string(),
        }
    }
}

pub fn between(old: &Status, new: &Status, now: Time) -> Vec<Note> {
    let is_news = |time: Time| now - time <= NEWS;
    let mut notes = Vec::new();
    let is_over = |status: &Status, name: &PhaseName| {
        status.phases.iter().any(|phase| phase.name == *name)
            && (*name != PhaseName::Addons || status.timeline.closed_at.is_some())
    };
    for phase in new.phases.iter().filter(|phase| is_over(new, &phase.name) && !is_over(old, &phase.name)) {
        let end = new.timeline.closed_at.filter(|_| phase.name == PhaseName::Addons && !old.phases.is_empty());
        if is_news(end.unwrap_or(phase.started_at + phase.duration)) {
            notes.push(Note::new(
                false,
                "PhaseCompleted",
                format!("{} took {}.", phase.name, phase.duration.brief()),
                &phase.name,
            ));
        }
    }
    for condition in &new.conditions {
        let before = old.condition(&condition.r#type);
        let (was, reason_was) = (before.map_or(Truth::Unknown, |it| it.status), before.map(|it| &it.reason));
        let is_expected =
            |reason: &Reason| matches!(reason, Reason::WaitingForControlPlane | Reason::Suspended | Reason::Deleting);
        let was_lost = was == Truth::False && !reason_was.is_some_and(is_expected);
        let witnessed = new.timeline.saw_waiting || new.timeline.bootstrapped_at.is_some_and(is_news);
        let (warning, reason) = match (&condition.r#type, was, condition.status) {
            (ConditionType::Bootstrapped, _, Truth::False)
                if new.timeline.missed_deadline && !old.timeline.missed_deadline =>
            {
                (true, "DeadlineExceeded")
            }
            (ConditionType::Observed, _, Truth::False) if !was_lost && !is_expected(&condition.reason) => {
                (true, "ObservationLost")
            }
            (_, was, is) if was == is => continue,
            (ConditionType::Observed, _, Truth::True) if was_lost => (false, "ObservationRegained"),
            (ConditionType::Bootstrapped, _, Truth::True) if witnessed => (false, "Bootstrapped"),
            (ConditionType::StorageDegraded, _, Truth::True) => (true, "StorageDegraded"),
            (ConditionType::StorageDegraded, Truth::True, _) if new.truth(&ConditionType::Observed) == Truth::True => {
                (false, "StorageQuiet")
            }
            (ConditionType::APIServerCrashing, _, Truth::True) if condition.reason == Reason::Restarting => {
                (true, "APIServerRestarting")
            }
            _ => continue,
        };
        notes.push(Note::new(warning, reason, &condition.message, now));
    }
    for process in &new.api_servers {
        let Some(exit) = process.exit.as_ref().filter(|exit| exit.is_crash() && exit.seen_at.is_some_and(is_news))
        else {
            continue;
        };
        if !old.api_servers.iter().any(|known| known.pod == process.pod && known.exit == process.exit) {
            let text = format!("{} ended ({}): {}", process.pod, exit.reason, exit.message);
            notes.push(Note::new(true, "APIServerCrashed", text, format!("{} {:?}", process.pod, exit.time)));
        }
    }
    for entry in new.troubles().filter(|entry| !entry.trouble.ignored) {
        let before = old.troubles().find(|known| known.kind == entry.kind && known.name == entry.name);
        let was = before.filter(|known| !known.trouble.ignored).map_or(&State::Unknown, |known| &known.trouble.state);
        notes.extend(of_trouble(&entry, was, now));
    }
    notes
}

fn of_trouble(entry: &Troubled<'_>, was: &State, now: Time) -> Option<Note> {
    let (trouble, episode) = (entry.trouble, entry.trouble.episode.as_ref()?);
    let is_api = entry.kind == Kind::ApiService;
    let service = if trouble.service.is_empty() { String::new() } else { format!(" (Service {})", trouble.service) };
    let cause = trouble.cause.clone().unwrap_or_default();
    let is_news = now - episode.last <= NEWS;
    let (reasons, what) = match &trouble.state {
        state if state == was => return None,
        State::Installing if is_news => (
            ["WebhookInstalling", "APIServiceInstalling"],
            format!("is failing as usual while being installed: {cause}."),
        ),
        State::Failing if is_news || *was == State::Installing => {
            let (reason, how) = match (entry.failed(Policy::Closed), is_api) {
                (_, true) => ("", "is unavailable"),
                (true, _) => ("WebhookFailingClosed", "is failing closed"),
                (false, _) => ("WebhookFailingOpen", "is failing open"),
            };
            ([reason, "APIServiceUnavailable"], format!("{how}: {cause}. {}", trouble.hint))
        }
        _ if !was.is_active() => return None,
        State::Recovered => (["WebhookRecovered", "APIServiceRecovered"], "has recovered.".into()),
        State::Removed => (["WebhookRemoved", "APIServiceRemoved"], "has been removed.".into()),
        State::Quiet => {
            (["WebhookQuiet", "APIServiceQuiet"], "has stopped failing. Nothing shows yet that it works.".into())
        }
        _ => return None,
    };
    // An install is one occurrence, however it comes and goes within its grace.
    let run = if episode.is_install() { episode.first } else { episode.since };
    let text = format!("The {} {}{service} {what}", entry.kind.noun(), entry.name);
    Some(Note::new(
        trouble.state == State::Failing,
        reasons[usize::from(is_api)],
        text,
        format!("{} {run}", entry.name),
    ))
}
