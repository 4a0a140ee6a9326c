//! A mix of operations on a bucket, as a workload.

mod multipart;
mod write;
mod written;

use std::{
    collections::BTreeSet,
    ops::ControlFlow::{self, Break, Continue},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU8, AtomicU64, Ordering::Relaxed},
    },
};

use objload_core::{
    ByteRange, Client, Control, Discard, FailureKind, Pick, Picker, Placement, Plan, Report,
    Request, Selection, Share, Turn, Url, Workload, run, seeded,
};
use rand::{Rng, RngExt};

use crate::{
    Bucket, Dataset, Error,
    ais::{self, ChecksumCheck},
    cleanup, payload,
    s3::list::OpenUpload,
    verify::Verify,
};
use written::Written;

/// How many objects with wrong data are named.
const MAX_NAMED: usize = 10;
const UNCHECKED: &str = "reads_without_checksum";
const BEGUN: u8 = 1;
const CONFIRMED: u8 = 2;

impl Dataset {
    /// Runs the mix on a prepared dataset, for `key_share` of each epoch. Open uploads are then
    /// aborted, and with `cleanup` what was written is removed, even if the run was cancelled.
    pub async fn load(
        &self,
        plan: &Plan,
        selection: &Selection,
        placement: Placement,
        key_share: Share,
        control: &Control,
    ) -> Result<Report, Error> {
        let described = self.describe(selection)?;
        let reads_config = self.loader.as_ref().is_some_and(|loader| loader.get_config);
        if self.keys.is_empty()
            && (selection.epochs.is_some() || !self.mix.writes() && !reads_config)
        {
            return Err(Error::Empty(self.location.to_string()));
        }
        let (writes, verify) = (self.mix.writes(), self.mix.verify);
        if writes || verify {
            let _ = tokio::task::spawn_blocking(move || payload::prepare(writes)).await;
        }
        let load = Arc::new(Load {
            bucket: self.bucket(&plan.network)?,
            picker: Picker::new(self.keys.len(), selection, plan.seed, key_share),
            room: self
                .mix
                .total_size
                .map(|total| room_for(plan.share, total, self.mix.size.1).into()),
            named_written: (0..if self.run_prefix().is_none() && writes {
                self.keys.len()
            } else {
                0
            })
                .map(|_| 0.into())
                .collect(),
            dataset: self.clone(),
            selection: selection.clone(),
            seed: plan.seed,
            placement,
            written: Written::default(),
            open_uploads: Mutex::default(),
            loader_begun: Mutex::default(),
            config: reads_config
                .then(|| ais::api(&self.access, "daemon?what=config"))
                .transpose()?,
            wrong: Mutex::default(),
        });
        let mut report = run(plan, load.clone(), control).await?;
        report.plan["workload"] = described;
        // Wrong data is a failure of the run even if it came during the warm-up.
        for detail in std::mem::take(&mut *lock(&load.wrong)) {
            report
                .error_examples
                .entry(FailureKind::WrongData.name().into())
                .or_insert(detail.clone());
            report.notes.push(detail);
        }
        if report.counters.contains_key(UNCHECKED) {
            report.notes.push("some objects came without a checksum, and were not checked".into());
        }
        let doubtful = self
            .keys
            .iter()
            .zip(&load.named_written)
            .filter(|(_, state)| state.load(Relaxed) == BEGUN);
        let doubtful: Vec<_> = doubtful.map(|((key, _), _)| key).take(100).collect();
        if self.mix.cleanup && !doubtful.is_empty() {
            report.notes.push(format!("not deleted, since their writes were never confirmed and they may hold older data: {}", doubtful.join(", ")));
        }
        if writes {
            // Not under the caller's cancellation, which may be why the run ended.
            let mut tidying = Control::default();
            tidying.progress = control.progress.clone();
            match load.tidy(plan, &tidying).await {
                Ok(removed) => {
                    report.counters.extend(removed.map(|count| ("cleaned_up".into(), count)))
                }
                Err(error) => {
                    report.counters.insert("cleanup_failures".into(), 1);
                    report.notes.push(format!("the cleanup failed: {error}"));
                }
            }
        }
        Ok(report)
    }
}

/// Whole objects are dealt out, so that the shares' remainders do not add up to lost ones.
fn room_for(share: Share, total: u64, largest: u64) -> u64 {
    share.of(total / largest) * largest + if share.index() == 0 { total % largest } else { 0 }
}

