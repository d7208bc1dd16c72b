//! From the text of a failed call's error to its cause.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memchr2;

use super::bytes::{split_once, starts_with};
use super::cause_cache::CauseCache;
use crate::api::Cause::{self, *};

/// A failed call.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure<'a> {
    pub cause: Cause,
    /// The host name of a Service: `name.namespace`. Empty for any other URL.
    pub service_host: &'a [u8],
    pub message: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
enum At {
    Start,
    Anywhere,
}
use At::{Anywhere, Start};

/// Where to look, what for, the cause, and a sample. The first row that matches decides.
///
/// Rows that match at the start come first: a response can quote any of the later wordings.
#[rustfmt::skip]
const WORDINGS: &[(At, &str, Cause, &str)] = &[
    (Start, "an error on the server", BadResponse, r#"an error on the server ("connection refused") has prevented the request from succeeding"#),
    (Start, "the server ", BadResponse, "the server was unable to return a response in the time allotted"),
    (Start, "received invalid webhook response", BadResponse, "received invalid webhook response: webhook response was absent"),
    (Start, "received undecodable patch", BadResponse, "received undecodable patch in webhook response: EOF"),
    (Start, "bad status from", BadResponse, "bad status from https://192.0.2.1:443/apis/a/v1: 401"),
    (Start, "0-length response", BadResponse, "0-length response with status code: 204"),
    (Start, "couldn't get version/kind", BadResponse, "couldn't get version/kind; json parse error: unexpected end of JSON input"),
    (Start, "converting (", BadResponse, "converting (v1beta1.AdmissionReview) to (v1.AdmissionReview): unknown conversion"),
    (Start, "expected response", BadResponse, "expected response.uid=\"a\", got \"\""),
    (Start, "expected webhook response", BadResponse, "expected webhook response of admission.k8s.io/v1, Kind=AdmissionReview, got /, Kind="),
    (Start, "could not get REST client", Misconfigured, "could not get REST client: no such host in kubeconfig"),
    (Start, "could not create admission objects", Misconfigured, "could not create admission objects: webhook does not accept known AdmissionReview versions"),
    (Start, "Webhook SideEffects is nil", Misconfigured, "Webhook SideEffects is nil"),
    (Start, "no service port", Misconfigured, r#"no service port 9 found for service "a""#),
    (Start, "unsupported service type", Misconfigured, r#"unsupported service type "X""#),
    (Start, "cannot route to service with ClusterIP", Misconfigured, r#"cannot route to service with ClusterIP "None""#),
    (Start, "service \"", ServiceNotFound, r#"service "a" not found"#),
    (Start, "services \"", ServiceNotFound, r#"services "a" not found"#),
    (Start, "endpoints \"", NoEndpoints, r#"endpoints "a" not found"#),
    (Start, "no endpoints available", NoEndpoints, r#"no endpoints available for service "a""#),
    (Start, "Service Unavailable", ProxyFailure, "Service Unavailable"),
    (Start, "Forbidden", ProxyFailure, "Forbidden"),
    (Start, "Bad Gateway", ProxyFailure, "Bad Gateway"),
    (Start, "Gateway Time", ProxyFailure, "Gateway Timeout"),
    (Start, "Proxy Authentication Required", ProxyFailure, "Proxy Authentication Required"),
    (Start, "Tunnel or SSL Forbidden", ProxyFailure, "Tunnel or SSL Forbidden"),
    (Anywhere, "proxy error", ProxyFailure, "proxy error from 127.0.0.1:6443 while dialing 192.0.2.1:9443, code 502: 502 Bad Gateway"),
    (Anywhere, "proxyconnect ", ProxyFailure, "proxyconnect tcp: dial tcp 192.0.2.1:3128: connect: connection refused"),
    (Anywhere, "socks connect", ProxyFailure, "socks connect tcp 127.0.0.1:1080->a:443: EOF"),
    (Anywhere, "No agent available", ProxyFailure, "rpc error: code = Unavailable desc = No agent available"),
    (Anywhere, "No backend available", ProxyFailure, "No backend available"),
    (Anywhere, "No SSH tunnels", ProxyFailure, "No SSH tunnels currently open"),
    (Anywhere, "ssh: rejected", ProxyFailure, "ssh: rejected: connect failed (Connection refused)"),
    (Anywhere, "failed to find Session for client", ProxyFailure, "failed to find Session for client node-1"),
    (Anywhere, "dial timeout, backstop", ProxyFailure, "dial timeout, backstop"),
    (Anywhere, "read unix ", ProxyFailure, "read unix @->/run/tunnel.sock: read: connection reset by peer"),
    (Anywhere, "write unix ", ProxyFailure, "write unix @->/run/tunnel.sock: write: broken pipe"),
    (Anywhere, "dial unix ", ProxyFailure, "dial unix /run/tunnel.sock: connect: no such file or directory"),
    (Anywhere, "unknown authority", CertificateUntrusted, r#"x509: certificate signed by unknown authority (possibly because of "x509: certificate is valid for a")"#),
    (Anywhere, " is before ", CertificateNotYetValid, "x509: certificate has expired or is not yet valid: current time 2027-01-01T00:00:00Z is before 2027-01-02T00:00:00Z"),
    (Anywhere, "certificate has expired", CertificateExpired, "x509: certificate has expired or is not yet valid"),
    (Anywhere, "certificate is valid for", CertificateNameMismatch, "x509: certificate is valid for a.b.svc, not c.d.svc"),
    (Anywhere, "not valid for any names", CertificateNameMismatch, "x509: certificate is not valid for any names, but wanted to match a.b.svc"),
    (Anywhere, "legacy Common Name", CertificateNameMismatch, "x509: certificate relies on legacy Common Name field"),
    (Anywhere, "contain any IP SANs", CertificateNameMismatch, "x509: cannot validate certificate for 127.0.0.1 because it doesn't contain any IP SANs"),
    (Anywhere, "unable to load root certificates", Misconfigured, "unable to load root certificates: unable to parse bytes as PEM block"),
    (Anywhere, "x509: ", CertificateUntrusted, "x509: certificate specifies an incompatible key usage"),
    (Anywhere, "lookup ", DNSFailure, "dial tcp: lookup a.example on 192.0.2.53:53: read udp 192.0.2.1:1->192.0.2.53:53: i/o timeout"),
    (Anywhere, "no such host", DNSFailure, "no such host"),
    (Anywhere, "connection refused", ConnectionRefused, "dial tcp 127.0.0.1:1: connect: connection refused"),
    (Anywhere, "no route to host", Unreachable, "dial tcp 192.0.2.1:1: connect: no route to host"),
    (Anywhere, "is unreachable", Unreachable, "dial tcp 192.0.2.1:1: connect: network is unreachable"),
    (Anywhere, "host is down", Unreachable, "dial tcp 192.0.2.1:1: connect: host is down"),
    (Anywhere, "operation not permitted", Unreachable, "dial tcp 192.0.2.1:1: connect: operation not permitted"),
    (Anywhere, "connect: permission denied", Unreachable, "dial tcp 192.0.2.1:1: connect: permission denied"),
    (Anywhere, "connect: invalid argument", Unreachable, "dial tcp 192.0.2.1:1: connect: invalid argument"),
    (Anywhere, "cannot assign requested address", Unreachable, "dial tcp [2001:db8::1]:1: connect: cannot assign requested address"),
    (Anywhere, "Address is not allowed", Unreachable, "Address is not allowed"),
    (Anywhere, "deadline exceeded", Timeout, "context deadline exceeded"),
    (Anywhere, "Timeout exceeded", Timeout, "net/http: request canceled (Client.Timeout exceeded while awaiting headers)"),
    (Anywhere, "Client.Timeout", Timeout, "net/http: request canceled (Client.Timeout or context cancellation while reading body)"),
    (Anywhere, "i/o timeout", Timeout, "dial tcp 192.0.2.1:1: i/o timeout"),
    (Anywhere, "handshake timeout", Timeout, "net/http: TLS handshake timeout"),
    (Anywhere, "timed out", Timeout, "read tcp 192.0.2.1:1->192.0.2.2:2: read: connection timed out"),
    (Anywhere, "timeout awaiting", Timeout, "http2: timeout awaiting response headers"),
    (Anywhere, "dial timeout", Timeout, "dial timeout, context"),
    (Anywhere, "tls: ", TLSHandshake, "remote error: tls: internal error"),
    (Anywhere, "HTTP response to HTTPS client", TLSHandshake, "http: server gave HTTP response to HTTPS client"),
    (Anywhere, "malformed HTTP", BadResponse, "net/http: HTTP/1.x transport connection broken: malformed HTTP response \"a\""),
    (Anywhere, "cannot be handled as", BadResponse, "Pod in version \"v1\" cannot be handled as a AdmissionReview"),
    (Anywhere, "is registered for version", BadResponse, "no kind \"X\" is registered for version \"v1\""),
    (Anywhere, "is missing in", BadResponse, "Object 'Kind' is missing in '{}'"),
    (Anywhere, "json: ", BadResponse, "json: cannot unmarshal string into Go struct field"),
    (Anywhere, "invalid character", BadResponse, "invalid character '<' looking for beginning of value"),
    (Anywhere, "end of JSON input", BadResponse, "unexpected end of JSON input"),
    (Anywhere, "illegal base64", BadResponse, "illegal base64 data at input byte 0"),
    (Anywhere, "serializer for", BadResponse, "serializer for text/plain doesn't exist"),
    (Anywhere, " redirects", BadResponse, "stopped after 10 redirects"),
    (Anywhere, "connection reset", ConnectionClosed, "read tcp 192.0.2.1:1->192.0.2.2:2: read: connection reset by peer"),
    (Anywhere, "broken pipe", ConnectionClosed, "write tcp 192.0.2.1:1->192.0.2.2:2: write: broken pipe"),
    (Anywhere, "closed network connection", ConnectionClosed, "write tcp 192.0.2.1:1->192.0.2.2:2: use of closed network connection"),
    (Anywhere, "closed idle connection", ConnectionClosed, "http: server closed idle connection"),
    (Anywhere, "http2: ", ConnectionClosed, "http2: server sent GOAWAY and closed the connection"),
    (Anywhere, "stream error", ConnectionClosed, "stream error: stream ID 1; INTERNAL_ERROR; received from peer"),
    (Anywhere, "EOF", ConnectionClosed, "unexpected EOF"),
];

/// No wording comes later in an error than this.
const SEARCHED: usize = 600;

/// The rows that match anywhere: one automaton, and the row of each of its patterns.
static ANYWHERE: LazyLock<Option<(AhoCorasick, Vec<usize>)>> = LazyLock::new(|| {
    let rows: Vec<usize> = (0..WORDINGS.len()).filter(|&row| WORDINGS[row].0 == Anywhere).collect();
    let mut builder = AhoCorasick::builder();
    builder.kind(Some(AhoCorasickKind::DFA)).prefilter(false);
    Some((builder.build(rows.iter().map(|&row| WORDINGS[row].1)).ok()?, rows))
});

fn cause_at_start(error: &[u8]) -> Option<Cause> {
    let mut rows = WORDINGS.iter().take_while(|row| row.0 == Start);
    rows.find(|row| starts_with(error, row.1)).map(|row| row.2.clone())
}

/// The cause of an error from which the request's URL has been taken off.
pub fn cause_of(error: &[u8]) -> Cause {
    thread_local!(static RECENT: CauseCache<Cause> = const { CauseCache::new() });
    RECENT.with(|recent| recent.get(error, look_up))
}

fn look_up(error: &[u8]) -> Cause {
    let anywhere = || {
        let (automaton, rows) = ANYWHERE.as_ref()?;
        let matches = automaton.find_overlapping_iter(&error[..error.len().min(SEARCHED)]);
        matches.map(|found| rows[found.pattern()]).min().map(|row| WORDINGS[row].2.clone())
    };
    cause_at_start(error).or_else(anywhere).unwrap_or(Unknown)
}

impl<'a> Failure<'a> {
    /// `None` if the caller gave up, which says nothing about the backend.
    pub(super) fn of(message: &'a [u8]) -> Option<Self> {
        let (url, error) = without_request(message);
        let canceled = ["context canceled", "operation was canceled"].iter().any(|end| error.ends_with(end.as_bytes()));
        if canceled && cause_at_start(error).is_none() {
            return None;
        }
        Some(Self { cause: cause_of(error), service_host: service_host(url), message })
    }

    /// `None` unless it is the error of a call, as conflicts over the APIService's own status are routine.
    pub fn of_availability_check(error: &'a [u8]) -> Option<Self> {
        match error.strip_prefix(b"failing or missing response from ") {
            Some(rest) => Self::of(split_once(rest, b" ").map_or(&[], |(_, error)| error)),
            None if error.starts_with(b"Get ") || error.starts_with(b"bad status") => Self::of(error),
            None => None,
        }
    }

    /// Any text that does not come from the transport is the conversion webhook's own answer.
    pub(super) fn of_conversion(message: &'a [u8]) -> Option<Self> {
        if message.starts_with(b"Post ") {
            return Self::of(message);
        }
        let cause = match message {
            b"" => Unknown,
            _ if message.starts_with(b"service") => ConversionRejected,
            _ => cause_at_start(message).unwrap_or(ConversionRejected),
        };
        Some(Self { cause, service_host: &[], message })
    }
}

/// Splits `Post "URL": error`, in which the URL may also be bare. Words in the URL must not decide the cause.
fn without_request(message: &[u8]) -> (&[u8], &[u8]) {
    let Some(request) = message.strip_prefix(b"Post ").or_else(|| message.strip_prefix(b"Get ")) else {
        return (&[], message);
    };
    let end = memchr::memchr(b' ', request).unwrap_or(request.len());
    (&request[..end], request.get(end + 1..).unwrap_or_default())
}

fn service_host(url: &[u8]) -> &[u8] {
    let host = split_once(url, b"//").map_or(&[][..], |(_, rest)| rest);
    let host = &host[..memchr2(b':', b'/', host).unwrap_or(0)];
    host.strip_suffix(b".svc").or_else(|| host.strip_suffix(b".svc.cluster.local")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_decides_its_own_sample() {
        for (row, (_, wording, cause, sample)) in WORDINGS.iter().enumerate() {
            let naive = WORDINGS.iter().position(|(at, wording, ..)| match at {
                Start => sample.starts_with(wording),
                Anywhere => sample.contains(wording),
            });
            assert_eq!(naive, Some(row), "{wording}");
            assert_eq!(cause_of(sample.as_bytes()), *cause, "{sample}");
        }
    }

    #[test]
    fn the_url_decides_nothing() {
        for url in [r#""https://a.b.svc:443/EOF?timeout=10s""#, "https://a.b.svc:443/EOF?timeout=10s"] {
            let message = format!("Post {url}: something new");
            let failure = Failure::of(message.as_bytes()).unwrap();
            assert_eq!((failure.cause, failure.service_host), (Unknown, &b"a.b"[..]));
        }
    }

    #[test]
    fn a_cancelled_call_has_no_cause() {
        assert_eq!(Failure::of(br#"Post "https://a/": context canceled"#), None);
        assert_eq!(Failure::of(br#"Post "https://a/": dial tcp: lookup a: operation was canceled"#), None);
    }

    #[test]
    fn a_conversion_webhooks_own_words_are_a_rejection() {
        assert_eq!(Failure::of_conversion(b"database: connection refused").unwrap().cause, ConversionRejected);
    }
}
