//! Draws a cluster, a load and perhaps one fault from a seed.

use objload_core::seeded;
use rand::{Rng, RngExt, seq::IndexedRandom};
use rand_distr::StandardNormal;

/// What limits a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// It serves any number of requests at once, each in its own time.
    Latency,
    /// Its requests share one link.
    Bandwidth,
    /// It serves one request after another.
    Queue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sizes {
    Equal,
    /// Objects of 10 kB and of 1 MB.
    Mixed,
    /// Log-normal sizes, of which a few are very large.
    Skewed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    InTurn,
    Uniform,
    Zipf,
}

/// The one thing that is wrong. Nodes and clients are picked at random, and given by number.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// These nodes take `factor` times as long for the same work.
    SlowNodes {
        nodes: Vec<usize>,
        factor: f64,
    },
    /// This `share` of the node's requests takes `factor` times as long.
    SlowTail {
        node: usize,
        share: f64,
        factor: f64,
    },
    /// The node holds `factor` times as many keys as the others.
    Busier {
        node: usize,
        factor: f64,
    },
    SlowClient {
        client: usize,
        factor: f64,
    },
    SlowPath {
        client: usize,
        node: usize,
        factor: f64,
    },
    /// The node, or every node, does nothing for a time.
    Freeze {
        node: Option<usize>,
        start_s: f64,
        length_s: f64,
    },
    /// The node, or every node, refuses connections for a time.
    Outage {
        node: Option<usize>,
        start_s: f64,
        length_s: f64,
    },
}

#[derive(Debug, Clone)]
pub struct Case {
    pub seed: u64,
    pub nodes: usize,
    pub clients: usize,
    pub limit: Limit,
    /// A link with a token bucket can save up the work of this many mean requests.
    pub burst: Option<f64>,
    pub sizes: Sizes,
    pub keys: Keys,
    /// Requests under way at once, on each client.
    pub concurrency: usize,
    /// In an open loop, the share of the cluster's capacity that is offered.
    pub utilization: Option<f64>,
    /// The standard deviation of the logarithm of each request's work.
    pub noise: f64,
    /// The run is about as long as a healthy cluster needs for this many requests on each node.
    pub requests_per_node: usize,
    pub window_s: f64,
    pub fault: Option<Fault>,
}

pub fn log_uniform(rng: &mut impl Rng, low: f64, high: f64) -> f64 {
    rng.random_range(low.ln()..high.ln()).exp()
}

/// A factor whose logarithm is normal about 0.
pub fn log_normal(rng: &mut impl Rng, deviation: f64) -> f64 {
    (deviation * rng.sample::<f64, _>(StandardNormal)).exp()
}

fn one_of<T: Copy>(rng: &mut impl Rng, choices: &[T]) -> T {
    *choices.choose(rng).expect("there are choices")
}

impl Case {
    /// Odd seeds have a fault, and even ones are healthy.
    pub fn draw(seed: u64) -> Self {
        let rng = &mut seeded(seed, 0);
        let nodes = log_uniform(rng, 2.0, 201.0) as usize;
        let clients = if rng.random_bool(0.2) { rng.random_range(2..=6) } else { 1 };
        let mut case = Self {
            seed,
            nodes,
            clients,
            limit: one_of(rng, &[Limit::Latency, Limit::Bandwidth, Limit::Queue]),
            burst: None,
            sizes: one_of(rng, &[Sizes::Equal, Sizes::Mixed, Sizes::Skewed]),
            keys: one_of(rng, &[Keys::InTurn, Keys::Uniform, Keys::Zipf]),
            concurrency: 0,
            utilization: rng.random_bool(0.3).then(|| rng.random_range(0.1..0.7)),
            noise: rng.random_range(0.05..0.4),
            requests_per_node: log_uniform(rng, 200.0, 1000.0) as usize,
            window_s: rng.random_range(5.0..30.0),
            fault: None,
        };
        if seed % 2 == 1 {
            case.plant_fault(rng);
        }
        let under_way = case.nodes as f64 * log_uniform(rng, 0.25, 8.0);
        case.concurrency = (under_way / case.clients as f64).ceil() as usize;
        case
    }

    /// The same case on links that allow bursts, if it is one of links, and is healthy or has one
    /// slow node.
    pub fn with_bursts(&self) -> Option<Self> {
        let is_plain = match &self.fault {
            Some(Fault::SlowNodes { nodes, .. }) => nodes.len() == 1,
            other => other.is_none(),
        };
        let burst = Some(log_uniform(&mut seeded(self.seed, 2), 0.3, 4.0));
        (self.limit == Limit::Bandwidth && is_plain).then(|| Self { burst, ..self.clone() })
    }

    fn plant_fault(&mut self, rng: &mut impl Rng) {
        let node = rng.random_range(0..self.nodes);
        let some_node = rng.random_bool(0.5).then_some(node);
        let length_s = rng.random_range(1.0..3.0);
        let start_s = rng.random_range(0.5..self.window_s - length_s - 0.5);
        let in_a_fleet = |case: &mut Self, rng: &mut dyn Rng| {
            case.clients = rng.random_range(2..=6);
            // Each path needs requests of its own, as each node does.
            case.requests_per_node = case.requests_per_node.max(100 * case.clients);
            rng.random_range(0..case.clients)
        };
        self.fault = Some(match rng.random_range(0..14) {
            0..3 => Fault::SlowNodes { nodes: vec![node], factor: rng.random_range(1.3..2.0) },
            3..6 => Fault::SlowNodes { nodes: vec![node], factor: log_uniform(rng, 2.0, 5.0) },
            6 => {
                self.nodes = self.nodes.max(6);
                let count = rng.random_range(2..=self.nodes / 3);
                let nodes = rand::seq::index::sample(rng, self.nodes, count).into_vec();
                Fault::SlowNodes { nodes, factor: rng.random_range(1.5..3.0) }
            }
            7 => Fault::SlowTail {
                node,
                share: rng.random_range(0.08..0.25),
                factor: rng.random_range(6.0..20.0),
            },
            8 => {
                // Under Zipf the hottest key decides which node is the busiest.
                self.keys = one_of(rng, &[Keys::InTurn, Keys::Uniform]);
                Fault::Busier { node, factor: rng.random_range(2.0..4.0) }
            }
            9 => Fault::SlowClient {
                client: in_a_fleet(self, rng),
                factor: rng.random_range(1.5..4.0),
            },
            10 => Fault::SlowPath {
                client: in_a_fleet(self, rng),
                node,
                factor: rng.random_range(2.0..5.0),
            },
            11 | 12 => Fault::Freeze { node: some_node, start_s, length_s },
            _ => Fault::Outage { node: some_node, start_s, length_s },
        });
    }
}
