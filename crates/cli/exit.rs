use std::{fmt::Display, io::Write};

use objload_core::Report;
use objload_report::units::plain;

/// The exit statuses, which scripts depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ran = 0,
    Failed = 1,
    Usage = 2,
    Missed = 3,
    Interrupted = 130,
}

/// An end with something to say.
#[derive(Debug)]
pub struct Exit {
    status: Status,
    message: String,
}

impl Exit {
    pub fn usage(message: impl Display) -> Self {
        Self { status: Status::Usage, message: message.to_string() }
    }

    pub fn failure(message: impl Display) -> Self {
        Self { status: Status::Failed, message: message.to_string() }
    }

    /// Says which file or flag it is about.
    pub fn about(self, what: impl Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    pub fn tell(self) -> Status {
        warn(&self.message);
        self.status
    }
}

/// Writes one line to standard error. The text may come from a server.
pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "objload: {}", plain(message));
}

/// For the other tools' outputs, which have no place for errors. Scripts sum the second word of
/// each line that holds "GB/s", as a URL could, so the second word here is never a number.
pub fn tell_failures(report: &Report) {
    for (kind, times) in &report.total.errors {
        let example = report.error_examples.get(kind).map_or("", String::as_str);
        warn(&format!("failed: {times} x {kind}, such as {example}"));
    }
}

/// How a run that gave `report` ends.
pub fn verdict(report: &Report, interrupted: bool) -> Result<Status, Exit> {
    if interrupted {
        return Ok(Status::Interrupted);
    }
    objload_report::failure(report).map_or(Ok(Status::Ran), |cause| Err(Exit::failure(cause)))
}

/// Fails with the requirements that `report` missed.
pub fn requirements_met(report: &Report) -> Result<Status, Exit> {
    let missed = report.requirements.iter().filter(|check| !check.met);
    match Vec::from_iter(missed.map(|check| format!("{}: {}", check.require, check.message)))
        .join("; ")
    {
        missed if missed.is_empty() => Ok(Status::Ran),
        missed => Err(Exit { status: Status::Missed, message: format!("missed {missed}") }),
    }
}

impl From<objload_core::Error> for Exit {
    fn from(error: objload_core::Error) -> Self {
        use objload_core::Error::*;
        match error {
            Invalid(_) | Certificate { .. } | Report(_) => Self::usage(error),
            Cancelled => Self { status: Status::Interrupted, message: error.to_string() },
            _ => Self::failure(error),
        }
    }
}

impl From<objload_patterns::Error> for Exit {
    fn from(error: objload_patterns::Error) -> Self {
        match error {
            objload_patterns::Error::Core(error) => error.into(),
            objload_patterns::Error::Store(error) => error.into(),
            error => Self::failure(error),
        }
    }
}

impl From<objload_stores::Error> for Exit {
    fn from(error: objload_stores::Error) -> Self {
        match error {
            objload_stores::Error::Core(error) => error.into(),
            error => Self::failure(error),
        }
    }
}
