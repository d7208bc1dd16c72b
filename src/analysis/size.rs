//! How much room things take in the apiserver's store.

use std::io;

use crate::api::Status;

/// Go writes `<`, `>` and `&` as six characters each.
pub fn stored_length(bytes: &[u8]) -> usize {
    bytes.len() + 5 * memchr::memchr3_iter(b'<', b'>', b'&', bytes).count()
}

pub fn stored_size(status: &Status) -> usize {
    let mut meter = Meter(0);
    serde_json::to_writer(&mut meter, status).map_or(usize::MAX, |()| meter.0)
}

struct Meter(usize);

impl io::Write for Meter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += stored_length(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
