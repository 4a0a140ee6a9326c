//! Input, output, signals, and httpbench's command line.

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

fn echo() -> Script {
    Script::start(|_, peer| peer.reply("200 OK", [0; 1000]))
}

#[test]
fn a_list_as_people_save_it_reads_as_the_clean_one() {
    let (server, site) = (echo(), Site::new());
    let [a, b, c] = ["/a b", "/é", "/c%2Fd//../e"].map(|path| server.url(path));
    let list = site.write("urls.txt", format!("\u{feff}{a}\r\n\r\n# a comment\r\n  {b}\t\r\n{c}"));
    objload(&format!("--epochs 1 -c 1 --urls {list}")).exits(0);
    Ran::of(command(BINARY, "--epochs 1 -c 1 --urls -").stdin(fs::File::open(&list).unwrap()))
        .exits(0);
    assert_eq!(server.targets(), ["/a%20b", "/%C3%A9", "/c%2Fd//../e"].repeat(2));
}

#[test]
fn bad_input_is_refused_before_any_load() {
    let (server, site) = (echo(), Site::new());
    let url = server.url("/");
    let (bad, empty) = (
        site.write("bad.txt", format!("{url}\n\nworker-1/key\n")),
        site.write("empty.txt", "# none\n"),
    );
    for (line, cause) in [
        (format!("--urls {bad}"), "bad.txt: line 3: a URL must begin with http"),
        (format!("--urls {empty}"), "empty.txt: the list is empty"),
        (format!("{url} 127.0.0.1/key"), "127.0.0.1/key: a URL must begin with http"),
        (format!("-c 0 {url}"), "concurrency"),
        (format!("-d 30 {url}"), "such as 30s"),
        (format!("--range 0:0 {url}"), "at least 1 byte"),
        (format!("-H 'X: a\r\nY: b' {url}"), "control character"),
        (format!("-o {bad}/run.json {url}"), "run.json"),
        (format!("--ca-cert {bad} {url}"), "no certificate"),
        (format!("report {bad}"), "not a whole objload report"),
        (format!("'{url} {url}'"), "a line of its own"),
        (format!("--ca-cert /dev/zero {url}"), "16 MiB at most"),
        (format!("-H @{} {url}", site.write("headers", "A: b\n".repeat(257))), "line 257"),
        ("-c 4".into(), "name a target"),
    ] {
        objload(&line).exits(2).says(cause);
    }
    assert!(server.seen().is_empty());
}

#[test]
fn a_dry_run_sends_nothing_and_shows_no_secret() {
    let server = echo();
    let ran = objload(&format!(
        "--dry-run -n 5 -H 'X-Pass: s3cret' {}",
        server.url("/k?Signature=s3cret")
    ))
    .exits(0);
    assert!(ran.json()["duration_s"].is_null() && ran.json()["requests"] == 5);
    assert!(!ran.stdout.contains("s3cret") && server.seen().is_empty());
}

#[test]
fn a_refused_url_does_not_show_its_password() {
    for before in ["", "cat ", "s3://data --endpoint ", "aisloader -s3endpoint="] {
        let ran = objload(&format!("{before}http://me:s3cret@127.0.0.1:1")).exits(2);
        assert!(!ran.says("user or password").stderr.contains("s3cret"), "{before}");
    }
}

#[test]
fn a_run_that_cannot_start_leaves_the_output_file_as_it_was() {
    let site = Site::new();
    let old = site.write("old.json", "last week");
    for path in [&old, &format!("{old}.new")] {
        objload(&format!("-o {path} --ca-cert /nonexistent http://127.0.0.1:1/")).exits(2);
    }
    assert_eq!(
        (fs::read_to_string(&old).unwrap().as_str(), site.path("old.json.new").exists()),
        ("last week", false)
    );
}

#[test]
fn one_interrupt_ends_the_run_and_keeps_the_results() {
    let server = echo();
    let child =
        command(BINARY, &format!("-d 60s -c 1 --json {}", server.url("/"))).spawn().unwrap();
    wait_until("load arrives", || server.seen().len() > 2);
    interrupt(&child);
    let report = Ran::after(child).exits(130).json();
    assert!(number(&report["requests"]["ok"]) > 0.0 && number(&report["window_s"]) < 30.0);
}

#[test]
fn the_demo_names_its_slow_worker() {
    let report = report("demo -d 2s");
    let slow = rows(&report["findings"]).iter().filter(|finding| finding["kind"] == "slow_node");
    assert_eq!((slow.count(), rows(&report["nodes"]).len()), (1, 4), "{}", report["findings"]);
}

#[test]
fn httpbench_prints_its_two_lines_and_awk_sums_them() {
    let sim = Sim::start(|it| (it.workers, it.size, it.bytes_per_s) = (1, 1 << 20, Some(50e6)));
    let (link, url) = (sim.site.path("httpbench"), sim.urls()[0].clone());
    symlink(BINARY, &link).unwrap();
    let mut sum = 0.0;
    for (client, flags) in ["-c 4 -d 1s", "-c=4 --d=1s", "--c 4 -d 1s --"].into_iter().enumerate() {
        let ran = Ran::of(&mut command(&link, &format!("{flags} {url} {url}/GB/s")))
            .exits(0)
            .says("status_404");
        let shape: String = ran
            .stdout
            .replace(char::is_numeric, "9")
            .replace("999", "9")
            .replace("s: 99 ", "s: 9 ");
        assert_eq!(shape, "Reqs: 9  Bytes: 9.99 GB  Time: 9.99s\n→ 9.99 GB/s  (9.9 Gbps)\n");
        sum +=
            ran.stdout.lines().nth(1).unwrap().split(' ').nth(1).unwrap().parse::<f64>().unwrap();
        sim.site.write(&format!("client-{client}.out"), ran.stdout + &ran.stderr);
    }
    let mut awk = command(
        "awk",
        r"'/GB\/s/ { sum += $2 } END { print sum }' client-0.out client-1.out client-2.out",
    );
    assert_near(&Ran::of(awk.current_dir(sim.site.path(""))).json(), sum, 1e-6);
}
