use std::{io::Write, os::fd::BorrowedFd};

use super::{ByteRange, Clearance, Head, Header};
use crate::{Failure, FailureKind, Network, Url};

const USER_AGENT: &str = concat!("objload/", env!("CARGO_PKG_VERSION"));

/// One request, however many redirects it takes.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The method.
    pub method: &'a str,
    /// Where it goes first.
    pub url: &'a Url,
    /// Another origin to begin at, as though `url` had redirected there.
    pub via: Option<&'a Url>,
    /// The row of the report's `operations` that it counts in.
    pub operation: &'a str,
    /// The row of the report's `epochs` that it counts in, from 0.
    pub epoch: Option<u64>,
    /// The part to ask for. A reply with any other part is a failure.
    pub range: Option<ByteRange>,
    /// Sent after the plan's headers.
    pub headers: &'a [Header],
    /// What to upload.
    pub body: Option<&'a dyn Upload>,
    /// The store that is spoken to.
    pub dialect: Option<&'a dyn Dialect>,
    /// Whether redirects are followed.
    pub follow: bool,
    /// Whether the bodies are object data. If not, they count as overhead.
    pub payload: bool,
    /// Whether its phases are timed, for [`Live::trace`](crate::Live::trace).
    pub trace: bool,
    /// The whole head, to send in place of one that follows from the fields above.
    pub verbatim: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    /// A request that follows redirects and has no body.
    pub fn new(operation: &'a str, method: &'a str, url: &'a Url) -> Self {
        Self {
            method,
            url,
            via: None,
            operation,
            epoch: None,
            range: None,
            headers: &[],
            body: None,
            dialect: None,
            follow: true,
            payload: true,
            trace: false,
            verbatim: None,
        }
    }

    pub(crate) fn is_idempotent(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "PUT" | "DELETE" | "OPTIONS")
    }

    /// Checks that a 2xx reply holds the range that was asked for, or else the whole object.
    /// Whoever writes a Range header by hand checks the reply by hand.
    pub(crate) fn check_range(&self, head: &Head) -> Result<(), Failure> {
        let by_hand =
            || self.verbatim.is_some() || self.headers.iter().any(|header| header.is("range"));
        match (self.range, head.content_range()) {
            (Some(range), _) => range.check(head),
            (None, Some(got)) if got.total != Some(got.length()) && !by_hand() => {
                Err(Failure::new(
                    FailureKind::WrongRange,
                    format!("asked for the whole object, got bytes {}-{}", got.first, got.last),
                ))
            }
            _ => Ok(()),
        }
    }

    /// What the request becomes after a redirect with `status`.
    pub(crate) fn redirect(&mut self, status: u16) {
        let to_get = match status {
            303 => self.method != "HEAD",
            301 | 302 => self.method == "POST",
            _ => false,
        };
        if to_get {
            (self.method, self.body) = ("GET", None);
        }
    }

    /// Writes the head for the hop to `url`.
    pub(crate) fn write_head(
        &self,
        url: &Url,
        network: &Network,
        clearance: Clearance,
        out: &mut Vec<u8>,
    ) {
        if let Some(head) = self.verbatim.filter(|_| url == self.url) {
            return out.extend_from_slice(head);
        }
        let given = || network.headers.iter().chain(self.headers);
        let stated = |name: &str| given().find(|header| header.is(name)).map(Header::value);
        let at_first_origin = url.origin() == self.url.origin();
        let host = stated("host").filter(|_| at_first_origin).unwrap_or(url.authority());
        for part in [self.method, " ", url.target(), " HTTP/1.1\r\n"] {
            out.extend_from_slice(part.as_bytes());
        }
        write_header(out, "Host", host);
        let close = (!network.keep_alive).then_some(("Connection", "close"));
        for (name, value) in
            [("User-Agent", USER_AGENT), ("Accept-Encoding", "identity")].into_iter().chain(close)
        {
            if stated(name).is_none() {
                write_header(out, name, value);
            }
        }
        if let Some(range) = self.range {
            let _ = write!(out, "Range: bytes={range}\r\n");
        }
        if self.body.is_some() || matches!(self.method, "PUT" | "POST" | "PATCH") {
            let _ = write!(out, "Content-Length: {}\r\n", self.body.map_or(0, Upload::length));
        }
        let hop = Hop {
            method: self.method,
            url,
            host,
            headers: [&network.headers, self.headers],
            clearance,
        };
        hop.headers().for_each(|header| write_header(out, header.name(), header.value()));
        if let Some(dialect) = self.dialect.filter(|_| clearance >= Clearance::Store) {
            dialect.authorize(&hop, &mut |name, value| write_header(out, name, value));
        }
        out.extend_from_slice(b"\r\n");
    }
}

fn write_header(out: &mut Vec<u8>, name: &str, value: &str) {
    for part in [name, ": ", value, "\r\n"] {
        out.extend_from_slice(part.as_bytes());
    }
}

/// One hop of a request, about to be sent.
#[non_exhaustive]
pub struct Hop<'a> {
    /// The method.
    pub method: &'a str,
    /// Where this hop goes.
    pub url: &'a Url,
    /// The value of the Host header.
    pub host: &'a str,
    headers: [&'a [Header]; 2],
    clearance: Clearance,
}

impl Hop<'_> {
    /// The headers of the plan and the request that this hop carries, but for Host.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        let cleared = self.clearance == Clearance::Everything;
        let carried =
            move |header: &&Header| !header.is("host") && (cleared || !header.is_credential());
        self.headers.into_iter().flatten().filter(carried)
    }
}

/// What a kind of store adds to HTTP.
pub trait Dialect {
    /// Adds credentials by calling `header` with names and values. It is called anew for each
    /// hop that [`Trust`](crate::Trust) allows.
    fn authorize(&self, hop: &Hop, header: &mut dyn FnMut(&str, &str));

    /// The store's code and message for an error reply, from the first 4 KiB of its body.
    fn explain(&self, body: &[u8]) -> Option<(Option<String>, String)>;

    /// What the head of an error reply says beyond its status.
    fn hint(&self, _head: &Head) -> Option<String> {
        None
    }
}

/// A request body, which can be sent again after a redirect.
pub trait Upload {
    /// Its size in bytes.
    fn length(&self) -> u64;

    /// At least one of the bytes from `offset` on, and none past the end.
    fn piece(&self, offset: u64) -> Piece<'_>;
}

/// Some bytes of an upload.
pub struct Piece<'a> {
    /// The bytes.
    pub bytes: &'a [u8],
    /// A file, and an offset in it, that holds the same bytes: the kernel sends them from there.
    pub file: Option<(BorrowedFd<'a>, u64)>,
}

impl<T: AsRef<[u8]>> Upload for T {
    fn length(&self) -> u64 {
        self.as_ref().len() as u64
    }

    fn piece(&self, offset: u64) -> Piece<'_> {
        Piece { bytes: &self.as_ref()[offset as usize..], file: None }
    }
}
