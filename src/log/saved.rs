//! A saved log's lines to records: takes off wrappers, and keeps the pods and hosts in it apart.

use memchr::{memchr, memchr2, memrchr};

use super::calendar::{Calendar, Stamp};
use super::entry::{Assembler, ENTRY_LIMIT};
use super::header::Header;
use super::json::Members;
use super::lost_newlines;
use super::record::{Record, Text, value};
use super::wrapper::{Author, Wrapping, peel};
use crate::api::{Duration, limits, text};

/// Pods, hosts and units in one file. Lines of any more are read as those of the last.
const MOST_VOICES: usize = 256;
/// Envelopes within envelopes.
const DEEPEST: u8 = 3;
const NO_BREAK_SPACE: &str = "\u{a0}";

/// One pod's or host's share of a saved log.
#[derive(Clone, Debug, Default)]
pub struct Speaker {
    /// Counts from 0 within the file.
    pub index: usize,
    /// Empty when the lines carry no name.
    pub name: String,
    /// False under a unit name that may be another program's.
    pub is_apiserver: bool,
}

/// Where records go.
pub trait Sink {
    fn record(&mut self, speaker: &Speaker, record: &Record<'_>);
    /// Bytes of the file itself that have been read since the last call.
    fn advance(&mut self, _bytes: u64) {}
}

struct SpeakerState {
    place: Box<[u8]>,
    unit: Box<[u8]>,
    author: Author,
    speaker: Speaker,
    assembler: Assembler,
    /// The start of a line that the runtime split.
    partial: Vec<u8>,
}

pub struct SavedLog<'s, S> {
    pub sink: &'s mut S,
    calendar: Calendar,
    speakers: Vec<SpeakerState>,
    /// Buffers for unescaped envelopes, kept to spare allocations.
    spare: Vec<Vec<u8>>,
}

impl<'s, S: Sink> SavedLog<'s, S> {
    pub fn new(calendar: Calendar, sink: &'s mut S) -> Self {
        let mut log = Self { sink, calendar, speakers: Vec::new(), spare: Vec::new() };
        log.speaker_index(&Wrapping::default());
        log
    }

    /// Takes whole lines.
    pub fn feed(&mut self, mut lines: &[u8]) {
        let is_decorated = |text: &[u8]| memchr2(0x1b, NO_BREAK_SPACE.as_bytes()[1], text).is_some();
        let any_decorated = is_decorated(lines);
        while !lines.is_empty() {
            let end = memchr(b'\n', lines).unwrap_or(lines.len());
            if any_decorated && is_decorated(&lines[..end]) {
                self.line(plain(&lines[..end]).as_bytes(), Wrapping::default(), 0);
            } else {
                self.line(&lines[..end], Wrapping::default(), 0);
            }
            lines = lines.get(end + 1..).unwrap_or_default();
        }
    }

    /// Passes on what is still open, and returns the log's zone if a wrapper has shown it and the year.
    pub fn finish(mut self) -> Option<Duration> {
        for index in 0..self.speakers.len() {
            let cut = std::mem::take(&mut self.speakers[index].partial);
            self.content(index, &cut, &[], Stamp::None);
            let SpeakerState { assembler, speaker, .. } = &mut self.speakers[index];
            assembler.flush(&mut |record| self.sink.record(speaker, record));
        }
        self.speakers.iter().find_map(|state| state.assembler.calendar.stamped_zone())
    }

