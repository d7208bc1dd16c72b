//! One report's task: has its cluster monitored, and writes what that finds.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until};
use tracing::debug;

use super::context::Context;
use super::report::RawReport;
use super::store::{Reread, Store, Written};
use super::write_policy::{Change, WritePolicy};
use crate::analysis::Analysis;
use crate::api::Status;
use crate::cluster::{Owner, Target, Turn};
use crate::monitor::Monitor;

/// Lines without facts are read again after a crash, but no more than this.
const UNSAVED_BYTES: u64 = 1024 * 1024;
/// A cluster that has not answered by then costs next to nothing, and must not hold up others' first looks.
const FIRST_ANSWER: Duration = Duration::from_secs(1);

/// What the controller last saw.
#[derive(Clone, Debug, Default)]
pub struct Latest {
    /// The report's.
    pub version: String,
    pub ownership: Ownership,
    pub end: Option<End>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ownership {
    pub owner: Option<Owner>,
    /// Clusters cannot be listed, so the lack of an owner means nothing.
    pub is_unknown: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// The report was deleted, or no longer has this release's labels.
    Gone,
    /// The operator is stopping.
    Stopping,
}

/// How far the monitor had got when its working state was last stored.
#[derive(Clone, Copy, Default)]
struct Saved {
    fingerprint: u64,
    log_bytes: u64,
}

/// Findings and the working state of the same moment.
struct Write {
    findings: Box<Status>,
    checkpoint: String,
    saved: Saved,
    change: Change,
}

struct Reporter {
    context: Arc<Context>,
    store: Store,
    latest: watch::Receiver<Latest>,
    seen_version: String,
    /// Whether the stored report may differ from the one last seen.
    is_stale: bool,
    policy: WritePolicy,
    /// `None` while the report cannot be read.
    monitor: Option<Box<Monitor>>,
    saved: Saved,
    /// Held until the first look has ended, with the time by which the cluster has to answer.
    first_look: Option<(Turn, Instant)>,
}

/// It asks nothing before `start_at`, so that a fleet does not start at once.
pub async fn run(context: Arc<Context>, report: RawReport, latest: watch::Receiver<Latest>, start_at: Instant) {
    let (store, analysis) = Store::new(Arc::clone(&context), report);
    let mut reporter = Reporter {
        context,
        store,
        latest,
        seen_version: String::new(),
        is_stale: false,
        policy: WritePolicy::new(),
        monitor: None,
        saved: Saved::default(),
        first_look: None,
    };
    reporter.first_look = reporter.wait_for_turn(start_at).await.map(|turn| (turn, Instant::now() + FIRST_ANSWER));
    if reporter.first_look.is_some() {
        reporter.resume(analysis);
    }
    match reporter.keep().await {
        Some(End::Stopping) => Box::pin(reporter.save()).await,
        Some(End::Gone) => {
            reporter.monitor = None;
            Box::pin(reporter.store.count_if_deleted()).await;
        }
        None => {}
    }
    reporter.store.close().await;
}

impl Reporter {
    fn target(&self) -> Target {
        let Ownership { owner, is_unknown } = self.latest.borrow().ownership.clone();
        self.store.target(owner, is_unknown)
    }

    /// `None` if the report ends first.
    async fn wait_for_turn(&mut self, start_at: Instant) -> Option<Turn> {
        let turn = async {
            sleep_until(start_at).await;
            self.context.first_looks.turn().await
        };
        tokio::select! {
            turn = turn => Some(turn),
            _ = self.latest.wait_for(|latest| latest.end.is_some()) => None,
        }
    }

    /// Ends the first look's turn if it is no longer needed, and returns when to check again.
    fn give_way(&mut self) -> Option<Instant> {
        let (turn, answer_by) = self.first_look.take()?;
        let monitor = self.monitor.as_ref().filter(|monitor| monitor.is_taking_first_look())?;
        let check_at = Some(answer_by).filter(|&at| at > Instant::now());
        if check_at.is_some() || monitor.has_answer_from_api() {
            self.first_look = Some((turn, answer_by));
        }
        check_at
    }

    fn resume(&mut self, analysis: Option<Box<Analysis>>) {
        self.saved =
            Saved { fingerprint: analysis.as_ref().map_or(0, |analysis| analysis.fingerprint()), log_bytes: 0 };
        let environment = Arc::clone(&self.context.environment);
        self.monitor = analysis.map(|analysis| Box::new(Monitor::new(environment, self.target(), *analysis)));
    }

