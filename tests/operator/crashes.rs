//! Crashes, restarts, and times when the API was down.

use bootwatch::api::{Duration, Time};
use bootwatch_lab::lines;
use bootwatch_lab::pod_log::{Mode, PodLog};
use serde_json::{Value, json};

use crate::mock::{Cluster, Fault, Fleet, REPORT, Running, pass};

const CRASHING: &str = "APIServerCrashing";

async fn watching() -> (Fleet, Cluster, Running) {
    Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await
}

fn restart(log: &PodLog) {
    log.next_container(false);
    log.write(lines::start(log.now()));
}

/// The kubelet is backing off from a container that ran from `started` until now.
fn backing_off(cluster: &Cluster, started: Time, code: u8, restarts: u8) -> Value {
    let [started, finished] = [started, cluster.api.now()].map(|time| time.truncated(Duration::SECOND));
    let ended = json!({"exitCode": code, "reason": "Error", "startedAt": started, "finishedAt": finished});
    let waiting = json!({"reason": "CrashLoopBackOff"});
    json!({"restartCount": restarts, "state": {"waiting": waiting}, "lastState": {"terminated": ended}})
}

fn seconds_between(span: &Value) -> f64 {
    let [start, end] = ["startedAt", "endedAt"].map(|field| span[field].as_str().unwrap().parse::<Time>().unwrap());
    (end - start).as_seconds()
}

#[tokio::test(start_paused = true)]
async fn a_joining_replica_that_gives_up_on_etcd_once_is_no_crash_anywhere() {
    let (fleet, mut cluster, _operator) = watching().await;
    let log = cluster.add_replica();
    let write = |message| log.write(lines::klog('I', log.now(), "server.go:1", message));
    write("Version: v1.34.3");
    pass(20).await;
    write("Error creating leases: error creating storage factory: context deadline exceeded");
    pass(1).await;
    restart(&log);
    assert_eq!(fleet.verdicts_during(120, CRASHING).await, ["False/NoFailures"]);
    // It stays excused when the replica that it joined leaves, as in an upgrade.
    cluster.logs[0].write(lines::shutdown(log.now()));
    assert_eq!(fleet.verdicts_during(60, CRASHING).await, ["False/NoFailures"]);
    assert_eq!(fleet.event_reasons().await, [""; 0]);
    let exit = &fleet.report(REPORT)["apiServers"][1]["exit"];
    assert_eq!([&exit["reason"], &exit["expected"]], [&json!("EtcdUnavailable"), &json!(true)]);
}

