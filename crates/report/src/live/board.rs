//! Each node's rates over the last seconds, as lines for a terminal.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use objload_core::LiveCounts;

use crate::{
    table::Table,
    units::{Unit, count, optional, per_second, plain, throughput},
};

/// The rates are means over about this long.
const RATE_WINDOW: Duration = Duration::from_secs(2);
/// The load threads report at about the same time. Counts this close together are of one round.
const SAME_ROUND: Duration = Duration::from_millis(150);
/// A node's name is not shortened to fewer characters than this.
const SHORTEST_NAME: usize = 15;

/// Follows the counts of all threads and clients, and shows each node as it is now.
#[derive(Debug)]
pub struct NodeBoard {
    nodes: BTreeMap<String, Node>,
    /// When the rounds that the rates cover began, and when each of them was reported.
    times: VecDeque<Instant>,
    /// When the first counts of the round arrived that is still being reported.
    open_round: Option<Instant>,
}

#[derive(Debug, Default)]
struct Node {
    open_round: LiveCounts,
    /// The latest complete rounds. Their `pending` counts the requests that lasted the whole round.
    rounds: VecDeque<LiveCounts>,
    under_way: i64,
    failed: u64,
    has_answered: bool,
    has_redirected: bool,
}

/// One node over the rate window.
struct Row<'a> {
    name: &'a str,
    node: &'a Node,
    recent: LiveCounts,
    /// The time that requests spent at the node, summed.
    busy_s: f64,
}

impl NodeBoard {
    /// A board for a load that began at `start`.
    pub fn new(start: Instant) -> Self {
        Self { nodes: BTreeMap::new(), times: [start].into(), open_round: None }
    }

    /// Adds what a [`Progress::Load`](objload_core::Progress::Load) that arrived at `now` holds.
    /// Returns whether the board has changed, as it does a few times a second.
    pub fn add(&mut self, counts: &[LiveCounts], now: Instant) -> bool {
        let complete = self.open_round.take_if(|began| now - *began >= SAME_ROUND);
        if let Some(time) = complete {
            self.close_round(time);
        }
        self.open_round.get_or_insert(now);
        for live in counts {
            self.nodes.entry(live.node.clone()).or_default().open_round.add(live);
        }
        complete.is_some()
    }

    /// The present rates over all nodes, and the failures so far, on one line.
    pub fn headline(&self) -> String {
        let rows = self.rows();
        let rate = |of: fn(&LiveCounts) -> u64| {
            rows.iter().map(|row| of(&row.recent)).sum::<u64>() as f64 / self.seconds()
        };
        format!(
            "{}, {} requests/s, {} failed",
            throughput(rate(LiveCounts::delivered)),
            per_second(rate(|recent| recent.ok)),
            count(rows.iter().map(|row| row.node.failed).sum())
        )
    }

    /// A table of the nodes, slowest first, in at most `height` lines of `width` characters.
    /// It is empty if there is only one node, which the headline covers, or if there is no room.
    ///
    /// A closed loop gives a slow node as much throughput as the others, and more of the requests
    /// that are under way. So the slowest node is the one at which each request moves most slowly.
    pub fn table(&self, width: usize, height: usize) -> Vec<String> {
        let mut rows = self.rows();
        if rows.len() < 2 || height < 3 {
            return Vec::new();
        }
        let has_bodies = rows.iter().any(|row| row.recent.delivered() > 0);
        rows.sort_by(|a, b| a.pace(has_bodies).total_cmp(&b.pace(has_bodies)));
        let room = if rows.len() < height { rows.len() } else { height - 2 };
        let (shown, left_out) = choose(rows, room);

        let mut lines = fitted(self.cells(&shown, has_bodies), width);
        if !left_out.is_empty() {
            let failing = left_out.iter().filter(|row| row.is_failing()).count();
            lines.push(format!("and {} more nodes, {failing} of them failing", left_out.len()));
        }
        lines.iter().map(|line| line.chars().take(width).collect()).collect()
    }

