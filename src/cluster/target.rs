//! The cluster that a report is about, as the management cluster describes it.

use crate::api::{Reason, Spec, Time};

/// The Cluster API `Cluster` that a report is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    pub name: String,
    pub created: Option<Time>,
    pub initialized: bool,
    pub paused: bool,
    pub deleting: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// The report's.
    pub namespace: String,
    pub name: String,
    pub spec: Spec,
    pub generation: Option<i64>,
    pub owner: Option<Owner>,
    /// Whether Clusters could not be listed, so that the lack of an owner means nothing.
    pub owner_unknown: bool,
}

impl Target {
    /// Why nothing is to be read at all.
    pub fn refusal(&self, home_namespace: &str) -> Option<(Reason, String)> {
        let (spec, owner) = (&self.spec, self.owner.clone().unwrap_or_default());
        let is_elsewhere = spec.api_server.namespace.as_ref().is_some_and(|namespace| *namespace != self.namespace);
        if owner.deleting {
            Some((Reason::Deleting, "The Cluster is being deleted.".into()))
        } else if spec.suspend {
            Some((Reason::Suspended, "spec.suspend is set.".into()))
        } else if owner.paused {
            Some((Reason::Suspended, "The Cluster is paused.".into()))
        } else if spec.kubeconfig_secret_ref.is_none() && self.namespace != home_namespace {
            let rule = format!("Only a report in the namespace {home_namespace} may watch the management cluster.");
            Some((Reason::NotPermitted, format!("{rule} Set spec.kubeconfigSecretRef to watch another.")))
        } else if spec.api_server.hosted && is_elsewhere {
            let rule = "Hosted kube-apiserver pods are read only in the report's own namespace.";
            Some((Reason::NotPermitted, format!("{rule} Create the report, and its Secret, beside them.")))
        } else {
            None
        }
    }

    /// Whether the same credentials would be used to read the same pods.
    pub fn is_reached_like(&self, other: &Self) -> bool {
        self.spec.kubeconfig_secret_ref == other.spec.kubeconfig_secret_ref
            && self.spec.api_server == other.spec.api_server
    }
}
