//! One turn: a connection or a session, from its first call to its last.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use objload_core::{Client, DedicatedConnection, FailureKind, Outcome, Request, Sink, Url};

use super::{counter, script::Call, settings::Shape, state::RunState, timing, wire::Reply};

const MAX_RETRIES: u32 = 10_000;

struct NumberedCall {
    /// Its number among all calls of the run.
    number: u64,
    call: Call,
}

/// The session cannot go on. What ended it has been counted.
struct SessionFailed;

/// One of a session's parallel connections. When the server closes it, the next call reopens it.
#[derive(Default)]
struct ConnectionSlot<'a> {
    connection: DedicatedConnection,
    open: Option<OpenConnection<'a>>,
}

impl ConnectionSlot<'_> {
    fn close(&mut self, client: &Client) {
        self.connection = DedicatedConnection::default();
        if let Some(open) = self.open.take()
            && open.replies > 0
        {
            client.time(timing::CONNECTION, open.opened_at.elapsed());
        }
    }
}

/// Counts a connection as open until it is dropped.
struct OpenConnection<'a> {
    run: &'a RunState,
    opened_at: Instant,
    replies: u64,
}

impl Drop for OpenConnection<'_> {
    fn drop(&mut self) {
        self.run.connections().closed();
    }
}

pub(super) struct Session<'a> {
    run: &'a RunState,
    turn: u64,
    server: &'a Url,
    cookie: RefCell<Option<String>>,
    replies: Cell<u64>,
    connections: Cell<u64>,
    retries: Cell<u32>,
}

impl<'a> Session<'a> {
    pub(super) fn new(run: &'a RunState, turn: u64) -> Self {
        let servers = &run.settings.servers;
        Self {
            run,
            turn,
            server: &servers[turn as usize % servers.len()],
            cookie: RefCell::new(None),
            replies: Cell::new(0),
            connections: Cell::new(0),
            retries: Cell::new(0),
        }
    }

    pub(super) async fn run(&self, client: &mut Client) {
        let began = Instant::now();
        let mut slots = vec![ConnectionSlot::default()];
        // The sessions' futures are boxed, so that a turn of one connection stays small.
        let result = match &self.run.settings.shape {
            &Shape::Connection { calls, burst } => {
                self.run_connection(calls, burst, &mut slots[0], client).await;
                slots[0].close(client);
                return;
            }
            &Shape::Session { calls, burst, think } => {
                let bursts = burst_sizes(calls, burst).map(|size| (size, think));
                let calls_of = |size| self.generate_calls(size);
                Box::pin(self.run_bursts(bursts, calls_of, &mut slots, client)).await
            }
            Shape::Scripted(sessions) => {
                let script = &sessions[self.turn as usize % sessions.len()];
                let bursts = script.iter().map(|burst| (&burst.calls[..], burst.think));
                let calls_of = |calls| self.number_calls(calls);
                Box::pin(self.run_bursts(bursts, calls_of, &mut slots, client)).await
            }
        };
        for slot in &mut slots {
            slot.close(client);
        }

        client.count(&format!("{}{}", counter::SESSIONS_OF_LENGTH, self.replies.get()), 1);
        if result.is_err() {
            client.time(timing::FAILED_SESSION, began.elapsed());
            return;
        }
        client.time(timing::SESSION, began.elapsed());
        client.count(&self.run.sample_counter(counter::SESSIONS_IN_SAMPLE), 1);
        client.count(counter::SESSION_CONNECTIONS, self.connections.get());
    }

    /// Up to `count` calls of the run's targets. There are fewer if those run out.
    fn generate_calls(&self, count: u64) -> VecDeque<NumberedCall> {
        let settings = &self.run.settings;
        let mut calls = VecDeque::new();
        for _ in 0..count {
            let number = self.run.next_call_number();
            let Some(target) = settings.targets.at(number) else { break };
            let method = settings.wire.method.clone();
            let call = Call { method, target, raw_target: None, body: Vec::new() };
            calls.push_back(NumberedCall { number, call });
        }
        calls
    }

    fn number_calls(&self, calls: &[Call]) -> VecDeque<NumberedCall> {
        let numbered = |call| NumberedCall { number: self.run.next_call_number(), call };
        calls.iter().cloned().map(numbered).collect()
    }

