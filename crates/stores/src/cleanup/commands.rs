//! The removals that a caller can ask of a bucket.

use std::sync::Arc;

use objload_core::{Control, Network, Progress, Share};

use super::{
    account::{Cleaned, Cleanup},
    removal::Target,
};
use crate::{Bucket, Error, Location, names};

impl Bucket {
    /// Removes the objects, their versions and the open uploads of the run that wrote to `run`.
    /// Keys that objload did not make up are spared. What cannot be checked is sent as a notice.
    ///
    /// # Errors
    ///
    /// If `run` is not the prefix of a run, it cannot be listed, or anything is known to be left.
    pub async fn clean_up(
        self: &Arc<Self>,
        run: &Location,
        network: &Network,
        control: &Control,
    ) -> Result<Cleaned, Error> {
        self.clean_up_prefix(&run.key, network, control).await
    }

    /// Like [`clean_up`](Self::clean_up), for a prefix within this bucket, in any kind of store.
    ///
    /// # Errors
    ///
    /// Those of [`clean_up`](Self::clean_up).
    pub async fn clean_up_prefix(
        self: &Arc<Self>,
        run_prefix: &str,
        network: &Network,
        control: &Control,
    ) -> Result<Cleaned, Error> {
        if !names::is_run_prefix(run_prefix) {
            return Err(Error::invalid(
                "name the prefix of one run, as it was printed: s3://bucket/prefix/objload-RUN/",
            ));
        }
        let prefix = format!("{}/", run_prefix.trim_end_matches('/'));
        let mut cleanup = Cleanup::new(self, network, control);
        let outcome = cleanup.remove_run(&prefix, Share::WHOLE, true).await;
        for sentence in &cleanup.unchecked {
            control.send_progress(Progress::Notice(sentence.clone()));
        }
        outcome?;
        cleanup.verdict()?;
        Ok(cleanup.cleaned)
    }

    /// Deletes exactly `keys`, whoever wrote them. A store that deletes in batches is sent
    /// `batch_size` of them at a time. A key that holds nothing is no error.
    ///
    /// # Errors
    ///
    /// If a key is empty, or any object is known to be left, even as an older version.
    pub async fn delete(
        self: &Arc<Self>,
        keys: impl IntoIterator<Item = impl Into<String>>,
        batch_size: usize,
        network: &Network,
        control: &Control,
    ) -> Result<Cleaned, Error> {
        let targets: Vec<_> =
            keys.into_iter().map(|key| Target::Object { key: key.into(), version: None }).collect();
        // The URL of an empty key is that of the bucket itself.
        if targets.iter().any(|target| target.key().is_empty()) {
            return Err(Error::invalid("an empty key names no object to delete"));
        }
        let mut cleanup = Cleanup::new(self, network, control);
        cleanup.batch = batch_size;
        cleanup.remove(targets).await?;
        cleanup.verdict()?;
        Ok(cleanup.cleaned)
    }
}
