//! The metrics that are read off at each scrape: every report's stored status, and the requests made for them all.
//! So a deleted report's series go with it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};

use super::report::Key;
use crate::api::{ConditionType, Dependency, Kind, Policy, Status, Time, Truth};
use crate::cluster::Environment;

#[derive(Debug)]
pub struct Fleet {
    environment: Arc<Environment>,
    reports: Mutex<BTreeMap<Key, Arc<Status>>>,
}

/// Takes one series: its labels, other than the report's, and its value.
type Series<'a> = &'a mut dyn FnMut(&[(&str, &str)], f64);

/// Name, type, help, and the series of one report.
type Metric = (&'static str, MetricType, &'static str, fn(&Status, Time, Series<'_>));

const METRICS: &[Metric] = &[
    ("bootwatch_report_info", Gauge, "1 for each report, with the cluster's version.", |status, _, series| {
        series(&[("kubernetes_version", &status.kubernetes_version)], 1.);
    }),
    ("bootwatch_condition", Gauge, "1 for each condition, with its status and reason.", |status, _, series| {
        for it in &status.conditions {
            series(&[("type", it.r#type.as_str()), ("status", it.status.as_str()), ("reason", it.reason.as_str())], 1.);
        }
    }),
    ("bootwatch_phase_seconds", Gauge, "The duration of each phase.", |status, _, series| {
        status.phases.iter().for_each(|phase| series(&[("phase", phase.name.as_str())], phase.duration.as_seconds()));
    }),
    ("bootwatch_ready_seconds", Gauge, "readyIn.", |status, _, series| {
        status.ready_in.into_iter().for_each(|ready_in| series(&[], ready_in.as_seconds()));
    }),
    ("bootwatch_total_seconds", Gauge, "total.", |status, _, series| {
        status.total.into_iter().for_each(|total| series(&[], total.as_seconds()));
    }),
    (
        "bootwatch_webhook_state",
        Gauge,
        "1 for each webhook that has failed, with its state and latest cause.",
        |status, _, series| {
            for Dependency { kind, name, failures, .. } in status.all_webhooks() {
                let kind = if kind == Kind::Admission { "admission" } else { "conversion" };
                let (state, cause) =
                    (failures.state.as_str(), failures.cause.as_ref().map_or("", |cause| cause.as_str()));
                let ignored = if failures.ignored { "true" } else { "false" };
                series(
                    &[("webhook", name), ("kind", kind), ("state", state), ("cause", cause), ("ignored", ignored)],
                    1.,
                );
            }
        },
    ),
    (
        "bootwatch_webhook_outage_seconds",
        Gauge,
        "How long a webhook that raises a condition is known to have been failing. Absent otherwise.",
        |status, now, series| {
            // Nothing is known of the time since the cluster was last seen.
            let lost = status.condition(&ConditionType::Observed).filter(|observed| observed.status != Truth::True);
            let known_until = lost.map_or(now, |observed| observed.last_transition_time);
            for policy in Policy::ALL.into_iter().filter(|policy| status.truth(&policy.condition()) == Truth::True) {
                for entry in status.all_webhooks().filter(|entry| entry.is_failing() && entry.failed(policy)) {
                    let outage = entry.outage(known_until).unwrap_or_default();
                    series(&[("webhook", entry.name), ("policy", policy.as_str())], outage.as_seconds());
                }
            }
        },
    ),
    ("bootwatch_webhook_failures", Counter, "Failed calls, by what happened to the request.", |status, _, series| {
        for entry in status.dependencies().filter(|entry| entry.kind == Kind::Admission) {
            for policy in Policy::ALL {
                series(&[("webhook", entry.name), ("policy", policy.as_str())], entry.calls.get(policy) as f64);
            }
        }
    }),
    (
        "bootwatch_apiservice_state",
        Gauge,
        "1 for each aggregated API that has failed, with its state.",
        |status, _, series| {
            for entry in &status.api_services {
                series(&[("apiservice", &entry.name), ("state", entry.failures.state.as_str())], 1.);
            }
        },
    ),
    ("bootwatch_slow_requests", Counter, "storage.slowRequests.", |status, _, series| {
        series(&[], status.storage.slow_requests as f64)
    }),
    ("bootwatch_log_gaps", Counter, "Places where log lines may be missing.", |status, _, series| {
        series(&[], status.gaps.len() as f64 + status.dropped.gaps as f64);
    }),
];

impl Fleet {
    pub fn new(environment: Arc<Environment>) -> Self {
        Self { environment, reports: Mutex::default() }
    }

    fn reports(&self) -> MutexGuard<'_, BTreeMap<Key, Arc<Status>>> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn publish(&self, key: &Key, status: &Arc<Status>) {
        self.reports().insert(key.clone(), Arc::clone(status));
    }

    /// Unless a report of the same name has taken its place.
    pub fn withdraw(&self, key: &Key, status: &Arc<Status>) {
        let mut reports = self.reports();
        if reports.get(key).is_some_and(|published| Arc::ptr_eq(published, status)) {
            reports.remove(key);
        }
    }
}

impl Collector for Fleet {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let reports = self.reports().clone();
        for &(name, r#type, help, series_of) in METRICS {
            let mut family = encoder.encode_descriptor(name, help, None, r#type)?;
            let mut result = Ok(());
            for (key, status) in &reports {
                series_of(status, self.environment.now(), &mut |own, value| {
                    // Not `namespace`, which Prometheus gives to the operator's own pod.
                    let labels = [&[("report_namespace", &*key.namespace), ("report", &*key.name)], own].concat();
                    result = result.and_then(|()| match (family.encode_family(&labels)?, r#type) {
                        (mut series, Counter) => series.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None),
                        (mut series, _) => series.encode_gauge(&value),
                    });
                });
            }
            result?;
        }
        let mut family =
            encoder.encode_descriptor("bootwatch_requests", "Requests by cluster and result.", None, Counter)?;
        let Environment { management, watched, .. } = &*self.environment;
        for (cluster, servers) in [("management", management), ("watched", watched)] {
            for (result, count) in servers.requests_by_result() {
                let labels = [("cluster", cluster), ("result", result)];
                family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
            }
        }
        Ok(())
    }
}
