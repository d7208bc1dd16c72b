//! The formats, and the gates.

use std::process::{Command, Stdio};

use bootwatch::api::BootstrapReport;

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
    for text in stored.iter().map(|path| std::fs::read_to_string(path).unwrap()) {
        let before: serde_json::Value = serde_json::from_str(&text).unwrap();
        let after = serde_json::to_value(serde_json::from_str::<BootstrapReport>(&text).unwrap()).unwrap();
        // A spec is never written back, so its durations may be spelled another way.
        let fields =
            |report: &serde_json::Value| report["spec"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!((fields(&after), &after["status"]), (fields(&before), &before["status"]));
        assert!(
            bootwatch(&["analyze", &Folder::new().file("report.json", &text)], "")
                .ok()
                .contains("validate.policy.example.com")
        );
    }
}
