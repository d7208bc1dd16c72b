//! A report for people. It is put into one set of sections, which the terminal and the page each draw their own way.

mod axis;
mod comparison;
mod headline;
mod html;
mod screen;
mod sections;
mod terminal;
mod wording;

pub use comparison::comparison_text;
pub use html::html;
pub use terminal::terminal;
