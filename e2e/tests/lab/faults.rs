//! The promise on counts, and what happens to a status that cannot be used.

use bootwatch::api::ConditionType::{Observed, WebhookFailingClosed};
use bootwatch_lab::api::{report_path, webhook};
use bootwatch_lab::pod_log::{Mode, Upset};
use bootwatch_lab::{Lab, Operator, Options, Result, lines, objects, pause, tools, webhooks};
use serde_json::{Value, json};

use crate::{REPORT, create_all, watched};

const HOOK: &str = "hook.example.com";

#[tokio::test]
async fn counts_stay_exact_through_every_kind_of_fault() -> Result<()> {
    bootwatch_lab::faults::run(1, 40).await.map(drop)
}

#[tokio::test]
async fn an_unreadable_status_is_reported_and_left_intact_and_stops_no_other() -> Result<()> {
    let lab = Lab::start().await?;
    let mut unreadable = objects::report("unreadable", json!({}));
    unreadable["status"] = json!({"readyIn": "three days"});
    create_all(&lab, [unreadable, objects::report(REPORT, json!({}))]).await?;
    let before = lab.api.get(&report_path("unreadable")).await?;
    let operator = Operator::start(&lab, &[])?;
    lab.api.condition(REPORT, Observed, "True").await?;
    lab.api.event_reasons("unreadable", "cannot be read", "Unreadable").await?;
    assert_eq!(operator.metric("bootwatch_reports_unreadable", &[]).await?, 1.);
    assert_eq!(lab.api.get(&report_path("unreadable")).await?, before);
    Ok(())
}

#[tokio::test]
async fn todays_crd_stores_the_reports_of_released_versions_whole() -> Result<()> {
    let lab = Lab::start().await?;
    for (index, file) in std::fs::read_dir(tools::repository().join("tests/stored"))?.enumerate() {
        let mut stored: Value = serde_json::from_slice(&std::fs::read(file?.path())?)?;
        stored["metadata"] = json!({"namespace": "default", "name": format!("stored-{index}")});
        let read = lab.api.get(&lab.api.create(stored.clone()).await?).await?;
        assert_eq!((&read["spec"], &read["status"]), (&stored["spec"], &stored["status"]));
    }
    lab.api.status("stored-0").await.map(drop)
}

#[tokio::test]
async fn replies_that_are_cut_short_again_and_again_neither_double_nor_lose_a_line() -> Result<()> {
    let (lab, _operator) = watched(json!({})).await?;
    let write = |failures| (0..failures).for_each(|_| lab.log.write(lines::failure(lab.log.now(), HOOK, true)));
    write(3000);
    lab.api.status_where(REPORT, 30, |it| webhook(it, HOOK).failed_closed == 3000).await?;
    for restart in [false, true] {
        lab.log.set_mode(Mode::Truncating);
        lab.log.upset(Upset::End);
        if restart {
            write(1);
            lab.log.next_container(false);
            lab.log.write(lines::start(lab.log.now()));
        }
        pause(5.).await;
    }
    lab.log.set_mode(Mode::Serving);
    write(1);
    let status = lab
        .api
        .status_where(REPORT, 30, |it| it.api_servers.len() > 1 && webhook(it, HOOK).failed_closed >= 3002)
        .await?;
    assert_eq!((webhook(&status, HOOK).failed_closed, status.gaps), (3002, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_new_container_whose_start_was_rotated_away_is_a_gap() -> Result<()> {
    let (lab, _operator) = watched(json!({})).await?;
    lab.log.set_mode(Mode::Status(500));
    lab.log.upset(Upset::End);
    lab.log.next_container(false);
    lab.log.write(lines::start(lab.log.now()));
    lab.log.rotate();
    lab.log.write(lines::failure(lab.log.now(), HOOK, true));
    lab.log.set_mode(Mode::Serving);
    lab.api.status_where(REPORT, 30, |it| it.gaps.len() == 1 && webhook(it, HOOK).failed_closed == 1).await.map(drop)
}

#[tokio::test]
async fn a_fault_that_lasts_through_an_outage_of_the_api_does_not_flap() -> Result<()> {
    let workload = Lab::start_with(Options { no_crd: true, ..Options::default() });
    let (management, mut workload) = tokio::try_join!(Lab::start(), workload)?;
    let spec = json!({"kubeconfigSecretRef": {"name": "workload"}, "quietPeriod": "12s", "installGrace": "1s"});
    create_all(
        &management,
        [objects::labelled_secret("default/workload", &workload.kubeconfig("admin")), objects::report(REPORT, spec)],
    )
    .await?;
    let operator = Operator::start(&management, &[])?;
    workload.break_webhook(HOOK, webhooks::CLOSED, webhooks::service("default/absent")).await?;
    let raised = management.api.condition(REPORT, WebhookFailingClosed, "True").await?;
    workload.stop_apiserver("KILL").await?;
    management.api.condition(REPORT, Observed, "False/Unreachable").await?;
    let outage = async || operator.metric("bootwatch_webhook_outage_seconds", &[]).await;
    pause(1.).await;
    let known = outage().await?;
    pause(5.).await;
    assert!(known > 0. && outage().await? == known);
    workload.start_apiserver().await?;
    let status = management.api.condition(REPORT, Observed, "True").await?;
    assert_eq!(status.condition(&WebhookFailingClosed), raised.condition(&WebhookFailingClosed));
    Ok(())
}
