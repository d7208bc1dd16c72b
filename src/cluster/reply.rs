//! A reply's body, read within a deadline and in bounded memory.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::{DATE, HeaderName};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::error::RequestError;
use super::servers::Servers;
use super::splitter::{Layout, Splitter};
use crate::api::Time;

/// For a reply to begin, and for each further part of it to come.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// Only a few objects in the whole fleet may grow beyond this at a time.
const LARGE_OBJECT: usize = 64 * 1024;

pub struct Reply {
    response: http::Response<Body>,
    servers: Arc<Servers>,
}

/// The objects in a reply, one at a time.
pub struct Objects {
    reply: Reply,
    splitter: Splitter,
    unread: Bytes,
    bytes: usize,
    ends_by: Instant,
    /// How long the reply may say nothing.
    patience: Duration,
}

impl Reply {
    pub(super) fn new(response: http::Response<Body>, servers: Arc<Servers>) -> Self {
        Self { response, servers }
    }

    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// The server's clock, to the second.
    pub fn date(&self) -> Option<Time> {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.header(DATE)?).ok().map(Time::from)
    }

    /// Waits without limit. `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, RequestError> {
        while let Some(frame) = self.response.body_mut().frame().await {
            if let Ok(data) = frame.map_err(|_| RequestError::Transport("the connection broke"))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// All of them have to come `within` that time.
    pub(super) fn objects(self, layout: Layout, within: Duration, patience: Duration) -> Objects {
        let (splitter, ends_by) = (Splitter::new(layout, self.servers.most_containers), Instant::now() + within);
        Objects { reply: self, splitter, unread: Bytes::new(), bytes: 0, ends_by, patience }
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, RequestError> {
        let mut objects = self.objects(Layout::Sequence, DEADLINE, DEADLINE);
        let object = objects.next().await?.ok_or(RequestError::Malformed)?;
        // Only a reply that has been read to its end leaves its connection for the next request.
        objects.next::<serde::de::IgnoredAny>().await?;
        Ok(object)
    }
}

impl Objects {
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, RequestError> {
        let mut turn = None;
        loop {
            let mut rest = &*self.unread;
            let object = self.splitter.feed(&mut rest)?;
            self.unread.advance(self.unread.len() - rest.len());
            if let Some(object) = object {
                return serde_json::from_slice(&object).map(Some).map_err(|_| RequestError::Malformed);
            }
            if self.splitter.held() > LARGE_OBJECT && turn.is_none() {
                turn = Some(self.reply.servers.large_objects.turn().await);
            }
            // An idle watch must not keep its last chunk's buffer.
            self.unread = Bytes::new();
            let deadline = self.ends_by.min(Instant::now() + self.patience);
            match timeout_at(deadline, self.reply.chunk()).await {
                Ok(chunk) if Instant::now() < self.ends_by => match chunk? {
                    Some(chunk) => self.unread = chunk,
                    None => return Ok(None),
                },
                _ => return Err(RequestError::Timeout),
            }
            self.bytes += self.unread.len();
        }
    }

    /// So far.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A list without its items, once they have all been read.
    pub fn frame<T: DeserializeOwned>(&self) -> Result<T, RequestError> {
        serde_json::from_slice(self.splitter.frame()).map_err(|_| RequestError::Malformed)
    }
}
