//! Alluxio's httpbench: two flags in, two lines out.

use std::time::Duration;

use clap::Parser;
use objload_core::{Plan, Url};
use objload_patterns::{Job, Source};

use super::go_flags;
use crate::{
    args::values,
    exit::{Exit, Status, tell_failures, verdict},
    output::print,
    session::Session,
    targets::parse_each,
};

const USAGE: &str = "httpbench -c CONC -d DUR URL1 URL2 ...";

#[derive(Parser)]
#[command(name = "httpbench", override_usage = USAGE)]
struct Flags {
    /// concurrency (parallel workers)
    #[arg(long, default_value_t = 16)]
    c: usize,
    /// duration
    #[arg(long, value_parser = values::duration, default_value = "30s")]
    d: Duration,
    urls: Vec<String>,
}

pub async fn run(words: &[String]) -> Result<Status, Exit> {
    let flags: Flags = go_flags::parse(words);
    if flags.urls.is_empty() {
        return print(&format!("usage: {USAGE}\n")).map(|()| Status::Ran);
    }
    let mut plan = Plan::default();
    (plan.concurrency, plan.duration) = (flags.c, Some(flags.d));
    plan.network.timeout = Some(Duration::from_secs(300));
    let job = Job::new(plan, Source::Urls(parse_each(&flags.urls, str::parse::<Url>)?.into()));
    let session = Session::begin(true)?;
    let report = job.run(&session.control).await;
    let interrupted = session.end().await;
    let report = report?;

    let (total, rate) = (&report.total, report.total.bytes_per_s / 1e9);
    let gigabytes = total.bytes.delivered() as f64 / 1e9;
    print(&format!(
        "Reqs: {}  Bytes: {gigabytes:.2} GB  Time: {:.2}s\n→ {rate:.2} GB/s  ({:.1} Gbps)\n",
        total.requests.ok,
        report.window_s,
        rate * 8.0
    ))?;
    tell_failures(&report);
    verdict(&report, interrupted)
}
