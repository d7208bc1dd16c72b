//! `make faults`.

use clap::Parser;

/// Breaks everything around the operator at random, and checks that its counts stay exact.
#[derive(Parser)]
struct Args {
    /// Decides the faults and their order
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many faults to inject
    #[arg(long, default_value_t = 1000)]
    count: usize,
}

#[tokio::main]
async fn main() -> bootwatch_lab::Result<()> {
    let args = Args::parse();
    tokio::select! {
        summary = bootwatch_lab::faults::run(args.seed, args.count) => println!("{}", summary?),
        _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
    }
    Ok(())
}
