//! Storage, crashes, and what losing sight does.

use bootwatch::api::ConditionType::{self, APIServerCrashing, StorageDegraded, WebhookFailingClosed};
use bootwatch::api::{Exit, ExitReason, Reason, Truth};
use bootwatch::facts::{Coverage, LogEvent, Termination};

use crate::{Cluster, POD, at, failure};

const NO_ETCD: &str =
    r#"[core] grpc: addrConn.createTransport failed to connect to {127.0.0.1:2379}. Err: desc = "connection refused""#;

fn slow(name: &str, millis: u32) -> String {
    format!("Trace[1]: \"{name}\" url:/api/v1/pods (total time: {millis}ms): Trace[1]: END")
}

fn running() -> Cluster {
    let mut cluster = Cluster::old();
    cluster.start(POD, -100);
    cluster
}

#[test]
fn losing_sight_keeps_a_fault_and_a_deliberate_stop_does_not() {
    let mut cluster = running();
    cluster.log(0, &failure("hook", "closed", "EOF"));
    cluster.status(0);
    for (reason, first) in [(Reason::Unreachable, Truth::True), (Reason::Suspended, Truth::Unknown)] {
        cluster.coverage = Coverage::of(reason, "");
        let truths = ConditionType::FAULTS.map(|fault| cluster.status(9999).truth(&fault));
        assert_eq!(truths, [first, Truth::Unknown, Truth::Unknown, Truth::Unknown, Truth::Unknown]);
    }
}

#[test]
fn storage_is_degraded_by_one_long_stall_or_by_many_short_ones() {
    for (stalls, millis, verdict) in [
        (1, 4900, "False/NoFailures"),
        (1, 5000, "True/Stalled"),
        (7, 2000, "False/NoFailures"),
        (8, 2000, "True/Stalled"),
    ] {
        let mut cluster = running();
        (0..stalls).for_each(|stall| cluster.log(stall * 10, &slow("Get", millis)));
        assert_eq!(cluster.verdict(80, StorageDegraded), verdict);
        assert_eq!(cluster.status(400).truth(&StorageDegraded), Truth::False);
    }
}

#[test]
fn a_slow_webhook_is_never_blamed_on_etcd() {
    let (trace, call) =
        (slow("GuaranteedUpdate etcd3", 10_000), failure("hook", "closed", "context deadline exceeded"));
    for lines in [[&trace, &call], [&call, &trace]] {
        let mut cluster = running();
        lines.iter().for_each(|line| cluster.log(0, line));
        assert_eq!(cluster.status(5).storage, Default::default());
    }
}

#[test]
fn waiting_for_etcd_at_the_start_is_no_fault() {
    let mut cluster = Cluster::old();
    cluster.log(0, "Version: v1.29.4");
    cluster.log(1, NO_ETCD);
    assert_eq!(cluster.verdict(2, StorageDegraded), "False/NoFailures");
    cluster.log(3, "Serving securely on [::]:6443");
    assert_eq!(cluster.verdict(60, StorageDegraded), "False/NoFailures");
}

#[test]
fn a_crash_names_the_webhook_behind_it_and_clears_in_time() {
    let mut cluster = running();
    cluster.log(0, &failure("rbac.example.com", "closed", "EOF"));
    cluster.log(9, "PostStartHook \"rbac/bootstrap-roles\" failed: timed out");
    assert_eq!(cluster.verdict(9, APIServerCrashing), "True/PostStartHookFailed");
    assert!(cluster.status(9).condition(&APIServerCrashing).unwrap().message.contains("webhook rbac.example.com"));
    assert_eq!(
        [cluster.verdict(309, APIServerCrashing), cluster.verdict(309, WebhookFailingClosed)],
        ["False/Quiet"; 2]
    );
}

#[test]
fn a_clean_stop_is_no_crash_until_it_keeps_happening() {
    let mut cluster = running();
    for (second, verdict) in [(0, "False/NoFailures"), (20, "False/NoFailures"), (40, "True/Restarting")] {
        cluster.log(second, "Shutting down kubernetes service endpoint reconciler");
        cluster.start(POD, second + 5);
        assert_eq!(cluster.verdict(second + 9, APIServerCrashing), verdict);
    }
}

#[test]
fn a_joining_replica_may_give_up_on_etcd_once() {
    let mut cluster = running();
    for (second, truth) in [(0, Truth::False), (30, Truth::True)] {
        cluster.log_of("joining", at(second), "Version: v1.29.4");
        cluster.log_of("joining", at(second + 1), NO_ETCD);
        cluster.log_of(
            "joining",
            at(second + 20),
            "Error creating leases: error creating storage factory: context deadline exceeded",
        );
        let status = cluster.status(second + 21);
        assert_eq!([status.truth(&APIServerCrashing), status.truth(&StorageDegraded)], [truth; 2]);
    }
}

#[test]
fn a_replicas_etcd_errors_leave_with_it() {
    let mut cluster = running();
    cluster.log(0, NO_ETCD);
    assert_eq!(cluster.verdict(1, StorageDegraded), "True/ConnectionRefused");
    cluster.tell(LogEvent::Gone { read_to_end: true });
    assert_eq!(cluster.verdict(2, StorageDegraded), "False/Quiet");
}

#[test]
fn a_crash_loop_ends_when_the_pod_no_longer_shows_it() {
    let mut cluster = running();
    let exit = Exit { reason: ExitReason::OOMKilled, message: String::new(), time: Some(at(0)), expected: false };
    let termination = Termination { started_at: at(-100), exit: Some(exit), crash_looping: true, restarts: 1 };
    cluster.tell(LogEvent::Listed(Some(termination)));
    assert_eq!(cluster.verdict(999, APIServerCrashing), "True/OOMKilled");
    cluster.tell(LogEvent::Listed(None));
    assert_eq!(cluster.verdict(999, APIServerCrashing), "False/Quiet");
}
