//! The `Bootstrapped` condition: done, or what is still awaited.

use super::clock::Clock;
use super::conditions::Verdict;
use super::timeline::LONGEST;
use super::{Analysis, Sight};
use crate::api::MilestoneName::{self, APIReady, ControllersActive, NetworkReady};
use crate::api::{ConditionType, Milestone, Reason, Source, Truth, text};

impl Analysis {
    pub(super) fn judge_bootstrap(&mut self, done: bool, sight: &Sight, clock: &mut Clock) -> Verdict {
        if done {
            let message = match self.status.timeline.bootstrapped_at.zip(self.status.start()) {
                Some((ready, start)) if ready > start => format!("Ready in {}.", (ready - start).brief()),
                _ => "A Node is Ready. Nothing shows any more how long that took.".into(),
            };
            return Verdict::yes(Reason::Complete, message);
        }
        if sight.is_deliberate() {
            return Verdict::unknown(sight.reason.clone(), &sight.message);
        }
        let waiting = if self.saved { self.waiting_in_saved_log(&self.status.milestones) } else { self.waiting(sight) };
        let Some((reason, awaited)) = waiting else { return self.unseen(sight) };
        let start = self.status.start().or(self.status.timeline.born_at).map(|start| start + self.skew);
        let Some(start) = start else { return Verdict::no(reason, format!("Waiting for {awaited}.")) };
        let timeline = &mut self.status.timeline;
        // Nobody can tell whether a cluster that was already old when first seen ever came up.
        timeline.saw_waiting |= !self.saved && clock.now - start < LONGEST.max(self.spec.deadline());
        if (self.saved || timeline.saw_waiting) && clock.passed(start + self.spec.deadline()) {
            timeline.missed_deadline = true;
            let message = format!("Not bootstrapped within {}. Still waiting for {awaited}.", self.spec.deadline());
            return Verdict::no(Reason::DeadlineExceeded, message);
        }
        Verdict::no(reason, format!("Waiting for {awaited}."))
    }

    fn unseen(&self, sight: &Sight) -> Verdict {
        match self.status.condition(&ConditionType::Bootstrapped) {
            _ if self.saved && self.status.timeline.first_boot_logged => Verdict::unknown(
                Reason::NotInLog,
                "The log does not show the network coming up. Only some CNIs leave a line in it.",
            ),
            _ if self.saved => Verdict::unknown(Reason::NotInLog, "The log does not show a first boot."),
            // Losing sight of a fault does not cure it.
            Some(known) if known.status == Truth::False && known.reason == Reason::DeadlineExceeded => known.into(),
            _ if sight.is_observed() => Verdict::unknown(Reason::NotObserved, "The cluster's Nodes cannot be listed."),
            _ => Verdict::unknown(Reason::NotObserved, &sight.message),
        }
    }

    /// What a live cluster is seen to be waiting for.
    fn waiting(&self, sight: &Sight) -> Option<(Reason, String)> {
        let (status, timeline) = (&self.status, &self.status.timeline);
        let has =
            |name: &MilestoneName| status.milestone(name).is_some() || self.candidate(name, &Source::API).is_some();
        if sight.reason == Reason::WaitingForControlPlane {
            return Some((Reason::WaitingForControlPlane, "Cluster API to bring up the control plane".into()));
        }
        if !sight.nodes {
            let starting = sight.has_logs() && !has(&APIReady) && (timeline.first_boot_logged || sight.provisioning);
            return starting.then(|| (Reason::WaitingForAPIServer, "kube-apiserver to become ready".into()));
        }
        let network = timeline.node_ready || has(&NetworkReady);
        let awaited = [
            (!network && !has(&ControllersActive))
                .then(|| (Reason::WaitingForControllers, "the controller manager".into())),
            (!network).then(|| (Reason::WaitingForNetwork, format!("a Ready Node ({})", timeline.node_problem))),
            self.awaited_addons(),
        ];
        let (reasons, awaited): (Vec<Reason>, Vec<String>) = awaited.into_iter().flatten().unzip();
        Some((reasons.into_iter().next()?, awaited.join(", and for ")))
    }

    /// What a saved log shows to be missing. It cannot show that the network is.
    pub(super) fn waiting_in_saved_log(&self, milestones: &[Milestone]) -> Option<(Reason, String)> {
        let has = |name: MilestoneName| milestones.iter().any(|milestone| milestone.name == name);
        match () {
            () if !self.status.timeline.first_boot_logged => None,
            () if has(NetworkReady) => self.awaited_addons(),
            () if has(ControllersActive) => None,
            () if has(APIReady) => Some((Reason::WaitingForControllers, "the controller manager".into())),
            () => Some((Reason::WaitingForAPIServer, "kube-apiserver to become ready".into())),
        }
    }

    fn awaited_addons(&self) -> Option<(Reason, String)> {
        let missing = text::list(self.missing_addons(), 8);
        (!missing.is_empty()).then(|| (Reason::WaitingForAddons, format!("the add-ons {missing}")))
    }
}
