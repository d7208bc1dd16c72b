//! Which cluster a report reads, with whose credentials, and what a tenant can make the operator do.

use bootwatch::api::Duration;
use bootwatch_lab::{lines, objects, webhooks};
use serde_json::{Value, json};

use crate::mock::{Cluster, Fault, Fleet, HOOK, REPORT, pass};

fn using(secret: &str) -> Value {
    json!({"kubeconfigSecretRef": {"name": secret}})
}

fn rewrite_secret(fleet: &Fleet, host: &str, token: &str) {
    fleet.api.create(objects::labelled_secret(&format!("default/{REPORT}"), &Fleet::kubeconfig(host, token)));
}

fn uid(cluster: &Cluster) -> Value {
    cluster.api.get("/api/v1/namespaces/kube-system").unwrap()["metadata"]["uid"].clone()
}

#[tokio::test(start_paused = true)]
async fn a_tenant_reads_neither_other_namespaces_nor_secrets_that_are_not_meant_for_it() {
    let fleet = Fleet::new();
    let (cluster, kubeconfig) = (Cluster::old(fleet.clock, 1), Fleet::kubeconfig("own", "admin"));
    fleet.route("own", &[&cluster.api]);
    let neighbours = fleet.api.add_pod("neighbour/kube-apiserver", json!({"app": "kube-apiserver"}), cluster.born);
    neighbours.write(lines::start(neighbours.now()));
    let hosted = |namespace: Option<&str>| json!({"kubeconfigSecretRef": {"name": "own"}, "apiServer": {"hosted": true, "namespace": namespace}});
    for secret in [
        objects::labelled_secret("tenant/own", &kubeconfig),
        objects::labelled_secret("neighbour/theirs", &kubeconfig),
        objects::secret("tenant/unlabelled", json!({}), &kubeconfig),
        objects::secret("tenant/ghost-kubeconfig", json!({"cluster.x-k8s.io/cluster-name": "ghost"}), &kubeconfig),
    ] {
        fleet.api.create(secret);
    }
    let _operator = fleet.start();
    for (report, spec, verdict, advice) in [
        ("tenant/management", json!({}), "False/NotPermitted", "Only a report in the namespace default"),
        ("tenant/pods", hosted(Some("neighbour")), "False/NotPermitted", "only in the report's own namespace"),
        (
            "tenant/unlabelled",
            using("unlabelled"),
            "False/NotPermitted",
            "label secret unlabelled bootwatch.dev/kubeconfig",
        ),
        ("tenant/ghost", using("ghost-kubeconfig"), "False/NotPermitted", "label secret"),
        ("tenant/theirs", using("theirs"), "False/KubeconfigInvalid", "does not exist in this namespace"),
    ] {
        fleet.api.create(objects::report(report, spec));
        fleet.report_reaches(report, 10, "Observed", verdict).await.assert_says("Observed", advice);
    }
    assert_eq!(cluster.api.requests("/"), [""; 0]);
    fleet.api.create(objects::report("tenant/own", hosted(None)));
    fleet.report_reaches("tenant/own", 10, "Observed", "True/MetricsOnly").await;
    assert_eq!([fleet.api.requests("neighbour"), cluster.api.requests("/log")], [[""; 0]; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_loses_its_label_ends_the_reading() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    fleet.api.patch("/api/v1/namespaces/default/secrets/workload", json!({"metadata": {"labels": null}}));
    fleet.reaches(340, "Observed", "False/NotPermitted").await;
    cluster.api.forget_requests();
    cluster.fail_call(HOOK, "EOF");
    pass(600).await;
    assert!(cluster.api.requests("/").is_empty() && fleet.report(REPORT)["webhooks"].is_null());
}

#[tokio::test(start_paused = true)]
async fn a_refused_credential_is_reported_until_it_is_rewritten() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    cluster.api.accept_token("second");
    cluster.logs[0].upset(Default::default());
    fleet.reaches(30, "Observed", "False/Forbidden").await;
    rewrite_secret(&fleet, REPORT, "second");
    fleet.reaches(30, "Observed", "True/Streaming").await;
    assert_eq!(fleet.event_reasons().await, ["ObservationLost", "ObservationRegained"]);
    assert!(!fleet.log().contains("second"));
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_replaced_and_revoked_at_any_moment_loses_no_observation() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 0), json!({})).await;
    for round in 0..12 {
        let token = format!("token-{round}");
        rewrite_secret(&fleet, REPORT, &token);
        cluster.api.accept_token(&token);
        assert_eq!(fleet.verdicts_during(125 + round * 7, "Observed").await, ["True/MetricsOnly"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_cluster_at_the_same_address_starts_the_report_again() {
    let (fleet, old, _operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    old.add_webhook(HOOK, webhooks::url(1));
    old.fail_call(HOOK, "EOF");
    fleet.reaches(1, "WebhookFailingClosed", "True").await;
    old.go_down();
    pass(100).await;
    let new = Cluster::new(fleet.clock, 1);
    fleet.route(REPORT, &[&new.api]);
    let report = fleet.until(40, |it| it["clusterId"] == uid(&new) && it.verdict("Observed") == "True/Streaming").await;
    assert_eq!((report.verdict("Bootstrapped"), &report["webhooks"]), ("False/WaitingForNetwork".into(), &json!(null)));
    assert_eq!(report["outages"], json!(null));
}

#[tokio::test(start_paused = true)]
async fn two_clusters_behind_one_address_are_named_and_left_alone_and_the_report_keeps_its_own() {
    let (fleet, first, _operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    let (before, second) = (fleet.report(REPORT), Cluster::bare(fleet.clock, Duration::HOUR, 1));
    fleet.route(REPORT, &[&first.api, &second.api]);
    fleet.reaches(600, "Observed", "False/TwoClusters").await.assert_says("Observed", "Two clusters answer");
    [&first, &second].iter().for_each(|cluster| cluster.api.forget_requests());
    assert_eq!(fleet.verdicts_during(600, "Observed").await, ["False/TwoClusters"]);
    assert!(first.api.requests("/").len() + second.api.requests("/").len() <= 10 * 20);
    fleet.route(REPORT, &[&first.api]);
    let after = fleet.reaches(400, "Observed", "True/Streaming").await;
    assert_eq!([&after["clusterId"], &after["milestones"]], [&before["clusterId"], &before["milestones"]]);
}

#[tokio::test(start_paused = true)]
async fn the_operators_own_lack_of_descriptors_is_not_blamed_on_the_cluster() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 0), json!({})).await;
    cluster.api.fail("/", Fault::OUT_OF_DESCRIPTORS);
    let report = fleet.reaches(100, "Observed", "False").await;
    assert_eq!((report.verdict("Observed"), &report["outages"]), ("False/OperatorLimit".into(), &json!(null)));
    report.assert_says("Observed", "ulimit -n");
}

#[tokio::test(start_paused = true)]
async fn a_kubeconfig_with_a_plugin_or_a_path_runs_and_reads_nothing() {
    let (fleet, folder) = (Fleet::new(), tempfile::tempdir().unwrap());
    let cluster = Cluster::old(fleet.clock, 1);
    fleet.route("own", &[&cluster.api]);
    let (ran, token) = (folder.path().join("ran"), folder.path().join("token"));
    std::fs::write(&token, "admin").unwrap();
    let _operator = fleet.start();
    for (section, field, value) in [
        ("user", "exec", json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]})),
        ("user", "auth-provider", json!({"name": "gcp", "config": {"cmd-path": "touch", "cmd-args": ran}})),
        ("user", "tokenFile", json!(token)),
        ("user", "client-key", json!(token)),
        ("cluster", "certificate-authority", json!(token)),
        ("cluster", "insecure-skip-tls-verify", json!(true)),
    ] {
        let (name, mut kubeconfig) = (field.to_lowercase(), Fleet::kubeconfig("own", "a-secret-token"));
        kubeconfig[format!("{section}s")][0][section][field] = value;
        fleet.api.create(objects::labelled_secret(&format!("default/{name}"), &kubeconfig));
        fleet.api.create(objects::report(&name, using(&name)));
        let report = fleet.report_reaches(&name, 10, "Observed", "False/KubeconfigInvalid").await;
        report.assert_says("Observed", &format!("it sets {field},"));
        assert!(!report.0.to_string().contains("a-secret-token"));
    }
    assert!(!ran.exists() && cluster.api.requests("/").is_empty());
    assert!(!(fleet.log() + &json!(fleet.events().await).to_string()).contains("a-secret-token"));
}
