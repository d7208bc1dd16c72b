//! What objects in a cluster show. Their times are on the cluster's clock.

use crate::api::{Backend, Cause, Configuration, Kind, MilestoneName, Termination, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// The `kube-system` namespace.
    Identity {
        uid: String,
        created: Time,
    },
    Version(String),
    /// The creation of an object, or the start of a container, that stands in for a milestone.
    Reached(MilestoneName, Time),
    Nodes(Nodes),
    /// A Service (`namespace/name`) or an API group.
    Addon(String, Time),
    /// One of `expectedAddons`.
    Expected(String, Time),
    /// How a pod's last container ended.
    Terminated {
        pod: String,
        termination: Termination,
    },
    LookedUp(Lookup, Finding),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Nodes {
    /// The earliest time at which a Node that is usable now became Ready.
    Usable(Time),
    Waiting {
        /// In the Nodes' own words.
        problem: String,
        /// Some Node is Ready, and only the cloud provider's taint is in the way.
        tainted: bool,
    },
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

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The cluster did not answer this time.
    Unanswered,
    /// The credential may not ask.
    Forbidden,
    Removed,
    Present(Box<Wiring>),
}

/// How a webhook or an aggregated API is set up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wiring {
    pub configuration: Configuration,
    /// Empty when it is called by URL.
    pub service: String,
    pub backend: Option<Backend>,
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
