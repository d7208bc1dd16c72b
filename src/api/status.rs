//! What bootwatch found.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::condition::{Condition, Truth};
use super::dependency::{ApiService, ConversionWebhook, Dependency, Failures, Kind, Webhook};
use super::status_part::{is_default, status_part};
use super::time::{Duration, Time};
use super::vocabulary::{Cause, ConditionType, ExitReason, MilestoneName, OutageCause, PhaseName, Source};

status_part! {
    /// What bootwatch found. Zero counts and empty lists are left out.
    Status {
        /// The version of the newest kube-apiserver.
        kubernetes_version: String,
        /// The generation of the spec that this status answers.
        observed_generation: Option<i64>,
        /// The UID of the cluster's kube-system namespace. A new one starts a new report.
        cluster_id: String,
        /// The columns that kubectl shows.
        summary: Summary,
        /// Observed, Bootstrapped and the five faults.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        conditions: Vec<Condition>,
        /// From the first milestone until the cluster was bootstrapped.
        ready_in: Option<Duration>,
        /// The sum of the phases.
        total: Option<Duration>,
        /// The points that the bootstrap is known to have passed.
        milestones: Vec<Milestone>,
        /// The spans between them. They are contiguous.
        phases: Vec<Phase>,
        /// Bursts of new Services and API groups, oldest first.
        addons: Vec<Addon>,
        /// How the bootstrap ended, and whether its timeline is still open.
        timeline: Timeline,
        /// Admission webhooks that have failed, by name. Those past the limit are summed in one named (others).
        webhooks: Vec<Webhook>,
        /// Conversion webhooks that have failed. Their log lines are retries, so there are no counts.
        conversion_webhooks: Vec<ConversionWebhook>,
        /// Aggregated APIs that have failed their availability check.
        api_services: Vec<ApiService>,
        /// Set when several backends are failing for what looks like one network fault.
        shared_cause: String,
        /// How etcd has behaved.
        storage: Storage,
        /// kube-apiserver processes, oldest first.
        api_servers: Vec<Process>,
        /// The latest times when the cluster, having been up, did not answer for 15 s or more. A refusal is an answer.
        outages: Vec<Outage>,
        /// The latest places where log lines may be missing.
        gaps: Vec<Gap>,
        /// How much went past the report's limits.
        dropped: Dropped,
        /// All of the operator's working state, from which it carries on after a restart. Not for other programs.
        #[schemars(schema_with = "any_checkpoint")]
        checkpoint: String,
    }
}

/// It has no type, as 0.1.0's was an object.
fn any_checkpoint(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

status_part! {
    /// How a bootstrap ended.
    Timeline {
        /// When the timeline closed. What it holds does not change after that.
        closed_at: Option<Time>,
        /// When the cluster was bootstrapped, if that is known.
        bootstrapped_at: Option<Time>,
        /// Whether it was seen to be unfinished after its deadline.
        missed_deadline: bool,
        /// Whether it was seen to be unfinished while the cluster was new.
        witnessed: bool,
        /// When each of expectedAddons appeared.
        expected: BTreeMap<String, Arrival>,
    }
}

status_part! {
    /// When something first appeared.
    Arrival {
        /// The time.
        time: Time,
        /// Log or API.
        source: Source,
    }
}

status_part! {
    /// A status in a few words.
    Summary {
        /// The reason of Bootstrapped, or of Observed when the cluster cannot be seen.
        status: String,
        /// readyIn, rounded.
        ready_in: Option<Duration>,
        /// total, rounded.
        total: Option<Duration>,
        /// How the webhooks stand.
        webhooks: String,
        /// The fault conditions that are True.
        faults: String,
    }
}

/// A point in the bootstrap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Milestone {
    /// Which point.
    pub name: MilestoneName,
    /// When it was reached.
    pub time: Time,
    /// Log or API.
    pub source: Source,
}

/// The span between two milestones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Phase {
    /// Which span.
    pub name: PhaseName,
    /// When it began.
    pub started_at: Time,
    /// How long it took. Zero when its milestone came early.
    pub duration: Duration,
}

status_part! {
    /// Services and API groups that arrived together.
    Addon {
        /// A name taken from what arrived.
        name: String,
        /// The first arrival.
        first_seen: Time,
        /// The last arrival.
        last_seen: Time,
        /// The new Services, as namespace/name.
        services: Vec<String>,
        /// The new API groups.
        api_groups: Vec<String>,
    }
}

status_part! {
    /// How etcd has behaved.
    Storage {
        /// Requests traced as slow, less those that a webhook explains and those slow by nature.
        slow_requests: u64,
        /// The longest of them.
        slowest: Option<Duration>,
        /// The cause of the latest etcd error.
        cause: Option<Cause>,
        /// The latest etcd error.
        message: String,
        /// When it was logged.
        last_error: Option<Time>,
        /// The next thing to check.
        hint: String,
        /// Runs of overlapping slow requests, oldest first.
        stalls: Vec<Stall>,
    }
}

status_part! {
    /// A time when storage was slow.
    Stall {
        /// When the first slow request began. From metrics, the latest that it can have begun.
        started_at: Time,
        /// How long it lasted. From metrics, a lower bound.
        duration: Duration,
        /// The slow requests in it.
        requests: u64,
        /// Log or Metrics.
        source: Source,
    }
}

