//! Against a real nginx, and its own log.

use std::fs;

use serde_json::json;

use crate::support::*;

/// The lines of `access.log`, once there are `count`.
pub fn logged(site: &Site, count: usize) -> Vec<String> {
    let lines = || {
        fs::read_to_string(site.path("access.log"))
            .unwrap()
            .lines()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    wait_until("nginx has logged every request", || lines().len() >= count);
    let lines = lines();
    site.write("access.log", "");
    lines
}

pub fn log(site: &Site, format: &str) -> String {
    format!("log_format test '{format}'; access_log {} test;", site.path("access.log").display())
}

#[test]
#[ignore = "needs nginx"]
fn byte_counts_agree_with_the_access_log() {
    let site = Site::new();
    let [plain, tls, entry] = free_ports();
    let sizes = [0, 1, 4096, 70_000, 1 << 20, 20_000_001];
    for size in sizes {
        site.write(&format!("www/{size}"), random_bytes(1, size));
    }
    let _nginx = site.nginx(&[], &format!(
        "{} server {{ listen 127.0.0.1:{plain}; listen 127.0.0.1:{tls} ssl; location /chunked/ {{ alias {}/; ssi on; ssi_types *; }} }}
        server {{ listen 127.0.0.1:{entry}; return 307 http://127.0.0.1:{plain}$request_uri; }}",
        log(&site, "$bytes_sent"), site.path("www").display()
    ));
    for (root, hops, drain) in [
        (format!("http://127.0.0.1:{plain}"), 1, "discard"),
        (format!("http://127.0.0.1:{plain}/chunked"), 1, "discard"),
        (format!("https://127.0.0.1:{tls}"), 1, "copy"),
        (format!("http://127.0.0.1:{entry}"), 2, "discard"),
    ] {
        let urls = sizes.map(|size| format!("{root}/{size}")).join(" ");
        let report =
            report(&format!("--epochs 5 -c 4 --ca-cert {} {urls}", site.path("ca.pem").display()));
        assert_eq!(
            all_bytes(&report),
            logged(&site, 30 * hops).iter().map(|line| line.parse::<u64>().unwrap()).sum::<u64>(),
            "{root}"
        );
        assert_eq!(
            (&report["bytes"]["ok"], &report["clients"][0]["drain"]),
            (&json!(5 * sizes.iter().sum::<usize>()), &json!(drain))
        );
    }
}

#[test]
#[ignore = "needs nginx"]
fn three_addresses_share_one_name_and_certificate() {
    let site = Site::new();
    let [port] = free_ports();
    let listen = [1, 2, 3].map(|host| format!("listen 127.0.0.{host}:{port} ssl;")).concat();
    let _nginx = site.nginx(
        &[],
        &format!(
            "{} server {{ {listen} return 200 x; }}",
            log(&site, "$ssl_server_name $http_host $remote_addr")
        ),
    );
    let target = format!(
        "--resolve cluster.test:{port}:127.0.0.1,127.0.0.2,127.0.0.3 https://cluster.test:{port}/"
    );
    let report = report(&format!(
        "-n 90 --threads 1 --bind 127.0.0.9 --ca-cert {} {target}",
        site.path("ca.pem").display()
    ));
    assert_eq!(
        rows(&report["nodes"])
            .iter()
            .map(|node| number(&node["requests"]["ok"]))
            .collect::<Vec<_>>(),
        [30.0; 3]
    );
    assert_eq!(logged(&site, 90), vec![format!("cluster.test cluster.test:{port} 127.0.0.9"); 90]);
    objload(&format!("-n 1 {target}")).exits(1).says("--ca-cert");
    objload(&format!("-n 1 --insecure {target}")).exits(0);
}

#[test]
#[ignore = "needs nginx"]
fn a_client_certificate_is_presented_and_no_credential_follows_to_http() {
    let site = Site::new();
    let [port] = free_ports();
    let owner = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let [ca, cert, key] =
        ["ca.pem", "cert.pem", "key.pem"].map(|name| site.path(name).display().to_string());
    let _nginx = site.nginx(&[], &format!(
        "access_log off; server {{ listen 127.0.0.1:{port} ssl; ssl_verify_client on; ssl_client_certificate {ca}; return 307 {}; }}",
        owner.url("/")
    ));
    let line = format!(
        "-n 1 --ca-cert {ca} --trust-redirects any -H 'Authorization: x' -H 'Cookie: y' https://127.0.0.1:{port}/"
    );
    objload(&line).exits(1).says("status 400");
    objload(&format!("{line} --cert {cert} --key {key}")).exits(0);
    assert_eq!(
        (owner.seen()[0].header("authorization"), owner.seen()[0].header("cookie")),
        (None, None)
    );
}

#[test]
#[ignore = "needs nginx"]
fn huge_bodies_and_a_million_replies_are_exact_in_flat_memory() {
    let site = Site::new();
    let [port] = free_ports();
    fs::File::create(site.path("www/huge")).unwrap().set_len(5 << 30).unwrap();
    let _nginx = site.nginx(&[], &format!("access_log off; server {{ listen 127.0.0.1:{port}; location /tiny {{ return 200 x; }} }}"));
    let memory_of = |flags: &str, path: &str, bytes: u64| {
        let (ran, memory) = with_memory(&format!("{flags} --json http://127.0.0.1:{port}/{path}"));
        assert_eq!(ran.json()["bytes"]["ok"], bytes);
        assert!(memory < 32 << 20, "{memory}");
        memory
    };
    memory_of("-c 8 -n 8", "huge", 40 << 30);
    let [few, many] = [10_000, 1_000_000]
        .map(|count| memory_of(&format!("-c 32 --threads 1 -n {count}"), "tiny", count));
    // This allows about two bytes a reply.
    assert!(many < few + (2 << 20), "{few} {many}");
}
