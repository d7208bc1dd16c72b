//! Follows one pod's log through restarts, rotations and broken connections, taking each line once.
//!
//! The place is found again by the cursor's own line, never by `sinceTime`: the kubelet filters every line by its stamp,
//! which would hide all that is logged after a clock steps back. Nor is it found by container ID, as a pod's status
//! lags behind its log.

mod replies;

use std::sync::Arc;
use std::time::Duration as Wait;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, timeout};

use self::replies::{Asked, CUT_SHORT, Container, KUBELET_ERROR, Outcome, Pace, TAILS};
use super::access::Access;
use super::connection::{DEADLINE, Fault};
use super::pass::{Pass, Start, Stop, latest_before, mark_of};
use super::pods::Pod;
use super::{Shared, survey};
use crate::api::{Cursor, Time};

/// An empty reply may be a cut one, so it has to come this often in a row to be believed.
const CONFIRMATIONS: u32 = 3;
/// Where a follow can go on from.
#[derive(Clone, Copy, PartialEq)]
enum Resume {
    AtCursor,
    /// The current log is empty. Any line in it is a reason to look again.
    WhenWritten,
    /// Not yet: things were changing under the read.
    Later,
}

struct Follower {
    shared: Arc<Shared>,
    pod: Pod,
    /// When everything written so far was last known to have been read.
    current_at: Time,
    doubts: u32,
}

pub(super) async fn run(shared: Arc<Shared>, pod: Pod) {
    let longest = shared.surroundings.interval(1, 6);
    let retries =
        ExponentialBuilder::new().with_min_delay(Wait::from_millis(50)).with_max_delay(longest).without_max_times();
    let mut delays = retries.build();
    let mut accesses = shared.access.subscribe();
    let mut follower = Follower { shared: Arc::clone(&shared), pod, current_at: Time::default(), doubts: 0 };
    let mut read_to_end_at = None;
    loop {
        accesses.mark_unchanged();
        let access = shared.access().await;
        let began = Instant::now();
        let caught_up = Box::pin(follower.catch_up(&access)).await;
        if caught_up != Ok(Resume::Later) {
            follower.report(&caught_up);
        }
        if let Ok(resume @ (Resume::AtCursor | Resume::WhenWritten)) = caught_up {
            // Other credentials may be for another cluster.
            let is_other =
                |published: &Option<Arc<Access>>| !published.as_ref().is_some_and(|it| Arc::ptr_eq(it, &access));
            let ended = tokio::select! {
                ended = follower.follow(&access, resume) => ended,
                _ = accesses.wait_for(is_other) => Ok(false),
            };
            read_to_end_at = (ended == Ok(true)).then(Instant::now);
            if ended.is_err() {
                follower.report(&ended);
            }
            if ended == Ok(false) || began.elapsed() > Wait::from_secs(1) {
                delays = retries.build();
            }
        }
        drop(access);
        shared.survey_now.notify_one();
        if follower.has_gone(read_to_end_at.is_some_and(|at| at.elapsed() < 3 * DEADLINE)) {
            return;
        }
        timeout(delays.next().unwrap_or(longest), accesses.changed()).await.ok();
    }
}

impl Follower {
    fn report<T>(&self, result: &Result<T, Fault>) {
        self.shared.update(|state| state.health.note_log(&self.pod.name, result));
        self.shared.followed.notify_one();
    }

    fn has_gone(&self, read_to_end: bool) -> bool {
        let name = &self.pod.name;
        if self.shared.lock().health.replicas.get(name).is_some_and(|replica| !replica.unlisted) {
            return false;
        }
        self.shared.update(|state| {
            state.health.replicas.remove(name);
            state.analysis.pod_gone(name, read_to_end);
        });
        self.shared.followed.notify_one();
        true
    }

    fn cursor(&self) -> Option<Cursor> {
        let analysis = &mut self.shared.lock().analysis;
        let stream = analysis.stream_of(&self.pod.name);
        analysis.stream(stream).cursor
    }

    /// Reads all that has been written since the cursor, in whichever containers that is.
    async fn catch_up(&mut self, access: &Access) -> Result<Resume, Fault> {
        let began = Time::now();
        let resume = match self.cursor() {
            None => self.begin(access).await?,
            Some(cursor) => self.resume(access, cursor).await?,
        };
        if resume != Resume::Later {
            (self.current_at, self.doubts) = (began, 0);
        }
        Ok(resume)
    }

    async fn begin(&mut self, access: &Access) -> Result<Resume, Fault> {
        self.confirm_cluster(access).await?;
        let beginning = Start::Beginning { head: None, is_new_container: true };
        // A kubelet in trouble must not be taken for one that has no previous container.
        self.read(access, Container::Current, Start::Never, Asked::tail(1)).await?;
        // The pod may have restarted since it was listed, so this is always worth asking.
        self.read_previous(access, beginning).await?;
        if let Some(cursor) = self.cursor() {
            return self.resume(access, cursor).await;
        }
        let outcome = self.read(access, Container::Current, beginning, Asked::default()).await?;
        Ok(if outcome.started && self.cursor().is_some() { Resume::AtCursor } else { Resume::WhenWritten })
    }

