//! One process's lines to records. An entry ends by its own syntax, since the next line may be minutes away.

use memchr::memrchr;

use super::calendar::{Calendar, Stamp};
use super::header::Header;
use super::json::Members;
use super::record::{Origin, Record, Text, Values};
use crate::api::Time;

/// Bytes of an entry, or of a followed line, that are read. What decides a finding is at the start.
pub const ENTRY_LIMIT: usize = 64 * 1024;
/// An entry whose end never comes must not hold the cursor back for ever.
const ENTRY_LINES: usize = 1000;

/// How the Go runtime and the flag parser begin their last words.
pub(super) const BARE_STARTS: [&[u8]; 4] = [b"Error: ", b"error: ", b"panic: ", b"fatal error: "];

/// What became of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fed {
    /// Everything up to and including it has been passed on.
    Whole,
    /// Everything before it has been passed on, and it opens an entry.
    Opens,
    /// It belongs to an entry that is still open.
    Continues,
}

#[derive(Clone, Copy, Debug)]
enum Syntax {
    /// Ends with `END`.
    Trace,
    /// `key=<`, indented lines, and ` >`.
    Block,
    /// gRPC's `failed to connect to {`, the address over several lines, and `}. Err: ...`.
    Address,
}

#[derive(Debug)]
struct OpenEntry {
    syntax: Syntax,
    time: Option<Time>,
    origin: Origin,
    file_length: usize,
    lines: usize,
}

#[derive(Debug)]
pub struct Assembler {
    pub(super) calendar: Calendar,
    open: Option<OpenEntry>,
    /// The open entry's file name and then its text.
    text: Vec<u8>,
}

impl Assembler {
    pub fn new(calendar: Calendar) -> Self {
        Self { calendar, open: None, text: Vec::new() }
    }

    /// Takes a line with no wrapper and no line ending.
    pub fn feed(&mut self, line: &[u8], stamp: Stamp<'_>, emit: &mut impl FnMut(&Record<'_>)) -> Fed {
        if let Some(header) = Header::parse(line) {
            return self.feed_text(&header, stamp, emit);
        }
        if line.starts_with(b"{") {
            // A line that was cut at the limit is most likely cut inside its message.
            let closed = (line.len() >= ENTRY_LIMIT).then(|| close_cut_json(line));
            let members = Members::parse(line).or_else(|| Members::parse(closed.as_deref()?));
            if let Some((members, _)) = members.filter(|(members, _)| members.is_record()) {
                return self.feed_json(&members, stamp, emit);
            }
        }
        if self.open.is_some() {
            return self.extend(line, emit);
        }
        if BARE_STARTS.iter().any(|start| line.starts_with(start)) {
            emit(&Record { time: stamp.time(), origin: Origin::Bare, message: Text::plain(line), ..Record::default() });
        }
        Fed::Whole
    }

    pub(super) fn feed_text(
        &mut self,
        header: &Header<'_>,
        stamp: Stamp<'_>,
        emit: &mut impl FnMut(&Record<'_>),
    ) -> Fed {
        self.flush(emit);
        let time = self.calendar.date(header.minute, header.micros, stamp);
        let origin = if header.fatal { Origin::Fatal } else { Origin::Klog };
        let body = header.body.trim_ascii_end();
        let syntax = match body {
            [b'T', b'r', b'a', b'c', b'e', b'[', ..] if !body.ends_with(b"END") => Syntax::Trace,
            [b'"', .., b'=', b'<'] => Syntax::Block,
            [.., b'{'] if body.ends_with(b"failed to connect to {") => Syntax::Address,
            _ => {
                emit(&Record::from_text(time, origin, header.file, body));
                return Fed::Whole;
            }
        };
        self.open = Some(OpenEntry { syntax, time, origin, file_length: header.file.len(), lines: 1 });
        self.text.extend_from_slice(header.file);
        self.keep(body);
        Fed::Opens
    }

    pub(super) fn feed_json(
        &mut self,
        members: &Members<'_>,
        stamp: Stamp<'_>,
        emit: &mut impl FnMut(&Record<'_>),
    ) -> Fed {
        self.flush(emit);
        let caller = members.caller.text().bytes;
        let file = &caller[memrchr(b'/', caller).map_or(0, |slash| slash + 1)..];
        let file = &file[..memrchr(b':', file).unwrap_or(file.len())];
        let (origin, time) = match members.time.stamp() {
            Stamp::Known(time) if members.logger.text().bytes != b"etcd-client" => (Origin::Klog, Some(time)),
            own if file == b"retry_interceptor.go" || members.logger.text().bytes == b"etcd-client" => {
                (Origin::EtcdClient, self.etcd_client_time(own, stamp))
            }
            // Another program's zap line, such as etcd's own.
            _ => return Fed::Whole,
        };
        let named = members.service.object().map(|it| [it.namespace.text().bytes, it.name.text().bytes].join(&b'/'));
        let service = named.as_deref().map_or(members.service.text(), Text::plain);
        let values = Values::Json { error: members.error.text(), service };
        emit(&Record { time, origin, file, message: members.msg.text(), values }.unhandled_error_unwrapped());
        Fed::Whole
    }

    /// The etcd client knows its year and zone. Among klog lines, for which they may be guesses, it gets the same ones.
    fn etcd_client_time(&mut self, own: Stamp<'_>, stamp: Stamp<'_>) -> Option<Time> {
        let time = own.time()?;
        match own {
            Stamp::Text(&[_, _, _, _, _, m0, m1, _, d0, d1, _, h0, h1, _, n0, n1, ..]) if self.calendar.is_used() => {
                let minute = [m0, m1, d0, d1, b' ', h0, h1, b':', n0, n1];
                self.calendar.date(minute, time.micros().rem_euclid(60_000_000), stamp)
            }
            _ => Some(time),
        }
    }

    fn extend(&mut self, line: &[u8], emit: &mut impl FnMut(&Record<'_>)) -> Fed {
        let line = line.trim_ascii_end();
        self.keep(b"\n");
        self.keep(line);
        let Some(open) = &mut self.open else { return Fed::Whole };
        open.lines += 1;
        let ends = match open.syntax {
            Syntax::Trace => line.ends_with(b"] END"),
            Syntax::Block => (line.starts_with(b" >") || line.starts_with(b">")) && !line.ends_with(b"=<"),
            Syntax::Address => line.starts_with(b"}"),
        };
        if !ends && open.lines < ENTRY_LINES {
            return Fed::Continues;
        }
        self.flush(emit);
        Fed::Whole
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(&bytes[..bytes.len().min(ENTRY_LIMIT.saturating_sub(self.text.len()))]);
    }

    /// Passes on an open entry as far as it got. For when no more of it can come.
    pub fn flush(&mut self, emit: &mut impl FnMut(&Record<'_>)) {
        if let Some(open) = self.open.take() {
            let (file, body) = self.text.split_at(open.file_length);
            emit(&Record::from_text(open.time, open.origin, file, body));
            self.text.clear();
        }
    }
}

fn close_cut_json(line: &[u8]) -> Vec<u8> {
    let last_whole_word = memrchr(b' ', line).unwrap_or(0);
    let tail = &line[last_whole_word..];
    let end = if tail.iter().any(|&byte| byte == b'\\' || !byte.is_ascii()) { last_whole_word } else { line.len() };
    [&line[..end], b"\"}"].concat()
}
