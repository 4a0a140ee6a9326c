//! What to request next, and where the body goes.

mod list;
mod picker;
mod sink;
mod urls;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

pub use list::{ListError, read_bounded, read_list};
pub use picker::{Order, Pick, Picker, Selection, seeded};
pub use sink::{Collect, Discard, Sink, Take};
pub use urls::UrlReads;

use crate::{Client, Url};

/// What a run does. One value is shared by all load threads.
pub trait Workload: Send + Sync + 'static {
    /// Takes one turn: as a rule one request, but it may be a session or an upload in parts.
    /// `Break` says that nothing was left to do, and ends the run once the other turns have ended.
    fn perform(&self, turn: Turn, client: &mut Client) -> impl Future<Output = ControlFlow<()>>;

    /// The workload as JSON, without secrets, for the report's `plan`.
    fn describe(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// How many turns there will be, if that is known.
    fn turns(&self) -> Option<u64> {
        None
    }

    /// A URL of each origin, so that names are looked up before the window opens.
    fn origins(&self) -> Vec<Url> {
        Vec::new()
    }
}

/// The worker that each key of a list is read from, without asking the key's own origin first.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Placement {
    /// A URL of each worker.
    pub workers: Vec<Url>,
    /// For each key, a place in `workers`.
    pub of_key: Vec<u32>,
}

impl Placement {
    /// The value of [`Request::via`](crate::Request::via) for the key at `index`.
    pub fn worker(&self, index: usize) -> Option<&Url> {
        self.workers.get(*self.of_key.get(index)? as usize)
    }
}

/// One go of a workload.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Turn {
    /// From 0, and unique over all threads and shares.
    pub number: u64,
    /// Whether it begins before the window opens.
    pub warming: bool,
}
