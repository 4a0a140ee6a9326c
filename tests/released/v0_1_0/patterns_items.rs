//! Every documented item of `objload-patterns` 0.1.0, with the type that it had.

use std::{
    fmt::Debug, fmt::Display, io::BufRead, panic::RefUnwindSafe, panic::UnwindSafe, path::Path,
    path::PathBuf, sync::Arc, time::Duration,
};

use futures_util::Stream;
use hyper::body::Bytes;
use objload_core::{
    Control, ListError, Network, Plan, Selection, Share, Url, report::Report, report::SweepBy,
};
use objload_patterns::{
    Cat, Error, Fleet, Job, OwnerFile, OwnerMap, Source, Sweep, merge, serve_agent,
    sessions::Burst, sessions::Call, sessions::SAMPLE, sessions::Sessions, sessions::Shape,
    sessions::Tap, sessions::Targets, sessions::Wire, sessions::counter::BROKEN_BY,
    sessions::counter::CONNECTIONS, sessions::counter::CONTENT_BYTES,
    sessions::counter::HEAD_BYTES, sessions::counter::LONGEST_BURST, sessions::counter::MOST_OPEN,
    sessions::counter::REPLIES_IN_SAMPLE, sessions::counter::REPLIES_OF_CLASS,
    sessions::counter::REQUEST_BYTES, sessions::counter::REQUESTS,
    sessions::counter::SESSION_CONNECTIONS, sessions::counter::SESSIONS_IN_SAMPLE,
    sessions::counter::SESSIONS_OF_LENGTH, sessions::counter::TRAILER_BYTES,
    sessions::read_sessions, sessions::timing::CONNECTION, sessions::timing::FAILED_SESSION,
    sessions::timing::RESPONSE, sessions::timing::SESSION, sessions::timing::TRANSFER,
};
use objload_stores::{Bucket, Dataset};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{io::AsyncRead, io::AsyncWrite};

use super::{sendable, typed};

const _: &str = BROKEN_BY;

fn burst_fields(it: &mut Burst) {
    let _: &mut Vec<Call> = &mut it.calls;
    let _: &mut Duration = &mut it.think;
}

implements!(Burst: Clone + Debug + Eq + PartialEq + RefUnwindSafe + Send + Sync + Unpin
    + UnwindSafe);

const _: &str = CONNECTION;

const _: &str = CONNECTIONS;

const _: &str = CONTENT_BYTES;

fn call_fields(it: &mut Call) {
    let _: &mut String = &mut it.method;
    let _: &mut String = &mut it.target;
    let _: &mut Vec<u8> = &mut it.body;
}

implements!(Call: Clone + Debug + Eq + PartialEq + RefUnwindSafe + Send + Sync + Unpin
    + UnwindSafe);

fn cat_fields(it: &mut Cat) {
    let _: &mut Network = &mut it.network;
    let _: &mut usize = &mut it.concurrency;
    let _: &mut u64 = &mut it.read_ahead;
    let _: &mut u32 = &mut it.retries;
    let _: &mut Option<[u8; 32]> = &mut it.sha256;
}

implements!(Cat: Clone + Send + Sync + Unpin);

fn cat_new(url: Url) -> Cat {
    Cat::new(url)
}

fn cat_in_bucket(bucket: Arc<Bucket>, key: &str) -> Cat {
    Cat::in_bucket(bucket, key)
}

fn cat_stream(
    it: &Cat,
    control: &Control,
) -> impl Stream<Item = Result<Bytes, Error>> + Send + Unpin + use<> {
    it.stream(control)
}

fn cat_reader(it: &Cat, control: &Control) -> impl AsyncRead + Send + Unpin + use<> {
    it.reader(control)
}

async fn cat_save(it: &Cat, path: &Path, control: &Control) -> Result<(), Error> {
    sendable(it.save(path, control)).await
}

fn error_variants(it: Error) -> Error {
    use objload_patterns::Error::*;
    match it {
        Core(value) => Core(typed::<objload_core::Error>(value)),
        Store(value) => Store(typed::<objload_stores::Error>(value)),
        Probe(value) => Probe(typed::<String>(value)),
        Download(value) => Download(typed::<String>(value)),
        Client { name, cause } => {
            Client { name: typed::<String>(name), cause: typed::<String>(cause) }
        }
        other => other,
    }
}

