//! The operator: keeps every `BootstrapReport`'s status, and tells of changes through Events and metrics.
//!
//! The controller keeps one reporter task per report. That task alone writes the report's status, and every write is
//! conditional, which is what keeps counts exact. Leader election only saves work.

mod clusters;
mod controller;
mod discovery;
mod events;
mod fleet_metrics;
mod leadership;
mod metrics;
mod notes;
mod reporter;
mod selector;
mod server;
mod store;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration as Wait;

use kube::{Client, Config};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

pub use self::selector::LabelSelector;
use crate::api::{Duration, Spec};
use crate::cluster::{self, Connection, Fault, Surroundings};
use metrics::Metrics;

/// Requests to the management cluster that may be under way for reports.
const WRITES_AT_ONCE: usize = 8;
/// An apiserver that is just restarting is waited for.
const START_UP_PATIENCE: Wait = Wait::from_secs(10);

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

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use the kubeconfig: {0}")]
    Client(#[from] kube::Error),
    #[error(
        "the BootstrapReport CRD is not installed; install it with: bootwatch crd | kubectl apply --server-side -f -"
    )]
    NoCrd,
    #[error(
        "listing BootstrapReports {0} is forbidden; {GRANT}, or name the namespaces that it may use with --watch-namespaces"
    )]
    Forbidden(String),
    #[error("cannot reach the cluster at {0}: {1}")]
    Unreachable(String, Fault),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, std::io::Error),
    #[error("cannot handle signals: {0}")]
    Signals(#[from] std::io::Error),
}

const GRANT: &str = "grant the operator the permissions in docs/security.md, as the Helm chart does";

struct Context {
    client: Client,
    settings: Settings,
    surroundings: Arc<Surroundings>,
    metrics: Arc<Metrics>,
    writes: Semaphore,
    /// Apart from `writes`, so that slow Events hold up no status.
    event_writes: Semaphore,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(config: Config, mut settings: Settings) -> Result<(), StartError> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (server, namespace) = (config.cluster_url.to_string(), config.default_namespace.clone());
    let client = cluster::client(config)?;
    if settings.self_report.is_some() && !settings.namespaces.is_empty() {
        settings.namespaces.push(namespace.clone());
    }
    settings.namespaces.sort();
    settings.namespaces.dedup();
    let surroundings = Arc::new(Surroundings::new(Connection::new(client.clone()), namespace, settings.poll_interval));
    let metrics = Arc::new(Metrics::new());
    if let Some(address) = settings.listen {
        server::start(address, Arc::clone(&metrics)).await.map_err(|error| StartError::Listen(address, error))?;
    }
    let (writes, event_writes) = (Semaphore::new(WRITES_AT_ONCE), Semaphore::new(WRITES_AT_ONCE / 2));
    let context = Arc::new(Context { client, settings, surroundings, metrics, writes, event_writes });
    let (stop, mut stopping) = watch::channel(false);
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        info!("stopping");
        stop.send_replace(true);
        stop.closed().await;
    });
    tokio::select! {
        checked = check_access(&context, server) => checked?,
        () = stopped(&mut stopping) => return Ok(()),
    }
    context.metrics.set_ready();
    info!(version = env!("CARGO_PKG_VERSION"), namespace = context.surroundings.home_namespace, "started");
    leadership::lead(&context, stopping).await;
    Ok(())
}

async fn stopped(stopping: &mut watch::Receiver<bool>) {
    stopping.wait_for(|&stop| stop).await.ok();
}

impl Context {
    /// The namespaces to watch, with `None` for all.
    fn scopes(&self) -> Vec<Option<String>> {
        let namespaces = &self.settings.namespaces;
        if namespaces.is_empty() { vec![None] } else { namespaces.iter().cloned().map(Some).collect() }
    }
}

async fn check_access(context: &Context, server: String) -> Result<(), StartError> {
    let began = Instant::now();
    for scope in context.scopes() {
        let within = scope.as_ref().map_or(String::new(), |namespace| format!("/namespaces/{namespace}"));
        let path = format!("/apis/bootwatch.dev/v1alpha1{within}/bootstrapreports?limit=1");
        while let Err(fault) = context.surroundings.home.open(&path, &[]).await {
            match fault {
                Fault::NotFound => return Err(StartError::NoCrd),
                Fault::Forbidden => {
                    return Err(StartError::Forbidden(
                        scope.map_or("in all namespaces".into(), |it| format!("in {it}")),
                    ));
                }
                _ if fault.is_denial() || began.elapsed() > START_UP_PATIENCE => {
                    return Err(StartError::Unreachable(server, fault));
                }
                _ => sleep(Wait::from_millis(500)).await,
            }
        }
    }
    Ok(())
}

/// The HTTP status of a refused request.
fn status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// Logs a failed request to the management cluster, with what to do about it.
fn complain(action: &str, code: Option<u16>, error: &dyn std::fmt::Display) {
    let error = crate::api::text::clean(error.to_string(), crate::api::limits::MESSAGE);
    match code {
        Some(403) => warn!(error, "cannot {action}: {GRANT}"),
        Some(422) => warn!(error, "cannot {action}: check that the CRD is this version's, and any --report-defaults"),
        _ => warn!(error, "cannot {action}; will try again"),
    }
}

/// A request to the management cluster, with the deadline that kube does not set.
async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let answer = tokio::time::timeout(Wait::from_secs(10), Box::pin(request)).await;
    answer.unwrap_or_else(|elapsed| Err(kube::Error::Service(elapsed.into())))
}
