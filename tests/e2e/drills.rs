//! Failure drills: `--at`, and what the report makes of it.

use std::{fs, time::Duration};

use objload_sim::Fault;
use serde_json::{Value, json};

use crate::{fleet::local, support::*};

/// A command that adds a line to a file, and a function that counts those lines.
fn counter(site: &Site) -> (String, impl Fn() -> usize) {
    let path = site.path("ran");
    let command = format!("echo ran >>{}", path.display());
    (command, move || fs::read_to_string(&path).unwrap_or_default().lines().count())
}

fn down(worker: u16, at_ms: u64, for_ms: u64) -> Fault {
    Fault::Down(worker, Duration::from_millis(at_ms), Duration::from_millis(for_ms))
}

/// The figure is the end of an interval. The margin is for a machine that is busy.
#[track_caller]
fn assert_reported(event: &Value, figure: &Value, true_time_s: f64) {
    let excess_s = number(&event["t_s"]) + number(figure) - true_time_s;
    let interval_s = number(&event["impact"]["interval_s"]);
    assert!((-0.2..=interval_s + 0.2).contains(&excess_s), "{true_time_s}: {event}");
}

#[test]
fn a_worker_that_is_down_for_a_known_time_is_reported_within_one_interval() {
    let sim = Sim::start(|it| it.faults.push(down(2, 1_530, 1_570)));
    let line = format!("{} --rate 320 -d 5.3s --threads 7 --at 1.5s:true", sim.urls);
    let ran = objload(&format!("{line} --require 'recovery<1s' --json")).exits(3).json();
    let event = &ran["events"][0];
    let impact = &event["impact"];
    assert_eq!((&event["command"], &event["exit_status"]), (&json!("true"), &json!(0)));
    assert_reported(event, &impact["first_error_s"], 1.53);
    assert_reported(event, &impact["last_error_s"], 3.1);
    assert_eq!(impact["out"][0]["address"], sim.addresses()[2].to_string());
    assert_reported(event, &impact["out"][0]["back_s"], 3.1);
    assert!(number(&impact["recovery_s"]) >= number(&impact["last_error_s"]), "{impact}");
    assert_near(&impact["failed"], 1.57 * 80.0, 0.15);
    assert!(number(&impact["lowest_per_s"]) < 0.85 * number(&impact["before_per_s"]), "{impact}");
}

#[test]
fn a_fleet_runs_the_command_once_and_names_the_node_that_took_over() {
    let failover = Fault::Failover(Duration::from_millis(500));
    let sim = Sim::start(|it| it.faults = vec![down(1, 2_600, 60_000), failover]);
    let (command, times_run) = counter(&sim.site);
    let fleet = format!("--clients a,b {}", local(&sim.site, ""));
    let load = "--rate 320 --warmup 1s -d 5s";
    let ran = report(&format!("{} {load} {fleet} --at '1.5s:{command}'", sim.urls));
    assert_eq!(times_run(), 1);
    let event = &ran["events"][0];
    assert_near(&event["t_s"], 1.5, 0.2);
    assert_reported(event, &event["impact"]["last_error_s"], 2.1);
    let [dead, spare] = [1, 2].map(|index| sim.addresses()[index].to_string());
    assert_eq!(event["impact"]["out"][0], json!({"address": dead, "back_s": null}));
    assert_eq!(event["impact"]["took_over"][0]["address"], spare);
    assert_near(&event["impact"]["took_over"][0]["during_per_s"], 160.0 * 10_000.0, 0.2);
}

