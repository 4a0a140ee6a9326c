//! The commands that read saved reports.

use std::path::{Path, PathBuf};

use objload_core::{Report, read_bounded, report::Ending};

use crate::{
    args::OutputArgs,
    exit::{Exit, Status, requirements_met, verdict},
    output::{Output, print},
};

fn open(path: &Path) -> Result<Report, Exit> {
    let json = read_bounded(path, 1024).map_err(Exit::usage);
    json.and_then(|json| Ok(Report::from_json(&json)?)).map_err(|exit| exit.about(path.display()))
}

/// `objload report`, and with `as_a_fleet` `objload merge`.
pub fn reopen(files: &[PathBuf], args: OutputArgs, as_a_fleet: bool) -> Result<Status, Exit> {
    let mut output = Output::open(&args, 0)?;
    if files.iter().any(|file| output.draws_over(file)) {
        return Err(Exit::usage(
            "--html would overwrite a report that is being read; name another file",
        ));
    }
    let reports =
        files.iter().map(|path| open(path).inspect(|report| output.inherit_requirements(report)));
    let mut report =
        objload_patterns::merge(reports)?.ok_or_else(|| Exit::usage("name a saved report"))?;
    output.publish(&mut report)?;
    // Those that it was saved with are shown, and have had their exit status.
    if args.require.is_empty() {
        return Ok(Status::Ran);
    }
    let mut ranks = report.clients.iter().filter_map(|client| client.rank);
    if report.ending == Ending::Cancelled
        || as_a_fleet && ranks.any(|rank| rank.count() > report.clients.len() as u64)
    {
        return Err(Exit::failure(
            "this is only a part of a run, so it cannot pass; it was interrupted, or ranks are missing",
        ));
    }
    verdict(&report, false).and_then(|_| requirements_met(&report))
}

/// `objload compare`.
pub fn compare(old: &Path, new: &Path, json: bool) -> Result<Status, Exit> {
    let mut reports = [open(old)?, open(new)?];
    reports.iter_mut().for_each(|report| objload_report::conclude(report, &[]));
    let comparison = objload_report::compare(&reports[0], &reports[1]);
    print(&if json {
        format!("{}\n", serde_json::json!(comparison))
    } else {
        comparison.to_string()
    })?;
    Ok(Status::Ran)
}
