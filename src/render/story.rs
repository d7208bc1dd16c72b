//! What a report says, in the words that the terminal and the page share.

use crate::analysis::etcd_hint;
use crate::api::{
    Addon, ConditionType, Duration, Episode, Exit, Kind, Policy, Process, Reason, Stall, State, Status, Time, Troubled,
    Truth, text,
};

/// How a finding should strike the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Bad,
    Wary,
    Calm,
}

/// The time between two add-on steps. The log does not show what was waited for.
pub struct Wait<'a> {
    pub after: &'a Addon,
    pub before: &'a Addon,
    pub duration: Duration,
}

pub fn waits(status: &Status) -> impl Iterator<Item = Wait<'_>> {
    let pairs = status.addons.iter().zip(status.addons.iter().skip(1));
    pairs.map(|(after, before)| Wait { after, before, duration: before.first_seen - after.last_seen })
}

pub fn longest_waits(status: &Status) -> Vec<Wait<'_>> {
    let mut waits: Vec<_> = waits(status).collect();
    waits.sort_by_key(|wait| std::cmp::Reverse(wait.duration));
    waits
}

/// `time` as an offset within the bootstrap, and as a date elsewhere.
pub fn when(status: &Status, time: Time) -> String {
    match status.start().map(|start| time - start) {
        Some(offset) if (Duration::ZERO..Duration::HOUR.times(6)).contains(&offset) => offset.brief().to_string(),
        _ => time.timestamp().strftime("%b %-d %H:%M:%S").to_string(),
    }
}

fn was_install(entry: &Troubled<'_>) -> bool {
    entry.trouble.episode.as_ref().is_some_and(Episode::is_install)
}

fn has_failed(entry: &Troubled<'_>) -> bool {
    entry.trouble.episode.is_some() || entry.calls != Default::default()
}

pub fn tone_of(entry: &Troubled<'_>) -> Tone {
    match entry.trouble.state {
        _ if entry.trouble.ignored || !has_failed(entry) => Tone::Calm,
        State::Failing => Tone::Bad,
        State::Installing => Tone::Wary,
        State::Quiet | State::Unknown if !was_install(entry) => Tone::Wary,
        _ => Tone::Calm,
    }
}

/// The worst first: by state, then by rejected requests.
pub fn troubles(status: &Status) -> Vec<Troubled<'_>> {
    let mut entries: Vec<_> = status.troubles().collect();
    entries.sort_by_key(|it| {
        (tone_of(it), std::cmp::Reverse((it.failed(Policy::Closed), it.calls.closed, it.calls.open)))
    });
    entries
}

pub fn state_of(entry: &Troubled<'_>) -> String {
    let how = match (&entry.trouble.state, entry.kind) {
        _ if entry.trouble.ignored => ", ignored",
        (State::Failing, Kind::Admission) if entry.failed(Policy::Closed) => " closed",
        (State::Failing, Kind::Admission) => " open",
        _ => "",
    };
    format!("{}{how}", entry.trouble.state)
}

/// `16 skipped, 1 rejected`, or the kind where there are no counts.
pub fn calls_of(status: &Status, entry: &Troubled<'_>) -> String {
    let Some(webhook) = status.webhooks.iter().find(|it| entry.kind == Kind::Admission && it.name == entry.name) else {
        return entry.kind.noun().into();
    };
    let counts =
        [(webhook.failed_closed, "rejected"), (webhook.failed_open, "skipped"), (webhook.canceled, "cancelled")];
    text::list(counts.iter().filter(|it| it.0 > 0).map(|(count, how)| format!("{count} {how}")), 3)
}

/// `None` where there is nothing to do.
pub fn next_step<'a>(entry: &Troubled<'a>) -> Option<&'a str> {
    let is_over = was_install(entry) && !entry.trouble.state.is_active();
    Some(entry.trouble.hint.as_str()).filter(|hint| !hint.is_empty() && !is_over)
}

