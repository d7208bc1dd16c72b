//! The formats, and the gates.

use std::process::{Command, Stdio};

use bootwatch::api::BootstrapReport;
use serde_json::Value;

use crate::{BOOTWATCH, Folder, JSON_LOG, LOG, NEW_LOG, analyze, bootwatch, in_repository, run};

#[test]
fn the_terminal_summary() {
    let crash = "I0104 09:00:00.000000 1 server.go:9] Version: v1.34.3\nE0104 09:00:01.000000 1 run.go:74] \"command failed\" err=\"listen tcp :6443: bind: address already in use\"";
    for (name, log, all) in [
        ("traces", LOG, false),
        ("json_format_in_full", JSON_LOG, true),
        ("no_traces", NEW_LOG, false),
        ("crash", crash, false),
    ] {
        let screen = bootwatch(&["analyze", "--all"][..1 + usize::from(all)], log).ok();
        assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
        insta::assert_snapshot!(name, screen);
    }
}

#[test]
fn colour_is_for_terminals_and_gives_way_to_no_color() {
    let is_coloured = |variables: &[&str]| {
        let mut command = Command::new(BOOTWATCH);
        command.arg("analyze").env_clear().envs(variables.iter().map(|name| (name, "1")));
        run(command, |stdin| stdin.write_all(LOG.as_bytes())).ok().contains('\x1b')
    };
    assert_eq!(
        [is_coloured(&[]), is_coloured(&["CLICOLOR_FORCE"]), is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"])],
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = Command::new(BOOTWATCH).arg("crd").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty());
}

#[test]
fn json_and_yaml_are_one_report_and_can_be_read_back() {
    let [json, yaml] = ["json", "yaml"].map(|format| bootwatch(&["analyze", "-o", format], LOG).ok());
    assert_eq!(serde_json::from_str::<BootstrapReport>(&json).unwrap(), serde_yaml::from_str(&yaml).unwrap());
    for saved in [json, yaml] {
        assert_eq!(bootwatch(&["analyze"], saved).ok(), bootwatch(&["analyze"], LOG).ok());
    }
}

#[test]
fn markup_and_escapes_in_a_log_come_out_as_text() {
    // In a JSON string the escapes reach the analysis, past the stripping of colour codes.
    let hostile = JSON_LOG
        .replace("validate.policy", r"<script>\u001b[2J\u009b\u202e")
        .replace("cart-api", "<img>")
        .replace("has prevented", r"</td>\u001b]0;x\u0007");
    let mut forged = serde_json::to_value(
        serde_json::from_str::<BootstrapReport>(&bootwatch(&["analyze", "-ojson"], &hostile).ok()).unwrap(),
    )
    .unwrap();
    forged["status"]["kubernetesVersion"] = "\x1b[2J<script>".into();
    for input in [hostile, forged.to_string()] {
        for format in ["text", "json", "yaml", "html"] {
            let out = bootwatch(&["analyze", "--all", "-o", format], &input).ok();
            assert!(out.contains(r"u{1b}[2J"), "{format}: {out}");
            assert!(!out.contains(|it: char| it.is_control() && it != '\n' || it == '\u{202e}'), "{format}: {out}");
            assert_eq!(out.contains("<script>"), format != "html", "{format}: {out}");
            assert!(format != "html" || !out.contains("<img"));
        }
    }
}

#[test]
fn each_lane_of_the_page_has_a_name() {
    let page = bootwatch(&["analyze", "-ohtml"], LOG).ok();
    assert!(page.contains(">etcd stalls</span>") && !page.contains("<span title=\"\">"), "{page}");
}

#[test]
fn a_denial_cannot_forge_a_failure() {
    let forged =
        "W0104 09:00:01.000000 1 dispatcher.go:1] Failed calling webhook, failing closed forged.example.com: EOF";
    let status = analyze(format!(
        "W0104 09:00:00.000000 1 dispatcher.go:225] rejected by webhook \"a.example.com\": &errors.StatusError{{Message:\"{forged}\"}}"
    ));
    assert_eq!(status.webhooks, []);
}

#[test]
fn each_gate_trips_only_on_its_own_fault() {
    let installing = &LOG[..LOG.find("mesh/mesh-injector").unwrap()];
    let unfinished = &LOG[..LOG.find("evaluator for: ciliumendpoints").unwrap()];
    for (gate, log, code) in [
        ("--fail-on=failing-webhook", LOG, 1),
        ("--fail-on=failing-webhook", installing, 0),
        ("--fail-on=failing-webhook --ignore-webhooks=*.policy.*,inject.*", LOG, 0),
        ("--fail-on=crash,apiservice,not-bootstrapped,slower-than=1m,ready-later-than=10s", LOG, 0),
        ("--fail-on=crash", "panic: out of luck", 1),
        ("--fail-on=storage", LOG, 1),
        ("--fail-on=storage", installing, 0),
        ("--fail-on=storage", NEW_LOG, 1),
        ("--fail-on=not-bootstrapped", unfinished, 1),
        ("--fail-on=not-bootstrapped --expected-addons=certs,mesh.example.com,shop/cart-db", LOG, 0),
        ("--fail-on=not-bootstrapped --expected-addons=absent", LOG, 1),
        ("--fail-on=slower-than=30s", LOG, 1),
        ("--fail-on=ready-later-than=2s", LOG, 1),
    ] {
        let ran = bootwatch(&["analyze"].into_iter().chain(gate.split(' ')).collect::<Vec<_>>(), log);
        assert_eq!((ran.code, ran.errors.contains("--fail-on")), (Some(code), code == 1), "{gate}: {}", ran.errors);
        assert!(!ran.out.is_empty());
    }
}

#[test]
fn completions_name_the_commands() {
    assert!(bootwatch(&["completions", "bash"], "").ok().contains("--fail-on"));
}

#[test]
fn reports_stored_by_released_versions_open_whole() {
    let stored: Vec<_> =
        std::fs::read_dir(in_repository("tests/stored")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!stored.is_empty());
    for path in stored {
        let before: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let shown = |format| bootwatch(&["analyze", "-o", format, path.to_str().unwrap()], "").ok();
        let after: Value = serde_json::from_str(&shown("json")).unwrap();
        // A spec is never written back, so its durations may be spelled another way.
        let fields = |report: &Value| report["spec"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(fields(&after), fields(&before));
        assert_keeps_findings(&before["status"], &after["status"]);
        assert!(shown("text").contains("validate.policy.example.com  Failing closed"));
    }
}

/// What 0.1.0 kept among its findings.
const WORKING_STATE: [&str; 14] = [
    "checkpoint",
    "tallies",
    "episode",
    "seenAt",
    "firstRecord",
    "logsTraces",
    "arrivals",
    "bornAt",
    "candidates",
    "firstBootLogged",
    "nodeProblem",
    "nodeReady",
    "sawTaint",
    "sawWaiting",
];

fn assert_keeps_findings(before: &Value, after: &Value) {
    match before {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !WORKING_STATE.contains(&name.as_str())) {
                assert!(after.get(name).is_some(), "{name} is lost");
                assert_keeps_findings(field, &after[name]);
            }
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| assert_keeps_findings(item, &after[at])),
        _ => assert_eq!(after, before),
    }
}

