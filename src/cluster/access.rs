//! What a report may read, and with whose credentials.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::connection::{Connection, Fault, client, escaped};
use super::pods::Location;
use super::{Surroundings, kubeconfig, wire};
use crate::api::{Reason, SecretRef, Spec, Time};

/// Marks a Secret as meant for bootwatch, whatever its value.
pub const KUBECONFIG_LABEL: &str = "bootwatch.dev/kubeconfig";

/// The Cluster API `Cluster` that a report is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    pub name: String,
    pub created: Option<Time>,
    pub initialized: bool,
    pub paused: bool,
    pub deleting: bool,
}

/// The cluster to watch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// The report's.
    pub namespace: String,
    pub name: String,
    pub spec: Spec,
    pub owner: Option<Owner>,
    /// Whether Clusters could not be listed, so that the lack of an owner means nothing.
    pub owner_unknown: bool,
}

#[derive(Debug)]
pub struct Access {
    pub cluster: Connection,
    /// Where the kube-apiserver pods are: the cluster itself, or the management cluster.
    pub host: Connection,
    pub is_hosted: bool,
    pub locations: Vec<Location>,
    fingerprint: u64,
}

pub enum Denied {
    /// It will stay so until somebody changes something.
    Blocked(Reason, String),
    /// As is usual until Cluster API has made a control plane.
    NoSecret(String),
    /// The management cluster did not answer. Whatever access there was still stands.
    Unanswered(String),
}

impl Target {
    /// Why nothing is to be read at all.
    pub(super) fn refusal(&self, home_namespace: &str) -> Option<(Reason, String)> {
        let (spec, owner) = (&self.spec, self.owner.clone().unwrap_or_default());
        let elsewhere = spec.api_server.namespace.as_ref().is_some_and(|namespace| *namespace != self.namespace);
        Some(match () {
            () if owner.deleting => (Reason::Deleting, "The Cluster is being deleted.".into()),
            () if spec.suspend => (Reason::Suspended, "spec.suspend is set.".into()),
            () if owner.paused => (Reason::Suspended, "The Cluster is paused.".into()),
            () if spec.kubeconfig_secret_ref.is_none() && self.namespace != home_namespace => (
                Reason::NotPermitted,
                format!("Only a report in the namespace {home_namespace} may watch the management cluster. Set spec.kubeconfigSecretRef to watch another."),
            ),
            () if spec.api_server.hosted && elsewhere => (
                Reason::NotPermitted,
                "Hosted kube-apiserver pods are read only in the report's own namespace. Create the report, and its Secret, beside them.".into(),
            ),
            () => return None,
        })
    }

    /// `None` if the credentials are still those of `current`.
    pub(super) async fn access(
        &self,
        surroundings: &Surroundings,
        current: Option<&Access>,
    ) -> Result<Option<Access>, Denied> {
        let home = &surroundings.home;
        let access = |cluster: Connection, fingerprint| {
            let is_hosted = self.spec.api_server.hosted;
            let host = if is_hosted { home.clone() } else { cluster.clone() };
            Some(Access { cluster, host, is_hosted, locations: Location::all(self), fingerprint })
        };
        let Some(reference) = &self.spec.kubeconfig_secret_ref else {
            return Ok(if current.is_some() { None } else { access(home.clone(), 0) });
        };
        let encoded = self.kubeconfig(home, reference).await?;
        let mut hasher = DefaultHasher::new();
        encoded.hash(&mut hasher);
        if current.is_some_and(|current| current.fingerprint == hasher.finish()) {
            return Ok(None);
        }
        let config = kubeconfig::safe_config(&encoded).await;
        match config.and_then(|config| client(config).map_err(|_| kubeconfig::Invalid::Credentials)) {
            Ok(client) => Ok(access(Connection::new(client), hasher.finish())),
            Err(why) => Err(Denied::Blocked(
                Reason::KubeconfigInvalid,
                format!("The kubeconfig in Secret {} is not usable: {why}.", reference.name),
            )),
        }
    }

    async fn kubeconfig(&self, home: &Connection, reference: &SecretRef) -> Result<String, Denied> {
        let (name, key) = (&reference.name, reference.key());
        let path = format!("/api/v1/namespaces/{}/secrets/{}", escaped(&self.namespace), escaped(name));
        let blocked = |reason, message| Err(Denied::Blocked(reason, message));
        let mut secret: wire::Secret = match home.get(&path).await {
            Ok(secret) => secret,
            Err(Fault::NotFound) => {
                return Err(Denied::NoSecret(format!("Secret {name} does not exist in this namespace.")));
            }
            Err(Fault::Forbidden) => {
                let message =
                    format!("The operator may not read Secret {name}. Grant it get on secrets in {}.", self.namespace);
                return blocked(Reason::Forbidden, message);
            }
            Err(fault) => return Err(Denied::Unanswered(format!("Secret {name} cannot be read: {fault}."))),
        };
        let labels = &secret.metadata.labels;
        let is_owners = self.owner.as_ref().is_some_and(|owner| {
            let marked = labels.get("cluster.x-k8s.io/cluster-name") == Some(&owner.name)
                || secret.r#type == "cluster.x-k8s.io/secret";
            marked && *name == format!("{}-kubeconfig", owner.name)
        });
        if !labels.contains_key(KUBECONFIG_LABEL) && !is_owners {
            let is_not =
                if self.owner_unknown { "cannot be told, while Clusters cannot be listed, to be" } else { "is not" };
            let message = format!(
                "Secret {name} {is_not} Cluster API's kubeconfig for a Cluster. To allow its use: kubectl -n {} label secret {name} {KUBECONFIG_LABEL}=true",
                self.namespace
            );
            let may_be_owners = self.owner_unknown && name.ends_with("-kubeconfig");
            return if may_be_owners {
                Err(Denied::Unanswered(message))
            } else {
                blocked(Reason::NotPermitted, message)
            };
        }
        let lacks_key = || format!("Secret {name} has no key {key}. Set spec.kubeconfigSecretRef.key.");
        secret.data.remove(key).ok_or_else(|| Denied::Blocked(Reason::KubeconfigInvalid, lacks_key()))
    }
}
