//! What a report may read, and with whose credentials.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::connection::{Connection, escaped};
use super::environment::Environment;
use super::error::RequestError;
use super::target::Target;
use super::{kubeconfig, wire};
use crate::api::{Reason, SecretRef};

/// Marks a Secret as meant for bootwatch, whatever its value.
const KUBECONFIG_LABEL: &str = "bootwatch.dev/kubeconfig";

#[derive(Debug)]
pub struct Access {
    pub cluster: Connection,
    /// Where the kube-apiserver pods are: the cluster itself, or the management cluster.
    pub host: Connection,
    pub is_hosted: bool,
    /// Empty for the cluster that the program itself has credentials for.
    pub server: String,
    /// Of the kubeconfig.
    fingerprint: u64,
}

#[derive(Debug)]
pub enum NoAccess {
    /// It will stay so until somebody changes something.
    Blocked(Reason, String),
    /// As is usual until Cluster API has made a control plane.
    NoSecret(String),
    /// The management cluster did not answer. Whatever access there was still stands.
    Unanswered(String),
}

impl Access {
    /// Returns `current` itself if the credentials are still the same.
    pub async fn obtain(
        environment: &Environment,
        target: &Target,
        current: Option<Arc<Self>>,
    ) -> Result<Arc<Self>, NoAccess> {
        let home = &environment.home;
        let access = |client, server, fingerprint| {
            let cluster = Connection::new(client, Arc::clone(&environment.watched));
            let is_hosted = target.spec.api_server.hosted;
            let host = if is_hosted { home.apart() } else { cluster.clone() };
            Arc::new(Self { cluster, host, is_hosted, server, fingerprint })
        };
        let Some(reference) = &target.spec.kubeconfig_secret_ref else {
            return Ok(current.unwrap_or_else(|| access(home.client().clone(), String::new(), 0)));
        };
        let encoded = read_secret(home, target, reference).await?;
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(&encoded);
        if let Some(current) = current.filter(|current| current.fingerprint == fingerprint) {
            return Ok(current);
        }
        let invalid = |why| {
            let message = format!("The kubeconfig in Secret {} is not usable: {why}.", reference.name);
            NoAccess::Blocked(Reason::KubeconfigInvalid, message)
        };
        let config = kubeconfig::safe_config(&encoded).await.map_err(invalid)?;
        let server = config.cluster_url.to_string();
        let client = (environment.system.connect)(config).map_err(|_| invalid(kubeconfig::Invalid::Credentials))?;
        Ok(access(client, server, fingerprint))
    }
}

/// Returns the kubeconfig in base64.
async fn read_secret(home: &Connection, target: &Target, reference: &SecretRef) -> Result<String, NoAccess> {
    let (namespace, name, key) = (&target.namespace, &reference.name, reference.key());
    let path = format!("/api/v1/namespaces/{}/secrets/{}", escaped(namespace), escaped(name));
    let mut secret: wire::Secret = home.get(&path).await.map_err(|error| match error {
        RequestError::NotFound => NoAccess::NoSecret(format!("Secret {name} does not exist in this namespace.")),
        RequestError::Forbidden => NoAccess::Blocked(
            Reason::Forbidden,
            format!("The operator may not read Secret {name}. Grant it get on secrets in {namespace}."),
        ),
        error => NoAccess::Unanswered(format!("Secret {name} cannot be read: {error}.")),
    })?;
    let labels = &secret.metadata.labels;
    let is_owners = target.owner.as_ref().is_some_and(|owner| {
        let is_marked = labels.get("cluster.x-k8s.io/cluster-name") == Some(&owner.name)
            || secret.r#type == "cluster.x-k8s.io/secret";
        is_marked && *name == format!("{}-kubeconfig", owner.name)
    });
    if !labels.contains_key(KUBECONFIG_LABEL) && !is_owners {
        let is_not =
            if target.owner_unknown { "cannot be told, while Clusters cannot be listed, to be" } else { "is not" };
        let message = format!(
            "Secret {name} {is_not} Cluster API's kubeconfig for a Cluster. To allow its use: kubectl -n {namespace} label secret {name} {KUBECONFIG_LABEL}=true"
        );
        let may_be_owners = target.owner_unknown && name.ends_with("-kubeconfig");
        return Err(if may_be_owners {
            NoAccess::Unanswered(message)
        } else {
            NoAccess::Blocked(Reason::NotPermitted, message)
        });
    }
    let lacks_key = || format!("Secret {name} has no key {key}. Set spec.kubeconfigSecretRef.key.");
    secret.data.remove(key).ok_or_else(|| NoAccess::Blocked(Reason::KubeconfigInvalid, lacks_key()))
}
