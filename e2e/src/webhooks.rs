//! Real admission webhooks, a backend for them, and requests that make the apiserver call them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::api::metric;
use crate::{Lab, objects, tls, until};

pub const OPEN: &str = "Ignore";
pub const CLOSED: &str = "Fail";

/// Allows everything, unless it is told to fail with a 500 or to deny.
pub struct Backend {
    server: tls::Server,
    calls: Arc<Calls>,
}

#[derive(Default)]
struct Calls {
    fail: AtomicBool,
    deny: AtomicBool,
}

impl Backend {
    pub fn start(host: &str, port: u16) -> Result<Self> {
        let calls = Arc::<Calls>::default();
        Ok(Self {
            server: tls::serve(host, port, axum::Router::new().fallback(review).with_state(Arc::clone(&calls)))?,
            calls,
        })
    }

    pub fn broken() -> Result<Self> {
        let backend = Self::start("127.0.0.1", crate::process::free_port())?;
        backend.calls.fail.store(true, Relaxed);
        Ok(backend)
    }

    pub fn mend(&self, denies: bool) {
        self.calls.deny.store(denies, Relaxed);
        self.calls.fail.store(false, Relaxed);
    }

    pub fn url(&self) -> Value {
        url(self.server.port)
    }
}

async fn review(State(calls): State<Arc<Calls>>, body: String) -> impl IntoResponse {
    let json = [(header::CONTENT_TYPE, "application/json")];
    if calls.fail.load(Relaxed) {
        return (StatusCode::INTERNAL_SERVER_ERROR, json, "the policy store is not loaded".to_owned());
    }
    let mut review: Value = serde_json::from_str(&body).unwrap_or_default();
    review["response"] = json!({"uid": review["request"].take()["uid"], "allowed": !calls.deny.load(Relaxed)});
    (StatusCode::OK, json, review.to_string())
}

pub fn url(port: u16) -> Value {
    json!({"url": format!("https://127.0.0.1:{port}/"), "caBundle": tls::ca_bundle()})
}

/// `service` is `namespace/name`.
pub fn service(service: &str) -> Value {
    let (namespace, name) = service.split_once('/').unwrap_or_default();
    json!({"service": {"namespace": namespace, "name": name}, "caBundle": tls::ca_bundle()})
}

/// A webhook that only sees ConfigMaps labelled for it.
pub fn configuration(name: &str, policy: &str, client_config: Value) -> Value {
    let webhook = json!({
        "name": name, "failurePolicy": policy, "clientConfig": client_config, "timeoutSeconds": 5,
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "objectSelector": {"matchLabels": {"webhook": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
    });
    objects::object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        name,
        json!({"webhooks": [webhook]}),
    )
}

impl crate::api::Api {
    /// Returns whether the request got through.
    pub async fn call(&self, webhook: &str) -> bool {
        let object = json!({"metadata": {"generateName": "call-", "labels": {"webhook": webhook}}});
        self.post("/api/v1/namespaces/default/configmaps?dryRun=All", &object).await.is_ok()
    }

    /// This apiserver's own counts of the webhook's failures, open and closed.
    pub async fn failures(&self, webhook: &str) -> Result<(u64, u64)> {
        let (metrics, name) = (self.text("/metrics").await?, format!("name=\"{webhook}\""));
        let open = metric(&metrics, "apiserver_admission_webhook_fail_open_count", &[&name]);
        let closed = metric(&metrics, "apiserver_admission_webhook_rejection_count", &[&name, "calling_webhook_error"]);
        Ok((open as u64, closed as u64))
    }
}

impl Lab {
    /// Registers a webhook that cannot work, and calls it until it has failed. Returns its configuration's path.
    pub async fn break_webhook(&self, name: &str, policy: &str, client_config: Value) -> Result<String> {
        let path = self.api.create(configuration(name, policy, client_config)).await?;
        until(20, async || {
            self.api.call(name).await;
            // The counter moves with the call, where the log would lag and invite a second one.
            ensure!(self.api.failures(name).await? != (0, 0), "{name} has not failed");
            Ok(path.clone())
        })
        .await
    }
}
