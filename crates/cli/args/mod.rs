//! What the user typed.

mod cat;
mod fleet;
mod load;
mod network;
mod sim;
mod store;
mod sweep;
pub mod values;

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Parser, Subcommand};
use objload_report::Requirement;

pub use cat::CatArgs;
pub use load::{LoadArgs, TargetArgs};
pub use network::NetworkArgs;
pub use sim::{DemoArgs, SimArgs};
pub use store::CleanupArgs;
pub use sweep::SweepArgs;

/// Tells how fast an HTTP or S3 cluster is, which node is slow, and whether to trust the number.
#[derive(Parser)]
#[command(
    name = "objload",
    bin_name = "objload",
    version,
    override_usage = "objload [run] [OPTIONS] TARGET...\n       objload COMMAND ...",
    after_help = "`objload run --help` lists the options of a load.\n\
        Started as httpbench, htcat, httperf or aisloader (a symlink, or `objload httpbench ...`), it is that tool.\n\n\
        Exit status: 0 it ran; 1 it could not, nothing succeeded, data was wrong or a client was lost; \
        2 bad usage or input; 3 a --require was missed; 130 interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

impl Cli {
    /// The command that `words` ask for; `run` if they name none.
    pub fn command_of(mut words: Vec<OsString>) -> Command {
        let is_command = |word: &str| {
            Command::has_subcommand(word)
                || ["help", "-h", "--help", "-V", "--version"].contains(&word)
        };
        // A bare word is left for clap, which suggests the command that was meant.
        let is_bare = |word: &str| {
            word.chars().all(|c| c.is_ascii_lowercase() || c == '-') && !word.starts_with('-')
        };
        if words
            .get(1)
            .and_then(|word| word.to_str())
            .is_some_and(|word| !is_command(word) && !is_bare(word))
        {
            words.insert(1, "run".into());
        }
        Self::parse_from(words).command
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Load the targets (the default)
    Run(LoadArgs),
    /// Print which worker owns each key
    Owners(OwnersArgs),
    /// Load one worker, with only its own keys
    Single {
        /// The worker
        #[arg(long, value_name = "HOST[:PORT]")]
        worker: String,
        #[command(flatten)]
        owners: OwnerFileArg,
        #[command(flatten)]
        load: LoadArgs,
    },
    /// Load every key through one worker, following its redirects
    FanIn {
        /// The worker [default: the first target's]
        #[arg(long, value_name = "HOST[:PORT]")]
        entry: Option<String>,
        #[command(flatten)]
        owners: OwnerFileArg,
        #[command(flatten)]
        load: LoadArgs,
    },
    /// Have client i read the keys of worker i, all over one window
    Paired {
        #[command(flatten)]
        owners: OwnerFileArg,
        #[command(flatten)]
        load: LoadArgs,
    },
    /// Run the same load at rising concurrency or rate, and find the knee
    Sweep(SweepArgs),
    /// Download one object over parallel ranges, in order
    Cat(CatArgs),
    /// Remove what an earlier run wrote, and nothing else
    Cleanup(CleanupArgs),
    /// Show a saved report
    Report {
        /// Saved with -o
        file: PathBuf,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Make one report of several clients' saved ones
    Merge {
        /// Saved with -o
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Say whether a saved report is better or worse than another, beyond the noise
    Compare {
        /// Saved with -o
        old: PathBuf,
        /// Saved with -o
        new: PathBuf,
        /// Print the comparison as JSON
        #[arg(long)]
        json: bool,
    },
    /// Start a simulated cluster with one slow worker on loopback, and load it
    Demo(DemoArgs),
    /// Run a simulated cluster on loopback, and print its URLs
    Sim(SimArgs),
    /// Print a script that completes objload's options in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print a manual page, for `man -l -`
    Man {
        /// The command whose page it is, such as run [default: objload's own]
        command: Option<String>,
    },
    /// Serve a coordinator on standard input and output
    #[command(hide = true)]
    Agent,
}

#[derive(Args)]
pub struct OwnerFileArg {
    /// Read worker|key lines instead of probing. A target that ends in / then stands for the file's keys
    #[arg(long, value_name = "FILE")]
    pub owners: Option<PathBuf>,
}

#[derive(Args)]
pub struct OwnersArgs {
    /// Probes at once
    #[arg(short, long, value_name = "N", default_value_t = 64)]
    pub concurrency: usize,
    /// Print JSON, with each worker's share of keys and bytes
    #[arg(long)]
    pub json: bool,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub targets: TargetArgs,
    #[command(flatten)]
    pub network: NetworkArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Save the report as JSON; {rank} in the name becomes the rank
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    /// Save the report as one page with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<String>,
    /// Exit with 3 unless this holds: 'p99<50ms', 'throughput>10GB/s', 'errors<0.1%', 'node.p99<80ms'. Repeatable
    #[arg(long, value_name = "EXPR")]
    pub require: Vec<Requirement>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct MetricsArgs {
    /// Send metrics to this StatsD collector each second
    #[arg(long, value_name = "HOST:PORT")]
    pub statsd: Option<String>,
    /// Serve metrics for Prometheus during the run; a bare port is on loopback
    #[arg(long, value_name = "[HOST:]PORT")]
    pub prometheus: Option<String>,
}
