//! The content of a stand-in. A job chooses its name, so it is the last bytes that show that
//! objload wrote it. They follow from the key, so even a copy under another name is spared by a
//! cleanup. This is a saved format: later versions must recognise what this one wrote.

use objload_core::{Upload, UploadSlice};
use twox_hash::XxHash64;

use crate::payload::Content;

/// How many bytes at the end identify a stand-in.
pub(super) const MARK_LENGTH: u64 = 64;
/// A smaller object could have the right bytes by chance.
pub(super) const MIN_RECOGNISED: u64 = 8;

/// The bytes that a job gave, and then random ones.
pub(super) struct Body<'a> {
    start: &'a [u8],
    rest: Content,
    size: u64,
}

impl<'a> Body<'a> {
    pub(super) fn new(key: &str, size: u64, start: &'a [u8]) -> Self {
        Self { start, rest: content_of(key), size }
    }
}

impl Upload for Body<'_> {
    fn length(&self) -> u64 {
        self.size
    }

    fn piece(&self, offset: u64) -> UploadSlice<'_> {
        match self.start.get(offset as usize..) {
            Some(bytes @ [_, ..]) => UploadSlice { bytes, file: None },
            _ => self.rest.piece(offset, self.size - offset),
        }
    }
}

/// It differs from the key's `Payload`, so that what a load wrote is not taken for a stand-in.
fn content_of(key: &str) -> Content {
    Content::of(&format!("\0stand-in\0{key}"))
}

/// The mark of a text: the bits of the key's hash as spaces and tabs, which JSON ignores.
pub(super) fn blank_mark(key: &str) -> Vec<u8> {
    let hash = XxHash64::oneshot(0, key.as_bytes());
    (0..MARK_LENGTH).map(|bit| if hash >> bit & 1 == 0 { b' ' } else { b'\t' }).collect()
}

/// The last bytes of a stand-in that is not a text.
fn random_mark(key: &str, size: u64) -> Vec<u8> {
    let content = content_of(key);
    let offsets = size.saturating_sub(MARK_LENGTH)..size;
    offsets.map(|offset| content.at(offset, 1).0[0]).collect()
}

/// Whether an object of `size` bytes that ends in `tail` was written as the stand-in for `key`.
pub(super) fn is_marked(key: &str, size: u64, tail: &[u8]) -> bool {
    size >= MIN_RECOGNISED && (tail == random_mark(key, size) || tail == blank_mark(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_of(body: &Body) -> Vec<u8> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < body.length() {
            bytes.extend(body.piece(bytes.len() as u64).bytes);
        }
        bytes
    }

    #[test]
    fn a_stand_in_is_recognised_only_under_its_own_key() {
        for (size, start) in [(8, ""), (20, ""), (64, ""), (70, "header"), (5000, "header")] {
            let bytes = bytes_of(&Body::new("a/key", size, start.as_bytes()));
            assert!(bytes.len() as u64 == size && bytes.starts_with(start.as_bytes()));
            let tail = &bytes[bytes.len().saturating_sub(64)..];
            assert!(is_marked("a/key", size, tail) && !is_marked("a/copy", size, tail));
        }
        assert!(!is_marked("a/key", 0, b""));
        assert!(!is_marked("a/key", 64, &[b' '; 64]));
    }
}
