//! What follows a mix that wrote: open uploads are aborted, and with `Mix::cleanup` the objects go.

use std::sync::Arc;

use objload_core::{Client, Control, Network, Plan, Report};

use super::journal::Journal;
use crate::{
    Bucket, Dataset, Error, Store, Writer,
    cleanup::{Cleanup, Listable, SETTLE, Target},
    manage,
    write::{name_some, record_cleanup, without_cancellation},
};

/// How the objects that a run writes will be found again.
#[derive(Debug)]
pub(super) struct Tidy {
    bucket: Arc<Bucket>,
    dataset: Dataset,
    listable: Listable,
    /// Whether an object may be written in parts, so that open uploads must be looked for.
    pub may_use_parts: bool,
    pub journal: Option<Journal>,
}

impl Tidy {
    /// Finds out before the load whether a listing will show all that it writes. If not, the load
    /// keeps a journal, which costs memory for each write.
    pub(super) async fn plan(
        bucket: &Arc<Bucket>,
        dataset: &Dataset,
        network: &Network,
        control: &Control,
    ) -> Result<Self, Error> {
        let mut tidy = Self {
            bucket: bucket.clone(),
            dataset: dataset.clone(),
            listable: Listable::Nothing,
            may_use_parts: dataset.mix.size.1 > dataset.mix.multipart_threshold,
            journal: None,
        };
        if !dataset.mix.writes() || !dataset.mix.cleanup {
            return Ok(tidy);
        }
        if let Some(prefix) = dataset.run_prefix() {
            tidy.listable = Cleanup::new(bucket, network, control).listable(prefix).await?;
        }
        tidy.journal = match tidy.listable {
            Listable::Everything => None,
            Listable::Objects => Some(Journal::new(true)),
            Listable::Nothing => Some(Journal::new(false)),
        };
        Ok(tidy)
    }

    /// Tidies up, and says in `report` what went, what is left and what could not be checked.
    pub(super) async fn finish(
        &self,
        writer: &Writer,
        plan: &Plan,
        control: &Control,
        report: &mut Report,
    ) {
        writer.add_advice(report);
        let mut cleanup = Cleanup::new(&self.bucket, &plan.network, &without_cancellation(control));
        let mut outcome = writer.abort_uploads(&mut cleanup).await;
        if self.dataset.mix.cleanup {
            outcome = outcome.and(self.remove_objects(plan, &mut cleanup).await);
            // The report may hold the counts of the run's other buckets already.
            *report.facts.cleaned_up.get_or_insert(0) += cleanup.cleaned.objects;
            *report.counters.entry("cleaned_up".into()).or_default() += cleanup.cleaned.objects;
            if cleanup.cleaned.versions > 0 {
                *report.counters.entry("cleaned_up_versions".into()).or_default() +=
                    cleanup.cleaned.versions;
            }
        }
        record_cleanup(cleanup, outcome, report);
    }

    async fn remove_objects(&self, plan: &Plan, cleanup: &mut Cleanup) -> Result<(), Error> {
        let (known, doubtful) = self.journal.as_ref().map(Journal::take).unwrap_or_default();
        let versioned = known.iter().any(|it| !matches!(it, Target::Object { version: None, .. }));
        let has_versions = self.bucket.store().version_header().is_some();
        let unversioned = !versioned && (!known.is_empty() || !has_versions);
        cleanup.remove(known).await?;
        let Some(prefix) = self.dataset.run_prefix() else {
            if !doubtful.is_empty() {
                cleanup.unchecked.insert(format!(
                    "not deleted, since their writes were never confirmed and they may hold older data: {}",
                    name_some(&doubtful)
                ));
            }
            return Ok(());
        };
        if !doubtful.is_empty() && (versioned || self.listable == Listable::Nothing) {
            tokio::time::sleep(SETTLE).await;
            let targets = match unversioned {
                true => doubtful.into_iter().map(|key| Target::Unconfirmed { key }).collect(),
                false => look_up(cleanup, doubtful).await?,
            };
            cleanup.remove(targets).await?;
        }
        if self.listable != Listable::Nothing {
            cleanup.remove_run(prefix, plan.share, self.may_use_parts).await?;
        }
        Ok(())
    }
}

/// Asks which of `keys` hold an object, and its version: a delete without that would only hide it.
async fn look_up(cleanup: &mut Cleanup, keys: Vec<String>) -> Result<Vec<Target>, Error> {
    let ask = async move |store: &dyn Store, client: &mut Client| {
        let mut targets = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            match manage(store, client, "HEAD", &store.url(key), None).await {
                Ok(reply) => {
                    let version = store
                        .version_header()
                        .and_then(|name| reply.header(name))
                        .map(String::from);
                    targets.push(Target::Object { key: key.clone(), version });
                }
                Err(error) if error.status() == Some(404) => {}
                Err(error) => {
                    let note = format!(
                        "could not check whether unconfirmed writes were stored ({}) at {}",
                        error.cause(),
                        name_some(&keys[index..])
                    );
                    return (targets, Some(note));
                }
            }
        }
        (targets, None)
    };
    let (targets, note) = cleanup.ask(ask).await?;
    cleanup.unchecked.extend(note);
    Ok(targets)
}
