//! `bootwatch compare`.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{Folder, LOG, Ran, bootwatch, retimed, timed};

/// `LOG` with a longer wait for the add-on `policy`.
fn delayed(seconds: i64) -> String {
    let from = timed(LOG).into_iter().find(|(_, line)| line.contains("GroupVersion policy.example.com")).unwrap().0;
    retimed(|time| if time >= from { time + SignedDuration::from_secs(seconds) } else { time })
}

fn compare(logs: &[&str], format: &str) -> Ran {
    let folder = Folder::new();
    let names = ["today", "monday", "tuesday", "wednesday"];
    let paths: Vec<String> = names.iter().zip(logs).map(|(name, log)| folder.file(name, log)).collect();
    bootwatch(&["compare", "-o", format].into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>(), "")
}

fn differences(logs: &[&str]) -> Value {
    serde_json::from_str(&compare(logs, "json").ok()).unwrap()
}

#[test]
fn it_says_where_the_time_went() {
    let today = delayed(90).replace("validate.policy", "check.policy");
    insta::assert_snapshot!(compare(&[&today, LOG], "text").ok());
}

#[test]
fn the_others_count_by_their_median_and_may_be_saved_reports() {
    let saved = bootwatch(&["analyze", "-o", "yaml"], delayed(10)).ok();
    assert_eq!(differences(&[&delayed(60), LOG, &saved, &delayed(600)])["shared"]["change"], "50s");
}

#[test]
fn an_addon_that_came_with_an_old_one_is_still_new() {
    let found = differences(&[&LOG.replace("mesh/mesh-metrics", "tracing/collector"), LOG]);
    assert_eq!(
        (&found["newAddons"], &found["goneAddons"]),
        (&json!(["tracing/collector"]), &json!(["mesh/mesh-metrics"]))
    );
}

#[test]
fn it_says_when_the_runs_did_not_get_equally_far() {
    let found = differences(&[&LOG[..LOG.find("GroupVersion policy.example.com").unwrap()], LOG]);
    assert_eq!(
        (&found["unequal"], &found["shared"]["change"]),
        (&json!("monday went on to 2 more add-ons, the last shop/cart"), &json!("0s"))
    );
}

#[test]
fn phases_with_different_starts_are_not_compared() {
    let found = differences(&[&LOG.replace("replicasets.apps", "jobs.batch"), LOG]);
    let names: Vec<&Value> = found["phases"].as_array().unwrap().iter().map(|phase| &phase["name"]).collect();
    assert_eq!(names, ["APIServerStart", "APIServerInit", "Addons"]);
}

#[test]
fn a_log_without_a_first_boot_cannot_be_compared() {
    compare(&[LOG, "Error: unknown flag: --x"], "text").is_refusal("monday: it shows no first boot");
}
