//! Keeps a status within its size, however long the names in it are.

use std::io;

use super::Analysis;
use crate::api::{ApiService, ConversionWebhook, Status, Time, Webhook, limits};

/// Room for what changes between two evaluations without adding an entry.
const MARGIN: usize = 8 * 1024;

/// The length of `bytes` as the apiserver stores them: Go writes `<`, `>` and `&` as six characters each.
pub(super) fn stored_length(bytes: &[u8]) -> usize {
    bytes.len() + 5 * memchr::memchr3_iter(b'<', b'>', b'&', bytes).count()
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

pub fn stored_size(status: &Status) -> usize {
    let mut meter = Meter(0);
    serde_json::to_writer(&mut meter, status).map_or(usize::MAX, |()| meter.0)
}

impl Analysis {
    /// Gives up what is least missed first. Counts stay exact, and what goes still drives the conditions.
    pub(super) fn fit(&mut self, now: Time) {
        while stored_size(&self.status) + MARGIN > limits::STATUS_BYTES {
            let status = &mut self.status;
            if status.troubles().any(|entry| !entry.trouble.message.is_empty() || !entry.trouble.hint.is_empty()) {
                status.dropped.details = true;
                for (_, _, trouble) in status.troubles_mut() {
                    (trouble.message, trouble.hint) = Default::default();
                }
            } else if status.checkpoint.scrapes.len() > 1 {
                self.forget_baseline();
            } else if status.api_servers.len() > limits::PROCESSES / 4 {
                self.drop_process(None);
            } else if !self.drop_troubles(now) {
                if self.status.checkpoint.scrapes.is_empty() {
                    return;
                }
                self.forget_baseline();
            }
        }
    }

    fn drop_troubles(&mut self, now: Time) -> bool {
        let mut dropped = false;
        for _ in 0..8 {
            dropped |= self.list::<Webhook>().drop_oldest(now, true);
        }
        dropped |= self.list::<ConversionWebhook>().drop_oldest(now, true);
        dropped |= self.list::<ApiService>().drop_oldest(now, true);
        self.settle_counts();
        dropped
    }
}
