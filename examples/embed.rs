//! Loads a cluster from inside a tokio program: `cargo run --example embed`.

use std::time::Duration;

use objload_core::{Control, Plan, Selection, Url, UrlReads, run};
use objload_sim::{Cluster, Config};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cluster = Cluster::start(Config::default()).await?;
    let urls: Vec<Url> = cluster.urls().iter().map(|url| url.parse()).collect::<Result<_, _>>()?;

    let mut plan = Plan::default();
    plan.duration = Some(Duration::from_secs(2));
    let reads = UrlReads::new(urls, &Selection::default(), plan.seed, plan.share)?;
    let report = run(&plan, reads.into(), &Control::default()).await?;

    for node in &report.nodes {
        println!("{}: {:.2} GB/s", node.address, node.stats.bytes_per_s / 1e9);
    }
    Ok(())
}
