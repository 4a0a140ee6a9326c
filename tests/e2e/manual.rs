//! The manual: its commands run as written, and its links lead somewhere. The README's commands
//! are run in `release.rs`.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn the_readme_lists_every_page() {
    let readme = include_str!("../../README.md");
    for page in pages() {
        let cell = format!("](docs/{}) |", page.file_name().unwrap().display());
        assert!(readme.contains(&cell), "the README's table lacks {page:?}");
    }
}

#[test]
fn every_link_leads_to_a_file() {
    let mut pages = pages();
    pages.extend(["README.md", "CONTRIBUTING.md"].map(|name| Path::new(ROOT).join(name)));
    for page in pages {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split([')', '#']).next().unwrap();
            let exists = link.contains("://") || page.parent().unwrap().join(link).exists();
            assert!(exists, "{page:?} links to {link}");
        }
    }
}

#[test]
#[ignore = "needs minio, nginx and curl"]
fn the_guide_names_the_slow_node() {
    let blocks = include_str!("../../docs/guide.md").split("```sh\n").skip(1);
    let script: String = blocks.map(|rest| rest.split_once("```").unwrap().0).collect();
    // Only the ports are changed, to ones that are free.
    let [minio, nginx] = free_ports().map(|port| port.to_string());
    let script = script.replace(":19400", &format!(":{minio}"));
    let script = script.replace(":19402", &format!(":{nginx}"));

    let site = Site::new();
    let binaries = Path::new(BINARY).parent().unwrap().display();
    let shell = command("bash", "-ec")
        .arg(script)
        .env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()))
        .env("HOME", site.path(""))
        .current_dir(site.path(""))
        .process_group(0)
        .spawn()
        .unwrap();
    let group = Pid::from_child(&shell);
    let ran = Ran::after(shell);
    // A script that failed has left its servers running.
    let _ = kill_process_group(group, Signal::KILL);
    ran.exits(0).prints("exit status 3");

    let saved = report(&format!("report {}", site.path("run.json").display()));
    let findings = rows(&saved["findings"]).iter();
    let slow = findings.filter(|finding| finding["kind"] == "slow_node");
    let named: Vec<_> = slow.map(|finding| finding["subject"].as_str().unwrap()).collect();
    assert_eq!(named, [format!("127.0.0.3:{nginx}")]);
    assert!(site.path("run.html").exists());
}
