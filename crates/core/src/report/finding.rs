use serde::{Deserialize, Serialize};

/// A conclusion drawn from a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was found, such as `slow_node`.
    pub kind: String,
    /// The node or client that it is about.
    pub subject: Option<String>,
    /// The symptom.
    pub message: String,
}
