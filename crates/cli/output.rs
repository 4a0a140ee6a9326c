//! Where results go: standard output, and files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use objload_core::Report;
use objload_report::{Requirement, conclude, html, text};

use crate::{
    args::OutputArgs,
    exit::{Exit, Status, requirements_met, verdict},
};

/// Writes to standard output. A reader that has gone is not an error.
pub fn print(text: &str) -> Result<(), Exit> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Exit::failure(error).about("standard output"))
        }
        _ => Ok(()),
    }
}

/// A file that is opened before the load, so that a bad path costs no run, but that keeps what it
/// held until there is something to put there.
pub struct Destination {
    path: PathBuf,
    file: File,
    remove: bool,
}

impl Destination {
    pub fn open(path: &Path) -> Result<Self, Exit> {
        let remove = fs::symlink_metadata(path).is_err();
        let file = File::options().write(true).create(true).truncate(false).open(path);
        Ok(Self {
            file: file.map_err(|error| Exit::usage(error).about(path.display()))?,
            path: path.into(),
            remove,
        })
    }

    /// Writes `report` with its findings.
    pub fn save(self, mut report: Report) -> Result<(), Exit> {
        conclude(&mut report, &[]);
        self.write(&(report.to_json() + "\n"))
    }

    pub fn write(mut self, text: &str) -> Result<(), Exit> {
        self.remove = false;
        // A pipe or a device cannot be truncated, and need not be.
        let _ = self.file.set_len(0);
        self.file
            .write_all(text.as_bytes())
            .map_err(|error| Exit::failure(error).about(self.path.display()))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.remove {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub struct Output {
    json: bool,
    file: Option<Destination>,
    page: Option<Destination>,
    requirements: Vec<Requirement>,
}

impl Output {
    pub fn open(args: &OutputArgs, rank: u64) -> Result<Self, Exit> {
        let open = |path: &Option<String>| {
            let path = path.as_ref().map(|path| path.replace("{rank}", &rank.to_string()));
            path.map(|path| Destination::open(path.as_ref())).transpose()
        };
        let (file, page) = (open(&args.output)?, open(&args.html)?);
        let output = Self { json: args.json, file, page, requirements: args.require.clone() };
        if output.file.as_ref().is_some_and(|file| output.draws_over(&file.path)) {
            return Err(Exit::usage("-o and --html name the same file; give each its own"));
        }
        Ok(output)
    }

    /// Whether the page would be written over the file at `path`.
    pub fn draws_over(&self, path: &Path) -> bool {
        let identity = |path: &Path| {
            fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()))
        };
        self.page
            .as_ref()
            .and_then(|page| identity(&page.path))
            .is_some_and(|page| identity(path) == Some(page))
    }

    /// Without requirements of its own, takes those that `report` was saved with.
    pub fn inherit_requirements(&mut self, report: &Report) {
        if self.requirements.is_empty() {
            self.requirements
                .extend(report.requirements.iter().flat_map(|check| check.require.parse()));
        }
    }

    /// Publishes the report of a run, and says how the run ends.
    pub fn end_run(self, mut report: Report, interrupted: bool) -> Result<Status, Exit> {
        self.publish(&mut report)?;
        match verdict(&report, interrupted)? {
            Status::Ran => requirements_met(&report),
            status => Ok(status),
        }
    }

    /// Concludes, prints and saves `report`. If one output fails, the others are still written.
    pub fn publish(self, report: &mut Report) -> Result<(), Exit> {
        conclude(report, &self.requirements);
        let json = || report.to_json() + "\n";
        let saved = self.file.map_or(Ok(()), |file| file.write(&json()));
        let drawn = self.page.map_or(Ok(()), |file| file.write(&html(report)));
        print(&if self.json { json() } else { text(report) }).and(saved).and(drawn)
    }
}
