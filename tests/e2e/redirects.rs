//! Redirects and addresses.

use objload_sim::Fault;
use serde_json::json;

use crate::support::*;

#[test]
fn bytes_go_to_the_server_and_the_redirect_to_its_issuer() {
    for status in [301, 302, 303, 307, 308] {
        let owner = Script::start(|_, peer| peer.reply("200 OK", [0; 1000]));
        let location = owner.url("/b/k?redirect");
        let entry = Script::start(move |_, peer| peer.redirect(status, &location));
        let report = report(&format!("-n 10 -c 1 --method POST {}", entry.url("/b/k")));
        let node = |server: &Script| {
            rows(&report["nodes"])
                .iter()
                .find(|node| node["address"] == server.address.to_string())
                .unwrap()
        };
        assert_eq!(
            (&node(&entry)["redirects"], &node(&entry)["bytes"]["ok"]),
            (&json!(10), &json!(0))
        );
        assert_eq!(
            (&node(&owner)["redirected"], &node(&owner)["bytes"]["ok"]),
            (&json!(10), &json!(10_000))
        );
        assert_eq!(
            (&report["connections_opened"], &report["statuses"]),
            (&json!(2), &json!({"200": 10}))
        );
        let seen = &owner.seen()[0];
        assert_eq!(
            (&*seen.method, &*seen.target),
            (if status < 307 { "GET" } else { "POST" }, "/b/k?redirect")
        );
    }
}

#[test]
fn a_loop_ends_at_the_hop_limit() {
    let sim = Sim::start(|it| it.faults = vec![Fault::RedirectLoop]);
    let report = objload(&format!("-n 2 --max-redirects 3 --json {}", sim.urls))
        .exits(1)
        .says("--max-redirects")
        .json();
    assert_eq!(
        (&report["errors"], sim.ledger().requests()),
        (&json!({"too_many_redirects": 2}), 8)
    );
}

#[test]
fn a_users_credentials_follow_only_to_trusted_hosts() {
    for (flags, forwarded) in [("", None), ("--trust-redirects 127.0.0.1", Some("Bearer s3cret"))] {
        let owner = Script::start(|_, peer| peer.reply("200 OK", "x"));
        let location = owner.url("/");
        let entry = Script::start(move |_, peer| peer.redirect(307, &location));
        let ran = objload(&format!(
            "-n 1 --json {flags} -H 'Authorization: Bearer s3cret' -H 'X-Job: 7' {}",
            entry.url("/?sig=s3cret")
        ))
        .exits(0);
        assert_eq!(entry.seen()[0].header("authorization"), Some("Bearer s3cret"));
        assert_eq!(
            (owner.seen()[0].header("authorization"), owner.seen()[0].header("x-job")),
            (forwarded, Some("7"))
        );
        assert!(!ran.stdout.contains("s3cret"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_with_three_addresses_is_loaded_evenly() {
    let [port] = free_ports();
    let servers = [1, 2, 3].map(|host| {
        Script::on(&format!("127.0.0.{host}:{port}"), |_, peer| peer.reply("200 OK", "x"))
    });
    let pin = format!("--resolve cluster.test:{port}:127.0.0.1,127.0.0.2,127.0.0.3");
    let report =
        report(&format!("-n 300 --threads 1 --bind 127.0.0.9 {pin} http://cluster.test:{port}/"));
    for (server, node) in servers.iter().zip(rows(&report["nodes"])) {
        assert_eq!(
            (&node["address"], &node["requests"]["ok"]),
            (&json!(server.address.to_string()), &json!(100))
        );
        assert!(
            server
                .seen()
                .iter()
                .all(|seen| seen.header("host") == Some(&format!("cluster.test:{port}")))
        );
    }
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn ipv6_addresses_are_reached_and_named() {
    let server = Script::on("[::1]:0", |_, peer| peer.reply("200 OK", "x"));
    assert_eq!(
        report(&format!("-n 1 {}", server.url("/")))["nodes"][0]["address"],
        server.address.to_string()
    );
    assert_eq!(server.seen()[0].header("host"), Some(&*server.address.to_string()));
}
