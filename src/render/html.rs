//! A report as one page that loads nothing and runs nothing. The template escapes all text.

use askama::Template;

use super::axis::{Axis, Tick};
use super::story::{self, Tone, when};
use crate::api::{ConditionType, Duration, MilestoneName, PhaseName, Status, Time, Truth, text};

/// Something on the axis.
struct Mark {
    left: f64,
    width: f64,
    /// Where the free room on its left ends.
    room_until: f64,
    class: &'static str,
    /// Shown beside it.
    label: String,
    /// Shown on hover.
    detail: String,
}

impl Mark {
    /// Roughly, in percent of the axis.
    fn label_width(&self) -> f64 {
        2. + self.label.len() as f64 * 0.75
    }
}

struct Lane {
    name: String,
    marks: Vec<Mark>,
}

struct Table {
    title: &'static str,
    notes: Vec<String>,
    columns: &'static [&'static str],
    /// Each row's class and cells.
    rows: Vec<(&'static str, Vec<String>)>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    name: &'a str,
    tone: &'static str,
    verdict: String,
    caveats: Vec<String>,
    began: String,
    axis: &'a Axis,
    ticks: Vec<Tick>,
    groups: Vec<(&'static str, Vec<Lane>)>,
    tables: Vec<Table>,
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "bad",
        Tone::Wary => "wary",
        Tone::Calm => "calm",
    }
}

