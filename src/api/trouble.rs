//! Things that kube-apiserver calls and that have failed: webhooks and aggregated APIs.

use super::{Cause, Duration, State, Time, status_part};

/// The entry that sums up what does not fit a list. No real name has brackets.
pub const OTHERS: &str = "(others)";

status_part! {
    /// An admission webhook that has failed.
    Webhook {
        @flatten trouble: Trouble,
        /// Its name in its configuration.
        name: String,
        /// Failed calls after which the request went on without it.
        failed_open: u64,
        /// Failed calls that rejected the request.
        failed_closed: u64,
        /// Calls that the client gave up on. They are not failures.
        canceled: u64,
        /// Logged failures by cause.
        causes: Vec<CauseCount>,
        /// What each witness saw. failedOpen and failedClosed are the larger of the two.
        tallies: Tallies,
    }
}

/// The failures that had one cause.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct CauseCount {
    /// The cause.
    pub cause: Cause,
    /// How many calls failed for it.
    pub count: u64,
}

status_part! {
    /// A webhook's failures by witness.
    Tallies {
        /// Failures in the log.
        log: Calls,
        /// Failures in kube-apiserver's counters.
        metrics: Calls,
        /// Cancelled calls that the counters take for failures.
        canceled_in_metrics: Calls,
        /// Rejections by a match condition, which the counters miss.
        log_only: u64,
        /// The latest log line about a call, cancelled ones included, on the operator's clock.
        last_logged: Option<Time>,
    }
}

status_part! {
    /// Calls by failure policy.
    #[derive(Copy)]
    Calls {
        /// Under failurePolicy Ignore.
        open: u64,
        /// Under failurePolicy Fail.
        closed: u64,
    }
}

status_part! {
    /// A custom resource whose conversion webhook has failed.
    ConversionWebhook {
        @flatten trouble: Trouble,
        /// group/Kind.
        name: String,
        /// The resource's API group.
        group: String,
        /// The resource's kind.
        kind: String,
    }
}

status_part! {
    /// An aggregated API that has failed its availability check.
    ApiService {
        @flatten trouble: Trouble,
        /// The APIService's name.
        name: String,
    }
}

status_part! {
    Trouble {
        /// Installing, Failing, Recovered, Quiet or Removed.
        state: State,
        /// Whether ignoreWebhooks matches it.
        ignored: bool,
        /// The cause of the latest failure.
        cause: Option<Cause>,
        /// Its Service, as namespace/name.
        service: String,
        /// The first failure.
        first_failure: Option<Time>,
        /// The latest failure.
        last_failure: Option<Time>,
        /// The latest error.
        message: String,
        /// The next thing to check.
        hint: String,
        /// Its configuration in the cluster.
        configuration: Option<Configuration>,
        /// Its Service's state while the trouble lasted.
        backend: Option<Backend>,
        /// The latest run of failures, on the operator's clock. Not for other programs.
        episode: Option<Episode>,
    }
}

status_part! {
    /// The object that tells kube-apiserver to call a backend.
    Configuration {
        /// MutatingWebhookConfiguration, ValidatingWebhookConfiguration, CustomResourceDefinition or APIService.
        kind: String,
        /// The object's name.
        name: String,
        /// An admission webhook's failurePolicy.
        failure_policy: String,
        /// An admission webhook's timeout.
        timeout: Option<Duration>,
    }
}

status_part! {
    /// The Service behind a webhook.
    #[derive(Copy)]
    Backend {
        /// Whether the Service exists.
        exists: bool,
        /// Its endpoints.
        endpoints: u32,
        /// Those of them that are ready.
        ready: u32,
    }
}

status_part! {
    /// A run of failures, and the evidence on it.
    Episode {
        /// The first failure since it was installed.
        first: Time,
        /// The first failure of this run.
        since: Time,
        /// The latest failure.
        last: Time,
        /// The latest failure that was skipped.
        last_open: Option<Time>,
        /// The latest failure that rejected a request.
        last_closed: Option<Time>,
        /// When its backend, seen to be missing, came back.
        broken_until: Option<Time>,
        /// How often it has failed again after an end. Each time doubles the wait for the next end.
        relapses: u32,
        /// The timeline was open at the first failure, or its Service or configuration had just appeared.
        newly_installed: bool,
        /// A cause, failures beyond installGrace, or a backend that never came rule out an install.
        not_an_install: bool,
        /// The cluster has been asked about this run.
        looked_up: bool,
        /// A scrape has covered this run.
        scraped: bool,
        /// The cluster shows that it cannot work.
        broken: bool,
        /// Its backend has come back since the latest failure.
        restored: bool,
        /// A call has succeeded since the latest failure.
        succeeded: bool,
        /// Metrics show that no call has succeeded since the latest failure.
        unanswered: bool,
        /// Its configuration is gone.
        removed: bool,
    }
}

/// Which list an entry is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Admission,
    Conversion,
    ApiService,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Admission => "webhook",
            Self::Conversion => "conversion webhook",
            Self::ApiService => "APIService",
        }
    }
}

