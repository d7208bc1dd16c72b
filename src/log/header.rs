//! klog's text header: `W0102 15:04:05.000000       1 dispatcher.go:210] `.

use memchr::{memchr, memchr_iter};

/// The length of `W0102 15:04:05.000000`.
const DATED: usize = 21;
/// The process id and the source path fit well within this.
const LONGEST_TAIL: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    pub fatal: bool,
    /// `0102 15:04`.
    pub minute: [u8; 10],
    /// Since the start of that minute.
    pub micros: i64,
    pub file: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Header<'a> {
    /// A quick look at the punctuation only.
    pub fn may_start(line: &[u8]) -> bool {
        matches!(line, [b'I' | b'W' | b'E' | b'F', _, _, _, _, b' ', _, _, b':', _, _, b':', _, _, b'.', ..])
    }

    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (dated, rest) = line.split_first_chunk::<DATED>().filter(|_| Self::may_start(line))?;
        let [.., s0, s1, _, m0, m1, m2, m3, m4, m5] = *dated;
        let micros =
            eight_digits([s0, s1, m0, m1, m2, m3, m4, m5]).filter(|_| matches!(rest.first(), Some(b' ' | b'\t')))?;
        let close = memchr(b']', &rest[..rest.len().min(LONGEST_TAIL)])?;
        let colon = rest[..close].iter().rposition(|byte| !byte.is_ascii_digit()).filter(|&at| rest[at] == b':')?;
        let name = rest[..colon].iter().rposition(|byte| matches!(byte, b' ' | b'/' | b'\t'))? + 1;
        let body = &rest[close + 1..];
        Some(Self {
            fatal: dated[0] == b'F',
            minute: *dated[1..].first_chunk()?,
            micros,
            file: &rest[name..colon],
            body: body.trim_prefix(b" "),
        })
    }

    /// Where each header in `text` starts.
    pub fn positions(text: &'a [u8]) -> impl DoubleEndedIterator<Item = usize> {
        memchr_iter(b']', text).filter_map(|close| Self::start_before(text, close))
    }

    fn start_before(text: &[u8], close: usize) -> Option<usize> {
        let digits = text[..close].iter().rev().take(8).take_while(|byte| byte.is_ascii_digit()).count();
        if digits == 0 || !text[..close - digits].ends_with(b".go:") {
            return None;
        }
        let latest = close.checked_sub(DATED)?;
        (latest.saturating_sub(LONGEST_TAIL)..latest).rev().find(|&start| {
            Header::may_start(&text[start..])
                && Header::parse(&text[start..=close]).is_some_and(|it| it.body.is_empty())
        })
    }
}

/// Every line has these, so all eight are checked and summed at once, in pairs.
fn eight_digits(text: [u8; 8]) -> Option<i64> {
    let digits = u64::from_le_bytes(text) ^ 0x3030_3030_3030_3030;
    if (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32)).cast_signed())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digits_are_a_number() {
        assert_eq!(
            [*b"59123456", *b"99999999", *b"00000000"].map(eight_digits),
            [Some(59_123_456), Some(99_999_999), Some(0)]
        );
        assert_eq!([*b"5912345:", *b"/9123456", [0xff; 8]].map(eight_digits), [None; 3]);
    }

    #[test]
    fn the_process_id_and_a_directory_are_optional() {
        for line in [
            "W0102 15:04:05.000007       1 dispatcher.go:210] text",
            "W0102 15:04:05.000007 dispatcher.go:210] text",
            "W0102 15:04:05.000007 4081514 k8s.io/apiserver/mutating/dispatcher.go:9] text",
        ] {
            let header = Header::parse(line.as_bytes()).unwrap();
            assert_eq!((header.file, header.body, header.micros), (&b"dispatcher.go"[..], &b"text"[..], 5_000_007));
            assert_eq!(Header::positions(format!("x[1] {line}").as_bytes()).collect::<Vec<_>>(), [5]);
        }
    }
}
