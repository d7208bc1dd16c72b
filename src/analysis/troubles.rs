//! Failures of webhooks and aggregated APIs: counts them, and judges each one's state.

use std::collections::BTreeSet;

use super::clock::Clock;
use super::roster::List;
use super::{Analysis, Moment, Sight, episode, hints};
use crate::api::{
    ApiService, Cause, ConversionWebhook, Entry, Kind, OTHERS, Policy, RecentService, State, Status, Time, Trouble,
    Webhook, text,
};
use crate::facts::Failure;

/// An entry that knows its list in the status.
pub(super) trait Listed: Entry {
    fn entries(status: &mut Status) -> (&mut Vec<Box<Self>>, &mut crate::api::Dropped);
}

macro_rules! listed {
    ($($entry:ty => $field:ident),*) => {$(
        impl Listed for $entry {
            fn entries(status: &mut Status) -> (&mut Vec<Box<Self>>, &mut crate::api::Dropped) {
                (&mut status.$field, &mut status.dropped)
            }
        }
    )*};
}
listed!(Webhook => webhooks, ConversionWebhook => conversion_webhooks, ApiService => api_services);

impl Analysis {
    pub(super) fn list<E: Listed>(&mut self) -> List<'_, E> {
        let (entries, dropped) = E::entries(&mut self.status);
        List { entries, dropped, roster: &mut self.rosters[E::KIND as usize], spec: &self.spec }
    }

    pub(super) fn entry<E: Listed>(&mut self, name: &[u8], now: Time) -> &mut E {
        let at = self.list::<E>().position(name, now);
        &mut E::entries(&mut self.status).0[at]
    }

    pub(super) fn has_webhook(&self, name: &[u8]) -> bool {
        self.rosters[Kind::Admission as usize].position(name).is_some()
    }

    /// Past the limit, a webhook that is not listed may have had its own lines all the same.
    pub(super) fn may_have_counted(&self, name: &[u8]) -> bool {
        self.has_webhook(name) || self.has_webhook(OTHERS.as_bytes())
    }

    fn is_ignored(&self, name: &str) -> bool {
        name != OTHERS && self.ignored.iter().any(|glob| glob.matches(name))
    }

    pub(super) fn fail<E: Listed>(
        &mut self,
        name: &[u8],
        policy: Policy,
        failure: Option<&Failure<'_>>,
        at: Moment,
    ) -> &mut E {
        let position = self.list::<E>().position(name, at.seen);
        let entry = E::entries(&mut self.status).0[position].view();
        let is_others = entry.name == OTHERS;
        let is_first = entry.trouble.episode.as_ref().is_none_or(|episode| episode.removed);
        let in_open_timeline = is_first && self.window().is_some_and(|window| window.holds(at.logged));
        if !(is_others && !self.ignored.is_empty() && self.is_ignored(&String::from_utf8_lossy(name))) {
            let recent = if is_first { self.status.checkpoint.recent_services.clone() } else { Vec::new() };
            let trouble = E::entries(&mut self.status).0[position].parts().2;
            episode::fail(trouble, &self.spec, policy, failure, at);
            let is_new = |it: &RecentService| {
                it.name == trouble.service && (at.logged - it.time).abs() <= self.spec.install_grace()
            };
            if is_first && (in_open_timeline || recent.iter().any(is_new)) {
                trouble.episode.iter_mut().for_each(|episode| episode.newly_installed = true);
            }
            if is_others {
                trouble.service.clear();
            }
        }
        &mut E::entries(&mut self.status).0[position]
    }

    /// A chart may register its webhook even before it creates the Service.
    pub(super) fn service_appeared(&mut self, service: &str, time: Time) {
        let grace = self.spec.install_grace();
        for (_, _, trouble) in self.status.troubles_mut().filter(|(_, _, trouble)| trouble.service == service) {
            let is_close = trouble.first_failure.is_some_and(|first| (time - first).abs() <= grace);
            trouble.episode.iter_mut().for_each(|episode| episode.newly_installed |= is_close);
        }
    }

    pub(super) fn webhook_failed(&mut self, name: &[u8], policy: Policy, failure: &Failure<'_>, moment: Moment) {
        let webhook = self.fail::<Webhook>(name, policy, Some(failure), moment);
        webhook.count_cause(&failure.cause, 1);
        webhook.tallies.log.add(policy, 1);
        webhook.tallies.log_only += u64::from(failure.cause == Cause::MatchConditionError);
        webhook.tallies.last_logged = webhook.tallies.last_logged.max(Some(moment.seen));
    }

    pub(super) fn webhook_canceled(&mut self, name: &[u8], counted_as: Option<Policy>, moment: Moment) {
        let webhook = self.entry::<Webhook>(name, moment.seen);
        webhook.canceled += 1;
        counted_as.into_iter().for_each(|policy| webhook.tallies.canceled_in_metrics.add(policy, 1));
        webhook.tallies.last_logged = webhook.tallies.last_logged.max(Some(moment.seen));
    }

    pub(super) fn conversion_failed(&mut self, group: &[u8], kind: &[u8], failure: &Failure<'_>, moment: Moment) {
        self.fail::<ConversionWebhook>(&[group, kind].join(&b'/'), Policy::Closed, Some(failure), moment);
    }

    pub(super) fn api_service_failed(&mut self, name: &[u8], failure: &Failure<'_>, moment: Moment) {
        self.fail::<ApiService>(name, Policy::Closed, Some(failure), moment);
    }

    pub(super) fn settle_counts(&mut self) {
        for webhook in &mut self.status.webhooks {
            let calls = webhook.tallies.larger();
            (webhook.failed_open, webhook.failed_closed) = (calls.open, calls.closed);
        }
    }

    pub(super) fn settle_troubles(&mut self, sight: &Sight, clock: &mut Clock) {
        self.settle_counts();
        let window = self.status.troubles().next().and_then(|_| self.window());
        let ignored: Vec<bool> = self.status.troubles().map(|entry| self.is_ignored(entry.name)).collect();
        for ((_, _, trouble), ignored) in self.status.troubles_mut().zip(ignored) {
            trouble.ignored = ignored;
            let Some(episode) = &mut trouble.episode else {
                trouble.state = State::Quiet;
                continue;
            };
            // The replica that shows the first boot may have been read after the one that shows the failure.
            let latest = window.zip(trouble.last_failure);
            episode.newly_installed |=
                latest.is_some_and(|(window, last)| window.holds(last - (episode.last - episode.first)));
            // Time that nobody watches proves nothing.
            if sight.is_observed() {
                trouble.state = episode::state(episode, &self.spec, clock);
            }
        }
        self.status.shared_cause = self.shared_cause().unwrap_or_default();
        let (shared, details) = (!self.status.shared_cause.is_empty(), !self.status.dropped.details);
        for (kind, name, trouble) in self.status.troubles_mut() {
            trouble.hint = match trouble.state {
                State::Recovered | State::Removed => String::new(),
                _ if !details => String::new(),
                _ => hints::for_trouble(kind, name, trouble, shared && shares_network_fault(trouble)),
            };
        }
    }

    fn shared_cause(&self) -> Option<String> {
        let sharing: Vec<_> = self.status.troubles().filter(|entry| shares_network_fault(entry.trouble)).collect();
        let backend = |it: &crate::api::Troubled<'_>| {
            if it.trouble.service.is_empty() { it.name } else { &it.trouble.service }.to_owned()
        };
        let backends: BTreeSet<String> = sharing.iter().map(backend).collect();
        // Webhooks called by URL may all be one server.
        let distinct = sharing.iter().filter(|it| !it.trouble.service.is_empty() || it.kind == Kind::ApiService);
        if distinct.map(backend).collect::<BTreeSet<_>>().len() < 2 && backends.len() < 3 {
            return None;
        }
        let causes: BTreeSet<&str> =
            sharing.iter().filter_map(|it| it.trouble.cause.as_ref()).map(Cause::as_str).collect();
        Some(format!(
            "{} are failing together ({}), which points to one network fault between the control plane and them. \
             Check firewalls, NetworkPolicies, the CNI and any tunnel before the backends themselves.",
            text::count(backends.len(), "backend"),
            text::list(causes, 4),
        ))
    }
}

fn shares_network_fault(trouble: &Trouble) -> bool {
    let has_backend = trouble.backend.is_none_or(|backend| backend.ready > 0);
    trouble.state == State::Failing
        && !trouble.ignored
        && has_backend
        && trouble.cause.as_ref().is_some_and(Cause::is_network)
}