    /// Sends all calls on one connection, which is not reopened if it breaks.
    async fn run_connection(
        &self,
        calls: u64,
        burst: u64,
        slot: &mut ConnectionSlot<'a>,
        client: &mut Client,
    ) {
        for (index, size) in burst_sizes(calls, burst).enumerate() {
            let batch = Vec::from(self.generate_calls(size));
            if batch.is_empty() {
                return;
            }
            if index > 0 && !slot.connection.is_open() {
                return count_broken(client, FailureKind::ConnectionClosed);
            }
            let outcomes = self.pipeline(&batch, slot, client).await;
            let mut unanswered = outcomes.into_iter().filter(|outcome| !outcome.answered);
            if let Some(failure) = unanswered.find_map(|outcome| outcome.failure) {
                return count_broken(client, failure.kind);
            }
        }
    }

    /// Sends each burst, and then pauses for its think time. `calls_of` is asked for a burst's
    /// calls only when they are due, so that the run's calls are numbered in order.
    async fn run_bursts<B>(
        &self,
        bursts: impl Iterator<Item = (B, Duration)>,
        calls_of: impl Fn(B) -> VecDeque<NumberedCall>,
        slots: &mut Vec<ConnectionSlot<'a>>,
        client: &mut Client,
    ) -> Result<(), SessionFailed> {
        let mut pause = Duration::ZERO;
        for (burst, think) in bursts {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            let mut calls = calls_of(burst);
            // As in a browser, the page must have arrived before its pictures are asked for.
            let Some(first) = calls.pop_front() else { break };
            let mut unanswered = vec![first];
            while !unanswered.is_empty() {
                unanswered = self.attempt(unanswered, &mut slots[0], client).await?;
            }
            self.send_in_parallel(calls, slots, client).await?;
            pause = think;
        }
        Ok(())
    }

    /// Spreads `calls` over the session's connections, until all are answered.
    async fn send_in_parallel(
        &self,
        mut calls: VecDeque<NumberedCall>,
        slots: &mut Vec<ConnectionSlot<'a>>,
        client: &Client,
    ) -> Result<(), SessionFailed> {
        let settings = &self.run.settings;
        while !calls.is_empty() {
            // A server that closes after each reply gets a connection for each call.
            let depth = if slots[0].connection.is_open() { settings.max_pipelined } else { 1 };
            let width = calls.len().div_ceil(depth).min(settings.max_connections);
            slots.resize_with(width.max(slots.len()), ConnectionSlot::default);
            let attempts = slots[..width].iter_mut().map(|slot| {
                let batch = calls.drain(..depth.min(calls.len())).collect();
                let mut client = client.fork();
                async move { self.attempt(batch, slot, &mut client).await }
            });
            let mut to_repeat = VecDeque::new();
            for result in join_all(attempts).await {
                to_repeat.extend(result?);
            }
            while let Some(call) = to_repeat.pop_back() {
                calls.push_front(call);
            }
        }
        Ok(())
    }

    /// Sends `batch` once, and returns the calls that must be repeated.
    async fn attempt(
        &self,
        batch: Vec<NumberedCall>,
        slot: &mut ConnectionSlot<'a>,
        client: &mut Client,
    ) -> Result<Vec<NumberedCall>, SessionFailed> {
        let was_open = slot.connection.is_open();
        let outcomes = self.pipeline(&batch, slot, client).await;
        let has_served = was_open || outcomes.iter().any(|outcome| outcome.answered);
        let mut outcomes = outcomes.into_iter();
        let mut to_repeat = Vec::new();
        for call in batch {
            match outcomes.next() {
                Some(Outcome { answered: true, status, .. }) => {
                    if status != self.run.settings.failure_status {
                        continue;
                    }
                    self.use_up_a_retry()?;
                }
                Some(Outcome { failure: Some(failure), status, .. }) => {
                    let closed = [FailureKind::ConnectionClosed, FailureKind::ConnectionReset];
                    // A server may close a connection after any reply. Like a browser, we then open another.
                    if !(has_served && status.is_none() && closed.contains(&failure.kind)) {
                        count_broken(client, failure.kind);
                        return Err(SessionFailed);
                    }
                }
                _ => {}
            }
            to_repeat.push(call);
        }
        Ok(to_repeat)
    }

