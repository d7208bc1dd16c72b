//! What a read can come to.

/// Only the first two are evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Answer<T> {
    Found(T),
    Absent,
    Denied,
    #[default]
    Unanswered,
}
