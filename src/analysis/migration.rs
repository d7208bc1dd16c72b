//! Opens a status that any released version stored.
//!
//! 0.1.0 kept its working state among the findings. It is moved from there into a checkpoint, as JSON, so that the parts
//! of the analysis need know nothing of it. The CRD preserves those fields until the first write replaces them.

use serde_json::{Value, json};

use super::checkpoint::{self, Unreadable};
use super::control_plane::etcd_hint;
use crate::api::{FailedAs, Status, Time};

const LISTS: [&str; 3] = ["webhooks", "conversionWebhooks", "apiServices"];

/// Whether it has findings or working state, and no checkpoint of this version's kind.
pub fn is_outdated(status: &Value) -> bool {
    !status["checkpoint"].is_string() && status.as_object().is_some_and(|fields| !fields.is_empty())
}

pub fn open_status(mut stored: Value) -> Result<Status, Unreadable> {
    if !is_outdated(&stored) {
        return Ok(serde_json::from_value::<Option<Status>>(stored)?.unwrap_or_default());
    }
    let mut state = state_of(&stored);
    drop_nulls(&mut state);
    stored["checkpoint"] = checkpoint::encode(&state).map_err(|_| Unreadable::Damaged)?.into();
    add_new_findings(&mut stored);
    drop_nulls(&mut stored);
    let mut status: Status = serde_json::from_value(stored)?;
    if let Some(cause) = &status.storage.cause {
        status.storage.hint = etcd_hint(cause).into();
    }
    Ok(status)
}

/// What 0.1.0 left out was its default, as it is here.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn each(list: &Value, convert: impl Fn(&Value) -> Value) -> Value {
    list.as_array().into_iter().flatten().map(convert).collect()
}

/// `object` with `more` fields. Those that the new type lacks are passed over when it is read.
fn with(object: &Value, more: Value) -> Value {
    let fields = [object, &more].into_iter().filter_map(Value::as_object).flatten();
    Value::Object(fields.map(|(name, field)| (name.clone(), field.clone())).collect())
}

/// The word of the first of `flags` that is set.
fn first_set(object: &Value, flags: &[(&str, &str)]) -> Value {
    json!(flags.iter().find(|(flag, _)| object[flag] == true).map(|(_, word)| word))
}

fn state_of(status: &Value) -> Value {
    let (timeline, checkpoint, dropped) = (&status["timeline"], &status["checkpoint"], &status["dropped"]);
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let is_bootstrapped = conditions.any(|it| it["type"] == "Bootstrapped" && it["status"] == "True");
    let mut lists = LISTS.map(|list| json!({"entries": each(&status[list], entry)}));
    lists[0]["droppedEntries"] = dropped["entries"].clone();
    lists[0]["unnamedFailures"] = dropped["unnamedFailures"].clone();
    json!({
        "clusterId": status["clusterId"],
        "controlPlane": control_plane(status),
        "timeline": with(timeline, json!({
            "milestones": {"bornAt": timeline["bornAt"], "candidates": timeline["candidates"], "believed": status["milestones"]},
            "network": {"isUp": timeline["nodeReady"], "problem": timeline["nodeProblem"], "sawTaint": timeline["sawTaint"]},
            "isBootstrapped": is_bootstrapped,
            "witnessed": timeline["sawWaiting"],
        })),
        "addons": {
            "arrivals": timeline["arrivals"],
            "steps": status["addons"],
            "isClosed": !timeline["closedAt"].is_null(),
            "expected": timeline["expected"],
            "dropped": dropped["addons"],
        },
        "webhooks": {"lists": lists, "recentServices": checkpoint["recentServices"]},
        "counters": {"baselines": checkpoint["scrapes"], "forgottenUntil": checkpoint["forgottenUntil"]},
        "conditions": status["conditions"],
    })
}

fn control_plane(status: &Value) -> Value {
    let (storage, dropped) = (&status["storage"], &status["dropped"]);
    let replica = |stream: &Value| {
        with(
            stream,
            json!({
                "position": {"cursor": stream["cursor"], "skew": stream["skew"]},
                "traces": {"pending": stream["pendingTraces"], "lastSlowCall": stream["lastSlowCall"]},
                "terminationSeenAt": stream["termination"]["exit"]["seenAt"],
            }),
        )
    };
    let process = |it: &Value| {
        with(it, json!({"found": it, "exitSeenAt": it["exit"]["seenAt"], "etcdErrorSeenAt": it["etcdError"]["seenAt"]}))
    };
    let last_error = json!({"cause": storage["cause"], "message": storage["message"], "time": storage["lastError"]});
    json!({
        "version": status["kubernetesVersion"],
        "replicas": {
            "pods": each(&status["checkpoint"]["streams"], replica),
            "gaps": status["gaps"],
            "droppedGaps": dropped["gaps"],
            "longLines": dropped["longLines"],
        },
        "processes": {
            "runs": each(&status["apiServers"], process),
            "firstBootLogged": status["timeline"]["firstBootLogged"],
            "dropped": dropped["apiServers"],
        },
        "storage": with(storage, json!({
            "lastError": (!storage["cause"].is_null()).then_some(last_error),
            "stalls": each(&storage["stalls"], |stall| json!({"found": stall, "seenAt": stall["seenAt"]})),
            "droppedStalls": dropped["stalls"],
        })),
        "outages": {"hasAnswered": status["clusterId"].is_string()},
    })
}

fn entry(entry: &Value) -> Value {
    let old = &entry["episode"];
    let listing = match (old["removed"] == true, entry["configuration"].is_object()) {
        (true, true) => json!({"Removed": old["last"]}),
        (true, false) => json!({"NeverListed": old["last"]}),
        (false, true) => json!("Listed"),
        (false, false) => Value::Null,
    };
    let episode = with(
        old,
        json!({
            "origin": first_set(old, &[("notAnInstall", "NoInstall"), ("newlyInstalled", "Install")]),
            // 0.1.0 took a question for answered though the answer never came.
            "lookup": first_set(old, &[("lookedUp", "Answered")]).as_str().filter(|_| !listing.is_null()),
            "listing": listing,
            "backend": first_set(old, &[("broken", "Broken"), ("restored", "Restored")]),
            "calls": first_set(old, &[("succeeded", "Answered"), ("unanswered", "NoneAnswered")]),
        }),
    );
    let tallies = with(&entry["tallies"], json!({"canceled": entry["canceled"], "causes": entry["causes"]}));
    with(entry, json!({"episode": old.is_object().then_some(episode), "tallies": tallies}))
}

/// Those that Events, metrics and renderers read in place of the working state.
fn add_new_findings(status: &mut Value) {
    let timeline = &status["timeline"];
    if timeline["sawWaiting"] == true {
        status["timeline"] = with(timeline, json!({"witnessed": true}));
    }
    for list in LISTS {
        let entries = status[list].as_array_mut().into_iter().flatten();
        for entry in entries.filter(|entry| entry["episode"].is_object()) {
            let episode = &entry["episode"];
            let time = |field: &str| episode[field].as_str().and_then(|time| time.parse::<Time>().ok());
            let is_install = episode["newlyInstalled"] == true && episode["notAnInstall"] != true;
            *entry = with(
                entry,
                json!({
                    "failedAs": FailedAs::of(time("lastOpen").is_some(), time("lastClosed").is_some()),
                    "failingSince": time(if is_install { "first" } else { "since" }),
                    "failingUntil": time("last").max(time("brokenUntil")).filter(|_| episode["broken"] != true),
                    "duringInstall": is_install,
                }),
            );
        }
    }
}
