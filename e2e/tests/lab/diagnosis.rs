//! What a log alone cannot show: recovery, stalls, crashes, and clusters with no log.

use std::assert_matches;

use bootwatch::api::ConditionType::{
    APIServerCrashing, APIServiceUnavailable, Bootstrapped, Observed, StorageDegraded, WebhookFailingClosed,
};
use bootwatch::api::{Cause, ExitReason, MilestoneName, Source, Stall, State, Status, Truth};
use bootwatch_lab::api::{verdict, webhook};
use bootwatch_lab::process::{SEALED_ADDRESS, free_port, sealed};
use bootwatch_lab::scenario::{self, FAILING_CLOSED, FAILING_OPEN};
use bootwatch_lab::webhooks::{self, Backend, CLOSED};
use bootwatch_lab::{Options, Result, objects, pause, until};
use serde_json::json;

use crate::{REPORT, counts_agree, reaches, watched, watched_with};

const HOOK: &str = "hook.example.com";

fn message(status: &Status) -> &str {
    status.condition(&Bootstrapped).map_or("", |condition| &condition.message)
}

#[tokio::test]
async fn a_backend_that_comes_up_is_installing_then_recovered_and_never_failing() -> Result<()> {
    if !sealed()? {
        return Ok(());
    }
    let (lab, _operator) = watched(json!({})).await?;
    lab.break_webhook(HOOK, CLOSED, webhooks::service("default/hook")).await?;
    assert_eq!(
        webhook(&reaches(&lab, HOOK, State::Installing).await?, HOOK).failures.cause,
        Some(Cause::ServiceNotFound)
    );
    let port = free_port();
    lab.api.create(objects::service("default/hook")).await?;
    let mut paths = Vec::new();
    for unready in objects::endpoints("default/hook", SEALED_ADDRESS, port, false) {
        paths.push(lab.api.create(unready).await?);
    }
    pause(1.).await;
    assert!(!lab.api.call(HOOK).await);
    let is_specific = |status: &Status| {
        webhook(status, HOOK).failures.hint.contains("Service default/hook has 0 of 1 endpoints ready")
    };
    lab.api.status_where(REPORT, 30, is_specific).await?;
    let _backend = Backend::start(SEALED_ADDRESS, port)?;
    for (path, ready) in paths.iter().zip(objects::endpoints("default/hook", SEALED_ADDRESS, port, true)) {
        lab.api.patch(path, ready).await?;
    }
    let entry = webhook(&reaches(&lab, HOOK, State::Recovered).await?, HOOK);
    assert!(lab.api.call(HOOK).await);
    assert_eq!(
        (entry.causes.len(), entry.failures.configuration.map(|it| it.failure_policy)),
        (2, Some(CLOSED.into()))
    );
    assert_eq!(
        lab.api.event_reasons(REPORT, HOOK, "WebhookRecovered").await?,
        ["WebhookInstalling", "WebhookRecovered"]
    );
    Ok(())
}

