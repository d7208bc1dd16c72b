//! A report as the management cluster sends it. Only its own task opens its spec and status, so one that cannot be read
//! stops no other.

use std::fmt;

use kube::Resource;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::analysis::{Analysis, Unreadable, is_outdated, open_status};
use crate::api::{BootstrapReport, Spec, Status, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub fn collection_path(namespace: Option<&str>) -> String {
    BootstrapReport::url_path(&(), namespace)
}

#[derive(Debug, Deserialize)]
pub struct RawReport {
    pub metadata: Metadata,
    #[serde(default)]
    spec: Value,
    status: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    namespace: String,
    name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub creation_timestamp: Time,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

pub struct OpenReport {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
    pub analysis: Analysis,
    /// It is stored in an earlier version's format.
    pub is_outdated: bool,
}

impl Metadata {
    pub fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

impl RawReport {
    pub fn secret(&self) -> Option<&str> {
        self.spec["kubeconfigSecretRef"]["name"].as_str()
    }

    pub fn open(self) -> Result<OpenReport, Unreadable> {
        let spec = serde_json::from_value::<Option<Spec>>(self.spec)?.unwrap_or_default();
        let stored = self.status.map_or(Ok(Value::Null), |status| serde_json::from_str(status.get()))?;
        let is_outdated = is_outdated(&stored);
        let status = open_status(stored)?;
        Ok(OpenReport {
            metadata: self.metadata,
            spec,
            analysis: Analysis::resume(&status.checkpoint)?,
            status,
            is_outdated,
        })
    }
}
