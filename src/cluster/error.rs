//! Why a request failed, and the one place that says what that means.

use std::error::Error;
use std::io::ErrorKind;

use super::wire;
use crate::facts::Answer;

/// `EMFILE` and `ENFILE`, which have these numbers on Linux and macOS alike.
const OUT_OF_DESCRIPTORS: [i32; 2] = [24, 23];

/// In our own words: none quotes the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("the credential was refused (HTTP 401)")]
    Unauthorized,
    #[error("the credential lacks the permission (HTTP 403)")]
    Forbidden,
    #[error(
        "the kubelet refuses kube-apiserver's own client certificate; check --kubelet-client-certificate, and that its user may get nodes/proxy"
    )]
    KubeletRefused,
    #[error("the namespace is being deleted")]
    NamespaceTerminating,
    #[error("it was not found (HTTP 404)")]
    NotFound,
    #[error("the server asks for fewer requests (HTTP 429)")]
    Throttled,
    #[error("the server answered HTTP {0}")]
    Status(u16),
    #[error("there was no answer in time")]
    Timeout,
    #[error("{0}")]
    Transport(&'static str),
    #[error("bootwatch has run out of file descriptors; raise its limit on open files (ulimit -n), or split the fleet")]
    OutOfDescriptors,
    #[error("the reply is larger than any real one")]
    TooLarge,
    #[error("the reply is not what Kubernetes sends")]
    Malformed,
}

impl RequestError {
    pub const CONFLICT: Self = Self::Status(409);
    /// A watch or a page was asked for from a version that the server no longer has.
    pub const GONE: Self = Self::Status(410);
    pub const INVALID: Self = Self::Status(422);

    pub fn answer<T>(self) -> Answer<T> {
        match self {
            Self::NotFound => Answer::Absent,
            Self::Unauthorized | Self::Forbidden => Answer::Denied,
            _ => Answer::Unanswered,
        }
    }

    pub fn is_denial(self) -> bool {
        self.answer::<()>() == Answer::Denied
    }

    /// Whether it was turned away on purpose, so that asking again soon will hardly help.
    pub fn is_rebuff(self) -> bool {
        self.is_denial() || matches!(self, Self::KubeletRefused | Self::Throttled)
    }

    /// Whether the server is down, or cannot be reached. A refusal is an answer.
    pub fn is_silence(self) -> bool {
        matches!(self, Self::Timeout | Self::Transport(_) | Self::Status(500..))
    }

    pub(super) fn of_status(code: u16, status: &wire::Status) -> Self {
        let details = &status.details;
        match code {
            // kube-apiserver passes the kubelet's status on. Its own refusals name the kind `pods`.
            401 | 403 if details.kind == "pods/log" => Self::KubeletRefused,
            401 => Self::Unauthorized,
            403 if details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating") => {
                Self::NamespaceTerminating
            }
            403 => Self::Forbidden,
            404 => Self::NotFound,
            429 => Self::Throttled,
            code => Self::Status(code),
        }
    }

    pub(super) fn of_transport(error: &kube::Error) -> Self {
        if matches!(error, kube::Error::Auth(_)) {
            return Self::Transport("the credential could not be obtained");
        }
        let chain = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        chain.filter_map(Self::of_cause).last().unwrap_or(Self::Transport("the connection failed"))
    }

    fn of_cause(error: &(dyn Error + 'static)) -> Option<Self> {
        let io = error.downcast_ref::<std::io::Error>();
        if io.and_then(std::io::Error::raw_os_error).is_some_and(|errno| OUT_OF_DESCRIPTORS.contains(&errno)) {
            return Some(Self::OutOfDescriptors);
        }
        let text = error.to_string();
        Some(Self::Transport(match io.map(std::io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => "the connection was refused",
            Some(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => "there is no route to the server",
            Some(ErrorKind::TimedOut) => "the connection timed out",
            _ if text.starts_with("dns error") => "the server's name did not resolve",
            _ if text.starts_with("invalid peer certificate") => {
                "the server's certificate does not match the kubeconfig's CA and server name"
            }
            _ if text.starts_with("received fatal alert") => "the server refused the TLS handshake",
            _ => return None,
        }))
    }
}