    async fn resume(&mut self, access: &Access, cursor: Cursor) -> Result<Resume, Fault> {
        let current = self.search(access, Container::Current, cursor, false).await?;
        if current.started {
            return Ok(Resume::AtCursor);
        }
        self.confirm_cluster(access).await?;
        let previous = self.read_previous(access, Start::Cursor { cursor, tail: false }).await?;
        let latest = latest_before(cursor);
        let mut start = Start::Beginning { head: current.head, is_new_container: previous.started };
        if !previous.started {
            if current.head.is_none() && self.doubt() {
                return Ok(Resume::Later);
            }
            self.shared.update(|state| {
                let stream = state.analysis.stream_of(&self.pod.name);
                state.analysis.gap(stream);
            });
            if previous.head > Some(latest) && previous.head != current.head {
                self.read_previous(access, Start::Beginning { head: previous.head, is_new_container: false }).await?;
                return Ok(Resume::Later);
            }
            // The log has lines from before the cursor but not the cursor's own, so only the later ones are surely new.
            if current.head <= Some(mark_of(cursor)) && current.last > Some(latest) {
                start = Start::After(latest);
            }
        }
        if current.head.is_none() {
            return Ok(Resume::WhenWritten);
        }
        let before = self.cursor();
        self.read(access, Container::Current, start, Asked::default()).await?;
        if self.cursor() == before {
            return Ok(Resume::Later);
        }
        if let Some(before) = before.filter(|_| previous.started) {
            self.shared.update(|state| {
                let stream = state.analysis.stream_of(&self.pod.name);
                state.analysis.check_container_start(stream, before.time);
            });
            self.shared.survey_now.notify_one();
        }
        Ok(Resume::AtCursor)
    }

    /// Counts a doubt, and tells whether it is too early to act in spite of it.
    fn doubt(&mut self) -> bool {
        self.doubts += 1;
        self.doubts < CONFIRMATIONS
    }

    /// A log that does not hold the cursor may be a new cluster's, and must not be added to the old one's report.
    async fn confirm_cluster(&self, access: &Access) -> Result<(), Fault> {
        if access.is_hosted {
            // Its pods can be read when its API cannot, which is when they matter most.
            timeout(Wait::from_secs(1), survey::identify(&self.shared, access)).await.ok();
            return if self.shared.lock().replaced { std::future::pending().await } else { Ok(()) };
        }
        match survey::identify(&self.shared, access).await {
            Err(Fault::Forbidden | Fault::NotFound) => Ok(()),
            other => other,
        }
    }

    /// Reads the previous container from `start` to its very end.
    async fn read_previous(&mut self, access: &Access, start: Start) -> Result<Outcome, Fault> {
        let first = match start {
            Start::Cursor { cursor, .. } => self.search(access, Container::Previous, cursor, false).await,
            _ => self.read(access, Container::Previous, start, Asked::default()).await,
        };
        let first = match first {
            Ok(first) if first.started => first,
            // There is none, or it has been collected.
            Err(Fault::Status(400) | KUBELET_ERROR) => return Ok(Outcome::default()),
            Err(fault) if fault != CUT_SHORT && !self.doubt() => return Ok(Outcome::default()),
            other => return other,
        };
        // A kubelet that stops ends its reply cleanly, so the end is only known when asking again brings nothing.
        let mut settled = false;
        while let Some(cursor) = self.cursor() {
            let again = self.search(access, Container::Previous, cursor, settled).await?;
            if !again.started {
                return Err(Fault::Transport("its containers changed during the read"));
            }
            if settled {
                break;
            }
            settled = self.cursor() == Some(cursor);
        }
        Ok(first)
    }

    /// Reads lines as they are written. Returns true if the kubelet ended the reply, and false if it is in doubt.
    async fn follow(&mut self, access: &Access, resume: Resume) -> Result<bool, Fault> {
        let Some(cursor) = self.cursor().filter(|_| resume == Resume::AtCursor) else {
            return self.follow_from(access, None, Start::Never).await.map(|ended| ended.unwrap_or(false));
        };
        for tail in TAILS {
            if let Some(ended) = self.follow_from(access, tail, Start::Cursor { cursor, tail: tail.is_some() }).await? {
                return Ok(ended);
            }
        }
        Ok(false)
    }

    /// `None` if the start was not in the reply.
    async fn follow_from(&mut self, access: &Access, tail: Option<u32>, start: Start) -> Result<Option<bool>, Fault> {
        let mut reply = match self.open(access, "&follow=true", tail).await {
            // Older servers send no headers until there is a line.
            Err(Fault::Timeout) if start == Start::Never => return Ok(Some(false)),
            other => other?,
        };
        let name = self.pod.name.clone();
        let mut pass = Pass::new(&name, start, true, self.current_at);
        let (mut pace, began, mut is_behind) = (Pace::new(), Instant::now(), false);
        loop {
            let is_searching = !pass.started && start != Start::Never;
            let patience = match () {
                () if is_searching => DEADLINE.saturating_sub(began.elapsed()),
                () if is_behind => Wait::from_millis(500),
                () => self.shared.surroundings.interval(1, 1),
            };
            match timeout(patience, reply.chunk()).await {
                Ok(chunk) => {
                    let Some(chunk) = chunk? else { return Ok(Some(true)) };
                    match self.feed(&mut pass, &chunk) {
                        Ok(()) if is_searching && patience.is_zero() => return Ok(Some(false)),
                        Ok(()) => pace.after(chunk.len()).await,
                        Err(Stop::Missed) => return Ok(None),
                        Err(Stop::WentBack) => return Ok(Some(false)),
                        Err(Stop::Failed(fault)) => return Err(fault),
                    }
                    is_behind = false;
                    if pass.started {
                        self.current_at = Time::now();
                    }
                }
                Err(_) if is_searching || is_behind => return Ok(Some(false)),
                // Healthy logs are silent for minutes, and so is a stream that has stalled. The log's last line tells which.
                Err(_) => {
                    let asked_at = Time::now();
                    is_behind =
                        Box::pin(self.read(access, Container::Current, Start::Never, Asked::tail(2))).await?.last
                            != pass.last;
                    if !is_behind {
                        self.current_at = asked_at;
                    }
                }
            }
        }
    }
}