    /// Returns `None` if the controller has gone without a word.
    async fn keep(&mut self) -> Option<End> {
        loop {
            let Latest { version, end, .. } = self.latest.borrow_and_update().clone();
            if end.is_some() {
                return end;
            }
            if version != self.seen_version {
                self.is_stale |= !self.store.knows(&version);
                self.seen_version = version;
            }
            if self.is_stale && Instant::now() >= self.policy.retry_at() {
                Box::pin(self.reread()).await;
                continue;
            }
            let mut wake_at = self.is_stale.then(|| self.policy.retry_at());
            if let Some((status, change)) = self.evaluate(UNSAVED_BYTES).filter(|_| !self.is_stale) {
                if self.policy.due(change) <= Instant::now() {
                    Box::pin(self.write_in_turn(status, change, UNSAVED_BYTES)).await;
                    continue;
                }
                wake_at = Some(self.policy.due(change));
            }
            let wake_at = wake_at.into_iter().chain(self.give_way()).min();
            let changed = OptionFuture::from(self.monitor.as_mut().map(|monitor| monitor.changed()));
            tokio::select! {
                Some(()) = changed => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
                told = self.latest.changed() => told.ok()?,
            }
        }
    }

    /// The status as of now, if it is worth a write. A cursor alone is, once it has moved by `unsaved_bytes`.
    fn evaluate(&mut self, unsaved_bytes: u64) -> Option<(Box<Status>, Change)> {
        let target = self.target();
        let monitor = self.monitor.as_mut()?;
        monitor.retarget(target);
        let status = monitor.evaluate()?;
        let has_unsaved_state = || {
            self.store.is_outdated()
                || monitor.log_bytes() - self.saved.log_bytes >= unsaved_bytes
                || monitor.fingerprint() != self.saved.fingerprint
        };
        let change =
            Change::between(self.store.findings(), &status).or_else(|| has_unsaved_state().then_some(Change::Details));
        Some((Box::new(status), change?))
    }

    async fn reread(&mut self) {
        let reread = match &mut self.monitor {
            Some(monitor) => monitor.during(self.store.reread()).await,
            None => self.store.reread().await,
        };
        match reread {
            Reread::Nothing => return self.policy.failed(),
            Reread::Ours => {}
            Reread::Theirs(analysis) => self.resume(analysis),
        }
        self.is_stale = false;
    }

    /// A write that has to queue is made anew when its turn comes, so that the queue holds no statuses and stores no
    /// outdated one. An alarm is kept, as a later evaluation might be put off.
    async fn write_in_turn(&mut self, status: Box<Status>, change: Change, unsaved_bytes: u64) {
        let context = Arc::clone(&self.context);
        let mut kept = None;
        if change == Change::Alarm || context.writes.available_permits() > 0 {
            let Some(write) = self.prepare(status, change) else { return };
            kept = Some(write);
        } else {
            drop(status);
        }
        let Some(monitor) = &mut self.monitor else { return };
        let Ok(place) = monitor.during(context.writes.acquire()).await else { return };
        let made_anew = || self.evaluate(unsaved_bytes).and_then(|(status, change)| self.prepare(status, change));
        if let Some(write) = kept.or_else(made_anew) {
            self.write(write, &place).await;
        }
    }

    fn prepare(&mut self, findings: Box<Status>, change: Change) -> Option<Write> {
        let monitor = self.monitor.as_mut()?;
        let checkpoint = monitor.checkpoint().inspect_err(|_| self.policy.failed()).ok()?;
        let saved = Saved { fingerprint: monitor.fingerprint(), log_bytes: monitor.log_bytes() };
        Some(Write { findings, checkpoint, saved, change })
    }

    async fn write(&mut self, Write { findings, checkpoint, saved, change }: Write, place: &SemaphorePermit<'_>) {
        let Some(monitor) = &mut self.monitor else { return };
        debug!(?change, "writing");
        match monitor.during(self.store.write(*findings, checkpoint, place)).await {
            Written::Yes => {
                self.saved = saved;
                self.policy.written(change);
            }
            Written::Conflict => self.is_stale = true,
            Written::Failed => self.policy.failed(),
        }
    }

    /// Saves the cursors, so that the next start reads nothing again. What is not saved is not lost either.
    async fn save(&mut self) {
        if let Some((status, change)) = self.evaluate(1) {
            self.write_in_turn(status, change, 1).await;
        }
    }
}
