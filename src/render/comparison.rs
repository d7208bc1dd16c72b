//! A comparison on one screen.

use super::screen::{DIM, PLAIN, Screen, WIDTH, arrow, colour};
use super::wording::Tone;
use crate::api::{Duration, text};
use crate::compare::{Comparison, Difference};

const ADDONS: usize = 6;
/// Smaller changes are the usual jitter.
const NOTICEABLE: Duration = Duration::SECOND;

pub fn comparison_text(comparison: &Comparison, all: bool) -> String {
    let mut screen = Screen::default();
    screen.paragraph(colour(tone(&comparison.shared)).bold(), 0, &verdict(comparison));
    if let Some(unequal) = &comparison.unequal {
        screen.paragraph(colour(Tone::Wary), 0, &format!("The runs did not get equally far: {unequal}."));
    }
    screen.line(&[]);
    let median = if comparison.others.len() == 1 { "other" } else { "median" };
    screen.line(&[(DIM, &format!("  {:>8} {:>8} {median:>8}", "change", "this"))]);
    comparison.phases.iter().for_each(|phase| row(&mut screen, phase, &phase.name));
    let mut addons: Vec<&Difference> =
        comparison.addons.iter().filter(|it| all || it.change.abs() >= NOTICEABLE).collect();
    addons.sort_by_key(|it| std::cmp::Reverse(it.change.abs()));
    addons.truncate(if all { usize::MAX } else { ADDONS });
    if !addons.is_empty() {
        screen.heading("Largest changes between add-ons", addons.len(), comparison.addons.len());
    }
    for addon in addons {
        row(&mut screen, addon, &arrow(addon.after.as_deref().unwrap_or("start"), &addon.name, WIDTH - 30));
    }
    for (title, names) in [
        ("New failures", &comparison.new_failures),
        ("Failures that are gone", &comparison.gone_failures),
        ("New add-ons", &comparison.new_addons),
        ("Add-ons that are gone", &comparison.gone_addons),
    ] {
        if !names.is_empty() {
            screen.heading(title, 0, 0);
            screen.paragraph(PLAIN, 2, &text::list(names, if all { usize::MAX } else { 6 }));
        }
    }
    screen.0
}

fn tone(difference: &Difference) -> Tone {
    if difference.change >= NOTICEABLE { Tone::Wary } else { Tone::Calm }
}

fn row(screen: &mut Screen, difference: &Difference, name: &str) {
    let change = format!("{}{}", if difference.change > Duration::ZERO { "+" } else { "" }, difference.change.brief());
    let style = if difference.change.abs() >= NOTICEABLE { colour(tone(difference)) } else { DIM };
    let times = format!(" {:>8} {:>8}  ", difference.subject.brief(), difference.median.brief());
    screen.line(&[(style, &format!("  {change:>8}")), (DIM, &times), (PLAIN, name)]);
}

fn verdict(comparison: &Comparison) -> String {
    let Comparison { subject, shared, .. } = comparison;
    let them = match comparison.others.as_slice() {
        [only] => only.clone(),
        others => format!("the median of {} others", others.len()),
    };
    let times = format!("{} against {}", shared.subject.brief(), shared.median.brief());
    let span = if comparison.unequal.is_some() { format!("{times}, up to {}", shared.name) } else { times };
    if shared.change.abs() < NOTICEABLE {
        return format!("{subject} took as long as {them} ({span}).");
    }
    let is_slower = shared.change > Duration::ZERO;
    let (how, fate) = if is_slower { ("slower", "lost") } else { ("faster", "gained") };
    let sentence = format!("{subject} was {} {how} than {them} ({span}).", shared.change.abs().brief());
    let phases = comparison.phases.iter().filter(|phase| phase.name != "Addons");
    // A phase and the wait for the add-on after it can be the same time. The phase says more, so it wins a near tie.
    let weight = |it: &&Difference| {
        it.change.times(if is_slower { 1 } else { -1 }).times(if it.after.is_some() { 9 } else { 10 })
    };
    let Some(largest) = comparison.addons.iter().filter(|it| it.after.is_some()).chain(phases).max_by_key(weight)
    else {
        return sentence;
    };
    let place = largest
        .after
        .as_ref()
        .map_or(format!("in the {} phase", largest.name), |after| format!("between {after} and {}", largest.name));
    match largest.change.abs() {
        _ if weight(&largest) <= Duration::ZERO => sentence,
        change if change > shared.change.abs() => format!("{sentence} It {fate} {} {place}.", change.brief()),
        change if change.times(2) > shared.change.abs() => {
            format!("{sentence} Most of that, {}, was {fate} {place}.", change.brief())
        }
        change => format!("{sentence} The largest part, {}, was {fate} {place}.", change.brief()),
    }
}
