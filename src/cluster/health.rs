//! What can be read at present, and so what `Observed` says.

use std::collections::BTreeMap;

use super::connection::Fault;
use crate::analysis::Sight;
use crate::api::{Duration, Reason, Time, text};

/// A first look that takes longer, as an endless backlog would, is judged as far as it got.
const FIRST_LOOK: Duration = Duration::seconds(30);
const RBAC: &str = "docs/security.md lists the permissions that are needed.";

/// One source of evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Probe {
    #[default]
    Pending,
    Working,
    /// It counts as working until `from`, as restarts and rolling updates break every source briefly.
    Failing {
        fault: Fault,
        from: Time,
    },
}

#[derive(Debug, Default)]
pub struct Replica {
    pub log: Probe,
    pub unlisted: bool,
}

#[derive(Debug, Default)]
pub struct Health {
    grace: Duration,
    started: Time,
    pub(super) provisioning: bool,
    blocked: Option<(Reason, String)>,
    pub(super) api: Probe,
    pub(super) pods: Probe,
    pub(super) metrics: Probe,
    pub(super) nodes: Probe,
    pub(super) replicas: BTreeMap<String, Replica>,
    /// Whether a survey has run to its end.
    pub(super) surveyed: bool,
    /// Whether the last round's questions about objects are still open.
    pub(super) objects_unanswered: bool,
    /// Whether a scrape has been taken in.
    pub(super) scraped: bool,
    /// Whether the first look is over.
    settled: bool,
}

impl Probe {
    pub fn note<T>(&mut self, result: &Result<T, Fault>, grace: Duration) {
        *self = match (result, *self) {
            (Ok(_), _) => Self::Working,
            (Err(fault), Self::Failing { from, .. }) => Self::Failing { fault: *fault, from },
            (Err(fault), _) => Self::Failing { fault: *fault, from: Time::now() + grace },
        };
    }

    pub fn fault(self, now: Time) -> Option<Fault> {
        match self {
            Self::Failing { fault, from } if now >= from => Some(fault),
            _ => None,
        }
    }

    fn fails_from(self) -> Option<Time> {
        if let Self::Failing { from, .. } = self { Some(from) } else { None }
    }

    /// The grace that it gets if it fails now. What never worked gets none.
    fn grace(self, grace: Duration) -> Duration {
        if self == Self::Pending { Duration::ZERO } else { grace }
    }
}

impl Health {
    pub(super) fn new(grace: Duration, provisioning: bool) -> Self {
        Self { grace, provisioning, started: Time::now(), ..Self::default() }
    }

    /// Nothing is read any more.
    pub(super) fn block(&mut self, why: (Reason, String)) {
        *self = Self { blocked: Some(why), settled: true, ..Self::new(self.grace, self.provisioning) };
    }

    /// After a block the cluster gets a first look again, during which the block's reason stands.
    pub(super) fn unblock(&mut self) {
        if self.blocked.take().is_some() {
            (self.settled, self.started) = (false, Time::now());
        }
    }

    pub(super) fn note<T>(&mut self, probe: impl Fn(&mut Self) -> &mut Probe, result: &Result<T, Fault>) {
        let grace = self.grace;
        let probe = probe(self);
        probe.note(result, probe.grace(grace));
    }

    /// A cluster that is back from an outage gets a first look again, or its silence would be taken for calm.
    pub(super) fn note_api(&mut self, result: &Result<(), Fault>) {
        let now = Time::now();
        if result.is_ok() && self.api.fault(now).is_some() {
            (self.settled, self.surveyed, self.started) = (false, false, now);
            let logs = self.replicas.values_mut().map(|replica| &mut replica.log);
            let probes = logs.chain([&mut self.nodes, &mut self.metrics]);
            probes.filter(|probe| **probe != Probe::Working).for_each(|probe| *probe = Probe::Pending);
        }
        self.note(|health| &mut health.api, result);
    }

    pub(super) fn note_log<T>(&mut self, pod: &str, result: &Result<T, Fault>) {
        // A replica that joins takes a moment to start its container.
        let is_joining = self.replicas.values().any(|replica| replica.log == Probe::Working) && self.settled;
        if let Some(Replica { log, .. }) = self.replicas.get_mut(pod) {
            log.note(result, if is_joining { self.grace } else { log.grace(self.grace) });
        }
    }

    /// Whether every follower has read its backlog or has failed to.
    pub(super) fn backlogs_read(&self) -> bool {
        self.pods != Probe::Pending && self.replicas.values().all(|replica| replica.log != Probe::Pending)
    }

    pub(super) fn has_all_logs(&self, now: Time) -> bool {
        !self.replicas.is_empty() && self.replicas.values().all(|replica| replica.log.fault(now).is_none())
    }

