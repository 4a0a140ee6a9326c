//! The keys of the report's `counters`.

/// Connections attempted.
pub const CONNECTIONS: &str = "connections";
/// The most connections that were open at once. A merged report has the sum of each client's
/// most, which is an upper bound for the fleet.
pub const MOST_OPEN: &str = "most_open";
/// The most connections that were opened back to back, because the client was late. A merged
/// report has the sum of each client's longest burst.
pub const LONGEST_BURST: &str = "longest_connect_burst";
/// Requests sent.
pub const REQUESTS: &str = "requests";
/// The bytes of those requests.
pub const REQUEST_BYTES: &str = "request_bytes";
/// The bytes of the heads of whole replies.
pub const HEAD_BYTES: &str = "head_bytes";
/// The bytes of their content.
pub const CONTENT_BYTES: &str = "content_bytes";
/// The bytes after their last chunks.
pub const TRAILER_BYTES: &str = "trailer_bytes";
/// Followed by a digit: whole replies by the class of their status.
pub const REPLIES_OF_CLASS: &str = "replies_of_class.";
/// Followed by a kind of error: connections that ended with it.
pub const BROKEN_BY: &str = "broken_by.";
/// Followed by a number: whole replies in that [`SAMPLE`](super::SAMPLE) of the run.
pub const REPLIES_IN_SAMPLE: &str = "replies_in_sample.";
/// Followed by a number: sessions that succeeded in that sample.
pub const SESSIONS_IN_SAMPLE: &str = "sessions_in_sample.";
/// Followed by a number: sessions that got so many replies.
pub const SESSIONS_OF_LENGTH: &str = "sessions_of_length.";
/// The connections of the sessions that succeeded.
pub const SESSION_CONNECTIONS: &str = "session_connections";
