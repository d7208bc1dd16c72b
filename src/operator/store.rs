//! One report as the management cluster stores it, and the only place that writes a status.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use kube::api::{GetParams, ObjectMeta, PostParams};
use kube::core::Request;
use serde::Deserialize;
use tokio::sync::SemaphorePermit;
use tracing::warn;

use super::context::{Context, Then, complain};
use super::events::EventSender;
use super::report::{Key, Metadata, OpenReport, RawReport, collection_path};
use super::transitions::{self, Transition};
use crate::analysis::Analysis;
use crate::api::{BootstrapReport, Spec, Status, Time, limits, text};
use crate::cluster::{Owner, Refusal, RequestError, Target};

/// Echoes of our own writes come through the watch within this many writes.
const KNOWN_VERSIONS: usize = 8;
/// With a retry every few seconds, this covers hours.
const MOST_UNANSWERED_WRITES: usize = 1024;

/// What reading the report again showed.
pub enum Reread {
    /// The status is one that was written here.
    Ours,
    /// Somebody else wrote it, and this is the analysis to carry on with, if it can be read.
    Theirs(Option<Box<Analysis>>),
    /// There was no answer, or the report has gone, in which case the controller ends this task.
    Nothing,
}

pub enum Written {
    Yes,
    Conflict,
    Failed,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Current,
    Outdated,
    Unreadable,
}

pub struct Store {
    context: Arc<Context>,
    key: Key,
    uid: String,
    created: Time,
    spec: Spec,
    generation: Option<i64>,
    /// The stored status, without its checkpoint.
    findings: Arc<Status>,
    checkpoint_hash: u64,
    format: Format,
    /// The current version last.
    versions: VecDeque<String>,
    /// The checkpoints of writes that had no answer. Any one of them may have been stored all the same.
    unanswered: VecDeque<u64>,
    /// The last version that a write was refused for as out of date.
    refused_version: Option<String>,
    events: EventSender,
}

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
}

fn hash(checkpoint: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one(checkpoint)
}

impl Store {
    /// Also returns the analysis to carry on with, if the report can be read.
    pub fn new(context: Arc<Context>, report: RawReport) -> (Self, Option<Box<Analysis>>) {
        let (key, uid) = (report.metadata.key(), report.metadata.uid.clone());
        let mut store = Self {
            events: EventSender::new(Arc::clone(&context), key.clone(), uid.clone()),
            created: report.metadata.creation_timestamp,
            spec: Spec::default(),
            generation: None,
            findings: Arc::default(),
            checkpoint_hash: 0,
            format: Format::Current,
            versions: VecDeque::new(),
            unanswered: VecDeque::new(),
            refused_version: None,
            context,
            key,
            uid,
        };
        let analysis = store.open(report).map(|report| store.adopt(report));
        (store, analysis)
    }

    pub fn findings(&self) -> &Status {
        &self.findings
    }

    pub fn is_outdated(&self) -> bool {
        self.format == Format::Outdated
    }

    pub fn target(&self, owner: Option<Owner>, owner_unknown: bool) -> Target {
        let Key { namespace, name } = self.key.clone();
        Target { namespace, name, spec: self.spec.clone(), generation: self.generation, owner, owner_unknown }
    }

    pub fn knows(&self, version: &str) -> bool {
        self.versions.iter().any(|known| known == version)
    }

    fn remember(&mut self, version: String) {
        self.versions.push_back(version);
        if self.versions.len() > KNOWN_VERSIONS {
            self.versions.pop_front();
        }
    }

    fn set_format(&mut self, format: Format) {
        let unreadable = |format| i64::from(format == Format::Unreadable);
        self.context.metrics.unreadable.inc_by(unreadable(format) - unreadable(self.format));
        self.format = format;
    }

    /// Takes its version and its spec. A report that cannot be read is told of, and left as it is.
    fn open(&mut self, report: RawReport) -> Option<OpenReport> {
        self.remember(report.metadata.resource_version.clone());
        let error = match report.open() {
            Ok(report) => {
                self.spec = report.spec.clone();
                self.generation = report.metadata.generation;
                return Some(report);
            }
            Err(error) => text::clean(error.to_string(), limits::MESSAGE),
        };
        if self.format != Format::Unreadable {
            warn!(report = %self.key, error, "cannot read the report");
            self.context.metrics.fleet.withdraw(&self.key, &self.findings);
            self.events.send("", vec![Transition::unreadable(&error)]);
        }
        self.set_format(Format::Unreadable);
        None
    }

    /// Takes over a status that was not written here, and so tells of no change.
    fn adopt(&mut self, mut report: OpenReport) -> Box<Analysis> {
        self.set_format(if report.is_outdated { Format::Outdated } else { Format::Current });
        self.checkpoint_hash = hash(&std::mem::take(&mut report.status.checkpoint));
        self.findings = Arc::new(report.status);
        self.unanswered.clear();
        self.context.metrics.fleet.publish(&self.key, &self.findings);
        Box::new(report.analysis)
    }

