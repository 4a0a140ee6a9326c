//! Facts about the machine that the client runs on.

use std::{net::IpAddr, time::Duration};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the soft limit on descriptors as far as it goes, and returns it.
pub(crate) fn raise_descriptor_limit() -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub(crate) fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The user and system time that the calling thread has used, and how long it has waited for a core.
pub(crate) fn thread_times() -> [Duration; 3] {
    let [user, system] = super::kernel::thread_cpu();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let waited = counts.split(' ').nth(1).and_then(|nanoseconds| nanoseconds.parse().ok());
    [user, system, Duration::from_nanos(waited.unwrap_or(0))]
}

/// The summed speed of the interfaces that hold `addresses`, if each states one.
pub(crate) fn link_bits_per_s(addresses: &[IpAddr]) -> Option<f64> {
    let interfaces = if_addrs::get_if_addrs().ok()?.into_iter();
    let used: std::collections::BTreeSet<_> =
        interfaces.filter(|it| addresses.contains(&it.ip())).map(|it| it.name).collect();
    let megabits = |name| {
        let speed = std::fs::read_to_string(format!("/sys/class/net/{name}/speed")).ok()?;
        speed.trim().parse::<u32>().ok().map(f64::from)
    };
    used.iter().map(megabits).sum::<Option<f64>>().filter(|&sum| sum > 0.0).map(|sum| sum * 1e6)
}
