//! Paths to a report: finds the logs, puts them in order, and reads them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use memchr::memmem;
use walkdir::WalkDir;

use super::Result;
use super::output::{self, Progress};
use crate::analysis::{Provenance, SavedLogs, Unusable};
use crate::api::{BootstrapReport, Spec, Status, Time, limits, text};
use crate::log::{Calendar, Input, InputError, Preview, Record, Sink, Speaker};
use crate::render;

struct Source {
    path: PathBuf,
    /// A file found in a folder may be anything, and is passed over if it is no log.
    was_named: bool,
    size: Option<u64>,
    input: Input,
    preview: Preview,
}

struct Reading {
    logs: SavedLogs,
    progress: Progress,
}

impl Sink for Reading {
    fn record(&mut self, speaker: &Speaker, record: &Record<'_>) {
        self.logs.record(speaker, record);
    }

    fn advance(&mut self, bytes: u64) {
        self.progress.advance(bytes);
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn about(path: &Path, error: impl std::fmt::Display) -> String {
    if is_stdin(path) { format!("standard input: {error}") } else { format!("{}: {error}", path.display()) }
}

pub fn report(name: &str, spec: Spec, status: Status) -> BootstrapReport {
    let name = name.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
    let name = name[..name.len().min(limits::NAME)].trim_matches(['-', '.']);
    BootstrapReport { status: Some(status), ..BootstrapReport::new(if name.is_empty() { "log" } else { name }, spec) }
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

fn stem(path: &Path) -> String {
    let name = path.file_name().filter(|_| !is_stdin(path)).map_or("log".into(), |name| name.to_string_lossy());
    let endings = [".gz", ".log", ".txt", ".json", ".yaml", ".csv"];
    text::clean(endings.iter().fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name)), limits::NAME)
}

/// What a path shows if it is one that a kubelet makes: `NAMESPACE_POD_UID/CONTAINER/0.log`.
struct ContainerLog {
    pod: String,
    container: String,
    /// The folder and the restart count, which its rotations share.
    run: (PathBuf, u32),
}

impl ContainerLog {
    fn at(path: &Path) -> Option<Self> {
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

fn files_in(path: &Path) -> Result<Vec<(PathBuf, bool)>> {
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

fn open(path: &Path) -> std::result::Result<(Input, Option<u64>), InputError> {
    if is_stdin(path) {
        return Ok((Input::open(std::io::stdin())?, None));
    }
    let file = File::open(path)?;
    let size = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
    Ok((Input::open(file)?, size))
}

fn is_report(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    let is_document = [&b"{"[..], b"apiVersion:", b"kind:", b"---"].iter().any(|start| head.starts_with(start));
    let kinds = [
        "\"kind\": \"BootstrapReport\"",
        "\"kind\":\"BootstrapReport\"",
        "kind: BootstrapReport\n",
        "kind: BootstrapReport\r",
    ];
    is_document && kinds.iter().any(|kind| memmem::find(head, kind.as_bytes()).is_some())
}

fn saved_report(input: &mut Input) -> Result<BootstrapReport> {
    let mut document: serde_json::Value = serde_yaml::from_slice(input.whole()?)?;
    match document.get_mut("items").and_then(|items| items.as_array_mut()).map(Vec::as_mut_slice) {
        Some([only]) => Ok(render::defused(only.take())?),
        Some(items) => Err(format!("it lists {}; save each by its name", text::count(items.len(), "report")).into()),
        None => Ok(render::defused(document)?),
    }
}

pub fn analyze(paths: &[PathBuf], spec: Spec) -> Result<BootstrapReport> {
    let now = Time::now();
    let mut calendar = Calendar::until(now);
    let (mut sources, mut nothing) = (Vec::new(), None);
    for (path, was_named) in paths.iter().map(|path| files_in(path)).collect::<Result<Vec<_>>>()?.into_iter().flatten()
    {
        let opened = open(&path).and_then(|(mut input, size)| {
            let preview = if is_report(input.head()) { None } else { Some(input.arrange(&calendar)?) };
            Ok((input, size, preview))
        });
        match opened {
            Ok((input, size, Some(preview))) => sources.push(Source { path, was_named, size, input, preview }),
            Ok((mut input, ..)) if was_named && paths.len() == 1 => {
                return Ok(saved_report(&mut input).map_err(|error| about(&path, error))?);
            }
            Ok(_) if was_named => {
                return Err(about(&path, "it is a saved report; to set it beside others, use bootwatch compare").into());
            }
            // A rotation leaves the newest file empty.
            Err(error @ InputError::Empty) => nothing = nothing.or(was_named.then(|| about(&path, error))),
            Err(InputError::Binary | InputError::Document(_)) if !was_named => {}
            Ok(_) => {}
            Err(error) => return Err(about(&path, error).into()),
        }
    }
    // One file that knows its year dates the others.
    if let Some(dated) = sources.iter().find_map(|source| source.preview.dated) {
        calendar = Calendar::near(dated).in_zone(sources.iter().find_map(|it| it.preview.zone).unwrap_or_default());
        if sources.len() > 1 {
            sources.iter_mut().for_each(|source| source.preview = source.input.preview(&calendar));
        }
    }
    sources.retain(|source| source.was_named || !is_other_component(source, &calendar, &spec));
    sources
        .sort_by_key(|source| (source.preview.first.is_none(), source.preview.first, std::cmp::Reverse(source.size)));
    let total = sources.iter().map(|source| source.size).sum();
    let mut reading = Reading { logs: SavedLogs::new(&spec), progress: Progress::new(total) };
    sources.iter().skip(1).for_each(|source| reading.logs.expect(&source.preview));
    if !read(sources, &calendar, &mut reading)? {
        return Err(nothing
            .unwrap_or_else(|| about(&paths[0], "there is no kube-apiserver log in this folder"))
            .into());
    }
    Ok(report(&stem(&paths[0]), spec, reading.logs.finish(now)))
}

fn is_other_component(source: &Source, calendar: &Calendar, spec: &Spec) -> bool {
    let mut trial = SavedLogs::new(spec);
    source.input.sample(calendar, &mut trial);
    trial.end_file() == Err(Unusable::OtherComponent)
}

/// Returns whether any source was a log.
fn read(sources: Vec<Source>, calendar: &Calendar, reading: &mut Reading) -> Result<bool> {
    let names = short_names(&sources.iter().map(|source| &source.path).collect::<Vec<_>>());
    let (is_alone, mut first_boot, mut any) = (sources.len() == 1, None::<PathBuf>, false);
    let mut runs = BTreeSet::new();
    for (Source { path, was_named, input, .. }, name) in sources.into_iter().zip(names) {
        let (pod, provenance) = match ContainerLog::at(&path) {
            Some(log) => (log.pod, Provenance::Kubelet { is_new_container: runs.insert(log.run) }),
            None => (
                if is_alone { String::new() } else { name },
                if was_named { Provenance::Named } else { Provenance::Found },
            ),
        };
        reading.logs.begin_file(&pod, provenance);
        input.read(calendar.clone(), reading).map_err(|error| about(&path, error))?;
        match (reading.logs.end_file(), &first_boot) {
            (Err(unusable), _) if was_named => return Err(about(&path, unusable).into()),
            (Err(_), _) => continue,
            (Ok(0), _) => {}
            (Ok(_), Some(other)) => {
                let (one, other) = (other.display(), path.display());
                return Err(format!("{one} and {other} are different bootstraps; to set them side by side, use: bootwatch compare {one} {other}").into());
            }
            (Ok(1), None) => first_boot = Some(path),
            (Ok(boots), None) => {
                let advice =
                    "the timeline starts at the earliest and the counts cover all. Split it, and use bootwatch compare";
                output::remark(&format!(
                    "note: {}",
                    about(&path, format!("it holds {boots} different bootstraps; {advice}"))
                ));
                first_boot = Some(path);
            }
        }
        any = true;
    }
    Ok(any)
}
