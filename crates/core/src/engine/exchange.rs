//! Reading one reply from a connection, with as few copies and wake-ups as the reply allows.

use std::{future::poll_fn, task::Poll, time::Instant};

use super::{
    connection::{Close, Connection},
    reading::{Reading, Verdict},
    shard::Shard,
    upload::Sending,
    watch::Watch,
};
use crate::{
    Failure, FailureKind,
    net::{kernel, mark, stream::Got},
};

/// What is read with a head, when the rest of the body can be discarded.
const HEAD_READ: usize = 8 * 1024;
/// A shorter run of content, such as a small chunk, is cheaper to copy along with what follows it.
const WORTH_DISCARDING: u64 = 16 * 1024;

/// A client at work on one connection.
pub(super) struct Exchange<'a> {
    pub shard: &'a Shard,
    pub watch: &'a Watch,
    pub connection: &'a mut Connection,
}

impl Exchange<'_> {
    /// Restarts the timeout.
    pub(super) fn allow(&self, now: Instant) {
        self.watch.allow(self.shard.network().timeout, now);
    }

    pub(super) fn timed_out(&self, what: &str) -> Failure {
        let timeout = self.shard.network().timeout.unwrap_or_default();
        Failure::new(FailureKind::Timeout, format!("no progress with {what} for {timeout:?}"))
    }

    /// Reads a reply. Returns how the hop ended, and why the connection must close, if it must.
    pub(super) async fn receive(
        &mut self,
        mut sending: Sending,
        mut reading: Reading<'_, '_>,
    ) -> (Result<Verdict, Failure>, Option<Close>) {
        let network = self.shard.network();
        let patience = network.timeout.map(|timeout| timeout + network.think_timeout);
        self.watch.allow(patience, reading.flight().now);
        reading.set_unconfirmed(sending.unconfirmed());
        if !self.connection.ahead.is_empty() {
            let early = std::mem::take(&mut self.connection.ahead);
            self.connection.ahead = reading.feed(&early).to_vec();
        }
        while !reading.is_over() {
            if let Err(failure) = self.read_more(&mut sending, &mut reading).await {
                reading.fail(failure);
            }
        }
        self.connection.stream.expect(0);
        self.watch.rest();

        let (whole, reusable) = reading.leaves();
        let mut verdict = Self::confirm(&mut sending, reading, self.connection);
        if !sending.is_whole() && matches!(verdict, Ok(Verdict::Served)) {
            let cut =
                Failure::new(FailureKind::ConnectionClosed, "closed before the end of the upload");
            verdict = Err(sending.failure.take().unwrap_or(cut));
        }
        let close = match verdict {
            Ok(Verdict::Abandoned) => Some(Close::ClientAsked),
            _ if !whole => Some(Close::Failure),
            _ if !sending.is_whole() || self.connection.stream.holds_output() => {
                Some(Close::UploadCut)
            }
            _ if !network.keep_alive => Some(Close::ClientAsked),
            _ if !reusable => Some(Close::ServerAsked),
            _ => None,
        };
        self.connection.used = true;
        (verdict, close)
    }

    /// The verdict. An upload that no 2xx confirmed counts as far as it was acknowledged.
    fn confirm(
        sending: &mut Sending,
        mut reading: Reading,
        connection: &Connection,
    ) -> Result<Verdict, Failure> {
        if reading.flight().outcome.status.is_none_or(|status| status / 100 != 2) {
            sending.sweep(connection, reading.flight());
        }
        reading.verdict()
    }

    async fn read_more(
        &mut self,
        sending: &mut Sending,
        reading: &mut Reading<'_, '_>,
    ) -> Result<(), Failure> {
        if let Some(sink) = reading.receiver() {
            let mut held = false;
            let room = poll_fn(|cx| {
                let room = sink.poll_ready(cx);
                held |= room == Poll::Pending;
                room
            });
            room.await;
            if held {
                self.allow(Instant::now());
            }
        }
        let stream = &mut self.connection.stream;
        let uploading = reading.awaits_head() && sending.unconfirmed() > 0;
        let unseen = stream.expect(reading.coming()) || uploading;
        let nudged = self.watch.wait(unseen, |cx| stream.poll_readable(cx)).await.is_none();
        let now = Instant::now();
        reading.flight().now = now;
        let acknowledged = nudged && uploading && sending.sweep(self.connection, reading.flight());
        reading.set_unconfirmed(sending.unconfirmed());
        match if nudged { self.sweep(reading, now) } else { self.read(reading, now) }? {
            Got::Closed => reading.close(self.connection.stream.closed_cleanly()),
            Got::Nothing if acknowledged => self.allow(now),
            Got::Nothing if self.watch.is_overdue(now) => {
                return Err(self.timed_out(if reading.awaits_head() {
                    "the reply"
                } else {
                    "the body"
                }));
            }
            Got::Nothing => {}
            Got::Bytes(_) => self.allow(now),
        }
        Ok(())
    }

    /// Reads all that may lie below the mark, which can be many times the buffer.
    fn sweep(&mut self, reading: &mut Reading, now: Instant) -> Result<Got, Failure> {
        let mut total = 0;
        loop {
            match self.read(reading, now)? {
                Got::Bytes(count) => total += count,
                Got::Nothing if total > 0 => return Ok(Got::Bytes(total)),
                other => return Ok(other),
            }
            if self.connection.stream.is_drained()
                || reading.is_over()
                || total as u64 >= mark::LARGEST
            {
                return Ok(Got::Bytes(total));
            }
        }
    }

    fn read(&mut self, reading: &mut Reading, now: Instant) -> Result<Got, Failure> {
        let Connection { stream, ahead, .. } = &mut *self.connection;
        let discarding = self.shard.discarding.get() && !stream.is_tls();
        if discarding && reading.skippable() >= WORTH_DISCARDING {
            match stream.discard(reading.skippable(), now) {
                Err(error) if kernel::is_refusal(&error) => self.shard.discarding.set(false),
                Ok(Got::Bytes(count)) => {
                    reading.skip(count as u64);
                    return Ok(Got::Bytes(count));
                }
                other => return Ok(other?),
            }
        }
        if !discarding || reading.receiver().is_some() {
            self.shard.copied.set(true);
        }
        let mut buffer = self.shard.buffer.borrow_mut();
        let size = if discarding && reading.awaits_head() { HEAD_READ } else { buffer.len() };
        stream.read(&mut buffer[..size], now, |bytes| ahead.extend_from_slice(reading.feed(bytes)))
    }
}
