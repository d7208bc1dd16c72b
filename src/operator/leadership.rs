//! Runs the controller while this process holds the Lease.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Resource;
use kube::core::Request;
use kube::core::params::GetParams;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::context::{Context, GRANT, stopped};
use super::controller;

const LEASE_SECONDS: u64 = 15;
const RENEW_BEFORE_SECONDS: u64 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub async fn lead(context: &Arc<Context>, mut stopping: watch::Receiver<bool>) {
    let Some(lease) = &context.settings.lease else { return controller::run(context, stopping).await };
    let (leading, mut is_leading) = watch::channel(false);
    let work = async {
        loop {
            tokio::select! {
                _ = is_leading.wait_for(|&leads| leads) => info!(lease, "leading"),
                () = stopped(&mut stopping) => return,
            }
            tokio::select! {
                () = controller::run(context, stopping.clone()) => return,
                _ = is_leading.wait_for(|&leads| !leads) => info!(lease, "no longer leading"),
            }
        }
    };
    let mut manager = None;
    tokio::select! {
        () = work => {}
        () = campaign(context, lease, &mut manager, &leading) => {}
    }
    if let Some(manager) = manager {
        timeout(Duration::from_secs(3), manager.release()).await.ok();
    }
}

/// A leader that cannot reach the API stays one: nobody else can write either, and its writes are conditional.
async fn campaign(context: &Context, lease: &str, manager: &mut Option<LeaseManager>, leading: &watch::Sender<bool>) {
    loop {
        if let Err(error) = hold(context, lease, manager, leading).await {
            warn!(%error, "cannot use the Lease {lease}; if that is forbidden, {GRANT}");
            sleep(Duration::from_secs(2)).await;
        }
    }
}

/// One turn as a standby, and the term that may follow. Each has a new manager, as only that re-creates a deleted Lease
/// or reads an unexpired one again.
async fn hold(
    context: &Context,
    lease: &str,
    manager: &mut Option<LeaseManager>,
    leading: &watch::Sender<bool>,
) -> Result<(), LeaseManagerError> {
    // Read first, so that whatever the manager sees is no older.
    let free_at_first = version_if_free(context, lease).await;
    let builder = LeaseManagerBuilder::new(context.environment.home.client().clone(), lease)
        .with_namespace(&context.environment.home_namespace)
        .with_identity(&context.settings.identity)
        .with_duration(LEASE_SECONDS)
        .with_grace(RENEW_BEFORE_SECONDS);
    let manager = manager.insert(builder.build().await?);
    let leads = if *leading.borrow() {
        // A new manager starts out as a follower, and would not tell of staying one.
        timeout(Duration::from_secs(3), manager.changed()).await.unwrap_or(Ok(false))?
    } else {
        tokio::select! {
            leads = manager.changed() => leads?,
            () = released(context, lease, free_at_first) => false,
        }
    };
    leading.send_replace(leads);
    if leads {
        leading.send_replace(manager.changed().await?);
    }
    Ok(())
}

/// Returns once a holder has given the Lease up. The manager alone would sleep until it expires, with no log being read.
///
/// A holder can come and go between two looks, so only the version tells whether the Lease was free all along. If it
/// was, the manager is taking it, and must not be interrupted.
async fn released(context: &Context, lease: &str, free_at_first: Option<String>) {
    loop {
        sleep(BETWEEN_LOOKS).await;
        let free_at = version_if_free(context, lease).await;
        if free_at.is_some() && free_at != free_at_first {
            return;
        }
    }
}

async fn version_if_free(context: &Context, lease: &str) -> Option<String> {
    let url = Request::new(Lease::url_path(&(), Some(&context.environment.home_namespace)));
    let Lease { metadata, spec } = context.send(url.get(lease, &GetParams::default())).await.ok()?.json().await.ok()?;
    metadata.resource_version.filter(|_| spec.is_none_or(|spec| spec.holder_identity.is_none()))
}