implements!(Error: Debug + Display + From<objload_core::Error> + From<objload_stores::Error> + Send
    + Sync + Unpin + std::error::Error);

const _: &str = FAILED_SESSION;

fn fleet_fields(it: &mut Fleet) {
    let _: &mut Vec<String> = &mut it.clients;
    let _: &mut String = &mut it.launcher;
    let _: &mut Option<String> = &mut it.remote_path;
    let _: &mut Option<PathBuf> = &mut it.deploy;
}

implements!(Fleet: Clone + Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn fleet_check(it: &Fleet) -> Result<(), Error> {
    it.check()
}

fn fleet_new(clients: Vec<String>) -> Fleet {
    Fleet::new(clients)
}

async fn fleet_run(it: &Fleet, job: &Job, control: &Control) -> Result<Report, Error> {
    sendable(it.run(job, control)).await
}

const _: &str = HEAD_BYTES;

fn job_fields(it: &mut Job) {
    let _: &mut Plan = &mut it.plan;
    let _: &mut Source = &mut it.source;
    let _: &mut Selection = &mut it.selection;
}

implements!(Job: Clone + Debug + DeserializeOwned + RefUnwindSafe + Send + Serialize + Sync + Unpin
    + UnwindSafe);

fn job_new(plan: Plan, source: Source) -> Job {
    Job::new(plan, source)
}

async fn job_prepare(it: &mut Job, control: &Control) -> Result<(), Error> {
    sendable(it.prepare(control)).await
}

fn job_for_rank(it: &Job, rank: Share) -> Job {
    it.for_rank(rank)
}

fn job_describe(it: &Job) -> Result<serde_json::Value, Error> {
    it.describe()
}

async fn job_run_on(it: &Job, fleet: Option<&Fleet>, control: &Control) -> Result<Report, Error> {
    sendable(it.run_on(fleet, control)).await
}

async fn job_run(it: &Job, control: &Control) -> Result<Report, Error> {
    sendable(it.run(control)).await
}

async fn job_single(
    it: &Job,
    owners: &OwnerMap,
    worker: &str,
    control: &Control,
) -> Result<Job, Error> {
    sendable(it.single(owners, worker, control)).await
}

fn job_fan_in(it: &Job, entry: Option<&str>) -> Result<Job, Error> {
    it.fan_in(entry)
}

fn job_owned(it: &Job, owners: &OwnerMap) -> Job {
    it.owned(owners)
}

fn job_paired(it: &Job, owners: &OwnerMap, clients: usize) -> Job {
    it.paired(owners, clients)
}

const _: &str = LONGEST_BURST;

const _: &str = MOST_OPEN;

implements!(OwnerFile: Clone + Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn owner_file_read(input: impl BufRead) -> Result<OwnerFile, ListError> {
    OwnerFile::read(input)
}

fn owner_file_expand(it: &OwnerFile, source: Source) -> Source {
    it.expand(source)
}

async fn owner_file_apply(it: &OwnerFile, job: &Job, control: &Control) -> Result<OwnerMap, Error> {
    sendable(it.apply(job, control)).await
}

implements!(OwnerMap: Clone + Debug + Display + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

async fn owner_map_probe(job: &Job, sizes: bool, control: &Control) -> Result<OwnerMap, Error> {
    sendable(OwnerMap::probe(job, sizes, control)).await
}

fn owner_map_notes(it: &OwnerMap) -> &[String] {
    it.notes()
}

fn owner_map_to_json(it: &OwnerMap) -> serde_json::Value {
    it.to_json()
}

const _: &str = REPLIES_IN_SAMPLE;

const _: &str = REPLIES_OF_CLASS;

const _: &str = REQUESTS;

const _: &str = REQUEST_BYTES;

const _: &str = RESPONSE;

const _: Duration = SAMPLE;

const _: &str = SESSION;

const _: &str = SESSIONS_IN_SAMPLE;

const _: &str = SESSIONS_OF_LENGTH;

const _: &str = SESSION_CONNECTIONS;

fn sessions_fields(it: &mut Sessions) {
    let _: &mut Vec<Url> = &mut it.servers;
    let _: &mut Shape = &mut it.shape;
    let _: &mut Targets = &mut it.targets;
    let _: &mut Wire = &mut it.wire;
    let _: &mut bool = &mut it.cookie;
    let _: &mut Option<u16> = &mut it.failure_status;
    let _: &mut bool = &mut it.retry_on_failure;
    let _: &mut usize = &mut it.max_connections;
    let _: &mut usize = &mut it.max_pipelined;
    let _: &mut Option<Box<dyn Tap>> = &mut it.tap;
}

implements!(Sessions: Send + Sync + Unpin);

fn sessions_new(url: &Url, shape: Shape) -> Sessions {
    Sessions::new(url, shape)
}

async fn sessions_run(it: Sessions, plan: &Plan, control: &Control) -> Result<Report, Error> {
    sendable(it.run(plan, control)).await
}

fn shape_variants(it: Shape) -> Shape {
    use objload_patterns::sessions::Shape::*;
    match it {
        Connection { calls, burst } => {
            Connection { calls: typed::<u64>(calls), burst: typed::<u64>(burst) }
        }
        Session { calls, burst, think } => Session {
            calls: typed::<u64>(calls),
            burst: typed::<u64>(burst),
            think: typed::<Duration>(think),
        },
        Scripted(value) => Scripted(typed::<Vec<Vec<Burst>>>(value)),
        other => other,
    }
}

implements!(Shape: Clone + Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn source_variants(it: Source) -> Source {
    use objload_patterns::Source::*;
    match it {
        Urls(value) => Urls(typed::<Arc<[Url]>>(value)),
        Bucket(value) => Bucket(typed::<Box<Dataset>>(value)),
        other => other,
    }
}

implements!(Source: Clone + Debug + DeserializeOwned + RefUnwindSafe + Send + Serialize + Sync
    + Unpin + UnwindSafe);

implements!(Sweep: Clone + Debug + RefUnwindSafe + Send + Serialize + Sync + Unpin + UnwindSafe);

fn sweep_new(by: SweepBy, levels: Vec<f64>) -> Result<Sweep, Error> {
    Sweep::new(by, levels)
}

fn sweep_check(it: &Sweep, job: &Job) -> Result<(), Error> {
    it.check(job)
}

async fn sweep_run(
    it: &Sweep,
    job: &Job,
    fleet: Option<&Fleet>,
    control: &Control,
) -> Result<Report, Error> {
    sendable(it.run(job, fleet, control)).await
}

const _: &str = TRAILER_BYTES;

const _: &str = TRANSFER;

fn tap_is_an_object(_: &dyn Tap) {}

fn targets_variants(it: Targets) -> Targets {
    use objload_patterns::sessions::Targets::*;
    match it {
        List { targets, wrap } => {
            List { targets: typed::<Vec<String>>(targets), wrap: typed::<bool>(wrap) }
        }
        WorkingSet { prefix, files, miss_rate, share } => WorkingSet {
            prefix: typed::<String>(prefix),
            files: typed::<u64>(files),
            miss_rate: typed::<f64>(miss_rate),
            share: typed::<Share>(share),
        },
        other => other,
    }
}

implements!(Targets: Clone + Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn wire_fields(it: &mut Wire) {
    let _: &mut String = &mut it.method;
    let _: &mut bool = &mut it.old_version;
    let _: &mut String = &mut it.user_agent;
    let _: &mut Option<String> = &mut it.host;
    let _: &mut Vec<u8> = &mut it.headers;
}

implements!(Wire: Clone + Debug + Default + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn call_merge<E: From<objload_core::Error>>(
    reports: impl IntoIterator<Item = Result<Report, E>>,
) -> Result<Option<Report>, E> {
    merge(reports)
}

fn call_read_sessions(text: &str, think: Duration) -> Result<Vec<Vec<Burst>>, ListError> {
    read_sessions(text, think)
}

async fn call_serve_agent(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    serve_agent(input, output).await
}

async fn serve_agent_is_sendable() -> std::io::Result<()> {
    sendable(serve_agent(tokio::io::stdin(), tokio::io::stdout())).await
}
