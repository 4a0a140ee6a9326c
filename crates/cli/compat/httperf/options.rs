//! httperf's options, and the line in which it repeats them.

use std::{net::IpAddr, path::PathBuf, str::FromStr, time::Duration};

use clap::{ArgAction::Count, Parser};
use objload_core::{Gaps, Pace, Share, Step};

/// httperf's load and report, by objload. Any unique prefix of an option will do.
#[derive(Parser)]
#[command(name = "httperf", infer_long_args = true, args_override_self = true, long_about = None)]
#[command(version = concat!("httperf-0.9.1 (objload ", env!("CARGO_PKG_VERSION"), ")"))]
pub struct Options {
    /// More header text; \n ends a line
    #[arg(long, allow_hyphen_values = true)]
    pub add_header: Option<String>,
    /// More header text, from a file
    #[arg(long)]
    pub add_header_file: Option<PathBuf>,
    /// Calls in a burst
    #[arg(long, default_value_t = 1)]
    pub burst_length: u64,
    /// This is machine I of N
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    pub client: Share,
    /// Close connections with a reset
    #[arg(long)]
    pub close_with_reset: bool,
    /// Cannot be honoured
    #[arg(short, long)]
    pub debug: Option<u32>,
    /// A status that fails a session
    #[arg(long)]
    pub failure_status: Option<u16>,
    /// Cannot be honoured: the kernel chooses the ports
    #[arg(long)]
    pub hog: bool,
    /// The version of HTTP
    #[arg(long, value_parser = ["1.0", "1.1"], default_value = "1.1")]
    pub http_version: String,
    /// The most connections of a session; outside sessions, of the run
    #[arg(long)]
    pub max_connections: Option<usize>,
    /// The most calls in a session's pipeline
    #[arg(long)]
    pub max_piped_calls: Option<usize>,
    /// The method
    #[arg(long)]
    pub method: Option<String>,
    /// A source address; may be repeated
    #[arg(long)]
    pub myaddr: Vec<IpAddr>,
    /// Send no Host header
    #[arg(long)]
    pub no_host_hdr: bool,
    /// Calls on each connection
    #[arg(long, default_value_t = 1)]
    pub num_calls: u64,
    /// Connections in all
    #[arg(long, default_value_t = 1)]
    pub num_conns: u64,
    /// Save objload's own report of the run, for `objload report`
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Seconds between connections or sessions: T, dT, eT, uT1,T2 or vT1,D1,T2,D2...
    #[arg(long, overrides_with = "rate")]
    pub period: Option<Period>,
    /// The port [default: 80, or 443 with --ssl]
    #[arg(long)]
    pub port: Option<u16>,
    /// Print the replies
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "all", value_parser = ["header", "body", "all"])]
    pub print_reply: Option<String>,
    /// Print the requests
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "all", value_parser = ["header", "body", "all"])]
    pub print_request: Option<String>,
    /// Connections or sessions a second; 0 starts each when the last has ended
    #[arg(long)]
    pub rate: Option<f64>,
    /// The socket's receive buffer
    #[arg(long, default_value_t = 16384)]
    pub recv_buffer: u32,
    /// Repeat a call that gets the failure status
    #[arg(long)]
    pub retry_on_failure: bool,
    /// Stop after this many seconds
    #[arg(long, value_parser = seconds, default_value = "0")]
    pub runtime: Duration,
    /// The socket's send buffer
    #[arg(long, default_value_t = 4096)]
    pub send_buffer: u32,
    /// The host
    #[arg(long, default_value = "localhost")]
    pub server: String,
    /// The value of the Host header
    #[arg(long)]
    pub server_name: Option<String>,
    /// A file of hosts, used in turn
    #[arg(long, conflicts_with = "server")]
    pub servers: Option<PathBuf>,
    /// Keep one cookie in each session
    #[arg(long)]
    pub session_cookies: bool,
    /// Use TLS
    #[arg(long)]
    pub ssl: bool,
    /// Trust these certificates too
    #[arg(long)]
    pub ssl_ca_file: Option<PathBuf>,
    /// The client's certificate
    #[arg(long)]
    pub ssl_certificate: Option<PathBuf>,
    /// IANA names of cipher suites, with colons between
    #[arg(long)]
    pub ssl_ciphers: Option<String>,
    /// The client's key
    #[arg(long)]
    pub ssl_key: Option<PathBuf>,
    /// Resume no TLS session
    #[arg(long)]
    pub ssl_no_reuse: bool,
    /// The version of TLS
    #[arg(long, value_parser = ["auto", "TLSv1.2", "TLSv1.3"])]
    pub ssl_protocol: Option<String>,
    /// Check the server's certificate
    #[arg(long)]
    pub ssl_verify: bool,
    /// Seconds more to wait for a reply to begin
    #[arg(long, value_parser = seconds, default_value = "0")]
    pub think_timeout: Duration,
    /// Seconds to wait without progress; 0 is for ever
    #[arg(long, value_parser = seconds, default_value = "0")]
    pub timeout: Duration,
    /// The name to ask TLS for
    #[arg(long)]
    pub tls_server_name: Option<String>,
    /// The path, or the prefix for --wset
    #[arg(long, default_value = "/")]
    pub uri: String,
    /// Cannot be honoured: times are always exact
    #[arg(long)]
    pub use_timer_cache: bool,
    /// Print the samples of the reply rate; twice, also the connections' lifetimes
    #[arg(short, long, action = Count)]
    pub verbose: u8,
    /// Paths from the file F, with NULs between; y starts over at its end
    #[arg(long, value_name = "y|n,F", value_parser = wlog, overrides_with = "wset")]
    pub wlog: Option<(bool, PathBuf)>,
    /// N1 sessions of N2 calls, with X seconds between bursts
    #[arg(long, value_name = "N1,N2,X", value_parser = wsess)]
    pub wsess: Option<(u64, u64, Duration)>,
    /// N sessions from the file F, with X seconds between bursts by default
    #[arg(long, value_name = "N,X,F", value_parser = wsesslog)]
    pub wsesslog: Option<(u64, Duration, PathBuf)>,
    /// N numbered files, moving on X times a call
    #[arg(long, value_name = "N,X", value_parser = wset)]
    pub wset: Option<(u64, f64)>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.0..1e7).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected seconds, such as 1.5")
}