    fn use_up_a_retry(&self) -> Result<(), SessionFailed> {
        if !self.run.settings.retry_on_failure || self.retries.get() >= MAX_RETRIES {
            return Err(SessionFailed);
        }
        self.retries.update(|retries| retries + 1);
        Ok(())
    }

    /// Pipelines `batch` on one connection, and counts what came of it.
    async fn pipeline(
        &self,
        batch: &[NumberedCall],
        slot: &mut ConnectionSlot<'a>,
        client: &mut Client,
    ) -> Vec<Outcome> {
        let settings = &self.run.settings;
        let open = slot.open.get_or_insert_with(|| self.count_new_connection(client));
        let mut heads = Vec::with_capacity(batch.len());
        let mut urls = Vec::with_capacity(batch.len());
        let mut replies = Vec::with_capacity(batch.len());
        for NumberedCall { call, .. } in batch {
            heads.push(settings.wire.head(self.server, call, self.cookie.borrow().as_deref()));
            urls.push(self.server.with_target(&call.target));
            replies.push(Reply { tapped: settings.shared_tap.is_some(), ..Reply::default() });
        }
        let mut requests = Vec::with_capacity(batch.len());
        for (index, reply) in replies.iter_mut().enumerate() {
            let call = &batch[index].call;
            let mut request = Request::new("call", &call.method, &urls[index]);
            request.verbatim = Some(&heads[index]);
            request.body = (!call.body.is_empty()).then_some(&call.body as _);
            requests.push((request, reply as &mut dyn Sink));
        }
        let outcomes = client.pipeline(&mut slot.connection, &mut requests).await;

        for (index, (outcome, reply)) in outcomes.iter().zip(replies).enumerate() {
            self.count_request(&batch[index], &heads[index], outcome, client);
            if let Some(status) = outcome.status
                && outcome.answered
            {
                open.replies += 1;
                self.take_reply(batch[index].number, status, reply, outcome, client);
            }
        }
        if !slot.connection.is_open() {
            slot.close(client);
        }
        outcomes
    }

    fn count_new_connection(&self, client: &Client) -> OpenConnection<'a> {
        client.count(counter::CONNECTIONS, 1);
        self.connections.update(|count| count + 1);
        self.run.connections().opened(Instant::now());
        OpenConnection { run: self.run, opened_at: Instant::now(), replies: 0 }
    }

    /// Counts a request, and shows it to the tap, if all of it was sent.
    fn count_request(&self, sent: &NumberedCall, head: &[u8], outcome: &Outcome, client: &Client) {
        if outcome.sent_bytes != (head.len() + sent.call.body.len()) as u64 {
            return;
        }
        client.count(counter::REQUESTS, 1);
        client.count(counter::REQUEST_BYTES, outcome.sent_bytes);
        if let Some(tap) = &self.run.settings.shared_tap {
            tap.request(sent.number, head, &sent.call.body);
        }
    }

    /// Counts a whole reply, shows it to the tap, and keeps its cookie.
    fn take_reply(
        &self,
        number: u64,
        status: u16,
        reply: Reply,
        outcome: &Outcome,
        client: &Client,
    ) {
        self.replies.update(|count| count + 1);
        client.count(&format!("{}{}", counter::REPLIES_OF_CLASS, status / 100), 1);
        client.count(&self.run.sample_counter(counter::REPLIES_IN_SAMPLE), 1);
        client.count(counter::HEAD_BYTES, outcome.head_bytes);
        client.count(counter::CONTENT_BYTES, outcome.body_bytes);
        client.count(counter::TRAILER_BYTES, outcome.trailer_bytes);
        client.time(timing::RESPONSE, outcome.wait);
        client.time(timing::TRANSFER, outcome.transfer);
        if let Some(tap) = &self.run.settings.shared_tap {
            tap.reply(number, &reply.head, &reply.body, outcome);
        }
        if self.run.settings.cookie && reply.cookie.is_some() {
            self.cookie.replace(reply.cookie);
        }
    }
}

/// Splits `calls` into bursts of `burst`. The last one may be smaller.
fn burst_sizes(calls: u64, burst: u64) -> impl Iterator<Item = u64> {
    (0..calls).step_by(burst as usize).map(move |sent| burst.min(calls - sent))
}

fn count_broken(client: &Client, kind: FailureKind) {
    client.count(&format!("{}{}", counter::BROKEN_BY, kind.name()), 1);
}
