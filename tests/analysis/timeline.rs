//! Milestones, the deadline and the closing of the timeline.

use bootwatch::api::ConditionType::Bootstrapped;
use bootwatch::api::{Duration, MilestoneName, Reason, Status};
use bootwatch::facts::{Collection, Coverage, Nodes, Observation};
use serde_json::json;

use crate::{Cluster, POD, at};

fn ready(second: i64) -> Observation {
    Observation::Nodes {
        nodes: Nodes::Usable { ready: at(second), joined: at(second), dns: Vec::new() },
        at: at(second),
    }
}

fn not_ready() -> Observation {
    Observation::Nodes {
        nodes: Nodes::Waiting { problem: "cni plugin not initialized".into(), tainted: false },
        at: at(9),
    }
}

fn phases(status: &Status) -> String {
    status.phases.iter().map(|phase| format!("{} {}", phase.name, phase.duration)).collect::<Vec<_>>().join(", ")
}

#[test]
fn phases_are_contiguous_and_an_early_milestone_has_none_of_its_own() {
    let mut cluster = Cluster::booting(json!({}));
    cluster.observe(Observation::Reached(MilestoneName::ClusterCreated, at(-60)));
    cluster.observe(ready(4));
    cluster.service(50, "shop/cart");
    let status = cluster.status(50);
    assert_eq!(
        phases(&status),
        "Provisioning 1m0s, APIServerStart 1s, APIServerInit 2s, Controllers 2s, Network 0s, Addons 45s"
    );
    assert_eq!(status.total, Some(Duration::seconds(110)));
}

#[test]
fn a_closed_timeline_never_changes() {
    let mut cluster = Cluster::booting(json!({"settleTime": "1m"}));
    cluster.observe(ready(9));
    cluster.service(50, "shop/cart");
    assert_eq!(cluster.status(109).timeline.closed_at, None);
    let closed = cluster.status(110);
    cluster.start(POD, 120);
    cluster.log(122, "quota admission added evaluator for: ciliumendpoints.cilium.io");
    cluster.service(123, "shop/late");
    cluster.observe(Observation::Created(Collection::Services, "shop/early".into(), at(20)));
    cluster.observe(Observation::Reached(MilestoneName::ClusterCreated, at(-60)));
    let later = cluster.status(130);
    assert_eq!((&later.milestones, &later.phases, &later.addons), (&closed.milestones, &closed.phases, &closed.addons));
}

#[test]
fn a_timeline_stays_open_while_a_backlog_is_unread() {
    let mut cluster = Cluster::booting(json!({"settleTime": "1m"}));
    cluster.observe(ready(9));
    cluster.coverage.logs_caught_up = false;
    assert_eq!(cluster.status(9999).timeline.closed_at, None);
}

#[test]
fn past_the_deadline_the_message_names_all_that_is_awaited() {
    let mut cluster = Cluster::booting(json!({"deadline": "10m", "expectedAddons": ["shop", "cert-manager.io"]}));
    cluster.observe(not_ready());
    cluster.observe(Observation::Counted(Collection::ApiGroups, 0));
    cluster.service(20, "shop/cart");
    assert_eq!(
        [cluster.verdict(599, Bootstrapped), cluster.verdict(600, Bootstrapped)],
        ["False/WaitingForNetwork", "False/DeadlineExceeded"]
    );
    let message = cluster.status(600).condition(&Bootstrapped).unwrap().message.clone();
    assert!(
        message.ends_with("a Ready Node (cni plugin not initialized), and for the add-ons cert-manager.io."),
        "{message}"
    );
    cluster.observe(ready(700));
    cluster.log(720, "Adding GroupVersion cert-manager.io v1 to ResourceManager");
    assert_eq!(
        (cluster.verdict(720, Bootstrapped), cluster.status(720).ready_in),
        ("True/Complete".into(), Some(Duration::minutes(12)))
    );
}

#[test]
fn an_old_cluster_is_bootstrapped_and_gets_no_invented_times() {
    let mut cluster = Cluster::old();
    cluster.observe(Observation::Reached(MilestoneName::APIReady, at(-31_536_000)));
    cluster.observe(Observation::Reached(MilestoneName::Started, at(-5000)));
    cluster.observe(ready(-4000));
    assert_eq!(cluster.verdict(0, Bootstrapped), "True/Complete");
    let status = cluster.status(0);
    assert_eq!((status.ready_in, status.total, status.milestones.len()), (None, None, 1));
}

#[test]
fn a_cluster_that_cannot_be_reached_is_unknown_and_not_late() {
    let mut cluster = Cluster::booting(json!({}));
    cluster.coverage = Coverage::of(Reason::Unreachable, "");
    assert_eq!(cluster.verdict(9999, Bootstrapped), "Unknown/NotObserved");
}
