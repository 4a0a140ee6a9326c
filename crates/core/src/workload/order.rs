use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The order in which keys are read.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// In the order of the list, starting over at its end.
    #[default]
    Sequential,
    /// Each key once an epoch, in a new order each time.
    Shuffle,
    /// At random, with every key equally likely.
    Uniform,
    /// At random, the key of rank `k` with weight `1 / k^exponent`.
    Zipf(f64),
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let exponent = text.strip_prefix("zipf:").and_then(|s| s.parse().ok());
        match (text, exponent) {
            ("sequential", _) => Ok(Self::Sequential),
            ("shuffle", _) => Ok(Self::Shuffle),
            ("uniform", _) => Ok(Self::Uniform),
            ("zipf", _) => Ok(Self::Zipf(1.0)),
            (_, Some(exponent @ 0.0..=100.0)) => Ok(Self::Zipf(exponent)),
            _ => {
                Err(Error::invalid("expected sequential, shuffle, uniform, zipf or zipf:EXPONENT"))
            }
        }
    }
}
