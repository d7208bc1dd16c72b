//! Lets a few clusters at a time do something costly.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

#[derive(Debug)]
pub struct Throttle {
    places: Arc<Semaphore>,
    /// A cluster that hangs gives its place to the next after this long.
    longest_turn: Duration,
}

/// Ends when it is dropped, or when its time is up.
#[derive(Debug)]
pub struct Turn(oneshot::Sender<()>);

impl Throttle {
    pub fn new(places: usize) -> Self {
        Self::with_longest_turn(places, Duration::from_secs(1))
    }

    pub fn with_longest_turn(places: usize, longest_turn: Duration) -> Self {
        Self { places: Arc::new(Semaphore::new(places)), longest_turn }
    }

    pub async fn turn(&self) -> Turn {
        let permit = Arc::clone(&self.places).acquire_owned().await;
        let (turn, dropped) = oneshot::channel();
        let ended = tokio::time::timeout(self.longest_turn, dropped);
        tokio::spawn(async move {
            ended.await.ok();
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
