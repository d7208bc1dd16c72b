//! Slow requests, stalls and etcd errors.

use super::clock::Clock;
use super::conditions::Verdict;
use super::{Analysis, Moment, Sight, StreamId, hints};
use crate::api::{
    Cause, Duration, EtcdError, PendingTrace, Process, Reason, Source, Stall, Status, Time, limits, text,
};
use crate::facts::{SLOW_ETCD_SECONDS, Trace};

/// A request that ends this close to a failed or slow webhook call was waiting for it.
const SAME_REQUEST: Duration = Duration::millis(10);
/// How long a slow request waits for the line that would explain it.
const PATIENCE: Duration = Duration::millis(250);
const MOST_PENDING: usize = 32;
/// Longer than kube-apiserver itself waits for etcd before it gives up.
const START_UP_WAIT: Duration = Duration::seconds(30);
const LONG_STALL: Duration = Duration::seconds(5);
const STALLED_IN_ALL: Duration = Duration::seconds(15);

impl Analysis {
    pub(super) fn slow_request(&mut self, id: StreamId, trace: Trace, moment: Moment) {
        if let Some(process) = self.process(id) {
            process.logs_traces = true;
        }
        let request =
            |duration, storage| PendingTrace { ended_at: moment.logged, seen_at: moment.seen, duration, storage };
        let request = match trace {
            Trace::ByNature => return,
            Trace::Webhook => return self.slow_call(id, moment),
            Trace::Read(duration) => return count(&mut self.status, request(duration, true)),
            Trace::Etcd(duration) => request(duration, true),
            Trace::Other(duration) => request(duration, false),
        };
        let stream = self.stream(id);
        if stream.last_slow_call.is_some_and(|call| (request.ended_at - call).abs() <= SAME_REQUEST) {
            return;
        }
        stream.pending_traces.push(request);
        let excess = stream.pending_traces.len().saturating_sub(MOST_PENDING);
        let settled =
            stream.pending_traces.iter().take_while(|earlier| moment.logged - earlier.ended_at > PATIENCE).count();
        self.count_pending(id, settled.max(excess));
    }

    pub(super) fn slow_call(&mut self, id: StreamId, moment: Moment) {
        let stream = self.stream(id);
        stream.last_slow_call = Some(moment.logged);
        stream.pending_traces.retain(|request| (moment.logged - request.ended_at).abs() > SAME_REQUEST);
    }

    fn count_pending(&mut self, id: StreamId, oldest: usize) {
        for _ in 0..oldest {
            let request = self.stream(id).pending_traces.remove(0);
            count(&mut self.status, request);
        }
    }

    pub(super) fn etcd_failed(&mut self, id: StreamId, cause: &Cause, message: &[u8], moment: Moment) {
        // etcd may well be stopping together with a process that is shutting down.
        let Some(process) = self.process(id).filter(|process| process.exit.is_none()) else { return };
        let error = process.etcd_error.get_or_insert_default();
        (error.cause, error.time, error.seen_at) = (Some(cause.clone()), moment.logged, moment.seen);
        text::clean_into(&mut error.message, message, limits::MESSAGE);
    }

    /// `slower` is how many etcd requests since the scrape at `since` took longer than each of [`SLOW_ETCD_SECONDS`].
    pub(super) fn slow_in_metrics(&mut self, slower: &[u64], since: Time, now: Time) {
        let Some((&seconds, _)) = SLOW_ETCD_SECONDS.iter().zip(slower).rfind(|(_, requests)| **requests > 0) else {
            return;
        };
        let storage = &mut self.status.storage;
        if storage.stalls.iter().any(|stall| stall.source == Source::Log && stall.seen_at + LONG_STALL >= since) {
            return;
        }
        let duration = Duration::seconds(seconds.into());
        storage.slowest = storage.slowest.max(Some(duration));
        let started_at = (now - self.skew - duration).truncated(Duration::SECOND);
        add_stall(
            &mut self.status,
            Stall { started_at, duration, requests: slower[0], source: Source::Metrics, seen_at: now },
        );
    }

    pub(super) fn settle_storage(&mut self, clock: &mut Clock) {
        for id in (0..self.status.checkpoint.streams.len()).map(StreamId) {
            let saved = self.saved;
            let pending = self.stream(id).pending_traces.iter();
            let settled = pending.take_while(|request| saved || clock.passed(request.seen_at + PATIENCE)).count();
            self.count_pending(id, settled);
        }
        if let Some(error) = self.latest_etcd_error().cloned() {
            let storage = &mut self.status.storage;
            (storage.cause, storage.message, storage.last_error) = (error.cause, error.message, Some(error.time));
        }
    }

