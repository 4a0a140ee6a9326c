//! Fleets: started by a launcher, or by a scheduler and merged afterwards.

use std::{
    collections::BTreeSet,
    fs,
    process::Command,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use objload_core::Report;
use serde_json::{Value, json};

use crate::support::*;

/// A launcher that runs its command here, after a banner and `prelude`, and leaves its process
/// number in a file named as the host.
pub fn local(site: &Site, prelude: &str) -> String {
    let folder = site.path("").display().to_string();
    let script = format!(
        "host=$1; shift; echo $$ >{folder}/$host; printf 'Welcome\\n\\377$ '; {prelude}\nexec \"$@\""
    );
    format!("--launcher 'sh {} {{}}' --remote-path {BINARY}", site.write("launch.sh", script))
}

fn is_running(site: &Site, host: &str) -> bool {
    let pid = fs::read_to_string(site.path(host)).unwrap();
    let state = Ran::of(&mut command("ps", &format!("-o stat= -p {pid}"))).stdout;
    !state.trim().is_empty() && !state.contains('Z')
}

fn keys(count: usize) -> (Script, Site, String) {
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let site = Site::new();
    let list = site.write(
        "urls.txt",
        (0..count).map(|key| server.url(&format!("/{key}\n"))).collect::<String>(),
    );
    (server, site, format!("--urls {list}"))
}

#[test]
fn counts_and_epochs_are_shared_out() {
    let (server, site, urls) = keys(100);
    let fleet = format!("--clients a,b,c {} {urls}", local(&site, ""));
    let by_epoch = report(&format!("--epochs 2 --order shuffle {fleet}"));
    let mut read = server.targets();
    read.sort();
    assert!(
        read.len() == 200
            && read.chunks(2).all(|pair| pair[0] == pair[1])
            && BTreeSet::from_iter(read).len() == 100
    );
    assert!(rows(&by_epoch["epochs"]).iter().all(|epoch| epoch["requests"]["ok"] == 100));
    for count in [2, 50] {
        let report = report(&format!("-n {count} {fleet}"));
        assert_eq!((&report["requests"]["ok"], rows(&report["clients"]).len()), (&json!(count), 3));
    }
}

#[test]
fn pairs_leave_no_client_and_no_worker_idle() {
    let sim = Sim::start(|_| {});
    for (clients, nodes_each) in [("a,b,c,d", 1), ("a,b", 2), ("a,b,c,d,e,f", 1)] {
        let report = report(&format!(
            "paired --epochs 1 --clients {clients} {} {}",
            local(&sim.site, ""),
            sim.urls
        ));
        assert!(
            rows(&report["nodes"]).iter().all(|node| node["requests"]["ok"] == 16)
                && report["redirects"] == 0
        );
        assert!(
            rows(&report["clients"])
                .iter()
                .all(|client| rows(&client["nodes"]).len() == nodes_each)
        );
        assert_eq!(report["notes"].to_string().contains("paired in turn"), clients != "a,b,c,d");
    }
}

#[test]
fn a_lost_client_stops_the_fleet_and_is_named() {
    let (server, site, urls) = keys(1);
    let child =
        command(BINARY, &format!("-d 60s -c 1 --json --clients a,b {} {urls}", local(&site, "")))
            .spawn()
            .unwrap();
    wait_until("both load", || {
        server.seen().iter().filter(|seen| seen.connection == 1).count() > 10
    });
    Ran::of(&mut command("kill", &format!("-9 {}", fs::read_to_string(site.path("b")).unwrap())))
        .exits(0);
    let report = Ran::after(child).exits(1).says("client b was lost").json();
    assert!(number(&report["window_s"]) < 30.0 && number(&report["requests"]["ok"]) > 0.0);
    assert!(
        report["clients"][1]["name"] == "b"
            && report["clients"][1]["lost"].is_string()
            && !is_running(&site, "a")
    );
}

#[test]
fn a_fleet_that_loses_every_client_says_where_they_wrote() {
    let store = Script::start(|seen, peer| peer.body(seen).and_then(|_| peer.reply("200 OK", "")));
    let site = Site::new();
    let line = format!(
        "s3://data/ --endpoint {} --put 100 --size 1k --rate 20 -d 60s --clients a {}",
        store.url(""),
        local(&site, "")
    );
    let child = command(BINARY, &line).spawn().unwrap();
    let first_write = || store.seen().into_iter().find(|seen| seen.method == "PUT");
    wait_until("it writes", || first_write().is_some());
    let agent = fs::read_to_string(site.path("a")).unwrap();
    Ran::of(&mut command("kill", &format!("-9 {agent}"))).exits(0);
    let target = first_write().unwrap().target;
    let (prefix, _) = target.rsplit_once('/').unwrap();
    Ran::after(child).exits(1).says(&format!("is still under s3:/{prefix}/"));
}

#[test]
fn no_agent_outlives_its_coordinator_and_an_interrupt_keeps_the_results() {
    for killed in [true, false] {
        let (server, site, urls) = keys(1);
        let mut child = command(
            BINARY,
            &format!("-d 600s -c 1 --json --clients a,b {} {urls}", local(&site, "")),
        )
        .spawn()
        .unwrap();
        wait_until("both load", || server.seen().iter().any(|seen| seen.connection == 1));
        if killed {
            child.kill().unwrap();
            child.wait().unwrap();
        } else {
            interrupt(&child);
            assert!(
                rows(&Ran::after(child).exits(130).json()["clients"])
                    .iter()
                    .all(|client| client["lost"].is_null())
            );
        }
        let ended = Instant::now();
        wait_until("the agents have gone", || !is_running(&site, "a") && !is_running(&site, "b"));
        assert!(ended.elapsed() < Duration::from_secs(5));
    }
}

#[test]
fn an_interrupted_fleet_waits_for_a_slow_cleanup() {
    let has_written = AtomicBool::new(false);
    let cleanup_began = OnceLock::new();
    let store = Script::start(move |seen, peer| {
        peer.body(seen)?;
        if seen.method == "PUT" {
            has_written.store(true, Ordering::Relaxed);
        } else if has_written.load(Ordering::Relaxed) {
            // This is longer than an agent may be silent.
            let until = *cleanup_began.get_or_init(Instant::now) + Duration::from_secs(18);
            sleep(until.saturating_duration_since(Instant::now()));
        }
        let empty = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>";
        peer.reply("200 OK", if seen.method == "GET" { empty } else { "" })
    });
    let site = Site::new();
    let line = format!(
        "s3://data/ --endpoint {} --put 100 --size 1k --cleanup --rate 20 -d 600s --json --clients a {}",
        store.url(""),
        local(&site, "")
    );
    let child = command(BINARY, &line).spawn().unwrap();
    wait_until("it writes", || store.seen().iter().filter(|it| it.method == "PUT").count() > 3);
    interrupt(&child);
    let interrupted = Instant::now();
    let report = Ran::after(child).exits(130).json();
    assert!(interrupted.elapsed() > Duration::from_secs(17), "the cleanup was not slow");
    assert_eq!(report["clients"][0]["lost"], Value::Null);
    assert!(number(&report["requests"]["ok"]) >= 3.0);
}

#[test]
fn the_client_that_stopped_the_others_is_the_one_named() {
    let (_server, site, urls) = keys(1);
    // Only client a has the file, and it is stopped before it has begun.
    let launcher = local(&site, &format!("[ $host = a ] && cd {}", site.path("").display()));
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 50;
    let line = format!("--clients a,b --ca-cert ca.pem --start-at {start} {launcher} {urls}");
    Ran::of(&mut command(BINARY, &line)).exits(1).says("client b").says("ca.pem");
}

#[test]
#[ignore = "needs GNU time"]
fn the_coordinators_memory_does_not_grow_with_clients_times_keys() {
    let (server, site, _) = keys(1);
    let padding = "x".repeat(2000);
    let list: String = (0..2000).map(|key| server.url(&format!("/{padding}{key}\n"))).collect();
    let urls = site.write("long.txt", list);
    let [few, many] = [4, 24].map(|count| {
        let clients = vec!["a"; count].join(",");
        let launcher = local(&site, "");
        with_memory(&format!("-n 24 --threads 1 --clients {clients} {launcher} --urls {urls}")).1
    });
    // Twenty more copies of the list would be 80 MB.
    assert!(many < few + (30 << 20), "{few} {many}");
}

#[test]
fn the_table_of_clients_by_nodes_fits_a_narrow_terminal() {
    let report = Report::from_json(crate::release::SAVED_REPORTS[0].as_bytes()).unwrap();
    assert!(!objload_report::text(&report).contains("more nodes"));
    let narrow = objload_report::text_within(&report, 40);
    assert!(narrow.contains("and 2 more nodes, all faster"), "{narrow}");
}

#[test]
fn tasks_on_one_host_get_different_names() {
    let (_server, site, urls) = keys(4);
    let run = site.path("run").display().to_string();
    let names = |report: &Value| -> BTreeSet<String> {
        rows(&report["clients"]).iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    };
    for rank in 0..4 {
        objload(&format!("-n 4 --rank {rank}/4 -o {run}-{rank} {urls}")).exits(0);
        objload(&format!("-n 4 -o {run}-whole-{rank} {urls}")).exits(0);
    }
    for stem in [run.clone(), format!("{run}-whole")] {
        let merge = format!("merge {stem}-0 {stem}-1 {stem}-2 {stem}-3");
        let names = names(&report(&merge));
        assert_eq!(names.len(), 4, "{names:?}");
        let text = objload(&merge).exits(0).stdout;
        assert!(names.iter().all(|name| text.contains(name)), "{text}");
    }
    objload(&format!("-n 4 --rank 0/4 -o {run}-again {urls}")).exits(0);
    let twice = report(&format!("merge {run}-0 {run}-again"));
    assert_eq!(names(&twice).len(), 2);
    assert!(twice["notes"].to_string().contains("rank 0 is here more than once"));
}

#[test]
fn what_cannot_be_launched_is_refused_with_the_cause() {
    let (server, site, urls) = keys(1);
    for host in ["-oProxyCommand=x", "a;b", "a b", "$(x)"] {
        objload(&format!("'--clients={host}' {} {urls}", local(&site, "")))
            .exits(2)
            .says("not a client's name");
    }
    let old = local(&site, r#"echo '@objload {"hello":{"version":"0.0.1"}}'; exec cat"#);
    objload(&format!("--clients a {old} {urls}")).exits(1).says("objload 0.0.1").says("--deploy");
    let broken = local(&site, "[ $host = a ] || { echo no route >&2; exit 255; }");
    objload(&format!("--clients a,b {broken} {urls}")).exits(1).says("client b").says("no route");
    assert!(server.seen().is_empty());
}

#[test]
fn ranks_merge_exactly_and_only_once() {
    let (server, site, urls) = keys(10);
    let run = site.path("run").display().to_string();
    for rank in 0..2 {
        let mut ran = command(BINARY, &format!("--rank auto --epochs 3 -o {run}-{{rank}} {urls}"));
        Ran::of(ran.env("SLURM_PROCID", rank.to_string()).env("SLURM_NTASKS", "2")).exits(0);
        sleep(Duration::from_millis(200));
    }
    let merged = report(&format!("merge {run}-1 {run}-0 -o {run}"));
    assert_eq!((&merged["latency_ms"]["total"]["count"], server.seen().len()), (&json!(30), 30));
    assert!(
        number(&merged["window_s"]) > 0.2
            && merged["notes"].to_string().contains("together for only 0.00 s")
    );
    assert_near(&merged["bytes_per_s"], 30.0 / number(&merged["window_s"]), 1e-9);
    objload(&format!("merge {run}-0")).prints("not rank 1");
    objload(&format!("merge {run}-0 {run}-0")).exits(2).says("give each report once");
    objload(&format!("merge {run} {run}-1")).exits(2).says("give each report once");
}

#[test]
#[ignore = "needs GNU time, and is slow without --release"]
fn two_hundred_clients_of_two_hundred_nodes_merge_in_bounded_memory() {
    let sim = Sim::start(|it| {
        it.workers = 200;
        it.keys = 2000;
    });
    let mut saved = report(&format!("--epochs 1 {}", sim.urls));
    (saved["window_s"], saved["timeline"]) =
        (json!(600.0), Value::Array(vec![saved["timeline"][0].clone(); 600]));
    for node in saved["nodes"].as_array_mut().unwrap() {
        node["timeline"] =
            json!({"bytes": vec![55_000_000; 600], "ok": vec![50; 600], "failed": vec![0; 600]});
    }
    let id = saved["clients"][0]["id"].as_str().unwrap();
    let text = saved.to_string();
    let files: Vec<_> = (0..200)
        .map(|client| {
            sim.site.write(&format!("{client}.json"), text.replace(id, &client.to_string()))
        })
        .collect();
    let (ran, memory) = with_memory(&format!("merge --json {}", files.join(" ")));
    let merged = Report::from_json(&ran.bytes).unwrap();
    assert_eq!(
        (merged.total.requests.ok, merged.timeline[599].bytes_per_s),
        (400_000, 55e6 * 40_000.0)
    );
    assert!(memory < 200 << 20, "{memory}");
}

#[test]
#[ignore = "needs faketime"]
fn a_wrong_clock_is_reported_and_changes_nothing() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.size = 100_000;
        it.bytes_per_s = Some(20e6);
    });
    let launcher = local(
        &sim.site,
        r#"[ $host = a ] || FAKETIME_DONT_FAKE_MONOTONIC=1 exec faketime -f +5 "$@""#,
    );
    let report = report(&format!("-d 2s --clients a,b {launcher} {}", sim.urls));
    assert_near(&report["clients"][1]["clock_offset_s"], 5.0, 0.02);
    assert_near(&report["window_s"], 2.0, 0.05);
    assert_near(&report["bytes_per_s"], 20e6, 0.1);
    assert!(report["notes"].to_string().contains("the clock of b is off by +5.0 s"));
}