    fn close_round(&mut self, time: Instant) {
        self.times.push_back(time);
        while self.times.len() > 2 && time - self.times[1] >= RATE_WINDOW {
            self.times.pop_front();
        }
        for node in self.nodes.values_mut() {
            let mut round = std::mem::take(&mut node.open_round);
            let ended = round.ok + round.failed + round.redirects;
            let lasted = (node.under_way - ended as i64).max(0);
            node.under_way += round.pending;
            node.failed += round.failed;
            node.has_answered |= round.ok + round.failed + round.bytes > round.bytes_withdrawn;
            node.has_redirected |= round.redirects > 0;
            round.pending = lasted;
            node.rounds.push_back(round);
            node.rounds.drain(..node.rounds.len().saturating_sub(self.times.len() - 1));
        }
    }

    fn seconds(&self) -> f64 {
        (self.times[self.times.len() - 1] - self.times[0]).as_secs_f64().max(1e-3)
    }

    /// A gateway that only redirects has no row, or it would always seem the slowest.
    fn rows(&self) -> Vec<Row<'_>> {
        let round_s = self.seconds() / (self.times.len() - 1).max(1) as f64;
        let serving =
            self.nodes.iter().filter(|(_, node)| node.has_answered || !node.has_redirected);
        let rows = serving.map(|(name, node)| {
            let mut recent = LiveCounts::default();
            node.rounds.iter().for_each(|round| recent.add(round));
            // Requests that are long or stuck have no latency yet.
            let busy_s = recent.latency_sum.as_secs_f64().max(recent.pending as f64 * round_s);
            Row { name, node, recent, busy_s }
        });
        rows.collect()
    }

    /// The heading, and the cells of each row.
    fn cells(&self, rows: &[Row], has_bodies: bool) -> Vec<Vec<String>> {
        let seconds = self.seconds();
        let bytes_per_s = |row: &Row| row.recent.delivered() as f64 / seconds;
        let unit = has_bodies.then(|| Unit::suiting(rows.iter().map(bytes_per_s)));
        let mut heading = vec!["Slowest first".to_owned()];
        heading.extend(unit.map(Unit::per_second));
        heading.extend(["failed", "requests/s", "mean ms", "under way"].map(String::from));
        let mut table = vec![heading];
        for row in rows {
            let LiveCounts { ok, latency_sum, .. } = row.recent;
            let mut cells = vec![plain(row.name).into_owned()];
            cells.extend(unit.map(|unit| unit.show(bytes_per_s(row))));
            cells.extend([
                count(row.node.failed),
                per_second(ok as f64 / seconds),
                optional((ok > 0).then(|| 1e3 * latency_sum.as_secs_f64() / ok as f64)),
                row.node.under_way.to_string(),
            ]);
            table.push(cells);
        }
        table
    }
}

impl Row<'_> {
    fn is_failing(&self) -> bool {
        self.recent.failed > 0
    }

    /// How much one request gets done in a second. A node that was asked for nothing comes last.
    fn pace(&self, has_bodies: bool) -> f64 {
        let work = if has_bodies { self.recent.delivered() } else { self.recent.ok };
        match self.busy_s > 0.0 {
            true => work as f64 / self.busy_s,
            false if self.is_failing() => 0.0,
            false => f64::INFINITY,
        }
    }
}

/// Splits `rows`, in their order, into `room` to show and the rest. Failing nodes are sure of half
/// of the room, however fast they are.
fn choose(rows: Vec<Row>, room: usize) -> (Vec<Row>, Vec<Row>) {
    let mut for_failing = rows.iter().filter(|row| row.is_failing()).count().min(room / 2);
    let mut for_any = room - for_failing;
    rows.into_iter().partition(|row| {
        let left =
            if row.is_failing() && for_failing > 0 { &mut for_failing } else { &mut for_any };
        left.checked_sub(1).map(|fewer| *left = fewer).is_some()
    })
}

/// Lays out `cells` in `width` characters. It shortens the names, and then leaves out columns from
/// the right, because a number that was cut would read as another.
fn fitted(mut cells: Vec<Vec<String>>, width: usize) -> Vec<String> {
    let longest_name = cells.iter().map(|row| row[0].chars().count()).max().unwrap_or(0);
    let lines = |cells: &[Vec<String>]| {
        let mut table = Table::new(&cells[0]);
        cells[1..].iter().for_each(|row| table.row(row));
        Vec::from_iter(table.to_string().lines().map(String::from))
    };
    let excess = |cells: &[Vec<String>]| lines(cells)[0].chars().count().saturating_sub(width);

    let name_width = longest_name.saturating_sub(excess(&cells)).max(SHORTEST_NAME);
    for row in &mut cells {
        row[0] = shortened(&row[0], name_width);
    }
    while excess(&cells) > 0 && cells[0].len() > 1 {
        cells.iter_mut().for_each(|row| drop(row.pop()));
    }
    lines(&cells)
}

