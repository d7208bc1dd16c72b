//! kube-apiserver itself: its pods, its processes, its etcd, and the times when it did not answer.

mod crashes;
mod outages;
mod process;
mod processes;
mod replicas;
mod storage;

use serde::{Deserialize, Serialize};

use self::outages::Outages;
use self::process::{Process, Speaker};
pub use self::processes::FirstBoot;
use self::processes::Processes;
use self::replicas::{Replica, Replicas};
use self::storage::Storage;
pub use self::storage::etcd_hint;
use super::conditions::Verdict;
use super::context::{Context, Now};
use super::counters::Rise;
use crate::api::{self, Duration, EtcdError, Exit, Policy, Status, Time, limits, text};
use crate::facts::{Fact, LogEvent, Moment, Position};

/// Longer than kube-apiserver itself waits for etcd before it gives up.
const START_UP_WAIT: Duration = Duration::seconds(30);
/// The last minor version that traces slow requests without `-v=2`.
const LAST_WITH_TRACES: u32 = 30;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlane {
    replicas: Replicas,
    processes: Processes,
    storage: Storage,
    outages: Outages,
    version: String,
    #[serde(skip)]
    version_in_api: String,
}

impl ControlPlane {
    #[inline]
    fn replica(&mut self, pod: &str, context: &Context) -> &mut Replica {
        // The reader of saved logs has a limit of its own, and their pods are never stored.
        self.replicas.entry(pod, if context.is_saved_log() { usize::MAX } else { limits::STREAMS })
    }

    #[inline]
    pub fn see_record(&mut self, pod: &str, moment: Option<Moment>, fact: Option<&Fact<'_>>, context: &Context) {
        if !self.replica(pod, context).in_process {
            self.begin_process(pod, moment, context);
        }
        match (fact, moment) {
            (Some(Fact::Exit { reason, message, bare }), _) => {
                let (message, time) = (text::clean(message, limits::MESSAGE), moment.map(|it| it.logged));
                self.see_exit(
                    pod,
                    Exit { reason: reason.clone(), message, time, expected: false },
                    *bare,
                    moment,
                    context,
                );
            }
            (Some(fact), Some(moment)) => self.see_fact(pod, fact, moment, context),
            _ => {}
        }
    }

    fn see_fact(&mut self, pod: &str, fact: &Fact<'_>, moment: Moment, context: &Context) {
        let time = moment.logged;
        match fact {
            Fact::WebhookFailed { name, policy, .. } | Fact::WebhookEcho { name, policy, .. } => {
                let replica = self.replica(pod, context);
                replica.traces.see_slow_call(time);
                if *policy == Policy::Closed {
                    let rejection = replica.last_rejection.get_or_insert_default();
                    text::clean_into(&mut rejection.webhook, name, limits::NAME);
                    rejection.time = time;
                }
                return;
            }
            Fact::WebhookCanceled { .. } => return self.replica(pod, context).traces.see_slow_call(time),
            Fact::Slow(trace) => {
                self.storage.see_trace(*trace, &mut self.replicas.entry(pod, usize::MAX).traces, moment)
            }
            Fact::FirstBoot => self.processes.see_first_boot(),
            Fact::Starting | Fact::Version(_)
                if self.processes.newest(pod).is_none_or(|process| process.is_succeeded_by(fact, time)) =>
            {
                self.begin_process(pod, Some(moment), context);
            }
            _ => {}
        }
        match (self.processes.newest_mut(pod), fact) {
            (Some(process), Fact::EtcdFailed { cause, message }) => process.etcd_failed(cause, message, moment),
            (Some(process), _) => process.advance(fact, time),
            (None, _) => {}
        }
    }

