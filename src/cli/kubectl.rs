//! kubectl's usual flags. This kubeconfig is the user's own, so its plugins and files are honoured.

use std::path::PathBuf;

use clap::Args;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::api::Duration;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Kubectl {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long)]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long)]
    user: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The address of the API server
    #[arg(short, long, value_name = "URL")]
    server: Option<http::Uri>,
    /// A bearer token to use
    #[arg(long)]
    token: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate
    #[arg(long = "as-group", value_name = "GROUP")]
    impersonate_groups: Vec<String>,
    /// Do not check the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// How long analyze and show wait for the cluster in all
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = Duration::positive)]
    pub request_timeout: Duration,
}

impl Kubectl {
    pub fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.cluster.is_some() || self.server.is_some()
    }

    pub async fn config(&self) -> Result<Config, String> {
        let mut config = self.chosen().await.map_err(|error| format!("cannot load the kubeconfig: {error}"))?;
        config.cluster_url = self.server.clone().unwrap_or(config.cluster_url);
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        if let Some(token) = &self.token {
            config.auth_info = Default::default();
            config.auth_info.token = Some(token.as_str().into());
        }
        if self.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&self.impersonate);
            config.auth_info.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        Ok(config)
    }

    async fn chosen(&self) -> Result<Config, KubeconfigError> {
        let mut options = KubeConfigOptions::default();
        (options.context, options.cluster, options.user) =
            (self.context.clone(), self.cluster.clone(), self.user.clone());
        if let Some(path) = &self.kubeconfig {
            return Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await;
        }
        match Config::from_kubeconfig(&options).await {
            Ok(config) => Ok(config),
            Err(error) if self.names_a_cluster() => Err(error),
            Err(error) => Config::incluster().map_err(|_| error),
        }
    }

    /// What to call the cluster in a report.
    pub fn cluster_name(&self) -> String {
        let file = || self.kubeconfig.as_ref().and_then(|path| Kubeconfig::read_from(path).ok()?.current_context);
        self.context.clone().or_else(|| self.cluster.clone()).or_else(file).unwrap_or("cluster".into())
    }
}
