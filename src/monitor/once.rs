//! One look at a cluster, for the command line.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::driver::Monitor;
use crate::analysis::Analysis;
use crate::api::Status;
use crate::cluster::{Environment, Target};

/// One scrape cannot show that calls succeed now, nor one list that a failing webhook has been removed. Where that
/// matters, the look goes on for up to this long.
const LONGEST_SECOND_LOOK: Duration = Duration::from_secs(12);

/// `None` if the cluster was not read within `patience`. `progress` is told how much log has been.
pub async fn look_once(
    environment: Arc<Environment>,
    target: Target,
    patience: Duration,
    mut progress: impl FnMut(u64),
) -> Option<Status> {
    let deadline = Instant::now() + patience;
    let mut monitor = Monitor::with_schedule(environment, target, Analysis::default(), true);
    let mut next_status = async |monitor: &mut Monitor| loop {
        monitor.changed().await;
        progress(monitor.log_bytes());
        if let Some(status) = monitor.evaluate().filter(|_| monitor.has_heard_everything()) {
            return status;
        }
    };
    let mut status = timeout_at(deadline, next_status(&mut monitor)).await.ok()?;
    let second_look = async {
        while monitor.has_undecided() {
            status = next_status(&mut monitor).await;
        }
    };
    timeout_at(deadline.min(Instant::now() + LONGEST_SECOND_LOOK), second_look).await.ok();
    Some(status)
}
