//! `objload sim` and `objload demo`.

use std::time::Duration;

use objload_core::{Plan, Url};
use objload_patterns::{Job, Source};
use objload_sim::{Cluster, Config, Fault};
use tokio::runtime::Runtime;

use crate::{
    args::{DemoArgs, SimArgs},
    exit::{Exit, Status, warn},
    output::{Output, print},
    session::Session,
};

/// The cluster gets threads of its own, which last as long as the process.
async fn start(config: Config) -> Result<Cluster, Exit> {
    let runtime = Box::leak(Box::new(Runtime::new().map_err(Exit::failure)?));
    let started = runtime.spawn(Cluster::start(config)).await.map_err(Exit::failure)?;
    started.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => Exit::usage(error),
        _ => Exit::failure(format!("cannot listen: {error}; try another --port, or 0 for any")),
    })
}

pub async fn serve(args: SimArgs) -> Result<Status, Exit> {
    let cluster = start(args.config()).await?;
    let session = Session::begin(true)?;
    print(&(cluster.urls().join("\n") + "\n"))?;
    let addresses: Vec<_> = cluster.addresses().iter().map(ToString::to_string).collect();
    warn(&format!("workers at {}; Ctrl-C stops them", addresses.join(", ")));
    let lifetime = tokio::time::sleep(args.duration.unwrap_or(Duration::MAX));
    session.control.cancel.run_until_cancelled(lifetime).await;
    let ledger = cluster.ledger();
    warn(&format!(
        "{} connections, {} requests, {} bytes written",
        ledger.connections(),
        ledger.requests(),
        ledger.bytes_written()
    ));
    Ok(Status::Ran)
}

pub async fn demo(args: DemoArgs) -> Result<Status, Exit> {
    let output = Output::open(&args.output, 0)?;
    let mut config = Config::default();
    (config.size, config.bytes_per_s) = (256 << 10, Some(100e6));
    config.faults.push(Fault::SlowWorker(2, 25e6));
    let cluster = start(config).await?;
    if !args.quiet {
        warn(
            "loading four simulated workers that redirect to each other; one has a quarter of the others' speed",
        );
    }
    let urls = cluster
        .urls()
        .iter()
        .map(|url| url.parse())
        .collect::<Result<_, _>>()
        .map(|urls: Vec<Url>| urls.into())?;
    let mut plan = Plan::default();
    (plan.concurrency, plan.duration) = (32, Some(args.duration));
    let session = Session::with_metrics(args.quiet, &args.metrics, 0).await?;
    let report = Job::new(plan, Source::Urls(urls)).run(&session.control).await;
    let interrupted = session.end().await;
    output.end_run(report?, interrupted)
}
