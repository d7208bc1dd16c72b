//! One pass over one reply from `pods/log`: finds its place, then folds each whole entry in together with the cursor.

use jiff::fmt::temporal::DateTimeParser;

use super::State;
use super::connection::Fault;
use crate::analysis::Moment;
use crate::api::{Cursor, Duration, Time};
use crate::facts::Extractor;
use crate::log::{Assembler, Calendar, ENTRY_LIMIT, Fed, Lines, Record, Stamp};

/// Room for the kubelet's stamp before a line.
const STAMP_LENGTH: usize = 40;
/// A reply with this much between two stamps is refused.
pub const LONGEST_LINE: usize = 64 * 1024 * 1024;
/// A live line that is stamped further from its arrival shows a wrong clock.
const NOTICEABLE_SKEW: Duration = Duration::seconds(10);

/// The kubelet's stamp on a line: the time, and the nanoseconds beyond it.
pub type Mark = (Time, u16);

pub fn mark_of(cursor: Cursor) -> Mark {
    (cursor.time, cursor.nanos)
}

/// No line up to the cursor has a later stamp.
pub fn latest_before(cursor: Cursor) -> Mark {
    cursor.stepped_back_from.map_or(mark_of(cursor), |time| (time, 999))
}

/// Where the new lines of a reply begin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// After the cursor's line. In a `tail`, the first line may be in the middle of a run of equal stamps.
    Cursor { cursor: Cursor, tail: bool },
    /// At the first line, which must be `head` if that is given.
    Beginning { head: Option<Mark>, is_new_container: bool },
    /// At the first line with a later stamp.
    After(Mark),
    /// Nowhere: the pass only looks.
    Never,
}

/// Why a pass stopped before the reply did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The start is not in this reply.
    Missed,
    /// A followed line is older than the one before: the kubelet repeats itself, or the clock stepped back.
    WentBack,
    Failed(Fault),
}

pub struct Pass<'a> {
    pod: &'a str,
    start: Start,
    /// Whether lines are arriving as they are written. If not, they were written after `floor`.
    live: bool,
    floor: Time,
    lines: Lines,
    assembler: Assembler,
    extractor: Extractor,
    /// The last line taken, which is ahead of the stored cursor while an entry is open.
    position: Option<Cursor>,
    /// The pod's first read. Its skew is today's, which already includes any step in the backlog.
    is_first: bool,
    matched: u32,
    unstamped_bytes: usize,
    pub started: bool,
    pub head: Option<Mark>,
    pub last: Option<Mark>,
    /// A line that is known to be in the log, until the pass has met it.
    pub expected: Option<Mark>,
    pub has_facts: bool,
}

impl<'a> Pass<'a> {
    pub fn new(pod: &'a str, start: Start, live: bool, floor: Time) -> Self {
        Self {
            pod,
            start,
            live,
            floor,
            lines: Lines::new(ENTRY_LIMIT + STAMP_LENGTH),
            assembler: Assembler::new(Calendar::near(Time::now())),
            extractor: Extractor::default(),
            position: None,
            is_first: false,
            matched: 0,
            unstamped_bytes: 0,
            started: false,
            head: None,
            last: None,
            expected: None,
            has_facts: false,
        }
    }

    /// Whether the reply was only an error's text, which the kubelet can send with status 200.
    pub fn is_only_text(&self) -> bool {
        self.head.is_none() && self.unstamped_bytes > 0
    }

    pub fn feed(&mut self, chunk: &[u8], state: &mut State, now: Time) -> Result<(), Stop> {
        self.unstamped_bytes += chunk.len();
        let mut lines = std::mem::replace(&mut self.lines, Lines::new(0));
        let fed = lines.feed(chunk, |line, cut| self.line(line, cut, state, now));
        self.lines = lines;
        if self.unstamped_bytes > LONGEST_LINE { Err(Stop::Failed(Fault::TooLarge)) } else { fed }
    }

    /// Takes the open entry as it is, for a container that has ended.
    pub fn finish(&mut self, state: &mut State, now: Time) {
        if let Some(position) = self.position {
            self.take(state, now, position.time, |assembler, emit| assembler.flush(&mut |record| emit(record)));
            let stream = state.analysis.stream_of(self.pod);
            state.analysis.stream(stream).cursor = Some(position);
        }
    }

