//! aisloader's command line and outputs.

use std::{process::Command, thread::sleep, time::Duration};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

struct Lab {
    sim: Sim,
    statsd: Collector,
}

impl Lab {
    fn new() -> Self {
        Self { sim: Sim::start(|_| {}), statsd: Collector::new() }
    }

    fn command(&self, line: &str) -> Command {
        let (gateway, statsd) = (self.sim.addresses()[0].port(), self.statsd.port());
        command(
            BINARY,
            &format!(
                "aisloader -ip 127.0.0.1 -port={gateway} -statsdip=127.0.0.1 -statsdport {statsd} {line}"
            ),
        )
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    fn keys(&self, bucket: &str) -> Vec<String> {
        let owners = objload(&format!("owners {bucket} {}", self.sim.endpoint())).stdout;
        owners.lines().map(|line| line.split_once('|').unwrap().1.into()).collect()
    }
}

const SMALL_PUTS: &str = "-pctput=100 -minsize=1K -maxsize=1KB";

#[test]
fn loader_ids_are_the_manuals() {
    for (flags, id) in [
        ("", "0x0"),
        ("-loaderid=10", "0xa"),
        ("-loaderid=loaderstring -loaderidhashlen=8", "0xdb"),
    ] {
        let ran = objload(&format!("aisloader {flags} -getloaderid")).exits(0);
        assert_eq!(ran.stdout.lines().next(), Some(id));
    }
}

#[test]
fn the_manuals_examples_run_or_say_why_not() {
    let lab = Lab::new();
    let list = lab.sim.site.write("names", "\u{feff}shard-0000001\r\n\r\nshard-0000002");
    for (line, code, text) in [
        ("-bucket=my_ais_bucket -duration=10s -pctput=50 -provider=ais", 2, "-cleanup is required"),
        (
            "-bucket=nvais -duration 1s -cleanup=true -numworkers=3 -minsize=1K -maxsize=1K -pctput=100 -provider=ais",
            0,
            "will be destroyed",
        ),
        (
            "-bucket=nvais -duration 5s -numworkers=3 -pctput=0 -provider=ais -cleanup=false",
            1,
            "new bucket, expecting 100% PUT",
        ),
        (
            "-bucket=s3://remote -duration 0s -cleanup=false -numworkers=3 -minsize=1024 -maxsize=1MB -pctput=30 -totalputsize=2M",
            0,
            " PUT ",
        ),
        (
            "-bucket=aws://remote -duration 0.3s -numworkers=30 -pctput=0 -cleanup=false -cached -latest",
            0,
            " GET ",
        ),
        (
            "-bucket=nvais -cleanup=false -totalputsize=8M -duration=0 -minsize=1MB -maxsize=1MB -numworkers=8 -pctput=100",
            0,
            "\t8.0MiB ",
        ),
        (
            "-bucket=ais://nvais -epochs 2 -cleanup=false -readoff=1024 -readlen=32k",
            0,
            "\t512.0KiB ",
        ),
        (
            "-bucket=nvais -epochs=1 -uniquegets=false -verifyhash --cleanup=false",
            0,
            "Found 8 existing objects",
        ),
        (
            r#"-bucket=nvais -epochs=1 -bprops='{"ec": {"enabled": true}}' -cleanup=false"#,
            0,
            " GET ",
        ),
        (
            "-bucket=nvais -loaderid=11 -loadernum=20 -objNamePrefix=aisloader -cleanup=false",
            2,
            "objNamePrefix",
        ),
        ("-loaderid=10 -loadernum=20", 1, "new bucket, expecting 100% PUT"),
        ("-bucket=nvais -duration 0s -totalputsize=0 -cleanup=true", 0, "Done"),
        ("-bucket=nvais -cleanup=false", 1, "does not exist"),
        (
            &format!("-bucket=ais://data -epochs=3 -pctput=0 -filelist {list} -cleanup=false"),
            0,
            " GET   6 ",
        ),
        ("-getconfig -duration=0.2s", 0, " CFG "),
        ("-bucket=data -cleanup=false -skiplist", 2, "-pctput=100"),
        ("-bucket=data -cleanup=true -dry-run", 0, r#""maximum object size (bytes)": 1073741824"#),
        ("-bucket=data -cleanup=false -epochs=1 -tmpdir=/x -statsdprobe", 0, "has no effect"),
    ] {
        let ran = lab.run(line).exits(code);
        assert!(ran.stdout.contains(text) || ran.stderr.contains(text), "{line}: {ran:?}");
    }
    let direct = format!(
        "aisloader -bucket=s3://data -minsize=16B -maxsize=16B -pctput=100 -totalputsize=1k -statsdport={} -s3endpoint=http://{}",
        lab.statsd.port(),
        lab.sim.addresses()[0]
    );
    objload(&direct).exits(0).prints(" PUT   64 ");
    objload(&format!("{direct} -cleanup=true")).exits(2);
}

#[test]
fn objects_get_aisloaders_names() {
    let lab = Lab::new();
    lab.run(&format!("-bucket=a -cleanup=false {SMALL_PUTS} -maxputs=3 -loaderid=11 -loadernum=20 -subdir=./d/ -putshards=2")).exits(0);
    assert_eq!(lab.keys("ais://a"), ["d/00000/10b", "d/00001/20b", "d/00001/b"]);
    lab.run(&format!("-bucket=b -cleanup=false {SMALL_PUTS} -maxputs=50")).exits(0);
    assert_eq!(lab.keys("ais://b").iter().filter(|key| key.len() == 32).count(), 50);
}

#[test]
fn a_remote_cleanup_deletes_only_what_was_listed_or_written() {
    let lab = Lab::new();
    let fill = |flags: &str| {
        lab.run(&format!("-bucket=aws://remote {SMALL_PUTS} -maxputs=5 {flags}")).exits(0)
    };
    fill("-cleanup=false -subdir=a");
    fill("-cleanup=false -subdir=ab");
    fill("-cleanup=true -skiplist");
    fill("-cleanup=true -subdir=a -batchsize=4")
        .prints("will be emptied")
        .prints("the 5 objects found");
    let left = lab.keys("ais://remote --provider aws");
    assert!(left.len() == 5 && left.iter().all(|key| key.starts_with("ab/")), "{left:?}");
    assert_eq!(lab.sim.asked("/v1/buckets/remote?provider=aws {\"action\":\"delete").len(), 4);
}

#[test]
fn an_interrupted_run_destroys_nothing() {
    let lab = Lab::new();
    let child = lab.command("-bucket=data -cleanup=true").spawn().unwrap();
    wait_until("the load starts", || lab.sim.ledger().requests() > 50);
    interrupt(&child);
    Ran::after(child).exits(130).prints(" GET ");
    assert!(lab.sim.asked("destroy-bck").is_empty());
}

#[test]
fn tar_shards_are_archives_and_an_etl_is_started_and_stopped() {
    let lab = Lab::new();
    let flags = "-bucket=t -cleanup=false -pctput=100 -maxputs=1 -randomname=false -minsize=300001 -maxsize=300001";
    lab.run(&format!("{flags} -readertype=tar -etl=tar2tf")).exits(0);
    let shard = objload(&format!("cat ais://t/0 {}", lab.sim.endpoint())).exits(0).bytes;
    let listed =
        Ran::of(&mut command("tar", &format!("tf {}", lab.sim.site.write("shard", &shard))))
            .exits(0);
    assert_eq!((shard.len(), &*listed.stdout), (300_032, "0000.bin\n0001.bin\n0002.bin\n"));
    assert_eq!(lab.sim.asked("POST /v1/etl/transformer-tar2tf/stop").len(), 1);
    assert_eq!(lab.sim.asked("DELETE /v1/etl/transformer-tar2tf").len(), 1);

    let spec = lab.sim.site.write(
        "pod.yaml",
        "kind: Pod\r\nmetadata:\r\n  name: mine\r\n  annotations:\r\n    wait_timeout: 2m\r\n",
    );
    lab.run(&format!("-bucket=t -cleanup=false -epochs=1 -etl-spec={spec}")).exits(0);
    let started = &lab.sim.asked("PUT /v1/etl")[1];
    assert_eq!(
        [&started["id"], &started["timeout"], &started["communication"]],
        ["mine", "2m", "hpush://"]
    );
}

#[test]
fn the_json_the_metrics_and_the_report_agree() {
    let lab = Lab::new();
    let [stats, saved] = ["stats", "saved"].map(|name| lab.sim.site.write(name, ""));
    lab.run(&format!("-bucket=data -cleanup=false -duration=2.5s -statsinterval=1 -loaderid=26 -trace-http -json -stats-output={stats} -output={saved}")).exits(0);
    let [stats, saved] = [stats, saved]
        .map(|path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap());
    let [first, _, all] = rows(&stats) else { panic!("{stats}") };
    assert_eq!(all["get"]["count"], saved["requests"]["ok"].to_string());
    assert_near(&first["get"]["duration"], 1e9, 0.25);
    assert_near(&all["get"]["latency"], number(&saved["latency_ms"]["total"]["mean"]) * 1e6, 0.001);
    assert_eq!((&all["put"]["bytes"], &all["cfg"]["errors"]), (&"0".into(), &0.into()));

    let metrics = lab.statsd.metrics();
    assert!(metrics.iter().all(|(name, _)| name.starts_with("aisloader.")));
    assert_eq!(sum_of(&metrics, "-1a.get.count"), number(&saved["requests"]["ok"]));
    let phases = ["proxyconn", "proxy", "targetconn", "target", "posthttp"]
        .map(|it| sum_of(&metrics, &format!("get.latency.{it}")));
    assert_near(&phases.iter().sum::<f64>().into(), sum_of(&metrics, "get.latency"), 0.01);
}

#[test]
fn a_hangup_toggles_tracing() {
    let lab = Lab::new();
    let child =
        lab.command("-bucket=data -cleanup=false -duration=1.5s -statsinterval=1").spawn().unwrap();
    wait_until("the load starts", || lab.sim.ledger().requests() > 50);
    sleep(Duration::from_millis(50));
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), Signal::HUP).unwrap();
    let ran = Ran::after(child).exits(0).prints("Detailed latency info is enabled");
    assert_eq!(ran.stdout.matches(" GET ").count(), 2, "{}", ran.stdout);
    assert!(sum_of(&lab.statsd.metrics(), "get.latency.targetresponse") > 0.0);
}

