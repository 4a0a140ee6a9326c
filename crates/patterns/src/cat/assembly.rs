//! Tracks which parts of the object have been asked for, have arrived, and have gone to the reader.
//! It does no I/O.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};

/// The end of a part whose length is not known.
pub(super) const UNKNOWN_END: u64 = u64::MAX;
/// The first request's range, and the smallest part.
const SMALLEST_PART: u64 = 512 * 1024;
const LARGEST_PART: u64 = 64 << 20;
/// A part is about this many bytes for each second that its reply takes to begin.
const BYTES_PER_LATENCY: f64 = 4e9;
/// A part is asked for again once it has taken this many times the usual time, and `MIN_SLOW_TIME`.
const SLOW_FACTOR: u32 = 3;
const MIN_SLOW_TIME: Duration = Duration::from_millis(300);
/// How many requests for one part may be under way.
const MAX_COPIES: u32 = 3;
/// What a single stream holds ahead of the reader.
const STREAM_AHEAD: usize = 4 << 20;
/// A reader that has taken nothing for this long has paused, and may come back for a burst.
const READER_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Part {
    start: u64,
    /// [`UNKNOWN_END`] while the length is not known.
    pub end: u64,
    /// Everything from `start` up to this has arrived.
    pub received: u64,
    /// All of it has arrived, in a reply that can be trusted.
    pub done: bool,
    /// What has arrived and has not gone to the reader yet.
    held: BytesMut,
    copies: u32,
    asked_at: Instant,
}

/// What a lane should do next. A part is identified by its start.
pub(super) enum Task {
    Fetch(u64),
    /// Ask for a part that another lane is slow with.
    Duplicate(u64),
    Wait,
    Finished,
}

pub(super) struct Assembly {
    /// The parts that have not gone to the reader yet, in order.
    parts: VecDeque<Part>,
    /// What no part covers yet; `None` until the first reply.
    unassigned: Option<Range<u64>>,
    largest_part: u64,
    /// The shortest time that a reply has taken to begin.
    latency: Duration,
    lanes: u64,
    /// `None` if the bytes go to a file, and are not held here.
    read_ahead: Option<u64>,
    /// A moving average of the time that a part takes.
    usual_time: Option<Duration>,
    /// Buffers of parts that were passed on, each with the size of that part.
    spare: VecDeque<(u64, BytesMut)>,
    /// When the reader last came for bytes.
    taken_at: Option<Instant>,
    pub arrived_bytes: u64,
}

impl Assembly {
    pub(super) fn new(lanes: usize, read_ahead: Option<u64>) -> Self {
        Self {
            parts: VecDeque::new(),
            unassigned: None,
            largest_part: SMALLEST_PART,
            latency: Duration::MAX,
            lanes: lanes as u64,
            read_ahead,
            usual_time: None,
            spare: VecDeque::new(),
            taken_at: None,
            arrived_bytes: 0,
        }
    }

    /// The object has `size` bytes, and can be had in ranges.
    pub(super) fn split(&mut self, size: u64) {
        let largest = self.read_ahead.map_or(LARGEST_PART, |ahead| ahead / (2 * self.lanes));
        self.largest_part =
            (size / (4 * self.lanes)).min(largest).clamp(SMALLEST_PART, LARGEST_PART);
        self.end_first_part_at(size.min(SMALLEST_PART), size);
    }

    /// The object can only be had as one stream.
    pub(super) fn keep_whole(&mut self, size: Option<u64>) {
        self.end_first_part_at(size.unwrap_or(UNKNOWN_END), 0);
    }

    fn end_first_part_at(&mut self, end: u64, size: u64) {
        if let Some(first) = self.parts.front_mut() {
            first.end = end;
        }
        self.unassigned = Some(end..size);
    }