#[tokio::test(start_paused = true)]
async fn a_kill_after_clean_restarts_gets_only_its_own_event() {
    for clean_restarts in [1, 2] {
        let (fleet, cluster, _operator) = watching().await;
        let (log, mut started) = (&cluster.logs[0], cluster.born);
        for restarts in 1..=clean_restarts {
            log.write(lines::shutdown(log.now()));
            // A pod's status lags behind its log.
            cluster.set_container_status(0, backing_off(&cluster, started, 0, restarts));
            pass(1).await;
            started = cluster.api.now();
            restart(log);
            pass(30).await;
        }
        let killed = backing_off(&cluster, started, 137, clean_restarts);
        restart(log);
        pass(20).await;
        cluster.set_container_status(0, killed);
        fleet.reaches(30, CRASHING, "True/Killed").await;
        assert_eq!(fleet.event_reasons().await, ["APIServerCrashed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_loop_that_no_log_is_left_of_is_an_outage_with_an_unseen_cause() {
    let (fleet, cluster, operator) = watching().await;
    let log = &cluster.logs[0];
    log.write(lines::shutdown(log.now()));
    pass(1).await;
    cluster.go_down();
    pass(60).await;
    assert!(fleet.report(REPORT)["outages"][0]["startedAt"].is_string());
    drop(operator);
    let _operator = fleet.start();
    pass(60).await;
    log.next_container(true);
    log.write(lines::start(log.now()));
    cluster.api.mend();
    let report = fleet.reaches(30, "Observed", "True").await;
    let [outage] = report["outages"].as_array().unwrap().as_slice() else { panic!("{}", report["outages"]) };
    assert!((118.0..145.0).contains(&seconds_between(outage)) && outage["cause"] == "Unseen", "{outage}");
    assert_eq!(report.verdict(CRASHING), "Unknown/NotLogged");
    fleet.reaches(310, CRASHING, "False/Quiet").await.assert_says(CRASHING, "did not answer");
}

#[tokio::test(start_paused = true)]
async fn an_outage_has_the_cause_that_the_log_shows() {
    for (last_words, cause, verdict) in
        [(None, "KeptRunning", "False/NoFailures"), (Some("panic: x"), "Crashed", "True/Panic")]
    {
        let (fleet, cluster, _operator) = watching().await;
        cluster.go_down();
        pass(60).await;
        if let Some(words) = last_words {
            cluster.logs[0].write(words);
            pass(1).await;
            restart(&cluster.logs[0]);
        }
        cluster.api.mend();
        let report = fleet.reaches(30, "Observed", "True").await;
        assert_eq!((&report["outages"][0]["cause"], report.verdict(CRASHING)), (&json!(cause), verdict.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_blip_a_refusal_and_a_kubelet_that_is_down_are_no_outage() {
    let (fleet, cluster, _operator) = watching().await;
    for (fault, seconds) in [(Fault::REFUSED, 5), (Fault::Status(401), 120), (Fault::Throttled(1), 120)] {
        cluster.api.fail("/", fault);
        cluster.logs[0].upset(Default::default());
        pass(seconds).await;
        cluster.api.mend();
        pass(120).await;
    }
    cluster.logs[0].set_mode(Mode::Status(500));
    cluster.logs[0].upset(Default::default());
    pass(120).await;
    assert_eq!(fleet.report(REPORT)["outages"], json!(null));
}

#[tokio::test(start_paused = true)]
async fn a_joining_replica_that_is_first_listed_after_it_gave_up_is_no_crash_either() {
    let (fleet, mut cluster, _operator) = watching().await;
    pass(5).await;
    let (log, started) = (cluster.add_replica(), cluster.api.now());
    let write = |message| log.write(lines::klog('I', log.now(), "server.go:1", message));
    write("Version: v1.34.3");
    pass(20).await;
    write("Error creating leases: error creating storage factory: context deadline exceeded");
    cluster.set_container_status(1, backing_off(&cluster, started, 255, 1));
    restart(&log);
    cluster.api.fail("kube-apiserver-1/log", Fault::Slow(1));
    assert_eq!(fleet.verdicts_during(120, CRASHING).await, ["False/NoFailures"]);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_the_kubelet_says_was_killed_has_crashed_though_its_log_cannot_be_read() {
    let (fleet, mut cluster, _operator) = watching().await;
    cluster.add_replica().set_mode(Mode::Status(500));
    cluster.set_container_status(1, backing_off(&cluster, cluster.born, 137, 1));
    fleet.reaches(90, CRASHING, "True/Killed").await;
    cluster.logs[0].upset(Default::default());
    cluster.api.fail_times(2, "kube-apiserver-0/log", Fault::Status(500));
    assert_eq!(fleet.verdicts_during(120, CRASHING).await, ["True/Killed"]);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_killed_while_it_shuts_down_again_and_again_keeps_restarting() {
    let (fleet, cluster, _operator) = watching().await;
    cluster.logs[0].write(lines::shutdown(cluster.logs[0].now()));
    pass(30).await;
    cluster.set_container_status(0, backing_off(&cluster, cluster.born, 137, 5));
    fleet.reaches(70, CRASHING, "True/Restarting").await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_of_days_ago_gets_no_event_beside_one_of_now() {
    let fleet = Fleet::new();
    let cluster = Cluster::old(fleet.clock, 2);
    for (log, ago) in cluster.logs.iter().zip([Duration::seconds(10), Duration::HOUR.times(72)]) {
        let time = (fleet.clock.now() - ago).timestamp();
        log.write_at(time, "panic: x");
        log.next_container(false);
        log.write_at(time, lines::start(time));
    }
    fleet.add(REPORT, &cluster, json!({}));
    let _operator = fleet.start();
    fleet.reaches(10, CRASHING, "True/Panic").await;
    let notes: Vec<_> = fleet.events().await.iter().map(|event| event["note"].clone()).collect();
    assert_eq!(notes, ["kube-apiserver-0 ended (Panic): panic: x"]);
}
