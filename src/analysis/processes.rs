//! kube-apiserver processes: where each begins and ends in a stream, and whether they are crashing.

use super::clock::Clock;
use super::conditions::Verdict;
use super::{Analysis, Moment, Sight, StreamId};
use crate::api::{Duration, Exit, ExitReason, MilestoneName, Policy, Process, Reason, Termination, Time, limits, text};
use crate::facts::Fact;

/// From a process's first record to its version line, and between two tellings of one exit.
const AT_ONCE: Duration = Duration::seconds(2);
/// How long before an exit an error may lie and still explain it.
const LEAD_UP: Duration = Duration::minutes(2);
/// A `kubernetes` Service created later than this after serving was deleted and made again.
const LATEST_INIT: Duration = Duration::minutes(10);
/// How long after it serves a process may still be announcing the API groups that it found.
const REDISCOVERY: Duration = Duration::seconds(10);
const RESTARTS: usize = 3;

impl Analysis {
    pub(super) fn process(&mut self, stream: StreamId) -> Option<&mut Process> {
        let pod = &self.status.checkpoint.streams[stream.0].pod;
        // Comparing two empty strings, as a lone file's are, is slow on some processors.
        let is_own = |name: &str| if pod.is_empty() { name.is_empty() } else { name == pod };
        self.status.api_servers.iter_mut().rev().find(|process| is_own(&process.pod))
    }

    pub(super) fn begin_process(&mut self, id: StreamId, moment: Option<Moment>) {
        let stream = self.stream(id);
        (stream.in_process, stream.last_rejection) = (true, None);
        let (first_record, seen_at) = (moment.map(|it| it.logged), moment.map(|it| it.seen));
        let new = Process { pod: stream.pod.clone(), first_record, seen_at, ..Process::default() };
        let processes = &mut self.status.api_servers;
        let precedes = |old: &Process| {
            old.pod == new.pod || first_record.is_none() || (old.first_record, &old.pod) <= (first_record, &new.pod)
        };
        processes.insert(processes.iter().rposition(precedes).map_or(0, |at| at + 1), new);
        if processes.len() > limits::PROCESSES {
            self.drop_process(Some(id));
        }
    }

    /// Drops the oldest process that matters least: the very first, a first boot and a running one go last.
    pub(super) fn drop_process(&mut self, keep: Option<StreamId>) {
        let (processes, streams) = (&mut self.status.api_servers, &mut self.status.checkpoint.streams);
        let kept = keep.map(|id| streams[id.0].pod.as_str());
        let worth = |at: usize| {
            let process = &processes[at];
            let newest = processes[at + 1..].iter().all(|later| later.pod != process.pod);
            let gone = streams.iter().all(|stream| stream.pod != process.pod || stream.gone);
            (newest && kept == Some(&process.pod), newest && !gone, at == 0 || process.first_boot)
        };
        let Some(at) = (0..processes.len()).min_by_key(|&at| worth(at)) else { return };
        let dropped = processes.remove(at);
        if processes[at..].iter().all(|later| later.pod != dropped.pod) {
            streams.iter_mut().filter(|stream| stream.pod == dropped.pod).for_each(|stream| stream.in_process = false);
        }
        self.status.dropped.api_servers += 1;
    }

    pub(super) fn process_progress(&mut self, stream: StreamId, moment: Moment, fact: &Fact<'_>) {
        if matches!(fact, Fact::Starting | Fact::Version(_)) {
            let under_way = self.process(stream).is_none_or(|process| {
                let just_begun = process.first_record.is_some_and(|first| (moment.logged - first).abs() <= AT_ONCE);
                // The kubelet and kube-proxy inside older k3s print the same version line.
                let is_k3s_echo =
                    *fact == Fact::Version(process.version.as_bytes()) && process.version.contains("+k3s");
                let has_begun = !process.version.is_empty() || !(just_begun || process.started_at.is_some());
                process.exit.is_some() || has_begun && !is_k3s_echo
            });
            if under_way {
                self.begin_process(stream, Some(moment));
            }
        }
        let Some(process) = self.process(stream) else { return };
        match fact {
            Fact::Starting => process.started_at = process.first_record,
            Fact::Version(version) => {
                (process.started_at, process.version) = (process.first_record, text::clean(version, 64))
            }
            Fact::TracesEnabled => process.logs_traces = true,
            // Waiting for etcd was no fault after all. In a binary of many components, others serve later too.
            Fact::Serving if process.serving_at.is_none() && process.started_at.is_some() => {
                (process.serving_at, process.etcd_error) = (Some(moment.logged), None);
            }
            Fact::Serving => process.serving_at = process.serving_at.or(Some(moment.logged)),
            Fact::Published if process.exit.is_none() && is_initialising(process, moment.logged) => {
                process.ready_at.get_or_insert(moment.logged);
            }
            Fact::FirstBoot => {
                process.first_boot = true;
                self.status.timeline.first_boot_logged = true;
            }
            _ => {}
        }
    }

