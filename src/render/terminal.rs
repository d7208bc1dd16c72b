//! Draws a report's sections on one screen, or in full.

use super::headline;
use super::screen::{ACCENT, DIM, PLAIN, Screen, WIDTH, arrow, bar, colour, fitted};
use super::sections::{Layout, Row, Section, sections};
use super::wording::{ARROW, Tone};
use crate::api::Status;

/// The columns that a bar's name and length leave.
const BARS: usize = WIDTH - 27;

/// With `all`, nothing is left out to save room.
pub fn terminal(status: &Status, all: bool) -> String {
    let mut screen = Screen::default();
    let (tone, verdict) = headline::verdict(status);
    screen.paragraph(colour(tone).bold(), 0, &verdict);
    for caveat in headline::caveats(status) {
        screen.paragraph(colour(Tone::Wary), 0, &caveat);
    }
    for section in sections(status) {
        match section.layout {
            Layout::Bars => bars(&mut screen, &section.rows),
            Layout::Rows | Layout::OneLane(_) => rows(&mut screen, &section, all),
        }
    }
    screen.0
}

fn bars(screen: &mut Screen, rows: &[Row]) {
    let length = |row: &Row| row.span.as_ref().map_or(0., |span| (span.to - span.from).as_seconds());
    let (total, mut elapsed) = (rows.iter().map(length).sum::<f64>().max(1e-3), 0.);
    screen.line(&[]);
    for row in rows {
        let share = length(row) / total;
        let offset = ((elapsed * BARS as f64) as usize).min(BARS - 1);
        let label = format!("  {:<15}{:>8}  {}", fitted(&row.name, 15), row.lead, " ".repeat(offset));
        let bar = bar(share.min((BARS - offset) as f64 / BARS as f64), BARS);
        screen.line(&[(PLAIN, if bar.is_empty() { label.trim_end() } else { &label }), (ACCENT, &bar)]);
        elapsed += share;
    }
}

fn rows(screen: &mut Screen, section: &Section, all: bool) {
    let shown = if all { &section.rows[..] } else { &section.rows[..section.rows.len().min(section.brief)] };
    if shown.is_empty() && section.notes.is_empty() {
        return;
    }
    screen.heading(section.title, shown.len(), if shown.is_empty() { 0 } else { section.rows.len() });
    for (tone, note) in &section.notes {
        screen.paragraph(tone.map_or(PLAIN, colour), 2, note);
    }
    for row in shown {
        let lead = if row.lead.is_empty() { "  ".into() } else { format!("  {:>7}  ", row.lead) };
        let state = if row.state.is_empty() { String::new() } else { format!("  {}", fitted(&row.state, 40)) };
        let room = WIDTH.saturating_sub(lead.len() + state.len()).max(ARROW.len());
        let name =
            row.name.split_once(ARROW).map_or_else(|| fitted(&row.name, room), |(from, to)| arrow(from, to, room));
        screen.line(&[(ACCENT, &lead), (PLAIN, &name), (row.tone.map_or(DIM, colour), &state)]);
        let indent = if row.lead.is_empty() { 4 } else { 11 };
        let paragraphs = [(DIM, &*row.facts), (DIM, if all { &row.detail } else { "" }), (PLAIN, &row.remark)];
        for (style, text) in paragraphs.into_iter().filter(|(_, text)| !text.is_empty()) {
            screen.paragraph(style, indent, text);
        }
    }
}
