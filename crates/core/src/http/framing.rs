//! Finds the head, the body and the end of one reply in a stream of bytes. The caller may skip
//! the bytes of a body, and only say how many there were.

use super::head::{BodyEnd, Head, malformed};
use crate::{Failure, FailureKind};

/// The limit on a head with its interim replies, and on the trailers.
const MAX_HEAD: usize = 64 * 1024;
const MAX_CHUNK_LINE: usize = 4096;

/// What [`Framer::step`] found in the bytes that it took.
#[derive(Debug)]
pub enum Event<'a> {
    /// The end of the final head.
    Head(Head<'a>),
    /// Content.
    Body(&'a [u8]),
    /// Part of a head, an interim reply, chunk framing or trailers.
    Framing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Head,
    Length(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    Done,
}

/// The framing of one reply.
#[derive(Debug)]
pub struct Framer {
    state: State,
    answers_head: bool,
    reusable: bool,
    /// A head or line that came in pieces.
    partial: Vec<u8>,
    /// A head that came in pieces moves here when it is complete, so that the event can borrow it.
    whole_head: Vec<u8>,
    /// What is left of [`MAX_HEAD`].
    bytes_allowed: usize,
}

impl Framer {
    /// Makes a framer for the reply to one request. `answers_head` says that its method was HEAD.
    pub fn new(answers_head: bool) -> Self {
        Self {
            state: State::Head,
            answers_head,
            reusable: false,
            partial: Vec::new(),
            whole_head: Vec::new(),
            bytes_allowed: MAX_HEAD,
        }
    }

    /// Whether the reply is whole.
    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    /// Whether the connection can carry another reply after this one.
    pub fn is_reusable(&self) -> bool {
        self.reusable
    }

    /// Whether only the close of the connection can end the body.
    pub fn ends_at_close(&self) -> bool {
        self.state == State::UntilClose
    }

    /// Whether the next bytes follow the last chunk.
    pub fn in_trailers(&self) -> bool {
        self.state == State::Trailers
    }

    /// How many of the next bytes are sure to come, and to be content.
    pub fn content_ahead(&self) -> u64 {
        match self.state {
            State::Length(left) | State::Chunk(left) => left,
            _ => 0,
        }
    }

    /// What is left of a body whose length the head stated, or else 0.
    pub(crate) fn length_left(&self) -> u64 {
        if let State::Length(left) = self.state { left } else { 0 }
    }

    /// Records that `count` bytes of content were read elsewhere. Unless the body ends at the
    /// close, `count` must not exceed [`content_ahead`](Self::content_ahead).
    pub fn skip(&mut self, count: u64) {
        self.state = match self.state {
            State::Length(left) if count < left => State::Length(left - count),
            State::Length(_) => State::Done,
            State::Chunk(left) if count < left => State::Chunk(left - count),
            State::Chunk(_) => State::ChunkEnd,
            other => other,
        };
    }

    /// Notes that the server closed the connection.
    pub fn close(&mut self) -> Result<(), Failure> {
        let short = |detail: &str| Err(Failure::new(FailureKind::TruncatedBody, detail));
        match self.state {
            State::UntilClose | State::Done => {
                self.state = State::Done;
                Ok(())
            }
            State::Head => Err(Failure::new(
                FailureKind::ConnectionClosed,
                "the connection closed before a reply",
            )),
            State::Length(left) => {
                short(&format!("the connection closed with {left} bytes of the body missing"))
            }
            _ => short("the connection closed before the last chunk"),
        }
    }

    /// Takes some bytes from the start of `input`, and says how many and what they were.
    pub fn step<'a>(&'a mut self, input: &'a [u8]) -> Result<(usize, Event<'a>), Failure> {
        match self.state {
            State::Head => self.head(input),
            State::UntilClose => Ok((input.len(), Event::Body(input))),
            State::Length(left) | State::Chunk(left) => {
                let count = left.min(input.len() as u64);
                self.skip(count);
                Ok((count as usize, Event::Body(&input[..count as usize])))
            }
            State::Done => Ok((0, Event::Framing)),
            State::ChunkSize | State::ChunkEnd | State::Trailers => {
                Ok((self.line(input)?, Event::Framing))
            }
        }
    }

    fn head<'a>(&'a mut self, input: &'a [u8]) -> Result<(usize, Event<'a>), Failure> {
        let held = self.partial.len();
        let input = &input[..input.len().min(self.bytes_allowed - held)];
        if input.is_empty() {
            return Err(Failure::new(FailureKind::HeadTooLarge, "the reply's head is over 64 KiB"));
        }
        if held > 0 {
            self.partial.extend_from_slice(input);
            return self.head_from_partial(held, input);
        }
        match Head::parse(input)? {
            Some(head) if is_interim(&head)? => {
                self.bytes_allowed -= head.raw().len();
                Ok((head.raw().len(), Event::Framing))
            }
            Some(head) => {
                (self.state, self.reusable) = state_after(&head, self.answers_head)?;
                Ok((head.raw().len(), Event::Head(head)))
            }
            None => {
                self.partial.extend_from_slice(input);
                Ok((input.len(), Event::Framing))
            }
        }
    }

    fn head_from_partial(
        &mut self,
        held: usize,
        input: &[u8],
    ) -> Result<(usize, Event<'_>), Failure> {
        // Only a new line can end the head, so a head that arrives byte by byte is not parsed each time.
        let head = if input.contains(&b'\n') { Head::parse(&self.partial)? } else { None };
        let Some(head) = head else { return Ok((input.len(), Event::Framing)) };
        let length = head.raw().len();
        if is_interim(&head)? {
            self.bytes_allowed -= length;
            self.partial.clear();
            return Ok((length - held, Event::Framing));
        }
        (self.state, self.reusable) = state_after(&head, self.answers_head)?;
        self.whole_head = std::mem::take(&mut self.partial);
        Ok((length - held, Head::parse(&self.whole_head)?.map_or(Event::Framing, Event::Head)))
    }

    fn line(&mut self, input: &[u8]) -> Result<usize, Failure> {
        let end = input.iter().position(|&b| b == b'\n');
        let used = end.map_or(input.len(), |end| end + 1);
        let limit = if self.state == State::Trailers { self.bytes_allowed } else { MAX_CHUNK_LINE };
        if self.partial.len() + used > limit {
            return Err(malformed(
                "a chunk's size line is over 4 KiB, or the trailers are over 64 KiB",
            ));
        }
        self.partial.extend_from_slice(&input[..used]);
        if end.is_none() {
            return Ok(used);
        }
        let blank = self.partial == b"\r\n";
        self.state = match self.state {
            State::ChunkSize => match chunk_size(&self.partial)? {
                0 => State::Trailers,
                size => State::Chunk(size),
            },
            State::ChunkEnd if blank => State::ChunkSize,
            State::ChunkEnd => return Err(malformed("a chunk is longer than its stated size")),
            _ if blank => State::Done,
            _ => {
                self.bytes_allowed -= self.partial.len();
                State::Trailers
            }
        };
        self.partial.clear();
        Ok(used)
    }
}

fn is_interim(head: &Head) -> Result<bool, Failure> {
    match head.status() {
        0..=99 | 101 => {
            Err(malformed(format!("the reply has the unexpected status {}", head.status())))
        }
        status => Ok(status < 200),
    }
}

/// The state that follows a final head, and whether the connection can be used again.
fn state_after(head: &Head, answers_head: bool) -> Result<(State, bool), Failure> {
    Ok(match head.body_end(answers_head)? {
        BodyEnd::Length(0) => (State::Done, head.keep_alive()),
        BodyEnd::Length(length) => (State::Length(length), head.keep_alive()),
        BodyEnd::Chunked => (State::ChunkSize, head.keep_alive()),
        BodyEnd::Close => (State::UntilClose, false),
    })
}

fn chunk_size(line: &[u8]) -> Result<u64, Failure> {
    // httparse would read a line without digits as the last chunk.
    match httparse::parse_chunk_size(line) {
        Ok(httparse::Status::Complete((_, size))) if line[0].is_ascii_hexdigit() => Ok(size),
        _ => Err(malformed("a chunk's size is not valid")),
    }
}
