//! A saved log as a whole: unpacks and decodes it, and holds it to the limits.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use memchr::{memchr, memmem, memrchr};

use super::calendar::Calendar;
use super::export::{self, Document};
use super::header::Header;
use super::record::{Origin, Record};
use super::saved::{SavedLog, Sink, Speaker};
use super::{handover, lost_newlines};
use crate::api::{Duration, Time};

const MIB: usize = 1024 * 1024;
/// Small enough to stay in the processor's cache between the read and the search.
const CHUNK: usize = 128 * 1024;
const PREVIEW: usize = 32 * 1024;
const LONGEST_LINE: usize = 8 * MIB;
/// Forms that have to be held in memory.
const LARGEST_DOCUMENT: usize = 128 * MIB;
/// Real logs pack 10 to 50 times; one repeated line packs about 300 times.
const HIGHEST_RATIO: u64 = 150;
const RATIO_CHECKED_FROM: u64 = 64 * MIB as u64;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("{0}")]
    Read(#[from] io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is binary data, not a log (of packed formats, only gzip is read)")]
    Binary,
    #[error("it has a line of more than {} MiB with no record boundary in it", LONGEST_LINE / MIB)]
    LongLine,
    #[error(
        "it unpacks to more than {HIGHEST_RATIO} times its size, which no log does; unpack it yourself if it is one"
    )]
    Bomb,
    #[error(
        "it is a JSON or CSV document, or has its newest line first, and is over {} MiB; export one entry a line, oldest first",
        LARGEST_DOCUMENT / MIB
    )]
    LargeDocument,
    #[error("{0}")]
    Document(String),
}

/// What the start of a log shows.
#[derive(Debug, Default)]
pub struct Preview {
    /// A time whose year is not a guess.
    pub dated: Option<Time>,
    /// What to add to klog's times to get UTC, if a wrapper shows it.
    pub zone: Option<Duration>,
    /// The first record that has a time.
    pub first: Option<Time>,
    /// That record's source file.
    pub first_file: Vec<u8>,
    latest: Option<Time>,
    forwards: usize,
    backwards: usize,
}

impl Sink for Preview {
    fn record(&mut self, _: &Speaker, record: &Record<'_>) {
        let Some(time) = record.time else { return };
        if self.first.is_none() {
            (self.first, self.first_file) = (Some(time), record.file.to_vec());
            self.dated = (record.origin == Origin::EtcdClient).then_some(time);
        }
        let before = self.latest.replace(time).unwrap_or(time);
        self.forwards += usize::from(time > before);
        self.backwards += usize::from(time < before);
    }
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}

pub struct Input {
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
    consumed: Arc<AtomicU64>,
}

impl Input {
    pub fn open(source: impl Read + Send + 'static) -> Result<Self, InputError> {
        let consumed = Arc::default();
        let mut raw = BufReader::with_capacity(PREVIEW, Counted(source, Arc::clone(&consumed)));
        let is_gzip = raw.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let unpacked: Box<dyn Read + Send> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpacked);
        let mut input = Self { head: Vec::with_capacity(CHUNK), rest: Box::new(decoded), consumed };
        input.rest.by_ref().take(CHUNK as u64).read_to_end(&mut input.head)?;
        if input.head.len() < CHUNK && input.head.trim_ascii().is_empty() {
            return Err(InputError::Empty);
        }
        Ok(input)
    }

    /// The start of the decoded text.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// All of the decoded text.
    pub fn whole(&mut self) -> Result<&[u8], InputError> {
        self.rest.by_ref().take(LARGEST_DOCUMENT as u64).read_to_end(&mut self.head)?;
        if self.head.len() > LARGEST_DOCUMENT { Err(InputError::LargeDocument) } else { Ok(&self.head) }
    }

    /// Brings a form that is not lines in order of time into that form.
    pub fn arrange(&mut self, calendar: &Calendar) -> Result<Preview, InputError> {
        if let Some(document) = Document::of(&self.head) {
            self.head = document.to_lines(self.whole()?).map_err(InputError::Document)?;
        }
        let preview = self.preview(calendar);
        if preview.first.is_none() && memchr(0, &self.head).is_some() && Header::positions(&self.head).next().is_none()
        {
            return Err(InputError::Binary);
        }
        if preview.backwards < 4 || preview.backwards < 4 * preview.forwards {
            return Ok(preview);
        }
        self.head = export::reversed(self.whole()?);
        Ok(self.preview(calendar))
    }

    /// Reads the start alone, and returns the zone that a wrapper showed in it.
    pub fn sample(&self, calendar: &Calendar, sink: &mut impl Sink) -> Option<Duration> {
        let mut log = SavedLog::new(calendar.clone(), sink);
        log.feed(&self.head[..self.head.len().min(PREVIEW)]);
        log.finish()
    }

    pub fn preview(&self, calendar: &Calendar) -> Preview {
        let mut preview = Preview::default();
        preview.zone = self.sample(calendar, &mut preview);
        preview.dated = preview.zone.and(preview.first).or(preview.dated).or_else(|| date_in_trace(&self.head));
        preview
    }

    pub fn read(self, calendar: Calendar, sink: &mut impl Sink) -> Result<(), InputError> {
        handover::across_threads(sink, |giver| self.find_records(calendar, giver))
    }

    fn find_records(mut self, calendar: Calendar, sink: &mut impl Sink) -> Result<(), InputError> {
        let mut log = SavedLog::new(calendar, sink);
        let mut buffer = self.head;
        let (mut filled, mut searched, mut decoded, mut reported) = (buffer.len(), 0, 0, 0);
        buffer.resize(filled.max(CHUNK), 0);
        loop {
            let whole = match memrchr(b'\n', &buffer[searched..filled]) {
                Some(newline) => searched + newline + 1,
                None if filled < LONGEST_LINE => 0,
                None => lost_newlines::last_start(&buffer[..filled]).ok_or(InputError::LongLine)?,
            };
            log.feed(&buffer[..whole]);
            buffer.copy_within(whole..filled, 0);
            filled -= whole;
            searched = filled;
            if filled == buffer.len() {
                buffer.resize(filled * 2, 0);
            }
            let room = buffer.len().min(filled + CHUNK);
            let length = self.rest.read(&mut buffer[filled..room])?;
            let consumed = self.consumed.load(Relaxed);
            log.sink.advance(consumed - std::mem::replace(&mut reported, consumed));
            (filled, decoded) = (filled + length, decoded + length as u64);
            if length == 0 {
                log.feed(&buffer[..filled]);
                log.finish();
                return Ok(());
            }
            if decoded > RATIO_CHECKED_FROM && decoded / HIGHEST_RATIO > consumed {
                return Err(InputError::Bomb);
            }
        }
    }
}

/// A trace's header ends `(02-Jan-2006 15:04:05.000) (total time: 1ms):`.
fn date_in_trace(text: &[u8]) -> Option<Time> {
    let end = memmem::find(text, b") (total time: ")?;
    let date = text.get(end.checked_sub("02-Jan-2006 15:04:05.000".len())?..)?.get(.."02-Jan-2006".len())?;
    let date = jiff::civil::Date::strptime("%d-%b-%Y", date).ok()?;
    jiff::tz::Offset::UTC.to_timestamp(date.into()).ok().map(Time::from)
}
