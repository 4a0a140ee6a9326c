//! Builds the URLs of a bucket's objects.

use objload_core::Url;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// What is encoded in a query's values, for sending and for signing alike.
pub(crate) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
pub(crate) const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// The URL of a bucket's objects, with the query that each of them needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Root(pub Url);

impl Root {
    /// The URL of `key`, or of the bucket if that is empty.
    pub(crate) fn url(&self, key: &str, query: &[(&str, &str)]) -> Url {
        let mut target = self.0.path().trim_end_matches('/').to_owned();
        if !key.is_empty() {
            target.push('/');
            target.extend(utf8_percent_encode(key, RESERVED_IN_PATH));
        }
        let fixed = self.0.query();
        if !fixed.is_empty() {
            target.extend(["?", fixed]);
        }
        for (index, (name, value)) in query.iter().enumerate() {
            target.extend([if index == 0 && fixed.is_empty() { "?" } else { "&" }, name, "="]);
            target.extend(utf8_percent_encode(value, RESERVED));
        }
        self.0.with_target(&target)
    }
}
