//! A stored status, as a user's script reads it.

use std::ops::Index;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Report(pub Value);

impl Index<&str> for Report {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.0[field]
    }
}

impl Report {
    /// Null if there is none.
    fn entry(&self, list: &str, key: &str, value: &str) -> &Value {
        self[list].as_array().into_iter().flatten().find(|entry| entry[key] == value).unwrap_or(&Value::Null)
    }

    pub fn condition(&self, r#type: &str) -> &Value {
        self.entry("conditions", "type", r#type)
    }

    /// `True/Reason`.
    pub fn verdict(&self, r#type: &str) -> String {
        ["status", "reason"].map(|field| self.condition(r#type)[field].as_str().unwrap_or("None")).join("/")
    }

    pub fn message(&self, r#type: &str) -> &str {
        self.condition(r#type)["message"].as_str().unwrap()
    }

    pub fn webhook(&self, name: &str) -> &Value {
        self.entry("webhooks", "name", name)
    }

    #[track_caller]
    pub fn assert_says(&self, r#type: &str, words: &str) {
        assert!(self.message(r#type).contains(words), "{type} does not say {words:?}: {}", self.message(r#type));
    }
}
