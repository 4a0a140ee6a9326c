//! The keys of the report's `timings_ms`.

/// How long each connection lasted that got a reply.
pub const CONNECTION: &str = "connection";
/// From sending a request to the first byte of its reply, whatever the status.
pub const RESPONSE: &str = "response";
/// From the first byte of a reply to its last.
pub const TRANSFER: &str = "transfer";
/// How long each session lasted that succeeded.
pub const SESSION: &str = "session";
/// How long each session lasted that failed.
pub const FAILED_SESSION: &str = "failed session";
