//! What the mock API takes for granted, on real servers.

use bootwatch::api::ConditionType::{Observed, WebhookFailingClosed};
use bootwatch::api::{OutageCause, State, Status};
use bootwatch_lab::api::{metric, webhook};
use bootwatch_lab::pod_log::{Mode, Upset};
use bootwatch_lab::webhooks::{Backend, CLOSED};
use bootwatch_lab::{Lab, Operator, Options, Result, objects, until};
use serde_json::json;

use crate::{REPORT, create_all, watched};

const HOOK: &str = "hook.example.com";

/// It takes longest, so it is named to start first.
#[tokio::test]
async fn a_run_of_every_kind_of_fault_leaves_the_counts_exact() -> Result<()> {
    bootwatch_lab::faults::run(1, 40).await.map(drop)
}

#[tokio::test]
async fn denials_show_in_the_log_and_in_the_counters_and_a_kubelets_refusal_is_told_from_ours() -> Result<()> {
    let (lab, _operator) = watched(json!({"quietPeriod": "2s"})).await?;
    for (name, kubelet) in [("logged.example.com", None), ("counted.example.com", Some(403))] {
        if let Some(code) = kubelet {
            lab.log.set_mode(Mode::Status(code));
            lab.log.upset(Upset::End);
            let status = lab.api.condition(REPORT, Observed, "True/MetricsOnly").await?;
            assert!(status.conditions[0].message.contains("the kubelet refuses"), "{}", status.conditions[0].message);
        }
        let backend = Backend::broken()?;
        lab.break_webhook(name, CLOSED, backend.url()).await?;
        lab.api.status_where(REPORT, 30, |it| webhook(it, name).failures.last_failure.is_some()).await?;
        backend.mend(true);
        until(30, async || {
            assert!(!lab.api.call(name).await);
            let state = webhook(&lab.api.status(REPORT).await?, name).failures.state;
            anyhow::ensure!(state == State::Recovered, "{name} is {state}");
            Ok(())
        })
        .await?;
    }
    assert!(lab.log.text().contains("rejected by webhook \"logged.example.com\""));
    Ok(())
}

#[tokio::test]
async fn pods_come_from_the_watch_cache_and_a_terminating_namespace_is_told_from_a_denial() -> Result<()> {
    let lab = Lab::start().await?;
    let secret = objects::labelled_secret("leaving/own", &lab.kubeconfig("admin"));
    let report = objects::report("leaving/own", json!({"kubeconfigSecretRef": {"name": "own"}}));
    create_all(&lab, [objects::namespace("leaving"), secret, report]).await?;
    // With no controller manager, it stays so.
    lab.api.delete("/api/v1/namespaces/leaving").await?;
    let lists_from_etcd = async || {
        let metrics = lab.api.text("/metrics").await?;
        let of_pods = ["type=\"pods\"", "resource=\"pods\""];
        Result::<f64>::Ok(
            of_pods.iter().map(|pods| metric(&metrics, "etcd_request_duration_seconds_count", &["\"list", pods])).sum(),
        )
    };
    let before = lists_from_etcd().await?;
    let operator = Operator::start(&lab, &[])?;
    lab.api.condition("leaving/own", Observed, "True/Streaming").await?;
    operator.wait_for_log("cannot create an Event on leaving/own: the namespace is being deleted").await?;
    assert!(before > 0., "the metric has another label");
    assert_eq!(lists_from_etcd().await?, before);
    Ok(())
}

#[tokio::test]
async fn a_crash_loop_that_leaves_no_log_is_an_outage_and_ends_no_other_fault() -> Result<()> {
    let workload = Lab::start_with(Options { no_crd: true, ..Options::default() });
    let (management, mut workload) = tokio::try_join!(Lab::start(), workload)?;
    let secret = objects::labelled_secret("default/workload", &workload.kubeconfig("admin"));
    let spec = json!({"kubeconfigSecretRef": {"name": "workload"}, "installGrace": "1s"});
    create_all(&management, [secret, objects::report(REPORT, spec)]).await?;
    let _operator = Operator::start(&management, &[])?;
    workload.break_webhook(HOOK, CLOSED, bootwatch_lab::webhooks::service("default/absent")).await?;
    let raised = management.api.condition(REPORT, WebhookFailingClosed, "True").await?;
    workload.stop_apiserver("KILL").await?;
    management.api.status_where(REPORT, 60, |it| !it.outages.is_empty()).await?;
    workload.log.next_container(true);
    workload.start_apiserver().await?;
    let is_over = |it: &Status| it.outages[0].ended_at.is_some() && it.api_servers.len() == 2;
    let status = management.api.status_where(REPORT, 60, is_over).await?;
    assert_eq!((status.outages.len(), &status.outages[0].cause), (1, &OutageCause::Unseen));
    assert_eq!(status.condition(&WebhookFailingClosed), raised.condition(&WebhookFailingClosed));
    Ok(())
}
