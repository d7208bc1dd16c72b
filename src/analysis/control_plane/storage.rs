//! Slow requests, stalls and etcd errors.

use serde::{Deserialize, Serialize};

use crate::analysis::conditions::Verdict;
use crate::analysis::context::{Context, Now};
use crate::analysis::counters::Rise;
use crate::api::{self, Cause, Duration, EtcdError, Reason, Source, Status, Time, limits, text};
use crate::facts::{Moment, SLOW_ETCD_SECONDS, Trace};

/// A request that ends this close to a failed or slow webhook call was waiting for it.
const SAME_REQUEST: Duration = Duration::millis(10);
/// How long a slow request waits for the line that would explain it.
const PATIENCE: Duration = Duration::millis(250);
const MOST_PENDING: usize = 32;
const STALLED_IN_ALL: Duration = Duration::seconds(15);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    slow_requests: u64,
    slowest: Option<Duration>,
    /// It stays when its process has been dropped, or its replica has left.
    last_error: Option<EtcdError>,
    stalls: Vec<Stall>,
    dropped_stalls: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stall {
    found: api::Stall,
    /// Its end, on the operator's clock.
    seen_at: Time,
}

/// One log's slow requests that a webhook's failure may yet explain.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Traces {
    pending: Vec<SlowRequest>,
    /// When a webhook call last failed or was slow.
    last_slow_call: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SlowRequest {
    ended_at: Time,
    /// That time on the operator's clock.
    seen_at: Time,
    duration: Duration,
    /// Whether it waited on storage.
    storage: bool,
}

impl Traces {
    pub fn see_slow_call(&mut self, time: Time) {
        self.last_slow_call = Some(time);
        self.pending.retain(|request| (time - request.ended_at).abs() > SAME_REQUEST);
    }
}

impl Storage {
    pub fn see_trace(&mut self, trace: Trace, traces: &mut Traces, moment: Moment) {
        let slow = |duration, storage| SlowRequest { ended_at: moment.logged, seen_at: moment.seen, duration, storage };
        let request = match trace {
            Trace::Harmless => return,
            Trace::Webhook => return traces.see_slow_call(moment.logged),
            Trace::Read(duration) => return self.count(slow(duration, true)),
            Trace::Etcd(duration) => slow(duration, true),
            Trace::Other(duration) => slow(duration, false),
        };
        if traces.last_slow_call.is_some_and(|call| (request.ended_at - call).abs() <= SAME_REQUEST) {
            return;
        }
        traces.pending.push(request);
        let excess = traces.pending.len().saturating_sub(MOST_PENDING);
        let settled = traces.pending.iter().take_while(|earlier| moment.logged - earlier.ended_at > PATIENCE).count();
        self.count_oldest(traces, settled.max(excess));
    }

    pub fn settle_traces(&mut self, traces: &mut Traces, context: &Context, now: &mut Now) {
        let is_settled = |request: &&SlowRequest| context.is_saved_log() || now.passed(request.seen_at + PATIENCE);
        let settled = traces.pending.iter().take_while(is_settled).count();
        self.count_oldest(traces, settled);
    }

    fn count_oldest(&mut self, traces: &mut Traces, oldest: usize) {
        for request in traces.pending.drain(..oldest) {
            self.count(request);
        }
    }

    fn count(&mut self, SlowRequest { ended_at, seen_at, duration, storage }: SlowRequest) {
        self.slow_requests += 1;
        self.slowest = self.slowest.max(Some(duration));
        if storage {
            let started_at = ended_at.truncated(Duration::MILLISECOND) - duration;
            self.add_stall(api::Stall { started_at, duration, requests: 1, source: Source::Log }, seen_at);
        }
    }

    pub fn see_rise(&mut self, rise: &Rise<'_>, skew: Duration) {
        let slowest = SLOW_ETCD_SECONDS.iter().zip(&rise.slow_etcd_requests).rfind(|(_, requests)| **requests > 0);
        let (Some(since), Some((&seconds, _))) = (rise.since, slowest) else { return };
        let is_logged = |stall: &Stall| stall.found.source == Source::Log && stall.seen_at + api::Stall::LONG >= since;
        if !self.stalls.iter().any(is_logged) {
            let (duration, requests) = (Duration::seconds(seconds.into()), rise.slow_etcd_requests[0]);
            let started_at = (rise.at - skew - duration).truncated(Duration::SECOND);
            self.slowest = self.slowest.max(Some(duration));
            self.add_stall(api::Stall { started_at, duration, requests, source: Source::Metrics }, rise.at);
        }
    }

