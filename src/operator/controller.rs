//! Keeps one reporter per report, and tells each of its report and its Cluster.
//!
//! It is built on kube's watcher rather than its `Controller`, which would keep a copy of every status, starve under
//! constant triggers, and not tell of deletions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::clusters::{self, Cluster};
use super::notes::Note;
use super::reporter::{self, End, Mail};
use super::store::{Key, Store};
use super::{Context, complain, discovery, events, status_code, stopped};
use crate::api::{BootstrapReport, limits, text};
use crate::cluster::Owner;

/// Reporters start at most this close together, which spares the management cluster a burst of requests.
const BETWEEN_STARTS: Duration = Duration::from_millis(12);
/// How long reports wait for the first list of Clusters.
const CLUSTERS_PATIENCE: Duration = Duration::from_secs(10);
/// Within a pod's usual 30 s.
const STOPPING_PATIENCE: Duration = Duration::from_secs(20);

type Report = DeserializeGuard<BootstrapReport>;
type Scope = Option<String>;

pub(super) enum News {
    Report(Box<Report>),
    ReportDeleted(Key),
    /// All the reports in a scope, each of which has been told of already.
    Reports(Scope, BTreeSet<Key>),
    Cluster(Key, Option<Box<Cluster>>),
    Clusters(Scope, Vec<(Key, Cluster)>),
    ClustersForbidden(Scope),
}

/// What the controller keeps of a report.
#[derive(Default)]
struct Known {
    uid: String,
    secret: Option<String>,
    owned_by: Option<String>,
    /// `None` while it cannot be read.
    mailbox: Option<watch::Sender<Mail>>,
}

struct Controller {
    context: Arc<Context>,
    reports: BTreeMap<Key, Known>,
    clusters: BTreeMap<Key, Cluster>,
    reports_listed: BTreeSet<Scope>,
    clusters_listed: BTreeSet<Scope>,
    /// Scopes for which the question has had an answer, if only a refusal.
    clusters_asked: BTreeSet<Scope>,
    tasks: JoinSet<()>,
    next_start: Instant,
    /// Whether some report may be missing.
    discover: bool,
}

pub(super) async fn run(context: &Arc<Context>, mut stopping: watch::Receiver<bool>) {
    let (sender, mut news) = mpsc::channel(16);
    let (mut watches, mut creating) = (JoinSet::new(), JoinSet::new());
    let mut controller = Controller {
        context: Arc::clone(context),
        reports: BTreeMap::new(),
        clusters: BTreeMap::new(),
        reports_listed: BTreeSet::new(),
        clusters_listed: BTreeSet::new(),
        clusters_asked: BTreeSet::new(),
        tasks: JoinSet::new(),
        next_start: Instant::now(),
        discover: true,
    };
    context.metrics.leader.set(1);
    let scopes = context.scopes();
    for scope in &scopes {
        watches.spawn(clusters::watch(Arc::clone(context), scope.clone(), sender.clone()));
    }
    // Whether a Secret may be used depends on its Cluster.
    let clusters_listed = async {
        while controller.clusters_asked.len() < scopes.len()
            && let Some(news) = news.recv().await
        {
            controller.take(news);
        }
    };
    tokio::select! {
        _ = timeout(CLUSTERS_PATIENCE, clusters_listed) => {}
        () = stopped(&mut stopping) => return,
    }
    for scope in &scopes {
        watches.spawn(watch_reports(Arc::clone(context), scope.clone(), sender.clone()));
    }
    loop {
        if creating.is_empty()
            && controller.reports_listed.len() == scopes.len()
            && std::mem::take(&mut controller.discover)
        {
            creating.spawn(discovery::create(Arc::clone(context), controller.missing_reports()));
        }
        tokio::select! {
            Some(news) = news.recv() => controller.take(news),
            Some(Ok(failed)) = creating.join_next() => controller.discover |= failed,
            Some(_) = controller.tasks.join_next() => {}
            () = stopped(&mut stopping) => break,
        }
    }
    drop((watches, creating));
    controller.reports.values().for_each(|known| known.end(End::Stopping));
    timeout(STOPPING_PATIENCE, async { while controller.tasks.join_next().await.is_some() {} }).await.ok();
}

