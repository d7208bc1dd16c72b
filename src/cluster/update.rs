//! What a follow or a watch has to tell while it goes on.

use crate::facts::{Collection, Extractor, Identity, Input, LogEvent, Moment, Observation};
use crate::log::Batch;

#[derive(Debug)]
pub enum Update {
    Lines(Box<LogLines>),
    /// All that this pod has logged so far has been told.
    CaughtUp(Box<str>),
    /// Of the cluster whose lines come next.
    Identity(Identity),
    Observed(Vec<Observation>),
    /// All of that collection has been told.
    Listed(Collection),
}

/// Records together with the cursor after them. They are taken whole or not at all, which keeps counts exact.
#[derive(Debug, Default)]
pub struct LogLines {
    pub(super) pod: String,
    pub(super) before: Vec<LogEvent>,
    pub(super) records: Batch<Moment>,
    pub(super) after: Vec<LogEvent>,
    pub(super) bytes: u64,
}

impl LogLines {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns whether there was more in them than records of no interest.
    pub fn tell(mut self, mut apply: impl FnMut(Input<'_>)) -> bool {
        let (pod, mut extractor) = (self.pod.as_str(), Extractor::default());
        let mut is_news = self.before.iter().chain(&self.after).any(|event| !matches!(event, LogEvent::ReadTo(_)));
        for event in &self.before {
            apply(Input::Log { pod, event });
        }
        self.records.drain(|moment, record| {
            let fact = extractor.fact(record);
            is_news |= fact.is_some();
            apply(Input::Record { pod, moment: Some(moment), fact: fact.as_ref() });
        });
        for event in &self.after {
            apply(Input::Log { pod, event });
        }
        is_news
    }
}
