//! Keeps one reporter per report, and tells each of its report and its Cluster.
//!
//! kube's `Controller` would keep a copy of every status, starve under constant triggers, and not tell of deletions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, debug_span};

use super::clusters::{self, Cluster, ClusterNews};
use super::context::{Context, Scope, stopped};
use super::report::{Key, RawReport, collection_path};
use super::reporter::{self, End, Latest, Ownership};
use super::{discovery, watches};
use crate::api::BootstrapReport;
use crate::cluster::{Change, Owner, Query};

/// Reporters start at most this close together, which spares the management cluster a burst of requests.
const BETWEEN_STARTS: Duration = Duration::from_millis(12);
/// How long reports wait for the first list of Clusters.
const CLUSTERS_PATIENCE: Duration = Duration::from_secs(10);
/// Within a pod's usual 30 s.
const STOPPING_PATIENCE: Duration = Duration::from_secs(20);
const PAGE_SIZE: u32 = 50;

type ReportNews = (Scope, Change<Box<RawReport>>);

/// What the controller keeps of a report.
struct Known {
    uid: String,
    secret: Option<String>,
    owned_by: Option<String>,
    reporter: watch::Sender<Latest>,
}

/// How far one scope's lists have got.
#[derive(Default)]
struct Listing {
    /// Those that the list under way has had so far.
    reports: BTreeSet<Key>,
    clusters: Vec<Cluster>,
    has_all_reports: bool,
    has_all_clusters: bool,
    clusters_are_forbidden: bool,
}

struct Controller {
    context: Arc<Context>,
    reports: BTreeMap<Key, Known>,
    clusters: BTreeMap<Key, Cluster>,
    listings: BTreeMap<Scope, Listing>,
    reporters: JoinSet<()>,
    next_start: Instant,
    /// Whether some report may be missing.
    should_discover: bool,
}

pub async fn run(context: &Arc<Context>, mut stopping: watch::Receiver<bool>) {
    let ((report_sender, mut report_news), (cluster_sender, mut cluster_news)) = (mpsc::channel(16), mpsc::channel(16));
    let (mut watches, mut creating) = (JoinSet::new(), JoinSet::new());
    let mut controller = Controller::new(context);
    for scope in context.scopes() {
        watches.spawn(clusters::watch(Arc::clone(context), scope, cluster_sender.clone()));
    }
    // Whether a Secret may be used depends on its Cluster.
    let clusters_listed = async {
        while !controller.listings.values().all(|listing| listing.has_all_clusters || listing.clusters_are_forbidden)
            && let Some((scope, news)) = cluster_news.recv().await
        {
            controller.take_cluster_news(scope, news);
        }
    };
    tokio::select! {
        _ = timeout(CLUSTERS_PATIENCE, clusters_listed) => {}
        () = stopped(&mut stopping) => return,
    }
    for scope in context.scopes() {
        watches.spawn(watch_reports(Arc::clone(context), scope, report_sender.clone()));
    }
    loop {
        let has_all_reports = controller.listings.values().all(|listing| listing.has_all_reports);
        if controller.should_discover && has_all_reports && creating.is_empty() {
            controller.should_discover = false;
            creating.spawn(discovery::create(Arc::clone(context), controller.missing_reports()));
        }
        tokio::select! {
            Some((scope, change)) = report_news.recv() => controller.take_report_news(scope, change),
            Some((scope, news)) = cluster_news.recv() => controller.take_cluster_news(scope, news),
            Some(Ok(failed)) = creating.join_next() => controller.should_discover |= failed,
            Some(_) = controller.reporters.join_next() => {}
            () = stopped(&mut stopping) => break,
        }
    }
    drop((watches, creating));
    for known in controller.reports.values() {
        known.end(End::Stopping);
    }
    timeout(STOPPING_PATIENCE, async { while controller.reporters.join_next().await.is_some() {} }).await.ok();
}

