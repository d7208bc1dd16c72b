//! Runs the controller while this process holds the Lease.

use std::sync::Arc;
use std::time::Duration;

use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Context, GRANT, controller, stopped};

const LEASE_SECONDS: u64 = 15;
const RENEW_BEFORE_SECONDS: u64 = 10;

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
        let Err(error) = hold(context, lease, manager, leading).await;
        warn!(%error, "cannot use the Lease {lease}; if that is forbidden, {GRANT}");
        sleep(Duration::from_secs(2)).await;
    }
}

/// Begins by building the manager anew, as only that re-creates a deleted Lease.
async fn hold(
    context: &Context,
    lease: &str,
    manager: &mut Option<LeaseManager>,
    leading: &watch::Sender<bool>,
) -> Result<std::convert::Infallible, LeaseManagerError> {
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
        leading.send_replace(manager.changed().await?);
    }
}
