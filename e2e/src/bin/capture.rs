//! `make samples`: records a log for `tests/samples` from a real apiserver.

use std::path::PathBuf;

use anyhow::Result;
use bootwatch_lab::{Lab, Options, pause, scenario};
use clap::Parser;

/// Runs a small bootstrap with an install race, an outage and an etcd stall, and saves kube-apiserver's log.
#[derive(Parser)]
struct Args {
    file: PathBuf,
    /// More flags for kube-apiserver
    #[arg(last = true)]
    flags: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { file, flags } = Args::parse();
    let mut lab = Lab::start_with(Options { no_crd: true, flags, ..Options::default() }).await?;
    scenario::bootstrap(&mut lab).await?;
    pause(4.).await;
    let _installed = scenario::install_race(&lab).await?;
    pause(6.).await;
    scenario::install_addon(&lab, "mesh", &["mesh-injector", "mesh-metrics"]).await?;
    pause(3.).await;
    scenario::pause_etcd(&lab, 6.).await?;
    pause(5.).await;
    scenario::install_addon(&lab, "policy", &["gate"]).await?;
    let _broken = scenario::outage(&lab).await?;
    pause(8.).await;
    scenario::install_addon(&lab, "shop", &["cart-api", "cart-db"]).await?;
    lab.stop_apiserver("TERM").await?;
    Ok(std::fs::write(file, lab.log.text())?)
}
