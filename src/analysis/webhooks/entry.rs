//! One webhook or aggregated API that has failed: what is known of it, and what that means for its episode.

use serde::{Deserialize, Serialize};

use super::episode::{Episode, Readiness};
use super::tallies::Tallies;
use crate::analysis::context::{Context, Now};
use crate::api::{Backend, Cause, Configuration, Failures, Kind, OTHERS, Policy, Spec, State, Time, limits, text};
use crate::facts::{Answer, Availability, Failure, Lookup, Moment, Wiring};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    name: String,
    /// As it was last judged.
    state: State,
    cause: Option<Cause>,
    message: String,
    service: String,
    first_failure: Option<Time>,
    last_failure: Option<Time>,
    configuration: Option<Configuration>,
    backend: Option<Backend>,
    /// A webhook whose calls were only cancelled has none.
    episode: Option<Episode>,
    tallies: Tallies,
    #[serde(skip)]
    looked_up_at: Option<Time>,
}

impl Entry {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_others(&self) -> bool {
        self.name == OTHERS
    }

    pub fn episode(&self) -> Option<&Episode> {
        self.episode.as_ref()
    }

    pub fn episode_mut(&mut self) -> Option<&mut Episode> {
        self.episode.as_mut()
    }

    pub fn tallies(&self) -> &Tallies {
        &self.tallies
    }

    pub fn tallies_mut(&mut self) -> &mut Tallies {
        &mut self.tallies
    }

    pub fn looked_up_at(&self) -> Option<Time> {
        self.looked_up_at
    }

    pub fn is_active(&self, spec: &Spec, now: Time) -> bool {
        self.episode.as_ref().is_some_and(|episode| episode.is_active(spec, now))
    }

    /// Returns whether it begins a run. Without a `failure`, only a counter or a gauge showed it.
    #[inline]
    pub fn fail(&mut self, policy: Policy, failure: Option<&Failure<'_>>, moment: Moment, spec: &Spec) -> bool {
        let is_new_run = self.episode.as_mut().is_none_or(|episode| episode.renew(moment.seen, spec));
        if is_new_run {
            self.cause = Some(Cause::Unknown);
            self.backend = None;
            self.message.clear();
        }
        let episode = self.episode.get_or_insert_with(|| Episode::starting_at(moment.seen));
        let fits_an_install = failure.is_none_or(|failure| failure.cause.explained_by_install());
        let is_latest = episode.fail(moment.seen, policy, fits_an_install, spec);
        self.first_failure = Some(self.first_failure.map_or(moment.logged, |first| first.min(moment.logged)));
        self.last_failure = self.last_failure.max(Some(moment.logged));
        if let Some(failure) = failure.filter(|_| is_latest || self.message.is_empty()) {
            self.cause = Some(failure.cause.clone());
            text::clean_into(&mut self.message, failure.message, limits::MESSAGE);
            self.name_service(failure.service_host);
        }
        is_new_run
    }

    /// `host` is `name.namespace`.
    fn name_service(&mut self, host: &[u8]) {
        let Some(dot) = memchr::memchr(b'.', host) else { return };
        let (name, namespace, known) = (&host[..dot], &host[dot + 1..], self.service.as_bytes());
        let is_known = known.len() == host.len() && known.starts_with(namespace) && known.ends_with(name);
        if !is_known && !self.is_others() {
            self.service = text::clean([namespace, name].join(&b'/'), limits::NAME);
        }
    }

    /// Its first failure since it was installed, on the cluster's clock.
    fn installed_near(&self) -> Option<Time> {
        Some(self.last_failure? - self.episode.as_ref()?.span())
    }

    /// A chart may register its webhook before it creates the Service, or after.
    pub fn see_service(&mut self, service: &str, created: Time, spec: &Spec) {
        if self.service == service {
            self.see_install_if(|first| (created - first).abs() <= spec.install_grace());
        }
    }

    pub fn see_install_if(&mut self, explains: impl FnOnce(Time) -> bool) {
        if self.installed_near().is_some_and(explains)
            && let Some(episode) = &mut self.episode
        {
            episode.see_install();
        }
    }

    pub fn question(&self, kind: Kind, now: Time) -> Lookup {
        let closed = self.episode.as_ref().is_none_or(Episode::last_was_closed);
        Lookup { kind, name: self.name.clone(), service: self.service.clone(), closed, asked_at: now }
    }

