//! Figures that must not depend on the number of threads or the length of the window.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::{IpAddr, TcpListener},
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::Duration,
};

use objload_core::{
    Client, Control, Discard, GapDistribution, Pace, Plan, Request, Selection, Turn, Url, UrlReads,
    Workload, report::Ending, run,
};
use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::support::*;

#[tokio::test]
async fn counts_are_exact_for_any_thread_count_and_stop_rule() {
    let server = Script::start(|_, peer| peer.reply("200 OK", [0; 100]));
    for seed in 0..24 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let keys = rng.random_range(1..30);
        let mut plan = Plan::default();
        plan.threads = Some(rng.random_range(1..=64));
        plan.concurrency = rng.random_range(1..=96);
        plan.pace = rng.random_bool(0.5).then(|| Pace::steady(2000.0, GapDistribution::Poisson));
        plan.warmup = Duration::from_millis([0, 0, 20][seed as usize % 3]);
        let mut selection = Selection::default();
        let expected = if seed % 2 == 0 {
            *plan.requests.insert(rng.random_range(1..100))
        } else {
            keys * *selection.epochs.insert(rng.random_range(1..4))
        };

        let urls = (0..keys).map(|key| server.url(&format!("/{key}")).parse().unwrap());
        let reads = UrlReads::new(Vec::from_iter(urls), &selection, seed, plan.share).unwrap();
        let report = run(&plan, reads.into(), &Control::default()).await.unwrap();

        let timeline = &report.nodes[0].timeline;
        assert_eq!(report.ending, Ending::Finished, "{plan:?}");
        assert_eq!(report.total.requests.ok, expected, "{plan:?}");
        assert_eq!(timeline.ok.iter().sum::<u64>(), expected, "{plan:?}");
        assert_eq!(timeline.bytes.iter().sum::<u64>(), expected * 100, "{plan:?}");
        assert_eq!(report.total.bytes.ok, expected * 100, "{plan:?}");
        if let Some(pace) = report.pace {
            assert_eq!([pace.offered, pace.started, pace.backlog], [expected, expected, 0]);
        }
    }
}

/// Has work for its first few turns, without saying so beforehand.
struct FewTurns(Url, u64);

impl Workload for FewTurns {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        if turn.number >= self.1 {
            return ControlFlow::Break(());
        }
        client.call(&Request::new("get", "GET", &self.0), &mut Discard).await;
        ControlFlow::Continue(())
    }
}

#[tokio::test]
async fn a_paced_run_ends_with_its_work_on_every_thread() {
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let mut plan = Plan::default();
    plan.threads = Some(64);
    plan.concurrency = 64;
    plan.pace = Some(Pace::steady(5.0, GapDistribution::Fixed));
    // Threads that slept on their slots would still be there at this deadline.
    plan.duration = Some(Duration::from_secs(10));

    let workload = FewTurns(server.url("/").parse().unwrap(), 4);
    let report = run(&plan, workload.into(), &Control::default()).await.unwrap();
    assert_eq!((report.ending, report.total.requests.ok), (Ending::Finished, 4));
    let pace = report.pace.unwrap();
    assert_eq!((pace.offered, pace.offered_per_s), (4, 5.0));

    let line = format!("--rate 5 --epochs 4 -d 10s -c 64 --threads 64 {}", server.url("/"));
    let report = crate::support::report(&line);
    assert_eq!(report["ending"], "finished");
    assert_eq!(report["pace"]["offered_per_s"], 5.0);
}

#[tokio::test]
async fn every_turn_that_fell_due_is_offered_whatever_the_threads() {
    let server = Script::start(|_, peer| peer.linger());
    for threads in [1, 7, 64] {
        let mut plan = Plan::default();
        plan.threads = Some(threads);
        plan.concurrency = 64;
        plan.pace = Some(Pace::steady(1e6, GapDistribution::Fixed));
        plan.duration = Some(Duration::from_millis(370));
        let workload = FewTurns(server.url("/").parse().unwrap(), u64::MAX);
        let report = run(&plan, workload.into(), &Control::default()).await.unwrap();
        let pace = report.pace.unwrap();
        assert_eq!(pace.offered, 370_000);
        assert_eq!(pace.backlog, 370_000 - report.total.requests.unfinished);
    }
}

