//! A real apiserver's log becomes a report.

use std::assert_matches;

use bootwatch::api::ConditionType::{Bootstrapped, WebhookFailingClosed, WebhookFailingOpen};
use bootwatch::api::{BootstrapReport, Duration, MilestoneName, Source, Status, Time};
use bootwatch_lab::api::verdict;
use bootwatch_lab::scenario::{self, FAILING_CLOSED, FAILING_OPEN};
use bootwatch_lab::webhooks::{Backend, CLOSED};
use bootwatch_lab::{Lab, Options, Result, objects, pause, process, tools};
use serde_json::json;

use crate::{REPORT, counts_agree, watched};

#[tokio::test]
async fn the_report_holds_the_apiservers_own_boot() -> Result<()> {
    let (mut lab, _operator) = watched(json!({"settleTime": "8s"})).await?;
    lab.api.condition(REPORT, Bootstrapped, "False/WaitingForControllers").await?;
    scenario::bootstrap(&mut lab).await?;
    let status = lab.api.status_where(REPORT, 60, |it| it.is_bootstrapped() && it.timeline.closed_at.is_some()).await?;
    let milestones: Vec<_> = status.milestones.iter().map(|it| (it.name.clone(), it.source.clone())).collect();
    assert_eq!(
        milestones,
        MilestoneName::ALL[1..].iter().map(|(name, _)| (name.clone(), Source::Log)).collect::<Vec<_>>()
    );
    let [started, serving, ready] = [0, 1, 2].map(|index| status.milestones[index].time);
    assert!(Time::from(lab.started_at) < started && started < serving && serving < lab.ready_at.into());
    assert!((ready - Time::from(lab.ready_at)).abs() < Duration::seconds(3), "{ready} against {}", lab.ready_at);
    assert_eq!(status.total, Some(status.phases.iter().map(|phase| phase.duration).sum()));
    assert_eq!(
        status.addons.iter().rev().take(2).map(|addon| &*addon.name).collect::<Vec<_>>(),
        ["cilium.io", "kube-system/kube-dns"]
    );
    assert_eq!(lab.api.event_reasons(REPORT, "Addons took", "PhaseCompleted").await?.len(), 1);
    let mut reasons: Vec<String> = lab.api.events(REPORT).await?.into_iter().map(|event| event.reason).collect();
    reasons.sort();
    assert_eq!(reasons, [&["Bootstrapped"][..], &["PhaseCompleted"; 5]].concat());
    let table = lab.kubectl(&["get", "bsr"]).await?;
    let row: Vec<&str> = table.lines().nth(1).unwrap_or_default().split_whitespace().collect();
    let yaml = lab.kubectl(&["get", "bsr", REPORT, "-oyaml"]).await?;
    assert!(yaml.lines().count() < 150, "{} lines:\n{yaml}", yaml.lines().count());
    assert_eq!((&row[..3], row[5], row[6]), (&[REPORT, "True", "Complete"][..], "OK", &*status.kubernetes_version));
    Ok(())
}

