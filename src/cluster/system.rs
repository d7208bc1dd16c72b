//! The clock and the network, as values, so that a test can bring its own.

use std::fmt;
use std::sync::Arc;

use kube::{Client, Config};
use tokio::time::Instant;

use super::client::client;
use crate::api::{Duration, Time};

#[derive(Clone, Copy, Debug, Default)]
pub enum Clock {
    #[default]
    Wall,
    /// Shows `time` at `instant`, and runs with tokio's timers, which a test can pause and advance.
    Timers { time: Time, instant: Instant },
}

impl Clock {
    pub fn now(self) -> Time {
        match self {
            Self::Wall => Time::now(),
            Self::Timers { time, instant } => time + Duration::from(instant.elapsed()),
        }
    }
}

#[derive(Clone)]
pub struct System {
    pub clock: Clock,
    pub connect: Arc<dyn Fn(Config) -> kube::Result<Client> + Send + Sync>,
}

impl System {
    pub fn real() -> Self {
        Self { clock: Clock::Wall, connect: Arc::new(client) }
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("System").field("clock", &self.clock).finish_non_exhaustive()
    }
}