/// Leaves out the middle of a long name. Nodes differ at its start, or in their port.
fn shortened(name: &str, width: usize) -> String {
    let length = name.chars().count();
    if length <= width {
        return name.into();
    }
    let tail = width / 3;
    let head = name.chars().take(width - tail - 1);
    head.chain(['~']).chain(name.chars().skip(length - tail)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn served(node: &str, ok: u64, each_ms: u64) -> LiveCounts {
        let mut live = LiveCounts::default();
        live.node = node.into();
        live.ok = ok;
        live.bytes = ok * 1_000_000;
        live.latency_sum = Duration::from_millis(ok * each_ms);
        live
    }

    /// A board after ten seconds in which two threads each report `counts(round)` in each round.
    fn board(counts: impl Fn(u64) -> Vec<LiveCounts>) -> NodeBoard {
        let start = Instant::now();
        let mut board = NodeBoard::new(start);
        for round in 1..=40 {
            for late_ms in [0, 20] {
                let now = start + Duration::from_millis(250 * round + late_ms);
                assert_eq!(board.add(&counts(round), now), round > 1 && late_ms == 0);
            }
        }
        board
    }

    #[test]
    fn a_stalled_node_is_first_an_idle_one_last_and_a_gateway_left_out() {
        let board = board(|round| {
            let mut stalled = served("stalled:80", if round < 20 { 5 } else { 0 }, 1);
            stalled.pending = i64::from(round == 20);
            let mut gateway = served("gateway:80", 0, 0);
            gateway.redirects = 9;
            let idle = served("idle:80", u64::from(round == 1), 1);
            vec![served("fast:80", 10, 2), served("slow:80", 10, 30), stalled, gateway, idle]
        });
        assert_eq!(board.headline(), "160 MB/s (1.28 Gbps), 160 requests/s, 0 failed");
        assert_eq!(
            board.table(80, 20),
            [
                "Slowest first  MB/s  failed  requests/s  mean ms  under way",
                "stalled:80        0       0           0      n/a          2",
                "slow:80        80.0       0        80.0     30.0          0",
                "fast:80        80.0       0        80.0     2.00          0",
                "idle:80           0       0           0      n/a          0",
            ]
        );
    }

    #[test]
    fn a_worker_that_is_also_the_gateway_is_not_slow_for_its_redirects() {
        let board = board(|round| {
            let mut gateway = served("gateway:80", 1, 10);
            gateway.redirects = 200;
            gateway.pending = if round == 1 { 8 } else { 0 };
            vec![gateway, served("slow:80", 1, 50)]
        });
        assert_eq!(
            board.table(45, 20),
            [
                "Slowest first  MB/s  failed  requests/s",
                "slow:80        8.00       0        8.00",
                "gateway:80     8.00       0        8.00",
            ]
        );
    }

    #[test]
    fn two_hundred_nodes_fit_any_terminal_and_a_fast_one_that_fails_is_seen() {
        let board = board(|_| {
            let name = |node| format!("w{node}.\x1b[2Jstorage.rack-17.west.cluster.test:29998");
            let mut counts = Vec::from_iter((0..200).map(|node| served(&name(node), 9, 1 + node)));
            counts[0].failed = 1;
            counts
        });
        let lines = board.table(79, 12);
        assert!(lines[1].starts_with("w199.") && lines[1].contains(":29998 "), "{lines:#?}");
        assert!(lines[10].starts_with("w0.") && lines[10].contains(" 78 "), "{lines:#?}");
        assert_eq!(lines[11], "and 190 more nodes, 0 of them failing");
        for (width, height) in [(0, 0), (10, 3), (40, 4), (79, 200), (300, 201)] {
            let lines = board.table(width, height);
            assert_eq!(lines.len(), height);
            assert!(lines.iter().all(|it| it.chars().count() <= width && !it.contains('\x1b')));
        }
    }
}
