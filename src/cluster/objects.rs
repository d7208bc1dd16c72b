//! The objects that give a timeline where the log does not.

use super::connection::{Connection, Fault, escaped};
use super::{Shared, wire};
use crate::analysis::Awaited;
use crate::api::{MilestoneName, Time, text};
use crate::facts::{Fact, Nodes, Observation};

const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// Asks for objects, and remembers whether any question went without an answer.
struct Asking<'a> {
    cluster: &'a Connection,
    unanswered: bool,
}

/// What cannot be read is left out. Returns false if asking again may bring more.
pub(super) async fn read(shared: &Shared, cluster: &Connection, awaited: &Awaited, version: bool) -> bool {
    let (mut found, mut asking) = (Vec::new(), Asking { cluster, unanswered: false });
    if version && let Ok(wire::Version { git_version }) = cluster.get("/version").await {
        found.push(Observation::Version(git_version));
    }
    for (wanted, milestone, path) in [
        (awaited.api_ready, MilestoneName::APIReady, "/api/v1/namespaces/default/services/kubernetes"),
        (awaited.controllers, MilestoneName::ControllersActive, "/api/v1/namespaces/default/serviceaccounts/default"),
    ] {
        if wanted && let Some(time) = asking.created(path).await {
            found.push(Observation::Reached(milestone, time));
        }
    }
    let is_group = |name: &str| name.contains('.') && !name.contains('/');
    let wants_groups = awaited.addons || awaited.expected.iter().any(|name| is_group(name));
    let groups = if wants_groups { asking.api_groups().await } else { Vec::new() };
    for name in &awaited.expected {
        let time = match name.split_once('/') {
            Some((namespace, service)) => {
                asking
                    .created(&format!("/api/v1/namespaces/{}/services/{}", escaped(namespace), escaped(service)))
                    .await
            }
            None if is_group(name) => groups.iter().filter(|(group, _)| group == name).map(|(_, time)| *time).min(),
            None => asking.created(&format!("/api/v1/namespaces/{}", escaped(name))).await,
        };
        found.extend(time.map(|time| Observation::Expected(name.clone(), time)));
    }
    if awaited.addons {
        let added = groups.into_iter().filter(|(group, _)| Fact::added_group(group.as_bytes()).is_some());
        let services =
            asking.creations("/api/v1/services?limit=500", |it| Some(format!("{}/{}", it.namespace, it.name))).await;
        let services = services.into_iter().filter(|(name, _)| name != "default/kubernetes");
        found.extend(added.chain(services).map(|(name, time)| Observation::Addon(name, time)));
    }
    // With a Node known, a missing add-on is known to be missing as long as the cluster answers.
    let nodes = if awaited.node { nodes(cluster).await.map(Some) } else { Ok(None) };
    shared.update(|state| {
        state.health.note(|health| &mut health.nodes, &nodes);
        state.health.objects_unanswered = asking.unanswered;
        found.extend(nodes.ok().flatten().map(Observation::Nodes));
        let now = Time::now();
        found.into_iter().for_each(|observation| state.analysis.observe(observation, now));
    });
    !asking.unanswered
}

impl Asking<'_> {
    fn answer<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        self.unanswered |=
            matches!(result, Err(Fault::Timeout | Fault::Transport(_) | Fault::Status(_) | Fault::Unauthorized));
        result.ok()
    }

    async fn created(&mut self, path: &str) -> Option<Time> {
        let object = self.cluster.get::<wire::Object>(path).await;
        self.answer(object)?.metadata.creation_timestamp
    }

    /// Every served group has an APIService `VERSION.GROUP`, which is far smaller than a CRD.
    async fn api_groups(&mut self) -> Vec<(String, Time)> {
        let group = |metadata: &wire::Metadata| Some(metadata.name.split_once('.')?.1.to_owned());
        self.creations("/apis/apiregistration.k8s.io/v1/apiservices?limit=500", group).await
    }

    async fn creations(&mut self, path: &str, name: impl Fn(&wire::Metadata) -> Option<String>) -> Vec<(String, Time)> {
        let mut found = Vec::new();
        let take = |page: Vec<wire::Object>| {
            let named =
                page.iter().take(500).filter_map(|it| Some((name(&it.metadata)?, it.metadata.creation_timestamp?)));
            found.extend(named.map(|(name, time)| (text::clean(name, crate::api::limits::NAME), time)));
            true
        };
        let listed = self.cluster.list(path, true, take).await;
        self.answer(listed);
        found
    }
}

async fn nodes(cluster: &Connection) -> Result<Nodes, Fault> {
    let (mut usable, mut tainted, mut unready, mut count) = (None::<Time>, None, None, 0usize);
    let take = |page: Vec<wire::Node>| {
        count += page.len();
        for node in page {
            let (name, ready) = (&node.metadata.name, node.status.get("Ready"));
            match ready {
                Some(ready) if ready.status != "True" => {
                    unready = unready.take().or(Some(format!("{name} is not Ready: {}", ready.message)));
                }
                None => unready = unready.take().or(Some(format!("{name} has not reported yet"))),
                Some(_) if node.spec.taints.iter().any(|taint| taint.key == UNINITIALIZED) => {
                    tainted.get_or_insert(format!(
                        "{name} is Ready but has the taint {UNINITIALIZED}: check the cloud controller manager"
                    ));
                }
                Some(ready) => {
                    let since = ready.last_transition_time.max(node.metadata.creation_timestamp);
                    usable = usable.into_iter().chain(since).min();
                }
            }
        }
        usable.is_none()
    };
    cluster.list("/api/v1/nodes?limit=100", false, take).await?;
    let is_tainted = tainted.is_some();
    Ok(match (usable, tainted.or(unready)) {
        (Some(since), _) => Nodes::Usable(since),
        (None, Some(problem)) if count > 1 => {
            Nodes::Waiting { problem: format!("of {count} Nodes, {problem}"), tainted: is_tainted }
        }
        (None, problem) => {
            Nodes::Waiting { problem: problem.unwrap_or("none has registered".into()), tainted: is_tainted }
        }
    })
}
