//! JSON lines: klog's JSON format, the etcd client's lines, and the envelopes of log collectors.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::calendar::Stamp;
use super::record::Text;
use crate::api::Time;

/// The members that matter in any of those shapes, still as JSON.
#[derive(Clone, Copy, Default)]
pub struct Members<'a> {
    pub time: Member<'a>,
    pub msg: Member<'a>,
    pub caller: Member<'a>,
    pub logger: Member<'a>,
    pub error: Member<'a>,
    pub service: Member<'a>,
    pub name: Member<'a>,
    pub namespace: Member<'a>,
    /// An envelope's content.
    pub line: Member<'a>,
    pub pod: Member<'a>,
    pub host: Member<'a>,
    pub unit: Member<'a>,
    /// Objects in which envelopes keep more of the above.
    nested: [Member<'a>; 4],
}

impl<'a> Members<'a> {
    /// The object that `line` starts with, and what follows it.
    pub fn parse(line: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut objects = serde_json::Deserializer::from_slice(line).into_iter();
        let members = objects.next()?.ok()?;
        Some((members, &line[objects.byte_offset()..]))
    }

    /// Whether a Go logger wrote it, rather than a collector.
    pub fn is_record(&self) -> bool {
        self.msg.0.is_some() && self.caller.0.is_some()
    }

    /// With what the nested objects add.
    pub fn flattened(mut self, depth: u8) -> Self {
        for inner in self.nested.iter().filter_map(|member| member.object()).filter(|_| depth > 0) {
            let inner = inner.flattened(depth - 1);
            let outer = [&mut self.line, &mut self.pod, &mut self.unit, &mut self.caller];
            for (outer, inner) in outer.into_iter().zip([inner.line, inner.pod, inner.unit, inner.caller]) {
                outer.0 = outer.0.or(inner.0);
            }
        }
        self
    }

    fn slot(&mut self, key: &str) -> Option<&mut Member<'a>> {
        Some(match key {
            "msg" => &mut self.msg,
            "caller" | "file" => &mut self.caller,
            "logger" => &mut self.logger,
            "err" | "error" => &mut self.error,
            "service" => &mut self.service,
            "name" => &mut self.name,
            "namespace" => &mut self.namespace,
            "ts" | "time" | "timestamp" | "@timestamp" | "TimeGenerated" | "__REALTIME_TIMESTAMP" => &mut self.time,
            "pod" | "pod_name" | "podName" | "PodName" | "logStreamName" | "logStream" | "@logStream" => &mut self.pod,
            "_HOSTNAME" => &mut self.host,
            "SYSLOG_IDENTIFIER" | "container_name" | "containerName" | "component_name" | "category" | "Category" => {
                &mut self.unit
            }
            "properties" | "jsonPayload" => &mut self.nested[0],
            "kubernetes" | "labels" => &mut self.nested[1],
            "resource" => &mut self.nested[2],
            "sourceLocation" => &mut self.nested[3],
            _ if holds_line(key) => &mut self.line,
            _ => return None,
        })
    }
}

/// Whether collectors put the log line under this key, or in this column.
pub fn holds_line(key: &str) -> bool {
    matches!(key, "log" | "message" | "Message" | "MESSAGE" | "@message" | "textPayload" | "line" | "Line" | "log_s")
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

// By hand, as a derived visitor refuses an object with two keys for one member.
impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Key(key)) = map.next_key()? {
            match self.slot(&key) {
                Some(Member(slot @ None)) => *slot = Some(map.next_value()?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(self)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Member<'a>(Option<&'a RawValue>);

impl<'a> Member<'a> {
    /// Empty unless it is a string.
    pub fn text(self) -> Text<'a> {
        match self.0.map(|raw| raw.get().as_bytes()) {
            Some([b'"', inside @ .., b'"']) => Text::escaped(inside),
            _ => Text::default(),
        }
    }

    pub fn object(self) -> Option<Members<'a>> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// journald writes a message that has colour codes as an array of bytes.
    pub fn byte_array(self) -> Option<Vec<u8>> {
        serde_json::from_str(self.0.filter(|raw| raw.get().starts_with('['))?.get()).ok()
    }

    /// RFC 3339, or seconds to nanoseconds since the epoch: for any date since 1973 the size tells which.
    pub fn stamp(self) -> Stamp<'a> {
        let Some(text) = self.0.map(|raw| raw.get().trim_matches('"')) else { return Stamp::None };
        if text.as_bytes().get(4) == Some(&b'-') {
            return Stamp::Text(text.as_bytes());
        }
        let micros = match text.parse::<f64>() {
            Ok(seconds @ 1e8..1e11) => seconds * 1e6,
            Ok(millis @ 1e11..1e14) => millis * 1e3,
            Ok(micros @ 1e14..1e17) => micros,
            Ok(nanos @ 1e17..1e20) => nanos / 1e3,
            _ => return Stamp::None,
        };
        Stamp::Known(Time::from_micros(micros.round() as i64))
    }
}
