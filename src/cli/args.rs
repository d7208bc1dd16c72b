//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

use super::gates::Gate;
use super::kubectl::Kubectl;
use crate::api::{Duration, Spec};
use crate::operator::LabelSelector;

/// Tells whether a Kubernetes cluster came up, how long each phase took, and which webhooks failed and why.
#[derive(Parser)]
#[command(
    name = "bootwatch",
    version,
    after_help = "Exit status: 0 analysed, 1 a --fail-on gate tripped, 2 unusable input or arguments."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Analyse saved kube-apiserver logs, or a live cluster once
    Analyze(Box<Analyze>),
    /// Draw a BootstrapReport from the cluster
    Show(Box<Show>),
    /// Show where one bootstrap gained or lost time against others
    Compare(Box<Compare>),
    /// Run the operator
    Run(Box<Run>),
    /// Print the CustomResourceDefinition
    Crd,
    /// Print a completion script
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Analyze {
    /// Logs of one cluster (replicas, rotations, restarts) as files or folders, or a saved report; - is standard input
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub presentation: Presentation,
    #[command(flatten)]
    pub settings: Settings,
    /// The label selector of the kube-apiserver pods, if the usual ones do not find them; -n gives their namespace
    #[arg(short = 'l', long, help_heading = "Cluster")]
    pub selector: Option<String>,
    #[command(flatten)]
    pub kubectl: Kubectl,
}

#[derive(Args)]
pub struct Show {
    /// The report's name
    pub name: String,
    #[command(flatten)]
    pub presentation: Presentation,
    #[command(flatten)]
    pub kubectl: Kubectl,
}

#[derive(Args)]
pub struct Compare {
    /// The bootstrap in question: a log, a folder of logs, or a report saved as JSON or YAML
    pub subject: PathBuf,
    /// The bootstraps whose median it is held against
    #[arg(required = true)]
    pub others: Vec<PathBuf>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t = ComparisonFormat::Text)]
    pub output: ComparisonFormat,
    /// List every add-on, not only the largest changes
    #[arg(short, long)]
    pub all: bool,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct Presentation {
    /// The output format; json and yaml are a BootstrapReport
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    pub output: Format,
    /// List everything, not only what fits one screen
    #[arg(short, long)]
    pub all: bool,
    /// Exit with status 1 on: failing-webhook, crash, storage, apiservice, not-bootstrapped, slower-than=DURATION,
    /// ready-later-than=DURATION
    #[arg(long, value_name = "GATE", value_delimiter = ',')]
    pub fail_on: Vec<Gate>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
    Html,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ComparisonFormat {
    Text,
    Json,
    Yaml,
}

/// The settings of a report's spec.
#[derive(Args)]
#[command(next_help_heading = "Judgement")]
pub struct Settings {
    /// Namespaces, namespace/service names or API groups that must appear before it counts as bootstrapped
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    expected_addons: Vec<String>,
    /// A bootstrap that is seen to be unfinished after this long is DeadlineExceeded [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = Duration::positive)]
    deadline: Option<Duration>,
    /// The timeline closes after this long with no new add-on [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = Duration::positive)]
    settle_time: Option<Duration>,
    /// How long a newly installed webhook may fail before it is Failing [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = Duration::positive)]
    install_grace: Option<Duration>,
    /// How long a fault must stay away before its condition clears [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = Duration::positive)]
    quiet_period: Option<Duration>,
    /// Webhooks that are counted but raise no condition or gate; * and ? are wildcards
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    ignore_webhooks: Vec<String>,
}

impl Settings {
    pub fn spec(&self) -> Spec {
        Spec {
            expected_addons: self.expected_addons.clone(),
            deadline: self.deadline,
            settle_time: self.settle_time,
            install_grace: self.install_grace,
            quiet_period: self.quiet_period,
            ignore_webhooks: self.ignore_webhooks.clone(),
            ..Spec::default()
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// Keep only the reports and Clusters in these namespaces [default: all]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',')]
    pub watch_namespaces: Vec<String>,
    /// Keep only the reports and Clusters with these labels
    #[arg(short = 'l', long)]
    pub selector: Option<LabelSelector>,
    /// Create a report on the cluster that the operator runs in
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    pub self_report: bool,
    /// The name of that report
    #[arg(long, value_name = "NAME", default_value = "management-cluster")]
    pub self_report_name: String,
    /// Create a report for each Cluster API Cluster
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    pub discovery: bool,
    /// The spec of the reports that it creates, as JSON or YAML; {cluster} in the Secret's name is the Cluster's name
    #[arg(long, value_name = "SPEC", value_parser = spec)]
    pub report_defaults: Option<Box<Spec>>,
    /// Work only while holding the Lease of this name in the operator's namespace
    #[arg(long, value_name = "LEASE")]
    pub leader_election: Option<String>,
    /// The name that this process goes by in the Lease and in Events [default: a random one]
    #[arg(long, env = "POD_NAME")]
    pub identity: Option<String>,
    /// Serve /healthz, /readyz and /metrics on this address, such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// How often a calm cluster is checked; scrapes and retries scale with it
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = Duration::positive)]
    pub poll_interval: Duration,
    /// The format of the operator's own log
    #[arg(long, value_enum, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    #[command(flatten)]
    pub kubectl: Kubectl,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn spec(text: &str) -> Result<Box<Spec>, String> {
    let given: serde_json::Map<_, _> = serde_yaml::from_str(text).map_err(|error| error.to_string())?;
    let schema = schemars::schema_for!(Spec);
    if let Some(unknown) = given.keys().find(|field| schema.as_value()["properties"].get(field).is_none()) {
        return Err(format!("a spec has no field {unknown}"));
    }
    serde_json::from_value(given.into()).map_err(|error| error.to_string())
}
