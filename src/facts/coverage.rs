//! How much of a cluster can be seen.

use super::answer::Answer;
use super::objects::Collection;
use crate::api::Reason;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coverage {
    /// `Observed`'s reason and message.
    pub reason: Reason,
    pub message: String,
    /// Whether `/metrics` can be read.
    pub metrics: bool,
    /// Whether each kind of object can be read, in the order of [`Collection::ALL`].
    pub collections: [Answer<()>; 4],
    /// Some log's backlog is still being read, so the lack of a failure means nothing yet.
    pub has_unread_log: bool,
    /// All that has been logged so far has been read, as far as it can be.
    pub logs_caught_up: bool,
    /// The same for the objects that the timeline needs.
    pub objects_caught_up: bool,
    /// Cluster API is still bringing up the control plane.
    pub provisioning: bool,
}

impl Coverage {
    pub fn of(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), ..Self::default() }
    }

    pub fn is_caught_up(&self) -> bool {
        self.logs_caught_up && self.objects_caught_up
    }

    pub fn access_to(&self, collection: Collection) -> Answer<()> {
        self.collections[collection as usize]
    }

    pub fn can_read(&self, collection: Collection) -> bool {
        self.access_to(collection) == Answer::Found(())
    }

    pub fn is_saved_log(&self) -> bool {
        matches!(self.reason, Reason::SavedLog)
    }

    pub fn has_logs(&self) -> bool {
        matches!(self.reason, Reason::Streaming | Reason::Partial | Reason::SavedLog)
    }

    pub fn is_observed(&self) -> bool {
        self.has_logs() || self.reason == Reason::MetricsOnly
    }

    /// Whether somebody chose that it is not to be read.
    pub fn is_deliberate(&self) -> bool {
        matches!(self.reason, Reason::Suspended | Reason::Deleting)
    }
}