    fn line<'a>(&mut self, line: &'a [u8], outer: Wrapping<'a>, depth: u8) {
        let mut rest = line.trim_suffix(b"\r");
        // `cat` leaves the byte order marks of later files in the middle.
        rest = rest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(rest);
        // `aws logs --output text` puts the time in a column after the line.
        if rest.starts_with(b"EVENTS\t") {
            rest = &rest[..memrchr(b'\t', rest).unwrap_or(rest.len())];
        }
        let mut lost_newline = false;
        while let Some(next) = self.record(rest, outer, depth, lost_newline) {
            (rest, lost_newline) = (next, true);
        }
    }

    /// Reads the first record of `line`, and returns the rest if more follow on the same line.
    fn record<'a>(&mut self, line: &'a [u8], outer: Wrapping<'a>, depth: u8, lost_newline: bool) -> Option<&'a [u8]> {
        let (wrapping, content) = if Header::may_start(line) { (outer, line) } else { peel(line, outer) };
        let index = self.speaker_index(&wrapping);
        let state = &mut self.speakers[index];
        if wrapping.partial || !state.partial.is_empty() {
            state.partial.extend_from_slice(&content[..content.len().min(ENTRY_LIMIT - state.partial.len())]);
            if !wrapping.partial {
                let whole = std::mem::take(&mut state.partial);
                self.content(index, &whole, &[], wrapping.stamp);
            }
            return None;
        }
        if state.author == Author::Neighbour {
            return None;
        }
        if content.starts_with(b"{")
            && let Some((members, rest)) = Members::parse(content)
        {
            self.object(index, &members, wrapping, depth);
            return Some(rest.trim_ascii_start()).filter(|rest| !rest.is_empty());
        }
        if content.starts_with(b"time=\"") {
            // k0s relays its components' lines through logrus.
            let unit = value(content, b" component=").bytes;
            let unit = if unit.is_empty() { wrapping.unit } else { unit };
            self.enclosed(value(content, b" msg="), &[], Wrapping { unit, ..wrapping }, depth);
            return None;
        }
        let prefix = &line[..line.len() - content.len()];
        if lost_newline && let Some(cut) = headerless_cut(content, prefix) {
            self.content(index, &content[..cut], prefix, wrapping.stamp);
            return Some(&content[cut..]);
        }
        self.content(index, content, prefix, wrapping.stamp)
    }

    fn content<'a>(&mut self, index: usize, content: &'a [u8], prefix: &[u8], stamp: Stamp<'_>) -> Option<&'a [u8]> {
        let SpeakerState { assembler, speaker, .. } = &mut self.speakers[index];
        let mut emit = |record: &Record<'_>| self.sink.record(speaker, record);
        if let Some(mut header) = Header::parse(content) {
            let cut = lost_newlines::next_header(header.body)
                .map(|cut| lost_newlines::before_wrapper(header.body, cut, prefix));
            let rest = cut.map(|cut| &header.body[cut..]);
            header.body = &header.body[..cut.unwrap_or(header.body.len())];
            assembler.feed_text(&header, stamp, &mut emit);
            return rest;
        }
        // An indented line is part of a block, and so is quoted text.
        let cut = Header::positions(content).find(|&cut| cut > 0 && !content.starts_with(b"\t"));
        assembler.feed(&content[..cut.unwrap_or(content.len())], stamp, &mut emit);
        cut.map(|cut| &content[cut..])
    }

    fn object<'a>(&mut self, index: usize, members: &Members<'a>, outer: Wrapping<'a>, depth: u8) {
        if members.is_record() {
            let SpeakerState { assembler, speaker, .. } = &mut self.speakers[index];
            assembler.feed_json(members, outer.stamp, &mut |record| self.sink.record(speaker, record));
            return;
        }
        let envelope = members.flattened(2);
        let first = |names: &[&'a [u8]]| names.iter().copied().find(|name| !name.is_empty()).unwrap_or_default();
        let pod = envelope.pod.text().bytes;
        let line = envelope.line.text();
        let wrapping = Wrapping {
            stamp: envelope.time.stamp().or(outer.stamp),
            place: first(&[pod, envelope.host.text().bytes, outer.place]),
            unit: first(&[envelope.unit.text().bytes, pod, outer.unit]),
            // Docker splits lines at 16 KiB, and only the last part ends in a newline.
            partial: line.bytes.len() >= 16_000 && !line.bytes.ends_with(b"\\n") && pod.is_empty(),
        };
        let file = String::from_utf8_lossy(envelope.caller.text().bytes);
        if let Some(bytes) = envelope.line.byte_array() {
            self.line(plain(&bytes).as_bytes(), wrapping, depth + 1);
        } else if !file.is_empty()
            && !Header::may_start(line.bytes)
            && let Some(time) = wrapping.stamp.time()
        {
            // Google Cloud takes the header apart.
            let header = format!("I{} {file}:0] ", time.timestamp().strftime("%m%d %H:%M:%S.%6f"));
            self.enclosed(line, header.as_bytes(), wrapping, depth);
        } else {
            self.enclosed(line, &[], wrapping, depth);
        }
    }

    fn enclosed(&mut self, text: Text<'_>, header: &[u8], wrapping: Wrapping<'_>, depth: u8) {
        if depth >= DEEPEST {
            return;
        }
        let mut scratch = self.spare.pop().unwrap_or_default();
        let text = text.unescaped(&mut scratch);
        let headed = (!header.is_empty()).then(|| [header, text].concat());
        let mut lines = headed.as_deref().unwrap_or(text);
        while !lines.is_empty() {
            let end = memchr(b'\n', lines).unwrap_or(lines.len());
            self.line(&lines[..end], wrapping, depth + 1);
            lines = lines.get(end + 1..).unwrap_or_default();
        }
        self.spare.push(scratch);
    }

    fn speaker_index(&mut self, wrapping: &Wrapping<'_>) -> usize {
        let (place, unit) = (wrapping.place, wrapping.unit);
        if place.is_empty() && unit.is_empty() && !self.speakers.is_empty() {
            return 0;
        }
        if let Some(index) = self.speakers.iter().position(|state| *state.unit == *unit && *state.place == *place) {
            return index;
        }
        let author = Author::of(unit);
        let index = self.speakers.len();
        // A crowd of other programs must not use up the room for kube-apiservers.
        let room = if author == Author::ApiServer { MOST_VOICES } else { MOST_VOICES / 2 };
        if index >= room
            && let Some(last) = self.speakers.iter().rposition(|state| state.author == author)
        {
            return last;
        }
        let speaker =
            Speaker { index, name: text::clean(place, limits::NAME), is_apiserver: author == Author::ApiServer };
        let assembler = Assembler::new(self.calendar.clone());
        self.speakers.push(SpeakerState {
            place: place.into(),
            unit: unit.into(),
            author,
            speaker,
            assembler,
            partial: Vec::new(),
        });
        index
    }
}

/// Where a record with no klog header starts within the first klog record of `content`.
fn headerless_cut(content: &[u8], prefix: &[u8]) -> Option<usize> {
    let body = Header::parse(content)?.body;
    let own = &body[..lost_newlines::next_header(body).unwrap_or(body.len())];
    let cut = lost_newlines::before_wrapper(body, lost_newlines::next_headerless(own)?, prefix);
    Some(content.len() - body.len() + cut)
}

/// Without a terminal's colours, and without the spaces that a trip through a web page leaves.
fn plain(line: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string().replace(NO_BREAK_SPACE, " ")
}
