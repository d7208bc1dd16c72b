//! Records that ran together when a log lost its newlines. Only saved logs are repaired.

use memchr::{memchr_iter, memmem, memrchr_iter};

use super::header::Header;
use super::record::is_escaped;
use super::wrapper::{Wrapping, peel};

/// Where the next klog record starts in `body`, which is all that follows a header.
pub fn next_header(body: &[u8]) -> Option<usize> {
    let mut headers = Header::positions(body).peekable();
    headers.peek()?;
    // These quote what users and webhooks wrote, and nothing inside the quotes is a record.
    if !body.starts_with(b"\"") && !body.starts_with(b"rejected by webhook") {
        return headers.next();
    }
    let (mut quotes, mut inside) = (memchr_iter(b'"', body).filter(|&at| !is_escaped(body, at)).peekable(), false);
    headers.find(|&header| {
        while quotes.next_if(|&quote| quote < header).is_some() {
            inside = !inside;
        }
        !inside
    })
}

/// Where the next record with no klog header starts in `body`, on a line that is known to have lost its newlines.
pub fn next_headerless(body: &[u8]) -> Option<usize> {
    let quotes = |text: &[u8]| memchr_iter(b'"', text).filter(|&at| !is_escaped(text, at)).count();
    let find = |start: &[u8]| memmem::find(body, start).filter(|&at| quotes(&body[..at]) % 2 == 0);
    let etcd_client = find(b"{\"level\":\"");
    let panic = find(b" panic: ").filter(|_| memmem::find(body, b"goroutine ").is_some()).map(|at| at + 1);
    etcd_client.into_iter().chain(panic).min()
}

/// Moves `cut` back over the next record's own copy of `prefix`, the wrapper that the line began with.
pub fn before_wrapper(text: &[u8], cut: usize, prefix: &[u8]) -> usize {
    if prefix.trim_ascii().is_empty() {
        return cut;
    }
    let start = memrchr_iter(b' ', &text[..cut]).nth(memchr_iter(b' ', prefix).count()).map(|space| space + 1);
    let is_wrapper = |&start: &usize| {
        text[start] == prefix[0] && peel(&text[start..], Wrapping::default()).1.len() == text.len() - cut
    };
    start.filter(is_wrapper).unwrap_or(cut)
}

/// Where the last record starts in an overlong line, so that the rest can be read without holding it all.
pub fn last_start(text: &[u8]) -> Option<usize> {
    let header = || {
        let prefix = &text[..text.len() - peel(text, Wrapping::default()).1.len()];
        Header::positions(text).next_back().map(|cut| before_wrapper(text, cut, prefix))
    };
    header().or_else(|| memmem::rfind(text, b"{\"ts\":")).filter(|&start| start > 0)
}