fn fields<const N: usize>(text: &str) -> Result<[&str; N], String> {
    text.splitn(N, ',')
        .collect::<Vec<_>>()
        .try_into()
        .map_err(|_| format!("expected {N} values with commas between"))
}

fn count(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("expected a count from 1")
}

fn wlog(text: &str) -> Result<(bool, PathBuf), String> {
    match fields(text)? {
        [wrap @ ("y" | "n"), file] => Ok((wrap == "y", file.into())),
        _ => Err("expected y or n before the comma".into()),
    }
}

fn wsess(text: &str) -> Result<(u64, u64, Duration), String> {
    let [sessions, calls, think] = fields(text)?;
    Ok((count(sessions)?, count(calls)?, seconds(think)?))
}

fn wsesslog(text: &str) -> Result<(u64, Duration, PathBuf), String> {
    let [sessions, think, file] = fields(text)?;
    Ok((count(sessions)?, seconds(think)?, file.into()))
}

fn wset(text: &str) -> Result<(u64, f64), String> {
    let [files, rate] = fields(text)?;
    Ok((
        count(files)?,
        rate.parse()
            .ok()
            .filter(|rate| (0.0..=1.0).contains(rate))
            .ok_or("expected a miss rate from 0 to 1")?,
    ))
}

#[derive(Clone)]
pub struct Period {
    text: String,
    /// `None` for a period of 0.
    pub pace: Option<Pace>,
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .trim_start_matches(['d', 'e', 'u', 'v'])
            .split(',')
            .map(|it| seconds(it).map(|it| it.as_secs_f64()));
        let pace = match (text.chars().next(), &numbers.collect::<Result<Vec<_>, _>>()?[..]) {
            (Some('u'), &[min, max]) if min <= max && max > 0.0 => {
                Some(Pace::steady(2.0 / (min + max), Gaps::Uniform((max - min) / (min + max))))
            }
            (Some('v'), pairs) if pairs.len() % 2 == 0 => Some(Pace::new(
                pairs
                    .chunks(2)
                    .map(|pair| Step { rate: 1.0 / pair[0], for_s: Some(pair[1]) })
                    .collect(),
                Gaps::Fixed,
            )),
            (Some('u' | 'v'), _) | (_, [] | [_, _, ..]) => {
                return Err("expected [d]T, eT, uT1,T2 or vT1,D1,T2,D2...");
            }
            (_, [0.0]) => None,
            (kind, [mean]) => Some(Pace::steady(
                1.0 / mean,
                if kind == Some('e') { Gaps::Poisson } else { Gaps::Fixed },
            )),
        };
        Ok(Self { text: text.into(), pace })
    }
}

