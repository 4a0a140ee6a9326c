//! How a session's requests are written, and what is kept of its replies.

use std::io::Write;

use objload_core::{BodyHandling, Failure, Head, Outcome, Sink, Url};
use serde::{Deserialize, Serialize};

use super::script::Call;

/// The most of a body that a [`Tap`] is shown.
const MAX_TAPPED_BYTES: usize = 64 << 20;

/// How requests are written.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wire {
    /// The method, unless a script gives one.
    pub method: String,
    /// Speak HTTP/1.0.
    pub old_version: bool,
    /// The value of User-Agent.
    pub user_agent: String,
    /// The value of Host, in place of the server's name. Empty leaves the header out.
    pub host: Option<String>,
    /// More header lines, each with its line end, sent as they are.
    pub headers: Vec<u8>,
}

impl Default for Wire {
    fn default() -> Self {
        let user_agent = concat!("objload/", env!("CARGO_PKG_VERSION")).into();
        Self {
            method: "GET".into(),
            old_version: false,
            user_agent,
            host: None,
            headers: Vec::new(),
        }
    }
}

impl Wire {
    pub(super) fn head(&self, server: &Url, call: &Call, cookie: Option<&str>) -> Vec<u8> {
        let minor = if self.old_version { 0 } else { 1 };
        let keep_alive = if self.old_version { "Connection: keep-alive\r\n" } else { "" };
        let mut head = Vec::with_capacity(256);
        // Writing to a `Vec` cannot fail.
        let _ = write!(head, "{} ", call.method);
        head.extend(call.raw_target.as_deref().unwrap_or(call.target.as_bytes()));
        let _ = write!(head, " HTTP/1.{minor}\r\nUser-Agent: {}\r\n{keep_alive}", self.user_agent);
        let host = self.host.as_deref().unwrap_or(server.authority());
        if !host.is_empty() {
            let _ = write!(head, "Host: {host}\r\n");
        }
        head.extend(&self.headers);
        if !call.body.is_empty() {
            let _ = write!(head, "Content-length: {}\r\n", call.body.len());
        }
        if let Some(cookie) = cookie {
            let _ = write!(head, "Cookie: {cookie}\r\n");
        }
        head.extend(b"\r\n");
        head
    }
}

/// Observes each request and reply. Its methods run on the load threads. Calls are numbered from 0.
pub trait Tap: Send + Sync {
    /// Called when a request has been sent.
    fn request(&self, number: u64, head: &[u8], body: &[u8]);

    /// Called when a whole reply has arrived, with up to 64 MiB of its body.
    fn reply(&self, number: u64, head: &[u8], body: &[u8], outcome: &Outcome);
}

/// What is kept of a reply: its cookie, and for a tap its head and body.
#[derive(Default)]
pub(super) struct Reply {
    pub tapped: bool,
    pub cookie: Option<String>,
    pub head: Vec<u8>,
    pub body: Vec<u8>,
}

impl Sink for Reply {
    fn head(&mut self, head: &Head) -> Result<BodyHandling, Failure> {
        self.cookie =
            head.header("set-cookie").and_then(|cookie| cookie.split(';').next()).map(String::from);
        if !self.tapped {
            return Ok(BodyHandling::Discard);
        }
        self.head = head.raw().into();
        Ok(BodyHandling::Deliver)
    }

    fn body(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.body.extend(&bytes[..bytes.len().min(MAX_TAPPED_BYTES - self.body.len())]);
        Ok(())
    }
}
