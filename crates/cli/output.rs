//! Where results go: standard output, and files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use objload_core::Report;

use crate::{
    args::OutputArgs,
    exit::{Exit, Status},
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
}

impl Output {
    pub fn open(args: &OutputArgs, rank: u64) -> Result<Self, Exit> {
        let open =
            |path: &String| Destination::open(path.replace("{rank}", &rank.to_string()).as_ref());
        Ok(Self { json: args.json, file: args.output.as_ref().map(open).transpose()? })
    }

    /// Prints and saves `report`. If one fails, the other is still done.
    pub fn publish(self, report: &Report) -> Result<(), Exit> {
        let json = || report.to_json() + "\n";
        let saved = self.file.map_or(Ok(()), |file| file.write(&json()));
        print(&if self.json { json() } else { objload_report::text(report) }).and(saved)
    }
}

pub fn open_report(path: &Path) -> Result<Report, Exit> {
    let json = fs::read(path).map_err(Exit::usage);
    json.and_then(|json| Ok(Report::from_json(&json)?)).map_err(|exit| exit.about(path.display()))
}

/// `objload report` and `objload merge`.
pub fn reopen(files: &[PathBuf], args: OutputArgs) -> Result<Status, Exit> {
    let output = Output::open(&args, 0)?;
    let report = objload_patterns::merge(files.iter().map(|path| open_report(path)))?;
    output.publish(&report.ok_or_else(|| Exit::usage("name a saved report"))?)?;
    Ok(Status::Ran)
}
