//! Plays many old workload clusters on one TLS port. The token says which.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::pod_log::{self, PodLog};
use crate::{objects, tls, webhooks};

const BORN: &str = "2024-03-01T09:00:00Z";
/// Every cluster has webhooks `hook-0.example.com` and up.
pub const WEBHOOKS: usize = 24;

#[derive(Clone, Default)]
pub struct Cluster {
    /// 500 of a real size, in place of one that is Ready.
    pub has_unready_nodes: bool,
    pub replicas: Vec<PodLog>,
}

struct Shared {
    clusters: Vec<Cluster>,
    metrics: Bytes,
    configurations: Bytes,
    unready_nodes: Bytes,
}

pub struct StandIn {
    shared: Arc<Shared>,
    server: tls::Server,
}

impl StandIn {
    /// `metrics` is a real apiserver's.
    pub fn start(clusters: Vec<Cluster>, metrics: &str) -> Result<Self> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(metrics.as_bytes())?;
        let configuration =
            |index| webhooks::configuration(&format!("hook-{index}.example.com"), webhooks::CLOSED, webhooks::url(1));
        let configurations = json!({"items": (0..WEBHOOKS).map(configuration).collect::<Vec<_>>()}).to_string().into();
        let unready_nodes = json!({"items": (0..500).map(unready_node).collect::<Vec<_>>()}).to_string().into();
        let shared = Arc::new(Shared { clusters, metrics: gzip.finish()?.into(), configurations, unready_nodes });
        let routes = axum::Router::new().fallback(answer).with_state(Arc::clone(&shared));
        Ok(Self { server: tls::serve("127.0.0.1", crate::process::free_port(), routes)?, shared })
    }

    pub fn clusters(&self) -> &[Cluster] {
        &self.shared.clusters
    }

    /// The Secret and the report for one cluster, both named `name`.
    pub fn objects(&self, index: usize, name: &str) -> [Value; 2] {
        let secret = objects::labelled_secret(
            &format!("default/{name}"),
            &tls::kubeconfig(self.server.port, &index.to_string()),
        );
        [secret, objects::report(name, json!({"kubeconfigSecretRef": {"name": name}}))]
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    Query(query): Query<pod_log::Query>,
) -> Response {
    let index = headers
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")?.parse::<usize>().ok());
    let Some((index, cluster)) = index.and_then(|index| Some((index, shared.clusters.get(index)?))) else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    let born = |name: &str| json!({"name": name, "namespace": "kube-system", "uid": format!("uid-{index}"), "creationTimestamp": BORN});
    let path: Vec<&str> = uri.path().split('/').skip(1).collect();
    let body = match path.as_slice() {
        [.., pod, "log"] => {
            let replica = pod.rsplit('-').next().and_then(|number| cluster.replicas.get(number.parse::<usize>().ok()?));
            return replica.map_or(StatusCode::NOT_FOUND.into_response(), |log| log.serve(query));
        }
        _ if uri.query().is_some_and(|query| query.contains("watch=true")) => std::future::pending().await,
        [.., "nodes"] if cluster.has_unready_nodes => return shared.unready_nodes.clone().into_response(),
        ["metrics"] => return ([(header::CONTENT_ENCODING, "gzip")], shared.metrics.clone()).into_response(),
        [.., "validatingwebhookconfigurations"] => return shared.configurations.clone().into_response(),
        ["version"] => json!({"gitVersion": "v1.34.3"}),
        [.., "pods"] => json!({"items": (0..cluster.replicas.len()).map(pod).collect::<Vec<_>>()}),
        [.., "nodes"] => {
            json!({"items": [{"metadata": born("node"), "status": {"conditions": objects::node_readiness(true)}}]})
        }
        [.., "services"] => json!({"items": [{"metadata": born("kube-dns")}]}),
        [.., "apiservices" | "mutatingwebhookconfigurations"] => json!({"items": []}),
        [.., name @ ("kube-system" | "kubernetes" | "default")] => json!({"metadata": born(name)}),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    body.to_string().into_response()
}

fn pod(replica: usize) -> Value {
    let started_at = "2026-01-05T10:00:00Z".parse().unwrap_or(Timestamp::UNIX_EPOCH);
    let mut pod = objects::apiserver_pod(&format!("kube-system/kube-apiserver-{replica}"), &json!({}), started_at);
    // A real one's flags, mounts and probes come to about this.
    pod["spec"]["containers"][1]["command"] =
        (0..200).map(|flag| format!("--flag-{flag}=/etc/kubernetes/pki/file")).collect();
    pod
}

fn unready_node(index: usize) -> Value {
    let rest = json!({"metadata": {"annotations": {"padding": "a".repeat(12_000)}}, "status": {"conditions": objects::node_readiness(false)}});
    objects::object("v1", "Node", &format!("node-{index}"), rest)
}
