//! Finding kube-apiserver pods on each platform.

use super::access::{Access, Target};
use super::connection::{Fault, escaped};
use super::wire;
use crate::api::{Exit, ExitReason, Termination, Time, limits, text};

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
pub async fn find(access: &Access, found: &mut usize) -> Result<Vec<Pod>, Fault> {
    let (mut answered, mut denial) = (false, None);
    let count = access.locations.len();
    for index in (0..count).map(|offset| (*found + offset) % count) {
        let Location { namespace, selector } = &access.locations[index];
        let path =
            format!("/api/v1/namespaces/{}/pods?labelSelector={}&limit=64", escaped(namespace), escaped(selector));
        let mut pods = Vec::new();
        let take = |page: Vec<wire::Pod>| {
            pods.extend(page.into_iter().filter_map(|pod| Pod::of(pod, namespace)));
            pods.len() < MOST_REPLICAS
        };
        match access.host.list(&path, false, take).await {
            Ok(()) if pods.is_empty() => answered = true,
            Ok(()) => {
                *found = index;
                pods.truncate(MOST_REPLICAS);
                return Ok(pods);
            }
            // A read-only credential covers only its own platform's namespace.
            Err(Fault::Forbidden) => denial = Some(Fault::Forbidden),
            Err(fault) => return Err(fault),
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
        let started_at = [&state.running, &state.terminated, &last.terminated]
            .into_iter()
            .flatten()
            .filter_map(|run| run.started_at)
            .min();
        let crash_looping = state.waiting.as_ref().is_some_and(|waiting| waiting.reason == "CrashLoopBackOff");
        let termination = state.terminated.as_ref().or(last.terminated.as_ref()).map(|run| Termination {
            started_at: run.started_at.unwrap_or_default(),
            exit: exit_of(run),
            crash_looping,
        });
        Some(Self { namespace: namespace.into(), name, started_at, termination })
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
    Some(Exit { reason, message, time: Some(run.finished_at?), seen_at: None })
}
