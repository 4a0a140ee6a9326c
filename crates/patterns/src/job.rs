use objload_core::{Control, Placement, Plan, Report, Selection, Share, UrlReads, Workload, run};
use serde::{Deserialize, Serialize};

use crate::{Error, Fleet, Source};

/// A whole load as plain data, which can be sent to another host. It may hold secrets;
/// [`Job::describe`] does not.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// How hard and how long.
    pub plan: Plan,
    /// The objects.
    pub source: Source,
    /// How they are read.
    pub selection: Selection,
    pub(crate) pattern: Pattern,
    pub(crate) placement: Placement,
    /// This client's part of each epoch. In a pair it differs from its part of the count.
    pub(crate) key_share: Share,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Pattern {
    Run,
    Single,
    FanIn,
    Paired,
}

impl Job {
    /// Reads all of `source`, in order.
    pub fn new(plan: Plan, source: Source) -> Self {
        let (selection, placement, notes) = Default::default();
        Self {
            key_share: plan.share,
            plan,
            source,
            selection,
            pattern: Pattern::Run,
            placement,
            notes,
        }
    }

    /// Opens and lists a bucket. It must come before an owner map or a pattern is made.
    pub async fn prepare(&mut self, control: &Control) -> Result<(), Error> {
        if let Source::Bucket(dataset) = &mut self.source {
            dataset.prepare(&self.plan.network, control).await?;
        }
        Ok(())
    }

    /// The part of this job that one client of a fleet runs.
    pub fn for_rank(&self, rank: Share) -> Self {
        let mut job = match self.pattern {
            Pattern::Paired => self.pair(rank),
            _ => Self { key_share: rank, ..self.clone() },
        };
        job.plan.share = rank;
        job
    }

    /// What would be run, as JSON without secrets. It refuses a job that cannot be.
    pub fn describe(&self) -> Result<serde_json::Value, Error> {
        self.plan.check()?;
        let mut plan = self.plan.describe();
        plan["workload"] = match &self.source {
            Source::Urls(urls) => {
                UrlReads::new(urls.clone(), &self.selection, 0, Share::WHOLE)?.describe()
            }
            Source::Bucket(dataset) => dataset.describe(&self.selection)?,
        };
        plan["pattern"] = serde_json::json!(self.pattern);
        Ok(plan)
    }

    /// Runs a prepared job on `fleet`, or else on this host.
    pub async fn run_on(&self, fleet: Option<&Fleet>, control: &Control) -> Result<Report, Error> {
        match fleet {
            Some(fleet) => fleet.run(self, control).await,
            None => self.run(control).await,
        }
    }

    /// Runs a prepared job on this host.
    pub async fn run(&self, control: &Control) -> Result<Report, Error> {
        let described = self.describe()?;
        let mut report = match &self.source {
            Source::Bucket(dataset) => {
                dataset
                    .load(
                        &self.plan,
                        &self.selection,
                        self.placement.clone(),
                        self.key_share,
                        control,
                    )
                    .await?
            }
            Source::Urls(urls) => {
                let reads =
                    UrlReads::new(urls.clone(), &self.selection, self.plan.seed, self.key_share)?;
                run(&self.plan, reads.placed(self.placement.clone()).into(), control).await?
            }
        };
        report.plan = described;
        report.notes.extend(self.notes.iter().cloned());
        if !self.placement.workers.is_empty() && report.total.redirects > 0 {
            report.notes.push(
                "some keys were redirected, so the owner map is out of date; make it anew".into(),
            );
        }
        if self.pattern == Pattern::FanIn
            && report.total.redirects == 0
            && report.total.requests.ok > 1
        {
            report.notes.push(crate::owners::PROXY_MODE.into());
        }
        Ok(report)
    }
}