#[test]
fn a_closed_port_ends_a_slow_pace_on_every_thread() {
    let [port] = free_ports();
    let line = format!("--rate 1 -c 64 --threads 64 -d 20s --json http://127.0.0.1:{port}/");
    let report = objload(&line).exits(1).json();
    assert_eq!(report["ending"], "unreachable");
    assert!(number(&report["window_s"]) < 10.0);
}

#[test]
fn the_addresses_of_a_name_get_even_shares_from_many_threads() {
    let first = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let port = first.address.port();
    let _others = [2, 3, 4]
        .map(|n| Script::on(&format!("127.0.0.{n}:{port}"), |_, peer| peer.reply("200 OK", "x")));
    let pin = format!("--resolve store.test:{port}:127.0.0.1,127.0.0.2,127.0.0.3,127.0.0.4");
    for threads in [1, 3, 16] {
        let report =
            report(&format!("-n 16 -c 16 --threads {threads} {pin} http://store.test:{port}/"));
        let counts = rows(&report["nodes"]).iter().map(|node| &node["requests"]["ok"]);
        assert_eq!(Vec::from_iter(counts), [4, 4, 4, 4]);
    }
}

#[test]
fn source_addresses_get_even_shares_from_many_threads() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // No request is answered until all have come, so each has a connection of its own.
    let server = std::thread::spawn(move || {
        let connections: Vec<_> = (0..16).map(|_| listener.accept().unwrap()).collect();
        let mut sources = BTreeMap::<IpAddr, u32>::new();
        for (mut stream, peer) in connections {
            *sources.entry(peer.ip()).or_default() += 1;
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
        sources
    });
    objload(&format!("-n 16 -c 16 --threads 16 --bind 127.0.0.2,127.0.0.3 http://{address}/"))
        .exits(0);
    assert_eq!(Vec::from_iter(server.join().unwrap().into_values()), [8, 8]);
}

#[test]
fn the_kernels_segments_leave_out_the_warm_up() {
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let report = report(&format!("--warmup 300ms -n 10 -c 1 {}", server.url("/")));
    assert!(server.seen().len() > 20);
    assert_eq!(report["tcp"]["segments_in"], 10);
    assert_eq!(report["tcp"]["segments_out"], 10);
}

#[tokio::test]
async fn a_panic_on_one_thread_stops_all_and_keeps_the_results() {
    struct Panics(Url, Mutex<u64>);
    impl Workload for Panics {
        async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
            client.call(&Request::new("get", "GET", &self.0), &mut Discard).await;
            *self.1.lock().unwrap() += 1;
            assert!(turn.number != 50, "turn {} went wrong", turn.number);
            ControlFlow::Continue(())
        }
    }

    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    for warmup in [Duration::ZERO, Duration::from_secs(3600)] {
        let mut plan = Plan::default();
        plan.threads = Some(8);
        plan.duration = None;
        plan.requests = Some(u64::MAX);
        plan.warmup = warmup;
        let workload = Arc::new(Panics(server.url("/").parse().unwrap(), Mutex::new(0)));
        let report = run(&plan, workload.clone(), &Control::default()).await.unwrap();
        assert_eq!(report.ending, Ending::Panicked);
        assert_eq!(
            objload_report::failure(&report).unwrap(),
            "the load panicked: turn 50 went wrong"
        );
        let expected = if warmup.is_zero() { *workload.1.lock().unwrap() } else { 0 };
        assert_eq!(report.total.requests.ok, expected);
    }
}

