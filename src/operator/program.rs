//! The operator from its start to its end.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::context::{Context, GRANT, Settings, stopped};
use super::report::collection_path;
use super::{leadership, server};
use crate::cluster::{Environment, RequestError, System};

/// An apiserver that is just restarting is waited for.
const START_UP_PATIENCE: Duration = Duration::from_secs(10);
const START_UP_RETRY: Duration = Duration::from_millis(500);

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
    Unreachable(String, RequestError),
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, std::io::Error),
}

pub struct Operator {
    context: Arc<Context>,
    server: String,
}

impl Operator {
    pub fn new(system: System, config: Config, mut settings: Settings) -> Result<Self, StartError> {
        if settings.self_report.is_some() && !settings.namespaces.is_empty() {
            settings.namespaces.push(config.default_namespace.clone());
        }
        settings.namespaces.sort();
        settings.namespaces.dedup();
        let server = config.cluster_url.to_string();
        let environment = Environment::new(system, config, settings.poll_interval)?;
        Ok(Self { context: Arc::new(Context::new(settings, Arc::new(environment))), server })
    }

    /// What `/metrics` serves.
    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        self.context.metrics.encode()
    }

    /// Runs until `stopping` turns true.
    pub async fn run(&self, mut stopping: watch::Receiver<bool>) -> Result<(), StartError> {
        let context = &self.context;
        if let Some(address) = context.settings.listen {
            let started = server::start(address, Arc::clone(&context.metrics)).await;
            started.map_err(|error| StartError::Listen(address, error))?;
        }
        tokio::select! {
            checked = self.check_access() => checked?,
            () = stopped(&mut stopping) => return Ok(()),
        }
        context.metrics.set_ready();
        info!(version = env!("CARGO_PKG_VERSION"), namespace = context.environment.home_namespace, "started");
        leadership::lead(context, stopping).await;
        Ok(())
    }

    async fn check_access(&self) -> Result<(), StartError> {
        let began = Instant::now();
        for scope in self.context.scopes() {
            let path = format!("{}?limit=1", collection_path(scope.as_deref()));
            while let Err(error) = self.context.environment.home.open(&path, &[]).await {
                match error {
                    RequestError::NotFound => return Err(StartError::NoCrd),
                    RequestError::Forbidden => {
                        return Err(StartError::Forbidden(
                            scope.map_or("in all namespaces".into(), |it| format!("in {it}")),
                        ));
                    }
                    _ if error.is_denial() || began.elapsed() > START_UP_PATIENCE => {
                        return Err(StartError::Unreachable(self.server.clone(), error));
                    }
                    _ => sleep(START_UP_RETRY).await,
                }
            }
        }
        Ok(())
    }
}