    fn line(&mut self, line: &[u8], cut: bool, state: &mut State, now: Time) -> Result<(), Stop> {
        let Some((mark, text)) = stamped(line) else { return Ok(()) };
        self.unstamped_bytes = 0;
        let is_head = self.head.is_none();
        self.head.get_or_insert(mark);
        self.last = Some(mark);
        self.expected.take_if(|expected| *expected == mark);
        if !self.started && !self.seek(mark, is_head, state)? {
            return Ok(());
        }
        let stream = state.analysis.stream_of(self.pod);
        let before = self.position;
        let position = advanced(before, mark);
        let skew = &mut state.analysis.stream(stream).skew;
        match before.filter(|&before| mark < mark_of(before)) {
            Some(_) if self.live => return Err(Stop::WentBack),
            Some(before) if !self.is_first && before.time - mark.0 > NOTICEABLE_SKEW => {
                *skew = *skew + (before.time - mark.0)
            }
            _ if self.live && (now - mark.0 - *skew).abs() > NOTICEABLE_SKEW => {
                *skew = (now - mark.0).rounded(NOTICEABLE_SKEW)
            }
            _ => {}
        }
        self.position = Some(position);
        let stamp = Stamp::Known(mark.0);
        let fed =
            self.take(state, now, mark.0, |assembler, emit| assembler.feed(text, stamp, &mut |record| emit(record)));
        match fed {
            Fed::Whole => state.analysis.stream(stream).cursor = Some(position),
            Fed::Opens => state.analysis.stream(stream).cursor = before,
            Fed::Continues => {}
        }
        if cut && fed == Fed::Whole {
            state.analysis.long_line();
            self.has_facts = true;
        }
        state.bytes_read += line.len() as u64 + 1;
        Ok(())
    }

    /// Whether the line with `mark` is new.
    fn seek(&mut self, mark: Mark, is_head: bool, state: &mut State) -> Result<bool, Stop> {
        let stream = state.analysis.stream_of(self.pod);
        match self.start {
            Start::Cursor { cursor, tail } if mark == mark_of(cursor) => {
                if is_head && tail {
                    return Err(Stop::Missed);
                }
                self.matched += 1;
                if self.matched >= cursor.lines {
                    (self.started, self.position) = (true, Some(cursor));
                    state.analysis.close_gap(self.pod, cursor.time);
                }
                return Ok(false);
            }
            Start::Cursor { cursor, .. } if mark > latest_before(cursor) => return Err(Stop::Missed),
            Start::Beginning { head: Some(head), .. } if head != mark => return Err(Stop::Missed),
            Start::Beginning { is_new_container, .. } => state.analysis.next_file(stream, is_new_container),
            Start::After(latest) if mark > latest => {}
            Start::Never if self.live => return Err(Stop::Missed),
            _ => return Ok(false),
        }
        let skew = state.analysis.skew();
        let stream = state.analysis.stream(stream);
        if stream.cursor.is_none() {
            (stream.skew, self.is_first) = (skew, true);
        }
        (self.started, self.position) = (true, stream.cursor);
        Ok(true)
    }

    fn take<T>(
        &mut self,
        state: &mut State,
        now: Time,
        stamp: Time,
        feed: impl FnOnce(&mut Assembler, &mut dyn FnMut(&Record<'_>)) -> T,
    ) -> T {
        let stream = state.analysis.stream_of(self.pod);
        let seen = if self.live { now } else { (stamp + state.analysis.stream(stream).skew).max(self.floor).min(now) };
        feed(&mut self.assembler, &mut |record| {
            let fact = self.extractor.fact(record);
            self.has_facts |= fact.is_some();
            state.analysis.record(stream, Some(Moment { logged: record.time.unwrap_or(stamp), seen }), fact.as_ref());
        })
    }
}

fn stamped(line: &[u8]) -> Option<(Mark, &[u8])> {
    let space = line.iter().take(STAMP_LENGTH).position(|&byte| byte == b' ')?;
    let stamp = DateTimeParser::new().parse_timestamp(&line[..space]).ok()?;
    let text = &line[space + 1..];
    Some((
        (stamp.into(), u16::try_from(stamp.subsec_nanosecond() % 1000).ok()?),
        text.strip_suffix(b"\r").unwrap_or(text),
    ))
}

fn advanced(before: Option<Cursor>, mark: Mark) -> Cursor {
    let (time, nanos) = mark;
    let lines = before.filter(|&before| mark_of(before) == mark).map_or(1, |before| before.lines.saturating_add(1));
    let latest = before.map(latest_before).filter(|&latest| latest > mark);
    Cursor { time, nanos, lines, stepped_back_from: latest.map(|(time, _)| time) }
}

#[cfg(test)]
mod tests;
