//! Answers the analysis's questions about failing webhooks and aggregated APIs.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use super::connection::{Connection, escaped};
use super::error::RequestError;
use super::watch::Query;
use super::wire;
use crate::api::{Backend, Cause, Configuration, Duration, Kind, Time, limits, text};
use crate::facts::{Answer, Availability, Failure, Lookup, Observation, Wiring};

const AT_ONCE: usize = 4;
const CONFIGURATION_KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
/// The Service, and its EndpointSlices.
const REQUESTS_PER_SERVICE: usize = 2;
/// Discovery of the group and of a version, and the CRD.
const REQUESTS_PER_CONVERSION: usize = 3;
/// With fewer, a round could leave every question open.
pub const FEWEST_REQUESTS: usize = REQUESTS_PER_CONVERSION + REQUESTS_PER_SERVICE;

/// `None` when the configuration is gone.
type Found = Result<Option<Wiring>, RequestError>;

pub struct Round {
    pub answers: Vec<Observation>,
    pub requests: usize,
    /// The failure of one of them. One without an answer comes before a denial.
    pub error: Option<RequestError>,
}

/// A Service's part of a wiring.
#[derive(Default)]
struct Service {
    /// `None` for an ExternalName.
    backend: Option<Backend>,
    created: Option<Time>,
    endpoints_changed: Option<Time>,
}

/// Answers as many `questions`, in their order, as about `allowance` requests can.
pub async fn look_up(cluster: &Connection, questions: Vec<Lookup>, allowance: usize) -> Round {
    let (mut requests, mut admission, mut services, mut wirings) = (0, None, BTreeSet::new(), Vec::new());
    for question in &questions {
        let cost = match question.kind {
            Kind::Admission if admission.is_some() => 0,
            Kind::Admission => CONFIGURATION_KINDS.len(),
            Kind::Conversion => REQUESTS_PER_CONVERSION,
            Kind::ApiService => 1,
        };
        if requests + cost > allowance {
            continue;
        }
        requests += cost;
        let found = match question.kind {
            Kind::Admission => {
                let listed = match admission.take() {
                    Some(listed) => listed,
                    None => admission_webhooks(cluster, &questions).await,
                };
                admission.insert(listed).as_ref().map(|listed| best_match(listed, question)).map_err(|error| *error)
            }
            Kind::Conversion => conversion_webhook(cluster, &question.name).await,
            Kind::ApiService => api_service(cluster, &question.name).await,
        };
        if let Ok(Some(Wiring { service, .. })) = &found
            && !service.is_empty()
            && !services.contains(service)
        {
            if requests + REQUESTS_PER_SERVICE > allowance {
                continue;
            }
            requests += REQUESTS_PER_SERVICE;
            services.insert(service.clone());
        }
        wirings.push((question.clone(), found));
    }
    let read = stream::iter(services).map(|name| async move { (name.clone(), service(cluster, &name).await) });
    let services: BTreeMap<_, _> = read.buffer_unordered(AT_ONCE).collect().await;
    let errors = wirings.iter().filter_map(|(_, found)| found.as_ref().err());
    let errors = errors.chain(services.values().filter_map(|service| service.as_ref().err()));
    let error = errors.min_by_key(|error| error.is_denial()).copied();
    let answers =
        wirings.into_iter().map(|(question, found)| Observation::LookedUp(question, answer(found, &services)));
    Round { answers: answers.collect(), requests, error }
}

fn answer(found: Found, services: &BTreeMap<String, Result<Service, RequestError>>) -> Answer<Box<Wiring>> {
    let mut wiring = match found {
        Ok(Some(wiring)) => wiring,
        Ok(None) => return Answer::Absent,
        Err(error) if error.is_denial() => return Answer::Denied,
        Err(_) => return Answer::Unanswered,
    };
    match services.get(&wiring.service) {
        Some(Ok(service)) => {
            wiring.backend = service.backend.map_or(Answer::Absent, Answer::Found);
            wiring.endpoints_changed = service.endpoints_changed;
            wiring.created.extend(service.created);
        }
        Some(Err(error)) if error.is_denial() => wiring.backend = Answer::Denied,
        Some(Err(_)) => return Answer::Unanswered,
        None => wiring.backend = Answer::Absent,
    }
    Answer::Found(Box::new(wiring))
}

fn wiring(kind: &str, metadata: &wire::Metadata, called: &wire::Called) -> Wiring {
    Wiring {
        configuration: Configuration {
            kind: kind.into(),
            name: text::clean(&metadata.name, limits::NAME),
            ..Default::default()
        },
        service: called
            .service
            .as_ref()
            .map_or(String::new(), |it| text::clean(format!("{}/{}", it.namespace, it.name), limits::NAME)),
        created: metadata.creation_timestamp.into_iter().collect(),
        ..Wiring::default()
    }
}

