//! How each kind of request has gone lately. The schedule and the coverage are both read off this.

use std::time::Duration;

use tokio::time::Instant;

use super::identity::Certainty;
use crate::analysis::Needs;
use crate::api::Reason;
use crate::cluster::{LastList, RequestError};
use crate::facts::Collection;

/// How often the first look asks for the pods before it goes on without them.
const FIRST_TRIES: u32 = 3;

/// Something that is asked again and again, and at most once at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// The Secret, in the management cluster.
    Credentials,
    Identity,
    Pods,
    Version,
    Follow(String),
    Milestones,
    /// Lists, and then watches.
    Collection(Collection),
    /// Asks for expected add-ons by name, where they may not be listed.
    Expected(Collection),
    Lookups,
    Scrape,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Outcome {
    #[default]
    Untried,
    Working,
    /// It still counts as working until `counts_from`, as restarts and rolling updates break every source briefly.
    Failing {
        error: RequestError,
        counts_from: Instant,
    },
}

/// How one attempt ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Done,
    /// It works, but brought less or ended sooner than it should have.
    Partly,
    /// It showed neither that it works nor that it does not.
    Inconclusive,
    Failed {
        error: RequestError,
        has_lasted: bool,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Probe {
    pub outcome: Outcome,
    /// Set while it runs.
    pub started_at: Option<Instant>,
    pub ended_at: Option<Instant>,
    /// When it was first wanted.
    pub added_at: Option<Instant>,
    /// Attempts in a row that failed, or were meant to last and did not.
    pub setbacks: u32,
    /// Something has happened that makes it worth asking before its time.
    pub hurried: bool,
    /// In the last round of lookups.
    pub requests: usize,
    /// Of a collection that could be listed and not watched.
    pub last_list: Option<LastList>,
}

impl Probe {
    pub fn is_tried(self) -> bool {
        self.outcome != Outcome::Untried
    }

    pub fn is_working(self) -> bool {
        self.outcome == Outcome::Working
    }

    /// The last attempt's.
    pub fn error(self) -> Option<RequestError> {
        if let Outcome::Failing { error, .. } = self.outcome { Some(error) } else { None }
    }

    /// An error that has outlasted its grace.
    pub fn lasting_error(self, now: Instant) -> Option<RequestError> {
        match self.outcome {
            Outcome::Failing { error, counts_from, .. } if now >= counts_from => Some(error),
            _ => None,
        }
    }

    pub fn counts_as_working(self, now: Instant) -> bool {
        self.is_tried() && self.lasting_error(now).is_none()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Credentials {
    #[default]
    Unread,
    /// The management cluster has not answered.
    Unanswered(String),
    /// The Secret is missing or of no use.
    Unusable(Reason, String),
    /// The report is not to be read at all.
    Refused(Reason, String),
    Usable,
}

#[derive(Debug)]
pub struct Health {
    pub credentials: Credentials,
    pub certainty: Certainty,
    /// The pods are in the management cluster, so they can be read while the cluster's API cannot.
    pub is_hosted: bool,
    /// Cluster API has yet to bring up the control plane.
    pub is_provisioning: bool,
    /// When the first look began, until every source has been tried. A cluster that is back gets another.
    pub looking_since: Option<Instant>,
    /// How long a source that has worked may fail before that counts.
    pub grace: Duration,
    probes: Vec<(Task, Probe)>,
}

impl Health {
    pub fn new(grace: Duration, now: Instant) -> Self {
        Self {
            credentials: Credentials::Unread,
            certainty: Certainty::Sure,
            is_hosted: false,
            is_provisioning: false,
            looking_since: Some(now),
            grace,
            probes: Vec::new(),
        }
    }

    pub fn probes(&self) -> impl Iterator<Item = (&Task, Probe)> {
        self.probes.iter().map(|(task, probe)| (task, *probe))
    }

    pub fn probe(&self, task: &Task) -> Probe {
        self.probes().find(|(known, _)| *known == task).map_or_default(|(_, probe)| probe)
    }

    pub fn entry(&mut self, task: &Task, now: Instant) -> &mut Probe {
        let at = self.probes.binary_search_by(|(known, _)| known.cmp(task)).unwrap_or_else(|at| {
            self.probes.reserve_exact(1);
            self.probes.insert(at, (task.clone(), Probe { added_at: Some(now), ..Probe::default() }));
            at
        });
        &mut self.probes[at].1
    }

    fn known(&mut self, task: &Task) -> Option<&mut Probe> {
        self.probes.iter_mut().find(|(known, _)| known == task).map(|(_, probe)| probe)
    }

    pub fn forget(&mut self, task: &Task) {
        self.probes.retain(|(known, _)| known != task);
    }

    pub fn api_answers(&self) -> bool {
        self.probe(&Task::Identity).is_working()
    }

    /// Each pod's.
    pub fn logs(&self) -> impl Iterator<Item = (&str, Probe)> {
        self.probes()
            .filter_map(|(task, probe)| if let Task::Follow(pod) = task { Some((pod.as_str(), probe)) } else { None })
    }

    pub fn hurry(&mut self, task: &Task) {
        if let Some(probe) = self.known(task) {
            probe.hurried = true;
        }
    }

    /// What kept failing may work now.
    pub fn retry_failed(&mut self) {
        for (_, probe) in self.probes.iter_mut().filter(|(_, probe)| probe.error().is_some()) {
            probe.hurried = true;
            probe.setbacks = 0;
        }
    }

    /// Every task has been stopped, and those that were running are to begin again at once.
    pub fn interrupt(&mut self) {
        for (_, probe) in &mut self.probes {
            if probe.started_at.take().is_some() {
                probe.ended_at = None;
            }
        }
    }

    /// All that was known of the cluster's sources is out of date.
    pub fn look_again(&mut self, now: Instant) {
        self.probes.retain(|(task, _)| matches!(task, Task::Credentials | Task::Identity));
        self.looking_since = Some(now);
    }

    pub fn begin(&mut self, task: &Task, now: Instant) {
        let probe = self.entry(task, now);
        probe.started_at = Some(now);
        probe.hurried = false;
    }

    /// A follow has caught up, or a list has ended, and the task goes on.
    pub fn see_working(&mut self, task: &Task) {
        if let Some(probe) = self.known(task) {
            probe.outcome = Outcome::Working;
        }
    }

    pub fn end(&mut self, task: &Task, ending: Ending, now: Instant) {
        // A replica that joins takes a moment to start its container.
        let is_joining = matches!(task, Task::Follow(_))
            && self.looking_since.is_none()
            && self.logs().any(|(_, log)| log.is_working());
        let grace = if self.probe(task).is_tried() || is_joining { self.grace } else { Duration::ZERO };
        let probe = self.entry(task, now);
        probe.started_at = None;
        probe.ended_at = Some(now);
        probe.setbacks = match ending {
            Ending::Done => 0,
            Ending::Failed { has_lasted: true, .. } if probe.is_working() => 1,
            _ => probe.setbacks.saturating_add(1),
        };
        probe.outcome = match (ending, probe.outcome) {
            (Ending::Done | Ending::Partly, _) => Outcome::Working,
            (Ending::Inconclusive, outcome) => outcome,
            (Ending::Failed { error, .. }, Outcome::Failing { counts_from, .. }) => {
                Outcome::Failing { error, counts_from }
            }
            (Ending::Failed { error, .. }, _) => Outcome::Failing { error, counts_from: now + grace },
        };
        let is_new = probe.setbacks <= 2;
        match ending {
            // The Secret may have been rewritten.
            Ending::Failed { error: RequestError::Unauthorized, .. } => self.hurry(&Task::Credentials),
            Ending::Failed { error: RequestError::Forbidden, .. } if is_new => self.hurry(&Task::Credentials),
            // The whole API may be down.
            Ending::Failed { error, .. } if error.is_silence() && is_new && *task != Task::Identity => {
                self.hurry(&Task::Identity);
            }
            _ => {}
        }
    }

    /// Whether the pods have been listed, and each one's backlog read or found unreadable.
    pub fn are_backlogs_read(&self) -> bool {
        let pods = self.probe(&Task::Pods);
        // A kube-apiserver that has just started cannot list from its watch cache yet.
        let is_worth_retrying = pods.error().is_some_and(|error| !error.is_denial()) && pods.setbacks < FIRST_TRIES;
        pods.is_tried() && !is_worth_retrying && self.logs().all(|(_, log)| log.is_tried())
    }

    pub fn has_all_logs(&self, now: Instant) -> bool {
        self.logs().next().is_some() && self.logs().all(|(_, log)| log.lasting_error(now).is_none())
    }

    /// The tasks that answer what the timeline `needs`.
    pub fn object_tasks(&self, needs: &Needs, now: Instant) -> Vec<Task> {
        let mut tasks = Vec::new();
        if !needs.milestones.is_empty() {
            tasks.push(Task::Milestones);
        }
        for collection in Collection::ALL.into_iter().filter(|&it| needs.wants(it, self.has_all_logs(now))) {
            tasks.push(Task::Collection(collection));
            let may_not_list = self.probe(&Task::Collection(collection)).error() == Some(RequestError::Forbidden);
            if may_not_list && collection != Collection::ApiGroups && needs.expected_in(collection).next().is_some() {
                tasks.push(Task::Expected(collection));
            }
        }
        tasks
    }

    /// Whether the first look has nothing left to wait for.
    pub fn has_tried_everything(&self, needs: &Needs, now: Instant) -> bool {
        let identity = self.probe(&Task::Identity);
        match (&self.credentials, self.certainty) {
            (Credentials::Unusable(..) | Credentials::Refused(..), _) | (_, Certainty::TwoClusters) => true,
            (Credentials::Unread | Credentials::Unanswered(_), _) => false,
            (_, Certainty::Doubtful) => identity.lasting_error(now).is_some(),
            _ if identity.lasting_error(now).is_some() => !self.is_hosted || self.are_backlogs_read(),
            _ => {
                let has_witness = self.logs().any(|(_, log)| log.is_working()) || self.probe(&Task::Scrape).is_tried();
                let has_objects = self.object_tasks(needs, now).iter().all(|task| self.probe(task).is_tried());
                self.are_backlogs_read() && has_witness && has_objects && self.probe(&Task::Version).is_tried()
            }
        }
    }
}
