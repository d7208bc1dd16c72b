//! A watched cluster, and the things that happen in one.

use bootwatch::api::{Duration, Time};
use bootwatch::cluster::Clock;
use bootwatch_lab::pod_log::{PodLog, Upset};
use bootwatch_lab::{lines, objects, webhooks};
use serde_json::{Value, json};

use super::api::Api;
use super::faults::Fault;

pub const HOOK: &str = "hook.example.com";

#[derive(Clone)]
pub struct Cluster {
    pub api: Api,
    /// Each replica's.
    pub logs: Vec<PodLog>,
    pub born: Time,
}

impl Cluster {
    /// With nothing but what kube-apiserver itself creates, and a log that has been rotated since.
    pub fn bare(clock: Clock, age: Duration, replicas: usize) -> Self {
        let born = (clock.now() - age).truncated(Duration::SECOND);
        let mut cluster = Self { api: Api::new(clock), logs: Vec::new(), born };
        cluster.create_at(0, objects::namespace("kube-system"));
        cluster.create_at(0, objects::service("default/kubernetes"));
        cluster.api.count("apiserver_request_total", 1.);
        cluster.api.count("process_start_time_seconds", born.micros() as f64 / 1e6);
        for _ in 0..replicas {
            let log = cluster.add_replica();
            log.write_at(born.timestamp(), lines::chatter(born.timestamp()));
        }
        cluster
    }

    /// A year old, and healthy.
    pub fn old(clock: Clock, replicas: usize) -> Self {
        let cluster = Self::bare(clock, Duration::HOUR.times(24 * 365), replicas);
        cluster.create_at(2, objects::object("v1", "ServiceAccount", "default/default", json!({})));
        cluster.create_at(5, Self::node("node", true, cluster.at(30)));
        cluster
    }

    /// Its kube-apiserver has just come up for the first time, and its Node is not Ready.
    pub fn new(clock: Clock, replicas: usize) -> Self {
        let cluster = Self::bare(clock, Duration::seconds(1), replicas);
        cluster.create_at(1, objects::object("v1", "ServiceAccount", "default/default", json!({})));
        cluster.create_at(1, Self::node("node", false, cluster.at(1)));
        if let Some(log) = cluster.logs.first() {
            log.rotate();
            log.write(lines::start(cluster.at(-3).timestamp()));
            log.write(lines::service(cluster.born.timestamp(), "default/kubernetes"));
        }
        cluster
    }

    /// So many seconds after its birth.
    pub fn at(&self, seconds: i64) -> Time {
        self.born + Duration::seconds(seconds)
    }

    pub fn create_at(&self, seconds: i64, mut object: Value) -> String {
        object["metadata"]["creationTimestamp"] = json!(self.at(seconds));
        self.api.create(object)
    }

    pub fn add_replica(&mut self) -> PodLog {
        let name = format!("kube-system/kube-apiserver-{}", self.logs.len());
        let log = self.api.add_pod(&name, json!({"component": "kube-apiserver"}), self.at(-3));
        self.logs.push(log.clone());
        log
    }

    pub fn node(name: &str, ready: bool, since: Time) -> Value {
        let mut conditions = objects::node_readiness(ready);
        conditions[0]["lastTransitionTime"] = json!(since.truncated(Duration::SECOND));
        objects::object("v1", "Node", name, json!({"status": {"conditions": conditions}}))
    }

    pub fn make_node_ready(&self) {
        self.api.patch("/api/v1/nodes/node", Self::node("node", true, self.api.now()));
    }

    /// Writes to the first replica's log.
    pub fn log(&self, message: &str) {
        let log = &self.logs[0];
        log.write(lines::klog('I', log.now(), "server.go:1", message));
    }

    /// A webhook that fails closed and has been there from the start. Returns its configuration's path.
    pub fn add_webhook(&self, name: &str, client_config: Value) -> String {
        self.create_at(60, webhooks::configuration(name, webhooks::CLOSED, client_config))
    }

    /// `service` is `namespace/name`.
    pub fn add_backend(&self, service: &str, ready: bool) {
        self.create_at(60, objects::service(service));
        let [_, slice] = objects::endpoints(service, "192.0.2.1", 443, ready);
        self.api.create(slice);
    }

    /// One rejected request, in the log and in the counters.
    pub fn fail_call(&self, webhook: &str, error: &str) {
        self.fail_call_ago(0, webhook, error);
    }

    pub fn fail_call_ago(&self, seconds: i64, webhook: &str, error: &str) {
        let time = (self.api.now() - Duration::seconds(seconds)).timestamp();
        if let Some(log) = self.logs.first() {
            log.write_at(time, lines::failure_with(time, webhook, true, error));
        }
        self.count_call("rejection_count", webhook, "error_type=\"calling_webhook_error\"");
    }

    pub fn answer_call(&self, webhook: &str) {
        self.count_call("request_total", webhook, "code=\"200\"");
    }

    pub fn deny_call(&self, webhook: &str) {
        if !self.logs.is_empty() {
            self.log(&format!("rejected by webhook \"{webhook}\": &errors.StatusError{{}}"));
        }
        self.count_call("request_total", webhook, "code=\"400\"");
        self.count_call("rejection_count", webhook, "error_type=\"no_error\"");
    }

    fn count_call(&self, family: &str, webhook: &str, label: &str) {
        self.api.count(&format!("apiserver_admission_webhook_{family}{{{label},name=\"{webhook}\"}}"), 1.);
    }

    /// The API refuses connections until it is mended.
    pub fn go_down(&self) {
        self.api.fail("/", Fault::REFUSED);
        self.logs.iter().for_each(|log| log.upset(Upset::End));
    }

    /// What the kubelet says of a replica's container.
    pub fn set_container_status(&self, replica: usize, mut status: Value) {
        status["name"] = "kube-apiserver".into();
        let path = format!("/api/v1/namespaces/kube-system/pods/kube-apiserver-{replica}");
        self.api.patch(&path, json!({"status": {"containerStatuses": [status]}}));
    }
}
