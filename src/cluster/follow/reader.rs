//! Reads one reply from `pods/log`: finds where its new lines begin, and gathers each whole entry with the cursor after it.

use jiff::fmt::temporal::DateTimeParser;

use crate::api::{Duration, Time};
use crate::cluster::error::RequestError;
use crate::cluster::update::LogLines;
use crate::facts::{Cursor, LogEvent, Moment, Position};
use crate::log::{Assembler, Calendar, ENTRY_LIMIT, Fed, Lines, Record, Stamp};

/// Room for the kubelet's stamp before a line.
const STAMP_LENGTH: usize = 40;
/// A reply with this much between two stamps is refused.
const LONGEST_LINE: usize = 64 * 1024 * 1024;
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
    /// Nowhere: the reply is only looked at.
    Never,
}

/// When a reply's lines were written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    AsTheyArrive,
    After(Time),
}

/// Why the reading stopped before the reply did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The start is not in this reply.
    Missed,
    /// A followed line is older than the one before: the kubelet repeats itself, or the clock stepped back.
    WentBack,
    Failed(RequestError),
}

/// What a reply has turned out to hold so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub started: bool,
    pub head: Option<Mark>,
    pub last: Option<Mark>,
    /// A line that is known to be in the log, until it has been met.
    pub expected: Option<Mark>,
}

pub struct Reader {
    pub seen: Seen,
    start: Start,
    written: Written,
    /// After the last whole entry.
    position: Position,
    /// The last line taken, which is ahead of `position` while an entry is open.
    last_line: Option<Cursor>,
    /// The pod's first read. Its skew is today's, which already includes any step in the backlog.
    is_first: bool,
    lines: Lines,
    assembler: Assembler,
    /// Lines with the cursor's stamp that have gone by.
    matched: u32,
    unstamped_bytes: usize,
    gathered: LogLines,
}

impl Reader {
    pub fn new(start: Start, written: Written, position: Position, now: Time) -> Self {
        Self {
            seen: Seen::default(),
            start,
            written,
            position,
            last_line: position.cursor,
            is_first: position.cursor.is_none(),
            lines: Lines::new(ENTRY_LIMIT + STAMP_LENGTH),
            assembler: Assembler::new(Calendar::near(now)),
            matched: 0,
            unstamped_bytes: 0,
            gathered: LogLines::default(),
        }
    }

    /// Whether the reply was only an error's text, which the kubelet can send with status 200.
    pub fn is_only_text(&self) -> bool {
        self.seen.head.is_none() && self.unstamped_bytes > 0
    }

    pub fn feed(&mut self, chunk: &[u8], now: Time) -> Result<(), Stop> {
        self.unstamped_bytes += chunk.len();
        let mut lines = std::mem::replace(&mut self.lines, Lines::new(0));
        let fed = lines.feed(chunk, |line, cut| self.line(line, cut, now));
        self.lines = lines;
        if self.unstamped_bytes > LONGEST_LINE { Err(Stop::Failed(RequestError::TooLarge)) } else { fed }
    }

    /// Takes the open entry as it is, for a container that has ended.
    pub fn finish(&mut self, now: Time) {
        if let Some(last_line) = self.last_line.filter(|_| self.seen.started) {
            let mut keep = keeper(&mut self.gathered, self.written, self.position.skew, Some(last_line.time), now);
            self.assembler.flush(&mut keep);
            self.position.cursor = Some(last_line);
        }
    }

    /// What has been gathered since the last call, if anything, and the position after it.
    pub fn take(&mut self, pod: &str) -> Option<(Box<LogLines>, Position)> {
        let gathered = &self.gathered;
        if gathered.bytes == 0 && gathered.before.is_empty() && gathered.records.records() == 0 {
            return None;
        }
        let mut lines = Box::new(LogLines { pod: pod.into(), ..std::mem::take(&mut self.gathered) });
        lines.after.push(LogEvent::ReadTo(self.position));
        Some((lines, self.position))
    }

