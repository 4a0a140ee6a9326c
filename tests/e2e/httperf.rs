//! httperf's command line, beside the real one.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, thread::sleep, time::Duration};

use crate::{real_nginx::log, support::*};

fn httperf(server: &Script, line: &str) -> Ran {
    objload(&format!("httperf --server 127.0.0.1 --port {} {line}", server.address.port()))
}

#[test]
fn autobenchs_prefixes_work_through_a_link_and_the_native_report_is_saved() {
    let server = Script::start(|_, peer| peer.redirect(302, "/elsewhere"));
    let site = Site::new();
    let link = site.path("httperf");
    let saved = site.path("run.json").display().to_string();
    symlink(BINARY, &link).unwrap();
    let line = format!(
        "--server 127.0.0.1 --uri /x --num-conn 5 --num-call=3 --timeout 5 --ra 100 --port {} --hog --output {saved}",
        server.address.port()
    );
    Ran::of(&mut command(link, &line))
        .exits(0)
        .says("--hog")
        .prints("Total: connections 5 requests 15 replies 15")
        .prints("3xx=15");
    assert_eq!(
        (server.targets(), &report(&format!("report {saved}"))["statuses"]["302"]),
        (vec!["/x".to_owned(); 15], &15.into())
    );
}

#[test]
fn errors_fall_into_httperfs_classes() {
    let silent = Script::start(|_, peer| peer.linger());
    httperf(&silent, "--timeout 0.1 --num-conns 2").exits(0).prints("total 2 client-timo 2");
    httperf(&Script::start(|_, _| hang_up()), "--num-calls 2").prints("connreset 1");
    let slow = Script::start(|_, peer| {
        sleep(Duration::from_millis(400));
        peer.reply("200 OK", "")
    });
    httperf(&slow, "--timeout 0.1 --think-timeout 5").prints("Errors: total 0");
    objload(&format!("httperf --server 127.0.0.1 --port {}", free_ports::<1>()[0]))
        .exits(0)
        .prints("connrefused 1");
}

#[test]
fn a_failure_status_ends_a_session_or_is_retried() {
    let start = || {
        Script::start(|seen, peer| {
            peer.reply(if seen.number == 1 { "503 Busy" } else { "200 OK" }, "")
        })
    };
    httperf(&start(), "--wsess 1,3,0 --failure-status 503")
        .prints("(0/1)")
        .prints("histogram: 0 0 1");
    httperf(&start(), "--wsess 1,3,0 --failure-status 503 --retry-on-failure")
        .prints("(1/1)")
        .prints("replies 4");
}

#[test]
fn what_cannot_be_honoured_is_said() {
    let server = Script::start(|_, peer| peer.reply("200 OK", ""));
    let site = Site::new();
    httperf(&server, "--ssl --ssl-ciphers RC4-MD5").exits(2).says("TLS_AES_128_GCM_SHA256");
    httperf(&server, &format!("--wsesslog 1,0,{}", site.write("bad", "/a\n/b thing=1\n")))
        .exits(2)
        .says("bad: line 2");
    httperf(&server, "--add-header 'X: y'").exits(2).says(r"\n");
    assert!(server.seen().is_empty());
}

/// What nginx saw: each connection's requests in order, and the connections sorted.
fn connections(site: &Site) -> Vec<Vec<String>> {
    sleep(Duration::from_millis(100));
    let mut by_connection = BTreeMap::<String, Vec<String>>::new();
    for (connection, request) in fs::read_to_string(site.path("access.log"))
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(' '))
    {
        by_connection.entry(connection.into()).or_default().push(request.into());
    }
    site.write("access.log", "");
    let mut connections: Vec<_> = by_connection.into_values().collect();
    connections.sort();
    connections
}

/// Lines of counts and sizes stay whole; in the others each number is reduced to its decimals.
fn comparable(output: &str) -> Vec<String> {
    let exact = [
        "httperf --",
        "Connection length",
        "Request size",
        "Reply size",
        "Reply status",
        "Errors",
        "Session:",
        "Session length",
        "SS",
        "RS",
        "RB",
    ];
    let line = |line: &str| match line.split_once("test-duration") {
        Some((counts, _)) => counts.to_owned(),
        None if exact.iter().any(|start| line.starts_with(start)) => {
            line.replace(r"X-Job: 7\n", "...")
        }
        None => {
            let shape = line.replace(|c: char| c.is_ascii_digit(), "9");
            let word = |word: &str| {
                word.split_once('.').map_or(word.replace('9', ""), |(whole, rest)| {
                    format!("{}.{rest}", whole.replace('9', ""))
                })
            };
            shape.split(' ').map(word).collect::<Vec<_>>().join(" ")
        }
    };
    output.lines().filter(|line| !line.starts_with("RH")).map(line).collect()
}

