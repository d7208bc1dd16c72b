//! The next thing to check. A hint never advises deleting a webhook or data.

use std::collections::BTreeSet;

use crate::analysis::control_plane::etcd_hint;
use crate::api::{Backend, Cause, Dependency, Failures, Kind, State, Status, limits, text};

/// `{service}`, `{namespace}` and `{host}` are the Service's; `{configuration}` is the object that points to it.
fn template(cause: &Cause) -> Option<&'static str> {
    Some(match cause {
        Cause::ServiceNotFound => {
            "{service} does not exist. Check that its chart is fully installed, and the name in {configuration}."
        }
        Cause::NoEndpoints => {
            "{service} has no ready endpoint. See why its pods are not Ready: kubectl -n {namespace} get pods"
        }
        Cause::ConnectionRefused => {
            "Nothing listens behind {service}. Check that its pods are up, and that its targetPort is their port."
        }
        Cause::Unreachable => {
            "The control plane has no route to {service}. Check the CNI on the control plane's nodes; where it cannot reach pod addresses, as on EKS with an overlay, run the backend on the host network."
        }
        Cause::Timeout => {
            "{service} does not answer in time. Check for a firewall or NetworkPolicy between the control plane's host network and its target port, then its own load."
        }
        Cause::DNSFailure => {
            "The host in {configuration} does not resolve. kube-apiserver uses its node's resolver, not the cluster's DNS."
        }
        Cause::CertificateUntrusted => {
            "The caBundle in {configuration} is missing or stale, or the certificate of {service} is signed with SHA-1. Check whatever injects the CA."
        }
        Cause::CertificateExpired => {
            "The certificate of {service} has expired. Renew it, and restart its pods if they do not reload it."
        }
        Cause::CertificateNotYetValid => {
            "The certificate of {service} is not valid yet. Compare the clocks of the control plane and of the issuer."
        }
        Cause::CertificateNameMismatch => {
            "The certificate of {service} is for another name. Reissue it with {host} among its SANs."
        }
        Cause::TLSHandshake => {
            "{service} did not complete a TLS handshake. Check that its target port serves HTTPS and has a certificate."
        }
        Cause::ConnectionClosed => {
            "{service} dropped the connection. Check its pods for crashes and restarts, and any sidecar in front of them."
        }
        Cause::ProxyFailure => {
            "A proxy or tunnel before {service} failed. Check that a konnectivity agent is connected, and that kube-apiserver's no_proxy has .svc and the cluster's ranges."
        }
        Cause::BadResponse => {
            "{service} answered with an error or an invalid response. Read its log, and check the path in {configuration}."
        }
        Cause::Misconfigured => {
            "Check the port, the caBundle and the review versions in {configuration} against {service}."
        }
        Cause::MatchConditionError => {
            "A matchConditions expression in {configuration} fails on some objects. Guard optional fields with has()."
        }
        Cause::ConversionRejected => {
            "{service} refuses to convert stored objects. Read its log, and check that its version knows every version in {configuration}."
        }
        Cause::Unknown | Cause::Other(_) => "Read the log of {service}, and check {configuration}.",
        Cause::NoSpace | Cause::NoLeader | Cause::LeaderChanged | Cause::ClientCertificateRejected => return None,
    })
}

pub const SEE_SHARED_CAUSE: &str = "Other backends are failing the same way: see the shared cause.";

