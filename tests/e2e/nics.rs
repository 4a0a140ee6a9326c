//! Several NICs from one process, and threads that are pinned.

use std::process::Stdio;

use serde_json::Value;

use crate::{namespaces::Lab, support::*};

const FAST: &str = "rate 200mbit burst 128k latency 50ms";
const SLOW: &str = "rate 50mbit burst 128k latency 50ms";
const UNLIMITED: &str = "rate 20gbit burst 4m latency 50ms";
const OBJECT: &str = "http://10.77.0.1/object";

/// A server, and a client whose eth0 and eth1 are on the server's subnet.
struct TwoNics {
    _nginx: Daemon,
    site: Site,
    lab: Lab,
}

impl TwoNics {
    fn new(name: &str, [eth0, eth1]: [&str; 2]) -> Self {
        let mut lab = Lab::new(name);
        lab.host("server", 1, UNLIMITED);
        lab.host("client", 100, eth0);
        lab.add_nic("client", "eth1", "10.77.0.101/24", eth1);
        for setting in ["arp_ignore=1", "arp_announce=2", "rp_filter=2"] {
            lab.run_on("client", &format!("sysctl net.ipv4.conf.all.{setting}"));
        }
        let site = Site::new();
        site.write("www/object", random_bytes(1, 1 << 20));
        let http = "access_log off; server { listen 80; }";
        Self { _nginx: lab.nginx("server", &site, http), site, lab }
    }

    fn load(&self, flags: &str) -> Value {
        self.lab.run_on("client", &format!("{BINARY} --json {flags}")).json()
    }
}

fn nics(report: &Value) -> &[Value] {
    rows(&report["clients"][0]["nics"])
}

/// The kind and the NIC of each finding about one.
fn blamed(report: &Value) -> Vec<String> {
    let findings = rows(&report["findings"]).iter().filter_map(|finding| {
        let kind = finding["kind"].as_str().filter(|kind| kind.ends_with("_nic"))?;
        Some(format!("{kind} {}", finding["subject"].as_str()?.split(' ').next()?))
    });
    findings.collect()
}

#[test]
fn a_nics_row_holds_the_runs_own_counts() {
    let server = Script::start(|seen, peer| match seen.number % 5 {
        0 => peer.send("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut").and_then(|()| hang_up()),
        _ => peer.reply("200 OK", "0123456789"),
    });
    for bind in ["", "--bind lo", "--bind lo,127.0.0.2,lo"] {
        let line = format!("-n 100 --warmup 50ms --threads 3 {bind} --json {}", server.url("/"));
        let report = objload(&line).json();
        let [nic] = nics(&report) else { panic!("{report:#}") };
        assert_eq!(nic["name"], "lo");
        assert_eq!(nic["body_bytes"]["received"], report["bytes"]["ok"]);
        for field in ["requests", "connections_opened", "bytes_per_s"] {
            assert_eq!(nic[field], report[field], "{field}");
        }
        assert!(number(&nic["requests"]["failed"]) > 0.0);
    }
}

#[test]
fn threads_run_on_the_chosen_cpus() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..1024).rfind(|&cpu| allowed.is_set(cpu)).unwrap();
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let report = report(&format!("-n 20 --cpus {cpu} {}", server.url("/")));
    assert_eq!(report["clients"][0]["threads"], 1);
    assert_eq!(nics(&report)[0]["cpus"], cpu.to_string());
}

#[test]
fn what_the_host_lacks_is_refused_before_any_request() {
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    for (flag, complaint) in [
        ("--bind absent0", "--bind: this host has no interface \"absent0\""),
        ("--bind 127.0.0.256", "an IP address or the name of an interface"),
        ("--bind ../lo", "an IP address or the name of an interface"),
        ("--cpus 1023", "--cpus: this process cannot be pinned to CPU 1023"),
        ("--cpus 3-1", "such as 0-15,32"),
    ] {
        objload(&format!("-n 1 {flag} {}", server.url("/"))).exits(2).says(complaint);
    }
    assert!(server.seen().is_empty());
}

