use std::{path::PathBuf, time::Duration};

use clap::Args;
use objload_core::{ByteRange, Drain, Gaps, Order, Pace, Plan, Selection, Step};

use super::{
    MetricsArgs, NetworkArgs, OutputArgs,
    fleet::FleetArgs,
    store::{AccessArgs, MixArgs},
    values,
};
use crate::exit::Exit;

#[derive(Args)]
#[command(next_help_heading = "What")]
pub struct TargetArgs {
    /// http(s) URLs, s3://bucket/prefix or ais://bucket/prefix
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    /// A file of targets, one a line; - is standard input
    #[arg(long, value_name = "FILE")]
    pub urls: Option<PathBuf>,
    #[command(flatten)]
    pub access: AccessArgs,
}

#[derive(Args)]
pub struct LoadArgs {
    #[command(flatten)]
    pub targets: TargetArgs,
    #[command(flatten)]
    pub mix: MixArgs,
    /// Read only this part of each object; in a bucket the offset may be `random`
    #[arg(long, value_name = "OFFSET:LENGTH", value_parser = values::range, help_heading = "What")]
    range: Option<(ByteRange, bool)>,
    /// The method
    #[arg(long, default_value = "GET", help_heading = "What")]
    method: String,
    /// sequential, shuffle (anew each epoch), uniform, zipf, or zipf:EXPONENT
    #[arg(long, default_value = "sequential", help_heading = "What")]
    order: Order,
    /// The source of every random choice
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "What")]
    seed: u64,

    /// Requests at once, on each client [default: 16]
    #[arg(short, long, value_name = "N", help_heading = "How hard")]
    pub(super) concurrency: Option<usize>,
    /// Load threads [default: one a core, up to 32]
    #[arg(long, value_name = "N", help_heading = "How hard")]
    threads: Option<usize>,
    /// Start this many requests a second, over all clients, however the server answers. Steps: 100:30s,200:30s
    #[arg(long, value_name = "N[:TIME],...", value_parser = values::step, value_delimiter = ',', help_heading = "How hard")]
    pub(super) rate: Vec<Step>,
    /// The gaps between them: fixed, poisson or uniform [default: fixed]
    #[arg(long, value_name = "KIND", value_parser = values::gaps, help_heading = "How hard")]
    gaps: Option<Gaps>,
    /// Open a connection for each request
    #[arg(long, help_heading = "How hard")]
    no_keepalive: bool,
    /// discard (the kernel drops bodies) or copy (what a real reader pays)
    #[arg(long, value_name = "MODE", default_value = "discard", help_heading = "How hard")]
    drain: Drain,

    /// The length of the window [default: 30s, or none with -n, --epochs or --total-size]
    #[arg(short, long, value_name = "TIME", value_parser = values::duration, help_heading = "How long")]
    duration: Option<Duration>,
    /// Stop after this many requests, over all clients
    #[arg(short = 'n', long, value_name = "N", help_heading = "How long")]
    requests: Option<u64>,
    /// Stop after this many passes over the keys, over all clients
    #[arg(long, value_name = "N", help_heading = "How long")]
    epochs: Option<u64>,
    /// Load for this long before the window opens
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "How long")]
    warmup: Option<Duration>,

    #[command(flatten)]
    pub network: NetworkArgs,
    #[command(flatten)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub metrics: MetricsArgs,
    /// Print the plan as JSON, and send nothing
    #[arg(long, conflicts_with_all = ["output", "html"])]
    pub dry_run: bool,
    /// Show no progress and no notices
    #[arg(short, long)]
    pub quiet: bool,
}

impl LoadArgs {
    pub fn plan(&self) -> Result<(Plan, Selection), Exit> {
        let mut plan = Plan::default();
        plan.concurrency = self.concurrency.unwrap_or(plan.concurrency);
        plan.threads = self.threads;
        plan.drain = self.drain;
        plan.seed = self.seed;
        plan.requests = self.requests;
        plan.warmup = self.warmup.unwrap_or_default();
        if !self.rate.is_empty() {
            if self.rate.iter().rev().skip(1).any(|step| step.for_s.is_none()) {
                return Err(Exit::usage(
                    "each step of --rate but the last needs its length, as in 100:30s,200",
                ));
            }
            let all_steps = self.rate.iter().map(|step| step.for_s).sum::<Option<f64>>();
            plan.duration =
                all_steps.and_then(|all| Duration::try_from_secs_f64(all).ok()).or(plan.duration);
            plan.pace = Some(Pace::new(self.rate.clone(), self.gaps.unwrap_or(Gaps::Fixed)));
        } else if self.gaps.is_some() {
            return Err(Exit::usage("--gaps needs --rate"));
        }
        if self.duration.is_some()
            || self.requests.is_some()
            || self.epochs.is_some()
            || self.mix.total_size.is_some()
        {
            plan.duration = self.duration;
        }
        plan.network = self.network.network()?;
        plan.network.keep_alive = !self.no_keepalive;
        plan.check()?;
        if self.warmup.is_some() && self.mix.total_size.is_some() {
            return Err(Exit::usage("the warm-up would use up --total-size; give one of the two"));
        }

        let mut selection = Selection::default();
        selection.method = self.method.to_ascii_uppercase();
        (selection.order, selection.epochs) = (self.order, self.epochs);
        if let Some((range, random)) = self.range {
            (selection.range, selection.random_offset) = (Some(range), random);
        }
        selection.check()?;
        Ok((plan, selection))
    }
}
