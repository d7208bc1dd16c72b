//! The verdict on `APIServerCrashing`.

use super::process::{LEAD_UP, Process};
use super::processes::Processes;
use super::replicas::Replicas;
use crate::analysis::conditions::Verdict;
use crate::analysis::context::{Context, Now};
use crate::api::{Exit, Outage, Reason, Time, pod_name};

/// So many within `quietPeriod` are a fault, however clean they are.
const RESTARTS: usize = 3;

struct Crash<'a> {
    pod: &'a str,
    exit: &'a Exit,
    seen_at: Option<Time>,
}

/// `unexplained` is the latest outage that nothing shows the cause of.
pub fn judge(
    processes: &Processes,
    replicas: &Replicas,
    unexplained: Option<&Outage>,
    context: &Context,
    now: &mut Now,
) -> Verdict {
    let (crashes, quiet) = (crashes(processes, replicas), context.spec.quiet_period());
    let is_looping = |pod| replicas.get(pod).and_then(|it| it.termination.as_ref()).is_some_and(|it| it.crash_looping);
    let current = crashes.iter().filter(|it| it.seen_at.is_none_or(|at| !now.passed(at + quiet)) || is_looping(it.pod));
    if let Some(Crash { pod, exit, .. }) = current.max_by_key(|crash| crash.seen_at) {
        return Verdict::yes(exit.reason.as_str().into(), format!("{} ended: {}", pod_name(pod), exit.message));
    }
    if let Some(pod) = restless_pod(processes, replicas, context, now) {
        let advice = "Its log shows no crash: check its liveness probe, and what edits its manifest.";
        return Verdict::yes(Reason::Restarting, format!("{} keeps restarting. {advice}", pod_name(pod)));
    }
    if !context.coverage.has_logs() {
        return Verdict::unknown(Reason::NotLogged, "Only a log shows crashes, and none is being read.");
    }
    let last = crashes.last();
    if let Some(Outage { started_at, ended_at: Some(ended_at), .. }) = unexplained
        && last.is_none_or(|crash| crash.seen_at < Some(*ended_at))
    {
        let outage = format!("did not answer for {} from {started_at}", (*ended_at - *started_at).brief());
        return if now.passed(*ended_at + quiet) {
            Verdict::no(Reason::Quiet, format!("No crash since the API {outage}, for a cause that no log shows."))
        } else {
            Verdict::unknown(Reason::NotLogged, format!("The API {outage}. No log shows why, so it may have crashed."))
        };
    }
    match last {
        Some(Crash { pod, exit, .. }) => {
            Verdict::no(Reason::Quiet, format!("No crash since {} ended with {}.", pod_name(pod), exit.reason))
        }
        None => Verdict::no(Reason::NoFailures, "No kube-apiserver has crashed."),
    }
}

/// Those of the processes that were read, and then those that only a kubelet tells of.
fn crashes<'a>(processes: &'a Processes, replicas: &'a Replicas) -> Vec<Crash<'a>> {
    let logged = processes.all().iter().filter_map(|process| {
        Some(Crash { pod: process.pod(), exit: process.exit()?, seen_at: process.exit_seen_at() })
    });
    let unread = replicas.all().iter().filter_map(|replica| {
        let is_read_or_will_be = replica.awaits_first_read || processes.in_ended_container(replica).is_some();
        let exit = replica.termination.as_ref()?.exit.as_ref().filter(|_| !is_read_or_will_be)?;
        Some(Crash { pod: &replica.pod, exit, seen_at: replica.termination_seen_at })
    });
    logged.chain(unread).filter(|crash| crash.exit.is_crash()).collect()
}

/// A pod that keeps restarting, and is known not to be crashing.
fn restless_pod<'a>(
    processes: &'a Processes,
    replicas: &'a Replicas,
    context: &Context,
    now: &mut Now,
) -> Option<&'a str> {
    let mut counts = |old: &Process, new: &Process| {
        let Some(seen) = new.seen_at() else { return true };
        // A kill leaves no line, and the pod's status takes a while to tell of it.
        let is_explained = old.exit().is_some() || context.is_saved_log() || now.passed(seen + LEAD_UP);
        is_explained && !now.passed(seen + context.spec.quiet_period())
    };
    let restarts = processes.restarts().filter(|(old, new)| new.found().started_at.is_some() && counts(old, new));
    let pods: Vec<&str> = restarts.map(|(_, new)| new.pod()).collect();
    let logged = pods.iter().find(|pod| pods.iter().filter(|other| other == pod).count() >= RESTARTS);
    let backed_off = replicas.all().iter().find(|replica| {
        replica.termination.as_ref().is_some_and(|container| {
            // One that hangs while it shuts down is killed, which only the kubelet tells.
            let exit = processes.in_ended_container(replica).and_then(Process::exit).or(container.exit.as_ref());
            let ended_cleanly = exit.is_some_and(|exit| !exit.is_crash());
            container.crash_looping && ended_cleanly && container.restarts as usize >= RESTARTS
        })
    });
    logged.copied().or(backed_off.map(|replica| replica.pod.as_str()))
}