#[tokio::test]
async fn bytes_in_a_span_are_classed_as_the_span_ends() {
    struct ThreeEnds(Url);
    impl Workload for ThreeEnds {
        async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
            let span = client.span("object");
            for _ in 0..=turn.number {
                client
                    .call_in_span(&span, &Request::new("get", "GET", &self.0), &mut Discard)
                    .await;
            }
            match turn.number {
                0 => span.succeed(),
                1 => span.fail(),
                _ => drop(span),
            }
            ControlFlow::Continue(())
        }
    }

    let server = Script::start(|_, peer| peer.reply("200 OK", [0; 100]));
    let mut plan = Plan::default();
    plan.requests = Some(3);
    let workload = ThreeEnds(server.url("/").parse().unwrap());
    let report = run(&plan, workload.into(), &Control::default()).await.unwrap();
    let bytes = report.total.bytes;
    assert_eq!([bytes.ok, bytes.failed, bytes.unfinished], [100, 200, 300]);
    assert_eq!(report.nodes[0].timeline.bytes.iter().sum::<u64>(), 400);
    let span = report.span("object").unwrap();
    assert_eq!([span.ok, span.failed, span.unfinished, span.latency_ms.count()], [1; 4]);
}

#[tokio::test]
async fn a_turn_knows_its_lane_its_time_and_its_lanes_state() {
    #[derive(Default)]
    struct Recorder(Mutex<Vec<(Turn, usize, u64)>>);
    impl Workload for Recorder {
        async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
            let mut earlier_turns = client.lane_state(|| 0u64);
            tokio::time::sleep(Duration::from_millis(3)).await;
            self.0.lock().unwrap().push((turn, client.shard().index, *earlier_turns));
            *earlier_turns += 1;
            ControlFlow::Continue(())
        }
    }

    let times: Vec<_> = (0..60).map(|k| Duration::from_micros(k * k * 20)).collect();
    let mut plan = Plan::default();
    plan.threads = Some(3);
    plan.concurrency = 7;
    plan.pace = Some(Pace::at(times.clone()));
    let recorder = Arc::new(Recorder::default());
    run(&plan, recorder.clone(), &Control::default()).await.unwrap();

    let mut turns = recorder.0.lock().unwrap().clone();
    turns.sort_by_key(|(turn, ..)| turn.number);
    let start = turns[0].0.due.unwrap();
    assert_eq!(Vec::from_iter(turns.iter().map(|(turn, ..)| turn.due.unwrap() - start)), times);
    let mut turns_of_lane = [0; 7];
    for (turn, thread, earlier_turns) in turns {
        assert_eq!(thread, turn.lane % 3);
        assert_eq!(earlier_turns, turns_of_lane[turn.lane]);
        turns_of_lane[turn.lane] += 1;
    }
}

#[test]
#[ignore = "needs nginx"]
fn workers_behind_one_name_are_reached_by_address_and_checked_by_name() {
    let site = Site::new();
    let [port] = free_ports();
    site.write("www/data/a", "object");
    let log = site.path("access.log").display().to_string();
    let _nginx = site.nginx(
        &[],
        &format!(
            "log_format names '$server_addr $ssl_server_name $host'; access_log {log} names;
             server {{ listen 127.0.0.2:{port} ssl; listen 127.0.0.3:{port} ssl; listen 127.0.0.4:{port} ssl; }}"
        ),
    );
    let owners = site.write("owners.txt", "127.0.0.3|a");
    let report = report(&format!(
        "single --worker 127.0.0.3 --owners {owners} -n 5 --ca-cert {} \
         --resolve cluster.test:{port}:127.0.0.2,127.0.0.3,127.0.0.4 https://cluster.test:{port}/data/a",
        site.path("ca.pem").display()
    ));
    assert_eq!(report["requests"]["ok"], 5);
    let logged = || std::fs::read_to_string(&log).unwrap();
    wait_until("nginx has logged all", || logged().lines().count() == 5);
    assert_eq!(logged(), "127.0.0.3 cluster.test cluster.test\n".repeat(5));
}
