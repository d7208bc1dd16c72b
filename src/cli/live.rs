//! Reports from a live cluster: one that the operator keeps, or one made on the spot.

use std::sync::Arc;

use tokio::time::timeout;

use super::args::Analyze;
use super::kubectl::Kubectl;
use super::{Result, files, output};
use crate::analysis::Analysis;
use crate::api::{ApiServerLocation, BootstrapReport, ConditionType, Duration, Reason, Spec, Status, Time, Truth};
use crate::cluster::{Connection, Fault, Surroundings, Target, Watch, client, escaped};
use crate::render;

const FROM_THE_NODE: &str = "If the API is down, read the log on a control-plane node: \
    sudo bootwatch analyze /var/log/pods/kube-system_kube-apiserver-*, or copy that folder here \
    (Talos: talosctl logs -k; k3s: journalctl -u k3s)";

pub async fn show(name: &str, kubectl: &Kubectl) -> Result<BootstrapReport> {
    let config = kubectl.config().await?;
    let (server, namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
    let cluster = Connection::new(client(config)?);
    let group = "/apis/bootwatch.dev/v1alpha1";
    let path = format!("{group}/namespaces/{}/bootstrapreports/{}", escaped(&namespace), escaped(name));
    match timeout(kubectl.request_timeout.std(), cluster.get(&path)).await.unwrap_or(Err(Fault::Timeout)) {
        Ok(report) => Ok(render::defused(report).map_err(|error| format!("cannot read the report {name}: {error}"))?),
        Err(Fault::NotFound) if cluster.open(group, &[]).await.err() == Some(Fault::NotFound) => {
            Err("this cluster has no BootstrapReport CRD; install the Helm chart, or use bootwatch analyze --context"
                .into())
        }
        Err(Fault::NotFound) => Err(format!(
            "there is no report {name} in the namespace {namespace}; list them with kubectl get bootstrapreports -A"
        )
        .into()),
        Err(Fault::Forbidden) => {
            Err(format!("reading bootstrapreports in {namespace} is forbidden; ask for the view role there").into())
        }
        Err(fault @ Fault::Unauthorized) => Err(format!("cannot use {server}: {fault}").into()),
        Err(fault) => Err(format!("cannot reach {server}: {fault}. {FROM_THE_NODE}").into()),
    }
}

pub async fn analyze(args: &Analyze) -> Result<BootstrapReport> {
    let config = args.kubectl.config().await?;
    let (server, namespace, name) =
        (config.cluster_url.clone(), config.default_namespace.clone(), args.kubectl.cluster_name());
    let api_server =
        ApiServerLocation { hosted: false, namespace: args.kubectl.namespace.clone(), selector: args.selector.clone() };
    let spec = Spec { api_server, ..args.settings.spec() };
    let surroundings = Surroundings::new(Connection::new(client(config)?), namespace.clone(), Duration::minutes(1));
    let target = Target { namespace, name: name.clone(), spec: spec.clone(), ..Target::default() };
    let watch = Watch::start(Arc::new(surroundings), target, Analysis::new(spec.clone(), Status::default()));
    let mut progress = output::Progress::new(None);
    let looked = async {
        loop {
            {
                let mut state = watch.state();
                progress.advance(std::mem::take(&mut state.bytes_read));
                if state.health.is_complete(Time::now())
                    && !(state.health.is_answering() && state.analysis.awaits_lookup())
                {
                    return;
                }
            }
            watch.changed().await;
        }
    };
    let patience = args.kubectl.request_timeout;
    timeout(patience.std(), looked)
        .await
        .map_err(|_| format!("{server} was not read within {patience}; raise --request-timeout. {FROM_THE_NODE}"))?;
    let mut state = watch.state();
    state.evaluate(Time::now());
    let status = state.analysis.status().clone().without_working_state();
    match status.condition(&ConditionType::Observed).filter(|observed| observed.status != Truth::True) {
        Some(blind) if blind.reason == Reason::Forbidden => Err(format!("{server}: {}", blind.message).into()),
        Some(blind) => Err(format!("{server}: {} {FROM_THE_NODE}", blind.message).into()),
        None => Ok(files::report(&name, spec, status)),
    }
}
