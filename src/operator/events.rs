//! Sends Events on a report. kube's recorder would merge two webhooks' notes into one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Resource;
use kube::api::{ObjectMeta, PostParams};
use kube::core::Request;
use serde::de::IgnoredAny;
use tokio::task::JoinSet;
use tracing::{Instrument, info};

use super::context::{Context, Then, complain};
use super::report::Key;
use super::transitions::Transition;
use crate::api::{Duration, Time};
use crate::cluster::RequestError;

/// One report may send this many Events at once, and then one each `REFILL`.
const BURST: i64 = 40;
const REFILL: Duration = Duration::seconds(15);

/// How many Events a report may still send.
#[derive(Debug, Default)]
struct Budget {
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
}

pub struct EventSender {
    context: Arc<Context>,
    key: Key,
    uid: String,
    budget: Budget,
    sending: JoinSet<()>,
}

impl EventSender {
    pub fn new(context: Arc<Context>, key: Key, uid: String) -> Self {
        Self { context, key, uid, budget: Budget::default(), sending: JoinSet::new() }
    }

    /// Sends those that the budget has room for, in their order. Warnings get the room first.
    pub fn send(&mut self, cluster_id: &str, transitions: Vec<Transition>) {
        while self.sending.try_join_next().is_some() {}
        let now = self.context.now();
        let warnings_that_fit: Vec<bool> = transitions.iter().map(|it| it.warning && self.budget.take(now)).collect();
        let mut events = Vec::new();
        for (transition, fits) in transitions.into_iter().zip(warnings_that_fit) {
            if fits || !transition.warning && self.budget.take(now) {
                events.push((cluster_id.to_owned(), transition));
            } else {
                self.context.metrics.count_event("dropped");
            }
        }
        if events.is_empty() {
            return;
        }
        let (context, key, uid) = (Arc::clone(&self.context), self.key.clone(), self.uid.clone());
        let send_all = async move {
            let send = |(cluster_id, transition): (String, Transition)| {
                info!(report = %key, reason = transition.reason, "{}", transition.note);
                create(&context, &key, event(&context, &key, &uid, &cluster_id, transition))
            };
            stream::iter(events).for_each_concurrent(2, send).await;
        };
        self.sending.spawn(send_all.in_current_span());
    }

    pub async fn flush(&mut self) {
        while self.sending.join_next().await.is_some() {}
    }
}

fn event(context: &Context, key: &Key, uid: &str, cluster_id: &str, transition: Transition) -> Event {
    // The name makes the apiserver itself refuse a second telling.
    let mut hasher = DefaultHasher::new();
    (uid, cluster_id, transition.reason, &transition.occurrence).hash(&mut hasher);
    let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
    Event {
        metadata: ObjectMeta { name: Some(format!("{stem}.{:016x}", hasher.finish())), ..ObjectMeta::default() },
        event_time: k8s_openapi::jiff::Timestamp::from_microsecond(context.now().micros()).ok().map(MicroTime),
        type_: Some(if transition.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(transition.reason.into()),
        action: Some("Observe".into()),
        note: Some(transition.note),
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
    }
}

/// An Event that fails is not tried again: the status has what it would have said.
async fn create(context: &Context, key: &Key, event: Event) {
    let url = Request::new(Event::url_path(&(), Some(&key.namespace)));
    let request = url.create(&PostParams::default(), serde_json::to_vec(&event).unwrap_or_default());
    let _place = context.event_writes.acquire().await;
    match context.send_event(request).await {
        Ok(reply) => {
            context.metrics.count_event("sent");
            reply.json::<IgnoredAny>().await.ok();
        }
        Err(refusal) if refusal.error == RequestError::CONFLICT => {}
        Err(refusal) => {
            context.metrics.count_event("failed");
            complain(&format!("create an Event on {key}"), &refusal, Then::GiveUp);
        }
    }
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
