//! Things that kube-apiserver calls and that have failed: webhooks and aggregated APIs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status_part::status_part;
use super::time::{Duration, Time};
use super::vocabulary::{Cause, ConditionType, FailedAs, State};

/// The entry that sums up what does not fit a list. No real name has brackets.
pub const OTHERS: &str = "(others)";

status_part! {
    /// An admission webhook that has failed.
    Webhook {
        @flatten failures: Failures,
        /// Its name in its configuration.
        name: String,
        /// Failed calls after which the request went on without it. The larger of the log's count and the counters'.
        failed_open: u64,
        /// Failed calls that rejected the request. The larger of the log's count and the counters'.
        failed_closed: u64,
        /// Calls that the client gave up on. They are not failures.
        canceled: u64,
        /// Logged failures by cause.
        causes: Vec<CauseCount>,
    }
}

/// The failures that had one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CauseCount {
    /// The cause.
    pub cause: Cause,
    /// How many calls failed for it.
    pub count: u64,
}

status_part! {
    /// A custom resource whose conversion webhook has failed.
    ConversionWebhook {
        @flatten failures: Failures,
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
        @flatten failures: Failures,
        /// The APIService's name.
        name: String,
    }
}

status_part! {
    Failures {
        @always
        /// Installing, Failing, Recovered, Quiet, Removed or Unknown.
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
        /// Its Service's state while it was failing.
        backend: Option<Backend>,
        /// How its latest run of failures ended requests: Closed, Open, or Both.
        failed_as: Option<FailedAs>,
        /// When its latest run of failures began, on the operator's clock.
        failing_since: Option<Time>,
        /// Until when its latest run of failures is known to have lasted. Absent while its backend is seen to be missing.
        failing_until: Option<Time>,
        /// Whether all its failures are those of an install.
        during_install: bool,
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

impl Failures {
    /// Whether it is failing on the way to a backend that is there, where one fault hits many.
    pub fn points_to_the_network(&self) -> bool {
        let has_backend = self.backend.is_none_or(|backend| backend.ready > 0);
        self.state == State::Failing
            && !self.ignored
            && has_backend
            && self.cause.as_ref().is_some_and(Cause::is_network)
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
    pub const ALL: [Self; 3] = [Self::Admission, Self::Conversion, Self::ApiService];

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
    pub const ALL: [Self; 2] = [Self::Open, Self::Closed];

    /// The one that its webhooks raise.
    pub fn condition(self) -> ConditionType {
        match self {
            Self::Open => ConditionType::WebhookFailingOpen,
            Self::Closed => ConditionType::WebhookFailingClosed,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Closed => "closed",
        }
    }
}

/// Calls by failure policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    pub open: u64,
    pub closed: u64,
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

    pub fn total(self) -> u64 {
        self.open.saturating_add(self.closed)
    }
}

/// An entry of any of the three lists. Only admission webhooks have counts.
#[derive(Clone, Copy)]
pub struct Dependency<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub failures: &'a Failures,
    pub calls: Calls,
    pub canceled: u64,
    pub causes: &'a [CauseCount],
}

impl<'a> Dependency<'a> {
    pub(super) fn uncounted(kind: Kind, name: &'a str, failures: &'a Failures) -> Self {
        Self { kind, name, failures, calls: Calls::default(), canceled: 0, causes: &[] }
    }

    pub(super) fn of(webhook: &'a Webhook) -> Self {
        Self {
            calls: Calls { open: webhook.failed_open, closed: webhook.failed_closed },
            canceled: webhook.canceled,
            causes: &webhook.causes,
            ..Self::uncounted(Kind::Admission, &webhook.name, &webhook.failures)
        }
    }

    /// Whether its latest run of failures had any under `policy`.
    pub fn failed(&self, policy: Policy) -> bool {
        matches!(
            (&self.failures.failed_as, policy),
            (Some(FailedAs::Both), _) | (Some(FailedAs::Open), Policy::Open) | (Some(FailedAs::Closed), Policy::Closed)
        )
    }

    /// Whether it raises a condition.
    pub fn is_failing(&self) -> bool {
        self.failures.state == State::Failing && !self.failures.ignored
    }

    /// How long its latest run of failures is known to have lasted. A blip stays short however long its state lingers.
    pub fn outage(&self, now: Time) -> Option<Duration> {
        Some((self.failures.failing_until.unwrap_or(now) - self.failures.failing_since?).max(Duration::ZERO))
    }

    /// `5 ConnectionRefused, 2 Timeout`, if its failures had more than one cause.
    pub fn mixed_causes(&self) -> Option<String> {
        if self.causes.len() < 2 {
            return None;
        }
        let mut causes: Vec<_> = self.causes.iter().map(|it| (it.count, it.cause.as_str())).collect();
        causes.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        let logged = causes.iter().fold(0, |sum: u64, (count, _)| sum.saturating_add(*count));
        if logged < self.calls.total() {
            causes.push((self.calls.total() - logged, "not logged"));
        }
        Some(causes.iter().map(|(count, cause)| format!("{count} {cause}")).collect::<Vec<_>>().join(", "))
    }
}
