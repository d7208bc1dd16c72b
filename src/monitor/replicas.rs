//! The kube-apiserver pods that are being followed, and when one has gone for good.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::limits;
use crate::cluster::pods::Pod;
use crate::cluster::{FollowEnd, Reading, RequestError};
use crate::facts::LogEvent;

/// A pod that goes this soon after the kubelet ended its log has taken no line with it.
const JUST_READ: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Replicas {
    pods: BTreeMap<String, Replica>,
    /// Which of the usual places had them last.
    pub location: usize,
}

#[derive(Debug, Default)]
pub struct Replica {
    pub namespace: String,
    pub reading: Reading,
    is_listed: bool,
    read_to_end_at: Option<Instant>,
}

impl Replicas {
    pub fn get(&self, pod: &str) -> Option<&Replica> {
        self.pods.get(pod)
    }

    pub fn see_list(&mut self, pods: &[Pod]) {
        for replica in self.pods.values_mut() {
            replica.is_listed = false;
        }
        for pod in pods {
            if self.pods.len() < limits::STREAMS || self.pods.contains_key(&pod.name) {
                let replica = self.pods.entry(pod.name.clone()).or_default();
                replica.namespace.clone_from(&pod.namespace);
                replica.is_listed = true;
            }
        }
    }

    pub fn see_end(&mut self, pod: &str, end: Result<FollowEnd, RequestError>, reading: Reading, now: Instant) {
        let Some(replica) = self.pods.get_mut(pod) else { return };
        replica.reading = reading;
        match end {
            Ok(FollowEnd::ByKubelet) => replica.read_to_end_at = Some(now),
            Ok(FollowEnd::InDoubt) => replica.read_to_end_at = None,
            Ok(FollowEnd::Unsettled) | Err(_) => {}
        }
    }

    /// Takes out those that are no longer listed. One that `is_followed` may still have lines to give, and stays.
    pub fn take_gone(&mut self, is_followed: impl Fn(&str) -> bool, now: Instant) -> Vec<(String, LogEvent)> {
        let gone = self.pods.extract_if(.., |pod, replica| !replica.is_listed && !is_followed(pod));
        let read_to_end = |replica: Replica| replica.read_to_end_at.is_some_and(|at| now < at + JUST_READ);
        gone.map(|(pod, replica)| (pod, LogEvent::Gone { read_to_end: read_to_end(replica) })).collect()
    }
}
