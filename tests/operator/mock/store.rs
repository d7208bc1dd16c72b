//! Objects, their versions, and the history that watches are served from.

use std::collections::BTreeMap;

use bootwatch::api::{Duration, Time};
use bootwatch::operator::LabelSelector;
use serde_json::{Value, json};

/// What a path names. `name` is empty for a collection, and `namespace` for all of them or none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// `/api/v1/pods`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl Address {
    /// Also returns the subresource.
    pub fn of(path: &str) -> (Self, &str) {
        let parts: Vec<&str> = path.split('/').collect();
        let (version, rest) = parts.split_at(parts.len().min(if path.starts_with("/api/") { 3 } else { 4 }));
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |at: usize| rest.get(at).copied().unwrap_or_default();
        let resource = format!("{}/{}", version.join("/"), part(0));
        (Self { resource, namespace: namespace.into(), name: part(1).into() }, part(2))
    }
}

/// The objects that a list or a watch asks for.
pub struct Selection {
    pub collection: Address,
    pub labels: LabelSelector,
}

impl Selection {
    fn has(&self, address: &Address, object: &Value) -> bool {
        let Address { resource, namespace, .. } = &self.collection;
        let labels = || serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
        *resource == address.resource
            && (namespace.is_empty() || *namespace == address.namespace)
            && self.labels.inherited(&labels()).is_some()
    }
}

struct Change {
    address: Address,
    before: Option<Value>,
    after: Option<Value>,
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Address, Value>,
    /// Version `n` is made by the change at `n - 1`.
    history: Vec<Change>,
}

impl Store {
    pub fn version(&self) -> usize {
        self.history.len()
    }

    pub fn get(&self, address: &Address) -> Option<&Value> {
        self.objects.get(address)
    }

    pub fn list(&self, selection: &Selection) -> Vec<&Value> {
        self.objects.iter().filter(|(address, object)| selection.has(address, object)).map(|it| it.1).collect()
    }

    /// Creates or replaces, and fills in what the server owns.
    pub fn put(&mut self, address: Address, mut object: Value, now: Time) -> Value {
        let (before, version) = (self.objects.get(&address).cloned(), self.version() + 1);
        let generation = before.as_ref().map_or(1, |before| {
            before["metadata"]["generation"].as_u64().unwrap() + u64::from(before["spec"] != object["spec"])
        });
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.entry("uid").or_insert(format!("uid-{:016x}", fastrand::u64(..)).into());
        metadata.entry("creationTimestamp").or_insert(json!(now.truncated(Duration::SECOND)));
        metadata.insert("generation".into(), generation.into());
        metadata.insert("resourceVersion".into(), version.to_string().into());
        self.objects.insert(address.clone(), object.clone());
        self.history.push(Change { address, before, after: Some(object.clone()) });
        object
    }

    pub fn delete(&mut self, address: Address) {
        let before = Some(self.objects.remove(&address).unwrap());
        self.history.push(Change { address, before, after: None });
    }

    /// As on a real server, an object that leaves the selection is `DELETED`, with the labels that it had.
    pub fn events_after(&self, version: usize, selection: &Selection) -> String {
        let event = |(change, version): (&Change, usize)| {
            let selected = |object: &Option<Value>| object.clone().filter(|it| selection.has(&change.address, it));
            let (kind, mut object) = match (selected(&change.before), selected(&change.after)) {
                (None, after) => ("ADDED", after?),
                (Some(before), None) => ("DELETED", before),
                (Some(_), Some(after)) => ("MODIFIED", after),
            };
            object["metadata"]["resourceVersion"] = version.to_string().into();
            Some(format!("{}\n", json!({"type": kind, "object": object})))
        };
        self.history[version..].iter().zip(version + 1..).filter_map(event).collect()
    }
}

/// A JSON merge patch.
pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                if change.is_null() {
                    fields.remove(&name);
                } else {
                    merge(fields.entry(name).or_insert(Value::Null), change);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}
