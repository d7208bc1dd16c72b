//! Standard output and standard error.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::args::{Compare, ComparisonFormat, Format, Presentation};
use crate::api::{BootstrapReport, Status, text};
use crate::compare::Comparison;
use crate::render;
use crate::saved::Listener;

/// Every error ends as one line on standard error.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn report(report: &BootstrapReport, status: &Status, presentation: &Presentation) -> Result<()> {
    match presentation.output {
        Format::Text => print_styled(&render::terminal(status, presentation.all)),
        Format::Json => print(&(serde_json::to_string_pretty(report)? + "\n")),
        Format::Yaml => print(&serde_yaml::to_string(report)?),
        Format::Html => print(&render::html(report.metadata.name.as_deref().unwrap_or_default(), status)?),
    }
}

pub fn comparison(comparison: &Comparison, args: &Compare) -> Result<()> {
    match args.output {
        ComparisonFormat::Text => print_styled(&render::comparison_text(comparison, args.all)),
        ComparisonFormat::Json => print(&(serde_json::to_string_pretty(comparison)? + "\n")),
        ComparisonFormat::Yaml => print(&serde_yaml::to_string(comparison)?),
    }
}

pub fn print(text: &str) -> Result<()> {
    write_all(io::stdout().lock(), text)
}

/// Colours are kept for a terminal, unless NO_COLOR is set.
fn print_styled(text: &str) -> Result<()> {
    write_all(anstream::stdout().lock(), text)
}

/// A reader that has gone away, as `head` does, is no error.
fn write_all(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// One line on standard error. Paths and servers' words are untrusted too.
pub fn remark(line: &str) {
    writeln!(io::stderr(), "{}", text::clean(line, 2000)).ok();
}

/// Shows on a terminal, and only once a read turns out to be long.
pub struct Progress {
    began: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        Self { began: Instant::now(), bar: None }
    }
}

impl Listener for Progress {
    fn note(&mut self, note: &str) {
        remark(&format!("note: {note}"));
    }

    fn progress(&mut self, done: u64, total: Option<u64>) {
        if self.began.elapsed() > Duration::from_millis(300) {
            let bar = self.bar.get_or_insert_with(|| {
                let template = total.map_or("reading {bytes}", |_| "reading {bytes} of {total_bytes} {bar:30} {eta}");
                let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
                bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
            });
            bar.set_position(done);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
