//! Finds the objects that a listing left out. MinIO does not list `a/b` while there is an object
//! `a`, and a cache may list only what it holds.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex, OnceLock},
};

use objload_core::{
    Client, Control, FailureKind, Network, Plan, Progress, Turn, Workload, report::Ending, run,
};

use crate::{
    Bucket, Error, Keys,
    lock::lock,
    store::{MANAGE, call_patiently, signed_request},
};

const CONCURRENCY: usize = 64;

/// Asks about each of `keys`, and returns the places of those that are there, with their sizes.
pub(super) async fn find(
    bucket: &Arc<Bucket>,
    keys: Keys,
    network: &Network,
    control: &Control,
) -> Result<Vec<(usize, u64)>, Error> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let mut plan = Plan::to_completion(&bucket.network(network), CONCURRENCY.min(keys.len()));
    plan.requests = Some(keys.len() as u64);
    plan.give_up = false;
    let inquiry = Arc::new(Inquiry {
        bucket: bucket.clone(),
        keys,
        found: Mutex::default(),
        unanswered: OnceLock::new(),
        control: control.clone(),
    });
    let report = run(&plan, inquiry.clone(), &control.for_side_task()).await?;
    if let Some(cause) = inquiry.unanswered.get() {
        return Err(Error::BadReply(cause.clone()));
    }
    if report.ending != Ending::Finished {
        return Err(objload_core::Error::Cancelled.into());
    }
    Ok(std::mem::take(&mut *lock(&inquiry.found)))
}

/// A workload that asks about one key in each turn.
struct Inquiry {
    bucket: Arc<Bucket>,
    keys: Keys,
    found: Mutex<Vec<(usize, u64)>>,
    unanswered: OnceLock<String>,
    control: Control,
}

impl Workload for Inquiry {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        if turn.number.is_multiple_of(100) {
            self.control.send_progress(Progress::Step {
                what: "checking what is missing".into(),
                done: turn.number,
                total: Some(self.keys.len() as u64),
            });
        }
        let place = turn.number as usize;
        let (key, _) = self.keys.get(place);
        let store = self.bucket.store();
        let url = store.url(key);
        match call_patiently(client, &signed_request(store, MANAGE, "HEAD", &url)).await {
            (reply, None) => {
                let size = reply.header("content-length").and_then(|it| it.parse().ok());
                lock(&self.found).push((place, size.unwrap_or(0)));
            }
            // S3 answers 403 for a missing key if the right to list is limited to a prefix.
            (_, Some(failure)) if matches!(failure.kind, FailureKind::Status(400..429 | 501)) => {}
            (_, Some(failure)) => {
                let name = store.name(key);
                self.unanswered.get_or_init(|| {
                    format!("cannot tell whether {name} is there, so nothing is written: {failure}")
                });
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}
