//! Every request goes through here: it gets a deadline, honours `Retry-After`, and is counted and logged.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::{HeaderName, RETRY_AFTER};
use kube::Client;
use kube::client::Body;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::debug;

use super::error::RequestError;
use super::reply::{DEADLINE, Reply};
use super::servers::Servers;
use super::wire;
use crate::api::{limits, text};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// More than any cluster is sent in a minute.
const REMEMBERED_REQUESTS: usize = 128;

/// A failed request, with what the server said. That is to be shown only where the server is trusted.
#[derive(Debug)]
pub struct Refusal {
    pub error: RequestError,
    pub message: String,
}

impl From<RequestError> for Refusal {
    fn from(error: RequestError) -> Self {
        Self { error, message: String::new() }
    }
}

impl From<kube::core::request::Error> for Refusal {
    fn from(error: kube::core::request::Error) -> Self {
        Self { error: RequestError::Malformed, message: error.to_string() }
    }
}

#[derive(Default)]
struct Traffic {
    /// In the last minute, oldest first.
    sent: VecDeque<Instant>,
    not_before: Option<Instant>,
}

#[derive(Clone)]
pub struct Connection {
    client: Client,
    servers: Arc<Servers>,
    traffic: Arc<Mutex<Traffic>>,
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connection")
    }
}

impl Connection {
    pub fn new(client: Client, servers: Arc<Servers>) -> Self {
        Self { client, servers, traffic: Arc::default() }
    }

    /// Another to the same server. A `Retry-After` on one does not hold up the other.
    pub fn apart(&self) -> Self {
        Self::new(self.client.clone(), Arc::clone(&self.servers))
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When each request of the last minute or so was sent, oldest first.
    pub fn recent_requests(&self) -> Vec<Instant> {
        self.traffic().sent.iter().copied().collect()
    }

    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Reply, Refusal> {
        self.wait_if_throttled().await?;
        self.remember_request();
        let shown = tracing::enabled!(tracing::Level::DEBUG).then(|| format!("{} {}", request.method(), request.uri()));
        let began = Instant::now();
        // Boxed, as the future is large and thousands of tasks would each hold room for it.
        let result = Box::pin(self.exchange(request.map(Body::from))).await;
        let error = result.as_ref().err().map(|refusal| refusal.error);
        self.servers.count_request(error);
        if let Some(shown) = shown {
            debug!(error = error.map(tracing::field::display), took = ?began.elapsed(), "{}", text::clean(shown, limits::NOTE));
        }
        result
    }

    pub(super) fn is_throttled(&self) -> bool {
        self.traffic().not_before > Some(Instant::now())
    }

    /// Waits out a short `Retry-After`. A long one is an error, so that nobody takes the wait for calm.
    pub(super) async fn wait_if_throttled(&self) -> Result<(), RequestError> {
        let Some(not_before) = self.traffic().not_before else { return Ok(()) };
        if not_before > Instant::now() + DEADLINE {
            return Err(RequestError::Throttled);
        }
        sleep_until(not_before).await;
        Ok(())
    }

    fn remember_request(&self) {
        let sent = &mut self.traffic().sent;
        while sent.len() >= REMEMBERED_REQUESTS || sent.front().is_some_and(|at| at.elapsed().as_secs() > 60) {
            sent.pop_front();
        }
        sent.push_back(Instant::now());
    }

    async fn exchange(&self, request: http::Request<Body>) -> Result<Reply, Refusal> {
        let response = timeout(DEADLINE, self.client.send(request)).await.map_err(|_| RequestError::Timeout)?;
        let response = response.map_err(|error| RequestError::of_transport(&error))?;
        let code = response.status().as_u16();
        let reply = Reply::new(response, Arc::clone(&self.servers));
        if matches!(code, 200 | 201) {
            return Ok(reply);
        }
        if let Some(seconds) = reply.header(RETRY_AFTER).and_then(|value| value.parse().ok()).filter(|_| code == 429) {
            self.traffic().not_before = Some(Instant::now() + Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
        }
        let status: wire::Status = reply.json().await.unwrap_or_default();
        Err(Refusal {
            error: RequestError::of_status(code, &status),
            message: text::clean(status.message, limits::MESSAGE),
        })
    }

    pub async fn open(&self, path: &str, headers: &[(HeaderName, &'static str)]) -> Result<Reply, RequestError> {
        let request =
            headers.iter().fold(http::Request::get(path), |request, (name, value)| request.header(name, *value));
        let request = request.body(Vec::new()).map_err(|_| RequestError::Malformed)?;
        self.send(request).await.map_err(|refusal| refusal.error)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RequestError> {
        self.open(path, &[]).await?.json().await
    }

    /// `None` if it does not exist.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, RequestError> {
        match self.get(path).await {
            Err(RequestError::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// For one segment of a path or one value of a query, whoever wrote it.
pub fn escaped(text: &str) -> String {
    let escaped = percent_encoding::utf8_percent_encode(text, RESERVED).to_string();
    // Dots alone would be a step up the path.
    if escaped.bytes().all(|byte| byte == b'.') { "-".into() } else { escaped }
}

const RESERVED: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
