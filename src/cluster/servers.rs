//! What all connections to one kind of server share: the management cluster's, or the watched clusters'.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::RequestError;
use super::throttle::Throttle;
use crate::facts::Answer;

const LARGE_OBJECTS_AT_ONCE: usize = 4;
/// Each JSON object or array takes far more memory than its two bytes. A Node has about 300.
const MOST_CONTAINERS: usize = 100_000;

#[derive(Debug)]
pub struct Servers {
    requests_by_result: [AtomicU64; 4],
    pub(super) large_objects: Throttle,
    /// In one object of a reply.
    pub(super) most_containers: usize,
}

impl Servers {
    /// Whatever it has stored must be read, or one tenant's Cluster would stop the watch of all.
    pub fn management() -> Self {
        Self { most_containers: usize::MAX, ..Self::watched() }
    }

    pub fn watched() -> Self {
        let large_objects = Throttle::new(LARGE_OBJECTS_AT_ONCE);
        Self { requests_by_result: Default::default(), large_objects, most_containers: MOST_CONTAINERS }
    }

    pub fn requests_by_result(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.requests_by_result.iter().map(|count| count.load(Relaxed));
        ["ok", "absent", "denied", "failed"].into_iter().zip(counts)
    }

    pub(super) fn count_request(&self, error: Option<RequestError>) {
        let result = match error.map_or(Answer::Found(()), RequestError::answer) {
            Answer::Found(()) => 0,
            Answer::Absent => 1,
            Answer::Denied => 2,
            Answer::Unanswered => 3,
        };
        self.requests_by_result[result].fetch_add(1, Relaxed);
    }
}
