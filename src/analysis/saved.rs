//! The analysis of saved logs: replicas, rotations, restarts and copies of one cluster's log, in order of their start.

use super::boots::Boots;
use super::copies::{Copies, Mark, Place};
use super::{Analysis, Moment, Sight, StreamId};
use crate::api::{Duration, ExitReason, Reason, Spec, Status, Time, Webhook};
use crate::facts::{Extractor, Fact, is_from_another_component};
use crate::log::{Origin, Preview, Record, Sink, Speaker};

/// Pods and files that are told apart. Any more are read as the last of them.
const MOST_STREAMS: usize = 256;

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
struct Voice {
    stream: Option<StreamId>,
    place: Place,
    /// Whether its name, or something that it has said, shows it to be kube-apiserver.
    proven: bool,
    latest: Option<Time>,
}

#[derive(Debug, Default)]
struct File {
    pod: String,
    provenance: Provenance,
    voices: Vec<Voice>,
    has_records: bool,
    has_facts: bool,
    is_foreign: bool,
    first_boots: usize,
    /// A vague `Error:` before any record. It is a title or another tool's words, unless it is all there is.
    lone_error: Option<Vec<u8>>,
}

pub struct SavedLogs {
    analysis: Analysis,
    /// Failures that only other lines' mentions show.
    echoes: Analysis,
    extractor: Extractor,
    copies: Copies,
    boots: Boots,
    file: File,
    /// Where each earlier file's log ended, until another carries it on.
    ended: Vec<(Time, StreamId)>,
    latest: Option<Time>,
}

impl Sink for SavedLogs {
    fn record(&mut self, speaker: &Speaker, record: &Record<'_>) {
        self.take(speaker, record);
    }
}

impl SavedLogs {
    pub fn new(spec: &Spec) -> Self {
        let analysis = || Analysis { saved: true, ..Analysis::new(spec.clone(), Status::default()) };
        let (extractor, copies, boots, file) = Default::default();
        Self {
            analysis: analysis(),
            echoes: analysis(),
            extractor,
            copies,
            boots,
            file,
            ended: Vec::new(),
            latest: None,
        }
    }

    /// Announces a file that will be read after others, and so may be a copy of part of them.
    pub fn expect(&mut self, preview: &Preview) {
        if let Some(time) = preview.first {
            self.copies.expect(Mark::of(&preview.first_file, time));
        }
    }

    /// `pod` names the lines that do not name their own.
    pub fn begin_file(&mut self, pod: &str, provenance: Provenance) {
        self.file = File { pod: pod.to_owned(), provenance, ..File::default() };
    }

    /// Returns how many first boots the file showed that no earlier file did.
    pub fn end_file(&mut self) -> Result<usize, Unusable> {
        let file = std::mem::take(&mut self.file);
        if let Some(Voice { stream: Some(stream), latest: Some(latest), .. }) = file.voices.first() {
            self.ended.retain(|(_, ended)| ended != stream);
            self.ended.push((*latest, *stream));
        }
        match file {
            File { has_records: false, lone_error: Some(message), provenance: Provenance::Named, pod, .. } => {
                let stream = self.analysis.stream_of(&pod);
                self.analysis.record(
                    stream,
                    None,
                    Some(&Fact::Exit { reason: ExitReason::Fatal, message: &message, bare: true }),
                );
                Ok(0)
            }
            File { has_records: false, .. } => Err(Unusable::NoRecords),
            File { is_foreign: true, has_facts: false, .. } => Err(Unusable::OtherComponent),
            _ => Ok(file.first_boots),
        }
    }

