//! Statuses that another version wrote.

use bootwatch::api::{Duration, Time};
use bootwatch_lab::api::report_path;
use bootwatch_lab::{lines, objects, webhooks};
use serde_json::{Value, json};

use crate::mock::{Cluster, Fleet, REPORT, Report, pass};

const CLOSED_HOOK: &str = "validate.policy.example.com";
const FROM_0_1_0: &str = include_str!("../stored/0.1.0.json");

fn status_of(report: &str) -> Report {
    Report(serde_json::from_str::<Value>(report).unwrap()["status"].take())
}

/// The cluster of `tests/stored/0.1.0.json`, as it was when that was stored.
fn cluster_of(fleet: &Fleet, stored: &Report) -> Cluster {
    let born: Time = stored["timeline"]["bornAt"].as_str().unwrap().parse().unwrap();
    let mut cluster = Cluster::bare(fleet.clock, fleet.clock.now() - born, 0);
    cluster.api.patch("/api/v1/namespaces/kube-system", json!({"metadata": {"uid": stored["clusterId"]}}));
    cluster.api.count("process_start_time_seconds", (Duration::millis(130) - Duration::seconds(2)).as_seconds());
    let log = cluster.api.add_pod("kube-system/kube-apiserver-lab", json!({"component": "kube-apiserver"}), born);
    cluster.logs.push(log.clone());
    cluster.add_webhook(CLOSED_HOOK, webhooks::url(1));
    let age = (fleet.clock.now() - "2027-01-04T05:27:00Z".parse::<Time>().unwrap()).as_seconds() as i64;
    (0..4).for_each(|_| cluster.fail_call_ago(age, CLOSED_HOOK, "EOF"));
    log.write_stamped("2027-01-04T05:27:52.337833941Z", lines::chatter(log.now()));
    cluster
}

#[tokio::test(start_paused = true)]
async fn denials_that_0_1_0_did_not_count_are_no_recovery_and_its_counts_go_on() {
    carry_on(FROM_0_1_0, "2027-01-04T05:28:00Z").await;
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_of_version_2_is_carried_on_with_all_its_findings() {
    let stored = include_str!("../stored/checkpoint-2.json");
    let carried = carry_on(stored, "2027-01-04T05:29:40Z").await;
    for (name, finding) in status_of(stored).0.as_object().unwrap() {
        assert!(name == "checkpoint" || carried[name] == *finding, "{name}: {}", carried[name]);
    }
}

/// Checks that the outage and its count go on from `stored`, and returns the report as it was before a new failure.
async fn carry_on(stored: &str, time: &str) -> Report {
    let fleet = Fleet::at(time);
    let cluster = cluster_of(&fleet, &status_of(FROM_0_1_0));
    let denials =
        format!("apiserver_admission_webhook_rejection_count{{error_type=\"no_error\",name=\"{CLOSED_HOOK}\"}}");
    cluster.api.count(&denials, 9.);
    fleet.add(REPORT, &cluster, json!({}));
    fleet.api.patch(&report_path(REPORT), json!({"status": status_of(stored).0}));
    let _operator = fleet.start();
    pass(100).await;
    let carried = fleet.report(REPORT);
    assert_eq!(
        [&carried.webhook(CLOSED_HOOK)["state"], &carried.webhook(CLOSED_HOOK)["failedClosed"]],
        [&json!("Failing"), &json!(4)]
    );
    assert!(carried["checkpoint"].is_string() && carried["gaps"].is_null());
    cluster.fail_call(CLOSED_HOOK, "EOF");
    pass(60).await;
    assert_eq!(fleet.report(REPORT).webhook(CLOSED_HOOK)["failedClosed"], 5);
    carried
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_that_is_damaged_or_from_a_later_version_is_left_intact() {
    for (checkpoint, why) in [("3:AAAA", "from a later version"), ("2:AAAA", "damaged")] {
        let fleet = Fleet::new();
        let mut report = objects::report(REPORT, json!({}));
        report["status"] = json!({"checkpoint": checkpoint});
        fleet.api.create(report);
        let _operator = fleet.start();
        pass(60).await;
        assert!(fleet.events().await[0]["note"].as_str().unwrap().contains(why));
        assert_eq!(fleet.api.requests("PUT"), [""; 0]);
    }
}
