//! One run of kube-apiserver, from its first record to its last words.

use serde::{Deserialize, Serialize};

use super::replicas::Rejection;
use crate::api::{self, Cause, Duration, EtcdError, Exit, ExitReason, Time, limits, text};
use crate::facts::{Fact, Moment, Termination};

/// From a process's first record to its version line, and between two tellings of one exit.
const AT_ONCE: Duration = Duration::seconds(2);
/// How long before an exit an error may lie and still explain it.
pub const LEAD_UP: Duration = Duration::minutes(2);
/// A `kubernetes` Service created later than this after serving was deleted and made again.
const LATEST_INIT: Duration = Duration::minutes(10);
/// How long after it serves a process may still be announcing the API groups that it found.
const REDISCOVERY: Duration = Duration::seconds(10);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Process {
    found: api::Process,
    /// Its earliest record that was read.
    first_record: Option<Time>,
    /// Whether its verbosity shows slow requests.
    logs_traces: bool,
    /// `found` has only the latest.
    first_etcd_error: Option<Time>,
    // The rest is on the operator's clock.
    seen_at: Option<Time>,
    exit_seen_at: Option<Time>,
    etcd_error_seen_at: Time,
}

/// Whose last words a record is.
#[derive(PartialEq)]
pub enum Speaker {
    ThisProcess,
    /// One that ended before it could log its start.
    NextProcess,
    Nobody,
}

impl Process {
    pub fn new(pod: &str, moment: Option<Moment>) -> Self {
        Self {
            found: api::Process { pod: pod.into(), ..Default::default() },
            first_record: moment.map(|it| it.logged),
            seen_at: moment.map(|it| it.seen),
            ..Self::default()
        }
    }

    pub fn found(&self) -> &api::Process {
        &self.found
    }

    pub fn pod(&self) -> &str {
        &self.found.pod
    }

    pub fn exit(&self) -> Option<&Exit> {
        self.found.exit.as_ref()
    }

    pub fn first_record(&self) -> Option<Time> {
        self.first_record
    }

    pub fn seen_at(&self) -> Option<Time> {
        self.seen_at
    }

    pub fn exit_seen_at(&self) -> Option<Time> {
        self.exit_seen_at
    }

    /// With its time on the operator's clock.
    pub fn etcd_error(&self) -> Option<(&EtcdError, Time)> {
        self.found.etcd_error.as_ref().map(|error| (error, self.etcd_error_seen_at))
    }

    pub fn logs_traces(&self) -> bool {
        self.logs_traces
    }

    /// Whether one of the first things that a process logs comes too late to be this one's.
    pub fn is_succeeded_by(&self, start: &Fact<'_>, time: Time) -> bool {
        let api::Process { version, started_at, exit, .. } = &self.found;
        let just_begun = self.first_record.is_some_and(|first| (time - first).abs() <= AT_ONCE);
        // The kubelet and kube-proxy inside older k3s print the same version line.
        let is_k3s_echo = *start == Fact::Version(version.as_bytes()) && version.contains("+k3s");
        let is_under_way = !version.is_empty() || !(just_begun || started_at.is_some());
        exit.is_some() || is_under_way && !is_k3s_echo
    }

    pub fn advance(&mut self, fact: &Fact<'_>, time: Time) {
        let is_initialising = self.is_initialising(time);
        let found = &mut self.found;
        match fact {
            Fact::Starting => found.started_at = self.first_record,
            Fact::Version(version) => {
                found.started_at = self.first_record;
                found.version = text::clean(version, 64);
            }
            Fact::TracesEnabled | Fact::Slow(_) => self.logs_traces = true,
            // In a binary of many components, others serve later too.
            Fact::Serving if found.serving_at.is_none() => {
                found.serving_at = Some(time);
                if found.started_at.is_some() {
                    // Waiting for etcd was no fault after all.
                    found.etcd_error = None;
                    self.first_etcd_error = None;
                }
            }
            Fact::Published if found.exit.is_none() && is_initialising => {
                found.ready_at.get_or_insert(time);
            }
            Fact::FirstBoot => found.first_boot = true,
            _ => {}
        }
    }

    /// Takes the creation of the `kubernetes` Service, and returns whether that was part of a first boot.
    pub fn create_kubernetes_service(&mut self, time: Time) -> bool {
        let is_again = self.found.ready_at.is_some_and(|ready| time - ready > AT_ONCE);
        let is_first = !is_again && (self.found.serving_at.is_none() || self.is_initialising(time));
        if is_first {
            self.found.first_boot = true;
            self.found.ready_at = Some(time);
        }
        is_first
    }

