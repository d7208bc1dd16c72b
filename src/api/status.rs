//! What bootwatch found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiService, Cause, Checkpoint, Condition, ConditionType, ConversionWebhook, Duration, Entry, ExitReason, Kind,
    MilestoneName, PhaseName, Source, Time, TimelineState, Trouble, Troubled, Truth, Webhook, status_part,
};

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
        /// Whether the timeline is still open, and what it is built from.
        timeline: TimelineState,
        /// Admission webhooks that have failed, by name. Those past the limit are summed in one named (others).
        webhooks: Vec<Box<Webhook>>,
        /// Conversion webhooks that have failed. Their log lines are retries, so there are no counts.
        conversion_webhooks: Vec<Box<ConversionWebhook>>,
        /// Aggregated APIs that have failed their availability check.
        api_services: Vec<Box<ApiService>>,
        /// Set when several backends are failing for what looks like one network fault.
        shared_cause: String,
        /// How etcd has behaved.
        storage: Storage,
        /// kube-apiserver processes, oldest first.
        api_servers: Vec<Process>,
        /// The latest places where log lines may be missing.
        gaps: Vec<Gap>,
        /// How much went past the report's limits.
        dropped: Dropped,
        /// Where the operator carries on after a restart. Not for other programs.
        checkpoint: Checkpoint,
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
        /// Its end, on the operator's clock.
        seen_at: Time,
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
        /// Its earliest record that was read.
        first_record: Option<Time>,
        /// That record's time on the operator's clock.
        seen_at: Option<Time>,
        /// Whether its verbosity shows slow requests.
        logs_traces: bool,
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
    /// That time on the operator's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<Time>,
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
        /// That time on the operator's clock.
        seen_at: Time,
    }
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

    /// For a status that nothing will carry on from.
    pub fn without_working_state(mut self) -> Self {
        (self.checkpoint, self.timeline.arrivals, self.timeline.candidates) = Default::default();
        self
    }

    /// Where the timeline begins.
    pub fn start(&self) -> Option<Time> {
        self.milestones.first().map(|milestone| milestone.time)
    }

    /// Every webhook and aggregated API that has failed.
    pub fn troubles(&self) -> impl Iterator<Item = Troubled<'_>> {
        let webhooks = self.webhooks.iter().map(|entry| entry.view());
        let conversions = self.conversion_webhooks.iter().map(|entry| entry.view());
        webhooks.chain(conversions).chain(self.api_services.iter().map(|entry| entry.view()))
    }

    pub fn troubles_mut(&mut self) -> impl Iterator<Item = (Kind, &str, &mut Trouble)> {
        let webhooks = self.webhooks.iter_mut().map(|entry| entry.parts());
        let conversions = self.conversion_webhooks.iter_mut().map(|entry| entry.parts());
        webhooks.chain(conversions).chain(self.api_services.iter_mut().map(|entry| entry.parts()))
    }
}

impl Stall {
    pub fn ended_at(&self) -> Time {
        self.started_at + self.duration
    }
}

impl Exit {
    pub fn is_crash(&self) -> bool {
        self.reason != ExitReason::Shutdown
    }
}
