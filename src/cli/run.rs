//! Starts the operator.

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::{Level, info};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::args::{LogFormat, Run};
use super::output::Result;
use crate::cluster::System;
use crate::operator::{Operator, Settings};

/// A thousand clusters need less than one core, and every thread costs memory.
const MOST_THREADS: usize = 4;

pub fn run(args: Run) -> Result<()> {
    // Libraries log bodies and URLs, so only our own lines are kept.
    let filter = Targets::new().with_target("bootwatch", args.log_level.min(Level::DEBUG));
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match args.log_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
    let settings = Settings {
        namespaces: args.watch_namespaces,
        selector: args.selector.unwrap_or_default(),
        self_report: args.self_report.then_some(args.self_report_name),
        discovery: args.discovery,
        defaults: *args.report_defaults.unwrap_or_default(),
        lease: args.leader_election,
        identity: args.identity.unwrap_or_else(|| format!("bootwatch-{:08x}", fastrand::u32(..))),
        listen: args.listen,
        poll_interval: args.poll_interval,
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(async {
        let stopping = on_signal().map_err(|error| format!("cannot handle signals: {error}"))?;
        Ok(Operator::new(System::real(), args.kubectl.config().await?, settings)?.run(stopping).await?)
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Turns true on SIGTERM or SIGINT.
fn on_signal() -> std::io::Result<watch::Receiver<bool>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopping) = watch::channel(false);
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        info!("stopping");
        stop.send_replace(true);
        stop.closed().await;
    });
    Ok(stopping)
}
