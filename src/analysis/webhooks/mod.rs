//! What kube-apiserver calls and has failed: admission webhooks, conversion webhooks and aggregated APIs.

mod entry;
mod episode;
mod hints;
mod list;
mod tallies;
mod verdicts;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::entry::Entry;
pub use self::hints::generic_hint;
use self::list::List;
pub use self::verdicts::{judge_api_services, judge_failing_closed, judge_failing_open};
use super::context::{Context, Now};
use super::counters::Rise;
use super::needs::{Lookups, ScrapeNeed};
use crate::api::{
    ApiService, ConversionWebhook, Duration, Failures, Kind, OTHERS, Policy, Status, Time, Webhook, limits,
};
use crate::facts::{Answer, Availability, Fact, Failure, Lookup, Moment, Wiring};

/// The pause between lookups is a tenth of the outage's age, within these bounds.
const FASTEST_LOOKUPS: Duration = Duration::seconds(2);
const SLOWEST_LOOKUPS: Duration = Duration::seconds(30);
const AFTERCARE_LOOKUPS: Duration = Duration::minutes(2);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhooks {
    /// In the order of [`Kind::ALL`].
    lists: [List; 3],
    /// The newest Services, oldest first. They explain a webhook's first failures.
    recent_services: Vec<RecentService>,
    /// APIServices that a gauge calls unavailable.
    #[serde(skip)]
    suspects: BTreeSet<String>,
    /// Failures in a saved log that only other lines' mentions show.
    #[serde(skip)]
    echoes: List,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct RecentService {
    name: String,
    time: Time,
}

fn most_entries(kind: Kind) -> usize {
    if kind == Kind::Admission { limits::WEBHOOKS } else { limits::EXTENSIONS }
}

impl Webhooks {
    fn all(&self) -> impl Iterator<Item = (Kind, &Entry)> {
        Kind::ALL.into_iter().zip(&self.lists).flat_map(|(kind, list)| list.entries().iter().map(move |it| (kind, it)))
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.lists.iter_mut().flat_map(List::entries_mut)
    }

    fn admission(&mut self) -> &mut List {
        &mut self.lists[Kind::Admission as usize]
    }

    pub fn has_failed(&self, name: &[u8]) -> bool {
        self.lists[Kind::Admission as usize].has(name)
    }

    /// Past the limit, a webhook that is not listed may have had its own lines all the same.
    pub fn may_have_counted(&self, name: &[u8]) -> bool {
        self.has_failed(name) || self.has_failed(OTHERS.as_bytes())
    }

    #[inline]
    pub fn see_fact(&mut self, fact: &Fact<'_>, moment: Moment, context: &Context) {
        match fact {
            Fact::WebhookFailed { name, policy, failure } => {
                let entry = self.fail(Kind::Admission, name, *policy, Some(failure), moment, context);
                entry.tallies_mut().count_logged(*policy, &failure.cause, moment.seen);
            }
            Fact::WebhookCanceled { name, counted_as } => {
                let entry = self.admission().entry(name, limits::WEBHOOKS, context, moment.seen);
                entry.tallies_mut().count_canceled(*counted_as, moment.seen);
            }
            Fact::WebhookEcho { name, policy, failure } => {
                self.see_echo(name, *policy, failure.as_ref(), moment, context)
            }
            Fact::Denied { name } => {
                if let Some(episode) = self.admission().get_mut(name).and_then(Entry::episode_mut) {
                    episode.see_denial(moment.seen);
                }
            }
            Fact::ConversionFailed { group, kind, failure } => {
                self.fail(
                    Kind::Conversion,
                    &[*group, *kind].join(&b'/'),
                    Policy::Closed,
                    Some(failure),
                    moment,
                    context,
                );
            }
            Fact::ApiServiceFailed { name, failure } => {
                self.fail(Kind::ApiService, name, Policy::Closed, Some(failure), moment, context);
            }
            _ => {}
        }
    }

    #[inline]
    fn fail(
        &mut self,
        kind: Kind,
        name: &[u8],
        policy: Policy,
        failure: Option<&Failure<'_>>,
        moment: Moment,
        context: &Context,
    ) -> &mut Entry {
        let entry = self.lists[kind as usize].entry(name, most_entries(kind), context, moment.seen);
        // The entry for the others raises conditions, which an ignored webhook must not.
        if entry.is_others() && context.is_ignored(name) {
            return entry;
        }
        if entry.fail(policy, failure, moment, &context.spec) {
            for service in &self.recent_services {
                entry.see_service(&service.name, service.time, &context.spec);
            }
        }
        entry
    }

    fn see_echo(
        &mut self,
        name: &[u8],
        policy: Policy,
        failure: Option<&Failure<'_>>,
        moment: Moment,
        context: &Context,
    ) {
        let entry = self.echoes.entry(name, limits::WEBHOOKS, context, moment.seen);
        match failure {
            Some(failure) => {
                entry.fail(policy, Some(failure), moment, &context.spec);
                entry.tallies_mut().count_logged(policy, &failure.cause, moment.seen);
            }
            None => entry.tallies_mut().count_canceled(None, moment.seen),
        }
    }

    pub fn see_service(&mut self, name: String, time: Time, context: &Context) {
        for entry in self.all_mut() {
            entry.see_service(&name, time, &context.spec);
        }
        let recent = &mut self.recent_services;
        recent.insert(recent.partition_point(|service| service.time <= time), RecentService { name, time });
        if recent.len() > limits::RECENT_SERVICES {
            recent.remove(0);
        }
    }

    pub fn see_rise(&mut self, rise: &Rise<'_>, context: &Context) {
        let moment = Moment { logged: (rise.at - context.skew).truncated(Duration::SECOND), seen: rise.at };
        for webhook in &rise.webhooks {
            let name = webhook.name.as_bytes();
            if webhook.failed.total() > 0 {
                let tallies = self.admission().entry(name, limits::WEBHOOKS, context, rise.at).tallies_mut();
                tallies.count_rise(webhook.failed);
                // Where the log spoke of this webhook, it knows better: the rise may be calls that were only cancelled.
                let is_unlogged = rise.since.is_some_and(|since| !tallies.was_logged_since(since));
                for policy in Policy::ALL.into_iter().filter(|&policy| is_unlogged && webhook.failed.get(policy) > 0) {
                    self.fail(Kind::Admission, name, policy, None, moment, context);
                }
            }
            if let Some(episode) = self.admission().get_mut(name).and_then(Entry::episode_mut) {
                episode.see_counters(webhook.answered, webhook.calm_since, rise.at, &context.spec);
            }
        }
        for episode in self.admission().entries_mut().iter_mut().filter_map(Entry::episode_mut) {
            episode.see_scrape(rise.at);
        }
    }

    /// A missing Service or endpoint behind an APIService leaves no line in the log.
    pub fn suspect(&mut self, api_services: &[String]) {
        self.suspects.extend(api_services.iter().cloned());
    }

    pub fn see_answer(&mut self, lookup: &Lookup, answer: &Answer<Box<Wiring>>, context: &Context) {
        let name = lookup.name.as_bytes();
        let is_answered = *answer != Answer::Unanswered;
        let is_suspected = lookup.kind == Kind::ApiService && is_answered && self.suspects.remove(&lookup.name);
        match answer {
            Answer::Found(wiring)
                if is_suspected
                    && let Some(Availability::Unavailable { since, cause, message }) = &wiring.availability =>
            {
                let failure = Failure { cause: cause.clone(), service_host: &[], message: message.as_bytes() };
                let moment = Moment { logged: *since, seen: (*since + context.skew).min(lookup.asked_at) };
                self.fail(Kind::ApiService, name, Policy::Closed, Some(&failure), moment, context);
            }
            // The gauge is all the evidence there is.
            Answer::Denied if is_suspected => {
                self.fail(Kind::ApiService, name, Policy::Closed, None, Moment::at(lookup.asked_at), context);
            }
            _ => {}
        }
        if let Some(entry) = self.lists[lookup.kind as usize].get_mut(name) {
            entry.see_answer(lookup, answer, is_suspected, context);
        }
    }

    pub fn lookups(&self, context: &Context, now: Time) -> Lookups {
        let mut lookups = Lookups { interval: AFTERCARE_LOOKUPS, ..Lookups::default() };
        let mut questions = Vec::new();
        for (kind, entry) in self.all().filter(|(_, entry)| !entry.is_others()) {
            let Some(episode) = entry.episode() else { continue };
            let is_active = episode.is_active(&context.spec, now);
            let may_change = episode.may_be_reopened_or_closed(now);
            if is_active || may_change && now - episode.last() < SLOWEST_LOOKUPS {
                let tenth = Duration::from_micros((now - episode.since()).micros() / 10);
                lookups.interval = lookups.interval.min(tenth.clamp(FASTEST_LOOKUPS, SLOWEST_LOOKUPS));
            }
            lookups.has_new |= episode.awaits_lookup();
            lookups.has_undecided |= kind == Kind::Admission && episode.is_undecided(&context.spec, now);
            let is_suspected = kind == Kind::ApiService && self.suspects.contains(entry.name());
            if (is_active || may_change || episode.awaits_lookup()) && !is_suspected {
                questions.push(((!episode.awaits_lookup(), entry.looked_up_at()), entry.question(kind, now)));
            }
        }
        questions.sort_by_key(|(urgency, _)| *urgency);
        lookups.has_new |= !self.suspects.is_empty();
        lookups.questions = self.suspects.iter().map(|it| Entry::named(it).question(Kind::ApiService, now)).collect();
        lookups.questions.extend(questions.into_iter().map(|(_, question)| question));
        lookups
    }

    pub fn scrape_need(&self, context: &Context, now: Time) -> ScrapeNeed {
        let mut need = ScrapeNeed::Routine;
        for (kind, entry) in self.all().filter(|(_, entry)| entry.is_active(&context.spec, now)) {
            if kind == Kind::Admission && entry.episode().is_some_and(|episode| episode.awaits_scrape()) {
                return ScrapeNeed::Baseline;
            }
            need = ScrapeNeed::Eventful;
        }
        need
    }

    /// `was_open_at` says whether the timeline was open at a time on the cluster's clock.
    pub fn settle(&mut self, was_open_at: impl Fn(Time) -> bool, context: &Context, now: &mut Now) {
        self.take_echoes(context, now.time);
        for entry in self.all_mut() {
            entry.see_install_if(&was_open_at);
            entry.judge(context, now);
        }
    }

    /// Mentions count only for a webhook whose own lines were all filtered out.
    fn take_echoes(&mut self, context: &Context, now: Time) {
        let echoes = std::mem::take(&mut self.echoes);
        let unlogged: Vec<_> =
            echoes.entries().iter().filter(|it| !self.may_have_counted(it.name().as_bytes())).collect();
        for echoed in unlogged {
            let entry = self.admission().entry(echoed.name().as_bytes(), limits::WEBHOOKS, context, now);
            if entry.name() == echoed.name() {
                entry.clone_from(echoed);
            } else {
                entry.absorb(echoed.clone(), false);
            }
        }
    }

    /// Sums some entries into the one for the others, to save room.
    pub fn shrink(&mut self, context: &Context, now: Time) -> bool {
        let mut has_shrunk = false;
        for (list, entries) in self.lists.iter_mut().zip([8, 2, 2]) {
            for _ in 0..entries {
                has_shrunk |= list.shrink(context, now);
            }
        }
        has_shrunk
    }

    pub fn project(&self, context: &Context, status: &mut Status) {
        let [admission, conversion, api_services] = &self.lists;
        let failures = |kind, entry: &Entry| {
            let failures = entry.failures(context);
            let is_static = entry.episode().is_some_and(|episode| episode.is_static());
            Failures { hint: hints::hint(kind, entry.name(), &failures, is_static), ..failures }
        };
        let webhook = |entry: &Entry| {
            let mut webhook =
                Webhook { name: entry.name().into(), failures: failures(Kind::Admission, entry), ..Webhook::default() };
            entry.tallies().project(&mut webhook);
            webhook
        };
        let conversion_webhook = |entry: &Entry| {
            let (group, kind) = entry.name().split_once('/').unwrap_or((entry.name(), ""));
            let failures = failures(Kind::Conversion, entry);
            ConversionWebhook { name: entry.name().into(), group: group.into(), kind: kind.into(), failures }
        };
        let api_service =
            |entry: &Entry| ApiService { name: entry.name().into(), failures: failures(Kind::ApiService, entry) };
        status.webhooks = admission.entries().iter().map(webhook).collect();
        status.conversion_webhooks = conversion.entries().iter().map(conversion_webhook).collect();
        status.api_services = api_services.entries().iter().map(api_service).collect();
        for list in &self.lists {
            list.project_dropped(&mut status.dropped);
        }
        if let Some(shared_cause) = hints::shared_cause(status) {
            status.shared_cause = shared_cause;
            for failures in status.failures_mut().filter(|failures| failures.points_to_the_network()) {
                failures.hint = hints::SEE_SHARED_CAUSE.into();
            }
        }
    }

    /// A new Service is no reason for a write, as its line can as well be read again.
    pub fn worth_storing(&self) -> impl Serialize {
        &self.lists
    }
}
