//! The operator with its default settings, on a real management apiserver.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bootwatch::api::{ConditionType, Reason, Status};
use bootwatch_lab::api::{metric, report_path, webhook};
use bootwatch_lab::pod_log::PodLog;
use bootwatch_lab::process::Process;
use bootwatch_lab::stand_in::{Cluster, StandIn};
use bootwatch_lab::{Lab, Operator, lines, objects, pause, scenario, tools, until, webhooks};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::board::{Board, is_raised};
use crate::inputs::{Logs, repeated};
use crate::{quantile, row};

const HOOK: &str = "hook-0.example.com";
const WRITES: &str = "bootwatch_status_writes_total";
/// Long enough for every cluster's `/metrics` to be scraped once.
const QUIET_SECONDS: usize = 330;
const RESTARTS: usize = 5;

fn start(lab: &Lab, selector: &str) -> Result<Operator> {
    Operator::start_as(&lab.path("admin"), &["--self-report=false", "--selector", selector])
}

fn is_watched(status: &Status) -> bool {
    status.is_bootstrapped()
        && status.condition(&ConditionType::Observed).is_some_and(|it| it.reason == Reason::Streaming)
}

fn latencies(mut samples: Vec<f64>) -> String {
    format!(
        "median {:.0} ms, p99 {:.0} ms, of {}",
        quantile(&mut samples, 0.5),
        quantile(&mut samples, 0.99),
        samples.len()
    )
}

fn memory(operator: &Operator) -> Result<String> {
    Ok(format!(
        "{:.1} MiB resident, {:.1} MiB at most",
        operator.process.memory("VmRSS")?,
        operator.process.memory("VmHWM")?
    ))
}

pub async fn one_cluster() -> Result<()> {
    let mut lab = Lab::start().await?;
    scenario::bootstrap(&mut lab).await?;
    lab.api.create(objects::report("one", json!({}))).await?;
    let (board, operator) = (Board::of(&lab), start(&lab, "")?);
    let follow = |program, args: &str| {
        let args: Vec<&str> =
            args.split(' ').chain(["-n", "kube-system", "-c", "kube-apiserver", "kube-apiserver-lab"]).collect();
        Process::start(lab.client(program, &args).stdout(Stdio::null()).stderr(Stdio::null()))
    };
    let peers = [
        ("stern", follow(tools::set("peers")?.join("stern"), "--color=never")?),
        ("`kubectl logs -f`", follow(tools::kubernetes("kubectl")?, "logs -f")?),
    ];
    board.wait_for(1, is_watched).await?;
    pause(35.).await;
    row("operator, one real cluster", memory(&operator)?);
    for (name, peer) in peers {
        row(&format!("… {name}"), format!("{:.1} MiB resident", peer.memory("VmRSS")?));
    }

    // The condition has to clear between samples.
    lab.api.patch(&report_path("one"), json!({"spec": {"quietPeriod": "500ms"}})).await?;
    let mut samples = Vec::new();
    for name in (0..100).map(|index| format!("sample-{index}.example.com")) {
        let path = lab.api.create(webhooks::configuration(&name, webhooks::CLOSED, webhooks::url(1))).await?;
        board.wait_for(0, is_raised).await?;
        pause(0.3).await;
        samples.push(board.latency("one", || lab.log.write(lines::failure(lab.log.now(), &name, true))).await?);
        lab.api.delete(&path).await?;
    }
    row("log line to condition, one real cluster", latencies(samples));

    lab.api.patch(&report_path("one"), json!({"spec": {"quietPeriod": null}})).await?;
    lab.api.create(webhooks::configuration(HOOK, webhooks::OPEN, webhooks::url(1))).await?;
    pause(3.).await;
    let (writes, cpu, began) = (operator.metric(WRITES, &[]).await?, operator.process.cpu_seconds()?, Instant::now());
    let mut ticks = tokio::time::interval(Duration::from_millis(10));
    for _ in 0..3000 {
        ticks.tick().await;
        (0..50).for_each(|_| lab.log.write(lines::failure(lab.log.now(), HOOK, false)));
    }
    let (writes, seconds) = (operator.metric(WRITES, &[]).await? - writes, began.elapsed().as_secs_f64());
    let cores = (operator.process.cpu_seconds()? - cpu) / seconds;
    board.wait_for(1, |status| webhook(status, HOOK).failed_open == 150_000).await?;
    row(
        &format!("150,000 failures in {seconds:.0} s"),
        format!("all counted, {writes} status writes, {cores:.2} core"),
    );
    Ok(())
}

