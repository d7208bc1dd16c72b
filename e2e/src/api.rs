//! Plain requests to a lab apiserver.

use anyhow::{Context, Result, ensure};
use bootwatch::analysis::Analysis;
use bootwatch::api::{BootstrapReport, ConditionType, Status, Time, Truth, Webhook};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::{objects, until};

#[derive(Clone)]
pub struct Api(pub Client);

/// An Event on a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub kind: String,
    pub reason: String,
    pub note: String,
}

/// `report` is `namespace/name`, or a name in `default`.
pub fn report_path(report: &str) -> String {
    let (namespace, name) = report.split_once('/').unwrap_or(("default", report));
    format!("/apis/bootwatch.dev/v1alpha1/namespaces/{namespace}/bootstrapreports/{name}")
}

impl Api {
    pub async fn connect(kubeconfig: Value) -> Result<Self> {
        let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig)?;
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(Self(bootwatch::cluster::client(config)?))
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(self.0.request_text(http::Request::get(path).body(Vec::new())?).await?)
    }

    async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        self.0.request(request.body(body.to_string().into())?).await.with_context(|| format!("{method} {path}"))
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(path).await?)?)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send("POST", path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Result<Value> {
        self.send("PATCH", path, &body).await
    }

    pub async fn delete(&self, path: &str) -> Result<Value> {
        self.send("DELETE", path, &json!({"gracePeriodSeconds": 0})).await
    }

    /// Creates the object, and then gives it its status if it has one. Returns its path.
    pub async fn create(&self, object: Value) -> Result<String> {
        let collection = objects::collection(&object);
        let path = format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap_or_default());
        self.post(&collection, &object).await?;
        if let Some(status) = object.get("status") {
            self.patch(&format!("{path}/status"), json!({"status": status})).await?;
        }
        Ok(path)
    }

    /// Returns once its resources are served.
    pub async fn define(&self, definition: Value) -> Result<()> {
        let spec = definition["spec"].clone();
        self.create(definition).await?;
        let served = spec["versions"]
            .as_array()
            .and_then(|all| all.iter().find(|it| it["served"] == true))
            .context("no version")?;
        let parts =
            [&spec["group"], &served["name"], &spec["names"]["plural"]].map(|part| part.as_str().unwrap_or_default());
        until(20, async || self.get(&format!("/apis/{}", parts.join("/"))).await.map(drop)).await
    }

    pub async fn report(&self, report: &str) -> Result<BootstrapReport> {
        Ok(serde_json::from_str(&self.text(&report_path(report)).await?)?)
    }

    pub async fn status(&self, report: &str) -> Result<Status> {
        self.report(report).await?.status.context("the report has no status")
    }

    pub async fn status_where(&self, report: &str, seconds: u64, wanted: impl Fn(&Status) -> bool) -> Result<Status> {
        until(seconds, async || {
            let status = self.status(report).await?;
            ensure!(wanted(&status), "the status of {report} is:\n{}", serde_yaml::to_string(&status)?);
            Ok(status)
        })
        .await
    }

    /// Waits for a condition to read `True/Reason`, or only `True`.
    pub async fn condition(&self, report: &str, r#type: ConditionType, wanted: &str) -> Result<Status> {
        let is_wanted = |status: &Status| {
            verdict(status, &r#type) == wanted
                || status.condition(&r#type).is_some_and(|it| it.status.as_str() == wanted)
        };
        self.status_where(report, 60, is_wanted).await.with_context(|| format!("waiting for {type} to be {wanted}"))
    }

    pub async fn events(&self, report: &str) -> Result<Vec<Event>> {
        let (namespace, name) = report.split_once('/').unwrap_or(("default", report));
        let listed = self
            .get(&format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events?fieldSelector=regarding.name%3D{name}"))
            .await?;
        let mut items = listed["items"].as_array().cloned().unwrap_or_default();
        items.sort_by_key(|event| event["eventTime"].to_string());
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Ok(items
            .iter()
            .map(|it| Event { kind: text(&it["type"]), reason: text(&it["reason"]), note: text(&it["note"]) })
            .collect())
    }

    /// The reasons of the Events whose note has `about` in it, once the last of them is `last`.
    pub async fn event_reasons(&self, report: &str, about: &str, last: &str) -> Result<Vec<String>> {
        until(20, async || {
            let reasons: Vec<String> = self
                .events(report)
                .await?
                .into_iter()
                .filter(|it| it.note.contains(about))
                .map(|it| it.reason)
                .collect();
            ensure!(reasons.last().is_some_and(|reason| reason == last), "the Events about {about} are {reasons:?}");
            Ok(reasons)
        })
        .await
    }
}

/// `True/Reason`.
pub fn verdict(status: &Status, r#type: &ConditionType) -> String {
    status.condition(r#type).map_or_default(|it| format!("{}/{}", it.status.as_str(), it.reason))
}

pub fn faults(status: &Status) -> Vec<ConditionType> {
    ConditionType::FAULTS.into_iter().filter(|fault| status.truth(fault) == Truth::True).collect()
}

/// An empty entry if there is none.
pub fn webhook(status: &Status, name: &str) -> Webhook {
    status.webhooks.iter().find(|webhook| webhook.name == name).cloned().unwrap_or_default()
}

/// The time of the last line of the pod's log that the status includes.
pub fn read_up_to(status: &Status, pod: &str) -> Option<Time> {
    Some(Analysis::resume(&status.checkpoint).ok()?.position(pod).cursor?.time)
}

/// The values of the series of `name` that have all of `labels`.
pub fn series(metrics: &str, name: &str, labels: &[&str]) -> Vec<f64> {
    let series =
        metrics.lines().filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' '])));
    let wanted = series.filter(|line| labels.iter().all(|label| line.contains(label)));
    wanted.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect()
}

/// Their sum.
pub fn metric(metrics: &str, name: &str, labels: &[&str]) -> f64 {
    series(metrics, name, labels).iter().sum()
}
