//! One load thread's counts.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use crate::{
    Failure, Live, Report,
    report::{
        Epoch, Node, Series, Stats,
        series::{Grid, TICK, ticks_per_interval},
        stats::Merge,
    },
};

/// A server chooses its error codes; past this many they are counted by status alone.
const MAX_ERROR_KINDS: usize = 64;
const MAX_EPOCH_ROW: u64 = 100;

/// The counts for one operation on one node.
pub(super) struct Account {
    node: usize,
    operation: String,
    pub stats: Stats,
    pub live: Live,
}

struct NodeTally {
    name: Arc<str>,
    accounts: Vec<usize>,
    series: Series,
    under_way: u64,
    /// Since when there have been requests under way, and for how long there were before.
    active: (Instant, Duration),
}

pub(super) struct Tally {
    pub accounts: Vec<Account>,
    nodes: Vec<NodeTally>,
    node_numbers: HashMap<Arc<str>, usize>,
    epochs: BTreeMap<u64, Epoch>,
    /// What is not kept by node.
    pub report: Report,
    /// When the window opened; `None` during the warm-up.
    pub opened: Option<Instant>,
    pub last_end: Instant,
    pub open_connections: u64,
    pub sources: Vec<IpAddr>,
    tick: u64,
    ticks_per_interval: u64,
}

/// The bytes that one request has put on the timeline, kept so that they can be taken back.
#[derive(Default)]
pub(super) struct Credit {
    /// Bytes within the window.
    pub counted: u64,
    /// The same with those of the warm-up.
    told: u64,
    /// A tick in each earlier interval, with the bytes of that interval.
    earlier: Vec<(u64, u64)>,
    latest: (u64, u64),
}

impl Tally {
    pub(super) fn new() -> Self {
        Self {
            accounts: Vec::new(),
            nodes: Vec::new(),
            node_numbers: HashMap::default(),
            epochs: BTreeMap::new(),
            report: Report::default(),
            opened: None,
            last_end: Instant::now(),
            open_connections: 0,
            sources: Vec::new(),
            tick: 0,
            ticks_per_interval: 1,
        }
    }

    /// Forgets the warm-up.
    pub(super) fn open_window(&mut self, now: Instant) {
        self.accounts.iter_mut().for_each(|account| account.stats = Stats::default());
        for node in &mut self.nodes {
            (node.series, node.active) = (Series::zeros(1), (now, Duration::ZERO));
        }
        (self.opened, self.report, self.epochs) = (Some(now), Report::default(), BTreeMap::new());
    }

    /// Moves on to a later tick of the window.
    pub(super) fn advance(&mut self, tick: u64) {
        let (before, now) = (self.ticks_per_interval, ticks_per_interval(tick));
        (self.tick, self.ticks_per_interval) = (tick, now);
        let len = self.slot(tick) + 1;
        for NodeTally { series, .. } in &mut self.nodes {
            if now == before {
                series.grow(len);
            } else {
                let fine = std::mem::replace(series, Series::zeros(len));
                series.add(&fine, |index| index / (now / before) as usize);
            }
        }
    }

    fn slot(&self, tick: u64) -> usize {
        (tick >> self.ticks_per_interval.trailing_zeros()) as usize
    }

    pub(super) fn node(&mut self, name: Arc<str>) -> usize {
        let len = self.slot(self.tick) + 1;
        *self.node_numbers.entry(name.clone()).or_insert_with(|| {
            let (series, active) = (Series::zeros(len), (self.last_end, Duration::ZERO));
            self.nodes.push(NodeTally { name, accounts: Vec::new(), series, under_way: 0, active });
            self.nodes.len() - 1
        })
    }

    pub(super) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn node_name(&self, account: usize) -> &Arc<str> {
        &self.nodes[self.accounts[account].node].name
    }

    pub(super) fn account(&mut self, node: usize, operation: &str) -> usize {
        let known = &mut self.nodes[node].accounts;
        known.iter().copied().find(|&id| self.accounts[id].operation == operation).unwrap_or_else(
            || {
                let (stats, live) = Default::default();
                known.push(self.accounts.len());
                self.accounts.push(Account { node, operation: operation.into(), stats, live });
                self.accounts.len() - 1
            },
        )
    }

    /// Notes that a hop to the node of `account` begins.
    pub(super) fn enter(&mut self, account: usize, now: Instant) {
        let account = &mut self.accounts[account];
        let node = &mut self.nodes[account.node];
        account.live.pending += 1;
        node.under_way += 1;
        if node.under_way == 1 {
            node.active.0 = now;
        }
    }

    /// Notes that it has ended.
    pub(super) fn leave(&mut self, account: usize, now: Instant) {
        let account = &mut self.accounts[account];
        let node = &mut self.nodes[account.node];
        account.live.pending -= 1;
        node.under_way -= 1;
        if node.under_way == 0 {
            node.active.1 += now - node.active.0;
        }
    }

