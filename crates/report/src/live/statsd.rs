//! Sends live counts to a StatsD collector.

use std::{fmt::Display, io, net::UdpSocket, time::Duration};

use super::intervals::Interval;

/// What fits into one Ethernet frame.
const DATAGRAM: usize = 1400;

/// A StatsD collector. Nothing waits for it, and what it does not take is lost.
#[derive(Debug)]
pub struct Statsd {
    socket: UdpSocket,
    prefix: String,
}

impl Statsd {
    /// Sends to the collector at `HOST:PORT`. Each metric's name begins with the parts of `prefix`.
    ///
    /// # Errors
    ///
    /// If the address cannot be resolved, or no socket can be opened.
    pub async fn new(address: &str, prefix: &[&str]) -> io::Result<Self> {
        let found = tokio::net::lookup_host(address).await?.min();
        let address = found.ok_or_else(|| io::Error::other("the name has no address"))?;
        let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.set_nonblocking(true)?;
        socket.connect(address)?;
        Ok(Self { socket, prefix: prefix.iter().map(|part| name(part) + ".").collect() })
    }

    /// Whether the collector's host says that nothing listens there.
    pub async fn is_refused(&self) -> bool {
        let _ = self.socket.send(b"");
        tokio::time::sleep(Duration::from_millis(100)).await;
        !matches!(self.socket.take_error(), Ok(None))
    }

    /// Sends lines of the form `name:value|type`, after the prefix.
    pub fn send(&self, lines: impl IntoIterator<Item = impl Display>) {
        let mut datagram = String::new();
        let flush = |datagram: &mut String| {
            // A send fails if the one before it was refused, and the collector may be back by now.
            let _ = self.socket.take_error();
            if let Some(lines) = datagram.strip_suffix('\n') {
                let _ = self.socket.send(lines.as_bytes());
            }
            datagram.clear();
        };
        for line in lines {
            let line = format!("{}{line}\n", self.prefix);
            if datagram.len() + line.len() > DATAGRAM {
                flush(&mut datagram);
            }
            datagram += &line;
        }
        flush(&mut datagram);
    }

    /// Sends objload's own metrics, by operation and node.
    pub fn send_interval(&self, interval: &Interval) {
        self.send(interval.counts.rows().flat_map(|row| {
            let mut lines = vec![
                format!("requests:{}|c", row.ok),
                format!("errors:{}|c", row.failed),
                // Collectors drop or misread a negative count, so a loss has a counter of its own.
                format!("bytes:{}|c", row.delivered()),
                format!("withdrawn:{}|c", row.bytes_withdrawn.saturating_sub(row.bytes)),
                format!("pending:{}|g", row.pending.max(0)),
            ];
            if let Some((min, max)) = row.latency_range {
                let mean = row.latency_sum.div_f64(row.ok.max(1) as f64);
                let times = [("min", min), ("mean", mean), ("max", max)];
                lines.extend(times.map(|(which, time)| {
                    format!("latency_{which}:{:.3}|ms", time.as_secs_f64() * 1e3)
                }));
            }
            let path = format!("{}.{}", name(&row.operation), name(&row.node));
            lines.into_iter().map(move |line| format!("{path}.{line}"))
        }));
    }
}

/// One level of a metric's name.
fn name(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
