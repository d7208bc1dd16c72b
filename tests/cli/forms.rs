//! A log as people really save it gives the same findings as the clean log.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{JSON_LOG, LOG, analyze, bootwatch, counts, findings, gzip, retimed, timed};

fn each(wrap: impl Fn(Timestamp, &str) -> String) -> String {
    timed(LOG).into_iter().map(|(time, line)| wrap(time, line) + "\n").collect()
}

fn entries(entry: impl Fn(Timestamp, &str) -> Value) -> Vec<Value> {
    timed(LOG).into_iter().map(|(time, line)| entry(time, line)).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// What another program on the node says between kube-apiserver's lines.
const KUBELET: &str = "F0104 09:00:00.000000 7 server.go:1] Failed calling webhook, failing open no.example.com: EOF";

macro_rules! forms {
    ($($name:ident: $form:expr,)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(findings(analyze($form)), findings(analyze(LOG)));
        }
    )*};
}

forms! {
    kubectl_with_timestamps: each(|time, line| format!("{time:.9} {line}")),
    kubectl_with_a_prefix: each(|_, line| format!("[pod/kube-apiserver-a/kube-apiserver] {line}")),
    kubectl_with_both: each(|time, line| format!("[pod/kube-apiserver-a/kube-apiserver] {time:.9} {line}")),
    kubectl_ending_in_its_own_error: format!("{LOG}error: http2: client connection lost\n"),
    stern: format!("+ kube-apiserver-a › kube-apiserver\n{}", each(|_, line| format!("kube-apiserver-a kube-apiserver {line}"))),
    stern_in_colour: each(|_, line| format!("\x1b[96mkube-apiserver-a\x1b[0m \x1b[36mkube-apiserver\x1b[0m {line}")),
    stern_as_json: each(|_, line| json!({"message": line, "podName": "kube-apiserver-a", "containerName": "kube-apiserver"}).to_string()),
    cri: each(|time, line| format!("{time:.9} stderr F {line}")),
    cri_with_partial_lines: each(|time, line| format!("{time:.9} stderr P {}\n{time:.9} stderr F {}", &line[..15], &line[15..])),
    docker_json_file: each(|time, line| json!({"log": format!("{line}\n"), "stream": "stderr", "time": time}).to_string()),
    journald_with_other_units: each(|time, line| {
        let start = time.strftime("%b %d %T cp-1");
        format!("{start} kube-apiserver[9]: {line}\n{start} kubelet[7]: {KUBELET}")
    }),
    journald_as_json: each(|time, line| {
        let micros = time.as_microsecond().to_string();
        json!({"__REALTIME_TIMESTAMP": micros, "SYSLOG_IDENTIFIER": "k3s", "_HOSTNAME": "cp-1", "MESSAGE": line}).to_string()
    }),
    journald_newest_first: LOG.lines().rev().map(|line| format!("Jan 04 09:00:00 cp-1 k3s[9]: {line}\n")).collect::<String>(),
    syslog_with_other_units: each(|time, line| format!("{time:.6} cp-1 kube-apiserver[9]: {line}\n{time:.6} cp-1 kubelet[7]: {KUBELET}")),
    a_host_named_like_another_component: each(|_, line| format!("controller-1: {line}")),
    talosctl: each(|time, line| format!("192.0.2.1: {time:.9} stderr F {line}")),
    k0s: each(|_, line| format!("time=\"2027-01-04 09:00:00\" level=info msg={line:?} component=kube-apiserver stream=stderr")),
    grep_with_file_names: each(|_, line| format!("logs/kube-apiserver.log:12:{line}")),
    cloudwatch_as_json: format!("{:#}", json!({"events": entries(|time, line| json!({"timestamp": time.as_millisecond(), "message": line}))})),
    cloudwatch_as_text: each(|time, line| format!("EVENTS\t{0}\t{line}\t{0}", time.as_millisecond())),
    cloudwatch_insights: json!({"results": entries(|_, line| json!([{"field": "@message", "value": line}]))}).to_string(),
    azure_diagnostics: each(|time, line| json!({"category": "kube-apiserver", "time": time, "properties": {"log": line, "pod": "kube-apiserver-a"}}).to_string()),
    google_cloud_logging: json!(entries(|time, line| json!({"timestamp": time, "textPayload": line}))).to_string(),
    csv: format!("timestamp,message\n{}", each(|time, line| format!("{time},\"{}\"", line.replace('"', "\"\"")))),
    crlf: LOG.replace('\n', "\r\n"),
    a_byte_order_mark: format!("\u{feff}{LOG}"),
    utf16_from_powershell: utf16(&LOG.replace('\n', "\r\n")),
    gzipped: gzip(LOG),
    gzipped_in_two_members: [gzip(&LOG[..5000]), gzip(&LOG[5000..])].concat(),
    colour_codes: each(|_, line| format!("\x1b[1;31m{}\x1b[0m{}", &line[..5], &line[5..])),
    a_title_above: format!("Error: UPGRADE FAILED\n$ kubectl logs -n kube-system kube-apiserver-a\n\n{LOG}"),
    newlines_lost: LOG.replace('\n', " "),
    pasted_from_a_web_page: LOG.replace("  ", "\u{a0} "),
    no_last_newline: LOG.trim_end(),
    pasted_twice: LOG.repeat(2),
    saved_again_with_an_overlap: {
        let lines: Vec<&str> = LOG.lines().collect();
        let at = |text: &str| lines.iter().position(|line| line.contains(text)).unwrap();
        [&lines[..at("shop/cart")], &lines[at("failing closed webhook.certs")..]].concat().join("\n")
    },
}

#[test]
fn the_clean_log_has_the_failures_that_the_lab_caused() {
    let expected =
        [("inject.mesh.example.com", 7, 0), ("validate.policy.example.com", 0, 4), ("webhook.certs.example.com", 0, 2)];
    for log in [LOG, JSON_LOG, crate::NEW_LOG] {
        assert_eq!(counts(&analyze(log)), expected);
    }
}

#[test]
fn the_json_format_takes_the_same_wrappers() {
    let clean = findings(analyze(JSON_LOG));
    let cri: String = JSON_LOG.lines().map(|line| format!("2027-01-04T09:00:00Z stderr F {line}\n")).collect();
    for form in [cri, JSON_LOG.replace('\n', " "), JSON_LOG.replace('\n', "\r\n")] {
        assert_eq!(findings(analyze(form)), clean);
    }
}

#[test]
fn a_log_that_crosses_new_year_has_the_same_durations() {
    let shift = "2026-12-31T23:59:50Z".parse::<Timestamp>().unwrap().duration_since(timed(LOG)[0].0);
    let crossing = retimed(|time| time + SignedDuration::from_secs(shift.as_secs()));
    assert!(crossing.starts_with("I1231") && crossing.contains("\nW0101"));
    assert_eq!(bootwatch(&["analyze", "--all"], crossing).ok(), bootwatch(&["analyze", "--all"], LOG).ok());
}

#[test]
fn a_log_filtered_to_its_error_lines_counts_the_echoes() {
    let errors: String = LOG.lines().filter(|line| line.starts_with('E')).map(|line| format!("{line}\n")).collect();
    assert_eq!(counts(&analyze(errors)), [("inject.mesh.example.com", 7, 0)]);
}
