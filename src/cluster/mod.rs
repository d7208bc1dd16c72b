//! One watched cluster to facts.
//!
//! A [`Watch`] runs a survey (credentials, pods, the timeline's objects), one follower per kube-apiserver pod, lookups
//! for troubles, and scrapes. All of them fold what they learn into one [`State`] under a lock, so that whenever it is
//! read, counts and cursors agree. Everything that a watched cluster sends is untrusted.

mod access;
mod connection;
mod follow;
mod gate;
mod health;
mod kubeconfig;
mod lookups;
mod objects;
mod pass;
mod pods;
mod scrape;
mod survey;
mod wire;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

pub use self::access::{KUBECONFIG_LABEL, Owner, Target};
pub use self::connection::{Connection, Fault, client, escaped};
pub use self::gate::Gate;
pub use self::health::Health;
use crate::analysis::Analysis;
use crate::api::{Duration, Time};
use access::Access;

/// What all watches of one program share.
#[derive(Debug)]
pub struct Surroundings {
    /// The cluster that the program itself has credentials for.
    pub home: Connection,
    pub home_namespace: String,
    /// How often a calm cluster's pods are listed. Every other interval is a multiple or a fraction of it.
    pub poll_interval: Duration,
    backlogs: Gate,
    scrapes: Gate,
}

impl Surroundings {
    pub fn new(home: Connection, home_namespace: String, poll_interval: Duration) -> Self {
        Self { home, home_namespace, poll_interval, backlogs: Gate::new(16), scrapes: Gate::new(4) }
    }

    /// `poll_interval` times `times` over `over`, give or take a tenth, so that a fleet does not move in step.
    fn interval(&self, times: i64, over: i64) -> std::time::Duration {
        let micros = self.poll_interval.micros().saturating_mul(times) / over;
        Duration::from_micros(micros).max(Duration::millis(100)).std().mul_f64(0.9 + 0.2 * fastrand::f64())
    }
}

#[derive(Debug)]
pub struct State {
    pub analysis: Analysis,
    pub health: Health,
    /// Bytes of log that have been read since this was last set to zero.
    pub bytes_read: u64,
    /// The name now belongs to another cluster, so nothing more is read.
    pub replaced: bool,
}

impl State {
    /// Brings the status up to `now`, and returns when time alone will next change it.
    pub fn evaluate(&mut self, now: Time) -> Option<Time> {
        let (sight, changes_at) = self.health.sight(now);
        self.analysis.evaluate(now, &sight).into_iter().chain(changes_at).min()
    }
}

#[derive(Debug)]
struct Shared {
    surroundings: Arc<Surroundings>,
    state: Mutex<State>,
    access: watch::Sender<Option<Arc<Access>>>,
    changed: Notify,
    survey_now: Notify,
    look_up_now: Notify,
    scrape_now: Notify,
    /// A follower has caught up or failed.
    followed: Notify,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and wakes whoever may have something to do now.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.announce();
        result
    }

    fn announce(&self) {
        [&self.changed, &self.look_up_now, &self.scrape_now].into_iter().for_each(Notify::notify_one);
    }

    async fn access(&self) -> Arc<Access> {
        let mut receiver = self.access.subscribe();
        loop {
            if let Some(access) = receiver.borrow_and_update().clone() {
                return access;
            }
            // The sender lives in `self`, so this cannot fail.
            receiver.changed().await.ok();
        }
    }
}

/// Watches until it is dropped.
#[derive(Debug)]
pub struct Watch {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

impl Watch {
    pub fn start(surroundings: Arc<Surroundings>, target: Target, analysis: Analysis) -> Self {
        let grace = surroundings.poll_interval.min(Duration::seconds(15));
        // A control plane that has once been seen is up, whatever its Cluster says.
        let uninitialized = target.owner.as_ref().is_some_and(|owner| !owner.initialized);
        let health = Health::new(grace, uninitialized && analysis.status().cluster_id.is_empty());
        let [changed, survey_now, look_up_now, scrape_now, followed] = Default::default();
        let state = Mutex::new(State { analysis, health, bytes_read: 0, replaced: false });
        let access = watch::Sender::new(None);
        let shared =
            Arc::new(Shared { surroundings, state, access, changed, survey_now, look_up_now, scrape_now, followed });
        let mut tasks = JoinSet::new();
        tasks.spawn(survey::run(Arc::clone(&shared), target));
        tasks.spawn(lookups::run(Arc::clone(&shared)));
        tasks.spawn(scrape::run(Arc::clone(&shared)));
        Self { shared, _tasks: tasks }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock()
    }

    /// Returns once the state may have changed since this last returned.
    pub async fn changed(&self) {
        self.shared.changed.notified().await;
    }
}
