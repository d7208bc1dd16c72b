//! A timeline from objects: Nodes, expected add-ons and Services.

use bootwatch::api::Duration;
use bootwatch_lab::objects;
use serde_json::{Value, json};

use crate::mock::{Cluster, Fault, Fleet, REPORT, Report, pass};

const BOOTSTRAPPED: &str = "Bootstrapped";

async fn first_look(fleet: &Fleet, cluster: &Cluster) -> Report {
    fleet.add(REPORT, cluster, json!({}));
    let _operator = fleet.start();
    fleet.reaches(60, BOOTSTRAPPED, "True").await
}

#[tokio::test(start_paused = true)]
async fn a_late_node_completes_the_timeline_but_not_while_it_has_the_clouds_taint() {
    let spec = json!({"deadline": "5m", "expectedAddons": ["shop"]});
    let (fleet, cluster, operator) = Fleet::watching(|clock| Cluster::new(clock, 1), spec).await;
    let report = fleet.reaches(301, BOOTSTRAPPED, "False/DeadlineExceeded").await;
    report.assert_says(BOOTSTRAPPED, "cni plugin not initialized), and for the add-ons shop");
    let taint = json!({"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"});
    cluster.api.patch("/api/v1/nodes/node", json!({"spec": {"taints": [taint]}}));
    cluster.make_node_ready();
    cluster.api.create(objects::namespace("shop"));
    fleet.until(15, |it| it.message(BOOTSTRAPPED).ends_with("check the cloud controller manager).")).await;
    pass(100).await;
    cluster.api.patch("/api/v1/nodes/node", json!({"spec": {"taints": []}}));
    let ready_in = fleet.reaches(15, BOOTSTRAPPED, "True/Complete").await["readyIn"].as_str().unwrap().parse().unwrap();
    assert!((Duration::seconds(400)..Duration::seconds(430)).contains(&ready_in), "{ready_in}");
    assert_eq!(fleet.event_reasons().await.iter().filter(|reason| *reason == "DeadlineExceeded").count(), 1);
    assert_eq!(operator.series("bootwatch_bootstraps_total", &["DeadlineExceeded"]), [1.]);
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_expected_addon_is_seen_with_whatever_the_credential_may_do() {
    for denied in [&[][..], &["watch=true"], &["watch=true", "/namespaces?", "/services?"]] {
        let fleet = Fleet::new();
        let cluster = Cluster::new(fleet.clock, 0);
        denied.iter().for_each(|pattern| cluster.api.fail(pattern, Fault::Status(403)));
        fleet.add(REPORT, &cluster, json!({"expectedAddons": ["shop", "mesh/injector", "certs.example.com"]}));
        let _operator = fleet.start();
        pass(20).await;
        cluster.make_node_ready();
        fleet.reaches(30, BOOTSTRAPPED, "False/WaitingForAddons").await;
        cluster.create_at(21, objects::namespace("shop"));
        cluster.create_at(22, objects::service("mesh/injector"));
        cluster.create_at(
            23,
            objects::object("apiregistration.k8s.io/v1", "APIService", "v1.certs.example.com", json!({})),
        );
        assert_eq!(fleet.reaches(60, BOOTSTRAPPED, "True").await["readyIn"], "23s", "{denied:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_expected_addon_that_may_not_be_read_is_unknown_and_the_permission_is_named() {
    for (addon, paths, permission) in [
        ("shop", &["/namespaces?", "/namespaces/shop"][..], "get on namespaces"),
        ("shop/cart", &["/services?", "/services/cart"], "get on services"),
        ("shop.example.com", &["/apiservices"], "list on apiservices"),
    ] {
        let fleet = Fleet::new();
        let cluster = Cluster::new(fleet.clock, 1);
        paths.iter().for_each(|path| cluster.api.fail(path, Fault::Status(403)));
        cluster.make_node_ready();
        fleet.add(REPORT, &cluster, json!({"expectedAddons": [addon]}));
        let _operator = fleet.start();
        let verdicts = fleet.verdicts_during(2000, BOOTSTRAPPED).await;
        assert!(verdicts.iter().all(|verdict| verdict == "Unknown/NotObserved"), "{addon}: {verdicts:?}");
        fleet.report(REPORT).assert_says(BOOTSTRAPPED, permission);
    }
}

fn dns_pod(cluster: &Cluster, scheduled: i64, running: i64) -> Value {
    let container = json!({"name": "coredns", "state": {"running": {"startedAt": cluster.at(running)}}});
    let status = json!({"startTime": cluster.at(scheduled), "containerStatuses": [container]});
    let rest = json!({"metadata": {"labels": {"k8s-app": "kube-dns"}}, "status": status});
    objects::object("v1", "Pod", "kube-system/coredns", rest)
}

#[tokio::test(start_paused = true)]
async fn a_nodes_latest_turn_to_ready_is_not_taken_for_its_first() {
    // In seconds after the cluster's birth: when the Node last turned Ready, and when the DNS pod was created,
    // scheduled and started.
    for (node, dns, ready_in) in [
        (1192, Some((5, 80, 82)), json!("1m22s")),
        (1192, None, json!(null)),
        (1192, Some((1100, 1192, 1194)), json!(null)),
        (1192, Some((5, 1192, 1194)), json!("19m52s")),
        (80, None, json!("1m20s")),
    ] {
        let fleet = Fleet::new();
        let cluster = Cluster::bare(fleet.clock, Duration::minutes(21), 0);
        cluster.create_at(4, Cluster::node("node", true, cluster.at(node)));
        if let Some((created, scheduled, running)) = dns {
            cluster.create_at(created, dns_pod(&cluster, scheduled, running));
        }
        assert_eq!(first_look(&fleet, &cluster).await["readyIn"], ready_in, "{node} {dns:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn services_past_the_limit_are_all_counted_and_only_once() {
    let fleet = Fleet::new();
    let cluster = Cluster::bare(fleet.clock, Duration::minutes(5), 0);
    cluster.create_at(4, Cluster::node("node", true, cluster.at(30)));
    for index in 0..20_000 {
        cluster.create_at(10 + index % 200, objects::object("v1", "Service", &format!("a/s{index}"), json!({})));
    }
    first_look(&fleet, &cluster).await;
    let _restarted = fleet.start();
    pass(5).await;
    assert_eq!(fleet.report(REPORT)["dropped"]["addons"], 19_000);
}

#[tokio::test(start_paused = true)]
async fn a_years_old_cluster_is_bootstrapped_with_no_invented_time_and_no_event() {
    let fleet = Fleet::new();
    let cluster = Cluster::bare(fleet.clock, Duration::HOUR.times(30_000), 0);
    cluster.api.create(Cluster::node("node", true, fleet.clock.now()));
    let report = first_look(&fleet, &cluster).await;
    assert_eq!([&report["readyIn"], &report["total"]], [&json!(null); 2]);
    assert_eq!(fleet.event_reasons().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_missed_deadline_stands_while_the_list_of_addons_is_unanswered() {
    let spec = json!({"deadline": "1m", "expectedAddons": ["shop/cart"]});
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::new(clock, 1), spec).await;
    cluster.make_node_ready();
    fleet.reaches(70, BOOTSTRAPPED, "False/DeadlineExceeded").await;
    cluster.api.fail("/services?", Fault::Status(503));
    assert_eq!(fleet.verdicts_during(900, BOOTSTRAPPED).await, ["False/DeadlineExceeded"]);
}

#[tokio::test(start_paused = true)]
async fn milestones_that_were_throttled_are_asked_for_until_they_come() {
    let fleet = Fleet::new();
    let cluster = Cluster::old(fleet.clock, 1);
    cluster.api.fail_times(5, "serviceaccounts", Fault::Throttled(1));
    fleet.add(REPORT, &cluster, json!({}));
    let _operator = fleet.start();
    fleet.until(300, |it| it["timeline"]["closedAt"].is_string()).await;
}
