use std::{net::IpAddr, path::PathBuf, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Error, Header, Pace, Trust};

const MAX_CONCURRENCY: usize = 1_000_000;
const MAX_THREADS: usize = 1024;
const MAX_TIME: Duration = Duration::from_secs(366 * 24 * 3600);

/// How hard and how long to load, and how to reach the servers.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// Turns of the workload under way at once.
    pub concurrency: usize,
    /// Load threads. By default one a core, up to 32 and up to the concurrency.
    pub threads: Option<usize>,
    /// When turns are due. Without a pace, each starts when another ends.
    pub pace: Option<Pace>,
    /// The length of the window.
    pub duration: Option<Duration>,
    /// Stop after this many turns, counted over all shares.
    pub requests: Option<u64>,
    /// Load sent before the window opens.
    pub warmup: Duration,
    /// Stop after a second in which no connection at all could be made.
    pub give_up: bool,
    /// This client's part of the count and the pace.
    pub share: Share,
    /// The source of every random choice.
    pub seed: u64,
    /// What is done with bodies that nobody reads.
    pub drain: Drain,
    /// How to reach the servers.
    pub network: Network,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            concurrency: 16,
            threads: None,
            pace: None,
            duration: Some(Duration::from_secs(30)),
            requests: None,
            warmup: Duration::ZERO,
            give_up: true,
            share: Share::WHOLE,
            seed: 0,
            drain: Drain::Discard,
            network: Network::default(),
        }
    }
}

impl Plan {
    /// A plan that runs until its workload has nothing left to do.
    pub fn to_completion(network: &Network, concurrency: usize) -> Self {
        Self { concurrency, duration: None, network: network.clone(), ..Self::default() }
    }

    /// Refuses values that cannot be run.
    pub fn check(&self) -> Result<(), Error> {
        let times = [
            self.duration,
            self.network.timeout,
            Some(self.warmup),
            Some(self.network.think_timeout),
        ];
        let fault = if !(1..=MAX_CONCURRENCY).contains(&self.concurrency) {
            "the concurrency must be from 1 to 1,000,000"
        } else if self.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            "the number of threads must be from 1 to 1,024"
        } else if [self.duration, self.network.timeout].contains(&Some(Duration::ZERO)) {
            "the duration and the timeout must be above zero"
        } else if times.iter().flatten().any(|time| *time > MAX_TIME) {
            "a duration, warm-up or timeout may be a year at most"
        } else if self.requests == Some(0) {
            "the number of requests must be at least 1"
        } else {
            return self.pace.as_ref().map_or(Ok(()), Pace::check);
        };
        Err(Error::invalid(fault))
    }

    /// The plan as JSON, without secrets, as reports embed it.
    pub fn describe(&self) -> serde_json::Value {
        let network = &self.network;
        serde_json::json!({
            "concurrency": self.concurrency,
            "threads": self.threads,
            "pace": self.pace,
            "duration_s": self.duration.map(|time| time.as_secs_f64()),
            "requests": self.requests,
            "warmup_s": self.warmup.as_secs_f64(),
            "seed": self.seed,
            "drain": self.drain,
            "keep_alive": network.keep_alive,
            "timeout_s": network.timeout.map(|time| time.as_secs_f64()),
            "headers": network.headers.iter().map(Header::to_string).collect::<Vec<_>>(),
            "max_redirects": network.max_redirects,
            "trust_redirects": network.trust,
            "insecure": network.insecure,
            "bind": network.bind,
            "resolve": network.resolve,
        })
    }

    /// The highest concurrency that the limit on descriptors allows, once it has been raised.
    pub fn most_concurrency() -> usize {
        (crate::net::host::raise_descriptor_limit().saturating_sub(256) as usize)
            .clamp(1, MAX_CONCURRENCY)
    }

    pub(crate) fn thread_count(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(32);
        self.threads.unwrap_or_else(cores).min(self.concurrency)
    }
}

