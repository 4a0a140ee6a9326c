//! Asks for the sizes of objects that were not listed.

use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use objload_core::{
    BodyHandling, ByteRange, Client, Control, Failure, FailureKind, Head, Network, Plan, Progress,
    Sink, Turn, Workload, run,
};

use super::{
    reader::{ObjectRead, ObjectReader},
    set::Objects,
};
use crate::error::Error;

const CONCURRENCY: usize = 64;

impl Objects {
    /// Asks for each object's size, unless all are known. It sends HEAD, or else reads one byte,
    /// since a presigned URL allows only GET.
    ///
    /// # Errors
    ///
    /// [`Error::Object`] for the first object whose size cannot be had.
    pub async fn find_sizes(&mut self, network: &Network, control: &Control) -> Result<(), Error> {
        if self.total_size().is_some() {
            return Ok(());
        }
        self.source.check_can_be_held("a job that must ask for sizes")?;
        let mut plan = Plan::to_completion(&self.network(network), CONCURRENCY.min(self.len()));
        plan.requests = Some(self.len() as u64);
        plan.give_up = false;
        let survey = Arc::new(Survey {
            reader: ObjectReader::new(self, ObjectReader::DEFAULT_RETRIES, network, control)?,
            sizes: vec![OnceLock::new(); self.len()],
            unknown: OnceLock::new(),
            control: control.clone(),
        });
        run(&plan, survey.clone(), &control.for_side_task()).await?;
        if let Some((index, cause)) = survey.unknown.get() {
            let cause = format!("cannot find its size: {cause}");
            return Err(Error::Object { object: self.label(*index), cause });
        }
        let sizes: Option<Vec<u64>> = survey.sizes.iter().map(|size| size.get().copied()).collect();
        self.found_sizes = Arc::new(sizes.ok_or(objload_core::Error::Cancelled)?);
        Ok(())
    }
}

/// A workload that finds one size in each turn.
struct Survey {
    reader: ObjectReader,
    sizes: Vec<OnceLock<u64>>,
    /// The first object whose size cannot be had, and why.
    unknown: OnceLock<(usize, String)>,
    control: Control,
}

impl Survey {
    async fn size_of(&self, client: &mut Client, index: usize) -> Result<u64, String> {
        let mut stated = StatedSize(None);
        let mut head = ObjectRead::new(index);
        head.method = "HEAD";
        self.reader.attempt(client, head, &mut stated).await;
        if let Some(size) = stated.0 {
            return Ok(size);
        }
        let mut first_byte = ObjectRead::new(index);
        first_byte.range = Some(ByteRange { offset: 0, length: 1 });
        match self.reader.read(client, first_byte, &mut stated).await {
            Ok(_) => stated.0.ok_or_else(|| "the server does not state it".into()),
            // Only an empty object lacks a first byte.
            Err(error) if error.failure.kind == FailureKind::Status(416) => Ok(0),
            Err(error) => Err(error.failure.to_string()),
        }
    }
}

impl Workload for Survey {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        let index = turn.number as usize;
        if index.is_multiple_of(100) {
            self.control.send_progress(Progress::Step {
                what: "finding sizes".into(),
                done: turn.number,
                total: Some(self.sizes.len() as u64),
            });
        }
        match self.size_of(client, index).await {
            Ok(size) => {
                self.sizes[index].get_or_init(|| size);
                ControlFlow::Continue(())
            }
            Err(cause) => {
                self.unknown.get_or_init(|| (index, cause));
                ControlFlow::Break(())
            }
        }
    }
}

/// Keeps the size of the whole object, as a reply's head states it.
struct StatedSize(Option<u64>);

impl Sink for StatedSize {
    fn head(&mut self, head: &Head) -> Result<BodyHandling, Failure> {
        let size = head.content_range().map_or(head.content_length(), |range| range.total);
        self.0 = size.filter(|_| head.is_success());
        Ok(BodyHandling::Discard)
    }
}