    /// Whether the first look at the cluster is over. Until then nothing is judged.
    pub(super) fn is_settled(&mut self, now: Time) -> bool {
        let has_log = self.replicas.values().any(|replica| replica.log == Probe::Working);
        let needs_no_scrape = has_log || self.metrics != Probe::Pending || self.api.fault(now).is_some();
        let looked = self.surveyed && self.backlogs_read() && needs_no_scrape;
        self.settled |= looked || self.blocked.is_some() || now - self.started >= FIRST_LOOK;
        self.settled
    }

    /// Whether it is known how much can be seen.
    pub fn is_decided(&mut self, now: Time) -> bool {
        self.sight(now).0.reason != Reason::Connecting
    }

    /// Whether the cluster's API answers, so that questions to it are worth waiting for.
    pub fn is_answering(&self) -> bool {
        self.api == Probe::Working
    }

    /// Whether every source has been tried once.
    pub fn is_complete(&mut self, now: Time) -> bool {
        let no_scrape_due = self.scraped || self.metrics.fails_from().is_some() || self.api.fault(now).is_some();
        self.blocked.is_some() || self.is_settled(now) && self.surveyed && self.backlogs_read() && no_scrape_due
    }

    /// Also returns when time alone will change it.
    pub fn sight(&mut self, now: Time) -> (Sight, Option<Time>) {
        if !self.is_settled(now) {
            return (
                Sight::of(Reason::Connecting, "Taking a first look at the cluster."),
                Some(self.started + FIRST_LOOK),
            );
        }
        if let Some((reason, message)) = &self.blocked {
            return (Sight::of(reason.clone(), message), None);
        }
        let logs = self.replicas.values().map(|replica| replica.log);
        let probes = logs.clone().chain([self.api, self.pods, self.metrics, self.nodes]);
        let changes_at = probes.filter_map(Probe::fails_from).filter(|&from| from > now).min();
        let api_works = self.api != Probe::Pending && self.api.fault(now).is_none();
        let (reason, message) = self.observed(now);
        let decided = |log: Probe| log == Probe::Working || log.fault(now).is_some();
        let sight = Sight {
            reason,
            message,
            metrics: api_works && self.metrics.fault(now).is_none(),
            nodes: api_works && self.nodes != Probe::Pending && self.nodes.fault(now).is_none(),
            caught_up: self.surveyed && !self.objects_unanswered && logs.clone().all(decided),
            provisioning: self.provisioning,
        };
        (sight, changes_at)
    }

    fn observed(&self, now: Time) -> (Reason, String) {
        let api = self.api.fault(now);
        // A follow that is open but silent proves nothing once its server has stopped answering.
        let unanswered = self.pods.fault(now).filter(|fault| !fault.is_denial());
        let unread = self.replicas.iter().filter_map(|(pod, it)| Some((pod, it.log.fault(now).or(unanswered)?)));
        let (unread, all) = (unread.collect::<Vec<_>>(), self.replicas.len());
        let why_no_log = match (unread.first(), self.pods.fault(now)) {
            (Some((pod, fault)), _) => format!("The log of {pod} cannot be read: {fault}."),
            (None, Some(fault)) => format!("kube-apiserver pods cannot be listed: {fault}."),
            (None, None) => "No kube-apiserver pod was found.".into(),
        };
        let denied = |fault: Fault| if fault.is_denial() { Reason::Forbidden } else { Reason::Unreachable };
        match (api, self.metrics.fault(now)) {
            _ if unread.is_empty() && all > 0 => {
                (Reason::Streaming, format!("Reading the log of {}.", text::count(all, "kube-apiserver pod")))
            }
            _ if unread.len() < all => {
                (Reason::Partial, format!("Reading {} of {all} logs. {why_no_log}", all - unread.len()))
            }
            (Some(_), _) if self.provisioning => {
                (Reason::WaitingForControlPlane, "The control plane does not answer yet.".into())
            }
            (Some(fault), _) => (denied(fault), format!("The cluster's API cannot be used: {fault}.")),
            (None, None) if self.metrics == Probe::Pending => {
                (Reason::Connecting, "Taking a first look at the cluster.".into())
            }
            (None, None) => (Reason::MetricsOnly, format!("Reading /metrics and API objects. {why_no_log}")),
            (None, Some(fault)) => {
                let log_fault = unread.first().map(|it| it.1).or(self.pods.fault(now)).unwrap_or(fault);
                let advice = if fault.is_denial() || log_fault.is_denial() { RBAC } else { "" };
                (
                    denied(log_fault),
                    format!("{why_no_log} /metrics cannot be read: {fault}. {advice}").trim_end().into(),
                )
            }
        }
    }
}
