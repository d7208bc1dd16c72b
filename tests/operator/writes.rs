//! When a status is written, and what is told of it.

use bootwatch_lab::api::report_path;
use bootwatch_lab::{lines, objects, webhooks};
use serde_json::json;

use crate::mock::{Cluster, Fault, Fleet, HOOK, REPORT, Running, pass};

const CLOSED: &str = "WebhookFailingClosed";

async fn watching() -> (Fleet, Cluster, Running) {
    let (fleet, cluster, operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    cluster.add_webhook(HOOK, webhooks::service("shop/hook"));
    pass(10).await;
    (fleet, cluster, operator)
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_while_nothing_happens_even_in_an_outage() {
    let (fleet, cluster, _operator) = watching().await;
    cluster.fail_call(HOOK, "EOF");
    pass(200).await;
    fleet.api.forget_requests();
    for _ in 0..60 {
        cluster.log("a line of no interest");
        pass(60).await;
    }
    assert_eq!(fleet.api.requests("PUT"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_is_written_at_once_and_rising_counts_every_few_seconds() {
    let (fleet, cluster, _operator) = watching().await;
    let began = tokio::time::Instant::now();
    cluster.fail_call(HOOK, "EOF");
    fleet.reaches(1, CLOSED, "True").await;
    assert!(began.elapsed().as_millis() < 100, "{:?}", began.elapsed());
    fleet.api.forget_requests();
    for _ in 1..600 {
        cluster.fail_call(HOOK, "EOF");
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    assert!((12..=18).contains(&fleet.api.requests("PUT").len()), "{}", fleet.api.requests("PUT").len());
    fleet.until(6, |it| it.webhook(HOOK)["failedClosed"] == 600).await;
}

#[tokio::test(start_paused = true)]
async fn a_killed_operator_and_two_at_once_count_each_line_once_and_repeat_no_event() {
    let (fleet, cluster, operator) = watching().await;
    let (log, mut operators) = (&cluster.logs[0], vec![operator]);
    for line in 0..60 {
        log.write(lines::failure(log.now(), HOOK, true));
        match line % 10 {
            3 => operators.push(fleet.start()),
            7 => drop(operators.remove(0)),
            _ => {}
        }
        pass(1).await;
    }
    pass(30).await;
    assert_eq!(fleet.report(REPORT).webhook(HOOK)["failedClosed"], 60);
    assert_eq!(fleet.event_reasons().await, [CLOSED]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_was_stored_without_an_answer_is_told_of() {
    for unstored_before in [0, 1, 3] {
        let (fleet, cluster, _operator) = watching().await;
        fleet.api.fail_times(unstored_before, "PUT", Fault::Hanging);
        fleet.api.fail_times(1, "PUT", Fault::AnswerLost);
        for _ in 0..60 {
            cluster.fail_call(HOOK, "EOF");
            pass(1).await;
        }
        fleet.until(30, |it| it.webhook(HOOK)["failedClosed"] == 60).await;
        assert_eq!(fleet.event_reasons().await, [CLOSED], "after {unstored_before}");
    }
}

#[tokio::test(start_paused = true)]
async fn logs_are_read_while_the_management_cluster_hangs() {
    let (fleet, cluster, _operator) = watching().await;
    fleet.api.fail("/", Fault::Hanging);
    let log = &cluster.logs[0];
    for _ in 0..100 {
        log.write(lines::failure(log.now(), HOOK, true));
        pass(1).await;
        log.rotate();
    }
    fleet.api.mend();
    let report = fleet.until(30, |it| it.webhook(HOOK)["failedClosed"] == 100).await;
    assert!(report["gaps"].is_null());
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_status_is_reported_and_left_intact_and_stops_no_other() {
    let fleet = Fleet::new();
    let mut unreadable = objects::report("unreadable", json!({}));
    unreadable["status"] = json!({"readyIn": "three days"});
    let path = fleet.api.create(unreadable);
    let before = fleet.api.get(&path);
    fleet.add(REPORT, &Cluster::old(fleet.clock, 1), json!({}));
    let operator = fleet.start();
    fleet.reaches(10, "Observed", "True").await;
    assert_eq!(fleet.event_reasons().await, ["Unreadable"]);
    assert_eq!((operator.series("bootwatch_reports_unreadable", &[]), fleet.api.get(&path)), (vec![1.], before));
    fleet.api.patch(&path, json!({"status": null}));
    fleet.report_reaches("unreadable", 10, "Observed", "").await;
    pass(5).await;
    assert_eq!(operator.series("bootwatch_reports_unreadable", &[]), [0.]);
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_the_spec_is_answered_without_reading_the_cluster_again() {
    let (fleet, cluster, _operator) = watching().await;
    cluster.fail_call(HOOK, "EOF");
    fleet.reaches(1, CLOSED, "True").await;
    cluster.api.forget_requests();
    fleet.api.patch(&report_path(REPORT), json!({"spec": {"ignoreWebhooks": ["hook.*"]}}));
    assert_eq!(fleet.reaches(3, CLOSED, "False").await["observedGeneration"], 2);
    assert_eq!(cluster.api.requests("/log"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_fails_is_logged_in_true_words() {
    for (fault, words) in
        [(Fault::NamespaceTerminating, "namespace is being deleted"), (Fault::Status(500), "not tried again")]
    {
        let (fleet, cluster, _operator) = watching().await;
        fleet.api.fail("POST /events", fault);
        cluster.fail_call(HOOK, "EOF");
        pass(60).await;
        let log = fleet.log();
        assert!(log.contains(words) && !log.contains("grant") && !log.contains("will try again"), "{log}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_usual_report_is_short() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::new(clock, 1), json!({})).await;
    let log = &cluster.logs[0];
    cluster.log("quota admission added evaluator for: replicasets.apps");
    for service in ["kube-system/kube-dns", "certs/webhook", "ingress/controller"] {
        pass(20).await;
        log.write(lines::service(log.now(), service));
    }
    cluster.make_node_ready();
    fleet.reaches(5, "Bootstrapped", "True").await;
    let yaml = serde_yaml::to_string(&fleet.api.get(&report_path(REPORT))).unwrap();
    assert!(yaml.lines().count() < 150, "{} lines:\n{yaml}", yaml.lines().count());
}

#[tokio::test(start_paused = true)]
async fn a_write_that_keeps_being_refused_as_stale_is_backed_off_and_logged() {
    for code in [404, 409] {
        let (fleet, cluster, _operator) = watching().await;
        fleet.api.forget_requests();
        fleet.api.fail("PUT", Fault::Status(code));
        cluster.fail_call(HOOK, "EOF");
        pass(60).await;
        assert!(fleet.api.requests("PUT").len() < 15 && fleet.log().contains("cannot write the status"));
        fleet.api.mend();
        fleet.reaches(20, CLOSED, "True").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_for_clusters_or_events_holds_up_no_status() {
    for path in ["cluster.x-k8s.io", "/events"] {
        let (fleet, cluster, _operator) = watching().await;
        fleet.api.fail(path, Fault::Throttled(30));
        pass(60).await;
        for calls in 1..10 {
            cluster.fail_call(HOOK, "EOF");
            fleet.until(2, |it| it.webhook(HOOK)["failedClosed"] == calls).await;
            pass(7).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bootstrap_whose_write_was_stored_without_an_answer_is_counted_once() {
    let (fleet, cluster, operator) = Fleet::watching(|clock| Cluster::new(clock, 1), json!({})).await;
    pass(30).await;
    fleet.api.fail_times(1, "PUT", Fault::Hanging);
    fleet.api.fail_times(1, "PUT", Fault::AnswerLost);
    cluster.make_node_ready();
    pass(60).await;
    assert_eq!(operator.series("bootwatch_bootstraps_total", &["Complete"]), [1.]);
}
