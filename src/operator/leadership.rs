//! Runs the controller while this process holds the Lease.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Context, GRANT, controller, in_time, stopped};

const LEASE_SECONDS: u64 = 15;
const RENEW_BEFORE_SECONDS: u64 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub(super) async fn lead(context: &Arc<Context>, mut stopping: watch::Receiver<bool>) {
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

/// Begins by building the manager anew, as only that re-creates a deleted Lease or reads an unexpired one again.
async fn hold(
    context: &Context,
    lease: &str,
    manager: &mut Option<LeaseManager>,
    leading: &watch::Sender<bool>,
) -> Result<(), LeaseManagerError> {
    let builder = LeaseManagerBuilder::new(context.client.clone(), lease)
        .with_namespace(&context.surroundings.home_namespace)
        .with_identity(&context.settings.identity)
        .with_duration(LEASE_SECONDS)
        .with_grace(RENEW_BEFORE_SECONDS);
    let manager = manager.insert(builder.build().await?);
    // A new manager starts out as a follower, and would not tell of staying one.
    if *leading.borrow() {
        leading.send_replace(timeout(Duration::from_secs(3), manager.changed()).await.unwrap_or(Ok(false))?);
    }
    loop {
        let stands_by = !*leading.borrow();
        let leads = tokio::select! {
            leads = manager.changed() => leads?,
            () = released(context, lease), if stands_by => return Ok(()),
        };
        leading.send_replace(leads);
    }
}

/// Returns once a holder has given the Lease up. The manager alone would sleep until it expires, with no log being read.
async fn released(context: &Context, lease: &str) {
    let leases = Api::<Lease>::namespaced(context.client.clone(), &context.surroundings.home_namespace);
    let mut was_held = false;
    loop {
        if let Ok(lease) = in_time(leases.get(lease)).await {
            let is_held = lease.spec.is_some_and(|spec| spec.holder_identity.is_some());
            // One that was free all along is being taken by the manager, which must not be interrupted.
            if was_held && !is_held {
                return;
            }
            was_held = is_held;
        }
        sleep(BETWEEN_LOOKS).await;
    }
}
