//! Writes under a run's prefix, for a workload of another crate that wants a mix's cleanup.

use objload_core::{Client, Control, Failure, Plan, Report, report::Facts};

use super::{deleter::Deleter, tidy::Tidy};
use crate::{Dataset, Error, ObjectWrite, Payload, Writer};

/// A [`Writer`] that can remove what it wrote, if the dataset's [`Mix::cleanup`](crate::Mix::cleanup)
/// asks for that. Its keys must come from [`names::key`](crate::names::key) under
/// [`Dataset::run_prefix`], with numbers from the plan's [`Share::number`](objload_core::Share::number).
#[derive(Debug)]
pub struct RunWriter {
    writer: Writer,
    deleter: Deleter,
    tidy: Tidy,
    written_to: Option<String>,
}

impl RunWriter {
    /// Makes a writer for a prepared dataset whose mix writes, and builds the payloads.
    ///
    /// # Errors
    ///
    /// If the dataset has not been prepared, or `control` is cancelled.
    pub async fn new(dataset: &Dataset, plan: &Plan, control: &Control) -> Result<Self, Error> {
        let bucket = dataset.bucket(&plan.network)?;
        Payload::prepare().await;
        let mut tidy = Tidy::plan(&bucket, dataset, &plan.network, control).await?;
        tidy.may_use_parts = true;
        let deleter = Deleter::new(bucket.clone(), None);
        Ok(Self { tidy, deleter, writer: Writer::new(bucket), written_to: dataset.written_to() })
    }

    /// Writes one object.
    ///
    /// # Errors
    ///
    /// The failure of the request that ended the write.
    pub async fn write(&self, client: &mut Client, write: ObjectWrite<'_>) -> Result<(), Failure> {
        if let Some(journal) = &self.tidy.journal {
            journal.begin_write(write.key);
        }
        let (outcome, failure) = self.writer.write_or_say_why(client, write).await;
        if let Some(journal) = &self.tidy.journal {
            journal.end_write(write.key, &outcome);
        }
        failure.map_or(Ok(()), Err)
    }

    /// Deletes one of the run's objects. The request is counted however it ends.
    pub async fn delete(&self, client: &mut Client, key: &str) {
        self.deleter.delete(&[key], self.tidy.journal.as_ref(), client).await;
    }

    /// Records where and how objects were written. Call it from
    /// [`Workload::add_facts`](objload_core::Workload::add_facts).
    pub fn add_facts(&self, facts: &mut Facts) {
        facts.written_to = self.written_to.clone();
        self.writer.add_facts(facts);
    }

    /// Aborts open uploads and does the cleanup, even if `control` is cancelled. What went and
    /// what is left goes into `report`.
    pub async fn finish(&self, plan: &Plan, control: &Control, report: &mut Report) {
        self.tidy.finish(&self.writer, plan, control, report).await;
    }
}
