//! Runs the tasks that the schedule names, and brings back what they find.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{Instrument, debug};

use super::health::{Ending, Task};
use crate::api::Time;
use crate::cluster::lookups::Round;
use crate::cluster::objects::Read;
use crate::cluster::pods::Pod;
use crate::cluster::{Access, CollectionEnd, FollowEnd, NoAccess, Reading, RequestError, Update};
use crate::facts::{Identity, Scrape};

/// A follow that gets this far ahead of the analysis waits for it.
const UPDATES_UNDER_WAY: usize = 4;

/// What a task ends with.
pub enum Response {
    Credentials(Result<Arc<Access>, NoAccess>),
    Identity(Result<Option<Identity>, RequestError>),
    /// With the place where they were found.
    Pods(Result<Vec<Pod>, RequestError>, usize),
    Followed(Result<FollowEnd, RequestError>, Reading),
    Collection(Result<CollectionEnd, RequestError>),
    Objects(Read),
    Lookups(Round),
    Scrape(Result<(Scrape, Time), RequestError>),
}

impl Response {
    /// `has_lasted` says whether it ran as long as a follow or a watch should.
    pub fn ending(&self, has_lasted: bool) -> Ending {
        let error = match self {
            Self::Credentials(Err(_)) | Self::Followed(Ok(FollowEnd::Unsettled), _) => return Ending::Inconclusive,
            Self::Identity(Ok(None)) => return Ending::Partly,
            Self::Followed(Ok(_), _) | Self::Collection(Ok(CollectionEnd::Finished)) if !has_lasted => {
                return Ending::Partly;
            }
            Self::Identity(Err(error))
            | Self::Pods(Err(error), _)
            | Self::Followed(Err(error), _)
            | Self::Collection(Err(error))
            | Self::Scrape(Err(error)) => Some(*error),
            Self::Objects(read) => read.error,
            Self::Lookups(round) => round.error,
            _ => None,
        };
        error.map_or(Ending::Done, |error| Ending::Failed { error, has_lasted })
    }
}

pub enum Event {
    Update(Update),
    Ended(Task, Box<Response>),
}

/// Dropping it stops every task, and drops whatever they had yet to tell.
pub struct Requests {
    tasks: JoinSet<Box<Response>>,
    running: BTreeMap<Task, AbortHandle>,
    sender: mpsc::Sender<Update>,
    updates: mpsc::Receiver<Update>,
    /// A task that has ended, until the updates that it sent before have been taken.
    ended: Option<(Task, Box<Response>)>,
    updates_before_end: usize,
}

impl Requests {
    pub fn new() -> Self {
        let (sender, updates) = mpsc::channel(UPDATES_UNDER_WAY);
        Self { tasks: JoinSet::new(), running: BTreeMap::new(), sender, updates, ended: None, updates_before_end: 0 }
    }

    pub fn updates(&self) -> mpsc::Sender<Update> {
        self.sender.clone()
    }

    pub fn start(&mut self, task: Task, work: BoxFuture<'static, Response>) {
        debug!(?task, "starting");
        self.running.insert(task, self.tasks.spawn(work.map(Box::new).in_current_span()));
    }

    pub fn stop(&mut self, task: &Task) {
        self.ended.take_if(|(ended, _)| ended == task);
        if let Some(handle) = self.running.remove(task) {
            debug!(?task, "stopping");
            handle.abort();
        }
    }

    /// A task's end comes after all its updates. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Event {
        loop {
            if self.updates_before_end == 0
                && let Some((task, response)) = self.ended.take()
            {
                return Event::Ended(task, response);
            }
            tokio::select! {
                Some(update) = self.updates.recv() => {
                    self.updates_before_end = self.updates_before_end.saturating_sub(1);
                    return Event::Update(update);
                }
                Some(joined) = self.tasks.join_next_with_id(), if self.ended.is_none() => {
                    if let Ok((id, response)) = joined {
                        let task = self.running.extract_if(.., |_, handle| handle.id() == id).next();
                        self.ended = task.map(|(task, _)| (task, response));
                        self.updates_before_end = self.updates.len();
                    }
                }
            }
        }
    }
}