async fn watch_reports(context: Arc<Context>, scope: Scope, news: mpsc::Sender<ReportNews>) -> Option<()> {
    let selector = context.settings.selector.selector().to_string();
    let query = Query::paged(collection_path(scope.as_deref()), PAGE_SIZE).labels(&selector);
    watches::watch(&context, ("BootstrapReports", query), &[], &news, |change| (scope.clone(), change)).await
}

fn is_in(scope: &Scope, key: &Key) -> bool {
    scope.as_ref().is_none_or(|namespace| *namespace == key.namespace)
}

impl Known {
    fn end(&self, end: End) {
        self.reporter.send_modify(|latest| latest.end = Some(end));
    }
}

impl Controller {
    fn new(context: &Arc<Context>) -> Self {
        context.metrics.leader.set(1);
        Self {
            context: Arc::clone(context),
            reports: BTreeMap::new(),
            clusters: BTreeMap::new(),
            listings: context.scopes().into_iter().map(|scope| (scope, Listing::default())).collect(),
            reporters: JoinSet::new(),
            next_start: Instant::now(),
            should_discover: true,
        }
    }

    fn take_report_news(&mut self, scope: Scope, change: Change<Box<RawReport>>) {
        let listing = self.listings.entry(scope.clone()).or_default();
        match change {
            Change::ListBegins => listing.reports.clear(),
            Change::Listed(report) => {
                listing.reports.insert(report.metadata.key());
                self.report_seen(*report);
            }
            Change::ListEnds => {
                listing.has_all_reports = true;
                let listed = std::mem::take(&mut listing.reports);
                let gone = self.reports.keys().filter(|key| is_in(&scope, key) && !listed.contains(key));
                for key in gone.cloned().collect::<Vec<_>>() {
                    self.report_gone(&key);
                }
            }
            Change::Added(report) | Change::Modified(report) => self.report_seen(*report),
            Change::Deleted(report) => self.report_gone(&report.metadata.key()),
        }
    }

    fn take_cluster_news(&mut self, scope: Scope, news: ClusterNews) {
        let listing = self.listings.entry(scope.clone()).or_default();
        match news {
            ClusterNews::Forbidden => listing.clusters_are_forbidden = true,
            ClusterNews::NotServed => self.clusters_listed(&scope, Vec::new()),
            ClusterNews::Changed(Change::ListBegins) => listing.clusters.clear(),
            ClusterNews::Changed(Change::Listed(cluster)) => listing.clusters.push(*cluster),
            ClusterNews::Changed(Change::ListEnds) => {
                let listed = std::mem::take(&mut listing.clusters);
                self.clusters_listed(&scope, listed);
            }
            ClusterNews::Changed(Change::Added(cluster) | Change::Modified(cluster)) => {
                let namespace = cluster.key.namespace.clone();
                if self.clusters.get(&cluster.key) != Some(&cluster) {
                    self.clusters.insert(cluster.key.clone(), *cluster);
                    self.clusters_changed(&Some(namespace));
                }
            }
            ClusterNews::Changed(Change::Deleted(cluster)) => {
                self.clusters.remove(&cluster.key);
                self.clusters_changed(&Some(cluster.key.namespace));
            }
        }
    }

    fn clusters_listed(&mut self, scope: &Scope, listed: Vec<Cluster>) {
        let listing = self.listings.entry(scope.clone()).or_default();
        let is_news =
            !listing.has_all_clusters || !listed.is_empty() || self.clusters.keys().any(|key| is_in(scope, key));
        listing.has_all_clusters = true;
        self.clusters.retain(|key, _| !is_in(scope, key));
        self.clusters.extend(listed.into_iter().map(|cluster| (cluster.key.clone(), cluster)));
        if is_news {
            self.clusters_changed(scope);
        }
    }

