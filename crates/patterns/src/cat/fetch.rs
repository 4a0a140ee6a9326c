//! The download as a workload: each turn fetches one part, and checks that it fits the others.

use std::{
    fs::File,
    ops::ControlFlow,
    os::unix::fs::FileExt,
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use bytes::Bytes;
use objload_core::{
    ByteRange, Client, Control, Failure, FailureKind, Head, Header, Progress, Request, Sink, Take,
    Turn, Workload,
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    Cat,
    assembly::{Assembly, Next},
};
use crate::Error;

/// How often an idle lane looks for a straggler, and progress is told.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// An attempt that brought this much does not count against the retries.
const PROGRESS: u64 = 64 * 1024;

pub(super) struct Fetch {
    pub cat: Cat,
    pub control: Control,
    file: Option<File>,
    state: Mutex<State>,
    /// A part may be free to take, or has been finished.
    changed: Notify,
    arrived: Notify,
}

struct State {
    assembly: Assembly,
    /// Known from the first reply.
    object: Option<Identity>,
    ranged: bool,
    failure: Option<String>,
    ended: bool,
    /// Of a single stream that waits for the reader.
    waker: Option<Waker>,
    told_at: Instant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Identity {
    size: Option<u64>,
    version: Option<String>,
    /// Too weak to join parts by, but a change of it is a change all the same.
    tag: Option<String>,
}

impl Fetch {
    pub(super) fn new(cat: &Cat, file: Option<File>, control: &Control) -> Self {
        let assembly = Assembly::new(cat.concurrency, file.is_none().then_some(cat.read_ahead));
        let state = State {
            assembly,
            object: None,
            ranged: true,
            failure: None,
            ended: false,
            waker: None,
            told_at: Instant::now(),
        };
        Self {
            cat: cat.clone(),
            control: control.clone(),
            file,
            state: state.into(),
            changed: Notify::new(),
            arrived: Notify::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` once the download has ended, well or not.
    pub(super) async fn next_in_order(&self) -> Option<Bytes> {
        loop {
            let (bytes, ended) = {
                let mut state = self.state();
                state.waker.take().into_iter().for_each(Waker::wake);
                (state.failure.is_none().then(|| state.assembly.take()).flatten(), state.ended)
            };
            self.changed.notify_one();
            if bytes.is_some() || ended {
                return bytes;
            }
            self.arrived.notified().await;
        }
    }

    pub(super) async fn failed(&self) {
        while self.state().failure.is_none() {
            sleep(LOOK_EVERY).await;
        }
    }

    pub(super) fn finish(&self) -> Result<(), Error> {
        self.state().ended = true;
        self.arrived.notify_one();
        self.state().failure.clone().map_or(Ok(()), |cause| Err(Error::Download(cause)))
    }

    /// Returns when another lane has finished the part.
    async fn overtaken(&self, start: u64) {
        while self.state().assembly.open_part(start).is_some() {
            sleep(LOOK_EVERY / 2).await;
        }
    }

    async fn fetch(&self, start: u64, client: &mut Client) -> Result<(), Failure> {
        let (mut failures, mut arrived) = (0, 0);
        loop {
            let Some((from, end)) =
                self.state().assembly.open_part(start).map(|part| (part.received, part.end))
            else {
                return Ok(());
            };
            if from == end {
                // Another lane has all of it, and is waiting for the end of its reply.
                return Ok(());
            }
            let ranged = self.state().ranged;
            let range = ranged
                .then(|| {
                    Header::new(
                        "Range",
                        &format!("bytes={}", ByteRange { offset: from, length: end - from }),
                    )
                    .ok()
                })
                .flatten();
            let mut request = Request::new("get", "GET", &self.cat.url);
            request.headers = range.as_slice();
            request.dialect = self.cat.bucket.as_ref().map(|bucket| bucket.dialect() as _);
            let mut attempt =
                Attempt { fetch: self, start, offset: from, end, accepted: false, fatal: false };
            let outcome = client.call(&request, &mut attempt).await;

            let resumable = {
                let mut state = self.state();
                let Some(part) = state.assembly.open_part(start) else { return Ok(()) };
                let (received, end) = (part.received, part.end);
                let whole = attempt.accepted && outcome.failure.is_none() && end == u64::MAX;
                // A reply whose own length is in doubt must end well; any other has brought its bytes.
                let doubtful = attempt.fatal
                    || outcome
                        .failure
                        .as_ref()
                        .is_some_and(|it| it.kind == FailureKind::WrongRange);
                if whole || (attempt.accepted && received == end && !doubtful) {
                    state.assembly.finish(start, outcome.wait, Instant::now());
                    self.arrived.notify_one();
                    return Ok(());
                }
                if ranged != state.ranged && !attempt.accepted {
                    continue;
                }
                // A server that limits connections turns some lanes away while it serves the others.
                let turned_away = matches!(outcome.status, Some(429 | 503))
                    && std::mem::replace(&mut arrived, state.assembly.arrived) < arrived;
                failures = if received >= from + PROGRESS {
                    0
                } else if turned_away {
                    1
                } else {
                    failures + 1
                };
                !doubtful
                    && (received == 0
                        || state.object.as_ref().is_some_and(|it| it.version.is_some()))
            };
            let failure = outcome.failure.unwrap_or_else(|| {
                Failure::new(FailureKind::TruncatedBody, "less came than was asked for")
            });
            let is_final = matches!(failure.kind, FailureKind::Status(status) if status < 500 && ![408, 429].contains(&status))
                || matches!(
                    failure.kind,
                    FailureKind::TooManyRedirects | FailureKind::BadRedirect | FailureKind::Dns
                );
            if !resumable || is_final || self.cat.retries == 0 || failures > self.cat.retries {
                return Err(failure);
            }
            client.count("retries", 1);
            if failures > 0 {
                sleep(Duration::from_millis(20 << failures.min(7))).await;
            }
        }
    }
}

impl Workload for Fetch {
    async fn perform(&self, _: Turn, client: &mut Client) -> ControlFlow<()> {
        let changed = self.changed.notified();
        let next = self.state().assembly.next(Instant::now());
        let start = match next {
            Next::Finished => {
                self.changed.notify_waiters();
                return ControlFlow::Break(());
            }
            Next::Wait => {
                let _ = timeout(LOOK_EVERY, changed).await;
                return ControlFlow::Continue(());
            }
            Next::Double(start) => {
                client.count("stragglers", 1);
                start
            }
            Next::Fetch(start) => start,
        };
        let result = tokio::select! {
            biased;
            result = self.fetch(start, client) => result,
            () = self.overtaken(start) => Ok(()),
        };
        let Err(failure) = result else { return ControlFlow::Continue(()) };
        self.state().failure.get_or_insert(failure.detail);
        ControlFlow::Break(())
    }
}

/// One reply for one part.
struct Attempt<'a> {
    fetch: &'a Fetch,
    start: u64,
    /// Where the next byte of the reply lies in the object, and where it must stop.
    offset: u64,
    end: u64,
    accepted: bool,
    /// Trying again cannot help.
    fatal: bool,
}

impl Attempt<'_> {
    fn refuse(&mut self, kind: FailureKind, detail: String) -> Failure {
        self.fatal = true;
        Failure::new(kind, detail)
    }
}

impl Sink for Attempt<'_> {
    fn head(&mut self, head: &Head) -> Result<Take, Failure> {
        let (mut state, range) = (self.fetch.state(), head.content_range());
        let strong_tag = head.header("etag").filter(|tag| !tag.starts_with("W/"));
        let others = ["ais-checksum-value", "last-modified", "ais-version"];
        let other = || others.iter().find_map(|name| head.header(name).filter(|it| !it.is_empty()));
        let version = strong_tag.or_else(other).map(String::from);
        let seen = Identity {
            size: range.map_or(head.content_length(), |range| range.total),
            version,
            tag: head.header("etag").map(String::from),
        };
        let is_first = state.object.is_none();
        // An empty object refuses every range. And parts can be joined only by a size and a version.
        let joinable = |size| size <= self.end || seen.version.is_some();
        let useless = head.status() == 416
            || (head.is_success() && range.is_some() && !seen.size.is_some_and(joinable));
        if is_first && state.ranged && useless {
            state.ranged = false;
            return Ok(Take::Abandon);
        }
        if !head.is_success() && head.status() != 416 {
            return Ok(Take::Discard);
        }
        if let Some(first) =
            state.object.as_ref().filter(|first| **first != seen && head.is_success())
        {
            let describe = |it: &Identity| {
                format!(
                    "{} of {} bytes",
                    it.tag.as_deref().or(it.version.as_deref()).unwrap_or("no version"),
                    it.size.unwrap_or(0)
                )
            };
            let detail = format!(
                "the object changed during the download, from {} to {}",
                describe(first),
                describe(&seen)
            );
            return Err(self.refuse(FailureKind::WrongData, detail));
        }
        state.ranged &= !is_first || range.is_some();
        let fits = match range {
            _ if !head.is_success() => false,
            Some(range) if state.ranged => range.first == self.offset && range.last < self.end,
            Some(range) => range.first == 0 && range.total == Some(range.length()),
            None => !state.ranged && head.status() == 200,
        };
        if !fits {
            let got = head.header("content-range").unwrap_or("no valid Content-Range");
            return Err(self.refuse(
                FailureKind::WrongRange,
                format!("asked for a range from {}, got {} with {got}", self.offset, head.status()),
            ));
        }
        if is_first {
            match seen.size.filter(|_| state.ranged) {
                Some(size) => state.assembly.split(size),
                None => state.assembly.keep_whole(seen.size),
            }
            state.object = Some(seen);
            self.fetch.changed.notify_waiters();
        }
        (self.offset, self.end) =
            range.map_or((0, u64::MAX), |range| (range.first, range.last + 1));
        self.accepted = true;
        Ok(Take::Deliver)
    }

    fn body(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        if bytes.len() as u64 > self.end - self.offset {
            return Err(self
                .refuse(FailureKind::WrongRange, "more came than its Content-Range says".into()));
        }
        if let Some(Err(error)) =
            self.fetch.file.as_ref().map(|file| file.write_all_at(bytes, self.offset))
        {
            return Err(
                self.refuse(FailureKind::ClientLimit, format!("cannot write the file: {error}"))
            );
        }
        let mut state = self.fetch.state();
        state.assembly.receive(self.start, self.offset, bytes);
        self.offset += bytes.len() as u64;
        self.fetch.arrived.notify_one();
        if state.told_at.elapsed() >= LOOK_EVERY {
            state.told_at = Instant::now();
            let total = state.object.as_ref().and_then(|object| object.size);
            self.fetch.control.tell(Progress::Transfer { done: state.assembly.arrived, total });
        }
        Ok(())
    }

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        let mut state = self.fetch.state();
        if !state.assembly.is_full() {
            return Poll::Ready(());
        }
        state.waker = Some(cx.waker().clone());
        Poll::Pending
    }
}
