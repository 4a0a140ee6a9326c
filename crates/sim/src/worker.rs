//! One worker: who owns a key, and how an object is sent, faults included.

use std::{
    collections::HashSet,
    io,
    net::SocketAddr,
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, StatusCode,
    body::{Frame, Incoming},
    header::{CONTENT_LENGTH, CONTENT_RANGE, ETAG, HeaderName, LOCATION, RANGE},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    sync::Mutex,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    BUCKET, Config, Fault, Ledger,
    ledger::Counted,
    objects::{self, Object, Stored},
    throttle::Throttle,
};

pub(crate) type Request = hyper::Request<Incoming>;
pub(crate) type Reply = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

const LARGEST_PORTION: u64 = 256 * 1024;

pub(crate) struct State {
    pub config: Config,
    pub addresses: Vec<SocketAddr>,
    pub ledger: Arc<Ledger>,
    pub stored: Mutex<Stored>,
    pub ais: Mutex<crate::ais::Metadata>,
    answered: AtomicU64,
    warm: Mutex<HashSet<String>>,
    first_request: OnceLock<Instant>,
}

impl State {
    pub(crate) fn new(config: Config, addresses: Vec<SocketAddr>) -> Self {
        let (ledger, stored, ais, answered, warm, first_request) = Default::default();
        Self { config, addresses, ledger, stored, ais, answered, warm, first_request }
    }

    pub(crate) fn owner(&self, key: &str) -> usize {
        let (number, workers) = (
            objects::index(key).unwrap_or_else(|| objects::hash(key)),
            self.addresses.len() as u64,
        );
        (match self.config.has(Fault::Skew) && workers > 1 {
            true if number.is_multiple_of(2) => 0,
            true => 1 + number / 2 % (workers - 1),
            false => number % workers,
        }) as usize
    }

    /// The owner in AIStore's dialect, where the first worker has no keys if there are others.
    pub(crate) fn target(&self, key: &str) -> usize {
        let number = objects::index(key).unwrap_or_else(|| objects::hash(key));
        number.checked_rem(self.addresses.len() as u64 - 1).map_or(0, |place| place as usize + 1)
    }

    pub(crate) fn generated(&self, bucket: &str, key: &str) -> Option<Object> {
        objects::index(key).filter(|&index| bucket == BUCKET && index < self.config.keys)?;
        let scale =
            if self.config.has(Fault::LargeObjects(self.owner(key) as u16)) { 8 } else { 1 };
        Some(Object::generated(key, self.config.size * scale))
    }

    pub(crate) async fn object(&self, bucket: &str, key: &str) -> Option<Object> {
        let stored = self.stored.lock().await.objects.get(&(bucket.into(), key.into())).cloned();
        stored.map(Object::Stored).or_else(|| self.generated(bucket, key))
    }
}

pub(crate) struct Worker {
    pub state: Arc<State>,
    pub index: usize,
    throttle: Option<Throttle>,
}

impl Worker {
    pub(crate) fn new(state: Arc<State>, index: usize) -> Arc<Self> {
        let slowed = state.config.faults.iter().find_map(|fault| match *fault {
            Fault::SlowWorker(worker, rate) if usize::from(worker) == index => Some(rate),
            _ => None,
        });
        Arc::new(Self {
            throttle: slowed.or(state.config.bytes_per_s).map(Throttle::new),
            state,
            index,
        })
    }

