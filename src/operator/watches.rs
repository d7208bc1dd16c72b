//! Keeps a watch of the management cluster going, whatever it is of.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::context::{Context, Then, complain};
use crate::cluster::{Change, Query, RequestError, Watch};

/// The server ends each watch after this long. One that has gone silent is found out when it does not.
const TIMEOUT: Duration = Duration::from_secs(45);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(4);

/// Sends each change as `convert` makes it. Returns after one of the `fatal` errors, or with `None` when nobody listens.
pub async fn watch<T: DeserializeOwned, M>(
    context: &Context,
    (what, query): (&str, Query),
    fatal: &[RequestError],
    messages: &mpsc::Sender<M>,
    convert: impl Fn(Change<T>) -> M,
) -> Option<()> {
    let retries =
        ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(LONGEST_RETRY).without_max_times();
    let (mut watch, mut delays) = (Watch::new(context.environment.home.apart(), query, TIMEOUT), retries.build());
    loop {
        let began = Instant::now();
        let error = match watch.next().await.map(&convert) {
            Ok(message) => {
                messages.send(message).await.ok()?;
                continue;
            }
            Err(error) => error,
        };
        // A watch that has fallen behind is listed again, which is routine.
        if error != RequestError::GONE {
            context.metrics.watch_errors.inc();
            complain(&format!("watch {what}"), &error.into(), Then::Retry);
        }
        if fatal.contains(&error) {
            return Some(());
        }
        if began.elapsed() > LONGEST_RETRY {
            delays = retries.build();
        }
        sleep(delays.next().unwrap_or(LONGEST_RETRY)).await;
    }
}
