use std::{
    env,
    time::{Duration, Instant, SystemTime},
};

use clap::Args;
use objload_core::Share;
use objload_patterns::Fleet;

use super::values;
use crate::exit::Exit;

/// The variables that hold the rank and the number of ranks, by scheduler. Kubernetes sets only
/// the first; the Job must set the second.
const SCHEDULERS: [(&str, &str, &str); 3] = [
    ("mpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("slurm", "SLURM_PROCID", "SLURM_NTASKS"),
    ("k8s", "JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"),
];

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetArgs {
    /// Run the load on these hosts, together
    #[arg(long, value_name = "HOST[,HOST]", value_delimiter = ',')]
    clients: Vec<String>,
    /// How to run a program on the host {} [default: ssh {}]
    #[arg(long, value_name = "COMMAND", requires = "clients")]
    launcher: Option<String>,
    /// Where objload is on the hosts [default: on their PATH]
    #[arg(long, value_name = "PATH", requires = "clients")]
    remote_path: Option<String>,
    /// Copy this binary to the hosts: to --remote-path, or else to a temporary file
    #[arg(long, requires = "clients")]
    deploy: bool,
    /// Start at this time: seconds since 1970, or 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    start_at: Option<SystemTime>,
    /// Run part I (from 0) of N. slurm, mpi, k8s or auto take both from the scheduler's variables
    #[arg(long, value_name = "I/N", value_parser = rank, conflicts_with = "clients")]
    pub rank: Option<Share>,
}

impl FleetArgs {
    pub fn fleet(&self) -> Result<Option<Fleet>, Exit> {
        if self.clients.is_empty() {
            return Ok(None);
        }
        let mut fleet = Fleet::new(self.clients.iter().map(|host| host.trim().into()).collect());
        fleet.launcher = self.launcher.clone().unwrap_or(fleet.launcher);
        fleet.remote_path = self.remote_path.clone();
        fleet.deploy = self.deploy.then(env::current_exe).transpose().map_err(Exit::failure)?;
        fleet.check()?;
        Ok(Some(fleet))
    }

    pub fn start(&self) -> Result<Option<Instant>, Exit> {
        let start = |time: SystemTime| match time.duration_since(SystemTime::now()) {
            Ok(wait) if wait < Duration::from_secs(7 * 24 * 3600) => Ok(Instant::now() + wait),
            Ok(_) => Err(Exit::usage(
                "--start-at is more than a week away; it counts seconds, not milliseconds",
            )),
            Err(past) if past.duration() < Duration::from_secs(1) => Ok(Instant::now()),
            Err(past) => Err(Exit::usage(format!(
                "--start-at was {} s ago; leave more time to start",
                past.duration().as_secs()
            ))),
        };
        self.start_at.map(start).transpose()
    }
}

fn rank(text: &str) -> Result<Share, String> {
    let asked: Vec<_> =
        SCHEDULERS.iter().filter(|(name, ..)| text == "auto" || text == *name).collect();
    if asked.is_empty() {
        return text.parse().map_err(|error| format!("{error}; or slurm, mpi, k8s or auto"));
    }
    let set = asked.iter().find_map(|(_, index, count)| {
        Some(format!("{}/{}", env::var(index).ok()?, env::var(count).ok()?))
    });
    let pairs: Vec<_> =
        asked.iter().map(|(_, index, count)| format!("{index} and {count}")).collect();
    set.ok_or_else(|| format!("it needs the variables {}", pairs.join(", or ")))?
        .parse()
        .map_err(|error| format!("{error}"))
}
