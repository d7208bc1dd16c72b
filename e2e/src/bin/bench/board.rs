//! What a watch on the real apiserver has seen of every report.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bootwatch::api::{BootstrapReport, ConditionType, Status, Truth};
use bootwatch_lab::{Lab, until};
use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::task::JoinSet;

#[derive(Default)]
struct Seen {
    status: Status,
    /// When `WebhookFailingClosed` last turned True.
    raised_at: Option<Instant>,
}

pub struct Board {
    seen: Arc<Mutex<BTreeMap<String, Seen>>>,
    _watch: JoinSet<()>,
}

pub fn is_raised(status: &Status) -> bool {
    status.truth(&ConditionType::WebhookFailingClosed) == Truth::True
}

impl Board {
    pub fn of(lab: &Lab) -> Self {
        let (seen, mut watch) = (Arc::<Mutex<BTreeMap<String, Seen>>>::default(), JoinSet::new());
        let reports = watcher(kube::Api::<BootstrapReport>::all(lab.api.0.clone()), watcher::Config::default());
        let shared = Arc::clone(&seen);
        watch.spawn(reports.default_backoff().applied_objects().for_each(move |report| {
            if let Ok(report) = report {
                let mut all = shared.lock().expect("no panic");
                let seen = all.entry(report.name_any()).or_default();
                let before = std::mem::replace(&mut seen.status, report.status.unwrap_or_default());
                if is_raised(&seen.status) && !is_raised(&before) {
                    seen.raised_at = Some(Instant::now());
                }
            }
            std::future::ready(())
        }));
        Self { seen, _watch: watch }
    }

    fn seen(&self) -> MutexGuard<'_, BTreeMap<String, Seen>> {
        self.seen.lock().expect("no panic")
    }

    pub async fn wait_for(&self, reports: usize, wanted: impl Fn(&Status) -> bool) -> Result<()> {
        until(180, async || {
            let found = self.seen().values().filter(|seen| wanted(&seen.status)).count();
            ensure!(found == reports, "{found} of {reports} reports are as wanted");
            Ok(())
        })
        .await
    }

    /// Milliseconds from `cause` until the report's condition is seen to be True.
    pub async fn latency(&self, report: &str, cause: impl FnOnce()) -> Result<f64> {
        let began = Instant::now();
        cause();
        let raised_at = || self.seen().get(report)?.raised_at.filter(|&at| at > began);
        Ok((until(30, async || raised_at().context("nothing was raised")).await? - began).as_secs_f64() * 1e3)
    }
}
