//! `/metrics` as a second witness. Counters belong to a process, so each process has its own baseline.

use super::{Analysis, Moment, episode};
use crate::api::{Baseline, Calls, Duration, Policy, Time, Webhook, WebhookCounters, limits};
use crate::facts::Scrape;

/// A rise since an older baseline is counted, but is too vague in time to change a state.
const STALE: Duration = Duration::HOUR;
/// A line and its counter do not move at quite the same moment.
const SLACK: Duration = Duration::seconds(5);

impl Analysis {
    /// Whether a run of failures has no scrape yet. The sooner it gets one, the more the next one proves.
    pub fn awaits_scrape(&self, now: Time) -> bool {
        self.status.webhooks.iter().any(|webhook| {
            let unscraped = webhook.trouble.episode.as_ref().is_some_and(|episode| !episode.scraped);
            unscraped && episode::is_active(&webhook.trouble, &self.spec, now)
        })
    }

    /// Whether the cluster is bootstrapping or in trouble, and so worth scraping often.
    pub fn is_eventful(&self, now: Time) -> bool {
        let status = &self.status;
        let bootstrapping = status.timeline.closed_at.is_none() && status.start().is_some();
        let troubled = status.troubles().any(|entry| episode::is_active(entry.trouble, &self.spec, now));
        bootstrapping || troubled || !status.summary.faults.is_empty()
    }

    /// Takes the counters of a scrape that began at `at`.
    pub fn scraped(&mut self, scrape: &Scrape, at: Time) {
        let checkpoint = &mut self.status.checkpoint;
        let known = checkpoint.scrapes.iter().position(|baseline| baseline.process_start == scrape.process_start);
        let shifted = || checkpoint.scrapes.iter().rposition(|baseline| is_same_after_clock_step(baseline, scrape));
        let before = known.or_else(shifted).map(|known| checkpoint.scrapes.remove(known));
        let counted_and_forgotten = before.is_none() && Some(scrape.process_start) <= checkpoint.forgotten_until;
        let since =
            before.as_ref().map(|before| before.scraped_at).filter(|&since| known.is_some() && at - since <= STALE);
        let mut baseline = before.unwrap_or_default();

        for (name, &now) in &scrape.webhooks {
            if now.failed == Calls::default() && !self.has_webhook(name.as_bytes()) {
                continue;
            }
            let before = baseline.webhooks.get(name).copied();
            let rise = |policy| now.failed.get(policy).saturating_sub(before.unwrap_or_default().failed.get(policy));
            let rise = Calls { open: rise(Policy::Open), closed: rise(Policy::Closed) };
            if rise != Calls::default() && !counted_and_forgotten {
                self.count_rise(name, rise, since, at);
            }
            let successes = before.map(|before| now.succeeded.saturating_sub(before.succeeded));
            let successes = successes.or((now.succeeded == 0).then_some(0));
            let calm_since = Some(baseline.scraped_at).filter(|_| before.is_some() && rise == Calls::default());
            self.weigh_successes(name, successes, calm_since, at);
            let mut failed = before.unwrap_or_default().failed;
            failed.add_all(rise);
            baseline.webhooks.insert(name.clone(), WebhookCounters { failed, succeeded: now.succeeded });
        }
        for episode in self.status.webhooks.iter_mut().filter_map(|webhook| webhook.trouble.episode.as_mut()) {
            episode.scraped |= episode.since <= at;
        }
        if let Some(since) = since {
            let slower = scrape.slow_etcd_requests.iter().zip(&baseline.slow_etcd_requests);
            self.slow_in_metrics(
                &slower.map(|(now, before)| now.saturating_sub(*before)).collect::<Vec<_>>(),
                since,
                at,
            );
        }
        self.suspects.extend(scrape.unavailable_api_services.iter().cloned());

        baseline.webhooks.retain(|name, _| scrape.webhooks.contains_key(name));
        let (process_start, slow_etcd_requests) = (scrape.process_start, scrape.slow_etcd_requests.clone());
        self.status.checkpoint.scrapes.push(Baseline { process_start, scraped_at: at, slow_etcd_requests, ..baseline });
        if self.status.checkpoint.scrapes.len() > limits::SCRAPES {
            self.forget_baseline();
        }
    }

    pub(super) fn forget_baseline(&mut self) {
        let checkpoint = &mut self.status.checkpoint;
        checkpoint.forgotten_until = checkpoint.forgotten_until.max(Some(checkpoint.scrapes.remove(0).process_start));
    }

    fn count_rise(&mut self, name: &str, rise: Calls, since: Option<Time>, at: Time) {
        let tallies = &mut self.entry::<Webhook>(name.as_bytes(), at).tallies;
        tallies.metrics.add_all(rise);
        // Where the log spoke of this webhook, it knows better: the rise may be calls that were only cancelled.
        let unlogged = since.is_some_and(|since| tallies.last_logged.is_none_or(|line| line + SLACK < since));
        let moment = Moment { logged: (at - self.skew).truncated(Duration::SECOND), seen: at };
        for policy in [Policy::Open, Policy::Closed].into_iter().filter(|&policy| unlogged && rise.get(policy) > 0) {
            self.fail::<Webhook>(name.as_bytes(), policy, None, moment);
        }
    }

    /// `calm_since` is the previous scrape, if the counters show no failure since.
    fn weigh_successes(&mut self, name: &str, successes: Option<u64>, calm_since: Option<Time>, at: Time) {
        let Some(webhook) = self.status.webhooks.iter_mut().find(|webhook| webhook.name == name) else { return };
        let active = episode::is_active(&webhook.trouble, &self.spec, at);
        let Some(episode) = webhook.trouble.episode.as_mut().filter(|episode| episode.since <= at) else { return };
        if calm_since.is_some_and(|since| episode.last <= since) {
            episode.succeeded |= successes > Some(0);
            episode.unanswered &= !episode.succeeded;
        } else if active {
            // Successes in the same interval as a failure may have come before it. Right after the first, they did.
            let just_failed = !episode.scraped && at - episode.last <= SLACK;
            episode.unanswered = successes == Some(0) || just_failed;
        }
    }
}

/// A process's start is worked out from the node's boot time, which moves by whole seconds when its clock is set.
fn is_same_after_clock_step(baseline: &Baseline, scrape: &Scrape) -> bool {
    let fraction = |time: Time| time - time.truncated(Duration::SECOND);
    let (old, new) = (baseline.process_start, scrape.process_start);
    let is_telling = fraction(old) > Duration::ZERO || (new - old).abs() <= Duration::SECOND;
    let has_not_fallen = |(name, before): (&String, &WebhookCounters)| {
        let now = scrape.webhooks.get(name).copied().unwrap_or_default();
        now.failed.open >= before.failed.open
            && now.failed.closed >= before.failed.closed
            && now.succeeded >= before.succeeded
    };
    fraction(old) == fraction(new) && is_telling && baseline.webhooks.iter().all(has_not_fallen)
}