    fn see_exit(&mut self, pod: &str, exit: Exit, bare: bool, moment: Option<Moment>, context: &Context) {
        match self.processes.newest(pod).map(|process| process.speaker_of(&exit, bare, context.is_saved_log())) {
            Some(Speaker::ThisProcess) => {}
            Some(Speaker::NextProcess) => self.begin_process(pod, moment, context),
            Some(Speaker::Nobody) | None => return,
        }
        let rejection = self.replica(pod, context).last_rejection.take();
        if let Some(process) = self.processes.newest_mut(pod) {
            process.end(exit, moment.map(|it| it.seen), rejection);
        }
    }

    fn begin_process(&mut self, pod: &str, moment: Option<Moment>, context: &Context) {
        let replica = self.replica(pod, context);
        replica.in_process = true;
        replica.last_rejection = None;
        self.processes.begin(pod, moment);
        if self.processes.all().len() > limits::PROCESSES {
            self.drop_process(Some(pod));
        }
    }

    fn drop_process(&mut self, busy_pod: Option<&str>) {
        let left_without = self.processes.drop_one(busy_pod, &self.replicas);
        for replica in self.replicas.all_mut().iter_mut().filter(|replica| Some(&replica.pod) == left_without.as_ref())
        {
            replica.in_process = false;
        }
    }

    /// Drops a process to save room, unless few are left.
    pub fn shrink(&mut self) -> bool {
        let has_many = self.processes.all().len() > limits::PROCESSES / 4;
        if has_many {
            self.drop_process(None);
        }
        has_many
    }

    /// Returns whether that was part of the cluster's first boot.
    pub fn see_kubernetes_service(&mut self, pod: &str, time: Time) -> bool {
        let is_first = self.processes.newest_mut(pod).is_some_and(|process| process.create_kubernetes_service(time));
        if is_first {
            self.processes.see_first_boot();
        }
        is_first
    }

    pub fn see_log_event(&mut self, pod: &str, event: &LogEvent, context: &Context) {
        let newest = self.processes.newest(pod).map(Process::found);
        let is_unread = newest.is_none();
        let has_exited = newest.is_some_and(|process| process.exit.is_some());
        let lacks_start = newest.is_some_and(|process| process.started_at.is_none()) && !has_exited;
        let replica = self.replica(pod, context);
        match event {
            LogEvent::Listed(termination) => {
                replica.gone = false;
                replica.awaits_first_read |= is_unread && termination.is_some() && replica.termination.is_none();
                replica.see_termination(termination.as_ref(), context.skew);
            }
            LogEvent::Gone { .. } if replica.gone => {}
            LogEvent::Gone { read_to_end } => {
                replica.gone = true;
                replica.see_termination(None, context.skew);
                if !read_to_end && !has_exited {
                    self.replicas.open_gap_at_cursor(pod);
                }
            }
            LogEvent::NextFile { is_new_container } => replica.in_process &= !(*is_new_container || has_exited),
            LogEvent::ReadTo(position) => replica.position = *position,
            LogEvent::CursorLost => self.replicas.open_gap_at_cursor(pod),
            LogEvent::CursorFound(time) => self.replicas.close_gap(pod, *time),
            // Its first lines were rotated away.
            LogEvent::NewContainerRead(after) if lacks_start => self.replicas.open_gap(pod, *after),
            LogEvent::NewContainerRead(_) => {}
            LogEvent::LongLine => self.replicas.count_long_line(),
        }
    }

    pub fn see_version(&mut self, version: &str) {
        self.version_in_api = text::clean(version, 64);
    }

    pub fn see_answer(&mut self, at: Time) {
        self.outages.see_answer(at);
    }

    pub fn see_silence(&mut self, since: Time) {
        self.outages.see_silence(since);
    }

    pub fn see_rise(&mut self, rise: &Rise<'_>, context: &Context) {
        self.storage.see_rise(rise, context.skew);
    }

    pub fn newest_process(&self, pod: &str) -> Option<&api::Process> {
        self.processes.newest(pod).map(Process::found)
    }

    pub fn is_rediscovering(&self, pod: &str, time: Time) -> bool {
        self.processes.newest(pod).is_some_and(|process| process.is_rediscovering(time))
    }

