//! Tells the analysis of saved logs: replicas, rotations, restarts and copies of one cluster's log, in order of their start.

use super::boots::Boots;
use super::duplicates::{Duplicates, Mark, Place};
use crate::analysis::Analysis;
use crate::api::{Duration, ExitReason, Reason, Spec, Status, Time};
use crate::facts::{Coverage, Extractor, Fact, Input, LogEvent, Moment, is_from_another_component};
use crate::log::{Origin, Preview, Record, Sink, Speaker};

/// Pods and files that are told apart. Any more are read as the last of them.
const MOST_PODS: usize = 256;
/// A process that has been ready this long is making the cluster's first objects again, and is not booting.
const LONGEST_BOOT: Duration = Duration::minutes(1);

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Unusable {
    #[error("it has no kube-apiserver log record in it")]
    NoRecords,
    #[error("it is the log of another Kubernetes component, not kube-apiserver's")]
    OtherComponent,
}

/// How a file came to be read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Provenance {
    /// The user named it.
    #[default]
    Named,
    /// It lay in a folder, and may be anything.
    Found,
    /// A kubelet wrote it.
    Kubelet { is_new_container: bool },
}

#[derive(Clone, Copy, Debug, Default)]
struct SpeakerState {
    /// The number of its pod.
    pod: Option<usize>,
    place: Place,
    /// Whether its name, or something that it has said, shows it to be kube-apiserver.
    is_proven: bool,
    latest: Option<Time>,
}

#[derive(Debug, Default)]
struct File {
    pod: String,
    provenance: Provenance,
    speakers: Vec<SpeakerState>,
    has_records: bool,
    has_facts: bool,
    is_foreign: bool,
    first_boots: usize,
    /// A vague `Error:` before any record. It is a title or another tool's words, unless it is all there is.
    lone_error: Option<Vec<u8>>,
}

#[derive(Debug, Default)]
struct Pods {
    names: Vec<String>,
    /// Where each earlier file's log ended, until another carries it on.
    ended: Vec<(Time, usize)>,
}

pub struct SavedLogs {
    analysis: Analysis,
    extractor: Extractor,
    duplicates: Duplicates,
    boots: Boots,
    file: File,
    pods: Pods,
    latest: Option<Time>,
}

impl SavedLogs {
    pub fn new(spec: &Spec) -> Self {
        let mut analysis = Analysis::new(spec.clone());
        let coverage = Coverage::of(Reason::SavedLog, "Judged as of the log's last record.");
        analysis.apply(Input::Coverage(&Coverage { logs_caught_up: true, objects_caught_up: true, ..coverage }));
        let (extractor, duplicates, boots, file, pods) = Default::default();
        Self { analysis, extractor, duplicates, boots, file, pods, latest: None }
    }

    /// Announces a file that will be read after others, and so may be a copy of part of them.
    pub fn expect(&mut self, preview: &Preview) {
        if let Some(time) = preview.first {
            self.duplicates.expect(Mark::of(&preview.first_file, time));
        }
    }

    /// `pod` names the lines that do not name their own.
    pub fn begin_file(&mut self, pod: &str, provenance: Provenance) {
        self.file = File { pod: pod.to_owned(), provenance, ..File::default() };
    }

    /// Returns how many first boots the file showed that no earlier file did.
    pub fn end_file(&mut self) -> Result<usize, Unusable> {
        let file = std::mem::take(&mut self.file);
        if let Some(SpeakerState { pod: Some(pod), latest: Some(latest), .. }) = file.speakers.first() {
            self.pods.ended.retain(|(_, ended)| ended != pod);
            self.pods.ended.push((*latest, *pod));
        }
        match file {
            File { has_records: false, lone_error: Some(message), provenance: Provenance::Named, pod, .. } => {
                let exit = Fact::Exit { reason: ExitReason::Fatal, message: &message, bare: true };
                self.analysis.apply(Input::Record { pod: &pod, moment: None, fact: Some(&exit) });
                Ok(0)
            }
            File { has_records: false, .. } => Err(Unusable::NoRecords),
            File { is_foreign: true, has_facts: false, .. } => Err(Unusable::OtherComponent),
            _ => Ok(file.first_boots),
        }
    }

    /// Judges the logs as of their last record, or as of `now` if none has a time.
    pub fn finish(mut self, now: Time) -> Status {
        self.analysis.evaluate(self.latest.unwrap_or(now)).0
    }
}

