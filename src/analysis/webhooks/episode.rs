//! A run of failures and the evidence on it. Every transition of a webhook's state is in this file.

use serde::{Deserialize, Serialize};

use crate::analysis::context::Now;
use crate::api::{Duration, FailedAs, Failures, Kind, Policy, Spec, State, Time};

/// Time without a failure before evidence ends an outage. Each relapse doubles it.
const HOLD: Duration = Duration::seconds(30);
/// The same for an install, which raised nothing and so cannot flap.
const INSTALL_HOLD: Duration = Duration::seconds(5);
const LONGEST_HOLD: Duration = Duration::HOUR;
/// Calls that were under way when their webhook was removed end within its timeout, which is 30 s at most.
const LAST_CALLS: Duration = Duration::seconds(35);
/// One that has gone quiet is still asked about for this long, in case it is removed or recovers.
const AFTERCARE: Duration = Duration::HOUR;
/// A line and its counter do not move at quite the same moment.
pub const SLACK: Duration = Duration::seconds(5);

/// All its times are on the operator's clock.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Episode {
    /// The first failure since it was installed.
    first: Time,
    /// The first failure of this run.
    since: Time,
    last: Time,
    last_open: Option<Time>,
    last_closed: Option<Time>,
    /// When its backend, seen to be missing, came back.
    broken_until: Option<Time>,
    /// How often it has failed again after an end.
    relapses: u32,
    origin: Origin,
    lookup: Lookup,
    listing: Listing,
    backend: Backend,
    calls: Calls,
    /// Whether a scrape has covered this run.
    scraped: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Origin {
    #[default]
    Unexplained,
    /// The timeline was open at the first failure, or its Service or configuration had just appeared.
    Install,
    /// A cause, failures beyond `installGrace`, or a backend that never came rule out an install.
    NoInstall,
}

/// What has come of asking the cluster about this run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Lookup {
    #[default]
    Open,
    /// A kube-apiserver that has just started refuses everyone, so the question is still open.
    DeniedOnce,
    Denied,
    Answered,
}

/// Whether its configuration is among the cluster's objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Listing {
    #[default]
    Unknown,
    Listed,
    /// It was listed, and is not since this time.
    Removed(Time),
    /// It was not listed at this time, or ever before. It has been removed, unless it fails again.
    NeverListed(Time),
    /// It did fail again, so it comes from a file on the control plane.
    Static,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Backend {
    #[default]
    Unknown,
    /// The cluster shows that it cannot work.
    Broken,
    /// It has come back since the latest failure.
    Restored,
}

/// What has become of calls since the latest failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Calls {
    #[default]
    Unknown,
    NoneAnswered,
    Answered,
}

/// What a lookup shows of the backend.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    /// It has no ready endpoint, or its APIService is unavailable.
    Broken,
    /// It has ready endpoints. `is_news` says that the latest failure shows it had none, or had others.
    Ready { is_news: bool },
    /// Its APIService passes its check.
    Available,
    /// It is called by URL, so there is nothing to see.
    NotApplicable,
    /// Its Service may not be read.
    Unseen,
}

impl Episode {
    pub fn starting_at(seen: Time) -> Self {
        Self { first: seen, since: seen, last: seen, ..Self::default() }
    }

    /// `can_ask` is false for a saved log, and for the entry that has no name to ask about.
    pub fn state(&self, spec: &Spec, can_ask: bool, now: &mut Now) -> State {
        match self.listing {
            Listing::Removed(_) => return State::Removed,
            Listing::NeverListed(_) if self.lookup == Lookup::Answered => {
                return if now.passed(self.last + HOLD) { State::Removed } else { State::Unknown };
            }
            _ => {}
        }
        let quiet = spec.quiet_period();
        let (active, hold) = if self.is_install() {
            (State::Installing, INSTALL_HOLD.min(quiet))
        } else {
            (State::Failing, HOLD.min(quiet).times(1 << self.relapses.min(16)).min(LONGEST_HOLD))
        };
        let (ended, wait) = match (self.calls, self.backend) {
            (Calls::Answered, _) | (_, Backend::Restored) => (State::Recovered, hold),
            (_, Backend::Broken) => return active,
            (Calls::NoneAnswered, _) if active == State::Failing => (State::Quiet, quiet.max(LONGEST_HOLD)),
            _ => (State::Quiet, quiet.max(hold)),
        };
        match ended {
            _ if !now.passed(self.last + wait) => active,
            // Its backend may be missing still.
            State::Quiet if can_ask && self.awaits_lookup() => State::Unknown,
            ended => ended,
        }
    }