#[tokio::test]
async fn a_late_node_completes_the_timeline_but_not_while_it_has_the_clouds_taint() -> Result<()> {
    let (mut lab, _operator) =
        watched(json!({"deadline": "5s", "settleTime": "1s", "expectedAddons": ["shop"]})).await?;
    lab.start_controllers()?;
    let status = lab.api.condition(REPORT, Bootstrapped, "False/DeadlineExceeded").await?;
    assert!(
        message(&status).contains("cni plugin not initialized") && message(&status).contains("add-ons shop"),
        "{}",
        message(&status)
    );
    let taint = json!({"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"});
    lab.api.patch("/api/v1/nodes/lab", json!({"spec": {"taints": [taint]}})).await?;
    lab.make_node_ready().await?;
    lab.api.create(objects::namespace("shop")).await?;
    let status = lab
        .api
        .status_where(REPORT, 30, |it| message(it).contains("has the taint") && !message(it).contains("shop"))
        .await?;
    assert_eq!((status.is_bootstrapped(), status.milestone(&MilestoneName::NetworkReady)), (false, None));
    lab.api.patch("/api/v1/nodes/lab", json!({"spec": {"taints": []}})).await?;
    let status = lab.api.condition(REPORT, Bootstrapped, "True/Complete").await?;
    assert!(status.milestone(&MilestoneName::NetworkReady).is_some() && status.ready_in > Some("5s".parse()?));
    assert_eq!(lab.api.event_reasons(REPORT, "Not bootstrapped within 5s", "DeadlineExceeded").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn pausing_etcd_degrades_storage() -> Result<()> {
    let (lab, _operator) = watched(json!({})).await?;
    lab.api.condition(REPORT, StorageDegraded, "False/NoFailures").await?;
    pause(2.).await;
    scenario::pause_etcd(&lab, 7.).await?;
    let is_degraded =
        |it: &Status| it.truth(&StorageDegraded) == Truth::True && it.storage.stalls.iter().any(Stall::is_long);
    lab.api.status_where(REPORT, 60, is_degraded).await.map(drop)
}

#[tokio::test]
async fn with_no_pod_the_counts_come_from_metrics_and_the_timeline_from_objects() -> Result<()> {
    let (mut lab, _operator) =
        watched_with(Options { no_pod: true, ..Options::default() }, json!({"installGrace": "1s"})).await?;
    scenario::bootstrap(&mut lab).await?;
    let _broken = scenario::outage(&lab).await?;
    assert_matches!(
        [counts_agree(&lab, FAILING_OPEN).await?, counts_agree(&lab, FAILING_CLOSED).await?],
        [(7.., 0), (0, 4..)]
    );
    // A counter gives no cause, so only failures beyond the grace tell this from an install.
    pause(4.).await;
    lab.api.call(FAILING_CLOSED).await;
    lab.api.condition(REPORT, WebhookFailingClosed, "True").await?;
    let has_cilium = |status: &Status| status.addons.iter().any(|addon| addon.api_groups.contains(&"cilium.io".into()));
    let status = lab.api.status_where(REPORT, 30, |it| it.is_bootstrapped() && has_cilium(it)).await?;
    assert_eq!(
        [Observed, WebhookFailingClosed, APIServerCrashing].map(|it| verdict(&status, &it)),
        ["True/MetricsOnly", "True/Unknown", "Unknown/NotLogged"]
    );
    assert_eq!(status.milestones.iter().map(|it| &it.source).collect::<Vec<_>>(), [&Source::API; 3]);

    let before = counts_agree(&lab, FAILING_CLOSED).await?.1;
    lab.stop_apiserver("KILL").await?;
    lab.start_apiserver().await?;
    assert!(!lab.api.call(FAILING_CLOSED).await);
    lab.api.status_where(REPORT, 60, |it| webhook(it, FAILING_CLOSED).failed_closed == before + 1).await.map(drop)
}

#[tokio::test]
async fn a_crash_is_read_from_the_previous_container() -> Result<()> {
    let (mut lab, _operator) = watched(json!({})).await?;
    lab.stop_apiserver("TERM").await?;
    let taken = std::net::TcpListener::bind("127.0.0.1:0")?;
    lab.spawn_apiserver(taken.local_addr()?.port(), &lab.log)?.ended().await?;
    lab.log.next_container(false);
    lab.start_apiserver().await?;
    lab.api.condition(REPORT, APIServerCrashing, "True/PortInUse").await?;
    let status = lab.api.status_where(REPORT, 30, |it| it.api_servers.len() == 3).await?;
    let processes: Vec<_> =
        status.api_servers.into_iter().map(|it| (it.first_boot, it.exit.map(|exit| exit.reason))).collect();
    assert_eq!(processes[1..], [(false, Some(ExitReason::PortInUse)), (false, None)]);
    assert!(processes[0].0);
    lab.api.event_reasons(REPORT, "address already in use", "APIServerCrashed").await.map(drop)
}

#[tokio::test]
async fn a_conversion_webhook_and_an_aggregated_api_without_backends_fail() -> Result<()> {
    let (lab, _operator) = watched(json!({"installGrace": "3s"})).await?;
    let mut definition = objects::definition("shop.example.com", "Cart", &["v1", "v2"]);
    definition["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": webhooks::service("default/absent")}});
    lab.api.define(definition).await?;
    lab.api.create(objects::object("shop.example.com/v1", "Cart", "default/mine", json!({}))).await?;
    let service = json!({"namespace": "default", "name": "absent"});
    let spec = json!({"group": "metrics.example.com", "version": "v1", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 1, "versionPriority": 1});
    let path = lab
        .api
        .create(objects::object(
            "apiregistration.k8s.io/v1",
            "APIService",
            "v1.metrics.example.com",
            json!({"spec": spec}),
        ))
        .await?;
    let status = lab.api.condition(REPORT, WebhookFailingClosed, "True/ServiceNotFound").await?;
    assert_eq!(
        (&*status.conversion_webhooks[0].group, &*status.conversion_webhooks[0].kind),
        ("shop.example.com", "Cart")
    );
    lab.api.condition(REPORT, APIServiceUnavailable, "True/ServiceNotFound").await?;
    until(5, async || lab.api.delete(&path).await).await?;
    lab.api.condition(REPORT, APIServiceUnavailable, "False/Removed").await.map(drop)
}