    fn latest_etcd_error(&self) -> Option<&EtcdError> {
        let counts = |process: &&Process| {
            let waiting_since = process.started_at.filter(|_| process.serving_at.is_none() && process.exit.is_none());
            let waited = waiting_since.zip(process.etcd_error.as_ref()).map(|(start, error)| error.time - start);
            // A replica that is being replaced loses its etcd member first.
            let has_left = self.status.checkpoint.streams.iter().any(|stream| stream.pod == process.pod && stream.gone);
            self.saved || !has_left && !self.is_joining(process) && waited.is_none_or(|waited| waited >= START_UP_WAIT)
        };
        let errors = self.status.api_servers.iter().filter(counts).filter_map(|process| process.etcd_error.as_ref());
        errors.max_by_key(|error| error.seen_at)
    }

    pub(super) fn judge_storage(&self, sight: &Sight, clock: &mut Clock) -> Verdict {
        let (status, quiet) = (&self.status, self.spec.quiet_period());
        if let Some(error) = self.latest_etcd_error().filter(|error| !clock.passed(error.seen_at + quiet)) {
            let cause = error.cause.clone().unwrap_or_default();
            let message = format!("etcd failed: {}. {}", error.message, hints::for_etcd(&cause));
            return Verdict::yes(cause.as_str().into(), message);
        }
        let recent = status.storage.stalls.iter().filter(|stall| !clock.passed(stall.seen_at + quiet));
        let recent: Vec<Duration> = recent.map(|stall| stall.duration).collect();
        let (longest, all) =
            (recent.iter().copied().max().unwrap_or_default(), recent.iter().copied().sum::<Duration>());
        if longest >= LONG_STALL || all >= STALLED_IN_ALL {
            let stalls = text::count(recent.len(), "stall");
            let advice = hints::for_etcd(&Cause::Timeout);
            let message =
                format!("etcd had {stalls} of {} in all, the longest {}. {advice}", all.brief(), longest.brief());
            return Verdict::yes(Reason::Stalled, message);
        }
        let in_metrics = sight.metrics && status.checkpoint.scrapes.iter().any(|it| !it.slow_etcd_requests.is_empty());
        let in_traces = sight.has_logs()
            && (status.api_servers.last().is_some_and(|it| it.logs_traces)
                || traces_by_default(&status.kubernetes_version));
        if !in_metrics && !in_traces {
            let message = "No etcd error was logged lately, but stalls would not show: from Kubernetes 1.31 on they need /metrics or a log at -v=2.";
            return Verdict::unknown(Reason::NotLogged, message);
        }
        if status.storage.cause.is_some() || status.storage.stalls.iter().any(|stall| stall.duration >= LONG_STALL) {
            return Verdict::no(Reason::Quiet, format!("No etcd error or long stall in the last {quiet}."));
        }
        Verdict::no(Reason::NoFailures, "No etcd error or long stall has been seen.")
    }
}

fn traces_by_default(version: &str) -> bool {
    let minor = version.strip_prefix("v1.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| minor <= 30)
}

fn count(status: &mut Status, request: PendingTrace) {
    status.storage.slow_requests += 1;
    status.storage.slowest = status.storage.slowest.max(Some(request.duration));
    if request.storage {
        let started_at = request.ended_at.truncated(Duration::MILLISECOND) - request.duration;
        let (duration, seen_at) = (request.duration, request.seen_at);
        add_stall(status, Stall { started_at, duration, requests: 1, source: Source::Log, seen_at });
    }
}

/// Merges `new` with the stalls that it overlaps.
fn add_stall(status: &mut Status, mut new: Stall) {
    let stalls = &mut status.storage.stalls;
    let first = stalls.partition_point(|stall| stall.ended_at() < new.started_at);
    let after = stalls.partition_point(|stall| stall.started_at <= new.ended_at()).max(first);
    for old in stalls.drain(first..after) {
        let (start, end) = (old.started_at.min(new.started_at), old.ended_at().max(new.ended_at()));
        let (requests, seen_at) = (old.requests + new.requests, old.seen_at.max(new.seen_at));
        new = Stall { started_at: start, duration: end - start, requests, source: old.source.min(new.source), seen_at };
    }
    stalls.insert(first, new);
    if stalls.len() > limits::STALLS {
        // The newest half decides the condition. Of the older half, the shortest say least.
        let shortest = (0..limits::STALLS / 2).min_by_key(|&at| stalls[at].duration);
        stalls.remove(shortest.unwrap_or(0));
        status.dropped.stalls += 1;
    }
}
