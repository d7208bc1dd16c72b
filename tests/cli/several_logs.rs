//! Replicas, rotations, restarts and copies.

use bootwatch::api::{Cause, ExitReason, MilestoneName, Status};
use jiff::SignedDuration;

use crate::{Folder, LOG, NEW_LOG, analyze, bootwatch, counts, findings, gzip, retimed, timed};

const POD: &str = "kube-system_kube-apiserver-a_0123";

fn together(paths: &[&str]) -> Status {
    bootwatch(&[&["analyze", "-o", "json"], paths].concat(), "").status()
}

fn cri(lines: &[(jiff::Timestamp, &str)]) -> String {
    lines.iter().map(|(time, line)| format!("{time:.9} stderr F {line}\n")).collect()
}

fn only(log: &str, wanted: impl Fn(&str) -> bool) -> String {
    log.lines().filter(|line| wanted(line)).map(|line| format!("{line}\n")).collect()
}

/// `LOG`'s process as a restart would log it, `minutes` later.
fn restart(minutes: i64) -> String {
    let later = retimed(|time| time + SignedDuration::from_mins(minutes));
    only(&later, |line| !line.contains("created PriorityClass") && !line.contains("allocated clusterIPs"))
}

fn exits(status: &Status) -> Vec<Option<ExitReason>> {
    status.api_servers.iter().map(|process| process.exit.as_ref().map(|exit| exit.reason.clone())).collect()
}

#[test]
fn a_pods_folder_with_rotations_reads_as_one_log() {
    let (folder, lines) = (Folder::new(), timed(LOG));
    folder.file(&format!("{POD}/kube-apiserver/0.log.20270104-090000.gz"), gzip(cri(&lines[..60])));
    folder.file(&format!("{POD}/kube-apiserver/0.log.20270104-090100"), cri(&lines[60..130]));
    folder.file(&format!("{POD}/kube-apiserver/0.log"), cri(&lines[130..]));
    folder.file(&format!("{POD}/sidecar/0.log"), NEW_LOG);
    folder.file("README", "Error: see the logs in this folder\n");
    let status = together(&[folder.path()]);
    assert_eq!(status.api_servers[0].pod, "kube-apiserver-a");
    assert_eq!(findings(status), findings(analyze(LOG)));
}

#[test]
fn a_restart_that_dies_before_its_first_record_is_a_crash_of_its_own() {
    let (folder, lines) = (Folder::new(), timed(LOG));
    folder.file(&format!("{POD}/kube-apiserver/0.log"), cri(&lines[..130]));
    folder.file(
        &format!("{POD}/kube-apiserver/1.log"),
        cri(&[(lines[200].0, "Error: open /pki/sa.key: no such file or directory")]),
    );
    assert_eq!(exits(&together(&[folder.path()])), [None, Some(ExitReason::MissingFile)]);
}

#[test]
fn a_restart_is_not_a_bootstrap() {
    let (first, both, alone) = (analyze(LOG), analyze(LOG.to_owned() + &restart(10)), analyze(restart(10)));
    assert_eq!((&both.milestones, &both.phases, &both.addons), (&first.milestones, &first.phases, &first.addons));
    assert_eq!(both.api_servers.iter().map(|process| process.first_boot).collect::<Vec<_>>(), [true, false]);
    assert_eq!((alone.milestones.len(), alone.addons.len(), alone.ready_in), (0, 0, None));
}

#[test]
fn a_late_restart_does_not_fill_in_what_a_cut_first_log_lacks() {
    let cut = &LOG[..LOG.find("Adding GroupVersion cilium.io").unwrap()];
    let status = analyze(format!("{cut}\n{}", restart(120)));
    assert_eq!((status.milestone(&MilestoneName::NetworkReady), status.addons.len()), (None, 1));
    let status = analyze(format!("{cut}\n{}", restart(5)));
    assert!(status.addons.iter().all(|addon| !addon.api_groups.contains(&"cilium.io".into())));
}

