//! What must hold for any input. The seed is fixed, so a run is repeatable.

use std::sync::LazyLock;

use bootwatch::analysis::{Analysis, stored_size};
use bootwatch::api::{Duration, Status, Time, crd_yaml, limits};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Cluster, START, at, failure};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// A line of the given kind about `name`.
fn line(kind: u8, name: &str, text: &str) -> String {
    match kind {
        0 => failure(name, "open", text),
        1 => failure(name, "closed", "connect: connection refused"),
        2 => failure(name, "closed", "context canceled"),
        3 => format!("\"allocated clusterIPs\" service=\"shop/{name}\""),
        4 => format!("Trace[1]: \"Get\" url:/api (total time: {}ms): END", 600 + 900 * name.len()),
        5 => format!("cacher (a): conversion webhook for {name}/v1, Kind=A failed: {text}"),
        6 => format!("watch chan error: etcdserver: {text}"),
        7 => format!("Adding GroupVersion {name}.io v1"),
        8 => format!("Version: v{name}"),
        _ => format!("\"command failed\" err={text:?}"),
    }
}

fn counts_and_times(status: &Status) -> Value {
    let webhooks = status.webhooks.iter().map(|it| {
        json!([
            it.name,
            it.failed_open,
            it.failed_closed,
            it.canceled,
            it.causes,
            it.failures.first_failure,
            it.failures.last_failure
        ])
    });
    json!([
        webhooks.collect::<Vec<_>>(),
        status.milestones,
        status.phases,
        status.addons,
        status.storage,
        status.api_servers
    ])
}

/// The parts of OpenAPI that the status's schema uses. An unknown field would be pruned, and so is a misfit too.
fn misfit(value: &Value, schema: &Value) -> Option<String> {
    let fits = match (schema["type"].as_str(), value) {
        (Some("object"), Value::Object(fields)) => {
            let schema_of = |name: &str| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let missing = required.filter(|name| !fields.contains_key(*name)).map(str::to_owned).next();
            return missing.or_else(|| {
                fields.iter().find_map(|(name, field)| Some(format!("{name}.{}", misfit(field, schema_of(name))?)))
            });
        }
        (Some("array"), Value::Array(items)) => return items.iter().find_map(|item| misfit(item, &schema["items"])),
        (Some("string"), Value::String(text)) => {
            let is_short = schema["maxLength"].as_u64().is_none_or(|most| text.chars().count() as u64 <= most);
            is_short && (schema["format"] != "date-time" || text.parse::<Time>().is_ok())
        }
        (Some("integer"), number) => number.is_i64(),
        (Some("boolean"), flag) => flag.is_boolean(),
        (None, _) => schema["x-kubernetes-preserve-unknown-fields"] == true,
        _ => false,
    };
    (!fits).then(|| value.to_string())
}

static CRD: LazyLock<Value> = LazyLock::new(|| serde_yaml::from_str(&crd_yaml().unwrap()).unwrap());

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn the_order_of_replicas_changes_no_count_or_time(
        entries in prop::collection::vec((0..3usize, 1..400_000i64, 0..5u8, "[ab]{1,2}"), 0..40),
        order in Just(vec![0, 1, 2]).prop_shuffle(),
    ) {
        let mut time = at(20);
        let timed: Vec<_> = entries.iter().map(|(replica, wait, kind, name)| {
            time = time + Duration::millis(*wait);
            (*replica, time, line(*kind, name, "EOF"))
        }).collect();
        let read = |lines: Vec<&(usize, Time, String)>| {
            let mut cluster = Cluster::booting(json!({}));
            lines.iter().for_each(|(replica, time, line)| cluster.log_of(&format!("replica-{replica}"), *time, line));
            counts_and_times(&cluster.status(20_000))
        };
        let one_by_one = order.iter().flat_map(|replica| timed.iter().filter(move |entry| entry.0 == *replica));
        prop_assert_eq!(read(one_by_one.collect()), read(timed.iter().collect()));
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn every_status_fits_the_schema_and_the_size_bound_and_survives_storage(
        entries in prop::collection::vec((0..40usize, 0..10u8, "[a-z<&é]{1,300}", "[<>&\"\\\\a \u{1b}😀]{0,600}"), 0..2500),
    ) {
        let mut cluster = Cluster::booting(json!({}));
        for (index, (replica, kind, name, text)) in (0..).zip(&entries) {
            cluster.log_of(&format!("{replica:0253}"), START + Duration::millis(9000 + 70 * index), &line(*kind, name, text));
        }
        let findings = cluster.status(200);
        let status = &Status { checkpoint: cluster.analysis.checkpoint(at(200)).unwrap(), ..findings };
        let stored = serde_json::to_value(status).unwrap();
        prop_assert!(stored_size(status) <= limits::STATUS_BYTES);
        prop_assert_eq!(misfit(&stored, &CRD["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]), None);
        prop_assert!(serde_json::from_value::<Status>(stored).unwrap() == *status);
        let skipped = entries.iter().filter(|entry| entry.1 == 0).count() as u64;
        cluster.analysis = Analysis::resume(&status.checkpoint).unwrap();
        for status in [status, &cluster.status(200)] {
            prop_assert_eq!(status.webhooks.iter().map(|webhook| webhook.failed_open).sum::<u64>(), skipped);
        }
    }
}