    /// Counts body bytes now, before it is known how their request will end.
    pub(super) fn credit(&mut self, account: usize, credit: &mut Credit, bytes: u64) {
        let (slot, credit_slot) = (self.slot(self.tick), self.slot(credit.latest.0));
        let account = &mut self.accounts[account];
        account.live.bytes += bytes;
        credit.told += bytes;
        if self.opened.is_none() {
            return;
        }
        self.nodes[account.node].series.bytes[slot] += bytes;
        if credit_slot != slot && credit.latest.1 > 0 {
            credit.earlier.push(std::mem::take(&mut credit.latest));
        }
        credit.latest = (self.tick, credit.latest.1 + bytes);
        credit.counted += bytes;
    }

    /// Takes back all of `credit`, and returns how much of it was within the window.
    pub(super) fn withdraw(&mut self, account: usize, credit: &mut Credit) -> u64 {
        let Credit { counted, told, earlier, latest } = std::mem::take(credit);
        self.accounts[account].live.bytes_withdrawn += told;
        for (tick, bytes) in earlier.into_iter().chain([latest]) {
            let slot = self.slot(tick);
            self.nodes[self.accounts[account].node].series.bytes[slot] -= bytes;
        }
        counted
    }

    pub(super) fn succeed(&mut self, account: usize, latency: Duration) {
        let (slot, account) = (self.slot(self.tick), &mut self.accounts[account]);
        account.live.succeed(latency);
        self.nodes[account.node].series.ok[slot] += 1;
    }

    pub(super) fn fail(&mut self, account: usize, failure: &Failure) {
        let (slot, account) = (self.slot(self.tick), &mut self.accounts[account]);
        account.live.failed += 1;
        self.nodes[account.node].series.failed[slot] += 1;
        let examples = &mut self.report.error_examples;
        let mut name = failure.name();
        if examples.len() >= MAX_ERROR_KINDS && !examples.contains_key(&*name) {
            name = failure.kind.name();
        }
        examples.entry(name.to_string()).or_insert_with(|| failure.detail.clone());
        *account.stats.errors.entry(name.into_owned()).or_default() += 1;
    }

    /// The row of an epoch, widened to hold a request from `start` to `end`.
    pub(super) fn epoch(&mut self, epoch: u64, start: Instant, end: Instant) -> Option<&mut Stats> {
        let opened = self.opened?;
        let [start_s, end_s] =
            [start, end].map(|time| time.saturating_duration_since(opened).as_secs_f64());
        let epoch = epoch.min(MAX_EPOCH_ROW) + 1;
        let row = self.epochs.entry(epoch).or_insert_with(|| Epoch {
            epoch,
            start_s,
            ..Epoch::default()
        });
        (row.start_s, row.end_s) = (row.start_s.min(start_s), end_s);
        Some(&mut row.stats)
    }

    /// What has changed since the last call.
    pub(super) fn take_live(&mut self) -> Vec<Live> {
        let changed = self.accounts.iter_mut().filter(|account| account.live != Live::default());
        let label = |account: &mut Account| Live {
            node: self.nodes[account.node].name.to_string(),
            operation: account.operation.clone(),
            ..std::mem::take(&mut account.live)
        };
        changed.map(label).collect()
    }

    /// This thread's part of the report.
    pub(super) fn close(&mut self, window: Duration) -> Report {
        let mut report = std::mem::take(&mut self.report);
        report.window_s = window.as_secs_f64().max(1e-6);
        report.epochs = std::mem::take(&mut self.epochs).into_values().collect();
        let grid = Grid::of(report.window_s);
        let place = grid.place(TICK.as_secs_f64() * self.ticks_per_interval as f64, 0.0);
        for node in self.nodes.iter().filter(|node| !node.accounts.is_empty()) {
            let mut row = Node {
                address: node.name.to_string(),
                idle_share: (1.0 - node.active.1.as_secs_f64() / report.window_s).max(0.0),
                timeline: Series::zeros(grid.len),
                ..Node::default()
            };
            row.timeline.add(&node.series, place);
            for Account { operation, stats, .. } in
                node.accounts.iter().map(|&id| &self.accounts[id])
            {
                row.stats.merge(stats);
                report.total.merge(stats);
                report.operations.entry(operation.clone()).or_default().merge(stats);
            }
            report.nodes.push(row);
        }
        report.nodes.sort_by(|a, b| a.address.cmp(&b.address));
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_body_leaves_the_timeline_even_after_it_coarsened() {
        let mut tally = Tally::new();
        let node = tally.node("a:1".into());
        let account = tally.account(node, "get");
        tally.open_window(Instant::now());
        let (mut good, mut broken) = (Credit::default(), Credit::default());
        for tick in 0..10_000 {
            tally.advance(tick);
            tally.credit(account, &mut good, 1 << 30);
            tally.credit(account, &mut broken, 7);
        }
        assert_eq!(tally.withdraw(account, &mut broken), 70_000);
        let bytes = &tally.close(Duration::from_secs(2500)).nodes[0].timeline.bytes;
        assert_eq!(*bytes, vec![16 << 30; 625]);
    }
}
