//! The lab: real etcd and kube-apiserver processes on loopback, and what it takes to make them misbehave.
//!
//! Only the kubelet is a stand-in. It serves the apiserver's own live log, so `pods/log` goes through the real apiserver.

pub mod api;
pub mod control_plane;
pub mod faults;
pub mod lines;
pub mod objects;
pub mod operator;
pub mod pod_log;
pub mod process;
pub mod scenario;
pub mod stand_in;
pub mod tls;
pub mod tools;
pub mod webhooks;

use std::time::{Duration, Instant};

pub use anyhow::Result;
pub use control_plane::{Lab, Options};
pub use operator::Operator;

pub async fn pause(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

/// Polls until `check` succeeds, and fails with its last error after `seconds`.
pub async fn until<T>(seconds: u64, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match check().await {
            Ok(value) => return Ok(value),
            Err(error) if began.elapsed().as_secs() >= seconds => {
                return Err(error.context(format!("still so after {seconds} s")));
            }
            Err(_) => pause(0.05).await,
        }
    }
}
