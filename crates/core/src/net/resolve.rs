//! From a host name to the nodes behind it. One lookup serves all threads.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::sync::OnceCell;

use super::{
    lookup::addresses,
    nics::Nic,
    nodes::{Host, KnownNodes},
    recheck::{Name, Recheck},
};
use crate::{Failure, Network, Url};

pub(crate) struct Resolver {
    hosts: Mutex<HashMap<String, Arc<OnceCell<Arc<Name>>>>>,
    pub nodes: KnownNodes,
}

impl Resolver {
    pub(crate) fn new(first_turn: usize, nics: Vec<Nic>) -> Self {
        Self { hosts: Mutex::default(), nodes: KnownNodes::new(first_turn, nics) }
    }

    pub(crate) async fn resolve(&self, url: &Url, network: &Network) -> Result<Arc<Host>, Failure> {
        let name = format!("{}:{}", url.host(), url.port());
        let lookup = {
            let mut hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
            hosts.entry(name.clone()).or_default().clone()
        };
        let first_lookup = async || {
            let found = addresses(url, network, &self.nodes.nics).await?;
            let host_name = (found.len() == 1).then_some(name.as_str());
            Ok(Arc::new(Name::new(self.nodes.new_host(host_name, &found))))
        };
        lookup.get_or_try_init(first_lookup).await.map(|name| name.host())
    }

    /// Notes that `address` gave no connection for `url`. The caller should run what it returns.
    pub(crate) fn note_failure(&self, url: &Url, address: SocketAddr) -> Option<Recheck> {
        let name = format!("{}:{}", url.host(), url.port());
        let hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        hosts.get(&name)?.get()?.note_failure(address)
    }
}
