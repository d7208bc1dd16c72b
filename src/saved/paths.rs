//! What paths say: which files to read, and what to call them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::api::{limits, text};

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn about(path: &Path, error: impl std::fmt::Display) -> String {
    if is_stdin(path) { format!("standard input: {error}") } else { format!("{}: {error}", path.display()) }
}

/// File names without their endings, or whole paths if those would not tell them apart.
pub fn short_names(paths: &[&PathBuf]) -> Vec<String> {
    let stems: Vec<String> = paths.iter().map(|path| stem(path)).collect();
    let are_distinct = stems.iter().collect::<BTreeSet<_>>().len() == stems.len();
    if are_distinct {
        stems
    } else {
        paths.iter().map(|path| text::clean(path.as_os_str().as_encoded_bytes(), limits::NAME)).collect()
    }
}

pub fn stem(path: &Path) -> String {
    let name = path.file_name().filter(|_| !is_stdin(path)).map_or("log".into(), |name| name.to_string_lossy());
    let endings = [".gz", ".log", ".txt", ".json", ".yaml", ".csv"];
    text::clean(endings.iter().fold(&*name, |name, ending| name.trim_suffix(ending)), limits::NAME)
}

/// What a path shows if it is one that a kubelet makes: `NAMESPACE_POD_UID/CONTAINER/0.log`.
pub struct ContainerLog {
    pub pod: String,
    container: String,
    /// The folder and the restart count, which its rotations share.
    pub run: (PathBuf, u32),
}

impl ContainerLog {
    pub fn at(path: &Path) -> Option<Self> {
        let restarts = path.file_name()?.to_str()?.split_once(".log")?.0.parse().ok()?;
        let folder = std::path::absolute(path).ok()?.parent()?.to_owned();
        let name = |folder: &Path| folder.file_name().map(|name| text::clean(name.as_encoded_bytes(), limits::NAME));
        let (pod, container) = match folder.parent().and_then(name).unwrap_or_default().split('_').collect::<Vec<_>>()[..]
        {
            [_, pod, _] => (pod.into(), name(&folder)?),
            _ => (name(&folder)?, "kube-apiserver".into()),
        };
        Some(Self { pod, container, run: (folder, restarts) })
    }
}

/// Each with whether the user named it.
pub fn files_in(path: &Path) -> Result<Vec<(PathBuf, bool)>, String> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![(path.into(), true)]);
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let file = entry.map_err(|error| about(path, error))?.into_path();
        if file.is_file() && ContainerLog::at(&file).is_none_or(|log| log.container == "kube-apiserver") {
            files.push((file, false));
        }
    }
    Ok(files)
}
