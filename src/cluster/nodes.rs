//! Sums up Nodes as they go by, in memory that does not grow with their number.

use super::connection::Connection;
use super::error::RequestError;
use super::watch::Query;
use super::wire;
use crate::api::{Time, limits, text};
use crate::facts::{DnsPod, Nodes};

const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const MOST_DNS_PODS: usize = 64;

#[derive(Default)]
pub struct NodeSummary {
    count: usize,
    joined: Option<Time>,
    usable_since: Option<Time>,
    /// The Node whose words are quoted: one with only the taint in its way, or else the first.
    quoted: Option<Waiting>,
}

struct Waiting {
    name: String,
    problem: String,
    tainted: bool,
}

impl NodeSummary {
    pub fn add(&mut self, node: &wire::Node) {
        self.count += 1;
        self.joined = self.joined.into_iter().chain(node.metadata.creation_timestamp).min();
        self.update(node);
    }

    pub fn update(&mut self, node: &wire::Node) {
        let name = text::clean(&node.metadata.name, limits::NAME);
        let (problem, tainted) = match node.status.get("Ready") {
            None => (format!("{name} has not reported yet"), false),
            Some(ready) if ready.status != "True" => {
                (format!("{name} is not Ready: {}", text::clean(&ready.message, limits::MESSAGE)), false)
            }
            Some(_) if node.spec.taints.iter().any(|taint| taint.key == UNINITIALIZED) => {
                (format!("{name} is Ready but has the taint {UNINITIALIZED}: check the cloud controller manager"), true)
            }
            Some(ready) => {
                let since = ready.last_transition_time.max(node.metadata.creation_timestamp);
                self.usable_since = self.usable_since.into_iter().chain(since).min();
                return;
            }
        };
        if self.quoted.as_ref().is_none_or(|quoted| quoted.name == name || tainted && !quoted.tainted) {
            self.quoted = Some(Waiting { name, problem, tainted });
        }
    }

    pub fn remove(&mut self, node: &wire::Node) {
        self.count = self.count.saturating_sub(1);
        self.quoted.take_if(|quoted| quoted.name == node.metadata.name);
    }

    pub fn has_usable(&self) -> bool {
        self.usable_since.is_some()
    }

    pub fn nodes(&self, dns: Vec<DnsPod>) -> Nodes {
        if let Some(ready) = self.usable_since {
            return Nodes::Usable { ready, joined: self.joined.unwrap_or(ready), dns };
        }
        let problem = match (&self.quoted, self.count) {
            (None, 0) => "none has registered".into(),
            (None, count) => format!("of {}, none is Ready", text::count(count, "Node")),
            (Some(quoted), 1) => quoted.problem.clone(),
            (Some(quoted), count) => format!("of {count} Nodes, {}", quoted.problem),
        };
        Nodes::Waiting { problem, tainted: self.quoted.as_ref().is_some_and(|quoted| quoted.tainted) }
    }
}

/// None, if they may not be read.
pub async fn dns_pods(cluster: &Connection) -> Result<Vec<DnsPod>, RequestError> {
    let mut pods = Vec::new();
    let take = |pod: wire::Pod| {
        if let Some(created) = pod.metadata.creation_timestamp.filter(|_| !pod.spec.host_network) {
            let running = pod.status.container_statuses.iter().filter_map(wire::Container::first_start).min();
            pods.push(DnsPod { created, scheduled: pod.status.start_time, running });
        }
        pods.len() < MOST_DNS_PODS
    };
    match Query::cached("/api/v1/namespaces/kube-system/pods").labels("k8s-app=kube-dns").list(cluster, take).await {
        Err(error) if error != RequestError::Forbidden => Err(error),
        _ => Ok(pods),
    }
}