    pub(super) fn next_task(&mut self, now: Instant) -> Task {
        let Some(unassigned) = self.unassigned.clone() else {
            // Only the first part can be asked for until its reply has given the object's size.
            if self.parts.is_empty() {
                return self.add_part(0..SMALLEST_PART, now);
            }
            return Task::Wait;
        };
        let end = unassigned.end.min(unassigned.start.saturating_add(self.part_size()));
        let next_part = unassigned.start..end;
        if !next_part.is_empty() && self.is_within_read_ahead(end) && !self.reader_has_enough(now) {
            self.unassigned = Some(end..unassigned.end);
            return self.add_part(next_part, now);
        }

        let Some(oldest) = self.parts.iter_mut().find(|part| !part.done) else {
            return if next_part.is_empty() { Task::Finished } else { Task::Wait };
        };
        let patience = self.usual_time.map(|usual| (usual * SLOW_FACTOR).max(MIN_SLOW_TIME));
        let is_slow = patience.is_some_and(|patience| now - oldest.asked_at > patience);
        if is_slow && oldest.copies < MAX_COPIES && oldest.received < oldest.end {
            oldest.copies += 1;
            oldest.asked_at = now;
            return Task::Duplicate(oldest.start);
        }
        Task::Wait
    }

    /// Small parts stay in the processor's cache, so they grow only to make up for latency.
    fn part_size(&self) -> u64 {
        let size = (self.latency.as_secs_f64() * BYTES_PER_LATENCY) as u64;
        size.clamp(SMALLEST_PART, self.largest_part)
    }

    fn is_within_read_ahead(&self, end: u64) -> bool {
        match (self.read_ahead, self.parts.front()) {
            (Some(read_ahead), Some(oldest)) => end - oldest.start <= read_ahead,
            _ => true,
        }
    }

    /// Whether a reader that is at work has a part waiting for each lane. To run further ahead
    /// would not speed it up, and would push its next bytes out of the processor's cache.
    fn reader_has_enough(&self, now: Instant) -> bool {
        let whole_parts = self.parts.iter().take_while(|part| part.done);
        self.taken_at.is_some_and(|taken_at| now - taken_at < READER_PAUSE)
            && whole_parts.filter(|part| !part.held.is_empty()).count() as u64 >= self.lanes
    }

    fn add_part(&mut self, Range { start, end }: Range<u64>, now: Instant) -> Task {
        // Buffers are reused because fresh memory costs a page fault every 4 KiB. Only one of the
        // same size will do, as a larger one would hold memory that the read-ahead does not count.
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
        Task::Fetch(start)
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
        self.arrived_bytes += new.len() as u64;
    }

    /// Whether the reader could take bytes now, unless it is still busy with an earlier part.
    pub(super) fn has_next_bytes(&self) -> bool {
        self.parts.front().is_some_and(|part| !part.held.is_empty())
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

    /// Whether a single stream must wait for the reader. Ranges never have to, because they are
    /// asked for only if they fit.
    pub(super) fn is_full(&self) -> bool {
        self.parts.front().is_some_and(|part| {
            part.end - part.start > self.largest_part && part.held.len() >= STREAM_AHEAD
        })
    }

    /// The next bytes for the reader, if they are here.
    pub(super) fn take(&mut self, now: Instant) -> Option<Bytes> {
        self.taken_at = Some(now);
        while let Some(part) = self.parts.pop_front_if(|part| part.done && part.held.is_empty()) {
            self.spare.push_back((part.end - part.start, part.held));
        }
        self.parts
            .front_mut()
            .filter(|part| !part.held.is_empty())
            .map(|part| part.held.split().freeze())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fetches one part after another until the assembly says to wait, and counts them.
    fn fetch_until_told_to_wait(assembly: &mut Assembly, now: Instant) -> usize {
        let mut parts = 0;
        while let Task::Fetch(start) = assembly.next_task(now) {
            if start == 0 {
                assembly.split(1 << 30);
            }
            assembly.receive(start, start, &vec![0; SMALLEST_PART as usize]);
            assembly.finish(start, Duration::ZERO, now);
            parts += 1;
        }
        parts
    }

    #[test]
    fn the_whole_read_ahead_is_used_only_when_the_reader_pauses() {
        let now = Instant::now();
        let mut assembly = Assembly::new(4, Some(20 * SMALLEST_PART));
        assert_eq!(assembly.take(now), None);
        assert_eq!(fetch_until_told_to_wait(&mut assembly, now), 4);
        assert!(assembly.take(now).is_some());
        assert_eq!(fetch_until_told_to_wait(&mut assembly, now), 1);
        assert_eq!(fetch_until_told_to_wait(&mut assembly, now + READER_PAUSE), 15);
    }
}
