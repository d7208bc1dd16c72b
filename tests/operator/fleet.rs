//! Many clusters, some of them hostile.

use bootwatch::api::{Duration, limits};
use bootwatch_lab::{lines, objects, webhooks};
use serde_json::json;

use crate::mock::{Cluster, Fault, Fleet, HOOK, REPORT, pass};

#[tokio::test(start_paused = true)]
async fn clusters_that_are_unreachable_hang_or_never_end_delay_no_other() {
    let fleet = Fleet::new();
    let bad = [
        (Fault::REFUSED, 1, "refused"),
        (Fault::Hanging, 20, "no answer in time"),
        (Fault::Endless("{\"a\":\""), 1, "larger than any real one"),
    ];
    for (kind, (fault, count, _)) in bad.iter().enumerate() {
        for index in 0..*count {
            let cluster = Cluster::old(fleet.clock, 1);
            cluster.api.fail("/", *fault);
            fleet.add(&format!("bad-{kind}-{index}"), &cluster, json!({}));
        }
    }
    let good = Cluster::old(fleet.clock, 1);
    good.add_webhook(HOOK, webhooks::url(1));
    good.fail_call(HOOK, "EOF");
    fleet.add(REPORT, &good, json!({}));
    let _operator = fleet.start();
    fleet.reaches(2, "WebhookFailingClosed", "True").await;
    for (kind, (.., why)) in bad.iter().enumerate() {
        let report = fleet.report_reaches(&format!("bad-{kind}-0"), 15, "Observed", "False/Unreachable").await;
        report.assert_says("Observed", why);
    }
}

#[tokio::test(start_paused = true)]
async fn slow_first_looks_do_not_pile_up_and_silent_clusters_give_way_sooner() {
    for (hanging, seconds, expected) in [("/version", 4, 64), ("/version", 7, 128), ("/", 4, 200)] {
        let fleet = Fleet::new();
        let clusters: Vec<Cluster> = (0..200).map(|_| Cluster::old(fleet.clock, 1)).collect();
        for (index, cluster) in clusters.iter().enumerate() {
            cluster.api.fail(hanging, Fault::Hanging);
            fleet.add(&format!("cluster-{index}"), cluster, json!({}));
        }
        let _operator = fleet.start();
        pass(seconds).await;
        assert_eq!(clusters.iter().filter(|cluster| !cluster.api.requests("/").is_empty()).count(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn quick_first_looks_give_way_at_once_and_are_written_only_when_done() {
    let fleet = Fleet::new();
    for index in 0..200 {
        let cluster = Cluster::old(fleet.clock, 1);
        cluster.api.fail("/version", Fault::Slow(1));
        fleet.add(&format!("cluster-{index:03}"), &cluster, json!({}));
    }
    let _operator = fleet.start();
    fleet.report_reaches("cluster-199", 5, "Observed", "True").await;
    assert_eq!(fleet.api.requests("cluster-199/status").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_has_queued_stores_the_latest_findings() {
    let fleet = Fleet::new();
    let clusters: Vec<Cluster> = (0..9).map(|_| Cluster::old(fleet.clock, 1)).collect();
    for (index, cluster) in clusters.iter().enumerate() {
        cluster.add_webhook(HOOK, webhooks::url(1));
        fleet.add(&format!("cluster-{index}"), cluster, json!({}));
    }
    fleet.api.fail("/status", Fault::Slow(4));
    let _operator = fleet.start();
    pass(2).await;
    assert_eq!(fleet.api.requests("/status").len(), 8);
    clusters[8].fail_call(HOOK, "EOF");
    let first = fleet.report_reaches("cluster-8", 8, "Observed", "True").await;
    assert_eq!(first.webhook(HOOK)["failedClosed"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_names_leaves_the_report_and_its_events_bounded() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    cluster.api.fail("webhookconfigurations", Fault::Status(403));
    let log = &cluster.logs[0];
    (0..5000).for_each(|name| log.write(lines::failure(log.now(), &format!("{name:0200}.example.com"), true)));
    pass(10).await;
    let report = fleet.report(REPORT);
    let webhooks = report["webhooks"].as_array().unwrap();
    assert_eq!(webhooks.iter().map(|it| it["failedClosed"].as_u64().unwrap()).sum::<u64>(), 5000);
    assert!(webhooks.len() <= limits::WEBHOOKS + 1 && report["dropped"]["unnamedFailures"].is_u64());
    assert!((40..=41).contains(&fleet.events().await.len()));
}

#[tokio::test(start_paused = true)]
async fn old_healthy_clusters_raise_nothing_and_replay_no_event() {
    let fleet = Fleet::new();
    let cluster = Cluster::old(fleet.clock, 2);
    cluster.add_webhook(HOOK, webhooks::url(1));
    let [boot, blip] = [900, 3].map(|hours| (fleet.clock.now() - Duration::HOUR.times(hours)).timestamp());
    for log in &cluster.logs {
        log.write_at(boot, lines::start(boot));
        log.write_at(blip, lines::failure(blip, HOOK, true));
        log.write_at(blip, lines::slow_read(blip).join("\n").replace("501ms", "9000ms"));
    }
    fleet.add(REPORT, &cluster, json!({}));
    let operator = fleet.start();
    pass(600).await;
    let report = fleet.report(REPORT);
    assert_eq!([&report["summary"]["faults"], &report.webhook(HOOK)["failedClosed"]], [&json!(null), &json!(2)]);
    assert_eq!(fleet.event_reasons().await, [""; 0]);
    assert_eq!(operator.series("bootwatch_bootstraps_total", &[]), [0.; 3]);
}

#[tokio::test(start_paused = true)]
async fn releases_split_a_fleet_by_label_or_namespace() {
    let fleet = Fleet::new();
    let paths =
        ["a", "b", "c", "apart/alone"].map(|name| fleet.api.create(objects::report(name, json!({"suspend": true}))));
    let releases =
        [("shard=a", None), ("shard!=a", Some("default")), ("", Some("apart"))].map(|(selector, namespace)| {
            fleet.start_with(|settings| {
                settings.selector = selector.parse().unwrap();
                settings.namespaces = namespace.into_iter().map(String::from).collect();
            })
        });
    for (path, counts) in paths.iter().zip([[1, 2, 1], [2, 1, 1]]) {
        fleet.api.patch(path, json!({"metadata": {"labels": {"shard": "a"}}}));
        pass(5).await;
        assert_eq!(releases.each_ref().map(|release| release.series("bootwatch_report_info", &[]).len()), counts);
    }
}

#[tokio::test(start_paused = true)]
async fn each_request_and_decision_is_logged_at_debug_level_and_requests_are_counted() {
    let (fleet, cluster, operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    cluster.api.fail_times(1, "/metrics", Fault::Status(403));
    pass(400).await;
    let log = fleet.log();
    for words in ["GET /api/v1/namespaces/kube-system/pods", "starting task=Scrape", "writing change=Judgement"] {
        let is_told = |line: &str| line.contains("DEBUG") && line.contains("default/workload") && line.contains(words);
        assert!(log.lines().any(is_told), "{words} is not in:\n{log}");
    }
    for (label, api) in [("cluster=\"watched\"", &cluster.api), ("cluster=\"management\"", &fleet.api)] {
        let counted: f64 = operator.series("bootwatch_requests_total", &[label]).iter().sum();
        assert_eq!(counted, api.requests("/").len() as f64, "{label}");
    }
    assert_eq!(operator.series("bootwatch_requests_total", &["watched", "denied"]), [1.]);
}
