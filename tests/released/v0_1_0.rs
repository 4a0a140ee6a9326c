//! A program written against 0.1.0. This file implements its traits and runs its main entry
//! points. The modules name every documented item; they were generated from the release's rustdoc
//! JSON, and only have to compile.

/// Compiles only if the type has all of these traits.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {
        const _: fn() = || {
            fn check<T: $($bounds)+>() {}
            check::<$type>();
        };
    };
}

#[allow(dead_code, clippy::all)]
mod core_items;
#[allow(dead_code, clippy::all)]
mod patterns_items;
#[allow(dead_code, clippy::all)]
mod report_items;
#[allow(dead_code, clippy::all)]
mod sim_items;
#[allow(dead_code, clippy::all)]
mod stores_items;

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use objload_core::{
    Client, Control, Dialect, Failure, Head, Hop, Outcome, Piece, Placement, Plan, Report, Request,
    Selection, Sink, Take, Turn, Upload, Url, UrlReads, Workload, report::SweepBy, run,
};
use objload_patterns::{
    Cat, Job, OwnerMap, Source, Sweep, merge,
    sessions::{Sessions, Shape, Tap, counter},
};
use objload_sim::{Cluster, Config};
use objload_stores::{Access, Dataset};
use tokio::io::AsyncReadExt;

const SIZE: u64 = 10_000;

/// Compiles only if the future can be spawned on another thread.
fn sendable<F: Future + Send>(future: F) -> F {
    future
}

/// Compiles only if the value has the type that the caller names.
fn typed<T>(value: T) -> T {
    value
}

async fn start_cluster() -> (Cluster, Vec<Url>) {
    let mut config = Config::default();
    config.size = SIZE;
    let cluster = Cluster::start(config).await.unwrap();
    let urls = cluster.urls().iter().map(|url| url.parse().unwrap()).collect();
    (cluster, urls)
}

fn plan_of(requests: u64) -> Plan {
    let mut plan = Plan::default();
    plan.requests = Some(requests);
    plan.concurrency = 2;
    plan
}

#[derive(Default)]
struct Counter {
    bytes: u64,
    ended: bool,
}

impl Sink for Counter {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        use objload_core::Take::*;
        Ok(if head.is_success() { Deliver } else { Discard })
    }

    fn body(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.bytes += bytes.len() as u64;
        Ok(())
    }

    fn end(&mut self) -> Result<(), Failure> {
        self.ended = true;
        Ok(())
    }

    fn poll_ready(&mut self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

struct Zeros;

impl Upload for Zeros {
    fn length(&self) -> u64 {
        100
    }

    fn piece(&self, _offset: u64) -> Piece<'_> {
        Piece { bytes: &[0], file: None }
    }
}

struct Bearer;

impl Dialect for Bearer {
    fn authorize(&self, hop: &Hop, header: &mut dyn FnMut(&str, &str)) {
        header("X-Signed-Host", hop.host);
    }

    fn explain(&self, _body: &[u8]) -> Option<(Option<String>, String)> {
        None
    }

    fn hint(&self, head: &Head) -> Option<String> {
        head.header("server").map(String::from)
    }
}

struct WriteThenRead(Url);

impl Workload for WriteThenRead {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        let url = self.0.with_target(&format!("/data/written-{}", turn.number));
        let mut put = Request::new("put", "PUT", &url);
        put.body = Some(&Zeros);
        put.dialect = Some(&Bearer);
        client.call(&put, &mut objload_core::Discard).await;
        let mut counter = Counter::default();
        client.call(&Request::new("get", "GET", &self.0), &mut counter).await;
        if counter.ended {
            client.count("delivered", counter.bytes);
        }
        client.time("nap", Duration::from_millis(1));
        ControlFlow::Continue(())
    }

    fn describe(&self) -> serde_json::Value {
        "write then read".into()
    }

    fn turns(&self) -> Option<u64> {
        None
    }

    fn origins(&self) -> Vec<Url> {
        vec![self.0.clone()]
    }
}

/// The traits with only the methods that 0.1.0 required.
#[allow(dead_code)]
struct Minimal;

impl Workload for Minimal {
    async fn perform(&self, _: Turn, _: &mut Client) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

impl Sink for Minimal {
    fn head(&mut self, _: &Head) -> Result<Take, Failure> {
        Ok(Take::Abandon)
    }
}

impl Dialect for Minimal {
    fn authorize(&self, _: &Hop, _: &mut dyn FnMut(&str, &str)) {}

    fn explain(&self, _: &[u8]) -> Option<(Option<String>, String)> {
        None
    }
}

struct Replies(Arc<Mutex<Vec<usize>>>);

impl Tap for Replies {
    fn request(&self, _number: u64, _head: &[u8], _body: &[u8]) {}

