//! Answers the analysis's questions about a failing webhook or aggregated API, for as long as the trouble lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout_at};

use super::connection::{Connection, Fault, escaped};
use super::{Shared, wire};
use crate::api::{Backend, Cause, Configuration, Duration, Kind, Time, limits, text};
use crate::facts::{Availability, Failure, Finding, Lookup, Observation, Wiring};

const AT_ONCE: usize = 4;

/// `None` when the configuration is gone.
type Answer = Result<Option<Wiring>, Fault>;

pub(super) async fn run(shared: Arc<Shared>) {
    // A kube-apiserver that has just started refuses everyone, so one refusal is not believed.
    let mut was_refused = false;
    loop {
        let access = shared.access().await;
        let inquiry = shared.lock().analysis.inquiry(Time::now());
        if !inquiry.lookups.is_empty() {
            let answers = Box::pin(answer(&access.cluster, &inquiry.lookups)).await;
            let is_denied = std::mem::replace(&mut was_refused, answers.contains(&Err(Fault::Forbidden)));
            shared.update(|state| {
                for (lookup, answer) in inquiry.lookups.into_iter().zip(answers) {
                    let finding = match answer {
                        Ok(Some(wiring)) => Finding::Present(Box::new(wiring)),
                        Ok(None) => Finding::Removed,
                        Err(Fault::Forbidden) if is_denied => Finding::Forbidden,
                        Err(_) => Finding::Unanswered,
                    };
                    state.analysis.observe(Observation::LookedUp(lookup, finding), Time::now());
                }
            });
            // A stream of new names must not become a stream of requests.
            sleep(std::time::Duration::from_millis(200)).await;
        }
        drop(access);
        // The answers may have turned a trouble active.
        let interval = shared.lock().analysis.inquiry(Time::now()).interval;
        let next = Instant::now() + interval.min(shared.surroundings.poll_interval.times(2)).std();
        while !shared.lock().analysis.awaits_lookup() && timeout_at(next, shared.look_up_now.notified()).await.is_ok() {
        }
    }
}

async fn answer(cluster: &Connection, lookups: &[Lookup]) -> Vec<Answer> {
    let admission = admission_webhooks(cluster, lookups).await;
    let mut answers = Vec::new();
    for lookup in lookups {
        answers.push(match lookup.kind {
            Kind::Admission => admission.as_ref().map(|found| best_match(found, lookup)).map_err(|fault| *fault),
            Kind::Conversion => conversion_webhook(cluster, &lookup.name).await,
            Kind::ApiService => api_service(cluster, &lookup.name).await,
        });
    }
    let services: BTreeSet<String> = answers.iter().flatten().flatten().map(|it| it.service.clone()).collect();
    let read = stream::iter(services).map(|name| async move { (name.clone(), service(cluster, &name).await) });
    let services: BTreeMap<String, Result<Wiring, Fault>> = read.buffer_unordered(AT_ONCE).collect().await;
    let completed = |answer: Answer| {
        let Some(mut wiring) = answer? else { return Ok(None) };
        match services.get(&wiring.service) {
            Some(Ok(service)) => {
                (wiring.backend, wiring.endpoints_changed) = (service.backend, service.endpoints_changed);
                wiring.created.extend(&service.created);
            }
            Some(Err(Fault::Forbidden)) | None => {}
            Some(Err(fault)) => return Err(*fault),
        }
        Ok(Some(wiring))
    };
    answers.into_iter().map(completed).collect()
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

async fn admission_webhooks(cluster: &Connection, lookups: &[Lookup]) -> Result<Vec<(String, Wiring)>, Fault> {
    let wanted: BTreeSet<&str> =
        lookups.iter().filter(|it| it.kind == Kind::Admission).map(|it| it.name.as_str()).collect();
    let mut found = Vec::new();
    for kind in
        ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].into_iter().filter(|_| !wanted.is_empty())
    {
        let take = |page: Vec<wire::WebhookConfiguration>| {
            for configuration in page {
                for webhook in
                    configuration.webhooks.into_iter().filter(|webhook| wanted.contains(webhook.name.as_str()))
                {
                    let mut wiring = wiring(kind, &configuration.metadata, &webhook.client_config);
                    wiring.configuration.failure_policy = text::clean(webhook.failure_policy, 16);
                    wiring.configuration.timeout =
                        webhook.timeout_seconds.map(|seconds| Duration::seconds(seconds.into()));
                    found.push((webhook.name, wiring));
                }
            }
            found.truncate(8 * limits::WEBHOOKS);
            true
        };
        cluster
            .list(&format!("/apis/admissionregistration.k8s.io/v1/{}s?limit=100", kind.to_lowercase()), false, take)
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
async fn conversion_webhook(cluster: &Connection, name: &str) -> Answer {
    let (group, kind) = name.split_once('/').ok_or(Fault::Malformed)?;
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

async fn api_service(cluster: &Connection, name: &str) -> Answer {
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

/// The Service's part of a wiring.
async fn service(cluster: &Connection, service: &str) -> Result<Wiring, Fault> {
    let Some((namespace, name)) = service.split_once('/') else { return Ok(Wiring::default()) };
    let (namespace, name) = (escaped(namespace), escaped(name));
    let Some(service) =
        cluster.find::<wire::Service>(&format!("/api/v1/namespaces/{namespace}/services/{name}")).await?
    else {
        return Ok(Wiring { backend: Some(Backend::default()), ..Wiring::default() });
    };
    let mut wiring = Wiring { created: service.metadata.creation_timestamp.into_iter().collect(), ..Wiring::default() };
    if service.spec.r#type == "ExternalName" {
        return Ok(wiring);
    }
    let mut backend = Backend { exists: true, ..Backend::default() };
    let take = |slices: Vec<wire::EndpointSlice>| {
        for slice in slices {
            let changed = slice.metadata.managed_fields.iter().filter_map(|update| update.time).max();
            wiring.endpoints_changed = wiring.endpoints_changed.max(changed);
            for endpoint in slice.endpoints.unwrap_or_default() {
                backend.endpoints += 1;
                backend.ready += u32::from(endpoint.conditions.ready != Some(false));
            }
        }
        true
    };
    let selector = format!("labelSelector=kubernetes.io%2Fservice-name%3D{name}");
    cluster
        .list(
            &format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?{selector}&limit=50"),
            false,
            take,
        )
        .await?;
    Ok(Wiring { backend: Some(backend), ..wiring })
}
