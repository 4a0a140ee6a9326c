//! The keys that objload makes up: `PREFIX/objload-RUN/NUMBER-SIZE-CHECK`. The check follows from the
//! rest of the key, so a key shows by itself that objload wrote it, even after a crash.

use twox_hash::XxHash64;

const RUN: &str = "objload-";

pub(crate) fn fresh_run_prefix(prefix: &str) -> String {
    let slash = if prefix.is_empty() || prefix.ends_with('/') { "" } else { "/" };
    format!("{prefix}{slash}{RUN}{:016x}/", rand::random::<u64>())
}

pub(crate) fn is_run_prefix(prefix: &str) -> bool {
    let folder = prefix.trim_end_matches('/').rsplit('/').next();
    folder.and_then(|folder| folder.strip_prefix(RUN)).is_some_and(|run| run.len() == 16)
}

pub(crate) fn key(run_prefix: &str, number: u64, size: u64) -> String {
    let unchecked = format!("{run_prefix}{number:09}-{size}");
    format!("{unchecked}-{:08x}", XxHash64::oneshot(0, unchecked.as_bytes()) as u32)
}

/// The number of a key and the size of its object, if objload made the key up.
pub(crate) fn parse(name: &str) -> Option<(u64, u64)> {
    let (run_prefix, leaf) = name.split_at(name.rfind('/')? + 1);
    let mut fields = leaf.split('-').map(str::parse);
    let (number, size) = (fields.next()?.ok()?, fields.next()?.ok()?);
    (key(run_prefix, number, size) == name).then_some((number, size))
}
