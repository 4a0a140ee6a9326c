//! Whole objects from nginx, over 32 connections.

use std::{fs::File, io::Write};

use crate::{
    Client, SERVER_CORE, after, compare, json,
    nginx::{Site, free_ports, random_bytes},
};

/// Written in pieces: a client's peak memory, as the kernel tells it, includes this process's.
pub fn write_object(site: &Site, name: &str, size: usize) {
    let mut file = File::create(site.path(name)).unwrap();
    (0..size)
        .step_by(1 << 20)
        .for_each(|at| file.write_all(&random_bytes(at as u64, (size - at).min(1 << 20))).unwrap());
}

pub fn run(seconds: usize) {
    let (site, [plain, tls, entry]) = (Site::new(), free_ports());
    let http = format!(
        "access_log off; open_file_cache max=8; server {{ listen 127.0.0.1:{plain}; listen 127.0.0.1:{tls} ssl; }}
        server {{ listen 127.0.0.1:{entry}; return 307 http://127.0.0.1:{plain}$request_uri; }}"
    );
    let _nginx = site.nginx(&SERVER_CORE, &http);
    let ca = site.path("ca.pem").display().to_string();
    for (work, size, port) in [
        ("64 MiB", 64 << 20, plain),
        ("1 MiB", 1 << 20, plain),
        ("4 KiB", 4096, plain),
        ("4 KiB, 307", 4096, entry),
        ("64 MiB, TLS", 64 << 20, tls),
    ] {
        write_object(&site, &format!("www/{size}"), size);
        let url =
            format!("{}://127.0.0.1:{port}/{size}", if port == tls { "https" } else { "http" });
        let (unit, each) = if size == 4096 { ("requests", 4096.0) } else { ("GB", 1e9) };
        let of_requests = move |requests: f64| requests * size as f64 / each;
        let objload = |flags: &str| {
            Client::new(
                &format!("objload -c 32 -d {seconds}s --json --ca-cert {ca} {flags} {url}"),
                move |text, _| {
                    (
                        json(text, "/bytes_per_s") * json(text, "/window_s") / each,
                        json(text, "/window_s"),
                    )
                },
            )
        };
        let httpbench =
            Client::new(&format!("httpbench -c 32 -d {seconds}s {url}"), move |text, _| {
                (of_requests(after(text, "Reqs:", 0)), after(text, "Time:", 0))
            });
        let oha = format!(
            "oha -c 32 -z {seconds}s -w -r 10 --http-version 1.1 --insecure --no-tui --output-format json {url}"
        );
        let oha = Client::new(&oha, move |text, _| {
            (of_requests(json(text, "/statusCodeDistribution/200")), json(text, "/summary/total"))
        });
        let mut clients = vec![objload(""), httpbench.with_env([("SSL_CERT_FILE", &*ca)]), oha];
        if port != entry {
            clients.push(Client::new(
                &format!("wrk -t 1 -c 32 -d {seconds}s --timeout 60s {url}"),
                move |text, _| {
                    let time = after(text, "requests in", 0);
                    // Its bytes include unfinished bodies, as ours do. Its GB are binary.
                    let scale = if text.trim_end().ends_with("GB") { 1 << 30 } else { 1 << 20 };
                    let rate = if size == 4096 {
                        after(text, "Requests/sec:", 0)
                    } else {
                        after(text, "Transfer/sec:", 0) * f64::from(scale) / each
                    };
                    (rate * time, time)
                },
            ));
        }
        if port == plain {
            clients.push(Client::new(
                &format!("floor {port} /{size} 32 {seconds}"),
                move |text, _| (after(text, "", 0) / each, after(text, "", 2)),
            ));
            clients.push(objload("--drain copy").named("objload --drain copy"));
        }
        compare(work, unit, &clients);
    }
}
