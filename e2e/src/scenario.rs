//! A small bootstrap with the usual troubles in it, for the demo and for the sample logs.

use anyhow::Result;
use serde_json::json;

use crate::process::free_port;
use crate::webhooks::{self, Backend, CLOSED, OPEN};
use crate::{Lab, objects, pause};

pub const RACING: &str = "webhook.certs.example.com";
pub const FAILING_OPEN: &str = "inject.mesh.example.com";
pub const FAILING_CLOSED: &str = "validate.policy.example.com";

/// Brings up the controllers and the network.
pub async fn bootstrap(lab: &mut Lab) -> Result<()> {
    lab.start_controllers()?;
    lab.api.create(objects::service("kube-system/kube-dns")).await?;
    lab.api.create(objects::deployment("kube-system/coredns")).await?;
    lab.wait_for_line("evaluator for: replicasets.apps").await?;
    pause(2.2).await;
    // All that the apiserver sees of Cilium.
    lab.api.define(objects::definition("cilium.io", "CiliumEndpoint", &["v2"])).await?;
    lab.api.create(objects::object("cilium.io/v2", "CiliumEndpoint", "kube-system/coredns", json!({}))).await?;
    lab.make_node_ready().await
}

pub async fn install_addon(lab: &Lab, name: &str, services: &[&str]) -> Result<()> {
    lab.api.create(objects::namespace(name)).await?;
    lab.api.define(objects::definition(&format!("{name}.example.com"), "Setting", &["v1"])).await?;
    for service in services {
        lab.api.create(objects::service(&format!("{name}/{service}"))).await?;
    }
    Ok(())
}

/// A chart registers its webhook before its server is up. Returns that server.
pub async fn install_race(lab: &Lab) -> Result<Backend> {
    let port = free_port();
    install_addon(lab, "certs", &["certs", "certs-webhook"]).await?;
    lab.break_webhook(RACING, CLOSED, webhooks::url(port)).await?;
    pause(1.5).await;
    lab.api.call(RACING).await;
    Backend::start("127.0.0.1", port)
}

/// One webhook answers with errors, and another has a certificate that nothing can parse. Returns the first's server.
pub async fn outage(lab: &Lab) -> Result<Backend> {
    let backend = Backend::broken()?;
    let mut unusable = webhooks::service("mesh/mesh-injector");
    unusable["caBundle"] = "bm90IGEgY2VydGlmaWNhdGU=".into();
    lab.break_webhook(FAILING_CLOSED, CLOSED, backend.url()).await?;
    lab.break_webhook(FAILING_OPEN, OPEN, unusable).await?;
    for name in [FAILING_CLOSED, FAILING_OPEN, FAILING_OPEN].repeat(3) {
        lab.api.call(name).await;
        pause(0.1).await;
    }
    Ok(backend)
}

/// Stops etcd for `seconds` while requests are waiting on it.
pub async fn pause_etcd(lab: &Lab, seconds: f64) -> Result<()> {
    let etcd = lab.etcd.as_ref().ok_or_else(|| anyhow::anyhow!("etcd is not running"))?;
    etcd.signal("STOP")?;
    let resume = async {
        pause(seconds).await;
        etcd.signal("CONT")
    };
    let write = lab.api.create(objects::namespace(&format!("during-{}", fastrand::u32(..))));
    // The requests may well time out.
    tokio::join!(resume, write, lab.api.get("/api/v1/namespaces/default")).0
}
