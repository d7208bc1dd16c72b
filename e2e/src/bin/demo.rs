//! `make demo`.

use anyhow::Result;
use bootwatch::api::ConditionType::{Bootstrapped, WebhookFailingClosed, WebhookFailingOpen};
use bootwatch_lab::{Lab, Operator, pause, scenario, tools};
use clap::Parser;

const REPORT: &str = "management-cluster";

/// Starts a real control plane and the operator, and breaks some webhooks.
#[derive(Parser)]
struct Args {
    /// Keep the lab up until Ctrl-C
    #[arg(long)]
    stay: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    tokio::select! {
        result = demo(args.stay) => result,
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}

async fn demo(stay: bool) -> Result<()> {
    println!("Starting etcd, kube-apiserver and bootwatch...");
    let mut lab = Lab::start().await?;
    let _operator = Operator::start_as(&lab.path("admin"), &[])?;
    scenario::bootstrap(&mut lab).await?;
    lab.api.condition(REPORT, Bootstrapped, "True").await?;
    pause(2.5).await;

    println!("Installing an add-on whose webhook is registered before its server is up...");
    let _installed = scenario::install_race(&lab).await?;
    lab.api.condition(REPORT, WebhookFailingClosed, "False/Installing").await?;
    kubectl(&lab, "get bootstrapreports").await?;

    println!("Breaking one fail-open and one fail-closed webhook...");
    let _broken = scenario::outage(&lab).await?;
    lab.api.condition(REPORT, WebhookFailingOpen, "True").await?;
    lab.api.condition(REPORT, WebhookFailingClosed, "True").await?;
    pause(3.).await;
    kubectl(&lab, "get bootstrapreports").await?;
    println!("Conditions:");
    for it in lab.api.status(REPORT).await?.conditions {
        println!("  {:<22} {:<6} {:<14} {}", it.r#type, it.status.as_str(), it.reason, it.message);
    }
    kubectl(&lab, "events").await?;
    println!("$ bootwatch show {REPORT}\n{}", lab.bootwatch(&["show", REPORT]).await?);

    if stay {
        let folders = [tools::kubernetes("kubectl")?, tools::bootwatch()?]
            .map(|program| program.with_file_name("").display().to_string());
        println!(
            "The lab stays up until Ctrl-C. In another terminal:\n  export KUBECONFIG={} PATH={}:$PATH",
            lab.path("admin").display(),
            folders.join(":")
        );
        std::future::pending::<()>().await;
    }
    Ok(())
}

async fn kubectl(lab: &Lab, args: &str) -> Result<()> {
    println!("\n$ kubectl {args}\n{}", lab.kubectl(&args.split(' ').collect::<Vec<_>>()).await?);
    Ok(())
}
