//! Runs a dataset's mix, with what comes before and after it.

use std::sync::Arc;

use objload_core::{Control, Placement, Plan, Progress, Report, Selection, Share, run};

use super::workload::MixWorkload;
use crate::{Dataset, Error};

impl Dataset {
    /// Refuses a load that needs existing keys, and has none.
    pub(super) fn check_has_keys(&self, selection: &Selection) -> Result<(), Error> {
        let needs_keys = selection.epochs.is_some() || (self.mix.reads() && !self.mix.writes());
        if self.is_empty() && needs_keys {
            return Err(self.empty_error());
        }
        Ok(())
    }

    /// Runs the mix on a prepared dataset, for `key_share` of each epoch. Open uploads are then
    /// aborted, and with `cleanup` what was written is removed, even if the run was cancelled.
    ///
    /// # Errors
    ///
    /// If the dataset is not prepared or has nothing to read, the settings cannot be run, or the
    /// engine cannot start. Requests that fail are in the report instead.
    pub async fn load(
        &self,
        plan: &Plan,
        selection: &Selection,
        placement: Placement,
        key_share: Share,
        control: &Control,
    ) -> Result<Report, Error> {
        let described = self.describe(selection)?;
        self.check_has_keys(selection)?;
        let mut plan = plan.clone();
        plan.network = self.network(&plan.network);
        let workload =
            MixWorkload::new(self, &plan, selection, placement, key_share, control).await?;
        let workload = Arc::new(workload);
        match run(&plan, workload.clone(), control).await {
            Ok(mut report) => {
                report.plan["workload"] = described;
                workload.finish(&plan, control, &mut report).await;
                Ok(report)
            }
            Err(error) => {
                // The run may have written before it broke down, and there is no report for the notes.
                let mut tidied = Report::default();
                workload.finish(&plan, control, &mut tidied).await;
                for note in tidied.notes {
                    control.send_progress(Progress::Notice(note));
                }
                Err(error.into())
            }
        }
    }
}