#[tokio::test]
async fn counts_equal_the_apiservers_and_each_webhook_gets_its_own_event() -> Result<()> {
    let (lab, _operator) = watched(json!({})).await?;
    let _broken = scenario::outage(&lab).await?;
    assert_matches!(counts_agree(&lab, FAILING_OPEN).await?, (7.., 0));
    assert_matches!(counts_agree(&lab, FAILING_CLOSED).await?, (0, 4..));
    let status = lab.api.status(REPORT).await?;
    assert_eq!(
        [WebhookFailingClosed, WebhookFailingOpen].map(|it| verdict(&status, &it)),
        ["True/BadResponse", "True/Misconfigured"]
    );

    let (backend, names) = (Backend::broken()?, ["one.example.com", "two.example.com"]);
    tokio::try_join!(
        lab.break_webhook(names[0], CLOSED, backend.url()),
        lab.break_webhook(names[1], CLOSED, backend.url())
    )?;
    for name in names {
        assert_eq!(lab.api.event_reasons(REPORT, name, "WebhookFailingClosed").await?.len(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn kubectl_wait_returns_and_the_condition_clears_with_no_further_line() -> Result<()> {
    let (lab, _operator) = watched(json!({"quietPeriod": "6s"})).await?;
    let backend = Backend::broken()?;
    let wait = lab.kubectl(&["wait", "bsr/lab", "--for=condition=WebhookFailingClosed", "--timeout=40s"]);
    tokio::try_join!(wait, lab.break_webhook(FAILING_CLOSED, CLOSED, backend.url()))?;
    backend.mend(false);
    pause(2.).await;
    assert!(lab.api.call(FAILING_CLOSED).await);
    lab.api.condition(REPORT, WebhookFailingClosed, "False").await.map(drop)
}

#[tokio::test]
async fn one_log_gives_the_same_findings_through_the_operator_and_analyze() -> Result<()> {
    let (mut lab, _operator) = watched(json!({})).await?;
    scenario::bootstrap(&mut lab).await?;
    let _backends = (scenario::install_race(&lab).await?, scenario::outage(&lab).await?);
    counts_agree(&lab, FAILING_OPEN).await?;
    let (pod, saved) = ("kube-apiserver-lab", lab.path("saved.log"));
    std::fs::write(
        &saved,
        lab.kubectl(&["logs", "-n", "kube-system", pod, "-c", "kube-apiserver", "--prefix"]).await?,
    )?;
    let report: BootstrapReport =
        serde_json::from_str(&lab.bootwatch(&["analyze", "-ojson", &saved.to_string_lossy()]).await?)?;
    let findings = |status: Status| {
        let webhooks = status.webhooks.iter().map(|it| {
            let failures = &it.failures;
            json!([
                it.name,
                it.failed_open,
                it.failed_closed,
                it.causes,
                failures.state,
                failures.message,
                failures.first_failure,
                failures.last_failure
            ])
        });
        let processes: Vec<_> =
            status.api_servers.iter().map(|it| (&it.pod, it.started_at, it.ready_at, it.first_boot)).collect();
        json!([
            webhooks.collect::<Vec<_>>(),
            processes,
            status.milestones,
            status.phases,
            status.addons,
            status.summary,
            status.kubernetes_version
        ])
    };
    assert_eq!(findings(report.status.unwrap_or_default()), findings(lab.api.status(REPORT).await?));
    Ok(())
}

#[tokio::test]
async fn a_missing_crd_and_a_forbidden_call_say_what_to_do() -> Result<()> {
    let lab = Lab::start_with(Options { no_crd: true, ..Options::default() }).await?;
    for (token, advice) in
        [("--token=admin", "bootwatch crd | kubectl apply"), ("--token=first", "grant the operator the permissions")]
    {
        let ended = process::output(lab.client(tools::bootwatch()?, &["run", token])).await?;
        let errors = String::from_utf8(ended.stderr)?;
        assert!(ended.status.code() == Some(2) && errors.contains(advice), "{errors}");
    }
    Ok(())
}

#[tokio::test]
async fn the_api_refuses_a_spec_that_could_not_be_read() -> Result<()> {
    let lab = Lab::start().await?;
    for (spec, message) in [
        (json!({"deadline": "1d"}), "positive duration"),
        (json!({"quietPeriod": "0s"}), "positive duration"),
        (json!({"apiServer": {"hosted": true}}), "needs kubeconfigSecretRef"),
    ] {
        let refusal = format!("{:#}", lab.api.create(objects::report("bad", spec)).await.expect_err("it is refused"));
        assert!(refusal.contains(message), "{refusal}");
    }
    // This label is what makes `clusterctl move` carry the reports that a Cluster owns.
    assert!(
        lab.kubectl(&["get", "crd", "-lclusterctl.cluster.x-k8s.io", "-oname"]).await?.contains("bootstrapreports")
    );
    Ok(())
}
