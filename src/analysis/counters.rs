//! Turns `/metrics` into what has happened since the last scrape. Counters belong to a process, so each has a baseline.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::{Calls, Duration, Policy, Time, limits};
use crate::facts::{Scrape, WebhookCounters};

/// A rise since an older baseline is counted, but is too vague in time to change a state.
const STALE: Duration = Duration::HOUR;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counters {
    /// Least recently scraped first.
    baselines: Vec<Baseline>,
    /// Processes that started up to this time may have been counted and forgotten.
    forgotten_until: Option<Time>,
}

/// One process's counters at its latest scrape.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Baseline {
    /// It tells replicas and restarts apart.
    process_start: Time,
    scraped_at: Time,
    /// Of the webhooks that have failed.
    webhooks: BTreeMap<String, WebhookCounters>,
    slow_etcd_requests: Vec<u64>,
}

/// What one scrape adds to those before it.
pub struct Rise<'a> {
    /// The process's previous scrape, if that is recent enough to date the rise by.
    pub since: Option<Time>,
    pub at: Time,
    pub webhooks: Vec<WebhookRise<'a>>,
    pub slow_etcd_requests: Vec<u64>,
}

pub struct WebhookRise<'a> {
    pub name: &'a str,
    pub failed: Calls,
    /// Calls that it allowed or denied, if they can be told from earlier ones.
    pub answered: Option<u64>,
    /// The previous scrape, if no call has failed since.
    pub calm_since: Option<Time>,
}

impl Counters {
    /// `has_failed` says which webhooks are of interest though this process has counted no failure of theirs.
    pub fn advance<'a>(&mut self, scrape: &'a Scrape, at: Time, has_failed: impl Fn(&str) -> bool) -> Rise<'a> {
        let same = self.baselines.iter().position(|baseline| baseline.process_start == scrape.process_start);
        let found = same.or_else(|| self.baselines.iter().rposition(|it| it.is_same_after_clock_step(scrape)));
        let was_forgotten = found.is_none() && Some(scrape.process_start) <= self.forgotten_until;
        let old = found.map_or_default(|found| self.baselines.remove(found));
        let slower = scrape.slow_etcd_requests.iter().zip(&old.slow_etcd_requests);
        let mut rise = Rise {
            since: Some(old.scraped_at).filter(|&since| same.is_some() && at - since <= STALE),
            at,
            webhooks: Vec::new(),
            slow_etcd_requests: slower.map(|(now, before)| now.saturating_sub(*before)).collect(),
        };
        let mut webhooks = BTreeMap::new();
        for (name, now) in scrape.webhooks.iter().filter(|(name, now)| now.failed.total() > 0 || has_failed(name)) {
            let before = old.webhooks.get(name);
            let mut counted = before.map_or_default(|before| before.failed);
            let more = |policy| now.failed.get(policy).saturating_sub(counted.get(policy));
            let failed = Calls { open: more(Policy::Open), closed: more(Policy::Closed) };
            rise.webhooks.push(WebhookRise {
                name,
                failed: if was_forgotten { Calls::default() } else { failed },
                answered: answered_since(before, now),
                calm_since: (before.is_some() && failed.total() == 0).then_some(old.scraped_at),
            });
            counted.add_all(failed);
            let denied = Some(now.denied.unwrap_or(0));
            webhooks.insert(name.clone(), WebhookCounters { failed: counted, succeeded: now.succeeded, denied });
        }
        let slow_etcd_requests = scrape.slow_etcd_requests.clone();
        self.baselines.push(Baseline {
            process_start: scrape.process_start,
            scraped_at: at,
            webhooks,
            slow_etcd_requests,
        });
        if self.baselines.len() > limits::SCRAPES {
            self.forget_oldest();
        }
        rise
    }

    pub fn forget_oldest(&mut self) {
        self.forgotten_until = self.forgotten_until.max(Some(self.baselines.remove(0).process_start));
    }

    pub fn baselines(&self) -> usize {
        self.baselines.len()
    }

    pub fn show_etcd_latency(&self) -> bool {
        self.baselines.iter().any(|baseline| !baseline.slow_etcd_requests.is_empty())
    }

    /// A process's first counters are what its later ones are read against, so a new process is worth a write.
    pub fn worth_storing(&self) -> impl Serialize {
        self.baselines.iter().map(|baseline| baseline.process_start).collect::<std::collections::BTreeSet<_>>()
    }
}

fn answered_since(before: Option<&WebhookCounters>, now: &WebhookCounters) -> Option<u64> {
    let denied = now.denied.unwrap_or(0);
    match before {
        Some(before) => {
            let more_denied = before.denied.map_or(0, |before| denied.saturating_sub(before));
            Some(now.succeeded.saturating_sub(before.succeeded) + more_denied)
        }
        None => (now.succeeded + denied == 0).then_some(0),
    }
}

impl Baseline {
    /// A process's start is worked out from the node's boot time, which moves by whole seconds when its clock is set.
    fn is_same_after_clock_step(&self, scrape: &Scrape) -> bool {
        let fraction = |time: Time| time - time.truncated(Duration::SECOND);
        let (old, new) = (self.process_start, scrape.process_start);
        let is_telling = fraction(old) > Duration::ZERO || (new - old).abs() <= Duration::SECOND;
        let has_not_fallen = |(name, before): (&String, &WebhookCounters)| {
            let now = scrape.webhooks.get(name).copied().unwrap_or_default();
            now.failed.open >= before.failed.open
                && now.failed.closed >= before.failed.closed
                && now.succeeded >= before.succeeded
        };
        fraction(old) == fraction(new) && is_telling && self.webhooks.iter().all(has_not_fallen)
    }
}
