//! The runs of kube-apiserver in all pods, oldest first.

use serde::{Deserialize, Serialize};

use super::process::{LEAD_UP, Process};
use super::replicas::{Replica, Replicas, is_same_pod};
use crate::api::{Duration, Status, Time};
use crate::facts::Moment;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Processes {
    runs: Vec<Process>,
    first_boot_logged: bool,
    dropped: u64,
}

/// What the logs show of the cluster's first boot, and of the attempts that led up to it.
#[derive(Clone, Copy)]
pub struct FirstBoot {
    pub is_logged: bool,
    pub started_at: Option<Time>,
    pub serving_at: Option<Time>,
}

impl Processes {
    pub fn all(&self) -> &[Process] {
        &self.runs
    }

    pub fn newest(&self, pod: &str) -> Option<&Process> {
        self.runs.iter().rfind(|process| is_same_pod(process.pod(), pod))
    }

    pub fn newest_mut(&mut self, pod: &str) -> Option<&mut Process> {
        self.runs.iter_mut().rfind(|process| is_same_pod(process.pod(), pod))
    }

    /// The one that ran in the container whose end the kubelet tells of.
    pub fn in_ended_container(&self, replica: &Replica) -> Option<&Process> {
        let container = replica.termination.as_ref()?;
        self.runs.iter().rfind(|process| process.pod() == replica.pod && process.ran_in(container))
    }

    /// Each process that follows another in its pod, after that one.
    pub fn restarts(&self) -> impl Iterator<Item = (&Process, &Process)> {
        let with_previous =
            |(at, new)| Some((self.runs[..at].iter().rfind(|old| old.pod() == Process::pod(new))?, new));
        self.runs.iter().enumerate().filter_map(with_previous)
    }

    /// Whether a process has just been replaced without a word.
    pub fn awaits_exit_reason(&self, now: Time) -> bool {
        self.restarts().any(|(old, new)| old.exit().is_none() && new.seen_at().is_some_and(|seen| now - seen < LEAD_UP))
    }

    pub fn begin(&mut self, pod: &str, moment: Option<Moment>) {
        let new = Process::new(pod, moment);
        let precedes = |old: &Process| {
            old.pod() == pod || moment.is_none() || (old.first_record(), old.pod()) <= (new.first_record(), pod)
        };
        let at = self.runs.iter().rposition(precedes).map_or(0, |at| at + 1);
        self.runs.reserve_exact(1);
        self.runs.insert(at, new);
    }

    /// Drops the oldest that matters least: the very first, a first boot and one that is running go last, and after
    /// those the newest in `busy_pod`. Returns its pod, if it was the newest there.
    pub fn drop_one(&mut self, busy_pod: Option<&str>, replicas: &Replicas) -> Option<String> {
        let worth = |at: usize| {
            let process = &self.runs[at];
            let is_newest = self.runs[at + 1..].iter().all(|later| later.pod() != process.pod());
            let is_running = is_newest && !replicas.is_gone(process.pod());
            (is_newest && busy_pod == Some(process.pod()), is_running, at == 0 || process.found().first_boot)
        };
        let at = (0..self.runs.len()).min_by_key(|&at| worth(at))?;
        self.dropped += 1;
        let dropped = self.runs.remove(at);
        self.runs[at..].iter().all(|later| later.pod() != dropped.pod()).then(|| dropped.pod().to_owned())
    }

    pub fn see_first_boot(&mut self) {
        self.first_boot_logged = true;
    }

    pub fn first_boot(&self) -> FirstBoot {
        let all = self.runs.iter().map(Process::found);
        let first_boot = all.clone().find(|process| process.first_boot).and_then(|process| process.started_at);
        let attempts = all.filter(|process| {
            let Some(lead) = first_boot.zip(process.started_at).map(|(first_boot, start)| first_boot - start) else {
                return false;
            };
            let is_attempt = process.ready_at.is_none() || lead < Duration::minutes(1);
            is_attempt && (Duration::ZERO..Duration::HOUR).contains(&lead)
        });
        FirstBoot {
            is_logged: self.first_boot_logged,
            started_at: attempts.clone().filter_map(|process| process.started_at).min(),
            serving_at: attempts.filter_map(|process| process.serving_at).min(),
        }
    }

    /// Gives the kubelet's account of its end to each process that said nothing itself.
    pub fn end_silent(&mut self, replicas: &Replicas) {
        for replica in replicas.all() {
            let Some(container) = &replica.termination else { continue };
            let ran = self.runs.iter_mut().rfind(|it| it.pod() == replica.pod && it.ran_in(container));
            if let (Some(process), Some(exit)) = (ran.filter(|process| process.exit().is_none()), &container.exit) {
                process.end(exit.clone(), replica.termination_seen_at, None);
            }
        }
    }

    /// kubeadm starts a joining node's kube-apiserver before its etcd, so a pod's first process may well give up
    /// waiting. That is a join if another replica was doing well.
    pub fn excuse_joins(&mut self) {
        for at in 0..self.runs.len() {
            let process = &self.runs[at];
            let Some(gave_up) = process.gave_up_on_etcd() else { continue };
            let is_first = self.runs[..at].iter().all(|earlier| earlier.pod() != process.pod());
            if is_first && self.runs.iter().any(|other| other.pod() != process.pod() && other.was_well_at(gave_up)) {
                self.runs[at].excuse_exit();
            }
        }
    }

    pub fn project(&self, status: &mut Status) {
        status.api_servers = self.runs.iter().map(|process| process.found().clone()).collect();
        status.dropped.api_servers = self.dropped;
    }
}
