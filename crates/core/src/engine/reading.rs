//! What one reply means: which class each of its bytes is in, and how its hop ends. No I/O.

use super::flight::Flight;
use crate::{
    Failure, FailureKind, Head, Request, Sink, Take, Url,
    http::{Event, Framer, MAX_REDIRECT_BODY},
};

/// How much of an error body is kept, to find the store's code in.
const EXCERPT: usize = 4096;

/// How a hop ended, if it did not fail.
pub(super) enum Verdict {
    Served,
    Redirect(u16, Url),
    Abandoned,
}

pub(super) struct Reading<'a, 'f> {
    framer: Framer,
    meaning: Meaning<'a, 'f>,
    /// Set when the reply cannot be read to its end.
    broken: Option<Failure>,
}

struct Meaning<'a, 'f> {
    request: &'a Request<'a>,
    url: &'a Url,
    sink: &'a mut dyn Sink,
    flight: &'a mut Flight<'f>,
    /// Known once the head is.
    verdict: Option<Result<Verdict, Failure>>,
    deliver: bool,
    /// The length that Content-Range promises.
    promised: Option<u64>,
    excerpt: Option<Vec<u8>>,
    /// The bytes of the upload that a 2xx would confirm.
    unconfirmed: u64,
}

impl<'a, 'f> Reading<'a, 'f> {
    pub(super) fn new(
        request: &'a Request<'a>,
        url: &'a Url,
        sink: &'a mut dyn Sink,
        flight: &'a mut Flight<'f>,
    ) -> Self {
        let (verdict, promised, excerpt) = (None, None, None);
        let meaning = Meaning {
            request,
            url,
            sink,
            flight,
            verdict,
            deliver: false,
            promised,
            excerpt,
            unconfirmed: 0,
        };
        Self { framer: Framer::new(request.method == "HEAD"), meaning, broken: None }
    }

    pub(super) fn flight(&mut self) -> &mut Flight<'f> {
        self.meaning.flight
    }

    /// The sink, if the body goes to it.
    pub(super) fn receiver(&mut self) -> Option<&mut (dyn Sink + 'a)> {
        self.meaning.deliver.then_some(self.meaning.sink)
    }

    pub(super) fn awaits_head(&self) -> bool {
        self.meaning.verdict.is_none()
    }

    /// Notes how many bytes of the upload have not been counted yet.
    pub(super) fn set_unconfirmed(&mut self, bytes: u64) {
        self.meaning.unconfirmed = bytes;
    }

    pub(super) fn is_over(&self) -> bool {
        self.framer.is_done()
            || self.broken.is_some()
            || match self.meaning.verdict {
                Some(Ok(Verdict::Abandoned)) => true,
                // The connection is lost anyway, and some servers never close it.
                Some(Ok(Verdict::Redirect(..))) => self.framer.ends_at_close(),
                _ => false,
            }
    }

    /// Whether the whole reply was read, and whether another may follow it.
    pub(super) fn leaves(&self) -> (bool, bool) {
        let whole = self.broken.is_none() && (self.framer.is_done() || self.framer.ends_at_close());
        (whole, whole && self.framer.is_reusable())
    }

    /// How many bytes are sure to come.
    pub(super) fn coming(&self) -> u64 {
        self.framer.content_ahead()
    }

    /// How many of the next bytes need not be seen.
    pub(super) fn skippable(&self) -> u64 {
        let wanted = self.meaning.excerpt.as_ref().is_some_and(|kept| kept.len() < EXCERPT);
        match self.framer.ends_at_close() {
            _ if self.meaning.deliver || wanted => 0,
            true => u64::MAX,
            false => self.framer.content_ahead(),
        }
    }

    pub(super) fn skip(&mut self, count: u64) {
        self.framer.skip(count);
        self.broken = self.meaning.count(count).err();
    }

    /// Takes what belongs to this reply from `input`, and returns the rest.
    pub(super) fn feed<'i>(&mut self, mut input: &'i [u8]) -> &'i [u8] {
        self.meaning.flight.first_byte.get_or_insert(self.meaning.flight.now);
        while !input.is_empty() && !self.is_over() {
            let in_trailers = self.framer.in_trailers();
            self.broken = match self.framer.step(input) {
                Ok((used, event)) => {
                    input = &input[used..];
                    self.meaning.flight.outcome.trailer_bytes +=
                        if in_trailers { used as u64 } else { 0 };
                    self.meaning.take(used as u64, event).err()
                }
                Err(failure) => Some(failure),
            };
        }
        if self.broken.is_some() {
            self.meaning.flight.count_failed(std::mem::take(&mut input).len() as u64);
        }
        input
    }

    /// Notes that the server closed; `cleanly` unless TLS's closure alert is missing.
    pub(super) fn close(&mut self, cleanly: bool) {
        self.broken = if self.framer.ends_at_close() && !cleanly {
            Some(Failure::new(FailureKind::TruncatedBody, "closed without TLS's closure alert"))
        } else {
            self.framer.close().err()
        };
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.broken.get_or_insert(failure);
    }

    pub(super) fn verdict(self) -> Result<Verdict, Failure> {
        let Meaning { request, url, sink, flight, verdict, promised, excerpt, .. } = self.meaning;
        flight.outcome.answered = self.framer.is_done() && self.broken.is_none();
        let result = match (verdict, self.broken) {
            (Some(Err(mut failure)), _) => {
                let explained =
                    request.dialect.zip(excerpt).and_then(|(dialect, body)| dialect.explain(&body));
                if let Some((code, message)) = explained {
                    (failure.code, failure.detail) =
                        (code, format!("{}: {message}", failure.detail));
                }
                Err(failure)
            }
            (_, Some(failure)) => Err(failure),
            (Some(Ok(Verdict::Served)), None) => match promised {
                Some(promised) if promised != flight.outcome.body_bytes => {
                    let got = flight.outcome.body_bytes;
                    let kind = if got < promised {
                        FailureKind::TruncatedBody
                    } else {
                        FailureKind::WrongRange
                    };
                    Err(Failure::new(kind, format!("{got} bytes came for a range of {promised}")))
                }
                _ => sink.end().map(|()| Verdict::Served),
            },
            (verdict, None) => verdict.unwrap_or(Ok(Verdict::Abandoned)),
        };
        result.map_err(|mut failure| {
            failure.detail = format!("{} {}: {}", request.method, url.path(), failure.detail);
            failure
        })
    }
}

