//! Which parts of the object are asked for, here, and passed on. No I/O.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};

/// The first request's range, and the smallest part.
pub(super) const SMALLEST_PART: u64 = 512 * 1024;
const LARGEST_PART: u64 = 64 << 20;
/// A part is about this many bytes for each second that its reply takes to begin.
const BYTES_PER_LATENCY: f64 = 4e9;
/// A part that has taken this many times the usual time, and at least this long, is asked for again.
const STRAGGLING: (u32, Duration) = (3, Duration::from_millis(300));
const MOST_COPIES: u32 = 3;
/// What a single stream holds ahead of the reader.
const STREAM_AHEAD: usize = 4 << 20;

pub(super) struct Part {
    start: u64,
    /// `u64::MAX` while the length is not known.
    pub end: u64,
    /// Everything from `start` up to this has arrived.
    pub received: u64,
    /// A whole, well-framed reply has vouched for it.
    pub done: bool,
    held: BytesMut,
    copies: u32,
    asked_at: Instant,
}

/// What a lane should do.
pub(super) enum Next {
    Fetch(u64),
    /// Ask for a part that another lane is slow with.
    Double(u64),
    Wait,
    Finished,
}

pub(super) struct Assembly {
    /// Those that are not yet passed on, in order. A part is known by its start.
    parts: VecDeque<Part>,
    /// What no part covers yet; `None` until the first reply.
    rest: Option<Range<u64>>,
    largest_part: u64,
    /// The shortest time that a reply has taken to begin.
    latency: Duration,
    lanes: u64,
    /// `None` if the bytes go to a file, and are not held here.
    read_ahead: Option<u64>,
    usual_time: Option<Duration>,
    /// Buffers of parts that were passed on, each with the size of that part.
    spare: VecDeque<(u64, BytesMut)>,
    pub arrived: u64,
}

impl Assembly {
    pub(super) fn new(lanes: usize, read_ahead: Option<u64>) -> Self {
        let (parts, spare) = Default::default();
        Self {
            parts,
            rest: None,
            largest_part: SMALLEST_PART,
            latency: Duration::MAX,
            lanes: lanes as u64,
            read_ahead,
            usual_time: None,
            spare,
            arrived: 0,
        }
    }

    /// The object has `size` bytes, and can be had in ranges.
    pub(super) fn split(&mut self, size: u64) {
        let largest = self.read_ahead.map_or(LARGEST_PART, |ahead| ahead / (2 * self.lanes));
        self.largest_part =
            (size / (4 * self.lanes)).min(largest).clamp(SMALLEST_PART, LARGEST_PART);
        self.first_part_ends(size.min(SMALLEST_PART), size);
    }

    /// The object can only be had as one stream.
    pub(super) fn keep_whole(&mut self, size: Option<u64>) {
        self.first_part_ends(size.unwrap_or(u64::MAX), 0);
    }

    fn first_part_ends(&mut self, end: u64, size: u64) {
        self.parts.iter_mut().for_each(|part| part.end = end);
        self.rest = Some(end..size);
    }

    pub(super) fn next(&mut self, now: Instant) -> Next {
        // Small parts stay in the processor's cache, so they grow only to make up for latency.
        let part_size = ((self.latency.as_secs_f64() * BYTES_PER_LATENCY) as u64)
            .clamp(SMALLEST_PART, self.largest_part);
        let Some(rest) = &mut self.rest else {
            return if self.parts.is_empty() {
                self.add(0..SMALLEST_PART, now)
            } else {
                Next::Wait
            };
        };
        let range = rest.start..rest.end.min(rest.start.saturating_add(part_size));
        let fits = |(ahead, front): (u64, &Part)| range.end - front.start <= ahead;
        if !range.is_empty() && self.read_ahead.zip(self.parts.front()).is_none_or(fits) {
            rest.start = range.end;
            return self.add(range, now);
        }
        let Some(part) = self.parts.iter_mut().find(|part| !part.done) else {
            return if range.is_empty() { Next::Finished } else { Next::Wait };
        };
        let patience = self.usual_time.map(|usual| (usual * STRAGGLING.0).max(STRAGGLING.1));
        if part.copies < MOST_COPIES
            && part.received < part.end
            && patience.is_some_and(|patience| now - part.asked_at > patience)
        {
            (part.copies, part.asked_at) = (part.copies + 1, now);
            return Next::Double(part.start);
        }
        Next::Wait
    }

    fn add(&mut self, Range { start, end }: Range<u64>, now: Instant) -> Next {
        // Fresh memory costs a page fault every 4 KiB.
        // A larger buffer would hold memory that the read-ahead does not count.
        let mut spare = std::iter::from_fn(|| self.spare.pop_front());
        let (_, mut held) = spare.find(|(size, _)| *size == end - start).unwrap_or_default();
        held.reserve(self.read_ahead.map_or(0, |_| (end - start) as usize));
        self.parts.push_back(Part {
            start,
            end,
            received: start,
            done: false,
            held,
            copies: 1,
            asked_at: now,
        });
        Next::Fetch(start)
    }

    /// The part that begins at `start`, unless it is done.
    pub(super) fn open_part(&mut self, start: u64) -> Option<&mut Part> {
        let index = self.parts.binary_search_by_key(&start, |part| part.start).ok()?;
        self.parts.get_mut(index).filter(|part| !part.done)
    }

    /// Takes what is new of `bytes`, which lie at `offset` in the part that begins at `start`.
    pub(super) fn receive(&mut self, start: u64, offset: u64, bytes: &[u8]) {
        let holds = self.read_ahead.is_some();
        let Some(part) = self.open_part(start) else { return };
        let new = part
            .received
            .checked_sub(offset)
            .and_then(|known| bytes.get(known as usize..))
            .unwrap_or_default();
        part.received += new.len() as u64;
        if holds {
            part.held.extend_from_slice(new);
        }
        self.arrived += new.len() as u64;
    }

    pub(super) fn finish(&mut self, start: u64, latency: Duration, now: Instant) {
        self.latency = self.latency.min(latency);
        let Some(part) = self.open_part(start) else { return };
        part.done = true;
        let took = now - part.asked_at;
        self.usual_time = Some(self.usual_time.map_or(took, |usual| (usual * 3 + took) / 4));
        if self.read_ahead.is_none() {
            self.parts.retain(|part| !part.done);
        }
    }

    /// Whether a single stream must wait for the reader. Ranges never do: they are asked for only if they fit.
    pub(super) fn is_full(&self) -> bool {
        self.parts.front().is_some_and(|part| {
            part.end - part.start > self.largest_part && part.held.len() >= STREAM_AHEAD
        })
    }

    /// The next bytes for the reader, if they are here.
    pub(super) fn take(&mut self) -> Option<Bytes> {
        while let Some(part) = self.parts.pop_front_if(|part| part.done && part.held.is_empty()) {
            self.spare.push_back((part.end - part.start, part.held));
        }
        self.parts
            .front_mut()
            .filter(|part| !part.held.is_empty())
            .map(|part| part.held.split().freeze())
    }
}
