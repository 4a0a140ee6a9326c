//! What a client's network interfaces carried, and what that cost its kernel.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Requests, Sums,
    stats::{Merge, merge_by_field},
};
use crate::CpuList;

/// One network interface of one client. A request counts where its last hop left from.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NicRow {
    /// The interface's name.
    pub name: String,
    /// Whether it is the loopback interface.
    pub is_loopback: bool,
    /// The speed that it states. A virtual interface has none.
    pub link_bits_per_s: Option<f64>,
    /// The NUMA node that it is attached to.
    pub numa_node: Option<u32>,
    /// The CPUs that the threads that used it could run on.
    pub cpus: Option<CpuList>,
    /// Its part of the client's throughput.
    pub bytes_per_s: f64,
    /// The share of its speed that bodies took, in the busier direction.
    pub line_rate_share: Option<f64>,
    /// The bytes of bodies that count towards the throughput.
    pub body_bytes: Traffic,
    /// The bytes that the kernel counted on it meanwhile, with headers and other programs' traffic.
    pub kernel_bytes: Option<Traffic>,
    /// Requests by how they ended.
    pub requests: Requests,
    /// Connections made.
    pub connections_opened: u64,
    /// See [`Stats::busy_s`](super::Stats::busy_s).
    pub busy_s: f64,
    /// Sums of the natural logarithm of the seconds that each successful last hop took.
    pub log_time: Sums,
    /// The nodes that it made a connection to.
    pub nodes: BTreeSet<String>,
}

impl NicRow {
    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds what another thread counted on the same interface.
    pub(crate) fn add_counts(&mut self, other: &Self) {
        self.is_loopback |= other.is_loopback;
        self.body_bytes.merge(&other.body_bytes);
        self.requests.merge(&other.requests);
        self.connections_opened.merge(&other.connections_opened);
        self.busy_s.merge(&other.busy_s);
        self.log_time.merge(&other.log_time);
        self.nodes.extend(other.nodes.iter().cloned());
    }

    pub(crate) fn set_window(&mut self, window_s: f64) {
        let Traffic { received, sent } = self.body_bytes;
        self.bytes_per_s = (received + sent) as f64 / window_s;
        let bits_per_s = received.max(sent) as f64 * 8.0 / window_s;
        self.line_rate_share = self.link_bits_per_s.map(|link| bits_per_s / link);
    }
}

/// Bytes by direction.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Those that came to the client.
    pub received: u64,
    /// Those that left it.
    pub sent: u64,
}

merge_by_field!(Traffic: received, sent);

impl Traffic {
    pub(crate) fn in_direction(&mut self, is_upload: bool) -> &mut u64 {
        if is_upload { &mut self.sent } else { &mut self.received }
    }
}

/// How much of one core the kernel took for interrupts, which is where it receives packets.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InterruptLoad {
    /// The core's number.
    pub cpu: usize,
    /// The share of the window that went to hard and soft interrupts.
    pub interrupt_share: f64,
    /// The share in which the core had nothing to do.
    pub idle_share: f64,
}