    pub fn is_active(&self, spec: &Spec, now: Time) -> bool {
        self.state(spec, false, &mut Now::at(now)).is_active()
    }

    /// Ends this run and begins the next, if a failure at `seen` does that.
    pub fn renew(&mut self, seen: Time, spec: &Spec) -> bool {
        if seen <= self.last || self.is_active(spec, seen) {
            return false;
        }
        let next = Self::starting_at(seen);
        *self = match self.listing {
            Listing::Removed(at) if seen <= at + LAST_CALLS => return false,
            // It has been installed again.
            Listing::Removed(_) => next,
            listing @ Listing::NeverListed(at) if seen - at < AFTERCARE => Self { listing, ..next },
            // It may have been installed and removed once more.
            Listing::NeverListed(_) => next,
            listing => {
                let is_relapse = !self.is_install() && seen - self.last < LONGEST_HOLD.times(2);
                let relapses = if is_relapse { self.relapses.saturating_add(1) } else { 0 };
                Self { first: self.first, origin: self.origin, relapses, listing, ..next }
            }
        };
        true
    }

    /// Returns whether it is the latest failure. Another replica's backlog may hold earlier ones.
    #[inline]
    pub fn fail(&mut self, seen: Time, policy: Policy, fits_an_install: bool, spec: &Spec) -> bool {
        let is_latest = seen >= self.last;
        self.first = self.first.min(seen);
        self.last = self.last.max(seen);
        if !fits_an_install || self.last - self.first > spec.install_grace() {
            self.origin = Origin::NoInstall;
        }
        if self.since - seen < spec.quiet_period() {
            self.since = self.since.min(seen);
            let (this, other) = match policy {
                Policy::Open => (&mut self.last_open, &mut self.last_closed),
                Policy::Closed => (&mut self.last_closed, &mut self.last_open),
            };
            *this = (*this).max(Some(seen));
            // Its policy has been changed since.
            other.take_if(|other| seen - *other > spec.quiet_period());
        }
        if is_latest && self.backend == Backend::Restored {
            self.backend = Backend::Unknown;
        }
        if is_latest && self.calls == Calls::Answered {
            self.calls = Calls::Unknown;
        }
        is_latest
    }

    /// Something shows that it had just been installed when it first failed.
    pub fn see_install(&mut self) {
        if self.origin == Origin::Unexplained {
            self.origin = Origin::Install;
        }
    }

    /// It denied a request, which only a working webhook can.
    pub fn see_denial(&mut self, seen: Time) {
        if seen > self.last {
            self.calls = Calls::Answered;
        }
    }

    /// `answered` is how many calls it has answered since the previous scrape. `calm_since` is that scrape's time, if
    /// none has failed.
    pub fn see_counters(&mut self, answered: Option<u64>, calm_since: Option<Time>, at: Time, spec: &Spec) {
        if self.since > at || self.calls == Calls::Answered {
            return;
        }
        if calm_since.is_some_and(|since| self.last <= since) {
            if answered > Some(0) {
                self.calls = Calls::Answered;
            }
        } else if self.is_active(spec, at) {
            // Answers in the same interval as a failure may have come before it. If this first scrape comes within
            // seconds of the failure, they are taken to have.
            let just_failed = !self.scraped && at - self.last <= SLACK;
            self.calls = if answered == Some(0) || just_failed { Calls::NoneAnswered } else { Calls::Unknown };
        }
    }

    pub fn see_scrape(&mut self, at: Time) {
        self.scraped |= self.since <= at;
    }

    /// A refusal is no evidence. It only ends the wait for some.
    pub fn see_lookup_denied(&mut self) {
        self.lookup = match self.lookup {
            Lookup::Open => Lookup::DeniedOnce,
            Lookup::DeniedOnce | Lookup::Denied => Lookup::Denied,
            Lookup::Answered => Lookup::Answered,
        };
    }

    /// A call that `timed_out` may have begun while its webhook was still there.
    pub fn see_absent(&mut self, at: Time, kind: Kind, timed_out: bool) {
        let under_way = if timed_out { LAST_CALLS } else { Duration::SECOND };
        self.lookup = Lookup::Answered;
        self.backend = Backend::Unknown;
        self.listing = match self.listing {
            Listing::Unknown if kind == Kind::Admission => Listing::NeverListed(at),
            Listing::Unknown | Listing::Listed => Listing::Removed(at),
            Listing::NeverListed(since) if self.last > since + under_way => Listing::Static,
            unchanged => unchanged,
        };
    }

