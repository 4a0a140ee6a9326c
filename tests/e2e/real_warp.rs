//! The command lines that the manual sets beside warp's and elbencho's, on MinIO.

use crate::{fleet::local, real_stores::keys, support::*};

/// `line`, ended by a small count. In a short time, no large request might end on a busy machine.
fn shortened(line: &str) -> String {
    let line = line.replace("-n 2500", "-n 8").replace("-n 1600", "-n 8");
    let count = if line.contains("--size 100M") { 1 } else { 20 };
    line.replace(" -d ", &format!(" -n {count} -d "))
}

#[test]
#[ignore = "needs minio and s5cmd"]
fn the_commands_beside_those_of_warp_and_elbencho_run() {
    let (store, site) = (Store::minio(&[]), Site::new());
    let port = store.endpoint.rsplit(':').next().unwrap();
    let cells = include_str!("../../docs/warp.md").split('`');
    let lines = cells.filter_map(|text| text.strip_prefix("objload "));
    let lines = Vec::from_iter(lines.filter(|line| line.contains(' ')));
    assert!(lines.len() >= 29, "{lines:?}");

    for line in lines {
        let line = shortened(line);
        let mut line = line.replace("minio{1...4}:9000", &format!("127.0.0.{{1...1}}:{port}"));
        assert!(line.split("://").skip(1).all(is_ours), "{line}");
        if line.contains("--clients") {
            line += &format!(" {}", local(&site, ""));
        }
        let is_load = line.contains("s3://");
        if is_load {
            line += " --json";
        }
        let mut objload = command(BINARY, &line);
        objload.envs(KEYS).env("AWS_ENDPOINT_URL", &store.endpoint).current_dir(site.path(""));
        let ran = Ran::of(&mut objload);
        assert_eq!(ran.code, Some(0), "{line}: {}", ran.stderr);
        if is_load {
            let requests = &ran.json()["requests"];
            assert!(number(&requests["ok"]) > 0.0 && requests["failed"] == 0, "{line}: {requests}");
        }
    }
    assert_eq!(keys(&store, ""), [""; 0]);
    assert_eq!(store.s5cmd(&["ls", "s3://fresh"]).unwrap_or_default(), b"");
}

/// Whether what follows a scheme is one of the test's buckets, or its server.
fn is_ours(place: &str) -> bool {
    ["data", "fresh", "127.0.0."].iter().any(|start| place.starts_with(start))
}
