//! One cluster's analysis and schedule, for the operator and the command line alike.
//!
//! A [`Monitor`] owns the analysis, and nothing else can reach it. Its requests run as tasks, and what they bring comes
//! back as values. `health` records how each went, and `schedule` decides from that and from the analysis's needs
//! what runs next. Both are pure.

mod coverage;
mod driver;
mod health;
mod identity;
mod once;
mod replicas;
mod requests;
mod schedule;
mod timing;
mod work;

pub use driver::Monitor;
pub use once::look_once;
