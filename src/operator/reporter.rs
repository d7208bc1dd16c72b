//! One report's task: watches its cluster, and decides when the status is written.

use std::sync::Arc;
use std::time::Duration as Wait;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Context;
use super::store::{Reread, Snapshot, Store, Written};
use crate::analysis::Analysis;
use crate::api::{Checkpoint, ConditionType, Status, Time, Truth};
use crate::cluster::{Owner, Target, Watch};

const SECOND: Wait = Wait::from_secs(1);
/// Counts that keep rising are written ever less often, down to this.
const SLOWEST_COUNTS: Wait = Wait::from_secs(5);
/// How long a new trouble waits for the cluster's answer before it is judged without.
const LOOKUP_PATIENCE: Wait = Wait::from_secs(3);
const BETWEEN_EVALUATIONS: Wait = Wait::from_millis(25);
/// Lines without facts are read again after a crash, but no more than this.
const UNSAVED_BYTES: u64 = 1024 * 1024;

/// What the controller has to tell a reporter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mail {
    /// The report's latest version in the controller's watch.
    pub version: String,
    pub owner: Option<Owner>,
    pub owner_unknown: bool,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Deleted,
    /// The operator is stopping.
    Stopping,
}

/// How soon a difference from the stored status has to be written.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Change {
    None,
    /// Counts, times and texts.
    Details,
    /// A condition, a state or the timeline.
    Judgement,
    /// A fault has turned True.
    Alarm,
}

/// When each kind of change may next be written.
struct Pace {
    written_at: Option<Instant>,
    alarmed_at: Option<Instant>,
    details_wait: Wait,
    retry_at: Instant,
    retries: ExponentialBackoff,
}

struct Reporter {
    context: Arc<Context>,
    store: Store,
    mailbox: watch::Receiver<Mail>,
    seen_version: String,
    pace: Pace,
}

/// `start_at` is this report's turn, so that a fleet does not start at once.
pub(super) async fn run(context: Arc<Context>, store: Store, mailbox: watch::Receiver<Mail>, start_at: Instant) {
    let mut reporter = Reporter { context, store, mailbox, seen_version: String::new(), pace: Pace::new() };
    tokio::select! {
        () = sleep_until(start_at) => {}
        _ = reporter.mailbox.wait_for(|mail| mail.end.is_some()) => {}
    }
    let mut status = Some(reporter.store.stored.status());
    while let Some(from) = status.filter(|_| reporter.mailbox.borrow().end.is_none()) {
        status = reporter.watch(from).await;
    }
    if reporter.mailbox.borrow().end == Some(End::Deleted) {
        reporter.store.deleted();
    }
    reporter.store.close().await;
}

impl Reporter {
    fn target(&self) -> Target {
        let (mail, store) = (self.mailbox.borrow(), &self.store);
        let (namespace, name) = (store.key.namespace.clone(), store.key.name.clone());
        Target {
            namespace,
            name,
            spec: store.spec.clone(),
            owner: mail.owner.clone(),
            owner_unknown: mail.owner_unknown,
        }
    }

    /// Watches until the target or the stored status changes under it, and returns the status to carry on from.
    async fn watch(&mut self, from: Status) -> Option<Status> {
        let (target, generation) = (self.target(), self.store.generation);
        let mut analysis = Analysis::new(target.spec.clone(), from);
        analysis.set_generation(generation);
        let watch = Watch::start(Arc::clone(&self.context.surroundings), target.clone(), analysis);
        // `stale` is set while the stored report may differ from the one last seen.
        let (began, mut asked_at, mut stale) = (Instant::now(), None, false);
        loop {
            let Mail { version, end, .. } = self.mailbox.borrow_and_update().clone();
            if end == Some(End::Stopping) {
                Box::pin(self.save(&watch)).await;
            }
            if end.is_some() {
                return None;
            }
            if watch.state().replaced {
                return Some(Status::default());
            }
            if version != self.seen_version {
                stale |= !self.store.knows(&version);
                self.seen_version = version;
            }
            if stale && Instant::now() >= self.pace.retry_at {
                match Box::pin(self.store.reread()).await {
                    Reread::Theirs => return Some(self.store.stored.status()),
                    Reread::Ours => stale = false,
                    Reread::Nothing => self.pace.failed(),
                }
            }
            if self.store.generation != generation || self.target() != target {
                return Some(watch.state().analysis.status().clone());
            }
            let (snapshot, mut wake_at) = self.evaluate(&watch, began, &mut asked_at);
            let (snapshot, change) = snapshot.unwrap_or((Snapshot::default(), Change::None));
            match self.pace.due(change) {
                Some(due) if due <= Instant::now() && !stale => {
                    let unsaved = std::mem::take(&mut watch.state().bytes_read);
                    match Box::pin(self.store.write(snapshot)).await {
                        Written::Yes => {
                            self.pace.written(change);
                            continue;
                        }
                        Written::Conflict => stale = true,
                        Written::Failed => self.pace.failed(),
                    }
                    watch.state().bytes_read += unsaved;
                    continue;
                }
                due => {
                    drop(snapshot);
                    let retry = stale.then_some(self.pace.retry_at);
                    wake_at = [wake_at, due, retry].into_iter().flatten().min();
                }
            }
            let rest = sleep(BETWEEN_EVALUATIONS);
            tokio::select! {
                () = watch.changed() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
                mailed = self.mailbox.changed() => mailed.ok()?,
            }
            rest.await;
        }
    }