    pub(crate) async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            while connections.try_join_next().is_some() {}
            let _ = socket.set_nodelay(true);
            self.state.ledger.connections.fetch_add(1, Relaxed);
            let worker = self.clone();
            let service = service_fn(move |request| {
                let worker = worker.clone();
                async move { Ok::<_, io::Error>(worker.answer(request).await) }
            });
            let socket = TokioIo::new(Counted(socket, self.state.ledger.clone()));
            let keep_alive = !self.state.config.has(Fault::NoKeepAlive);
            connections.spawn(
                http1::Builder::new().keep_alive(keep_alive).serve_connection(socket, service),
            );
        }
    }

    async fn answer(self: Arc<Self>, request: Request) -> Reply {
        self.state.ledger.requests.fetch_add(1, Relaxed);
        self.state.first_request.get_or_init(Instant::now);
        match request.uri().path().starts_with("/v1/") {
            true => crate::ais::answer(self, request).await,
            false => crate::s3::answer(self, request).await,
        }
    }

    /// A redirect to the owner of `key`, unless that is this worker.
    pub(crate) async fn redirect(&self, request: &Request, key: &str) -> Option<Reply> {
        let config = &self.state.config;
        let owner = match config.has(Fault::RedirectLoop) {
            true => (self.index + 1) % self.state.addresses.len(),
            false => Some(self.state.owner(key))
                .filter(|&owner| owner != self.index && !config.has(Fault::Proxy))?,
        };
        for fault in &config.faults {
            if let Fault::SlowRedirect(wait) = fault {
                sleep(*wait).await;
            }
        }
        let location = format!("http://{}{}", self.state.addresses[owner], request.uri());
        Some(with_header(text(StatusCode::TEMPORARY_REDIRECT, ""), LOCATION, location))
    }

    /// Waits as long as this request takes, and says which counted fault strikes it.
    pub(crate) async fn begin(&self, key: &str) -> Option<Fault> {
        let (config, number) = (&self.state.config, self.state.answered.fetch_add(1, Relaxed) + 1);
        let mut wait = config.latency;
        for fault in &config.faults {
            if let Fault::Cold(extra) = fault
                && self.state.warm.lock().await.insert(key.into())
            {
                wait += *extra;
            }
        }
        if !wait.is_zero() {
            sleep(wait).await;
        }
        use Fault::*;
        config.faults.iter().copied().find(|fault| {
            matches!(*fault, Truncate(n) | NotFound(n) | SlowDown(n) | Stall(n) | Corrupt(n) if number.is_multiple_of(n))
        })
    }

    /// The reply to a GET or HEAD of `object`.
    pub(crate) fn send(
        self: Arc<Self>,
        request: &Request,
        object: Object,
        fault: Option<Fault>,
    ) -> Reply {
        let size = object.size();
        let asked =
            requested_range(request, size).filter(|_| !self.state.config.has(Fault::IgnoreRange));
        let (mut reply, range) = match asked {
            None => (text(StatusCode::OK, ""), 0..size),
            Some(range) if range.is_empty() => {
                return with_header(
                    text(StatusCode::RANGE_NOT_SATISFIABLE, ""),
                    CONTENT_RANGE,
                    format!("bytes */{size}"),
                );
            }
            Some(range) => {
                let stated = format!("bytes {}-{}/{size}", range.start, range.end - 1);
                (with_header(text(StatusCode::PARTIAL_CONTENT, ""), CONTENT_RANGE, stated), range)
            }
        };
        reply = with_header(reply, CONTENT_LENGTH, (range.end - range.start).to_string());
        reply = with_header(
            reply,
            ETAG,
            format!("\"{:x}\"", objects::hash((size, object.slice(0, 64)))),
        );
        if request.method() == Method::HEAD {
            return reply;
        }
        let cap = self.state.config.faults.iter().find_map(|fault| match *fault {
            Fault::ConnectionCap(rate) => Some(Throttle::new(rate)),
            _ => None,
        });
        let breaks_at = match fault {
            Some(Fault::Truncate(_)) => range.start.midpoint(range.end),
            Some(Fault::Stall(_)) => range.end.min(range.start + 1),
            _ => range.end,
        };
        let transfer = Transfer { worker: self, object, range, breaks_at, fault, cap };
        reply.map(|_| {
            StreamBody::new(futures_util::stream::try_unfold(transfer, Transfer::next))
                .boxed_unsync()
        })
    }
}

struct Transfer {
    worker: Arc<Worker>,
    object: Object,
    range: Range<u64>,
    breaks_at: u64,
    fault: Option<Fault>,
    cap: Option<Throttle>,
}

impl Transfer {
    async fn next(mut self) -> io::Result<Option<(Frame<Bytes>, Self)>> {
        if self.range.is_empty() {
            return Ok(None);
        }
        if self.range.start == self.breaks_at {
            // hyper sends what it holds only while the body is pending.
            let stalls = matches!(self.fault, Some(Fault::Stall(_)));
            sleep(Duration::from_millis(if stalls { 3_600_000 } else { 20 })).await;
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        let throttles = [&self.cap, &self.worker.throttle].into_iter().flatten();
        let portion = throttles.clone().map(Throttle::portion).fold(LARGEST_PORTION, u64::min);
        let mut piece =
            self.object.slice(self.range.start, portion.min(self.breaks_at - self.range.start));
        self.range.start += piece.len() as u64;
        if self.range.is_empty() && matches!(self.fault, Some(Fault::Corrupt(_))) {
            piece = piece.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == 0)).collect();
        }
        for throttle in throttles {
            throttle.admit(piece.len()).await;
        }
        for fault in &self.worker.state.config.faults {
            if let (&Fault::Pause(at, length), Some(&first)) =
                (fault, self.worker.state.first_request.get())
                && (at..at + length).contains(&first.elapsed())
            {
                sleep_until(first + at + length).await;
            }
        }
        Ok(Some((Frame::data(piece), self)))
    }
}

fn requested_range(request: &Request, size: u64) -> Option<Range<u64>> {
    let (first, last) =
        request.headers().get(RANGE)?.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')?;
    let end = if last.is_empty() { size } else { last.parse::<u64>().ok()?.saturating_add(1) };
    Some(first.parse().ok()?..end.min(size))
}

pub(crate) fn text(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply =
        Reply::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply
}

pub(crate) fn with_header(mut reply: Reply, name: HeaderName, value: String) -> Reply {
    reply.headers_mut().extend(value.try_into().ok().map(|value| (name, value)));
    reply
}