    /// Whether the stream's process has yet to become ready.
    pub(super) fn is_starting(&mut self, stream: StreamId) -> bool {
        self.process(stream).is_some_and(|process| process.started_at.is_some() && process.ready_at.is_none())
    }

    /// Whether the stream's process is a restart or a later replica that is still listing what existed before it.
    pub(super) fn is_rediscovering(&mut self, stream: StreamId, time: Time) -> bool {
        self.is_starting(stream)
            && self.process(stream).is_some_and(|process| {
                !process.first_boot && process.serving_at.is_none_or(|serving| time - serving <= REDISCOVERY)
            })
    }

    /// kubeadm starts a joining node's kube-apiserver before its etcd, so the first may well give up waiting.
    pub(super) fn is_joining(&self, process: &Process) -> bool {
        let (own, others): (Vec<_>, Vec<_>) = self.status.api_servers.iter().partition(|it| it.pod == process.pod);
        let gave_up = process.exit.as_ref().is_some_and(|exit| exit.reason == ExitReason::EtcdUnavailable);
        let is_first = own.first() == Some(&process) && process.serving_at.is_none();
        let is_running = |other: &&Process| other.exit.is_none() && other.etcd_error.is_none();
        !self.saved && gave_up && is_first && others.iter().any(is_running)
    }

    pub(super) fn kubernetes_service_created(&mut self, stream: StreamId, moment: Moment) {
        let is_new = self.status.timeline.born_at.is_none_or(|born| moment.logged - born < Duration::HOUR);
        let Some(process) = self.process(stream) else { return };
        let again = process.ready_at.is_some_and(|ready| moment.logged - ready > AT_ONCE);
        if is_new && !again && (process.serving_at.is_none() || is_initialising(process, moment.logged)) {
            (process.first_boot, process.ready_at) = (true, Some(moment.logged));
            self.status.timeline.first_boot_logged = true;
            self.propose_from_log(&MilestoneName::APIReady, moment.logged);
        }
    }

    /// A webhook call ended badly, which may explain a slow request or a crash.
    pub(super) fn call_failed(&mut self, id: StreamId, name: &[u8], policy: Option<Policy>, moment: Moment) {
        self.slow_call(id, moment);
        if policy == Some(Policy::Closed) {
            let rejection = self.stream(id).last_rejection.get_or_insert_default();
            text::clean_into(&mut rejection.webhook, name, limits::NAME);
            rejection.time = moment.logged;
        }
    }

    pub(super) fn exit(&mut self, id: StreamId, moment: Option<Moment>, reason: &ExitReason, words: &[u8], bare: bool) {
        let time = moment.map(|it| it.logged);
        let words = text::clean(words, limits::MESSAGE);
        let Some(process) = self.process(id) else { return };
        // These end a process before it has logged its start.
        let at_start = matches!(reason, ExitReason::BadFlag | ExitReason::MissingFile | ExitReason::PortInUse);
        let is_new_process = match &process.exit {
            Some(earlier) => {
                let at_once = time.zip(earlier.time).is_none_or(|(time, earlier)| (time - earlier).abs() <= AT_ONCE);
                let retold = earlier.is_crash() && at_once && !earlier.message.starts_with(&words);
                if !at_start || retold {
                    return;
                }
                true
            }
            // A running server does not end with a bare error: it is the tail of some other message.
            None if bare && process.serving_at.is_some() && *reason != ExitReason::Panic => {
                if !at_start || !self.saved {
                    return;
                }
                true
            }
            None => false,
        };
        if is_new_process {
            self.begin_process(id, moment);
        }
        let rejection = self.stream(id).last_rejection.take();
        let Some(process) = self.process(id) else { return };
        let led_up = |earlier: Time| time.is_none_or(|time| time - earlier <= LEAD_UP);
        let etcd = process.etcd_error.as_ref().filter(|error| led_up(error.time));
        let reason = match reason {
            ExitReason::Fatal if etcd.is_some() && process.serving_at.is_none() => ExitReason::EtcdUnavailable,
            other => other.clone(),
        };
        let mut message = words;
        if matches!(reason, ExitReason::EtcdUnavailable | ExitReason::PostStartHookFailed | ExitReason::Fatal) {
            if let Some(rejection) = rejection.filter(|it| led_up(it.time)) {
                message += &format!("; webhook {} was rejecting requests", rejection.webhook);
            }
            if let Some(error) = etcd {
                message += &format!("; etcd: {}", error.message);
            }
        }
        let message = text::clean(message, 2 * limits::MESSAGE);
        process.exit = Some(Exit { reason, message, time, seen_at: moment.map(|it| it.seen) });
    }