pub fn html(name: &str, status: &Status) -> askama::Result<String> {
    let failures =
        status.troubles().flat_map(|entry| [entry.trouble.first_failure, entry.trouble.last_failure]).flatten();
    let stalls = status.storage.stalls.iter().flat_map(|stall| [stall.started_at, stall.ended_at()]);
    let processes =
        status.api_servers.iter().flat_map(|it| [it.started_at, it.exit.as_ref().and_then(|exit| exit.time)]).flatten();
    let settled = status.start().zip(status.total).map(|(start, total)| start + total);
    let times: Vec<Time> = failures.chain(stalls).chain(processes).chain(settled).collect();
    let start = status.start().or(times.iter().copied().min());
    let focus = status.milestones.iter().find(|it| it.name != MilestoneName::ClusterCreated).map(|it| it.time);
    let axis = Axis::new(start.unwrap_or_default(), focus, settled, times.iter().copied().max().unwrap_or_default());
    let (tone, verdict) = story::verdict(status);
    let mut groups = lanes(status, &axis);
    groups.retain(|(_, lanes)| lanes.iter().any(|lane| !lane.marks.is_empty()));
    let mut tables = tables(status);
    tables.retain(|table| !table.rows.is_empty() || !table.notes.is_empty());
    let began = start.map(|start| start.timestamp().strftime("%Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default();
    Page {
        name,
        tone: class(tone),
        verdict,
        caveats: story::caveats(status),
        began,
        ticks: axis.ticks(),
        axis: &axis,
        groups,
        tables,
    }
    .render()
}

fn lanes(status: &Status, axis: &Axis) -> Vec<(&'static str, Vec<Lane>)> {
    let mark = |from: Time, to: Time, class, label: String, detail: String| Mark {
        left: axis.at(from),
        width: axis.at(to) - axis.at(from),
        room_until: axis.at(from),
        class,
        label,
        detail,
    };
    let phases = status.phases.iter().map(|phase| {
        let (length, class) = (phase.duration.brief(), if phase.name == PhaseName::Addons { "addon" } else { "phase" });
        let detail = format!("{} took {length}, from {}", phase.name, when(status, phase.started_at));
        Lane {
            name: phase.name.to_string(),
            marks: vec![mark(phase.started_at, phase.started_at + phase.duration, class, length.to_string(), detail)],
        }
    });
    let stalls = status.storage.stalls.iter().map(|stall| {
        let detail = format!(
            "A stall of {} at {}, {}",
            stall.duration.brief(),
            when(status, stall.started_at),
            text::count(stall.requests, "slow request")
        );
        let is_long = stall.duration >= Duration::seconds(5);
        let label = if is_long { stall.duration.brief().to_string() } else { String::new() };
        mark(stall.started_at, stall.ended_at(), if is_long { "bad" } else { "wary" }, label, detail)
    });
    let crashes = story::crashes(status).filter_map(|(_, exit)| {
        Some(mark(exit.time?, exit.time?, "bad", String::new(), format!("{}: {}", exit.reason, exit.message)))
    });
    let mut control_plane = vec![
        Lane { name: "etcd stalls".into(), marks: stalls.collect() },
        Lane { name: "Crashes".into(), marks: crashes.collect() },
    ];
    control_plane.retain(|lane| !lane.marks.is_empty());
    let mut entries = story::troubles(status);
    entries.sort_by_key(|entry| entry.trouble.first_failure);
    let troubles = entries.iter().filter_map(|entry| {
        let (trouble, calls) = (entry.trouble, story::calls_of(status, entry));
        let label = format!("{calls}, {}", trouble.cause.clone().unwrap_or_default());
        let detail = format!("{}: {}. {}", entry.name, story::state_of(entry), trouble.message);
        let marks =
            vec![mark(trouble.first_failure?, trouble.last_failure?, class(story::tone_of(entry)), label, detail)];
        Some(Lane { name: entry.name.into(), marks })
    });
    let notable = story::longest_waits(status).iter().take(8).next_back().map(|wait| wait.duration).unwrap_or_default();
    let waits = std::iter::once(None).chain(story::waits(status).map(Some));
    let addons = status.addons.iter().zip(waits).map(|(addon, wait)| {
        let arrived = text::list(addon.services.iter().chain(&addon.api_groups), 12);
        let label =
            wait.as_ref().filter(|wait| wait.duration >= notable).map(|wait| format!("{} wait", wait.duration.brief()));
        let step = mark(
            addon.first_seen,
            addon.last_seen,
            "addon",
            label.unwrap_or_default(),
            format!("At {}: {arrived}", when(status, addon.first_seen)),
        );
        let wait = wait.map(|wait| {
            mark(
                wait.after.last_seen,
                addon.first_seen,
                "wait",
                String::new(),
                format!("A wait of {} after {}", wait.duration.brief(), wait.after.name),
            )
        });
        let step = Mark { room_until: wait.as_ref().map_or(step.left, |wait| wait.left), ..step };
        Lane { name: addon.name.clone(), marks: wait.into_iter().chain([step]).collect() }
    });
    vec![
        ("Phases", phases.collect()),
        ("Control plane", control_plane),
        ("Webhook failures", troubles.collect()),
        ("Add-ons", addons.collect()),
    ]
}

fn tables(status: &Status) -> Vec<Table> {
    let at = |time: Option<Time>| time.map(|time| when(status, time)).unwrap_or_default();
    let table = |title, columns, rows: &mut dyn Iterator<Item = (&'static str, Vec<String>)>| Table {
        title,
        notes: Vec::new(),
        columns,
        rows: rows.collect(),
    };
    let mut troubles = story::troubles(status).into_iter().map(|entry| {
        let (trouble, step) = (entry.trouble, story::next_step(&entry).unwrap_or(story::outcome_without_step(&entry)));
        let cause = trouble.cause.as_ref().map(ToString::to_string).unwrap_or_default();
        let cells = [
            entry.name.into(),
            story::state_of(&entry),
            story::calls_of(status, &entry),
            cause,
            trouble.message.clone(),
            step.into(),
        ];
        (class(story::tone_of(&entry)), cells.into())
    });
    let mut conditions = status.conditions.iter().map(|it| {
        let tone = match (it.status, ConditionType::FAULTS.contains(&it.r#type)) {
            (Truth::True, true) => Tone::Bad,
            (Truth::True, false) | (Truth::False, true) => Tone::Calm,
            _ => Tone::Wary,
        };
        (class(tone), vec![it.r#type.to_string(), it.status.as_str().into(), it.reason.to_string(), it.message.clone()])
    });
    let mut milestones = status
        .milestones
        .iter()
        .map(|it| ("", vec![it.name.to_string(), when(status, it.time), it.time.to_string(), it.source.to_string()]));
    let waits =
        std::iter::once(String::new()).chain(story::waits(status).map(|wait| wait.duration.brief().to_string()));
    let mut addons = status.addons.iter().zip(waits).map(|(it, wait)| {
        ("", vec![it.name.clone(), when(status, it.first_seen), wait, it.services.join(", "), it.api_groups.join(", ")])
    });
    let mut stalls = story::longest_stalls(status).into_iter().map(|it| {
        (
            "",
            vec![
                it.duration.brief().to_string(),
                when(status, it.started_at),
                it.requests.to_string(),
                it.source.to_string(),
            ],
        )
    });
    let mut processes = status.api_servers.iter().map(|it| {
        let (reason, message) =
            it.exit.as_ref().map(|exit| (exit.reason.to_string(), exit.message.clone())).unwrap_or_default();
        let name = format!("{} {}", it.pod, if it.first_boot { "(first boot)" } else { "" });
        let class = if it.exit.as_ref().is_some_and(|exit| exit.is_crash()) { "bad" } else { "" };
        (class, vec![name, reason, it.version.clone(), at(it.started_at), at(it.serving_at), message])
    });
    let shared_cause = Some(status.shared_cause.clone()).filter(|it| !it.is_empty()).into_iter().collect();
    vec![
        Table {
            notes: shared_cause,
            ..table(
                "Webhooks and APIServices",
                &["Name", "State", "Calls", "Cause", "Latest error", "Next step"],
                &mut troubles,
            )
        },
        table("Conditions", &["Type", "Status", "Reason", "Message"], &mut conditions),
        table("Milestones", &["Name", "At", "Time", "Source"], &mut milestones),
        table("Add-ons", &["Name", "At", "Wait", "Services", "API groups"], &mut addons),
        Table {
            notes: story::storage(status),
            ..table("Storage", &["Stall", "At", "Requests", "Source"], &mut stalls)
        },
        table("Processes", &["Process", "Exit", "Version", "Started", "Serving", "Last words"], &mut processes),
    ]
}
