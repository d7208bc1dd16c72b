//! What the API shows of a cluster. Objects' times are on the cluster's clock, and `at` on the operator's.

use super::answer::Answer;
use super::rules::is_added_group;
use crate::api::{Backend, Cause, Configuration, Duration, Kind, MilestoneName, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Identity(Identity),
    /// The API answered, if only with a refusal.
    Answered {
        at: Time,
    },
    /// The API has given no answer for longer than a restart takes.
    Silent {
        since: Time,
    },
    Version(String),
    /// The creation of an object, or the start of a container, that stands in for a milestone.
    Reached(MilestoneName, Time),
    Nodes {
        nodes: Nodes,
        at: Time,
    },
    /// A namespace, a Service (`namespace/name`) or an API group.
    Created(Collection, String, Time),
    /// All of that collection have been told of, and there are so many.
    Counted(Collection, u64),
    /// One of `expectedAddons` does not exist.
    Missing(String),
    /// One of them may not be asked for.
    Hidden(String),
    LookedUp(Lookup, Answer<Box<Wiring>>),
}

/// The `kube-system` namespace, whose UID is the cluster's.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub uid: String,
    pub created: Time,
    /// How far the cluster's clock is behind the operator's.
    pub skew: Duration,
}

/// The kinds of object that a timeline is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collection {
    Nodes,
    Namespaces,
    Services,
    ApiGroups,
}

impl Collection {
    pub const ALL: [Self; 4] = [Self::Nodes, Self::Namespaces, Self::Services, Self::ApiGroups];

    /// What an entry of `expectedAddons` names.
    pub fn of_addon(name: &str) -> Self {
        match (name.contains('/'), name.contains('.')) {
            (true, _) => Self::Services,
            (false, true) => Self::ApiGroups,
            (false, false) => Self::Namespaces,
        }
    }

    /// Whether its member `name` came with an add-on, and not with Kubernetes itself.
    pub fn is_addon(self, name: &str) -> bool {
        match self {
            Self::Services => name != "default/kubernetes",
            Self::ApiGroups => is_added_group(name.as_bytes()),
            Self::Namespaces | Self::Nodes => false,
        }
    }

    /// The least that a credential needs to see them.
    pub fn permission(self) -> &'static str {
        match self {
            Self::Nodes => "list on nodes",
            Self::Namespaces => "get on namespaces",
            Self::Services => "get on services",
            Self::ApiGroups => "list on apiservices",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Nodes {
    Usable {
        /// The earliest time at which a Node that is usable now last turned Ready.
        ready: Time,
        /// When the first Node was created.
        joined: Time,
        /// They are the first pods to need the network.
        dns: Vec<DnsPod>,
    },
    Waiting {
        /// In the Nodes' own words.
        problem: String,
        /// Some Node is Ready, and only the cloud provider's taint is in the way.
        tainted: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DnsPod {
    pub created: Time,
    /// When a kubelet took it on.
    pub scheduled: Option<Time>,
    /// The earliest start of a container that the pod still knows of.
    pub running: Option<Time>,
}

/// A question that the analysis has for the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub kind: Kind,
    pub name: String,
    /// The Service that the log names, if any.
    pub service: String,
    /// Whether its latest failure rejected a request. It tells apart two configurations that use one name.
    pub closed: bool,
    /// When it was asked. An answer says nothing of failures after that.
    pub asked_at: Time,
}

/// How a webhook or an aggregated API is set up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wiring {
    pub configuration: Configuration,
    /// Empty when it is called by URL.
    pub service: String,
    /// Absent for a URL or an ExternalName, which have no endpoints. A missing Service is found not to exist.
    pub backend: Answer<Backend>,
    /// When its configuration and its Service were created.
    pub created: Vec<Time>,
    /// When its endpoints last changed.
    pub endpoints_changed: Option<Time>,
    /// An APIService's own verdict.
    pub availability: Option<Availability>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    Available,
    Unavailable { since: Time, cause: Cause, message: String },
}
