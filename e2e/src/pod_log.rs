//! A pod's log as a kubelet serves it, with each way in which a real one misbehaves on demand.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bootwatch::cluster::Clock;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tokio::sync::watch;

const STAMP: usize = "2027-01-02T15:04:05.000000000Z ".len();
const BATCH: usize = 32 * 1024;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Query {
    follow: bool,
    previous: bool,
    timestamps: bool,
    since_time: Option<Timestamp>,
    tail_lines: Option<usize>,
}

/// How requests are answered.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Serving,
    /// 400 for a waiting container, 500 for a kubelet that is down, 404 for one that has just restarted.
    Status(u16),
    /// An error's text inside a 200.
    ErrorText,
    /// The runtime is down: replies stay open and say nothing.
    Silent,
    /// Replies end cleanly somewhere in the middle, as when the kubelet stops.
    Truncating,
    /// `previous` is the same log as the current one.
    CrashLoop,
}

/// What happens to the follows that are open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Upset {
    #[default]
    End,
    /// Half of the next line, and then the connection breaks.
    Break,
    /// Half of the next line, and then a clean end.
    EndMidLine,
    /// They stay open and never say anything again.
    Stall,
    /// They send their last few lines again.
    Repeat,
}

#[derive(Clone, Default)]
struct Container {
    /// Stamped, and shared between the copies of a large backlog.
    lines: Arc<Vec<Bytes>>,
    /// The first line that rotation has left.
    first: usize,
    ended: bool,
}

#[derive(Clone, Default)]
struct State {
    containers: Vec<Container>,
    /// Containers before this one belonged to a pod that is gone.
    oldest: usize,
    mode: Mode,
    upsets: (u64, Upset),
    clock: Clock,
    skew: SignedDuration,
    follows: usize,
}

#[derive(Clone)]
pub struct PodLog(watch::Sender<State>);

impl Default for PodLog {
    fn default() -> Self {
        Self::new(Clock::Wall)
    }
}

impl State {
    fn current(&mut self) -> &mut Container {
        self.containers.last_mut().expect("a pod has a container")
    }
}

impl PodLog {
    pub fn new(clock: Clock) -> Self {
        Self(watch::Sender::new(State { clock, containers: vec![Container::default()], ..State::default() }))
    }

    /// Another pod with the same lines so far.
    pub fn copy(&self) -> Self {
        Self(watch::Sender::new(self.0.borrow().clone()))
    }

    /// The node's clock.
    pub fn now(&self) -> Timestamp {
        let state = self.0.borrow();
        state.clock.now().timestamp() + state.skew
    }

    pub fn set_skew(&self, skew: SignedDuration) {
        self.0.send_modify(|state| state.skew = skew);
    }

    pub fn write(&self, text: impl AsRef<[u8]>) {
        self.write_at(self.now(), text);
    }

    /// All of its lines get one stamp, as some runtimes do.
    pub fn write_at(&self, time: Timestamp, text: impl AsRef<[u8]>) {
        self.write_stamped(&format!("{time:.9}"), text);
    }

    pub fn write_stamped(&self, stamp: &str, text: impl AsRef<[u8]>) {
        let lines = text
            .as_ref()
            .split(|&byte| byte == b'\n')
            .map(|line| Bytes::from([stamp.as_bytes(), b" ", line, b"\n"].concat()));
        self.0.send_modify(|state| Arc::make_mut(&mut state.current().lines).extend(lines));
    }

    pub fn set_mode(&self, mode: Mode) {
        self.0.send_modify(|state| state.mode = mode);
    }

    pub fn upset(&self, upset: Upset) {
        self.0.send_modify(|state| state.upsets = (state.upsets.0 + 1, upset));
    }

    pub fn rotate(&self) {
        self.0.send_modify(|state| state.current().first = state.current().lines.len());
    }

    pub fn end_container(&self) {
        self.0.send_modify(|state| state.current().ended = true);
    }

    /// With `new_pod`, as after an edit of the manifest, there is no previous container.
    pub fn next_container(&self, new_pod: bool) {
        self.0.send_modify(|state| {
            state.current().ended = true;
            state.oldest = if new_pod { state.containers.len() } else { state.oldest };
            state.containers.push(Container::default());
        });
    }

