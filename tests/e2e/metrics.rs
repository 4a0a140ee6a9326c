//! Live metrics.

use std::net::TcpStream;

use serde_json::Value;

use crate::support::*;

#[test]
fn statsd_gets_every_request_and_byte_by_node() {
    let (sim, collector) = (
        Sim::start(|config| config.faults = vec![objload_sim::Fault::Truncate(50)]),
        Collector::new(),
    );
    let report = report(&format!("{} -d 1.5s --statsd 127.0.0.1:{}", sim.urls, collector.port()));
    let metrics = collector.metrics();
    for node in rows(&report["nodes"]) {
        let name = node["address"].as_str().unwrap().replace(['.', ':'], "_");
        let sum = |what: &str| sum_of(&metrics, &format!(".get.{name}.{what}"));
        let sent = [sum("requests"), sum("errors"), sum("bytes") - sum("withdrawn")];
        let bytes = number(&node["bytes"]["ok"]) + number(&node["bytes"]["unfinished"]);
        assert_eq!(
            sent,
            [number(&node["requests"]["ok"]), number(&node["requests"]["failed"]), bytes]
        );
    }
}

#[test]
fn a_body_that_breaks_late_makes_no_counter_negative() {
    let server = Script::start(|_, peer| {
        peer.send(
            "HTTP/1.1 200 OK\r\nContent-Length: 2000\r\n\r\n".to_owned() + &"x".repeat(1000),
        )?;
        std::thread::sleep(std::time::Duration::from_millis(2500));
        hang_up()
    });
    let collector = Collector::new();
    objload(&format!("-n 1 --statsd 127.0.0.1:{} {}", collector.port(), server.url("/"))).exits(1);
    let metrics = collector.metrics();
    assert!(metrics.iter().all(|(_, value)| *value >= 0.0), "{metrics:?}");
    assert_eq!([sum_of(&metrics, ".bytes"), sum_of(&metrics, ".withdrawn")], [1000.0; 2]);
}

#[test]
fn a_dead_collector_and_a_stalled_scraper_stop_nothing() {
    let (sim, [dead, port]) = (Sim::start(|_| {}), free_ports());
    let line = format!("{} -d 1.5s --json --statsd 127.0.0.1:{dead} --prometheus {port}", sim.urls);
    let child = command(BINARY, &line).spawn().unwrap();
    await_port(port);
    let _stalled = TcpStream::connect(("127.0.0.1", port)).unwrap();
    objload(&line).exits(2).says("--prometheus 127.0.0.1:");
    assert_near(&Ran::after(child).exits(0).json()["window_s"], 1.5, 0.1);
}

#[test]
#[ignore = "needs prometheus and curl"]
fn prometheus_answers_each_query_of_the_dashboard() {
    let (sim, [ours, theirs]) = (Sim::start(|config| config.bytes_per_s = Some(1e6)), free_ports());
    let _load =
        Daemon::start(&mut command(BINARY, &format!("{} -d 60s --prometheus {ours}", sim.urls)));
    let scrape = format!(
        "scrape_configs: [{{job_name: objload, scrape_interval: 1s, static_configs: [{{targets: ['127.0.0.1:{ours}']}}]}}]"
    );
    let (config, data) = (sim.site.write("prometheus.yml", scrape), sim.site.path("tsdb"));
    let flags = format!(
        "--config.file={config} --storage.tsdb.path={} --web.listen-address=127.0.0.1:{theirs}",
        data.display()
    );
    let _prometheus = Daemon::start(&mut command("prometheus", &flags));
    let query = |query: &str| {
        let mut curl = command(
            "curl",
            &format!("-s --noproxy * http://127.0.0.1:{theirs}/api/v1/query --data-urlencode"),
        );
        let reply = Ran::of(curl.arg(format!("query={}", query.replace("$__rate_interval", "4s"))));
        let reply: Value = serde_json::from_str(&reply.stdout).unwrap_or_default();
        let results = reply["data"]["result"].as_array().into_iter().flatten();
        results.map(|it| it["value"][1].as_str().unwrap().parse().unwrap()).collect::<Vec<f64>>()
    };
    wait_until("there are samples", || query("sum(count_over_time(up[1m]))").first() >= Some(&5.0));
    let dashboard: Value =
        serde_json::from_str(include_str!("../../examples/grafana-dashboard.json")).unwrap();
    let queries: Vec<_> =
        rows(&dashboard["panels"]).iter().flat_map(|panel| rows(&panel["targets"])).collect();
    for target in &queries {
        assert!(!query(target["expr"].as_str().unwrap()).is_empty(), "{target}");
    }
    assert_near(&query(queries[0]["expr"].as_str().unwrap()).iter().sum::<f64>().into(), 4e6, 0.2);
    let lint =
        format!("curl -s --noproxy '*' http://127.0.0.1:{ours}/metrics | promtool check metrics");
    Ran::of(command("sh", "-c").arg(lint)).exits(0);
}