/// The lines that `keep` passes, as the log of a process that has been running for a day.
fn old_log(logs: &Logs, bytes: usize, keep: impl Fn(&str) -> bool) -> PodLog {
    let ends_or_begins =
        ["Version: v", "external host", "FLAG:", "Shutting down", "PriorityClass", "default/kubernetes"];
    let is_running =
        |line: &&String| keep(line) && !line.starts_with('F') && !ends_or_begins.iter().any(|text| line.contains(text));
    let log = PodLog::default();
    repeated(logs.text.iter().filter(is_running), bytes).for_each(|(time, line)| log.write_at(time, line));
    log
}

fn calm_log(logs: &Logs) -> PodLog {
    old_log(logs, 80_000, |line| !line.contains("webhook") && !line.contains("failed"))
}

/// Each cluster has its own Secret, and a report named by its number and labelled by `labels`.
async fn stand_in(
    lab: &Lab,
    clusters: usize,
    replicas: usize,
    log: &PodLog,
    labels: impl Fn(usize) -> serde_json::Value,
) -> Result<StandIn> {
    let cluster = |_| Cluster { replicas: (0..replicas).map(|_| log.copy()).collect(), ..Cluster::default() };
    let metrics = lab.api.text("/metrics").await?;
    let stand_in = StandIn::start((0..clusters).map(cluster).collect(), &metrics)?;
    let objects = (0..clusters).flat_map(|index| {
        let [secret, mut report] = stand_in.objects(index, &format!("c{index}"));
        report["metadata"]["labels"] = labels(index);
        [secret, report]
    });
    stream::iter(objects).map(|object| lab.api.create(object)).buffer_unordered(8).try_collect::<Vec<_>>().await?;
    Ok(stand_in)
}

/// What it took until every log was followed again.
struct Resumed {
    seconds: f64,
    /// Of all operators together.
    cpu_seconds: f64,
    /// To the management cluster.
    requests: f64,
    /// The peak of the largest operator.
    mebibytes: f64,
}

/// Starts an operator for each selector, and stops them once they follow all logs.
async fn resume(lab: &Lab, stand_in: &StandIn, selectors: &[&str]) -> Result<Resumed> {
    let logs = || stand_in.clusters().iter().flat_map(|cluster| &cluster.replicas);
    let (follows_before, requests_before) = (logs().map(PodLog::follows).collect::<Vec<_>>(), requests(lab).await?);
    let began = Instant::now();
    let operators: Vec<Operator> = selectors.iter().map(|selector| start(lab, selector)).collect::<Result<_>>()?;
    until(300, async || {
        ensure!(logs().zip(&follows_before).all(|(log, before)| log.follows() > *before), "not all are followed");
        Ok(())
    })
    .await?;
    let seconds = began.elapsed().as_secs_f64();
    let (mut cpu_seconds, mut mebibytes) = (0., 0.);
    for operator in &operators {
        cpu_seconds += operator.process.cpu_seconds()?;
        mebibytes = operator.process.memory("VmHWM")?.max(mebibytes);
    }
    let requests = requests(lab).await? - requests_before;
    futures::future::try_join_all(operators.into_iter().map(Operator::stop)).await?;
    Ok(Resumed { seconds, cpu_seconds, requests, mebibytes })
}

async fn requests(lab: &Lab) -> Result<f64> {
    let metrics = lab.api.text("/metrics").await?;
    Ok(["secrets", "bootstrapreports", "events"]
        .iter()
        .map(|it| metric(&metrics, "apiserver_request_total", &[&format!("resource=\"{it}\"")]))
        .sum())
}

