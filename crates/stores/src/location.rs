use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// `s3://bucket/key`. The key, or prefix, is taken as written: nothing in it is decoded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The bucket.
    pub bucket: String,
    /// A key, or a prefix of keys.
    pub key: String,
}

impl Location {
    /// Whether `text` is meant as a location, and not as a URL.
    pub fn is_meant_by(text: &str) -> bool {
        text.starts_with("s3://")
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let rest = text
            .strip_prefix("s3://")
            .ok_or_else(|| Error::invalid("expected s3://bucket/prefix"))?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty()
            || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        {
            return Err(Error::invalid(
                "a bucket's name is letters, digits and -._; a host goes into --endpoint",
            ));
        }
        if key.len() > 1024 {
            return Err(Error::invalid("a key may be 1,024 bytes long at most"));
        }
        Ok(Self { bucket: bucket.into(), key: key.into() })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.key)
    }
}
