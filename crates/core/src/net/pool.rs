//! One thread's idle connections, by origin and address.

use std::net::SocketAddr;

use foldhash::HashMap;

/// One address of one origin. Connections are only reused on the route they were made for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    id: usize,
    pub address: SocketAddr,
    /// The node's number in the tally.
    pub node: usize,
}

struct Origin {
    routes: Vec<Route>,
    turn: usize,
}

pub(crate) struct Pool<C> {
    origins: HashMap<String, Origin>,
    idle: Vec<Vec<C>>,
    next_victim: usize,
}

impl<C> Pool<C> {
    pub(crate) fn new() -> Self {
        Self { origins: HashMap::default(), idle: Vec::new(), next_victim: 0 }
    }

    /// The origin's routes in turn, so that its addresses get even shares of the requests.
    pub(crate) fn route(&mut self, origin: &str) -> Option<Route> {
        let origin = self.origins.get_mut(origin)?;
        origin.turn = if origin.turn + 1 < origin.routes.len() { origin.turn + 1 } else { 0 };
        origin.routes.get(origin.turn).copied()
    }

    /// Adds an origin's addresses, each with its node, unless it is known already.
    pub(crate) fn learn(&mut self, origin: &str, nodes: impl Iterator<Item = (SocketAddr, usize)>) {
        let route = |(address, node)| {
            self.idle.push(Vec::new());
            Route { id: self.idle.len() - 1, address, node }
        };
        let routes = || Origin { routes: nodes.map(route).collect(), turn: 0 };
        self.origins.entry(origin.to_owned()).or_insert_with(routes);
    }

    pub(crate) fn origins(&self) -> usize {
        self.origins.len()
    }

    /// The most recently used idle connection, whose congestion window is the warmest.
    pub(crate) fn take(&mut self, route: Route) -> Option<C> {
        self.idle[route.id].pop()
    }

    pub(crate) fn put(&mut self, route: Route, connection: C) {
        self.idle[route.id].push(connection);
    }

    /// Gives up an idle connection, from each route in turn.
    pub(crate) fn evict(&mut self) -> Option<C> {
        (0..self.idle.len()).find_map(|_| {
            self.next_victim = (self.next_victim + 1) % self.idle.len();
            self.idle[self.next_victim].pop()
        })
    }
}
