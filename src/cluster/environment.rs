//! What all clusters of one program share.

use std::sync::Arc;

use kube::Config;

use super::connection::Connection;
use super::servers::Servers;
use super::system::System;
use super::throttle::Throttle;
use crate::api::{Duration, Time};

#[derive(Debug)]
pub struct Environment {
    pub(super) system: System,
    /// The cluster that the program itself has credentials for.
    pub home: Connection,
    pub home_namespace: String,
    /// How often a calm cluster is checked. Every other interval scales with it.
    pub poll_interval: Duration,
    pub management: Arc<Servers>,
    pub watched: Arc<Servers>,
    pub(super) backlogs: Throttle,
    pub(super) scrapes: Throttle,
}

impl Environment {
    pub fn new(system: System, home: Config, poll_interval: Duration) -> kube::Result<Self> {
        let management = Arc::new(Servers::management());
        Ok(Self {
            home_namespace: home.default_namespace.clone(),
            home: Connection::new((system.connect)(home)?, Arc::clone(&management)),
            system,
            poll_interval,
            management,
            watched: Arc::new(Servers::watched()),
            backlogs: Throttle::new(16),
            scrapes: Throttle::new(4),
        })
    }

    pub fn now(&self) -> Time {
        self.system.clock.now()
    }
}
