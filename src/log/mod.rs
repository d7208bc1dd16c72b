//! Bytes to [`Record`]s.
//!
//! An [`Assembler`] turns one process's bare lines into records. The operator feeds it from the kubelet through
//! [`Lines`], and never guesses. A saved log goes through [`Input`], which also takes off whatever wrapped it.

mod batch;
mod calendar;
mod entry;
mod export;
mod handover;
mod header;
mod input;
mod json;
mod lines;
mod lost_newlines;
mod record;
mod saved;
mod wrapper;

pub use batch::Batch;
pub use calendar::{Calendar, Stamp};
pub use entry::{Assembler, ENTRY_LIMIT, Fed};
pub use input::{Input, InputError, Preview};
pub use lines::Lines;
pub use record::{Origin, Record, Text};
pub use saved::{Sink, Speaker};
