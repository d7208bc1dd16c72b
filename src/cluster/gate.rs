//! Lets a few clusters at a time do something costly.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

/// A cluster that hangs gives its place to the next after this long.
const TURN: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Gate(Arc<Semaphore>);

/// Ends when it is dropped, or when its time is up.
#[derive(Debug)]
pub struct Turn(oneshot::Sender<()>);

impl Gate {
    pub fn new(places: usize) -> Self {
        Self(Arc::new(Semaphore::new(places)))
    }

    pub async fn turn(&self) -> Turn {
        let permit = Arc::clone(&self.0).acquire_owned().await;
        let (turn, dropped) = oneshot::channel();
        tokio::spawn(async move {
            tokio::time::timeout(TURN, dropped).await.ok();
            drop(permit);
        });
        Turn(turn)
    }
}

impl Turn {
    pub fn is_over(&self) -> bool {
        self.0.is_closed()
    }
}
