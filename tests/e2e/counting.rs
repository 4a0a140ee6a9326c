//! Every byte and request is counted once, in the right class.

use std::{thread::sleep, time::Duration};

use objload_sim::Fault;
use serde_json::json;

use crate::support::*;

#[test]
fn a_body_cut_short_is_a_failure_and_no_throughput() {
    let server = Script::start(|_, peer| {
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")?;
        peer.send([0; 500_000]).and(hang_up())
    });
    for drain in ["discard", "copy"] {
        let report = objload(&format!("-n 4 -c 2 --json --drain {drain} {}", server.url("/")))
            .exits(1)
            .says("500000 bytes")
            .json();
        assert_eq!(report["errors"], json!({"truncated_body": 4}));
        assert_eq!(
            (&report["bytes"]["failed"], &report["bytes_per_s"]),
            (&json!(2_000_000), &json!(0.0))
        );
        assert!(rows(&report["timeline"]).iter().all(|point| point["bytes_per_s"] == 0.0));
        assert_eq!(
            report["clients"][0]["drain"],
            if cfg!(target_os = "linux") { drain } else { "copy" }
        );
    }
}

#[test]
fn error_bodies_add_nothing_to_throughput() {
    let server = Script::start(|seen, peer| match seen.number % 2 {
        0 => peer.reply("200 OK", [0; 1000]),
        _ => peer.reply("404 Not Found", [0; 70_000]),
    });
    let report = report(&format!("-n 100 {}", server.url("/")));
    for row in [&report, &report["nodes"][0]] {
        assert_eq!(row["statuses"], json!({"200": 50, "404": 50}));
        assert_eq!(row["requests"], json!({"ok": 50, "failed": 50, "unfinished": 0}));
        assert_eq!(
            (&row["bytes"]["ok"], &row["bytes"]["failed"]),
            (&json!(50_000), &json!(3_500_000))
        );
    }
    assert_near(&report["bytes_per_s"], 50_000.0 / number(&report["window_s"]), 1e-9);
}

#[test]
fn a_body_longer_than_the_window_counts_as_far_as_it_came() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.keys = 1;
        it.size = 100_000_000;
        it.bytes_per_s = Some(10e6);
    });
    let report = report(&format!("-c 1 -d 3s {}", sim.urls));
    assert_near(&report["window_s"], 3.0, 0.05);
    assert_near(&report["bytes_per_s"], 10e6, 0.15);
    assert_eq!(report["requests"], json!({"ok": 0, "failed": 0, "unfinished": 1}));
    assert_eq!(report["latency_ms"]["total"], json!(null));
}

#[test]
fn bytes_below_the_low_water_mark_count_when_they_arrive() {
    let server = Script::start(|_, peer| {
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n")?;
        for _ in 0..10 {
            sleep(Duration::from_millis(100));
            peer.send([0; 100])?;
        }
        peer.linger()
    });
    let report = report(&format!("-c 1 -d 1.5s --timeout 900ms {}", server.url("/")));
    assert_eq!((&report["bytes"]["unfinished"], &report["errors"]), (&json!(1000), &json!({})));
    assert!(
        rows(&report["timeline"])
            .iter()
            .filter(|point| number(&point["bytes_per_s"]) > 0.0)
            .count()
            >= 3
    );
}

#[test]
fn the_classes_add_up_to_the_servers_own_count() {
    for flags in ["--threads 1", "--threads 3 --drain copy", "--no-keepalive", "--range 5:100k"] {
        let sim = Sim::start(|it| {
            it.size = 300_000;
            it.faults = vec![Fault::Truncate(7), Fault::NotFound(5), Fault::SlowDown(11)];
        });
        let report = report(&format!("-n 300 {flags} {}", sim.urls));
        assert_eq!(all_bytes(&report), sim.ledger().bytes_written(), "{flags}");
        assert_eq!(number(&report["redirects"]) as u64 + 300, sim.ledger().requests());
        assert_eq!(report["connections_opened"], sim.ledger().connections());
        assert_eq!(rows(&report["nodes"]).iter().map(all_bytes).sum::<u64>(), all_bytes(&report));
        let timeline = rows(&report["timeline"])
            .iter()
            .map(|point| number(&point["bytes_per_s"]) * number(&point["duration_s"]));
        assert_near(&report["bytes"]["ok"], timeline.sum(), 1e-9);
    }
}

