//! Runs a case on a simulated clock, and counts its requests with objload's own code.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    time::Duration,
};

use objload_core::{
    FailureKind, GapDistribution, Order, Pace, Plan, Report, Share,
    report::Period,
    seeded,
    testing::{SimulatedRequest, simulated_report},
};
use rand::{Rng, RngExt, seq::SliceRandom};
use rand_distr::{Exp1, Zipf};

use crate::{
    draw::{Case, Fault, Keys, Limit, Sizes, log_normal},
    node::{Node, Work},
};

const KEYS_PER_NODE: usize = 200;
/// Healthy nodes differ in speed by this standard deviation.
const NODE_SPREAD: f64 = 0.02;

pub fn node_name(node: usize) -> String {
    format!("node-{node:03}:80")
}

pub fn client_name(client: usize) -> String {
    format!("client-{client}")
}

/// The report of `case`. Speeds are set so that a healthy cluster takes about the case's window.
pub fn report_of(case: &Case) -> Report {
    let healthy = Case { fault: None, utilization: None, ..case.clone() };
    let requests = case.requests_per_node * case.nodes;
    let trial_requests = requests.min(20 * case.concurrency * case.clients + 500);
    let trial = Simulation::new(&healthy, 1.0, None).run(f64::MAX, trial_requests);
    let trial_s = trial.iter().map(|request| request.simulated.start_s).fold(0.0, f64::max);
    let capacity = trial.len() as f64 / trial_s;

    let rate = requests as f64 / case.window_s;
    let unit_s = capacity * case.utilization.unwrap_or(1.0) / rate;
    let open_rate = case.utilization.map(|_| rate);
    // A fault slows the run. It goes on until the nodes have had their requests all the same.
    let mut log = Simulation::new(case, unit_s, open_rate).run(case.window_s, requests);
    let window_s =
        log.iter().map(|it| it.simulated.start_s).filter(|it| it.is_finite()).fold(0.0, f64::max);
    log.sort_by_key(|request| request.client);

    let reports = log.chunk_by(|a, b| a.client == b.client).map(|requests| {
        let client = requests[0].client;
        let mut plan = Plan::timed(Duration::from_secs_f64(window_s));
        plan.concurrency =
            if open_rate.is_some() { open_loop_lanes(case) } else { case.concurrency };
        plan.pace = open_rate.map(|rate| Pace::steady(rate, GapDistribution::Poisson));
        plan.share = Share::new(client as u64, case.clients as u64)?;
        let requests: Vec<_> = requests.iter().map(|request| request.simulated.clone()).collect();
        let mut report = simulated_report(&plan, &client_name(client), &requests);
        report.facts.order =
            if case.keys == Keys::Zipf { Order::Zipf(1.0) } else { Order::Uniform };
        Ok::<_, objload_core::Error>(report)
    });
    Report::merge_all(reports).expect("the ranks differ").expect("there is a client")
}

fn open_loop_lanes(case: &Case) -> usize {
    8 * case.concurrency + 16
}

struct Object {
    node: usize,
    size: u64,
}

struct Request {
    client: usize,
    node: usize,
    work: Work,
    /// The request's time at the node is multiplied by this on its way back.
    stretch: f64,
    simulated: SimulatedRequest,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Due,
    FirstByte(usize),
    /// The node's shared link may finish a request. The second number tells a stale event.
    Link(usize, u64),
    Served(usize),
    Ended(usize),
}

struct Simulation<'a, R> {
    case: &'a Case,
    rng: R,
    /// The time that a mean request takes at an idle node.
    unit_s: f64,
    open_rate: Option<f64>,
    objects: Vec<Object>,
    mean_size: f64,
    nodes: Vec<Node>,
    slowness: Vec<f64>,
    link_versions: Vec<u64>,
    /// For each client, its idle connections to each node, its free lanes, and its waiting turns.
    idle: Vec<Vec<u32>>,
    free_lanes: Vec<usize>,
    backlog: Vec<VecDeque<usize>>,
    requests: Vec<Request>,
    /// Times are not negative, so their bits sort as they do.
    events: BinaryHeap<Reverse<(u64, Event)>>,
}

