//! Committed copies of what the code generates. `make generate` rewrites them.

use std::fmt::Display;

use bootwatch::analysis::{etcd_hint, generic_hint};
use bootwatch::api::{Cause, ConditionType, ExitReason, MilestoneName, OutageCause, PhaseName, Reason, State};
use serde_json::Value;

use crate::{bootwatch, in_repository};

fn assert_holds(path: &str, content: &str) {
    if std::env::var_os("BOOTWATCH_GENERATE").is_some() {
        std::fs::write(in_repository(path), content).unwrap();
    }
    assert!(std::fs::read_to_string(in_repository(path)).unwrap() == content, "{path} has drifted; run make generate");
}

/// Each part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
fn assert_has_parts(path: &str, parts: &[(&str, String)]) {
    let mut page = std::fs::read_to_string(in_repository(path)).unwrap();
    for (name, part) in parts {
        let (before, rest) = page.split_once(&format!("<!-- generated: {name} -->")).unwrap();
        page = format!(
            "{before}<!-- generated: {name} -->\n{part}<!-- end -->{}",
            rest.split_once("<!-- end -->").unwrap().1
        );
    }
    assert_holds(path, &page);
}

fn table<T: Display>(heading: &str, words: &[(T, &str)]) -> String {
    let rows = words.iter().map(|(word, meaning)| format!("| `{word}` | {meaning} |\n"));
    format!("| {heading} | meaning |\n|---|---|\n{}", rows.collect::<String>())
}

fn crd() -> String {
    bootwatch(&["crd"], "").ok()
}

/// Every field below `path` with its description, without the insides of repeated shapes.
fn fields(path: &str, schema: &Value, rows: &mut Vec<(String, String)>) {
    let (path, schema) = schema.get("items").map_or((path.to_owned(), schema), |items| (format!("{path}[]"), items));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (own, description) = (format!("{path}.{name}"), field["description"].as_str().unwrap_or_default());
        assert!(!description.is_empty(), "{own} has no description");
        let is_repeated = path.ends_with("Webhooks[]") || path.ends_with("Services[]");
        if is_repeated && !["name", "group", "kind"].contains(&name.as_str()) {
            continue;
        }
        rows.push((own[1..].to_owned(), description.replace('*', "\\*")));
        if name != "conditions" {
            fields(&own, field, rows);
        }
    }
}

#[test]
fn the_crd_and_the_charts_copy_of_it() {
    assert_holds("crds/bootstrapreports.yaml", &crd());
    assert_holds("charts/bootwatch/files/crd.yaml", &crd());
}

#[test]
fn the_reports_fields() {
    let crd: Value = serde_yaml::from_str(&crd()).unwrap();
    let part = |name: &'static str| {
        let mut rows = Vec::new();
        fields("", &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][name], &mut rows);
        (name, table("field", &rows.iter().map(|(field, meaning)| (field, meaning.as_str())).collect::<Vec<_>>()))
    };
    let words = [("milestones", table("milestone", MilestoneName::ALL)), ("phases", table("phase", PhaseName::ALL))];
    assert_has_parts("docs/report.md", &[[part("spec"), part("status")], words].concat());
}

#[test]
fn the_conditions() {
    let types = ConditionType::ALL.iter().map(|(name, meaning)| (name, *meaning)).collect::<Vec<_>>();
    let parts = [
        ("types", table("type", &types)),
        ("reasons", table("reason", Reason::ALL)),
        ("states", table("state", State::ALL)),
        ("outages", table("cause", OutageCause::ALL)),
    ];
    assert_has_parts("docs/conditions.md", &parts);
}

#[test]
fn the_causes() {
    let is_etcds = |cause: &Cause| (Cause::NoSpace..Cause::Unknown).contains(cause);
    let row = |(cause, meaning): &(Cause, &str)| {
        let hint = if is_etcds(cause) { etcd_hint(cause).to_string() } else { generic_hint(cause) };
        format!("| `{cause}` | {meaning} | {hint} |\n")
    };
    let causes =
        format!("| cause | meaning | next step |\n|---|---|---|\n{}", Cause::ALL.iter().map(row).collect::<String>());
    assert_has_parts("docs/causes.md", &[("causes", causes), ("exits", table("reason", ExitReason::ALL))]);
}

#[test]
fn the_flags() {
    let help =
        |command| (command, format!("```text\n{}```\n", bootwatch(&[command, "-h"], "").ok().replace(" \n", "\n")));
    assert_has_parts("docs/cli.md", &["analyze", "compare", "run"].map(help));
}
