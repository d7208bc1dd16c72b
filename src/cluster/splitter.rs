//! Cuts JSON into its objects as it arrives, so that no more than one of them is ever held.

use super::error::RequestError;

/// etcd stores no object of a fifth of this.
const LARGEST_OBJECT: usize = 8 * 1024 * 1024;
/// A list's kind and metadata.
const LARGEST_FRAME: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// The `items` of one list.
    List,
    /// One object after another, as in a watch.
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Other,
    String,
    /// The byte after a backslash.
    Escape,
}

#[derive(Debug)]
pub struct Splitter {
    layout: Layout,
    token: Token,
    depth: usize,
    in_items: bool,
    /// The objects and arrays in the object that is being put together.
    containers: usize,
    most_containers: usize,
    object: Vec<u8>,
    /// All that is outside the objects, without white space.
    frame: Vec<u8>,
}

impl Splitter {
    pub fn new(layout: Layout, most_containers: usize) -> Self {
        let in_items = layout == Layout::Sequence;
        Self {
            layout,
            token: Token::Other,
            depth: 0,
            in_items,
            containers: 0,
            most_containers,
            object: Vec::new(),
            frame: Vec::new(),
        }
    }

    /// Bytes of the object that is being put together.
    pub fn held(&self) -> usize {
        self.object.len()
    }

    /// A list without its items, once all of it has been fed.
    pub fn frame(&self) -> &[u8] {
        &self.frame
    }

    /// Takes bytes off the front of `chunk` until an object is whole, or none are left.
    pub fn feed(&mut self, chunk: &mut &[u8]) -> Result<Option<Vec<u8>>, RequestError> {
        let outside = if self.layout == Layout::List { 2 } else { 0 };
        while let Some(&byte) = chunk.first() {
            if self.in_items && (self.depth > outside || byte == b'{') {
                let length = self.scan(chunk, outside);
                self.object.extend_from_slice(chunk.split_off(..length).unwrap_or_default());
                if self.object.len() > LARGEST_OBJECT || self.containers > self.most_containers {
                    return Err(RequestError::TooLarge);
                }
                if self.depth == outside {
                    self.containers = 0;
                    return Ok(Some(std::mem::take(&mut self.object)));
                }
            } else {
                self.feed_frame(byte)?;
                *chunk = &chunk[1..];
            }
        }
        Ok(None)
    }

    /// Returns the length of `bytes` up to where the depth has fallen to `outside`.
    fn scan(&mut self, bytes: &[u8], outside: usize) -> usize {
        let mut at = 0;
        while at < bytes.len() {
            if self.token == Token::String {
                let Some(plain) = memchr::memchr2(b'"', b'\\', &bytes[at..]) else { break };
                at += plain;
            }
            self.advance(bytes[at]);
            at += 1;
            if self.depth == outside {
                return at;
            }
        }
        bytes.len()
    }

    fn advance(&mut self, byte: u8) {
        match (self.token, byte) {
            (Token::Escape, _) | (Token::Other, b'"') => self.token = Token::String,
            (Token::String, b'\\') => self.token = Token::Escape,
            (Token::String, b'"') => self.token = Token::Other,
            (Token::Other, b'{' | b'[') => {
                self.depth += 1;
                self.containers += 1;
            }
            (Token::Other, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    fn feed_frame(&mut self, byte: u8) -> Result<(), RequestError> {
        let is_in_string = self.token != Token::Other;
        match byte {
            _ if !is_in_string && byte.is_ascii_whitespace() => return Ok(()),
            b',' if self.in_items => return Ok(()),
            b']' if self.in_items && self.layout == Layout::List => self.in_items = false,
            _ if self.in_items => return Err(RequestError::Malformed),
            b'[' if !is_in_string && self.depth == 1 => self.in_items = self.frame.ends_with(b"\"items\":"),
            _ => {}
        }
        self.advance(byte);
        self.frame.push(byte);
        if self.frame.len() > LARGEST_FRAME { Err(RequestError::TooLarge) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(layout: Layout, text: &str, chunk_size: usize) -> Result<(Vec<String>, String), RequestError> {
        let (mut splitter, mut objects) = (Splitter::new(layout, 100_000), Vec::new());
        for mut chunk in text.as_bytes().chunks(chunk_size) {
            while let Some(object) = splitter.feed(&mut chunk)? {
                objects.push(String::from_utf8(object).unwrap());
            }
        }
        Ok((objects, String::from_utf8(splitter.frame).unwrap()))
    }

    #[test]
    fn objects_come_out_whole_wherever_the_chunks_end() {
        let objects = [r#"{"a": "}]\"\\", "items": [{}]}"#, "{}"].map(String::from);
        let list =
            format!("{{\"x\": [\"items\"], \"items\" : [ {} ,\n{} ], \"y\": \"[ {{\"}}\n", objects[0], objects[1]);
        for size in 1..list.len() {
            let frame = r#"{"x":["items"],"items":[],"y":"[ {"}"#;
            assert_eq!(split(Layout::List, &list, size), Ok((objects.to_vec(), frame.into())));
            assert_eq!(split(Layout::Sequence, &objects.join("\n"), size), Ok((objects.to_vec(), String::new())));
        }
    }

    #[test]
    fn the_limits_are_on_each_object_and_not_on_their_sum() {
        let object = |bytes: usize| format!("{{\"a\":\"{}\"}}", "a".repeat(bytes));
        let list = |objects: &[String]| split(Layout::List, &format!("{{\"items\":[{}]}}", objects.join(",")), 8192);
        assert_eq!(list(&vec![object(1 << 20); 10]).unwrap().0.len(), 10);
        assert_eq!(list(&[object(9 << 20)]), Err(RequestError::TooLarge));
        assert_eq!(list(&[format!("{{\"a\":[{}[]]}}", "[],".repeat(100_000))]), Err(RequestError::TooLarge));
        assert_eq!(split(Layout::Sequence, "<html>", 9), Err(RequestError::Malformed));
    }
}