async fn admission_webhooks(cluster: &Connection, questions: &[Lookup]) -> Result<Vec<(String, Wiring)>, RequestError> {
    let wanted: BTreeSet<&str> = questions.iter().map(|it| it.name.as_str()).collect();
    let mut found = Vec::new();
    for kind in CONFIGURATION_KINDS {
        let take = |configuration: wire::WebhookConfiguration| {
            for webhook in configuration.webhooks.into_iter().filter(|it| wanted.contains(it.name.as_str())) {
                let mut wiring = wiring(kind, &configuration.metadata, &webhook.client_config);
                wiring.configuration.failure_policy = text::clean(webhook.failure_policy, 16);
                wiring.configuration.timeout = webhook.timeout_seconds.map(|seconds| Duration::seconds(seconds.into()));
                found.push((webhook.name, wiring));
            }
            found.truncate(8 * limits::WEBHOOKS);
            true
        };
        Query::cached(format!("/apis/admissionregistration.k8s.io/v1/{}s", kind.to_lowercase()))
            .list(cluster, take)
            .await?;
    }
    Ok(found)
}

/// Two configurations may use one name.
fn best_match(found: &[(String, Wiring)], lookup: &Lookup) -> Option<Wiring> {
    let fit =
        |it: &&Wiring| ((it.configuration.failure_policy == "Fail") == lookup.closed, it.service == lookup.service);
    found.iter().filter(|(name, _)| *name == lookup.name).map(|(_, wiring)| wiring).max_by_key(fit).cloned()
}

/// The log gives the kind, and discovery the CRD's name.
async fn conversion_webhook(cluster: &Connection, name: &str) -> Found {
    let (group, kind) = name.split_once('/').ok_or(RequestError::Malformed)?;
    let group = escaped(group);
    let versions = cluster.find::<wire::Group>(&format!("/apis/{group}")).await?.unwrap_or_default().versions;
    for wire::GroupVersion { version } in versions.iter().take(16) {
        let served =
            cluster.find::<wire::Resources>(&format!("/apis/{group}/{}", escaped(version))).await?.unwrap_or_default();
        if let Some(resource) =
            served.resources.iter().find(|resource| resource.kind == kind && !resource.name.contains('/'))
        {
            let path =
                format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.{group}", escaped(&resource.name));
            let wire::Definition { metadata, spec } = cluster.find(&path).await?.unwrap_or_default();
            return Ok(spec
                .conversion
                .webhook
                .map(|webhook| wiring("CustomResourceDefinition", &metadata, &webhook.client_config)));
        }
    }
    Ok(None)
}

async fn api_service(cluster: &Connection, name: &str) -> Found {
    let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{}", escaped(name));
    let Some(wire::ApiService { metadata, spec, status }) = cluster.find(&path).await? else { return Ok(None) };
    let availability = status.get("Available").and_then(|condition| {
        let cause = match (condition.status.as_str(), condition.reason.as_str()) {
            ("True", _) => return Some(Availability::Available),
            (_, "ServiceNotFound") => Cause::ServiceNotFound,
            (_, "MissingEndpoints" | "EndpointsNotFound") => Cause::NoEndpoints,
            (_, "ServicePortError") => Cause::Misconfigured,
            _ => Failure::of_availability_check(condition.message.as_bytes()).map_or(Cause::Unknown, |it| it.cause),
        };
        Some(Availability::Unavailable {
            since: condition.last_transition_time?,
            cause,
            message: condition.message.clone(),
        })
    });
    Ok(Some(Wiring { availability, ..wiring("APIService", &metadata, &spec) }))
}

async fn service(cluster: &Connection, service: &str) -> Result<Service, RequestError> {
    let (namespace, name) = service.split_once('/').ok_or(RequestError::Malformed)?;
    let (namespace, name) = (escaped(namespace), escaped(name));
    let Some(found) = cluster.find::<wire::Service>(&format!("/api/v1/namespaces/{namespace}/services/{name}")).await?
    else {
        return Ok(Service { backend: Some(Backend::default()), ..Service::default() });
    };
    let created = found.metadata.creation_timestamp;
    if found.spec.r#type == "ExternalName" {
        return Ok(Service { created, ..Service::default() });
    }
    let (mut backend, mut endpoints_changed) = (Backend { exists: true, ..Backend::default() }, None);
    let take = |slice: wire::EndpointSlice| {
        let changed = slice.metadata.managed_fields.iter().filter_map(|update| update.time).max();
        endpoints_changed = endpoints_changed.max(changed);
        for endpoint in slice.endpoints.unwrap_or_default() {
            backend.endpoints += 1;
            backend.ready += u32::from(endpoint.conditions.ready != Some(false));
        }
        true
    };
    let slices = Query::cached(format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"));
    slices.labels(&format!("kubernetes.io/service-name={name}")).list(cluster, take).await?;
    Ok(Service { backend: Some(backend), created, endpoints_changed })
}