#[test]
#[ignore = "needs sshd"]
fn a_fleet_runs_and_deploys_over_real_ssh() {
    let ((_server, site, urls), [port]) = (keys(10), free_ports());
    let at = site.path("").display().to_string();
    for key in ["host", "user"] {
        Ran::of(&mut command("ssh-keygen", &format!("-q -t ed25519 -N '' -f {at}/{key}"))).exits(0);
    }
    let _ = fs::create_dir("/run/sshd");
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\nStrictModes no\nPidFile none\n\
        UsePAM yes\nForceCommand echo Welcome; TMPDIR={at}/www sh -c \"$SSH_ORIGINAL_COMMAND\"\n"
    );
    let _sshd = Daemon::start(Command::new("/usr/sbin/sshd").args([
        "-D",
        "-f",
        &site.write("sshd.conf", config),
    ]));
    await_port(port);
    let ssh = format!(
        "ssh -F none -p {port} -i {at}/user -o UserKnownHostsFile={at}/known -o StrictHostKeyChecking=accept-new {{}}"
    );
    let fleet = format!("-n 100 --clients 127.0.0.1,127.0.0.1 --launcher '{ssh}' {urls}");
    objload(&format!("{fleet} --remote-path {at}/copy")).exits(1).says("--deploy");
    for flags in [
        "--deploy".into(),
        format!("--deploy --remote-path {at}/copy"),
        format!("--remote-path {at}/copy"),
    ] {
        let report = report(&format!("{fleet} {flags}"));
        assert_eq!(
            (&report["requests"]["ok"], &report["clients"][1]["name"]),
            (&json!(100), &json!("127.0.0.1#2"))
        );
    }
    assert_eq!(fs::read_dir(site.path("www")).unwrap().count(), 0, "a temporary copy was left");
}

#[test]
#[ignore = "needs mpirun"]
fn ranks_started_by_mpirun_share_a_window() {
    let sim = Sim::start(|it| {
        it.workers = 2;
        it.size = 100_000;
        it.bytes_per_s = Some(10e6);
    });
    let run = sim.site.path("run").display().to_string();
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 6;
    let mpi = "--allow-run-as-root --oversubscribe --host localhost:2 --mca oob_tcp_if_include lo -n 2 \
         --map-by node --bind-to none";
    let line = format!(
        "{mpi} {BINARY} paired --rank mpi --start-at {start} -d 2s -o {run}-{{rank}} {}",
        sim.urls
    );
    Ran::of(command("mpirun", &line).env("HOME", sim.site.path(""))).exits(0);
    let merged = report(&format!("merge {run}-0 {run}-1"));
    assert_near(&merged["window_s"], 2.0, 0.05);
    assert_near(&merged["bytes_per_s"], 20e6, 0.1);
    assert_eq!((&merged["notes"], &merged["redirects"]), (&json!([]), &json!(0)));
}
