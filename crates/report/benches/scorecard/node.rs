//! A simulated node: when it finishes the work that it is given.

use objload_core::report::Period;

use crate::draw::Limit;

/// While it has tokens, a link is this many times as fast as it can keep up.
const BURST_SPEED: f64 = 10.0;

pub struct Node {
    limit: Limit,
    /// In a queue, when the node will be free. These times are on the node's own clock.
    free_at: f64,
    /// On a shared link, each request's number and the work that it has left at `updated_at`.
    sharing: Vec<(usize, f64)>,
    updated_at: f64,
    /// The seconds of work that the link can save up, and those that it had at `updated_at`.
    bucket_s: f64,
    tokens_s: f64,
    /// A time for which the node's own clock stands still.
    pub freeze: Option<Period>,
}

/// What a request costs, in seconds, at a node that has nothing else to do.
#[derive(Clone, Copy)]
pub struct Work {
    pub wait_s: f64,
    pub transfer_s: f64,
}

impl Node {
    pub fn new(limit: Limit, bucket_s: f64, freeze: Option<Period>) -> Self {
        let sharing = Vec::new();
        Self { limit, free_at: 0.0, sharing, updated_at: 0.0, bucket_s, tokens_s: bucket_s, freeze }
    }

    /// Takes a request at `now`. Returns the time of its first byte, and that of its last unless
    /// it shares the link, in which case [`Self::share`] must be called at the first.
    pub fn accept(&mut self, now: f64, work: Work) -> (f64, Option<f64>) {
        let mut start = self.own_time(now);
        if self.limit == Limit::Queue {
            start = start.max(self.free_at);
        }
        self.free_at = start + work.wait_s + work.transfer_s;
        let end = (self.limit != Limit::Bandwidth).then(|| self.world_time(self.free_at));
        (self.world_time(start + work.wait_s), end)
    }

    pub fn share(&mut self, now: f64, request: usize, transfer_s: f64) {
        self.advance(now);
        self.sharing.push((request, transfer_s));
    }

    /// The request that will leave the shared link first, and when, if no other joins it.
    pub fn next_to_finish(&self) -> Option<(usize, f64)> {
        let &(request, left) = self.sharing.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let work_s = left.max(0.0) * self.sharing.len() as f64;
        let time_s = (work_s - self.tokens_s).max(work_s / BURST_SPEED);
        Some((request, self.world_time(self.updated_at + time_s)))
    }

    pub fn finish(&mut self, now: f64, request: usize) {
        self.advance(now);
        self.sharing.retain(|(number, _)| *number != request);
    }

    fn advance(&mut self, now: f64) {
        let now = self.own_time(now);
        let passed_s = now - self.updated_at;
        let speed = if self.sharing.is_empty() { 0.0 } else { BURST_SPEED };
        let work_s = (self.tokens_s + passed_s).min(speed * passed_s);
        let each = work_s / self.sharing.len() as f64;
        for (_, left) in &mut self.sharing {
            *left -= each;
        }
        self.tokens_s = (self.tokens_s + passed_s - work_s).min(self.bucket_s);
        self.updated_at = now;
    }

    fn own_time(&self, world: f64) -> f64 {
        self.freeze.map_or(world, |it| world - (world - it.start_s).clamp(0.0, it.length_s))
    }

    fn world_time(&self, own: f64) -> f64 {
        self.freeze.filter(|it| own > it.start_s).map_or(own, |it| own + it.length_s)
    }
}
