//! The chart, with real Helm, a real apiserver and promtool. `make e2e` also runs its pod.

use std::path::PathBuf;
use std::process::Command;

use bootwatch::api::ConditionType::{Bootstrapped, Observed};
use bootwatch::api::Status;
use bootwatch_lab::api::{series, webhook};
use bootwatch_lab::process::run;
use bootwatch_lab::{Lab, Operator, Result, objects, tools, webhooks};
use serde_json::{Value, json};

use crate::create_all;

fn in_chart(path: &str) -> String {
    tools::repository().join("charts/bootwatch").join(path).display().to_string()
}

async fn helm(lab: &Lab, set: &str, args: &str) -> Result<String> {
    let chart = in_chart("");
    let args: Vec<&str> = args.split(' ').map(|arg| if arg == "CHART" { &chart } else { arg }).collect();
    run(lab.client(tools::set(set)?.join("helm"), &args)).await
}

async fn token(lab: &Lab, namespace: &str, account: &str) -> Result<Value> {
    Ok(lab.kubeconfig(lab.kubectl(&["create", "token", "-n", namespace, account]).await?.trim()))
}

/// The operator as the release's pod would run it: with its arguments and its service account.
async fn as_deployed(lab: &Lab) -> Result<Operator> {
    let kubeconfig: PathBuf = lab.path("deployed");
    std::fs::write(&kubeconfig, token(lab, "default", "bootwatch").await?.to_string())?;
    let deployment = lab.api.get("/apis/apps/v1/namespaces/default/deployments/bootwatch").await?;
    let args: Vec<String> =
        serde_json::from_value(deployment["spec"]["template"]["spec"]["containers"][0]["args"].clone())?;
    Operator::start_as(
        &kubeconfig,
        &args[1..].iter().map(String::as_str).filter(|arg| !arg.starts_with("--listen")).collect::<Vec<_>>(),
    )
}

async fn may(lab: &Lab, action: &str) -> bool {
    let question = format!("auth can-i --as=system:serviceaccount:default:bootwatch {action}");
    lab.kubectl(&question.split(' ').collect::<Vec<_>>()).await.is_ok()
}

async fn bare_lab() -> Result<Lab> {
    Lab::start_with(bootwatch_lab::Options { no_crd: true, ..Default::default() }).await
}

