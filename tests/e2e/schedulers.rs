//! The recipes for Slurm, MPI and Kubernetes.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::json;

use crate::support::*;

#[test]
fn the_rank_is_read_from_each_schedulers_variables() {
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let run = |scheduler: &str, variables: &str| {
        let line = format!("-i {variables} {BINARY} -n 3 --json --rank {scheduler}");
        Ran::of(command("env", &line).arg(server.url("/")))
    };
    let expected = run("1/3", "").exits(0).json()["clients"][0]["rank"].clone();
    assert_ne!(expected, json!(null));
    for (scheduler, variables) in [
        ("mpi", "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3"),
        ("mpi", "MV2_COMM_WORLD_RANK=1 MV2_COMM_WORLD_SIZE=3"),
        ("mpi", "PMI_RANK=1 PMI_SIZE=3"),
        ("slurm", "SLURM_PROCID=1 SLURM_NTASKS=3"),
        ("k8s", "JOB_COMPLETION_INDEX=1 JOB_COMPLETIONS=3"),
        ("auto", "PMI_RANK=1 PMI_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=2"),
    ] {
        let report = run(scheduler, variables).exits(0).json();
        assert_eq!(report["clients"][0]["rank"], expected, "{variables}");
    }
    run("mpi", "").exits(2).says("PMI_RANK and PMI_SIZE");
    run("mpi", "PMI_RANK=3 PMI_SIZE=3").exits(2).says("PMI_RANK is \"3\"");
}

/// The commands at the top of the example, with a stand-in for `kubectl`.
#[test]
fn the_kubernetes_recipe_merges_what_the_pods_that_ran_have_logged() {
    let example = include_str!("../../examples/kubernetes-job.yaml");
    let recipe: Vec<_> = example.lines().filter_map(|line| line.strip_prefix("#   ")).collect();
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let site = Site::new();
    site.write("kubernetes-job.yaml", example);
    for rank in 0..2 {
        let ran = objload(&format!("-n 30 --rank {rank}/3 --json -q {}", server.url("/"))).exits(0);
        site.write(&format!("pod/objload-{rank}"), format!("objload: a warning\n{}", ran.stdout));
    }
    site.write("pod/objload-2", "objload: --start-at was 4 s ago; leave more time to start\n");
    let kubectl = site.write(
        "bin/kubectl",
        r#"#!/bin/sh
        case "$1 $2" in
            apply*) cat >applied.yaml ;;
            'get job') echo Failed ;;
            'get pods') ls pod/* ;;
            logs*) cat "$2" ;;
            *) exit 1 ;;
        esac"#,
    );
    fs::set_permissions(kubectl, fs::Permissions::from_mode(0o755)).unwrap();
    let binaries = Path::new(BINARY).parent().unwrap().display();
    let mut shell = command("sh", "-ec");
    shell.arg(recipe.join("\n")).current_dir(site.path(""));
    shell.env("PATH", format!("{}:{binaries}:/usr/bin:/bin", site.path("bin").display()));
    Ran::of(&mut shell).exits(0).says("pod/objload-2 has no report").prints("only 2 of 3");
    assert!(!fs::read_to_string(site.path("applied.yaml")).unwrap().contains("START_TIME"));
}
