//! The turns of a mix that delete.

use std::{collections::HashSet, sync::Arc};

use objload_core::{Client, Failure, FailureKind};

use super::journal::Journal;
use crate::{
    Bucket, DeleteResult, MeasuredDelete,
    bulk::{self, DELETE},
    write::VersionId,
};

#[derive(Debug)]
pub(super) struct Deleter {
    bucket: Arc<Bucket>,
    batch: Option<usize>,
}

impl Deleter {
    pub(super) fn new(bucket: Arc<Bucket>, batch: Option<usize>) -> Self {
        Self { bucket, batch }
    }

    /// How many keys a turn deletes.
    pub(super) fn keys_per_turn(&self) -> usize {
        self.batch.unwrap_or(1)
    }

    /// Deletes `keys`, and tells `journal` which are gone.
    pub(super) async fn delete(
        &self,
        keys: &[&str],
        journal: Option<&Journal>,
        client: &mut Client,
    ) {
        if let Some(store) = self.batch.and(self.bucket.store().measured_delete()) {
            return Box::pin(self.delete_batch(store, keys, journal, client)).await;
        }
        for key in keys {
            self.delete_one(key, journal, client).await;
        }
    }

    async fn delete_one(&self, key: &str, journal: Option<&Journal>, client: &mut Client) {
        let url = self.bucket.store().url(key);
        let mut marker = VersionId::new(self.bucket.store());
        let outcome = client.call(&self.bucket.request(DELETE, "DELETE", &url), &mut marker).await;
        if outcome.failure.is_none() {
            client.count_keys(&outcome, 1);
            if let Some(journal) = journal {
                journal.deleted(key, marker.id);
            }
        }
    }

    /// The request succeeds only if the store confirms every key.
    async fn delete_batch(
        &self,
        store: &dyn MeasuredDelete,
        keys: &[&str],
        journal: Option<&Journal>,
        client: &mut Client,
    ) {
        let read = |body: &[u8]| {
            let DeleteResult { deleted, refusal } = store.read_result(body)?;
            let mut unconfirmed: HashSet<&str> = keys.iter().copied().collect();
            for (key, marker) in deleted {
                // A cleanup deletes what the journal holds, so no other key may get into it.
                if unconfirmed.remove(key.as_str())
                    && let Some(journal) = journal
                {
                    journal.deleted(&key, marker);
                }
            }
            if unconfirmed.is_empty() {
                return Ok((keys.len() as u64, ()));
            }
            let unexplained =
                || Failure::new(FailureKind::MalformedReply, "the reply is incomplete");
            let mut failure = refusal.unwrap_or_else(unexplained);
            failure.detail +=
                &format!(" ({} of {} keys not deleted)", unconfirmed.len(), keys.len());
            Err(failure)
        };
        bulk::call(&self.bucket, client, DELETE, store.delete_request(keys), read).await;
    }
}
