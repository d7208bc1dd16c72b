//! The reports that the operator makes itself. It only ever creates: a report that exists is its author's.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{ObjectMeta, PostParams};
use kube::core::Request;
use serde::de::IgnoredAny;
use tracing::{info, warn};

use super::clusters::Cluster;
use super::context::{Context, Then, complain};
use super::report::{Key, collection_path};
use crate::api::{ApiServerLocation, BootstrapReport, SecretRef, Spec};
use crate::cluster::RequestError;

const RETRY: Duration = Duration::from_secs(10);

pub fn for_cluster(context: &Context, cluster: &Cluster) -> Option<BootstrapReport> {
    let (key, mut labels) = (&cluster.key, cluster.report_labels.clone()?);
    if key.name.len() <= 63 {
        labels.insert("cluster.x-k8s.io/cluster-name".into(), key.name.clone());
    }
    let mut spec = context.settings.defaults.clone();
    let secret = spec.kubeconfig_secret_ref.get_or_insert(SecretRef { name: "{cluster}-kubeconfig".into(), key: None });
    secret.name = secret.name.replace("{cluster}", &key.name);
    if let Some(control_plane) = &cluster.kamaji {
        let selector = Some(format!("kamaji.clastix.io/name={control_plane}"));
        spec.api_server = ApiServerLocation { hosted: true, namespace: None, selector };
    }
    let owner_references = cluster.reference.clone().map(|owner| vec![owner]);
    Some(report(key, ObjectMeta { labels: Some(labels), owner_references, ..ObjectMeta::default() }, spec))
}

pub fn for_home(context: &Context, key: &Key) -> BootstrapReport {
    // What the fleet's clusters are expected to have says nothing of this one.
    let spec = Spec {
        kubeconfig_secret_ref: None,
        api_server: Default::default(),
        expected_addons: Vec::new(),
        ..context.settings.defaults.clone()
    };
    report(key, ObjectMeta { labels: Some(context.settings.selector.example()), ..ObjectMeta::default() }, spec)
}

fn report(key: &Key, metadata: ObjectMeta, spec: Spec) -> BootstrapReport {
    let metadata = ObjectMeta { namespace: Some(key.namespace.clone()), name: Some(key.name.clone()), ..metadata };
    BootstrapReport { metadata, spec, status: None }
}

/// Returns whether any should be tried again.
pub async fn create(context: Arc<Context>, reports: Vec<BootstrapReport>) -> bool {
    let mut failed = false;
    for report in reports {
        let ObjectMeta { namespace, name, .. } = report.metadata.clone();
        let key = Key { namespace: namespace.unwrap_or_default(), name: name.unwrap_or_default() };
        let url = Request::new(collection_path(Some(&key.namespace)));
        match context.send(url.create(&PostParams::default(), serde_json::to_vec(&report).unwrap_or_default())).await {
            Ok(reply) => {
                info!(report = %key, "created");
                reply.json::<IgnoredAny>().await.ok();
            }
            // Its Cluster is about to go too.
            Err(refusal) if refusal.error == RequestError::NamespaceTerminating => {
                info!(report = %key, "not created, as its namespace is being deleted");
            }
            Err(refusal) if refusal.error == RequestError::CONFLICT => {
                if !context.settings.selector.selector().selects_all() {
                    warn!(report = %key, "exists without the labels that --selector asks for; label it, unless another release keeps it");
                }
            }
            Err(refusal) => {
                complain(&format!("create the report {key}"), &refusal, Then::Retry);
                context.metrics.discovery_errors.inc();
                failed = true;
            }
        }
    }
    // Also gives the watch time to bring the new reports.
    tokio::time::sleep(if failed { RETRY } else { Duration::from_millis(200) }).await;
    failed
}
