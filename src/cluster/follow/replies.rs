//! Single requests for a container's log, and the search for the cursor that is made of them.

use std::time::Duration as Wait;

use tokio::time::{Instant, sleep_until, timeout};

use super::Follower;
use crate::api::{Cursor, Time};
use crate::cluster::access::Access;
use crate::cluster::connection::{DEADLINE, Fault, Reply, escaped};
use crate::cluster::gate::Turn;
use crate::cluster::pass::{Mark, Pass, Start, Stop, mark_of};
use crate::cluster::pods::CONTAINER;

/// How many of the last lines are searched for the cursor, and then the whole file.
pub const TAILS: [Option<u32>; 3] = [Some(32), Some(2048), None];
/// A backlog beyond this waits its turn among the fleet's.
const SMALL_BACKLOG: usize = 256 * 1024;
const MIB: usize = 1024 * 1024;
/// Holds one stream to about 40 MiB a second, which leaves the processor to the others.
const TIME_PER_MIB: Wait = Wait::from_millis(25);
/// Searching for the cursor gives up after this long.
const LONGEST_SEARCH: Wait = Wait::from_secs(120);
pub const KUBELET_ERROR: Fault = Fault::Transport("the kubelet cannot retrieve it");
pub const CUT_SHORT: Fault = Fault::Transport("the kubelet's replies are cut short");

#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    Current,
    Previous,
}

/// What a reply turned out to hold.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub started: bool,
    pub head: Option<Mark>,
    pub last: Option<Mark>,
    /// It went on past where the start would have been, or as far as the log was known to go.
    conclusive: bool,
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

impl Follower {
    /// Reads on from the cursor, or shows that its line is not in this container's log.
    ///
    /// A kubelet that stops ends its reply cleanly, and a log without the cursor would be read again from its beginning.
    /// So a search that finds nothing is believed only if it got as far as the log's last line.
    pub async fn search(
        &self,
        access: &Access,
        container: Container,
        cursor: Cursor,
        finish: bool,
    ) -> Result<Outcome, Fault> {
        let mut has_lines = false;
        for tail in TAILS.into_iter().flatten() {
            let outcome = self
                .read(access, container, Start::Cursor { cursor, tail: true }, Asked { finish, ..Asked::tail(tail) })
                .await?;
            if outcome.started {
                return Ok(outcome);
            }
            has_lines |= outcome.head.is_some();
        }
        let end = self.read(access, container, Start::Never, Asked::tail(1)).await?.last;
        let asked = Asked { tail: None, end: end.filter(|&end| end != mark_of(cursor)), finish };
        let outcome = self.read(access, container, Start::Cursor { cursor, tail: false }, asked).await?;
        let is_empty = !has_lines && end.is_none() && outcome.head.is_none();
        if outcome.started || outcome.conclusive || is_empty { Ok(outcome) } else { Err(CUT_SHORT) }
    }

    pub async fn open(&self, access: &Access, query: &str, tail: Option<u32>) -> Result<Reply, Fault> {
        let (namespace, name) = (escaped(&self.pod.namespace), &self.pod.name);
        let tail = tail.map_or(String::new(), |lines| format!("&tailLines={lines}"));
        let path = format!(
            "/api/v1/namespaces/{namespace}/pods/{name}/log?container={CONTAINER}&timestamps=true{query}{tail}"
        );
        Box::pin(access.host.open(&path, &[])).await
    }

    pub async fn read(
        &self,
        access: &Access,
        container: Container,
        start: Start,
        Asked { tail, end, finish }: Asked,
    ) -> Result<Outcome, Fault> {
        let mut reply =
            self.open(access, if container == Container::Previous { "&previous=true" } else { "" }, tail).await?;
        let mut pass = Pass::new(&self.pod.name, start, false, self.current_at);
        pass.expected = end;
        let (mut pace, mut turn, began, mut missed) = (Pace::new(), None, Instant::now(), false);
        while let Some(chunk) = timeout(DEADLINE, reply.chunk()).await.map_err(|_| Fault::Timeout)?? {
            match self.feed(&mut pass, &chunk) {
                Err(Stop::Failed(fault)) => return Err(fault),
                Err(Stop::Missed | Stop::WentBack) => {
                    missed = true;
                    break;
                }
                Ok(()) if !pass.started && began.elapsed() > LONGEST_SEARCH => return Err(Fault::TooLarge),
                Ok(()) => pace.after(chunk.len()).await,
            }
            if pace.total > SMALL_BACKLOG && turn.as_ref().is_none_or(Turn::is_over) {
                turn = Some(self.shared.surroundings.backlogs.turn().await);
            }
        }
        if finish {
            self.shared.update(|state| pass.finish(state, Time::now()));
        }
        if pass.is_only_text() {
            Err(KUBELET_ERROR)
        } else {
            let conclusive = missed || end.is_some() && pass.expected.is_none();
            Ok(Outcome { started: pass.started, head: pass.head, last: pass.last, conclusive })
        }
    }

    pub fn feed(&self, pass: &mut Pass<'_>, chunk: &[u8]) -> Result<(), Stop> {
        let mut state = self.shared.lock();
        let (before, fed) = (state.bytes_read, pass.feed(chunk, &mut state, Time::now()));
        let passed_a_mib = before / MIB as u64 != state.bytes_read / MIB as u64;
        drop(state);
        if std::mem::take(&mut pass.has_facts) || passed_a_mib {
            self.shared.announce();
        }
        fed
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
