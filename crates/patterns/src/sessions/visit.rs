//! One connection or session, from its first call to its last.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use objload_core::{Client, FailureKind, Link, Outcome, Request, Sink, Url};

use super::{Call, Load, Shape, counter::*, timing, wire::Reply};

const MAX_RETRIES: u32 = 10_000;

/// A call, and its number in the run.
type Numbered = (u64, Call);

pub(super) struct Visit<'a> {
    load: &'a Load,
    number: u64,
    server: &'a Url,
    cookie: RefCell<Option<String>>,
    replies: Cell<u64>,
    connections: Cell<u64>,
    retries: Cell<u32>,
}

/// A link, and what is known of its present connection.
#[derive(Default)]
struct Line<'a> {
    link: Link,
    life: Option<Life<'a>>,
}

/// Counts a connection as open until dropped.
struct Life<'a> {
    load: &'a Load,
    began: Instant,
    replies: u64,
}

impl Drop for Life<'_> {
    fn drop(&mut self) {
        self.load.gauge().open -= 1;
    }
}

impl Line<'_> {
    fn end(&mut self, client: &Client) {
        self.link = Link::default();
        if let Some(life) = self.life.take().filter(|life| life.replies > 0) {
            client.time(timing::CONNECTION, life.began.elapsed());
        }
    }
}

impl<'a> Visit<'a> {
    pub(super) fn new(load: &'a Load, number: u64) -> Self {
        let (servers, (cookie, replies, connections, retries)) =
            (&load.sessions.servers, Default::default());
        Self {
            load,
            number,
            server: &servers[number as usize % servers.len()],
            cookie,
            replies,
            connections,
            retries,
        }
    }

    pub(super) async fn run(&self, client: &mut Client) {
        let (began, mut lines) = (Instant::now(), vec![Line::default()]);
        let succeeded = match &self.load.sessions.shape {
            &Shape::Connection { calls, burst } => {
                self.connection(calls, burst, &mut lines[0], client).await;
                return lines[0].end(client);
            }
            &Shape::Session { calls, burst, think } => {
                let bursts =
                    (0..calls).step_by(burst as usize).map(|done| (burst.min(calls - done), think));
                Box::pin(self.session(bursts, |count| self.generate(count), &mut lines, client))
                    .await
            }
            Shape::Scripted(sessions) => {
                let bursts = sessions[self.number as usize % sessions.len()]
                    .iter()
                    .map(|burst| (&burst.calls, burst.think));
                let numbered = |calls: &Vec<Call>| {
                    calls
                        .iter()
                        .map(|call| (self.load.calls.fetch_add(1, Relaxed), call.clone()))
                        .collect()
                };
                Box::pin(self.session(bursts, numbered, &mut lines, client)).await
            }
        };
        lines.iter_mut().for_each(|line| line.end(client));
        client.time(
            if succeeded { timing::SESSION } else { timing::FAILED_SESSION },
            began.elapsed(),
        );
        client.count(&format!("{SESSIONS_OF_LENGTH}{}", self.replies.get()), 1);
        if succeeded {
            client.count(&self.load.sampled(SESSIONS_IN_SAMPLE), 1);
            client.count(SESSION_CONNECTIONS, self.connections.get());
        }
    }

    /// Up to `count` calls; fewer if the targets run out.
    fn generate(&self, count: u64) -> VecDeque<Numbered> {
        let call = |_| {
            let (number, sessions) = (self.load.calls.fetch_add(1, Relaxed), &self.load.sessions);
            Some((
                number,
                Call {
                    method: sessions.wire.method.clone(),
                    target: sessions.targets.at(number)?,
                    body: Vec::new(),
                },
            ))
        };
        (0..count).map_while(call).collect()
    }

    async fn connection(&self, calls: u64, burst: u64, line: &mut Line<'a>, client: &mut Client) {
        for done in (0..calls).step_by(burst as usize) {
            let batch = Vec::from(self.generate(burst.min(calls - done)));
            if batch.is_empty() {
                return;
            }
            if done > 0 && !line.link.is_open() {
                return broken(client, FailureKind::ConnectionClosed);
            }
            let outcomes = self.exchange(&batch, line, client).await;
            if let Some(failure) = outcomes
                .into_iter()
                .filter(|outcome| !outcome.answered)
                .find_map(|outcome| outcome.failure)
            {
                return broken(client, failure.kind);
            }
        }
    }

