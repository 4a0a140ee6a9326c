use std::{cell::RefCell, rc::Rc, time::Instant};

use super::tally::Tally;
use crate::net::{
    kernel,
    stream::{Got, Stream},
};

/// Why a connection was closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Close {
    /// The server said `Connection: close`, spoke HTTP/1.0, or ended a body by closing.
    ServerAsked,
    /// The server closed it between requests.
    Idle,
    /// The plan or the workload wanted a new one.
    ClientAsked,
    Failure,
    /// The server answered before it had read the upload.
    UploadCut,
    UnrequestedBytes,
    /// Its descriptor was needed for another.
    Evicted,
}

impl Close {
    fn name(self) -> &'static str {
        match self {
            Self::ServerAsked => "server_asked",
            Self::Idle => "server_closed_idle",
            Self::ClientAsked => "client_asked",
            Self::Failure => "failure",
            Self::UploadCut => "upload_cut",
            Self::UnrequestedBytes => "unrequested_bytes",
            Self::Evicted => "client_descriptors",
        }
    }
}

/// An open stream, which settles its account when dropped.
pub(super) struct Connection {
    pub stream: Stream,
    /// Bytes that came before their turn.
    pub ahead: Vec<u8>,
    /// Whether it has carried a whole reply.
    pub used: bool,
    tally: Rc<RefCell<Tally>>,
    account: usize,
}

impl Connection {
    pub(super) fn new(stream: Stream, tally: Rc<RefCell<Tally>>, account: usize) -> Self {
        tally.borrow_mut().open_connections += 1;
        Self { stream, ahead: Vec::new(), used: false, tally, account }
    }

    /// Why this idle connection cannot take a request, if it cannot.
    pub(super) fn spoiled(&mut self, now: Instant) -> Option<Close> {
        let readable = self.stream.seems_readable();
        let got = readable
            .then(|| self.stream.read(&mut [0; 1024], now, |bytes| self.ahead.extend(bytes)));
        match got {
            _ if !self.ahead.is_empty() => Some(Close::UnrequestedBytes),
            Some(Ok(Got::Closed) | Err(_)) => Some(Close::Idle),
            _ => None,
        }
    }

    pub(super) fn close(self, reason: Close) {
        let mut tally = self.tally.borrow_mut();
        *tally.accounts[self.account].stats.closes.entry(reason.name().into()).or_default() += 1;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut tally = self.tally.borrow_mut();
        tally.open_connections -= 1;
        let (stats, info) =
            (&mut tally.accounts[self.account].stats, kernel::tcp_info(self.stream.socket()));
        stats.bytes.overhead += self.ahead.len() as u64;
        stats.tcp.segments_in += u64::from(info.segments_in);
        stats.tcp.segments_out += u64::from(info.segments_out);
        stats.tcp.out_of_order += u64::from(info.out_of_order);
        stats.tcp.retransmitted += u64::from(info.retransmitted);
    }
}
