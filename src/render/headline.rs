//! The sentences at the top of a report.

use super::wording::{Tone, has_failed, when};
use crate::api::{ConditionType, Dependency, Kind, Policy, Reason, State, Status, Truth, text};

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
    let is_faulty = status.faults().next().is_some();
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
        (Some(it), ..) if it.status == Truth::True => "bootstrapped; nothing shows how long that took".into(),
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
    let entries: Vec<_> = status.dependencies().filter(|it| has_failed(it) && !it.failures.ignored).collect();
    let count = |wanted: &dyn Fn(&Dependency<'_>) -> bool| {
        entries.iter().filter(|it| it.kind != Kind::ApiService && wanted(it)).count()
    };
    let verb = |count| if count == 1 { "is" } else { "are" };
    if status.truth(&ConditionType::Observed) != Truth::True {
        findings.push("the cluster is not observed now".into());
    }
    if let Some((_, last)) = status.crashes().last() {
        findings.push(match status.crashes().count() {
            1 => format!("kube-apiserver crashed ({})", last.reason),
            times => format!("kube-apiserver crashed {times} times (last {})", last.reason),
        });
    }
    let ended_outages = status.outages.iter().filter(|outage| outage.ended_at.is_some()).count();
    if ended_outages > 0 {
        findings.push(format!("the API had {}", text::count(ended_outages as u64 + status.dropped.outages, "outage")));
    }
    let closed = count(&|it| it.is_failing() && it.failed(Policy::Closed));
    let open = count(&|it| it.is_failing() && !it.failed(Policy::Closed));
    let ended = count(&|it| !it.is_failing() && !it.failures.during_install && it.failures.state != State::Unknown);
    let mut noun = "webhook";
    for (count, how) in [
        (closed, format!("{} failing closed", verb(closed))),
        (open, format!("{} failing open", verb(open))),
        (
            count(&|it| it.failures.state == State::Unknown && !it.failures.during_install),
            "may still be failing".into(),
        ),
        (ended, "failed earlier".into()),
        (count(&|it| it.failures.during_install), "failed while installing".into()),
    ] {
        if count > 0 {
            let subject =
                if noun.is_empty() { count.to_string() } else { text::count(count, std::mem::take(&mut noun)) };
            findings.push(format!("{subject} {how}"));
        }
    }
    match entries.iter().map(|it| it.calls.closed).fold(0, u64::saturating_add) {
        _ if !noun.is_empty() && status.truth(&ConditionType::WebhookFailingClosed) == Truth::Unknown => {}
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
