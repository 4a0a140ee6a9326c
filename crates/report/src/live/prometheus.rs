//! An endpoint that serves live counts to Prometheus.

use std::{
    convert::Infallible,
    fmt::{self, Write},
    io,
    net::SocketAddr,
    time::Duration,
};

use hyper::{Response, header::CONTENT_TYPE, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use objload_core::LiveCounts;
use tokio::{net::TcpListener, sync::watch, task::JoinSet, time::timeout};

use super::counts::Counts;

/// Scrapers that stall must not use up the load's descriptors.
const MAX_SCRAPES: usize = 8;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(10);

/// An endpoint for Prometheus to scrape. It stops when dropped.
#[derive(Debug)]
pub struct Prometheus {
    address: SocketAddr,
    totals: watch::Sender<Counts>,
    _server: JoinSet<()>,
}

impl Prometheus {
    /// Listens at `HOST:PORT`, on the current tokio runtime.
    ///
    /// # Errors
    ///
    /// If the address cannot be resolved or bound.
    pub async fn listen(address: &str) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let totals = watch::Sender::default();
        let address = listener.local_addr()?;
        Ok(Self {
            address,
            _server: JoinSet::from_iter([serve(listener, totals.subscribe())]),
            totals,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Adds what a [`Progress::Load`](objload_core::Progress::Load) holds.
    pub fn add(&self, counts: &[LiveCounts]) {
        self.totals.send_modify(|totals| totals.add(counts));
    }
}

async fn serve(listener: TcpListener, totals: watch::Receiver<Counts>) {
    let mut scrapes = JoinSet::new();
    loop {
        if scrapes.len() == MAX_SCRAPES {
            scrapes.join_next().await;
        }
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let totals = totals.clone();
        let answer = service_fn(move |_| {
            let mut text = String::new();
            let _ = expose(&totals.borrow(), &mut text);
            let mut reply = Response::new(text);
            reply
                .headers_mut()
                .extend("text/plain; version=0.0.4".parse().map(|it| (CONTENT_TYPE, it)));
            async { Ok::<_, Infallible>(reply) }
        });
        let scrape =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), answer);
        scrapes.spawn(timeout(SCRAPE_TIMEOUT, scrape));
    }
}

fn expose(totals: &Counts, out: &mut String) -> fmt::Result {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let labels = |row: &LiveCounts| {
        format!("operation=\"{}\",node=\"{}\"", quoted(&row.operation), quoted(&row.node))
    };
    let mut family = |name: &str, kind: &str, help: &str, value: fn(&LiveCounts) -> u64| {
        writeln!(out, "# HELP objload_{name} {help}\n# TYPE objload_{name} {kind}")?;
        totals
            .rows()
            .try_for_each(|row| writeln!(out, "objload_{name}{{{}}} {}", labels(row), value(row)))
    };
    family("requests_total", "counter", "Requests that succeeded.", |row| row.ok)?;
    family("errors_total", "counter", "Requests that failed.", |row| row.failed)?;
    family("bytes_total", "counter", "Body bytes, as they move.", |row| row.bytes)?;
    family(
        "withdrawn_bytes_total",
        "counter",
        "Those of them whose request then failed or was redirected.",
        |row| row.bytes_withdrawn,
    )?;
    family("pending_requests", "gauge", "Requests under way.", |row| row.pending.max(0) as u64)?;

    let name = "objload_latency_seconds";
    writeln!(
        out,
        "# HELP {name} The latency of requests that succeeded.\n# TYPE {name} histogram"
    )?;
    for row in totals.rows() {
        let labels = labels(row);
        let mut below = 0;
        for (bound, count) in LiveCounts::BOUNDS_S.iter().zip(row.latency_counts) {
            below += count;
            let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
            writeln!(out, "{name}_bucket{{{labels},le=\"{bound}\"}} {below}")?;
        }
        writeln!(out, "{name}_sum{{{labels}}} {}", row.latency_sum.as_secs_f64())?;
        writeln!(out, "{name}_count{{{labels}}} {below}")?;
    }
    Ok(())
}
