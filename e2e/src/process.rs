//! Child processes that end with their owner.

use std::net::TcpListener;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};

pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(
            command
                .stdin(Stdio::null())
                .spawn()
                .with_context(|| format!("cannot start {:?}", command.get_program()))?,
        ))
    }

    /// `name` is `TERM`, `STOP` and so on.
    pub fn signal(&self, name: &str) -> Result<()> {
        let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status()?;
        ensure!(sent.success(), "cannot send {name}");
        Ok(())
    }

    pub async fn ended(&mut self, seconds: u64) -> Result<ExitStatus> {
        crate::until(seconds, async || self.0.try_wait()?.context("the process is running")).await
    }

    /// A field of `/proc/PID/status`, in MiB.
    pub fn memory(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let line = status.lines().find(|line| line.starts_with(field)).context("no such field")?;
        Ok(line.split_whitespace().nth(1).context("no value")?.parse::<f64>()? / 1024.)
    }

    /// User and system time so far.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let ticks =
            stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2).map(str::parse::<f64>);
        Ok(ticks.sum::<Result<f64, _>>()? / 100.)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Runs to the end without holding up the lab's servers, which share the runtime.
pub async fn output(mut command: Command) -> Result<Output> {
    Ok(tokio::task::spawn_blocking(move || command.output()).await??)
}

/// The standard output of a command that must succeed.
pub async fn run(command: Command) -> Result<String> {
    let shown = format!("{command:?}");
    let output = output(command).await?;
    let (out, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{shown} failed: {out}{errors}");
    Ok(out.into())
}

/// Below the range that the kernel gives to outgoing connections, so that it stays free through a restart.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = (std::process::id() % 40) as u16 * 500;
    let mut ports = std::iter::repeat_with(|| 12_000 + (first + TAKEN.fetch_add(1, Relaxed)) % 20_000);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("the search has no end")
}

/// Runs the calling test again in a network namespace of its own, in which `SEALED_ADDRESS` is local and nothing leads
/// out. Returns true in that run, and false in the caller's once that run has passed.
pub fn sealed() -> Result<bool> {
    if std::env::var_os("BOOTWATCH_LAB_SEALED").is_some() {
        return Ok(true);
    }
    // Nothing can be installed from inside.
    crate::tools::kubernetes("kube-apiserver")?;
    let test = std::thread::current().name().context("a test's thread has its name")?.to_owned();
    let script = format!(
        "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ip address add {SEALED_ADDRESS}/32 dev lo && exec \"$@\""
    );
    let mut again = Command::new("unshare");
    again.args(["--user", "--map-root-user", "--net", "sh", "-c", &script, "sh"]).arg(std::env::current_exe()?);
    let ran = again.args(["--exact", &test]).env("BOOTWATCH_LAB_SEALED", "1").output().context("cannot run unshare")?;
    let (out, errors) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    ensure!(out.contains(" 1 passed"), "in a sealed namespace, which needs user namespaces and ip:\n{out}{errors}");
    Ok(false)
}

/// An endpoint may not be a loopback address.
pub const SEALED_ADDRESS: &str = "192.0.2.1";