#[test]
fn only_rank_0_runs_it_and_no_saved_report_does() {
    let sim = Sim::start(|_| {});
    let (command, times_run) = counter(&sim.site);
    let load = format!("{} --rate 100 -d 1s --at '300ms:{command}; echo said; exit 7'", sim.urls);
    objload(&format!("{load} --dry-run")).exits(0).prints("300ms:echo ran");
    let [first, second] = [0, 1].map(|rank| sim.site.path(&format!("{rank}.json")));
    let (first, second) = (first.display(), second.display());
    let marked = report(&format!("{load} --rank 1/2 -o {second}"));
    assert_eq!((&marked["events"][0]["left_to_rank_0"], times_run()), (&json!(true), 0));
    let ran = objload(&format!("{load} --rank 0/2 -o {first} --json")).exits(0).says("said");
    assert_eq!(ran.json()["events"][0]["exit_status"], 7);

    let merged = report(&format!("merge {second} {first}"));
    let [event] = rows(&merged["events"]) else { panic!("{}", merged["events"]) };
    let ran_in_s = number(&ran.json()["events"][0]["t_s"]);
    assert_near(&event["t_s"], number(&merged["clients"][1]["start_s"]) + ran_in_s, 1e-6);
    objload(&format!("report {first} --html {first}.html --require 'recovery<1m'"))
        .exits(3)
        .prints("failed with exit status 7");
    objload(&format!("compare {first} {second}")).exits(0);
    assert_eq!(times_run(), 1);
}

#[test]
fn a_job_outlasts_an_outage_and_says_which_command_it_never_came_to() {
    let sim = Sim::start(|it| {
        it.latency = Duration::from_millis(40);
        it.faults.push(down(3, 1_000, 600));
    });
    let (command, times_run) = counter(&sim.site);
    let job = format!("model {} --loader whole -c 1 --retries 20", sim.urls);
    let ran = objload(&format!("{job} --at '1h:{command}' --at 800ms:true --json"));
    let ran = ran.exits(0).says("was not run: 3600s:echo ran").json();
    assert_eq!((rows(&ran["events"]).len(), times_run()), (1, 0));
    assert_eq!(rows(&ran["facts"]["commands_not_run"]).len(), 1);
    let impact = &ran["events"][0]["impact"];
    assert!(number(&impact["failed"]) > 0.0 && number(&impact["recovery_s"]) > 0.3, "{impact}");
}

#[test]
fn a_replay_counts_what_an_outage_cost_it() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.faults.push(down(0, 1_530, 1_000));
    });
    let reads = (0..900).map(|n| format!("{},shard-0000000\n", f64::from(n) / 100.0));
    let log = sim.site.write("log.csv", "time,key\n".to_owned() + &String::from_iter(reads));
    let to = format!("http://{}/data/", sim.addresses()[0]);
    let ran = report(&format!("replay {log} --to {to} --speed 2 --at 1.5s:true"));
    let event = &ran["events"][0];
    assert_reported(event, &event["impact"]["first_error_s"], 1.53);
    assert_reported(event, &event["impact"]["last_error_s"], 2.53);
    assert_near(&event["impact"]["failed"], 200.0, 0.2);
    assert!(event["impact"]["recovery_s"].is_number(), "{event}");
    assert_eq!(ran["job"]["kept_up"], false);
}

#[test]
fn a_drill_that_cannot_be_run_is_refused() {
    for (flags, cause) in [
        ("--at 30:true", "with its unit"),
        ("--at 30s", "TIME:COMMAND"),
        ("--at '1s: '", "needs a command"),
        ("--at 30s:true", "closes at 30s"),
        ("-n 5 --at 400d:true", "closes at"),
        ("--require 'recovery<10s'", "add it with --at"),
        ("--at 1s:true --require 'event2.recovery<10s'", "add it with --at"),
        ("--at 1s:true --require 'node.recovery<10s'", "event2.recovery"),
        ("--at 1s:true --require 'recovery<10'", "with its unit"),
        ("sweep --over 1,2 --at 1s:true", "many windows"),
    ] {
        objload(&format!("{flags} http://127.0.0.1:1/")).exits(2).says(cause);
    }
}

