//! One attempt to follow a log: catches up, in whichever containers that takes, and then reads lines as they are written.

use std::sync::Arc;
use std::time::Duration as Wait;

use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, timeout};

use super::reader::{Seen, Start, Stop, Written, latest_before, mark_of};
use super::requests::{Asked, CUT_SHORT, Container, KUBELET_ERROR, Log, Pace, Reading, TAILS};
use crate::cluster::access::Access;
use crate::cluster::environment::Environment;
use crate::cluster::error::RequestError;
use crate::cluster::objects;
use crate::cluster::reply::DEADLINE;
use crate::cluster::update::Update;
use crate::facts::{Cursor, LogEvent, Position};

/// An empty reply may be a cut one, so it has to come this often in a row to be believed.
const CONFIRMATIONS: u32 = 3;
/// How long a follow that lacks the log's last line gets to bring it.
const CATCHING_UP: Wait = Wait::from_millis(500);
/// Hosted pods can be read when their API cannot, which is when they matter most.
const HOSTED_IDENTITY_PATIENCE: Wait = Wait::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FollowEnd {
    /// The kubelet ended the reply, as it does when the container has.
    ByKubelet,
    /// The reply could no longer be trusted to bring each line once.
    InDoubt,
    /// Things were changing under the read, so it did not catch up.
    Unsettled,
}

/// Where a follow can go on from.
#[derive(Clone, Copy, PartialEq)]
enum Resume {
    AtCursor,
    /// The current log is empty. Any line in it is a reason to look again.
    WhenWritten,
    Later,
}

pub struct Follower(Log);

impl Follower {
    pub fn new(
        environment: Arc<Environment>,
        access: Arc<Access>,
        (namespace, pod): (String, String),
        position: Position,
        reading: Reading,
        updates: Sender<Update>,
    ) -> Self {
        Self(Log { environment, access, namespace, pod, position, reading, updates })
    }

    pub async fn run(mut self) -> (Result<FollowEnd, RequestError>, Reading) {
        // Boxed, so that a follow at rest holds no room for the search.
        let ended = match Box::pin(self.catch_up()).await {
            Ok(Resume::Later) => Ok(FollowEnd::Unsettled),
            Ok(resume) => {
                self.0.tell(Update::CaughtUp(self.0.pod.as_str().into())).await;
                self.follow(resume).await
            }
            Err(error) => Err(error),
        };
        (ended, self.0.reading)
    }

    fn cursor(&self) -> Option<Cursor> {
        self.0.position.cursor
    }

    async fn catch_up(&mut self) -> Result<Resume, RequestError> {
        let began = self.0.environment.now();
        let resume = match self.cursor() {
            None => self.begin().await?,
            Some(cursor) => self.resume(cursor).await?,
        };
        if resume != Resume::Later {
            self.0.reading = Reading { current_at: began, doubts: 0 };
        }
        Ok(resume)
    }

    async fn begin(&mut self) -> Result<Resume, RequestError> {
        // A kubelet in trouble must not be taken for one that has no previous container.
        self.0.read(Container::Current, Start::Never, Asked::tail(1)).await?;
        self.confirm_cluster().await?;
        let beginning = Start::Beginning { head: None, is_new_container: true };
        // The pod may have restarted since it was listed, so this is always worth asking.
        self.read_previous(beginning).await?;
        if let Some(cursor) = self.cursor() {
            return self.resume(cursor).await;
        }
        let seen = self.0.read(Container::Current, beginning, Asked::default()).await?;
        Ok(if seen.started && self.cursor().is_some() { Resume::AtCursor } else { Resume::WhenWritten })
    }

