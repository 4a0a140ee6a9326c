//! Tells whether two replies are of the same version of an object.

use std::fmt;

use objload_core::Head;

/// Without a strong ETag, the first of these headers that a reply has identifies the version.
const OTHER_VALIDATORS: [&str; 3] = ["ais-checksum-value", "last-modified", "ais-version"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct ObjectVersion {
    pub size: Option<u64>,
    /// Parts may be joined only if they have one of these, and it is the same.
    pub validator: Option<String>,
    /// A weak ETag is not enough to join parts by, but if it changes the object has changed.
    etag: Option<String>,
}

impl ObjectVersion {
    pub(super) fn of(head: &Head) -> Self {
        let etag = head.header("etag");
        let strong_etag = etag.filter(|tag| !tag.starts_with("W/"));
        let non_empty = |name| head.header(name).filter(|value| !value.is_empty());
        let validator = strong_etag.or_else(|| OTHER_VALIDATORS.into_iter().find_map(non_empty));
        Self {
            size: head.content_range().map_or(head.content_length(), |range| range.total),
            validator: validator.map(String::from),
            etag: etag.map(String::from),
        }
    }
}

impl fmt::Display for ObjectVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.etag.as_deref().or(self.validator.as_deref()).unwrap_or("no version");
        write!(f, "{name} of {} bytes", self.size.unwrap_or(0))
    }
}
