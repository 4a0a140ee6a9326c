use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Head, decimal};
use crate::{Failure, FailureKind};

/// The part of an object that a request asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByteRange {
    /// The first byte.
    pub offset: u64,
    /// How many bytes; at least 1.
    pub length: u64,
}

impl ByteRange {
    fn last(self) -> u64 {
        self.offset.saturating_add(self.length.saturating_sub(1))
    }

    /// Checks that a 2xx reply holds this range, or as much of it as the object has.
    /// A 200 passes if it has the right `Content-Range`, as from older AIStore.
    pub(crate) fn check(self, head: &Head) -> Result<(), Failure> {
        let Some(got) = head.content_range() else {
            let kind = match head.status() {
                200 if self.offset == 0 && head.content_length() == Some(0) => return Ok(()),
                206 => FailureKind::WrongRange,
                _ => FailureKind::RangeIgnored,
            };
            let detail =
                format!("asked for bytes {self}, got {} with no Content-Range", head.status());
            return Err(Failure::new(kind, detail));
        };
        let cut_by_the_end = got.last < self.last() && got.total == Some(got.last + 1);
        if got.first == self.offset && (got.last == self.last() || cut_by_the_end) {
            return Ok(());
        }
        let detail = format!("asked for bytes {self}, got {}-{}", got.first, got.last);
        Err(Failure::new(FailureKind::WrongRange, detail))
    }
}

impl fmt::Display for ByteRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.offset, self.last())
    }
}

/// The part of an object that a reply says it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContentRange {
    /// The first byte.
    pub first: u64,
    /// The last byte.
    pub last: u64,
    /// The size of the whole object, if the server knows it.
    pub total: Option<u64>,
}

impl ContentRange {
    pub(crate) fn parse(value: &[u8]) -> Option<Self> {
        let mut numbers = value.strip_prefix(b"bytes ")?.splitn(3, |b| b"-/".contains(b));
        let (first, last) = (decimal(numbers.next()?)?, decimal(numbers.next()?)?);
        let total = match numbers.next()? {
            b"*" => None,
            total => Some(decimal(total)?),
        };
        (first <= last && last < total.unwrap_or(u64::MAX)).then_some(Self { first, last, total })
    }

    /// How many bytes that is.
    pub fn length(self) -> u64 {
        self.last - self.first + 1
    }
}
