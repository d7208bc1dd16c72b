//! What a watch on the real apiserver has seen of every report.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use bootwatch::api::{BootstrapReport, ConditionType, Status, Truth};
use bootwatch_lab::{Lab, pause, until};
use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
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

async fn list_and_watch(reports: &kube::Api<BootstrapReport>, all: &Mutex<BTreeMap<String, Seen>>) -> Result<()> {
    let see = |report: BootstrapReport| {
        let mut all = all.lock().expect("no panic");
        all.entry(report.name_any()).or_default().update(report.status.unwrap_or_default());
    };
    let list = reports.list(&ListParams::default()).await?;
    let version = list.metadata.resource_version.context("the list has no version")?;
    list.items.into_iter().for_each(see);
    let mut events = reports.watch(&WatchParams::default(), &version).await?.boxed();
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(report) | WatchEvent::Modified(report) => see(report),
            WatchEvent::Error(status) => bail!("{}", status.message),
            WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => {}
        }
    }
    Ok(())
}

impl Seen {
    fn update(&mut self, status: Status) {
        if is_raised(&status) && !is_raised(&self.status) {
            self.raised_at = Some(Instant::now());
        }
        self.status = status;
    }
}

impl Board {
    pub fn of(lab: &Lab) -> Self {
        let (seen, mut watch) = (Arc::<Mutex<BTreeMap<String, Seen>>>::default(), JoinSet::new());
        let (reports, shared) = (kube::Api::all(lab.api.0.clone()), Arc::clone(&seen));
        watch.spawn(async move {
            loop {
                if let Err(error) = list_and_watch(&reports, &shared).await {
                    eprintln!("The watch of reports begins again: {error:#}");
                    pause(1.).await;
                }
            }
        });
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
