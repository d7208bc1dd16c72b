//! Milestones and phases, and when the timeline closes.

use super::clock::Clock;
use super::conditions::Verdict;
use super::{Analysis, Sight, StreamId, addons};
use crate::api::MilestoneName::{self, APIReady, ClusterCreated, ControllersActive, NetworkReady, Serving, Started};
use crate::api::{Arrival, Duration, Milestone, Phase, PhaseName, Process, Source, Time, limits, text};
use crate::facts::Nodes;

/// No timeline stays open longer, and a cluster first seen at this age is not new.
pub(super) const LONGEST: Duration = Duration::HOUR.times(6);
/// An object's time counts when it lies this near the cluster's birth, or within `deadline` if that is longer.
const NEAR: Duration = Duration::minutes(30);
/// The log's time is the exact one. If it is later than the object's by more than this, it tells of a restart.
const LOG_LAG: Duration = Duration::minutes(2);

/// What the timeline could still learn from the cluster's objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Awaited {
    pub api_ready: bool,
    pub controllers: bool,
    pub node: bool,
    /// Add-ons, because no log shows them all.
    pub addons: bool,
    pub expected: Vec<String>,
    /// A new cluster is coming up, so the answers change by the second.
    pub urgently: bool,
}

/// From the first milestone in the cluster itself until the timeline closes.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub opens: Time,
    pub closes: Time,
}

impl Window {
    pub fn holds(self, time: Time) -> bool {
        (self.opens..=self.closes).contains(&time)
    }
}

/// Of two tellings of one event, the one with the lower rank is believed.
pub(super) fn rank(time: Time, source: &Source) -> Time {
    if *source == Source::Log { time } else { time + LOG_LAG }
}

impl Analysis {
    fn is_final(&self) -> bool {
        self.status.timeline.closed_at.is_some() && self.status.is_bootstrapped()
    }

    pub(super) fn propose_from_log(&mut self, name: &MilestoneName, time: Time) {
        self.propose(Milestone { name: name.clone(), time, source: Source::Log });
    }

    /// Every process adds the evaluators again, so a later one is believed only near the cluster's birth.
    pub(super) fn reached_in_log(&mut self, stream: StreamId, name: &MilestoneName, time: Time) {
        let is_first_boot = self.process(stream).is_some_and(|process| process.first_boot);
        if is_first_boot || self.birth().is_none() || self.is_near_birth(time) {
            self.propose_from_log(name, time);
        }
    }

    pub(super) fn propose_from_api(&mut self, name: &MilestoneName, time: Time) {
        self.propose(Milestone { name: name.clone(), time, source: Source::API });
    }

    fn propose(&mut self, new: Milestone) {
        if self.is_final() {
            return;
        }
        let candidates = &mut self.status.timeline.candidates;
        match candidates.binary_search_by(|old| (&old.name, &old.source).cmp(&(&new.name, &new.source))) {
            // A Cluster made again under the same name is the one that counts.
            Ok(at) if new.name == ClusterCreated => candidates[at] = new,
            Ok(at) => candidates[at].time = candidates[at].time.min(new.time),
            Err(at) => candidates.insert(at, new),
        }
    }

    pub(super) fn candidate(&self, name: &MilestoneName, source: &Source) -> Option<Time> {
        let mut candidates = self.status.timeline.candidates.iter();
        candidates.find(|it| it.name == *name && it.source == *source).map(|it| it.time)
    }

    fn birth(&self) -> Option<Time> {
        self.status.timeline.born_at.or_else(|| self.candidate(&APIReady, &Source::Log))
    }

    /// Whether `time` belongs to the bootstrap. Otherwise the object was made again, or the Node was down, since.
    fn is_near_birth(&self, time: Time) -> bool {
        let reach = if self.status.timeline.saw_waiting { LONGEST } else { NEAR }.max(self.spec.deadline());
        self.birth().is_some_and(|birth| time >= birth - LOG_LAG && time - birth <= reach)
    }