pub fn outcome_without_step(entry: &Troubled<'_>) -> &'static str {
    match entry.trouble.state {
        _ if was_install(entry) => "while installing; no action",
        State::Recovered | State::Removed => "no action",
        _ if !has_failed(entry) => "by the client; no action",
        _ => "",
    }
}

pub fn crashes(status: &Status) -> impl Iterator<Item = (&Process, &Exit)> {
    status
        .api_servers
        .iter()
        .filter_map(|process| Some((process, process.exit.as_ref().filter(|exit| exit.is_crash())?)))
}

pub fn longest_stalls(status: &Status) -> Vec<&Stall> {
    let mut stalls: Vec<_> = status.storage.stalls.iter().collect();
    stalls.sort_by_key(|stall| std::cmp::Reverse(stall.duration));
    stalls
}

/// Sentences on storage, if there is anything to say.
pub fn storage(status: &Status) -> Vec<String> {
    let (storage, mut sentences) = (&status.storage, Vec::new());
    let slow = (storage.slow_requests > 0).then(|| text::count(storage.slow_requests, "slow request"));
    let stalls = longest_stalls(status).first().map(|longest| {
        let all = text::count(storage.stalls.len() as u64 + status.dropped.stalls, "stall");
        format!("{all}, the longest {} at {}", longest.duration.brief(), when(status, longest.started_at))
    });
    if slow.is_some() || stalls.is_some() {
        sentences.push(slow.into_iter().chain(stalls).collect::<Vec<_>>().join("; ") + ".");
    }
    if let Some(cause) = &storage.cause {
        let at = storage.last_error.map_or(String::new(), |time| format!(" at {}", when(status, time)));
        sentences.push(format!("Last etcd error{at}, {cause}: {}", storage.message));
        sentences.push(etcd_hint(cause).into());
    }
    let unknown = status.condition(&ConditionType::StorageDegraded).filter(|it| it.reason == Reason::NotLogged);
    sentences.extend(unknown.map(|_| "Stalls cannot be seen: from 1.31 on they need -v=2 or /metrics.".into()));
    sentences
}

/// What the reader has to know about the report's own reach.
pub fn caveats(status: &Status) -> Vec<String> {
    let observed = status
        .condition(&ConditionType::Observed)
        .filter(|it| !matches!(it.reason, Reason::Streaming | Reason::SavedLog));
    let mut caveats: Vec<String> = observed.map(|it| format!("{}: {}", it.reason, it.message)).into_iter().collect();
    caveats.extend(
        status.gaps.last().map(|gap| format!("Lines of {} may be missing after {}.", gap.pod, when(status, gap.after))),
    );
    let dropped = &status.dropped;
    for (count, noun, fate) in [
        (dropped.entries, "ended webhook", "summed into (others)"),
        (dropped.unnamed_failures, "failure", "counted only in (others)"),
        (dropped.addons, "add-on arrival", "left out"),
        (dropped.api_servers, "older run", "of kube-apiserver left out"),
        (dropped.long_lines, "long line", "read only in part"),
    ] {
        caveats.extend((count > 0).then(|| format!("Past the report's limits: {} {fate}.", text::count(count, noun))));
    }
    caveats
}

/// The whole report in a sentence or two.
pub fn verdict(status: &Status) -> (Tone, String) {
    let version = if status.kubernetes_version.is_empty() { "kube-apiserver" } else { &status.kubernetes_version };
    let is_faulty = ConditionType::FAULTS.iter().any(|fault| status.truth(fault) == Truth::True);
    let tone = match status.truth(&ConditionType::Bootstrapped) {
        _ if is_faulty || status.summary.status == Reason::DeadlineExceeded.as_str() => Tone::Bad,
        Truth::True if status.truth(&ConditionType::Observed) == Truth::True => Tone::Calm,
        _ => Tone::Wary,
    };
    let mut findings = findings(status).join("; ");
    if findings.starts_with("no ") || findings.starts_with("the ") {
        findings[..1].make_ascii_uppercase();
    }
    (tone, format!("{version}: {}. {findings}.", progress(status)))
}

fn progress(status: &Status) -> String {
    let last_addon = status
        .addons
        .last()
        .map_or(String::new(), |addon| format!(", last add-on at {}", when(status, addon.last_seen)));
    let reached = status.milestones.last().filter(|_| status.milestones.len() > 1);
    match (status.condition(&ConditionType::Bootstrapped), status.ready_in, reached) {
        (_, Some(ready_in), _) => format!("ready in {}{last_addon}", ready_in.brief()),
        (Some(it), ..) if it.status == Truth::True => "bootstrapped, too long ago to time".into(),
        (Some(it), ..) if it.status == Truth::False => {
            let message = it.message.trim_end_matches('.').replacen("Waiting", "not bootstrapped, waiting", 1);
            format!("{}{last_addon}", message.replacen("Not ", "not ", 1).replacen(". Still", ", still", 1))
        }
        (Some(it), _, Some(last)) if it.reason == Reason::NotInLog => {
            format!(
                "{} at {}{last_addon}; the log cannot show when the network came up",
                last.name,
                when(status, last.time)
            )
        }
        (Some(it), ..) if it.reason == Reason::NotInLog => "no first boot in this log".into(),
        _ => "not known to be bootstrapped".into(),
    }
}

fn findings(status: &Status) -> Vec<String> {
    let mut findings = Vec::new();
    let entries: Vec<_> = status.troubles().filter(|it| has_failed(it) && !it.trouble.ignored).collect();
    let count = |wanted: &dyn Fn(&Troubled<'_>) -> bool| {
        entries.iter().filter(|it| it.kind != Kind::ApiService && wanted(it)).count()
    };
    let verb = |count| if count == 1 { "is" } else { "are" };
    if status.truth(&ConditionType::Observed) != Truth::True {
        findings.push("the cluster is not observed now".into());
    }
    if let Some((_, last)) = crashes(status).last() {
        findings.push(match crashes(status).count() {
            1 => format!("kube-apiserver crashed ({})", last.reason),
            times => format!("kube-apiserver crashed {times} times (last {})", last.reason),
        });
    }
    let closed = count(&|it| it.is_failing() && it.failed(Policy::Closed));
    let open = count(&|it| it.is_failing() && !it.failed(Policy::Closed));
    let ended = count(&|it| !it.is_failing() && !was_install(it));
    let mut noun = "webhook";
    for (count, how) in [
        (closed, format!("{} failing closed", verb(closed))),
        (open, format!("{} failing open", verb(open))),
        (ended, "failed earlier".into()),
        (count(&was_install), "failed while installing".into()),
    ] {
        if count > 0 {
            let subject =
                if noun.is_empty() { count.to_string() } else { text::count(count, std::mem::take(&mut noun)) };
            findings.push(format!("{subject} {how}"));
        }
    }
    match entries.iter().map(|it| it.calls.closed).fold(0, u64::saturating_add) {
        _ if !noun.is_empty() && status.truth(&ConditionType::Observed) != Truth::True => {}
        _ if !noun.is_empty() => findings.push("no webhook failed".into()),
        0 if entries.iter().any(|it| it.kind == Kind::Conversion) => {}
        0 => findings.push("no request was rejected".into()),
        1 => findings.push("1 request was rejected".into()),
        rejected => findings.push(format!("{rejected} requests were rejected")),
    }
    let unavailable = entries.iter().filter(|it| it.kind == Kind::ApiService && it.is_failing()).count();
    findings.extend(
        (unavailable > 0)
            .then(|| format!("{} {} unavailable", text::count(unavailable, "APIService"), verb(unavailable))),
    );
    findings
        .extend((status.truth(&ConditionType::StorageDegraded) == Truth::True).then(|| "storage is degraded".into()));
    findings
}