    /// `created` are the times of its configuration and its Service. With `is_suspected`, a gauge has just called it
    /// unavailable.
    pub fn see_present(&mut self, readiness: Readiness, created: &[Time], is_suspected: bool, at: Time, spec: &Spec) {
        // An outage that has ended is not reopened without a new failure.
        let mut may_be_broken = self.lookup != Lookup::Answered || self.is_active(spec, at) || is_suspected;
        if matches!(self.listing, Listing::Removed(since) if self.last > since) {
            // What looked like the removed webhook's last call was the first of a new one.
            *self = Self { last_open: self.last_open, last_closed: self.last_closed, ..Self::starting_at(self.last) };
            may_be_broken = true;
        }
        self.listing = Listing::Listed;
        // Creation times are cut to the second.
        if created.iter().any(|&time| (time - self.first).abs() <= spec.install_grace() + Duration::SECOND) {
            self.see_install();
        }
        let was_broken = self.backend == Backend::Broken;
        match readiness {
            Readiness::Unseen => return self.see_lookup_denied(),
            Readiness::Broken if may_be_broken => self.see_broken(at, spec),
            Readiness::Ready { is_news } if at >= self.last && (is_news || was_broken) => {
                self.backend = Backend::Restored
            }
            _ if was_broken => self.backend = Backend::Unknown,
            _ => {}
        }
        if readiness == Readiness::Available && at >= self.last {
            self.calls = Calls::Answered;
        }
        if was_broken && self.backend != Backend::Broken {
            self.broken_until = Some(at);
        }
        self.lookup = Lookup::Answered;
    }

    fn see_broken(&mut self, at: Time, spec: &Spec) {
        // Calls that were answered before it broke say nothing of it now.
        if self.backend != Backend::Broken && self.calls == Calls::Answered {
            self.calls = Calls::Unknown;
        }
        self.backend = Backend::Broken;
        if at - self.first > spec.install_grace() {
            self.origin = Origin::NoInstall;
        }
    }

    /// A lookup gives a configuration with the failed call's policy if there is one, so another policy means that
    /// `failurePolicy` was edited.
    pub fn see_policy(&mut self, policy: Policy, at: Time) {
        match policy {
            _ if at < self.last => {}
            Policy::Open if self.last_was_closed() => self.last_open = self.last_closed.take(),
            Policy::Closed if !self.last_was_closed() => self.last_closed = self.last_open.take(),
            _ => {}
        }
    }

    /// For the entry that sums up others, whose backend nobody will ask about again.
    pub fn forget_backend(&mut self) {
        self.backend = Backend::Unknown;
    }

    pub fn is_install(&self) -> bool {
        self.origin == Origin::Install
    }

    pub fn is_broken(&self) -> bool {
        self.backend == Backend::Broken
    }

    pub fn is_static(&self) -> bool {
        self.listing == Listing::Static
    }

    pub fn last(&self) -> Time {
        self.last
    }

    pub fn since(&self) -> Time {
        self.since
    }

    /// From its first failure since it was installed to its latest.
    pub fn span(&self) -> Duration {
        self.last - self.first
    }

    pub fn last_was_closed(&self) -> bool {
        self.last_closed >= self.last_open
    }

    pub fn awaits_lookup(&self) -> bool {
        matches!(self.lookup, Lookup::Open | Lookup::DeniedOnce)
    }

    pub fn awaits_scrape(&self) -> bool {
        !self.scraped
    }

    /// Whether asking again could change its state, though it is not active.
    pub fn may_be_reopened_or_closed(&self, now: Time) -> bool {
        match self.listing {
            Listing::Removed(since) => self.last > since && now - self.last < LAST_CALLS,
            Listing::NeverListed(_) => false,
            _ => self.backend != Backend::Restored && self.calls != Calls::Answered && now - self.last < AFTERCARE,
        }
    }

    /// Whether another failure or another scrape within seconds would change its state.
    pub fn is_undecided(&self, spec: &Spec, now: Time) -> bool {
        match self.listing {
            Listing::NeverListed(_) => now - self.last < HOLD,
            _ => {
                self.is_active(spec, now)
                    && !self.is_broken()
                    && self.calls == Calls::Unknown
                    && now - self.last >= HOLD
            }
        }
    }

    pub fn project(&self, failures: &mut Failures) {
        failures.failed_as = FailedAs::of(self.last_open.is_some(), self.last_closed.is_some());
        failures.during_install = self.is_install();
        // An install is one run, however it comes and goes within its grace.
        failures.failing_since = Some(if self.is_install() { self.first } else { self.since });
        failures.failing_until = (!self.is_broken()).then(|| self.last.max(self.broken_until.unwrap_or_default()));
    }
}
