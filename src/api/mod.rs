//! The `BootstrapReport` resource: the only contract between bootwatch and its users. It has findings, and no working state.

mod condition;
mod crd;
mod dependency;
pub mod limits;
mod spec;
mod status;
mod status_part;
pub mod text;
mod time;
mod vocabulary;

pub use condition::*;
pub use crd::crd_yaml;
pub use dependency::*;
pub use spec::*;
pub use status::*;
pub use time::{Duration, InvalidDuration, Time};
pub use vocabulary::*;
