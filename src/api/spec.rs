//! What the user asks for.

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::status::Status;
use super::status_part::is_default;
use super::time::Duration;

/// The cluster to watch, and how to judge it. An empty spec in the operator's namespace watches the cluster that the operator runs in.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "bootwatch.dev",
    version = "v1alpha1",
    kind = "BootstrapReport",
    namespaced,
    shortname = "bsr",
    status = "Status",
    derive = "PartialEq",
    doc = "How one cluster came up: its phases, the webhooks that failed on the way, and why.",
    label("clusterctl.cluster.x-k8s.io", ""),
    printcolumn = r#"{"name":"Bootstrapped","type":"string","jsonPath":".status.conditions[?(@.type==\"Bootstrapped\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.summary.status"}"#,
    printcolumn = r#"{"name":"Ready In","type":"string","jsonPath":".status.summary.readyIn"}"#,
    printcolumn = r#"{"name":"Total","type":"string","jsonPath":".status.summary.total"}"#,
    printcolumn = r#"{"name":"Webhooks","type":"string","jsonPath":".status.summary.webhooks"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.kubernetesVersion"}"#,
    printcolumn = r#"{"name":"Observed","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Observed\")].reason"}"#,
    printcolumn = r#"{"name":"Faults","type":"string","priority":1,"jsonPath":".status.summary.faults"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.apiServer) || !has(self.apiServer.hosted) || !self.apiServer.hosted || has(self.kubeconfigSecretRef)",
    "message": "apiServer.hosted needs kubeconfigSecretRef",
}]))]
pub struct Spec {
    /// The Secret, in this namespace, that holds the cluster's kubeconfig. It must be labelled bootwatch.dev/kubeconfig, or be Cluster API's kubeconfig for a Cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kubeconfig_secret_ref: Option<SecretRef>,
    /// Where the kube-apiserver pods are, when the usual labels do not find them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_server: ApiServerLocation,
    /// Namespaces, namespace/service names or API groups that must appear before the cluster counts as bootstrapped.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(
        length(max = 64),
        inner(length(min = 1, max = 253), pattern(r"^[a-z0-9][-a-z0-9.]*(/[a-z0-9][-a-z0-9]*)?$"))
    )]
    pub expected_addons: Vec<String>,
    /// A bootstrap that is seen to be unfinished after this long is DeadlineExceeded. Default 30m.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "positive_duration")]
    pub deadline: Option<Duration>,
    /// The timeline closes after this long with no new add-on. Default 30m.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "positive_duration")]
    pub settle_time: Option<Duration>,
    /// How long a newly installed webhook may fail before it is Failing. Default 2m.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "positive_duration")]
    pub install_grace: Option<Duration>,
    /// How long a fault must stay away before its condition clears without other evidence. Default 5m.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "positive_duration")]
    pub quiet_period: Option<Duration>,
    /// Names, with * and ? as wildcards, of webhooks that are counted but raise no condition, Event or alert. They also match conversion webhooks (group/Kind) and APIServices.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253)))]
    pub ignore_webhooks: Vec<String>,
    /// Stop watching, and keep the status.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

/// A key of a Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253), pattern(r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub name: String,
    /// The key that holds the kubeconfig. Default value.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

/// Where kube-apiserver pods are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApiServerLocation {
    /// The pods run in the management cluster, in this report's namespace (Kamaji, HyperShift, Gardener).
    #[serde(default, skip_serializing_if = "is_default")]
    pub hosted: bool,
    /// The pods' namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// The pods' label selector, as kubectl's -l takes it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 1024))]
    pub selector: Option<String>,
}

fn positive_duration(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "string",
        "maxLength": 32,
        "x-kubernetes-validations": [{
            "rule": "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",
            "message": "must be a positive duration such as 90s, 30m or 1h30m",
        }],
    })
}

impl Spec {
    pub fn deadline(&self) -> Duration {
        self.deadline.unwrap_or(Duration::minutes(30))
    }

    pub fn settle_time(&self) -> Duration {
        self.settle_time.unwrap_or(Duration::minutes(30))
    }

    pub fn install_grace(&self) -> Duration {
        self.install_grace.unwrap_or(Duration::minutes(2))
    }

    pub fn quiet_period(&self) -> Duration {
        self.quiet_period.unwrap_or(Duration::minutes(5))
    }
}

impl SecretRef {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("value")
    }
}