#[test]
#[ignore = "needs httperf and nginx"]
fn the_server_and_the_reader_see_what_they_do_with_the_real_httperf() {
    let site = Site::new();
    let [port, tls, inner] = free_ports();
    site.write("www/index.html", "one\ntwo\n");
    let _nginx = site.nginx(&[], &format!(
        "{} server {{ listen 127.0.0.1:{inner}; access_log off; return 200 posted; }}
        server {{ listen 127.0.0.1:{port}; listen 127.0.0.1:{tls} ssl; add_header Set-Cookie 'id=7; path=/';
            location /post {{ proxy_pass http://127.0.0.1:{inner}; }} location /moved {{ return 302 /; }}
            location /close {{ keepalive_timeout 0; return 200 bye; }} location /chunked/ {{ alias {}/; ssi on; }} }}",
        log(&site, "$connection $request $http_host $http_cookie $http_x_job $request_body"), site.path("www").display()
    ));
    let list = site.write("list", "/index.html\0/absent\0/moved\0");
    let script = site.write("sessions", "# two\n/ think=0.05\n /index.html\n /post method=POST contents='a=1 b'\n/absent\n\n/ method=HEAD\n");
    for line in [
        "".into(),
        "--num-conns 20 --rate 100 --num-calls 3 --timeout 5".into(),
        "--num-conn 3 --num-call 8 --burst-length 4 --uri /index.html".into(),
        "--num-conns 10 --period e0.01 --uri /moved --close-with-reset".into(),
        "--num-conns 10 --period u0.005,0.01 --method HEAD --hog".into(),
        r"--num-calls 2 --http-version 1.0 --server-name store --add-header 'X-Job: 7\n'".into(),
        "--no-host-hdr --send-buffer 8192 --recv-buffer 65536".into(),
        "--num-calls 2 --uri /chunked/ --print-reply --print-request".into(),
        format!("--num-conns 2 --num-calls 4 --wlog y,{list}"),
        "--num-conns 2 --num-calls 9 --wset 1024,0.25 --uri /set --client 1/3".into(),
        "--wsess 3,6,0.02 --burst-length 3 --rate 20 --session-cookie".into(),
        "--wsess 2,3,0 --uri /absent --failure-status 404".into(),
        "--wsess 1,4,0 --burst-length 4 --max-piped-calls 2 --max-connections 2".into(),
        "--wsess 2,3,0 --uri /close".into(),
        format!("--wsesslog 3,0.01,{script} --session-cookie"),
        format!("--ssl --port {tls} --num-conns 2 --num-calls 2"),
        format!("--port {} --num-conns 3", free_ports::<1>()[0]),
    ] {
        let [theirs, ours] =
            ["httperf".into(), format!("{BINARY} httperf")].map(|program: String| {
                let ran = Ran::of(&mut command(
                    "timeout",
                    &format!("-s KILL 10 {program} --server 127.0.0.1 --port {port} {line}"),
                ))
                .exits(0);
                // Without a Host header, 0.9.0 sends one line end too many.
                let output = if line.contains("no-host") {
                    ran.stdout.replace("[B]: 47", "[B]: 45")
                } else {
                    ran.stdout
                };
                (connections(&site), comparable(&output))
            });
        assert_eq!(ours.0, theirs.0, "{line}");
        // 0.9.0 goes on writing to a connection that was closed, and counts the resets.
        assert!(
            ours.1 == theirs.1 || line.contains("/close"),
            "{line}
{:#?}
{:#?}",
            ours.1,
            theirs.1
        );
    }
}

#[test]
#[ignore = "needs nginx and GNU time"]
fn ten_thousand_open_connections_fit_in_100_mebibytes() {
    let site = Site::new();
    let [port] = free_ports();
    let _nginx = site.nginx(
        &[],
        &format!(
            "access_log off; server {{ listen 127.0.0.1:{port} backlog=4096; return 200 x; }}"
        ),
    );
    let (ran, memory) = with_memory(&format!(
        "httperf --server 127.0.0.1 --port {port} --wsess 10000,2,6 --rate 2500"
    ));
    ran.prints("<=10000 concurrent").prints("(10000/10000)");
    println!("{} MiB", memory >> 20);
    // The code of a debug build takes about 10 MiB more.
    let limit = if cfg!(debug_assertions) { 110 } else { 100 };
    assert!(memory < limit << 20);
}
