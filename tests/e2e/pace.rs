//! Open-loop load.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use objload_core::{Client, Control, GapDistribution, Pace, Plan, Turn, Workload};

use crate::support::*;

#[test]
fn a_slow_server_shows_as_backlog_and_as_latency() {
    let sim = Sim::start(|it| {
        it.workers = 1;
        it.latency = Duration::from_millis(100);
    });
    let saved = sim.site.path("run.json").display().to_string();
    let report = report(&format!("--rate 100 -c 1 -d 2s -o {saved} {}", sim.urls));
    assert_near(&report["window_s"], 2.0, 0.05);
    assert_near(&report["requests_per_s"], 9.5, 0.2);
    // One connection that takes 100 ms a request gets through 20 of the 200 at most.
    assert_eq!(report["pace"]["offered"], 200);
    let began = number(&report["requests"]["ok"]) + number(&report["requests"]["unfinished"]);
    assert_eq!(number(&report["pace"]["started"]), began);
    assert!((180.0..=186.0).contains(&number(&report["pace"]["backlog"])), "{}", report["pace"]);
    assert!(
        number(&report["latency_ms"]["total"]["max"]) > 1500.0
            && number(&report["latency_ms"]["service"]["p50"]) < 200.0
    );
    assert_eq!(report["pace"]["lag_ms"]["count"], 1, "only the first had the connection free");
    let shown = objload(&format!("report {saved}")).prints("/s offered").stdout;
    let offered = shown.split_once("/s offered").unwrap().0.rsplit(' ').next().unwrap();
    assert_near(&offered.parse::<f64>().unwrap().into(), 100.0, 0.05);
}

#[tokio::test]
async fn a_stalled_client_does_not_blame_its_connections() {
    struct Stall;
    impl Workload for Stall {
        async fn perform(&self, turn: Turn, _: &mut Client) -> ControlFlow<()> {
            if turn.number == 0 {
                std::thread::sleep(Duration::from_millis(50));
            }
            ControlFlow::Continue(())
        }
    }
    let mut plan = Plan::default();
    plan.concurrency = 8;
    plan.threads = Some(1);
    plan.requests = Some(100);
    plan.pace = Some(Pace::steady(1000.0, GapDistribution::Fixed));
    let report = objload_core::run(&plan, Stall.into(), &Control::default()).await.unwrap();
    let pace = report.pace.unwrap();
    assert_eq!((pace.lag_ms.count(), pace.queued_ms.count()), (100, 0));
    assert!(pace.client_fell_behind());
}

#[test]
fn a_schedule_is_kept_across_steps_threads_and_clients() {
    let sim = Sim::start(|it| it.workers = 1);
    let fleet = format!("--clients a,b,c --launcher 'env HOST={{}}' --remote-path {BINARY}");
    for flags in ["--threads 3", &fleet] {
        let report = report(&format!("--rate 20:1s,200:1s {flags} {}", sim.urls));
        assert_eq!(report["pace"]["offered"], 220);
        assert_near(&report["requests"]["ok"], 220.0, 0.1);
        assert!(
            number(&report["timeline"][1]["requests_per_s"]) < 50.0
                && number(&report["timeline"][6]["requests_per_s"]) > 100.0
        );
    }
}

#[test]
fn random_gaps_follow_from_the_seed() {
    let sim = Sim::start(|it| it.workers = 1);
    let offered = |seed| {
        report(&format!("--rate 500 --gaps poisson -d 400ms --seed {seed} {}", sim.urls))["pace"]["offered"].clone()
    };
    assert!(offered(1) == offered(1) && offered(1) != offered(2));
}

#[test]
fn a_step_of_zero_is_a_pause() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let log = arrivals.clone();
    let server = Script::start(move |_, peer| {
        log.lock().unwrap().push(Instant::now());
        peer.reply("200 OK", "x")
    });
    let report = report(&format!("--rate 10:1s,0:1s,10:1s {}", server.url("/")));
    assert_eq!(report["plan"]["duration_s"], 3.0);
    assert_eq!(report["pace"]["offered"], 20);
    assert_near(&report["requests"]["ok"], 20.0, 0.2);
    assert!(rows(&report["findings"]).iter().all(|finding| finding["kind"] != "stall"));
    // The tenth request is due at 0.9 s, and the eleventh at 2 s.
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals[10] - arrivals[9] > Duration::from_millis(500));
}
