//! Unusable input gets one line that names the cause, and exit status 2.

use bootwatch::api::{ConditionType, Truth};

use crate::{Folder, LOG, analyze, bootwatch, gzip};

#[test]
fn what_is_no_apiserver_log_is_refused() {
    let manager = "I0104 09:00:00.000000 1 controllermanager.go:1] Starting\nE0104 09:00:09.000000 1 run.go:74] \"command failed\" err=\"lost\"\n";
    let binary: Vec<u8> = (0..=255).cycle().take(4096).collect();
    let cases: [(&[u8], &str); 9] = [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (&binary, "binary"),
        (b"Dear diary,\ntoday the cluster came up.\n", "no kube-apiserver log record"),
        (b"error: You must be logged in to the server (Unauthorized)\n", "no kube-apiserver log record"),
        (b"{\"name\": \"not a log\"}\n", "no kube-apiserver log record"),
        (b"[{\"message\": \"cut", "broken JSON"),
        (manager.as_bytes(), "another Kubernetes component"),
        (&gzip(LOG)[..900], "input.log: "),
    ];
    for (content, cause) in cases {
        bootwatch(&["analyze", &Folder::new().file("input.log", content)], "").is_refusal(cause);
    }
}

#[test]
fn a_missing_path_or_an_empty_folder_is_refused() {
    let folder = Folder::new();
    bootwatch(&["analyze", &format!("{}/absent.log", folder.path())], "").is_refusal("absent.log: No such file");
    bootwatch(&["analyze", folder.path()], "").is_refusal("no kube-apiserver log in this folder");
}

#[test]
fn a_lone_error_line_is_a_record() {
    for (line, reason) in [("Error: unknown flag: --x", "BadFlag"), ("Error: the unforeseen", "Fatal")] {
        let status = analyze(line);
        let crashing = status.condition(&ConditionType::APIServerCrashing).unwrap();
        assert_eq!((crashing.status, crashing.reason.as_str()), (Truth::True, reason));
    }
}

#[test]
fn bad_arguments_are_named() {
    for (args, cause) in [
        (["analyze", "--deadline=1d"], "such as 90s"),
        (["analyze", "--fail-on=everything"], "failing-webhook"),
        (["run", "--report-defaults={dedline: 1m}"], "no field dedline"),
    ] {
        let ran = bootwatch(&args, LOG);
        assert!(ran.code == Some(2) && ran.errors.contains(cause), "{}", ran.errors);
    }
}

#[test]
fn when_the_api_is_down_the_error_says_how_to_get_the_log() {
    let config = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}]}";
    let folder = Folder::new();
    let flag = format!("--kubeconfig={}", folder.file("config", config));
    bootwatch(&["analyze", "--context=c", &flag], "").is_refusal("/var/log/pods");
    bootwatch(&["show", "any", &flag], "").is_refusal("/var/log/pods");
}
