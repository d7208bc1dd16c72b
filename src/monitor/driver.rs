//! The loop: plan, start what is due, and take in what comes back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration as Wait;

use tokio::time::{Instant, sleep_until};
use tracing::debug;

use super::coverage::coverage;
use super::health::{Credentials, Health, Task};
use super::identity::{Certainty, IdentityCheck, Verdict};
use super::replicas::Replicas;
use super::requests::{Event, Requests, Response};
use super::schedule::Schedule;
use super::timing::Timing;
use super::work::{Order, work};
use crate::analysis::{Analysis, Needs};
use crate::api::{Duration, MilestoneName, Reason, Status, Time};
use crate::cluster::pods::Pod;
use crate::cluster::{Access, CollectionEnd, Environment, FollowEnd, NoAccess, RequestError, Target, Update};
use crate::facts::{Collection, Coverage, Identity, Input, LogEvent, Observation};

/// A source that has worked gets this long to come back, or the poll interval if that is shorter.
const GRACE: Duration = Duration::seconds(15);
const MIB: u64 = 1024 * 1024;

/// It reads its cluster only while one of its `async` methods is being awaited.
pub struct Monitor {
    environment: Arc<Environment>,
    target: Target,
    analysis: Analysis,
    needs: Needs,
    coverage: Coverage,
    health: Health,
    schedule: Schedule,
    requests: Requests,
    access: Option<Arc<Access>>,
    identity: IdentityCheck,
    replicas: Replicas,
    /// For each collection, the expected add-on that was last asked for by name.
    last_asked: BTreeMap<Collection, String>,
    /// Since when the API has given no answer.
    silent_since: Option<Time>,
    log_bytes: u64,
    timing: Timing,
    /// Whether the status may differ from the last evaluation's.
    has_changed: bool,
}

impl Monitor {
    pub fn new(environment: Arc<Environment>, target: Target, analysis: Analysis) -> Self {
        Self::with_schedule(environment, target, analysis, false)
    }

    pub(super) fn with_schedule(
        environment: Arc<Environment>,
        target: Target,
        analysis: Analysis,
        is_one_shot: bool,
    ) -> Self {
        let now = Instant::now();
        let mut monitor = Self {
            health: Health::new(environment.poll_interval.min(GRACE).std(), now),
            schedule: Schedule::new(environment.poll_interval.std(), 0.9 + 0.2 * fastrand::f64(), is_one_shot),
            requests: Requests::new(),
            needs: Needs::default(),
            coverage: Coverage::default(),
            access: None,
            identity: IdentityCheck::default(),
            replicas: Replicas::default(),
            last_asked: BTreeMap::new(),
            silent_since: None,
            log_bytes: 0,
            has_changed: false,
            timing: Timing::new(now, analysis.has_been_judged()),
            environment,
            target,
            analysis,
        };
        monitor.tell_of_target();
        monitor.disconnect(monitor.credentials_at_first());
        monitor
    }

    /// Takes a changed spec or Cluster. The reading goes on, unless the cluster is now reached in another way.
    pub fn retarget(&mut self, target: Target) {
        if target == self.target {
            return;
        }
        let refusal = |target: &Target| target.refusal(&self.environment.home_namespace);
        let reconnects = !target.is_reached_like(&self.target) || refusal(&target) != refusal(&self.target);
        let old = std::mem::replace(&mut self.target, target);
        self.tell_of_target();
        if reconnects {
            self.disconnect(self.credentials_at_first());
            self.health.forget(&Task::Credentials);
        }
        if (&old.owner, old.owner_unknown) != (&self.target.owner, self.target.owner_unknown) {
            self.health.hurry(&Task::Credentials);
        }
        if old.spec.expected_addons != self.target.spec.expected_addons {
            // They are listed again, as the earlier lists were not matched against the new names.
            for collection in [Collection::Namespaces, Collection::Services, Collection::ApiGroups] {
                self.stop(&Task::Collection(collection));
            }
        }
        self.replan();
    }

    /// Reads the cluster until its status may have changed.
    pub async fn changed(&mut self) {
        while !self.has_changed {
            self.step().await;
        }
    }

