//! Draws a report's sections as one page that loads nothing and runs nothing. The template escapes all text.

use askama::Template;

use super::axis::{Axis, Tick};
use super::headline;
use super::sections::{Layout, Row, Section, Span, sections};
use super::wording::Tone;
use crate::api::{MilestoneName, Status, Time, limits, text};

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

struct Table<'a> {
    title: &'static str,
    notes: Vec<&'a str>,
    columns: Vec<&'static str>,
    /// Each row's cells, with their classes.
    rows: Vec<Vec<(&'static str, &'a str)>>,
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
    tables: Vec<Table<'a>>,
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "bad",
        Tone::Wary => "wary",
        Tone::Calm => "calm",
    }
}

pub fn html(name: &str, status: &Status) -> askama::Result<String> {
    let sections = sections(status);
    let spans = sections.iter().flat_map(|section| &section.rows).filter_map(|row| row.span.as_ref());
    let starts = status.api_servers.iter().filter_map(|process| process.started_at);
    let times: Vec<Time> = spans.flat_map(|span| [span.from, span.to]).chain(starts).collect();
    let start = status.start().or(times.iter().copied().min());
    let focus = status.milestones.iter().find(|it| it.name != MilestoneName::ClusterCreated).map(|it| it.time);
    let settled = status.start().zip(status.total).map(|(start, total)| start + total);
    let axis = Axis::new(start.unwrap_or_default(), focus, settled, times.iter().copied().max().unwrap_or_default());
    let groups = sections.iter().map(|section| (section.title, lanes(section, &axis)));
    let (tone, verdict) = headline::verdict(status);
    Page {
        name,
        tone: class(tone),
        verdict,
        caveats: headline::caveats(status),
        began: start.map_or_default(|start| start.timestamp().strftime("%Y-%m-%d %H:%M:%S UTC").to_string()),
        ticks: axis.ticks(),
        axis: &axis,
        groups: groups.filter(|(_, lanes)| !lanes.is_empty()).collect(),
        tables: sections.iter().filter(|section| section.layout != Layout::Bars).map(table).collect(),
    }
    .render()
}

fn lanes(section: &Section, axis: &Axis) -> Vec<Lane> {
    let mut rows: Vec<_> = section.rows.iter().filter_map(|row| Some((row, row.span.as_ref()?))).collect();
    rows.sort_by_key(|(_, span)| span.from);
    if let Layout::OneLane(name) = section.layout
        && !rows.is_empty()
    {
        return vec![Lane {
            name: name.into(),
            marks: rows.iter().flat_map(|(row, span)| marks(row, span, axis)).collect(),
        }];
    }
    rows.iter().map(|(row, span)| Lane { name: row.name.clone(), marks: marks(row, span, axis) }).collect()
}

fn marks(row: &Row, span: &Span, axis: &Axis) -> Vec<Mark> {
    let room_until = axis.at(span.waited_from.unwrap_or(span.from));
    let mark = |from: Time, to: Time, class, label: &str, detail: String| {
        let (left, label) = (axis.at(from), label.into());
        Mark { left, width: axis.at(to) - left, room_until, class, label, detail }
    };
    let wait = span
        .waited_from
        .map(|from| mark(from, span.from, "wait", "", format!("A wait of {}", (span.from - from).brief())));
    let texts: Vec<&str> = row.texts().into_iter().filter(|text| !text.is_empty()).collect();
    let class = row.tone.map_or(if span.is_addon { "addon" } else { "phase" }, class);
    let own = mark(span.from, span.to, class, &span.label, text::clean(texts.join(" · "), limits::NOTE));
    wait.into_iter().chain([own]).collect()
}

fn table<'a>(section: &'a Section) -> Table<'a> {
    let cells = |row: &'a Row| {
        let classes = ["", "", row.tone.map_or("", class), "", "", ""];
        let cells = classes.into_iter().zip(row.texts()).zip(section.headings);
        cells.filter(|(_, heading)| !heading.is_empty()).map(|(cell, _)| cell).collect()
    };
    Table {
        title: section.title,
        notes: section.notes.iter().map(|(_, note)| note.as_str()).collect(),
        columns: section.headings.into_iter().filter(|heading| !heading.is_empty()).collect(),
        rows: section.rows.iter().map(cells).collect(),
    }
}