pub async fn fleet(logs: &Logs) -> Result<()> {
    let (lab, sizes) = (Lab::start().await?, [1000, 100, 1]);
    let labels =
        |index: usize| json!({"size": sizes[usize::from(index >= 1000) + usize::from(index >= 1100)].to_string()});
    let stand_in = stand_in(&lab, 1101, 3, &calm_log(logs), labels).await?;
    let (board, mut operators, mut watched) = (Board::of(&lab), Vec::new(), 0);
    for size in sizes {
        let began = Instant::now();
        operators.push(start(&lab, &format!("size={size}"))?);
        watched += size;
        board.wait_for(watched, is_watched).await?;
        row(
            &format!("first install, {size} × 3 replicas"),
            format!("all observed in {:.1} s", began.elapsed().as_secs_f64()),
        );
    }
    pause(20.).await;
    let mut before = Vec::new();
    for operator in &operators {
        before.push((operator.process.cpu_seconds()?, operator.metric(WRITES, &[]).await?));
    }
    let began = Instant::now();
    for _ in 0..QUIET_SECONDS / 30 {
        pause(30.).await;
        futures::future::try_join_all(operators.iter().map(|operator| operator.get("/metrics"))).await?;
    }
    for ((operator, size), (cpu, writes)) in operators.iter().zip(sizes).zip(before) {
        let cores = (operator.process.cpu_seconds()? - cpu) / began.elapsed().as_secs_f64();
        let writes = operator.metric(WRITES, &[]).await? - writes;
        row(&format!("quiet, {size} × 3 replicas"), format!("{}, {cores:.4} core, {writes} writes", memory(operator)?));
    }

    let board = &board;
    let sample = async |index: usize| {
        pause(index as f64 * 0.02).await;
        let log = &stand_in.clusters()[index].replicas[0];
        board.latency(&format!("c{index}"), || log.write(lines::failure(log.now(), HOOK, true))).await
    };
    row(
        "log line to condition, among 1,000",
        latencies(futures::future::try_join_all((0..1000).step_by(5).map(sample)).await?),
    );
    Ok(())
}

pub async fn restart(logs: &Logs) -> Result<()> {
    let lab = Lab::start().await?;
    let stand_in = stand_in(&lab, 1000, 3, &calm_log(logs), |index| json!({"half": (index % 2).to_string()})).await?;
    let (board, operator) = (Board::of(&lab), start(&lab, "")?);
    board.wait_for(1000, is_watched).await?;
    for log in stand_in.clusters().iter().step_by(5).map(|cluster| &cluster.replicas[0]) {
        log.write(lines::failure(log.now(), HOOK, true));
    }
    let is_counted_once = |status: &Status| webhook(status, HOOK).failed_closed == 1;
    board.wait_for(200, is_counted_once).await?;
    operator.stop().await?;

    for (what, selectors) in [("restart, 1,000", &[""][..]), ("two releases, 500 each", &["half=0", "half=1"])] {
        let mut rounds = Vec::new();
        for _ in 0..RESTARTS {
            rounds.push(resume(&lab, &stand_in, selectors).await?);
        }
        let median = |figure: fn(&Resumed) -> f64| quantile(&mut rounds.iter().map(figure).collect::<Vec<_>>(), 0.5);
        row(
            what,
            format!(
                "all logs followed in {:.1} s, with {:.1} s of CPU, {:.0} management requests a second and {:.0} MiB each",
                median(|it| it.seconds),
                median(|it| it.cpu_seconds),
                median(|it| it.requests / it.seconds),
                median(|it| it.mebibytes)
            ),
        );
    }
    board.wait_for(200, is_counted_once).await
}

pub async fn backlog(logs: &Logs) -> Result<()> {
    let (lab, log) = (Lab::start().await?, old_log(logs, 10 << 20, |_| true));
    let is_call = |line: &&str| {
        ["] Failed calling webhook", "] Failed evaluating match", "anceled when calling"]
            .iter()
            .any(|it| line.contains(it))
    };
    let calls = log.text().lines().filter(is_call).count() as u64;
    let _stand_in = stand_in(&lab, 300, 1, &log, |_| json!({})).await?;
    let (board, began, operator) = (Board::of(&lab), Instant::now(), start(&lab, "")?);
    let counted =
        |status: &Status| status.webhooks.iter().map(|it| it.failed_open + it.failed_closed + it.canceled).sum::<u64>();
    board.wait_for(300, |status| is_watched(status) && counted(status) == calls).await?;
    row(
        "first install, 300 × 10 MiB of log",
        format!("all counted in {:.1} s, {}", began.elapsed().as_secs_f64(), memory(&operator)?),
    );
    Ok(())
}