    /// The status as of now, unless it is too early to judge, and when to look again at the latest.
    fn evaluate(
        &self,
        watch: &Watch,
        began: Instant,
        asked_at: &mut Option<Instant>,
    ) -> (Option<(Snapshot, Change)>, Option<Instant>) {
        let (mut state, now, stored) = (watch.state(), Time::now(), &self.store.stored);
        // What is stored stands until the backlog is read. A new report gets its conditions soon all the same.
        if !state.health.is_decided(now) && (!stored.findings.conditions.is_empty() || began.elapsed() < SECOND) {
            return (None, Some(Instant::now() + SECOND));
        }
        if state.health.is_answering() && state.analysis.awaits_lookup() {
            let patience = *asked_at.get_or_insert_with(Instant::now) + LOOKUP_PATIENCE;
            if Instant::now() < patience {
                return (None, Some(patience));
            }
        }
        *asked_at = None;
        let next = state.evaluate(now);
        let snapshot = Snapshot::of(state.analysis.status().clone());
        let change = match change(stored, &snapshot) {
            Change::None if state.bytes_read >= UNSAVED_BYTES => Change::Details,
            change => change,
        };
        (Some((snapshot, change)), next.map(|next| Instant::now() + (next - now).min(crate::api::Duration::HOUR).std()))
    }

    /// Saves the cursors, so that the next start reads nothing again. What is not saved is not lost either.
    async fn save(&mut self, watch: &Watch) {
        let snapshot = {
            let (mut state, now) = (watch.state(), Time::now());
            if state.replaced
                || !state.health.is_decided(now)
                || state.analysis.awaits_lookup() && state.health.is_answering()
            {
                return;
            }
            state.evaluate(now);
            Snapshot::of(state.analysis.status().clone())
        };
        let stored = &self.store.stored;
        if change(stored, &snapshot) > Change::None || stored.checkpoint.streams != snapshot.checkpoint.streams {
            self.store.write(snapshot).await;
        }
    }
}

fn change(old: &Snapshot, new: &Snapshot) -> Change {
    // A process's first counters are what its later ones are read against.
    let knows = |checkpoint: &Checkpoint, start| checkpoint.scrapes.iter().any(|known| known.process_start == start);
    let new_baseline = new.checkpoint.scrapes.iter().any(|baseline| !knows(&old.checkpoint, baseline.process_start));
    let (old, new) = (&*old.findings, &*new.findings);
    if old == new {
        return if new_baseline { Change::Details } else { Change::None };
    }
    if ConditionType::FAULTS.iter().any(|fault| new.truth(fault) == Truth::True && old.truth(fault) != Truth::True) {
        return Change::Alarm;
    }
    let verdicts =
        |status: &Status| status.conditions.iter().map(|it| (it.status, it.reason.clone())).collect::<Vec<_>>();
    let states = |status: &Status| status.troubles().map(|entry| entry.trouble.state.clone()).collect::<Vec<_>>();
    let judged_alike = verdicts(old) == verdicts(new) && states(old) == states(new) && old.milestones == new.milestones;
    if judged_alike && old.observed_generation == new.observed_generation { Change::Details } else { Change::Judgement }
}

impl Pace {
    fn new() -> Self {
        Self {
            written_at: None,
            alarmed_at: None,
            details_wait: SECOND,
            retry_at: Instant::now(),
            retries: Self::retries(),
        }
    }

    fn retries() -> ExponentialBackoff {
        let builder =
            ExponentialBuilder::new().with_min_delay(Wait::from_millis(250)).with_max_delay(Wait::from_secs(8));
        builder.with_jitter().without_max_times().build()
    }

    fn due(&self, change: Change) -> Option<Instant> {
        let earliest = match change {
            Change::None => return None,
            Change::Details => self.written_at.map(|at| at + self.details_wait),
            Change::Judgement => self.written_at.map(|at| at + SECOND),
            Change::Alarm => self.alarmed_at.map(|at| at + SECOND),
        };
        earliest.max(Some(self.retry_at))
    }

    fn written(&mut self, change: Change) {
        let is_steady =
            change == Change::Details && self.written_at.is_some_and(|at| at.elapsed() < self.details_wait + SECOND);
        self.details_wait = if is_steady { (self.details_wait + SECOND / 2).min(SLOWEST_COUNTS) } else { SECOND };
        (self.written_at, self.retries) = (Some(Instant::now()), Self::retries());
        if change == Change::Alarm {
            self.alarmed_at = self.written_at;
        }
    }

    fn failed(&mut self) {
        self.retry_at = Instant::now() + self.retries.next().unwrap_or(SECOND);
    }
}
