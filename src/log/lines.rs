//! A stream's chunks to lines, in bounded memory.

use memchr::memchr;

/// Passes on whole lines only: what a cut stream ends with is never seen.
#[derive(Debug)]
pub struct Lines {
    limit: usize,
    unfinished: Vec<u8>,
    cut: bool,
}

impl Lines {
    /// Only the first `limit` bytes of a line are kept.
    pub fn new(limit: usize) -> Self {
        Self { limit, unfinished: Vec::new(), cut: false }
    }

    /// Calls `take` with each line that `chunk` completes and whether it was cut, until that returns an error.
    pub fn feed<E>(&mut self, mut chunk: &[u8], mut take: impl FnMut(&[u8], bool) -> Result<(), E>) -> Result<(), E> {
        while let Some(end) = memchr(b'\n', chunk) {
            if self.unfinished.is_empty() {
                take(&chunk[..end.min(self.limit)], end > self.limit)?;
            } else {
                self.keep(&chunk[..end]);
                // Taken, not cleared: thousands of idle streams should hold no buffer.
                take(&std::mem::take(&mut self.unfinished), std::mem::take(&mut self.cut))?;
            }
            chunk = &chunk[end + 1..];
        }
        self.keep(chunk);
        Ok(())
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = self.limit - self.unfinished.len();
        self.cut |= bytes.len() > room;
        self.unfinished.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunk_borders_do_not_show() {
        for size in 1..20 {
            let (mut lines, mut seen) = (Lines::new(4), Vec::new());
            for chunk in b"ab\n\nabcdefg\nabcd\ncut".chunks(size) {
                let keep = |line: &[u8], cut| {
                    seen.push((String::from_utf8_lossy(line).into_owned(), cut));
                    Ok::<_, ()>(())
                };
                lines.feed(chunk, keep).unwrap();
            }
            let expected = [("ab", false), ("", false), ("abcd", true), ("abcd", false)];
            assert_eq!(seen, expected.map(|(line, cut)| (line.to_owned(), cut)));
        }
    }
}
