//! The words for times and for webhooks, wherever they are drawn.

use crate::api::{Dependency, Duration, Kind, Policy, State, Status, Time, text};

/// Between two names.
pub const ARROW: &str = " → ";

/// How a finding should strike the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Bad,
    Wary,
    Calm,
}

/// `time` as an offset within the bootstrap, and as a date elsewhere.
pub fn when(status: &Status, time: Time) -> String {
    match status.start().map(|start| time - start) {
        Some(offset) if (Duration::ZERO..Duration::HOUR.times(6)).contains(&offset) => offset.brief().to_string(),
        _ => time.timestamp().strftime("%b %-d %H:%M:%S").to_string(),
    }
}

pub fn has_failed(entry: &Dependency<'_>) -> bool {
    entry.failures.failing_since.is_some() || entry.calls.total() > 0
}

pub fn tone_of(entry: &Dependency<'_>) -> Tone {
    match entry.failures.state {
        _ if entry.failures.ignored || !has_failed(entry) => Tone::Calm,
        State::Failing => Tone::Bad,
        State::Installing => Tone::Wary,
        State::Quiet | State::Unknown if !entry.failures.during_install => Tone::Wary,
        _ => Tone::Calm,
    }
}

pub fn state_of(entry: &Dependency<'_>) -> String {
    let how = match (&entry.failures.state, entry.kind) {
        _ if entry.failures.ignored => ", ignored",
        (State::Failing, Kind::Admission) if entry.failed(Policy::Closed) => " closed",
        (State::Failing, Kind::Admission) => " open",
        _ => "",
    };
    format!("{}{how}", entry.failures.state)
}

/// `16 skipped, 1 rejected (Timeout)`, with the kind where there are no counts.
pub fn calls_of(entry: &Dependency<'_>) -> String {
    let counts = [(entry.calls.closed, "rejected"), (entry.calls.open, "skipped"), (entry.canceled, "cancelled")];
    let calls = match entry.kind {
        Kind::Admission => {
            text::list(counts.iter().filter(|it| it.0 > 0).map(|(count, how)| format!("{count} {how}")), 3)
        }
        kind => kind.noun().into(),
    };
    match entry.mixed_causes().or_else(|| entry.failures.cause.as_ref().map(ToString::to_string)) {
        Some(causes) => format!("{calls} ({causes})"),
        None => calls,
    }
}

/// `None` where there is nothing to do.
pub fn next_step<'a>(entry: &Dependency<'a>) -> Option<&'a str> {
    let is_over = entry.failures.during_install && !entry.failures.state.is_active();
    Some(entry.failures.hint.as_str()).filter(|hint| !hint.is_empty() && !is_over)
}

pub fn outcome_without_step(entry: &Dependency<'_>) -> &'static str {
    match entry.failures.state {
        _ if entry.failures.during_install => "while installing; no action",
        State::Recovered | State::Removed => "no action",
        _ if !has_failed(entry) => "by the client; no action",
        _ => "",
    }
}
