//! Facts to a status. Synchronous, with no I/O and no clock: the time is an argument.
//!
//! Facts are folded into the [`Status`] as they come, by sum, minimum and maximum. [`Analysis::evaluate`] then derives
//! what depends on the time or on all facts together: milestones, states, hints and conditions. The status is the whole
//! state, so an analysis resumed from a stored status carries on as if it had never stopped.

mod addons;
mod boots;
mod bootstrapped;
mod clock;
mod conditions;
mod copies;
mod counters;
mod episode;
mod evidence;
mod hints;
mod processes;
mod roster;
mod saved;
mod size;
mod storage;
mod streams;
mod timeline;
mod troubles;

use std::collections::BTreeSet;

use wildmatch::WildMatch;

pub use self::conditions::Sight;
pub use self::evidence::Inquiry;
pub use self::hints::{for_etcd as etcd_hint, generic_hint};
pub use self::saved::{Provenance, SavedLogs, Unusable};
pub use self::size::stored_size;
pub use self::streams::StreamId;
pub use self::timeline::Awaited;
use crate::api::{Duration, Spec, Status, Time, limits, text};
use crate::facts::{Fact, Observation};
use clock::Clock;
use roster::Roster;

/// When something happened, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// As the cluster tells it. This is what the report shows.
    pub logged: Time,
    /// On the clock that [`Analysis::evaluate`] is given. This is what ages.
    pub seen: Time,
}

impl Moment {
    pub fn at(time: Time) -> Self {
        Self { logged: time, seen: time }
    }
}

#[derive(Debug)]
pub struct Analysis {
    status: Status,
    spec: Spec,
    ignored: Vec<WildMatch>,
    /// Whether the facts come from a saved log.
    saved: bool,
    /// How far the cluster's clock is behind the operator's.
    skew: Duration,
    // The rest is derived from the status, or is asked of the cluster again after a restart.
    arrival_room: addons::Room,
    rosters: [Roster; 3],
    api_version: String,
    /// Whether this run has itself seen that no Node is usable.
    saw_no_node: bool,
    /// APIServices that a gauge calls unavailable.
    suspects: BTreeSet<String>,
}

impl Analysis {
    /// Carries on from `status`.
    pub fn new(spec: Spec, status: Status) -> Self {
        Self {
            arrival_room: addons::Room::of(&status.timeline),
            rosters: [
                Roster::of(&status.webhooks),
                Roster::of(&status.conversion_webhooks),
                Roster::of(&status.api_services),
            ],
            ignored: spec.ignore_webhooks.iter().map(|glob| WildMatch::new(glob)).collect(),
            status,
            spec,
            saved: false,
            skew: Duration::ZERO,

            api_version: String::new(),
            saw_no_node: false,
            suspects: BTreeSet::new(),
        }
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    pub fn into_status(self) -> Status {
        self.status
    }

    pub fn skew(&self) -> Duration {
        self.skew
    }

    pub fn set_skew(&mut self, skew: Duration) {
        self.skew = skew;
    }

    /// Takes one log record, with its fact if it has one. Only a bare last word in a saved log has no `moment`.
    pub fn record(&mut self, stream: StreamId, moment: Option<Moment>, fact: Option<&Fact<'_>>) {
        if !self.stream(stream).in_process {
            self.begin_process(stream, moment);
        }
        let (fact, moment) = match (fact, moment) {
            (Some(Fact::Exit { reason, message, bare }), _) => {
                return self.exit(stream, moment, reason, message, *bare);
            }
            (Some(fact), Some(moment)) => (fact, moment),
            _ => return,
        };
        match fact {
            Fact::Starting
            | Fact::Version(_)
            | Fact::TracesEnabled
            | Fact::Serving
            | Fact::FirstBoot
            | Fact::Published => {
                self.process_progress(stream, moment, fact);
            }
            Fact::Reached(name) => self.reached_in_log(stream, name, moment.logged),
            Fact::Service(b"default/kubernetes") => self.kubernetes_service_created(stream, moment),
            Fact::Service(name) => self.service_created(name, moment.logged),
            Fact::ApiGroup(name) => self.group_announced(stream, name, moment.logged),
            Fact::WebhookFailed { name, policy, failure } => {
                self.webhook_failed(name, *policy, failure, moment);
                self.call_failed(stream, name, Some(*policy), moment);
            }
            Fact::WebhookCanceled { name, counted_as } => {
                self.webhook_canceled(name, *counted_as, moment);
                self.call_failed(stream, name, None, moment);
            }
            Fact::WebhookEcho { name, policy, .. } => self.call_failed(stream, name, Some(*policy), moment),
            Fact::ConversionFailed { group, kind, failure } => self.conversion_failed(group, kind, failure, moment),
            Fact::ApiServiceFailed { name, failure } => self.api_service_failed(name, failure, moment),
            Fact::Slow(trace) => self.slow_request(stream, *trace, moment),
            Fact::EtcdFailed { cause, message } => self.etcd_failed(stream, cause, message, moment),
            Fact::Denied | Fact::Exit { .. } => {}
        }
    }

    /// Takes what an object in the cluster showed at `now`.
    pub fn observe(&mut self, observation: Observation, now: Time) {
        match observation {
            Observation::Identity { uid, created } => {
                self.status.cluster_id = text::clean(uid, 64);
                self.status.timeline.born_at = Some(created);
            }
            Observation::Version(version) => self.api_version = text::clean(version, 64),
            Observation::Reached(name, time) => self.propose_from_api(&name, time),
            Observation::Nodes(nodes) => self.nodes_seen(nodes, now),
            Observation::Addon(name, time) => self.arrival_in_api(&text::clean(name, limits::NAME), time),
            Observation::Expected(name, time) => self.expected_in_api(&name, time),
            Observation::Terminated { pod, termination } => self.terminated(&pod, termination),
            Observation::LookedUp(lookup, finding) => self.looked_up(&lookup, finding),
        }
    }

    /// Brings the status up to `now`, and returns when time alone will next change it.
    pub fn evaluate(&mut self, now: Time, sight: &Sight) -> Option<Time> {
        let mut clock = Clock::at(now);
        self.settle_processes(sight);
        self.settle_storage(&mut clock);
        let bootstrapped = self.settle_timeline(sight, &mut clock);
        self.settle_troubles(sight, &mut clock);
        self.settle_conditions(sight, bootstrapped, &mut clock);
        self.fit(now);
        clock.next()
    }

    /// Records the spec's generation as the one that the status answers.
    pub fn set_generation(&mut self, generation: Option<i64>) {
        self.status.observed_generation = generation;
    }
}
