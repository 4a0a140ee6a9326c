//! Items of version 0.1.0 that have since been renamed, or moved to another crate.

#![allow(deprecated)]

use std::{io, path::PathBuf};

use objload_core::{Control, Report};
use objload_fleet::Agent;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{error::Error, job::Job, owners::OwnerMap, sweep::Sweep};

/// Hosts that run a [`Job`] together.
#[deprecated(note = "use `objload_fleet::Fleet`, which runs any scenario")]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fleet {
    /// See [`objload_fleet::Fleet::clients`].
    pub clients: Vec<String>,
    /// See [`objload_fleet::Fleet::launcher`].
    pub launcher: String,
    /// See [`objload_fleet::Fleet::remote_path`].
    pub remote_path: Option<String>,
    /// See [`objload_fleet::Fleet::deploy`].
    pub deploy: Option<PathBuf>,
}

impl Fleet {
    /// See [`objload_fleet::Fleet::new`].
    pub fn new(clients: Vec<String>) -> Self {
        let objload_fleet::Fleet { clients, launcher, remote_path, deploy, .. } =
            objload_fleet::Fleet::new(clients);
        Self { clients, launcher, remote_path, deploy }
    }

    /// See [`objload_fleet::Fleet::check`].
    pub fn check(&self) -> Result<(), Error> {
        Ok(self.to_current().check()?)
    }

    /// See [`objload_fleet::Fleet::run`].
    pub async fn run(&self, job: &Job, control: &Control) -> Result<Report, Error> {
        job.describe()?;
        Ok(self.to_current().run(job, &job.plan, control).await?)
    }

    fn to_current(&self) -> objload_fleet::Fleet {
        let mut fleet = objload_fleet::Fleet::new(&self.clients);
        fleet.launcher = self.launcher.clone();
        fleet.remote_path = self.remote_path.clone();
        fleet.deploy = self.deploy.clone();
        fleet
    }
}

/// Serves an agent that runs a [`Job`].
#[deprecated(note = "use `objload_fleet::Agent`")]
pub async fn serve_agent(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    Agent::new().with::<Job>().serve(input, output).await
}

/// The earlier name of [`Report::merge_all`].
#[deprecated(note = "moved to `Report::merge_all`")]
pub fn merge<E: From<objload_core::Error>>(
    reports: impl IntoIterator<Item = Result<Report, E>>,
) -> Result<Option<Report>, E> {
    Report::merge_all(reports)
}

impl Job {
    /// Runs a prepared job on `fleet`, or else on this host.
    #[deprecated(note = "use `objload_fleet::run_on`")]
    pub async fn run_on(&self, fleet: Option<&Fleet>, control: &Control) -> Result<Report, Error> {
        match fleet {
            Some(fleet) => fleet.run(self, control).await,
            None => self.run(control).await,
        }
    }

    /// The earlier name of [`with_known_owners`](Self::with_known_owners).
    #[deprecated(note = "renamed to `with_known_owners`")]
    pub fn owned(&self, owners: &OwnerMap) -> Self {
        self.with_known_owners(owners)
    }
}

impl Sweep {
    /// Refuses a job that some step could not run.
    #[deprecated(note = "use `check_plan`")]
    pub fn check(&self, job: &Job) -> Result<(), Error> {
        Ok(self.check_plan(&job.plan)?)
    }

    /// Runs a prepared job at each level, on `fleet` or else on this host.
    #[deprecated(note = "use `run_scenario`")]
    pub async fn run(
        &self,
        job: &Job,
        fleet: Option<&Fleet>,
        control: &Control,
    ) -> Result<Report, Error> {
        self.check(job)?;
        // This refuses a job that cannot be run before any member of a fleet is started.
        job.describe()?;
        let fleet = fleet.map(Fleet::to_current);
        self.run_scenario(job, &job.plan, fleet.as_ref(), control).await
    }
}