impl Sink for SavedLogs {
    fn record(&mut self, speaker: &Speaker, record: &Record<'_>) {
        let Self { analysis, extractor, duplicates, file, pods, .. } = self;
        let fact = extractor.fact(record);
        if !file.admits(speaker, record, fact.as_ref()) {
            return;
        }
        let state = &mut file.speakers[speaker.index];
        let starts = matches!(fact, Some(Fact::Starting | Fact::Version(_)));
        let mark = record.time.map(|time| Mark::of(record.file, time));
        let begins = starts || state.place.run.is_none();
        state.latest = record.time.or(state.latest);
        let message = fact.as_ref().map(|_| record.message.bytes);
        let is_repeat = mark
            .map_or(state.place.is_retelling(), |mark| duplicates.is_repeat(&mut state.place, mark, begins, message));
        if is_repeat || state.place.is_retelling() {
            state.pod = state.place.run.map(|run| duplicates.runs[run].pod);
        }
        if is_repeat {
            return;
        }
        let number = *state.pod.get_or_insert_with(|| {
            let may_continue =
                speaker.name.is_empty() && !matches!(file.provenance, Provenance::Kubelet { .. }) && !starts;
            let name = if speaker.name.is_empty() { &file.pod } else { &speaker.name };
            let number = pods.number(name, record.time.filter(|_| may_continue));
            let is_new_container = file.provenance == Provenance::Kubelet { is_new_container: true };
            analysis.apply(Input::Log { pod: &pods.names[number], event: &LogEvent::NextFile { is_new_container } });
            number
        });
        if let Some(mark) = mark {
            duplicates.note(&mut state.place, number, mark, begins);
        }
        self.latest = self.latest.max(record.time);
        let (pod, moment) = (pods.names[number].as_str(), state.latest.map(Moment::at));
        if let (Some(sign @ (Fact::FirstBoot | Fact::Service(b"default/kubernetes"))), Some(time)) =
            (&fact, record.time)
        {
            let process = analysis.newest_process(pod);
            if process.and_then(|process| process.ready_at).is_none_or(|ready| time - ready < LONGEST_BOOT) {
                let is_another = self.boots.is_another(*sign == Fact::FirstBoot, time);
                file.first_boots += usize::from(is_another && !process.is_some_and(|process| process.first_boot));
            }
        }
        analysis.apply(Input::Record { pod, moment, fact: fact.as_ref() });
        if matches!(fact, None | Some(Fact::Slow(_)))
            && moment.is_some()
            && let Some(echo) = extractor.echo(record, |name| analysis.may_have_counted(name))
        {
            analysis.apply(Input::Record { pod, moment, fact: Some(&echo) });
        }
    }
}

impl File {
    /// Whether the record is known to be kube-apiserver's.
    #[inline]
    fn admits(&mut self, speaker: &Speaker, record: &Record<'_>, fact: Option<&Fact<'_>>) -> bool {
        if self.speakers.len() <= speaker.index {
            self.speakers.resize(speaker.index + 1, SpeakerState::default());
        }
        let state = &mut self.speakers[speaker.index];
        if record.origin == Origin::Bare {
            match fact {
                Some(Fact::Exit { reason: ExitReason::Fatal, message, .. })
                    if record.time.or(state.latest).is_none() =>
                {
                    self.lone_error = speaker.is_apiserver.then(|| message.to_vec());
                    return false;
                }
                Some(_) => {}
                None => return false,
            }
        }
        if !state.is_proven || !self.has_facts {
            // Other components serve, trace, print a version and die in the same words.
            let is_own = !matches!(fact, None | Some(Fact::Exit { .. } | Fact::Serving | Fact::Slow(_)));
            state.is_proven |= is_own || speaker.is_apiserver;
            self.has_facts |= is_own && !matches!(fact, Some(Fact::Version(_)));
            self.is_foreign |= is_from_another_component(record);
        }
        self.has_records |= state.is_proven;
        state.is_proven
    }
}

impl Pods {
    /// A nameless file that begins in mid-process, `continuing_at` a time after another has ended, is that one's rotation.
    fn number(&mut self, name: &str, continuing_at: Option<Time>) -> usize {
        let before =
            self.ended.iter().filter(|(end, _)| continuing_at.is_some_and(|time| *end - time < Duration::SECOND));
        if let Some((_, number)) = before.max_by_key(|(end, _)| *end) {
            return *number;
        }
        if let Some(number) = self.names.iter().position(|known| known == name) {
            return number;
        }
        if self.names.len() < MOST_PODS {
            self.names.push(name.into());
        }
        self.names.len() - 1
    }
}