impl Options {
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(if self.ssl { 443 } else { 80 })
    }

    /// The first line of the output. Headers and queries are left out, since they may be secrets.
    pub fn echo(&self) -> String {
        let flag = |name: &str, on: bool| on.then(|| format!(" --{name}"));
        let value =
            |name: &str, value: Option<String>| value.map(|value| format!(" --{name}={value}"));
        let time = |name: &str, time: Duration| {
            value(name, (!time.is_zero()).then(|| time.as_secs_f64().to_string()))
        };
        let print = |name: &str, what: &Option<String>| {
            value(name, what.clone()).map(|it| it.replace("=all", ""))
        };
        let text = |shown: &dyn ToString| Some(shown.to_string());
        let pace = match &self.period {
            Some(Period { text, .. }) if text.starts_with(['e', 'u', 'v']) => {
                value("period", Some(text.clone()))
            }
            Some(Period { pace, .. }) => {
                value("rate", pace.as_ref().map(|pace| (pace.steps[0].rate as f32).to_string()))
            }
            None => {
                value("rate", self.rate.filter(|&rate| rate > 0.0).map(|rate| rate.to_string()))
            }
        };
        let generated = self.wsesslog.is_none();
        let words = [
            flag("verbose", self.verbose > 0),
            print("print-reply", &self.print_reply),
            print("print-request", &self.print_request),
            flag("hog", self.hog),
            flag("close-with-reset", self.close_with_reset),
            time("think-timeout", self.think_timeout),
            time("timeout", self.timeout),
            time("runtime", self.runtime),
            value("client", Some(format!("{}/{}", self.client.index(), self.client.count()))),
            value("server", text(&self.server)),
            value("server_name", self.server_name.clone()),
            value("port", text(&self.port())),
            value(
                "uri",
                Some(
                    self.uri
                        .split_once('?')
                        .map_or(self.uri.clone(), |(path, _)| format!("{path}?...")),
                ),
            ),
            value("failure-status", self.failure_status.map(|it| it.to_string())),
            value(
                "http-version",
                Some(self.http_version.clone()).filter(|version| version != "1.1"),
            ),
            value("max-connections", self.max_connections.map(|it| it.to_string())),
            value("max-piped-calls", self.max_piped_calls.map(|it| it.to_string())),
            pace,
            value("send-buffer", text(&self.send_buffer)),
            flag("retry-on-failure", self.retry_on_failure),
            value("recv-buffer", text(&self.recv_buffer)),
            flag("session-cookies", self.session_cookies),
            flag("ssl", self.ssl),
            value("ssl-ciphers", self.ssl_ciphers.clone()),
            flag("ssl-no-reuse", self.ssl_no_reuse),
            value("add-header", self.add_header.as_ref().map(|_| "'...'".into())),
            value("method", self.method.clone()),
            value(
                "wsesslog",
                self.wsesslog.as_ref().map(|(n, think, file)| {
                    format!("{n},{:.3},{}", think.as_secs_f64(), file.display())
                }),
            ),
            value(
                "wsess",
                self.wsess
                    .filter(|_| generated)
                    .map(|(n, calls, think)| format!("{n},{calls},{:.3}", think.as_secs_f64())),
            ),
            value("num-conns", text(&self.num_conns).filter(|_| generated && self.wsess.is_none())),
            value("num-calls", text(&self.num_calls).filter(|_| generated && self.wsess.is_none())),
            value(
                "burst-length",
                text(&self.burst_length).filter(|_| generated && self.burst_length != 1),
            ),
            value(
                "wset",
                self.wset.filter(|_| generated).map(|(files, rate)| format!("{files},{rate:.3}")),
            ),
        ];
        format!("httperf{}\n", words.into_iter().flatten().collect::<String>())
    }
}
