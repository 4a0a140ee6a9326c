//! Finds the stand-ins in a folder by their last bytes, and removes them.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex, OnceLock},
};

use objload_core::{
    ByteRange, Client, Control, Failure, FailureKind, Network, Plan, Progress, Turn, Workload,
    report::Ending, run,
};

use super::content::{MARK_LENGTH, MIN_RECOGNISED, is_marked};
use crate::{
    Bucket, Cleaned, Error, Keys,
    cleanup::{Cleanup, Target},
    lock::lock,
    names,
    store::{MANAGE, call_patiently, signed_request},
};

const CONCURRENCY: usize = 32;
/// So many objects are examined and removed at a time, which bounds the memory.
const PORTION: usize = 100_000;
const MAX_PASSES: usize = 32;

impl Bucket {
    /// Removes what [`fill`](Self::fill) wrote in the folder `prefix`, and nothing else. It reads
    /// the last 64 bytes of each object there to tell. One of under 8 bytes is always left.
    ///
    /// # Errors
    ///
    /// If the folder cannot be listed or read, it holds no stand-in, or a stand-in is
    /// known to be left.
    pub async fn remove_stand_ins(
        self: &Arc<Self>,
        prefix: &str,
        network: &Network,
        control: &Control,
    ) -> Result<Cleaned, Error> {
        let folder = names::folder(prefix);
        self.remove_any_stand_ins(&folder, network, control).await?.ok_or_else(|| {
            Error::invalid(format!(
                "{} holds nothing that `Objects::fill` wrote; to remove what a load wrote, name \
                 the prefix of one run, as it was printed: s3://bucket/prefix/objload-RUN/",
                self.store().name(&folder)
            ))
        })
    }

    /// Like [`clean_up_prefix`](Self::clean_up_prefix), but it also removes the stand-ins under
    /// the run's prefix, where a suite keeps them.
    ///
    /// # Errors
    ///
    /// Those of `clean_up_prefix`, and if an object there cannot be read.
    pub async fn clean_up_all(
        self: &Arc<Self>,
        run_prefix: &str,
        network: &Network,
        control: &Control,
    ) -> Result<Cleaned, Error> {
        let mut cleaned = self.clean_up_prefix(run_prefix, network, control).await?;
        let folder = names::folder(run_prefix);
        if cleaned.foreign > 0
            && let Some(stand_ins) = self.remove_any_stand_ins(&folder, network, control).await?
        {
            cleaned.objects += stand_ins.objects;
            cleaned.foreign = stand_ins.foreign;
        }
        Ok(cleaned)
    }

    /// Returns `None` if `folder` holds no stand-in.
    async fn remove_any_stand_ins(
        self: &Arc<Self>,
        folder: &str,
        network: &Network,
        control: &Control,
    ) -> Result<Option<Cleaned>, Error> {
        let mut cleanup = Cleanup::new(self, network, control);
        let mut keys = Arc::new(self.list(&[folder], network, control).await?);
        let mut has_found_any = false;
        // MinIO lists `a/b` only once `a` is gone, so a removal may bring more keys to light.
        for _ in 0..MAX_PASSES {
            let stand_ins = self.remove_among(&keys, &mut cleanup, network, control).await?;
            cleanup.verdict()?;
            cleanup.cleaned.foreign = (keys.len() - stand_ins) as u64;
            has_found_any |= stand_ins > 0;
            if stand_ins > 0 {
                keys = Arc::new(self.list(&[folder], network, control).await?);
            }
            if keys.len() as u64 == cleanup.cleaned.foreign {
                return Ok(has_found_any.then_some(cleanup.cleaned));
            }
        }
        Err(Error::BadReply(format!(
            "stand-ins keep appearing in {}; is a fill still going?",
            self.store().name(folder)
        )))
    }

    /// Removes those of `keys` that are stand-ins, and says how many they were.
    async fn remove_among(
        self: &Arc<Self>,
        keys: &Arc<Keys>,
        cleanup: &mut Cleanup,
        network: &Network,
        control: &Control,
    ) -> Result<usize, Error> {
        let mut stand_ins = 0;
        for first in (0..keys.len()).step_by(PORTION) {
            let search = Search {
                bucket: self.clone(),
                keys: keys.clone(),
                first,
                found: Mutex::default(),
                unreadable: OnceLock::new(),
                control: control.clone(),
            };
            let found = search.run(network).await?;
            stand_ins += found.len();
            cleanup.remove(found).await?;
        }
        Ok(stand_ins)
    }
}

/// A workload that examines one object of a portion in each turn.
struct Search {
    bucket: Arc<Bucket>,
    keys: Arc<Keys>,
    first: usize,
    found: Mutex<Vec<Target>>,
    unreadable: OnceLock<String>,
    control: Control,
}

impl Search {
    async fn run(self, network: &Network) -> Result<Vec<Target>, Error> {
        let count = PORTION.min(self.keys.len() - self.first);
        let mut plan = Plan::to_completion(&self.bucket.network(network), CONCURRENCY.min(count));
        plan.requests = Some(count as u64);
        plan.give_up = false;
        let search = Arc::new(self);
        let report = run(&plan, search.clone(), &search.control.for_side_task()).await?;
        if let Some(cause) = search.unreadable.get() {
            return Err(Error::BadReply(cause.clone()));
        }
        if report.ending != Ending::Finished {
            return Err(objload_core::Error::Cancelled.into());
        }
        Ok(std::mem::take(&mut *lock(&search.found)))
    }

    /// What to remove, if the object is a stand-in.
    async fn examine(
        &self,
        client: &mut Client,
        key: &str,
        size: u64,
    ) -> Result<Option<Target>, Failure> {
        if size < MIN_RECOGNISED || names::parse(key).is_some() {
            return Ok(None);
        }
        let store = self.bucket.store();
        let url = store.url(key);
        let mut request = signed_request(store, MANAGE, "GET", &url);
        let length = size.min(MARK_LENGTH);
        request.range = Some(ByteRange { offset: size - length, length });
        let (reply, failure) = call_patiently(client, &request).await;
        match failure {
            None => {}
            // It has gone or changed since it was listed, or it is somebody else's.
            Some(failure) if is_not_ours(&failure) => return Ok(None),
            Some(failure) => return Err(failure),
        }
        let version = store.version_header().and_then(|name| reply.header(name));
        let version = version.filter(|id| !["", "null"].contains(id)).map(String::from);
        Ok(is_marked(key, size, &reply.body).then(|| Target::Object { key: key.into(), version }))
    }
}

fn is_not_ours(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Status(403 | 404 | 416))
}

impl Workload for Search {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        let index = self.first + turn.number as usize;
        if index.is_multiple_of(100) {
            self.control.send_progress(Progress::Step {
                what: "looking for stand-ins".into(),
                done: index as u64,
                total: Some(self.keys.len() as u64),
            });
        }
        let (key, size) = self.keys.get(index);
        match self.examine(client, key, size.unwrap_or(0)).await {
            Ok(target) => lock(&self.found).extend(target),
            Err(failure) => {
                let name = self.bucket.store().name(key);
                self.unreadable
                    .get_or_init(|| format!("cannot tell whether {name} is a stand-in: {failure}"));
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}
