//! Six workers and six clients, each in a network namespace behind a link of known speed.

use std::process::Stdio;

use crate::support::*;

const LINK: &str = "200mbit";

/// Hosts on a bridge that is in a namespace of its own, so that nothing can reach another network.
pub struct Lab {
    prefix: String,
    spaces: Vec<String>,
}

impl Lab {
    pub fn new(name: &str) -> Self {
        let mut lab =
            Self { prefix: format!("objload-{}-{name}-", std::process::id()), spaces: Vec::new() };
        let switch = lab.space("switch");
        run(&format!("ip -n {switch} link add name bridge0 up type bridge"));
        lab
    }

    fn space(&mut self, name: &str) -> String {
        let space = format!("{}{name}", self.prefix);
        run(&format!("ip netns add {space}"));
        self.spaces.push(space.clone());
        run(&format!("ip -n {space} link set lo up"));
        space
    }

    /// Adds a host at 10.77.0.`number`, with both directions of its link shaped by `tbf`.
    pub fn host(&mut self, name: &str, number: usize, tbf: &str) {
        self.space(name);
        self.add_nic(name, "eth0", &format!("10.77.0.{number}/24"), tbf);
    }

    /// Gives a host a link to the bridge, with both directions shaped by `tbf`.
    pub fn add_nic(&self, name: &str, nic: &str, address: &str, tbf: &str) {
        let (host, port) = (format!("{}{name}", self.prefix), format!("{name}-{nic}"));
        let switch = &self.spaces[0];
        run(&format!(
            "ip -n {switch} link add name {port} up master bridge0 type veth peer name {nic} netns {host}"
        ));
        run(&format!("ip -n {host} address add {address} dev {nic}"));
        run(&format!("ip -n {host} link set {nic} up"));
        for (space, device) in [(&host, nic), (switch, &port)] {
            run(&format!("tc -n {space} qdisc add dev {device} root tbf {tbf}"));
        }
    }

    /// Runs a command on a host, and requires it to succeed.
    pub fn run_on(&self, host: &str, line: &str) -> Ran {
        Ran::of(&mut command("ip", &format!("{} {line}", self.on(host)))).exits(0)
    }

    /// Changes the shaping of what a host sends.
    pub fn reshape(&self, host: &str, tbf: &str) {
        run(&format!("tc -n {}{host} qdisc replace dev eth0 root tbf {tbf}", self.prefix));
    }

    /// Holds what a host sends to 10.77.0.`number` to `rate`, and lifts the limit on all else that it sends.
    pub fn slow_path(&self, host: &str, number: usize, rate: &str) {
        for change in [
            "qdisc replace dev eth0 root handle 1: htb".into(),
            format!("class add dev eth0 parent 1: classid 1:1 htb rate {rate}"),
            format!(
                "filter add dev eth0 parent 1: protocol ip u32 match ip dst 10.77.0.{number} flowid 1:1"
            ),
        ] {
            run(&format!("tc -n {}{host} {change}", self.prefix));
        }
    }

    /// The arguments of `ip` that run a command on a host.
    pub fn on(&self, host: &str) -> String {
        format!("netns exec {}{host}", self.prefix)
    }

    pub fn nginx(&self, host: &str, site: &Site, http: &str) -> Daemon {
        site.nginx(&format!("ip {}", self.on(host)).split(' ').collect::<Vec<_>>(), http)
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for space in &self.spaces {
            let _ = command("ip", &format!("netns delete {space}")).output();
        }
    }
}

fn run(line: &str) {
    Ran::of(&mut command("env", line)).exits(0);
}

#[test]
#[ignore = "needs root, nginx and iperf3"]
fn the_three_patterns_fill_their_links() {
    let mut lab = Lab::new("patterns");
    let site = Site::new();
    let mut workers = Vec::new();
    for i in 1..=6 {
        let shaping = format!("rate {LINK} burst 128k latency 100ms");
        lab.host(&format!("w{i}"), i, &shaping);
        lab.host(&format!("c{i}"), 100 + i, &shaping);
        for key in 0..4 {
            site.write(&format!("www/b/{i}-{key}"), random_bytes(1, 4 << 20));
        }
        let others = format!(
            "location ~ ^/b/([^{i}])- {{ return 307 http://10.77.0.$1:29998$request_uri; }}"
        );
        workers.push(lab.nginx(
            &format!("w{i}"),
            &site,
            &format!("access_log off; server {{ listen 29998; {others} }}"),
        ));
    }
    let urls: String = (0..24)
        .map(|key| format!(" http://10.77.0.1:29998/b/{}-{}", key % 6 + 1, key / 6))
        .collect();

    let _iperf =
        Daemon::start(command("ip", &format!("{} iperf3 -s", lab.on("w1"))).stdout(Stdio::null()));
    wait_until("iperf3 listens", || {
        Ran::of(&mut command("ip", &format!("{} ss -ltn", lab.on("w1")))).stdout.contains(":5201")
    });
    let iperf =
        Ran::of(&mut command("ip", &format!("{} iperf3 -c 10.77.0.1 -R -t 4 -J", lab.on("c1"))))
            .json();
    let link = number(&iperf["end"]["sum_received"]["bits_per_second"]) / 8.0;

    let paired = format!(
        "paired --clients c1,c2,c3,c4,c5,c6 --launcher 'ip {}' --remote-path {BINARY}",
        lab.on("{}")
    );
    for (pattern, links, nodes) in
        [("single --worker 10.77.0.2", 1.0, 1), ("fan-in", 1.0, 6), (&paired, 6.0, 6)]
    {
        let line = format!("{} {BINARY} {pattern} -c 8 -d 5s --json {urls}", lab.on("c1"));
        let report = Ran::of(&mut command("ip", &line)).exits(0).json();
        println!(
            "{pattern:.7}: {:.3} of {links} x iperf3's {link:.0} B/s",
            number(&report["bytes_per_s"]) / (link * links)
        );
        assert_near(&report["bytes_per_s"], link * links, 0.05);
        assert_eq!(rows(&report["nodes"]).len(), nodes);
    }
}