    pub fn see_answer(&mut self, lookup: &Lookup, answer: &Answer<Box<Wiring>>, is_suspected: bool, context: &Context) {
        let Some(episode) = &mut self.episode else { return };
        self.looked_up_at = Some(lookup.asked_at);
        match answer {
            Answer::Found(wiring) => self.see_wiring(wiring, is_suspected, lookup.asked_at, context),
            Answer::Absent => {
                episode.see_absent(lookup.asked_at, lookup.kind, self.cause == Some(Cause::Timeout));
                self.backend = None;
            }
            Answer::Denied => episode.see_lookup_denied(),
            Answer::Unanswered => {}
        }
    }

    fn see_wiring(&mut self, wiring: &Wiring, is_suspected: bool, at: Time, context: &Context) {
        let readiness = self.readiness(wiring);
        let Some(episode) = &mut self.episode else { return };
        let created: Vec<Time> = wiring.created.iter().map(|&time| time + context.skew).collect();
        episode.see_present(readiness, &created, is_suspected, at, &context.spec);
        match wiring.configuration.failure_policy.as_str() {
            "Ignore" => episode.see_policy(Policy::Open, at),
            "Fail" => episode.see_policy(Policy::Closed, at),
            _ => {}
        }
        match (&wiring.availability, wiring.backend) {
            _ if !episode.is_broken() => {}
            (Some(Availability::Unavailable { cause, message, .. }), _) if at >= episode.last() => {
                self.cause = Some(cause.clone());
                self.message = text::clean(message, limits::MESSAGE);
            }
            // A counter gives no cause, but a missing backend is one.
            (_, Answer::Found(backend)) if self.message.is_empty() => {
                self.cause = Some(if backend.exists { Cause::NoEndpoints } else { Cause::ServiceNotFound });
            }
            _ => {}
        }
        match wiring.backend {
            Answer::Found(backend) => self.backend = Some(backend),
            Answer::Absent => self.backend = None,
            Answer::Denied | Answer::Unanswered => {}
        }
        self.configuration = Some(wiring.configuration.clone());
        if !wiring.service.is_empty() {
            self.service = text::clean(&wiring.service, limits::NAME);
        }
    }

    fn readiness(&self, wiring: &Wiring) -> Readiness {
        match (&wiring.availability, wiring.backend) {
            (Some(Availability::Unavailable { .. }), _) | (_, Answer::Found(Backend { ready: 0, .. })) => {
                Readiness::Broken
            }
            (Some(Availability::Available), _) => Readiness::Available,
            (None, Answer::Found(_)) => {
                let is_news = match self.cause {
                    Some(Cause::ServiceNotFound | Cause::NoEndpoints) => true,
                    Some(Cause::ConnectionRefused | Cause::ConnectionClosed) => {
                        wiring.endpoints_changed > self.last_failure
                    }
                    _ => false,
                };
                Readiness::Ready { is_news }
            }
            (None, Answer::Absent) => Readiness::NotApplicable,
            (None, Answer::Denied | Answer::Unanswered) => Readiness::Unseen,
        }
    }

    pub fn judge(&mut self, context: &Context, now: &mut Now) {
        let can_ask = !context.is_saved_log() && !self.is_others();
        let Some(episode) = &self.episode else {
            self.state = State::Quiet;
            return;
        };
        if !context.coverage.is_observed() {
            return;
        }
        match episode.state(&context.spec, can_ask, now) {
            // Only evidence ends an outage that has been raised.
            State::Unknown if self.state == State::Failing => {}
            // The unread part of a log may hold a later failure.
            state if !state.is_active() && context.coverage.has_unread_log => {}
            state => self.state = state,
        }
    }

    /// Takes over from an entry that has to go. If that one `raises` a condition, this one then does.
    pub fn absorb(&mut self, other: Self, raises: bool) {
        self.tallies.absorb(&other.tallies);
        self.first_failure = self.first_failure.into_iter().chain(other.first_failure).min();
        self.last_failure = self.last_failure.max(other.last_failure);
        if raises
            && let Some(mut episode) = other.episode.filter(|it| Some(it.last()) > self.episode().map(Episode::last))
        {
            episode.forget_backend();
            self.episode = Some(episode);
            self.cause = other.cause;
            self.state = other.state;
        }
    }

    /// All but the hint, which depends on the other entries too.
    pub fn failures(&self, context: &Context) -> Failures {
        let mut failures = Failures {
            state: self.state.clone(),
            ignored: context.is_ignored(self.name.as_bytes()),
            cause: self.cause.clone(),
            service: self.service.clone(),
            first_failure: self.first_failure,
            last_failure: self.last_failure,
            message: self.message.clone(),
            configuration: self.configuration.clone(),
            backend: self.backend,
            ..Failures::default()
        };
        if let Some(episode) = &self.episode {
            episode.project(&mut failures);
        }
        failures
    }
}
