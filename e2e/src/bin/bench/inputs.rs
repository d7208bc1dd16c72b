//! Large logs made from real ones. Every record gets a time of its own, or repeats would be passed over as copies.

use std::path::Path;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};

pub const FAILURE: &str = "Failed calling webhook";

pub struct Logs {
    pub text: Vec<String>,
    pub json: Vec<String>,
}

fn is_klog(line: &str) -> bool {
    matches!(line.as_bytes(), [b'I' | b'W' | b'E' | b'F', _, _, _, _, b' ', _, _, b':', _, _, b':', _, _, b'.', ..])
        && line.is_char_boundary(21)
}

impl Logs {
    /// Takes the unwrapped logs that have one record a line.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let mut logs = Self { text: Vec::new(), json: Vec::new() };
        let mut paths: Vec<_> =
            walkdir::WalkDir::new(folder).into_iter().flatten().map(|file| file.into_path()).collect();
        paths.sort();
        for path in paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "log")) {
            let log = String::from_utf8_lossy_owned(std::fs::read(path)?);
            let lines: Vec<String> = log.lines().map(str::to_owned).collect();
            match lines.get(50) {
                Some(line) if is_klog(line) => logs.text.extend(lines),
                Some(line) if line.starts_with("{\"ts\":") => logs.json.extend(lines),
                _ => {}
            }
        }
        ensure!(!logs.text.is_empty() && !logs.json.is_empty(), "{} needs a text and a JSON log", folder.display());
        Ok(logs)
    }
}

/// `lines` over and over, 2 ms apart and ending over a day ago, until they come to `bytes`.
pub fn repeated<'a>(
    lines: impl Iterator<Item = &'a String> + Clone,
    bytes: usize,
) -> impl Iterator<Item = (Timestamp, String)> {
    let (mut time, mut written) = (Timestamp::now() - SignedDuration::from_hours(36), 0);
    lines.cycle().map_while(move |line| {
        time += SignedDuration::from_millis(2);
        let line = match line.strip_prefix("{\"ts\":").and_then(|rest| rest.split_once(',')) {
            Some((_, rest)) => format!("{{\"ts\":{:.3},{rest}", time.as_microsecond() as f64 / 1e3),
            None if is_klog(line) => format!("{}{}{}", &line[..1], time.strftime("%m%d %T.%6f"), &line[21..]),
            None => line.clone(),
        };
        written += line.len() + 1;
        (written <= bytes).then_some((time, line))
    })
}
