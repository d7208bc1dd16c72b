//! Cloud exports that are one document rather than lines: JSON arrays, indented JSON, and CSV.
//! Each becomes one JSON envelope a line.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::holds_line;

#[derive(Clone, Copy, Debug)]
pub enum Document {
    Json,
    Csv,
}

/// An object that holds the entries.
#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow, alias = "entries", alias = "records", alias = "value", alias = "results")]
    events: Vec<&'a RawValue>,
}

/// CloudWatch Logs Insights gives each entry as a list of these.
#[derive(Deserialize)]
struct Cell {
    field: String,
    value: String,
}

impl Document {
    pub fn of(head: &[u8]) -> Option<Self> {
        let head = head.trim_ascii_start();
        let first_line = head.split(|&byte| byte == b'\n').next()?.trim_ascii_end();
        let is_array = head.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
        let is_batch = ["{\"events\"", "{\"records\"", "{\"results\""].iter().any(|it| head.starts_with(it.as_bytes()));
        if is_array || is_batch || first_line == b"{" {
            return Some(Self::Json);
        }
        let mut columns = std::str::from_utf8(first_line).ok().filter(|line| line.contains(','))?.split(',');
        columns.any(|column| holds_line(column.trim_matches('"'))).then_some(Self::Csv)
    }

    pub fn to_lines(self, document: &[u8]) -> Result<Vec<u8>, String> {
        let mut lines = Vec::with_capacity(document.len());
        match self {
            Self::Json => json_to_lines(document, &mut lines).map_err(|error| format!("broken JSON: {error}")),
            Self::Csv => csv_to_lines(document, &mut lines).map_err(|error| format!("broken CSV: {error}")),
        }?;
        Ok(lines)
    }
}

fn json_to_lines(document: &[u8], lines: &mut Vec<u8>) -> serde_json::Result<()> {
    for value in serde_json::Deserializer::from_slice(document).into_iter::<&RawValue>() {
        let value = value?;
        let entries = if value.get().starts_with('[') {
            serde_json::from_str(value.get())?
        } else {
            serde_json::from_str(value.get()).map_or(vec![value], |batch: Batch<'_>| batch.events)
        };
        for entry in entries {
            if let Ok(cells) = serde_json::from_str::<Vec<Cell>>(entry.get()) {
                let members = cells.into_iter().map(|cell| (cell.field, cell.value));
                lines.extend(members.collect::<serde_json::Value>().to_string().bytes());
            } else {
                lines.extend(entry.get().bytes().filter(|byte| !matches!(byte, b'\n' | b'\r')));
            }
            lines.push(b'\n');
        }
    }
    Ok(())
}

fn csv_to_lines(document: &[u8], lines: &mut Vec<u8>) -> csv::Result<()> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(document.trim_ascii_start());
    let columns = reader.headers()?.clone();
    for row in reader.byte_records() {
        let row = row?;
        let cells = columns.iter().zip(&row).map(|(column, cell)| (column, String::from_utf8_lossy(cell)));
        lines.extend(cells.collect::<serde_json::Value>().to_string().bytes());
        lines.push(b'\n');
    }
    Ok(())
}

/// For exports, and `journalctl -r`, that put the newest line first.
pub fn reversed(lines: &[u8]) -> Vec<u8> {
    lines.rsplit(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b'\n')
}
