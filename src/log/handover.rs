//! Carries records from the thread that finds them to the one that judges them, in batches.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::batch::Batch;
use super::record::Record;
use super::saved::{Sink, Speaker};

/// Large enough that a thread is rarely woken, and small enough to stay in the processor's cache.
const BATCH_BYTES: usize = 128 * 1024;
const BATCH_RECORDS: usize = 1024;
const BATCHES_UNDER_WAY: usize = 8;

#[derive(Default)]
struct Parcel {
    /// Those that no earlier batch had a record of.
    speakers: Vec<Speaker>,
    /// Each with its speaker's index.
    records: Batch<usize>,
    advanced: u64,
}

pub struct Giver {
    batch: Parcel,
    introduced: Vec<bool>,
    full: SyncSender<Parcel>,
    spent: Receiver<Parcel>,
}

/// Runs `find` on a thread of its own, and passes all that it gives to `sink` on this one, in order.
pub fn across_threads<T: Send>(sink: &mut impl Sink, find: impl FnOnce(&mut Giver) -> T + Send) -> T {
    let ((full, taken), (returned, spent)) = (sync_channel(BATCHES_UNDER_WAY), sync_channel(2 * BATCHES_UNDER_WAY));
    std::thread::scope(|scope| {
        let finder = scope.spawn(move || {
            let mut giver = Giver { batch: Parcel::default(), introduced: Vec::new(), full, spent };
            let result = find(&mut giver);
            giver.send();
            result
        });
        let mut speakers = Vec::new();
        for mut batch in taken {
            batch.empty_into(&mut speakers, sink);
            returned.try_send(batch).ok();
        }
        finder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Parcel {
    fn empty_into(&mut self, speakers: &mut Vec<Speaker>, sink: &mut impl Sink) {
        for speaker in self.speakers.drain(..) {
            let index = speaker.index;
            speakers.resize(speakers.len().max(index + 1), Speaker::default());
            speakers[index] = speaker;
        }
        self.records.drain(|speaker, record| sink.record(&speakers[speaker], record));
        sink.advance(std::mem::take(&mut self.advanced));
    }
}

impl Giver {
    fn send(&mut self) {
        // Many small writes to memory that the other core has read would each wait for it. One large copy does not.
        let (own, mut sent) = (&mut self.batch, self.spent.try_recv().unwrap_or_default());
        sent.speakers.append(&mut own.speakers);
        sent.records.append(&mut own.records);
        sent.advanced = std::mem::take(&mut own.advanced);
        self.full.send(sent).ok();
    }
}

impl Sink for Giver {
    fn record(&mut self, speaker: &Speaker, record: &Record<'_>) {
        let batch = &mut self.batch;
        if self.introduced.get(speaker.index) != Some(&true) {
            self.introduced.resize(self.introduced.len().max(speaker.index + 1), false);
            self.introduced[speaker.index] = true;
            batch.speakers.push(speaker.clone());
        }
        batch.records.push(speaker.index, record);
        if batch.records.bytes() >= BATCH_BYTES || batch.records.records() >= BATCH_RECORDS {
            self.send();
        }
    }

    fn advance(&mut self, bytes: u64) {
        self.batch.advanced += bytes;
        // Progress shows even where there are no records.
        if self.batch.advanced >= 64 * BATCH_BYTES as u64 {
            self.send();
        }
    }
}
