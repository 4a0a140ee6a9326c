//! The paths that a load of sessions requests.

use objload_core::Share;
use serde::{Deserialize, Serialize};

/// The paths that successive calls request.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Targets {
    /// These paths, in order.
    List {
        /// The paths.
        targets: Vec<String>,
        /// Whether they start over; if not, the run ends with them.
        wrap: bool,
    },
    /// Numbered files: file 103 of 1,024 is `PREFIX/0/1/0/3.html`.
    WorkingSet {
        /// The folder that holds them.
        prefix: String,
        /// How many there are.
        files: u64,
        /// How many files each call advances by. At 0.25, each file is requested four times in a row.
        miss_rate: f64,
        /// The files that are this client's.
        share: Share,
    },
}

impl Targets {
    /// One client's part. A list that starts over is given whole to each.
    pub(super) fn for_rank(&self, rank: Share) -> Self {
        let mut part = self.clone();
        match &mut part {
            Self::List { wrap: true, .. } => {}
            Self::List { targets, wrap: false } => {
                let own =
                    targets.drain(..).skip(rank.index() as usize).step_by(rank.count() as usize);
                *targets = own.collect();
            }
            Self::WorkingSet { share, .. } => {
                let within = Share::new(share.number(rank.index()), share.count() * rank.count());
                *share = within.unwrap_or(rank);
            }
        }
        part
    }

    /// The path of the call numbered `call`, from 0.
    pub(super) fn at(&self, call: u64) -> Option<String> {
        match self {
            Self::List { targets, wrap } => {
                let index = if *wrap { call.checked_rem(targets.len() as u64)? } else { call };
                targets.get(index as usize).cloned()
            }
            Self::WorkingSet { prefix, files, miss_rate, share } => {
                // The small addition keeps a product such as 100 x 0.29 from rounding down.
                let misses = ((call + 1) as f64 * miss_rate.min(1.0) + 1e-9) as u64;
                let file = share.number(misses).checked_rem(*files)?;
                let width = (files - 1).checked_ilog10().map_or(0, |log| log as usize + 1);
                let folders: String = format!("{file:0width$}")
                    .chars()
                    .take(width)
                    .flat_map(|digit| ['/', digit])
                    .collect();
                Some(format!("{}{folders}.html", prefix.trim_end_matches('/')))
            }
        }
    }
}
