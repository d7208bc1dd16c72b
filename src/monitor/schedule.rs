//! What to ask next, from the analysis's needs and from how requests have gone. It is pure.
//!
//! The intervals are those of the default `--poll-interval`, and scale with it.

use std::time::Duration;

use tokio::time::Instant;

use super::health::{Credentials, Health, Probe, Task};
use super::identity::Certainty;
use crate::analysis::{Needs, ScrapeNeed, Stage};
use crate::cluster::{RequestError, lookups};

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const MINUTE: Duration = seconds(60);
/// For a task that is hurried, and the first retry of one that failed.
const PROMPTLY: Duration = seconds(1);
const AT_ONCE: Duration = Duration::from_millis(50);

const CREDENTIALS: Duration = seconds(300);
const CREDENTIALS_AWAITED: Duration = seconds(3);
const CREDENTIALS_SUSPECTED: Duration = seconds(20);
/// The cluster's identity, and with it the pods.
const SURVEY: Duration = MINUTE;
const SURVEY_EVENTFUL: Duration = seconds(10);
const SURVEY_FOR_FIRST_POD: Duration = seconds(4);
const SURVEY_WITHOUT_PODS: Duration = seconds(30);
const SURVEY_FOR_EXIT_REASON: Duration = seconds(5);
const IDENTITY_IN_DOUBT: Duration = Duration::from_millis(250);
const IDENTITY_OF_TWO_CLUSTERS: Duration = seconds(10);
const VERSION: Duration = seconds(300);
/// Objects carry their own times, so a slow poll costs no precision.
const OBJECTS: Duration = seconds(15);
const OBJECTS_SPARING: Duration = MINUTE;
/// Where a list of Nodes or add-ons has to stand in for a watch, it is repeated no faster than this, up to the longest pause.
const LISTED_BYTES_A_MINUTE: f64 = 2. * 1024. * 1024.;
const LONGEST_LIST_PAUSE: Duration = seconds(300);
const SCRAPE: Duration = seconds(300);
const SCRAPE_EVENTFUL: Duration = seconds(30);
const SCRAPE_SPARING: Duration = MINUTE;
const SCRAPE_FOR_BASELINE: Duration = seconds(5);
const SCRAPE_ONE_SHOT: Duration = seconds(2);

const LONGEST_RETRY_OF_VITAL: Duration = seconds(10);
const LONGEST_RETRY_OF_PROVISIONING: Duration = seconds(3);
const LONGEST_RETRY: Duration = seconds(30);
const LONGEST_RETRY_OF_TOO_LARGE: Duration = seconds(600);
/// A follow or a watch that ends sooner has had a setback.
const LASTING: Duration = seconds(10);
/// The log answers most questions better, so its backlog goes first, for up to this long. This does not scale.
const BACKLOG_FIRST: Duration = seconds(20);
/// Retries of logs alone can use up a budget, and a fault must be able to end all the same.
const LONGEST_WAIT_FOR_ROOM: Duration = seconds(120);
/// Expected add-ons that are asked for by name in one round, after the first.
const NAMES_AT_ONCE: usize = 2;

/// What a cluster may be asked.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Budget {
    /// The rest of the load table's limit is left for what keeps the logs flowing, which never waits.
    requests_a_minute: usize,
    /// A round of lookups is followed by this much pause for each request in it.
    pause_per_lookup: Duration,
}

const USUAL: Budget = Budget { requests_a_minute: 105, pause_per_lookup: Duration::from_millis(1500) };
const BOOTSTRAPPING: Budget = Budget { requests_a_minute: 45, pause_per_lookup: seconds(3) };
/// For a cluster that turns requests away, or is stuck past its deadline.
const SPARING: Budget = Budget { requests_a_minute: 16, pause_per_lookup: seconds(12) };

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// `--poll-interval` in minutes.
    scale: f64,
    /// Each cluster has its own, a tenth either side of 1, so that a fleet does not move in step.
    stagger: f64,
    /// Somebody is waiting for one report, so there is no budget.
    is_one_shot: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// Each with the requests that it may make, if it can make few or many.
    pub start: Vec<(Task, usize)>,
    pub stop: Vec<Task>,
    pub wake_at: Option<Instant>,
    /// When the next round of lookups begins, if one is wanted.
    pub lookups_at: Option<Instant>,
}

struct Planner<'a> {
    schedule: Schedule,
    health: &'a Health,
    needs: &'a Needs,
    budget: Budget,
    now: Instant,
}

