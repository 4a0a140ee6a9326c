//! Byte ranges, as they are asked for and as they are answered.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::decimal::decimal;

/// The part of an object that a request asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByteRange {
    /// The first byte.
    pub offset: u64,
    /// How many bytes; at least 1.
    pub length: u64,
}

impl ByteRange {
    pub(super) fn last(self) -> u64 {
        self.offset.saturating_add(self.length.saturating_sub(1))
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
        let first = decimal(numbers.next()?)?;
        let last = decimal(numbers.next()?)?;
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
