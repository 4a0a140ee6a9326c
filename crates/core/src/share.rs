use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// One client's part of the work. Part `I` of `N` has the turns numbered `I`, `I + N`, `I + 2N`
/// and so on.
///
/// ```
/// let share: objload_core::Share = "1/4".parse()?;
/// assert_eq!(share.of(10), 3);
/// assert_eq!([0, 1, 2].map(|nth| share.number(nth)), [1, 5, 9]);
/// # Ok::<(), objload_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(u64, u64)", into = "(u64, u64)")]
pub struct Share {
    index: u64,
    count: u64,
}

impl Share {
    /// All of the work.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Part `index`, from 0, of `count`.
    pub fn new(index: u64, count: u64) -> Result<Self, Error> {
        if index >= count || count > 100_000 {
            return Err(Error::invalid(
                "a rank is I/N, with I from 0 to N-1 and N at most 100,000",
            ));
        }
        Ok(Self { index, count })
    }

    /// Which part this is, from 0.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// How many of `total` turns are this part's.
    pub fn of(self, total: u64) -> u64 {
        total.saturating_sub(self.index).div_ceil(self.count)
    }

    /// The number, among all parts, of this part's `nth` turn.
    pub fn number(self, nth: u64) -> u64 {
        nth * self.count + self.index
    }
}

impl TryFrom<(u64, u64)> for Share {
    type Error = Error;

    fn try_from((index, count): (u64, u64)) -> Result<Self, Error> {
        Self::new(index, count)
    }
}

impl From<Share> for (u64, u64) {
    fn from(share: Share) -> Self {
        (share.index, share.count)
    }
}

impl FromStr for Share {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        parts.ok_or_else(|| Error::invalid("expected I/N, such as 0/4"))?.try_into()
    }
}
