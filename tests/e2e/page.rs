//! The HTML report.

use std::fs;

use objload_sim::Fault;
use serde_json::{Value, json};

use crate::support::*;

const MARKUP: &str = "</title></style><script>alert(1)</script><img src=/leak>\x1b[2J";

/// A sweep of a fleet over `workers`, with markup wherever a report holds foreign text.
fn sweep_with_markup(workers: u16) -> (Value, String, Ran) {
    let sim = Sim::start(|it| {
        (it.workers, it.keys) = (workers, 4 * u64::from(workers));
        it.faults = vec![Fault::SlowWorker(1, 100e3), Fault::NotFound(7)];
    });
    let fleet = crate::fleet::local(&sim.site, "");
    let report =
        report(&format!("sweep --over 8,16 -d 1s --clients a,b {fleet} {}", sim.urls)).to_string();
    let quoted = json!(MARKUP).to_string();
    let report = ["127.0.0.1", "status_404"].iter().fold(report, |report, text| {
        report.replace(text, &format!("{text}{}", quoted.trim_matches('"')))
    });
    let saved =
        sim.site.write("run.json", report.replace(r#""name":"a""#, &format!(r#""name":{quoted}"#)));
    let ran = objload(&format!("report {saved} --html {saved}.html")).exits(0);
    let page = fs::read_to_string(format!("{saved}.html")).unwrap();
    (crate::support::report(&format!("report {saved}")), page, ran)
}

#[test]
fn foreign_text_stays_text() {
    let (_, page, ran) = sweep_with_markup(4);
    assert!(page.contains("&lt;script&gt;") && ran.stdout.contains("<script>"));
    assert!(!page.contains("<script") && !page.contains("<img"));
    assert!(!page.contains('\x1b') && !ran.stdout.contains('\x1b'));
}

/// Reads the page in a frame, once it has been laid out.
const READER: &str = r#"<!doctype html><link rel=icon href="data:,"><pre></pre>
<iframe src="/page" width="1000" height="800" onload="
    const all = (selector) => [...this.contentDocument.querySelectorAll(selector)];
    const drawn = (shape) => shape.getBBox().width > 0 && shape.getBBox().height > 0;
    document.querySelector('pre').textContent = encodeURIComponent(JSON.stringify({
        tiles: all('.tiles b').map((tile) => [Number(tile.textContent.replaceAll(',', '')), tile.nextSibling.textContent]),
        shapes: all('svg').map((svg) => [...svg.querySelectorAll('polygon, polyline, rect')].filter(drawn).length),
        rows: all('tbody tr').map((row) => [...row.cells].map((cell) => cell.textContent)),
        foreign: all('script, img').length,
        overflow: all('html')[0].scrollWidth - all('html')[0].clientWidth,
    }))"></iframe>"#;

/// What `reader` sees of `page` in Chromium. The page must fetch nothing.
pub fn in_browser(page: String, reader: &'static str) -> Value {
    let server = Script::start(move |seen, peer| {
        peer.reply(
            "200 OK\r\nContent-Type: text/html",
            if seen.target == "/" { reader } else { &page },
        )
    });
    let profile = Site::new();
    let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let line = format!(
        "120 chromium --headless {as_root} --disable-gpu --disable-background-networking --disable-component-update \
        --no-first-run --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --enable-logging=stderr \
        --user-data-dir={} --dump-dom {}",
        profile.path("").display(),
        server.url("/")
    );
    let ran = Ran::of(command("timeout", &line).env("HOME", profile.path(""))).exits(0);
    // The page's policy turns a request to any other place into a console error.
    assert!(!ran.stderr.contains("CONSOLE"), "{}", ran.stderr);
    assert_eq!(server.targets(), ["/", "/page"]);

    let encoded = ran.stdout.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0;
    serde_json::from_slice(&Vec::from_iter(percent_encoding::percent_decode_str(encoded))).unwrap()
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_draws_the_figures_of_the_json_and_fetches_nothing() {
    let (report, page, _) = sweep_with_markup(200);
    let seen = in_browser(page, READER);
    assert_eq!((&seen["foreign"], &seen["overflow"]), (&json!(0), &json!(0)));
    let shapes = rows(&seen["shapes"]);
    assert!(shapes.len() == 5 && shapes.iter().all(|count| number(count) > 0.0), "{shapes:?}");
    let speed = number(&report["bytes_per_s"]);
    let times = &report["latency_ms"]["total"];
    assert_eq!(rows(&seen["tiles"]).len(), 6);
    for tile in rows(&seen["tiles"]) {
        let figure = match tile[1].as_str().unwrap() {
            "GB/s" => speed / 1e9,
            "MB/s" => speed / 1e6,
            "kB/s" => speed / 1e3,
            "Gbps" => 8.0 * speed / 1e9,
            "Mbps" => 8.0 * speed / 1e6,
            "kbps" => 8.0 * speed / 1e3,
            "requests/s" => number(&report["requests_per_s"]),
            "ms at p50" => number(&times["p50"]),
            "ms at p99" => number(&times["p99"]),
            "failed" => number(&report["requests"]["failed"]),
            unit => panic!("a tile has the unit {unit:?}"),
        };
        assert_near(&tile[0], figure, 0.006);
    }
    for node in rows(&report["nodes"]) {
        let port = node["address"].as_str().unwrap().rsplit_once(':').unwrap().1;
        let row = rows(&seen["rows"])
            .iter()
            .find(|row| row[0].as_str().unwrap().ends_with(&format!(":{port}")))
            .unwrap();
        assert_eq!(row[2].as_str().unwrap().replace(',', ""), node["requests"]["ok"].to_string());
    }
}
