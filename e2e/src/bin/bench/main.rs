//! `make bench`: measures each interface beside its peers, and prints the figures as Markdown.

mod board;
mod cli;
mod inputs;
mod operator;

use std::path::PathBuf;

use bootwatch_lab::{Result, tools};
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// A folder of real kube-apiserver logs, text and JSON, to make the inputs from [default: tests/samples]
    #[arg(long)]
    logs: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// analyze, compare and HTML, beside ripgrep, angle-grinder and mtail
    Cli,
    /// One real cluster: memory beside stern and kubectl, latency, and a flood
    One,
    /// 1, 100 and 1,000 clusters: a first install, a quiet time, and latency
    Fleet,
    /// Restarts with 1,000 clusters, in one release and in two
    Restart,
    /// A first install on 300 clusters with full logs
    Backlog,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    rlimit::increase_nofile_limit(u64::MAX)?;
    let logs = inputs::Logs::in_folder(&args.logs.unwrap_or_else(|| tools::repository().join("tests/samples")))?;
    println!("| what | figure |\n|---|---|");
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Cli => cli::run(&logs)?,
            Part::One => operator::one_cluster().await?,
            Part::Fleet => operator::fleet(&logs).await?,
            Part::Restart => operator::restart(&logs).await?,
            Part::Backlog => operator::backlog(&logs).await?,
        }
    }
    Ok(())
}

fn row(what: &str, figure: impl std::fmt::Display) {
    println!("| {what} | {figure} |");
}

/// The value that `share` of `samples` do not exceed.
fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share).ceil() as usize - 1]
}