async fn watch_reports(context: Arc<Context>, scope: Scope, news: mpsc::Sender<News>) -> Option<()> {
    let client = context.client.clone();
    let api: Api<Report> =
        scope.as_ref().map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    let mut config = watcher::Config::default().page_size(50);
    if !context.settings.selector.selector().selects_all() {
        config = config.labels_from(&context.settings.selector.selector());
    }
    let (mut events, mut listed) = (watcher::watcher(api, config).boxed(), BTreeSet::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(report)) => {
                listed.insert(Key::of(report.meta()));
                news.send(News::Report(Box::new(report))).await.ok()?;
            }
            Ok(Event::InitDone) => news.send(News::Reports(scope.clone(), std::mem::take(&mut listed))).await.ok()?,
            Ok(Event::Apply(report)) => news.send(News::Report(Box::new(report))).await.ok()?,
            Ok(Event::Delete(report)) => news.send(News::ReportDeleted(Key::of(report.meta()))).await.ok()?,
            Err(error) => {
                if watch_failed(&context, "BootstrapReports", &error) != Some(410) {
                    sleep(Duration::from_secs(2)).await;
                }
            }
        }
    }
    Some(())
}

/// Logs and counts the error, and returns its HTTP status.
pub(super) fn watch_failed(context: &Context, what: &str, error: &watcher::Error) -> Option<u16> {
    let code = match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => status_code(error),
        watcher::Error::WatchError(status) => Some(status.code),
        _ => None,
    };
    // A watch that has fallen behind is listed again, which is routine.
    if code != Some(410) {
        context.metrics.watch_errors.inc();
        complain(&format!("watch {what}"), code, error);
    }
    code
}

fn is_in(scope: &Scope, key: &Key) -> bool {
    scope.as_ref().is_none_or(|namespace| *namespace == key.namespace)
}

impl Known {
    fn end(&self, end: End) {
        self.mailbox.iter().for_each(|mailbox| mailbox.send_modify(|mail| mail.end = Some(end)));
    }
}

impl Controller {
    fn take(&mut self, news: News) {
        match news {
            News::Report(report) => self.report_seen(*report),
            News::ReportDeleted(key) => self.report_gone(&key),
            News::Reports(scope, listed) => {
                let gone: Vec<Key> =
                    self.reports.keys().filter(|key| is_in(&scope, key) && !listed.contains(key)).cloned().collect();
                gone.iter().for_each(|key| self.report_gone(key));
                self.reports_listed.insert(scope);
            }
            News::Cluster(key, cluster) => {
                if self.clusters.get(&key) != cluster.as_deref() {
                    self.clusters.remove(&key);
                    self.clusters.extend(cluster.map(|cluster| (key.clone(), *cluster)));
                    self.clusters_changed(&Some(key.namespace));
                }
            }
            News::ClustersForbidden(scope) => drop(self.clusters_asked.insert(scope)),
            News::Clusters(scope, listed) => {
                self.clusters_asked.insert(scope.clone());
                let is_news = !listed.is_empty() || self.clusters.keys().any(|key| is_in(&scope, key));
                self.clusters.retain(|key, _| !is_in(&scope, key));
                self.clusters.extend(listed);
                if self.clusters_listed.insert(scope.clone()) || is_news {
                    self.clusters_changed(&scope);
                }
            }
        }
    }

    fn report_seen(&mut self, report: Report) {
        let (key, uid) = (Key::of(report.meta()), report.uid().unwrap_or_default());
        if self.reports.get(&key).is_some_and(|known| known.uid != uid) {
            self.report_gone(&key);
        }
        let is_cluster = |api_version: &str, kind: &str| kind == "Cluster" && api_version.starts_with(clusters::GROUP);
        let owned_by =
            report.owner_references().iter().find(|it| is_cluster(&it.api_version, &it.kind)).map(|it| it.name.clone());
        let version = report.resource_version().unwrap_or_default();
        let before = self.reports.remove(&key);
        let was_unreadable = before.as_ref().is_some_and(|known| known.mailbox.is_none());
        let mut known = Known { uid, owned_by, ..before.unwrap_or_default() };
        match report.0 {
            Ok(report) => {
                known.secret = report.spec.kubeconfig_secret_ref.as_ref().map(|secret| secret.name.clone());
                let mail = Mail { version, ..self.ownership(&key, &known) };
                match &known.mailbox {
                    Some(mailbox) => drop(mailbox.send_replace(mail)),
                    None => known.mailbox = Some(self.start(report, mail)),
                }
            }
            // Dropping the mailbox ends the reporter without another write.
            Err(invalid) if !was_unreadable => {
                known.mailbox = None;
                self.tell_unreadable(&key, &known.uid, &invalid.error);
            }
            Err(_) => {}
        }
        self.context.metrics.unreadable.inc_by(i64::from(known.mailbox.is_none()) - i64::from(was_unreadable));
        self.reports.insert(key, known);
    }