struct Load {
    bucket: Arc<Bucket>,
    dataset: Dataset,
    selection: Selection,
    seed: u64,
    picker: Picker,
    placement: Placement,
    /// The bytes that may still be written.
    room: Option<AtomicU64>,
    written: Written,
    /// For each key that the user named: `BEGUN` or `CONFIRMED`, as far as its writes have got.
    named_written: Vec<AtomicU8>,
    open_uploads: Mutex<BTreeSet<OpenUpload>>,
    wrong: Mutex<BTreeSet<String>>,
    /// The writes that a loader has begun, and their bytes.
    loader_begun: Mutex<(u64, u64)>,
    /// What is read in place of objects.
    config: Option<Url>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Workload for Load {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        if let Some(url) = &self.config {
            client.call(&self.request("getconfig", "GET", url), &mut Discard).await;
            return Continue(());
        }
        let (mix, rng) = (&self.dataset.mix, &mut seeded(!self.seed, turn.number));
        let draw = rng.random_range(0.0..100.0);
        if (mix.put..mix.put + mix.delete).contains(&draw) {
            if let Some(object) = self.written.take(rng) {
                let url = self.bucket.root.url(&object.key, &[]);
                client.call(&self.bucket.request("delete", "DELETE", &url), &mut Discard).await;
                return Continue(());
            }
        } else if draw >= mix.put {
            let head = draw < mix.put + mix.delete + mix.head || self.selection.method == "HEAD";
            let existing = self.dataset.keys.len();
            let own = mix.writes() && (existing == 0 || self.selection.epochs.is_none());
            if let Some(object) = own.then(|| self.written.pick(existing, rng)).flatten() {
                self.read(head, (&object.key, Some(object.size)), None, rng, client).await;
                return Continue(());
            }
            if existing > 0 {
                let Some(pick) = self.picker.next(turn) else { return Break(()) };
                self.read(head, self.dataset.keys.get(pick.index), Some(pick), rng, client).await;
                return Continue(());
            }
        }
        // Also the turn of a read or a delete that has no object yet.
        self.write(turn, rng, client).await
    }

    fn turns(&self) -> Option<u64> {
        self.picker.picks().filter(|_| !self.dataset.mix.writes() || !self.dataset.mix.reads())
    }

    fn origins(&self) -> Vec<Url> {
        [&self.bucket.root.0].into_iter().chain(&self.placement.workers).cloned().collect()
    }
}

impl Load {
    fn request<'a>(&'a self, operation: &'a str, method: &'a str, url: &'a Url) -> Request<'a> {
        let mut request = self.bucket.request(operation, method, url);
        request.trace = self.dataset.loader.as_ref().is_some_and(|loader| loader.trace);
        request
    }

    async fn read(
        &self,
        head: bool,
        (key, size): (&str, Option<u64>),
        pick: Option<Pick>,
        rng: &mut impl Rng,
        client: &mut Client,
    ) {
        let url = self.bucket.url(key);
        let mut request = if head {
            self.request("head", "HEAD", &url)
        } else {
            self.request("get", "GET", &url)
        };
        request.epoch = pick.and_then(|pick| pick.epoch);
        request.via = pick.and_then(|pick| self.placement.worker(pick.index));
        request.range = match (self.selection.range, size) {
            _ if head => None,
            (_, Some(0)) => None,
            (Some(ByteRange { length, .. }), Some(size)) if self.selection.random_offset => {
                Some(ByteRange {
                    offset: rng.random_range(0..(size / length).max(1)) * length,
                    length,
                })
            }
            (range, _) => range,
        };
        let outcome = if !head && self.dataset.mix.verify {
            client.call(&request, &mut Verify::new(key, size)).await
        } else if !head && self.dataset.access.ais.verify_checksum {
            let mut check = Box::<ChecksumCheck>::default();
            let outcome = client.call(&request, &mut *check).await;
            if check.unchecked {
                client.count(UNCHECKED, 1);
            }
            outcome
        } else {
            client.call(&request, &mut Discard).await
        };
        if let Some(failure) = outcome.failure
            && failure.kind == FailureKind::WrongData
            && lock(&self.wrong).len() < MAX_NAMED
        {
            lock(&self.wrong).insert(failure.detail);
        }
    }

    /// Aborts open uploads; with `cleanup`, also removes what was written and says how much.
    async fn tidy(&self, plan: &Plan, control: &Control) -> Result<Option<u64>, Error> {
        let uploads = std::mem::take(&mut *lock(&self.open_uploads));
        cleanup::abort(&self.bucket, uploads, &plan.network, control).await?;
        if !self.dataset.mix.cleanup {
            return Ok(None);
        }
        Ok(Some(match self.dataset.run_prefix() {
            Some(prefix) => {
                cleanup::sweep(&self.bucket, prefix, plan.share, &plan.network, control)
                    .await?
                    .objects
            }
            None => {
                let written = self
                    .dataset
                    .keys
                    .iter()
                    .zip(&self.named_written)
                    .filter(|(_, state)| state.load(Relaxed) == CONFIRMED);
                cleanup::delete(
                    &self.bucket,
                    written.map(|(key, _)| key).collect(),
                    cleanup::BATCH,
                    &plan.network,
                    control,
                )
                .await?
            }
        }))
    }
}
