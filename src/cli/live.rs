//! Reports from a live cluster: one that the operator keeps, or one made on the spot.

use std::sync::Arc;

use tokio::time::timeout;

use super::args::Analyze;
use super::kubectl::Kubectl;
use super::output::{Progress, Result};
use crate::api::{ApiServerLocation, BootstrapReport, ConditionType, Duration, Reason, Spec, Truth};
use crate::cluster::{Connection, Environment, RequestError, Servers, System, Target, client, escaped};
use crate::monitor::look_once;
use crate::saved::{Listener, named_report, open_report};

const FROM_THE_NODE: &str = "If the API is down, read the log on a control-plane node: \
    sudo bootwatch analyze /var/log/pods/kube-system_kube-apiserver-*, or copy that folder here \
    (Talos: talosctl logs -k; k3s: journalctl -u k3s)";

pub async fn show(name: &str, kubectl: &Kubectl) -> Result<BootstrapReport> {
    let config = kubectl.config().await?;
    let (server, namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
    let cluster = Connection::new(client(config)?, Arc::new(Servers::management()));
    let group = "/apis/bootwatch.dev/v1alpha1";
    let path = format!("{group}/namespaces/{}/bootstrapreports/{}", escaped(&namespace), escaped(name));
    match timeout(kubectl.request_timeout.std(), cluster.get(&path)).await.unwrap_or(Err(RequestError::Timeout)) {
        Ok(report) => Ok(open_report(report).map_err(|error| format!("cannot read the report {name}: {error}"))?),
        Err(RequestError::NotFound) if cluster.open(group, &[]).await.err() == Some(RequestError::NotFound) => {
            Err("this cluster has no BootstrapReport CRD; install the Helm chart, or use bootwatch analyze --context"
                .into())
        }
        Err(RequestError::NotFound) => Err(format!(
            "there is no report {name} in the namespace {namespace}; list them with kubectl get bootstrapreports -A"
        )
        .into()),
        Err(RequestError::Forbidden) => {
            Err(format!("reading bootstrapreports in {namespace} is forbidden; ask for the view role there").into())
        }
        Err(error @ RequestError::Unauthorized) => Err(format!("cannot use {server}: {error}").into()),
        Err(error) => Err(format!("cannot reach {server}: {error}. {FROM_THE_NODE}").into()),
    }
}

pub async fn analyze(args: &Analyze) -> Result<BootstrapReport> {
    let config = args.kubectl.config().await?;
    let (server, namespace, name) =
        (config.cluster_url.clone(), config.default_namespace.clone(), args.kubectl.cluster_name());
    let api_server =
        ApiServerLocation { hosted: false, namespace: args.kubectl.namespace.clone(), selector: args.selector.clone() };
    let spec = Spec { api_server, ..args.settings.spec() };
    let environment = Arc::new(Environment::new(System::real(), config, Duration::minutes(1))?);
    let target = Target { namespace, name: name.clone(), spec: spec.clone(), ..Target::default() };
    let (mut progress, patience) = (Progress::new(), args.kubectl.request_timeout);
    let status = look_once(environment, target, patience.std(), |bytes| progress.progress(bytes, None))
        .await
        .ok_or_else(|| format!("{server} was not read within {patience}; raise --request-timeout. {FROM_THE_NODE}"))?;
    match status.condition(&ConditionType::Observed).filter(|observed| observed.status != Truth::True) {
        Some(blind) if blind.reason == Reason::Forbidden => Err(format!("{server}: {}", blind.message).into()),
        Some(blind) => Err(format!("{server}: {} {FROM_THE_NODE}", blind.message).into()),
        None => Ok(named_report(&name, spec, status)),
    }
}
