//! Lists, and the one watch loop, for the management cluster and the watched ones alike.
//!
//! kube's watcher holds whole pages of any size, and takes five minutes to notice that a watch has gone silent.

use std::time::Duration;

use http::header::{ACCEPT, HeaderValue};
use kube::core::Request;
use kube::core::params::{ListParams, WatchParams};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};

use super::connection::Connection;
use super::error::RequestError;
use super::reply::{DEADLINE, Objects, Reply};
use super::splitter::Layout;
use super::wire;

/// Several times the 5,000 Nodes that Kubernetes supports.
const LARGEST_LIST: usize = 256 * 1024 * 1024;
const LONGEST_LIST: Duration = Duration::from_secs(120);
/// A watch that the server has not ended this long after its timeout has gone silent.
const OVERDUE: Duration = Duration::from_secs(5);
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A collection to list or watch.
#[derive(Clone, Debug)]
pub struct Query {
    path: String,
    params: ListParams,
    metadata_only: bool,
}

impl Query {
    /// From the watch cache, which spares etcd and answers in one reply.
    pub fn cached(path: impl Into<String>) -> Self {
        Self { path: path.into(), params: ListParams::default().match_any(), metadata_only: false }
    }

    /// As it is now, for a server that is trusted to run out of pages.
    pub fn paged(path: impl Into<String>, page_size: u32) -> Self {
        Self { params: ListParams::default().limit(page_size), ..Self::cached(path) }
    }

    pub fn labels(mut self, selector: &str) -> Self {
        self.params.label_selector = Some(selector.to_owned()).filter(|selector| !selector.is_empty());
        self
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Calls `take` with each item for as long as that returns true.
    pub async fn list<T: DeserializeOwned>(
        self,
        connection: &Connection,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<(), RequestError> {
        let mut watch = Watch::new(connection.clone(), self, DEADLINE);
        loop {
            match watch.next().await? {
                Change::ListBegins => {}
                Change::Listed(item) => {
                    if !take(item) {
                        return Ok(());
                    }
                }
                _ => return Ok(()),
            }
        }
    }
}

#[derive(Debug)]
pub enum Change<T> {
    /// What was told before is to be forgotten, unless it is told again.
    ListBegins,
    Listed(T),
    ListEnds,
    Added(T),
    Modified(T),
    Deleted(T),
}

impl<T> Change<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Change<U> {
        match self {
            Self::ListBegins => Change::ListBegins,
            Self::Listed(item) => Change::Listed(convert(item)),
            Self::ListEnds => Change::ListEnds,
            Self::Added(item) => Change::Added(convert(item)),
            Self::Modified(item) => Change::Modified(convert(item)),
            Self::Deleted(item) => Change::Deleted(convert(item)),
        }
    }
}

enum State {
    Unlisted,
    /// The page with this `continue` token comes next.
    BeforePage(Option<String>),
    InPage(Box<Objects>),
    BeforeWatch,
    Watching(Box<Objects>),
}

pub struct Watch {
    connection: Connection,
    query: Query,
    /// How long the server is asked to keep each watch open.
    timeout: Duration,
    state: State,
    version: String,
    listed_bytes: usize,
    next_watch_at: Instant,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Box<RawValue>,
}

impl Watch {
    pub fn new(connection: Connection, query: Query, timeout: Duration) -> Self {
        let (state, version, next_watch_at) = (State::Unlisted, String::new(), Instant::now());
        Self { connection, query, timeout, state, version, listed_bytes: 0, next_watch_at }
    }

    /// The size of the latest list.
    pub fn listed_bytes(&self) -> usize {
        self.listed_bytes
    }

    /// After an error, the next call carries on: from the last change if it can, and otherwise with a new list.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Change<T>, RequestError> {
        loop {
            match self.step().await {
                Ok(Some(change)) => return Ok(change),
                Ok(None) => {}
                Err(error) => {
                    let was_watching = matches!(self.state, State::BeforeWatch | State::Watching(_));
                    let can_resume = was_watching && (error.is_silence() || error.is_rebuff());
                    self.state = if can_resume { State::BeforeWatch } else { State::Unlisted };
                    return Err(error);
                }
            }
        }
    }

