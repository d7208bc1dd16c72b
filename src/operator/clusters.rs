//! Watches Cluster API's `Cluster`s, in whichever version is served, from whenever their CRD is installed.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Resource, ResourceExt};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::context::{Context, Scope, Then, complain};
use super::report::Key;
use super::watches;
use crate::api::Time;
use crate::cluster::{Change, Connection, Owner, Query, RequestError};

pub const GROUP: &str = "cluster.x-k8s.io";
/// A Cluster with this label set to `false` gets no report.
const DISCOVERY_LABEL: &str = "bootwatch.dev/discover";
const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
const PAGE_SIZE: u32 = 100;
/// While Clusters are not served, they are asked for this many times in a poll interval.
const TRIES_PER_POLL: u32 = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub key: Key,
    pub owner: Owner,
    pub reference: Option<OwnerReference>,
    /// The labels for its report, if this operator is to make one.
    pub report_labels: Option<BTreeMap<String, String>>,
    /// The name of its Kamaji control plane.
    pub kamaji: Option<String>,
}

pub enum ClusterNews {
    Changed(Change<Box<Cluster>>),
    /// Cluster API is not installed, so there are none.
    NotServed,
    /// That says nothing of the Clusters: taking them for gone would silence their reports.
    Forbidden,
}

pub async fn watch(context: Arc<Context>, scope: Scope, news: mpsc::Sender<(Scope, ClusterNews)>) -> Option<()> {
    let (home, mut was_forbidden) = (context.environment.home.apart(), false);
    loop {
        match served(&home, scope.as_deref()).await {
            Ok(resource) => {
                let query = Query::paged(DynamicObject::url_path(&resource, scope.as_deref()), PAGE_SIZE);
                let convert = |change: Change<DynamicObject>| {
                    let change = change.map(|object| Box::new(Cluster::of(&object, &resource, &context)));
                    (scope.clone(), ClusterNews::Changed(change))
                };
                let no_longer_served = [RequestError::Forbidden, RequestError::NotFound];
                watches::watch(&context, ("Clusters", query), &no_longer_served, &news, convert).await?;
            }
            Err(RequestError::NotFound) => news.send((scope.clone(), ClusterNews::NotServed)).await.ok()?,
            Err(error) => {
                context.metrics.discovery_errors.inc();
                let is_forbidden = error == RequestError::Forbidden;
                if !(is_forbidden && was_forbidden) {
                    complain("list Cluster API's Clusters", &error.into(), Then::Retry);
                }
                was_forbidden = is_forbidden;
                if is_forbidden {
                    news.send((scope.clone(), ClusterNews::Forbidden)).await.ok()?;
                }
            }
        }
        sleep(context.settings.poll_interval.std() / TRIES_PER_POLL).await;
    }
}

async fn served(home: &Connection, namespace: Option<&str>) -> Result<ApiResource, RequestError> {
    let mut error = RequestError::NotFound;
    for version in VERSIONS {
        let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, version, "Cluster"), "clusters");
        let path = format!("{}?limit=1", DynamicObject::url_path(&resource, namespace));
        match home.get::<serde::de::IgnoredAny>(&path).await {
            Ok(_) => return Ok(resource),
            Err(RequestError::NotFound) => {}
            // One version may need a conversion webhook that is down.
            Err(other) => error = other,
        }
    }
    Err(error)
}

impl Cluster {
    fn of(object: &DynamicObject, resource: &ApiResource, context: &Context) -> Self {
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let initialized = conditions.any(|it| it["type"] == "ControlPlaneInitialized" && it["status"] == "True");
        let owner = Owner {
            name: object.name_any(),
            created: object.creation_timestamp().map(|time| Time::from_micros(time.0.as_microsecond())),
            initialized: initialized || status["initialization"]["controlPlaneInitialized"] == true,
            paused: spec["paused"] == true || object.annotations().contains_key("cluster.x-k8s.io/paused"),
            deleting: object.metadata.deletion_timestamp.is_some(),
        };
        let opted_out = object.labels().get(DISCOVERY_LABEL).is_some_and(|value| value == "false");
        // A paused Cluster may be arriving through `clusterctl move`, which brings its report.
        let is_wanted = !opted_out && !owner.paused && !owner.deleting;
        let control_plane = &spec["controlPlaneRef"];
        Self {
            key: Key { namespace: object.namespace().unwrap_or_default(), name: object.name_any() },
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
