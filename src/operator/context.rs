//! What all of the operator's tasks share, and their way to the management cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};
use tracing::warn;

use super::metrics::Metrics;
use super::selector::LabelSelector;
use crate::api::{Duration, Spec, Time};
use crate::cluster::{Connection, Environment, Refusal, Reply, RequestError, Throttle};

/// Requests to the management cluster that may be under way for reports.
const WRITES_AT_ONCE: usize = 8;
/// A first look holds more connections and buffers than a calm cluster, so a busy operator must not begin them all.
const FIRST_LOOKS_AT_ONCE: usize = 64;
const LONGEST_FIRST_LOOK_TURN: Duration = Duration::seconds(5);
pub const GRANT: &str = "grant the operator the permissions in docs/security.md, as the Helm chart does";

#[derive(Clone, Debug)]
pub struct Settings {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub selector: LabelSelector,
    /// The name of the report on the management cluster, if one is to be made.
    pub self_report: Option<String>,
    /// Whether to make a report for each Cluster API `Cluster`.
    pub discovery: bool,
    /// The spec that new reports start from.
    pub defaults: Spec,
    /// The Lease to hold, if any.
    pub lease: Option<String>,
    /// The name that this process goes by in the Lease and in Events.
    pub identity: String,
    pub listen: Option<SocketAddr>,
    pub poll_interval: Duration,
}

/// A namespace to watch, or `None` for all.
pub type Scope = Option<String>;

/// What one of kube's request builders made.
type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub struct Context {
    pub settings: Settings,
    pub environment: Arc<Environment>,
    pub metrics: Arc<Metrics>,
    pub writes: Semaphore,
    /// Apart from `writes`, so that slow Events hold up no status.
    pub event_writes: Semaphore,
    pub first_looks: Throttle,
    event_connection: Connection,
}

impl Context {
    pub fn new(settings: Settings, environment: Arc<Environment>) -> Self {
        Self {
            settings,
            metrics: Arc::new(Metrics::new(Arc::clone(&environment))),
            event_connection: environment.home.apart(),
            environment,
            writes: Semaphore::new(WRITES_AT_ONCE),
            event_writes: Semaphore::new(WRITES_AT_ONCE / 2),
            first_looks: Throttle::with_longest_turn(FIRST_LOOKS_AT_ONCE, LONGEST_FIRST_LOOK_TURN.std()),
        }
    }

    pub fn now(&self) -> Time {
        self.environment.now()
    }

    pub fn scopes(&self) -> Vec<Scope> {
        let namespaces = &self.settings.namespaces;
        if namespaces.is_empty() { vec![None] } else { namespaces.iter().cloned().map(Some).collect() }
    }

    pub async fn send(&self, request: Built) -> Result<Reply, Refusal> {
        self.environment.home.send(request?).await
    }

    pub async fn send_event(&self, request: Built) -> Result<Reply, Refusal> {
        self.event_connection.send(request?).await
    }
}

pub async fn stopped(stopping: &mut watch::Receiver<bool>) {
    stopping.wait_for(|&stop| stop).await.ok();
}

/// What comes of a request that has failed.
#[derive(Clone, Copy)]
pub enum Then {
    Retry,
    GiveUp,
}

/// Logs a failed request to the management cluster, with what to do about it.
pub fn complain(action: &str, refusal: &Refusal, then: Then) {
    let advice = match (refusal.error, then) {
        (RequestError::Forbidden, _) => GRANT,
        (RequestError::INVALID, _) => "check that the CRD is this version's, and any --report-defaults",
        (_, Then::Retry) => "will try again",
        (_, Then::GiveUp) => "it is not tried again",
    };
    let server = Some(refusal.message.as_str()).filter(|message| !message.is_empty());
    warn!(server, "cannot {action}: {}; {advice}", refusal.error);
}
