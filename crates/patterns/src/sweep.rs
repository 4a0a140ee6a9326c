use objload_core::{
    Control, Gaps, Pace, Progress, Report,
    report::{Ending, SweepBy},
};

use crate::{Error, Fleet, Job, Source};

const MAX_STEPS: usize = 100;

/// One job at rising concurrency or rate.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Sweep {
    by: SweepBy,
    levels: Vec<f64>,
}

impl Sweep {
    /// A sweep over `levels`, from the lowest.
    pub fn new(by: SweepBy, mut levels: Vec<f64>) -> Result<Self, Error> {
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        if !(1..=MAX_STEPS).contains(&levels.len()) {
            return Err(Error::invalid("a sweep has from 1 to 100 steps"));
        }
        if by == SweepBy::Concurrency && levels.iter().any(|level| level.fract() != 0.0) {
            return Err(Error::invalid("a concurrency must be a whole number"));
        }
        Ok(Self { by, levels })
    }

    /// Refuses a job that some step could not run.
    pub fn check(&self, job: &Job) -> Result<(), Error> {
        self.levels.iter().try_for_each(|&level| Ok(self.step(job, level).plan.check()?))
    }

    fn step(&self, job: &Job, level: f64) -> Job {
        let mut job = job.clone();
        // Else each step would read the keys that the last one warmed, and write over its objects.
        job.plan.seed =
            job.plan.seed.wrapping_add(self.levels.partition_point(|&it| it < level) as u64);
        if let Source::Bucket(dataset) = &mut job.source {
            **dataset = dataset.anew();
        }
        let gaps = job.plan.pace.as_ref().map_or(Gaps::Fixed, |pace| pace.gaps);
        match self.by {
            SweepBy::Rate => job.plan.pace = Some(Pace::steady(level, gaps)),
            _ => job.plan.concurrency = level as usize,
        }
        job
    }

    /// Runs a prepared job at each level, on `fleet` or else here. A step that cannot be run, or
    /// is cut short, is the last; those before it are kept.
    pub async fn run(
        &self,
        job: &Job,
        fleet: Option<&Fleet>,
        control: &Control,
    ) -> Result<Report, Error> {
        self.check(job)?;
        let (mut control, mut steps, mut stopped) = (control.clone(), Vec::new(), None);
        for &level in &self.levels {
            let (done, total) = (steps.len() as u64, self.levels.len() as u64);
            control.tell(Progress::Step { what: "sweep".into(), done, total: Some(total) });
            control.tell(Progress::Notice(format!("step {} of {total}: {level}", done + 1)));
            let report = match self.step(job, level).run_on(fleet, &control).await {
                Ok(report) => report,
                Err(error) if steps.is_empty() => return Err(error),
                Err(error) => {
                    stopped = Some(format!("the step at {level} could not run: {error}"));
                    break;
                }
            };
            let cut_short = matches!(report.ending, Ending::Cancelled | Ending::Unreachable)
                || report.clients.iter().any(|client| client.lost.is_some());
            steps.push((level, report));
            if cut_short {
                stopped = Some(format!("the step at {level} was cut short"));
                break;
            }
            control.start = None;
        }
        let mut report = Report::of_sweep(self.by, steps).ok_or(objload_core::Error::Cancelled)?;
        report.sweep.iter_mut().for_each(|sweep| sweep.stopped = stopped.take());
        Ok(report)
    }
}
