//! When the network came up, as Nodes show it.
//!
//! A Node keeps only the time at which it last turned Ready. That is the first time only if something says so.

use serde::{Deserialize, Serialize};

use crate::api::{Duration, Time, limits, text};
use crate::facts::{DnsPod, Nodes};

/// A Node that is Ready this soon after the first one joined has hardly had time to be Ready before.
const PROMPT: Duration = Duration::minutes(2);
/// A DNS pod that is created this soon after the cluster's birth is one of its first.
const FIRST_PODS: Duration = Duration::minutes(5);
/// The kubelet starts pods a moment before it reports itself Ready.
const SLACK: Duration = Duration::seconds(15);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    is_up: bool,
    /// Why no Node is usable, in the Nodes' own words.
    problem: String,
    /// Whether a Ready Node was seen with the cloud provider's taint.
    saw_taint: bool,
    /// Whether this process has itself seen that no Node is usable.
    #[serde(skip)]
    is_watching: bool,
}

/// When the network came up.
pub enum CameUp {
    /// Under the operator's eyes, however late.
    Watched(Time),
    Inferred(Time),
}

impl Network {
    pub fn is_up(&self) -> bool {
        self.is_up
    }

    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// `now` is on the cluster's clock. `witnessed` says that the bootstrap has been seen unfinished.
    pub fn see(&mut self, nodes: &Nodes, now: Time, birth: Option<Time>, witnessed: bool) -> Option<CameUp> {
        match nodes {
            _ if self.is_up => None,
            Nodes::Waiting { problem, tainted } => {
                self.problem = text::clean(problem, limits::MESSAGE);
                self.saw_taint |= tainted;
                self.is_watching = true;
                None
            }
            Nodes::Usable { ready, joined, dns } => {
                self.is_up = true;
                self.problem.clear();
                if let Some(earlier) = dns.iter().filter_map(|pod| pod.running).min().filter(|&it| it < *ready - SLACK)
                {
                    let is_first = dns.iter().any(|pod| pod.running == Some(earlier) && is_original(pod, birth));
                    return is_first.then_some(CameUp::Inferred(earlier));
                }
                if self.is_watching && witnessed {
                    // Nothing records when a taint went.
                    return Some(CameUp::Watched(if self.saw_taint {
                        now.truncated(Duration::SECOND)
                    } else {
                        *ready
                    }));
                }
                let waited_for_it = |pod: &DnsPod| pod.scheduled.is_none_or(|time| time >= *ready - SLACK);
                let is_first = witnessed
                    || *ready - *joined <= PROMPT
                    || dns.iter().any(|pod| is_original(pod, birth)) && dns.iter().all(waited_for_it);
                is_first.then_some(CameUp::Inferred(*ready))
            }
        }
    }
}

fn is_original(pod: &DnsPod, birth: Option<Time>) -> bool {
    birth.is_some_and(|birth| pod.created - birth <= FIRST_PODS)
}
