//! Starts the load threads together, and makes one report of what they counted.

use std::{
    ops::ControlFlow,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use tokio::sync::oneshot;

use super::{
    Client,
    shard::{Part, Shard},
};
use crate::{
    Control, Drain, Error, Network, Plan, Progress, Report, Turn, Workload,
    net::{host, resolve::Resolver, tls::Tls},
    pace::Schedule,
    report::{Cell, ClientRow, Node, SCHEMA},
};

/// Descriptors for other things than connections: for the process, and for each load thread.
const SPARE_DESCRIPTORS: (u64, u64) = (24, 4);

/// What the load threads have in common.
pub(super) struct Shared {
    pub plan: Plan,
    pub control: Control,
    pub resolver: Resolver,
    pub tls: Tls,
    pub connections_per_thread: u64,
    pub schedule: Option<Mutex<Schedule>>,
    turns_left: Option<AtomicU64>,
    pub turns_begun: AtomicU64,
    /// Whether a count bounds the run. Its window then opens only when the warm-up's turns have
    /// ended: it may be short, and a request that began before it would inflate the rate.
    pub is_counted: bool,
    pub warm_turns: AtomicU64,
    /// When the window opened.
    pub opened: OnceLock<Instant>,
    /// The workload has nothing left to do.
    pub exhausted: AtomicBool,
    /// Some connection has been made.
    pub reached: AtomicBool,
}

impl Shared {
    fn new(plan: &Plan, turns: Option<u64>, control: &Control) -> Result<Self, Error> {
        plan.check()?;
        let threads = plan.thread_count() as u64;
        let (limit, spare) =
            (host::raise_descriptor_limit(), SPARE_DESCRIPTORS.0 + SPARE_DESCRIPTORS.1 * threads);
        let needed = plan.concurrency as u64 + spare;
        if needed > limit {
            return Err(Error::Descriptors { needed, limit });
        }
        Ok(Self {
            plan: plan.clone(),
            control: Control { cancel: control.cancel.child_token(), ..control.clone() },
            resolver: Resolver::default(),
            tls: Tls::new(&plan.network)?,
            // Every lane may be connecting, and those sockets are not counted as open yet.
            connections_per_thread: ((limit - needed).max(plan.concurrency as u64) / threads)
                .max(1),
            schedule: plan.pace.as_ref().map(|pace| pace.schedule(plan.seed, plan.share).into()),
            turns_left: plan.requests.map(|total| plan.share.of(total).into()),
            turns_begun: 0.into(),
            is_counted: turns.is_some(),
            warm_turns: 0.into(),
            opened: OnceLock::new(),
            exhausted: false.into(),
            reached: false.into(),
        })
    }

    pub(super) fn claim_turn(&self) -> bool {
        let claim =
            |left: &AtomicU64| left.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1)).is_ok();
        self.turns_left.as_ref().is_none_or(claim)
    }
}

/// Runs `workload` as `plan` says, on threads of its own. Dropping the future stops them.
pub async fn run<W: Workload>(
    plan: &Plan,
    workload: Arc<W>,
    control: &Control,
) -> Result<Report, Error> {
    let counts = [plan.requests.map(|total| plan.share.of(total)), workload.turns()];
    let turns = counts.into_iter().flatten().min();
    let shared = Arc::new(Shared::new(plan, turns, control)?);
    let _stop_on_drop = shared.control.cancel.clone().drop_guard();
    let look_up = async {
        for url in workload.origins() {
            // A failure here is met again, and counted, by each request.
            let _ = shared.resolver.resolve(&url, &plan.network).await;
            let _ = url.is_tls().then(|| shared.tls.config());
        }
    };
    control.cancel.run_until_cancelled(look_up).await.ok_or(Error::Cancelled)?;

    let threads = plan.thread_count();
    let lanes = |index| (plan.concurrency + threads - 1 - index) / threads;
    let mut started = Vec::new();
    for index in 0..threads {
        started.push(LoadThread::spawn(shared.clone(), workload.clone(), lanes(index)).await?);
    }
    let (now, wall) = (Instant::now(), SystemTime::now());
    let start = control.start.map_or(now, |start| start.max(now));
    control
        .tell(Progress::Started { duration: plan.duration.map(|time| time + plan.warmup), turns });
    let results: Vec<_> = started.into_iter().map(|thread| thread.go(start)).collect();
    let mut parts = Vec::new();
    for result in results {
        parts.push(result.await.map_err(|_| thread_lost())?);
    }

    let mut report = assemble(plan, parts, turns);
    let opened = wall + (*shared.opened.get().unwrap_or(&start) - now);
    report.started_unix_s =
        opened.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    report.plan = plan.describe();
    report.plan["workload"] = workload.describe();
    Ok(report)
}

struct LoadThread {
    start: oneshot::Sender<Instant>,
    result: oneshot::Receiver<Part>,
}

