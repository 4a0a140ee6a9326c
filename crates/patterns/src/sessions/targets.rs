/// What successive calls ask for.
#[derive(Debug, Clone)]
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
        /// How often, for each call, the next file is moved on to.
        miss_rate: f64,
        /// The files that are this client's.
        share: objload_core::Share,
    },
}

impl Targets {
    /// The path of the call numbered `call`, from 0.
    pub(super) fn at(&self, call: u64) -> Option<String> {
        match self {
            Self::List { targets, wrap } => {
                let index = if *wrap { call.checked_rem(targets.len() as u64)? } else { call };
                targets.get(index as usize).cloned()
            }
            Self::WorkingSet { prefix, files, miss_rate, share } => {
                let file = share
                    .number(((call + 1) as f64 * miss_rate.min(1.0) + 1e-9) as u64)
                    .checked_rem(*files)?;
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
