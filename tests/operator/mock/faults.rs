//! The ways in which a request can go wrong.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Status(u16),
    /// 429, with this `Retry-After`.
    Throttled(u64),
    /// 403, as for anything that is created in a namespace that is being deleted.
    NamespaceTerminating,
    /// The connection fails with this `errno`.
    Os(i32),
    /// The answer comes after this many seconds.
    Slow(u64),
    Hanging,
    /// The request is carried out, and its answer never comes.
    AnswerLost,
    /// The reply begins so, and never ends.
    Endless(&'static str),
}

impl Fault {
    pub const REFUSED: Self = Self::Os(111);
    pub const OUT_OF_DESCRIPTORS: Self = Self::Os(24);
}

/// Applies to the requests that have every word of `pattern` in `METHOD /path?query`.
pub struct Rule {
    pub pattern: String,
    pub fault: Fault,
    pub times: usize,
}

pub fn matches(pattern: &str, request: &str) -> bool {
    pattern.split(' ').all(|word| request.contains(word))
}

pub fn refusal(code: u16, details: Value) -> Response {
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "details": details});
    (StatusCode::from_u16(code).unwrap(), status.to_string()).into_response()
}

pub fn endless(start: &'static str) -> Response {
    static FILLER: [u8; 64 * 1024] = [b'a'; 64 * 1024];
    let chunks = std::iter::once(start.as_bytes()).chain(std::iter::repeat(&FILLER[..])).map(Bytes::from_static);
    Body::from_stream(futures::stream::iter(chunks.map(Ok::<_, std::io::Error>))).into_response()
}
