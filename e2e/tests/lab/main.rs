//! bootwatch against real etcd and kube-apiserver processes. A lab that cannot start fails its test.

mod assumptions;
mod cargo_install;
mod chart;
mod diagnosis;
mod discovery;
mod fleet;
mod program;
mod spine;
mod upgrade;

use std::path::Path;
use std::process::Command;

use bootwatch::api::ConditionType::Observed;
use bootwatch::api::{State, Status};
use bootwatch_lab::api::webhook;
use bootwatch_lab::{Lab, Operator, Options, Result, objects, tools};
use serde_json::Value;

/// The report on the lab's own cluster.
const REPORT: &str = "lab";

/// A lab, and an operator that is watching it under `spec`.
async fn watched(spec: Value) -> Result<(Lab, Operator)> {
    watched_with(Options::default(), spec).await
}

async fn watched_with(options: Options, spec: Value) -> Result<(Lab, Operator)> {
    let lab = Lab::start_with(options).await?;
    lab.api.create(objects::report(REPORT, spec)).await?;
    let operator = Operator::start(&lab, &[])?;
    lab.api.condition(REPORT, Observed, "True").await?;
    Ok((lab, operator))
}

async fn reaches(lab: &Lab, name: &str, state: State) -> Result<Status> {
    lab.api.status_where(REPORT, 60, |status| webhook(status, name).failures.state == state).await
}

async fn create_all(lab: &Lab, objects: impl IntoIterator<Item = Value>) -> Result<()> {
    for object in objects {
        lab.api.create(object).await?;
    }
    Ok(())
}

/// Waits until the report's counts for `name` are the apiserver's own, and returns them.
async fn counts_agree(lab: &Lab, name: &str) -> Result<(u64, u64)> {
    let counters = lab.api.failures(name).await?;
    let agree = |status: &Status| (webhook(status, name).failed_open, webhook(status, name).failed_closed) == counters;
    lab.api.status_where(REPORT, 30, agree).await.map(|_| counters)
}

fn command(program: impl AsRef<Path>, args: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(args).current_dir(tools::repository());
    command
}
