//! One report as the management cluster stores it, and the only place that writes a status.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use kube::api::{Api, ObjectMeta, PostParams};
use kube::core::{DeserializeGuard, Request};
use kube::{Resource, ResourceExt};
use tokio::task::JoinSet;

use super::events::{self, Budget};
use super::{Context, complain, in_time, notes, status_code};
use crate::api::{BootstrapReport, Checkpoint, Spec, Status, Time};

/// Echoes of our own writes come through the watch within this many writes.
const KNOWN_VERSIONS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A status in two parts, as a change to the checkpoint alone is no reason to write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub findings: Arc<Status>,
    pub checkpoint: Checkpoint,
}

impl Snapshot {
    pub fn of(mut status: Status) -> Self {
        Self { checkpoint: std::mem::take(&mut status.checkpoint), findings: Arc::new(status) }
    }

    pub fn status(&self) -> Status {
        Status { checkpoint: self.checkpoint.clone(), ..Status::clone(&self.findings) }
    }
}

/// What reading the report again showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reread {
    /// The status is the one last written here.
    Ours,
    /// Somebody else wrote it, and it is the one to carry on from.
    Theirs,
    /// There was no answer, or the report is gone or unreadable, in which case the controller ends this task.
    Nothing,
}

pub enum Written {
    Yes,
    Conflict,
    Failed,
}

pub struct Store {
    context: Arc<Context>,
    pub key: Key,
    uid: String,
    created: Time,
    pub spec: Spec,
    pub generation: Option<i64>,
    pub stored: Snapshot,
    /// The current version last.
    versions: VecDeque<String>,
    /// A write that had no answer, and may have been stored all the same.
    attempted: Option<Snapshot>,
    budget: Budget,
    /// Events on their way.
    sending: JoinSet<()>,
}

impl Store {
    pub fn new(context: Arc<Context>, report: BootstrapReport) -> Self {
        let store = Self {
            key: Key::of(&report.metadata),
            uid: report.uid().unwrap_or_default(),
            created: report.creation_timestamp().map(|time| time.0.into()).unwrap_or_default(),
            versions: report.resource_version().into_iter().collect(),
            generation: report.metadata.generation,
            spec: report.spec,
            stored: Snapshot::of(report.status.unwrap_or_default()),
            attempted: None,
            budget: Budget::default(),
            sending: JoinSet::new(),
            context,
        };
        store.context.metrics.fleet.publish(&store.key, &store.stored.findings);
        store
    }

    pub fn knows(&self, version: &str) -> bool {
        self.versions.iter().any(|known| known == version)
    }

    fn remember(&mut self, version: Option<String>) {
        self.versions.extend(version);
        if self.versions.len() > KNOWN_VERSIONS {
            self.versions.pop_front();
        }
    }

    pub async fn reread(&mut self) -> Reread {
        let reports =
            Api::<DeserializeGuard<BootstrapReport>>::namespaced(self.context.client.clone(), &self.key.namespace);
        let read = {
            let _place = self.context.writes.acquire().await;
            in_time(reports.get_opt(&self.key.name)).await
        };
        let report = match read {
            Ok(Some(DeserializeGuard(Ok(report)))) if report.metadata.uid.as_ref() == Some(&self.uid) => report,
            Ok(_) => return Reread::Nothing,
            Err(error) => {
                complain(&format!("read {}", self.key), status_code(&error), &error);
                return Reread::Nothing;
            }
        };
        self.remember(report.resource_version());
        (self.spec, self.generation) = (report.spec, report.metadata.generation);
        let found = Snapshot::of(report.status.unwrap_or_default());
        if found == self.stored {
            return Reread::Ours;
        }
        if self.attempted.take().is_some_and(|attempted| attempted == found) {
            self.advance(found);
            return Reread::Ours;
        }
        self.context.metrics.fleet.publish(&self.key, &found.findings);
        self.stored = found;
        Reread::Theirs
    }

    /// Counts and cursors go in one write, which holds only if the report is still as it was last seen.
    pub async fn write(&mut self, snapshot: Snapshot) -> Written {
        let context = Arc::clone(&self.context);
        let metadata = ObjectMeta {
            name: Some(self.key.name.clone()),
            namespace: Some(self.key.namespace.clone()),
            uid: Some(self.uid.clone()),
            resource_version: self.versions.back().cloned(),
            ..ObjectMeta::default()
        };
        let put = async {
            let report = BootstrapReport { metadata, spec: Spec::default(), status: Some(snapshot.status()) };
            let body = serde_json::to_vec(&report).map_err(kube::Error::SerdeError)?;
            let url = Request::new(BootstrapReport::url_path(&(), Some(&self.key.namespace)));
            let params = PostParams { field_manager: Some("bootwatch".into()), dry_run: false };
            let request =
                url.replace_subresource("status", &self.key.name, &params, body).map_err(kube::Error::BuildRequest)?;
            drop(report);
            context.client.request::<kube::core::PartialObjectMeta<BootstrapReport>>(request).await
        };
        let place = context.writes.acquire().await;
        let answer = in_time(put).await;
        drop(place);
        match answer {
            Ok(report) => {
                context.metrics.count_write("written");
                self.remember(report.metadata.resource_version);
                self.attempted = None;
                self.advance(snapshot);
                Written::Yes
            }
            Err(error) if matches!(status_code(&error), Some(404 | 409)) => {
                context.metrics.count_write("conflict");
                Written::Conflict
            }
            Err(error) => {
                context.metrics.count_write("failed");
                complain(&format!("write the status of {}", self.key), status_code(&error), &error);
                if status_code(&error).is_none_or(|code| code >= 500) {
                    self.attempted.get_or_insert(snapshot);
                }
                Written::Failed
            }
        }
    }

    /// Tells of the step from the stored status to `new`, which is now the stored one.
    fn advance(&mut self, new: Snapshot) {
        let old = std::mem::replace(&mut self.stored, new).findings;
        let (context, new) = (&self.context, &self.stored.findings);
        context.metrics.fleet.publish(&self.key, new);
        let is_another_cluster = !old.cluster_id.is_empty() && old.cluster_id != new.cluster_id;
        if is_another_cluster {
            context.metrics.report_deleted(&old, self.created);
        }
        let old = if is_another_cluster { Arc::default() } else { old };
        context.metrics.bootstrap_advanced(&old, new, self.created);
        let now = Time::now();
        let notes = self.budget.admit(context, notes::between(&old, new, now), now);
        while self.sending.try_join_next().is_some() {}
        if !notes.is_empty() {
            let (context, key, uid, cluster) =
                (Arc::clone(context), self.key.clone(), self.uid.clone(), new.cluster_id.clone());
            self.sending.spawn(async move { events::send(&context, &key, &uid, &cluster, notes).await });
        }
    }

    /// Waits for the Events that are still on their way.
    pub async fn close(&mut self) {
        while self.sending.join_next().await.is_some() {}
    }

    pub fn deleted(&self) {
        self.context.metrics.report_deleted(&self.stored.findings, self.created);
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.context.metrics.fleet.withdraw(&self.key, &self.stored.findings);
    }
}
