//! Chooses the NIC for each request of one thread.
//!
//! Each NIC keeps its own part of the thread's lanes. If they took requests in turn, all lanes
//! would end up waiting for the slowest NIC, and the others would be held to its speed.

use std::{cell::Cell, net::IpAddr, rc::Rc};

use super::nics::Nic;

pub(crate) struct Spread(Vec<Rc<Usage>>);

/// One thread's use of one NIC.
struct Usage {
    number: usize,
    nic: Nic,
    /// It is zero for another thread's NIC, which is used only for nodes that ours do not reach.
    lanes: f64,
    under_way: Cell<u64>,
    begun: Cell<u64>,
}

/// A request's hold on a NIC, until it is dropped.
pub(crate) struct Lease(Rc<Usage>);

impl Spread {
    pub(crate) fn new(nics: &[Nic], lanes_by_nic: &[f64]) -> Self {
        let usages = nics.iter().zip(lanes_by_nic).enumerate().map(|(number, (nic, &lanes))| {
            Usage { number, nic: nic.clone(), lanes, under_way: Cell::new(0), begun: Cell::new(0) }
        });
        Self(usages.map(Rc::new).collect())
    }

    /// The source addresses of this thread's own NICs.
    pub(crate) fn own_sources(&self) -> Vec<IpAddr> {
        let own = self.0.iter().filter(|usage| usage.lanes > 0.0);
        own.flat_map(|usage| usage.nic.addresses.iter().copied()).collect()
    }

    /// The NIC for a request to `peer`. It is `None` if the run is bound to none.
    pub(crate) fn lease(&self, peer: IpAddr) -> Option<Lease> {
        let able = self.0.iter().filter(|usage| usage.nic.sources_for(peer).next().is_some());
        let usage = able.min_by_key(|usage| usage.rank(peer))?;
        usage.under_way.update(|count| count + 1);
        usage.begun.update(|count| count + 1);
        Some(Lease(usage.clone()))
    }
}

impl Usage {
    /// The lowest is chosen: on the peer's subnet, then our own, then with a lane free, and then
    /// the furthest behind its share of the requests.
    fn rank(&self, peer: IpAddr) -> impl Ord + use<> {
        let is_foreign = self.lanes == 0.0;
        let lanes = if is_foreign { 1.0 } else { self.lanes };
        let times_full = (self.under_way.get() as f64 / lanes) as u64;
        // Numbers that are not negative sort as their bits do.
        let progress = (self.begun.get() as f64 / lanes).to_bits();
        (!self.nic.is_on_subnet_of(peer), is_foreign, times_full, progress)
    }
}

impl Lease {
    /// The NIC's place among those that the run is bound to.
    pub(crate) fn number(&self) -> usize {
        self.0.number
    }

    pub(crate) fn nic(&self) -> &Nic {
        &self.0.nic
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.under_way.update(|count| count - 1);
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use super::*;

    const V4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
    const V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

    fn spread(addresses: [IpAddr; 2], lanes: [f64; 2]) -> Spread {
        let nics = addresses.map(|address| {
            let mut nic = Nic::default();
            nic.addresses.push(address);
            nic
        });
        Spread::new(&nics, &lanes)
    }

    #[test]
    fn a_light_load_is_shared_by_the_lanes() {
        let spread = spread([V4, V4], [0.25, 0.75]);
        assert_eq!((0..400).filter(|_| spread.lease(V4).unwrap().number() == 0).count(), 100);
    }

    #[test]
    fn a_stuck_nic_holds_only_its_own_lanes() {
        let spread = spread([V4, V4], [2.0, 6.0]);
        let mut leases = Vec::new();
        for _ in 0..100 {
            leases.retain(|lease: &Lease| lease.number() == 0);
            leases.resize_with(8, || spread.lease(V4).unwrap());
            assert_eq!(leases.iter().filter(|lease| lease.number() == 0).count(), 2);
        }
    }

    #[test]
    fn another_threads_nic_is_used_only_if_ours_cannot_be() {
        let alike = spread([V4, V4], [0.0, 1.0]);
        let leases = [(); 5].map(|()| alike.lease(V4).unwrap());
        assert!(leases.iter().all(|lease| lease.number() == 1));
        assert_eq!(spread([V6, V4], [0.0, 1.0]).lease(V6).unwrap().number(), 0);
    }
}
