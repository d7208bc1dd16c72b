//! Inputs to a status. Synchronous, with no I/O and no clock: the time is an argument.
//!
//! [`Analysis::apply`] hands each input to the parts that it concerns. Each part owns its state. [`Analysis::evaluate`]
//! has them judge what depends on the time, and then write their findings into a new [`Status`]. The state itself is
//! stored as the status's checkpoint, so an analysis that is resumed carries on as if it had never stopped.

mod addons;
mod checkpoint;
mod conditions;
mod context;
mod control_plane;
mod counters;
mod migration;
mod needs;
mod size;
mod summary;
mod timeline;
mod webhooks;

use std::hash::BuildHasher;

use serde::{Deserialize, Serialize};

use self::addons::Addons;
pub use self::checkpoint::Unreadable;
use self::conditions::{Conditions, Verdict};
use self::context::{Context, Now};
use self::control_plane::ControlPlane;
pub use self::control_plane::etcd_hint;
use self::counters::Counters;
pub use self::migration::{is_outdated, open_status};
pub use self::needs::{AddonNeed, Needs, NodeNeed, ScrapeNeed, Stage};
pub use self::size::stored_size;
use self::timeline::Timeline;
use self::webhooks::Webhooks;
pub use self::webhooks::generic_hint;
use crate::api::{
    self, Arrival, ConditionType, Duration, MilestoneName, Reason, Source, Spec, Status, Time, limits, text,
};
use crate::facts::{Answer, Fact, Input, Moment, Observation, Position};

/// The conditions and the summary, which are written after the rest has been measured, take less than this.
const ROOM_FOR_CONDITIONS: usize = 48 * 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Analysis {
    cluster_id: String,
    control_plane: ControlPlane,
    timeline: Timeline,
    addons: Addons,
    webhooks: Webhooks,
    counters: Counters,
    conditions: Conditions,
    #[serde(skip)]
    context: Context,
}

impl Analysis {
    pub fn new(spec: Spec) -> Self {
        let mut analysis = Self::default();
        analysis.set_spec(spec, None);
        analysis
    }

    /// Carries on from a status's checkpoint, or from nothing if that is empty. It needs its spec next.
    pub fn resume(checkpoint: &str) -> Result<Self, Unreadable> {
        if checkpoint.is_empty() { Ok(Self::default()) } else { checkpoint::decode(checkpoint) }
    }

    pub fn set_spec(&mut self, spec: Spec, generation: Option<i64>) {
        self.context.set_spec(spec, generation);
    }

    #[inline]
    pub fn apply(&mut self, input: Input<'_>) {
        match input {
            Input::Record { pod, moment, fact } => {
                self.control_plane.see_record(pod, moment, fact, &self.context);
                if let (Some(fact), Some(moment)) = (fact, moment) {
                    self.apply_fact(pod, fact, moment);
                }
            }
            Input::Log { pod, event } => self.control_plane.see_log_event(pod, event, &self.context),
            Input::Observation(observation) => self.apply_observation(observation),
            Input::Scrape { scrape, began_at } => {
                let rise = self.counters.advance(scrape, began_at, |name| self.webhooks.has_failed(name.as_bytes()));
                self.webhooks.see_rise(&rise, &self.context);
                self.webhooks.suspect(&scrape.unavailable_api_services);
                self.control_plane.see_rise(&rise, &self.context);
            }
            Input::Coverage(coverage) => self.context.coverage.clone_from(coverage),
        }
    }