    fn is_initialising(&self, time: Time) -> bool {
        self.found.serving_at.is_some_and(|serving| time - serving <= LATEST_INIT)
    }

    /// Whether it is a restart or a later replica that is still listing what existed before it.
    pub fn is_rediscovering(&self, time: Time) -> bool {
        let found = &self.found;
        let is_starting = found.started_at.is_some() && found.ready_at.is_none();
        is_starting && !found.first_boot && found.serving_at.is_none_or(|serving| time - serving <= REDISCOVERY)
    }

    pub fn etcd_failed(&mut self, cause: &Cause, message: &[u8], moment: Moment) {
        // etcd may well be stopping together with a process that is shutting down.
        if self.found.exit.is_none() {
            let error = self.found.etcd_error.get_or_insert_default();
            error.cause = Some(cause.clone());
            error.time = moment.logged;
            text::clean_into(&mut error.message, message, limits::MESSAGE);
            self.etcd_error_seen_at = moment.seen;
            self.first_etcd_error.get_or_insert(moment.logged);
        }
    }

    /// A `bare` line has no header.
    pub fn speaker_of(&self, exit: &Exit, bare: bool, is_saved_log: bool) -> Speaker {
        let is_at_start = matches!(exit.reason, ExitReason::BadFlag | ExitReason::MissingFile | ExitReason::PortInUse);
        let is_next = match &self.found.exit {
            Some(earlier) => {
                let at_once = exit.time.zip(earlier.time).is_none_or(|(new, old)| (new - old).abs() <= AT_ONCE);
                let is_retold = earlier.is_crash() && at_once && !earlier.message.starts_with(&exit.message);
                is_at_start && !is_retold
            }
            // A running server does not end with a bare error: it is the tail of some other message.
            None if bare && self.found.serving_at.is_some() && exit.reason != ExitReason::Panic => {
                is_at_start && is_saved_log
            }
            None => return Speaker::ThisProcess,
        };
        if is_next { Speaker::NextProcess } else { Speaker::Nobody }
    }

    /// Adds to its last words the etcd error or the webhook that led up to them.
    pub fn end(&mut self, mut exit: Exit, seen_at: Option<Time>, rejection: Option<Rejection>) {
        let led_up = |earlier: Time| exit.time.is_none_or(|time| time - earlier <= LEAD_UP);
        let etcd = self.found.etcd_error.as_ref().filter(|error| led_up(error.time));
        let rejection = rejection.filter(|rejection| led_up(rejection.time));
        if exit.reason == ExitReason::Fatal && etcd.is_some() && self.found.serving_at.is_none() {
            exit.reason = ExitReason::EtcdUnavailable;
        }
        if matches!(exit.reason, ExitReason::EtcdUnavailable | ExitReason::PostStartHookFailed | ExitReason::Fatal) {
            if let Some(rejection) = rejection {
                exit.message += &format!("; webhook {} was rejecting requests", rejection.webhook);
            }
            if let Some(error) = etcd {
                exit.message += &format!("; etcd: {}", error.message);
            }
        }
        exit.message = text::clean(&exit.message, 2 * limits::MESSAGE);
        self.found.exit = Some(exit);
        self.exit_seen_at = seen_at;
    }

    /// A container's times are cut to the second.
    pub fn ran_in(&self, container: &Termination) -> bool {
        let ended = container.exit.as_ref().and_then(|exit| exit.time);
        self.first_record.zip(ended).is_some_and(|(first, ended)| {
            first >= container.started_at && (first < ended || first - container.started_at < Duration::SECOND)
        })
    }

    /// When it gave up waiting for etcd, if it did so before it ever served.
    pub fn gave_up_on_etcd(&self) -> Option<Time> {
        let exit = self.exit().filter(|exit| exit.reason == ExitReason::EtcdUnavailable)?;
        exit.time.filter(|_| self.found.serving_at.is_none())
    }

    /// Whether it was running at `time`, with no trouble from etcd.
    pub fn was_well_at(&self, time: Time) -> bool {
        let is_troubled = |latest: &EtcdError| {
            (self.first_etcd_error.unwrap_or(latest.time) - LEAD_UP..=latest.time + LEAD_UP).contains(&time)
        };
        self.first_record.is_some_and(|first| first <= time)
            && (self.found.started_at.is_none() || self.found.serving_at.is_some_and(|serving| serving <= time))
            && self.exit().is_none_or(|exit| exit.time > Some(time))
            && !self.found.etcd_error.as_ref().is_some_and(is_troubled)
    }

    pub fn excuse_exit(&mut self) {
        if let Some(exit) = &mut self.found.exit {
            exit.expected = true;
        }
    }
}
