//! What a coordinator and an agent say to each other: a line of JSON behind a marker. Anything
//! else on the stream, such as a login banner, is skipped.

use std::{
    io,
    time::{Duration, SystemTime},
};

use futures_util::StreamExt;
use objload_core::{Progress, Report};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use crate::Job;

pub(super) const MARKER: &str = "@objload ";
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// While the load runs, each side speaks this often, and gives the other up after `SILENCE`.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
pub(super) const SILENCE: Duration = Duration::from_secs(15);
const MAX_LINE: usize = 2 << 30;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    Job(Box<Job>),
    Ping,
    Start { after: Duration },
    Stop,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum News {
    /// From the shell that takes a deployed binary.
    SendBinary,
    /// An agent's first line. Its shape must never change, or versions could not be told apart.
    Hello {
        version: String,
    },
    Pong {
        unix_s: f64,
    },
    Progress(Progress),
    Report(Box<Report>),
    Failed(String),
}

pub(super) async fn send(
    output: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut line = MARKER.as_bytes().to_vec();
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    output.write_all(&line).await?;
    output.flush().await
}

pub(super) struct Inbox<R>(FramedRead<R, AnyDelimiterCodec>);

impl<R: AsyncRead + Unpin> Inbox<R> {
    pub(super) fn new(input: R) -> Self {
        Self(FramedRead::new(
            input,
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE),
        ))
    }

    /// The next message; `None` at the end of the stream. It may be cancelled without loss.
    pub(super) async fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        while let Some(line) = self.0.next().await.transpose().map_err(io::Error::other)? {
            if let Some(at) =
                line.windows(MARKER.len()).position(|window| window == MARKER.as_bytes())
            {
                // serde's own text could quote a secret.
                let garbled =
                    |_| io::Error::other("a garbled message; is it the same build of objload?");
                return serde_json::from_slice(&line[at + MARKER.len()..])
                    .map(Some)
                    .map_err(garbled);
            }
        }
        Ok(None)
    }
}

pub(super) fn unix_s() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
