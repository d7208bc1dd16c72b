//! Paths to a report: finds the logs, puts them in order, and reads them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::logs::{Provenance, SavedLogs, Unusable};
use super::paths::{ContainerLog, about, files_in, is_stdin, short_names, stem};
use super::report::{is_report, named_report, open_report};
use crate::api::{BootstrapReport, Spec, Time, text};
use crate::log::{Calendar, Input, InputError, Preview, Record, Sink, Speaker};

/// Every error is one line that names the file and the cause.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Whoever waits for the reading.
pub trait Listener {
    /// `total` is not known for standard input.
    fn progress(&mut self, done: u64, total: Option<u64>);
    fn note(&mut self, note: &str);
}

struct Source {
    path: PathBuf,
    /// A file found in a folder may be anything, and is passed over if it is no log.
    was_named: bool,
    size: Option<u64>,
    input: Input,
    preview: Preview,
}

struct Reading<'a> {
    logs: SavedLogs,
    listener: &'a mut dyn Listener,
    done: u64,
    total: Option<u64>,
}

impl Sink for Reading<'_> {
    fn record(&mut self, speaker: &Speaker, record: &Record<'_>) {
        self.logs.record(speaker, record);
    }

    fn advance(&mut self, bytes: u64) {
        self.done += bytes;
        self.listener.progress(self.done, self.total);
    }
}

fn open(path: &Path) -> std::result::Result<(Input, Option<u64>), InputError> {
    if is_stdin(path) {
        return Ok((Input::open(std::io::stdin())?, None));
    }
    let file = File::open(path)?;
    let size = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
    Ok((Input::open(file)?, size))
}

fn saved_report(input: &mut Input) -> Result<BootstrapReport> {
    let mut document: serde_json::Value = serde_yaml::from_slice(input.whole()?)?;
    match document.get_mut("items").and_then(|items| items.as_array_mut()).map(Vec::as_mut_slice) {
        Some([only]) => Ok(open_report(only.take())?),
        Some(items) => Err(format!("it lists {}; save each by its name", text::count(items.len(), "report")).into()),
        None => Ok(open_report(document)?),
    }
}

pub fn analyze(paths: &[PathBuf], spec: Spec, listener: &mut dyn Listener) -> Result<BootstrapReport> {
    let now = Time::now();
    let mut calendar = Calendar::until(now);
    let (mut sources, mut nothing) = (Vec::new(), None);
    for (path, was_named) in
        paths.iter().map(|path| files_in(path)).collect::<std::result::Result<Vec<_>, _>>()?.into_iter().flatten()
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
    let mut reading = Reading { logs: SavedLogs::new(&spec), listener, done: 0, total };
    sources.iter().skip(1).for_each(|source| reading.logs.expect(&source.preview));
    if !read(sources, &calendar, &mut reading)? {
        return Err(nothing
            .unwrap_or_else(|| about(&paths[0], "there is no kube-apiserver log in this folder"))
            .into());
    }
    Ok(named_report(&stem(&paths[0]), spec, reading.logs.finish(now)))
}

fn is_other_component(source: &Source, calendar: &Calendar, spec: &Spec) -> bool {
    let mut trial = SavedLogs::new(spec);
    source.input.sample(calendar, &mut trial);
    trial.end_file() == Err(Unusable::OtherComponent)
}

/// Returns whether any source was a log.
fn read(sources: Vec<Source>, calendar: &Calendar, reading: &mut Reading<'_>) -> Result<bool> {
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
                reading.listener.note(&about(&path, format!("it holds {boots} different bootstraps; {advice}")));
                first_boot = Some(path);
            }
        }
        any = true;
    }
    Ok(any)
}
