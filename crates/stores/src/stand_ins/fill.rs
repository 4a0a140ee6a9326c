//! Writes the stand-ins that a bucket lacks.

use std::{
    ops::ControlFlow,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use objload_core::{Client, Control, Network, Plan, Progress, Report, Turn, Upload, Workload, run};

use super::{set::StandIns, unlisted};
use crate::{Bucket, Error, Keys, ObjectWrite, Parts, Payload, Writer};

const MAX_IN_ONE_PIECE: u64 = 256 << 20;
const PARTS: Parts = Parts { size: 32 << 20, concurrency: 8 };
/// A stop loses the objects that are under way, so few large ones are written at once.
const BYTES_UNDER_WAY: u64 = 2 << 30;
const ATTEMPTS: u32 = 4;

impl Bucket {
    /// Lists the folder of `stand_ins`, and writes those that are not in it. A notice first says
    /// how much that is. Returns all their keys, with the sizes that they now have.
    ///
    /// Nothing is overwritten that is listed or answers a `HEAD`, so a second call finishes one that
    /// was stopped. [`remove_stand_ins`](Self::remove_stand_ins) removes what was written.
    ///
    /// # Errors
    ///
    /// If the folder cannot be listed, an object is there with another size, a write fails four
    /// times, or `control` is cancelled.
    pub async fn fill(
        self: &Arc<Self>,
        stand_ins: StandIns,
        network: &Network,
        control: &Control,
    ) -> Result<Arc<Keys>, Error> {
        let folder = [stand_ins.folder.clone()];
        let survey = Survey::of(stand_ins)?;
        let mut survey = self.fold_listing(&folder, survey, Survey::note, network, control).await?;
        if survey.other_size.is_none() {
            survey.add_unlisted(self, network, control).await?;
        }
        if let Some((index, size)) = survey.other_size {
            return Err(Error::invalid(format!(
                "{} is there already with {size} bytes, and its stand-in would have {}; nothing \
                 is overwritten, so choose another prefix",
                self.store().name(survey.stand_ins.keys.get(index).0),
                survey.stand_ins.size(index),
            )));
        }
        let missing = survey.missing();
        let stand_ins = survey.stand_ins;

        let filling = Arc::new(Filling {
            writer: Writer::for_shared_keys(self.clone()),
            stand_ins,
            missing,
            written: AtomicU64::new(0),
            failed: OnceLock::new(),
            control: control.clone(),
        });
        control.send_progress(Progress::Notice(filling.announcement(self)));
        if !filling.missing.is_empty() {
            filling.write_all(self, network).await?;
        }
        Ok(Arc::new(match Arc::try_unwrap(filling) {
            Ok(filling) => filling.stand_ins.keys,
            // A load thread that is just ending still holds it.
            Err(filling) => filling.stand_ins.keys.clone(),
        }))
    }
}

/// Which stand-ins a listing has shown. It keeps no listed key, since there may be millions.
struct Survey {
    stand_ins: StandIns,
    /// The indices of the stand-ins, in the order of their keys.
    by_key: Vec<u32>,
    is_present: Vec<bool>,
    /// The first that is there with a size that will not do.
    other_size: Option<(usize, u64)>,
}

impl Survey {
    fn of(stand_ins: StandIns) -> Result<Self, Error> {
        let keys = &stand_ins.keys;
        if keys.len() > 20_000_000 {
            return Err(Error::invalid("a fill may have 20,000,000 objects at most"));
        }
        if keys.iter().any(|(key, _)| key.len() == stand_ins.folder.len() || key.len() > 1024) {
            return Err(Error::invalid("a stand-in needs a name, and a key of up to 1,024 bytes"));
        }
        let key = |index: &u32| keys.get(*index as usize).0;
        let mut by_key: Vec<u32> = (0..keys.len() as u32).collect();
        by_key.sort_unstable_by_key(key);
        if let Some(pair) = by_key.windows(2).find(|pair| key(&pair[0]) == key(&pair[1])) {
            return Err(Error::invalid(format!("two stand-ins have the key {:?}", key(&pair[0]))));
        }
        Ok(Self { by_key, is_present: vec![false; keys.len()], other_size: None, stand_ins })
    }

    fn note(&mut self, key: &str, size: u64) {
        let keys = &self.stand_ins.keys;
        let found = self.by_key.binary_search_by_key(&key, |&index| keys.get(index as usize).0);
        if let Ok(place) = found {
            self.mark_present(self.by_key[place] as usize, size);
        }
    }

    async fn add_unlisted(
        &mut self,
        bucket: &Arc<Bucket>,
        network: &Network,
        control: &Control,
    ) -> Result<(), Error> {
        let missing = self.missing();
        let mut keys = Keys::default();
        for &index in &missing {
            keys.push(self.stand_ins.keys.get(index as usize).0, None);
        }
        for (place, size) in unlisted::find(bucket, keys, network, control).await? {
            self.mark_present(missing[place] as usize, size);
        }
        Ok(())
    }

    fn missing(&self) -> Vec<u32> {
        (0..self.is_present.len() as u32).filter(|&it| !self.is_present[it as usize]).collect()
    }

    fn mark_present(&mut self, index: usize, size: u64) {
        self.is_present[index] = true;
        if self.stand_ins.keep_other_sizes {
            self.stand_ins.keys.set_size(index, size);
        } else if size != self.stand_ins.size(index) {
            self.other_size.get_or_insert((index, size));
        }
    }
}

/// A workload that writes one missing stand-in in each turn.
struct Filling {
    writer: Writer,
    stand_ins: StandIns,
    missing: Vec<u32>,
    written: AtomicU64,
    /// The index of the first that could not be written.
    failed: OnceLock<usize>,
    control: Control,
}

impl Filling {
    fn missing_bytes(&self) -> u64 {
        let sizes = self.missing.iter().map(|&index| self.stand_ins.size(index as usize));
        sizes.fold(0, u64::saturating_add)
    }

    fn announcement(&self, bucket: &Bucket) -> String {
        let folder = bucket.store().name(&self.stand_ins.folder);
        let all = self.stand_ins.keys.len();
        if self.missing.is_empty() {
            return format!("all {all} objects are in {folder} already, so none is written");
        }
        let bytes = self.missing_bytes();
        format!(
            "writing {} of {all} objects, {bytes} bytes ({:.2} GB), to {folder}; \
             `Bucket::clean_up` with that target removes them at any time",
            self.missing.len(),
            bytes as f64 / 1e9,
        )
    }

    async fn write_all(self: &Arc<Self>, bucket: &Bucket, network: &Network) -> Result<(), Error> {
        let count = self.missing.len() as u64;
        let mean_size = (self.missing_bytes() / count).max(1);
        let lanes = (BYTES_UNDER_WAY / mean_size).clamp(4, 64).min(count);
        let mut plan = Plan::to_completion(&bucket.network(network), lanes as usize);
        plan.requests = Some(count);
        plan.give_up = false;
        Payload::prepare().await;
        let mut report = run(&plan, self.clone(), &self.control.for_side_task()).await?;
        self.writer.finish(network, &self.control, &mut report).await;
        for note in &report.notes {
            self.control.send_progress(Progress::Notice(note.clone()));
        }
        match self.failed.get() {
            Some(&index) => Err(self.write_error(bucket, index, &report)),
            None if self.written.load(Relaxed) < count => {
                Err(objload_core::Error::Cancelled.into())
            }
            None => Ok(()),
        }
    }

    fn write_error(&self, bucket: &Bucket, index: usize, report: &Report) -> Error {
        let causes: Vec<&str> = report.error_examples.values().map(String::as_str).collect();
        Error::BadReply(format!(
            "cannot write {} in {ATTEMPTS} attempts: {}; {} of {} objects were written, and \
             another run will write the rest",
            bucket.store().name(self.stand_ins.keys.get(index).0),
            causes.join("; "),
            self.written.load(Relaxed),
            self.missing.len(),
        ))
    }
}

impl Workload for Filling {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        let index = self.missing[turn.number as usize] as usize;
        let body = self.stand_ins.body(index);
        let mut write = ObjectWrite::new(self.stand_ins.keys.get(index).0, &body);
        write.parts = (body.length() > MAX_IN_ONE_PIECE).then_some(PARTS);
        let mut attempt = 1;
        while !self.writer.write(client, write).await.is_stored() {
            if attempt == ATTEMPTS {
                self.failed.get_or_init(|| index);
                return ControlFlow::Break(());
            }
            tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
            attempt += 1;
        }
        let done = self.written.fetch_add(1, Relaxed) + 1;
        let total = self.missing.len() as u64;
        if done.is_multiple_of(total.div_ceil(1000)) {
            let step = Progress::Step { what: "filling".into(), done, total: Some(total) };
            self.control.send_progress(step);
        }
        ControlFlow::Continue(())
    }
}
