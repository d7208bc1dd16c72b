//! A status that 0.1.0 stored in the middle of an outage, carried on by this version.

use bootwatch::analysis::open_status;
use bootwatch::api::{Duration, State, Status, Time};
use bootwatch_lab::api::{metric, report_path, webhook};
use bootwatch_lab::control_plane::POD;
use bootwatch_lab::scenario::{self, FAILING_CLOSED, FAILING_OPEN};
use bootwatch_lab::{Lab, Operator, Options, Result, objects, until};
use serde_json::{Value, json};

use crate::{REPORT, counts_agree};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/bootstrapreports.bootwatch.dev";

fn shift_times(value: &mut Value, by: Duration) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| shift_times(field, by)),
        Value::Array(items) => items.iter_mut().for_each(|item| shift_times(item, by)),
        Value::String(text) if let Ok(time) = text.parse::<Time>() => *text = (time + by).to_string(),
        _ => {}
    }
}

/// The stored report was recorded from this very scenario. It is moved to the present, and given this cluster's identity,
/// this process's start and this log's last line, which no recording can have.
async fn as_if_stored_here(lab: &Lab) -> Result<Value> {
    let mut report: Value = serde_json::from_str(include_str!("../../../tests/stored/0.1.0.json"))?;
    let status = &mut report["status"];
    let stored_at: Time = serde_json::from_value(status["checkpoint"]["streams"][0]["cursor"]["time"].clone())?;
    shift_times(status, (Time::now() - stored_at).rounded(Duration::SECOND));
    status["clusterId"] = lab.api.get("/api/v1/namespaces/kube-system").await?["metadata"]["uid"].take();
    let process_start = metric(&lab.api.text("/metrics").await?, "process_start_time_seconds", &[]);
    status["checkpoint"]["scrapes"][0]["processStart"] =
        json!(Time::from_micros((process_start * 1e3).round() as i64 * 1000));
    let pod = POD.replace('/', "/pods/");
    let last_line = lab
        .api
        .text(&format!("/api/v1/namespaces/{pod}/log?container=kube-apiserver&timestamps=true&tailLines=1"))
        .await?;
    let stamp: jiff::Timestamp = last_line.split(' ').next().unwrap_or_default().parse()?;
    let cursor = json!({"time": Time::from(stamp), "nanos": stamp.subsec_nanosecond() % 1000, "lines": 1});
    status["checkpoint"]["streams"][0]["cursor"] = cursor;
    report["metadata"] = json!({"namespace": "default", "name": REPORT});
    Ok(report)
}

fn findings(status: &Status) -> Value {
    let failing = [FAILING_CLOSED, FAILING_OPEN].map(|name| webhook(status, name));
    json!([
        failing,
        status.conditions[..6]
            .iter()
            .map(|it| (&it.status, &it.reason, &it.message, it.last_transition_time))
            .collect::<Vec<_>>(),
        status.milestones,
        status.ready_in,
        status.storage,
        status.api_servers,
        status.gaps
    ])
}

#[tokio::test]
async fn findings_counts_and_cursors_are_carried_on_and_no_event_is_repeated() -> Result<()> {
    let lab = Lab::start_with(Options { no_crd: true, ..Options::default() }).await?;
    lab.api.define(objects::definition("bootwatch.dev", "BootstrapReport", &["v1alpha1"])).await?;
    let broken = scenario::outage(&lab).await?;
    let stored = as_if_stored_here(&lab).await?;
    lab.api.create(stored.clone()).await?;
    // The apiserver prunes what a new CRD does not know from every read.
    let crd: Value = serde_yaml::from_str(include_str!("../../../crds/bootstrapreports.yaml"))?;
    lab.api.patch(CRD, json!({"spec": crd["spec"]})).await?;
    until(20, async || {
        anyhow::ensure!(lab.kubectl(&["get", "bsr"]).await?.contains("READY IN"), "the old CRD is still served");
        Ok(())
    })
    .await?;
    assert_eq!(lab.api.get(&report_path(REPORT)).await?["status"], stored["status"]);

    let _operator = Operator::start(&lab, &[])?;
    let carried = lab.api.status_where(REPORT, 30, |status| !status.checkpoint.is_empty()).await?;
    assert_eq!(findings(&carried), findings(&open_status(stored["status"].clone())?));
    assert!(!lab.api.get(&report_path(REPORT)).await?["status"].to_string().contains("tallies"));
    lab.api.call(FAILING_OPEN).await;
    lab.api.call(FAILING_OPEN).await;
    // A lost cursor would count the log again, and a lost baseline the metrics.
    assert_eq!([counts_agree(&lab, FAILING_CLOSED).await?, counts_agree(&lab, FAILING_OPEN).await?], [(0, 4), (9, 0)]);
    broken.mend(false);
    // Only a scrape can show a recovery, so by then the baselines have been used.
    until(60, async || {
        lab.api.call(FAILING_CLOSED).await;
        let state = webhook(&lab.api.status(REPORT).await?, FAILING_CLOSED).failures.state.clone();
        anyhow::ensure!(state == State::Recovered, "it is {state}");
        Ok(())
    })
    .await?;
    assert_eq!([counts_agree(&lab, FAILING_CLOSED).await?, counts_agree(&lab, FAILING_OPEN).await?], [(0, 4), (9, 0)]);
    assert_eq!(lab.api.event_reasons(REPORT, FAILING_CLOSED, "WebhookRecovered").await?, ["WebhookRecovered"]);
    let mut reasons: Vec<String> = lab.api.events(REPORT).await?.into_iter().map(|event| event.reason).collect();
    reasons.sort();
    // The recording also has an aggregated API and two webhooks that this cluster lacks.
    assert_eq!(reasons, ["APIServiceRemoved", "WebhookRecovered", "WebhookRemoved", "WebhookRemoved"]);
    Ok(())
}