    /// How many follows have been asked for.
    pub fn follows(&self) -> usize {
        self.0.borrow().follows
    }

    /// All that can still be read, without stamps.
    pub fn text(&self) -> String {
        let state = self.0.borrow();
        let readable = &state.containers[state.oldest.max(state.containers.len().saturating_sub(2))..];
        let lines = readable.iter().flat_map(|container| &container.lines[container.first..]);
        lines.map(|line| String::from_utf8_lossy(&line[STAMP..])).collect()
    }

    pub fn serve(&self, query: Query) -> Response {
        self.0.send_if_modified(|state| {
            state.follows += usize::from(query.follow);
            false
        });
        let state = self.0.borrow();
        let back = usize::from(query.previous && state.mode != Mode::CrashLoop);
        let container =
            match (state.mode, (state.containers.len() - 1).checked_sub(back).filter(|&it| it >= state.oldest)) {
                (Mode::Status(code), _) => return StatusCode::from_u16(code).unwrap_or_default().into_response(),
                (Mode::ErrorText, _) => {
                    return "unable to retrieve container logs for containerd://0123".into_response();
                }
                (_, None) => {
                    return (StatusCode::BAD_REQUEST, "previous terminated container not found").into_response();
                }
                (_, Some(container)) => container,
            };
        let Container { lines, first, .. } = &state.containers[container];
        let next = query.tail_lines.map_or(0, |tail| lines.len().saturating_sub(tail)).max(*first);
        let cut_at = (state.mode == Mode::Truncating).then(|| fastrand::usize(next..=lines.len()));
        let reader =
            Reader { state: self.0.subscribe(), container, next, cut_at, upsets: state.upsets.0, cutting: None, query };
        Body::from_stream(futures::stream::unfold(reader, Reader::next)).into_response()
    }
}

struct Reader {
    state: watch::Receiver<State>,
    query: Query,
    container: usize,
    next: usize,
    /// The line at which the reply ends.
    cut_at: Option<usize>,
    upsets: u64,
    cutting: Option<Upset>,
}

impl Reader {
    async fn next(mut self) -> Option<(std::io::Result<Bytes>, Self)> {
        loop {
            if self.cut_at.is_some_and(|end| self.next >= end) {
                let broken = self.cutting.take() == Some(Upset::Break);
                crate::pause(0.005).await;
                return broken.then(|| (Err(std::io::ErrorKind::ConnectionReset.into()), self));
            }
            if let Some(chunk) = self.chunk()? {
                return Some((Ok(chunk.into()), self));
            }
            self.state.changed().await.ok()?;
        }
    }

    /// `None` at the end, and `Some(None)` when there is nothing yet.
    fn chunk(&mut self) -> Option<Option<Vec<u8>>> {
        let state = self.state.borrow_and_update();
        let container = &state.containers[self.container];
        if std::mem::replace(&mut self.upsets, state.upsets.0) != state.upsets.0 && self.query.follow {
            match state.upsets.1 {
                Upset::End => return None,
                Upset::Repeat => self.next = self.next.saturating_sub(8),
                other => self.cutting = Some(other),
            }
        }
        if state.mode == Mode::Silent || self.cutting == Some(Upset::Stall) {
            return Some(None);
        }
        // Only a follow goes on through a rotation.
        if !self.query.follow && self.next < container.first {
            return None;
        }
        let mut chunk = Vec::new();
        while let Some(line) = container.lines[..self.cut_at.unwrap_or(container.lines.len())]
            .get(self.next)
            .filter(|_| chunk.len() < BATCH)
        {
            self.next += 1;
            let stamp = || std::str::from_utf8(&line[..STAMP - 1]).ok()?.parse::<Timestamp>().ok();
            if self.query.since_time.is_some_and(|since| stamp() < Some(since)) {
                continue;
            }
            let line = &line[if self.query.timestamps { 0 } else { STAMP }..];
            if self.cutting.is_some() {
                chunk.extend_from_slice(&line[..line.len() / 2]);
                self.cut_at = Some(self.next);
            } else {
                chunk.extend_from_slice(line);
            }
        }
        let is_over = chunk.is_empty() && (!self.query.follow || container.ended);
        (!is_over).then(|| Some(chunk).filter(|chunk| !chunk.is_empty()))
    }
}
