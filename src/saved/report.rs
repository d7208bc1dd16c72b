//! Reports that were saved, and the wrapping of findings as one.

use memchr::memmem;
use serde_json::Value;

use crate::analysis::{Unreadable, open_status};
use crate::api::{BootstrapReport, Spec, Status, limits, text};

pub fn named_report(name: &str, spec: Spec, status: Status) -> BootstrapReport {
    let name = name.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
    let name = name[..name.len().min(limits::NAME)].trim_matches(['-', '.']);
    BootstrapReport { status: Some(status), ..BootstrapReport::new(if name.is_empty() { "log" } else { name }, spec) }
}

/// A report of any released version, from a file or a cluster, without its working state. Its text could be anyone's,
/// so nothing is left in it that steers a terminal.
pub fn open_report(mut report: Value) -> Result<BootstrapReport, Unreadable> {
    defuse(&mut report);
    let Value::Object(fields) = &mut report else { return Ok(serde_json::from_value(report)?) };
    fields.entry("spec").or_insert(Value::Object(Default::default()));
    let status = fields.remove("status").filter(|status| !status.is_null()).map(open_status).transpose()?;
    let status = status.map(|status| Status { checkpoint: String::new(), ..status });
    Ok(BootstrapReport { status, ..serde_json::from_value(report)? })
}

fn defuse(value: &mut Value) {
    match value {
        Value::String(string) => *string = text::clean(&*string, 2 * limits::NOTE),
        Value::Array(items) => items.iter_mut().for_each(defuse),
        Value::Object(members) => members.values_mut().for_each(defuse),
        _ => {}
    }
}

pub fn is_report(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    let is_document = [&b"{"[..], b"apiVersion:", b"kind:", b"---"].iter().any(|start| head.starts_with(start));
    let kinds = [
        "\"kind\": \"BootstrapReport\"",
        "\"kind\":\"BootstrapReport\"",
        "kind: BootstrapReport\n",
        "kind: BootstrapReport\r",
    ];
    is_document && kinds.iter().any(|kind| memmem::find(head, kind.as_bytes()).is_some())
}
