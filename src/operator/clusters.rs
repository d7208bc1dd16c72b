//! Watches Cluster API's `Cluster`s, in whichever version is served, from whenever their CRD is installed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{self, Event};
use kube::{Resource, ResourceExt};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::controller::{News, watch_failed};
use super::store::Key;
use super::{Context, complain};
use crate::cluster::{Fault, Owner};

pub const GROUP: &str = "cluster.x-k8s.io";
/// A Cluster with this label set to `false` gets no report.
const DISCOVERY_LABEL: &str = "bootwatch.dev/discover";
const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub owner: Owner,
    pub reference: Option<OwnerReference>,
    /// The labels for its report, if this operator is to make one.
    pub report_labels: Option<BTreeMap<String, String>>,
    /// The name of its Kamaji control plane.
    pub kamaji: Option<String>,
}

pub(super) async fn watch(context: Arc<Context>, scope: Option<String>, news: mpsc::Sender<News>) -> Option<()> {
    let mut complained = false;
    loop {
        let served = served(&context, scope.as_deref()).await;
        if served.as_ref().is_err_and(|fault| *fault != Fault::NotFound) {
            context.metrics.discovery_errors.inc();
        }
        match served {
            Ok(resource) => follow(&context, &scope, &resource, &news).await?,
            Err(Fault::NotFound) => news.send(News::Clusters(scope.clone(), Vec::new())).await.ok()?,
            // A refusal says nothing of the Clusters: taking them for gone would silence their reports.
            Err(Fault::Forbidden) => {
                if !std::mem::replace(&mut complained, true) {
                    complain("list Cluster API's Clusters", Some(403), &Fault::Forbidden);
                }
                news.send(News::ClustersForbidden(scope.clone())).await.ok()?;
            }
            Err(fault) => complain("list Cluster API's Clusters", None, &fault),
        }
        sleep(context.settings.poll_interval.std() / 12).await;
    }
}

async fn served(context: &Context, namespace: Option<&str>) -> Result<ApiResource, Fault> {
    let mut fault = Fault::NotFound;
    for version in VERSIONS {
        let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, version, "Cluster"), "clusters");
        let path = format!("{}?limit=1", DynamicObject::url_path(&resource, namespace));
        match context.surroundings.home.get::<serde::de::IgnoredAny>(&path).await {
            Ok(_) => return Ok(resource),
            Err(Fault::NotFound) => {}
            // One version may need a conversion webhook that is down.
            Err(other) => fault = other,
        }
    }
    Err(fault)
}

/// Returns when the version is no longer served, or with `None` when nobody listens.
async fn follow(
    context: &Context,
    scope: &Option<String>,
    resource: &ApiResource,
    news: &mpsc::Sender<News>,
) -> Option<()> {
    let api: Api<DynamicObject> = match scope {
        Some(namespace) => Api::namespaced_with(context.client.clone(), namespace, resource),
        None => Api::all_with(context.client.clone(), resource),
    };
    let mut events = watcher::watcher(api, watcher::Config::default().page_size(100)).boxed();
    let mut listed = Vec::new();
    let read = |object: &DynamicObject| (Key::of(&object.metadata), Cluster::of(object, resource, context));
    while let Some(event) = events.next().await {
        let update = match event {
            Ok(Event::Init) => {
                listed.clear();
                continue;
            }
            Ok(Event::InitApply(object)) => {
                listed.push(read(&object));
                continue;
            }
            Ok(Event::InitDone) => News::Clusters(scope.clone(), std::mem::take(&mut listed)),
            Ok(Event::Apply(object)) => News::Cluster(Key::of(&object.metadata), Some(Box::new(read(&object).1))),
            Ok(Event::Delete(object)) => News::Cluster(Key::of(&object.metadata), None),
            Err(error) if matches!(watch_failed(context, "Clusters", &error), Some(403 | 404)) => break,
            Err(_) => {
                sleep(Duration::from_secs(2)).await;
                continue;
            }
        };
        news.send(update).await.ok()?;
    }
    Some(())
}

impl Cluster {
    fn of(object: &DynamicObject, resource: &ApiResource, context: &Context) -> Self {
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let initialized = conditions.any(|it| it["type"] == "ControlPlaneInitialized" && it["status"] == "True");
        let owner = Owner {
            name: object.name_any(),
            created: object.creation_timestamp().map(|time| time.0.into()),
            initialized: initialized || status["initialization"]["controlPlaneInitialized"] == true,
            paused: spec["paused"] == true || object.annotations().contains_key("cluster.x-k8s.io/paused"),
            deleting: object.metadata.deletion_timestamp.is_some(),
        };
        let opted_out = object.labels().get(DISCOVERY_LABEL).is_some_and(|value| value == "false");
        // A paused Cluster may be arriving through `clusterctl move`, which brings its report.
        let is_wanted = !opted_out && !owner.paused && !owner.deleting;
        let control_plane = &spec["controlPlaneRef"];
        Self {
            reference: object.owner_ref(resource),
            report_labels: context.settings.selector.inherited(object.labels()).filter(|_| is_wanted),
            kamaji: control_plane["name"]
                .as_str()
                .filter(|_| control_plane["kind"] == "KamajiControlPlane")
                .map(str::to_owned),
            owner,
        }
    }
}
