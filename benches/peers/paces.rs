//! How well a schedule is kept, and what new connections cost beside httperf.

use std::process::Command;

use crate::{
    Client, SERVER_CORE, after, compare, find, is_wanted, json,
    nginx::{Site, free_ports},
};

pub fn run(seconds: usize) {
    let site = Site::new();
    let [port] = free_ports();
    let _nginx = site.nginx(
        &SERVER_CORE,
        &format!(
            "access_log off; server {{ listen 127.0.0.1:{port} backlog=4096; return 200 x; }}"
        ),
    );
    for rate in [1000, 10_000].into_iter().filter(|_| is_wanted("pace")) {
        let line = format!(
            "-c 1 {} --rate {rate} -c 32 -d {seconds}s --json http://127.0.0.1:{port}/",
            find("objload").unwrap().display()
        );
        let text = String::from_utf8(
            Command::new("taskset").args(shlex::split(&line).unwrap()).output().unwrap().stdout,
        )
        .unwrap();
        let [achieved, p50, p99] = ["/requests_per_s", "/pace/lag_ms/p50", "/pace/lag_ms/p99"]
            .map(|pointer| json(&text, pointer));
        println!(
            "pace: {rate}/s offered, {achieved:.1}/s achieved; lag p50 {p50:.3} ms, p99 {p99:.3} ms\n"
        );
    }
    let client = |program| {
        let line = format!(
            "{program} --server 127.0.0.1 --port {port} --rate 1000 --num-conns {} --timeout 5",
            seconds * 1000
        );
        Client::new(&line, |text, _| (after(text, "replies", 0), after(text, "test-duration", 0)))
    };
    compare("pace, 1,000 connections/s", "replies", &["objload httperf", "httperf"].map(client));
}
