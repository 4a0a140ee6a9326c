//! What AIStore's protocol needs the cluster to know beside its objects.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::objects::BUCKET;

/// A deletion of several objects. It is carried out only when its status is asked for the second
/// time, so that a client which does not wait for it is found out.
pub(crate) struct DeleteJob {
    pub bucket: String,
    pub keys: Vec<String>,
    pub was_polled: bool,
}

/// A remote bucket is called `PROVIDER/NAME` here.
pub(crate) struct Metadata {
    pub properties: BTreeMap<String, Value>,
    /// The type and the value that each object was written with, by bucket and key.
    pub checksums: BTreeMap<(String, String), [Option<String>; 2]>,
    /// A job's id is its index.
    pub jobs: Vec<DeleteJob>,
    pub log: Vec<(String, Value)>,
}

impl Default for Metadata {
    fn default() -> Self {
        let properties =
            [BUCKET, "aws/remote"].map(|name| (name.into(), default_properties())).into();
        Self { properties, checksums: BTreeMap::new(), jobs: Vec::new(), log: Vec::new() }
    }
}

pub(crate) fn default_properties() -> Value {
    json!({ "checksum": { "type": "xxhash2" }, "mirror": { "enabled": false }, "ec": { "enabled": false } })
}
