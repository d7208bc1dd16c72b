//! How much of the cluster can be seen, and so what `Observed` says.

use std::time::Duration;

use tokio::time::Instant;

use super::health::{Credentials, Health, Outcome, Probe, Task};
use super::identity::Certainty;
use crate::analysis::Needs;
use crate::api::{Reason, text};
use crate::cluster::RequestError;
use crate::facts::{Answer, Collection, Coverage};

/// A first look that takes longer, as an endless backlog would, is judged as far as it got.
pub const FIRST_LOOK: Duration = Duration::from_secs(30);
const CONNECTING: &str = "Taking a first look at the cluster.";
const TWO_CLUSTERS: &str = "Two clusters answer at this address: the UID of kube-system keeps changing. Check the \
    kubeconfig's server, and the DNS records or load balancer behind it. Nothing is read until one answers alone.";

pub fn coverage(health: &Health, needs: &Needs, now: Instant) -> Coverage {
    match &health.credentials {
        Credentials::Unusable(reason, message) | Credentials::Refused(reason, message) => {
            return Coverage::of(reason.clone(), message);
        }
        _ if health.certainty == Certainty::TwoClusters => return Coverage::of(Reason::TwoClusters, TWO_CLUSTERS),
        _ if health.looking_since.is_some_and(|since| now < since + FIRST_LOOK) => {
            return Coverage::of(Reason::Connecting, CONNECTING);
        }
        Credentials::Unanswered(message) => return Coverage::of(Reason::Unreachable, message),
        Credentials::Unread | Credentials::Usable => {}
    }
    let (reason, message) = observed(health, now);
    let api_works = health.probe(&Task::Identity).counts_as_working(now);
    let object_tasks = health.object_tasks(needs, now);
    // Within its grace, a source that has failed may have more to tell.
    let is_read = |probe: Probe| probe.is_working() || probe.lasting_error(now).is_some();
    let is_answered =
        |probe: Probe| probe.is_tried() && probe.error().is_none_or(|it| it.answer::<()>() != Answer::Unanswered);
    let access =
        |collection| if api_works { access_to(collection, &object_tasks, health, now) } else { Answer::Unanswered };
    Coverage {
        reason,
        message,
        metrics: api_works && health.probe(&Task::Scrape).lasting_error(now).is_none(),
        collections: Collection::ALL.map(access),
        has_unread_log: !health.probe(&Task::Pods).is_tried()
            || health.logs().any(|(_, log)| is_unread(log, health, now)),
        logs_caught_up: health.looking_since.is_none() && health.logs().all(|(_, log)| is_read(log)),
        objects_caught_up: api_works && object_tasks.iter().all(|task| is_answered(health.probe(task))),
        provisioning: health.is_provisioning,
    }
}

/// When time alone will next change the coverage.
pub fn next_change(health: &Health, now: Instant) -> Option<Instant> {
    let changes = health.probes().filter_map(|(task, probe)| match (probe.outcome, task) {
        (Outcome::Failing { counts_from, .. }, _) => Some(counts_from),
        (Outcome::Untried, Task::Follow(_)) => probe.added_at.map(|added| added + health.grace),
        _ => None,
    });
    changes.chain(health.looking_since.map(|since| since + FIRST_LOOK)).filter(|&at| at > now).min()
}

/// A pod that has just appeared has little in its log, so it gets a grace.
fn is_unread(log: Probe, health: &Health, now: Instant) -> bool {
    !log.is_tried() && (health.looking_since.is_some() || log.added_at.is_some_and(|added| now >= added + health.grace))
}

fn access_to(collection: Collection, wanted: &[Task], health: &Health, now: Instant) -> Answer<()> {
    let mut answer = Answer::Found(());
    for task in [Task::Collection(collection), Task::Expected(collection)].iter().filter(|task| wanted.contains(task)) {
        let probe = health.probe(task);
        answer = match probe.lasting_error(now) {
            Some(error) if error.is_denial() => Answer::Denied,
            None if probe.is_tried() => Answer::Found(()),
            _ => Answer::Unanswered,
        };
    }
    answer
}

fn reason_for(error: RequestError) -> Reason {
    match error {
        RequestError::Throttled => Reason::Throttled,
        RequestError::OutOfDescriptors => Reason::OperatorLimit,
        _ if error.is_denial() => Reason::Forbidden,
        _ => Reason::Unreachable,
    }
}

fn observed(health: &Health, now: Instant) -> (Reason, String) {
    let [api, pods, metrics] =
        [Task::Identity, Task::Pods, Task::Scrape].map(|task| health.probe(&task).lasting_error(now));
    // A follow that is open but silent proves nothing once its server has stopped answering.
    let host = if health.is_hosted { pods } else { api.or(pods) }.filter(|error| !error.is_denial() || api.is_some());
    let failed: Vec<_> = health.logs().filter_map(|(pod, log)| Some((pod, log.lasting_error(now).or(host)?))).collect();
    let unread: Vec<_> = health.logs().filter(|(_, log)| host.is_none() && is_unread(*log, health, now)).collect();
    let all = health.logs().count();
    let read = all - failed.len() - unread.len();
    let why_no_log = match (failed.first(), unread.first(), pods) {
        (Some((pod, error)), ..) => format!("The log of {pod} cannot be read: {error}."),
        (_, Some((pod, _)), _) => format!("The log of {pod} is still being read."),
        (.., Some(error)) => format!("kube-apiserver pods cannot be listed: {error}."),
        _ => "No kube-apiserver pod was found.".into(),
    };
    match (api, metrics) {
        _ if read == all && all > 0 => {
            (Reason::Streaming, format!("Reading the log of {}.", text::count(all, "kube-apiserver pod")))
        }
        _ if read > 0 => (Reason::Partial, format!("Reading {read} of {all} logs. {why_no_log}")),
        (Some(error), _) if health.is_provisioning && error != RequestError::OutOfDescriptors => {
            (Reason::WaitingForControlPlane, "The control plane does not answer yet.".into())
        }
        (Some(error), _) => (reason_for(error), format!("The cluster's API cannot be used: {error}.")),
        _ if !unread.is_empty() => (Reason::Connecting, why_no_log),
        _ if !health.probe(&Task::Pods).is_tried() || !health.probe(&Task::Scrape).is_tried() => {
            (Reason::Connecting, CONNECTING.into())
        }
        (None, None) => (Reason::MetricsOnly, format!("Reading /metrics and API objects. {why_no_log}")),
        (None, Some(error)) => {
            let log_error = failed.first().map(|(_, error)| *error).or(pods).unwrap_or(error);
            let mut message = format!("{why_no_log} /metrics cannot be read: {error}.");
            if error.is_denial() || log_error.is_denial() {
                message += " docs/security.md lists the permissions that are needed.";
            }
            (reason_for(log_error), message)
        }
    }
}