    pub(super) fn nodes_seen(&mut self, nodes: Nodes, now: Time) {
        let timeline = &mut self.status.timeline;
        match nodes {
            _ if timeline.node_ready => {}
            Nodes::Waiting { problem, tainted } => {
                timeline.node_problem = text::clean(problem, limits::MESSAGE);
                timeline.saw_taint |= tainted;
                self.saw_no_node = true;
            }
            Nodes::Usable(ready) => {
                (timeline.node_ready, timeline.node_problem) = (true, String::new());
                let watched = self.saw_no_node && timeline.saw_waiting;
                // Nothing records when a taint went.
                let time =
                    if timeline.saw_taint && watched { (now - self.skew).truncated(Duration::SECOND) } else { ready };
                if watched || self.is_near_birth(time) {
                    self.propose_from_api(&NetworkReady, time);
                }
            }
        }
    }

    /// `all_logs` says that every replica's log is being read.
    pub fn awaited(&self, now: Time, all_logs: bool) -> Awaited {
        let (status, timeline) = (&self.status, &self.status.timeline);
        if self.is_final() {
            return Awaited::default();
        }
        let is_new = self.birth().is_some_and(|birth| now - self.skew - birth < LONGEST);
        let unasked = |name| self.candidate(name, &Source::API).is_none();
        let waiting = !status.is_bootstrapped();
        Awaited {
            api_ready: unasked(&APIReady),
            controllers: unasked(&ControllersActive),
            node: !timeline.node_ready && waiting,
            addons: timeline.closed_at.is_none()
                && (!timeline.first_boot_logged || !status.gaps.is_empty() || !all_logs),
            expected: self.missing_addons().filter(|_| waiting).map(str::to_owned).collect(),
            urgently: waiting && is_new,
        }
    }

    pub(super) fn missing_addons(&self) -> impl Iterator<Item = &str> {
        let expected = self.spec.expected_addons.iter().map(String::as_str);
        expected.filter(|name| !self.status.timeline.expected.contains_key(*name))
    }

    /// The first boot, and the attempts that led up to it.
    fn first_processes(&self) -> impl Iterator<Item = &Process> + Clone {
        let processes = self.status.api_servers.iter();
        let first_boot = processes.clone().find(|process| process.first_boot).and_then(|process| process.started_at);
        processes.filter(move |process| {
            let lead = first_boot.zip(process.started_at).map(|(first_boot, start)| first_boot - start);
            let attempt =
                lead == Some(Duration::ZERO) || process.ready_at.is_none() || lead < Some(Duration::minutes(1));
            attempt && lead.is_some_and(|lead| (Duration::ZERO..Duration::HOUR).contains(&lead))
        })
    }

    fn believed(&self, name: &MilestoneName) -> Option<Milestone> {
        let timeline = &self.status.timeline;
        let logged = match name {
            Started => self.first_processes().filter_map(|process| process.started_at).min(),
            Serving => self.first_processes().filter_map(|process| process.serving_at).min(),
            // Every restart adds the evaluators again.
            _ => self.candidate(name, &Source::Log).filter(|&time| {
                let in_time = self.birth().is_none_or(|birth| time - birth <= LONGEST);
                timeline.first_boot_logged && (in_time || timeline.saw_waiting)
            }),
        };
        let from_api = self.candidate(name, &Source::API).filter(|&time| match name {
            ClusterCreated | NetworkReady => true,
            Started => self.believed(&APIReady).is_some_and(|it| time <= it.time && it.time - time <= NEAR),
            _ => self.is_near_birth(time),
        });
        let tellings = [logged.map(|time| (time, Source::Log)), from_api.map(|time| (time, Source::API))];
        let (time, source) = tellings.into_iter().flatten().min_by_key(|(time, source)| rank(*time, source))?;
        Some(Milestone { name: name.clone(), time, source })
    }

    fn milestones(&self) -> Vec<Milestone> {
        let closed = self.status.timeline.closed_at.is_some();
        let held = |name: &MilestoneName| self.status.milestones.iter().find(|it| closed && it.name == *name).cloned();
        let all = MilestoneName::ALL.iter().filter_map(|(name, _)| held(name).or_else(|| self.believed(name)));
        let mut milestones: Vec<Milestone> = all.collect();
        let in_cluster = milestones.get(1).map(|next| next.time).or(self.birth());
        if milestones
            .first()
            .is_some_and(|it| it.name == ClusterCreated && in_cluster.is_some_and(|next| it.time > next))
        {
            milestones.remove(0);
        }
        milestones
    }

