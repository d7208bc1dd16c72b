//! Records that are kept past the buffer that they were found in, to cross to another thread or task.

use super::entry::ENTRY_LIMIT;
use super::record::Record;

/// Each record has a `T` beside it.
#[derive(Debug)]
pub struct Batch<T> {
    /// With their text left in `text`.
    records: Vec<(T, Record<'static>)>,
    text: Vec<u8>,
    lengths: Vec<usize>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { records: Vec::new(), text: Vec::new(), lengths: Vec::new() }
    }
}

impl<T> Batch<T> {
    #[inline]
    pub fn push(&mut self, tag: T, record: &Record<'_>) {
        let hollow = record.with_parts(|part| {
            let part = &part[..part.len().min(ENTRY_LIMIT)];
            self.text.extend_from_slice(part);
            self.lengths.push(part.len());
            &[]
        });
        self.records.push((tag, hollow));
    }

    pub fn records(&self) -> usize {
        self.records.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Moves all of `other` to the end, and leaves it its memory.
    pub fn append(&mut self, other: &mut Self) {
        self.records.append(&mut other.records);
        self.text.append(&mut other.text);
        self.lengths.append(&mut other.lengths);
    }

    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(T, &Record<'_>)) {
        let (mut text, mut lengths) = (self.text.as_slice(), self.lengths.drain(..));
        for (tag, record) in self.records.drain(..) {
            let next_part = |_| lengths.next().and_then(|length| text.split_off(..length)).unwrap_or_default();
            take(tag, &record.with_parts(next_part));
        }
        self.text.clear();
    }
}
