//! Finding kube-apiserver pods on each platform.

use super::connection::{Connection, escaped};
use super::error::RequestError;
use super::target::Target;
use super::watch::Query;
use super::wire;
use crate::api::{Exit, ExitReason, Time, limits, text};
use crate::facts::Termination;

/// The only container that is ever read.
pub const CONTAINER: &str = "kube-apiserver";
/// Half the remembered streams, so that a full replacement evicts no running pod's place.
const MOST_REPLICAS: usize = limits::STREAMS / 2;

const IN_CLUSTER: [(&str, &str); 3] = [
    // kubeadm, RKE2 and Talos
    ("kube-system", "component=kube-apiserver"),
    // kOps
    ("kube-system", "k8s-app=kube-apiserver"),
    ("openshift-kube-apiserver", "apiserver=true"),
];
/// HyperShift and Gardener, which give each cluster a namespace of its own.
const HOSTED: [&str; 2] = ["app=kube-apiserver", "app=kubernetes,role=apiserver"];

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub namespace: String,
    selector: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    /// The start of the earliest container that the pod still knows of.
    pub started_at: Option<Time>,
    pub termination: Option<Termination>,
}

impl Location {
    /// The places to try, in order.
    pub fn all(target: &Target) -> Vec<Self> {
        let wanted = &target.spec.api_server;
        let known: Vec<(&str, String)> = if wanted.hosted {
            let secret = target.spec.kubeconfig_secret_ref.as_ref().map_or("", |secret| &secret.name);
            let tenant = secret.strip_suffix("-admin-kubeconfig").or(secret.strip_suffix("-kubeconfig"));
            let names = tenant.into_iter().chain([target.name.as_str()]).filter(|name| name.len() <= 63);
            let kamaji = names.map(|name| format!("kamaji.clastix.io/name={name}"));
            kamaji.chain(HOSTED.map(String::from)).map(|selector| (target.namespace.as_str(), selector)).collect()
        } else {
            let namespace = |usual| wanted.namespace.as_deref().unwrap_or(usual);
            let hosted =
                wanted.namespace.iter().flat_map(|namespace| HOSTED.map(|selector| (namespace.as_str(), selector)));
            IN_CLUSTER.into_iter().chain(hosted).map(|(usual, selector)| (namespace(usual), selector.into())).collect()
        };
        let location = |(namespace, usual): (&str, String)| Self {
            namespace: namespace.into(),
            selector: wanted.selector.clone().unwrap_or(usual),
        };
        let mut locations: Vec<Self> = known.into_iter().map(location).collect();
        locations.dedup();
        locations
    }
}

/// The pods of the first location that has any. `found` remembers which that was.
pub async fn find(host: &Connection, locations: &[Location], found: &mut usize) -> Result<Vec<Pod>, RequestError> {
    let (mut answered, mut denial) = (false, None);
    let count = locations.len();
    for index in (0..count).map(|offset| (*found + offset) % count) {
        let Location { namespace, selector } = &locations[index];
        let query = Query::cached(format!("/api/v1/namespaces/{}/pods", escaped(namespace))).labels(selector);
        let mut pods = Vec::new();
        let take = |pod: wire::Pod| {
            pods.extend(Pod::of(pod, namespace));
            pods.len() < MOST_REPLICAS
        };
        match query.list(host, take).await {
            Ok(()) if pods.is_empty() => answered = true,
            Ok(()) => {
                *found = index;
                return Ok(pods);
            }
            // A read-only credential covers only its own platform's namespace.
            Err(RequestError::Forbidden) => denial = Some(RequestError::Forbidden),
            Err(error) => return Err(error),
        }
    }
    denial.filter(|_| !answered).map_or(Ok(Vec::new()), Err)
}

impl Pod {
    fn of(pod: wire::Pod, namespace: &str) -> Option<Self> {
        let has_log = !pod.spec.node_name.is_empty() && !matches!(pod.status.phase.as_str(), "Failed" | "Succeeded");
        let name = pod.metadata.name;
        let is_name = name.len() <= limits::NAME && name == escaped(&name);
        if !has_log || !is_name || pod.spec.containers.iter().all(|container| container.name != CONTAINER) {
            return None;
        }
        let container = pod.status.container_statuses.into_iter().find(|it| it.name == CONTAINER).unwrap_or_default();
        let (state, last) = (&container.state, &container.last_state);
        let crash_looping = state.waiting.as_ref().is_some_and(|waiting| waiting.reason == "CrashLoopBackOff");
        let termination = state.terminated.as_ref().or(last.terminated.as_ref()).map(|run| Termination {
            started_at: run.started_at.unwrap_or_default(),
            exit: exit_of(run),
            crash_looping,
            restarts: container.restart_count,
        });
        Some(Self { namespace: namespace.into(), name, started_at: container.first_start(), termination })
    }
}

fn exit_of(run: &wire::Run) -> Option<Exit> {
    const BY_SIGTERM: i64 = 128 + 15;
    let reason = match (run.reason.as_str(), run.exit_code) {
        ("OOMKilled", _) => ExitReason::OOMKilled,
        (_, 0 | BY_SIGTERM) => ExitReason::Shutdown,
        _ => ExitReason::Killed,
    };
    let message = format!("its container exited with code {} ({})", run.exit_code, text::clean(&run.reason, 64));
    Some(Exit { reason, message, time: Some(run.finished_at?), expected: false })
}