    /// Merges `new` with the stalls that it overlaps.
    fn add_stall(&mut self, mut new: api::Stall, mut seen_at: Time) {
        let stalls = &mut self.stalls;
        let first = stalls.partition_point(|stall| stall.found.ended_at() < new.started_at);
        let after = stalls.partition_point(|stall| stall.found.started_at <= new.ended_at()).max(first);
        for old in stalls.drain(first..after) {
            let (start, end) = (old.found.started_at.min(new.started_at), old.found.ended_at().max(new.ended_at()));
            let (requests, source) = (old.found.requests + new.requests, old.found.source.min(new.source));
            new = api::Stall { started_at: start, duration: end - start, requests, source };
            seen_at = seen_at.max(old.seen_at);
        }
        stalls.insert(first, Stall { found: new, seen_at });
        if stalls.len() > limits::STALLS {
            // The newest half decides the condition. Of the older half, the shortest say least.
            let shortest = (0..limits::STALLS / 2).min_by_key(|&at| stalls[at].found.duration);
            stalls.remove(shortest.unwrap_or(0));
            self.dropped_stalls += 1;
        }
    }

    pub fn see_error(&mut self, error: &EtcdError) {
        self.last_error = Some(error.clone());
    }

    /// `error` is the latest that counts, with its time on the operator's clock.
    pub fn judge(
        &self,
        error: Option<(&EtcdError, Time)>,
        sees_stalls: bool,
        context: &Context,
        now: &mut Now,
    ) -> Verdict {
        let quiet = context.spec.quiet_period();
        if let Some((error, _)) = error.filter(|(_, seen_at)| !now.passed(*seen_at + quiet)) {
            let cause = error.cause.clone().unwrap_or_default();
            return Verdict::yes(
                cause.as_str().into(),
                format!("etcd failed: {}. {}", error.message, etcd_hint(&cause)),
            );
        }
        let recent = self.stalls.iter().filter(|stall| !now.passed(stall.seen_at + quiet));
        let recent: Vec<Duration> = recent.map(|stall| stall.found.duration).collect();
        let longest = recent.iter().copied().max().unwrap_or_default();
        let all: Duration = recent.iter().copied().sum();
        if longest >= api::Stall::LONG || all >= STALLED_IN_ALL {
            let (stalls, advice) = (text::count(recent.len(), "stall"), etcd_hint(&Cause::Timeout));
            let message =
                format!("etcd had {stalls} of {} in all, the longest {}. {advice}", all.brief(), longest.brief());
            return Verdict::yes(Reason::Stalled, message);
        }
        if !sees_stalls {
            let message = "No etcd error was logged lately, but stalls would not show: from Kubernetes 1.31 on they need /metrics or a log at -v=2.";
            return Verdict::unknown(Reason::NotLogged, message);
        }
        if self.last_error.is_some() || self.stalls.iter().any(|stall| stall.found.is_long()) {
            return Verdict::no(Reason::Quiet, format!("No etcd error or long stall in the last {quiet}."));
        }
        Verdict::no(Reason::NoFailures, "No etcd error or long stall has been seen.")
    }

    pub fn project(&self, status: &mut Status) {
        let storage = &mut status.storage;
        storage.slow_requests = self.slow_requests;
        storage.slowest = self.slowest;
        storage.stalls = self.stalls.iter().map(|stall| stall.found.clone()).collect();
        if let Some(error) = &self.last_error {
            storage.cause = error.cause.clone();
            storage.message = error.message.clone();
            storage.last_error = Some(error.time);
            storage.hint = error.cause.as_ref().map_or_default(etcd_hint).into();
        }
        status.dropped.stalls = self.dropped_stalls;
    }
}

pub fn etcd_hint(cause: &Cause) -> &'static str {
    match cause {
        Cause::NoSpace => "Compact and defragment etcd, or raise its quota, and then disarm its alarm.",
        Cause::NoLeader => "Check that a majority of etcd's members are up and reach each other.",
        Cause::LeaderChanged => "Check the disk latency of etcd's members, and the network between them.",
        Cause::ClientCertificateRejected => {
            "Check that kube-apiserver's etcd client certificate is in date, and from etcd's CA."
        }
        Cause::Timeout => "Check the disk latency and the load of etcd's members.",
        Cause::CertificateUntrusted
        | Cause::CertificateExpired
        | Cause::CertificateNotYetValid
        | Cause::CertificateNameMismatch
        | Cause::TLSHandshake => "Check etcd's serving certificate against --etcd-cafile and --etcd-servers.",
        _ => "Check that etcd is running at the addresses in --etcd-servers, and read its log.",
    }
}
