//! The operator: keeps every `BootstrapReport`'s status, and tells of changes through Events and metrics.
//!
//! The controller keeps one reporter task per report. That task alone writes the report's status, and every write is
//! conditional, which is what keeps counts exact. Leader election only saves work.

mod clusters;
mod context;
mod controller;
mod discovery;
mod events;
mod fleet_metrics;
mod leadership;
mod metrics;
mod program;
mod report;
mod reporter;
mod selector;
mod server;
mod store;
mod transitions;
mod watches;
mod write_policy;

pub use context::Settings;
pub use program::{Operator, StartError};
pub use selector::LabelSelector;
