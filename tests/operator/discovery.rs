//! Reports that the operator makes for Cluster API's Clusters, and its watch of the management cluster.

use bootwatch_lab::api::report_path;
use bootwatch_lab::objects;
use serde_json::{Value, json};

use crate::mock::{Cluster, Fault, Fleet, REPORT, pass};

fn cluster(version: &str, name: &str, rest: Value) -> Value {
    objects::object(&format!("cluster.x-k8s.io/{version}"), "Cluster", &format!("default/{name}"), rest)
}

fn reports(fleet: &Fleet) -> Vec<Value> {
    let reports = fleet.api.list("/apis/bootwatch.dev/v1alpha1/bootstrapreports");
    reports.iter().map(|report| report["metadata"]["name"].clone()).collect()
}

fn add_kubeconfig(fleet: &Fleet) {
    let labels = json!({"cluster.x-k8s.io/cluster-name": REPORT});
    fleet.api.create(objects::secret("default/workload-kubeconfig", labels, &Fleet::kubeconfig(REPORT, "admin")));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_is_followed_from_creation_to_deletion_in_either_version() {
    for (version, unserved) in [("v1beta1", "v1beta2"), ("v1beta2", "v1beta1")] {
        let fleet = Fleet::new();
        fleet.api.fail("cluster.x-k8s.io", Fault::Status(404));
        let operator = fleet.start();
        pass(100).await;
        fleet.api.mend();
        fleet.api.fail(unserved, Fault::Status(404));
        let path = fleet.api.create(cluster(version, REPORT, json!({})));
        fleet.reaches(70, "Observed", "False/WaitingForControlPlane").await;
        pass(100).await;
        let workload = Cluster::new(fleet.clock, 1);
        fleet.route(REPORT, &[&workload.api]);
        add_kubeconfig(&fleet);
        fleet.reaches(10, "Observed", "True").await;
        fleet
            .api
            .patch(&path, json!({"status": {"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]}}));
        workload.make_node_ready();
        assert_eq!(fleet.reaches(10, "Bootstrapped", "True").await["phases"][0]["name"], "Provisioning");

        fleet.api.patch(&path, json!({"spec": {"paused": true}}));
        fleet.reaches(5, "Observed", "False/Suspended").await;
        fleet.api.patch(&path, json!({"spec": {"paused": false}}));
        fleet.reaches(5, "Observed", "True/Streaming").await;
        fleet.api.patch(&path, json!({"metadata": {"deletionTimestamp": "2027-03-01T13:00:00Z"}}));
        let report = fleet.reaches(5, "Observed", "False/Deleting").await;
        assert_eq!(
            [report.verdict("StorageDegraded"), report.verdict("Bootstrapped")],
            ["Unknown/Deleting", "True/Complete"]
        );
        assert!(fleet.events().await.iter().all(|event| event["type"] == "Normal"));

        fleet.api.delete(&report_path(REPORT));
        pass(5).await;
        assert_eq!(operator.series("bootwatch_report_info", &[]), [0.; 0]);
        assert_eq!(operator.series("bootwatch_bootstraps_total", &["Complete"]), [1.]);
        assert_eq!(operator.series("bootwatch_bootstrap_total_seconds_count", &[]), [1.]);
    }
}

#[tokio::test(start_paused = true)]
async fn discovery_only_creates_and_honours_an_opt_out() {
    let fleet = Fleet::new();
    let kamaji = json!({"spec": {"controlPlaneRef": {"kind": "KamajiControlPlane", "name": "plane"}}});
    for object in [
        objects::report("from-git", json!({"kubeconfigSecretRef": {"name": "authored-kubeconfig"}})),
        cluster("v1beta2", "authored", json!({})),
        cluster("v1beta2", "edited", json!({})),
        cluster("v1beta2", "moving", json!({"spec": {"paused": true}})),
        cluster("v1beta2", "private", json!({"metadata": {"labels": {"bootwatch.dev/discover": "false"}}})),
        cluster("v1beta2", "tenant", kamaji),
    ] {
        fleet.api.create(object);
    }
    for _restart in 0..2 {
        let operator = fleet.start_with(|settings| settings.self_report = Some("home".into()));
        pass(5).await;
        operator.stop().await;
        fleet.api.patch(&report_path("edited"), json!({"spec": {"deadline": "2h"}}));
    }
    assert_eq!(
        (reports(&fleet), fleet.api.requests("POST /bootstrapreports").len()),
        (["edited", "from-git", "home", "tenant"].map(Value::from).into(), 3)
    );
    let location = &fleet.api.get(&report_path("tenant")).unwrap()["spec"]["apiServer"];
    assert_eq!(*location, json!({"hosted": true, "selector": "kamaji.clastix.io/name=plane"}));
}

#[tokio::test(start_paused = true)]
async fn a_report_that_cannot_be_created_is_counted_explained_and_tried_again() {
    let fleet = Fleet::new();
    fleet.api.fail_times(1, "POST /bootstrapreports", Fault::Status(422));
    fleet.api.create(cluster("v1beta2", REPORT, json!({})));
    let operator = fleet.start();
    fleet.reaches(20, "Observed", "False/WaitingForControlPlane").await;
    assert_eq!(operator.series("bootwatch_discovery_errors_total", &[]), [1.]);
    assert!(fleet.log().contains("--report-defaults"));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_never_gets_a_control_plane_costs_two_requests_a_minute_after_its_deadline() {
    for has_secret in [false, true] {
        let fleet = Fleet::new();
        fleet.api.create(cluster("v1beta2", REPORT, json!({})));
        if has_secret {
            add_kubeconfig(&fleet);
        }
        let _operator = fleet.start();
        fleet.reaches(1810, "Bootstrapped", "False/DeadlineExceeded").await;
        pass(60).await;
        fleet.api.forget_requests();
        pass(600).await;
        let requests = fleet.api.requests(REPORT);
        assert!((1..=20).contains(&requests.len()), "{} requests", requests.len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_goes_silent_is_replaced_within_a_minute_and_counted() {
    let fleet = Fleet::new();
    let operator = fleet.start();
    pass(600).await;
    assert_eq!(operator.series("bootwatch_watch_errors_total", &[]), [0.]);
    for round in 1..=3 {
        let (name, made) = (format!("cluster-{round}"), format!("made-{round}"));
        fleet.api.silence_watches();
        fleet.api.create(cluster("v1beta2", &name, json!({})));
        fleet.api.create(objects::report(&made, json!({"suspend": true})));
        pass(59).await;
        assert!(reports(&fleet).contains(&name.into()) && fleet.report(&made).verdict("Observed") == "False/Suspended");
        assert_eq!(operator.series("bootwatch_watch_errors_total", &[]), [f64::from(2 * round)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_report_that_moves_to_another_release_is_counted_once() {
    let fleet = Fleet::new();
    let workload = Cluster::new(fleet.clock, 1);
    fleet.add(REPORT, &workload, json!({}));
    let releases =
        ["shard!=b", "shard=b"].map(|it| fleet.start_with(|settings| settings.selector = it.parse().unwrap()));
    let of_both = |name, labels: &[&str]| releases.each_ref().map(|release| release.series(name, labels));
    fleet.reaches(10, "Bootstrapped", "False").await;
    fleet.api.patch(&report_path(REPORT), json!({"metadata": {"labels": {"shard": "b"}}}));
    pass(30).await;
    assert_eq!(of_both("bootwatch_report_info", &[]), [vec![], vec![1.]]);
    assert_eq!(of_both("bootwatch_bootstraps_total", &["Abandoned"]), [[0.], [0.]]);
    fleet.api.delete(&report_path(REPORT));
    pass(30).await;
    assert_eq!(of_both("bootwatch_bootstraps_total", &["Abandoned"]), [[0.], [1.]]);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_with_a_huge_variable_keeps_no_other_from_being_discovered() {
    let fleet = Fleet::new();
    let variables = json!([{"name": "huge", "value": vec![json!([]); 120_000]}]);
    fleet.api.create(cluster("v1beta2", "huge", json!({"spec": {"topology": {"variables": variables}}})));
    fleet.api.create(cluster("v1beta2", "plain", json!({})));
    let _operator = fleet.start();
    pass(5).await;
    assert_eq!(reports(&fleet), ["huge", "plain"]);
}
