//! The operator's own health, and what outlives a report: how long bootstraps took and how they ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::fleet_metrics::Fleet;
use crate::api::{Duration, PhaseName, Status, Time};
use crate::cluster::Environment;

type Label = [(&'static str, &'static str); 1];

/// From an apiserver's start to an afternoon of add-ons, in seconds.
#[rustfmt::skip]
const BUCKETS: [f64; 28] = [
    1., 2., 3., 5., 7.5, 10., 15., 20., 30., 45., 60., 90., 120., 180., 240., 300., 450., 600., 900., 1200., 1800., 2700.,
    3600., 5400., 7200., 10800., 14400., 21600.,
];

fn histogram() -> Histogram {
    Histogram::new(BUCKETS)
}

pub struct Metrics {
    registry: Registry,
    ready: AtomicBool,
    pub fleet: Arc<Fleet>,
    pub leader: Gauge,
    pub unreadable: Gauge,
    pub watch_errors: Counter,
    pub discovery_errors: Counter,
    writes: Family<Label, Counter>,
    events: Family<Label, Counter>,
    outcomes: Family<Label, Counter>,
    phases: Family<Label, Histogram, fn() -> Histogram>,
    ready_in: Histogram,
    total: Histogram,
}

/// Every series exists from the start, or `increase()` would miss its first step.
fn counters(label: &'static str, values: &[&'static str]) -> Family<Label, Counter> {
    let family = Family::<Label, Counter>::default();
    for value in values {
        drop(family.get_or_create(&[(label, value)]));
    }
    family
}

impl Metrics {
    pub fn new(environment: Arc<Environment>) -> Self {
        let mut metrics = Self {
            registry: Registry::default(),
            ready: AtomicBool::new(false),
            fleet: Arc::new(Fleet::new(environment)),
            leader: Gauge::default(),
            unreadable: Gauge::default(),
            watch_errors: Counter::default(),
            discovery_errors: Counter::default(),
            writes: counters("result", &["written", "conflict", "failed"]),
            events: counters("result", &["sent", "dropped", "failed"]),
            outcomes: counters("outcome", &["Complete", "DeadlineExceeded", "Abandoned"]),
            phases: Family::new_with_constructor(histogram),
            ready_in: histogram(),
            total: histogram(),
        };
        for (phase, _) in PhaseName::ALL {
            drop(metrics.phases.get_or_create(&[("phase", phase.as_str())]));
        }
        let registry = &mut metrics.registry;
        registry.register_collector(Box::new(Arc::clone(&metrics.fleet)));
        let registry = registry.sub_registry_with_prefix("bootwatch");
        registry.register("build", "The operator's version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        registry.register("leader", "1 while this process keeps the reports", metrics.leader.clone());
        registry.register(
            "reports_unreadable",
            "Reports that cannot be read, and are left as they are",
            metrics.unreadable.clone(),
        );
        registry.register("watch_errors", "Failed watches of the management cluster", metrics.watch_errors.clone());
        registry.register(
            "discovery_errors",
            "Failures to list Clusters or to create a report",
            metrics.discovery_errors.clone(),
        );
        registry.register("status_writes", "Status writes by result", metrics.writes.clone());
        registry.register("events", "Events by result", metrics.events.clone());
        registry.register("bootstraps", "Witnessed bootstraps by their first outcome", metrics.outcomes.clone());
        registry.register("bootstrap_phase_seconds", "Phases of witnessed bootstraps", metrics.phases.clone());
        registry.register("bootstrap_ready_seconds", "readyIn of witnessed bootstraps", metrics.ready_in.clone());
        registry.register(
            "bootstrap_total_seconds",
            "total of witnessed bootstraps, once it is final",
            metrics.total.clone(),
        );
        metrics
    }

    pub fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Relaxed)
    }

    pub fn count_write(&self, result: &'static str) {
        self.writes.get_or_create(&[("result", result)]).inc();
    }

    pub fn count_event(&self, result: &'static str) {
        self.events.get_or_create(&[("result", result)]).inc();
    }

    /// Takes the step between two stored statuses. A step is stored once, so nothing is fed twice, even across restarts.
    pub fn bootstrap_advanced(&self, old: &Status, new: &Status, report_created: Time) {
        if new.timeline.missed_deadline && !old.timeline.missed_deadline {
            self.count_outcome("DeadlineExceeded");
        }
        if !was_witnessed(new, report_created) {
            return;
        }
        if !old.is_bootstrapped() {
            if !new.timeline.missed_deadline {
                self.count_outcome("Complete");
            }
            if let Some(ready_in) = new.ready_in {
                self.ready_in.observe(ready_in.as_seconds());
            }
            self.observe_phases(new, |phase| *phase != PhaseName::Addons);
        }
        if new.timeline.closed_at.is_some() && !(old.is_bootstrapped() && old.timeline.closed_at.is_some()) {
            self.observe_total(new);
        }
    }

    /// Short-lived clusters are gone before their timeline closes.
    pub fn report_deleted(&self, last: &Status, report_created: Time) {
        if was_witnessed(last, report_created) && last.timeline.closed_at.is_none() {
            self.observe_total(last);
        } else if last.timeline.witnessed && !last.is_bootstrapped() && !last.timeline.missed_deadline {
            self.count_outcome("Abandoned");
        }
    }

    fn count_outcome(&self, outcome: &'static str) {
        self.outcomes.get_or_create(&[("outcome", outcome)]).inc();
    }

    fn observe_total(&self, status: &Status) {
        if let Some(total) = status.total {
            self.total.observe(total.as_seconds());
        }
        self.observe_phases(status, |phase| *phase == PhaseName::Addons);
    }

    fn observe_phases(&self, status: &Status, wanted: impl Fn(&PhaseName) -> bool) {
        for (name, _) in PhaseName::ALL.iter().filter(|(name, _)| wanted(name)) {
            if let Some(phase) = status.phases.iter().find(|phase| phase.name == *name) {
                self.phases.get_or_create(&[("phase", name.as_str())]).observe(phase.duration.as_seconds());
            }
        }
    }
}

/// Whether the cluster was bootstrapped while its report existed.
fn was_witnessed(status: &Status, report_created: Time) -> bool {
    let timeline = &status.timeline;
    let in_time = timeline.bootstrapped_at.is_some_and(|ready| ready + Duration::SECOND > report_created);
    status.is_bootstrapped() && (timeline.witnessed || in_time)
}
