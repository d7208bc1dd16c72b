//! The few fields of Kubernetes objects that are read. Full types would cost memory and reject more.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::api::Time;

macro_rules! objects {
    ($($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$meta])* pub $field: $type),* }
    )*};
}

objects! {
    Metadata {
        name: String, namespace: String, uid: String, creation_timestamp: Option<Time>,
        resource_version: String, r#continue: String,
    }
    Status { code: u16, message: String, details: StatusDetails }
    StatusDetails { kind: String, causes: Vec<StatusCause> }
    StatusCause { reason: String }
    Object { metadata: Metadata }
    Version { git_version: String }
    Condition { r#type: String, status: String, reason: String, message: String, last_transition_time: Option<Time> }
    Conditions { conditions: Vec<Condition> }

    Secret { metadata: Labelled, r#type: String, data: BTreeMap<String, String> }
    Labelled { labels: BTreeMap<String, String> }

    Node { metadata: Metadata, spec: NodeSpec, status: Conditions }
    NodeSpec { taints: Vec<Taint> }
    Taint { key: String }

    Pod { metadata: Metadata, spec: PodSpec, status: PodStatus }
    PodSpec { node_name: String, host_network: bool, containers: Vec<Named> }
    Named { name: String }
    PodStatus { phase: String, start_time: Option<Time>, container_statuses: Vec<Container> }
    Container { name: String, restart_count: u32, state: ContainerState, last_state: ContainerState }
    ContainerState { running: Option<Run>, terminated: Option<Run>, waiting: Option<Run> }
    Run { started_at: Option<Time>, finished_at: Option<Time>, exit_code: i64, reason: String }

    WebhookConfiguration { metadata: Metadata, webhooks: Vec<Webhook> }
    Webhook { name: String, failure_policy: String, timeout_seconds: Option<i32>, client_config: Called }
    Called { service: Option<ServiceReference> }
    ServiceReference { namespace: String, name: String }
    ApiService { metadata: Metadata, spec: Called, status: Conditions }

    Group { versions: Vec<GroupVersion> }
    GroupVersion { version: String }
    Resources { resources: Vec<Resource> }
    Resource { name: String, kind: String }
    Definition { metadata: Metadata, spec: DefinitionSpec }
    DefinitionSpec { conversion: Conversion }
    Conversion { webhook: Option<Webhook> }

    Service { metadata: Metadata, spec: ServiceSpec }
    ServiceSpec { r#type: String }
    EndpointSlice { metadata: Managed, endpoints: Option<Vec<Endpoint>> }
    Managed { managed_fields: Vec<Update> }
    Update { time: Option<Time> }
    Endpoint { conditions: Readiness }
    Readiness { ready: Option<bool> }
}

impl Container {
    /// The start of the earliest run that the pod still knows of.
    pub fn first_start(&self) -> Option<Time> {
        let runs = [&self.state.running, &self.state.terminated, &self.last_state.terminated];
        runs.into_iter().flatten().filter_map(|run| run.started_at).min()
    }
}

impl Conditions {
    pub fn get(&self, r#type: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == r#type)
    }
}