#[test]
fn a_cleanup_never_picks_between_two_gateways() {
    let (lab, other) = (Lab::new(), Sim::start(|_| {}));
    let mut command = lab.command("-bucket=ais://data -duration=0 -cleanup=true");
    Ran::of(command.env("AIS_ENDPOINT", other.addresses()[0].to_string()))
        .exits(2)
        .says("not both");
    assert_eq!(lab.sim.ledger().requests() + other.ledger().requests(), 0);
}

#[test]
fn a_random_proxy_is_any_gateway_in_service() {
    let gateways = [(); 3].map(|()| {
        Script::start(|seen, peer| peer.body(seen).and_then(|_| peer.reply("200 OK", "")))
    });
    let node = |index: usize, flags: u8| json!({"public_net": {"direct_url": gateways[index].url("")}, "flags": flags});
    let map = json!({"pmap": {"a": node(0, 0), "b": node(1, 2), "resting": node(2, 4)}});
    let entry = Script::start(move |seen, peer| match &*seen.method {
        "HEAD" => peer.reply("200 OK\r\nais-bucket-props: {}", ""),
        _ => peer.reply("200 OK", map.to_string()),
    });
    let statsd = Collector::new();
    objload(&format!(
        "aisloader -ip=127.0.0.1 -port={} -statsdip=127.0.0.1 -statsdport={} -bucket=b -cleanup=false \
         {SMALL_PUTS} -maxputs=60 -skiplist -randomproxy",
        entry.address.port(),
        statsd.port()
    ))
    .exits(0);
    let [a, b, resting] = gateways.map(|gateway| gateway.seen().len());
    assert!(a > 0 && b > 0 && a + b == 60 && resting == 0, "{a}, {b}, {resting}");
}

