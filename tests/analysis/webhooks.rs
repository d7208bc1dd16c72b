//! Install races, outages and their ends.

use bootwatch::api::ConditionType::{WebhookFailingClosed, WebhookFailingOpen};
use bootwatch::api::State::{self, Failing, Installing, Quiet, Recovered};
use bootwatch::api::{Calls, Duration, Time};
use bootwatch::facts::{Input, Scrape, WebhookCounters};
use serde_json::json;

use crate::{Cluster, at, failure};

const HOOK: &str = "hook.example.com";
const REFUSED: &str = "dial tcp 192.0.2.1:443: connect: connection refused";

impl Cluster {
    fn fail(&mut self, second: i64, error: &str) {
        self.log(second, &failure(HOOK, "closed", error));
    }

    fn state(&mut self, second: i64) -> State {
        self.status(second).webhooks[0].failures.state.clone()
    }

    fn scrape(&mut self, second: i64, process_start: Time, closed: u64, succeeded: u64) {
        let webhooks =
            [(HOOK.into(), WebhookCounters { failed: Calls { open: 0, closed }, succeeded, denied: None })].into();
        let scrape = Scrape { process_start, webhooks, ..Scrape::default() };
        self.analysis.apply(Input::Scrape { scrape: &scrape, began_at: at(second) });
    }

    fn rejected(&mut self, second: i64) -> u64 {
        self.status(second).webhooks[0].failed_closed
    }
}

#[test]
fn an_install_race_raises_nothing_and_is_not_made_an_outage_by_the_clock() {
    let mut cluster = Cluster::booting(json!({}));
    [20, 100].into_iter().for_each(|second| cluster.fail(second, REFUSED));
    assert_eq!(cluster.verdict(100, WebhookFailingClosed), "False/Installing");
    assert_eq!([cluster.state(399), cluster.state(400)], [Installing, Quiet]);
}

#[test]
fn failures_past_the_grace_or_with_another_cause_are_an_outage() {
    for (second, error, verdict) in
        [(141, REFUSED, "True/ConnectionRefused"), (21, "context deadline exceeded", "True/Timeout")]
    {
        let mut cluster = Cluster::booting(json!({}));
        cluster.fail(20, REFUSED);
        cluster.fail(second, error);
        assert_eq!(
            [cluster.verdict(second, WebhookFailingClosed), cluster.verdict(second, WebhookFailingOpen)],
            [verdict, "False/NoFailures"]
        );
    }
}

#[test]
fn on_an_old_cluster_only_a_new_service_makes_an_install() {
    for (service, state) in [("shop/hook", Installing), ("shop/other", Failing)] {
        let mut cluster = Cluster::old();
        cluster.service(10, service);
        cluster.fail(20, REFUSED);
        assert_eq!(cluster.state(20), state);
    }
}

#[test]
fn silence_is_not_recovery_and_a_success_is() {
    let (mut silent, mut answering) = (Cluster::old(), Cluster::old());
    [&mut silent, &mut answering].into_iter().for_each(|cluster| cluster.fail(0, "EOF"));
    assert_eq!((silent.state(1), silent.analysis.evaluate(at(1)).1.next_change), (Failing, Some(at(300))));
    assert_eq!(silent.state(300), Quiet);
    answering.scrape(1, at(-99), 1, 7);
    answering.scrape(20, at(-99), 1, 8);
    assert_eq!([answering.state(29), answering.state(30)], [Failing, Recovered]);
}

#[test]
fn a_webhook_that_is_called_every_ten_minutes_is_one_outage() {
    let mut cluster = Cluster::old();
    for second in (0..7200).step_by(30) {
        if second % 600 == 0 {
            cluster.fail(second, "EOF");
        }
        cluster.scrape(second + 1, at(-99), second as u64 / 600 + 1, 7);
        assert_eq!(cluster.state(second + 1), Failing, "at {second}");
    }
}

#[test]
fn each_relapse_doubles_the_wait() {
    let mut cluster = Cluster::old();
    for (run, (second, hold)) in (1..).zip([(0, 30), (100, 60), (300, 120)]) {
        cluster.fail(second, "EOF");
        cluster.scrape(second + 1, at(-99), run, 10 * run);
        cluster.scrape(second + 10, at(-99), run, 10 * run + 1);
        assert_eq!([cluster.state(second + hold - 1), cluster.state(second + hold)], [Failing, Recovered]);
    }
}

#[test]
fn a_failure_that_both_witnesses_saw_counts_once() {
    let mut cluster = Cluster::old();
    (0..3).for_each(|second| cluster.fail(second, "EOF"));
    cluster.fail(3, "context canceled");
    cluster.scrape(4, at(-99), 4, 0);
    assert_eq!((cluster.rejected(4), cluster.status(4).webhooks[0].canceled), (3, 1));
}

#[test]
fn replicas_behind_one_address_and_restarts_do_not_distort_counters() {
    let mut cluster = Cluster::old();
    for (second, (process, closed)) in (0..).zip([(-99, 5), (-50, 2), (-99, 5), (-50, 2)]) {
        cluster.scrape(second, at(process), closed, 0);
    }
    assert_eq!((cluster.rejected(4), cluster.verdict(4, WebhookFailingClosed)), (7, "False/Quiet".into()));
    cluster.scrape(5, at(-99), 6, 0);
    cluster.scrape(6, at(5), 1, 0);
    assert_eq!((cluster.rejected(6), cluster.state(6)), (9, Failing));
}

#[test]
fn setting_a_nodes_clock_does_not_count_its_failures_again() {
    let (mut cluster, fraction) = (Cluster::old(), Duration::millis(570));
    cluster.scrape(0, at(-9000) + fraction, 5, 0);
    cluster.scrape(30, at(-9600) + fraction, 5, 0);
    assert_eq!(cluster.rejected(30), 5);
}

#[test]
fn an_ignored_webhook_is_counted_and_raises_nothing() {
    let mut cluster = Cluster::booting(json!({"ignoreWebhooks": ["hook.*"]}));
    cluster.fail(20, "EOF");
    assert_eq!((cluster.rejected(20), cluster.verdict(20, WebhookFailingClosed)), (1, "False/NoFailures".into()));
}

#[test]
fn one_network_fault_behind_several_webhooks_is_named_once() {
    let mut cluster = Cluster::old();
    for name in ["a", "b"] {
        cluster.log(0, &failure(name, "closed", "i/o timeout").replace("hook.shop", &format!("{name}.shop")));
    }
    let message = cluster.status(0).condition(&WebhookFailingClosed).unwrap().message.clone();
    assert_eq!(message.matches("2 backends are failing together").count(), 1, "{message}");
}

#[test]
fn details_that_were_left_out_for_room_come_back_when_there_is_some() {
    let mut cluster = Cluster::old();
    let mut status_after = |second, error: &str| {
        (0..250).for_each(|name| cluster.log(second, &failure(&format!("hook-{name}"), "closed", error)));
        cluster.status(second)
    };
    let (full, roomy) = (status_after(0, &"<".repeat(400)), status_after(1, "EOF"));
    assert!(full.dropped.details && full.webhooks[0].failures.hint.is_empty());
    assert!(!roomy.dropped.details && !roomy.webhooks[0].failures.hint.is_empty());
}