impl Meaning<'_, '_> {
    fn take(&mut self, used: u64, event: Event) -> Result<(), Failure> {
        if let Event::Body(bytes) = event {
            self.count(used)?;
            if let Some(kept) = &mut self.excerpt {
                kept.extend(bytes.iter().take(EXCERPT - kept.len()));
            }
            return if self.deliver { self.sink.body(bytes) } else { Ok(()) };
        }
        self.flight.count_overhead(used);
        if self.verdict.is_none() {
            self.flight.outcome.head_bytes += used;
        }
        match event {
            Event::Head(head) => self.judge(&head),
            _ => Ok(()),
        }
    }

    fn count(&mut self, bytes: u64) -> Result<(), Failure> {
        self.flight.outcome.body_bytes += bytes;
        match self.verdict {
            Some(Ok(Verdict::Redirect(..))) => {
                self.flight.count_overhead(bytes);
                if self.flight.outcome.body_bytes > MAX_REDIRECT_BODY {
                    return Err(Failure::new(
                        FailureKind::RedirectBodyTooLarge,
                        "a redirect body over 64 KiB",
                    ));
                }
            }
            Some(Ok(_)) => self.flight.count_good(bytes),
            _ => self.flight.count_failed(bytes),
        }
        Ok(())
    }

    fn judge(&mut self, head: &Head) -> Result<(), Failure> {
        let status = head.status();
        self.flight.outcome.status = Some(status);
        if let Some(location) = head.redirect().filter(|_| self.request.follow) {
            let to = self
                .url
                .join(location)
                .map_err(|error| Failure::new(FailureKind::BadRedirect, error));
            self.verdict = Some(to.map(|to| Verdict::Redirect(status, to)));
            return Ok(());
        }
        let mut verdict = Ok(Verdict::Served);
        if !head.is_success() {
            let hint = self.request.dialect.and_then(|dialect| dialect.hint(head));
            let hint = hint.map_or_else(String::new, |hint| format!(" ({hint})"));
            verdict =
                Err(Failure::new(FailureKind::Status(status), format!("status {status}{hint}")));
            self.excerpt = self.request.dialect.map(|_| Vec::new());
        } else if let Err(failure) = self.request.check_range(head) {
            self.verdict = Some(Err(failure));
            return Ok(());
        } else {
            self.promised =
                head.content_range().filter(|_| self.request.method == "GET").map(|it| it.length());
            if self.unconfirmed > 0 {
                self.flight.count_good(std::mem::take(&mut self.unconfirmed));
            }
        }
        match self.sink.head(head)? {
            Take::Abandon => verdict = Ok(Verdict::Abandoned),
            take => self.deliver = take == Take::Deliver,
        }
        self.verdict = Some(verdict);
        Ok(())
    }
}