    fn take(&mut self, speaker: &Speaker, record: &Record<'_>) {
        let Self { analysis, echoes, extractor, copies, boots, file, .. } = self;
        if file.voices.len() <= speaker.index {
            file.voices.resize(speaker.index + 1, Voice::default());
        }
        let fact = extractor.fact(record);
        let voice = &mut file.voices[speaker.index];
        if record.origin == Origin::Bare {
            match &fact {
                Some(Fact::Exit { reason: ExitReason::Fatal, message, .. })
                    if record.time.or(voice.latest).is_none() =>
                {
                    file.lone_error = speaker.is_apiserver.then(|| message.to_vec());
                    return;
                }
                Some(_) => {}
                None => return,
            }
        }
        if !voice.proven || !file.has_facts {
            // Other components serve, trace, print a version and die in the same words.
            let is_own = !matches!(fact, None | Some(Fact::Exit { .. } | Fact::Serving | Fact::Slow(_)));
            voice.proven |= is_own || speaker.is_apiserver;
            file.has_facts |= is_own && !matches!(fact, Some(Fact::Version(_)));
            file.is_foreign |= is_from_another_component(record);
            if !voice.proven {
                return;
            }
        }
        file.has_records = true;

        let starts = matches!(fact, Some(Fact::Starting | Fact::Version(_)));
        let mark = record.time.map(|time| Mark::of(record.file, time));
        let begins = starts || voice.place.run.is_none();
        voice.latest = record.time.or(voice.latest);
        let message = fact.as_ref().map(|_| record.message.bytes);
        let is_repeat =
            mark.map_or(voice.place.is_retelling(), |mark| copies.is_repeat(&mut voice.place, mark, begins, message));
        if is_repeat || voice.place.is_retelling() {
            voice.stream = voice.place.run.map(|run| copies.runs[run].stream);
        }
        if is_repeat {
            return;
        }
        let stream = *voice.stream.get_or_insert_with(|| {
            // A file that begins in mid-process after another has ended is that one's rotation.
            let is_nameless =
                speaker.name.is_empty() && !matches!(file.provenance, Provenance::Kubelet { .. }) && !starts;
            let before =
                self.ended.iter().filter(|(end, _)| record.time.is_some_and(|time| *end - time < Duration::SECOND));
            let continued = before.max_by_key(|(end, _)| *end).filter(|_| is_nameless).map(|(_, stream)| *stream);
            let full = (analysis.status.checkpoint.streams.len() >= MOST_STREAMS).then_some(StreamId(MOST_STREAMS - 1));
            let pod = if speaker.name.is_empty() { &file.pod } else { &speaker.name };
            let stream = continued.or(full).unwrap_or_else(|| analysis.stream_of(pod));
            analysis.next_file(stream, file.provenance == Provenance::Kubelet { is_new_container: true });
            stream
        });
        if let Some(mark) = mark {
            copies.note(&mut voice.place, stream, mark, begins);
        }
        self.latest = self.latest.max(record.time);
        let moment = voice.latest.map(Moment::at);
        if let (Some(sign @ (Fact::FirstBoot | Fact::Service(b"default/kubernetes"))), Some(time)) =
            (&fact, record.time)
            && analysis
                .process(stream)
                .is_none_or(|it| it.ready_at.is_none_or(|ready| time - ready < Duration::minutes(1)))
        {
            let is_known = analysis.process(stream).is_some_and(|process| process.first_boot);
            file.first_boots += usize::from(boots.is_another(*sign == Fact::FirstBoot, time) && !is_known);
        }
        analysis.record(stream, moment, fact.as_ref());

        if matches!(fact, None | Some(Fact::Slow(_)))
            && let Some(moment) = moment
            && let Some(echo) = extractor.echo(record, |name| analysis.may_have_counted(name))
            && let Fact::WebhookEcho { name, policy, failure } = &echo
        {
            analysis.record(stream, Some(moment), Some(&echo));
            match failure {
                Some(failure) => echoes.webhook_failed(name, *policy, failure, moment),
                None => echoes.webhook_canceled(name, None, moment),
            }
        }
    }

    /// Judges the logs as of their last record, or as of `now` if none has a time.
    pub fn finish(mut self, now: Time) -> Status {
        let now = self.latest.unwrap_or(now);
        let echoed = std::mem::take(&mut self.echoes.status.webhooks).into_iter();
        for echoed in echoed.filter(|it| !self.analysis.may_have_counted(it.name.as_bytes())).collect::<Vec<_>>() {
            let entry = self.analysis.entry::<Webhook>(echoed.name.as_bytes(), now);
            if entry.name == echoed.name { *entry = *echoed } else { crate::api::Entry::absorb(entry, &echoed) }
        }
        let sight = Sight { caught_up: true, ..Sight::of(Reason::SavedLog, "Judged as of the log's last record.") };
        self.analysis.evaluate(now, &sight);
        self.analysis.into_status().without_working_state()
    }
}