/// Runs objload where `hosts` is the only source of names.
fn with_hosts(site: &Site, hosts: &str, line: &str) -> Value {
    let switch = site.write("nsswitch.conf", "hosts: files\n");
    let script = format!(
        "mount --bind {hosts} /etc/hosts; mount --bind {switch} /etc/nsswitch.conf; exec {BINARY} {line} --json"
    );
    Ran::of(command("unshare", "--mount sh -ec").arg(script)).exits(0).json()
}

#[test]
#[ignore = "needs root"]
fn a_name_is_looked_up_again_when_its_address_fails() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.faults.push(down(0, 1_100, 60_000));
    });
    let port = sim.addresses()[0].port();
    let _spare =
        Script::on(&format!("127.0.0.2:{port}"), |_, peer| peer.reply("200 OK", [0; 10_000]));
    let hosts = sim.site.write("hosts", "127.0.0.1 store.test\n");
    let url = sim.urls()[0].replace("127.0.0.1", "store.test");
    let drill = format!("--at '1s:echo 127.0.0.2 store.test >{hosts}'");
    let ran = with_hosts(&sim.site, &hosts, &format!("{url} --rate 200 -d 4s --threads 3 {drill}"));
    let impact = &ran["events"][0]["impact"];
    assert_eq!(impact["out"][0]["address"], format!("store.test:{port}"));
    assert_eq!(impact["took_over"][0]["address"], format!("127.0.0.2:{port}"));
    assert!(number(&impact["last_error_s"]) < 1.8, "{impact}");
}

#[test]
#[ignore = "needs root"]
fn a_node_that_leaves_a_name_and_returns_gets_its_load_back() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.faults.push(down(0, 1_100, 1_500));
    });
    let port = sim.addresses()[0].port();
    let _other =
        Script::on(&format!("127.0.0.2:{port}"), |_, peer| peer.reply("200 OK", [0; 10_000]));
    let hosts = sim.site.write("hosts", "127.0.0.1 store.test\n127.0.0.2 store.test\n");
    let url = sim.urls()[0].replace("127.0.0.1", "store.test");
    let drill = format!(
        "--at '1s:echo 127.0.0.2 store.test >{hosts}' --at '3s:echo 127.0.0.1 store.test >>{hosts}'"
    );
    let ran = with_hosts(&sim.site, &hosts, &format!("{url} --rate 200 -d 6s --threads 3 {drill}"));
    let impact = &ran["events"][0]["impact"];
    assert_eq!(impact["out"][0]["address"], format!("127.0.0.1:{port}"));
    assert!((1.7..3.8).contains(&number(&impact["out"][0]["back_s"])), "{impact}");
    assert!(number(&impact["failed"]) < 120.0, "{impact}");
}

#[test]
#[ignore = "needs nginx"]
fn a_real_server_that_is_stopped_and_started_is_timed() {
    let site = Site::new();
    site.write("www/object", [0; 10_000]);
    let [port] = free_ports();
    let nginx = site.nginx(&["setsid"], &format!("server {{ listen 127.0.0.1:{port}; }}"));
    // nginx leads a process group of its own, which holds its worker too.
    let [freeze, thaw] = ["STOP", "CONT"].map(|signal| format!("kill -{signal} -{}", nginx.0.id()));
    let drill = format!("--at '1.3s:{freeze}' --at '2.9s:{thaw}'");
    let ran = report(&format!("http://127.0.0.1:{port}/object --rate 400 -d 5s {drill}"));
    let [frozen, thawed] = rows(&ran["events"]) else { panic!("{}", ran["events"]) };
    let impact = &frozen["impact"];
    assert_eq!((number(&impact["lowest_per_s"]), number(&impact["failed"])), (0.0, 0.0));
    // The backlog is served at once, which makes up for the rest of that interval.
    let excess_s =
        number(&frozen["t_s"]) + number(&impact["out"][0]["back_s"]) - number(&thawed["t_s"]);
    assert!(excess_s.abs() < 0.45, "{frozen}");
}
