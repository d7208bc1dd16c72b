//! The CustomResourceDefinition, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::spec::BootstrapReport;

/// The parts of a status in which 0.1.0 kept working state. The apiserver would drop that from every read, before the
/// operator could move it into a checkpoint.
const HAD_WORKING_STATE: [&str; 8] = [
    "timeline",
    "webhooks/items",
    "conversionWebhooks/items",
    "apiServices/items",
    "apiServers/items",
    "apiServers/items/properties/exit",
    "apiServers/items/properties/etcdError",
    "storage/properties/stalls/items",
];

/// The definition as `crds/` and the chart hold it.
pub fn crd_yaml() -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let mut crd = serde_json::to_value(BootstrapReport::crd())?;
    if let Some(Value::Object(root)) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema") {
        // A report with no spec at all is as good as one with an empty spec.
        root.remove("required");
        root["properties"]["spec"]["default"] = json!({});
        root["properties"].as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).for_each(tidy);
    }
    for part in HAD_WORKING_STATE {
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/{part}");
        let schema = crd.pointer_mut(&path).ok_or_else(|| format!("the schema has no {part}"))?;
        schema["x-kubernetes-preserve-unknown-fields"] = true.into();
    }
    Ok(serde_yaml::to_string(&crd)?)
}

/// Drops what schemars adds for Rust's sake: nulls are never written, and Kubernetes has no unsigned formats.
fn tidy(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    schema.remove("nullable");
    if schema.get("type") == Some(&json!("integer")) {
        schema.insert("format".into(), json!("int64"));
    }
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.values_mut().for_each(tidy);
    }
    for nested in ["items", "additionalProperties"] {
        schema.get_mut(nested).map(tidy);
    }
}
