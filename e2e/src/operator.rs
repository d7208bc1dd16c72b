//! `bootwatch run` as a process.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::api::Api;
use crate::process::{Process, free_port};
use crate::{Lab, tools};

pub struct Operator {
    pub process: Process,
    pub port: u16,
    log: PathBuf,
}

impl Operator {
    /// As the admin, with every interval at a tenth, and with no report of its own making.
    pub fn start(lab: &Lab, args: &[&str]) -> Result<Self> {
        Self::start_as(&lab.path("admin"), &[&["--poll-interval=6s", "--self-report=false"], args].concat())
    }

    /// With nothing but `args` and a port.
    pub fn start_as(kubeconfig: &Path, args: &[&str]) -> Result<Self> {
        let (port, log) = (free_port(), kubeconfig.with_file_name("operator.log"));
        let mut command = Command::new(tools::bootwatch()?);
        command.args(["run", &format!("--listen=127.0.0.1:{port}")]).args(args).env("KUBECONFIG", kubeconfig);
        command.stderr(OpenOptions::new().create(true).append(true).open(&log)?);
        Ok(Self { process: Process::start(&mut command)?, port, log })
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        let config = kube::Config::new(format!("http://127.0.0.1:{}", self.port).parse()?);
        Api(kube::Client::try_from(config)?).text(path).await
    }

    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        Ok(crate::api::metric(&self.get("/metrics").await?, name, labels))
    }

    pub async fn wait_for_metric(&self, name: &str, labels: &[&str], wanted: f64) -> Result<()> {
        crate::until(45, async || {
            let value = self.metric(name, labels).await?;
            ensure!(value == wanted, "{name} {labels:?} is {value}, not {wanted}");
            Ok(())
        })
        .await
    }

    /// What every operator of this lab has logged.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub async fn wait_for_log(&self, text: &str) -> Result<()> {
        crate::until(60, async || {
            ensure!(self.log().contains(text), "{text:?} is not in:\n{}", self.log());
            Ok(())
        })
        .await
    }

    pub async fn stop(mut self) -> Result<()> {
        self.process.signal("TERM")?;
        let status = self.process.ended(25).await?;
        ensure!(status.success(), "the operator ended with {status}:\n{}", self.log());
        Ok(())
    }
}
