//! Runs one job on many hosts, over the standard input and output of whatever starts programs there.

mod agent;
mod launch;
mod member;
mod wire;

use std::{
    collections::HashMap,
    path::PathBuf,
    time::{Duration, Instant},
};

use futures_util::future::{join_all, try_join_all};
use objload_core::{Control, Progress, Report, Share, report::ClientRow};

pub use agent::serve_agent;
use member::Member;

use crate::{Error, Job};

/// The time from the word to start until the load does, beside the slowest round trip.
const LEAD: Duration = Duration::from_millis(300);

/// Hosts that load together.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fleet {
    /// Their names, as the launcher knows them. One may be named twice.
    pub clients: Vec<String>,
    /// A command that runs its further arguments on the host `{}`, with standard input and output.
    pub launcher: String,
    /// Where objload is on the hosts; by default on their `PATH`.
    pub remote_path: Option<String>,
    /// A binary to copy over: to `remote_path`, or else to a folder that is removed afterwards.
    pub deploy: Option<PathBuf>,
}

impl Fleet {
    /// These hosts, over ssh.
    pub fn new(clients: Vec<String>) -> Self {
        Self { clients, launcher: "ssh {}".into(), remote_path: None, deploy: None }
    }

    /// Runs `job` on all hosts over one window. If one is lost, all stop, and the report names it.
    pub async fn run(&self, job: &Job, control: &Control) -> Result<Report, Error> {
        let mut plan = job.describe()?;
        plan["clients"] = self.clients.len().into();
        self.check()?;
        let ready = control.cancel.run_until_cancelled(self.muster(job, control));
        let members = ready.await.ok_or(objload_core::Error::Cancelled)??;

        let slowest = members.iter().map(Member::round_trip).max().unwrap_or_default();
        let start =
            (Instant::now() + LEAD + slowest).max(control.start.unwrap_or_else(Instant::now));
        let stop = control.cancel.child_token();
        let results =
            join_all(members.into_iter().map(|member| member.load(start, &stop, control))).await;

        let (mut merged, mut lost) = (None::<Report>, Vec::new());
        for result in results {
            match (result, &mut merged) {
                (Ok(report), Some(merged)) => merged.merge(report)?,
                (Ok(report), None) => merged = Some(report),
                (Err(client), _) => lost.push(client),
            }
        }
        let Some(mut report) = merged else {
            let (name, cause) = lost.swap_remove(0);
            return Err(if control.cancel.is_cancelled() {
                objload_core::Error::Cancelled.into()
            } else {
                Error::Client { name, cause }
            });
        };
        if let Some(prefix) = plan["workload"]["written_to"].as_str().filter(|_| !lost.is_empty()) {
            report.notes.push(format!(
                "what a lost client wrote is still there; `objload cleanup {prefix}` removes it"
            ));
        }
        for (name, cause) in lost {
            report.notes.push(format!("client {name} was lost, so the run was stopped and its load is not counted: {cause}"));
            report.clients.push(ClientRow::lost(&name, &cause));
        }
        for client in &report.clients {
            if let Some(offset) = client.clock_offset_s.filter(|offset| offset.abs() >= 0.5) {
                report.notes.push(format!(
                    "the clock of {} is off by {offset:+.1} s; the figures do not depend on it",
                    client.name
                ));
            }
        }
        report.plan = plan;
        Ok(report)
    }

    /// Starts every agent and gives it its part of the job.
    async fn muster(&self, job: &Job, control: &Control) -> Result<Vec<Member>, Error> {
        let binary = match &self.deploy {
            Some(path) => Some(
                tokio::fs::read(path)
                    .await
                    .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))?,
            ),
            None => None,
        };
        let (total, ready, mut seen) =
            (self.clients.len() as u64, std::sync::atomic::AtomicU64::new(0), HashMap::new());
        let step = |done| {
            control.tell(Progress::Step {
                what: "starting clients".into(),
                done,
                total: Some(total),
            })
        };
        step(0);
        let enlist = |(index, host): (u64, &String)| {
            let times = *seen.entry(host.clone()).and_modify(|times| *times += 1).or_insert(1);
            let name = if times == 1 { host.clone() } else { format!("{host}#{times}") };
            let (host, binary, ready) = (host.clone(), binary.as_deref(), &ready);
            async move {
                let job = job.for_rank(Share::new(index, total)?);
                let member = Member::enlist(self, &host, &name, binary, job).await;
                step(ready.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1);
                member.map_err(|cause| Error::Client { name, cause })
            }
        };
        try_join_all((0..).zip(&self.clients).map(enlist).collect::<Vec<_>>()).await
    }
}
