//! httperf's report, line for line. Its parsers want a number everywhere, so a figure without
//! samples is 0 here.

use std::collections::BTreeMap;

use objload_core::{Report, report::Latency};
use objload_patterns::sessions::{SAMPLE, counter::*, timing};

const ERRORS: [(&str, &[&str]); 7] = [
    ("client-timo", &["timeout", "connect_timeout"]),
    ("socket-timo", &["socket_timeout"]),
    ("connrefused", &["connect_refused"]),
    ("connreset", &["connection_reset", "connection_closed", "truncated_body"]),
    ("fd-unavail", &["client_descriptors"]),
    ("addrunavail", &["client_ports"]),
    ("ftab-full", &["client_file_table"]),
];

struct Figures<'a>(&'a Report);

impl Figures<'_> {
    fn count(&self, name: &str) -> f64 {
        self.0.counters.get(name).map_or(0.0, |&count| count as f64)
    }

    fn family(&self, prefix: &str) -> impl Iterator<Item = (&str, u64)> {
        self.0
            .counters
            .iter()
            .filter_map(move |(name, count)| Some((name.strip_prefix(prefix)?, *count)))
    }

    fn times(&self, name: &str) -> Latency {
        self.0.timings_ms.get(name).cloned().unwrap_or_default()
    }

    /// The rate in each whole sample.
    fn samples(&self, prefix: &str) -> Vec<f64> {
        let whole = (self.0.window_s / SAMPLE.as_secs_f64()) as u64;
        (0..whole)
            .map(|sample| self.count(&format!("{prefix}{sample}")) / SAMPLE.as_secs_f64())
            .collect()
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn mean(times: &Latency) -> f64 {
    times.mean().unwrap_or(0.0)
}

/// The minimum, mean, maximum and standard deviation.
fn spread(samples: &[f64]) -> [f64; 4] {
    let (count, extreme) =
        (samples.len() as f64, |pick| samples.iter().copied().reduce(pick).unwrap_or(0.0));
    let mean = ratio(samples.iter().sum(), count);
    let squares = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    [
        extreme(f64::min as fn(_, _) -> _),
        mean,
        extreme(f64::max),
        ratio(squares, count - 1.0).sqrt(),
    ]
}

pub fn render(report: &Report, in_sessions: bool, verbosity: u8) -> String {
    let (figures, window) = (Figures(report), report.window_s);
    let (lives, samples) = (figures.times(timing::CONNECTION), figures.samples(REPLIES_IN_SAMPLE));
    let [connections, requests, most_open, burst] =
        [CONNECTIONS, REQUESTS, MOST_OPEN, LONGEST_BURST].map(|name| figures.count(name));
    let replies = figures.times(timing::RESPONSE).count() as f64;
    let [head, content, footer] = [HEAD_BYTES, CONTENT_BYTES, TRAILER_BYTES]
        .map(|name| ratio(figures.count(name), replies).floor());
    let [min, avg, max, stddev] = spread(&samples);
    let classes = [1, 2, 3, 4, 5]
        .map(|class| format!("{class}xx={}", figures.count(&format!("{REPLIES_OF_CLASS}{class}"))));
    let (cpu, system) =
        report.clients.first().map_or((0.0, 0.0), |client| (client.cpu_s, client.system_cpu_s));
    let (user, traffic) = (
        (cpu - system).max(0.0),
        [REQUEST_BYTES, HEAD_BYTES, CONTENT_BYTES]
            .map(|name| figures.count(name))
            .iter()
            .sum::<f64>()
            / window,
    );

    let mut lines: Vec<_> = samples
        .iter()
        .filter(|_| verbosity > 0)
        .map(|rate| format!("reply-rate = {rate:<8.1}"))
        .collect();
    lines.push(format!("Maximum connect burst length: {burst}"));
    if verbosity > 1 {
        lines.extend(histogram(&lives));
    }
    lines.extend([
        format!("\nTotal: connections {connections} requests {requests} replies {replies} test-duration {window:.3} s"),
        format!(
            "\nConnection rate: {:.1} conn/s ({:.1} ms/conn, <={most_open} concurrent connections)",
            connections / window,
            ratio(1e3 * window, connections)
        ),
        format!(
            "Connection time [ms]: min {:.1} avg {:.1} max {:.1} median {:.1} stddev {:.1}",
            lives.min().unwrap_or(0.0),
            mean(&lives),
            lives.max().unwrap_or(0.0),
            lives.percentile(50.0).map_or(0.0, |median| median.floor() + 0.5),
            lives.deviation().unwrap_or(0.0)
        ),
        format!("Connection time [ms]: connect {:.1}", mean(&report.total.latency_ms.connect)),
        format!("Connection length [replies/conn]: {:.3}", ratio(replies, lives.count() as f64)),
        format!("\nRequest rate: {:.1} req/s ({:.1} ms/req)", requests / window, ratio(1e3 * window, requests)),
        format!("Request size [B]: {:.1}", ratio(figures.count(REQUEST_BYTES), requests).floor()),
        format!("\nReply rate [replies/s]: min {min:.1} avg {avg:.1} max {max:.1} stddev {stddev:.1} ({} samples)", samples.len()),
        format!("Reply time [ms]: response {:.1} transfer {:.1}", mean(&figures.times(timing::RESPONSE)), mean(&figures.times(timing::TRANSFER))),
        format!("Reply size [B]: header {head:.1} content {content:.1} footer {footer:.1} (total {:.1})", head + content + footer),
        format!("Reply status: {}", classes.join(" ")),
        format!(
            "\nCPU time [s]: user {user:.2} system {system:.2} (user {:.1}% system {:.1}% total {:.1}%)",
            100.0 * user / window,
            100.0 * system / window,
            100.0 * cpu / window
        ),
        format!("Net I/O: {:.1} KB/s ({:.1}*10^6 bps)", traffic / 1024.0, traffic * 8e-6),
        errors(&figures),
    ]);
    lines.extend(in_sessions.then(|| sessions(&figures)));
    lines.join("\n") + "\n"
}

fn histogram(lives: &Latency) -> Vec<String> {
    let mut bins = BTreeMap::<u64, u64>::new();
    lives.buckets().for_each(|(ms, count)| *bins.entry(ms as u64).or_default() += count);
    let mut lines = vec!["\nConnection lifetime histogram (time in ms):".to_owned()];
    for (&bin, count) in &bins {
        lines.extend((bin > 0 && !bins.contains_key(&(bin - 1))).then(|| format!("{:>14}", ':')));
        lines.push(format!("{:16.1} {count}", bin as f64 + 0.5));
    }
    lines
}

fn errors(figures: &Figures) -> String {
    let of = |kinds: &[&str]| {
        figures
            .family(BROKEN_BY)
            .filter(|(kind, _)| kinds.contains(kind))
            .map(|(_, count)| count)
            .sum::<u64>()
    };
    let total: u64 = figures.family(BROKEN_BY).map(|(_, count)| count).sum();
    let other = total - ERRORS.iter().map(|(_, kinds)| of(kinds)).sum::<u64>();
    let classes = ERRORS.map(|(class, kinds)| format!("{class} {}", of(kinds)));
    format!(
        "\nErrors: total {total} {}\nErrors: {} other {other}",
        classes[..4].join(" "),
        classes[4..].join(" ")
    )
}

fn sessions(figures: &Figures) -> String {
    let (good, failed) = (figures.times(timing::SESSION), figures.times(timing::FAILED_SESSION));
    let [min, _, max, stddev] = spread(&figures.samples(SESSIONS_IN_SAMPLE));
    let longest = figures
        .family(SESSIONS_OF_LENGTH)
        .filter_map(|(length, _)| length.parse::<u64>().ok())
        .max()
        .unwrap_or(0);
    let lengths: String = (0..=longest)
        .map(|length| format!(" {}", figures.count(&format!("{SESSIONS_OF_LENGTH}{length}"))))
        .collect();
    format!(
        "\nSession rate [sess/s]: min {min:.2} avg {:.2} max {max:.2} stddev {stddev:.2} ({}/{})\n\
        Session: avg {:.2} connections/session\nSession lifetime [s]: {:.1}\nSession failtime [s]: {:.1}\nSession length histogram:{lengths}",
        good.count() as f64 / figures.0.window_s,
        good.count(),
        good.count() + failed.count(),
        ratio(figures.count(SESSION_CONNECTIONS), good.count() as f64),
        mean(&good) / 1e3,
        mean(&failed) / 1e3,
    )
}