/// What a failure does to the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Open,
    Closed,
}

impl Policy {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Closed => "closed",
        }
    }
}

impl Calls {
    pub fn add(&mut self, policy: Policy, calls: u64) {
        let count = match policy {
            Policy::Open => &mut self.open,
            Policy::Closed => &mut self.closed,
        };
        // The API's integers are signed.
        *count = count.saturating_add(calls).min(i64::MAX.unsigned_abs());
    }

    pub fn add_all(&mut self, other: Self) {
        self.add(Policy::Open, other.open);
        self.add(Policy::Closed, other.closed);
    }

    pub fn get(self, policy: Policy) -> u64 {
        match policy {
            Policy::Open => self.open,
            Policy::Closed => self.closed,
        }
    }
}

/// An entry of any of the three lists.
#[derive(Clone, Copy)]
pub struct Troubled<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub trouble: &'a Trouble,
    /// Only admission webhooks have counts.
    pub calls: Calls,
}

impl Troubled<'_> {
    /// Whether its latest run of failures had any under `policy`.
    pub fn failed(&self, policy: Policy) -> bool {
        self.trouble.episode.as_ref().is_some_and(|episode| match policy {
            Policy::Open => episode.last_open.is_some(),
            Policy::Closed => episode.last_closed.is_some(),
        })
    }

    /// Whether it raises a condition.
    pub fn is_failing(&self) -> bool {
        self.trouble.state == State::Failing && !self.trouble.ignored
    }
}

/// What the three lists share.
pub trait Entry: Default {
    const KIND: Kind;

    fn named(name: String) -> Self;
    fn view(&self) -> Troubled<'_>;
    fn parts(&mut self) -> (Kind, &str, &mut Trouble);
    /// Takes over the counts of an entry that has to go.
    fn absorb(&mut self, _other: &Self) {}
}

impl Entry for Webhook {
    const KIND: Kind = Kind::Admission;

    fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    fn view(&self) -> Troubled<'_> {
        let calls = Calls { open: self.failed_open, closed: self.failed_closed };
        Troubled { kind: Self::KIND, name: &self.name, trouble: &self.trouble, calls }
    }

    fn parts(&mut self) -> (Kind, &str, &mut Trouble) {
        (Self::KIND, &self.name, &mut self.trouble)
    }

    fn absorb(&mut self, other: &Self) {
        self.tallies.log.add_all(other.tallies.larger());
        self.tallies.metrics.add_all(other.tallies.larger());
        self.canceled += other.canceled;
        other.causes.iter().for_each(|counted| self.count_cause(&counted.cause, counted.count));
    }
}

impl Webhook {
    pub fn count_cause(&mut self, cause: &Cause, count: u64) {
        match self.causes.binary_search_by(|counted| counted.cause.cmp(cause)) {
            Ok(at) => self.causes[at].count += count,
            Err(at) => self.causes.insert(at, CauseCount { cause: cause.clone(), count }),
        }
    }
}

impl Tallies {
    /// Lines and counters cannot be matched call by call, so the larger tally stands, never the sum.
    pub fn larger(&self) -> Calls {
        let counted = |policy| self.metrics.get(policy).saturating_sub(self.canceled_in_metrics.get(policy));
        Calls {
            open: self.log.open.max(counted(Policy::Open)),
            closed: self.log.closed.max(counted(Policy::Closed).saturating_add(self.log_only)),
        }
    }
}

impl Entry for ConversionWebhook {
    const KIND: Kind = Kind::Conversion;

    fn named(name: String) -> Self {
        let (group, kind) = name.split_once('/').unwrap_or((&name, ""));
        Self { group: group.into(), kind: kind.into(), name, trouble: Trouble::default() }
    }

    fn view(&self) -> Troubled<'_> {
        Troubled { kind: Self::KIND, name: &self.name, trouble: &self.trouble, calls: Calls::default() }
    }

    fn parts(&mut self) -> (Kind, &str, &mut Trouble) {
        (Self::KIND, &self.name, &mut self.trouble)
    }
}

impl Entry for ApiService {
    const KIND: Kind = Kind::ApiService;

    fn named(name: String) -> Self {
        Self { name, trouble: Trouble::default() }
    }

    fn view(&self) -> Troubled<'_> {
        Troubled { kind: Self::KIND, name: &self.name, trouble: &self.trouble, calls: Calls::default() }
    }

    fn parts(&mut self) -> (Kind, &str, &mut Trouble) {
        (Self::KIND, &self.name, &mut self.trouble)
    }
}

impl Episode {
    /// Whether all its failures so far are those of an install.
    pub fn is_install(&self) -> bool {
        self.newly_installed && !self.not_an_install
    }

    /// How long this run is known to have lasted. A blip stays short however long its state lingers.
    pub fn known_length(&self, now: Time) -> Duration {
        let end = if self.broken { now } else { self.last.max(self.broken_until.unwrap_or_default()) };
        (end - self.since).max(Duration::ZERO)
    }
}