    /// Whether a process has just been replaced without a word, so that only its pod's status, which lags, can say why.
    pub fn awaits_exit(&self, now: Time) -> bool {
        let processes = &self.status.api_servers;
        let just_begun =
            processes.iter().enumerate().filter(|(_, it)| it.seen_at.is_some_and(|seen| now - seen < LEAD_UP));
        just_begun
            .filter_map(|(at, new)| processes[..at].iter().rfind(|old| old.pod == new.pod))
            .any(|old| old.exit.is_none())
    }

    pub(super) fn terminated(&mut self, pod: &str, mut termination: Termination) {
        let (id, skew) = (self.stream_of(pod), self.skew);
        let stream = self.stream(id);
        let known = stream.termination.take().filter(|known| known.started_at == termination.started_at);
        if let Some(exit) = &mut termination.exit {
            exit.seen_at = known.and_then(|known| known.exit?.seen_at).or(exit.time.map(|time| time + skew));
        }
        stream.termination = Some(termination);
    }

    pub(super) fn settle_processes(&mut self, sight: &Sight) {
        let status = &mut self.status;
        // The kubelet's account is the fallback, so it waits until the process's own last words have been read.
        for stream in status.checkpoint.streams.iter().filter(|_| sight.caught_up) {
            let Some(termination) = &stream.termination else { continue };
            let mut ran = status.api_servers.iter_mut().filter(|it| it.pod == stream.pod && ran_in(it, termination));
            if let Some(process) = ran.next_back().filter(|process| process.exit.is_none()) {
                process.exit.clone_from(&termination.exit);
            }
        }
        let logged = status.api_servers.iter().rev().map(|process| &process.version);
        let mut logged = logged.take(if self.saved { usize::MAX } else { usize::from(sight.has_logs()) });
        let version = logged.find(|version| !version.is_empty()).unwrap_or(&self.api_version);
        if !version.is_empty() {
            status.kubernetes_version.clone_from(version);
        }
    }

    pub(super) fn judge_crashes(&self, sight: &Sight, clock: &mut Clock) -> Verdict {
        let (processes, quiet) = (&self.status.api_servers, self.spec.quiet_period());
        let mut exits: Vec<(&str, &Exit)> = processes
            .iter()
            .filter(|it| !self.is_joining(it))
            .filter_map(|it| Some((&*it.pod, it.exit.as_ref()?)))
            .collect();
        let mut looping = None;
        for stream in &self.status.checkpoint.streams {
            let Some(termination) = &stream.termination else { continue };
            if !processes.iter().any(|process| process.pod == stream.pod && ran_in(process, termination)) {
                exits.extend(termination.exit.as_ref().map(|exit| (&*stream.pod, exit)));
            }
            looping = looping.or(termination.crash_looping.then_some(&*stream.pod));
        }
        exits.retain(|(_, exit)| exit.is_crash());
        let mut recent = |time: Option<Time>| time.is_none_or(|time| !clock.passed(time + quiet));
        let current = exits.iter().filter(|(pod, exit)| recent(exit.seen_at) || looping == Some(pod));
        if let Some((pod, exit)) = current.max_by_key(|(_, exit)| exit.seen_at) {
            return Verdict::yes(exit.reason.as_str().into(), format!("{} ended: {}", name(pod), exit.message));
        }
        let restarts = processes.iter().enumerate().filter(|(at, process)| {
            process.started_at.is_some() && processes[..*at].iter().any(|earlier| earlier.pod == process.pod)
        });
        let restarts: Vec<&str> = restarts.filter(|(_, it)| recent(it.seen_at)).map(|(_, it)| &*it.pod).collect();
        let restless = restarts.iter().find(|pod| restarts.iter().filter(|other| other == pod).count() >= RESTARTS);
        if let Some(pod) = restless.copied().or(looping) {
            let advice = "Its log shows no crash: check its liveness probe, and what edits its manifest.";
            return Verdict::yes(Reason::Restarting, format!("{} keeps restarting. {advice}", name(pod)));
        }
        match exits.last() {
            _ if !sight.has_logs() => {
                Verdict::unknown(Reason::NotLogged, "Only a log shows crashes, and none is being read.")
            }
            Some((pod, exit)) => {
                Verdict::no(Reason::Quiet, format!("No crash since {} ended with {}.", name(pod), exit.reason))
            }
            None => Verdict::no(Reason::NoFailures, "No kube-apiserver has crashed."),
        }
    }
}

fn name(pod: &str) -> &str {
    if pod.is_empty() { "kube-apiserver" } else { pod }
}

fn is_initialising(process: &Process, time: Time) -> bool {
    process.serving_at.is_some_and(|serving| time - serving <= LATEST_INIT)
}

/// A container's times are cut to the second.
fn ran_in(process: &Process, termination: &Termination) -> bool {
    let ended = termination.exit.as_ref().and_then(|exit| exit.time);
    process.first_record.zip(ended).is_some_and(|(first, ended)| {
        first >= termination.started_at && (first < ended || first - termination.started_at < Duration::SECOND)
    })
}