    fn reply(&self, _number: u64, _head: &[u8], body: &[u8], _outcome: &Outcome) {
        self.0.lock().unwrap().push(body.len());
    }
}

#[tokio::test]
async fn urls_are_read_and_the_report_is_judged_shown_and_saved() {
    let (_cluster, urls) = start_cluster().await;
    let plan = plan_of(20);
    let reads = UrlReads::new(urls, &Selection::default(), plan.seed, plan.share).unwrap();
    let mut report = run(&plan, reads.into(), &Control::default()).await.unwrap();
    assert_eq!(report.total.bytes.ok, 20 * SIZE);

    objload_report::conclude(&mut report, &["errors<0.1%".parse().unwrap()]);
    assert!(report.requirements[0].met);
    assert_eq!(objload_report::failure(&report), None);
    assert!(objload_report::text(&report).contains(&report.nodes[0].address));
    assert!(objload_report::html(&report).contains(&report.nodes[0].address));
    let opened = Report::from_json(report.to_json().as_bytes()).unwrap();
    assert_eq!(opened.total.requests.ok, 20);
}

#[tokio::test]
async fn an_outside_workload_runs_with_its_own_sink_upload_and_dialect() {
    let (_cluster, urls) = start_cluster().await;
    let workload = Arc::new(WriteThenRead(urls[0].clone()));
    let report = run(&plan_of(5), workload, &Control::default()).await.unwrap();
    assert_eq!(report.total.requests.ok, 10);
    assert_eq!(report.total.bytes.ok, 5 * (100 + SIZE));
    assert_eq!(report.counters["delivered"], 5 * SIZE);
    assert_eq!(report.timings_ms["nap"].count(), 5);
}

#[tokio::test]
async fn a_job_is_narrowed_swept_and_merged() {
    let (cluster, urls) = start_cluster().await;
    let control = Control::default();
    let job = Job::new(plan_of(20), Source::Urls(urls.into()));
    let owners = OwnerMap::probe(&job, false, &control).await.unwrap();
    let worker = cluster.addresses()[2].to_string();
    let single = job.single(&owners, &worker, &control).await.unwrap();
    let first = single.run(&control).await.unwrap();
    assert_eq!((first.nodes.len(), first.total.redirects), (1, 0));

    let second = job.run_on(None, &control).await;
    let merged = merge([Ok(first), second]).unwrap().unwrap();
    assert_eq!(merged.total.requests.ok, 40);

    let sweep = Sweep::new(SweepBy::Concurrency, vec![1.0, 2.0]).unwrap();
    let swept = sweep.run(&job, None, &control).await.unwrap();
    assert_eq!(swept.sweep.unwrap().steps.len(), 2);
}

#[tokio::test]
async fn a_bucket_is_listed_and_read() {
    let (cluster, _) = start_cluster().await;
    let plan = plan_of(20);
    let control = Control::default();
    for location in ["s3://data", "ais://data"] {
        let mut access = Access::default();
        access.endpoint = Some(format!("http://{}", cluster.addresses()[0]).parse().unwrap());
        let mut dataset = Dataset::under(&[location.parse().unwrap()], access).unwrap();
        dataset.prepare(&plan.network, &control).await.unwrap();
        let selection = Selection::default();
        let load = dataset.load(&plan, &selection, Placement::default(), plan.share, &control);
        assert_eq!(load.await.unwrap().total.bytes.ok, 20 * SIZE);
        assert_eq!(dataset.keys().len(), 64);
    }
}

#[tokio::test]
async fn an_object_is_downloaded() {
    let (_cluster, urls) = start_cluster().await;
    let mut bytes = Vec::new();
    Cat::new(urls[0].clone()).reader(&Control::default()).read_to_end(&mut bytes).await.unwrap();
    let expected: Vec<u8> = objload_sim::content("shard-0000000", SIZE).flatten().collect();
    assert_eq!(bytes, expected);
}

#[tokio::test]
async fn sessions_are_run_and_tapped() {
    let (_cluster, urls) = start_cluster().await;
    let replies = Arc::new(Mutex::new(Vec::new()));
    let mut sessions = Sessions::new(&urls[0], Shape::Connection { calls: 3, burst: 1 });
    sessions.tap = Some(Box::new(Replies(replies.clone())));
    let report = sessions.run(&plan_of(2), &Control::default()).await.unwrap();
    assert_eq!(report.counters[counter::REQUESTS], 6);
    assert_eq!(replies.lock().unwrap().len(), 6);
}

#[test]
fn variants_keep_their_numbers() {
    use objload_core::report::{Ending, FindingKind};

    assert_eq!([Ending::Unreachable as u8, Ending::Cancelled as u8], [2, 3]);
    assert_eq!([FindingKind::UnknownLimit as u8, FindingKind::Other as u8], [16, 17]);
}