    async fn resume(&mut self, cursor: Cursor) -> Result<Resume, RequestError> {
        let current = self.0.search(Container::Current, cursor, false).await?;
        if current.started {
            return Ok(Resume::AtCursor);
        }
        self.confirm_cluster().await?;
        let previous = self.read_previous(Start::Cursor { cursor, tail: false }).await?;
        let latest = latest_before(cursor);
        let mut start = Start::Beginning { head: current.head, is_new_container: previous.started };
        if !previous.started {
            if current.head.is_none() && self.doubt() {
                return Ok(Resume::Later);
            }
            self.0.tell_event(LogEvent::CursorLost).await;
            if previous.head > Some(latest) && previous.head != current.head {
                self.read_previous(Start::Beginning { head: previous.head, is_new_container: false }).await?;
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
        self.0.read(Container::Current, start, Asked::default()).await?;
        if self.cursor() == before {
            return Ok(Resume::Later);
        }
        if let Some(before) = before.filter(|_| previous.started) {
            self.0.tell_event(LogEvent::NewContainerRead(before.time)).await;
        }
        Ok(Resume::AtCursor)
    }

    /// Counts a doubt, and tells whether it is too early to act in spite of it.
    fn doubt(&mut self) -> bool {
        self.0.reading.doubts += 1;
        self.0.reading.doubts < CONFIRMATIONS
    }

    /// A log that does not hold the cursor may be a new cluster's. Its identity goes ahead of its lines, so that they
    /// are not added to the old one's report.
    async fn confirm_cluster(&mut self) -> Result<(), RequestError> {
        let Log { environment, access, .. } = &self.0;
        let asked = objects::identity(environment, &access.cluster, false);
        let identity = match access.is_hosted {
            true => timeout(HOSTED_IDENTITY_PATIENCE, asked).await.ok().and_then(Result::ok).flatten(),
            false => asked.await?,
        };
        if let Some(identity) = identity {
            if self.cursor().is_none() {
                self.0.position.skew = identity.skew;
            }
            self.0.tell(Update::Identity(identity)).await;
        }
        Ok(())
    }

    /// Reads the previous container from `start` to its very end.
    async fn read_previous(&mut self, start: Start) -> Result<Seen, RequestError> {
        let first = match start {
            Start::Cursor { cursor, .. } => self.0.search(Container::Previous, cursor, false).await,
            _ => self.0.read(Container::Previous, start, Asked::default()).await,
        };
        let first = match first {
            Ok(first) if first.started => first,
            // There is none, or it has been collected.
            Err(RequestError::Status(400) | KUBELET_ERROR) => return Ok(Seen::default()),
            Err(error) if error != CUT_SHORT && !self.doubt() => return Ok(Seen::default()),
            other => return other,
        };
        // A kubelet that stops ends its reply cleanly, so the end is only known when asking again brings nothing.
        let mut settled = false;
        while let Some(cursor) = self.cursor() {
            if !self.0.search(Container::Previous, cursor, settled).await?.started {
                return Err(RequestError::Transport("its containers changed during the read"));
            }
            if settled {
                break;
            }
            settled = self.cursor() == Some(cursor);
        }
        Ok(first)
    }

    async fn follow(&mut self, resume: Resume) -> Result<FollowEnd, RequestError> {
        let cursor = self.cursor().filter(|_| resume == Resume::AtCursor);
        let tails = if cursor.is_some() { &TAILS[..] } else { &[None] };
        for &tail in tails {
            let start = cursor.map_or(Start::Never, |cursor| Start::Cursor { cursor, tail: tail.is_some() });
            if let Some(ended) = self.follow_from(tail, start).await? {
                return Ok(ended);
            }
        }
        Ok(FollowEnd::InDoubt)
    }

    /// `None` if the start was not in the reply.
    async fn follow_from(&mut self, tail: Option<u32>, start: Start) -> Result<Option<FollowEnd>, RequestError> {
        let mut reply = match self.0.open("&follow=true", tail).await {
            // Older servers send no headers until there is a line.
            Err(RequestError::Timeout) if start == Start::Never => return Ok(Some(FollowEnd::InDoubt)),
            other => other?,
        };
        let mut reader = self.0.reader(start, Written::AsTheyArrive);
        let (mut pace, began, mut is_behind) = (Pace::new(), Instant::now(), false);
        loop {
            let is_searching = !reader.seen.started && start != Start::Never;
            let patience = if is_searching {
                DEADLINE.saturating_sub(began.elapsed())
            } else if is_behind {
                CATCHING_UP
            } else {
                self.0.environment.poll_interval.std().mul_f64(1. + 0.1 * fastrand::f64())
            };
            let Ok(chunk) = timeout(patience, reply.chunk()).await else {
                if is_searching || is_behind {
                    return Ok(Some(FollowEnd::InDoubt));
                }
                is_behind = Box::pin(self.is_behind(reader.seen)).await?;
                continue;
            };
            let Some(chunk) = chunk? else { return Ok(Some(FollowEnd::ByKubelet)) };
            match self.0.feed(&mut reader, &chunk).await {
                Ok(()) if is_searching && patience.is_zero() => return Ok(Some(FollowEnd::InDoubt)),
                Ok(()) => pace.after(chunk.len()).await,
                Err(Stop::Missed) => return Ok(None),
                Err(Stop::WentBack) => return Ok(Some(FollowEnd::InDoubt)),
                Err(Stop::Failed(error)) => return Err(error),
            }
            is_behind = false;
            if reader.seen.started {
                self.0.reading.current_at = self.0.environment.now();
            }
        }
    }

    /// Healthy logs are silent for minutes, and so is a stream that has stalled. The log's last line tells which.
    async fn is_behind(&mut self, followed: Seen) -> Result<bool, RequestError> {
        // The stream is read on. The other requests that have to wait tell that the cluster is throttling.
        if self.0.access.host.is_throttled() {
            return Ok(false);
        }
        let asked_at = self.0.environment.now();
        let is_behind = self.0.read(Container::Current, Start::Never, Asked::tail(2)).await?.last != followed.last;
        if !is_behind {
            self.0.reading.current_at = asked_at;
        }
        Ok(is_behind)
    }
}