    async fn session<B>(
        &self,
        bursts: impl Iterator<Item = (B, Duration)>,
        calls_of: impl Fn(B) -> VecDeque<Numbered>,
        lines: &mut Vec<Line<'a>>,
        client: &mut Client,
    ) -> bool {
        let (sessions, mut pause) = (&self.load.sessions, Duration::ZERO);
        for (burst, think) in bursts {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            let mut waiting = calls_of(burst);
            let mut first = Vec::from_iter(waiting.pop_front());
            if first.is_empty() {
                break;
            }
            while !first.is_empty() {
                let Some(again) = self.attempt(first, &mut lines[0], client).await else {
                    return false;
                };
                first = again;
            }
            while !waiting.is_empty() {
                // A server that closes after each reply gets a connection for each call.
                let depth = if lines[0].link.is_open() { sessions.max_pipelined } else { 1 };
                let width = waiting.len().div_ceil(depth).min(sessions.max_connections);
                lines.resize_with(width.max(lines.len()), Line::default);
                let attempts = lines[..width].iter_mut().map(|line| {
                    let (batch, mut client) =
                        (waiting.drain(..depth.min(waiting.len())).collect(), client.fork());
                    async move { self.attempt(batch, line, &mut client).await }
                });
                let Some(again) = join_all(attempts).await.into_iter().collect::<Option<Vec<_>>>()
                else {
                    return false;
                };
                again.into_iter().flatten().rev().for_each(|call| waiting.push_front(call));
            }
            pause = think;
        }
        true
    }

    /// The calls that must be made again; `None` if the session has failed.
    async fn attempt(
        &self,
        batch: Vec<Numbered>,
        line: &mut Line<'a>,
        client: &mut Client,
    ) -> Option<Vec<Numbered>> {
        let (sessions, was_open) = (&self.load.sessions, line.link.is_open());
        let outcomes = self.exchange(&batch, line, client).await;
        let had_replies = was_open || outcomes.iter().any(|outcome| outcome.answered);
        let (mut outcomes, mut again) = (outcomes.into_iter(), Vec::new());
        for call in batch {
            match outcomes.next() {
                Some(Outcome { answered: true, status, .. })
                    if status != sessions.failure_status =>
                {
                    continue;
                }
                Some(Outcome { answered: true, .. }) => {
                    self.retries.set(
                        Some(self.retries.get() + 1).filter(|&retries| {
                            sessions.retry_on_failure && retries <= MAX_RETRIES
                        })?,
                    );
                }
                // A server may close a connection that has served, and a browser then opens another.
                Some(Outcome { failure: Some(failure), status, .. })
                    if !(had_replies
                        && status.is_none()
                        && matches!(
                            failure.kind,
                            FailureKind::ConnectionClosed | FailureKind::ConnectionReset
                        )) =>
                {
                    broken(client, failure.kind);
                    return None;
                }
                _ => {}
            }
            again.push(call);
        }
        Some(again)
    }

    /// Pipelines `batch`, and counts what came of it.
    async fn exchange(
        &self,
        batch: &[Numbered],
        line: &mut Line<'a>,
        client: &mut Client,
    ) -> Vec<Outcome> {
        let sessions = &self.load.sessions;
        let life = line.life.get_or_insert_with(|| {
            client.count(CONNECTIONS, 1);
            self.connections.update(|count| count + 1);
            self.load.gauge().opened(Instant::now());
            Life { load: self.load, began: Instant::now(), replies: 0 }
        });
        let written = |(_, call): &Numbered| {
            (
                self.server.with_target(&call.target),
                sessions.wire.head(self.server, call, self.cookie.borrow().as_deref()),
            )
        };
        let heads: Vec<_> = batch.iter().map(written).collect();
        let mut replies: Vec<_> = batch
            .iter()
            .map(|_| Reply { tapped: sessions.tap.is_some(), ..Reply::default() })
            .collect();
        let calls =
            batch.iter().zip(&heads).zip(&mut replies).map(|(((_, call), (url, head)), reply)| {
                let mut request = Request::new("call", &call.method, url);
                request.verbatim = Some(head);
                request.body = (!call.body.is_empty()).then_some(&call.body as _);
                (request, reply as &mut dyn Sink)
            });
        let outcomes = client.pipeline(&mut line.link, &mut calls.collect::<Vec<_>>()).await;

        for ((((number, call), (_, head)), reply), outcome) in
            batch.iter().zip(&heads).zip(replies).zip(&outcomes)
        {
            if outcome.sent_bytes == (head.len() + call.body.len()) as u64 {
                client.count(REQUESTS, 1);
                client.count(REQUEST_BYTES, outcome.sent_bytes);
                sessions.tap.iter().for_each(|tap| tap.request(*number, head, &call.body));
            }
            let Some(status) = outcome.status.filter(|_| outcome.answered) else { continue };
            life.replies += 1;
            self.replies.update(|count| count + 1);
            client.count(&format!("{REPLIES_OF_CLASS}{}", status / 100), 1);
            client.count(&self.load.sampled(REPLIES_IN_SAMPLE), 1);
            client.count(HEAD_BYTES, outcome.head_bytes);
            client.count(CONTENT_BYTES, outcome.body_bytes);
            client.count(TRAILER_BYTES, outcome.trailer_bytes);
            client.time(timing::RESPONSE, outcome.wait);
            client.time(timing::TRANSFER, outcome.transfer);
            sessions
                .tap
                .iter()
                .for_each(|tap| tap.reply(*number, &reply.head, &reply.body, outcome));
            if sessions.cookie && reply.cookie.is_some() {
                self.cookie.replace(reply.cookie);
            }
        }
        if !line.link.is_open() {
            line.end(client);
        }
        outcomes
    }
}

fn broken(client: &Client, kind: FailureKind) {
    client.count(&format!("{BROKEN_BY}{}", kind.name()), 1);
}
