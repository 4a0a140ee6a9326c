//! The three patterns: which client asks which worker for which keys.

use objload_core::{Control, Placement, Share};

use crate::{Error, Job, OwnerMap, Source, job::Pattern};

impl Job {
    /// Only the keys of `worker`, straight to it. Any name or address of the worker will do.
    pub async fn single(
        &self,
        owners: &OwnerMap,
        worker: &str,
        control: &Control,
    ) -> Result<Self, Error> {
        let worker = owners.find(worker, &self.plan.network, control).await?;
        Ok(self.placed(Pattern::Single, owners).only(|owner| owner == worker))
    }

    /// Every key through `entry`, or else through the host of the first.
    pub fn fan_in(&self, entry: Option<&str>) -> Result<Self, Error> {
        let first = match &self.source {
            Source::Urls(urls) => urls.first(),
            Source::Bucket(_) => None,
        };
        let source = match entry.or(first.map(|url| url.authority())) {
            Some(entry) => self.source.through(entry)?,
            None => self.source.clone(),
        };
        Ok(Self { source, pattern: Pattern::FanIn, ..self.clone() })
    }

    /// Only the keys that have an owner.
    pub fn owned(&self, owners: &OwnerMap) -> Self {
        Self { placement: Placement::default(), ..self.placed(self.pattern, owners).only(|_| true) }
    }

    /// For a fleet of `clients`, in which client `i` reads the keys of worker `i`. The longer of
    /// the two lists is dealt round the shorter, so that no client and no worker is idle.
    pub fn paired(&self, owners: &OwnerMap, clients: usize) -> Self {
        let mut job = self.placed(Pattern::Paired, owners).only(|_| true);
        let workers = job.placement.workers.len();
        if clients != workers {
            let rule = if clients > workers {
                "clients share a worker"
            } else {
                "a client reads from several workers"
            };
            job.notes.push(format!(
                "{clients} clients and {workers} workers: they are paired in turn, so {rule}"
            ));
        }
        job
    }

    pub(crate) fn pair(&self, rank: Share) -> Self {
        let pairs = rank.count().min(self.placement.workers.len().max(1) as u64);
        let pair = rank.index() % pairs;
        let sharing = (rank.count() - pair).div_ceil(pairs);
        let key_share = Share::new(rank.index() / pairs, sharing).unwrap_or(Share::WHOLE);
        Self { key_share, ..self.only(|owner| u64::from(owner) % pairs == pair) }
    }

    fn placed(&self, pattern: Pattern, owners: &OwnerMap) -> Self {
        let notes = self.notes.iter().chain(owners.notes()).cloned().collect();
        Self { pattern, placement: owners.placement(), notes, ..self.clone() }
    }

    /// Only the keys of the workers that are `wanted`.
    fn only(&self, wanted: impl Fn(u32) -> bool) -> Self {
        let Placement { workers, of_key } = &self.placement;
        let kept: Vec<u32> = (0..workers.len() as u32).filter(|&worker| wanted(worker)).collect();
        let keys = || {
            of_key
                .iter()
                .enumerate()
                .filter_map(|(key, owner)| Some((key, kept.binary_search(owner).ok()?)))
        };
        let placement = Placement {
            workers: kept.iter().map(|&worker| workers[worker as usize].clone()).collect(),
            of_key: keys().map(|(_, place)| place as u32).collect(),
        };
        Self { source: self.source.subset(keys().map(|(key, _)| key)), placement, ..self.clone() }
    }
}
