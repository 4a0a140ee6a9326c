//! What a release promises: its saved files open, and its README works. `tests/released` checks
//! that saved reports keep every field.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

/// Saved by 0.1.0. Add to these, and never change them.
pub const SAVED_REPORTS: [&str; 2] =
    [include_str!("../saved/0.1.0/fleet.json"), include_str!("../saved/0.1.0/sweep.json")];
const SAVED_OWNERS: &str = include_str!("../saved/0.1.0/owners.txt");

#[test]
fn a_saved_owner_map_opens_whole() {
    let (server, site) = (Script::start(|_, peer| peer.reply("200 OK", "x")), Site::new());
    // Only the ports are changed, so that nothing is sent to those of the day it was saved.
    let owners =
        site.write("owners.txt", SAVED_OWNERS.replace("29999", &server.address.port().to_string()));
    objload(&format!(
        "single --worker {} --epochs 1 -c 1 --owners {owners} {}",
        server.address,
        server.url("/data/")
    ))
    .exits(0);
    let keys = SAVED_OWNERS.lines().filter_map(|line| line.strip_prefix("127.0.0.1:29999|"));
    assert_eq!(server.targets(), Vec::from_iter(keys.map(|key| format!("/data/{key}"))));
}

#[test]
fn the_commands_of_the_readme_run() {
    let sim = Sim::start(|_| {});
    let (site, worker) = (&sim.site, sim.addresses()[0].to_string());
    site.write("shards.txt", sim.urls().join("\n"));
    std::os::unix::fs::symlink(BINARY, site.path("objload")).unwrap();
    let ssh = site.write("ssh", "#!/bin/sh\nshift; exec sh -c \"$*\"");
    fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", site.path("").display());
    let readme = include_str!("../../README.md").replace("cargo run --release --", "objload");
    let commands = Vec::from_iter(
        readme
            .split(['\n', '`'])
            .filter(|text| text.starts_with("objload ") && text.contains([':', '-'])),
    );
    assert!(commands.len() >= 10, "{commands:?}");
    for line in commands {
        let line = line.replace("29998", &sim.addresses()[0].port().to_string());
        let line = line.replace("worker-1", "127.0.0.1").replace("30s", "1s");
        // The suite takes minutes, and `real_qualify.rs` runs it.
        let line = line.replace("--html qualify.html", "--dry-run");
        assert!(line.split("http://").skip(1).all(|rest| rest.starts_with(&worker)), "{line}");
        let ran =
            Ran::of(command("sh", "-c").arg(&line).env("PATH", &path).current_dir(site.path("")));
        assert_eq!(ran.code, Some(0), "{line}: {}", ran.stderr);
    }
    let page = fs::read_to_string(site.path("demo.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("is slow"));
}

#[test]
fn completions_and_manual_pages_hold_the_options() {
    objload("completions bash").exits(0).prints("--require");
    objload("man").exits(0).prints(".TH objload 1").prints("sweep");
    objload("man sweep").exits(0).prints("\\-\\-over");
    objload("man nothing").exits(2).says("no such command");
}

#[test]
fn saved_reports_get_their_facts() {
    let [fleet, sweep] =
        SAVED_REPORTS.map(|json| objload_core::Report::from_json(json.as_bytes()).unwrap());
    assert_eq!(fleet.facts.settings.concurrency, 16);
    assert_eq!(fleet.facts.settings.pace.unwrap().steps[0].rate, 60.0);
    assert_eq!(fleet.facts.epochs, Some(20));
    assert!(fleet.facts.uploads.is_empty());

    assert_eq!(Vec::from_iter(&sweep.facts.uploads), ["put"]);
    assert!(sweep.facts.written_to.as_ref().unwrap().starts_with("s3://data/objload-"));
    let steps = sweep.sweep.as_ref().unwrap().steps.iter().map(|step| &step.report.facts);
    let steps = steps.map(|facts| (facts.settings.concurrency, facts.cleaned_up));
    assert_eq!(Vec::from_iter(steps), [(1, Some(19)), (4, Some(15))]);
    assert!(objload_report::text(&sweep).contains("34 objects deleted, over all steps"));
}
