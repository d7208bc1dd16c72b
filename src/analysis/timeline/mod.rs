//! How far the bootstrap has got, whether it is late, and when its timeline closes.

mod awaited;
mod milestones;
mod network;
mod phases;

use serde::{Deserialize, Serialize};

use self::awaited::{Awaited, Progress, awaited};
use self::milestones::{Grounds, LONGEST, Milestones, NEAR};
use self::network::{CameUp, Network};
use super::addons::Addons;
use super::conditions::Verdict;
use super::context::{Context, Now};
use super::control_plane::FirstBoot;
use super::needs::{AddonNeed, Needs, NodeNeed, Stage};
use crate::api::MilestoneName::{self, APIReady, ControllersActive, NetworkReady};
use crate::api::{Condition, Duration, Milestone, Reason, Source, Status, Time};
use crate::facts::{Collection, Nodes};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeline {
    milestones: Milestones,
    network: Network,
    /// Once true, it stays so.
    is_bootstrapped: bool,
    /// An old cluster is bootstrapped with no known time.
    bootstrapped_at: Option<Time>,
    closed_at: Option<Time>,
    /// Whether it was seen to be unfinished while it was new.
    witnessed: bool,
    missed_deadline: bool,
    /// When it closes if nothing more arrives.
    #[serde(skip)]
    closes: Option<Time>,
}

impl Timeline {
    fn is_final(&self) -> bool {
        self.closed_at.is_some() && self.is_bootstrapped
    }

    pub fn born_at(&self) -> Option<Time> {
        self.milestones.born_at()
    }

    pub fn see_birth(&mut self, time: Time) {
        self.milestones.set_birth(time);
    }

    pub fn propose(&mut self, name: &MilestoneName, time: Time, source: Source) {
        if !self.is_final() {
            self.milestones.propose(Milestone { name: name.clone(), time, source });
        }
    }

    /// Every process logs these milestones again, so one that is not the first is believed only near the birth.
    pub fn see_in_log(&mut self, name: &MilestoneName, time: Time, is_first_boot: bool, context: &Context) {
        if is_first_boot || self.milestones.birth().is_none() || self.is_near_birth(time, context) {
            self.propose(name, time, Source::Log);
        }
    }

    pub fn see_nodes(&mut self, nodes: &Nodes, at: Time, context: &Context) {
        match self.network.see(nodes, at - context.skew, self.milestones.birth(), self.witnessed) {
            Some(CameUp::Watched(time)) => self.propose(&NetworkReady, time, Source::API),
            Some(CameUp::Inferred(time)) if self.is_near_birth(time, context) => {
                self.propose(&NetworkReady, time, Source::API);
            }
            _ => {}
        }
    }

    fn reach(&self, context: &Context) -> Duration {
        if self.witnessed { LONGEST } else { NEAR }.max(context.spec.deadline())
    }

    fn is_near_birth(&self, time: Time, context: &Context) -> bool {
        self.milestones.is_near_birth(time, self.reach(context))
    }

    fn grounds(&self, first_boot: FirstBoot, context: &Context) -> Grounds {
        Grounds {
            first_boot,
            reach: self.reach(context),
            witnessed: self.witnessed,
            is_closed: self.closed_at.is_some(),
        }
    }

    /// What the deadline counts from, on the operator's clock.
    fn start(&self, context: &Context) -> Option<Time> {
        Some(self.milestones.believed().first().map(|first| first.time).or(self.born_at())? + context.skew)
    }

    /// Whether the timeline was open at `time`, as of the last evaluation.
    pub fn was_open_at(&self, time: Time) -> bool {
        let window = self.milestones.first_in_cluster().zip(self.closed_at.or(self.closes));
        window.is_some_and(|(opens, closes)| (opens..=closes).contains(&time))
    }

    pub fn add_needs(&self, needs: &mut Needs, first_boot: FirstBoot, has_gaps: bool, context: &Context, now: Time) {
        if self.is_final() {
            return;
        }
        let age = self.milestones.birth().map(|birth| now - context.skew - birth);
        let is_new = age.is_some_and(|age| age < LONGEST);
        let is_late = self.start(context).is_some_and(|start| now - start >= context.spec.deadline());
        needs.stage = match (self.is_bootstrapped, is_new) {
            (false, _) if is_late => Stage::Overdue,
            (false, true) => Stage::Bootstrapping,
            (true, true) => Stage::Settling,
            (_, false) => Stage::Established,
        };
        let unseen = |name: &MilestoneName| self.milestones.candidate(name, &Source::API).is_none();
        needs.milestones = [APIReady, ControllersActive].into_iter().filter(unseen).collect();
        let has_timeline = is_new || self.milestones.would_believe_any(self.grounds(first_boot, context));
        if self.closed_at.is_none() && has_timeline {
            needs.addons =
                if first_boot.is_logged && !has_gaps { AddonNeed::UnlessAllLogsAreRead } else { AddonNeed::Always };
        }
        if !self.is_bootstrapped && !self.network.is_up() {
            needs.nodes = Some(if has_timeline { NodeNeed::EarliestUsable } else { NodeNeed::AnyUsable });
        }
    }

    pub fn is_bootstrapped(&self) -> bool {
        self.is_bootstrapped
    }

