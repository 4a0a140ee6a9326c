use std::{
    net::{IpAddr, Ipv4Addr},
    rc::Rc,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use super::{
    connection::{Close, Connection},
    exchange::Exchange,
    flight::{Flight, Outcome},
    reading::{Reading, Verdict},
    shard::Shard,
    watch::Watch,
};
use crate::{
    Failure, FailureKind, Request, Sink, Url,
    http::Clearance,
    net::{pool::Route, stream::Stream},
};

/// Redirects choose the hosts, and each costs memory, so their number needs a limit.
const MAX_ORIGINS: usize = 4000;

/// Makes requests, one at a time, over its thread's pool, and counts them.
pub struct Client {
    pub(super) shard: Rc<Shard>,
    pub(super) watch: Rc<Watch>,
    pub(super) head: Vec<u8>,
    bypassed: Option<(String, IpAddr)>,
    /// When the turn was due; the next request's latency runs from then.
    pub(super) due: Option<Instant>,
    /// Requests in a row that reached no server.
    pub(super) misses: u32,
}

impl Client {
    pub(super) fn new(shard: Rc<Shard>) -> Self {
        Self {
            watch: shard.new_watch(),
            shard,
            head: Vec::new(),
            bypassed: None,
            due: None,
            misses: 0,
        }
    }

    /// Another client of the same thread, for requests in parallel within one turn.
    pub fn fork(&self) -> Self {
        Self::new(self.shard.clone())
    }

    /// Makes `request`, follows its redirects, and gives the final reply to `sink`.
    /// If the future is dropped, the request counts as unfinished.
    pub async fn call(&mut self, request: &Request<'_>, sink: &mut dyn Sink) -> Outcome {
        let tally = self.shard.tally.clone();
        let mut flight = Flight::new(&tally, request, self.due.take());
        let result = self.follow(*request, sink, &mut flight).await;
        self.watch.rest();
        self.misses = if result.is_err() && flight.first_byte.is_none() {
            self.misses.saturating_add(1)
        } else {
            0
        };
        flight.land(result)
    }

    /// Adds to one of the report's `counters`.
    pub fn count(&self, name: &str, amount: u64) {
        *self.shard.tally.borrow_mut().report.counters.entry(name.into()).or_default() += amount;
    }

    /// Adds a sample to one of the report's `timings_ms`.
    pub fn time(&self, name: &str, time: Duration) {
        self.shard
            .tally
            .borrow_mut()
            .report
            .timings_ms
            .entry(name.into())
            .or_default()
            .record(time);
    }

    /// The name of the node that gave `outcome`.
    pub fn node_of(&self, outcome: &Outcome) -> String {
        outcome.account.map_or_else(String::new, |account| {
            self.shard.tally.borrow().node_name(account).to_string()
        })
    }

    /// The names of the nodes behind `url`, as the report has them.
    pub async fn nodes(&self, url: &Url) -> Result<Vec<String>, Failure> {
        let nodes = self.shard.shared.resolver.resolve(url, self.shard.network()).await?;
        Ok(nodes.iter().map(|node| node.name.to_string()).collect())
    }

    async fn follow(
        &mut self,
        mut request: Request<'_>,
        sink: &mut dyn Sink,
        flight: &mut Flight<'_>,
    ) -> Result<bool, Failure> {
        let (mut location, mut first_ip, mut hops) = (None, None, 0);
        if let Some(via) = request.via {
            first_ip = Some(self.bypassed_ip(request.url).await);
            location = Some(via.with_target(request.url.target()));
        }
        loop {
            let url = location.as_ref().unwrap_or(request.url);
            let route = self.route(url, flight).await?;
            let (network, ip) = (self.shard.network(), route.address.ip());
            let clearance =
                network.trust.clearance((request.url, *first_ip.get_or_insert(ip)), (url, ip));
            match self.hop(&request, url, route, clearance, sink, flight).await {
                Ok(Verdict::Served) => return Ok(true),
                Ok(Verdict::Abandoned) => return Ok(false),
                Ok(Verdict::Redirect(_, to)) if hops == self.shard.network().max_redirects => {
                    let detail =
                        format!("still redirected after {hops} hops, to {to}; see --max-redirects");
                    return Err(Failure::new(FailureKind::TooManyRedirects, detail));
                }
                Ok(Verdict::Redirect(status, to)) => {
                    flight.redirect();
                    request.redirect(status);
                    (location, hops) = (Some(to), hops + 1);
                }
                Err(mut failure) => {
                    if clearance < Clearance::Everything
                        && matches!(failure.kind, FailureKind::Status(401 | 403))
                    {
                        failure.detail +=
                            " (after a redirect; --trust-redirects says who gets credentials)";
                    }
                    return Err(failure);
                }
            }
        }
    }

    /// An address of an origin that is gone around; the unspecified one if it has none here.
    async fn bypassed_ip(&mut self, url: &Url) -> IpAddr {
        if let Some((_, ip)) = self.bypassed.as_ref().filter(|(origin, _)| origin == url.origin()) {
            return *ip;
        }
        let nodes = Box::pin(self.shard.shared.resolver.resolve(url, self.shard.network())).await;
        let ip = nodes.map_or(Ipv4Addr::UNSPECIFIED.into(), |nodes| nodes[0].address.ip());
        self.bypassed.insert((url.origin().into(), ip)).1
    }

    pub(super) async fn route(&self, url: &Url, flight: &mut Flight<'_>) -> Result<Route, Failure> {
        loop {
            if let Some(route) = self.shard.pool.borrow_mut().route(url.origin()) {
                return Ok(route);
            }
            Box::pin(self.learn(url, flight)).await?;
        }
    }

    async fn learn(&self, url: &Url, flight: &mut Flight<'_>) -> Result<(), Failure> {
        let shard = &self.shard;
        if shard.pool.borrow().origins().max(shard.tally.borrow().node_count()) >= MAX_ORIGINS {
            let node = shard.tally.borrow_mut().node("other hosts".into());
            flight.visit(node);
            return Err(Failure::new(
                FailureKind::ClientLimit,
                "a run may reach 4,000 hosts at most",
            ));
        }
        self.watch.allow(shard.network().timeout, Instant::now());
        let found = self.watch.bound(shard.shared.resolver.resolve(url, shard.network())).await;
        let slow =
            || Failure::new(FailureKind::Dns, format!("no answer in time for {}", url.host()));
        let nodes = found.unwrap_or_else(|| Err(slow())).inspect_err(|_| {
            let node =
                shard.tally.borrow_mut().node(format!("{}:{}", url.host(), url.port()).into());
            flight.visit(node);
        })?;
        let numbered =
            nodes.into_iter().map(|node| (node.address, shard.tally.borrow_mut().node(node.name)));
        shard.pool.borrow_mut().learn(url.origin(), numbered);
        Ok(())
    }

    async fn hop(
        &mut self,
        request: &Request<'_>,
        url: &Url,
        route: Route,
        clearance: Clearance,
        sink: &mut dyn Sink,
        flight: &mut Flight<'_>,
    ) -> Result<Verdict, Failure> {
        let account = flight.visit(route.node);
        let mut idle = self.shard.take_idle(route, flight.now);
        loop {
            let mut connection = match idle.take() {
                Some(connection) => connection,
                None => Box::pin(self.connect(url, route, account, flight)).await?,
            };
            let reused = connection.used;
            self.head.clear();
            request.write_head(url, self.shard.network(), clearance, &mut self.head);
            let mut exchange =
                Exchange { shard: &self.shard, watch: &self.watch, connection: &mut connection };
            let (verdict, close) = match exchange.send(&mut self.head, request.body, flight).await {
                Ok(sending) => {
                    exchange.receive(sending, Reading::new(request, url, sink, flight)).await
                }
                Err(failure) => (Err(failure), Some(Close::Failure)),
            };
            let gone = |failure: &Failure| {
                matches!(failure.kind, FailureKind::ConnectionClosed | FailureKind::ConnectionReset)
            };
            let stale = reused && flight.first_byte.is_none() && verdict.as_ref().is_err_and(gone);
            match close {
                None => self.shard.pool.borrow_mut().put(route, connection),
                Some(reason) => connection.close(if stale { Close::Idle } else { reason }),
            }
            if !stale || !request.is_idempotent() {
                return verdict;
            }
            flight.charge(|stats| stats.retries += 1);
            flight.start_over();
        }
    }

    pub(super) async fn connect(
        &self,
        url: &Url,
        route: Route,
        account: usize,
        flight: &mut Flight<'_>,
    ) -> Result<Box<Connection>, Failure> {
        let (shard, network) = (&self.shard, self.shard.network());
        shard.make_room();
        let began = Instant::now();
        let tls = url.is_tls().then(|| shard.shared.tls.session(url.host())).transpose()?;
        self.watch.allow(network.timeout, began);
        let stream = self
            .watch
            .bound(Stream::connect(
                shard.source(route.address),
                route.address,
                tls,
                &network.tuning,
            ))
            .await;
        let slow =
            || Failure::new(FailureKind::ConnectTimeout, "no connection in time; see --timeout");
        let stream = stream.unwrap_or_else(|| Err(slow()))?;
        flight.now = Instant::now();
        (flight.sent_at, flight.outcome.connect) = (flight.now, Some(flight.now - began));
        flight.charge(|stats| {
            stats.connections_opened += 1;
            stats.latency_ms.connect.record(flight.now - began);
        });
        shard.shared.reached.store(true, Relaxed);
        let mut tally = shard.tally.borrow_mut();
        if let Some(source) = stream.local_ip().filter(|ip| !tally.sources.contains(ip)) {
            tally.sources.push(source);
        }
        drop(tally);
        Ok(Box::new(Connection::new(stream, shard.tally.clone(), account)))
    }
}
