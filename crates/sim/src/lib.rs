//! A storage cluster on loopback, with a known speed and switchable faults. Each worker owns some
//! of the keys and answers 307 for the others. It is built on hyper, and shares no code with the
//! client that it tests.
//!
//! ```
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let cluster = objload_sim::Cluster::start(objload_sim::Config::default()).await?;
//! assert_eq!(cluster.urls().len(), 64);
//! # Ok(()) }
//! ```

mod ais;
mod config;
mod ledger;
mod objects;
mod s3;
mod throttle;
mod worker;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use tokio::{net::TcpSocket, task::JoinSet};

pub use config::{Config, Fault};
pub use ledger::Ledger;
pub use objects::content;

use worker::{State, Worker};

/// The bucket that holds the cluster's own objects.
pub const BUCKET: &str = "data";

/// A running cluster. It stops when dropped.
pub struct Cluster {
    state: Arc<State>,
    _workers: JoinSet<()>,
}

impl Cluster {
    /// Starts the workers on the current tokio runtime.
    pub async fn start(config: Config) -> io::Result<Self> {
        config.check().map_err(|fault| io::Error::new(io::ErrorKind::InvalidInput, fault))?;
        let listen = |index: u16| {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true)?;
            socket
                .bind((Ipv4Addr::LOCALHOST, config.port.map_or(0, |first| first + index)).into())?;
            socket.listen(16_384)
        };
        let listeners = (0..config.workers).map(listen).collect::<io::Result<Vec<_>>>()?;
        let addresses = listeners.iter().map(|it| it.local_addr()).collect::<io::Result<_>>()?;
        let state = Arc::new(State::new(config, addresses));
        let serve = |(index, listener)| Worker::new(state.clone(), index).serve(listener);
        Ok(Self { _workers: listeners.into_iter().enumerate().map(serve).collect(), state })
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

    /// The first 10,000 requests in AIStore's dialect that were not for an object, with their bodies.
    pub async fn management_log(&self) -> Vec<(String, serde_json::Value)> {
        self.state.ais.lock().await.log.clone()
    }

    /// The cluster's own count of what it has done.
    pub fn ledger(&self) -> &Ledger {
        &self.state.ledger
    }
}
