//! Checks a body against the content that its key must have, and says what kind of wrong it is.

use objload_core::{Failure, FailureKind, Head, Sink, Take};

use crate::payload::Content;

const SAMPLE: usize = 32;

pub(crate) struct Verify {
    content: Content,
    offset: u64,
    /// The size of the object, if it is known.
    size: Option<u64>,
    whole: bool,
    /// From the first wrong byte on. The bytes after it tell a flip from a shift.
    wrong: Vec<u8>,
}

impl Verify {
    pub(crate) fn new(key: &str, size: Option<u64>) -> Self {
        let size = crate::names::parse(key).map(|(_, written)| written).or(size);
        Self { content: Content::of(key), offset: 0, size, whole: true, wrong: Vec::new() }
    }

    fn diagnosis(&self) -> Failure {
        let (at, got) = (self.offset, &self.wrong[..]);
        let expected = (at..).map(|offset| self.content.at(offset, 1).0[0]);
        let flipped: u32 = got.iter().zip(expected).map(|(a, b)| (a ^ b).count_ones()).sum();
        let from_the_start: Vec<_> = (0..at.min(8))
            .map(|offset| self.content.at(offset, 1).0[0])
            .chain(got.iter().copied())
            .collect();
        let located = || {
            got.get(got.len().saturating_sub(16)..).filter(|tail| tail.len() >= 8).and_then(
                |tail| self.content.locate(tail, at)?.checked_sub((got.len() - tail.len()) as u64),
            )
        };
        let what = if flipped == 1 {
            "a bit is flipped".into()
        } else if flipped <= 8 && got.len() >= 8 {
            format!("{flipped} bits are flipped")
        } else if at < 8 && Content::is_a_start(&from_the_start) {
            "it is the content of another key".into()
        } else {
            match located() {
                Some(origin) if self.size.is_none_or(|size| origin < size) => {
                    format!("the bytes are shifted: they match offset {origin}")
                }
                Some(_) => "it is the content of another key".into(),
                None => "it is damaged, or objload did not write this object".to_owned(),
            }
        };
        Failure::new(FailureKind::WrongData, format!("wrong at offset {at}: {what}"))
    }
}

impl Sink for Verify {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        if let Some(range) = head.content_range() {
            (self.offset, self.size, self.whole) = (range.first, range.total.or(self.size), false);
        }
        Ok(if head.is_success() { Take::Deliver } else { Take::Discard })
    }

    fn body(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() && self.wrong.is_empty() {
            let (expected, _) = self.content.at(self.offset, bytes.len() as u64);
            let right = match bytes.starts_with(expected) {
                true => expected.len(),
                false => bytes.iter().zip(expected).take_while(|(a, b)| a == b).count(),
            };
            (self.offset, bytes) = (self.offset + right as u64, &bytes[right..]);
            if right < expected.len() {
                break;
            }
        }
        self.wrong.extend(bytes.iter().take(SAMPLE - self.wrong.len()));
        if self.wrong.len() == SAMPLE { Err(self.diagnosis()) } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), Failure> {
        match self.size {
            _ if !self.wrong.is_empty() => Err(self.diagnosis()),
            Some(size) if self.whole && size != self.offset => Err(Failure::new(
                FailureKind::WrongData,
                format!("it has {} bytes, and should have {size}", self.offset),
            )),
            _ => Ok(()),
        }
    }
}
