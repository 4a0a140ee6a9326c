//! The uploads that a writer may leave open, and what is said of a cleanup that leaves anything.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use objload_core::{Client, Control, Report};

use crate::{
    Error, OpenUpload, Store,
    cleanup::{Cleanup, SETTLE, Target, open_uploads},
    per_thread::PerThread,
};

/// How often to look for an upload that the store may still be opening.
const LOOKS: usize = 4;
/// For more keys than this, one listing of all open uploads is quicker than one for each key.
const MAX_LISTINGS: usize = 256;
/// How many keys a note names.
const MAX_NAMED: usize = 100;

/// The uploads that are open, or may be.
#[derive(Debug, Default)]
pub(super) struct Uploads {
    keys_are_shared: bool,
    /// Numbers the entries of `opening`, since two uploads may have one key.
    uploads_begun: AtomicU64,
    /// The keys for which an upload was asked for and no answer has come.
    opening: PerThread<BTreeMap<u64, String>>,
    open_uploads: PerThread<BTreeSet<OpenUpload>>,
}

impl Uploads {
    /// For keys that others may write too, whose uploads must be spared.
    pub(super) fn at_shared_keys() -> Self {
        Self { keys_are_shared: true, ..Self::default() }
    }

    /// Notes a request to open an upload, and returns a number for [`answered`](Self::answered). If
    /// the run ends before the answer comes, the upload has to be found by its key.
    pub(super) fn asked_for(&self, key: &str) -> u64 {
        let number = self.uploads_begun.fetch_add(1, Relaxed);
        self.opening.local().insert(number, key.into());
        number
    }

    pub(super) fn answered(&self, number: u64) {
        self.opening.local().remove(&number);
    }

    pub(super) fn opened(&self, upload: OpenUpload) {
        self.open_uploads.local().insert(upload);
    }

    pub(super) fn closed(&self, upload: &OpenUpload) {
        self.open_uploads.local().remove(upload);
    }

    pub(super) async fn abort_all(&self, cleanup: &mut Cleanup) -> Result<(), Error> {
        let known = self.open_uploads.take_all().into_iter().flatten();
        cleanup.remove(known.map(Target::Upload).collect()).await?;

        // These uploads were asked for, but their ids never came.
        let mut keys: BTreeSet<_> =
            self.opening.take_all().into_iter().flat_map(BTreeMap::into_values).collect();
        let mut cause = "none was listed yet".to_owned();
        if self.keys_are_shared {
            cause = "it cannot be told from somebody else's".into();
        } else {
            for _ in 0..LOOKS {
                if keys.is_empty() {
                    break;
                }
                tokio::time::sleep(SETTLE).await;
                let sought = keys.clone();
                let find = async move |store: &dyn Store, client: &mut Client| {
                    uploads_at(store, client, &sought).await
                };
                match cleanup.ask(find).await? {
                    Ok(uploads) => {
                        for upload in &uploads {
                            keys.remove(&upload.key);
                        }
                        cleanup.remove(uploads.into_iter().map(Target::Upload).collect()).await?;
                    }
                    Err(error) => {
                        cause = error.cause();
                        break;
                    }
                }
            }
        }
        if !keys.is_empty() {
            cleanup.unchecked.insert(format!(
                "a request to open an upload got no answer, and an empty one may be left ({cause}) at {}",
                name_some(&Vec::from_iter(keys))
            ));
        }
        Ok(())
    }
}

/// A cleanup must not obey the caller's cancellation, which may be why the run ended.
pub(crate) fn without_cancellation(control: &Control) -> Control {
    let mut uncancelled = Control::default();
    uncancelled.progress = control.progress.clone();
    uncancelled
}

/// Says in `report` what a cleanup left and what it could not check.
pub(crate) fn record_cleanup(cleanup: Cleanup, outcome: Result<(), Error>, report: &mut Report) {
    if let Err(error) = outcome.and_then(|()| cleanup.verdict()) {
        report.facts.cleanup_failure = Some(error.to_string());
        report.counters.insert("cleanup_failures".into(), 1);
        report.notes.push(format!("the cleanup failed: {error}"));
    }
    report.notes.extend(cleanup.unchecked);
}

async fn uploads_at(
    store: &dyn Store,
    client: &mut Client,
    keys: &BTreeSet<String>,
) -> Result<BTreeSet<OpenUpload>, Error> {
    let wanted = |key: &str| keys.contains(key);
    if keys.len() > MAX_LISTINGS {
        return open_uploads(store, client, "", wanted).await;
    }
    let mut uploads = BTreeSet::new();
    for key in keys {
        uploads.extend(open_uploads(store, client, key, wanted).await?);
    }
    Ok(uploads)
}

pub(crate) fn name_some(keys: &[String]) -> String {
    match keys.split_at_checked(MAX_NAMED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => keys.join(", "),
    }
}
