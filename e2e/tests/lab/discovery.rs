//! A report that the operator makes for a Cluster. `make e2e` does the same with Cluster API's v1beta2.

use bootwatch::api::ConditionType::{self, Bootstrapped, Observed};
use bootwatch::api::{PhaseName, Truth};
use bootwatch_lab::api::report_path;
use bootwatch_lab::{Lab, Operator, Options, Result, objects};
use serde_json::json;

#[tokio::test]
async fn a_v1beta1_cluster_is_followed_from_creation_to_deletion() -> Result<()> {
    let management = Lab::start().await?;
    let (api, operator) = (&management.api, Operator::start(&management, &["--report-defaults={deadline: 45m}"])?);
    operator.wait_for_metric("bootwatch_leader", &[], 1.).await?;
    api.define(objects::definition("cluster.x-k8s.io", "Cluster", &["v1beta1"])).await?;
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let path = api.create(objects::object("cluster.x-k8s.io/v1beta1", "Cluster", "default/shop", held)).await?;
    api.condition("shop", Observed, "False/WaitingForControlPlane").await?;
    let report = api.report("shop").await?;
    assert_eq!(
        (report.spec.deadline, &*report.metadata.owner_references.unwrap_or_default()[0].kind),
        (Some("45m".parse()?), "Cluster")
    );

    let workload = Lab::start_with(Options { no_crd: true, ..Options::default() }).await?;
    api.create(objects::secret(
        "default/shop-kubeconfig",
        json!({"cluster.x-k8s.io/cluster-name": "shop"}),
        &workload.kubeconfig("admin"),
    ))
    .await?;
    api.patch(
        &format!("{path}/status"),
        json!({"status": {"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]}}),
    )
    .await?;
    workload.make_node_ready().await?;
    assert_eq!(api.condition("shop", Bootstrapped, "True").await?.phases[0].name, PhaseName::Provisioning);

    api.patch(&path, json!({"spec": {"paused": true}})).await?;
    api.condition("shop", Observed, "False/Suspended").await?;
    api.patch(&path, json!({"spec": {"paused": false}})).await?;
    api.condition("shop", Observed, "True/Streaming").await?;
    api.delete(&path).await?;
    let status = api.condition("shop", Observed, "False/Deleting").await?;
    assert_eq!(
        (ConditionType::FAULTS.map(|fault| status.truth(&fault)), status.is_bootstrapped()),
        ([Truth::Unknown; 5], true)
    );
    assert!(api.events("shop").await?.iter().all(|event| event.kind == "Normal"));

    api.delete(&report_path("shop")).await?;
    operator.wait_for_metric("bootwatch_report_info", &[], 0.).await?;
    assert!(!operator.get("/metrics").await?.contains("shop"));
    for series in [
        "bootwatch_bootstraps_total",
        "bootwatch_bootstrap_ready_seconds_count",
        "bootwatch_bootstrap_total_seconds_count",
    ] {
        assert_eq!(operator.metric(series, &[]).await?, 1., "{series}");
    }
    Ok(())
}
