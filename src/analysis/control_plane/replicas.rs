//! The pods whose logs are read: each one's place in its log, and the gaps in it.

use serde::{Deserialize, Serialize};

use super::storage::Traces;
use crate::api::{Duration, Gap, Status, Time, limits};
use crate::facts::{Position, Termination};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Replicas {
    pods: Vec<Replica>,
    gaps: Vec<Gap>,
    dropped_gaps: u64,
    long_lines: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Replica {
    pub pod: String,
    pub position: Position,
    pub gone: bool,
    /// Whether the next record belongs to the pod's newest listed process.
    pub in_process: bool,
    /// It may explain a crash of the newest process.
    pub last_rejection: Option<Rejection>,
    pub traces: Traces,
    pub termination: Option<Termination>,
    /// When that container ended, on the operator's clock.
    pub termination_seen_at: Option<Time>,
    /// It was listed with an ended container before its log was tried, which may show that the end was no crash.
    pub awaits_first_read: bool,
}

/// A request that a failing webhook rejected.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rejection {
    pub webhook: String,
    pub time: Time,
}

/// A lone file's pod has no name, and comparing two empty strings is slow on some processors.
pub fn is_same_pod(one: &str, other: &str) -> bool {
    if one.is_empty() { other.is_empty() } else { one == other }
}

impl Replicas {
    pub fn all(&self) -> &[Replica] {
        &self.pods
    }

    pub fn all_mut(&mut self) -> &mut [Replica] {
        &mut self.pods
    }

    pub fn get(&self, pod: &str) -> Option<&Replica> {
        self.pods.iter().find(|replica| is_same_pod(&replica.pod, pod))
    }

    pub fn is_gone(&self, pod: &str) -> bool {
        self.get(pod).is_none_or(|replica| replica.gone)
    }

    /// A static pod can vanish and come back with the same log, so its place is kept until `most` pods are known.
    #[inline]
    pub fn entry(&mut self, pod: &str, most: usize) -> &mut Replica {
        let at = self.pods.iter().position(|replica| is_same_pod(&replica.pod, pod));
        let at = at.unwrap_or_else(|| self.add(pod, most));
        &mut self.pods[at]
    }

    #[cold]
    fn add(&mut self, pod: &str, most: usize) -> usize {
        if self.pods.len() >= most {
            self.pods.remove(self.pods.iter().position(|replica| replica.gone).unwrap_or(0));
        }
        self.pods.reserve_exact(1);
        self.pods.push(Replica { pod: pod.to_owned(), ..Replica::default() });
        self.pods.len() - 1
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    pub fn open_gap(&mut self, pod: &str, after: Time) {
        let gap = Gap { pod: pod.into(), after };
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
        if self.gaps.len() > limits::GAPS {
            self.gaps.remove(0);
            self.dropped_gaps += 1;
        }
    }

    pub fn open_gap_at_cursor(&mut self, pod: &str) {
        if let Some(cursor) = self.get(pod).and_then(|replica| replica.position.cursor) {
            self.open_gap(pod, cursor.time);
        }
    }

    pub fn close_gap(&mut self, pod: &str, after: Time) {
        self.gaps.retain(|gap| gap.pod != pod || gap.after != after);
    }

    pub fn count_long_line(&mut self) {
        self.long_lines += 1;
    }

    pub fn project(&self, status: &mut Status) {
        status.gaps = self.gaps.clone();
        status.dropped.gaps = self.dropped_gaps;
        status.dropped.long_lines = self.long_lines;
    }
}

impl Replica {
    /// Whether the kubelet is backing off from it is told anew with each list.
    pub fn see_termination(&mut self, termination: Option<&Termination>, skew: Duration) {
        let Some(new) = termination else {
            if let Some(known) = &mut self.termination {
                known.crash_looping = false;
            }
            return;
        };
        let is_known = self.termination.as_ref().is_some_and(|known| known.started_at == new.started_at);
        if !is_known || self.termination_seen_at.is_none() {
            self.termination_seen_at = new.exit.as_ref().and_then(|exit| exit.time).map(|time| time + skew);
        }
        self.termination = Some(new.clone());
    }
}
