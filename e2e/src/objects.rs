//! Kubernetes objects that the lab creates.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

/// `name` is `namespace/name` for an object in a namespace.
pub fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    let (namespace, name) = name.split_once('/').map_or((None, name), |(namespace, name)| (Some(namespace), name));
    (rest["apiVersion"], rest["kind"], rest["metadata"]["name"]) = (api_version.into(), kind.into(), name.into());
    namespace.into_iter().for_each(|namespace| rest["metadata"]["namespace"] = namespace.into());
    rest
}

pub fn collection(object: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]).to_lowercase());
    let namespace = object["metadata"]["namespace"].as_str().map_or(String::new(), |it| format!("/namespaces/{it}"));
    format!("/{}/{version}{namespace}/{}s", if version == "v1" { "api" } else { "apis" }, kind.trim_end_matches('s'))
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn report(name: &str, spec: Value) -> Value {
    let name = if name.contains('/') { name.into() } else { format!("default/{name}") };
    object("bootwatch.dev/v1alpha1", "BootstrapReport", &name, json!({"spec": spec}))
}

pub fn secret(name: &str, labels: Value, kubeconfig: &Value) -> Value {
    let data = json!({"value": BASE64_STANDARD.encode(kubeconfig.to_string())});
    object("v1", "Secret", name, json!({"metadata": {"labels": labels}, "data": data}))
}

pub fn labelled_secret(name: &str, kubeconfig: &Value) -> Value {
    secret(name, json!({"bootwatch.dev/kubeconfig": "true"}), kubeconfig)
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"spec": {"ports": [{"name": "https", "port": 443}]}}))
}

/// Both kinds, as older apiservers route by Endpoints and no controller mirrors them here.
pub fn endpoints(service: &str, address: &str, port: u16, ready: bool) -> [Value; 2] {
    let ports = json!([{"name": "https", "port": port}]);
    let labels = json!({"kubernetes.io/service-name": service.rsplit('/').next()});
    let endpoints = json!([{"addresses": [address], "conditions": {"ready": ready}}]);
    let slice = json!({"metadata": {"labels": labels}, "addressType": "IPv4", "ports": ports, "endpoints": endpoints});
    let subset = json!({"ports": ports, (if ready { "addresses" } else { "notReadyAddresses" }): [{"ip": address}]});
    [
        object("v1", "Endpoints", service, json!({"subsets": [subset]})),
        object("discovery.k8s.io/v1", "EndpointSlice", service, slice),
    ]
}

/// A namespaced kind with any content, in each of `versions`. The first is stored.
pub fn definition(group: &str, kind: &str, versions: &[&str]) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema, "subresources": {"status": {}}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions.iter().map(version).collect::<Vec<_>>()});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), json!({"spec": spec}))
}

pub fn deployment(name: &str) -> Value {
    let labels = json!({"app": "any"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "any", "image": "none"}]}});
    object("apps/v1", "Deployment", name, json!({"spec": {"selector": {"matchLabels": labels}, "template": template}}))
}

pub fn apiserver_pod(name: &str, labels: &Value, started_at: jiff::Timestamp) -> Value {
    let containers = json!([{"name": "sidecar", "image": "none"}, {"name": "kube-apiserver", "image": "none"}]);
    let running = json!({"running": {"startedAt": started_at.strftime("%FT%TZ").to_string()}});
    let status = json!({"name": "kube-apiserver", "image": "none", "imageID": "", "ready": true, "restartCount": 0, "state": running});
    let rest = json!({
        "metadata": {"labels": labels},
        "spec": {"nodeName": "lab", "containers": containers},
        "status": {"phase": "Running", "containerStatuses": [status]},
    });
    object("v1", "Pod", name, rest)
}

pub fn node_readiness(ready: bool) -> Value {
    let (status, message) =
        if ready { ("True", "kubelet is posting ready status") } else { ("False", "cni plugin not initialized") };
    json!([{"type": "Ready", "status": status, "message": message, "lastTransitionTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string()}])
}

/// A ClusterRole named after `user`, and its binding.
pub fn permissions(user: &str, rules: Value) -> [Value; 2] {
    let group = "rbac.authorization.k8s.io";
    [object(&format!("{group}/v1"), "ClusterRole", user, json!({"rules": rules})), binding(user, user)]
}

pub fn binding(user: &str, role: &str) -> Value {
    let group = "rbac.authorization.k8s.io";
    let binding = json!({"roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": user}]});
    object(&format!("{group}/v1"), "ClusterRoleBinding", user, binding)
}
