//! Whole objects from nginx.

use std::{fs::File, io::Write};

use crate::{
    Client, SERVER_CORE, after, compare, is_wanted, json,
    nginx::{Site, free_ports, random_bytes},
};

const SMALL: usize = 4096;

/// Written in pieces: a client's peak memory, as the kernel tells it, includes this process's.
pub fn write_object(site: &Site, name: &str, size: usize) {
    let mut file = File::create(site.path(name)).unwrap();
    (0..size)
        .step_by(1 << 20)
        .for_each(|at| file.write_all(&random_bytes(at as u64, (size - at).min(1 << 20))).unwrap());
    // Otherwise the kernel would write it out in the middle of a round.
    file.sync_all().unwrap();
}

pub fn run(seconds: usize) {
    let site = Site::new();
    let [plain, tls, entry] = free_ports();
    let http = format!(
        "access_log off; open_file_cache max=8;
        server {{ listen 127.0.0.1:{plain} backlog=4096; listen 127.0.0.1:{tls} ssl; }}
        server {{ listen 127.0.0.1:{entry}; return 307 http://127.0.0.1:{plain}$request_uri; }}"
    );
    let _nginx = site.nginx(&SERVER_CORE, &http);
    // tlsfloor makes one request, so its object must outlast the run. This one is all a hole.
    File::create(site.path("www/endless")).unwrap().set_len((seconds as u64) << 34).unwrap();

    let measure = |work: &str, size, port, connections, clients: fn(&Gets) -> Vec<Client>| {
        if is_wanted(work) {
            write_object(&site, &format!("www/{size}"), size);
            let scheme = if port == tls { "https" } else { "http" };
            let url = format!("{scheme}://127.0.0.1:{port}/{size}");
            let ca = site.path("ca.pem").display().to_string();
            let gets = Gets { url, port, size, connections, seconds, ca };
            compare(work, gets.unit().0, &clients(&gets));
        }
    };
    for (work, size) in [("64 MiB", 64 << 20), ("1 MiB", 1 << 20), ("4 KiB", SMALL)] {
        measure(work, size, plain, 32, |gets| {
            let copying = gets.objload("--drain copy").named("objload --drain copy");
            vec![gets.objload(""), gets.httpbench(), gets.oha(), gets.wrk(), gets.floor(), copying]
        });
    }
    measure("1 MiB, 1,000 connections", 1 << 20, plain, 1000, |gets| {
        vec![gets.objload(""), gets.wrk(), gets.floor()]
    });
    measure("4 KiB, 307", SMALL, entry, 32, |gets| {
        vec![gets.objload(""), gets.httpbench(), gets.oha()]
    });
    measure("64 MiB, TLS", 64 << 20, tls, 32, |gets| {
        vec![gets.objload(""), gets.httpbench(), gets.oha(), gets.wrk(), gets.tlsfloor("decrypt")]
    });
    measure("64 MiB, TLS, --drain skim", 64 << 20, tls, 32, |gets| {
        vec![gets.objload("--drain skim"), gets.wrk(), gets.tlsfloor("walk"), gets.tlsfloor("hop")]
    });
}

/// The work that each client is given.
struct Gets {
    url: String,
    port: u16,
    size: usize,
    connections: usize,
    seconds: usize,
    ca: String,
}

impl Gets {
    /// The name of the unit of work, and the bytes in one.
    fn unit(&self) -> (&'static str, f64) {
        if self.size == SMALL { ("requests", SMALL as f64) } else { ("GB", 1e9) }
    }

    /// `read` finds the bytes and the seconds in the client's output.
    fn client(&self, line: &str, read: impl Fn(&str) -> (f64, f64) + 'static) -> Client {
        let (_, unit) = self.unit();
        Client::new(line, move |text, _| {
            let (bytes, seconds) = read(text);
            (bytes / unit, seconds)
        })
    }

    fn objload(&self, flags: &str) -> Client {
        let Self { url, connections, seconds, ca, .. } = self;
        let line =
            format!("objload -c {connections} -d {seconds}s --json --ca-cert {ca} {flags} {url}");
        self.client(&line, |text| {
            (json(text, "/bytes_per_s") * json(text, "/window_s"), json(text, "/window_s"))
        })
    }

    fn httpbench(&self) -> Client {
        let Self { url, connections, seconds, ca, .. } = self;
        let size = self.size as f64;
        let line = format!("httpbench -c {connections} -d {seconds}s {url}");
        self.client(&line, move |text| (after(text, "Reqs:", 0) * size, after(text, "Time:", 0)))
            .with_env([("SSL_CERT_FILE", ca.as_str())])
    }

    fn oha(&self) -> Client {
        let Self { url, connections, seconds, .. } = self;
        let size = self.size as f64;
        let flags = "-w -r 10 --http-version 1.1 --insecure --no-tui --output-format json";
        self.client(&format!("oha -c {connections} -z {seconds}s {flags} {url}"), move |text| {
            (json(text, "/statusCodeDistribution/200") * size, json(text, "/summary/total"))
        })
    }

    fn wrk(&self) -> Client {
        let Self { url, connections, seconds, .. } = self;
        let size = self.size;
        let line = format!("wrk -t 1 -c {connections} -d {seconds}s --timeout 60s {url}");
        self.client(&line, move |text| {
            let time = after(text, "requests in", 0);
            // Its bytes include unfinished bodies, as ours do. Its GB are binary.
            let scale = if text.trim_end().ends_with("GB") { 1 << 30 } else { 1 << 20 };
            let bytes_per_s = if size == SMALL {
                after(text, "Requests/sec:", 0) * SMALL as f64
            } else {
                after(text, "Transfer/sec:", 0) * f64::from(scale)
            };
            (bytes_per_s * time, time)
        })
    }

    fn floor(&self) -> Client {
        let Self { port, size, connections, seconds, .. } = self;
        let line = format!("floor {port} /{size} {connections} {seconds}");
        self.client(&line, |text| (after(text, "", 0), after(text, "", 2)))
    }

    fn tlsfloor(&self, mode: &str) -> Client {
        let seconds = self.seconds;
        let line = format!("tlsfloor {} /endless {mode} {seconds}", self.port);
        self.client(&line, move |text| (after(text, "", 0), seconds as f64))
            .named(&format!("tlsfloor {mode}"))
    }
}
