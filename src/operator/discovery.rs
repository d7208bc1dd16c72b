//! The reports that the operator makes itself. It only ever creates: a report that exists is its author's.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{Api, ObjectMeta, PostParams};
use tracing::{info, warn};

use super::clusters::Cluster;
use super::store::Key;
use super::{Context, complain, in_time, status_code};
use crate::api::{BootstrapReport, SecretRef, Spec};

const RETRY: Duration = Duration::from_secs(10);

pub(super) fn for_cluster(context: &Context, key: &Key, cluster: &Cluster) -> Option<BootstrapReport> {
    let mut labels = cluster.report_labels.clone()?;
    if key.name.len() <= 63 {
        labels.insert("cluster.x-k8s.io/cluster-name".into(), key.name.clone());
    }
    let mut spec = context.settings.defaults.clone();
    let secret = spec.kubeconfig_secret_ref.get_or_insert(SecretRef { name: "{cluster}-kubeconfig".into(), key: None });
    secret.name = secret.name.replace("{cluster}", &key.name);
    if let Some(control_plane) = &cluster.kamaji {
        (spec.api_server.hosted, spec.api_server.namespace) = (true, None);
        spec.api_server.selector = Some(format!("kamaji.clastix.io/name={control_plane}"));
    }
    let owner_references = cluster.reference.clone().map(|owner| vec![owner]);
    Some(report(key, ObjectMeta { labels: Some(labels), owner_references, ..ObjectMeta::default() }, spec))
}

pub(super) fn for_home(context: &Context, key: &Key) -> BootstrapReport {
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
pub(super) async fn create(context: Arc<Context>, reports: Vec<BootstrapReport>) -> bool {
    let mut failed = false;
    for report in reports {
        let key = Key::of(&report.metadata);
        let api = Api::<BootstrapReport>::namespaced(context.client.clone(), &key.namespace);
        match in_time(api.create(&PostParams::default(), &report)).await {
            Ok(_) => info!(report = %key, "created"),
            Err(error) if status_code(&error) == Some(409) => {
                if !context.settings.selector.selector().selects_all() {
                    warn!(report = %key, "exists without the labels that --selector asks for; label it, unless another release keeps it");
                }
            }
            Err(error) => {
                complain(&format!("create the report {key}"), status_code(&error), &error);
                context.metrics.discovery_errors.inc();
                failed = true;
            }
        }
    }
    // Also gives the watch time to bring the new reports.
    tokio::time::sleep(if failed { RETRY } else { Duration::from_millis(200) }).await;
    failed
}
