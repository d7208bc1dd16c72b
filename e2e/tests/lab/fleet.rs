//! Several operators, and what the operator's own process runs short of.

use bootwatch::api::ConditionType::{Bootstrapped, Observed, WebhookFailingClosed};
use bootwatch_lab::pod_log::PodLog;
use bootwatch_lab::process::run;
use bootwatch_lab::stand_in::{Cluster, StandIn};
use bootwatch_lab::{Lab, Operator, Result, lines, objects, pause, until};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::create_all;

fn cluster() -> Cluster {
    let log = PodLog::default();
    log.write(lines::chatter(log.now()));
    Cluster { replicas: vec![log], ..Cluster::default() }
}

/// The reports are `cluster-0` and up.
async fn fleet(clusters: Vec<Cluster>) -> Result<(Lab, StandIn)> {
    let lab = Lab::start().await?;
    let stand_in = StandIn::start(clusters, &lab.api.text("/metrics").await?)?;
    create_all(
        &lab,
        (0..stand_in.clusters().len()).flat_map(|index| stand_in.objects(index, &format!("cluster-{index}"))),
    )
    .await?;
    Ok((lab, stand_in))
}

#[tokio::test]
async fn memory_does_not_follow_the_size_of_clusters() -> Result<()> {
    let (lab, stand_in) = fleet((0..12).map(|_| Cluster { has_unready_nodes: true, ..cluster() }).collect()).await?;
    let operator = Operator::start(&lab, &[])?;
    operator.wait_for_metric("bootwatch_leader", &[], 1.).await?;
    let at_first = operator.process.memory("VmHWM")?;
    for index in 0..stand_in.clusters().len() {
        let status = lab.api.condition(&format!("cluster-{index}"), Bootstrapped, "False/WaitingForNetwork").await?;
        assert!(status.conditions[1].message.contains("of 500 Nodes"), "{}", status.conditions[1].message);
    }
    // The lists come to 72 MB. Most of this is the pages of the program itself.
    let grown = operator.process.memory("VmHWM")? - at_first;
    assert!(grown < 16., "{grown} MiB");
    Ok(())
}

#[tokio::test]
async fn a_lack_of_file_descriptors_is_named() -> Result<()> {
    let (lab, _stand_in) = fleet(vec![cluster()]).await?;
    let operator = Operator::start(&lab, &[])?;
    lab.api.condition("cluster-0", Observed, "True").await?;
    let pid = format!("--pid={}", operator.process.0.id());
    run(lab.client("prlimit".into(), &[&pid, "--nofile=3:"])).await?;
    operator.wait_for_log("run out of file descriptors").await
}

#[tokio::test]
async fn a_standby_is_ready_exports_no_report_and_takes_over() -> Result<()> {
    let (lab, stand_in) = fleet(vec![cluster()]).await?;
    let leader = Operator::start(&lab, &["--leader-election=bootwatch", "--log-format=json", "--log-level=debug"])?;
    leader.wait_for_metric("bootwatch_report_info", &[], 1.).await?;
    leader.wait_for_log("GET /api/v1/namespaces/kube-system").await?;
    assert!(
        leader
            .log()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok_and(|it| it["message"].is_string()))
    );
    let standby = Operator::start(&lab, &["--leader-election=bootwatch"])?;
    until(20, async || Ok((standby.get("/healthz").await?, standby.get("/readyz").await?))).await?;
    assert_eq!(
        [standby.metric("bootwatch_leader", &[]).await?, standby.metric("bootwatch_report_info", &[]).await?],
        [0., 0.]
    );
    leader.stop().await?;
    standby.wait_for_metric("bootwatch_leader", &[], 1.).await?;
    let log = &stand_in.clusters()[0].replicas[0];
    log.write(lines::failure(log.now(), "hook-0.example.com", true));
    lab.api.condition("cluster-0", WebhookFailingClosed, "True").await.map(drop)
}

/// For longer than any test waits.
fn held_lease() -> Value {
    let now = format!("{:.6}", Timestamp::now());
    json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600, "renewTime": now}})
}

async fn standby_for(lab: &Lab, lease: Value) -> Result<(Operator, String)> {
    let lease = lab.api.create(objects::object("coordination.k8s.io/v1", "Lease", "default/bootwatch", lease)).await?;
    let standby = Operator::start(lab, &["--leader-election=bootwatch"])?;
    until(20, async || standby.get("/readyz").await).await?;
    Ok((standby, lease))
}

async fn leads_once_released(lab: &Lab, standby: &Operator, lease: &str) -> Result<()> {
    assert_eq!(standby.metric("bootwatch_leader", &[]).await?, 0.);
    let released = json!({"spec": {"holderIdentity": null, "leaseDurationSeconds": null, "renewTime": null}});
    lab.api.patch(lease, released).await?;
    standby.wait_for_metric("bootwatch_leader", &[], 1.).await
}

#[tokio::test]
async fn a_standby_takes_a_released_lease_without_waiting_for_it_to_expire() -> Result<()> {
    let lab = Lab::start().await?;
    let (standby, lease) = standby_for(&lab, held_lease()).await?;
    pause(3.).await;
    leads_once_released(&lab, &standby, &lease).await
}

/// As in a rolling upgrade, where an old pod can win the Lease just before it is stopped.
#[tokio::test]
async fn a_standby_that_lost_the_race_takes_the_lease_from_a_winner_who_leaves_at_once() -> Result<()> {
    let lab = Lab::start().await?;
    // It is free, but the field that another has set makes each try to take it end in a conflict.
    let (standby, lease) = standby_for(&lab, json!({"spec": {"leaseDurationSeconds": 3600}})).await?;
    pause(0.1).await;
    lab.api.patch(&lease, held_lease()).await?;
    pause(0.6).await;
    leads_once_released(&lab, &standby, &lease).await
}