/// How to reach the servers. It holds for listing and probing as for the load.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// Whether connections are used again.
    pub keep_alive: bool,
    /// A request fails when nothing has moved for this long.
    pub timeout: Option<Duration>,
    /// Added to the timeout while the first byte of a reply is awaited.
    pub think_timeout: Duration,
    /// Sent with every request.
    pub headers: Vec<Header>,
    /// The longest chain of redirects that is followed.
    pub max_redirects: u32,
    /// Which hosts may be given credentials after a redirect.
    pub trust: Trust,
    /// Source addresses, used in turn.
    pub bind: Vec<IpAddr>,
    /// Names that are not looked up.
    pub resolve: Vec<Pin>,
    /// PEM files of certificates that are trusted beside the system's.
    pub ca_certs: Vec<PathBuf>,
    /// A PEM file with the client's certificate chain.
    pub cert: Option<PathBuf>,
    /// A PEM file with the client's key, if that is not in `cert`.
    pub key: Option<PathBuf>,
    /// Accept any server certificate.
    pub insecure: bool,
    /// Settings that are best left alone, unless another client is to be imitated.
    pub tuning: Tuning,
}

/// Settings of sockets and TLS that are best left alone, unless another client is to be imitated.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tuning {
    /// A fixed size for the send buffer.
    pub send_buffer: Option<u32>,
    /// A fixed size for the receive buffer.
    pub receive_buffer: Option<u32>,
    /// Close connections with a reset.
    pub close_with_reset: bool,
    /// Make a full TLS handshake each time.
    pub no_resumption: bool,
    /// Offer only these cipher suites, by their IANA names. The TLS versions follow from them.
    pub ciphers: Vec<String>,
    /// Offer only TLS 1.2 (`2`) or 1.3 (`3`).
    pub tls_minor_version: Option<u8>,
    /// The name that the certificate is asked for, in place of the URL's host.
    pub server_name: Option<String>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            keep_alive: true,
            timeout: Some(Duration::from_secs(30)),
            think_timeout: Duration::ZERO,
            headers: Vec::new(),
            max_redirects: 10,
            trust: Trust::Cluster,
            bind: Vec::new(),
            resolve: Vec::new(),
            ca_certs: Vec::new(),
            cert: None,
            key: None,
            insecure: false,
            tuning: Tuning::default(),
        }
    }
}

/// What is done with bodies that nobody reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Drain {
    /// The kernel drops them. Where it cannot (TLS, other systems than Linux), they are copied.
    Discard,
    /// They are copied into the process, as by a real reader.
    Copy,
}

impl FromStr for Drain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "discard" => Ok(Self::Discard),
            "copy" => Ok(Self::Copy),
            _ => Err(Error::invalid("expected discard or copy")),
        }
    }
}

/// Part `I` of `N`: the turns numbered `I`, `I + N`, `I + 2N` and so on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(u64, u64)", into = "(u64, u64)")]
pub struct Share {
    index: u64,
    count: u64,
}

impl Share {
    /// All of the work.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Part `index`, from 0, of `count`.
    pub fn new(index: u64, count: u64) -> Result<Self, Error> {
        if index >= count || count > 100_000 {
            return Err(Error::invalid(
                "a rank is I/N, with I from 0 to N-1 and N at most 100,000",
            ));
        }
        Ok(Self { index, count })
    }

    /// Which part this is, from 0.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// How many of `total` turns are this part's.
    pub fn of(self, total: u64) -> u64 {
        total.saturating_sub(self.index).div_ceil(self.count)
    }

    /// The number, among all parts, of this part's `nth` turn.
    pub fn number(self, nth: u64) -> u64 {
        nth * self.count + self.index
    }
}

impl TryFrom<(u64, u64)> for Share {
    type Error = Error;

    fn try_from((index, count): (u64, u64)) -> Result<Self, Error> {
        Self::new(index, count)
    }
}

impl From<Share> for (u64, u64) {
    fn from(share: Share) -> Self {
        (share.index, share.count)
    }
}

impl FromStr for Share {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        parts.ok_or_else(|| Error::invalid("expected I/N, such as 0/4"))?.try_into()
    }
}

/// Fixed addresses for a host and port, written `HOST:PORT:ADDR[,ADDR]`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pin {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) addresses: Vec<IpAddr>,
}

impl FromStr for Pin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (host, rest) = text.split_once(':')?;
            let (port, addresses) = rest.split_once(':')?;
            let addresses = addresses.split(',').map(|ip| ip.trim_matches(['[', ']']).parse().ok());
            let (host, port) = (host.to_ascii_lowercase(), port.parse().ok()?);
            Some(Self { host, port, addresses: addresses.collect::<Option<_>>()? })
        };
        parse().ok_or_else(|| {
            Error::invalid("expected HOST:PORT:ADDR[,ADDR], such as s3.local:443:127.0.0.1")
        })
    }
}
