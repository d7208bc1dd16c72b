//! A management cluster, the network to the clusters that it knows, and operators that run in it.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::sync::{Arc, Mutex};

use bootwatch::api::{Duration, Spec};
use bootwatch::cluster::{Clock, System};
use bootwatch::operator::{Operator, Settings};
use bootwatch_lab::api::{report_path, series};
use bootwatch_lab::{objects, tls};
use kube::client::Body;
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::api::Api;
use super::cluster::Cluster;
use super::report::Report;

/// The report of a test that has only one.
pub const REPORT: &str = "workload";
const MANAGEMENT: &str = "management";

/// The servers behind each host name, of which each request gets one at random.
type Network = Arc<Mutex<BTreeMap<String, Vec<Api>>>>;

pub struct Fleet {
    pub clock: Clock,
    /// The management cluster's.
    pub api: Api,
    network: Network,
    log: Arc<std::fs::File>,
    _logging: DefaultGuard,
}

/// An operator. Dropping it is a `SIGKILL`.
pub struct Running {
    operator: Arc<Operator>,
    stop: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Fleet {
    pub fn new() -> Self {
        Self::at("2027-03-01T12:00:00Z")
    }

    pub fn at(time: &str) -> Self {
        fastrand::seed(1);
        let clock = Clock::Timers { time: time.parse().unwrap(), instant: Instant::now() };
        let log = Arc::new(tempfile::tempfile().unwrap());
        let lines = tracing_subscriber::fmt::layer().with_writer(Arc::clone(&log));
        let own = Targets::new().with_target("bootwatch", tracing::Level::DEBUG);
        let _logging = tracing::subscriber::set_default(tracing_subscriber::registry().with(lines).with(own));
        let fleet = Self { clock, api: Api::new(clock), network: Network::default(), log, _logging };
        fleet.route(MANAGEMENT, &[&fleet.api]);
        fleet
    }

    /// An operator, and the cluster of [`REPORT`] once it is observed.
    pub async fn watching(cluster: impl FnOnce(Clock) -> Cluster, spec: Value) -> (Self, Cluster, Running) {
        let fleet = Self::new();
        let cluster = cluster(fleet.clock);
        fleet.add(REPORT, &cluster, spec);
        let operator = fleet.start();
        fleet.reaches(10, "Observed", "True").await;
        (fleet, cluster, operator)
    }

    pub fn route(&self, host: &str, servers: &[&Api]) {
        self.network.lock().unwrap().insert(host.into(), servers.iter().copied().cloned().collect());
    }

    pub fn kubeconfig(host: &str, token: &str) -> Value {
        let mut kubeconfig = tls::kubeconfig(443, token);
        kubeconfig["clusters"][0]["cluster"] = json!({"server": format!("https://{host}")});
        kubeconfig
    }

    /// Gives `cluster` a host, a Secret and a report, all called `name`.
    pub fn add(&self, name: &str, cluster: &Cluster, mut spec: Value) {
        self.route(name, &[&cluster.api]);
        self.api.create(objects::labelled_secret(&format!("default/{name}"), &Self::kubeconfig(name, "admin")));
        spec["kubeconfigSecretRef"] = json!({"name": name});
        self.api.create(objects::report(name, spec));
    }

    pub fn system(&self) -> System {
        let network = Arc::clone(&self.network);
        System { clock: self.clock, connect: Arc::new(move |config| Ok(client(Arc::clone(&network), &config))) }
    }

    pub fn config(host: &str) -> Config {
        let mut config = Config::new(format!("https://{host}").parse().unwrap());
        config.auth_info.token = Some("admin".into());
        config
    }

    pub fn start(&self) -> Running {
        self.start_with(|_| {})
    }

    /// With the default intervals, and no report on the management cluster.
    pub fn start_with(&self, change: impl FnOnce(&mut Settings)) -> Running {
        let mut settings = Settings {
            namespaces: Vec::new(),
            selector: Default::default(),
            self_report: None,
            discovery: true,
            defaults: Spec::default(),
            lease: None,
            identity: "test".into(),
            listen: None,
            poll_interval: Duration::minutes(1),
        };
        change(&mut settings);
        let operator = Arc::new(Operator::new(self.system(), Self::config(MANAGEMENT), settings).unwrap());
        let ((stop, stopping), running) = (watch::channel(false), Arc::clone(&operator));
        Running { operator, stop, task: tokio::spawn(async move { running.run(stopping).await.unwrap() }) }
    }

    pub fn report(&self, name: &str) -> Report {
        Report(self.api.get(&report_path(name)).unwrap_or_default()["status"].clone())
    }

    /// Fails unless the report comes to be as `wanted` within `seconds`.
    pub async fn report_where(&self, name: &str, seconds: u64, wanted: impl Fn(&Report) -> bool) -> Report {
        let (mut changes, deadline) = (self.api.changes(), Instant::now() + std::time::Duration::from_secs(seconds));
        loop {
            let report = self.report(name);
            if wanted(&report) {
                return report;
            }
            let changed = timeout_at(deadline, changes.changed()).await;
            assert!(changed.is_ok(), "after {seconds} s, {name} is:\n{}", serde_yaml::to_string(&report.0).unwrap());
        }
    }

    pub async fn until(&self, seconds: u64, wanted: impl Fn(&Report) -> bool) -> Report {
        self.report_where(REPORT, seconds, wanted).await
    }

    /// `verdict` is `True/Reason`, or only `True`.
    pub async fn reaches(&self, seconds: u64, r#type: &str, verdict: &str) -> Report {
        self.report_reaches(REPORT, seconds, r#type, verdict).await
    }

    pub async fn report_reaches(&self, name: &str, seconds: u64, r#type: &str, verdict: &str) -> Report {
        self.report_where(name, seconds, |report| report.verdict(r#type).starts_with(verdict)).await
    }

    /// Each verdict that the condition has in the next `seconds`, in order.
    pub async fn verdicts_during(&self, seconds: u64, r#type: &str) -> Vec<String> {
        let (mut changes, deadline) = (self.api.changes(), Instant::now() + std::time::Duration::from_secs(seconds));
        let mut verdicts = vec![self.report(REPORT).verdict(r#type)];
        while timeout_at(deadline, changes.changed()).await.is_ok() {
            verdicts.push(self.report(REPORT).verdict(r#type));
        }
        verdicts.retain(|verdict| verdict != "None/None");
        verdicts.dedup();
        verdicts
    }

    /// Of every report, oldest first, once those on their way have arrived.
    pub async fn events(&self) -> Vec<Value> {
        super::pass(1).await;
        let mut events = self.api.list("/apis/events.k8s.io/v1/events");
        events.sort_by_key(|event| event["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap());
        events
    }

    pub async fn event_reasons(&self) -> Vec<String> {
        self.events().await.iter().map(|event| event["reason"].as_str().unwrap().to_owned()).collect()
    }

    /// What the operators have logged, at `--log-level debug`.
    pub fn log(&self) -> String {
        let (mut file, mut text) = (&*self.log, String::new());
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    }
}

fn client(network: Network, config: &Config) -> Client {
    let host = config.cluster_url.host().unwrap().to_owned();
    let token = serde_json::to_value(&config.auth_info).unwrap()["token"].as_str().unwrap_or_default().to_owned();
    let send = move |request: http::Request<Body>| {
        let token = token.clone();
        let server = network.lock().unwrap().get(&host).and_then(fastrand::choice).cloned();
        async move {
            let (parts, body) = request.into_parts();
            let request = http::Request::from_parts(parts, body.collect_bytes().await.unwrap().to_vec());
            server.ok_or(std::io::ErrorKind::ConnectionRefused)?.answer(&token, request).await
        }
    };
    Client::new(tower::service_fn(send), "default")
}

impl Running {
    /// The values of the series of `name` that have all of `labels`.
    pub fn series(&self, name: &str, labels: &[&str]) -> Vec<f64> {
        series(&self.operator.metrics().unwrap(), name, labels)
    }

    pub async fn stop(mut self) {
        self.stop.send_replace(true);
        (&mut self.task).await.unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}
