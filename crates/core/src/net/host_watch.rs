//! The kernel's own account of the window: its work on each core, and each interface's bytes.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Instant,
};

use tokio::sync::oneshot;

use crate::report::{InterruptLoad, Traffic};

/// With fewer ticks of the kernel's clock, a hundred to the second, a share is too coarse.
const FEWEST_TICKS: u64 = 50;

/// Reads the counts on a thread of its own. That takes milliseconds on a large host, which a load
/// thread would add to its requests.
pub(crate) struct HostWatch {
    stop: mpsc::Sender<()>,
    counts: oneshot::Receiver<HostCounts>,
}

impl HostWatch {
    pub(crate) fn starting_at(start: Instant) -> Self {
        let (stop, stopped) = mpsc::channel();
        let (sender, counts) = oneshot::channel();
        // Without the thread there are no counts, and the run is as good.
        let _ = thread::Builder::new().name("objload-host".into()).spawn(move || {
            let wait = start.saturating_duration_since(Instant::now());
            if stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let before = HostCounts::now();
                let _ = stopped.recv();
                let _ = sender.send(HostCounts::now().since(&before));
            }
        });
        Self { stop, counts }
    }

    pub(crate) async fn finish(self) -> HostCounts {
        drop(self.stop);
        self.counts.await.unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct HostCounts {
    cores: BTreeMap<usize, Ticks>,
    pub interfaces: HashMap<String, Traffic>,
}

#[derive(Clone, Copy)]
struct Ticks {
    interrupts: u64,
    idle: u64,
    all: u64,
}

impl HostCounts {
    fn now() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        Self::parse(&read("/proc/stat"), &read("/proc/thread-self/net/dev"))
    }

    fn parse(stat: &str, net_dev: &str) -> Self {
        let cores = stat.lines().filter_map(|line| {
            let (cpu, rest) = line.strip_prefix("cpu")?.split_once(' ')?;
            let ticks @ [_user, _nice, _system, idle, iowait, irq, softirq, _steal] =
                numbers(rest)?;
            let all = ticks.iter().sum();
            Some((cpu.parse().ok()?, Ticks { interrupts: irq + softirq, idle: idle + iowait, all }))
        });
        let interfaces = net_dev.lines().filter_map(|line| {
            let (name, rest) = line.split_once(':')?;
            let [received, .., sent] = numbers::<9>(rest)?;
            Some((name.trim().to_owned(), Traffic { received, sent }))
        });
        Self { cores: cores.collect(), interfaces: interfaces.collect() }
    }

    /// A core or an interface that came, went or was reset meanwhile is left out.
    fn since(self, earlier: &Self) -> Self {
        let cores = self.cores.into_iter().filter_map(|(cpu, now)| {
            let before = earlier.cores.get(&cpu)?;
            let ticks = Ticks {
                interrupts: now.interrupts.checked_sub(before.interrupts)?,
                idle: now.idle.saturating_sub(before.idle),
                all: now.all.checked_sub(before.all)?,
            };
            Some((cpu, ticks))
        });
        let interfaces = self.interfaces.into_iter().filter_map(|(name, now)| {
            let before = earlier.interfaces.get(&name)?;
            let received = now.received.checked_sub(before.received)?;
            Some((name, Traffic { received, sent: now.sent.checked_sub(before.sent)? }))
        });
        Self { cores: cores.collect(), interfaces: interfaces.collect() }
    }

    /// The core that spent the largest share of its time on interrupts.
    pub(crate) fn most_interrupted_core(&self) -> Option<InterruptLoad> {
        let measured = self.cores.iter().filter(|(_, ticks)| ticks.all >= FEWEST_TICKS);
        let loads = measured.map(|(&cpu, ticks)| InterruptLoad {
            cpu,
            interrupt_share: ticks.interrupts as f64 / ticks.all as f64,
            idle_share: ticks.idle as f64 / ticks.all as f64,
        });
        loads.max_by(|a, b| a.interrupt_share.total_cmp(&b.interrupt_share))
    }
}

/// The first `N` numbers of a line.
fn numbers<const N: usize>(line: &str) -> Option<[u64; N]> {
    let numbers = line.split_whitespace().take(N).map_while(|word| word.parse().ok());
    Vec::from_iter(numbers).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_are_those_between_two_readings() {
        let before = HostCounts::parse(
            "cpu  9 0 9 9 0 0 900 0 0 0\ncpu0 5 0 5 5 0 0 900 0 0 0\ncpu12 4 0 4 4 0 0 0 0 0 0\nintr 1 2",
            "Inter-|   Receive\n  eth0: 100 1 0 0 0 0 0 0 7 1 0 0 0 0 0 0\n  eth1:900 1 0 0 0 0 0 0 7 1",
        );
        let after = HostCounts::parse(
            "cpu0 105 0 5 95 0 0 910 0 0 0\ncpu12 14 0 24 10 4 10 150 0 0 0\ncpu13 0 0 0 0 0 0 99 0",
            "  eth0: 5100 9 0 0 0 0 0 0 67 2 0 0 0 0 0 0\n  eth1:3 1 0 0 0 0 0 0 7 1",
        );
        let counts = after.since(&before);
        let expected = InterruptLoad { cpu: 12, interrupt_share: 0.8, idle_share: 0.05 };
        assert_eq!(counts.most_interrupted_core(), Some(expected));
        let traffic = Traffic { received: 5000, sent: 60 };
        assert_eq!(Vec::from_iter(counts.interfaces), [("eth0".into(), traffic)]);
    }
}
