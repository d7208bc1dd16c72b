//! Requests to a server that is not trusted: each has a deadline and a byte cap, and no error quotes the reply.

use std::error::Error;
use std::fmt;
use std::io::ErrorKind;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, DATE, HeaderName, HeaderValue, USER_AGENT};
use http_body_util::BodyExt;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tower::{BoxError, ServiceBuilder};

use super::wire::List;
use crate::api::Time;

pub const DEADLINE: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 8 * 1024 * 1024;
/// Each object or array takes far more memory than its two bytes. A page of 100 Nodes has about 30,000.
const MOST_CONTAINERS: usize = 100_000;
/// Only a few replies in the whole fleet may grow beyond this at a time.
const LARGE_REPLY: usize = 1024 * 1024;
static LARGE_REPLIES: Semaphore = Semaphore::const_new(4);
const MOST_PAGES: usize = 20;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Why a request failed, in our own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the credential was refused (HTTP 401)")]
    Unauthorized,
    #[error("the credential lacks the permission (HTTP 403)")]
    Forbidden,
    #[error("it was not found (HTTP 404)")]
    NotFound,
    #[error("the server answered HTTP {0}")]
    Status(u16),
    #[error("there was no answer in time")]
    Timeout,
    #[error("{0}")]
    Transport(&'static str),
    #[error("the reply is larger than any real one")]
    TooLarge,
    #[error("the reply is not what Kubernetes sends")]
    Malformed,
}

impl Fault {
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Unauthorized | Self::Forbidden)
    }

    fn of(error: kube::Error) -> Self {
        if matches!(error, kube::Error::Auth(_)) {
            return Self::Transport("the credential could not be obtained");
        }
        let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let words = chain.filter_map(|error| match error.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => Some("the connection was refused"),
            Some(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => Some("there is no route to the server"),
            Some(ErrorKind::TimedOut) => Some("the connection timed out"),
            _ if error.to_string().starts_with("dns error") => Some("the server's name did not resolve"),
            _ if error.to_string().starts_with("invalid peer certificate") => {
                Some("the server's certificate does not match the kubeconfig's CA and server name")
            }
            _ if error.to_string().starts_with("received fatal alert") => Some("the server refused the TLS handshake"),
            _ => None,
        });
        Self::Transport(words.last().unwrap_or("the connection failed"))
    }
}

/// A client with small buffers and keepalive, and without kube's retries and its logging of replies.
pub fn client(mut config: Config) -> kube::Result<Client> {
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("bootwatch/", env!("CARGO_PKG_VERSION")))));
    // Only the user's own kubeconfig can have a proxy.
    if config.proxy_url.is_some() {
        config.default_retry = false;
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(DEADLINE));
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(10)));
    let https = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(1)
        // An idle connection takes 45 KiB, which across a fleet is dearer than a handshake a minute.
        .pool_idle_timeout(Duration::from_secs(3))
        // Left alone, every follow that began with a backlog would keep 400 KiB.
        .http1_max_buf_size(8 * 1024)
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(https);
    Ok(Client::new(service, config.default_namespace))
}

#[derive(Clone)]
pub struct Connection(Client);

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connection")
    }
}

/// A successful reply whose body has yet to be read.
pub struct Reply(http::Response<Body>);

impl Connection {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    pub async fn open(&self, path: &str, headers: &[(HeaderName, &'static str)]) -> Result<Reply, Fault> {
        let request =
            headers.iter().fold(http::Request::get(path), |request, (name, value)| request.header(name, *value));
        let request = request.body(Body::empty()).map_err(|_| Fault::Malformed)?;
        // Boxed, as the future is large and thousands of tasks would each hold room for it.
        let sent = timeout(DEADLINE, Box::pin(self.0.send(request))).await;
        let reply = sent.map_err(|_| Fault::Timeout)?.map_err(Fault::of)?;
        match reply.status().as_u16() {
            200 => Ok(Reply(reply)),
            401 => Err(Fault::Unauthorized),
            403 => Err(Fault::Forbidden),
            404 => Err(Fault::NotFound),
            code => Err(Fault::Status(code)),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Fault> {
        self.open(path, &[]).await?.json().await
    }

    /// `None` if it does not exist.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Fault> {
        match self.get(path).await {
            Err(Fault::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Pages through `path`, which must have a query, for as long as `take` returns true.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        metadata_only: bool,
        mut take: impl FnMut(Vec<T>) -> bool,
    ) -> Result<(), Fault> {
        let headers = [(ACCEPT, if metadata_only { METADATA_ONLY } else { "application/json" })];
        let mut page = path.to_owned();
        for _ in 0..MOST_PAGES {
            let list: List<T> = self.open(&page, &headers).await?.json().await?;
            if !take(list.items.unwrap_or_default()) || list.metadata.r#continue.is_empty() {
                return Ok(());
            }
            page = format!("{path}&continue={}", escaped(&list.metadata.r#continue));
        }
        Err(Fault::TooLarge)
    }
}

impl Reply {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    /// The server's clock, to the second.
    pub fn date(&self) -> Option<Time> {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.header(DATE)?).ok().map(Time::from)
    }

    /// Waits without limit. `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        while let Some(frame) = self.0.body_mut().frame().await {
            if let Ok(data) = frame.map_err(|_| Fault::Transport("the connection broke"))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T, Fault> {
        let (mut body, mut place) = (Vec::new(), None);
        let read = async {
            while let Some(chunk) = self.chunk().await? {
                if body.len() + chunk.len() > LARGEST_REPLY {
                    return Err(Fault::TooLarge);
                }
                if body.len() > LARGE_REPLY && place.is_none() {
                    place = LARGE_REPLIES.acquire().await.ok();
                }
                body.extend_from_slice(&chunk);
            }
            Ok(())
        };
        timeout(DEADLINE, read).await.map_err(|_| Fault::Timeout)??;
        if memchr::memchr2_iter(b'{', b'[', &body).count() > MOST_CONTAINERS {
            return Err(Fault::TooLarge);
        }
        serde_json::from_slice(&body).map_err(|_| Fault::Malformed)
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