    fn line(&mut self, line: &[u8], cut: bool, now: Time) -> Result<(), Stop> {
        let Some((stamp, text)) = stamped(line) else { return Ok(()) };
        self.unstamped_bytes = 0;
        // A line whose stamp no clock could give goes by the one before it, in every reply alike.
        let mark = stamp.or(self.seen.last).unwrap_or_default();
        let is_head = self.seen.head.is_none();
        self.seen.head.get_or_insert(mark);
        self.seen.last = Some(mark);
        self.seen
            .expected
            .take_if(|expected| stamp == Some(*expected) || stamp.is_none() && *expected == Mark::default());
        if !self.seen.started && !self.seek(mark, is_head)? {
            return Ok(());
        }
        let before = self.last_line;
        if stamp.is_some() {
            self.follow_clock(before, mark, now)?;
        }
        self.last_line = Some(advanced(before, mark));
        let time = stamp.map(|(time, _)| time);
        let mut keep = keeper(&mut self.gathered, self.written, self.position.skew, time, now);
        let fed = self.assembler.feed(text, time.map_or(Stamp::None, Stamp::Known), &mut keep);
        drop(keep);
        match fed {
            Fed::Whole => self.position.cursor = self.last_line,
            Fed::Opens => self.position.cursor = before,
            Fed::Continues => {}
        }
        if cut && fed == Fed::Whole {
            self.gathered.after.push(LogEvent::LongLine);
        }
        self.gathered.bytes += line.len() as u64 + 1;
        Ok(())
    }

    /// Keeps the skew in step with the node's clock.
    fn follow_clock(&mut self, before: Option<Cursor>, mark: Mark, now: Time) -> Result<(), Stop> {
        let (skew, time) = (&mut self.position.skew, mark.0);
        match (self.written, before.filter(|&before| mark < mark_of(before))) {
            (Written::AsTheyArrive, Some(_)) => return Err(Stop::WentBack),
            (Written::AsTheyArrive, None) if (now - time - *skew).abs() > NOTICEABLE_SKEW => {
                *skew = (now - time).rounded(NOTICEABLE_SKEW);
            }
            (Written::After(_), Some(before)) if !self.is_first && before.time - time > NOTICEABLE_SKEW => {
                *skew = *skew + (before.time - time);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the line with `mark` is new.
    fn seek(&mut self, mark: Mark, is_head: bool) -> Result<bool, Stop> {
        match self.start {
            Start::Cursor { cursor, tail } if mark == mark_of(cursor) => {
                if is_head && tail {
                    return Err(Stop::Missed);
                }
                self.matched += 1;
                if self.matched >= cursor.lines {
                    self.seen.started = true;
                    self.gathered.before.push(LogEvent::CursorFound(cursor.time));
                }
                return Ok(false);
            }
            Start::Cursor { cursor, .. } if mark > latest_before(cursor) => return Err(Stop::Missed),
            Start::Beginning { head: Some(head), .. } if head != mark => return Err(Stop::Missed),
            Start::Beginning { is_new_container, .. } => {
                self.gathered.before.push(LogEvent::NextFile { is_new_container })
            }
            Start::After(latest) if mark > latest => {}
            Start::Never if self.written == Written::AsTheyArrive => return Err(Stop::Missed),
            _ => return Ok(false),
        }
        self.seen.started = true;
        Ok(true)
    }
}

/// Dates each record on both clocks, and keeps it.
fn keeper(
    lines: &mut LogLines,
    written: Written,
    skew: Duration,
    stamp: Option<Time>,
    now: Time,
) -> impl FnMut(&Record<'_>) {
    move |record| {
        let logged = record.time.or(stamp).unwrap_or(now - skew);
        let seen = match written {
            Written::AsTheyArrive => now,
            Written::After(floor) => (stamp.unwrap_or(logged) + skew).max(floor).min(now),
        };
        lines.records.push(Moment { logged, seen }, record);
    }
}

/// The stamp is `None` if no clock could give it.
fn stamped(line: &[u8]) -> Option<(Option<Mark>, &[u8])> {
    let space = line.iter().take(STAMP_LENGTH).position(|&byte| byte == b' ')?;
    let stamp = DateTimeParser::new().parse_timestamp(&line[..space]).ok()?;
    let (time, text) = (Time::from(stamp), &line[space + 1..]);
    let mark = time.is_plausible().then(|| (time, (stamp.subsec_nanosecond() % 1000).unsigned_abs() as u16));
    Some((mark, text.trim_suffix(b"\r")))
}

fn advanced(before: Option<Cursor>, mark: Mark) -> Cursor {
    let (time, nanos) = mark;
    let lines = before.filter(|&before| mark_of(before) == mark).map_or(1, |before| before.lines.saturating_add(1));
    let latest = before.map(latest_before).filter(|&latest| latest > mark);
    Cursor { time, nanos, lines, stepped_back_from: latest.map(|(time, _)| time) }
}

#[cfg(test)]
mod tests;
