//! How a session's requests are written, and what is kept of its replies.

use std::io::Write;

use objload_core::{Failure, Head, Outcome, Sink, Take, Url};

use super::Call;

/// The most of a body that a [`Tap`] is shown.
const MAX_TAPPED: usize = 64 << 20;

/// How requests are written.
#[derive(Debug, Clone)]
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
        let (minor, keep_alive) =
            if self.old_version { (0, "Connection: keep-alive\r\n") } else { (1, "") };
        let mut head = Vec::with_capacity(256);
        let _ = write!(
            head,
            "{} {} HTTP/1.{minor}\r\nUser-Agent: {}\r\n{keep_alive}",
            call.method, call.target, self.user_agent
        );
        if let Some(host) =
            Some(self.host.as_deref().unwrap_or(server.authority())).filter(|host| !host.is_empty())
        {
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

/// Is shown the traffic, on the load threads. Calls are numbered from 0.
pub trait Tap: Send + Sync {
    /// A request that was sent.
    fn request(&self, number: u64, head: &[u8], body: &[u8]);

    /// Its whole reply, with up to 64 MiB of the body.
    fn reply(&self, number: u64, head: &[u8], body: &[u8], outcome: &Outcome);
}

#[derive(Default)]
pub(super) struct Reply {
    pub tapped: bool,
    pub cookie: Option<String>,
    pub head: Vec<u8>,
    pub body: Vec<u8>,
}

impl Sink for Reply {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        self.cookie =
            head.header("set-cookie").and_then(|cookie| cookie.split(';').next()).map(String::from);
        if !self.tapped {
            return Ok(Take::Discard);
        }
        self.head = head.raw().into();
        Ok(Take::Deliver)
    }

    fn body(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.body.extend(&bytes[..bytes.len().min(MAX_TAPPED - self.body.len())]);
        Ok(())
    }
}
