//! Starts the workers, and tells a test what they hold and have done.

use std::{fmt, io, net::SocketAddr, sync::Arc};

use tokio::task::JoinSet;

use crate::{
    config::Config,
    ledger::Ledger,
    objects::{self, BUCKET},
    server::{listen, serve},
    state::State,
    worker::Worker,
};

/// A running cluster. It stops when dropped.
pub struct Cluster {
    state: Arc<State>,
    _workers: JoinSet<()>,
}

impl Cluster {
    /// Starts the workers on the current tokio runtime.
    ///
    /// # Errors
    ///
    /// If a value in `config` is out of range, or a port is taken.
    pub async fn start(config: Config) -> io::Result<Self> {
        config.check().map_err(|fault| io::Error::new(io::ErrorKind::InvalidInput, fault))?;
        let ports = (0..config.workers).map(|index| config.port.map_or(0, |first| first + index));
        let listeners = ports.map(listen).collect::<io::Result<Vec<_>>>()?;
        let addresses = listeners.iter().map(|it| it.local_addr()).collect::<io::Result<_>>()?;
        let state = Arc::new(State::new(config, addresses));
        let mut workers = JoinSet::new();
        for (index, listener) in listeners.into_iter().enumerate() {
            workers.spawn(serve(Worker::new(state.clone(), index), listener));
        }
        Ok(Self { state, _workers: workers })
    }

    /// Where the workers listen.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.state.addresses
    }

    /// The URL of each of the cluster's own objects, through the first worker.
    pub fn urls(&self) -> Vec<String> {
        let url =
            |index| format!("http://{}/{BUCKET}/{}", self.state.addresses[0], objects::key(index));
        (0..self.state.config.keys).map(url).collect()
    }

    /// The number of the worker that owns `key`.
    pub fn owner(&self, key: &str) -> usize {
        self.state.owner(key)
    }

    /// The first 10,000 requests in AIStore's protocol that were not for an object, with their bodies.
    pub async fn management_log(&self) -> Vec<(String, serde_json::Value)> {
        self.state.ais.lock().await.log.clone()
    }

    /// The cluster's own count of what it has done.
    pub fn ledger(&self) -> &Ledger {
        &self.state.ledger
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("addresses", &self.addresses()).finish_non_exhaustive()
    }
}
