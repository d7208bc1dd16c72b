//! What a watched cluster is asked, against the table in `docs/performance.md`.

use bootwatch::api::{Duration, Time};
use bootwatch::cluster::Clock;
use bootwatch_lab::{objects, webhooks};
use serde_json::{Value, json};

use crate::mock::{Cluster, Fault, Fleet, REPORT, Running, pass};

const CALM: usize = 15;
const BOOTSTRAPPING: usize = 60;
const SPARING: usize = 20;

fn start(cluster: impl FnOnce(Clock) -> Cluster, spec: Value) -> (Fleet, Cluster, Running) {
    let fleet = Fleet::new();
    let cluster = cluster(fleet.clock);
    fleet.add(REPORT, &cluster, spec);
    let operator = fleet.start();
    (fleet, cluster, operator)
}

async fn assert_each_minute_has_at_most(most: usize, minutes: usize, cluster: &Cluster) {
    for minute in 0..minutes {
        cluster.api.forget_requests();
        pass(60).await;
        let requests = cluster.api.requests("/");
        assert!((1..=most).contains(&requests.len()), "{} in minute {minute}: {requests:#?}", requests.len());
    }
}

/// As many as a spec may have, of all three kinds.
fn expected_addons() -> Vec<String> {
    let name = |index: usize| [format!("a{index}"), format!("a{index}/b"), format!("a{index}.example.com")];
    (0..64).map(|index| name(index)[index % 3].clone()).collect()
}

/// A real Node's images and annotations come to about this.
fn heavy_node(index: usize, ready: bool, since: Time) -> Value {
    let mut node = Cluster::node(&format!("node-{index}"), ready, since);
    node["metadata"]["annotations"] = json!({"padding": "a".repeat(12_000)});
    node
}

#[tokio::test(start_paused = true)]
async fn a_calm_cluster() {
    for replicas in [3, 0] {
        let (_fleet, cluster, _operator) = start(|clock| Cluster::old(clock, replicas), json!({}));
        pass(60).await;
        assert_each_minute_has_at_most(CALM, 20, &cluster).await;
    }
}

