//! What the cluster and its counters add to a webhook's failures.

use bootwatch_lab::pod_log::{Mode, Upset};
use bootwatch_lab::webhooks;
use serde_json::{Value, json};

use crate::mock::{Cluster, Fault, Fleet, HOOK, REPORT, Running, pass};

const CLOSED: &str = "WebhookFailingClosed";
const NO_SERVICE: &str = r#"service "hook" not found"#;

async fn watching(replicas: usize, spec: Value) -> (Fleet, Cluster, Running) {
    Fleet::watching(|clock| Cluster::old(clock, replicas), spec).await
}

/// The webhook's Service is missing, and the condition says so.
async fn outage() -> (Fleet, Cluster, Running) {
    let (fleet, cluster, operator) = watching(1, json!({})).await;
    cluster.add_webhook(HOOK, webhooks::service("shop/hook"));
    cluster.fail_call(HOOK, NO_SERVICE);
    fleet.reaches(1, CLOSED, "True/ServiceNotFound").await;
    (fleet, cluster, operator)
}

#[tokio::test(start_paused = true)]
async fn a_missing_backend_is_one_outage_until_it_comes_back() {
    let (fleet, cluster, _operator) = outage().await;
    assert_eq!(fleet.verdicts_during(7200, CLOSED).await, ["True/ServiceNotFound"]);
    cluster.add_backend("shop/hook", false);
    fleet.until(40, |it| it.message(CLOSED).contains("0 of 1 endpoints ready")).await;
    cluster.add_backend("shop/hook", true);
    fleet.reaches(40, CLOSED, "False/Recovered").await;
    assert_eq!(fleet.event_reasons().await, [CLOSED, "WebhookRecovered"]);
}

