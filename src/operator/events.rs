//! Sends Events on a report. kube's recorder would merge two webhooks' notes into one.

use std::hash::{DefaultHasher, Hash, Hasher};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use tracing::info;

use super::notes::Note;
use super::store::Key;
use super::{Context, complain, in_time, status_code};
use crate::api::{Duration, Time};

/// One report may send this many Events at once, and then one each `REFILL`.
const BURST: i64 = 40;
const REFILL: Duration = Duration::seconds(15);

/// How many Events a report may still send.
#[derive(Debug, Default)]
pub struct Budget {
    /// When it will be whole again.
    spent_until: Time,
}

impl Budget {
    fn take(&mut self, now: Time) -> bool {
        let spent_until = self.spent_until.max(now) + REFILL;
        let allowed = spent_until - now <= REFILL.times(BURST);
        if allowed {
            self.spent_until = spent_until;
        }
        allowed
    }

    /// The notes that fit, in their order. Warnings get the room first.
    pub fn admit(&mut self, context: &Context, notes: Vec<Note>, now: Time) -> Vec<Note> {
        let warned: Vec<bool> = notes.iter().map(|note| note.warning && self.take(now)).collect();
        let admitted = notes.into_iter().zip(warned).filter(|(note, warned)| {
            let admitted = *warned || self.take(now) && !note.warning;
            if !admitted {
                context.metrics.count_event("dropped");
            }
            admitted
        });
        admitted.map(|(note, _)| note).collect()
    }
}

/// An Event that fails is not tried again: the status has what it would have said.
pub async fn send(context: &Context, key: &Key, uid: &str, cluster_id: &str, notes: Vec<Note>) {
    let events = &Api::<Event>::namespaced(context.client.clone(), &key.namespace);
    let send = |note: Note| async move {
        info!(report = %key, reason = note.reason, "{}", note.text);
        // The name makes the apiserver itself refuse a second telling.
        let mut hasher = DefaultHasher::new();
        (uid, cluster_id, note.reason, &note.occurrence).hash(&mut hasher);
        let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let event = Event {
            metadata: ObjectMeta { name: Some(format!("{stem}.{:016x}", hasher.finish())), ..ObjectMeta::default() },
            event_time: Some(MicroTime(Time::now().timestamp())),
            type_: Some(if note.warning { "Warning" } else { "Normal" }.into()),
            reason: Some(note.reason.into()),
            action: Some("Observe".into()),
            note: Some(note.text),
            regarding: Some(ObjectReference {
                api_version: Some("bootwatch.dev/v1alpha1".into()),
                kind: Some("BootstrapReport".into()),
                namespace: Some(key.namespace.clone()),
                name: Some(key.name.clone()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            }),
            reporting_controller: Some("bootwatch.dev/operator".into()),
            reporting_instance: Some(context.settings.identity.clone()),
            ..Event::default()
        };
        let _place = context.event_writes.acquire().await;
        match in_time(events.create(&PostParams::default(), &event)).await {
            Ok(_) => context.metrics.count_event("sent"),
            Err(error) if status_code(&error) == Some(409) => {}
            Err(error) => {
                context.metrics.count_event("failed");
                complain(&format!("create an Event on {key}"), status_code(&error), &error);
            }
        }
    };
    stream::iter(notes).for_each_concurrent(2, send).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_a_burst_and_then_a_trickle() {
        let (mut budget, start) = (Budget::default(), Time::now());
        assert_eq!((0..1000).filter(|_| budget.take(start)).count(), 40);
        assert_eq!((1..=600).filter(|&second| budget.take(start + Duration::seconds(second))).count(), 40);
    }
}
