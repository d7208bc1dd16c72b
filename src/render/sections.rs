//! What a report says, section by section, whatever draws it.

use std::cmp::Reverse;

use super::wording::{self, Tone, when};
use crate::api::{
    Addon, ConditionType, Dependency, Duration, OutageCause, PhaseName, Policy, Reason, Status, Time, Truth, text,
};

/// So many of the longest waits are labelled on a time axis.
const NOTABLE_WAITS: usize = 8;

#[derive(Default)]
pub struct Section {
    pub title: &'static str,
    pub notes: Vec<(Option<Tone>, String)>,
    pub rows: Vec<Row>,
    /// How many of the rows fit one screen.
    pub brief: usize,
    pub layout: Layout,
    /// The names of a row's six texts, in their order. An empty one is not used.
    pub headings: [&'static str; 6],
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Rows,
    /// Each row is a bar that begins where the one before it ended.
    Bars,
    /// On a time axis, the rows share one lane of this name.
    OneLane(&'static str),
}

#[derive(Default)]
pub struct Row {
    /// A time or a duration.
    pub lead: String,
    pub name: String,
    pub state: String,
    pub facts: String,
    /// What one screen has no room for.
    pub detail: String,
    /// What to do, or what was said.
    pub remark: String,
    pub tone: Option<Tone>,
    pub span: Option<Span>,
}

/// Where a row lies on a time axis.
#[derive(Default)]
pub struct Span {
    pub from: Time,
    pub to: Time,
    pub label: String,
    pub is_addon: bool,
    /// The start of the wait that led up to it.
    pub waited_from: Option<Time>,
}

impl Row {
    pub fn texts(&self) -> [&str; 6] {
        [&self.lead, &self.name, &self.state, &self.facts, &self.detail, &self.remark]
    }
}

impl Span {
    fn of(from: Time, to: Time, label: impl Into<String>) -> Self {
        Self { from, to, label: label.into(), ..Self::default() }
    }
}

/// Those that have something to say, in the order in which they are read.
pub fn sections(status: &Status) -> Vec<Section> {
    let all = [phases, dependencies, storage, outages, crashes, waits, addons, conditions, milestones, processes];
    all.iter().map(|section| section(status)).filter(|it| !it.rows.is_empty() || !it.notes.is_empty()).collect()
}

fn phases(status: &Status) -> Section {
    let rows = status.phases.iter().map(|phase| {
        let length = phase.duration.brief().to_string();
        let span = Span::of(phase.started_at, phase.started_at + phase.duration, &length);
        Row {
            lead: length,
            name: phase.name.to_string(),
            detail: format!("from {}", when(status, phase.started_at)),
            span: Some(Span { is_addon: phase.name == PhaseName::Addons, ..span }),
            ..Row::default()
        }
    });
    Section { title: "Phases", rows: rows.collect(), brief: usize::MAX, layout: Layout::Bars, ..Section::default() }
}

/// The worst first: by state, then by rejected requests.
fn dependencies(status: &Status) -> Section {
    let mut entries: Vec<_> = status.dependencies().collect();
    entries
        .sort_by_key(|it| (wording::tone_of(it), Reverse((it.failed(Policy::Closed), it.calls.closed, it.calls.open))));
    let shared_cause = Some(status.shared_cause.clone()).filter(|cause| !cause.is_empty());
    Section {
        title: if status.api_services.is_empty() { "Webhooks" } else { "Webhooks and APIServices" },
        notes: shared_cause.map(|cause| (Some(Tone::Bad), cause)).into_iter().collect(),
        rows: entries.iter().map(|entry| dependency(status, entry)).collect(),
        brief: 5,
        headings: ["", "Name", "State", "Calls", "Latest error", "Next step"],
        ..Section::default()
    }
}

fn dependency(status: &Status, entry: &Dependency<'_>) -> Row {
    let (failures, calls, step) = (entry.failures, wording::calls_of(entry), wording::next_step(entry));
    let times = failures.first_failure.zip(failures.last_failure);
    let span = times.filter(|_| step.is_some()).map(|(first, last)| match (when(status, first), when(status, last)) {
        (first, last) if first == last => format!("at {first}"),
        (first, last) => format!("from {first} to {last}"),
    });
    let outcome = span.unwrap_or_else(|| wording::outcome_without_step(entry).into());
    Row {
        name: entry.name.into(),
        state: wording::state_of(entry),
        facts: format!("{calls} {outcome}").trim_end().into(),
        detail: failures.message.clone(),
        remark: step.unwrap_or_default().into(),
        tone: Some(wording::tone_of(entry)),
        span: times.map(|(first, last)| Span::of(first, last, calls)),
        ..Row::default()
    }
}

fn storage(status: &Status) -> Section {
    let (storage, mut sentences) = (&status.storage, Vec::new());
    let mut stalls: Vec<_> = storage.stalls.iter().collect();
    stalls.sort_by_key(|stall| Reverse(stall.duration));
    let slow = (storage.slow_requests > 0).then(|| text::count(storage.slow_requests, "slow request"));
    let stalled = stalls.first().map(|longest| {
        let all = text::count(stalls.len() as u64 + status.dropped.stalls, "stall");
        format!("{all}, the longest {} at {}", longest.duration.brief(), when(status, longest.started_at))
    });
    if slow.is_some() || stalled.is_some() {
        sentences.push(slow.into_iter().chain(stalled).collect::<Vec<_>>().join("; ") + ".");
    }
    if let Some(cause) = &storage.cause {
        let at = storage.last_error.map_or(String::new(), |time| format!(" at {}", when(status, time)));
        sentences.extend([format!("Last etcd error{at}, {cause}: {}", storage.message), storage.hint.clone()]);
    }
    if status.condition(&ConditionType::StorageDegraded).is_some_and(|it| it.reason == Reason::NotLogged) {
        sentences.push("Stalls cannot be seen: from 1.31 on they need -v=2 or /metrics.".into());
    }
    let mut tone = (status.truth(&ConditionType::StorageDegraded) == Truth::True).then_some(Tone::Bad);
    let rows = stalls.iter().map(|stall| {
        let length = stall.duration.brief().to_string();
        Row {
            name: format!("at {}, {}", when(status, stall.started_at), text::count(stall.requests, "request")),
            state: stall.source.to_string(),
            tone: Some(if stall.is_long() { Tone::Bad } else { Tone::Wary }),
            span: Some(Span::of(stall.started_at, stall.ended_at(), if stall.is_long() { &length } else { "" })),
            lead: length,
            ..Row::default()
        }
    });
    Section {
        title: "Storage",
        notes: sentences.into_iter().map(|sentence| (tone.take(), sentence)).collect(),
        rows: rows.collect(),
        brief: 0,
        layout: Layout::OneLane("etcd stalls"),
        headings: ["Stall", "When", "Source", "", "", ""],
    }
}

/// The latest first.
fn outages(status: &Status) -> Section {
    let rows = status.outages.iter().rev().map(|outage| {
        let (start, end) = (outage.started_at, outage.ended_at);
        let remark = match (&outage.cause, end) {
            (OutageCause::Crashed, _) => "kube-apiserver crashed.",
            (OutageCause::KeptRunning, _) => "kube-apiserver kept running, so it hung or could not be reached.",
            (_, Some(_)) => "Its cause is unseen: no log that could be read shows it.",
            (_, None) => "Its log is down with it. Run bootwatch analyze on a control-plane node's copy.",
        };
        let length = end.map_or("ongoing".into(), |end| (end - start).brief().to_string());
        Row {
            name: format!("from {}", when(status, start)),
            state: outage.cause.to_string(),
            remark: remark.into(),
            tone: Some(if end.is_some() { Tone::Wary } else { Tone::Bad }),
            span: Some(Span::of(start, end.unwrap_or(start), &length)),
            lead: length,
            ..Row::default()
        }
    });
    let headings = ["Length", "When", "Cause", "", "", "What is known"];
    Section {
        title: "API outages",
        rows: rows.collect(),
        brief: 2,
        layout: Layout::OneLane("no answer"),
        headings,
        ..Section::default()
    }
}

/// The latest first.
fn crashes(status: &Status) -> Section {
    let rows = status.crashes().map(|(process, exit)| Row {
        name: exit.time.map_or(process.name().into(), |time| format!("{} at {}", process.name(), when(status, time))),
        state: exit.reason.to_string(),
        remark: exit.message.clone(),
        tone: Some(Tone::Bad),
        span: exit.time.map(|time| Span::of(time, time, "")),
        ..Row::default()
    });
    let mut rows: Vec<Row> = rows.collect();
    rows.reverse();
    let standing =
        status.condition(&ConditionType::APIServerCrashing).filter(|it| it.status == Truth::True && rows.is_empty());
    Section {
        title: "Crashes",
        notes: standing.map(|condition| (Some(Tone::Bad), condition.message.clone())).into_iter().collect(),
        rows,
        brief: 2,
        layout: Layout::OneLane("kube-apiserver"),
        headings: ["", "Process", "Reason", "", "", "Last words"],
    }
}

/// Between two add-on steps, the longest first. The log does not show what was waited for.
fn longest_waits(status: &Status) -> Vec<(Duration, &Addon, &Addon)> {
    let pairs = status.addons.iter().zip(status.addons.iter().skip(1));
    let mut waits: Vec<_> = pairs.map(|(after, before)| (before.first_seen - after.last_seen, after, before)).collect();
    waits.sort_by_key(|(duration, ..)| Reverse(*duration));
    waits
}

fn waits(status: &Status) -> Section {
    let row = |(duration, after, before): (Duration, &Addon, &Addon)| Row {
        lead: duration.brief().to_string(),
        name: format!("{}{}{}", after.name, wording::ARROW, before.name),
        ..Row::default()
    };
    Section {
        title: "Longest waits between add-ons",
        rows: longest_waits(status).into_iter().map(row).collect(),
        brief: 4,
        headings: ["Wait", "Between", "", "", "", ""],
        ..Section::default()
    }
}

fn addons(status: &Status) -> Section {
    let notable = longest_waits(status).iter().take(NOTABLE_WAITS).next_back().map(|(duration, ..)| *duration);
    let previous = std::iter::once(None).chain(status.addons.iter().map(|addon| Some(addon.last_seen)));
    let rows = status.addons.iter().zip(previous).map(|(addon, waited_from)| {
        let wait = waited_from.map(|from| addon.first_seen - from).filter(|&wait| Some(wait) >= notable);
        let label = wait.map_or_default(|wait| format!("{} wait", wait.brief()));
        let arrived = text::list(addon.services.iter().chain(&addon.api_groups), usize::MAX);
        Row {
            lead: when(status, addon.first_seen),
            name: addon.name.clone(),
            facts: Some(arrived).filter(|arrived| *arrived != addon.name).unwrap_or_default(),
            span: Some(Span { is_addon: true, waited_from, ..Span::of(addon.first_seen, addon.last_seen, label) }),
            ..Row::default()
        }
    });
    let headings = ["At", "Name", "", "Services and API groups", "", ""];
    Section { title: "Add-ons", rows: rows.collect(), headings, ..Section::default() }
}

fn conditions(status: &Status) -> Section {
    let rows = status.conditions.iter().map(|it| Row {
        name: it.r#type.to_string(),
        state: format!("{} ({})", it.status.as_str(), it.reason),
        facts: it.message.clone(),
        tone: Some(match (it.status, ConditionType::FAULTS.contains(&it.r#type)) {
            (Truth::True, true) => Tone::Bad,
            (Truth::True, false) | (Truth::False, true) => Tone::Calm,
            _ => Tone::Wary,
        }),
        ..Row::default()
    });
    let headings = ["", "Type", "Status", "Message", "", ""];
    Section { title: "Conditions", rows: rows.collect(), headings, ..Section::default() }
}

fn milestones(status: &Status) -> Section {
    let rows = status.milestones.iter().map(|it| Row {
        lead: when(status, it.time),
        name: it.name.to_string(),
        state: it.source.to_string(),
        ..Row::default()
    });
    let headings = ["At", "Name", "Source", "", "", ""];
    Section { title: "Milestones", rows: rows.collect(), headings, ..Section::default() }
}

fn processes(status: &Status) -> Section {
    let rows = status.api_servers.iter().map(|process| {
        let exit = process.exit.as_ref();
        let facts = [
            Some(process.version.clone()).filter(|version| !version.is_empty()),
            process.first_boot.then(|| "first boot".into()),
            process.serving_at.map(|time| format!("serving at {}", when(status, time))),
            exit.filter(|exit| exit.expected).map(|_| "ended as is usual while joining".into()),
        ];
        Row {
            lead: process.started_at.map_or_default(|time| when(status, time)),
            name: process.name().into(),
            state: exit.map_or_default(|exit| exit.reason.to_string()),
            facts: text::list(facts.into_iter().flatten(), usize::MAX),
            tone: exit.filter(|exit| exit.is_crash()).map(|_| Tone::Bad),
            ..Row::default()
        }
    });
    let headings = ["Started", "Pod", "Exit", "Process", "", ""];
    Section { title: "Processes", rows: rows.collect(), headings, ..Section::default() }
}
