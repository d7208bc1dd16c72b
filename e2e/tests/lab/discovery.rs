//! Reports that the operator makes, and pods that it finds.

use bootwatch::api::ConditionType::{self, Bootstrapped, Observed};
use bootwatch::api::{PhaseName, Truth};
use bootwatch_lab::api::{report_path, verdict};
use bootwatch_lab::pod_log::{Mode, PodLog, Upset};
use bootwatch_lab::{Lab, Operator, Options, Result, lines, objects, pause, until};
use serde_json::{Value, json};

use crate::{REPORT, create_all, watched_with};

const GROUP: &str = "cluster.x-k8s.io";

fn cluster(version: &str, name: &str, rest: Value) -> Value {
    objects::object(&format!("{GROUP}/{version}"), "Cluster", &format!("default/{name}"), rest)
}

async fn reports(lab: &Lab) -> Result<Vec<String>> {
    Ok(lab
        .kubectl(&["get", "bsr", "-ojsonpath={.items[*].metadata.name}"])
        .await?
        .split(' ')
        .map(str::to_owned)
        .collect())
}

fn replica() -> PodLog {
    let log = PodLog::default();
    log.write(lines::start(log.now()));
    log
}

async fn a_clusters_life(version: &str) -> Result<()> {
    let management = Lab::start().await?;
    let (api, operator) = (&management.api, Operator::start(&management, &["--report-defaults={deadline: 45m}"])?);
    operator.wait_for_metric("bootwatch_leader", &[], 1.).await?;
    api.define(objects::definition(GROUP, "Cluster", &[version])).await?;
    let path = api.create(cluster(version, "shop", json!({"metadata": {"finalizers": ["example.com/hold"]}}))).await?;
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

#[tokio::test]
async fn a_v1beta1_cluster_is_followed_from_creation_to_deletion() -> Result<()> {
    a_clusters_life("v1beta1").await
}

#[tokio::test]
async fn a_v1beta2_cluster_is_followed_from_creation_to_deletion() -> Result<()> {
    a_clusters_life("v1beta2").await
}

#[tokio::test]
async fn discovery_only_creates_and_honours_an_opt_out() -> Result<()> {
    let lab = Lab::start().await?;
    lab.api.define(objects::definition(GROUP, "Cluster", &["v1beta2"])).await?;
    create_all(
        &lab,
        [
            objects::report("from-git", json!({"kubeconfigSecretRef": {"name": "authored-kubeconfig"}})),
            cluster("v1beta2", "authored", json!({})),
            cluster("v1beta2", "edited", json!({})),
            cluster("v1beta2", "moving", json!({"spec": {"paused": true}})),
            cluster("v1beta2", "private", json!({"metadata": {"labels": {"bootwatch.dev/discover": "false"}}})),
            cluster(
                "v1beta2",
                "tenant",
                json!({"spec": {"controlPlaneRef": {"kind": "KamajiControlPlane", "name": "plane"}}}),
            ),
        ],
    )
    .await?;
    let operator = Operator::start_as(&lab.path("admin"), &[])?;
    lab.api.condition("management-cluster", Observed, "True/Streaming").await?;
    until(10, async || lab.api.patch(&report_path("edited"), json!({"spec": {"deadline": "2h"}})).await).await?;
    operator.stop().await?;
    let operator = Operator::start_as(&lab.path("admin"), &[])?;
    operator.wait_for_metric("bootwatch_report_info", &[], 4.).await?;
    pause(1.).await;
    assert_eq!(reports(&lab).await?, ["edited", "from-git", "management-cluster", "tenant"]);
    assert_eq!(lab.api.report("edited").await?.spec.deadline, Some("2h".parse()?));
    let location = lab.api.report("tenant").await?.spec.api_server;
    assert_eq!((location.hosted, location.selector.as_deref()), (true, Some("kamaji.clastix.io/name=plane")));
    // This label is what makes `clusterctl move` carry the reports that a Cluster owns.
    assert!(
        lab.kubectl(&["get", "crd", "-lclusterctl.cluster.x-k8s.io", "-oname"]).await?.contains("bootstrapreports")
    );
    Ok(())
}

#[tokio::test]
async fn a_report_that_cannot_be_created_is_counted_and_explained() -> Result<()> {
    let lab = Lab::start().await?;
    let operator = Operator::start_as(&lab.path("admin"), &["--report-defaults={deadline: 0s}"])?;
    operator.wait_for_metric("bootwatch_discovery_errors_total", &[], 1.).await?;
    assert!(operator.log().contains("--report-defaults"), "{}", operator.log());
    Ok(())
}

#[tokio::test]
async fn pods_are_found_on_each_platform() -> Result<()> {
    let (lab, _operator) = watched_with(Options { no_pod: true, ..Options::default() }, json!({})).await?;
    let reads = async |report: &str, pod: &str| {
        let is_read = |status: &bootwatch::api::Status| status.api_servers.iter().any(|process| process.pod == pod);
        lab.api.status_where(report, 30, is_read).await.map(drop)
    };
    lab.api.create(objects::namespace("openshift-kube-apiserver")).await?;
    for (namespace, pod, labels) in [
        ("kube-system", "kubeadm", json!({"component": "kube-apiserver"})),
        ("kube-system", "kops", json!({"k8s-app": "kube-apiserver"})),
        ("openshift-kube-apiserver", "openshift", json!({"apiserver": "true"})),
    ] {
        let path = lab.add_pod(&format!("{namespace}/{pod}"), labels, &replica()).await?;
        reads(REPORT, pod).await?;
        lab.api.delete(&path).await?;
    }
    for (name, labels) in [
        ("kamaji", json!({"kamaji.clastix.io/name": "tenant"})),
        ("hypershift", json!({"app": "kube-apiserver"})),
        ("gardener", json!({"app": "kubernetes", "role": "apiserver"})),
    ] {
        let secret = objects::labelled_secret(&format!("{name}/tenant-admin-kubeconfig"), &lab.kubeconfig("admin"));
        let spec = json!({"kubeconfigSecretRef": {"name": "tenant-admin-kubeconfig"}, "apiServer": {"hosted": true}});
        create_all(&lab, [objects::namespace(name), secret]).await?;
        lab.add_pod(&format!("{name}/{name}"), labels, &replica()).await?;
        lab.api.create(objects::report(&format!("{name}/hosted"), spec)).await?;
        reads(&format!("{name}/hosted"), name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn one_unreadable_replica_of_three_is_partial() -> Result<()> {
    let (lab, _operator) = watched_with(Options::default(), json!({})).await?;
    let logs = [replica(), replica()];
    for (index, log) in logs.iter().enumerate() {
        lab.add_pod(&format!("kube-system/replica-{index}"), json!({"component": "kube-apiserver"}), log).await?;
    }
    let status = lab.api.status_where(REPORT, 30, |it| it.api_servers.len() == 3).await?;
    assert_eq!(verdict(&status, &Observed), "True/Streaming");
    logs[1].set_mode(Mode::Status(500));
    logs[1].upset(Upset::End);
    assert!(lab.api.condition(REPORT, Observed, "True/Partial").await?.conditions[0].message.contains("replica-1"));
    Ok(())
}
