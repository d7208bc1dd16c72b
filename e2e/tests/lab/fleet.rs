//! Many clusters, some of them hostile, and several operators.

use std::time::Instant;

use bootwatch::api::ConditionType::{Bootstrapped, Observed, WebhookFailingClosed};
use bootwatch::api::limits;
use bootwatch_lab::api::{faults, webhook};
use bootwatch_lab::pod_log::PodLog;
use bootwatch_lab::stand_in::{Cluster, Manner, StandIn};
use bootwatch_lab::{Lab, Operator, Result, lines, objects, pause, tls};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::create_all;

const HOOK: &str = "hook-0.example.com";

fn cluster(manner: Manner) -> Cluster {
    let log = PodLog::default();
    log.write(lines::chatter(log.now()));
    Cluster { manner, replicas: vec![log] }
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

/// Well under the ten seconds for which a request to a bad cluster can hang.
async fn assert_is_prompt(lab: &Lab, stand_in: &StandIn, index: usize) -> Result<()> {
    let (began, report, log) = (Instant::now(), format!("cluster-{index}"), &stand_in.clusters()[index].replicas[0]);
    lab.api.condition(&report, Observed, "True/Streaming").await?;
    log.write(lines::failure(log.now(), HOOK, true));
    lab.api.condition(&report, WebhookFailingClosed, "True").await?;
    assert!(began.elapsed().as_secs() < 8, "it took {:?}", began.elapsed());
    Ok(())
}

#[tokio::test]
async fn clusters_that_are_unreachable_hang_or_never_end_delay_no_other() -> Result<()> {
    let manners = [&[Manner::Hanging; 20][..], &[Manner::Endless, Manner::EndlessLine, Manner::Healthy]].concat();
    let (lab, stand_in) = fleet(manners.into_iter().map(cluster).collect()).await?;
    let nowhere = objects::labelled_secret("default/absent", &tls::kubeconfig(1, "any"));
    create_all(&lab, [nowhere, objects::report("absent", json!({"kubeconfigSecretRef": {"name": "absent"}}))]).await?;
    let operator = Operator::start(&lab, &[])?;
    assert_is_prompt(&lab, &stand_in, 22).await?;
    for (report, verdict, why) in [
        ("absent", "False/Unreachable", "refused"),
        ("cluster-0", "False/Unreachable", "no answer in time"),
        ("cluster-20", "False/Unreachable", "larger than any real one"),
        ("cluster-21", "True/MetricsOnly", "larger than any real one"),
    ] {
        let message = &lab.api.condition(report, Observed, verdict).await?.conditions[0].message;
        assert!(message.contains(why), "{report}: {message}");
    }
    assert!(operator.process.memory("VmHWM")? < 128.);
    Ok(())
}

#[tokio::test]
async fn a_flood_starves_no_other_cluster_and_its_report_and_events_stay_bounded() -> Result<()> {
    let (lab, stand_in) = fleet(vec![cluster(Manner::Healthy), cluster(Manner::Healthy)]).await?;
    let _operator = Operator::start(&lab, &[])?;
    lab.api.condition("cluster-0", Observed, "True").await?;
    let log = &stand_in.clusters()[0].replicas[0];
    (0..50_000).for_each(|name| log.write(lines::failure(log.now(), &format!("{name:0200}.example.com"), true)));
    assert_is_prompt(&lab, &stand_in, 1).await?;
    let status = lab
        .api
        .status_where("cluster-0", 60, |it| it.webhooks.iter().map(|it| it.failed_closed).sum::<u64>() == 50_000)
        .await?;
    assert!(status.webhooks.len() <= limits::WEBHOOKS + 1 && status.dropped.unnamed_failures > 0);
    assert!(lab.api.events("cluster-0").await?.len() <= 45);
    Ok(())
}

#[tokio::test]
async fn old_healthy_clusters_raise_nothing_and_replay_no_event() -> Result<()> {
    let log = PodLog::default();
    let [boot, blip] = [900, 3].map(|hours| log.now() - SignedDuration::from_hours(hours));
    log.write_at(boot, lines::start(boot));
    log.write_at(blip, lines::failure(blip, HOOK, true));
    log.write_at(blip, lines::slow_read(blip).join("\n").replace("501ms", "9000ms"));
    let (lab, _stand_in) =
        fleet((0..10).map(|_| Cluster { replicas: vec![log.copy(), log.copy()], ..Cluster::default() }).collect())
            .await?;
    let operator = Operator::start(&lab, &[])?;
    for index in 0..10 {
        let status = lab.api.condition(&format!("cluster-{index}"), Bootstrapped, "True").await?;
        assert_eq!((faults(&status), webhook(&status, HOOK).failed_closed), (vec![], 2));
    }
    pause(4.).await;
    assert_eq!(
        lab.kubectl(&["get", "events", "--field-selector=involvedObject.kind=BootstrapReport", "-oname"]).await?,
        ""
    );
    assert_eq!(operator.metric("bootwatch_bootstraps_total", &[]).await?, 0.);
    Ok(())
}

#[tokio::test]
async fn releases_split_a_fleet_by_label_or_namespace() -> Result<()> {
    let (lab, _stand_in) = fleet((0..3).map(|_| cluster(Manner::Healthy)).collect()).await?;
    create_all(&lab, [objects::namespace("apart"), objects::report("apart/alone", json!({}))]).await?;
    lab.kubectl(&["label", "bsr", "cluster-0", "shard=a"]).await?;
    let shards =
        [&["-l", "shard=a"][..], &["-l", "shard!=a", "--watch-namespaces=default"], &["--watch-namespaces=apart"]];
    let operators = shards.iter().map(|args| Operator::start(&lab, args)).collect::<Result<Vec<_>>>()?;
    let have = async |counts: [f64; 3]| {
        for (operator, reports) in operators.iter().zip(counts) {
            operator.wait_for_metric("bootwatch_condition", &["type=\"Observed\""], reports).await?;
        }
        Result::<()>::Ok(())
    };
    have([1., 2., 1.]).await?;
    lab.kubectl(&["label", "bsr", "cluster-1", "shard=a"]).await?;
    have([2., 1., 1.]).await
}

#[tokio::test]
async fn a_standby_is_ready_exports_no_report_and_takes_over() -> Result<()> {
    let (lab, stand_in) = fleet(vec![cluster(Manner::Healthy)]).await?;
    let leader = Operator::start(&lab, &["--leader-election=bootwatch", "--log-format=json"])?;
    leader.wait_for_metric("bootwatch_report_info", &[], 1.).await?;
    assert!(
        leader
            .log()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok_and(|it| it["message"].is_string()))
    );
    let standby = Operator::start(&lab, &["--leader-election=bootwatch"])?;
    bootwatch_lab::until(20, async || Ok((standby.get("/healthz").await?, standby.get("/readyz").await?))).await?;
    assert_eq!(
        [standby.metric("bootwatch_leader", &[]).await?, standby.metric("bootwatch_report_info", &[]).await?],
        [0., 0.]
    );
    leader.stop().await?;
    standby.wait_for_metric("bootwatch_leader", &[], 1.).await?;
    assert_is_prompt(&lab, &stand_in, 0).await
}

/// For longer than any test waits.
fn held_lease() -> Value {
    let now = format!("{:.6}", Timestamp::now());
    json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600, "renewTime": now}})
}

async fn standby_for(lab: &Lab, lease: Value) -> Result<(Operator, String)> {
    let lease = lab.api.create(objects::object("coordination.k8s.io/v1", "Lease", "default/bootwatch", lease)).await?;
    let standby = Operator::start(lab, &["--leader-election=bootwatch"])?;
    bootwatch_lab::until(20, async || standby.get("/readyz").await).await?;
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
