//! Which NICs each load thread uses, and which CPUs it runs on.
//!
//! The threads are laid side by side on a line, each as wide as its lanes. The same line is cut
//! among the NICs by their speeds. So most threads have one NIC, and can run beside it.

use std::{collections::HashMap, ops::Range};

use super::{nics::Nic, sysfs::Sysfs};
use crate::Plan;

/// The place of one load thread.
#[derive(Debug)]
pub(crate) struct ThreadPlace {
    /// How many of its lanes each NIC has. They need not be whole.
    pub lanes_by_nic: Vec<f64>,
    /// The CPUs to pin it to, if it is pinned.
    pub cpus: Option<Vec<usize>>,
}

/// A place for each thread of `plan`, in a process that may use the `allowed` CPUs.
pub(crate) fn lay_out(
    plan: &Plan,
    nics: &[Nic],
    allowed: &[usize],
    sysfs: &Sysfs,
) -> Vec<ThreadPlace> {
    let threads = plan.thread_count();
    let mut pinned_by_node = HashMap::<u32, usize>::new();
    // A thread for which its node has no CPU left runs better far away than on a shared one.
    let mut near = |nic: &Nic| {
        let node = nic.numa_node?;
        let mut cpus = sysfs.cpus_of(node)?.as_slice().to_vec();
        cpus.retain(|cpu| allowed.contains(cpu));
        let pinned = pinned_by_node.entry(node).or_default();
        *pinned += 1;
        (*pinned <= cpus.len()).then_some(cpus)
    };

    let mut first_lane = 0;
    let places = (0..threads).map(|thread| {
        let lanes = first_lane..first_lane + plan.lanes_of_thread(thread, threads);
        first_lane = lanes.end;
        let lanes_by_nic = cut(lanes, plan.concurrency, nics);
        let cpus = match plan.cpus.as_ref().map(|cpus| cpus.as_slice()) {
            Some(chosen) => Some(vec![chosen[thread * chosen.len() / threads]]),
            None => {
                let main = nics.iter().zip(&lanes_by_nic).max_by(|a, b| a.1.total_cmp(b.1));
                main.and_then(|(nic, _)| near(nic))
            }
        };
        ThreadPlace { lanes_by_nic, cpus }
    });
    places.collect()
}

/// How much of `lanes`, out of `all_lanes`, falls to each NIC. If any NIC states no speed, all
/// count as equal.
fn cut(lanes: Range<usize>, all_lanes: usize, nics: &[Nic]) -> Vec<f64> {
    let speeds: Option<Vec<u64>> =
        nics.iter().map(|nic| nic.megabits_per_s.map(u64::from)).collect();
    let speeds = speeds.unwrap_or_else(|| vec![1; nics.len()]);
    // In whole numbers, so that rounding gives no thread a sliver of its neighbour's NIC.
    let lane_width: u64 = speeds.iter().sum();
    let (from, to) = (lanes.start as u64 * lane_width, lanes.end as u64 * lane_width);
    let mut start = 0;
    let overlaps = speeds.iter().map(|speed| {
        let end = start + speed * all_lanes as u64;
        let overlap = end.min(to).saturating_sub(start.max(from));
        start = end;
        overlap as f64 / lane_width as f64
    });
    overlaps.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::sysfs::tests::two_sockets;

    fn places(names: &[&str], allowed: Range<usize>, plan: &Plan) -> Vec<ThreadPlace> {
        let root = two_sockets();
        let sysfs = Sysfs(root.path());
        let nics = Vec::from_iter(names.iter().map(|name| Nic::new(name, &sysfs)));
        lay_out(plan, &nics, &Vec::from_iter(allowed), &sysfs)
    }

    fn plan(threads: usize, concurrency: usize) -> Plan {
        Plan { threads: Some(threads), concurrency, ..Plan::default() }
    }

    fn pins(places: Vec<ThreadPlace>) -> Vec<String> {
        let text = |cpus| crate::CpuList::sorted(cpus).unwrap().to_string();
        places.into_iter().map(|place| place.cpus.map_or("any".into(), text)).collect()
    }

    #[test]
    fn lanes_follow_the_speeds_for_any_number_of_threads() {
        for (names, expected) in [(["eth0", "eth2"], [25.0, 75.0]), (["eth2", "veth0"], [50.0; 2])]
        {
            for threads in 1..=64 {
                let places = places(&names, 0..32, &plan(threads, 100));
                let lanes = |nic| places.iter().map(|it| it.lanes_by_nic[nic]).sum::<f64>();
                assert_eq!([0, 1].map(lanes), expected, "{threads} threads");
                assert!(places.iter().filter(|it| !it.lanes_by_nic.contains(&0.0)).count() <= 1);
            }
        }
    }

    #[test]
    fn threads_run_on_the_allowed_cpus_of_their_nics_node() {
        let (node0, node1) = ("0-7,16-23", "8-15,24-31");
        let pins = |names: &[&str], allowed| pins(places(names, allowed, &plan(4, 64)));
        assert_eq!(pins(&["eth0", "eth2"], 0..32), [node0, node1, node1, node1]);
        assert_eq!(pins(&["eth1", "eth0"], 4..12), ["8-11", "8-11", "4-7", "4-7"]);
        assert_eq!(pins(&["eth0", "eth1"], 0..8), ["0-7", "0-7", "any", "any"]);
        assert_eq!(pins(&["eth1", "eth2"], 0..11), ["8-10", "8-10", "8-10", "any"]);
        for names in [&[][..], &["bond0"], &["eth3"]] {
            assert_eq!(pins(names, 0..32), ["any"; 4]);
        }
    }

    #[test]
    fn chosen_cpus_override_the_nodes() {
        let pins = |threads| {
            let plan = Plan { threads, cpus: "9-10,2-3".parse().ok(), ..Plan::default() };
            pins(places(&["eth0", "eth1"], 0..32, &plan))
        };
        assert_eq!(pins(None), ["9", "10", "2", "3"]);
        assert_eq!(pins(Some(2)), ["9", "2"]);
        assert_eq!(pins(Some(8)), ["9", "9", "10", "10", "2", "2", "3", "3"]);
    }
}
