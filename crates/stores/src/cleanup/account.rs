//! Removes targets, and keeps count of what went and what is left.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use objload_core::{Client, Control, Network, Plan, Progress, report::Ending, run, with_client};

use super::removal::{Fate, Outcome, Removal, Target};
use crate::{Bucket, Error, Store, lock::lock};

const CONCURRENCY: usize = 32;
/// A write that was cut off after its last byte may still be committed. So look again, this much later.
pub(crate) const SETTLE: Duration = Duration::from_millis(500);
/// The keys in one request, where the store deletes in batches.
const BATCH: usize = 10_000;

/// What a cleanup did.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cleaned {
    /// Objects deleted.
    pub objects: u64,
    /// Open uploads aborted.
    pub uploads: u64,
    /// Objects under the prefix that objload did not write, and that were left.
    pub foreign: u64,
    /// Older versions and delete markers deleted, beside the objects.
    pub versions: u64,
    /// The open uploads could not be listed, so some may be left.
    pub uploads_unchecked: bool,
    /// The versions could not be listed, so some may be left.
    pub versions_unchecked: bool,
}

/// One cleanup, and the account of what it removed, left and could not check.
pub(crate) struct Cleanup {
    pub bucket: Arc<Bucket>,
    network: Network,
    control: Control,
    pub batch: usize,
    pub cleaned: Cleaned,
    /// A sentence for each thing that could not be checked.
    pub unchecked: BTreeSet<String>,
    /// What the store would not remove.
    refused: BTreeSet<Target>,
    /// Objects whose deletion only put a delete marker over them.
    pub hidden: u64,
    /// The store's reason for the first of `refused`.
    cause: Option<String>,
}

impl Cleanup {
    pub(crate) fn new(bucket: &Arc<Bucket>, network: &Network, control: &Control) -> Self {
        Self {
            bucket: bucket.clone(),
            network: bucket.network(network),
            control: control.clone(),
            batch: BATCH,
            cleaned: Cleaned::default(),
            unchecked: BTreeSet::new(),
            refused: BTreeSet::new(),
            hidden: 0,
            cause: None,
        }
    }

    /// Runs management requests on the bucket.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        errand: impl AsyncFnOnce(&dyn Store, &mut Client) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let bucket = self.bucket.clone();
        let errand = async move |client: &mut Client| errand(bucket.store(), client).await;
        Ok(with_client(&self.network, &self.control, errand).await?)
    }

    /// Fails if anything is known to be left, and says how much and why.
    pub(crate) fn verdict(&self) -> Result<(), Error> {
        let mut left = Vec::new();
        if let Some(cause) = &self.cause {
            let uploads = self.refused.iter().filter(|it| matches!(it, Target::Upload(_))).count();
            let versions = self.refused.len() - uploads;
            left.push(format!(
                "{versions} objects or versions and {uploads} open uploads are left: {cause}"
            ));
        }
        if self.hidden > 0 {
            left.push(format!(
                "{} objects are left as older versions under delete markers: the bucket is \
                 versioned, and removing them takes the right to list and delete versions",
                self.hidden
            ));
        }
        if left.is_empty() {
            return Ok(());
        }
        let Cleaned { objects, uploads, .. } = self.cleaned;
        Err(Error::BadReply(format!(
            "{objects} objects deleted and {uploads} uploads aborted, but {}",
            left.join("; ")
        )))
    }

    /// Removes `targets`, and says how many went. A refusal of one does not stop the others, but a
    /// store that is failing does, and that is an error.
    pub(crate) async fn remove(&mut self, mut targets: Vec<Target>) -> Result<usize, Error> {
        targets.retain(|target| !self.refused.contains(target));
        if targets.is_empty() {
            return Ok(0);
        }
        if self.bucket.store().batch_delete().is_some() && targets.iter().all(Target::is_plain_key)
        {
            return self.remove_in_batches(targets).await;
        }
        let mut plan = Plan::to_completion(&self.network, CONCURRENCY.min(targets.len()));
        plan.requests = Some(targets.len() as u64);
        plan.give_up = false;
        let removal = Arc::new(Removal {
            bucket: self.bucket.clone(),
            outcome: Mutex::new(Outcome {
                fates: vec![Fate::Left; targets.len()],
                refusal: None,
                breakdown: None,
            }),
            targets,
            control: self.control.clone(),
        });
        let report = run(&plan, removal.clone(), &self.control.for_side_task()).await?;
        let outcome = lock(&removal.outcome);
        for (target, fate) in removal.targets.iter().zip(&outcome.fates) {
            self.count(target, *fate);
        }
        self.cause = outcome.breakdown.clone().or(self.cause.take()).or(outcome.refusal.clone());
        if outcome.breakdown.is_some() {
            self.verdict()?;
        }
        if report.ending != Ending::Finished {
            return Err(objload_core::Error::Cancelled.into());
        }
        Ok(outcome.fates.iter().filter(|fate| matches!(fate, Fate::Removed | Fate::Hidden)).count())
    }

    async fn remove_in_batches(&mut self, targets: Vec<Target>) -> Result<usize, Error> {
        let keys: Vec<String> = targets.iter().map(|target| target.key().into()).collect();
        let batch = self.batch.max(1);
        let control = self.control.clone();
        self.ask(async move |store, client| {
            let Some(deleter) = store.batch_delete() else {
                return Err(Error::invalid(
                    "`Store::batch_delete` must always give the same answer",
                ));
            };
            for (index, chunk) in keys.chunks(batch).enumerate() {
                control.send_progress(Progress::Step {
                    what: "cleaning up".into(),
                    done: (index * batch) as u64,
                    total: Some(keys.len() as u64),
                });
                deleter.delete_batch(client, chunk).await?;
            }
            Ok(())
        })
        .await??;
        for target in &targets {
            self.count(target, Fate::Removed);
        }
        Ok(targets.len())
    }

    fn count(&mut self, target: &Target, fate: Fate) {
        match (fate, target) {
            (Fate::Left, _) => {
                self.refused.insert(target.clone());
            }
            (Fate::Hidden, _) => self.hidden += 1,
            (Fate::Absent, _) | (Fate::Removed, Target::Unconfirmed { .. }) => {}
            (Fate::Removed, Target::Object { .. }) => self.cleaned.objects += 1,
            (Fate::Removed, Target::Version { .. }) => self.cleaned.versions += 1,
            (Fate::Removed, Target::Upload(_)) => self.cleaned.uploads += 1,
        }
    }
}
