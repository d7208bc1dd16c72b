//! The three conditions on webhooks and aggregated APIs, from the findings.

use crate::analysis::conditions::Verdict;
use crate::api::{Dependency, Kind, Policy, Reason, State, Status, limits, text};

const MOST_NAMES: usize = 4;

pub fn judge_failing_closed(status: &Status) -> Verdict {
    judge(status, &[Kind::Admission, Kind::Conversion], Policy::Closed, "No webhook has rejected a request by failing.")
}

pub fn judge_failing_open(status: &Status) -> Verdict {
    judge(status, &[Kind::Admission], Policy::Open, "No webhook has been skipped for failing.")
}

pub fn judge_api_services(status: &Status) -> Verdict {
    judge(status, &[Kind::ApiService], Policy::Closed, "No aggregated API has failed.")
}

/// `none` is the message while nothing of these `kinds` has ever failed.
fn judge(status: &Status, kinds: &[Kind], policy: Policy, none: &str) -> Verdict {
    let ever_failed = |it: &Dependency<'_>| it.failed(policy) || it.calls.get(policy) > 0;
    let mut entries: Vec<_> = status
        .dependencies()
        .filter(|it| kinds.contains(&it.kind) && !it.failures.ignored && ever_failed(it))
        .collect();
    // The longest outage leads, so that the reason does not change with every line.
    entries.sort_by_key(|it| it.failures.failing_since);
    let in_state = |state: State| -> Vec<_> {
        entries.iter().copied().filter(|it| it.failures.state == state && it.failed(policy)).collect()
    };
    let names = |entries: &[Dependency<'_>]| text::list(entries.iter().map(|it| described(it, policy)), MOST_NAMES);
    if let failing @ [first, ..] = in_state(State::Failing).as_slice() {
        let reason = first.failures.cause.clone().unwrap_or_default().as_str().into();
        return Verdict::yes(
            reason,
            with_advice(format!("Failing: {}.", names(failing)), failing, &status.shared_cause),
        );
    }
    if let undecided @ [_, ..] = in_state(State::Unknown).as_slice() {
        return Verdict::unknown(Reason::NotObserved, format!("Not known yet to be over: {}.", names(undecided)));
    }
    if let installing @ [_, ..] = in_state(State::Installing).as_slice() {
        return Verdict::no(
            Reason::Installing,
            format!("Failing as usual while being installed: {}.", names(installing)),
        );
    }
    let Some(latest) = entries.iter().max_by_key(|it| it.failures.last_failure) else {
        return Verdict::no(Reason::NoFailures, none);
    };
    let (reason, outcome) = match latest.failures.state {
        State::Recovered => (Reason::Recovered, "has recovered"),
        State::Removed => (Reason::Removed, "has been removed"),
        _ => (Reason::Quiet, "has not done so lately"),
    };
    Verdict::no(reason, format!("{}, the last to fail, {outcome}.", latest.name))
}

fn described(entry: &Dependency<'_>, policy: Policy) -> String {
    let (name, cause) = (entry.name, entry.failures.cause.clone().unwrap_or_default());
    match (entry.mixed_causes(), entry.calls.get(policy)) {
        (Some(causes), _) => format!("{name} ({}: {causes})", text::count(entry.calls.total(), "failed call")),
        (None, 0) => format!("{name} ({cause})"),
        (None, calls) => format!("{name} ({cause}, {})", text::count(calls, "failed call")),
    }
}

/// Adds the first one's next step, and as many of the others' as fit.
fn with_advice(mut message: String, failing: &[Dependency<'_>], shared_cause: &str) -> String {
    let mut advice: Vec<String> = Vec::new();
    for entry in failing.iter().take(MOST_NAMES) {
        let step = match &entry.failures.hint {
            _ if !shared_cause.is_empty() && entry.failures.points_to_the_network() => shared_cause.to_owned(),
            hint if hint.is_empty() => continue,
            hint if failing.len() == 1 => hint.clone(),
            // A hint may end in a command, which must not run into the next one's name.
            hint => format!("{}: {}.", entry.name, hint.trim_end_matches('.')),
        };
        if advice.is_empty() || !advice.contains(&step) && message.len() + step.len() < limits::NOTE {
            message = format!("{message} {step}");
            advice.push(step);
        }
    }
    message
}
