//! Writing a request, while watching for a reply that refuses it.

use std::{task::Poll, time::Instant};

use super::{connection::Connection, exchange::Exchange, flight::Flight};
use crate::{
    Failure, Piece, Upload,
    http::{Event, Framer},
    net::stream::Got,
};

/// This much of a body is written together with the head.
const WITH_HEAD: usize = 16 * 1024;
/// This much of an early reply is looked at.
const MAX_EARLY: usize = 64 * 1024;

/// How far a request has got.
#[derive(Default)]
pub(super) struct Sending {
    head: u64,
    length: u64,
    written: u64,
    /// The bytes of the body that the peer has acknowledged, and that have been counted.
    acknowledged: u64,
    /// Why the writing stopped short, if the socket failed.
    pub failure: Option<Failure>,
}

impl Sending {
    pub(super) fn is_whole(&self) -> bool {
        self.written == self.length
    }

    pub(super) fn unconfirmed(&self) -> u64 {
        self.length - self.head - self.acknowledged
    }

    /// Counts what the peer has newly acknowledged, and says whether there was any.
    pub(super) fn sweep(&mut self, connection: &Connection, flight: &mut Flight) -> bool {
        if self.unconfirmed() == 0 {
            return false;
        }
        let safe = self.written.saturating_sub(connection.stream.unacknowledged());
        let new = safe.saturating_sub(self.head + self.acknowledged);
        self.acknowledged += new;
        flight.count_good(new);
        new > 0
    }
}

impl Exchange<'_> {
    /// Writes the head in `buffer`, then `body`. A failed write is not an error here, since the
    /// reply that explains it may be waiting.
    pub(super) async fn send(
        &mut self,
        buffer: &mut Vec<u8>,
        body: Option<&dyn Upload>,
        flight: &mut Flight<'_>,
    ) -> Result<Sending, Failure> {
        let head = buffer.len() as u64;
        let length = head + body.map_or(0, Upload::length);
        let mut sending = Sending { head, length, ..Sending::default() };
        let next =
            |offset: u64| body.filter(|_| offset < length).map(|body| body.piece(offset - head));
        while let room @ 1.. = WITH_HEAD.saturating_sub(buffer.len())
            && let Some(Piece { bytes, .. }) = next(buffer.len() as u64)
        {
            buffer.extend_from_slice(&bytes[..bytes.len().min(room)]);
        }
        self.allow(flight.now);
        loop {
            let piece = match buffer.get(sending.written as usize..) {
                Some(bytes @ [_, ..]) => Piece { bytes, file: None },
                _ => next(sending.written).unwrap_or(Piece { bytes: &[], file: None }),
            };
            let count = match self.connection.stream.write(&piece) {
                Ok(count) => count as u64,
                Err(error) => {
                    sending.failure = Some(error.into());
                    return Ok(sending);
                }
            };
            sending.written += count;
            flight.note_write();
            flight.outcome.sent_bytes = sending.written;
            if sending.is_whole() && !self.connection.stream.holds_output() {
                return Ok(sending);
            }
            flight.now = Instant::now();
            if count > 0 {
                self.allow(flight.now);
            }
            if !self.await_room(&mut sending, flight).await? {
                return Ok(sending);
            }
        }
    }

    /// Waits until more can be written; `false` if the server wants no more.
    async fn await_room(
        &mut self,
        sending: &mut Sending,
        flight: &mut Flight<'_>,
    ) -> Result<bool, Failure> {
        loop {
            let Connection { stream, ahead, .. } = &mut *self.connection;
            let listening = ahead.len() < MAX_EARLY;
            let readable = self.watch.wait(true, |cx| {
                match listening && stream.poll_readable(cx).is_ready() {
                    true => Poll::Ready(true),
                    false => stream.poll_writable(cx).map(|()| false),
                }
            });
            match readable.await {
                Some(false) => return Ok(true),
                Some(true) => {
                    let buffer = &mut self.shard.buffer.borrow_mut()[..MAX_EARLY];
                    match stream.read(buffer, flight.now, |bytes| ahead.extend(bytes)) {
                        Ok(Got::Closed) => return Ok(false),
                        Ok(_) if refuses(ahead) => return Ok(false),
                        Ok(_) => {}
                        Err(failure) => {
                            sending.failure = Some(failure);
                            return Ok(false);
                        }
                    }
                }
                None => {
                    flight.now = Instant::now();
                    if sending.sweep(self.connection, flight) {
                        self.allow(flight.now);
                    } else if self.watch.is_overdue(flight.now) {
                        return Err(self.timed_out("the upload"));
                    }
                }
            }
        }
    }
}

/// Whether `early` begins a reply that makes the rest of an upload pointless.
fn refuses(mut early: &[u8]) -> bool {
    let mut framer = Framer::new(false);
    while !early.is_empty() {
        match framer.step(early) {
            Ok((_, Event::Head(head))) => return !head.is_success(),
            Ok((used, _)) => early = &early[used..],
            Err(_) => return true,
        }
    }
    false
}
