//! `analyze --context`: one look, with no operator.

use std::sync::Arc;

use bootwatch::api::Duration;
use bootwatch::cluster::{Environment, Target};
use bootwatch::monitor::look_once;
use bootwatch_lab::webhooks;
use serde_json::json;
use tokio::time::Instant;

use crate::mock::{Cluster, Fleet, HOOK, REPORT, Report, pass};

/// Also returns how many seconds it took. `meanwhile` is called every second.
async fn look(fleet: &Fleet, meanwhile: impl Fn()) -> (Report, u64) {
    let environment = Environment::new(fleet.system(), Fleet::config(REPORT), Duration::minutes(1)).unwrap();
    let (target, began) = (Target { namespace: "default".into(), ..Target::default() }, Instant::now());
    let mut looked = std::pin::pin!(look_once(Arc::new(environment), target, Duration::minutes(2).std(), |_| {}));
    loop {
        tokio::select! {
            status = &mut looked => return (Report(json!(status.unwrap())), began.elapsed().as_secs()),
            () = pass(1) => meanwhile(),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_healthy_cluster_and_a_plain_outage_take_one_look() {
    let fleet = Fleet::new();
    let cluster = Cluster::old(fleet.clock, 3);
    fleet.route(REPORT, &[&cluster.api]);
    let (report, seconds) = look(&fleet, || {}).await;
    assert_eq!((&report["summary"]["webhooks"], &report["checkpoint"], seconds), (&json!("OK"), &json!(null), 0));
    cluster.add_webhook(HOOK, webhooks::service("shop/hook"));
    cluster.fail_call_ago(600, HOOK, "service \"hook\" not found");
    let (report, seconds) = look(&fleet, || {}).await;
    assert_eq!((report.verdict("WebhookFailingClosed"), seconds), ("True/ServiceNotFound".into(), 0));
}

#[tokio::test(start_paused = true)]
async fn a_webhook_whose_calls_succeed_again_has_recovered_as_the_operator_says() {
    let (fleet, cluster, _operator) = Fleet::watching(|clock| Cluster::old(clock, 1), json!({})).await;
    cluster.add_webhook(HOOK, webhooks::url(1));
    cluster.fail_call(HOOK, "EOF");
    for _ in 0..120 {
        pass(1).await;
        cluster.answer_call(HOOK);
    }
    let (report, seconds) = look(&fleet, || cluster.answer_call(HOOK)).await;
    assert_eq!([&report.webhook(HOOK)["state"], &fleet.report(REPORT).webhook(HOOK)["state"]], ["Recovered"; 2]);
    assert!(seconds <= 4, "{seconds}");
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_is_in_no_list_is_failing_if_it_fails_again_and_never_healthy() {
    for (keeps_failing, state) in [(true, "Failing"), (false, "Unknown")] {
        let fleet = Fleet::new();
        let cluster = Cluster::old(fleet.clock, 1);
        fleet.route(REPORT, &[&cluster.api]);
        cluster.fail_call(HOOK, "EOF");
        let fail_again = || (0..u8::from(keeps_failing)).for_each(|_| cluster.fail_call(HOOK, "EOF"));
        assert_eq!(look(&fleet, fail_again).await.0.webhook(HOOK)["state"], state);
    }
}
