use clap::Args;
use objload_core::{Step, report::SweepBy};
use objload_patterns::Sweep;

use super::LoadArgs;
use crate::exit::Exit;

/// The usual concurrency would be the limit that a sweep of rates finds.
const CONCURRENCY_FOR_RATES: usize = 256;

#[derive(Args)]
pub struct SweepArgs {
    /// The levels, such as 1,2,4,8. Each is a run of its own, as long as -d says
    #[arg(
        long,
        value_name = "N,...",
        required = true,
        value_delimiter = ',',
        conflicts_with = "rank"
    )]
    over: Vec<f64>,
    /// What rises: concurrency, or rate (then -c is 256 by default)
    #[arg(long, value_name = "WHAT", default_value = "concurrency", value_parser = by)]
    by: SweepBy,
    #[command(flatten)]
    load: LoadArgs,
}

impl SweepArgs {
    pub fn split(self) -> Result<(Sweep, LoadArgs), Exit> {
        let Self { over, by, mut load } = self;
        match by {
            SweepBy::Rate if load.rate.is_empty() => {
                load.rate.extend(over.first().map(|&rate| Step { rate, for_s: None }));
                load.concurrency.get_or_insert(CONCURRENCY_FOR_RATES);
            }
            SweepBy::Rate => {
                return Err(Exit::usage("--over gives the rates, so leave out --rate"));
            }
            _ if load.concurrency.is_some() => {
                return Err(Exit::usage(
                    "--over gives the concurrency, so leave out -c, or add --by rate",
                ));
            }
            _ => {}
        }
        Ok((Sweep::new(by, over)?, load))
    }
}

fn by(text: &str) -> Result<SweepBy, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected concurrency or rate")
}
