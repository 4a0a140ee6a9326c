//! S3's side of the wire.

pub(crate) mod credentials;
pub(crate) mod host;
pub(crate) mod list;
pub(crate) mod sign;
pub(crate) mod xml;
