//! LIST as a measured operation.

use serde_json::json;

use crate::support::*;

const TWO_KEYS: &str = "<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>a</Key>\
    <Size>1</Size></Contents><Contents><Key>b</Key><Size>1</Size></Contents></ListBucketResult>";

#[test]
fn a_lane_pages_through_the_prefix_and_starts_again() {
    let sim = Sim::start(|it| it.keys = 250);
    for scheme in ["s3", "ais"] {
        let line =
            format!("{scheme}://data --list 100 --page-size 100 -c 1 -n 7 {}", sim.endpoint());
        let run = report(&line);
        let list = &run["operations"]["list"];
        assert_eq!((&list["requests"]["ok"], &list["keys"]), (&json!(7), &json!(600)));
        assert_near(&list["keys_per_s"], 600.0 / number(&run["window_s"]), 1e-9);
        assert_eq!((&run["bytes"]["ok"], &run["nodes"][0]["keys"]), (&json!(0), &json!(600)));
        let text = objload(&format!("{line} --require list.keys>1/s")).exits(0);
        text.prints("keys/s in").prints("pages/s");
        objload(&format!("{line} --require list.keys>1e12/s")).exits(3);
    }
}

#[test]
fn listings_take_their_share_of_a_mix_on_many_threads_and_clients() {
    let sim = Sim::start(|it| it.keys = 30);
    let launch = format!("--launcher 'env HOST={{}}' --remote-path {BINARY}");
    let fleet = format!("--clients a,b {launch} -c 32 --threads 16");
    let run = report(&format!("s3://data --list 25 --head 25 -n 2000 {fleet} {}", sim.endpoint()));
    let operations = &run["operations"];
    for (name, share) in [("list", 500.0), ("head", 500.0), ("get", 1000.0)] {
        assert_near(&operations[name]["requests"]["ok"], share, 0.15);
    }
    assert_eq!(number(&run["keys"]), 30.0 * number(&operations["list"]["requests"]["ok"]));
    assert_eq!(
        number(&run["bytes"]["ok"]),
        10_000.0 * number(&operations["get"]["requests"]["ok"])
    );
}

#[test]
fn a_page_that_is_refused_or_is_no_listing_fails_once_and_counts_no_key() {
    let server = Script::start(|seen, peer| match seen.number % 4 {
        _ if seen.method == "HEAD" => peer.reply("200 OK", ""),
        _ if !seen.target.contains("max-keys=2&") => peer.reply("200 OK", TWO_KEYS),
        0 => peer.reply("503 Busy", "<Error><Code>SlowDown</Code></Error>"),
        1 => peer.reply("200 OK", "<Error><Code>InternalError</Code></Error>"),
        2 => peer.reply("200 OK", &TWO_KEYS[..TWO_KEYS.len() - 20]),
        _ => peer.reply("200 OK", TWO_KEYS),
    });
    let endpoint = server.url("");
    let run =
        report(&format!("s3://data --list 100 --page-size 2 -c 1 -n 8 --endpoint {endpoint}"));
    assert_eq!(run["errors"], json!({"SlowDown": 2, "InternalError": 2, "malformed_reply": 2}));
    assert_eq!(run["keys"], 4);
}

#[test]
fn a_store_without_the_newer_listing_is_measured_with_the_older() {
    let server = Script::start(|seen, peer| match seen.target.contains("list-type") {
        _ if seen.method == "HEAD" => peer.reply("200 OK", ""),
        true => peer.reply("501 Not Implemented", ""),
        false => peer.reply("200 OK", TWO_KEYS),
    });
    let run = report(&format!("s3://data --list 100 -n 20 --endpoint {}", server.url("")));
    assert_eq!((&run["errors"], &run["keys"]), (&json!({}), &json!(40)));
}

#[test]
fn a_listing_that_makes_no_sense_is_refused() {
    let sim = Sim::start(|_| {});
    let keys = sim.site.write("keys.txt", "s3://data/a\n");
    for (line, status, cause) in [
        ("s3://data/typo --list 100", 1, "holds no object"),
        (&format!("--urls {keys} --list 10"), 2, "--list needs a prefix"),
        ("s3://data --list 60 --head 60", 2, "add up to 100"),
        ("s3://data --list 100 --page-size 0", 2, "--page-size is from 1"),
        ("s3://data --page-size 10", 2, "--list"),
        ("s3://data --list 100 --verify", 2, "this mix has none"),
        ("s3://data --list 100 --epochs 1", 2, "this mix reads none"),
        ("single --worker 127.0.0.1 s3://data --list 10", 2, "a listing has no owner"),
    ] {
        objload(&format!("{line} {}", sim.endpoint())).exits(status).says(cause);
    }
}
