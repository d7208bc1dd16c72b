//! Searches in short texts.

/// What comes before and after the first `separator`.
pub fn split_once<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    // Building a substring searcher costs more than these short texts take to search.
    let at = memchr::memchr_iter(*separator.first()?, text).find(|&at| text[at..].starts_with(separator))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

/// For searching a table: most rows are ruled out by one byte, without a call.
pub fn starts_with(text: &[u8], start: &str) -> bool {
    let (start, middle) = (start.as_bytes(), start.len() * 7 / 8);
    text.get(middle) == start.get(middle) && text.starts_with(start)
}

pub fn contains(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}

pub fn first_word(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr2(b' ', b'\n', text).unwrap_or(text.len())]
}
