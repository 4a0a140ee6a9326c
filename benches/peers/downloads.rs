//! One object from nginx: to nowhere, into a pipe and into a file.

use crate::{
    Client, Output, SERVER_CORE, compare,
    gets::write_object,
    is_wanted,
    nginx::{Site, free_ports},
};

pub fn run(seconds: usize) {
    let site = Site::new();
    let [port] = free_ports();
    let http = format!(
        "access_log off;
        server {{ listen 127.0.0.1:{port}; location /capped {{ limit_rate 20000000; }} }}"
    );
    let _nginx = site.nginx(&SERVER_CORE, &http);
    // The object is written when it is first needed.
    let client = |line: &str, name: &str| {
        let size = seconds * if name == "capped" { 64 << 20 } else { 512 << 20 };
        let path = format!("www/{name}");
        if !site.path(&path).exists() {
            write_object(&site, &path, size);
        }
        Client::moving(&format!("{line} http://127.0.0.1:{port}/{name}"), size as f64 / 1e9)
    };
    let streamers = |name, output| {
        ["objload cat -q", "htcat", "curl -sf"].map(|line| client(line, name).writing_to(output))
    };
    let copy = site.path("copy").display().to_string();

    let work = "cat, 20 MB/s a connection";
    if is_wanted(work) {
        let mut clients = Vec::from(streamers("capped", Output::Nowhere));
        // aria2c cannot stream, so it writes a file.
        let flags = "-q -x16 -s16 -k1M --file-allocation=none --allow-overwrite";
        clients.push(client(&format!("aria2c {flags} -d {}", site.path("").display()), "capped"));
        compare(work, "GB", &clients);
    }
    for (work, output) in [("cat into a pipe", Output::Pipe), ("cat into a file", Output::File)] {
        if is_wanted(work) {
            compare(work, "GB", &streamers("free", output));
        }
    }
    let work = "cat -o, which syncs";
    if is_wanted(work) {
        let ours = client(&format!("objload cat -q -o {copy}"), "free");
        let curl = client(&format!("sh -c 'curl -sf -o {copy} $0 && sync {copy}'"), "free");
        compare(work, "GB", &[ours, curl.named("curl, then sync")]);
    }
}