impl LoadThread {
    /// Returns when the thread is ready, so that its set-up is not in the window.
    async fn spawn<W: Workload>(
        shared: Arc<Shared>,
        workload: Arc<W>,
        lanes: usize,
    ) -> Result<Self, Error> {
        let ((tell_ready, ready), (start, await_start), (tell_result, result)) =
            (oneshot::channel(), oneshot::channel(), oneshot::channel());
        let body = move || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = match builder.enable_io().enable_time().build_local(Default::default()) {
                Ok(runtime) => runtime,
                Err(error) => return drop(tell_ready.send(Err(error))),
            };
            let _ = tell_ready.send(Ok(()));
            if let Ok(start) = await_start.blocking_recv() {
                let _ = tell_result
                    .send(runtime.block_on(Shard::new(shared, start).run(workload, lanes)));
            }
        };
        std::thread::Builder::new()
            .name("objload-load".into())
            .spawn(body)
            .map_err(Error::Thread)?;
        ready.await.map_err(|_| thread_lost())?.map_err(Error::Thread)?;
        Ok(Self { start, result })
    }

    fn go(self, start: Instant) -> oneshot::Receiver<Part> {
        let _ = self.start.send(start);
        self.result
    }
}

fn thread_lost() -> Error {
    Error::Thread(std::io::Error::other("it panicked"))
}

fn assemble(plan: &Plan, parts: Vec<Part>, turns: Option<u64>) -> Report {
    let version = env!("CARGO_PKG_VERSION").into();
    let mut report = Report { schema: SCHEMA, version, ..Report::default() };
    let mut client = ClientRow {
        name: host::name(),
        id: format!("{:032x}", rand::random::<u128>()),
        rank: Some(plan.share),
        threads: parts.len(),
        concurrency: plan.concurrency,
        drain: Some(if parts.iter().any(|part| part.copied) {
            Drain::Copy
        } else {
            Drain::Discard
        }),
        link_bits_per_s: host::link_bits_per_s(
            &parts.iter().flat_map(|part| part.sources.clone()).collect::<Vec<_>>(),
        ),
        ..ClientRow::default()
    };
    let (mut busiest_s, mut demand_s) = (0f64, 0f64);
    for Part { report: part, cpu: [user, system, waited], .. } in parts {
        busiest_s = busiest_s.max((user + system).as_secs_f64());
        demand_s = demand_s.max((user + system + waited).as_secs_f64());
        client.cpu_s += (user + system).as_secs_f64();
        client.system_cpu_s += system.as_secs_f64();
        report.absorb(part);
    }
    if let Some(pace) = &plan.pace {
        let end = plan.warmup
            + Duration::from_secs_f64(report.window_s).min(plan.duration.unwrap_or(Duration::MAX));
        let mut due =
            pace.schedule(plan.seed, plan.share).skip_while(|due| *due < plan.warmup).peekable();
        let pacing = report.pace.get_or_insert_default();
        while Some(pacing.offered) != turns && due.next_if(|due| *due < end).is_some() {
            pacing.offered += 1;
        }
        let next = due.next().filter(|next| Some(pacing.offered) == turns && *next > plan.warmup);
        pacing.offered_for_s = next.map(|next| (next - plan.warmup).as_secs_f64());
        pacing.started = pacing.started.min(pacing.offered);
    }
    report.derive();
    let cell = |Node { address, stats, .. }: &Node| Cell {
        address: address.clone(),
        bytes_per_s: stats.bytes_per_s,
        requests: stats.requests,
        bytes: stats.bytes,
        busy_s: stats.busy_s,
        tcp: stats.tcp,
    };
    client.nodes = report.nodes.iter().map(cell).collect();
    (client.window_s, client.bytes_per_s) = (report.window_s, report.total.bytes_per_s);
    client.busiest_thread = (busiest_s / report.window_s).min(1.0);
    client.thread_demand = (demand_s / report.window_s).min(1.0);
    report.clients = vec![client];
    report
}

/// Runs `errand` with a client whose requests are not reported: for listing, and other management.
pub async fn with_client<T, F>(network: &Network, control: &Control, errand: F) -> Result<T, Error>
where
    T: Send + 'static,
    F: AsyncFnOnce(&mut Client) -> T + Send + 'static,
{
    struct Errand<F, T>(Mutex<Option<(F, oneshot::Sender<T>)>>);

    impl<T: Send + 'static, F: AsyncFnOnce(&mut Client) -> T + Send + 'static> Workload
        for Errand<F, T>
    {
        async fn perform(&self, _: Turn, client: &mut Client) -> ControlFlow<()> {
            let errand = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some((errand, result)) = errand {
                let _ = result.send(errand(client).await);
            }
            ControlFlow::Break(())
        }
    }

    let (sender, result) = oneshot::channel();
    let plan = Plan { give_up: false, ..Plan::to_completion(network, 1) };
    run(&plan, Arc::new(Errand(Mutex::new(Some((errand, sender))))), &control.aside()).await?;
    result.await.map_err(|_| Error::Cancelled)
}
