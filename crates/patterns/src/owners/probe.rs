//! Asks for the first byte of each key. The owner serves it, and any other worker redirects.

use std::{
    ops::ControlFlow,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use objload_core::{
    Client, Control, Failure, FailureKind, Head, Header, Plan, Progress, Request, Sink, Take, Turn,
    Url, Workload, report::Ending, run,
};
use objload_stores::Bucket;

use super::{OwnerMap, PROXY_MODE, Sighting};
use crate::{Error, Job, Source};

const ATTEMPTS: usize = 3;

impl OwnerMap {
    /// Probes every key of `job`, without following. With `sizes`, each owner is then asked too.
    pub async fn probe(job: &Job, sizes: bool, control: &Control) -> Result<Self, Error> {
        let keys = job.source.len();
        if keys == 0 {
            return Err(Error::invalid("there is no key to find the owner of"));
        }
        let probing = Arc::new(Probing {
            bucket: match &job.source {
                Source::Bucket(dataset) => Some(dataset.bucket(&job.plan.network)?),
                Source::Urls(_) => None,
            },
            source: job.source.clone(),
            first_byte: [Header::new("Range", "bytes=0-0")?],
            sizes,
            answers: (0..keys).map(|_| OnceLock::new()).collect(),
            done: 0.into(),
            redirected: false.into(),
            fatal: OnceLock::new(),
            control: control.clone(),
        });
        let plan = Plan::to_completion(&job.plan.network, job.plan.concurrency.min(keys));
        let report = run(&plan, probing.clone(), &control.aside()).await?;
        if report.ending == Ending::Cancelled {
            return Err(objload_core::Error::Cancelled.into());
        }
        let gave_up =
            report.error_examples.values().next().filter(|_| report.ending == Ending::Unreachable);
        if let Some(cause) = probing.fatal.get().or(gave_up) {
            return Err(Error::Probe(cause.clone()));
        }

        let sightings: Vec<_> =
            probing.answers.iter().map(|answer| answer.get().cloned().flatten()).collect();
        let mut missing = (0..keys).filter(|&key| sightings[key].is_none());
        let mut notes = Vec::new();
        if let Some(first) = missing.next() {
            let (count, first) = (missing.count() + 1, job.source.url(first));
            if count == keys {
                return Err(Error::Probe(format!("no key exists; the first is {first}")));
            }
            notes.push(format!(
                "{count} of {keys} keys do not exist and are left out; the first is {first}"
            ));
        }
        if keys > 1 && report.nodes.len() == 1 && !probing.redirected.load(Relaxed) {
            notes.push(PROXY_MODE.into());
        }
        Self::new(job, sightings, notes, control).await
    }
}

struct Probing {
    source: Source,
    bucket: Option<Arc<Bucket>>,
    first_byte: [Header; 1],
    sizes: bool,
    answers: Vec<OnceLock<Option<Sighting>>>,
    done: AtomicU64,
    redirected: AtomicBool,
    /// A map with holes would give a wrong load, so one key that cannot be probed ends it all.
    fatal: OnceLock<String>,
    control: Control,
}

impl Workload for Probing {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        let Some(answer) = self.answers.get(turn.number as usize) else {
            return ControlFlow::Break(());
        };
        let mut attempt = 1;
        let sighting = loop {
            match self.sight(turn.number as usize, client).await {
                Ok(sighting) => break sighting,
                Err(_) if attempt < ATTEMPTS => attempt += 1,
                Err(failure) => {
                    let _ = self.fatal.set(failure.detail);
                    return ControlFlow::Break(());
                }
            }
        };
        let _ = answer.set(sighting);
        let (done, total) = (self.done.fetch_add(1, Relaxed) + 1, self.answers.len() as u64);
        if done.is_multiple_of(100) || done == total {
            self.control.tell(Progress::Step {
                what: "probing owners".into(),
                done,
                total: Some(total),
            });
        }
        ControlFlow::Continue(())
    }
}

impl Probing {
    async fn sight(&self, key: usize, client: &mut Client) -> Result<Option<Sighting>, Failure> {
        let url = self.source.url(key);
        let mut request = Request::new("probe", "GET", &url);
        (request.headers, request.follow) = (&self.first_byte, false);
        request.dialect = self.bucket.as_ref().map(|bucket| bucket.dialect() as _);
        let mut reply = Reply::default();
        let outcome = client.call(&request, &mut reply).await;
        let bad = |error| Failure::new(FailureKind::BadRedirect, format!("{url}: {error}"));
        let owner: Url = match (outcome.status, reply.location.take()) {
            (_, Some(location)) => url.join(&location).map_err(bad)?,
            (Some(404), _) => return Ok(None),
            // 416 is how an empty object answers.
            (Some(200 | 206 | 416), _) => {
                return Ok(Some((
                    url.with_authority(&client.node_of(&outcome)).map_err(bad)?.with_target("/"),
                    reply.size,
                )));
            }
            _ => {
                return Err(outcome.failure.unwrap_or_else(|| {
                    Failure::new(FailureKind::Io, format!("{url} has no content"))
                }));
            }
        };
        self.redirected.store(true, Relaxed);
        if self.sizes {
            request.follow = true;
            if client.call(&request, &mut reply).await.status == Some(404) {
                return Ok(None);
            }
        }
        Ok(Some((owner.with_target("/"), reply.size)))
    }
}

/// Only the head matters, so a body that is long, or may never end, is not waited for.
#[derive(Default)]
struct Reply {
    location: Option<Vec<u8>>,
    size: Option<u64>,
}

impl Sink for Reply {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        self.location = head.redirect().map(<[u8]>::to_vec);
        self.size = match (head.status(), head.content_range()) {
            (416, _) => Some(0),
            (_, Some(range)) => range.total,
            (200, None) => head.content_length(),
            _ => None,
        };
        let short = head
            .content_length()
            .is_some_and(|length| length <= if head.is_success() { 1 } else { 4096 });
        let is_error = !head.is_success() && self.location.is_none();
        Ok(if short || is_error { Take::Discard } else { Take::Abandon })
    }
}