#[tokio::test(start_paused = true)]
async fn an_install_race_raises_nothing() {
    let (fleet, cluster, _operator) = watching(1, json!({})).await;
    cluster.api.create(webhooks::configuration(HOOK, webhooks::CLOSED, webhooks::service("shop/hook")));
    cluster.fail_call(HOOK, NO_SERVICE);
    assert_eq!(fleet.verdicts_during(100, CLOSED).await, ["False/NoFailures", "False/Installing"]);
    cluster.add_backend("shop/hook", true);
    assert_eq!(fleet.verdicts_during(600, CLOSED).await, ["False/Installing", "False/Recovered"]);
    assert_eq!(fleet.event_reasons().await, ["WebhookInstalling", "WebhookRecovered"]);
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_never_comes_is_failing_without_another_call_until_it_is_removed() {
    let (fleet, cluster, _operator) = watching(1, json!({})).await;
    let path = cluster.api.create(webhooks::configuration(HOOK, webhooks::CLOSED, webhooks::service("shop/hook")));
    cluster.fail_call(HOOK, NO_SERVICE);
    fleet.reaches(150, CLOSED, "True/ServiceNotFound").await;
    cluster.api.delete(&path);
    fleet.reaches(30, CLOSED, "False/Removed").await;
    assert_eq!(fleet.event_reasons().await, ["WebhookInstalling", CLOSED, "WebhookRemoved"]);
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_is_rarely_called_or_rarely_fails_is_one_outage() {
    for (between_calls, fails_every) in [(600, 1), (1, 20)] {
        let (fleet, cluster, _operator) = watching(1, json!({})).await;
        cluster.add_webhook(HOOK, webhooks::url(1));
        for call in 0..4 * fails_every {
            if call % fails_every == 0 {
                cluster.fail_call(HOOK, "EOF")
            } else {
                cluster.answer_call(HOOK)
            }
            pass(between_calls).await;
        }
        assert_eq!(fleet.report(REPORT).webhook(HOOK)["failedClosed"], 4);
        assert_eq!(fleet.event_reasons().await, [CLOSED]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_is_enough_where_nothing_else_may_be_read() {
    let (fleet, cluster, _operator) = watching(1, json!({})).await;
    ["/metrics", "webhookconfigurations"].iter().for_each(|path| cluster.api.fail(path, Fault::Status(403)));
    cluster.fail_call(HOOK, "EOF");
    assert_eq!(fleet.verdicts_during(310, CLOSED).await, ["False/NoFailures", "True/ConnectionClosed", "False/Quiet"]);
}

#[tokio::test(start_paused = true)]
async fn an_old_failure_whose_service_is_still_missing_is_an_outage_though_the_first_question_fails() {
    for (fault, times) in [(Fault::Status(503), 1), (Fault::Status(403), 1), (Fault::Hanging, 3)] {
        let fleet = Fleet::new();
        let cluster = Cluster::old(fleet.clock, 1);
        cluster.add_webhook(HOOK, webhooks::service("shop/hook"));
        cluster.fail_call_ago(600, HOOK, NO_SERVICE);
        cluster.api.fail_times(times, "webhookconfigurations", fault);
        fleet.add(REPORT, &cluster, json!({}));
        let _operator = fleet.start();
        let mut verdicts = fleet.verdicts_during(300, CLOSED).await;
        verdicts.retain(|verdict| !verdict.starts_with("Unknown"));
        assert_eq!(verdicts, ["True/ServiceNotFound"], "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_no_evidence_and_ends_no_outage() {
    for (path, times) in [("services/hook", 1), ("services/hook", 99), ("webhookconfigurations", 99), ("/", 5)] {
        let (fleet, cluster, _operator) = outage().await;
        pass(7200).await;
        cluster.api.fail_times(times, path, Fault::Status(403));
        assert_eq!(fleet.verdicts_during(600, CLOSED).await, ["True/ServiceNotFound"], "{path}");
        assert_eq!(fleet.event_reasons().await, [CLOSED]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_is_in_no_list_and_keeps_failing_is_failing() {
    let (fleet, cluster, _operator) = watching(1, json!({})).await;
    for call in 0..30 {
        cluster.fail_call(HOOK, "EOF");
        pass(5).await;
        let report = fleet.report(REPORT);
        assert_eq!(report.verdict(CLOSED), if call == 0 { "Unknown/NotObserved" } else { "True/ConnectionClosed" });
    }
    fleet.report(REPORT).assert_says(CLOSED, "static manifest");
    assert_eq!(fleet.event_reasons().await, [CLOSED]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_under_way_when_its_webhook_was_removed_does_not_bring_it_back() {
    let (fleet, cluster, _operator) = watching(1, json!({})).await;
    let path = cluster.add_webhook(HOOK, webhooks::url(1));
    cluster.fail_call(HOOK, "context deadline exceeded");
    fleet.reaches(1, CLOSED, "True").await;
    cluster.api.delete(&path);
    fleet.reaches(10, CLOSED, "False/Removed").await;
    pass(9).await;
    cluster.fail_call(HOOK, "context deadline exceeded");
    assert_eq!(fleet.verdicts_during(600, CLOSED).await, ["False/Removed"]);
    assert_eq!(fleet.report(REPORT).webhook(HOOK)["failedClosed"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_denial_is_an_answer_in_the_log_and_in_the_counters() {
    for replicas in [1, 0] {
        let (fleet, cluster, _operator) = watching(replicas, json!({})).await;
        cluster.add_webhook(HOOK, webhooks::url(1));
        cluster.fail_call(HOOK, "EOF");
        fleet.reaches(40, CLOSED, "True").await;
        if replicas > 0 {
            cluster.api.fail("/metrics", Fault::Status(403));
        }
        pass(40).await;
        cluster.deny_call(HOOK);
        fleet.reaches(40, CLOSED, "False/Recovered").await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_condition_gives_each_cause_its_count_and_each_hint_its_webhook() {
    let (fleet, cluster, _operator) = outage().await;
    cluster.add_webhook("other.example.com", webhooks::url(1));
    pass(1).await;
    for error in [["connection refused"; 5].as_slice(), &["context deadline exceeded"; 2]].concat() {
        cluster.fail_call("other.example.com", error);
    }
    let report = fleet.until(10, |it| it.webhook("other.example.com")["failedClosed"] == 7).await;
    report.assert_says(CLOSED, "other.example.com (7 failed calls: 5 ConnectionRefused, 2 Timeout)");
    report.assert_says(CLOSED, "hook.example.com: Service shop/hook does not exist.");
    report.assert_says(CLOSED, "other.example.com: The backend does not answer in time.");
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_lasts_through_an_outage_of_the_api_does_not_flap_and_its_clock_stops() {
    let (fleet, cluster, operator) = outage().await;
    let raised = fleet.report(REPORT);
    pass(30).await;
    cluster.go_down();
    fleet.reaches(30, "Observed", "False/Unreachable").await;
    let known = operator.series("bootwatch_webhook_outage_seconds", &[]);
    pass(600).await;
    assert!(known[0] >= 30. && operator.series("bootwatch_webhook_outage_seconds", &[]) == known);
    cluster.api.mend();
    assert_eq!(fleet.reaches(30, "Observed", "True").await.condition(CLOSED), raised.condition(CLOSED));
}

#[tokio::test(start_paused = true)]
async fn a_later_failure_disproves_a_removal_but_not_hours_later_when_it_may_have_been_installed_again() {
    for (seconds_later, verdict) in [(120, "True/ConnectionClosed"), (7200, "False/Removed")] {
        let (fleet, cluster, _operator) = watching(1, json!({})).await;
        cluster.fail_call(HOOK, "EOF");
        fleet.reaches(35, CLOSED, "False/Removed").await;
        pass(seconds_later).await;
        cluster.fail_call(HOOK, "EOF");
        pass(40).await;
        assert_eq!(fleet.report(REPORT).verdict(CLOSED), verdict);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_time_out_after_an_uninstall_are_no_static_webhook_unless_they_go_on() {
    for (calls, last) in [(6, "False/Removed"), (12, "True/Timeout")] {
        let (fleet, cluster, _operator) = watching(1, json!({})).await;
        let call = async {
            for _ in 0..calls {
                cluster.fail_call(HOOK, "context deadline exceeded");
                pass(5).await;
            }
        };
        let (verdicts, ()) = tokio::join!(fleet.verdicts_during(70, CLOSED), call);
        assert_eq!(verdicts, ["False/NoFailures", "Unknown/NotObserved", last]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_warning_that_was_sent_before_the_cluster_answered_is_followed_by_its_end() {
    let (fleet, cluster, _operator) = watching(1, json!({})).await;
    cluster.api.fail_times(1, "webhookconfigurations", Fault::Slow(5));
    cluster.fail_call(HOOK, "EOF");
    let verdicts = fleet.verdicts_during(60, CLOSED).await;
    assert_eq!(verdicts, ["False/NoFailures", "True/ConnectionClosed", "False/Removed"]);
    assert_eq!(fleet.event_reasons().await, [CLOSED, "WebhookRemoved"]);
}

#[tokio::test(start_paused = true)]
async fn a_recovery_is_seen_while_retries_of_logs_use_up_the_clusters_budget() {
    let (fleet, cluster, _operator) = watching(12, json!({})).await;
    cluster.add_webhook(HOOK, webhooks::service("shop/hook"));
    cluster.fail_call(HOOK, NO_SERVICE);
    fleet.reaches(1, CLOSED, "True/ServiceNotFound").await;
    cluster.api.fail("/metrics", Fault::Status(403));
    for log in &cluster.logs[1..] {
        log.set_mode(Mode::Status(500));
        log.upset(Upset::End);
    }
    pass(300).await;
    cluster.add_backend("shop/hook", true);
    fleet.reaches(240, CLOSED, "False/Recovered").await;
}