#[test]
fn replicas_add_up_in_either_order() {
    let folder = Folder::new();
    let (first, second) = (folder.file("a.log", LOG), folder.file("b.log", restart(1)));
    let status = together(&[&first, &second]);
    assert_eq!(counts(&status)[0], ("inject.mesh.example.com", 14, 0));
    assert_eq!(status, together(&[&second, &first]));
}

#[test]
fn copies_of_one_log_count_once() {
    let (folder, lines, clean) = (Folder::new(), timed(LOG), analyze(LOG));
    let whole = folder.file("whole.log", LOG);
    let (wrapped, tail) = (folder.file("cri.log", cri(&lines)), folder.file("tail.log", cri(&lines[100..])));
    assert_eq!(findings(together(&[&tail, &whole, &wrapped])), findings(clean.clone()));
    let extract =
        folder.file("extract.log", only(LOG, |line| line.contains("Version: v") || line.contains("failing closed")));
    assert_eq!(counts(&together(&[&extract, &tail])), counts(&clean));
}

#[test]
fn two_calls_with_one_text_and_one_time_count_twice() {
    let line = only(LOG, |line| line.contains("failing open")).lines().next().unwrap().to_owned() + "\n";
    assert_eq!(counts(&analyze(line.repeat(3))), [("inject.mesh.example.com", 3, 0)]);
}

#[test]
fn different_bootstraps_are_sent_to_compare() {
    let (folder, next_day) = (Folder::new(), retimed(|time| time + SignedDuration::from_hours(24)));
    let cut_early = &next_day[..next_day.find("allocated clusterIPs").unwrap()];
    for other in [&next_day, cut_early] {
        bootwatch(&["analyze", &folder.file("a.log", LOG), &folder.file("b.log", other)], "")
            .is_refusal("bootwatch compare");
    }
}

#[test]
fn replicas_that_race_for_the_first_objects_are_one_bootstrap() {
    let (folder, racer) = (Folder::new(), retimed(|time| time + SignedDuration::from_millis(20)));
    assert_eq!(together(&[&folder.file("a.log", LOG), &folder.file("b.log", racer)]).api_servers.len(), 2);
}

#[test]
fn the_version_lines_of_k3ss_other_components_begin_no_process() {
    let version = "I0104 09:00:09.000000 1 server.go:9] Version: v1.19.3+k3s1\n";
    assert_eq!(analyze(format!("{}{version}{version}", version.replace(":09.", ":00."))).api_servers.len(), 1);
}

#[test]
fn an_etcd_address_over_several_lines_still_explains_the_exit() {
    let log = "I0104 09:00:00.000000 1 server.go:9] Version: v1.26.1\n\
        W0104 09:00:01.000000 1 logging.go:59] [core] grpc: addrConn.createTransport failed to connect to {\n  \"Addr\": \"127.0.0.1:2379\"\n\
        }. Err: connection error: desc = \"transport: Error while dialing dial tcp 127.0.0.1:2379: connect: connection refused\"\n\
        E0104 09:00:20.000000 1 run.go:74] \"command failed\" err=\"context deadline exceeded\"\n";
    let status = analyze(log);
    assert_eq!(
        (exits(&status), &status.storage.cause),
        (vec![Some(ExitReason::EtcdUnavailable)], &Some(Cause::ConnectionRefused))
    );
    assert!(status.api_servers[0].exit.as_ref().unwrap().message.contains("2379: connect: connection refused"));
}

#[test]
fn an_etcd_client_line_gives_the_year_to_the_lines_after_it() {
    let log = r#"{"level":"warn","ts":"2021-03-04T09:00:00.000Z","logger":"etcd-client","caller":"v3/retry_interceptor.go:62","msg":"retrying","error":"etcdserver: no leader"}
I0304 09:00:01.000000 1 server.go:9] Version: v1.22.0"#;
    assert!(analyze(log).api_servers[0].started_at.unwrap().to_string().starts_with("2021-03-04"));
}