impl Schedule {
    pub fn new(poll_interval: Duration, stagger: f64, is_one_shot: bool) -> Self {
        Self { scale: poll_interval.as_secs_f64() / MINUTE.as_secs_f64(), stagger, is_one_shot }
    }

    fn scaled(self, interval: Duration) -> Duration {
        interval.mul_f64(self.scale * self.stagger).max(AT_ONCE)
    }

    pub fn has_lasted(self, ran_for: Duration) -> bool {
        ran_for >= self.scaled(LASTING)
    }

    /// `sent` are the times of the cluster's recent requests, oldest first.
    pub fn plan(self, health: &Health, needs: &Needs, sent: &[Instant], now: Instant) -> Plan {
        let planner = Planner { schedule: self, health, needs, budget: budget(health, needs), now };
        let window = MINUTE.mul_f64(self.scale.min(1.));
        let mut sent: Vec<Instant> = sent.iter().copied().filter(|&at| now < at + window).collect();
        let objects = health.object_tasks(needs, now);
        let is_obsolete = |(task, probe): &(&Task, Probe)| match task {
            Task::Milestones | Task::Collection(_) | Task::Expected(_) => !objects.contains(task),
            // Its refusal would keep the budget sparing for ever.
            Task::Lookups => needs.lookups.questions.is_empty() && probe.error().is_some(),
            _ => false,
        };
        let mut plan = Plan::default();
        plan.stop.extend(health.probes().filter(is_obsolete).map(|(task, _)| task.clone()));
        for task in planner.wanted(&objects) {
            let probe = health.probe(&task);
            let Some(mut due) = planner.due(&task, probe).filter(|_| probe.started_at.is_none()) else { continue };
            let (cost, limit) = (fewest_requests(&task), planner.limit(&task, probe));
            if let Some(excess) = (sent.len() + cost).checked_sub(limit.saturating_add(1)) {
                let has_room_at = due.max(sent[excess] + window);
                let ends_faults = matches!(task, Task::Lookups | Task::Scrape);
                due = if ends_faults { has_room_at.min(due + self.scaled(LONGEST_WAIT_FOR_ROOM)) } else { has_room_at };
            }
            if task == Task::Lookups {
                plan.lookups_at = Some(due);
            }
            if due > now {
                plan.wake_at = plan.wake_at.into_iter().chain([due]).min();
            } else if !planner.waits_in_line(&task, &plan) {
                let allowance = planner.allowance(&task, probe, sent.len());
                sent.extend(std::iter::repeat_n(now, cost));
                plan.start.push((task, allowance));
            }
        }
        let backlog_ends = health.looking_since.map(|since| since + BACKLOG_FIRST).filter(|&at| at > now);
        plan.wake_at = plan.wake_at.into_iter().chain(backlog_ends).min();
        plan
    }
}

fn budget(health: &Health, needs: &Needs) -> Budget {
    // A kube-apiserver that has just started refuses everyone, so one refusal is not believed.
    let is_turned_away = |(task, probe): (&Task, Probe)| {
        let has_other_way = matches!(task, Task::Collection(it) if health.probe(&Task::Expected(*it)).is_working());
        probe.error().is_some_and(RequestError::is_rebuff) && probe.setbacks > 1 && !has_other_way
    };
    match needs.stage {
        Stage::Overdue => SPARING,
        _ if health.probes().any(is_turned_away) => SPARING,
        Stage::Bootstrapping => BOOTSTRAPPING,
        Stage::Settling | Stage::Established => USUAL,
    }
}

fn fewest_requests(task: &Task) -> usize {
    match task {
        Task::Credentials => 0,
        Task::Lookups => lookups::FEWEST_REQUESTS,
        Task::Milestones | Task::Collection(_) | Task::Expected(_) => 2,
        _ => 1,
    }
}