    /// `Some(None)` for a cluster that is bootstrapped without a known time.
    fn bootstrapped_at(&self, milestones: &[Milestone]) -> Option<Option<Time>> {
        let timeline = &self.status.timeline;
        let network = milestones.iter().find(|it| it.name == NetworkReady).map(|it| it.time);
        if self.missing_addons().next().is_some() || network.is_none() && !timeline.node_ready {
            return self.status.is_bootstrapped().then_some(timeline.bootstrapped_at);
        }
        let addons = self.spec.expected_addons.iter().filter_map(|name| timeline.expected.get(name));
        let last_addon = addons.map(|Arrival { time, .. }| *time).max();
        let timely = last_addon.is_none_or(|time| self.saved || timeline.saw_waiting || self.is_near_birth(time));
        Some(network.filter(|_| timely).map(|network| network.max(last_addon.unwrap_or(network))))
    }

    fn window_of(&self, milestones: &[Milestone]) -> Option<Window> {
        let timeline = &self.status.timeline;
        let opens = milestones.iter().find(|it| it.name != ClusterCreated)?.time;
        if let Some(closes) = timeline.closed_at {
            return Some(Window { opens, closes });
        }
        let unfinished =
            if self.saved { self.waiting_in_saved_log(milestones).is_some() } else { timeline.saw_waiting };
        let not_before = match self.bootstrapped_at(milestones) {
            Some(time) => time.unwrap_or(opens),
            None if unfinished => opens + LONGEST,
            None => opens,
        };
        let closes = |last: Time| (last + self.spec.settle_time()).max(not_before).min(opens + LONGEST);
        let mut last = opens;
        for (time, _) in addons::in_order(timeline) {
            if time > closes(last) {
                break;
            }
            last = last.max(time);
        }
        Some(Window { opens, closes: closes(last) })
    }

    pub(super) fn window(&self) -> Option<Window> {
        self.window_of(&self.milestones())
    }

    pub(super) fn settle_timeline(&mut self, sight: &Sight, clock: &mut Clock) -> Verdict {
        if self.is_final() {
            self.status.timeline.candidates.clear();
            return self.judge_bootstrap(true, sight, clock);
        }
        self.status.milestones = self.milestones();
        let bootstrapped_at = self.bootstrapped_at(&self.status.milestones);
        self.status.timeline.bootstrapped_at = bootstrapped_at.flatten();
        let verdict = self.judge_bootstrap(bootstrapped_at.is_some(), sight, clock);
        if self.status.timeline.closed_at.is_none() {
            let window = self.window_of(&self.status.milestones);
            let read = sight.caught_up && (sight.is_observed() || sight.nodes);
            self.settle_addons(window, read, clock);
        }
        let status = &mut self.status;
        if status.timeline.closed_at.is_some() && bootstrapped_at.is_some() {
            status.timeline.candidates.clear();
        }
        status.phases = phases(&status.milestones, status.addons.last().map(|addon| addon.last_seen));
        status.total = (!status.phases.is_empty()).then(|| status.phases.iter().map(|phase| phase.duration).sum());
        // A lone Node's time is no span.
        let start = status.start().filter(|_| status.milestones.len() > 1);
        let ready_in = status.timeline.bootstrapped_at.zip(start).map(|(ready, start)| ready - start);
        status.ready_in = ready_in.map(|span| span.max(Duration::ZERO).rounded(Duration::MILLISECOND));
        verdict
    }
}

fn phases(milestones: &[Milestone], last_addon: Option<Time>) -> Vec<Phase> {
    let Some((first, later)) = milestones.split_first() else { return Vec::new() };
    let ends = later.iter().enumerate().filter_map(|(at, milestone)| {
        // Without a start, what lies between the Cluster and the first sign of life is still provisioning.
        let name =
            if at == 0 && first.name == ClusterCreated { Some(PhaseName::Provisioning) } else { milestone.name.ends() };
        Some((name?, milestone.time))
    });
    // Offsets are rounded rather than durations, so that the phases add up.
    let offset = |time: Time| (time - first.time).rounded(Duration::MILLISECOND);
    let mut started_at = first.time;
    let phase = |(name, end): (PhaseName, Time)| {
        let end = end.max(started_at);
        let phase = Phase { name, started_at, duration: offset(end) - offset(started_at) };
        started_at = end;
        phase
    };
    ends.chain(last_addon.map(|time| (PhaseName::Addons, time))).map(phase).collect()
}
