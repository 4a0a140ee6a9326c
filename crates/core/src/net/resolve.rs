//! From a host name to the nodes behind it. Each name is looked up once a run, for all threads.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{net::TcpStream, sync::OnceCell, time::timeout};

use crate::{Failure, FailureKind, Network, Url};

const FAMILY_PROBE: Duration = Duration::from_millis(500);

/// One socket address, and what the report calls it.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub address: SocketAddr,
    pub name: Arc<str>,
}

type Lookup = Arc<OnceCell<Vec<Node>>>;

#[derive(Default)]
pub(crate) struct Resolver {
    lookups: Mutex<HashMap<String, Lookup>>,
    /// The first name that each address was met by, so that a node with two names has one row.
    names: Mutex<HashMap<SocketAddr, Arc<str>>>,
}

impl Resolver {
    /// The nodes behind `url`; never none.
    pub(crate) async fn resolve(&self, url: &Url, network: &Network) -> Result<Vec<Node>, Failure> {
        let name = format!("{}:{}", url.host(), url.port());
        let lookup = {
            let mut lookups = self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
            lookups.entry(name.clone()).or_default().clone()
        };
        let nodes = lookup.get_or_try_init(async || {
            let addresses = addresses(url, network).await?;
            let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
            let node = |&address: &SocketAddr| {
                let name = if addresses.len() == 1 { name.clone() } else { address.to_string() };
                Node { address, name: names.entry(address).or_insert_with(|| name.into()).clone() }
            };
            Ok(addresses.iter().map(node).collect())
        });
        nodes.await.cloned()
    }
}

pub(crate) async fn addresses(url: &Url, network: &Network) -> Result<Vec<SocketAddr>, Failure> {
    let (host, port) = (url.host(), url.port());
    let unknown = |cause: &dyn std::fmt::Display| {
        Failure::new(FailureKind::Dns, format!("cannot resolve {host}: {cause}"))
    };
    let pin = network.resolve.iter().find(|pin| pin.host == host && pin.port == port);
    let mut found: Vec<SocketAddr> = match pin {
        Some(pin) => pin.addresses.iter().map(|&ip| (ip, port).into()).collect(),
        None => {
            let lookup = tokio::net::lookup_host((host.trim_matches(['[', ']']), port));
            lookup.await.map_err(|error| unknown(&error))?.collect()
        }
    };
    let bindable =
        |to: &SocketAddr| network.bind.iter().any(|from: &IpAddr| from.is_ipv4() == to.is_ipv4());
    found.retain(|to| network.bind.is_empty() || bindable(to));
    found.sort();
    found.dedup();
    let (Some(&first), Some(&last)) = (found.first(), found.last()) else {
        return Err(unknown(&"it has no address of the source address's family"));
    };
    // Both families of a name lead to the same servers, and many listen on only one.
    if pin.is_none() && first.is_ipv4() != last.is_ipv4() {
        let ipv4 = accepts(first).await || !accepts(last).await;
        found.retain(|address| address.is_ipv4() == ipv4);
    }
    Ok(found)
}

async fn accepts(address: SocketAddr) -> bool {
    matches!(timeout(FAMILY_PROBE, TcpStream::connect(address)).await, Ok(Ok(_)))
}
