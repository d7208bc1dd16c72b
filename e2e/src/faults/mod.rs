//! The fault run: a known number of failures flows while everything around the operator is broken at random.

mod flow;
mod inject;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bootwatch::api::{ConditionType, Reason, Status};
use serde_json::json;

use self::flow::{CLOSED_HOOK, Counts, Flow, OPEN_HOOK};
use self::inject::FAULTS;
use crate::api::{faults, read_up_to, report_path};
use crate::{Lab, Operator, Options, objects, pause, webhooks};

const REPORT: &str = "workload";
/// The longest that the operator may take to get over any pile of faults.
const PATIENCE: u64 = 120;

struct Run {
    management: Lab,
    workload: Lab,
    operators: Vec<Operator>,
    flow: Flow,
    random: fastrand::Rng,
    /// The user in the workload cluster's Secret.
    user: &'static str,
    /// Makes names unique.
    serial: usize,
    gaps_checked: usize,
}

/// Injects `count` faults, the first of them one of each kind, and returns a summary.
pub async fn run(seed: u64, count: usize) -> Result<String> {
    let workload = Lab::start_with(Options { no_pod: true, no_crd: true, ..Options::default() });
    let (management, workload) = tokio::try_join!(Lab::start(), workload)?;
    let (flow, random) = (Flow::start(seed), fastrand::Rng::with_seed(seed));
    let mut run =
        Run { management, workload, operators: Vec::new(), flow, random, user: "first", serial: 0, gaps_checked: 0 };
    run.set_up().await?;
    let mut plan: Vec<usize> = (0..FAULTS.len()).collect();
    run.random.shuffle(&mut plan);
    let weighted: Vec<usize> =
        FAULTS.iter().enumerate().flat_map(|(index, (_, weight))| vec![index; *weight]).collect();
    plan.resize_with(count, || weighted[run.random.usize(..weighted.len())]);
    let mut injected = BTreeMap::new();
    let plan: Vec<_> = plan.into_iter().map(|index| FAULTS[index].0).collect();
    for (number, &fault) in plan.iter().enumerate() {
        let latest = &plan[number.saturating_sub(30)..=number];
        let about = |run: &Run| {
            format!("seed {seed}, fault {number}, the last of {latest:?}; the operators logged:\n{}", run.recent_log())
        };
        run.inject(fault).await.with_context(|| about(&run))?;
        *injected.entry(format!("{fault:?}")).or_insert(0) += 1;
        pause(run.random.f64() * 0.2).await;
        if number % 100 == 99 {
            run.settle().await.with_context(|| about(&run))?;
            eprintln!("{} faults: the counts are right", number + 1);
        }
    }
    run.finish()
        .await
        .with_context(|| format!("seed {seed}, at the end; the operators logged:\n{}", run.recent_log()))?;
    let (written, gaps) = (run.flow.written(), run.gaps_checked);
    Ok(format!(
        "{count} faults with seed {seed}: {written} countable entries written, counts exact, {gaps} provoked gaps reported, no Event repeated, no condition stuck\n{injected:?}"
    ))
}

impl Run {
    async fn set_up(&mut self) -> Result<()> {
        let api = &self.management.api;
        api.create(objects::binding("first", "cluster-admin")).await?;
        api.create(objects::labelled_secret("default/workload", &self.workload.kubeconfig(self.user))).await?;
        self.furnish_workload().await?;
        self.create_report().await?;
        self.operators = vec![self.operator(0)?, self.operator(1)?];
        self.settle().await.map(drop)
    }

    async fn furnish_workload(&mut self) -> Result<()> {
        self.workload.api.create(objects::binding(self.user, "cluster-admin")).await?;
        self.workload.make_node_ready().await?;
        for (name, policy) in [(OPEN_HOOK, webhooks::OPEN), (CLOSED_HOOK, webhooks::CLOSED)] {
            self.workload.api.create(webhooks::configuration(name, policy, webhooks::url(1))).await?;
        }
        for _ in 0..3 {
            self.add_replica().await?;
        }
        Ok(())
    }

