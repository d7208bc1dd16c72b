//! Lists and then watches the objects that a timeline is made from.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep};

use super::access::Access;
use super::environment::Environment;
use super::error::RequestError;
use super::nodes::{NodeSummary, dns_pods};
use super::update::Update;
use super::watch::{Change, Query, Watch};
use super::{objects, wire};
use crate::api::{Duration, MilestoneName, limits, text};
use crate::facts::{Collection, Observation};

/// So many are told of at once while a list goes by.
const BATCH: usize = 128;
/// API groups are told apart up to this many, which is ten times what an apiserver can serve.
const MOST_GROUPS: usize = 10_000;
const LONGEST_WATCH: Duration = Duration::minutes(4);

pub struct CollectionWatch {
    pub environment: Arc<Environment>,
    pub access: Arc<Access>,
    pub collection: Collection,
    /// For Nodes: whether their times matter. If not, the first usable one ends the list.
    pub is_timed: bool,
    /// For Nodes: the milestones to ask for again once a Node is usable, so that the earlier phases are known first.
    pub milestones: Vec<MilestoneName>,
    /// False once a watch has been denied.
    pub may_watch: bool,
    pub updates: Sender<Update>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CollectionEnd {
    /// What was waited for has come, or the watch has to begin with a list again.
    Finished,
    /// The list worked and the watch did not, so another list has to stand in for it.
    ListedOnly(LastList),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastList {
    pub bytes: usize,
    /// How long before the watch failed it was asked for.
    pub age: std::time::Duration,
    pub is_watch_denied: bool,
}

impl CollectionWatch {
    pub async fn run(self) -> Result<CollectionEnd, RequestError> {
        let query = match self.collection {
            Collection::Nodes => Query::cached("/api/v1/nodes"),
            Collection::Namespaces => Query::cached("/api/v1/namespaces").metadata_only(),
            Collection::Services => Query::cached("/api/v1/services").metadata_only(),
            // Every served group has an APIService `VERSION.GROUP`, which is far smaller than a CRD.
            Collection::ApiGroups => Query::cached("/apis/apiregistration.k8s.io/v1/apiservices").metadata_only(),
        };
        let timeout = self.environment.poll_interval.times(3).min(LONGEST_WATCH);
        let (mut watch, mut is_listed) = (Watch::new(self.access.cluster.clone(), query, timeout.std()), false);
        let began = Instant::now();
        let ended = match self.collection {
            Collection::Nodes => self.follow_nodes(&mut watch, &mut is_listed).await,
            _ => self.follow_creations(&mut watch, &mut is_listed).await,
        };
        match ended {
            Ok(()) | Err(RequestError::GONE) => Ok(CollectionEnd::Finished),
            Err(error) if is_listed => Ok(CollectionEnd::ListedOnly(LastList {
                bytes: watch.listed_bytes(),
                age: began.elapsed(),
                is_watch_denied: error == RequestError::Forbidden,
            })),
            Err(error) => Err(error),
        }
    }

    async fn tell(&self, found: Vec<Observation>) {
        self.updates.send(Update::Observed(found)).await.ok();
    }

    async fn list_ended(&self, is_listed: &mut bool) -> Result<(), RequestError> {
        *is_listed = true;
        self.updates.send(Update::Listed(self.collection)).await.ok();
        if !self.may_watch {
            return Err(RequestError::Forbidden);
        }
        // On an old cluster the list was all that was wanted, and this task is about to be stopped.
        sleep(self.environment.poll_interval.std() / 60).await;
        Ok(())
    }

    async fn follow_nodes(&self, watch: &mut Watch, is_listed: &mut bool) -> Result<(), RequestError> {
        let (mut summary, mut told) = (NodeSummary::default(), None);
        loop {
            let change = watch.next::<wire::Node>().await?;
            match &change {
                Change::Listed(node) | Change::Added(node) => summary.add(node),
                Change::Modified(node) => summary.update(node),
                Change::Deleted(node) => summary.remove(node),
                Change::ListBegins | Change::ListEnds => {}
            }
            let is_whole = *is_listed || matches!(change, Change::ListEnds);
            if summary.has_usable() && (is_whole || !self.is_timed) {
                return self.tell_of_usable(&summary).await;
            }
            if is_whole && told != Some(summary.nodes(Vec::new())) {
                let nodes = told.insert(summary.nodes(Vec::new())).clone();
                self.tell(vec![Observation::Nodes { nodes, at: self.environment.now() }]).await;
            }
            if is_whole && !*is_listed {
                self.list_ended(is_listed).await?;
            }
        }
    }

    async fn tell_of_usable(&self, summary: &NodeSummary) -> Result<(), RequestError> {
        let (cluster, at) = (&self.access.cluster, self.environment.now());
        let (mut found, mut dns) = (Vec::new(), Vec::new());
        if self.is_timed {
            found = objects::milestones(cluster, &self.milestones).await.found;
            dns = dns_pods(cluster).await?;
        }
        found.push(Observation::Nodes { nodes: summary.nodes(dns), at });
        self.tell(found).await;
        Ok(())
    }

    async fn follow_creations(&self, watch: &mut Watch, is_listed: &mut bool) -> Result<(), RequestError> {
        let (mut found, mut groups, mut addons) = (Vec::new(), BTreeSet::new(), 0);
        loop {
            let change = watch.next::<wire::Object>().await?;
            if let Change::Listed(object) | Change::Added(object) = &change
                && let (Some(name), Some(time)) = (self.name_of(&object.metadata), object.metadata.creation_timestamp)
            {
                // Each version of a group has an APIService of its own.
                let is_new = self.collection.is_addon(&name)
                    && (self.collection != Collection::ApiGroups
                        || groups.len() < MOST_GROUPS && groups.insert(name.clone()));
                addons += u64::from(is_new);
                found.push(Observation::Created(self.collection, name, time));
            }
            match change {
                Change::ListEnds | Change::Added(_) => found.push(Observation::Counted(self.collection, addons)),
                _ if found.len() < BATCH => continue,
                _ => {}
            }
            self.tell(std::mem::take(&mut found)).await;
            if matches!(change, Change::ListEnds) {
                self.list_ended(is_listed).await?;
            }
        }
    }

    fn name_of(&self, metadata: &wire::Metadata) -> Option<String> {
        let name = match self.collection {
            Collection::Services => &format!("{}/{}", metadata.namespace, metadata.name),
            Collection::ApiGroups => metadata.name.split_once('.')?.1,
            Collection::Namespaces | Collection::Nodes => &metadata.name,
        };
        Some(text::clean(name, limits::NAME))
    }
}
