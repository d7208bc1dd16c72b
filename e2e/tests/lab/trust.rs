//! What a tenant's report can and cannot make the operator do.

use bootwatch::api::ConditionType::Observed;
use bootwatch_lab::pod_log::PodLog;
use bootwatch_lab::{Lab, Operator, Result, lines, objects, pause};
use serde_json::{Value, json};

use crate::create_all;

async fn refusal(lab: &Lab, report: &str, verdict: &str) -> Result<String> {
    let status = lab.api.condition(report, Observed, verdict).await?;
    assert_eq!((&*status.cluster_id, status.api_servers.len()), ("", 0), "{report} has read something");
    Ok(status.conditions[0].message.clone())
}

fn using(secret: &str) -> Value {
    json!({"kubeconfigSecretRef": {"name": secret}})
}

#[tokio::test]
async fn a_kubeconfig_with_a_plugin_or_a_path_runs_and_reads_nothing() -> Result<()> {
    let lab = Lab::start().await?;
    let (ran, pipe) = (lab.path("ran"), lab.path("pipe"));
    // Whoever opens a pipe to read it lets this writer go on.
    bootwatch_lab::process::run(lab.client("mkfifo".into(), &[&pipe.to_string_lossy()])).await?;
    let mut writer = bootwatch_lab::process::Process::start(
        &mut lab.client("sh".into(), &["-c", "echo admin >\"$0\"", &pipe.to_string_lossy()]),
    )?;
    let cases = [
        ("user", "exec", json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]})),
        ("user", "auth-provider", json!({"name": "gcp", "config": {"cmd-path": "touch", "cmd-args": ran}})),
        ("user", "tokenFile", json!(pipe)),
        ("user", "client-key", json!(pipe)),
        ("cluster", "certificate-authority", json!(pipe)),
        ("cluster", "insecure-skip-tls-verify", json!(true)),
    ];
    let operator = Operator::start(&lab, &["--log-level=debug"])?;
    for (index, (section, field, value)) in cases.into_iter().enumerate() {
        let (name, mut kubeconfig) = (format!("case-{index}"), lab.kubeconfig("a-secret-token"));
        kubeconfig[format!("{section}s")][0][section][field] = value;
        create_all(
            &lab,
            [objects::labelled_secret(&format!("default/{name}"), &kubeconfig), objects::report(&name, using(&name))],
        )
        .await?;
        assert!(refusal(&lab, &name, "False/KubeconfigInvalid").await?.contains(&format!("it sets {field},")));
    }
    assert!(!ran.exists() && writer.0.try_wait()?.is_none());
    assert!(!(operator.log() + &lab.kubectl(&["get", "bsr,events", "-oyaml"]).await?).contains("a-secret-token"));
    Ok(())
}

#[tokio::test]
async fn a_tenant_reads_neither_other_namespaces_nor_secrets_that_are_not_meant_for_it() -> Result<()> {
    let lab = Lab::start().await?;
    let (kubeconfig, neighbours) = (lab.kubeconfig("admin"), PodLog::default());
    neighbours.write(lines::start(neighbours.now()));
    create_all(&lab, ["tenant", "neighbour"].map(objects::namespace)).await?;
    lab.add_pod("neighbour/kube-apiserver", json!({"app": "kube-apiserver"}), &neighbours).await?;
    let hosted = |namespace: Option<&str>| json!({"kubeconfigSecretRef": {"name": "own"}, "apiServer": {"hosted": true, "namespace": namespace}});
    create_all(
        &lab,
        [
            objects::labelled_secret("tenant/own", &kubeconfig),
            objects::labelled_secret("neighbour/theirs", &kubeconfig),
            objects::secret("tenant/unlabelled", json!({}), &kubeconfig),
            objects::secret("tenant/ghost-kubeconfig", json!({"cluster.x-k8s.io/cluster-name": "ghost"}), &kubeconfig),
            objects::report("tenant/management", json!({})),
            objects::report("tenant/pods", hosted(Some("neighbour"))),
            objects::report("tenant/unlabelled", using("unlabelled")),
            objects::report("tenant/ghost", using("ghost-kubeconfig")),
            objects::report("tenant/theirs", using("theirs")),
            objects::report("tenant/own", hosted(None)),
        ],
    )
    .await?;
    let _operator = Operator::start(&lab, &[])?;
    for (report, verdict, advice) in [
        ("tenant/management", "False/NotPermitted", "Only a report in the namespace default"),
        ("tenant/pods", "False/NotPermitted", "only in the report's own namespace"),
        ("tenant/unlabelled", "False/NotPermitted", "label secret unlabelled bootwatch.dev/kubeconfig"),
        ("tenant/ghost", "False/NotPermitted", "label secret"),
        ("tenant/theirs", "False/KubeconfigInvalid", "does not exist in this namespace"),
    ] {
        let message = refusal(&lab, report, verdict).await?;
        assert!(message.contains(advice), "{message}");
    }
    lab.api.condition("tenant/own", Observed, "True/MetricsOnly").await?;
    pause(1.).await;
    assert_eq!((neighbours.follows(), lab.log.follows()), (0, 0));
    Ok(())
}

#[tokio::test]
async fn rewritten_credentials_are_picked_up() -> Result<()> {
    let lab = Lab::start().await?;
    let secret = |token| objects::labelled_secret("default/remote", &lab.kubeconfig(token));
    create_all(&lab, [secret("expired"), objects::report("remote", using("remote"))]).await?;
    let _operator = Operator::start(&lab, &[])?;
    refusal(&lab, "remote", "False/Forbidden").await?;
    lab.api.patch("/api/v1/namespaces/default/secrets/remote", secret("admin")).await?;
    lab.api.condition("remote", Observed, "True/Streaming").await?;
    assert_eq!(lab.api.event_reasons("remote", "Reading the log", "ObservationRegained").await?.len(), 1);
    Ok(())
}