#[test]
fn a_multipart_upload_is_one_put() {
    let (store, statsd) = (crate::cleanup::multipart_store(|_, _| None), Collector::new());
    let line = format!(
        "aisloader -bucket=s3://data -s3endpoint={} -statsdip=127.0.0.1 -statsdport={} -skiplist \
         -pctput=100 -maxputs=3 -maxsize=10M -multipart-chunks=2 -pctmultipart=100",
        store.url(""),
        statsd.port()
    );
    objload(&line).exits(2).says("no part under 5MiB");
    objload(&format!("{line} -minsize=10M")).exits(0).prints(" PUT   3 ").prints("\t30.0MiB ");
    assert_eq!(store.targets().iter().filter(|it| it.contains("partNumber")).count(), 6);
}

#[test]
#[cfg(target_os = "linux")]
fn statistics_that_were_not_saved_fail_the_run() {
    let ran = Lab::new().run("-bucket=data -cleanup=false -epochs=1 -stats-output=/dev/full");
    assert!(!ran.exits(1).says("are incomplete").stdout.contains("Stats written"));
}

#[test]
fn no_output_overwrites_an_input_or_the_other_output() {
    let lab = Lab::new();
    for (input, content) in [
        ("-filelist", "shard-0000001"),
        ("-etl-spec", "metadata:\n  name: mine"),
        ("-tokenfile", r#"{"token": "t"}"#),
    ] {
        let path = lab.sim.site.write("input", content);
        for output in ["-output", "-stats-output"] {
            let line =
                format!("-bucket=data -cleanup=false -epochs=1 {input}={path} {output}={path}");
            lab.run(&line).exits(2).says("would overwrite the input");
            assert_eq!(std::fs::read_to_string(&path).unwrap(), content);
        }
    }
    let path = lab.sim.site.write("output", "");
    lab.run(&format!("-bucket=data -cleanup=false -epochs=1 -output={path} -stats-output={path}"))
        .exits(2)
        .says("the same file");
    assert_eq!(lab.sim.ledger().requests(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_cleanup_does_not_hide_a_failed_save() {
    let gateway = Script::start(|seen, peer| {
        peer.body(seen)?;
        match &*seen.method {
            "DELETE" => peer.reply("403 Forbidden", ""),
            _ => peer.reply("200 OK\r\nais-bucket-props: {}", ""),
        }
    });
    let statsd = Collector::new();
    objload(&format!(
        "aisloader -ip=127.0.0.1 -port={} -statsdip=127.0.0.1 -statsdport={} -bucket=b -cleanup=true \
         {SMALL_PUTS} -maxputs=1 -skiplist -output=/dev/full",
        gateway.address.port(),
        statsd.port()
    ))
    .exits(1)
    .says("was not saved")
    .says("the cleanup failed");
}