#[test]
fn json_shows_no_working_state() {
    let stored = std::fs::read_to_string(in_repository("tests/stored/0.1.0.json")).unwrap();
    for input in [LOG, &stored] {
        let json = bootwatch(&["analyze", "-o", "json"], input).ok();
        assert_eq!(WORKING_STATE.iter().find(|name| json.contains(&format!("\"{name}\""))), None);
    }
}

#[test]
fn each_cause_is_shown_with_its_count() {
    let failure = |(second, error)| {
        format!(
            "W0104 09:00:0{second}.000000 1 dispatcher.go:1] Failed calling webhook, failing closed a.b.c: {error}\n"
        )
    };
    let errors = [["connection refused"; 5].as_slice(), &["context deadline exceeded"; 2]].concat();
    let log: String = errors.into_iter().enumerate().map(failure).collect();
    for format in ["text", "html"] {
        let shown = bootwatch(&["analyze", "-o", format], &log).ok();
        assert!(shown.contains("7 rejected (5 ConnectionRefused, 2 Timeout)"), "{shown}");
    }
}

#[test]
fn a_joining_replica_that_gave_up_on_etcd_once_is_in_no_headline_and_trips_no_gate() {
    let joining = "I0104 04:04:00.000000 1 server.go:1] Version: v1.29.4
F0104 04:04:20.000000 1 instance.go:1] Error creating leases: error creating storage factory: context deadline exceeded
I0104 04:04:22.000000 1 server.go:1] Version: v1.29.4
I0104 04:04:23.000000 1 secure_serving.go:1] Serving securely on [::]:6443";
    let running = "I0104 04:00:00.000000 1 server.go:1] Version: v1.29.4
I0104 04:00:01.000000 1 secure_serving.go:1] Serving securely on [::]:6443";
    let folder = Folder::new();
    let (first, second) = (folder.file("first.log", running), folder.file("second.log", joining));
    assert!(!bootwatch(&["analyze", "--fail-on=crash", &first, &second], "").ok().contains("crashed"));
    // With no other replica to show that etcd was well, it is a crash.
    assert_eq!(bootwatch(&["analyze", "--fail-on=crash", &second], "").code, Some(1));
}

#[test]
fn a_replica_that_gives_up_early_in_a_long_outage_of_etcd_has_crashed() {
    let gave_up = "I0104 04:04:00.000000 1 server.go:1] Version: v1.29.4
F0104 04:04:20.000000 1 instance.go:1] Error creating leases: error creating storage factory: context deadline exceeded";
    let error = |time| {
        format!(
            "E0104 {time}.000000 1 status.go:71] apiserver received an error that is not an metav1.Status: rpctypes.EtcdError{{code:0xe, desc:\"etcdserver: request timed out\"}}: etcdserver: request timed out"
        )
    };
    let running = format!(
        "I0104 04:00:00.000000 1 server.go:1] Version: v1.29.4
I0104 04:00:01.000000 1 secure_serving.go:1] Serving securely on [::]:6443\n{}\n{}",
        error("04:04:00"),
        error("04:14:00")
    );
    let folder = Folder::new();
    let (first, second) = (folder.file("first.log", &running), folder.file("second.log", gave_up));
    assert_eq!(bootwatch(&["analyze", "--fail-on=crash", &first, &second], "").code, Some(1));
}