/// Follows keep their connections, so a short request that came after them would cost a TLS handshake of its own.
#[tokio::test(start_paused = true)]
async fn a_first_look_makes_its_short_requests_before_it_opens_any_log() {
    let (_fleet, cluster, _operator) = start(|clock| Cluster::old(clock, 3), json!({}));
    pass(5).await;
    let requests = cluster.api.requests("/");
    for (request, wanted) in requests[..4].iter().zip(["/namespaces/kube-system", "/version", "/pods?", "/log?"]) {
        assert!(request.contains(wanted), "{requests:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_cluster_with_no_believable_milestone_is_calm_too() {
    let cluster = |clock: Clock| {
        let cluster = Cluster::bare(clock, Duration::HOUR.times(9000), 3);
        cluster.api.create(objects::service("default/kubernetes"));
        cluster.api.create(Cluster::node("node", true, clock.now()));
        cluster
    };
    let (_fleet, cluster, _operator) = start(cluster, json!({}));
    pass(60).await;
    assert_each_minute_has_at_most(CALM, 5, &cluster).await;
    cluster.api.forget_requests();
    pass(600).await;
    assert_eq!([cluster.api.requests("services"), cluster.api.requests("serviceaccounts")], [[""; 0]; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_bootstrap_however_many_addons_are_expected_and_then_stuck_past_its_deadline() {
    // The last is the reader of 0.1.0.
    for (replicas, denied) in [(3, &[][..]), (0, &[]), (1, &["watch=true", "/namespaces?"])] {
        let spec = json!({"expectedAddons": expected_addons(), "deadline": "6m"});
        let (fleet, cluster, _operator) = start(|clock| Cluster::new(clock, replicas), spec);
        denied.iter().for_each(|pattern| cluster.api.fail(pattern, Fault::Status(403)));
        assert_each_minute_has_at_most(BOOTSTRAPPING, 2, &cluster).await;
        cluster.api.create(webhooks::configuration("a.example.com", webhooks::CLOSED, webhooks::service("a/a")));
        cluster.fail_call("a.example.com", "connection refused");
        assert_each_minute_has_at_most(BOOTSTRAPPING, 4, &cluster).await;
        fleet.reaches(5, "Bootstrapped", "False/DeadlineExceeded").await;
        assert_each_minute_has_at_most(SPARING, 10, &cluster).await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_the_first_list_bytes_follow_what_changed() {
    let (fleet, cluster, _operator) = start(|clock| Cluster::new(clock, 0), json!({}));
    for index in 0..1000 {
        cluster.api.create(heavy_node(index, false, cluster.born));
        cluster.api.create(objects::service(&format!("shop/service-{index}")));
    }
    let report = fleet.reaches(10, "Bootstrapped", "False/WaitingForNetwork").await;
    report.assert_says("Bootstrapped", "of 1001 Nodes");
    pass(5).await;
    cluster.api.forget_requests();
    cluster.api.create(heavy_node(1000, false, cluster.born));
    pass(300).await;
    assert!(cluster.api.bytes_sent() < 50_000, "{} bytes", cluster.api.bytes_sent());
    fleet.report(REPORT).assert_says("Bootstrapped", "of 1002 Nodes");
    cluster.make_node_ready();
    fleet.reaches(2, "Bootstrapped", "True").await;
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_denies_or_throttles() {
    for (path, fault) in [
        ("/log", Fault::Status(403)),
        ("/nodes", Fault::Status(403)),
        ("/pods", Fault::Status(403)),
        ("/", Fault::Status(403)),
        ("/", Fault::Status(401)),
        ("/", Fault::Throttled(1)),
        ("/log", Fault::Throttled(1)),
        ("/nodes", Fault::Throttled(1)),
    ] {
        let (_fleet, cluster, _operator) = start(|clock| Cluster::new(clock, 3), json!({}));
        cluster.api.fail(path, fault);
        assert_each_minute_has_at_most(BOOTSTRAPPING, 2, &cluster).await;
        assert_each_minute_has_at_most(SPARING, 10, &cluster).await;
    }
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 0), json!({})).await;
    cluster.api.forget_requests();
    cluster.api.fail_times(1, "/metrics", Fault::Throttled(120));
    while cluster.api.requests("/metrics").is_empty() {
        pass(1).await;
    }
    cluster.api.forget_requests();
    pass(118).await;
    assert_eq!(
        (cluster.api.requests("/"), fleet.report(REPORT).verdict("Observed")),
        (vec![], "False/Throttled".into())
    );
    fleet.reaches(70, "Observed", "True").await;
}

#[tokio::test(start_paused = true)]
async fn thirty_webhooks_that_begin_to_fail_at_once_or_one_by_one() {
    for seconds_apart in [0, 2] {
        let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 3), json!({})).await;
        pass(60).await;
        cluster.api.forget_requests();
        for index in 0..30 {
            let name = format!("hook-{index}.example.com");
            cluster.add_webhook(&name, webhooks::service(&format!("shop/hook-{index}")));
            cluster.add_backend(&format!("shop/hook-{index}"), false);
            cluster.fail_call(&name, "no endpoints available");
            pass(seconds_apart).await;
        }
        pass(60 - 30 * seconds_apart).await;
        assert!(cluster.api.requests("/").len() <= 120, "{} requests", cluster.api.requests("/").len());
        pass(60).await;
        let report = fleet.report(REPORT);
        assert_eq!(report["summary"]["webhooks"], "30 failing closed");
        assert!(report["webhooks"].as_array().unwrap().iter().all(|webhook| webhook["backend"]["endpoints"] == 1));
        cluster.api.forget_requests();
        pass(600).await;
        assert!(cluster.api.requests("/").len() <= 10 * 60, "{} requests", cluster.api.requests("/").len());
    }
}

#[tokio::test(start_paused = true)]
async fn routine_lists_are_served_from_the_watch_cache() {
    let (_fleet, cluster, _operator) = start(|clock| Cluster::new(clock, 1), json!({}));
    cluster.add_webhook("a.example.com", webhooks::service("a/a"));
    cluster.add_backend("a/a", false);
    cluster.fail_call("a.example.com", "EOF");
    pass(120).await;
    for list in ["/pods?", "/nodes?", "webhookconfigurations?", "/endpointslices?"] {
        let mut requests = cluster.api.requests(list);
        requests.retain(|request| !request.contains("watch=true"));
        assert!(!requests.is_empty() && requests.iter().all(|it| it.contains("resourceVersion=0")), "{requests:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn large_lists_are_paced_where_a_watch_is_denied_or_does_not_work() {
    for fault in [Fault::Status(403), Fault::Status(405), Fault::Status(503), Fault::Hanging] {
        let (fleet, cluster, _operator) = start(|clock| Cluster::new(clock, 0), json!({}));
        cluster.api.fail("/nodes? watch=true", fault);
        for index in 0..500 {
            cluster.api.create(heavy_node(index, false, cluster.born));
        }
        fleet.reaches(10, "Bootstrapped", "False/WaitingForNetwork").await;
        cluster.api.forget_requests();
        assert_eq!(fleet.verdicts_during(600, "Bootstrapped").await, ["False/WaitingForNetwork"], "{fault:?}");
        assert!(cluster.api.bytes_sent() < 10 * (2 << 20), "{fault:?}: {} bytes", cluster.api.bytes_sent());
        cluster.make_node_ready();
        fleet.reaches(200, "Bootstrapped", "True").await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_address_that_another_cluster_answered_at_once_and_that_then_hides_its_identity() {
    let (_fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 0), json!({})).await;
    cluster.api.forget_requests();
    cluster.api.patch("/api/v1/namespaces/kube-system", json!({"metadata": {"uid": "another"}}));
    while cluster.api.requests("/namespaces/kube-system").is_empty() {
        pass(1).await;
    }
    cluster.api.fail("/", Fault::Status(404));
    assert_each_minute_has_at_most(SPARING, 3, &cluster).await;
}