    /// Reads the cluster while `work` is under way.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return result,
                () = self.step() => {}
            }
        }
    }

    /// The findings as of now, unless an answer that is on its way might overturn them.
    pub fn evaluate(&mut self) -> Option<Status> {
        self.replan();
        self.has_changed = false;
        let now = Instant::now();
        if let Some(until) = self.timing.too_early_until(&self.coverage, &self.health, &self.needs, now) {
            self.timing.wake_by(until);
            return None;
        }
        let time = self.environment.now();
        self.analysis.apply(Input::Coverage(&self.coverage));
        let (status, needs) = self.analysis.evaluate(time);
        self.timing.evaluated(needs.next_change.map(|next| now + (next - time).min(Duration::HOUR).std()));
        self.needs = needs;
        self.has_changed = self.plan(now);
        Some(status)
    }

    pub fn checkpoint(&mut self) -> std::io::Result<String> {
        self.analysis.checkpoint(self.environment.now())
    }

    /// See [`Analysis::fingerprint`].
    pub fn fingerprint(&self) -> u64 {
        self.analysis.fingerprint()
    }

    /// How much log has been read since the start.
    pub fn log_bytes(&self) -> u64 {
        self.log_bytes
    }

    /// Whether some source, a log's backlog included, has yet to be tried.
    pub fn is_taking_first_look(&self) -> bool {
        self.health.looking_since.is_some()
    }

    pub fn has_answer_from_api(&self) -> bool {
        self.health.api_answers()
    }

    /// Whether every source has been tried, and every question answered or given up on.
    pub(super) fn has_heard_everything(&self) -> bool {
        let lookups_are_done = !self.needs.lookups.has_new || self.health.probe(&Task::Lookups).setbacks > 2;
        let api_answers = self.has_answer_from_api() && self.identity.certainty() == Certainty::Sure;
        !self.is_taking_first_look()
            && (!api_answers || self.health.probe(&Task::Scrape).is_tried() && lookups_are_done)
    }

    pub(super) fn has_undecided(&self) -> bool {
        self.needs.lookups.has_undecided && self.coverage.is_observed()
    }

    /// Nothing is lost if this is cancelled.
    async fn step(&mut self) {
        let wake_at = self.timing.wake_at();
        tokio::select! {
            event = self.requests.next() => match event {
                Event::Update(update) => self.take_update(update),
                Event::Ended(task, response) => {
                    self.take_response(&task, *response);
                    self.replan();
                }
            },
            () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => self.replan(),
        }
    }

    fn replan(&mut self) {
        self.needs = self.analysis.needs(self.environment.now());
        self.plan(Instant::now());
        self.has_changed = true;
    }

    /// Starts and stops what the schedule says, and returns whether the coverage has changed.
    fn plan(&mut self, now: Instant) -> bool {
        // A control plane that has once been seen is up, whatever its Cluster says.
        let is_uninitialized = self.target.owner.as_ref().is_some_and(|owner| !owner.initialized);
        self.health.is_provisioning = is_uninitialized && self.analysis.cluster_id().is_empty();
        self.health.certainty = self.identity.certainty();
        if self.health.looking_since.is_some() && self.health.has_tried_everything(&self.needs, now) {
            self.health.looking_since = None;
        }
        let sent = self.access.as_ref().map_or_default(|access| access.cluster.recent_requests());
        let plan = self.schedule.plan(&self.health, &self.needs, &sent, now);
        for task in &plan.stop {
            self.stop(task);
        }
        for (task, allowance) in &plan.start {
            self.start(task.clone(), *allowance, now);
        }
        self.timing.planned(&plan, &self.health, now);
        let new = coverage(&self.health, &self.needs, now);
        if new.reason != self.coverage.reason {
            debug!(reason = %new.reason, "{}", new.message);
        }
        std::mem::replace(&mut self.coverage, new) != self.coverage
    }

    fn start(&mut self, task: Task, allowance: usize, now: Instant) {
        let last_asked = if let Task::Expected(collection) = &task { self.last_asked.get(collection) } else { None };
        let order = Order {
            environment: &self.environment,
            target: &self.target,
            access: self.access.as_ref(),
            analysis: &self.analysis,
            needs: &self.needs,
            replicas: &self.replicas,
            updates: self.requests.updates(),
            allowance,
            last_asked: last_asked.map_or("", String::as_str),
            health: &self.health,
        };
        if let Some(work) = work(&task, order) {
            self.health.begin(&task, now);
            self.requests.start(task, work);
        }
    }

    fn stop(&mut self, task: &Task) {
        self.requests.stop(task);
        self.health.forget(task);
    }

    /// What they have not told yet is read again, from the analysis's own cursors.
    fn interrupt(&mut self) {
        self.requests = Requests::new();
        self.health.interrupt();
    }

    fn look_again(&mut self) {
        self.interrupt();
        self.health.look_again(Instant::now());
    }

    fn disconnect(&mut self, credentials: Credentials) {
        self.look_again();
        self.health.forget(&Task::Identity);
        self.health.credentials = credentials;
        self.access = None;
        self.silent_since = None;
    }

    fn credentials_at_first(&self) -> Credentials {
        let refusal = self.target.refusal(&self.environment.home_namespace);
        refusal.map_or(Credentials::Unread, |(reason, message)| Credentials::Refused(reason, message))
    }

    fn observe(&mut self, observation: &Observation) {
        self.analysis.apply(Input::Observation(observation));
    }

    fn tell_of_target(&mut self) {
        self.analysis.set_spec(self.target.spec.clone(), self.target.generation);
        if let Some(created) = self.target.owner.as_ref().and_then(|owner| owner.created) {
            self.observe(&Observation::Reached(MilestoneName::ClusterCreated, created));
        }
    }

    fn take_update(&mut self, update: Update) {
        let now = Instant::now();
        let mut is_news = true;
        match update {
            Update::Lines(lines) => {
                let mebibytes = self.log_bytes / MIB;
                self.log_bytes += lines.bytes();
                is_news = lines.tell(|input| self.analysis.apply(input)) || self.log_bytes / MIB > mebibytes;
                if self.log_bytes > MIB {
                    self.timing.see_large_backlog(now);
                }
            }
            Update::CaughtUp(pod) => self.health.see_working(&Task::Follow(pod.into())),
            Update::Listed(collection) => self.health.see_working(&Task::Collection(collection)),
            Update::Identity(identity) => self.take_identity(identity),
            Update::Observed(found) => found.iter().for_each(|observation| self.observe(observation)),
        }
        if is_news {
            self.timing.wake_for_news(now);
        }
    }

    fn take_response(&mut self, task: &Task, response: Response) {
        let now = Instant::now();
        let before = self.health.probe(task);
        let ran_for = before.started_at.map_or_default(|started| now - started);
        self.health.end(task, response.ending(self.schedule.has_lasted(ran_for)), now);
        match response {
            Response::Credentials(result) => self.take_credentials(result),
            Response::Identity(result) => {
                self.tell_of_silence(result.as_ref().err().copied(), ran_for);
                if result.is_ok() && before.lasting_error(now).is_some() {
                    // Its silence must not be taken for calm, and an open follow may be to a process that has gone.
                    self.look_again();
                } else if result.is_ok() && before.error().is_some() {
                    self.health.retry_failed();
                }
                if let Ok(Some(identity)) = result {
                    self.take_identity(identity);
                }
            }
            Response::Pods(Ok(pods), location) => {
                self.replicas.location = location;
                self.take_pods(&pods, now);
            }
            Response::Followed(end, reading) => {
                if let Task::Follow(pod) = task {
                    self.replicas.see_end(pod, end, reading, now);
                }
                if before.is_working() && end != Ok(FollowEnd::Unsettled) {
                    self.health.hurry(&Task::Identity);
                }
                self.tell_of_gone_pods(now);
            }
            Response::Collection(end) => {
                self.health.entry(task, now).last_list =
                    if let Ok(CollectionEnd::ListedOnly(list)) = end { Some(list) } else { None };
            }
            Response::Objects(read) => {
                if let (
                    Task::Expected(collection),
                    Some(Observation::Missing(name) | Observation::Hidden(name) | Observation::Created(_, name, _)),
                ) = (task, read.found.last())
                {
                    self.last_asked.insert(*collection, name.clone());
                }
                read.found.iter().for_each(|observation| self.observe(observation));
            }
            Response::Lookups(round) => {
                self.health.entry(task, now).requests = round.requests;
                round.answers.iter().for_each(|observation| self.observe(observation));
            }
            Response::Scrape(Ok((scrape, began_at))) => {
                self.analysis.apply(Input::Scrape { scrape: &scrape, began_at })
            }
            Response::Pods(Err(_), _) | Response::Scrape(Err(_)) => {}
        }
    }

    fn take_credentials(&mut self, result: Result<Arc<Access>, NoAccess>) {
        match (result, &self.access) {
            (Ok(new), Some(old)) if Arc::ptr_eq(&new, old) => {}
            (Ok(new), Some(old)) if new.server == old.server => {
                self.interrupt();
                self.health.retry_failed();
                self.access = Some(new);
            }
            (Ok(new), old) => {
                if old.is_some() {
                    self.identity = IdentityCheck::default();
                }
                self.disconnect(Credentials::Usable);
                self.health.is_hosted = new.is_hosted;
                self.access = Some(new);
            }
            (Err(NoAccess::Unanswered(message)), _) => {
                if matches!(self.health.credentials, Credentials::Unread | Credentials::Unanswered(_)) {
                    self.health.credentials = Credentials::Unanswered(message);
                }
            }
            (Err(NoAccess::NoSecret(message)), _) => {
                let reason = if self.health.is_provisioning {
                    Reason::WaitingForControlPlane
                } else {
                    Reason::KubeconfigInvalid
                };
                self.disconnect(Credentials::Unusable(reason, message));
            }
            (Err(NoAccess::Blocked(reason, message)), _) => self.disconnect(Credentials::Unusable(reason, message)),
        }
    }

    /// `error` is that of a request for the cluster's identity, which `took` so long.
    fn tell_of_silence(&mut self, error: Option<RequestError>, took: Wait) {
        let now = self.environment.now();
        match error {
            Some(error) if error.is_silence() => {
                let since = *self.silent_since.get_or_insert(now - Duration::from(took));
                if (now - since).std() >= self.health.grace {
                    self.observe(&Observation::Silent { since });
                }
            }
            Some(error) if !error.is_rebuff() => {}
            _ => {
                self.silent_since = None;
                self.observe(&Observation::Answered { at: now });
            }
        }
    }

    fn take_identity(&mut self, identity: Identity) {
        let was_sure = self.identity.certainty() == Certainty::Sure;
        let verdict = self.identity.see(&identity.uid, self.analysis.cluster_id());
        if verdict == Verdict::Replaced {
            debug!(uid = identity.uid, "another cluster has taken its place");
            self.analysis = Analysis::default();
            self.replicas = Replicas::default();
            // The other cluster's verdicts must not stand meanwhile.
            self.timing.want_conditions_at_once();
            self.tell_of_target();
            self.observe(&Observation::Answered { at: self.environment.now() });
        }
        if was_sure != (verdict != Verdict::Undecided) {
            self.look_again();
        }
        if verdict != Verdict::Undecided {
            self.observe(&Observation::Identity(identity));
        }
    }

    fn take_pods(&mut self, pods: &[Pod], now: Instant) {
        self.replicas.see_list(pods);
        // The first logs to be found may have a backlog, and judgements wait for that as in a first look.
        if self.health.logs().next().is_none() && !pods.is_empty() {
            self.health.looking_since.get_or_insert(now);
        }
        // They went while the operator was not running.
        let unknown = self.analysis.present_pods().filter(|pod| self.replicas.get(pod).is_none());
        for pod in unknown.map(str::to_owned).collect::<Vec<_>>() {
            self.analysis.apply(Input::Log { pod: &pod, event: &LogEvent::Gone { read_to_end: false } });
        }
        for pod in pods.iter().filter(|pod| self.replicas.get(&pod.name).is_some()) {
            self.health.entry(&Task::Follow(pod.name.clone()), now);
            self.analysis.apply(Input::Log { pod: &pod.name, event: &LogEvent::Listed(pod.termination.clone()) });
            if let Some(time) = pod.started_at {
                self.analysis.apply(Input::Observation(&Observation::Reached(MilestoneName::Started, time)));
            }
        }
        self.tell_of_gone_pods(now);
    }

    fn tell_of_gone_pods(&mut self, now: Instant) {
        let is_followed = |pod: &str| self.health.probe(&Task::Follow(pod.into())).started_at.is_some();
        for (pod, event) in self.replicas.take_gone(is_followed, now) {
            self.analysis.apply(Input::Log { pod: &pod, event: &event });
            self.health.forget(&Task::Follow(pod));
        }
    }
}
