//! Removes what objload wrote, and nothing else; only `wipe` takes more.

use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
    time::Duration,
};

use objload_core::{
    Client, Control, FailureKind, Network, Plan, Progress, Share, Turn, Url, Workload,
    report::Ending, run, with_client,
};

use crate::{
    Bucket, Dataset, Error, Keys, Location,
    load::lock,
    names,
    s3::list::{OpenUpload, open_uploads},
};

const CONCURRENCY: usize = 32;
/// A write that was cut off after its last byte may still be committed. So look again, this much later.
const SETTLE: Duration = Duration::from_millis(500);
/// The keys in one request, where the store deletes in batches.
pub(crate) const BATCH: usize = 10_000;
const MAX_PASSES: usize = 10;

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
}

impl Bucket {
    /// Removes the objects and the open uploads of the run that wrote to `run`.
    pub async fn clean_up(
        self: &Arc<Self>,
        run: &Location,
        network: &Network,
        control: &Control,
    ) -> Result<Cleaned, Error> {
        if !names::is_run_prefix(&run.key) {
            return Err(Error::invalid(
                "name the prefix of one run, as it was printed: s3://bucket/prefix/objload-RUN/",
            ));
        }
        sweep(self, &format!("{}/", run.key.trim_end_matches('/')), Share::WHOLE, network, control)
            .await
    }
}

impl Dataset {
    /// Whether [`Dataset::wipe`] destroys the bucket itself.
    #[doc(hidden)]
    pub fn wipe_destroys(&self) -> bool {
        self.access.ais.provider() == "ais"
            && self.location.ais_namespace.as_ref().is_some_and(|it| !it.starts_with('@'))
    }

    /// aisloader's cleanup, whoever wrote the objects. A bucket of AIStore's own is destroyed. From
    /// any other, the dataset's keys and a [`Loader`](crate::Loader)'s writes go, `batch` at a time.
    #[doc(hidden)]
    pub async fn wipe(
        &self,
        batch: usize,
        network: &Network,
        control: &Control,
    ) -> Result<(), Error> {
        let bucket = self.bucket(network)?;
        if self.wipe_destroys() {
            return with_client(network, control, async move |client| bucket.destroy(client).await)
                .await?;
        }
        let keys = self.keys.iter().chain(lock(&self.loader_wrote).iter()).collect();
        delete(&bucket, keys, batch, network, control).await.map(drop)
    }
}

/// Removes what `share` of a run wrote under `prefix`.
pub(crate) async fn sweep(
    bucket: &Arc<Bucket>,
    prefix: &str,
    share: Share,
    network: &Network,
    control: &Control,
) -> Result<Cleaned, Error> {
    let is_ours = |key: &str| {
        key.starts_with(prefix)
            && names::parse(key).is_some_and(|(number, _)| number % share.count() == share.index())
    };
    let mut cleaned = Cleaned::default();
    for pass in 0..MAX_PASSES {
        let (asked, under) = (bucket.clone(), prefix.to_owned());
        let uploads = with_client(network, control, async move |client| {
            if asked.location.is_ais() {
                return Vec::new();
            }
            // MinIO matches only a whole key or none. Stores without multipart refuse both.
            let under = open_uploads(&asked, client, &under).await.unwrap_or_default();
            [under, open_uploads(&asked, client, "").await.unwrap_or_default()].concat()
        });
        let uploads = uploads.await?.into_iter().filter(|upload| is_ours(&upload.key));
        let aborted = abort(bucket, uploads.collect(), network, control).await?;
        let listed = bucket.list(vec![prefix.into()], network, control).await?;
        let deleted = delete(
            bucket,
            listed.iter().filter(|(key, _)| is_ours(key)).collect(),
            BATCH,
            network,
            control,
        )
        .await?;
        cleaned.foreign =
            listed.iter().filter(|(key, _)| names::parse(key).is_none()).count() as u64;
        (cleaned.objects, cleaned.uploads) = (cleaned.objects + deleted, cleaned.uploads + aborted);
        if pass > 0 && deleted + aborted == 0 {
            return Ok(cleaned);
        }
        tokio::time::sleep(SETTLE).await;
    }
    Err(Error::BadReply(format!("objects keep appearing under {prefix}; is the run still going?")))
}

pub(crate) async fn abort(
    bucket: &Arc<Bucket>,
    uploads: std::collections::BTreeSet<OpenUpload>,
    network: &Network,
    control: &Control,
) -> Result<u64, Error> {
    let urls: Vec<_> =
        uploads.iter().map(|it| bucket.root.url(&it.key, &[("uploadId", &it.upload_id)])).collect();
    remove(bucket, urls.len(), move |_, index| urls[index].clone(), network, control).await
}

pub(crate) async fn delete(
    bucket: &Arc<Bucket>,
    keys: Keys,
    batch: usize,
    network: &Network,
    control: &Control,
) -> Result<u64, Error> {
    let count = keys.len();
    if bucket.location.is_ais() {
        let (bucket, told) = (bucket.clone(), control.clone());
        let delete = async move |client: &mut Client| {
            bucket.delete_in_batches(client, &keys, batch, &told).await
        };
        return with_client(network, control, delete).await?.map(|()| count as u64);
    }
    remove(bucket, count, move |bucket, index| bucket.url(keys.get(index).0), network, control)
        .await
}

async fn remove(
    bucket: &Arc<Bucket>,
    count: usize,
    url: impl Fn(&Bucket, usize) -> Url + Send + Sync + 'static,
    network: &Network,
    control: &Control,
) -> Result<u64, Error> {
    if count == 0 {
        return Ok(0);
    }
    let mut plan = Plan::to_completion(network, CONCURRENCY.min(count));
    (plan.requests, plan.give_up) = (Some(count as u64), false);
    let removal = Arc::new(Removal {
        bucket: bucket.clone(),
        url,
        count: count as u64,
        error: OnceLock::new(),
        control: control.clone(),
    });
    match (run(&plan, removal.clone(), &control.aside()).await?.ending, removal.error.get()) {
        (_, Some(error)) => Err(Error::BadReply(error.clone())),
        (Ending::Finished, None) => Ok(count as u64),
        _ => Err(objload_core::Error::Cancelled.into()),
    }
}

struct Removal<F> {
    bucket: Arc<Bucket>,
    url: F,
    count: u64,
    error: OnceLock<String>,
    control: Control,
}

impl<F: Fn(&Bucket, usize) -> Url + Send + Sync + 'static> Workload for Removal<F> {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        if turn.number.is_multiple_of(100) {
            self.control.tell(Progress::Step {
                what: "cleaning up".into(),
                done: turn.number,
                total: Some(self.count),
            });
        }
        match self
            .bucket
            .manage(client, "DELETE", &(self.url)(&self.bucket, turn.number as usize), None)
            .await
        {
            Err(Error::Refused { failure, .. }) if failure.kind == FailureKind::Status(404) => {}
            Err(error) => {
                let _ = self.error.set(error.to_string());
                return ControlFlow::Break(());
            }
            Ok(_) => {}
        }
        ControlFlow::Continue(())
    }
}
