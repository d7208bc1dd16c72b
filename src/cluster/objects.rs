//! Single objects: the cluster's identity, and those whose creation marks a milestone or an add-on.

use http::header::CONNECTION;

use super::connection::{Connection, escaped};
use super::environment::Environment;
use super::error::RequestError;
use super::wire;
use crate::api::{Duration, MilestoneName, Time, text};
use crate::facts::{Collection, Identity, Observation};

/// Smaller differences between clocks are the `Date` header's rounding and the way back.
const NOTICEABLE_SKEW: Duration = Duration::seconds(15);

/// `None` from a cluster that answers, but hides kube-system or has yet to create it. With `then_close`, the next
/// request needs a new connection, and so may reach another server behind the same address.
pub async fn identity(
    environment: &Environment,
    cluster: &Connection,
    then_close: bool,
) -> Result<Option<Identity>, RequestError> {
    let headers = then_close.then_some((CONNECTION, "close"));
    let reply = match cluster.open("/api/v1/namespaces/kube-system", headers.as_slice()).await {
        Err(RequestError::Forbidden | RequestError::NotFound) => return Ok(None),
        other => other?,
    };
    let skew = reply.date().map(|date| environment.now() - date).filter(|skew| skew.abs() > NOTICEABLE_SKEW);
    let metadata = reply.json::<wire::Object>().await?.metadata;
    let created = metadata.creation_timestamp.filter(|_| !metadata.uid.is_empty()).ok_or(RequestError::Malformed)?;
    Ok(Some(Identity {
        uid: text::clean(metadata.uid, 64),
        created,
        skew: skew.unwrap_or_default().rounded(Duration::SECOND),
    }))
}

/// What was found stands, though a later request has failed.
#[derive(Default)]
pub struct Read {
    pub found: Vec<Observation>,
    pub error: Option<RequestError>,
}

pub async fn version(cluster: &Connection) -> Read {
    match cluster.get::<wire::Version>("/version").await {
        Ok(version) => Read { found: vec![Observation::Version(version.git_version)], error: None },
        Err(error) => Read { found: Vec::new(), error: Some(error) },
    }
}

pub async fn milestones(cluster: &Connection, wanted: &[MilestoneName]) -> Read {
    let mut read = Read::default();
    for name in wanted {
        let path = match name {
            MilestoneName::APIReady => "/api/v1/namespaces/default/services/kubernetes",
            MilestoneName::ControllersActive => "/api/v1/namespaces/default/serviceaccounts/default",
            _ => continue,
        };
        match created(cluster, path).await {
            Ok(time) => read.found.extend(time.map(|time| Observation::Reached(name.clone(), time))),
            // The other may be permitted.
            Err(error) if error.is_denial() => read.error = Some(error),
            Err(error) => return Read { error: Some(error), ..read },
        }
    }
    read
}

/// Asks for namespaces and Services one by one, for a credential that may not list them.
pub async fn addons(cluster: &Connection, names: &[String]) -> Read {
    let mut read = Read::default();
    for name in names {
        let path = match name.split_once('/') {
            Some((namespace, service)) => {
                format!("/api/v1/namespaces/{}/services/{}", escaped(namespace), escaped(service))
            }
            None => format!("/api/v1/namespaces/{}", escaped(name)),
        };
        read.found.push(match created(cluster, &path).await {
            Ok(Some(time)) => Observation::Created(Collection::of_addon(name), name.clone(), time),
            Ok(None) => Observation::Missing(name.clone()),
            // A Role may cover some namespaces and not others.
            Err(RequestError::Forbidden) => Observation::Hidden(name.clone()),
            Err(error) => return Read { error: Some(error), ..read },
        });
    }
    if read.found.iter().all(|found| matches!(found, Observation::Hidden(_))) {
        read.error = Some(RequestError::Forbidden);
    }
    read
}

async fn created(cluster: &Connection, path: &str) -> Result<Option<Time>, RequestError> {
    Ok(cluster.find::<wire::Object>(path).await?.and_then(|object| object.metadata.creation_timestamp))
}
