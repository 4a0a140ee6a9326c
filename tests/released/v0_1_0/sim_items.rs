//! Every documented item of `objload-sim` 0.1.0, with the type that it had.

use std::{fmt::Debug, net::SocketAddr, panic::RefUnwindSafe, panic::UnwindSafe, time::Duration};

use hyper::body::Bytes;
use objload_sim::{BUCKET, Cluster, Config, Fault, Ledger, content};

use super::{sendable, typed};

const _: &str = BUCKET;

implements!(Cluster: Send + Sync + Unpin);

async fn cluster_start(config: Config) -> std::io::Result<Cluster> {
    sendable(Cluster::start(config)).await
}

fn cluster_addresses(it: &Cluster) -> &[SocketAddr] {
    it.addresses()
}

fn cluster_urls(it: &Cluster) -> Vec<String> {
    it.urls()
}

fn cluster_owner(it: &Cluster, key: &str) -> usize {
    it.owner(key)
}

async fn cluster_management_log(it: &Cluster) -> Vec<(String, serde_json::Value)> {
    sendable(it.management_log()).await
}

fn cluster_ledger(it: &Cluster) -> &Ledger {
    it.ledger()
}

fn config_fields(it: &mut Config) {
    let _: &mut u16 = &mut it.workers;
    let _: &mut Option<u16> = &mut it.port;
    let _: &mut u64 = &mut it.keys;
    let _: &mut u64 = &mut it.size;
    let _: &mut Option<f64> = &mut it.bytes_per_s;
    let _: &mut Duration = &mut it.latency;
    let _: &mut Option<String> = &mut it.token;
    let _: &mut Vec<Fault> = &mut it.faults;
}

implements!(Config: Clone + Debug + Default + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn fault_variants(it: Fault) -> Fault {
    use objload_sim::Fault::*;
    match it {
        Truncate(value) => Truncate(typed::<u64>(value)),
        NotFound(value) => NotFound(typed::<u64>(value)),
        SlowDown(value) => SlowDown(typed::<u64>(value)),
        Stall(value) => Stall(typed::<u64>(value)),
        Corrupt(value) => Corrupt(typed::<u64>(value)),
        IgnoreRange => IgnoreRange,
        NoKeepAlive => NoKeepAlive,
        RedirectLoop => RedirectLoop,
        Proxy => Proxy,
        Skew => Skew,
        LargeObjects(value) => LargeObjects(typed::<u16>(value)),
        SlowWorker(first, second) => SlowWorker(typed::<u16>(first), typed::<f64>(second)),
        ConnectionCap(value) => ConnectionCap(typed::<f64>(value)),
        Cold(value) => Cold(typed::<Duration>(value)),
        SlowRedirect(value) => SlowRedirect(typed::<Duration>(value)),
        Pause(first, second) => Pause(typed::<Duration>(first), typed::<Duration>(second)),
        other => other,
    }
}

implements!(Fault: Clone + Copy + Debug + PartialEq + RefUnwindSafe + Send + Sync + Unpin
    + UnwindSafe);

implements!(Ledger: Debug + Default + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn ledger_bytes_written(it: &Ledger) -> u64 {
    it.bytes_written()
}

fn ledger_requests(it: &Ledger) -> u64 {
    it.requests()
}

fn ledger_connections(it: &Ledger) -> u64 {
    it.connections()
}

fn call_content(key: &str, size: u64) -> impl Iterator<Item = Bytes> + use<> {
    content(key, size)
}
