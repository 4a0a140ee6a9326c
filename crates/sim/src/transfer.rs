//! Sends an object, at the configured speed and with the configured faults.

use std::{io, ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::stream::try_unfold;
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Method, StatusCode,
    body::Frame,
    header::{CONTENT_LENGTH, CONTENT_RANGE, ETAG, RANGE},
};
use tokio::time::{sleep, sleep_until};

use crate::{
    config::Fault,
    message::{Reply, Request, text, with_header},
    objects::{self, Object},
    throttle::Throttle,
    worker::Worker,
};

const LARGEST_PORTION: u64 = 256 * 1024;

/// The reply to a GET or HEAD of `object`.
pub(crate) fn send_object(
    worker: Arc<Worker>,
    request: &Request,
    object: Object,
    fault: Option<Fault>,
) -> Reply {
    let config = &worker.state.config;
    let size = object.size();
    let requested = requested_range(request, size).filter(|_| !config.has(Fault::IgnoreRange));
    let mut reply = match &requested {
        None => text(StatusCode::OK, ""),
        Some(range) if range.is_empty() => {
            let refusal = text(StatusCode::RANGE_NOT_SATISFIABLE, "");
            return with_header(refusal, CONTENT_RANGE, format!("bytes */{size}"));
        }
        Some(range) => {
            let stated = format!("bytes {}-{}/{size}", range.start, range.end - 1);
            with_header(text(StatusCode::PARTIAL_CONTENT, ""), CONTENT_RANGE, stated)
        }
    };
    let range = requested.unwrap_or(0..size);
    let etag = format!("\"{:x}\"", objects::hash((size, object.slice(0, 64))));
    reply = with_header(reply, CONTENT_LENGTH, (range.end - range.start).to_string());
    reply = with_header(reply, ETAG, etag);
    if request.method() == Method::HEAD {
        return reply;
    }

    let cap = config.faults.iter().find_map(|fault| match *fault {
        Fault::ConnectionCap(rate) => Some(Throttle::new(rate, config.catch_up)),
        _ => None,
    });
    let breaks_at = match fault {
        Some(Fault::Truncate(_)) => range.start.midpoint(range.end),
        Some(Fault::Stall(_)) => range.end.min(range.start + 1),
        _ => range.end,
    };
    let transfer = Transfer { worker, object, range, breaks_at, fault, cap };
    reply.map(|_| StreamBody::new(try_unfold(transfer, Transfer::next)).boxed_unsync())
}

/// A body that is being sent.
struct Transfer {
    worker: Arc<Worker>,
    object: Object,
    /// What is left to send.
    range: Range<u64>,
    /// The offset at which a fault cuts the body short, or else its end.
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
