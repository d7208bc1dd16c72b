//! A report on one screen: the verdict, where the time went, and what broke.

use super::screen::{ACCENT, DIM, PLAIN, Screen, WIDTH, arrow, bar, colour, fitted};
use super::story::{self, Tone, when};
use crate::api::{ConditionType, Status, Truth, text};

const WAITS: usize = 4;
const TROUBLES: usize = 5;
const CRASHES: usize = 2;

/// With `all`, nothing is left out to save room.
pub fn terminal(status: &Status, all: bool) -> String {
    let most = |usual: usize| if all { usize::MAX } else { usual };
    let mut screen = Screen::default();
    let (tone, verdict) = story::verdict(status);
    screen.paragraph(colour(tone).bold(), 0, &verdict);
    story::caveats(status).iter().for_each(|caveat| screen.paragraph(colour(Tone::Wary), 0, caveat));
    phases(&mut screen, status);
    waits(&mut screen, status, most(WAITS));
    if all {
        addons(&mut screen, status);
    }
    troubles(&mut screen, status, most(TROUBLES), all);
    storage(&mut screen, status, all);
    crashes(&mut screen, status, most(CRASHES));
    screen.0
}

fn phases(screen: &mut Screen, status: &Status) {
    const BARS: usize = WIDTH - 27;
    let Some(total) = status.total.map(|total| total.as_seconds().max(1e-3)) else { return };
    screen.line(&[]);
    let mut elapsed = 0.;
    for phase in &status.phases {
        let share = phase.duration.as_seconds() / total;
        let offset = ((elapsed * BARS as f64) as usize).min(BARS - 1);
        let label =
            format!("  {:<15}{:>8}  {}", fitted(phase.name.as_str(), 15), phase.duration.brief(), " ".repeat(offset));
        let bar = bar(share.min((BARS - offset) as f64 / BARS as f64), BARS);
        screen.line(&[(PLAIN, if bar.is_empty() { label.trim_end() } else { &label }), (ACCENT, &bar)]);
        elapsed += share;
    }
}

fn waits(screen: &mut Screen, status: &Status, most: usize) {
    let waits = story::longest_waits(status);
    if waits.is_empty() {
        return;
    }
    screen.heading("Longest waits between add-ons", most, waits.len());
    for wait in waits.iter().take(most) {
        let names = arrow(&wait.after.name, &wait.before.name, WIDTH - 11);
        screen.line(&[(ACCENT, &format!("  {:>7}  ", wait.duration.brief())), (PLAIN, &names)]);
    }
}

fn addons(screen: &mut Screen, status: &Status) {
    if !status.addons.is_empty() {
        screen.heading("Add-ons", 0, 0);
    }
    for addon in &status.addons {
        screen.line(&[(ACCENT, &format!("  {:>7}  ", when(status, addon.first_seen))), (PLAIN, &addon.name)]);
        let arrived: Vec<&str> = addon.services.iter().chain(&addon.api_groups).map(String::as_str).collect();
        if arrived != [&addon.name] {
            screen.paragraph(DIM, 11, &arrived.join(", "));
        }
    }
}

fn troubles(screen: &mut Screen, status: &Status, most: usize, all: bool) {
    let entries = story::troubles(status);
    if entries.is_empty() {
        return;
    }
    screen.heading(
        if status.api_services.is_empty() { "Webhooks" } else { "Webhooks and APIServices" },
        most,
        entries.len(),
    );
    if !status.shared_cause.is_empty() {
        screen.paragraph(colour(Tone::Bad), 2, &status.shared_cause);
    }
    for entry in entries.iter().take(most) {
        let (trouble, state) = (entry.trouble, story::state_of(entry));
        let name = format!("  {}  ", fitted(entry.name, WIDTH - 4 - state.len().min(32)));
        screen.line(&[(PLAIN, &name), (colour(story::tone_of(entry)), &state)]);
        let step = story::next_step(entry);
        let span = trouble.first_failure.zip(trouble.last_failure).map(|(first, last)| {
            match (when(status, first), when(status, last)) {
                (first, last) if first == last => format!("at {first}"),
                (first, last) => format!("from {first} to {last}"),
            }
        });
        let cause = trouble.cause.as_ref().map(|cause| format!("({cause})"));
        let outcome = step.is_none().then(|| story::outcome_without_step(entry).to_owned());
        let parts = [Some(story::calls_of(status, entry)), cause, span.filter(|_| all || step.is_some()), outcome];
        screen.paragraph(DIM, 4, &parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
        if all && !trouble.message.is_empty() {
            screen.paragraph(DIM, 4, &trouble.message);
        }
        step.into_iter().for_each(|step| screen.paragraph(PLAIN, 4, step));
    }
}

fn storage(screen: &mut Screen, status: &Status, all: bool) {
    let sentences = story::storage(status);
    if sentences.is_empty() {
        return;
    }
    screen.heading("Storage", 0, 0);
    let is_degraded = status.truth(&ConditionType::StorageDegraded) == Truth::True;
    for (index, sentence) in sentences.iter().enumerate() {
        screen.paragraph(if is_degraded && index == 0 { colour(Tone::Bad) } else { PLAIN }, 2, sentence);
    }
    for stall in status.storage.stalls.iter().filter(|_| all) {
        let detail = format!("at {}, {}", when(status, stall.started_at), text::count(stall.requests, "request"));
        screen.line(&[(ACCENT, &format!("  {:>7}  ", stall.duration.brief())), (PLAIN, &detail)]);
    }
}

fn crashes(screen: &mut Screen, status: &Status, most: usize) {
    let crashes: Vec<_> = story::crashes(status).collect();
    let standing =
        status.condition(&ConditionType::APIServerCrashing).filter(|it| it.status == Truth::True && crashes.is_empty());
    if crashes.is_empty() && standing.is_none() {
        return;
    }
    screen.heading("Crashes", most, crashes.len());
    standing.into_iter().for_each(|condition| screen.paragraph(colour(Tone::Bad), 2, &condition.message));
    for (process, exit) in &crashes[crashes.len().saturating_sub(most)..] {
        let at = exit.time.map_or(String::new(), |time| format!(" at {}", when(status, time)));
        let pod = if process.pod.is_empty() { String::new() } else { format!(" in {}", process.pod) };
        screen.line(&[(PLAIN, "  "), (colour(Tone::Bad), exit.reason.as_str()), (PLAIN, &at), (PLAIN, &pod)]);
        screen.paragraph(PLAIN, 4, &exit.message);
    }
}
