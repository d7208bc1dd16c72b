//! Lines of at most 80 columns. They carry colour codes, which the output stream strips where they are not wanted.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::wording::{ARROW, Tone};

pub const WIDTH: usize = 80;
pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

pub fn colour(tone: Tone) -> Style {
    match tone {
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Wary => AnsiColor::Yellow.on_default(),
        Tone::Calm => AnsiColor::Green.on_default(),
    }
}

#[derive(Default)]
pub struct Screen(pub String);

impl Screen {
    /// One line, cut where it runs out of room.
    pub fn line(&mut self, parts: &[(Style, &str)]) {
        let mut room = WIDTH;
        for (style, text) in parts.iter().filter(|(_, text)| !text.is_empty()) {
            let text = fitted(text, room);
            room -= display_width(&text);
            write!(self.0, "{style}{text}{style:#}").ok();
        }
        self.0.push('\n');
    }

    pub fn paragraph(&mut self, style: Style, indent: usize, text: &str) {
        let options = Options::new(WIDTH - indent).word_splitter(WordSplitter::NoHyphenation);
        for line in textwrap::wrap(text, options) {
            self.line(&[(PLAIN, &" ".repeat(indent)), (style, &line)]);
        }
    }

    /// With how many of `all` entries follow, if that is not all of them.
    pub fn heading(&mut self, title: &str, shown: usize, all: usize) {
        let note = if shown < all { format!(" ({shown} of {all}; --all lists every one)") } else { String::new() };
        self.0.push('\n');
        self.line(&[(BOLD, title), (DIM, &note)]);
    }
}

/// `text` within `width` columns, with an ellipsis if it is cut.
pub fn fitted(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.into();
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += display_width(character.encode_utf8(&mut [0; 4]));
        used <= width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}

/// `from → to` within `width` columns, of which each name gets what the other leaves.
pub fn arrow(from: &str, to: &str, width: usize) -> String {
    let room = width - 3;
    let from = fitted(from, (room / 2).max(room.saturating_sub(display_width(to))));
    format!("{from}{ARROW}{}", fitted(to, room - display_width(&from)))
}

/// A bar of `share` of `width` columns. Anything above nothing shows.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = (share.clamp(0., 1.) * width as f64 * 8.).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