    pub fn first_boot(&self) -> FirstBoot {
        self.processes.first_boot()
    }

    pub fn has_gaps(&self) -> bool {
        !self.replicas.gaps().is_empty()
    }

    pub fn awaits_exit_reason(&self, now: Time) -> bool {
        self.processes.awaits_exit_reason(now)
    }

    pub fn position(&self, pod: &str) -> Position {
        self.replicas.get(pod).map_or_default(|replica| replica.position)
    }

    pub fn present_pods(&self) -> impl Iterator<Item = &str> {
        self.replicas.all().iter().filter(|replica| !replica.gone).map(|replica| replica.pod.as_str())
    }

    pub fn settle(&mut self, context: &Context, now: &mut Now) {
        // The kubelet's account is the fallback, so it waits until the process's own last words have been read.
        if context.coverage.logs_caught_up {
            self.processes.end_silent(&self.replicas);
            for replica in self.replicas.all_mut() {
                replica.awaits_first_read = false;
            }
        }
        self.processes.excuse_joins();
        self.outages.settle(&self.processes, &self.replicas, context, now.time);
        for replica in self.replicas.all_mut() {
            self.storage.settle_traces(&mut replica.traces, context, now);
        }
        if let Some((error, _)) = latest_etcd_error(&self.processes, &self.replicas, context) {
            self.storage.see_error(error);
        }
        self.settle_version(context);
    }

    /// In a live cluster, an older process's version may be from before an upgrade.
    fn settle_version(&mut self, context: &Context) {
        let believed = if context.is_saved_log() { usize::MAX } else { usize::from(context.coverage.has_logs()) };
        let logged = self.processes.all().iter().rev().take(believed).map(|process| &process.found().version);
        if let Some(version) = logged.chain([&self.version_in_api]).find(|version| !version.is_empty()) {
            self.version.clone_from(version);
        }
    }

    pub fn judge_crashes(&self, context: &Context, now: &mut Now) -> Verdict {
        crashes::judge(&self.processes, &self.replicas, self.outages.latest_unexplained(), context, now)
    }

    /// `in_metrics` says that scrapes have etcd's latency.
    pub fn judge_storage(&self, in_metrics: bool, context: &Context, now: &mut Now) -> Verdict {
        let minor = self.version.strip_prefix("v1.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
        let is_traced = self.processes.all().last().is_some_and(Process::logs_traces)
            || minor.is_some_and(|minor| minor <= LAST_WITH_TRACES);
        let sees_stalls = in_metrics && context.coverage.metrics || is_traced && context.coverage.has_logs();
        self.storage.judge(latest_etcd_error(&self.processes, &self.replicas, context), sees_stalls, context, now)
    }

    pub fn project(&self, status: &mut Status) {
        status.kubernetes_version = self.version.clone();
        self.replicas.project(status);
        self.processes.project(status);
        self.storage.project(status);
        self.outages.project(status);
    }

    /// The replicas change with every line, which can as well be read again.
    pub fn worth_storing(&self) -> impl Serialize {
        (&self.processes, &self.outages)
    }
}

fn latest_etcd_error<'a>(
    processes: &'a Processes,
    replicas: &Replicas,
    context: &Context,
) -> Option<(&'a EtcdError, Time)> {
    let counts = |process: &&Process| {
        let found = process.found();
        let waiting_since = found.started_at.filter(|_| found.serving_at.is_none() && found.exit.is_none());
        let waited = waiting_since.zip(found.etcd_error.as_ref()).map(|(start, error)| error.time - start);
        // A replica that is being replaced loses its etcd member first.
        let is_routine = replicas.is_gone(process.pod()) || waited.is_some_and(|waited| waited < START_UP_WAIT);
        !process.exit().is_some_and(|exit| exit.expected) && (context.is_saved_log() || !is_routine)
    };
    processes.all().iter().filter(counts).filter_map(Process::etcd_error).max_by_key(|(_, seen_at)| *seen_at)
}
