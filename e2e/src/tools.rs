//! Where the lab's programs are.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const NEWEST: &str = "1.34.3";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the lab is inside the repository")
}

/// The bin folder of one of `tools.sh`'s sets, installed if need be.
pub fn set(name: &str) -> Result<PathBuf> {
    let installed = Command::new(repository().join("e2e/tools.sh")).arg(name).stderr(Stdio::inherit()).output()?;
    ensure!(installed.status.success(), "cannot install {name}");
    Ok(String::from_utf8(installed.stdout)?.trim().into())
}

/// `BOOTWATCH_LAB_KUBERNETES` names a version, and `KUBEBUILDER_ASSETS` a folder that already has the programs.
pub fn kubernetes(program: &str) -> Result<PathBuf> {
    let version = std::env::var("BOOTWATCH_LAB_KUBERNETES").ok();
    let given = std::env::var_os("KUBEBUILDER_ASSETS").map(|folder| Path::new(&folder).join(program));
    match given.filter(|path| path.exists() && version.is_none()) {
        Some(path) => Ok(path),
        None => Ok(set(&format!("kubernetes-{}", version.as_deref().unwrap_or(NEWEST)))?.join(program)),
    }
}

/// The one that was built with the running program, unless `BOOTWATCH` names another.
pub fn bootwatch() -> Result<PathBuf> {
    let this = std::env::current_exe()?;
    // It is beside the lab's programs, and some folders above its tests.
    let built = this.ancestors().map(|folder| folder.join("bootwatch")).find(|path| path.is_file());
    std::env::var_os("BOOTWATCH")
        .map(PathBuf::from)
        .or(built)
        .context("bootwatch is not built; run cargo build --workspace")
}