#[test]
fn the_smallest_runs_give_valid_reports() {
    let silent = Script::start(|_, peer| peer.linger());
    let site = Site::new();
    let quick = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let saved = site.path("run.json").display().to_string();
    for (line, code) in [
        (format!("-d 200ms {}", silent.url("/")), 1),
        (format!("-n 1 {}", quick.url("/")), 0),
        (format!("--epochs 1 -c 50 {}", quick.url("/")), 0),
    ] {
        let shown = objload(&format!("{line} -o {saved}")).exits(code).stdout;
        assert!(!shown.contains("NaN") && !shown.contains("inf"), "{shown}");
        assert_eq!(objload(&format!("report {saved}")).exits(0).stdout, shown);
    }
    assert_eq!(quick.seen().len(), 2);
}

#[test]
fn counts_are_exact_past_four_gibibytes() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.keys = 1;
        it.size = 5 << 30;
    });
    assert_eq!(report(&format!("-n 1 {}", sim.urls))["bytes"]["ok"], 5u64 << 30);
}

#[test]
fn each_epoch_reads_each_key_once_and_is_reported_apart() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.keys = 100;
        it.faults = vec![Fault::Cold(Duration::from_millis(50))];
    });
    let report = report(&format!("--epochs 2 --threads 3 -c 7 --order shuffle {}", sim.urls));
    let [cold, warm] = rows(&report["epochs"]) else { panic!("{}", report["epochs"]) };
    assert_eq!(
        (&cold["requests"]["ok"], &warm["requests"]["ok"], sim.ledger().requests()),
        (&json!(100), &json!(100), 200)
    );
    assert!(
        number(&cold["latency_ms"]["total"]["p50"]) >= 50.0
            && number(&warm["latency_ms"]["total"]["p50"]) < 50.0
    );
}

#[test]
fn the_warm_up_is_sent_but_not_counted() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.latency = Duration::from_millis(5);
    });
    let report = report(&format!("--warmup 500ms -n 20 -c 4 {}", sim.urls));
    assert_eq!(report["requests"], json!({"ok": 20, "failed": 0, "unfinished": 0}));
    assert!(sim.ledger().requests() > 40 && number(&report["window_s"]) < 0.5);
}

#[test]
fn only_the_range_asked_for_is_scored_as_a_range_read() {
    for (status, body, error) in [
        ("200 OK", 100, Some("range_ignored")),
        ("206 Partial\r\nContent-Range: bytes 0-9/100", 10, Some("wrong_range")),
        ("206 Partial\r\nContent-Range: bytes 10-14/100", 5, Some("wrong_range")),
        ("206 Partial\r\nContent-Range: bytes 10-19/100", 9, Some("truncated_body")),
        ("206 Partial\r\nContent-Range: bytes 10-14/15", 5, None),
        ("200 OK\r\nContent-Range: bytes 10-19/100", 10, None),
    ] {
        let server = Script::start(move |_, peer| peer.reply(status, vec![0; body]));
        let report = objload(&format!("-n 1 --range 10:10 --json {}", server.url("/")))
            .exits(error.is_some().into())
            .json();
        assert_eq!(report["errors"], error.map_or(json!({}), |kind| json!({kind: 1})), "{status}");
        assert_eq!(report["bytes"]["ok"], if error.is_some() { 0 } else { body });
        assert_eq!(server.seen()[0].header("range"), Some("bytes=10-19"));
    }
}

#[test]
fn a_count_is_timed_from_the_end_of_the_warm_ups_last_request() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.keys = 5;
        it.latency = Duration::from_millis(200);
    });
    for flags in ["-n 5", "--epochs 1", "-n 5 --rate 100"] {
        let report = report(&format!("--warmup 300ms {flags} {}", sim.urls));
        assert_eq!(report["requests"], json!({"ok": 5, "failed": 0, "unfinished": 0}));
        assert!(number(&report["window_s"]) >= 0.2);
    }
}

#[test]
fn a_part_is_not_scored_as_the_whole() {
    let server =
        Script::start(|_, peer| peer.reply("206 Partial\r\nContent-Range: bytes 0-0/9", "x"));
    objload(&format!("-n 1 {}", server.url("/"))).exits(1).says("asked for the whole object");
}

#[test]
fn a_fast_body_that_stops_below_the_mark_is_counted_to_its_last_byte() {
    const SENT: usize = 101 << 20;
    let server = Script::start(|_, peer| {
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n")?;
        peer.send(vec![0; SENT - (3 << 20)])?;
        // The first sweep empties the socket, and the rest is then less than the mark.
        std::thread::sleep(std::time::Duration::from_millis(300));
        peer.send(vec![0; 3 << 20]).and_then(|()| peer.linger())
    });
    for drain in ["discard", "copy"] {
        let report = report(&format!("-c 1 -d 2s --drain {drain} {}", server.url("/")));
        assert_eq!(report["bytes"]["unfinished"], SENT, "{drain}");
    }
}
