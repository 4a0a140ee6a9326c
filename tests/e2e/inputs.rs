//! Input as users write it, and outputs that are saved whole or not at all.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::Value;

use crate::support::*;

fn server() -> Script {
    Script::start(|seen, peer| {
        peer.body(seen)?;
        peer.reply("200 OK", "x")
    })
}

fn saved_report(path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn no_output_may_name_an_input() {
    let server = server();
    let site = Site::new();
    let url = server.url("/");
    let httperf = format!("httperf --server 127.0.0.1 --port {}", server.address.port());
    let alias = site.path("alias").display().to_string();
    let input = site.path("input").display().to_string();
    symlink(&input, &alias).unwrap();
    let saved = report(&format!("-n 1 {url}")).to_string();
    for (content, line) in [
        (url.as_str(), format!("--urls {input} -o {input}")),
        (&url, format!("--urls {input} --html {alias}")),
        (&url, format!("--urls - -o {input}")),
        ("A: b", format!("-H @{input} -o {alias} {url}")),
        ("a key", format!("--cert {input} -o {input} {url}")),
        ("127.0.0.1|a", format!("fan-in --owners {input} -o {input} {url}")),
        ("/a", format!("{httperf} --wsesslog 1,0,{input} --output {input}")),
        ("/a", format!("{httperf} --wlog y,{input} --output {alias}")),
        (&saved, format!("merge {input} -o {input}")),
        (&saved, format!("report {input} --html {alias}")),
    ] {
        site.write("input", content);
        let ran = Ran::of(command(BINARY, &line).stdin(File::open(&input).unwrap()));
        ran.exits(2).says("would overwrite the input");
        assert_eq!(fs::read_to_string(&input).unwrap(), content, "{line}");
    }
    objload(&format!("-o {input}.new --html {input}.new {url}")).exits(2).says("the same file");
    assert_eq!(server.seen().len(), 1);
    objload(&format!("report {input} --require errors=0 -o {input}")).exits(0);
    assert_eq!(saved_report(&input)["requirements"][0]["met"], true);
}

#[test]
fn a_save_that_runs_out_of_room_fails_and_keeps_the_old_file() {
    let server = server();
    let site = Site::new();
    let old = site.write("old", "last week");
    let new = site.path("new").display().to_string();
    let files = || fs::read_dir(site.path("")).unwrap().count();
    let before = files();
    let port = server.address.port();
    for line in [
        format!("-n 1 -o {old} --html {new} {}", server.url("/")),
        format!("-n 1 -o {new} --html {old} {}", server.url("/")),
        format!("httperf --server 127.0.0.1 --port {port} --output {old}"),
    ] {
        // A limit on the size of files fails a write part of the way, as a full disk does.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec {BINARY} {line}");
        let ran = Ran::of(command("sh", "-c").arg(script));
        ran.exits(1).says(&format!("{old} was not saved")).prints("connections");
        assert_eq!(fs::read_to_string(&old).unwrap(), "last week");
        assert_eq!(files(), before);
    }
    objload(&format!("-n 1 -o /dev/full {}", server.url("/"))).exits(1).says("was not saved");
}

#[test]
fn a_save_keeps_links_and_permissions_and_writes_to_descriptors() {
    let server = server();
    let site = Site::new();
    let run = format!("-n 1 {}", server.url("/"));
    let private = site.write("private", "x".repeat(100_000));
    fs::set_permissions(&private, Permissions::from_mode(0o600)).unwrap();
    for target in ["private", "not-yet"] {
        let link = site.path(&format!("to-{target}"));
        symlink(target, &link).unwrap();
        objload(&format!("{run} -o {}", link.display())).exits(0);
        assert!(link.is_symlink());
        assert_eq!(saved_report(site.path(target))["requests"]["ok"], 1);
    }
    assert_eq!(fs::metadata(&private).unwrap().permissions().mode() & 0o777, 0o600);

    let line = format!("{run} -o /dev/stdout");
    let piped = objload(&line).exits(0).stdout;
    Ran::of(command(BINARY, &line).stdout(File::create(site.path("log")).unwrap())).exits(0);
    for output in [piped, fs::read_to_string(site.path("log")).unwrap()] {
        let (json, text) = output.split_once('\n').unwrap();
        assert_eq!(serde_json::from_str::<Value>(json).unwrap()["requests"]["ok"], 1);
        assert!(text.starts_with("Throughput"), "{text}");
    }
    objload(&format!("{run} -o {private}.d/")).exits(2).says("names a folder");
}

#[test]
fn a_target_is_never_read_as_another_request() {
    let server = server();
    let site = Site::new();
    let url = server.url("/scan");
    for (line, cause) in [
        (format!("{url}#2.dcm"), "%23"),
        (format!("{url} #2.dcm"), "%23"),
        (format!("{url} POST x=1"), "a method (POST)"),
        (format!("POST {url}"), "a method (POST)"),
        (format!("GET {url} HTTP/1.1"), "nothing after it"),
    ] {
        objload(&format!("-n 1 '{line}'")).exits(2).says(cause);
        objload(&format!("-n 1 --urls {}", site.write("urls", line))).exits(2).says(cause);
    }
    let list = site.write("urls", format!("GET {url}\n\nGET  {url}%232.dcm\n"));
    objload(&format!("--epochs 1 -c 1 --urls {list}")).exits(0);
    assert_eq!(server.targets(), ["/scan", "/scan%232.dcm"]);
}

#[test]
fn a_header_file_may_hold_tabs() {
    let server = server();
    let site = Site::new();
    let headers =
        site.write("headers", "\u{feff}X-A:\tone\r\n# no header\r\nX-B: two\tthree\t\r\n");
    objload(&format!("-n 1 -H @{headers} {}", server.url("/"))).exits(0);
    let seen = &server.seen()[0];
    assert_eq!([seen.header("x-a"), seen.header("x-b")], [Some("one"), Some("two\tthree")]);
}

#[test]
fn a_session_file_is_sent_byte_for_byte() {
    let server = server();
    let site = Site::new();
    let port = server.address.port();
    let httperf = format!("httperf --server 127.0.0.1 --port {port} --print-request --wsesslog");
    let sent = |file: &[u8], bytes: &[u8]| {
        let ran = objload(&format!("{httperf} 1,0,{}", site.write("sessions", file))).exits(0);
        assert!(ran.bytes.windows(bytes.len()).any(|part| part == bytes), "{}", ran.stdout);
    };
    sent(b"# caf\xe9\nindex.html method=POST contents=caf\xe9\xa0\n", b"SB0:caf\xe9\xa0\n");
    assert_eq!(server.targets(), ["index.html"]);
    sent(b"/caf\xe9.html\n", b"GET /caf\xe9.html HTTP/1.1");
}

#[test]
fn steps_set_the_length_of_the_run() {
    let dry_run = |flags: &str| objload(&format!("--dry-run {flags} http://127.0.0.1:1/"));
    for (flags, seconds) in [
        ("-d .3s", 0.3),
        ("--rate 100", 30.0),
        ("--rate 100:30s,200", 60.0),
        ("--rate 100:30s,200:5s --warmup 3s", 35.0),
        ("--rate 100:30s,200 -d 45s", 45.0),
    ] {
        assert_eq!(dry_run(flags).exits(0).json()["duration_s"], seconds, "{flags}");
    }
    dry_run("--rate 100:30s,200 -d 30s").exits(0).says("before the last step");
    dry_run("--rate 0").exits(2).says("above 0");
    dry_run("--rate 10:1s,0 -n 100").exits(2).says("for ever");
}