async fn a_releases_life(set: &str) -> Result<()> {
    let lab = bare_lab().await?;
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        lab.api.define(objects::definition("monitoring.coreos.com", kind, &["v1"])).await?;
    }
    let extras = "networkPolicy.enabled=true,serviceMonitor.enabled=true,prometheusRule.enabled=true,prometheusRule.labels.release=stack,serviceMonitor.labels.release=stack";
    helm(&lab, set, &format!("lint --strict CHART --set {extras}")).await?;
    helm(&lab, set, &format!("install bootwatch CHART --set {extras} --set reportDefaults.ignoreWebhooks={{*.test}}"))
        .await?;
    assert_eq!(
        lab.kubectl(&["get", "servicemonitors,prometheusrules", "-lrelease=stack", "-oname"]).await?.lines().count(),
        2
    );
    let operator = as_deployed(&lab).await?;
    lab.make_node_ready().await?;
    lab.api.condition("management-cluster", Bootstrapped, "True").await?;
    lab.api.event_reasons("management-cluster", "Ready in", "Bootstrapped").await?;
    assert!(!operator.log().contains("WARN"), "{}", operator.log());
    operator.stop().await?;
    for action in [
        "list secrets -A",
        "watch secrets",
        "delete bootstrapreports",
        "update bootstrapreports",
        "create pods --subresource=exec",
    ] {
        assert!(!may(&lab, action).await, "{action}");
    }

    let report = lab.api.report("management-cluster").await?;
    assert_eq!(report.spec.ignore_webhooks, ["*.test"]);
    helm(&lab, set, "upgrade bootwatch CHART --set replicas=2").await?;
    helm(&lab, set, "install second CHART --set crd.install=false,selfReport.enabled=false,selector=shard=b").await?;
    helm(&lab, set, "uninstall bootwatch second").await?;
    helm(&lab, set, "install bootwatch CHART").await?;
    assert_eq!(lab.api.report("management-cluster").await?, report);
    for wrong in ["replicaCount=2", "reportDefaults.deadline=1d"] {
        let refusal = helm(&lab, set, &format!("upgrade bootwatch CHART --set {wrong}")).await.expect_err(wrong);
        assert!(refusal.to_string().contains("schema"), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn helm_3_installs_upgrades_and_uninstalls_without_losing_a_report() -> Result<()> {
    a_releases_life("helm3").await
}

#[tokio::test]
async fn helm_4_installs_upgrades_and_uninstalls_without_losing_a_report() -> Result<()> {
    a_releases_life("helm4").await
}

#[tokio::test]
async fn namespaced_roles_and_the_read_only_credential_are_enough() -> Result<()> {
    let lab = bare_lab().await?;
    lab.api.create(objects::namespace("fleet")).await?;
    helm(
        &lab,
        "helm4",
        "install bootwatch CHART --set watchNamespaces={fleet},selfReport.enabled=false,pollInterval=6s",
    )
    .await?;
    assert!(!lab.kubectl(&["get", "clusterrolebindings", "-oname"]).await?.contains("bootwatch"));
    assert_eq!([may(&lab, "get secrets -n fleet").await, may(&lab, "get secrets -n default").await], [true, false]);
    lab.kubectl(&["apply", "-f", &in_chart("files/reader.yaml")]).await?;
    let secret = objects::labelled_secret("fleet/reader", &token(&lab, "kube-system", "bootwatch-reader").await?);
    create_all(
        &lab,
        [
            secret,
            objects::report(
                "fleet/remote",
                json!({"kubeconfigSecretRef": {"name": "reader"}, "expectedAddons": ["shop", "shop/cart"]}),
            ),
            objects::service("default/hook"),
        ],
    )
    .await?;
    let operator = as_deployed(&lab).await?;
    lab.api.condition("fleet/remote", Observed, "True/Streaming").await?;
    lab.make_node_ready().await?;
    lab.api.condition("fleet/remote", Bootstrapped, "False/WaitingForAddons").await?;
    create_all(&lab, [objects::namespace("shop"), objects::service("shop/cart")]).await?;
    lab.break_webhook("hook.example.com", webhooks::CLOSED, webhooks::service("default/hook")).await?;
    let has_every_witness = |status: &Status| {
        status.is_bootstrapped() && webhook(status, "hook.example.com").failures.backend.is_some_and(|it| it.exists)
    };
    lab.api.status_where("fleet/remote", 30, has_every_witness).await?;
    let denied = series(&operator.get("/metrics").await?, "bootwatch_requests_total", &["watched", "denied"]);
    assert_eq!(denied, [0.]);
    assert!(!operator.log().contains("WARN"), "{}", operator.log());
    Ok(())
}

#[tokio::test]
async fn every_alert_passes_promtool_and_has_a_runbook() -> Result<()> {
    let mut template = Command::new(tools::set("helm4")?.join("helm"));
    template.args([
        "template",
        "bootwatch",
        &in_chart(""),
        "-n",
        "ops",
        "--set=prometheusRule.enabled=true",
        "--show-only=templates/prometheusrule.yaml",
    ]);
    let rules = serde_yaml::from_str::<Value>(&run(template).await?)?["spec"].take();
    let (folder, cases) = (tempfile::tempdir()?, include_str!("alerts.yaml"));
    std::fs::write(folder.path().join("rules.yaml"), rules.to_string())?;
    std::fs::write(folder.path().join("cases.yaml"), cases)?;
    let mut promtool = Command::new(tools::set("promtool")?.join("promtool"));
    promtool.args(["test", "rules", "cases.yaml"]).current_dir(folder.path());
    run(promtool).await?;
    let runbooks = std::fs::read_to_string(tools::repository().join("docs/alerts.md"))?;
    for alert in rules["groups"][0]["rules"].as_array().into_iter().flatten().filter_map(|rule| rule["alert"].as_str())
    {
        assert!(
            cases.contains(&format!("alertname=\"{alert}\"")) && runbooks.contains(&format!("## {alert}\n")),
            "{alert}"
        );
    }
    Ok(())
}
