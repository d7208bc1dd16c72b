//! Arguments to actions.

mod args;
mod commands;
mod gates;
mod kubectl;
mod live;
mod output;
mod run;

pub use commands::main;
