//! Finding the pods, and reading each line of their logs once.

use bootwatch_lab::pod_log::{Mode, Upset};
use bootwatch_lab::{lines, objects, webhooks};
use serde_json::json;

use crate::mock::{Cluster, Fault, Fleet, HOOK, REPORT, Report, Running, pass};

/// Nothing but its log shows a failure.
async fn watching(replicas: usize) -> (Fleet, Cluster, Running) {
    let (fleet, cluster, operator) = Fleet::watching(|clock| Cluster::old(clock, replicas), json!({})).await;
    cluster.add_webhook(HOOK, webhooks::url(1));
    (fleet, cluster, operator)
}

fn write_failures(cluster: &Cluster, count: usize) {
    let log = &cluster.logs[0];
    (0..count).for_each(|_| log.write(lines::failure(log.now(), HOOK, true)));
}

fn rejected(count: u64) -> impl Fn(&Report) -> bool {
    move |report| report.webhook(HOOK)["failedClosed"] == count
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_upset_in_any_way_neither_doubles_nor_loses_a_line() {
    let (fleet, cluster, _operator) = watching(1).await;
    let upsets = [Upset::End, Upset::Break, Upset::EndMidLine, Upset::Stall, Upset::Repeat];
    for (round, upset) in (1..).zip(upsets) {
        cluster.logs[0].upset(upset);
        for _ in 0..10 {
            write_failures(&cluster, 1);
            pass(1).await;
        }
        fleet.until(90, rejected(10 * round)).await;
    }
    pass(120).await;
    assert!(rejected(50)(&fleet.report(REPORT)) && fleet.report(REPORT)["gaps"].is_null());
}

#[tokio::test(start_paused = true)]
async fn replies_that_are_cut_short_again_and_again_neither_double_nor_lose_a_line() {
    let (fleet, cluster, _operator) = watching(1).await;
    let log = &cluster.logs[0];
    write_failures(&cluster, 3000);
    fleet.until(30, rejected(3000)).await;
    for restart in [false, true] {
        log.set_mode(Mode::Truncating);
        log.upset(Upset::End);
        if restart {
            write_failures(&cluster, 1);
            log.next_container(false);
            log.write(lines::start(log.now()));
        }
        pass(40).await;
    }
    log.set_mode(Mode::Serving);
    write_failures(&cluster, 1);
    pass(60).await;
    let report = fleet.report(REPORT);
    assert_eq!((&report.webhook(HOOK)["failedClosed"], &report["gaps"]), (&json!(3002), &json!(null)));
}

#[tokio::test(start_paused = true)]
async fn a_new_container_whose_start_was_rotated_away_is_a_gap() {
    let (fleet, cluster, _operator) = watching(1).await;
    let log = &cluster.logs[0];
    log.set_mode(Mode::Status(500));
    log.upset(Upset::End);
    log.next_container(false);
    log.write(lines::start(log.now()));
    log.rotate();
    write_failures(&cluster, 1);
    log.set_mode(Mode::Serving);
    let report = fleet.until(30, rejected(1)).await;
    assert_eq!(report["gaps"], json!([{"pod": "kube-apiserver-0", "after": cluster.born}]));
}

#[tokio::test(start_paused = true)]
async fn one_unreadable_replica_of_three_is_partial() {
    let (fleet, cluster, _operator) = watching(3).await;
    cluster.logs[1].set_mode(Mode::Status(500));
    cluster.logs[1].upset(Upset::End);
    fleet.reaches(30, "Observed", "True/Partial").await.assert_says("Observed", "kube-apiserver-1");
    cluster.logs[1].set_mode(Mode::Serving);
    fleet.reaches(30, "Observed", "True/Streaming").await;
}

#[tokio::test(start_paused = true)]
async fn pods_are_found_on_each_platform() {
    let (fleet, cluster, _operator) = watching(0).await;
    let reads = async |report: &str, pod: &str| {
        let has_pod = |report: &Report| report["apiServers"].to_string().contains(&format!("\"{pod}\""));
        fleet.report_where(report, 90, has_pod).await;
    };
    for (namespace, pod, labels) in [
        ("kube-system", "kubeadm", json!({"component": "kube-apiserver"})),
        ("kube-system", "kops", json!({"k8s-app": "kube-apiserver"})),
        ("openshift-kube-apiserver", "openshift", json!({"apiserver": "true"})),
    ] {
        let log = cluster.api.add_pod(&format!("{namespace}/{pod}"), labels, cluster.born);
        log.write(lines::start(log.now()));
        reads(REPORT, pod).await;
        cluster.api.delete(&format!("/api/v1/namespaces/{namespace}/pods/{pod}"));
    }
    for (name, labels) in [
        ("kamaji", json!({"kamaji.clastix.io/name": "tenant"})),
        ("hypershift", json!({"app": "kube-apiserver"})),
        ("gardener", json!({"app": "kubernetes", "role": "apiserver"})),
    ] {
        let kubeconfig = Fleet::kubeconfig(REPORT, "admin");
        fleet.api.create(objects::labelled_secret(&format!("{name}/tenant-admin-kubeconfig"), &kubeconfig));
        let log = fleet.api.add_pod(&format!("{name}/{name}"), labels, cluster.born);
        log.write(lines::start(log.now()));
        let spec = json!({"kubeconfigSecretRef": {"name": "tenant-admin-kubeconfig"}, "apiServer": {"hosted": true}});
        fleet.api.create(objects::report(&format!("{name}/hosted"), spec));
        reads(&format!("{name}/hosted"), name).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_that_is_slow_to_come_is_unknown_until_it_is_read() {
    for seconds in [6, 9] {
        let fleet = Fleet::new();
        let cluster = Cluster::old(fleet.clock, 1);
        cluster.add_webhook(HOOK, webhooks::url(1));
        write_failures(&cluster, 50);
        cluster.api.fail("/", Fault::Slow(seconds));
        fleet.add(REPORT, &cluster, json!({}));
        let _operator = fleet.start();
        let verdicts = fleet.verdicts_during(150, "WebhookFailingClosed").await;
        assert_eq!(verdicts, ["Unknown/NotObserved", "True/ConnectionClosed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn while_one_replicas_backlog_is_unread_a_fault_is_raised_and_none_is_ruled_out() {
    let fleet = Fleet::new();
    let cluster = Cluster::old(fleet.clock, 2);
    cluster.add_webhook(HOOK, webhooks::url(1));
    write_failures(&cluster, 1);
    cluster.api.fail("kube-apiserver-1/log", Fault::Slow(9));
    cluster.api.fail("/namespaces/kube-system", Fault::Slow(3));
    fleet.add(REPORT, &cluster, json!({}));
    let _operator = fleet.start();
    let report = fleet.reaches(35, "WebhookFailingClosed", "True").await;
    assert_eq!(
        [report.verdict("Observed"), report.verdict("WebhookFailingOpen")],
        ["True/Partial", "Unknown/NotObserved"]
    );
    fleet.reaches(60, "WebhookFailingOpen", "False/NoFailures").await;
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_that_refuses_kube_apiserver_is_named() {
    for code in [401, 403] {
        let (fleet, cluster, _operator) = watching(1).await;
        cluster.logs[0].set_mode(Mode::Status(code));
        cluster.logs[0].upset(Upset::End);
        let report = fleet.reaches(60, "Observed", "True/MetricsOnly").await;
        report.assert_says("Observed", "the kubelet refuses kube-apiserver's own client certificate");
    }
}

#[tokio::test(start_paused = true)]
async fn a_line_that_is_too_long_is_asked_for_ever_less_often() {
    let (fleet, cluster, _operator) = watching(1).await;
    cluster.api.fail("/log", Fault::Endless("2027-03-01T12:00:00.000000000Z "));
    cluster.logs[0].upset(Upset::End);
    fleet.reaches(60, "Observed", "True/MetricsOnly").await.assert_says("Observed", "larger than any real one");
    cluster.api.forget_requests();
    pass(240).await;
    assert!((1..=2).contains(&cluster.api.requests("/log").len()), "{:?}", cluster.api.requests("/log"));
}

#[tokio::test(start_paused = true)]
async fn a_stamp_that_no_clock_could_give_is_ignored_and_its_line_counts_once() {
    let (fleet, cluster, operator) = watching(1).await;
    let log = &cluster.logs[0];
    write_failures(&cluster, 1);
    let first = fleet.until(5, rejected(1)).await.webhook(HOOK)["firstFailure"].clone();
    pass(60).await;
    for stamp in
        ["-000001-01-01T00:00:00.000000000Z", "0000-01-01T00:00:00.000000000Z", "9999-12-30T00:00:00.000000000Z"]
    {
        log.write_stamped(stamp, lines::failure(log.now(), HOOK, true));
    }
    fleet.until(30, rejected(4)).await;
    operator.stop().await;
    let _operator = fleet.start();
    write_failures(&cluster, 1);
    pass(30).await;
    let report = fleet.report(REPORT);
    assert_eq!([&report.webhook(HOOK)["failedClosed"], &report.webhook(HOOK)["firstFailure"]], [&json!(5), &first]);
    assert!(report["gaps"].is_null());
}

#[tokio::test(start_paused = true)]
async fn a_live_failure_is_raised_whatever_the_nodes_clock_says() {
    for minutes in [-120, 120] {
        let (fleet, cluster, _operator) = watching(1).await;
        cluster.logs[0].set_skew(jiff::SignedDuration::from_mins(minutes));
        write_failures(&cluster, 1);
        fleet.reaches(15, "WebhookFailingClosed", "True").await;
        assert_eq!(fleet.event_reasons().await, ["WebhookFailingClosed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_whose_pod_could_not_be_listed_at_first_is_not_called_healthy_before_it_is_read() {
    for (times, expected) in [(1, &["True/Streaming"][..]), (4, &["True/MetricsOnly", "True/Streaming"])] {
        let fleet = Fleet::new();
        let cluster = Cluster::old(fleet.clock, 1);
        cluster.add_webhook(HOOK, webhooks::url(1));
        write_failures(&cluster, 50);
        cluster.api.fail_times(times, "/pods?", Fault::Status(503));
        cluster.api.fail("/log", Fault::Slow(2));
        fleet.add(REPORT, &cluster, json!({}));
        let _operator = fleet.start();
        let (mut observed, streaming) =
            tokio::join!(fleet.verdicts_during(60, "Observed"), fleet.reaches(60, "Observed", "True/Streaming"));
        observed.retain(|verdict| verdict != "Unknown/Connecting");
        assert_eq!(observed, expected);
        assert_eq!(streaming.verdict("WebhookFailingClosed"), "True/ConnectionClosed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_retry_after_is_told_of_and_loses_no_line() {
    let (fleet, cluster, _operator) = watching(1).await;
    cluster.api.fail_times(1, "/metrics", Fault::Throttled(300));
    fleet.reaches(450, "Observed", "False/Throttled").await;
    write_failures(&cluster, 3);
    fleet.until(10, |it| it.webhook(HOOK)["failedClosed"] == 3).await;
    fleet.reaches(360, "Observed", "True/Streaming").await;
}
