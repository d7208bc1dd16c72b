//! Kubernetes in the test's own process and on its own clock. The lab checks what it assumes of a real server.

mod api;
mod cluster;
mod faults;
mod fleet;
mod report;
mod store;

pub use cluster::{Cluster, HOOK};
pub use faults::Fault;
pub use fleet::{Fleet, REPORT, Running};
pub use report::Report;

pub async fn pass(seconds: u64) {
    tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
}
