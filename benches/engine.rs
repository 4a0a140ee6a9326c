//! The engine's parts: `cargo bench --bench engine`.
#![allow(missing_docs)]

use std::{hint::black_box, time::Duration};

use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};
use objload_core::{Control, Drain, Plan, Selection, Url, UrlReads, framing::Framer, run};
use objload_sim::{Cluster, Config};

fn framing(criterion: &mut Criterion) {
    let head = "HTTP/1.1 200 OK\r\nServer: nginx\r\nContent-Type: application/octet-stream\r\nETag: \"1-1000\"\r\n";
    let chunks = format!("100\r\n{}\r\n", "x".repeat(256)).repeat(16);
    for (name, reply) in [
        ("framing/length", format!("{head}Content-Length: 4096\r\n\r\n{}", "x".repeat(4096))),
        ("framing/chunked", format!("{head}Transfer-Encoding: chunked\r\n\r\n{chunks}0\r\n\r\n")),
    ] {
        let frame = || {
            let mut framer = Framer::new(false);
            let mut input = black_box(reply.as_bytes());
            while !framer.is_done() {
                input = &input[framer.step(input).unwrap().0..];
            }
        };
        criterion.bench_function(name, |bencher| bencher.iter(frame));
    }
}

/// Times the client's CPU, not the clock: the simulator sets the pace of that.
fn requests(bencher: &mut Bencher, workers: u16, size: u64, configure: impl Fn(&mut Plan)) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut config = Config::default();
    config.workers = workers;
    config.size = size;
    let cluster = runtime.block_on(Cluster::start(config)).unwrap();
    let urls: Vec<Url> = cluster.urls().iter().map(|url| url.parse().unwrap()).collect();
    bencher.iter_custom(|count| {
        let mut plan = Plan::default();
        plan.requests = Some(count);
        plan.threads = Some(1);
        configure(&mut plan);
        let reads = UrlReads::new(urls.clone(), &Selection::default(), 0, plan.share).unwrap();
        let report = runtime.block_on(run(&plan, reads.into(), &Control::default())).unwrap();
        assert_eq!(report.total.requests.ok, count);
        Duration::from_secs_f64(report.clients[0].cpu_s.max(1e-6))
    });
}

fn pool(criterion: &mut Criterion) {
    for (name, workers, keep_alive) in
        [("pool/one node", 1, true), ("pool/64 nodes", 64, true), ("pool/no keep-alive", 1, false)]
    {
        criterion.bench_function(name, |bencher| {
            requests(bencher, workers, 1, |plan| plan.network.keep_alive = keep_alive)
        });
    }
}

fn drain(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("drain");
    group.throughput(Throughput::BytesDecimal(8 << 20));
    for (name, drain) in [("discard", Drain::Discard), ("copy", Drain::Copy)] {
        group.bench_function(name, |bencher| {
            requests(bencher, 1, 8 << 20, |plan| plan.drain = drain)
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(300));
    targets = framing, pool, drain
}
criterion_main!(benches);