    async fn step<T: DeserializeOwned>(&mut self) -> Result<Option<Change<T>>, RequestError> {
        match &mut self.state {
            State::Unlisted => {
                self.state = State::BeforePage(None);
                self.listed_bytes = 0;
                return Ok(Some(Change::ListBegins));
            }
            State::BeforePage(token) => {
                let params = ListParams { continue_token: token.take(), ..self.query.params.clone() };
                let reply = self.open(Request::new(&self.query.path).list(&params), METADATA_LIST).await?;
                self.state = State::InPage(Box::new(reply.objects(Layout::List, LONGEST_LIST, DEADLINE)));
            }
            State::InPage(page) if page.bytes() > LARGEST_LIST => return Err(RequestError::TooLarge),
            State::InPage(page) => {
                if let Some(item) = page.next().await? {
                    return Ok(Some(Change::Listed(item)));
                }
                self.listed_bytes += page.bytes();
                let metadata = page.frame::<wire::Object>()?.metadata;
                if metadata.r#continue.is_empty() || self.query.params.limit.is_none() {
                    self.version = metadata.resource_version;
                    self.state = State::BeforeWatch;
                    return Ok(Some(Change::ListEnds));
                }
                self.state = State::BeforePage(Some(metadata.r#continue));
            }
            State::BeforeWatch => self.state = State::Watching(Box::new(self.open_watch().await?)),
            State::Watching(events) => match events.next().await {
                Ok(Some(event)) => return self.read_event(&event),
                // Load balancers cut connections that have been idle for a minute.
                Ok(None) | Err(RequestError::Transport(_)) => self.state = State::BeforeWatch,
                Err(error) => return Err(error),
            },
        }
        Ok(None)
    }

    async fn open_watch(&mut self) -> Result<Objects, RequestError> {
        // A server or a proxy that ends every watch at once must not be asked in a loop.
        sleep_until(self.next_watch_at).await;
        self.next_watch_at = Instant::now() + self.timeout / 8;
        let mut params = WatchParams::default().timeout(self.timeout.as_secs().clamp(1, 290) as u32);
        params.label_selector.clone_from(&self.query.params.label_selector);
        let reply = self.open(Request::new(&self.query.path).watch(&params, &self.version), METADATA).await?;
        Ok(reply.objects(Layout::Sequence, self.timeout + OVERDUE, self.timeout + OVERDUE))
    }

    fn open(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
        metadata_type: &'static str,
    ) -> impl Future<Output = Result<Reply, RequestError>> + use<> {
        let accepted = if self.query.metadata_only { metadata_type } else { "application/json" };
        let connection = self.connection.clone();
        async move {
            let mut request = request.map_err(|_| RequestError::Malformed)?;
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accepted));
            connection.send(request).await.map_err(|refusal| refusal.error)
        }
    }

    fn read_event<T: DeserializeOwned>(&mut self, event: &Event) -> Result<Option<Change<T>>, RequestError> {
        if event.r#type == "ERROR" {
            let status: wire::Status = parse(&event.object)?;
            // A server that was restored from a backup is behind our version, and says so with a 504.
            let is_ahead = status.details.causes.iter().any(|cause| cause.reason == "ResourceVersionTooLarge");
            return Err(if is_ahead { RequestError::GONE } else { RequestError::of_status(status.code, &status) });
        }
        self.version = parse::<wire::Object>(&event.object)?.metadata.resource_version;
        Ok(match event.r#type.as_str() {
            "ADDED" => Some(Change::Added(parse(&event.object)?)),
            "MODIFIED" => Some(Change::Modified(parse(&event.object)?)),
            "DELETED" => Some(Change::Deleted(parse(&event.object)?)),
            _ => None,
        })
    }
}

fn parse<T: DeserializeOwned>(object: &RawValue) -> Result<T, RequestError> {
    serde_json::from_str(object.get()).map_err(|_| RequestError::Malformed)
}