status_part! {
    /// One run of kube-apiserver.
    Process {
        /// Its pod, host or file.
        pod: String,
        /// Its Kubernetes version.
        version: String,
        /// When it started, if the log shows its start.
        started_at: Option<Time>,
        /// When it began to listen.
        serving_at: Option<Time>,
        /// When it was ready, if the log shows it.
        ready_at: Option<Time>,
        /// Whether it created the cluster's first objects.
        first_boot: bool,
        /// How it ended.
        exit: Option<Exit>,
        /// Its latest etcd error, other than while it waited for etcd to start.
        etcd_error: Option<EtcdError>,
    }
}

/// The end of a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    /// Why it ended. Shutdown is a clean stop.
    pub reason: ExitReason,
    /// Its last words, with the etcd error or webhook behind them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// Whether it is a usual part of joining the control plane, and so no crash.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: bool,
}

status_part! {
    /// A failed request to etcd.
    EtcdError {
        /// Why it failed.
        cause: Option<Cause>,
        /// The error.
        message: String,
        /// When it was logged.
        time: Time,
    }
}

/// A time when the API did not answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    /// The first request that had no answer, on the operator's clock.
    pub started_at: Time,
    /// When the API answered again. Absent while the outage lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// Crashed, KeptRunning or Unseen.
    pub cause: OutageCause,
}

status_part! {
    /// A place where the kubelet no longer had the line that was read last.
    Gap {
        /// Whose log.
        pod: String,
        /// The last line that is known to have been read.
        after: Time,
    }
}

status_part! {
    /// What went past the report's limits.
    Dropped {
        /// Entries of webhooks, conversionWebhooks and apiServices that were summed into (others).
        entries: u64,
        /// Failures that went straight to (others).
        unnamed_failures: u64,
        /// Arrivals of Services and API groups that the timeline had no room for.
        addons: u64,
        /// The oldest processes.
        api_servers: u64,
        /// Old, short stalls.
        stalls: u64,
        /// The oldest gaps.
        gaps: u64,
        /// The oldest outages.
        outages: u64,
        /// Log lines whose tail was not read.
        long_lines: u64,
        /// Whether hints and messages of webhooks were left out to keep the status small.
        details: bool,
    }
}

impl Status {
    pub fn condition(&self, r#type: &ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == *r#type)
    }

    pub fn truth(&self, r#type: &ConditionType) -> Truth {
        self.condition(r#type).map_or(Truth::Unknown, |condition| condition.status)
    }

    pub fn is_bootstrapped(&self) -> bool {
        self.truth(&ConditionType::Bootstrapped) == Truth::True
    }

    pub fn milestone(&self, name: &MilestoneName) -> Option<Time> {
        self.milestones.iter().find(|milestone| milestone.name == *name).map(|milestone| milestone.time)
    }

    /// Those that are True.
    pub fn faults(&self) -> impl Iterator<Item = ConditionType> {
        ConditionType::FAULTS.into_iter().filter(|fault| self.truth(fault) == Truth::True)
    }

    /// Oldest first.
    pub fn crashes(&self) -> impl Iterator<Item = (&Process, &Exit)> {
        self.api_servers.iter().filter_map(|process| Some((process, process.exit.as_ref().filter(|it| it.is_crash())?)))
    }

    /// Where the timeline begins.
    pub fn start(&self) -> Option<Time> {
        self.milestones.first().map(|milestone| milestone.time)
    }

    /// The admission and conversion webhooks that have failed.
    pub fn all_webhooks(&self) -> impl Iterator<Item = Dependency<'_>> {
        let conversions = self.conversion_webhooks.iter();
        let conversions = conversions.map(|it| Dependency::uncounted(Kind::Conversion, &it.name, &it.failures));
        self.webhooks.iter().map(Dependency::of).chain(conversions)
    }

    /// Those, and the aggregated APIs that have failed.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency<'_>> {
        let apis = self.api_services.iter().map(|it| Dependency::uncounted(Kind::ApiService, &it.name, &it.failures));
        self.all_webhooks().chain(apis)
    }

    pub fn failures_mut(&mut self) -> impl Iterator<Item = &mut Failures> {
        let webhooks = self.webhooks.iter_mut().map(|entry| &mut entry.failures);
        let conversions = self.conversion_webhooks.iter_mut().map(|entry| &mut entry.failures);
        webhooks.chain(conversions).chain(self.api_services.iter_mut().map(|entry| &mut entry.failures))
    }
}

impl Stall {
    /// One stall of this length degrades storage.
    pub const LONG: Duration = Duration::seconds(5);

    pub fn is_long(&self) -> bool {
        self.duration >= Self::LONG
    }

    pub fn ended_at(&self) -> Time {
        self.started_at + self.duration
    }
}

/// A lone saved log's pod has no name.
pub fn pod_name(pod: &str) -> &str {
    if pod.is_empty() { "kube-apiserver" } else { pod }
}

impl Process {
    pub fn name(&self) -> &str {
        pod_name(&self.pod)
    }
}

impl Exit {
    pub fn is_crash(&self) -> bool {
        self.reason != ExitReason::Shutdown && !self.expected
    }
}