    fn start(&mut self, report: BootstrapReport, mail: Mail) -> watch::Sender<Mail> {
        let (mailbox, receiver) = watch::channel(mail);
        self.next_start = (self.next_start + BETWEEN_STARTS).max(Instant::now());
        let store = Store::new(Arc::clone(&self.context), report);
        self.tasks.spawn(reporter::run(Arc::clone(&self.context), store, receiver, self.next_start));
        mailbox
    }

    fn tell_unreadable(&mut self, key: &Key, uid: &str, error: &str) {
        let error = text::clean(error, limits::MESSAGE);
        warn!(report = %key, error, "cannot read the report");
        let text = format!(
            "This report cannot be read and is left as it is: {error}. Correct it, or run the version of bootwatch that wrote it."
        );
        let (context, key, uid) = (Arc::clone(&self.context), key.clone(), uid.to_owned());
        self.tasks.spawn(async move {
            events::send(&context, &key, &uid, "", vec![Note::new(true, "Unreadable", text, error)]).await
        });
    }

    fn report_gone(&mut self, key: &Key) {
        if let Some(known) = self.reports.remove(key) {
            known.end(End::Deleted);
            self.context.metrics.unreadable.dec_by(i64::from(known.mailbox.is_none()));
        }
        self.discover = true;
    }

    fn clusters_changed(&mut self, scope: &Scope) {
        for (key, known) in self.reports.iter().filter(|(key, _)| is_in(scope, key)) {
            let Some(mailbox) = &known.mailbox else { continue };
            mailbox.send_if_modified(|mail| {
                let new = Mail { version: mail.version.clone(), ..self.ownership(key, known) };
                std::mem::replace(mail, new) != *mail
            });
        }
        self.discover = true;
    }

    /// A report is about the Cluster whose Secret it uses, or else the one that owns it or has its name.
    fn ownership(&self, key: &Key, known: &Known) -> Mail {
        let Some(secret) = &known.secret else { return Mail::default() };
        let names = [secret.strip_suffix("-kubeconfig"), known.owned_by.as_deref(), Some(&key.name)];
        let cluster = |name: &str| self.clusters.get(&Key { namespace: key.namespace.clone(), name: name.into() });
        let owner = names.into_iter().flatten().find_map(cluster).map(|cluster| cluster.owner.clone());
        let owner_unknown = !self.clusters_listed.iter().any(|scope| is_in(scope, key));
        // The garbage collector will come for it.
        let orphaned = known.owned_by.clone().filter(|_| !owner_unknown).map(|name| Owner {
            name,
            deleting: true,
            ..Owner::default()
        });
        Mail { owner: owner.or(orphaned), owner_unknown, ..Mail::default() }
    }

    fn missing_reports(&self) -> Vec<BootstrapReport> {
        let (context, settings) = (&self.context, &self.context.settings);
        let secrets: BTreeSet<_> =
            self.reports.iter().map(|(key, known)| (key.namespace.as_str(), known.secret.as_deref())).collect();
        let is_missing = |key: &Key, secret: Option<&str>| {
            !self.reports.contains_key(key) && !secrets.contains(&(&*key.namespace, secret))
        };
        let clusters = self
            .clusters
            .iter()
            .filter(|(key, _)| settings.discovery && is_missing(key, Some(&format!("{}-kubeconfig", key.name))));
        let home = settings
            .self_report
            .clone()
            .map(|name| Key { namespace: context.surroundings.home_namespace.clone(), name });
        let home = home.filter(|key| is_missing(key, None)).map(|key| discovery::for_home(context, &key));
        home.into_iter()
            .chain(clusters.filter_map(|(key, cluster)| discovery::for_cluster(context, key, cluster)))
            .collect()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.context.metrics.leader.set(0);
        self.context.metrics.unreadable.set(0);
    }
}
