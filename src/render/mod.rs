//! A report for people: in a terminal, as a page, and beside other reports.

mod axis;
mod comparison;
mod comparison_text;
mod html;
mod screen;
mod story;
mod terminal;

pub use comparison::{Comparison, compare};
pub use comparison_text::comparison_text;
pub use html::html;
pub use terminal::terminal;

use serde_json::Value;

use crate::api::{BootstrapReport, limits, text};

/// A report from a file or a cluster, whose text could be anyone's, with nothing left in it that steers a terminal.
pub fn defused(mut report: Value) -> serde_json::Result<BootstrapReport> {
    fn defuse(value: &mut Value) {
        match value {
            Value::String(string) => *string = text::clean(&*string, 2 * limits::NOTE),
            Value::Array(items) => items.iter_mut().for_each(defuse),
            Value::Object(members) => members.values_mut().for_each(defuse),
            _ => {}
        }
    }
    defuse(&mut report);
    if let Value::Object(members) = &mut report {
        members.entry("spec").or_insert(Value::Object(Default::default()));
    }
    serde_json::from_value(report)
}
