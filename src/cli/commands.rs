//! Each command from its arguments to its exit status: 0 is analysed, 1 a gate that tripped, 2 unusable input.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::args::{Analyze, Cli, Command, Compare, Presentation};
use super::output::{self, Progress, Result};
use super::{live, run};
use crate::api::{self, BootstrapReport, Spec, text};
use crate::{compare, saved};

pub fn main() -> ExitCode {
    // Every followed log is a connection, and a container may start with room for only 1,024.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        output::remark(&format!("error: {error}"));
        ExitCode::from(2)
    })
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Analyze(args) => return present(&analyze(&args)?, &args.presentation),
        Command::Show(args) => return present(&block_on(live::show(&args.name, &args.kubectl))??, &args.presentation),
        Command::Compare(args) => compare(&args)?,
        Command::Run(args) => run::run(*args)?,
        Command::Crd => output::print(&api::crd_yaml()?)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bootwatch", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}

fn analyze(args: &Analyze) -> Result<BootstrapReport> {
    match (args.paths.as_slice(), args.kubectl.names_a_cluster()) {
        ([], true) => block_on(live::analyze(args))?,
        ([], false) if std::io::stdin().is_terminal() => {
            Err("name a log file or folder, - for standard input, or a cluster with --context".into())
        }
        ([], false) => files(&[PathBuf::from("-")], args.settings.spec()),
        (_, true) => Err("name either files or a cluster, not both".into()),
        (paths, false) => files(paths, args.settings.spec()),
    }
}

fn files(paths: &[PathBuf], spec: Spec) -> Result<BootstrapReport> {
    saved::analyze(paths, spec, &mut Progress::new())
}

fn present(report: &BootstrapReport, presentation: &Presentation) -> Result<ExitCode> {
    let status = report.status.as_ref().ok_or("the report has no status yet; is the operator running?")?;
    output::report(report, status, presentation)?;
    let tripped: Vec<String> = presentation.fail_on.iter().filter_map(|gate| gate.tripped(status)).collect();
    tripped.iter().for_each(|why| output::remark(why));
    Ok(ExitCode::from(u8::from(!tripped.is_empty())))
}

fn compare(args: &Compare) -> Result<()> {
    let spec: Spec = args.settings.spec();
    let paths = || std::iter::once(&args.subject).chain(&args.others);
    let mut runs = Vec::new();
    for (path, name) in paths().zip(saved::short_names(&paths().collect::<Vec<_>>())) {
        let status = files(std::slice::from_ref(path), spec.clone())?.status.filter(|status| status.total.is_some());
        runs.push((
            name,
            status.ok_or_else(|| {
                format!("{}: it shows no first boot, so it has no timeline to compare", path.display())
            })?,
        ));
    }
    let runs: Vec<_> = runs.iter().map(|(name, status)| (name.as_str(), status)).collect();
    let comparison = compare::compare(runs[0], &runs[1..]).ok_or_else(|| {
        format!("{} have no two milestones or add-ons in common", text::list(runs.iter().map(|run| run.0), 4))
    })?;
    output::comparison(&comparison, args)
}