impl<'a> Simulation<'a, ()> {
    fn new(case: &'a Case, unit_s: f64, open_rate: Option<f64>) -> Simulation<'a, impl Rng> {
        let mut rng = seeded(case.seed, 1);
        let mut slowness: Vec<_> =
            (0..case.nodes).map(|_| log_normal(&mut rng, NODE_SPREAD)).collect();
        if let Some(Fault::SlowNodes { nodes, factor }) = &case.fault {
            for &node in nodes {
                slowness[node] = *factor;
            }
        }
        let objects = draw_objects(case, &mut rng);
        let freeze_of = |index: usize| match case.fault {
            Some(Fault::Freeze { node, start_s, length_s })
                if node.is_none_or(|it| it == index) =>
            {
                Some(Period { start_s, length_s })
            }
            _ => None,
        };
        let bucket_s = case.burst.unwrap_or(0.0) * unit_s;
        let lanes = if open_rate.is_some() { open_loop_lanes(case) } else { case.concurrency };
        Simulation {
            case,
            rng,
            unit_s,
            open_rate,
            mean_size: objects.iter().map(|it| it.size as f64).sum::<f64>() / objects.len() as f64,
            objects,
            nodes: (0..case.nodes)
                .map(|index| Node::new(case.limit, bucket_s, freeze_of(index)))
                .collect(),
            slowness,
            link_versions: vec![0; case.nodes],
            idle: vec![vec![0; case.nodes]; case.clients],
            free_lanes: vec![lanes; case.clients],
            backlog: vec![VecDeque::new(); case.clients],
            requests: Vec::new(),
            events: BinaryHeap::new(),
        }
    }
}

/// Keys are placed at random, as by a hash, so healthy nodes hold somewhat different loads.
fn draw_objects(case: &Case, rng: &mut impl Rng) -> Vec<Object> {
    let mut nodes: Vec<_> =
        (0..KEYS_PER_NODE * case.nodes).map(|_| rng.random_range(0..case.nodes)).collect();
    let mut object = |node| {
        let size = match case.sizes {
            Sizes::Equal => 1e6,
            Sizes::Mixed => [1e4, 1e6][rng.random_range(0..2)],
            Sizes::Skewed => 2e5 * log_normal(rng, 1.0),
        };
        Object { node, size: size as u64 }
    };
    if let Some(Fault::Busier { node, factor }) = case.fault {
        nodes.extend(vec![node; (KEYS_PER_NODE as f64 * (factor - 1.0)) as usize]);
    }
    let mut objects: Vec<_> = nodes.into_iter().map(&mut object).collect();
    objects.shuffle(rng);
    objects
}

impl<R: Rng> Simulation<'_, R> {
    /// Runs until `count` requests have begun, and `least_s` has passed unless that is `f64::MAX`.
    fn run(mut self, least_s: f64, count: usize) -> Vec<Request> {
        match self.open_rate {
            Some(_) => self.schedule(0.0, Event::Due),
            None => {
                for lane in 0..self.case.concurrency * self.case.clients {
                    let request = self.new_request(lane % self.case.clients);
                    self.begin(request, 0.0);
                }
            }
        }
        let mut served = 0;
        while let Some(Reverse((time, event))) = self.events.pop() {
            let now = f64::from_bits(time);
            if served >= count && (now >= least_s || least_s == f64::MAX) {
                break;
            }
            served += usize::from(matches!(event, Event::Served(_)));
            self.handle(event, now);
        }
        self.requests
    }

    fn schedule(&mut self, time_s: f64, event: Event) {
        self.events.push(Reverse((time_s.to_bits(), event)));
    }

    fn handle(&mut self, event: Event, now: f64) {
        match event {
            Event::Due => {
                let client = self.requests.len() % self.case.clients;
                let request = self.new_request(client);
                self.requests[request].simulated.due_s = Some(now);
                match self.free_lanes[client] {
                    0 => self.backlog[client].push_back(request),
                    _ => self.begin(request, now),
                }
                let gap_s = self.rng.sample::<f64, _>(Exp1) / self.open_rate.unwrap_or(1.0);
                self.schedule(now + gap_s, Event::Due);
            }
            Event::FirstByte(request) => {
                let Request { node, work, .. } = self.requests[request];
                self.nodes[node].share(now, request, work.transfer_s);
                self.watch_link(node, now);
            }
            Event::Link(node, version) => {
                if let Some((request, _)) = self.nodes[node].next_to_finish()
                    && version == self.link_versions[node]
                {
                    self.nodes[node].finish(now, request);
                    self.watch_link(node, now);
                    self.schedule(now, Event::Served(request));
                }
            }
            Event::Served(request) => {
                let Request { stretch, simulated, .. } = &mut self.requests[request];
                let extra_s = (now - simulated.start_s) * (*stretch - 1.0);
                simulated.first_byte_s += extra_s;
                self.schedule(now + extra_s, Event::Ended(request));
            }
            Event::Ended(request) => self.end(request, now),
        }
    }