    fn report_seen(&mut self, report: RawReport) {
        let (metadata, key) = (&report.metadata, report.metadata.key());
        if self.reports.get(&key).is_some_and(|known| known.uid != metadata.uid) {
            self.report_gone(&key);
        }
        let mut owners = metadata.owner_references.iter();
        let owned_by = owners.find(|it| it.kind == "Cluster" && it.api_version.starts_with(clusters::GROUP));
        let (secret, owned_by) = (report.secret().map(str::to_owned), owned_by.map(|owner| owner.name.clone()));
        let ownership = self.ownership(&key, secret.as_deref(), owned_by.as_deref());
        let (uid, latest) =
            (metadata.uid.clone(), Latest { version: metadata.resource_version.clone(), ownership, end: None });
        let reporter = match self.reports.remove(&key) {
            Some(known) => {
                known.reporter.send_replace(latest);
                known.reporter
            }
            None => self.start(report, latest),
        };
        self.reports.insert(key, Known { uid, secret, owned_by, reporter });
    }

    fn start(&mut self, report: RawReport, latest: Latest) -> watch::Sender<Latest> {
        let (sender, receiver) = watch::channel(latest);
        self.next_start = (self.next_start + BETWEEN_STARTS).max(Instant::now());
        let span = debug_span!("report", name = %report.metadata.key());
        self.reporters
            .spawn(reporter::run(Arc::clone(&self.context), report, receiver, self.next_start).instrument(span));
        sender
    }

    fn report_gone(&mut self, key: &Key) {
        if let Some(known) = self.reports.remove(key) {
            known.end(End::Gone);
        }
        self.should_discover = true;
    }

    fn clusters_changed(&mut self, scope: &Scope) {
        for (key, known) in self.reports.iter().filter(|(key, _)| is_in(scope, key)) {
            let ownership = self.ownership(key, known.secret.as_deref(), known.owned_by.as_deref());
            if known.reporter.borrow().ownership != ownership {
                known.reporter.send_modify(|latest| latest.ownership = ownership);
            }
        }
        self.should_discover = true;
    }

    /// A report is about the Cluster whose Secret it uses, or else the one that owns it or has its name.
    fn ownership(&self, key: &Key, secret: Option<&str>, owned_by: Option<&str>) -> Ownership {
        let Some(secret) = secret else { return Ownership::default() };
        let names = [secret.strip_suffix("-kubeconfig"), owned_by, Some(&key.name)];
        let cluster = |name: &str| self.clusters.get(&Key { namespace: key.namespace.clone(), name: name.into() });
        let owner = names.into_iter().flatten().find_map(cluster).map(|cluster| cluster.owner.clone());
        let is_unknown = !self.listings.iter().any(|(scope, listing)| is_in(scope, key) && listing.has_all_clusters);
        // Its Cluster has gone, so the garbage collector will come for it.
        let deleted = owned_by.filter(|_| !is_unknown).map(|name| Owner {
            name: name.into(),
            deleting: true,
            ..Owner::default()
        });
        Ownership { owner: owner.or(deleted), is_unknown }
    }

    fn missing_reports(&self) -> Vec<BootstrapReport> {
        let (context, settings) = (&self.context, &self.context.settings);
        let secrets: BTreeSet<_> =
            self.reports.iter().map(|(key, known)| (key.namespace.as_str(), known.secret.as_deref())).collect();
        let is_missing = |key: &Key, secret: Option<&str>| {
            !self.reports.contains_key(key) && !secrets.contains(&(&*key.namespace, secret))
        };
        let home = settings
            .self_report
            .clone()
            .map(|name| Key { namespace: context.environment.home_namespace.clone(), name });
        let home = home.filter(|key| is_missing(key, None)).map(|key| discovery::for_home(context, &key));
        let lacks_report =
            |it: &&Cluster| settings.discovery && is_missing(&it.key, Some(&format!("{}-kubeconfig", it.key.name)));
        let clusters = self.clusters.values().filter(lacks_report);
        home.into_iter().chain(clusters.filter_map(|cluster| discovery::for_cluster(context, cluster))).collect()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.context.metrics.leader.set(0);
    }
}
