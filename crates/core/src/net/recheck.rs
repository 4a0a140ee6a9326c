//! Looks a name up again after one of its addresses has failed, because it may have moved.

use std::{
    collections::HashSet,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{sync::OwnedMutexGuard, time::sleep};

use super::{
    lookup::look_up,
    nodes::{Host, KnownNodes},
};
use crate::{Network, Url};

const RECHECK_EVERY: Duration = Duration::from_secs(1);

/// One name and port, and what is behind it now.
pub(super) struct Name {
    host: Mutex<Arc<Host>>,
    /// The addresses that a connection has failed to, since the last lookup.
    failed: Mutex<HashSet<SocketAddr>>,
    /// The most addresses that it has had at once. The one task that looks it up holds the lock.
    most_addresses: Arc<tokio::sync::Mutex<usize>>,
}

/// The right to look one name up again, which one task has at a time.
pub(crate) struct Recheck {
    name: Arc<Name>,
    most_addresses: OwnedMutexGuard<usize>,
}

impl Name {
    pub(super) fn new(host: Arc<Host>) -> Self {
        Self {
            most_addresses: Arc::new(host.nodes.len().into()),
            host: Mutex::new(host),
            failed: Mutex::default(),
        }
    }

    pub(super) fn host(&self) -> Arc<Host> {
        self.host.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Returns a recheck for the caller to run, unless one is running.
    pub(super) fn note_failure(self: &Arc<Self>, address: SocketAddr) -> Option<Recheck> {
        self.failed.lock().unwrap_or_else(PoisonError::into_inner).insert(address);
        let most_addresses = self.most_addresses.clone().try_lock_owned().ok()?;
        Some(Recheck { name: self.clone(), most_addresses })
    }

    fn take_failed(&self) -> HashSet<SocketAddr> {
        std::mem::take(&mut self.failed.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn replace_host(&self, new: Arc<Host>) {
        let mut host = self.host.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *host, new).mark_outdated();
    }
}

impl Recheck {
    /// Goes on for as long as connections fail, or the name has fewer addresses than it had. No
    /// failure would announce the return of a node that was taken out of it.
    pub(crate) async fn run(mut self, nodes: &KnownNodes, url: &Url, network: &Network) {
        loop {
            let failed = self.name.take_failed();
            let old = Vec::from_iter(self.name.host().nodes.iter().map(|node| node.address));
            if failed.is_empty() && old.len() >= *self.most_addresses {
                return;
            }
            // While the name has no address, the old ones are the best guess.
            if let Ok(found) = look_up(url, network, &nodes.nics).await {
                let new = next_addresses(&old, &failed, found, *self.most_addresses);
                *self.most_addresses = new.len().max(*self.most_addresses);
                if new != old {
                    self.name.replace_host(nodes.new_host(None, &new));
                }
            }
            sleep(RECHECK_EVERY).await;
        }
    }
}

/// An address is given up only if it has failed and is no longer `found`. Some services answer each
/// lookup with other addresses, and following that would throw away connections that work.
fn next_addresses(
    old: &[SocketAddr],
    failed: &HashSet<SocketAddr>,
    mut found: Vec<SocketAddr>,
    most_addresses: usize,
) -> Vec<SocketAddr> {
    let is_of_the_family = |new: &SocketAddr| old.iter().any(|it| it.is_ipv4() == new.is_ipv4());
    if found.iter().any(is_of_the_family) {
        found.retain(is_of_the_family);
    }
    let mut new = old.to_vec();
    new.retain(|address| found.contains(address) || !failed.contains(address));
    let room = most_addresses.max(found.len()).saturating_sub(new.len());
    new.extend(found.into_iter().filter(|address| !old.contains(address)).take(room));
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_failed_and_is_gone_is_replaced() {
        let addresses = |ports: &[u16]| {
            Vec::from_iter(ports.iter().map(|&port| SocketAddr::from(([127, 0, 0, 1], port))))
        };
        let cases: [[&[u16]; 4]; 6] = [
            [&[1, 2, 3], &[2], &[1, 2, 3], &[1, 2, 3]],
            [&[1, 2, 3], &[2], &[1, 3], &[1, 3]],
            [&[1, 3], &[], &[1, 2, 3], &[1, 3, 2]],
            [&[1, 2, 3], &[2], &[7, 8, 9], &[1, 3, 7]],
            [&[1, 2, 3], &[1, 2, 3], &[7], &[7]],
            [&[1, 2, 3], &[2], &[1, 2, 3, 4], &[1, 2, 3, 4]],
        ];
        for [old, failed, found, expected] in cases.map(|case| case.map(addresses)) {
            assert_eq!(next_addresses(&old, &HashSet::from_iter(failed), found, 3), expected);
        }
    }
}