    /// Returns the verdict on `Bootstrapped`, of which `standing` is the last.
    pub fn settle(
        &mut self,
        first_boot: FirstBoot,
        addons: &mut Addons,
        standing: Option<&Condition>,
        context: &Context,
        now: &mut Now,
    ) -> Verdict {
        if self.is_final() {
            return self.complete();
        }
        self.milestones.settle(self.grounds(first_boot, context));
        self.settle_completion(addons, context);
        let awaited = (!self.is_bootstrapped).then(|| awaited(&self.progress(first_boot, context), addons, context));
        let is_seen_unfinished = matches!(awaited, Some(Awaited::Seen { .. }));
        let verdict = match awaited {
            None => self.complete(),
            Some(_) if context.coverage.is_deliberate() => {
                Verdict::unknown(context.coverage.reason.clone(), &context.coverage.message)
            }
            Some(Awaited::Seen { reason, what }) => self.waiting(reason, &what, context, now),
            Some(Awaited::Unseen { reason, message }) => match standing {
                // Losing sight of a fault does not cure it.
                Some(late) if late.reason == Reason::DeadlineExceeded => late.into(),
                _ => Verdict::unknown(reason, message),
            },
            Some(Awaited::Hidden { message }) => Verdict::unknown(Reason::NotObserved, message),
        };
        if self.closed_at.is_none() {
            let is_unfinished = if context.is_saved_log() { is_seen_unfinished } else { self.witnessed };
            self.closes = self.closing_time(addons, is_unfinished, context);
            addons.settle(self.closes, context);
            self.close_if_due(addons, context, now);
        }
        if self.is_final() {
            self.milestones.forget_candidates();
        }
        verdict
    }

    fn settle_completion(&mut self, addons: &Addons, context: &Context) {
        let network = self.milestones.time_of(&NetworkReady);
        if addons.awaited(context).next().is_some() || network.is_none() && !self.network.is_up() {
            return;
        }
        let last_addon = addons.last_expected(context);
        let is_timely = |time| context.is_saved_log() || self.witnessed || self.is_near_birth(time, context);
        self.bootstrapped_at =
            network.filter(|_| last_addon.is_none_or(is_timely)).map(|it| it.max(last_addon.unwrap_or(it)));
        self.is_bootstrapped = true;
    }

    fn progress(&self, first_boot: FirstBoot, context: &Context) -> Progress<'_> {
        let has = |name: &MilestoneName| {
            let in_api = !context.is_saved_log() && self.milestones.candidate(name, &Source::API).is_some();
            in_api || self.milestones.time_of(name).is_some()
        };
        Progress {
            first_boot_logged: first_boot.is_logged,
            api_ready: has(&APIReady),
            controllers_active: has(&ControllersActive),
            network_ready: has(&NetworkReady) || self.network.is_up(),
            node_problem: self.network.problem(),
        }
    }

    fn complete(&self) -> Verdict {
        let message = match self.bootstrapped_at.zip(self.milestones.believed().first()) {
            Some((ready, first)) if ready > first.time => format!("Ready in {}.", (ready - first.time).brief()),
            _ => "A Node is Ready. Nothing shows any more how long that took.".into(),
        };
        Verdict::yes(Reason::Complete, message)
    }

    fn waiting(&mut self, reason: Reason, what: &str, context: &Context, now: &mut Now) -> Verdict {
        let deadline = context.spec.deadline();
        if let Some(start) = self.start(context) {
            // Nobody can tell whether a cluster that was already old when first seen ever came up.
            self.witnessed |= !context.is_saved_log() && now.time - start < LONGEST.max(deadline);
            if (context.is_saved_log() || self.witnessed) && now.passed(start + deadline) {
                self.missed_deadline = true;
                let message = format!("Not bootstrapped within {deadline}. Still waiting for {what}.");
                return Verdict::no(Reason::DeadlineExceeded, message);
            }
        }
        Verdict::no(reason, format!("Waiting for {what}."))
    }

    /// `settleTime` after the last arrival that came in time itself, but not while the bootstrap is unfinished.
    fn closing_time(&self, addons: &Addons, is_unfinished: bool, context: &Context) -> Option<Time> {
        let opens = self.milestones.first_in_cluster()?;
        let not_before = match self.bootstrapped_at {
            Some(time) => time,
            None if is_unfinished && !self.is_bootstrapped => opens + LONGEST,
            None => opens,
        };
        let after = |last: Time| (last + context.spec.settle_time()).max(not_before).min(opens + LONGEST);
        let mut last = opens;
        for (time, _) in addons.in_order() {
            if time > after(last) {
                break;
            }
            last = last.max(time);
        }
        Some(after(last))
    }

    fn close_if_due(&mut self, addons: &mut Addons, context: &Context, now: &mut Now) {
        let coverage = &context.coverage;
        // Silence means something only once everything up to now has been read.
        if !coverage.is_caught_up() || !(coverage.is_observed() || coverage.can_read(Collection::Nodes)) {
            return;
        }
        match self.closes {
            Some(closes) if now.passed(closes + context.skew) => {
                self.closed_at = Some(closes);
                addons.close();
            }
            Some(_) => {}
            // With no milestone there is no timeline for them to be part of.
            None => addons.forget_arrivals(),
        }
    }

    pub fn project(&self, last_addon: Option<Time>, status: &mut Status) {
        let milestones = self.milestones.believed();
        status.milestones = milestones.to_vec();
        status.phases = phases::phases(milestones, last_addon);
        status.total = (!status.phases.is_empty()).then(|| status.phases.iter().map(|phase| phase.duration).sum());
        // An old cluster may have only its Node's time, and one time gives no duration.
        if let (Some(ready), [first, _, ..]) = (self.bootstrapped_at, milestones) {
            status.ready_in = Some((ready - first.time).max(Duration::ZERO).rounded(Duration::MILLISECOND));
        }
        status.timeline.closed_at = self.closed_at;
        status.timeline.bootstrapped_at = self.bootstrapped_at;
        status.timeline.missed_deadline = self.missed_deadline;
        status.timeline.witnessed = self.witnessed;
    }
}
