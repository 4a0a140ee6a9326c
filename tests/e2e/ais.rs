//! `ais://` targets, against the simulator's protocol.

use objload_sim::Fault;
use serde_json::json;

use crate::support::*;

#[test]
fn a_paged_listing_is_read_through_the_gateway() {
    let sim = Sim::start(|config| (config.keys, config.size) = (2500, 10));
    let report = report(&format!("ais://data {} --epochs 1", sim.endpoint()));
    assert_eq!((&report["requests"]["ok"], &report["redirects"]), (&json!(2500), &json!(2500)));
    let serving = rows(&report["nodes"]).iter().filter(|node| node["bytes"]["ok"] != 0);
    assert_eq!((serving.count(), sim.asked(r#""list""#).len()), (3, 3));
}

#[test]
fn a_bucket_is_created_filled_verified_and_cleaned() {
    let sim = Sim::start(|_| {});
    let bucket = format!("ais://new/x {}", sim.endpoint());
    objload(&bucket).exits(1).says("no bucket new");
    let fill = format!(
        r#"{bucket} --put 100 -n 20 --size 0..300k --create-bucket --bucket-props '{{"mirror":{{"enabled":true}}}}'"#
    );
    let filled = report(&fill);
    assert_eq!(filled["plan"]["workload"]["ais"]["checksum"], "xxhash2");
    report(&format!("{fill} --cleanup"));
    assert_eq!((sim.asked("set-bprops").len(), sim.asked("what=status").len()), (1, 2));

    for check in ["--verify", "--verify-checksum"] {
        let read = report(&format!("{bucket} --epochs 1 {check}"));
        assert_eq!((&read["bytes"]["ok"], &read["notes"]), (&filled["bytes"]["ok"], &json!([])));
    }
    report(&format!("{bucket} --epochs 1 --verify --range random:100"));
    let prefix = filled["plan"]["workload"]["written_to"].as_str().unwrap();
    objload(&format!("cleanup {prefix} {}", sim.endpoint())).exits(0).prints("20 objects deleted");
    objload(&bucket).exits(1).says("holds no object");
}

#[test]
fn a_flipped_bit_fails_each_kind_of_checksum() {
    let sim = Sim::start(|config| config.faults = vec![Fault::Corrupt(1)]);
    for kind in ["xxhash", "md5", "crc32c", "sha256", "sha512"] {
        let bucket = format!("ais://data/{kind} {}", sim.endpoint());
        report(&format!("{bucket} --put 100 -n 1 --size 5k --checksum {kind}"));
        objload(&format!("{bucket} -n 1 --verify-checksum")).exits(1).says("its checksum is");
    }
    let unchecked = format!("ais://data/shard {} -n 1 --verify-checksum", sim.endpoint());
    objload(&unchecked).exits(0).prints("without a checksum");
    objload(&format!("{unchecked} --range 0:1")).exits(2);
}

#[test]
fn the_token_reaches_the_targets_and_no_output() {
    let sim = Sim::start(|config| config.token = Some("s3cret.jwt".into()));
    let line = format!("ais://data {} -n 20 --json", sim.endpoint());
    objload(&line).exits(1).says("no token was found");
    let file = sim.site.write("token", "\u{feff}{\"token\": \"s3cret.jwt\"}\r\n");
    let from_variable = Ran::of(command(BINARY, &line).env("AIS_AUTHN_TOKEN", "s3cret.jwt"));
    for ran in [objload(&format!("{line} --token-file {file}")), from_variable] {
        assert_eq!(ran.json()["requests"]["ok"], 20);
        assert!(!format!("{ran:?}").contains("s3cret"));
    }
    let bare = objload(&format!("{line} --token-file {}", sim.site.write("bare", "s3cret.jwt")));
    assert!(!bare.exits(2).says("expected {").stderr.contains("s3cret"));
}

#[test]
fn the_patterns_and_cat_work_on_targets() {
    let sim = Sim::start(|config| config.keys = 30);
    let (bucket, target) = (format!("ais://data {}", sim.endpoint()), sim.addresses()[1]);
    let owners = objload(&format!("owners {bucket}")).exits(0);
    assert_eq!(owners.stdout.matches(&format!("{target}|")).count(), 10);
    let fleet = format!("paired --clients a,b,c --launcher 'env HOST={{}}' --remote-path {BINARY}");
    for (pattern, reads) in [(format!("single --worker {target}"), 10), (fleet, 30)] {
        let report = report(&format!("{pattern} {bucket} --epochs 1"));
        assert_eq!((&report["requests"]["ok"], &report["redirects"]), (&json!(reads), &json!(0)));
    }
    let cat = objload(&format!("cat ais://data/shard-0000001 {}", sim.endpoint())).exits(0);
    assert_eq!(
        cat.bytes,
        objload_sim::content("shard-0000001", 10_000).flatten().collect::<Vec<_>>()
    );
}

#[test]
fn a_remote_bucket_is_named_by_its_provider_and_namespace() {
    let sim = Sim::start(|_| {});
    let bucket = format!("'ais://@far#ns/remote' --provider aws {}", sim.endpoint());
    report(&format!("{bucket} --put 100 -n 3 --size 1k"));
    assert_eq!(report(&format!("{bucket} --cached --latest --epochs 1"))["requests"]["ok"], 3);
    assert_eq!(
        sim.asked("GET /v1/buckets/remote?provider=aws&namespace=%40far%23ns")[0]["value"]["flags"],
        "33"
    );
    objload(&format!("s3://data --cached {}", sim.endpoint())).exits(2).says("need an ais://");
    objload(&format!("ais://data --region x {}", sim.endpoint())).exits(2).says("for s3://");
}