#[test]
#[ignore = "needs root, nginx and iperf3"]
fn two_nics_are_filled_as_iperf3_fills_them() {
    let two = TwoNics::new("fill", [FAST, FAST]);
    let lab = &two.lab;
    let iperf = |host, flags: String| command("ip", &format!("{} iperf3 {flags}", lab.on(host)));
    let _servers = [0, 1].map(|nic| {
        let server =
            Daemon::start(iperf("server", format!("-s -p 520{nic}")).stdout(Stdio::null()));
        wait_until("iperf3 listens", || {
            lab.run_on("server", "ss -ltn").stdout.contains(&format!(":520{nic}"))
        });
        server
    });
    let clients = [0, 1].map(|nic| {
        let flags = format!("-c 10.77.0.1 -p 520{nic} -B 10.77.0.10{nic} --bind-dev eth{nic}");
        iperf("client", flags + " -R -t 4 -J").stdout(Stdio::piped()).spawn().unwrap()
    });
    let rate =
        |client| number(&Ran::after(client).json()["end"]["sum_received"]["bits_per_second"]);
    let both = clients.map(rate).iter().sum::<f64>() / 8.0;

    for flags in ["--threads 1", "--threads 3"] {
        let report = two.load(&format!("--bind eth0,eth1 -c 8 -d 5s {flags} {OBJECT}"));
        println!("{flags}: {:.3} of iperf3's {both:.0} B/s", number(&report["bytes_per_s"]) / both);
        assert_near(&report["bytes_per_s"], both, 0.05);
        for nic in nics(&report) {
            assert_near(&nic["bytes_per_s"], both / 2.0, 0.05);
            assert_near(
                &nic["kernel_bytes"]["received"],
                number(&nic["body_bytes"]["received"]),
                0.1,
            );
        }
        assert_eq!(blamed(&report), [""; 0]);
    }
}

#[test]
#[ignore = "needs root and nginx"]
fn a_slow_nic_is_named_unless_it_states_that_speed() {
    let two = TwoNics::new("slow", [FAST, SLOW]);
    let flags = format!("--bind eth0,eth1 -c 10 -d 4s {OBJECT}");
    let report = two.load(&flags);
    assert_eq!(blamed(&report), ["lagging_nic eth1"]);
    // It does not hold the other back.
    assert_near(&nics(&report)[0]["bytes_per_s"], 0.95 * 25e6, 0.1);

    // A veth's speed is only nominal, so cards stand in for them. This one command sees the mount.
    for (nic, speed) in [("eth0", "200\n"), ("eth1", "50\n")] {
        two.site.write(&format!("net/{nic}/speed"), speed);
        two.site.write(&format!("net/{nic}/device/numa_node"), "0\n");
    }
    let stated = format!("mount --bind {} /sys/class/net", two.site.path("net").display());
    let line = format!("sh -c '{stated} && exec {BINARY} --json {flags}'");
    let report = two.lab.run_on("client", &line).json();
    assert_eq!(blamed(&report), [""; 0]);
    for (nic, connections) in nics(&report).iter().zip([8, 2]) {
        assert_eq!(nic["connections_opened"], connections);
        assert_eq!(nic["numa_node"], 0);
        assert_near(&nic["line_rate_share"], 0.95, 0.1);
    }
}

#[test]
#[ignore = "needs root and nginx"]
fn a_nic_that_is_bypassed_or_cut_off_is_named() {
    let two = TwoNics::new("astray", [FAST, FAST]);
    // The server now sends what is meant for eth1 to eth0, as it may after an unlucky ARP reply.
    two.lab.run_on("server", "ip route add 10.77.0.101 via 10.77.0.100");
    let report = two.load(&format!("--bind 10.77.0.100,10.77.0.101 -c 8 -d 5s {OBJECT}"));
    assert_eq!(blamed(&report), ["bypassed_nic eth1"]);
    let report = two.load(&format!("--bind eth0,eth1 -c 8 -d 3s {OBJECT}"));
    assert_eq!(blamed(&report), ["lagging_nic eth1"]);
}

#[test]
#[ignore = "needs root and nginx"]
fn a_node_on_one_nics_subnet_is_reached_by_that_nic() {
    let two = TwoNics::new("rails", [FAST, FAST]);
    two.lab.run_on("client", "ip address flush dev eth1");
    two.lab.run_on("client", "ip address add 10.78.0.101/24 dev eth1");
    two.lab.run_on("server", "ip address add 10.78.0.1/24 dev eth0");
    let report = two.load(&format!("--bind eth0,eth1 -n 40 {OBJECT} http://10.78.0.1/object"));
    for (nic, node) in nics(&report).iter().zip(["10.77.0.1:80", "10.78.0.1:80"]) {
        assert_eq!(rows(&nic["nodes"]), [node]);
        assert_eq!(nic["requests"]["ok"], 20);
    }
}
