//! Single requests for a container's log, and the search for the cursor that is made of them.

use std::sync::Arc;
use std::time::Duration as Wait;

use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until, timeout};

use super::reader::{Mark, Reader, Seen, Start, Stop, Written, mark_of};
use crate::api::Time;
use crate::cluster::access::Access;
use crate::cluster::connection::escaped;
use crate::cluster::environment::Environment;
use crate::cluster::error::RequestError;
use crate::cluster::pods::CONTAINER;
use crate::cluster::reply::{DEADLINE, Reply};
use crate::cluster::throttle::Turn;
use crate::cluster::update::{LogLines, Update};
use crate::facts::{Cursor, LogEvent, Position};

/// How many of the last lines are searched for the cursor, and then the whole file.
pub const TAILS: [Option<u32>; 3] = [Some(32), Some(2048), None];
/// A backlog beyond this waits its turn among the fleet's.
const SMALL_BACKLOG: usize = 256 * 1024;
const MIB: usize = 1024 * 1024;
/// Holds one stream to about 40 MiB a second, which leaves the processor to the others.
const TIME_PER_MIB: Wait = Wait::from_millis(25);
/// Searching for the cursor gives up after this long.
const LONGEST_SEARCH: Wait = Wait::from_secs(120);
pub const KUBELET_ERROR: RequestError = RequestError::Transport("the kubelet cannot retrieve it");
pub const CUT_SHORT: RequestError = RequestError::Transport("the kubelet's replies are cut short");

/// What one attempt to follow a log hands on to the next, besides the stored position.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// When everything written so far was last known to have been read.
    pub(super) current_at: Time,
    /// Replies in a row that may have been cut.
    pub(super) doubts: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    Current,
    Previous,
}

/// What to ask of one container's log.
#[derive(Clone, Copy, Default)]
pub struct Asked {
    tail: Option<u32>,
    /// The log's last line a moment ago.
    end: Option<Mark>,
    /// The container has ended, so an open entry is all there will be.
    finish: bool,
}

impl Asked {
    pub fn tail(lines: u32) -> Self {
        Self { tail: Some(lines), ..Self::default() }
    }
}

/// One pod's log, and how far it has been told.
pub struct Log {
    pub environment: Arc<Environment>,
    pub access: Arc<Access>,
    pub namespace: String,
    pub pod: String,
    pub position: Position,
    pub reading: Reading,
    pub updates: Sender<Update>,
}

impl Log {
    /// Reads on from the cursor, or shows that its line is not in this container's log.
    ///
    /// A kubelet that stops ends its reply cleanly, and a log without the cursor would be read again from its beginning.
    /// So a search that finds nothing is believed only if it got as far as the log's last line.
    pub async fn search(&mut self, container: Container, cursor: Cursor, finish: bool) -> Result<Seen, RequestError> {
        let mut has_lines = false;
        for tail in TAILS.into_iter().flatten() {
            let seen = self
                .read(container, Start::Cursor { cursor, tail: true }, Asked { finish, ..Asked::tail(tail) })
                .await?;
            if seen.started {
                return Ok(seen);
            }
            has_lines |= seen.head.is_some();
        }
        let end = self.read(container, Start::Never, Asked::tail(1)).await?.last;
        let asked = Asked { tail: None, end: end.filter(|&end| end != mark_of(cursor)), finish };
        let (seen, missed) = self.read_until_missed(container, Start::Cursor { cursor, tail: false }, asked).await?;
        let reached_end = asked.end.is_some() && seen.expected.is_none();
        let is_empty = !has_lines && end.is_none() && seen.head.is_none();
        if seen.started || missed || reached_end || is_empty { Ok(seen) } else { Err(CUT_SHORT) }
    }

    pub async fn open(&self, query: &str, tail: Option<u32>) -> Result<Reply, RequestError> {
        let (namespace, pod) = (escaped(&self.namespace), &self.pod);
        let tail = tail.map_or(String::new(), |lines| format!("&tailLines={lines}"));
        let path =
            format!("/api/v1/namespaces/{namespace}/pods/{pod}/log?container={CONTAINER}&timestamps=true{query}{tail}");
        Box::pin(self.access.host.open(&path, &[])).await
    }

    pub async fn read(&mut self, container: Container, start: Start, asked: Asked) -> Result<Seen, RequestError> {
        Ok(self.read_until_missed(container, start, asked).await?.0)
    }

    /// Also returns whether the reply went on past where the start would have been.
    async fn read_until_missed(
        &mut self,
        container: Container,
        start: Start,
        asked: Asked,
    ) -> Result<(Seen, bool), RequestError> {
        let mut reply =
            self.open(if container == Container::Previous { "&previous=true" } else { "" }, asked.tail).await?;
        let mut reader = self.reader(start, Written::After(self.reading.current_at));
        reader.seen.expected = asked.end;
        let (mut pace, mut turn, began) = (Pace::new(), None, Instant::now());
        while let Some(chunk) = timeout(DEADLINE, reply.chunk()).await.map_err(|_| RequestError::Timeout)?? {
            match self.feed(&mut reader, &chunk).await {
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Missed | Stop::WentBack) => return Ok((reader.seen, true)),
                Ok(()) if !reader.seen.started && began.elapsed() > LONGEST_SEARCH => {
                    return Err(RequestError::TooLarge);
                }
                Ok(()) => pace.after(chunk.len()).await,
            }
            if pace.total > SMALL_BACKLOG && turn.as_ref().is_none_or(Turn::is_over) {
                turn = Some(self.environment.backlogs.turn().await);
            }
        }
        if asked.finish {
            reader.finish(self.environment.now());
            self.tell_gathered(&mut reader).await;
        }
        if reader.is_only_text() { Err(KUBELET_ERROR) } else { Ok((reader.seen, false)) }
    }

    pub fn reader(&self, start: Start, written: Written) -> Box<Reader> {
        Box::new(Reader::new(start, written, self.position, self.environment.now()))
    }

    pub async fn feed(&mut self, reader: &mut Reader, chunk: &[u8]) -> Result<(), Stop> {
        let fed = reader.feed(chunk, self.environment.now());
        self.tell_gathered(reader).await;
        fed
    }

    async fn tell_gathered(&mut self, reader: &mut Reader) {
        let Some((lines, position)) = reader.take(&self.pod) else { return };
        self.position = position;
        self.tell(Update::Lines(lines)).await;
    }

    pub async fn tell_event(&self, event: LogEvent) {
        let lines = Box::new(LogLines { pod: self.pod.clone(), before: vec![event], ..LogLines::default() });
        self.tell(Update::Lines(lines)).await;
    }

    /// Whoever stops listening stops this task too.
    pub async fn tell(&self, update: Update) {
        self.updates.send(update).await.ok();
    }
}

/// Keeps one stream from taking the processor.
pub struct Pace {
    total: usize,
    mib_began: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { total: 0, mib_began: Instant::now() }
    }

    pub async fn after(&mut self, bytes: usize) {
        let before = self.total;
        self.total += bytes;
        if before / MIB != self.total / MIB {
            sleep_until(self.mib_began + TIME_PER_MIB).await;
            self.mib_began = Instant::now();
        }
    }
}