    fn watch_link(&mut self, node: usize, now: f64) {
        self.link_versions[node] += 1;
        if let Some((_, time_s)) = self.nodes[node].next_to_finish() {
            self.schedule(time_s.max(now), Event::Link(node, self.link_versions[node]));
        }
    }

    fn new_request(&mut self, client: usize) -> usize {
        let (number, keys) = (self.requests.len(), self.objects.len());
        let key = match self.case.keys {
            Keys::InTurn => number % keys,
            Keys::Uniform => self.rng.random_range(0..keys),
            Keys::Zipf => {
                self.rng.sample(Zipf::new(keys as f64, 0.9).expect("there are keys")) as usize - 1
            }
        };
        let Object { node, size } = self.objects[key];
        let fixed_share = match self.case.limit {
            Limit::Latency => 0.7,
            Limit::Bandwidth => 0.1,
            Limit::Queue => 0.3,
        };
        let scale = self.unit_s * self.slowness[node] * log_normal(&mut self.rng, self.case.noise);
        let work = Work {
            wait_s: scale * fixed_share,
            transfer_s: scale * (1.0 - fixed_share) * size as f64 / self.mean_size,
        };
        let stretch = match self.case.fault {
            Some(Fault::SlowTail { node: it, share, factor })
                if it == node && self.rng.random_bool(share) =>
            {
                factor
            }
            Some(Fault::SlowClient { client: it, factor }) if it == client => factor,
            Some(Fault::SlowPath { client: from, node: to, factor })
                if (from, to) == (client, node) =>
            {
                factor
            }
            _ => 1.0,
        };
        let mut simulated =
            SimulatedRequest::get(&node_name(node), f64::INFINITY, f64::INFINITY, size);
        simulated.epoch = Some((number / keys).min(1) as u64);
        simulated.standstill = self.nodes[node].freeze;
        self.requests.push(Request { client, node, work, stretch, simulated });
        number
    }

    fn begin(&mut self, number: usize, now: f64) {
        let Request { client, node, work, simulated, .. } = &mut self.requests[number];
        self.free_lanes[*client] -= 1;
        simulated.start_s = now;
        if let Some(Fault::Outage { node: down, start_s, length_s }) = self.case.fault
            && down.is_none_or(|it| it == *node)
            && (start_s..start_s + length_s).contains(&now)
        {
            simulated.failure = Some(FailureKind::ConnectRefused);
            simulated.bytes = 0;
            // objload pauses a lane that keeps reaching no server.
            let pause_s = if down.is_some() { 1e-3 } else { 0.1 };
            return self.schedule(now + pause_s, Event::Ended(number));
        }

        // A new connection takes time to make, and its first reply is slower.
        let mut work = *work;
        match &mut self.idle[*client][*node] {
            0 => {
                simulated.connect_s = Some(0.0);
                work.wait_s += 0.5 * self.unit_s;
            }
            idle => *idle -= 1,
        }
        let (first_byte_s, end_s) = self.nodes[*node].accept(now, work);
        simulated.first_byte_s = first_byte_s;
        match end_s {
            Some(end_s) => self.schedule(end_s, Event::Served(number)),
            None => self.schedule(first_byte_s, Event::FirstByte(number)),
        }
    }

    fn end(&mut self, number: usize, now: f64) {
        let Request { client, node, simulated, .. } = &mut self.requests[number];
        let client = *client;
        simulated.end_s = now;
        self.idle[client][*node] += u32::from(simulated.failure.is_none());
        self.free_lanes[client] += 1;
        let next = match self.open_rate {
            Some(_) => self.backlog[client].pop_front(),
            None => Some(self.new_request(client)),
        };
        if let Some(next) = next {
            self.begin(next, now);
        }
    }
}
