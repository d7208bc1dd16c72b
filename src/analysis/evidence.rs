//! What to ask the cluster about a trouble, and what its answers prove.

use super::{Analysis, Moment, episode};
use crate::api::{ApiService, Cause, Duration, Episode, Kind, OTHERS, Policy, Spec, Time, Trouble, limits, text};
use crate::facts::{Availability, Failure, Finding, Lookup, Wiring};

/// A trouble that has gone quiet is still asked about for this long, in case it is removed or recovers.
const AFTERCARE: Duration = Duration::HOUR;
const FASTEST: Duration = Duration::seconds(2);
const SLOWEST: Duration = Duration::seconds(30);
const AFTERCARE_INTERVAL: Duration = Duration::minutes(2);

/// What the analysis wants to know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inquiry {
    pub lookups: Vec<Lookup>,
    /// How soon to ask again.
    pub interval: Duration,
}

impl Analysis {
    /// Whether some trouble is waiting for its first answer, without which it might be misjudged.
    pub fn awaits_lookup(&self) -> bool {
        let is_unasked = |episode: &Episode| !episode.looked_up;
        let mut named = self.status.troubles().filter(|entry| entry.name != OTHERS);
        !self.suspects.is_empty() || named.any(|entry| entry.trouble.episode.as_ref().is_some_and(is_unasked))
    }

    pub fn inquiry(&self, now: Time) -> Inquiry {
        let mut inquiry = Inquiry { lookups: Vec::new(), interval: AFTERCARE_INTERVAL };
        for entry in self.status.troubles().filter(|entry| entry.name != OTHERS) {
            let Some(episode) = &entry.trouble.episode else { continue };
            let active = episode::is_active(entry.trouble, &self.spec, now);
            let undecided =
                !(episode.removed || episode.restored || episode.succeeded) && now - episode.last < AFTERCARE;
            if active {
                let tenth_of_its_age = Duration::from_micros((now - episode.since).micros() / 10);
                inquiry.interval = inquiry.interval.min(tenth_of_its_age.clamp(FASTEST, SLOWEST));
            }
            if active || undecided || !episode.looked_up {
                let (name, service) = (entry.name.to_owned(), entry.trouble.service.clone());
                let closed = episode.last_closed >= episode.last_open;
                inquiry.lookups.push(Lookup { kind: entry.kind, name, service, closed, asked_at: now });
            }
        }
        for name in &self.suspects {
            inquiry.lookups.retain(|lookup| lookup.kind != Kind::ApiService || lookup.name != *name);
            let (kind, name) = (Kind::ApiService, name.clone());
            inquiry.lookups.push(Lookup { kind, name, service: String::new(), closed: true, asked_at: now });
        }
        inquiry
    }

    pub(super) fn looked_up(&mut self, lookup: &Lookup, finding: Finding) {
        let suspected = lookup.kind == Kind::ApiService && self.suspects.remove(&lookup.name);
        if suspected {
            self.confirm_suspect(lookup, &finding);
        }
        let mut troubles = self.status.troubles_mut();
        let Some((_, _, trouble)) = troubles.find(|it| it.0 == lookup.kind && it.1 == lookup.name) else { return };
        let active = episode::is_active(trouble, &self.spec, lookup.asked_at);
        let Some(episode) = &mut trouble.episode else { return };
        // An outage that has ended is not reopened without a new failure.
        let may_be_broken = !std::mem::replace(&mut episode.looked_up, true) || active || suspected;
        match finding {
            Finding::Unanswered => {}
            Finding::Forbidden => episode.broken = false,
            Finding::Removed => {
                (episode.removed, episode.broken) = (lookup.asked_at >= episode.last, false);
                trouble.backend = None;
            }
            Finding::Present(wiring) => weigh(trouble, *wiring, lookup, may_be_broken, &self.spec, self.skew),
        }
    }

    /// A missing Service or endpoint behind an APIService leaves no line in the log.
    fn confirm_suspect(&mut self, lookup: &Lookup, finding: &Finding) {
        let name = lookup.name.as_bytes();
        match finding {
            Finding::Present(wiring)
                if let Some(Availability::Unavailable { since, cause, message }) = &wiring.availability =>
            {
                let failure = Failure { cause: cause.clone(), service_host: &[], message: message.as_bytes() };
                let moment = Moment { logged: *since, seen: (*since + self.skew).min(lookup.asked_at) };
                self.fail::<ApiService>(name, Policy::Closed, Some(&failure), moment);
            }
            Finding::Forbidden => {
                self.fail::<ApiService>(name, Policy::Closed, None, Moment::at(lookup.asked_at));
            }
            _ => {}
        }
    }
}

fn weigh(trouble: &mut Trouble, wiring: Wiring, lookup: &Lookup, may_be_broken: bool, spec: &Spec, skew: Duration) {
    let Some(episode) = &mut trouble.episode else { return };
    let (now, grace) = (lookup.asked_at, spec.install_grace());
    let since_the_failure = now >= episode.last;
    // Creation times are cut to the second.
    let is_close = |created: &Time| (*created + skew - episode.first).abs() <= grace + Duration::SECOND;
    episode.newly_installed |= wiring.created.iter().any(is_close);
    episode.removed = false;
    // The configuration that failed is preferred, so another policy means that it was changed.
    match wiring.configuration.failure_policy.as_str() {
        "Ignore" if lookup.closed && since_the_failure => episode.last_open = episode.last_closed.take(),
        "Fail" if !lookup.closed && since_the_failure => episode.last_closed = episode.last_open.take(),
        _ => {}
    }
    let missing = wiring.backend.is_some_and(|backend| backend.ready == 0);
    let broken = may_be_broken && (missing || matches!(wiring.availability, Some(Availability::Unavailable { .. })));
    let replaced = wiring.endpoints_changed > trouble.last_failure
        && matches!(trouble.cause, Some(Cause::ConnectionRefused | Cause::ConnectionClosed));
    let was_missing = episode.broken || matches!(trouble.cause, Some(Cause::ServiceNotFound | Cause::NoEndpoints));
    if broken {
        episode.succeeded &= episode.broken;
        episode.restored = false;
        episode.not_an_install |= now - episode.first > grace;
    } else if since_the_failure {
        episode.restored |= wiring.backend.is_some() && !missing && (was_missing || replaced);
        episode.succeeded |= wiring.availability == Some(Availability::Available);
    }
    if std::mem::replace(&mut episode.broken, broken) && !broken {
        episode.broken_until = Some(now);
    }
    match (wiring.availability, wiring.backend) {
        (Some(Availability::Unavailable { cause, message, .. }), _) if broken && since_the_failure => {
            (trouble.cause, trouble.message) = (Some(cause), text::clean(message, limits::MESSAGE));
        }
        // A counter gives no cause, but a missing backend is one.
        (_, Some(backend)) if broken && trouble.message.is_empty() => {
            trouble.cause = Some(if backend.exists { Cause::NoEndpoints } else { Cause::ServiceNotFound });
        }
        _ => {}
    }
    (trouble.configuration, trouble.backend) = (Some(wiring.configuration), wiring.backend);
    if !wiring.service.is_empty() {
        trouble.service = text::clean(wiring.service, limits::NAME);
    }
}
