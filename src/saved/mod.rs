//! Files and folders to inputs: finds the logs of one cluster, puts them in order, and tells each record once.

mod boots;
mod duplicates;
mod files;
mod logs;
mod paths;
mod report;

pub use files::{Listener, analyze};
pub use logs::SavedLogs;
pub use paths::short_names;
pub use report::{named_report, open_report};
