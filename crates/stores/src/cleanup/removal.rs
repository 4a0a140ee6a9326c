//! Deletes objects, versions and uploads, and keeps count of what became of each.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use objload_core::{Client, Control, Progress, Turn, Workload};

use crate::{Bucket, Deletion, Error, OpenUpload, lock::lock, manage};

/// Something to remove.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// What a key holds now. With its version it goes for good, in a versioned bucket too.
    Object {
        key: String,
        version: Option<String>,
    },
    /// An older version, or a delete marker.
    Version {
        key: String,
        version: String,
    },
    /// A key whose write was never confirmed, and that may hold nothing.
    Unconfirmed {
        key: String,
    },
    Upload(OpenUpload),
}

impl Target {
    pub(super) fn key(&self) -> &str {
        match self {
            Self::Object { key, .. } | Self::Version { key, .. } | Self::Unconfirmed { key } => key,
            Self::Upload(upload) => &upload.key,
        }
    }

    /// Whether the key alone says what to remove.
    pub(super) fn is_plain_key(&self) -> bool {
        matches!(self, Self::Object { version: None, .. } | Self::Unconfirmed { .. })
    }

    fn version(&self) -> Option<&str> {
        match self {
            Self::Object { version, .. } => version.as_deref(),
            Self::Version { version, .. } => Some(version),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Left,
    Removed,
    Absent,
    /// The store put a delete marker over it.
    Hidden,
}

/// A workload that deletes one target in each turn.
pub(super) struct Removal {
    pub bucket: Arc<Bucket>,
    pub targets: Vec<Target>,
    pub outcome: Mutex<Outcome>,
    pub control: Control,
}

pub(super) struct Outcome {
    /// One for each target.
    pub fates: Vec<Fate>,
    /// The store's reason for the first target that it refused, such as an object lock.
    pub refusal: Option<String>,
    /// Why the removal was given up.
    pub breakdown: Option<String>,
}

impl Removal {
    async fn delete(&self, target: &Target, client: &mut Client) -> Result<Fate, Error> {
        let store = self.bucket.store();
        if let Target::Upload(upload) = target {
            let Some(multipart) = store.multipart() else { return Ok(Fate::Absent) };
            manage(store, client, "DELETE", &multipart.upload_url(upload), None).await?;
            return Ok(Fate::Removed);
        }
        Ok(match store.delete(client, target.key(), target.version()).await? {
            Deletion::Removed => Fate::Removed,
            Deletion::Hidden => Fate::Hidden,
        })
    }
}

impl Workload for Removal {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        if turn.number.is_multiple_of(100) {
            self.control.send_progress(Progress::Step {
                what: "cleaning up".into(),
                done: turn.number,
                total: Some(self.targets.len() as u64),
            });
        }
        let index = turn.number as usize;
        let target = &self.targets[index];
        let fate = self.delete(target, client).await;
        let mut outcome = lock(&self.outcome);
        let error = match fate {
            Ok(fate) => {
                outcome.fates[index] = fate;
                return ControlFlow::Continue(());
            }
            Err(error) => error,
        };
        match error.status() {
            Some(404) => outcome.fates[index] = Fate::Absent,
            Some(400..429) => {
                outcome.refusal.get_or_insert_with(|| error.cause());
            }
            _ => {
                outcome.breakdown.get_or_insert_with(|| error.cause());
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}