    async fn add_replica(&mut self) -> Result<()> {
        self.serial += 1;
        let name = format!("kube-apiserver-{}", self.serial);
        let log = self.flow.add(&name);
        self.workload
            .add_pod(&format!("kube-system/{name}"), json!({"component": "kube-apiserver"}), &log)
            .await
            .map(drop)
    }

    async fn create_report(&self) -> Result<()> {
        let spec = json!({"kubeconfigSecretRef": {"name": "workload"}, "quietPeriod": "20s", "settleTime": "3s"});
        self.management.api.create(objects::report(REPORT, spec)).await.map(drop)
    }

    fn operator(&self, index: usize) -> Result<Operator> {
        let args = [
            "--poll-interval=3s",
            "--self-report=false",
            "--leader-election=bootwatch",
            &format!("--identity=operator-{index}"),
        ];
        Operator::start_as(&self.management.path("first"), &args)
    }

    fn recent_log(&self) -> String {
        let log = self.operators.first().map_or_default(Operator::log);
        log.lines().skip(log.lines().count().saturating_sub(15)).collect::<Vec<_>>().join("\n")
    }

    /// Waits until the stored report has all that was written before the call, and no more than was written by its end.
    async fn settle(&self) -> Result<Status> {
        let (least, marks) = (self.flow.truth(), self.flow.marks());
        let uid = self.workload.api.get("/api/v1/namespaces/kube-system").await?["metadata"]["uid"].take();
        let has_all = |status: &Status| {
            uid == status.cluster_id
                && Counts::of(status).covers(&least)
                && marks.iter().all(|(pod, paused_at)| paused_at.is_none_or(|at| read_up_to(status, pod) == Some(at)))
        };
        let status = self
            .management
            .api
            .status_where(REPORT, PATIENCE, has_all)
            .await
            .with_context(|| format!("lines are lost: at least {least:?} were written"))?;
        let (counted, most) = (Counts::of(&status), self.flow.truth());
        ensure!(most.covers(&counted), "lines are counted twice: {counted:?} of {most:?}");
        Ok(status)
    }

    /// Checks the Events so far and deletes them, as a new report or cluster rightly tells its story afresh.
    async fn check_events(&self) -> Result<()> {
        let mut events = self.management.api.events(REPORT).await?;
        events.retain(|event| {
            event.reason.starts_with("Webhook") || matches!(&*event.reason, "PhaseCompleted" | "Bootstrapped")
        });
        events.sort();
        let repeated: Vec<_> = events.windows(2).filter(|pair| pair[0] == pair[1]).collect();
        ensure!(repeated.is_empty(), "Events are repeated: {repeated:?}");
        self.management.api.delete("/apis/events.k8s.io/v1/namespaces/default/events").await.map(drop)
    }

    async fn finish(&mut self) -> Result<()> {
        let timeline = |status: Status| (status.milestones, status.phases, status.addons, status.ready_in);
        self.settle().await?;
        let api = &self.management.api;
        let closed = api.status_where(REPORT, PATIENCE, |status| status.timeline.closed_at.is_some()).await?;
        self.flow.stop();
        let status = self.settle().await?;
        ensure!(
            Counts::of(&status) == self.flow.truth(),
            "counted {:?}, written {:?}",
            Counts::of(&status),
            self.flow.truth()
        );
        let is_calm = |status: &Status| {
            faults(status).is_empty()
                && status.condition(&ConditionType::Observed).is_some_and(|it| it.reason == Reason::Streaming)
        };
        let status = api.status_where(REPORT, PATIENCE, is_calm).await.context("a condition is stuck")?;
        ensure!(Counts::of(&status) == self.flow.truth(), "the counts moved after the flow had stopped");
        ensure!(timeline(status) == timeline(closed), "the closed timeline changed");
        self.check_events().await?;
        api.delete(&report_path(REPORT)).await.map(drop)
    }
}