    fn apply_fact(&mut self, pod: &str, fact: &Fact<'_>, moment: Moment) {
        let (context, time) = (&self.context, moment.logged);
        match fact {
            Fact::Reached(name) => {
                let is_first_boot = self.control_plane.newest_process(pod).is_some_and(|process| process.first_boot);
                self.timeline.see_in_log(name, time, is_first_boot, context);
            }
            Fact::Service(b"default/kubernetes") => {
                let is_new = self.timeline.born_at().is_none_or(|born| time - born < Duration::HOUR);
                if is_new && self.control_plane.see_kubernetes_service(pod, time) {
                    self.timeline.propose(&MilestoneName::APIReady, time, Source::Log);
                }
            }
            Fact::Service(name) => {
                let name = text::clean(name, limits::NAME);
                self.addons.arrive(&name, Arrival { time, source: Source::Log }, context);
                self.webhooks.see_service(name, time, context);
            }
            Fact::ApiGroup(name) => {
                let (name, arrival) = (text::clean(name, limits::NAME), Arrival { time, source: Source::Log });
                if !self.control_plane.is_rediscovering(pod, time) {
                    self.addons.arrive(&name, arrival, context);
                } else if context.is_saved_log() {
                    // It is there, and nothing else can show since when.
                    self.addons.meet_expectation(&name, &arrival, context);
                }
            }
            _ => self.webhooks.see_fact(fact, moment, context),
        }
    }

    fn apply_observation(&mut self, observation: &Observation) {
        let context = &self.context;
        match observation {
            Observation::Identity(identity) => {
                self.cluster_id.clone_from(&identity.uid);
                self.timeline.see_birth(identity.created);
                self.context.skew = identity.skew;
            }
            Observation::Answered { at } => self.control_plane.see_answer(*at),
            Observation::Silent { since } => self.control_plane.see_silence(*since),
            Observation::Version(version) => self.control_plane.see_version(version),
            Observation::Reached(name, time) => self.timeline.propose(name, *time, Source::API),
            Observation::Nodes { nodes, at } => self.timeline.see_nodes(nodes, *at, context),
            Observation::Created(collection, name, time) => {
                let (name, arrival) = (text::clean(name, limits::NAME), Arrival { time: *time, source: Source::API });
                if collection.is_addon(&name) {
                    self.addons.arrive(&name, arrival, context);
                } else {
                    self.addons.meet_expectation(&name, &arrival, context);
                }
            }
            Observation::Counted(collection, total) => self.addons.count(*collection, *total, context),
            Observation::Missing(name) => self.addons.see_answer(name, Answer::Absent),
            Observation::Hidden(name) => self.addons.see_answer(name, Answer::Denied),
            Observation::LookedUp(lookup, answer) => self.webhooks.see_answer(lookup, answer, context),
        }
    }

    /// Judges as of `now`. The status has no checkpoint: that is made only for a write.
    pub fn evaluate(&mut self, time: Time) -> (Status, Needs) {
        let (context, mut now) = (&self.context, Now::at(time));
        self.control_plane.settle(context, &mut now);
        let standing = self.conditions.get(&ConditionType::Bootstrapped);
        let bootstrapped =
            self.timeline.settle(self.control_plane.first_boot(), &mut self.addons, standing, context, &mut now);
        self.webhooks.settle(|time| self.timeline.was_open_at(time), context, &mut now);

        let mut status = self.findings_that_fit(time);
        let context = &self.context;
        let judge = |fault: &ConditionType| match fault {
            ConditionType::APIServerCrashing => self.control_plane.judge_crashes(context, &mut now),
            ConditionType::StorageDegraded => {
                self.control_plane.judge_storage(self.counters.show_etcd_latency(), context, &mut now)
            }
            ConditionType::WebhookFailingClosed => webhooks::judge_failing_closed(&status),
            ConditionType::WebhookFailingOpen => webhooks::judge_failing_open(&status),
            ConditionType::APIServiceUnavailable => webhooks::judge_api_services(&status),
            ConditionType::Observed | ConditionType::Bootstrapped | ConditionType::Other(_) => {
                Verdict::unknown(Reason::NotObserved, "It is not a fault.")
            }
        };
        self.conditions.update(bootstrapped, judge, context, time);
        status.conditions = self.conditions.all().to_vec();
        status.summary = summary::summary(&status, &context.coverage);
        (status, Needs { next_change: now.next_change(), ..self.needs(time) })
    }

