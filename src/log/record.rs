//! One log entry, whatever format it came in.

use memchr::{memchr, memchr_iter, memmem};

use crate::api::Time;

/// Who wrote a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// klog, as text or JSON.
    #[default]
    Klog,
    /// klog, just before it ends the process.
    Fatal,
    /// The etcd client, which has a logger of its own.
    EtcdClient,
    /// The Go runtime or the flag parser: no header and no time.
    Bare,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub time: Option<Time>,
    pub origin: Origin,
    /// The Go source file, without its directory.
    pub file: &'a [u8],
    pub message: Text<'a>,
    pub(super) values: Values<'a>,
}

/// What a structured record holds besides its message.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Values<'a> {
    #[default]
    None,
    /// ` key="value"` pairs.
    Pairs(&'a [u8]),
    Json {
        error: Text<'a>,
        service: Text<'a>,
    },
}

impl<'a> Record<'a> {
    /// From what follows a text header.
    pub(super) fn from_text(time: Option<Time>, origin: Origin, file: &'a [u8], body: &'a [u8]) -> Self {
        let (message, values) = match Text::quoted(body) {
            Some((message, pairs)) => (message, Values::Pairs(pairs)),
            None => (Text::plain(body), Values::None),
        };
        Self { time, origin, file, message, values }.unhandled_error_unwrapped()
    }

    /// From 1.31 on, what used to be a message is the `err` of this one.
    pub(super) fn unhandled_error_unwrapped(mut self) -> Self {
        if self.message.bytes == b"Unhandled Error" {
            self.message = self.error();
            self.values = Values::None;
        }
        self
    }

    /// The same record with each piece of its text passed through `part`, always in one order.
    pub(super) fn with_parts<'b>(&self, mut part: impl FnMut(&'a [u8]) -> &'b [u8]) -> Record<'b> {
        let mut text = |text: Text<'a>| Text { bytes: part(text.bytes), escaped: text.escaped };
        Record {
            time: self.time,
            origin: self.origin,
            file: text(Text::plain(self.file)).bytes,
            message: text(self.message),
            values: match self.values {
                Values::None => Values::None,
                Values::Pairs(pairs) => Values::Pairs(text(Text::plain(pairs)).bytes),
                Values::Json { error, service } => Values::Json { error: text(error), service: text(service) },
            },
        }
    }

    pub fn error(&self) -> Text<'a> {
        match self.values {
            Values::None => Text::default(),
            Values::Pairs(pairs) => value(pairs, b" err="),
            Values::Json { error, .. } => error,
        }
    }

    /// The `service` value, as `namespace/name`.
    pub fn service(&self) -> Text<'a> {
        match self.values {
            Values::None => Text::default(),
            Values::Pairs(pairs) => value(pairs, b" service="),
            Values::Json { service, .. } => service,
        }
    }
}

/// `key` ends in `=`.
pub(super) fn value<'a>(pairs: &'a [u8], key: &[u8]) -> Text<'a> {
    let ends = || memchr_iter(b'=', pairs).map(|at| at + 1).find(|&end| pairs[..end].ends_with(key));
    let rest = pairs.strip_prefix(key).or_else(|| pairs.get(ends()?..)).unwrap_or_default();
    if let Some((text, _)) = Text::quoted(rest) {
        text
    } else if let Some(block) = rest.strip_prefix(b"<") {
        Text::plain(block[..memmem::rfind(block, b" >").unwrap_or(block.len())].trim_ascii())
    } else {
        Text::plain(&rest[..memchr(b' ', rest).unwrap_or(rest.len())])
    }
}

/// Log text that may still hold Go's or JSON's backslash escapes. Most is never looked at, so they stay until it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    escaped: bool,
}

impl<'a> Text<'a> {
    pub fn plain(bytes: &'a [u8]) -> Self {
        Self { bytes, escaped: false }
    }

    pub(super) fn escaped(bytes: &'a [u8]) -> Self {
        Self { bytes, escaped: true }
    }

    /// The quoted string that `bytes` starts with, and what follows it. A cut string runs to the end.
    pub(super) fn quoted(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let inside = bytes.strip_prefix(b"\"")?;
        let end = memchr_iter(b'"', inside).find(|&at| !is_escaped(inside, at)).unwrap_or(inside.len());
        Some((Self::escaped(&inside[..end]), inside.get(end + 1..).unwrap_or_default()))
    }

    /// The text itself, built in `scratch` if it has escapes.
    pub fn unescaped<'b>(self, scratch: &'b mut Vec<u8>) -> &'b [u8]
    where
        'a: 'b,
    {
        if !self.escaped {
            return self.bytes;
        }
        scratch.clear();
        let mut rest = self.bytes;
        while let Some(at) = memchr(b'\\', rest) {
            scratch.extend_from_slice(&rest[..at]);
            rest = unescape_one(&rest[at + 1..], scratch);
        }
        scratch.extend_from_slice(rest);
        scratch
    }
}

pub(super) fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

fn unescape_one<'a>(escape: &'a [u8], into: &mut Vec<u8>) -> &'a [u8] {
    let Some((&letter, rest)) = escape.split_first() else { return escape };
    let number = |digits| u32::from_str_radix(std::str::from_utf8(rest.get(..digits)?).ok()?, 16).ok();
    match letter {
        b'n' => into.push(b'\n'),
        b'r' => into.push(b'\r'),
        b't' => into.push(b'\t'),
        b'x' if let Some(byte) = number(2) => {
            into.push(byte as u8);
            return &rest[2..];
        }
        b'u' if let Some(code) = number(4) => {
            let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
            into.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return &rest[4..];
        }
        b'"' | b'\\' | b'/' => into.push(letter),
        other => into.extend_from_slice(&[b'\\', other]),
    }
    rest
}
