use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Checksum;

/// What only an `ais://` bucket has, but for `create` and `checksum`, which hold for S3 too.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AisOptions {
    /// The backend of a remote bucket, such as `aws`; by default the bucket is the cluster's own.
    pub provider: Option<String>,
    /// A file that holds `{"token": "..."}`; by default where AIStore's own tools look.
    pub token_file: Option<PathBuf>,
    /// The same as [`Access::create_bucket`](crate::Access::create_bucket).
    pub create: bool,
    /// Properties to set on the bucket before the load, as AIStore's API takes them.
    pub properties: Option<serde_json::Value>,
    /// Used if [`Access::checksum`](crate::Access::checksum) is not set.
    pub checksum: Option<Checksum>,
    /// Check each read against the checksum that comes with it.
    pub verify_checksum: bool,
    /// List only those objects of a remote bucket that are in the cluster.
    pub cached: bool,
    /// Have each read look for a newer version in the remote bucket.
    pub latest: bool,
    /// The name of a running transformation that each read goes through.
    pub etl: Option<String>,
}

impl AisOptions {
    pub(crate) fn provider(&self) -> &str {
        self.provider.as_deref().unwrap_or("ais")
    }
}
