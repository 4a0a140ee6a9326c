//! How many requests may fail before a run is ended.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// How many of the window's requests may fail. It is written `10` or `0.5%`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorLimit {
    /// So many, over all clients. With 0, the first failure ends the run.
    Count(u64),
    /// This percentage of the requests that have finished.
    Percent(f64),
}

impl ErrorLimit {
    /// Whether `failed` of `finished` requests are too many.
    pub fn is_exceeded(self, failed: u64, finished: u64) -> bool {
        match self {
            Self::Count(most) => failed > most,
            Self::Percent(most) => 100.0 * failed as f64 > most * finished as f64,
        }
    }

    /// Whether a run should end with `failed` of its `begun` requests failed. A share must be too
    /// high beyond chance, or one early failure would end a run that keeps its limit on the whole.
    pub(crate) fn is_surely_exceeded(self, failed: u64, begun: u64) -> bool {
        match self {
            Self::Percent(most) if most > 0.0 => {
                let allowed = most / 100.0 * begun as f64;
                let deviation = (allowed * (1.0 - most / 100.0)).sqrt();
                failed as f64 > allowed + 4.0 * deviation + 3.0
            }
            _ => self.is_exceeded(failed, begun),
        }
    }

    pub(crate) fn is_valid(self) -> bool {
        match self {
            Self::Count(_) => true,
            Self::Percent(most) => (0.0..100.0).contains(&most),
        }
    }
}

impl FromStr for ErrorLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        limit.filter(|limit| limit.is_valid()).ok_or_else(|| {
            Error::invalid("expected a count such as 10, or a share under 100% such as 0.5%")
        })
    }
}

impl fmt::Display for ErrorLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(most) => write!(f, "{most}"),
            Self::Percent(most) => write!(f, "{most}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn limits_are_read_as_they_are_shown() {
        for text in ["0", "10", "0.5%", "0%"] {
            assert_eq!(text.parse::<ErrorLimit>().unwrap().to_string(), text);
        }
        for text in ["", "-1", "0.5", "100%", "-1%", "NaN%", "%"] {
            assert!(text.parse::<ErrorLimit>().is_err(), "{text}");
        }
    }

    #[test]
    fn chance_does_not_end_a_run_that_keeps_its_share() {
        let mut rng = crate::seeded(1, 0);
        let mut ends = |failing: f64| {
            let mut failed = 0;
            (1..=3000).any(|begun| {
                failed += u64::from(rng.random_bool(failing));
                ErrorLimit::Percent(1.0).is_surely_exceeded(failed, begun)
            })
        };
        assert_eq!((0..100).filter(|_| ends(0.008)).count(), 0);
        assert_eq!((0..100).filter(|_| ends(0.03)).count(), 100);
    }
}
