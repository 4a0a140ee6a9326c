//! The keys that objload makes up: `PREFIX/objload-RUN/NUMBER-CHECK`. The check follows from the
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

pub(crate) fn key(run_prefix: &str, number: u64) -> String {
    format!(
        "{run_prefix}{number:09}-{:08x}",
        XxHash64::oneshot(number, run_prefix.as_bytes()) as u32
    )
}

/// The number of `key`, if objload made that key under `run_prefix`.
pub(crate) fn number(run_prefix: &str, name: &str) -> Option<u64> {
    let (number, _) = name.strip_prefix(run_prefix)?.split_once('-')?;
    number.parse().ok().filter(|&number| key(run_prefix, number) == name)
}