    fn findings(&self) -> Status {
        let mut status = Status {
            cluster_id: self.cluster_id.clone(),
            observed_generation: self.context.generation,
            ..Status::default()
        };
        self.control_plane.project(&mut status);
        self.addons.project(&mut status);
        self.timeline.project(self.addons.last_arrival(), &mut status);
        self.webhooks.project(&self.context, &mut status);
        status
    }

    /// Gives up what is least missed first. Counts stay exact, and what goes still drives the conditions.
    fn findings_that_fit(&mut self, now: Time) -> Status {
        let fits = |status: &Status| {
            stored_size(status) + ROOM_FOR_CONDITIONS + limits::CHECKPOINT_BYTES <= limits::STATUS_BYTES
        };
        loop {
            let mut status = self.findings();
            if fits(&status) {
                return status;
            }
            status.dropped.details = true;
            for failures in status.failures_mut() {
                failures.message.clear();
                failures.hint.clear();
            }
            if fits(&status) || !self.shrink(now) {
                return status;
            }
        }
    }

    fn shrink(&mut self, now: Time) -> bool {
        self.control_plane.shrink() || self.webhooks.shrink(&self.context, now)
    }

    /// All working state, cursors included, as the status stores it.
    pub fn checkpoint(&mut self, now: Time) -> std::io::Result<String> {
        loop {
            let encoded = checkpoint::encode(self)?;
            if encoded.len() <= limits::CHECKPOINT_BYTES {
                return Ok(encoded);
            }
            // Older baselines are missed least, and the latest one most.
            match self.counters.baselines() {
                2.. => self.counters.forget_oldest(),
                _ if self.shrink(now) => {}
                1 => self.counters.forget_oldest(),
                0 => return Ok(encoded),
            }
        }
    }

    /// It changes with all working state that could not be had again after a restart. That is worth a write even where
    /// the findings stay the same.
    pub fn fingerprint(&self) -> u64 {
        let parts = (self.control_plane.worth_storing(), self.webhooks.worth_storing(), self.counters.worth_storing());
        let json = serde_json::to_vec(&(parts, &self.timeline, &self.addons)).unwrap_or_default();
        foldhash::quality::FixedState::default().hash_one(json)
    }

    pub fn needs(&self, now: Time) -> Needs {
        let context = &self.context;
        let mut needs = Needs {
            lookups: self.webhooks.lookups(context, now),
            scrape: self.webhooks.scrape_need(context, now),
            exit_reason: self.control_plane.awaits_exit_reason(now),
            ..Needs::default()
        };
        let first_boot = self.control_plane.first_boot();
        self.timeline.add_needs(&mut needs, first_boot, self.control_plane.has_gaps(), context, now);
        if !self.timeline.is_bootstrapped() {
            needs.expected = self.addons.awaited(context).map(str::to_owned).collect();
        }
        let is_new = matches!(needs.stage, Stage::Bootstrapping | Stage::Settling);
        if needs.scrape == ScrapeNeed::Routine && (is_new || self.conditions.has_fault()) {
            needs.scrape = ScrapeNeed::Eventful;
        }
        needs
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    pub fn has_been_judged(&self) -> bool {
        !self.conditions.all().is_empty()
    }

    pub fn position(&self, pod: &str) -> Position {
        self.control_plane.position(pod)
    }

    /// Those that have been read, and have not been told to be gone.
    pub fn present_pods(&self) -> impl Iterator<Item = &str> {
        self.control_plane.present_pods()
    }

    pub fn newest_process(&self, pod: &str) -> Option<&api::Process> {
        self.control_plane.newest_process(pod)
    }

    /// Whether the webhook's own lines may have been counted, so that other lines' mentions of it must not be.
    pub fn may_have_counted(&self, webhook: &[u8]) -> bool {
        self.webhooks.may_have_counted(webhook)
    }
}
