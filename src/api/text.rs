//! Untrusted text made safe to store and print.

/// `bytes` as one line of at most `limit` bytes, in which no character can steer a terminal.
pub fn clean(bytes: impl AsRef<[u8]>, limit: usize) -> String {
    let mut text = String::new();
    clean_into(&mut text, bytes.as_ref(), limit);
    text
}

/// [`clean`], reusing the memory of `text`.
pub fn clean_into(text: &mut String, bytes: &[u8], limit: usize) {
    if text.as_bytes() == bytes && bytes.len() <= limit {
        return;
    }
    text.clear();
    let head = &bytes[..bytes.len().min(limit + 4)];
    // A fold has no early exit, so it vectorises.
    let printable = head.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte));
    match std::str::from_utf8(head) {
        Ok(plain) if printable => text.push_str(plain),
        _ => String::from_utf8_lossy(head).chars().for_each(|character| push_inert(text, character)),
    }
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(3)));
        text.push_str("...");
    }
}

fn push_inert(text: &mut String, character: char) {
    let reorders = matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    match character {
        '\n' | '\r' | '\t' => text.push(' '),
        _ if character.is_control() || reorders => text.extend(character.escape_unicode()),
        _ => text.push(character),
    }
}

/// `1 webhook`, `2 webhooks`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The first `most` names, and how many more there are.
pub fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(most).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_become_visible_text() {
        assert_eq!(clean("a\x1b[2Jb\nc\u{202e}\u{9b}", 99), r"a\u{1b}[2Jb c\u{202e}\u{9b}");
        assert_eq!(clean(b"a\xffb", 99), "a\u{fffd}b");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(clean("ééééééé", 10), "ééé...");
        assert_eq!(clean("abcdefghij", 10), "abcdefghij");
    }
}
