//! The commands that read saved reports.

use std::{
    fs,
    path::{Path, PathBuf},
};

use objload_core::Report;

use crate::{
    args::OutputArgs,
    exit::{Exit, Status, requirements_met},
    output::{Output, print},
};

fn open(path: &Path) -> Result<Report, Exit> {
    let json = fs::read(path).map_err(Exit::usage);
    json.and_then(|json| Ok(Report::from_json(&json)?)).map_err(|exit| exit.about(path.display()))
}

/// `objload report` and `objload merge`.
pub fn reopen(files: &[PathBuf], args: OutputArgs) -> Result<Status, Exit> {
    let is_read = |page: &PathBuf| {
        files.iter().any(|file| fs::canonicalize(file).is_ok_and(|file| file == *page))
    };
    if args.html.iter().flat_map(fs::canonicalize).any(|page| is_read(&page)) {
        return Err(Exit::usage(
            "--html would overwrite a report that is being read; name another file",
        ));
    }
    let output = Output::open(&args, 0)?;
    let report = objload_patterns::merge(files.iter().map(|path| open(path)))?;
    let mut report = report.ok_or_else(|| Exit::usage("name a saved report"))?;
    output.publish(&mut report)?;
    // Those that it was saved with are shown, and have had their exit status.
    if args.require.is_empty() { Ok(Status::Ran) } else { requirements_met(&report) }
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
