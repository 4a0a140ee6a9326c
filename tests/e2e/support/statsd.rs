//! Receives live metrics.

use std::net::UdpSocket;

/// A StatsD collector.
pub struct Collector(pub UdpSocket);

impl Collector {
    pub fn new() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        Self(socket)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// The names and values that have come.
    pub fn metrics(&self) -> Vec<(String, f64)> {
        let mut buffer = [0; 1500];
        let mut text = String::new();
        while let Ok(length) = self.0.recv(&mut buffer) {
            text.extend([str::from_utf8(&buffer[..length]).unwrap(), "\n"]);
        }
        let metric = |line: &str| {
            let (name, rest) = line.split_once(':').unwrap();
            (name.to_owned(), rest.split_once('|').unwrap().0.parse().unwrap())
        };
        text.lines().filter(|line| !line.is_empty()).map(metric).collect()
    }
}

pub fn sum_of(metrics: &[(String, f64)], ending: &str) -> f64 {
    metrics.iter().filter(|(name, _)| name.ends_with(ending)).map(|(_, value)| value).sum()
}