impl Planner<'_> {
    /// In order of urgency.
    fn wanted(&self, objects: &[Task]) -> Vec<Task> {
        let health = self.health;
        let mut tasks = match health.credentials {
            Credentials::Refused(..) => return Vec::new(),
            Credentials::Usable => vec![Task::Credentials, Task::Identity],
            _ => return vec![Task::Credentials],
        };
        if health.certainty != Certainty::Sure || !(health.api_answers() || health.is_hosted) {
            return tasks;
        }
        // Follows keep their connections, so a version that was asked for after them would need one of its own.
        tasks.extend(health.api_answers().then_some(Task::Version));
        tasks.push(Task::Pods);
        tasks.extend(health.logs().map(|(pod, _)| Task::Follow(pod.into())));
        if !health.api_answers() {
            return tasks;
        }
        if health.are_backlogs_read() || health.looking_since.is_none_or(|since| self.now >= since + BACKLOG_FIRST) {
            tasks.extend((!self.needs.lookups.questions.is_empty()).then_some(Task::Lookups));
            tasks.push(Task::Scrape);
            tasks.extend_from_slice(objects);
        }
        tasks
    }

    /// Short requests go one after the other, so that they share a connection.
    fn waits_in_line(&self, task: &Task, plan: &Plan) -> bool {
        let line = |task: &Task| match task {
            Task::Identity | Task::Pods | Task::Version => Some(0),
            Task::Milestones | Task::Collection(_) | Task::Expected(_) => Some(1),
            _ => None,
        };
        let is_asking = |other: &Task, probe: Probe| {
            probe.started_at.is_some() && !(matches!(other, Task::Collection(_)) && probe.is_working())
        };
        let running = self.health.probes().filter(|(other, probe)| is_asking(other, *probe)).map(|(other, _)| other);
        line(task).is_some()
            && running.chain(plan.start.iter().map(|(other, _)| other)).any(|other| line(other) == line(task))
    }

    /// How many requests the last minute may have had, with this task's, for it to begin.
    fn limit(&self, task: &Task, probe: Probe) -> usize {
        match task {
            _ if self.schedule.is_one_shot => usize::MAX,
            Task::Credentials | Task::Identity | Task::Pods | Task::Follow(_) => usize::MAX,
            Task::Lookups if self.needs.lookups.has_new && probe.error().is_none() => USUAL.requests_a_minute,
            // The first look waits for these.
            _ if !probe.is_tried() => usize::MAX,
            _ => self.budget.requests_a_minute,
        }
    }

    fn allowance(&self, task: &Task, probe: Probe, sent: usize) -> usize {
        match task {
            Task::Expected(_) if self.schedule.is_one_shot => usize::MAX,
            Task::Expected(_) if probe.is_tried() => NAMES_AT_ONCE,
            Task::Expected(_) => BOOTSTRAPPING.requests_a_minute.saturating_sub(sent).max(NAMES_AT_ONCE),
            _ => self.limit(task, probe).saturating_sub(sent).max(fewest_requests(task)),
        }
    }

    fn due(&self, task: &Task, probe: Probe) -> Option<Instant> {
        let surveyed_at = self.health.probe(&Task::Identity).ended_at;
        let Some(ended_at) = probe.ended_at else { return Some(self.now) };
        let pause = match (task, probe.error()) {
            (Task::Follow(_), _) if probe.hurried => return Some(self.now),
            (Task::Identity, _) if self.health.certainty == Certainty::Doubtful && probe.setbacks == 0 => {
                IDENTITY_IN_DOUBT
            }
            _ if probe.hurried => PROMPTLY,
            (_, Some(error)) if *task != Task::Credentials => self.pause_after_failure(task, probe, error)?,
            // These two follow the identity, on its connection.
            (Task::Pods, _) => return surveyed_at.filter(|&at| at > ended_at),
            (Task::Version, _) => return surveyed_at.filter(|&at| at > ended_at + self.schedule.scaled(VERSION)),
            _ => self.pause(task, probe)?,
        };
        Some(ended_at + self.schedule.scaled(pause))
    }

    /// `None` if it is not to be asked again.
    fn pause(&self, task: &Task, probe: Probe) -> Option<Duration> {
        let (needs, is_sparing) = (self.needs, self.budget == SPARING);
        let objects = if is_sparing { OBJECTS_SPARING } else { OBJECTS };
        Some(match task {
            Task::Credentials => self.credentials_pause(probe),
            // It has answered without kube-system, which a new cluster is about to create.
            Task::Identity if probe.setbacks > 0 => backed_off(PROMPTLY, 3, probe.setbacks, self.survey_pause()),
            Task::Identity | Task::Pods => self.survey_pause(),
            Task::Version => VERSION,
            Task::Follow(_) => backed_off(AT_ONCE, 2, probe.setbacks + 1, self.longest_vital_retry()),
            // What an old cluster lacks by now, it will go on lacking.
            Task::Milestones if needs.stage == Stage::Established => return None,
            Task::Milestones if needs.stage != Stage::Bootstrapping => OBJECTS_SPARING,
            Task::Milestones | Task::Expected(_) => objects,
            Task::Collection(_) => match probe.last_list {
                Some(list) => {
                    let between_lists = MINUTE.mul_f64(list.bytes as f64 / LISTED_BYTES_A_MINUTE);
                    between_lists.min(LONGEST_LIST_PAUSE).saturating_sub(list.age).max(objects)
                }
                None => backed_off(PROMPTLY, 4, probe.setbacks + 1, OBJECTS_SPARING),
            },
            Task::Lookups if needs.lookups.has_new => AT_ONCE,
            Task::Lookups => needs.lookups.interval.std().max(self.budget.pause_per_lookup * probe.requests as u32),
            Task::Scrape => match needs.scrape {
                _ if self.schedule.is_one_shot => SCRAPE_ONE_SHOT,
                ScrapeNeed::Baseline => SCRAPE_FOR_BASELINE,
                ScrapeNeed::Routine if self.health.has_all_logs(self.now) => SCRAPE,
                _ if is_sparing => SCRAPE_SPARING,
                _ => SCRAPE_EVENTFUL,
            },
        })
    }

    fn credentials_pause(&self, probe: Probe) -> Duration {
        let health = self.health;
        let is_suspected = health.probe(&Task::Identity).error().is_some()
            || health.probe(&Task::Pods).error().is_some_and(RequestError::is_denial);
        match health.credentials {
            Credentials::Usable if !is_suspected && probe.setbacks == 0 => CREDENTIALS,
            _ if health.is_provisioning && self.needs.stage == Stage::Overdue => MINUTE,
            Credentials::Usable => CREDENTIALS_SUSPECTED,
            _ if health.is_provisioning => backed_off(PROMPTLY, 2, probe.setbacks, CREDENTIALS_AWAITED),
            _ => backed_off(PROMPTLY, 2, probe.setbacks, CREDENTIALS_SUSPECTED),
        }
    }

    fn survey_pause(&self) -> Duration {
        let (health, pods) = (self.health, self.health.probe(&Task::Pods));
        match self.needs.stage {
            _ if health.certainty == Certainty::TwoClusters => IDENTITY_OF_TWO_CLUSTERS,
            _ if self.budget == SPARING => SURVEY,
            _ if self.needs.exit_reason => SURVEY_FOR_EXIT_REASON,
            // A static pod is listed some seconds after it starts, and a managed cluster's never is.
            Stage::Bootstrapping if health.logs().next().is_none() => {
                let waited = pods.ended_at.zip(pods.added_at).map_or_default(|(last, first)| last - first);
                waited.div_f64(self.schedule.scale).clamp(SURVEY_FOR_FIRST_POD, SURVEY_WITHOUT_PODS)
            }
            Stage::Bootstrapping => SURVEY_EVENTFUL,
            // Only its pod's status tells whether a log cannot be read because it is crash-looping, or has gone.
            _ if health.logs().any(|(_, log)| log.error().is_some()) => SURVEY_EVENTFUL,
            _ => SURVEY,
        }
    }

    fn longest_vital_retry(&self) -> Duration {
        if self.budget == SPARING { LONGEST_RETRY } else { LONGEST_RETRY_OF_VITAL }
    }

    fn pause_after_failure(&self, task: &Task, probe: Probe, error: RequestError) -> Option<Duration> {
        let after = |first, factor, longest| Some(backed_off(first, factor, probe.setbacks, longest));
        match task {
            _ if error == RequestError::TooLarge => after(MINUTE, 2, LONGEST_RETRY_OF_TOO_LARGE),
            Task::Lookups if error.is_denial() && self.needs.lookups.has_new => Some(PROMPTLY),
            Task::Identity if self.health.is_provisioning && self.budget != SPARING => {
                after(PROMPTLY, 2, LONGEST_RETRY_OF_PROVISIONING)
            }
            // The first retries are quick, as a kube-apiserver that has just started refuses everyone.
            _ if error.is_rebuff() || error == RequestError::NotFound && !matches!(task, Task::Follow(_)) => {
                let may_yet_work = probe.setbacks < 3 || error == RequestError::Throttled;
                let usual = self.pause(task, probe).or(may_yet_work.then_some(MINUTE))?;
                after(PROMPTLY, 3, usual.max(MINUTE))
            }
            Task::Follow(_) => after(AT_ONCE, 2, self.longest_vital_retry()),
            Task::Identity | Task::Pods => after(PROMPTLY, 2, self.longest_vital_retry()),
            _ => after(PROMPTLY, 2, LONGEST_RETRY),
        }
    }
}

/// `first` after one setback, and `factor` times as long after each further one.
fn backed_off(first: Duration, factor: u32, setbacks: u32, longest: Duration) -> Duration {
    first.saturating_mul(factor.saturating_pow(setbacks.saturating_sub(1))).min(longest)
}
