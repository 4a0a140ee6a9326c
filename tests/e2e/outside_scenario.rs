//! Scenarios from outside the project's crates, on a fleet: the ready handshake and the barrier.

use std::{
    fs::File,
    ops::ControlFlow,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use objload_core::{
    Client, Control, Discard, Error, Outcome, Plan, Report, Request, Scenario, Turn, Url, Workload,
    report::{Ending, SweepBy},
    run,
};
use objload_fleet::{Agent, Fleet};
use objload_patterns::{
    Sweep,
    sessions::{Sessions, Shape, Tap, Targets, counter},
};
use serde::{Deserialize, Serialize};
use tokio::{
    net::unix::pipe,
    task::{JoinHandle, spawn_blocking},
    time::{sleep, timeout},
};

use crate::support::*;

/// A fleet whose agents are tasks of this process. Its launcher joins each through two named pipes.
struct InProcess {
    fleet: Fleet,
    agents: Vec<JoinHandle<()>>,
    _site: Site,
}

impl InProcess {
    fn start<S: Scenario>(members: usize) -> Self {
        let site = Site::new();
        let folder = site.path("").display().to_string();
        let script = format!("cat {folder}/$1.out & exec cat >{folder}/$1.in");
        let mut fleet = Fleet::new((0..members).map(|rank| format!("m{rank}")));
        fleet.launcher = format!("sh {} {{}}", site.write("launch.sh", script));
        let mut agents = Vec::new();
        for name in &fleet.clients {
            let stem = format!("{folder}/{name}");
            Ran::of(&mut command("mkfifo", &format!("{stem}.in {stem}.out"))).exits(0);
            agents.push(tokio::spawn(serve_over_pipes::<S>(stem)));
        }
        Self { fleet, agents, _site: site }
    }

    async fn run(&self, scenario: &impl Scenario, plan: &Plan) -> Result<Report, Error> {
        let control = Control::default();
        let run = must_be_send(self.fleet.run(scenario, plan, &control));
        timeout(Duration::from_secs(60), run).await.expect("the fleet hangs")
    }
}

async fn serve_over_pipes<S: Scenario>(stem: String) {
    // Opening a named pipe blocks until its other end is opened.
    let open = move || {
        let input = File::open(format!("{stem}.in")).unwrap();
        (input, File::create(format!("{stem}.out")).unwrap())
    };
    let (input, output) = spawn_blocking(open).await.unwrap();
    let input = pipe::Receiver::from_file(input).unwrap();
    let output = pipe::Sender::from_file(output).unwrap();
    let _ = Agent::new().with::<S>().serve(input, output).await;
}

fn must_be_send<F: Future + Send>(future: F) -> F {
    future
}

fn start_server() -> (Script, Url) {
    let server = Script::start(|_, peer| peer.reply("200 OK", "x"));
    let url = server.url("/").parse().unwrap();
    (server, url)
}

/// Reads one URL. Rank 1 is slow to get ready for each phase, and may then fail.
#[derive(Clone, Serialize, Deserialize)]
struct SlowStart {
    url: Url,
    phases: u32,
    fails: bool,
}

impl Workload for SlowStart {
    async fn perform(&self, _: Turn, client: &mut Client) -> ControlFlow<()> {
        client.call(&Request::new("get", "GET", &self.url), &mut Discard).await;
        sleep(Duration::from_millis(10)).await;
        ControlFlow::Continue(())
    }
}

impl Scenario for SlowStart {
    const NAME: &str = "slow-start";
    type Error = Error;

    async fn run(&self, plan: &Plan, control: &Control) -> Result<Report, Error> {
        let mut last_phase = Report::default();
        for _ in 0..self.phases {
            if plan.share.index() == 1 {
                sleep(Duration::from_secs(2)).await;
                if self.fails {
                    return Err(Error::Invalid("the disk is full".into()));
                }
            }
            last_phase = run(plan, self.clone().into(), control).await?;
        }
        Ok(last_phase)
    }
}

#[tokio::test]
async fn windows_coincide_though_one_member_is_slow_to_get_ready() {
    let (_server, url) = start_server();
    for phases in [1, 2] {
        let scenario = SlowStart { url: url.clone(), phases, fails: false };
        let plan = Plan::timed(Duration::from_secs(1));
        let report = InProcess::start::<SlowStart>(2).run(&scenario, &plan).await.unwrap();
        assert_eq!(report.clients.len(), 2);
        assert!(report.clients.iter().all(|client| client.start_s < 0.5), "{:?}", report.notes);
        assert_eq!(report.plan["scenario"], "slow-start");
        assert_eq!(report.plan["clients"], 2);
    }
}

#[tokio::test]
async fn a_member_that_fails_before_the_start_lets_no_load_out() {
    let (server, url) = start_server();
    let scenario = SlowStart { url, phases: 1, fails: true };
    let result = InProcess::start::<SlowStart>(3).run(&scenario, &Plan::counted(9)).await;
    assert_eq!(result.unwrap_err().to_string(), "client m1: the disk is full");
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn an_agent_names_the_scenario_that_it_does_not_know() {
    let (server, url) = start_server();
    let scenario = SlowStart { url, phases: 1, fails: false };
    let result = InProcess::start::<Sessions>(1).run(&scenario, &Plan::counted(1)).await;
    let error = result.unwrap_err().to_string();
    assert!(
        error.contains(r#"does not know the scenario "slow-start", only ["sessions"]"#),
        "{error}"
    );
    assert!(server.seen().is_empty());
}

/// How many steps each rank has finished. Only the test of an early pass looks at it.
static STEPS_DONE: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// Each rank takes its number of steps, and meets the others after each.
#[derive(Clone, Serialize, Deserialize)]
struct Steps {
    url: Url,
    steps_of_rank: Vec<u64>,
    /// This rank never reaches the first barrier.
    stuck_rank: Option<usize>,
}

struct Stepper {
    scenario: Steps,
    rank: usize,
    control: Control,
}

impl Workload for Stepper {
    async fn perform(&self, _: Turn, client: &mut Client) -> ControlFlow<()> {
        let Steps { url, steps_of_rank, stuck_rank } = &self.scenario;
        for step in 1..=steps_of_rank[self.rank] {
            client.call(&Request::new("get", "GET", url), &mut Discard).await;
            match *stuck_rank {
                Some(rank) if rank == self.rank => std::future::pending().await,
                Some(_) => {}
                None => {
                    // A different rank is the last one in each step.
                    sleep(Duration::from_millis(10 * ((step + self.rank as u64) % 3))).await;
                    STEPS_DONE[self.rank].store(step, SeqCst);
                }
            }
            if self.control.barrier().await.is_err() {
                break;
            }
            client.count("passed", 1);
            let is_behind = |(done, &steps): (&AtomicU64, _)| done.load(SeqCst) < step.min(steps);
            client.count("early", STEPS_DONE.iter().zip(steps_of_rank).any(is_behind).into());
        }
        ControlFlow::Break(())
    }
}

impl Scenario for Steps {
    const NAME: &str = "steps";
    type Error = Error;

    async fn run(&self, plan: &Plan, control: &Control) -> Result<Report, Error> {
        let rank = plan.share.index() as usize;
        let stepper = Stepper { scenario: self.clone(), rank, control: control.clone() };
        run(plan, stepper.into(), control).await
    }
}

#[tokio::test]
async fn nobody_passes_a_barrier_early_and_nobody_waits_for_a_member_that_has_finished() {
    let (_server, url) = start_server();
    let scenario = Steps { url, steps_of_rank: vec![100, 10, 100], stuck_rank: None };
    let plan = Plan::to_completion(&Default::default(), 1);
    let report = InProcess::start::<Steps>(3).run(&scenario, &plan).await.unwrap();
    assert_eq!(report.counters["passed"], 210);
    assert_eq!(report.counters.get("early").copied().unwrap_or(0), 0);
}

#[tokio::test]
async fn a_lost_member_releases_those_who_wait_at_a_barrier() {
    let (server, url) = start_server();
    let scenario = Steps { url, steps_of_rank: vec![5; 3], stuck_rank: Some(1) };
    let plan = Plan::to_completion(&Default::default(), 1);
    let members = InProcess::start::<Steps>(3);
    let lose_one = async {
        while server.seen().len() < 3 {
            sleep(Duration::from_millis(10)).await;
        }
        sleep(Duration::from_millis(200)).await;
        members.agents[1].abort();
    };
    let (report, ()) = tokio::join!(members.run(&scenario, &plan), lose_one);
    let report = report.unwrap();
    let lost = report.clients.iter().filter(|client| client.lost.is_some());
    assert_eq!(Vec::from_iter(lost.map(|client| client.name.as_str())), ["m1"]);
    assert_eq!(report.ending, Ending::Cancelled);
    assert_eq!(report.counters.get("passed"), None);
    assert_eq!(server.seen().len(), 3);
}

#[tokio::test]
async fn sessions_share_their_paths_out_over_a_fleet() {
    let (server, url) = start_server();
    let mut sessions = Sessions::new(&url, Shape::Connection { calls: 1, burst: 1 });
    let paths = Vec::from_iter((0..7).map(|path| format!("/{path}")));
    sessions.targets = Targets::List { targets: paths.clone(), wrap: false };
    let plan = Plan::to_completion(&Default::default(), 1);
    let report = InProcess::start::<Sessions>(2).run(&sessions, &plan).await.unwrap();
    let mut requested = server.targets();
    requested.sort();
    assert_eq!(requested, paths);
    assert_eq!(report.counters[counter::CONNECTIONS], 7);
    assert_eq!(report.counters[counter::MOST_OPEN], 2);
    assert!(report.notes.iter().any(|note| note.contains("sums of each client's highest")));
}

#[tokio::test]
async fn a_tap_sees_every_step_of_a_sweep_but_cannot_go_to_a_fleet() {
    static REQUESTS: AtomicU64 = AtomicU64::new(0);
    struct Counting;
    impl Tap for Counting {
        fn request(&self, _: u64, _: &[u8], _: &[u8]) {
            REQUESTS.fetch_add(1, SeqCst);
        }
        fn reply(&self, _: u64, _: &[u8], _: &[u8], _: &Outcome) {}
    }
    let (_server, url) = start_server();
    let mut sessions = Sessions::new(&url, Shape::Connection { calls: 2, burst: 1 });
    sessions.tap = Some(Box::new(Counting));
    let plan = Plan::counted(3);
    let control = Control::default();
    assert!(sessions.check(&plan, 2).is_err());
    let result = InProcess::start::<Sessions>(1).run(&sessions, &plan).await;
    assert!(result.unwrap_err().to_string().contains("`Sessions::tap` works only on this host"));

    let sweep = Sweep::new(SweepBy::Concurrency, vec![1.0, 2.0]).unwrap();
    let unprepared = sweep.run_scenario(&sessions, &plan, None, &control).await;
    assert!(unprepared.unwrap_err().to_string().contains("must be prepared first"));
    sessions.prepare(&plan, 1, &control).await.unwrap();
    must_be_send(sweep.run_scenario(&sessions, &plan, None, &control)).await.unwrap();
    assert_eq!(REQUESTS.load(SeqCst), 12);
}