/// A webhook that `is_static` is in none of the cluster's configurations.
pub fn hint(kind: Kind, name: &str, failures: &Failures, is_static: bool) -> String {
    let Some(cause) = &failures.cause else { return String::new() };
    if matches!(failures.state, State::Recovered | State::Removed) {
        return String::new();
    }
    let configuration = match (&failures.configuration, kind) {
        _ if is_static => "its static manifest on the control plane's nodes".into(),
        (Some(known), _) => format!("{} {}", known.kind, known.name),
        (None, Kind::Admission) => format!("the configuration of {name}"),
        (None, Kind::Conversion) => format!("the CRD of {name}"),
        (None, Kind::ApiService) => format!("APIService {name}"),
    };
    // What the cluster shows now comes before what the last error said.
    let template = match failures.backend {
        Some(Backend { exists: false, .. }) => template(&Cause::ServiceNotFound).map(str::to_owned),
        Some(Backend { ready: 0, endpoints: 0, .. }) => Some(
            "{service} has 0 of 0 endpoints ready: no running pod matches its selector. kubectl -n {namespace} get deploy,pods".into(),
        ),
        Some(Backend { ready: 0, endpoints, .. }) => Some(format!(
            "{{service}} has 0 of {endpoints} endpoints ready. See why its pods are not Ready: kubectl -n {{namespace}} get pods"
        )),
        Some(Backend { ready, endpoints, .. }) if matches!(cause, Cause::ServiceNotFound | Cause::NoEndpoints) => {
            Some(format!("{{service}} now has {ready} of {endpoints} endpoints ready."))
        }
        _ => template(cause).map(str::to_owned),
    };
    let mut template = template.unwrap_or_default();
    if is_static && !template.contains("{configuration}") {
        template += " It is in no webhook configuration, so it is set up by {configuration}.";
    }
    fill(&template, &failures.service, &configuration)
}

/// Several backends that fail on the way to them are one fault.
pub fn shared_cause(status: &Status) -> Option<String> {
    let sharing: Vec<_> = status.dependencies().filter(|it| it.failures.points_to_the_network()).collect();
    let backend =
        |it: &Dependency<'_>| if it.failures.service.is_empty() { it.name } else { &it.failures.service }.to_owned();
    let backends: BTreeSet<String> = sharing.iter().map(backend).collect();
    // Webhooks called by URL may all be one server.
    let distinct = sharing.iter().filter(|it| !it.failures.service.is_empty() || it.kind == Kind::ApiService);
    if distinct.map(backend).collect::<BTreeSet<_>>().len() < 2 && backends.len() < 3 {
        return None;
    }
    let causes: BTreeSet<&str> =
        sharing.iter().filter_map(|it| it.failures.cause.as_ref()).map(Cause::as_str).collect();
    Some(format!(
        "{} are failing together ({}), which points to one network fault between the control plane and them. \
         Check firewalls, NetworkPolicies, the CNI and any tunnel before the backends themselves.",
        text::count(backends.len(), "backend"),
        text::list(causes, 4),
    ))
}

fn fill(template: &str, service: &str, configuration: &str) -> String {
    let (backend, namespace, host) = match service.split_once('/') {
        Some((namespace, name)) => (format!("Service {service}"), namespace, format!("{name}.{namespace}.svc")),
        None if template.starts_with("{service}") => ("The backend".into(), "NAMESPACE", String::new()),
        None => ("the backend".into(), "NAMESPACE", "the host that is called".into()),
    };
    let filled = template.replace("{namespace}", namespace).replace("{host}", &host).replace("{service}", &backend);
    text::clean(filled.replace("{configuration}", configuration), limits::MESSAGE)
}

/// A cause's hint with no particular names in it.
pub fn generic_hint(cause: &Cause) -> String {
    template(cause).map_or_else(|| etcd_hint(cause).into(), |template| fill(template, "", "its configuration"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_has_a_filled_in_hint_that_destroys_nothing() {
        for (cause, _) in Cause::ALL {
            let hint = generic_hint(cause);
            assert!(hint.len() > 20 && !hint.contains('{') && !hint.ends_with("..."), "{hint}");
            assert!(!hint.to_lowercase().contains("delet") && !hint.to_lowercase().contains("remov"), "{hint}");
        }
    }

    #[test]
    fn the_backends_state_comes_before_the_last_error() {
        let backend = Some(Backend { exists: true, endpoints: 1, ready: 0 });
        let failures = Failures { cause: Some(Cause::Timeout), service: "a/b".into(), backend, ..Failures::default() };
        assert!(hint(Kind::Admission, "x", &failures, false).starts_with("Service a/b has 0 of 1 endpoints ready"));
    }
}
