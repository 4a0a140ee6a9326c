//! Servers that misbehave, and limits of the client's own.

use std::time::{Duration, Instant};

use objload_sim::Fault;
use serde_json::json;

use crate::support::*;

#[test]
fn silence_times_out_and_the_run_ends_on_time() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.size = 10 << 20;
        it.faults = vec![Fault::Stall(1)];
    });
    let report = objload(&format!("-c 2 -d 2s --timeout 300ms --json {}", sim.urls)).json();
    assert_near(&report["window_s"], 2.0, 0.05);
    assert!((4.0..=12.0).contains(&number(&report["errors"]["timeout"])), "{}", report["errors"]);
    assert!(number(&report["latency_ms"]["failed"]["min"]) >= 300.0);
}

#[test]
fn a_closed_port_is_named_soon_and_without_spinning() {
    let [port] = free_ports();
    let began = Instant::now();
    let ran = objload(&format!("--json --warmup 20s http://127.0.0.1:{port}/"))
        .exits(1)
        .says(&format!("127.0.0.1:{port}"));
    assert!(began.elapsed() < Duration::from_secs(5));
    assert!(number(&ran.json()["errors"]["connect_refused"]) < 1000.0);
}

#[test]
fn one_dead_node_does_not_end_the_run() {
    let [port] = free_ports();
    let alive = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let report = report(&format!("-d 1.5s -c 2 {} http://127.0.0.1:{port}/", alive.url("/")));
    assert_eq!(report["ending"], "deadline");
    assert_near(&report["requests"]["ok"], number(&report["errors"]["connect_refused"]), 0.2);
}

#[test]
fn a_low_descriptor_limit_is_raised_or_refused_up_front() {
    let sim = Sim::start(|_| {});
    let limited = |limit: &str, flags: &str| {
        Ran::of(&mut command(
            "sh",
            &format!("-c 'ulimit {limit}; exec {BINARY} {flags} -n 2000 --json {}'", sim.urls),
        ))
    };
    limited("-n 64", "-c 200").exits(1).says("ulimit -n");
    assert_eq!(sim.ledger().requests(), 0);
    assert_eq!(limited("-Sn 64", "-c 200").exits(0).json()["requests"]["ok"], 2000);
    // Room for one connection a lane, but not for one to each of four nodes.
    assert_eq!(limited("-n 64", "-c 25 --threads 1").exits(0).json()["requests"]["ok"], 2000);
}

#[test]
fn a_connection_that_proves_closed_is_retried_once_and_counted() {
    let start = || {
        Script::start(
            |seen, peer| if seen.number % 2 == 0 { peer.reply("200 OK", "x") } else { hang_up() },
        )
    };
    let retried = report(&format!("-n 5 -c 1 {}", start().url("/")));
    assert_eq!((&retried["requests"]["ok"], &retried["retries"]), (&json!(5), &json!(4)));
    let posted = report(&format!("-n 4 -c 1 --method POST {}", start().url("/")));
    assert_eq!(
        (&posted["errors"], &posted["retries"]),
        (&json!({"connection_closed": 2}), &json!(0))
    );
}

#[test]
fn replies_past_a_limit_or_the_rules_fail_by_name() {
    let long = "x".repeat(70_000);
    for (reply, kind) in [
        (format!("HTTP/1.1 200 OK\r\nX: {long}\r\n\r\n"), "head_too_large"),
        (format!("HTTP/1.1 200 OK\r\n{}\r\n", "X: y\r\n".repeat(300)), "head_too_large"),
        ("HTTP/1.1 100 Continue\r\n\r\n".repeat(5000), "head_too_large"),
        (
            format!("HTTP/1.1 307 Go\r\nLocation: /\r\nContent-Length: 70000\r\n\r\n{long}"),
            "redirect_body_too_large",
        ),
        (
            "HTTP/1.1 307 Go\r\nLocation: ftp://x/\r\nContent-Length: 0\r\n\r\n".into(),
            "bad_redirect",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx".into(),
            "malformed_reply",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 99999999999999999999\r\n\r\n".into(),
            "malformed_reply",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
                .into(),
            "malformed_reply",
        ),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\r\n\r\n".into(), "malformed_reply"),
        ("SSH-2.0-OpenSSH\r\n".into(), "malformed_reply"),
    ] {
        let server = Script::start(move |_, peer| peer.send(&reply));
        assert_eq!(
            objload(&format!("-n 1 --json {}", server.url("/"))).exits(1).json()["errors"],
            json!({kind: 1})
        );
    }
}

#[test]
fn a_single_byte_after_a_discarded_body_ends_the_connection_and_is_not_counted() {
    let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: 30000\r\n\r\n{}", "x".repeat(30_001));
    let server = Script::start(move |_, peer| peer.send(&reply));
    let report = report(&format!("-n 3 -c 1 {}", server.url("/")));
    assert_eq!(
        (&report["bytes"]["ok"], &report["closes"]),
        (&json!(90_000), &json!({"unrequested_bytes": 2}))
    );
}

#[test]
fn bytes_that_nobody_asked_for_are_never_a_reply() {
    let server = Script::start(|_, peer| {
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nxHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc")
    });
    let report = report(&format!("-n 3 -c 1 {}", server.url("/")));
    assert_eq!(
        (&report["bytes"]["ok"], &report["closes"]),
        (&json!(3), &json!({"unrequested_bytes": 2}))
    );
}