    /// `None` if it has gone.
    async fn fetch(&self) -> Result<Option<RawReport>, Refusal> {
        let request =
            Request::new(collection_path(Some(&self.key.namespace))).get(&self.key.name, &GetParams::default());
        let _place = self.context.writes.acquire().await;
        match self.context.send(request).await {
            Ok(reply) => Ok(Some(reply.json::<RawReport>().await?).filter(|report| report.metadata.uid == self.uid)),
            Err(refusal) if refusal.error == RequestError::NotFound => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }

    pub async fn reread(&mut self) -> Reread {
        let fetched = self.fetch().await.inspect_err(|it| complain(&format!("read {}", self.key), it, Then::Retry));
        let Ok(Some(report)) = fetched else { return Reread::Nothing };
        let Some(mut report) = self.open(report) else { return Reread::Theirs(None) };
        let checkpoint = std::mem::take(&mut report.status.checkpoint);
        if self.format != Format::Unreadable {
            if hash(&checkpoint) == self.checkpoint_hash && report.status == *self.findings {
                return Reread::Ours;
            }
            if self.unanswered.contains(&hash(&checkpoint)) {
                self.advance(report.status, hash(&checkpoint));
                return Reread::Ours;
            }
        }
        report.status.checkpoint = checkpoint;
        Reread::Theirs(Some(self.adopt(report)))
    }

    /// Counts and cursors go in one write, which holds only if the report is still as it was last seen.
    /// `_place` is the caller's among the context's `writes`.
    pub async fn write(&mut self, findings: Status, checkpoint: String, _place: &SemaphorePermit<'_>) -> Written {
        let checkpoint_hash = hash(&checkpoint);
        let metadata = ObjectMeta {
            name: Some(self.key.name.clone()),
            namespace: Some(self.key.namespace.clone()),
            uid: Some(self.uid.clone()),
            resource_version: self.versions.back().cloned(),
            ..ObjectMeta::default()
        };
        let report =
            BootstrapReport { metadata, spec: Spec::default(), status: Some(Status { checkpoint, ..findings }) };
        let refusal = match self.put(&report).await {
            Ok(stored) => {
                self.context.metrics.count_write("written");
                self.remember(stored.metadata.resource_version);
                self.advance(
                    Status { checkpoint: String::new(), ..report.status.unwrap_or_default() },
                    checkpoint_hash,
                );
                return Written::Yes;
            }
            Err(refusal) => refusal,
        };
        // A version that was read again and is refused again is not the trouble. The CRD may lack its subresource.
        let is_first_refusal = self.refused_version != report.metadata.resource_version;
        if matches!(refusal.error, RequestError::NotFound | RequestError::CONFLICT) && is_first_refusal {
            self.refused_version = report.metadata.resource_version;
            self.context.metrics.count_write("conflict");
            return Written::Conflict;
        }
        self.context.metrics.count_write("failed");
        complain(&format!("write the status of {}", self.key), &refusal, Then::Retry);
        if !self.unanswered.contains(&checkpoint_hash) {
            self.unanswered.push_front(checkpoint_hash);
            self.unanswered.truncate(MOST_UNANSWERED_WRITES);
        }
        Written::Failed
    }

    async fn put(&self, report: &BootstrapReport) -> Result<Stored, Refusal> {
        let body = serde_json::to_vec(report).map_err(|_| RequestError::Malformed)?;
        let params = PostParams { field_manager: Some("bootwatch".into()), dry_run: false };
        let url = Request::new(collection_path(Some(&self.key.namespace)));
        Ok(self.context.send(url.replace_subresource("status", &self.key.name, &params, body)).await?.json().await?)
    }

    /// Tells of the step from the stored findings to `new`, which were written here and are now the stored ones.
    fn advance(&mut self, new: Status, checkpoint_hash: u64) {
        self.checkpoint_hash = checkpoint_hash;
        self.unanswered = VecDeque::new();
        self.set_format(Format::Current);
        let mut old = std::mem::replace(&mut self.findings, Arc::new(new));
        let (metrics, new) = (&self.context.metrics, &self.findings);
        metrics.fleet.publish(&self.key, new);
        if !old.cluster_id.is_empty() && old.cluster_id != new.cluster_id {
            metrics.report_deleted(&old, self.created);
            old = Arc::default();
        }
        metrics.bootstrap_advanced(&old, new, self.created);
        self.events.send(&new.cluster_id, transitions::between(&old, new, self.context.now()));
    }

    /// A watch shows a relabelled report as deleted, so it is counted only if a GET confirms that it is gone.
    pub async fn count_if_deleted(&self) {
        self.context.metrics.fleet.withdraw(&self.key, &self.findings);
        let can_have_moved = !self.context.settings.selector.selector().selects_all();
        if !can_have_moved || matches!(self.fetch().await, Ok(None)) {
            self.context.metrics.report_deleted(&self.findings, self.created);
        }
    }

    /// Waits for the Events that are still on their way.
    pub async fn close(&mut self) {
        self.events.flush().await;
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.set_format(Format::Current);
        self.context.metrics.fleet.withdraw(&self.key, &self.findings);
    }
}
