//! One load thread: its lanes, its connections, and the clock that sweeps and ends them.

use std::{
    cell::{Cell, RefCell},
    net::{IpAddr, SocketAddr},
    rc::{Rc, Weak},
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
    time::{Duration, Instant},
};

use tokio::{
    sync::{Mutex, Notify},
    task::{JoinSet, spawn_local},
    time::sleep_until,
};

use super::{
    connection::{Close, Connection},
    lane::lane,
    occupancy::Occupancy,
    run::Shared,
    tally::Tally,
    watch::Watch,
};
use crate::{
    Drain, Network, Progress, Report, Workload,
    net::{
        alarm::Alarm,
        host::thread_times,
        pool::{Pool, Route},
    },
    report::{Ending, series::TICK},
};

const BUFFER: usize = 256 * 1024;
const DRAIN_POLL: Duration = Duration::from_millis(1);
const GIVE_UP_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Shard {
    pub shared: Arc<Shared>,
    /// Moved on by the time that the warm-up takes to drain.
    pub start: Cell<Instant>,
    window_opened: Notify,
    pub tally: Rc<RefCell<Tally>>,
    pub pool: RefCell<Pool<Box<Connection>>>,
    /// For every read of this thread. It is never held across a wait.
    pub buffer: RefCell<Box<[u8]>>,
    pub discarding: Cell<bool>,
    pub copied: Cell<bool>,
    pub stopping: Cell<bool>,
    /// With a pace, lanes are made as they are needed, and the free ones queue for the alarm.
    pub alarm: Mutex<Alarm>,
    pub lanes: Occupancy,
    watches: RefCell<Vec<Weak<Watch>>>,
    next_source: Cell<usize>,
}

/// What a load thread hands back.
pub(super) struct Part {
    pub report: Report,
    /// User time, system time, and time spent waiting for a core.
    pub cpu: [Duration; 3],
    pub copied: bool,
    pub sources: Vec<IpAddr>,
}

impl Shard {
    pub(super) fn new(shared: Arc<Shared>, start: Instant) -> Rc<Self> {
        Rc::new(Self {
            discarding: Cell::new(shared.plan.drain == Drain::Discard && cfg!(target_os = "linux")),
            shared,
            start: start.into(),
            window_opened: Notify::new(),
            tally: Rc::new(Tally::new().into()),
            pool: Pool::new().into(),
            buffer: RefCell::new(vec![0; BUFFER].into()),
            copied: false.into(),
            stopping: false.into(),
            alarm: Mutex::default(),
            lanes: Occupancy::default(),
            watches: RefCell::default(),
            next_source: 0.into(),
        })
    }

    pub(super) fn network(&self) -> &Network {
        &self.shared.plan.network
    }

    pub(super) fn is_warming(&self) -> bool {
        self.tally.borrow().opened.is_none()
    }

    /// Enters a turn as one of the warm-up, unless that is over.
    pub(super) fn join_warm_up(&self) -> bool {
        if !self.is_warming() {
            return false;
        }
        // Counted before the clock is read, so that no other thread opens the window in between.
        self.shared.warm_turns.fetch_add(1, SeqCst);
        let in_time = !self.shared.is_counted || Instant::now() < self.opens();
        if !in_time {
            self.shared.warm_turns.fetch_sub(1, SeqCst);
        }
        in_time
    }

    pub(super) async fn await_window(&self) {
        while self.shared.is_counted && self.is_warming() {
            self.window_opened.notified().await;
        }
    }

    fn opens(&self) -> Instant {
        self.start.get() + self.shared.plan.warmup
    }

    /// Opens the window if its time has come, and says whether it did.
    fn try_open_window(&self, now: Instant) -> bool {
        let shared = &self.shared;
        let drains = shared.is_counted && !shared.plan.warmup.is_zero();
        let waits = drains && shared.opened.get().is_none() && shared.warm_turns.load(SeqCst) > 0;
        if !self.is_warming() || now < self.opens() || waits {
            return false;
        }
        let opened = *shared.opened.get_or_init(|| if drains { now } else { self.opens() });
        self.start.set(opened - shared.plan.warmup);
        self.tally.borrow_mut().open_window(opened);
        self.window_opened.notify_waiters();
        true
    }

    pub(super) fn new_watch(&self) -> Rc<Watch> {
        let watch = Rc::default();
        self.watches.borrow_mut().push(Rc::downgrade(&watch));
        watch
    }

    pub(super) fn take_idle(&self, route: Route, now: Instant) -> Option<Box<Connection>> {
        loop {
            let mut connection = self.pool.borrow_mut().take(route)?;
            match connection.spoiled(now) {
                Some(reason) => connection.close(reason),
                None => return Some(connection),
            }
        }
    }

    /// Closes an idle connection if one more might be past the descriptor limit.
    pub(super) fn make_room(&self) {
        let full = self.tally.borrow().open_connections >= self.shared.connections_per_thread;
        if let Some(connection) = full.then(|| self.pool.borrow_mut().evict()).flatten() {
            connection.close(Close::Evicted);
        }
    }

    /// The next source address that can reach `to`.
    pub(super) fn source(&self, to: SocketAddr) -> Option<IpAddr> {
        let usable = || self.network().bind.iter().filter(|from| from.is_ipv4() == to.is_ipv4());
        let turn = self.next_source.replace(self.next_source.get() + 1);
        usable().nth(turn.checked_rem(usable().count())?).copied()
    }

    /// Runs up to `most` lanes until the plan or the caller ends them.
    pub(super) async fn run<W: Workload>(self: Rc<Self>, workload: Arc<W>, most: usize) -> Part {
        let (plan, cancel, start) =
            (&self.shared.plan, &self.shared.control.cancel, self.start.get());
        cancel.run_until_cancelled(self.alarm.lock().await.sleep_until(start)).await;
        let mut cpu_before = thread_times();
        self.try_open_window(Instant::now());
        let mut lanes = JoinSet::new();
        self.lanes.allow(most);
        let add_lane = |lanes: &mut JoinSet<()>| {
            self.lanes.add();
            lanes.spawn_local(lane(self.clone(), workload.clone()));
        };
        let at_first = if cancel.is_cancelled() {
            0
        } else if plan.pace.is_some() {
            1
        } else {
            most
        };
        (0..at_first).for_each(|_| add_lane(&mut lanes));

        let mut boundary =
            if self.is_warming() { self.opens().min(start + TICK) } else { start + TICK };
        // A timeout shorter than a few ticks needs looks in between.
        let look_every =
            plan.network.timeout.map_or(TICK, |timeout| (timeout / 4).clamp(TICK / 50, TICK));
        let mut next_look = start + look_every;
        let ending = loop {
            let closes =
                plan.duration.filter(|_| !self.is_warming()).map(|time| self.opens() + time);
            let wake = closes.unwrap_or(boundary).min(boundary).min(next_look);
            tokio::select! {
                biased;
                () = cancel.cancelled() => break Ending::Cancelled,
                () = sleep_until(wake.into()) => {}
                () = self.lanes.wanted() => {
                    add_lane(&mut lanes);
                    continue;
                }
                ended = lanes.join_next() => match ended {
                    Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                    Some(_) => continue,
                    None => break Ending::Finished,
                },
            }
            let now = Instant::now();
            if closes.is_some_and(|closes| now >= closes) {
                break Ending::Deadline;
            }
            self.inspect(now, now >= boundary).await;
            next_look = now + look_every;
            if now >= boundary {
                if self.try_open_window(now) {
                    cpu_before = thread_times();
                }
                boundary = self.pass_boundary(now);
                if self.is_hopeless(now) {
                    break Ending::Unreachable;
                }
            }
        };

        self.stopping.set(true);
        self.inspect(Instant::now(), true).await;
        let end =
            if ending == Ending::Finished { self.tally.borrow().last_end } else { Instant::now() };
        let cpu_after = thread_times();
        lanes.shutdown().await;
        self.pool.replace(Pool::new());
        self.tell_progress();
        let mut tally = self.tally.borrow_mut();
        // A run that never got through its warm-up has only its failures to tell.
        if tally.opened.is_none() && ending != Ending::Unreachable {
            tally.open_window(self.opens());
        }
        let window = end.saturating_duration_since(tally.opened.unwrap_or(start));
        let mut report = tally.close(window);
        report.ending = ending;
        Part {
            report,
            cpu: [0, 1, 2].map(|kind| cpu_after[kind].saturating_sub(cpu_before[kind])),
            copied: self.copied.get() || !self.discarding.get(),
            sources: std::mem::take(&mut tally.sources),
        }
    }

    /// Has overdue clients look at their sockets; in a `sweep`, also those with unseen bytes.
    async fn inspect(&self, now: Instant, sweep: bool) {
        let inspect =
            |watch: &Weak<Watch>| watch.upgrade().map(|watch| watch.inspect(now, sweep)).is_some();
        self.watches.borrow_mut().retain(inspect);
        // Tasks run in the order of their waking, so this one ends after those have looked.
        let _ = spawn_local(async {}).await;
    }

    /// Begins the next interval, and returns when that one ends.
    fn pass_boundary(&self, now: Instant) -> Instant {
        self.tell_progress();
        let opens = self.opens();
        if self.is_warming() {
            return opens.clamp(now + DRAIN_POLL, now + TICK);
        }
        let elapsed = now - opens;
        let tick = (elapsed.as_nanos() / TICK.as_nanos()) as u32;
        self.tally.borrow_mut().advance(tick.into());
        opens + TICK * (tick + 1)
    }

    fn tell_progress(&self) {
        if self.shared.control.progress.is_some() {
            let counts = self.tally.borrow_mut().take_live();
            if !counts.is_empty() || !self.is_warming() {
                self.shared.control.tell(Progress::Load(counts));
            }
        }
    }

    fn is_hopeless(&self, now: Instant) -> bool {
        self.shared.plan.give_up
            && !self.shared.reached.load(Relaxed)
            && now - self.start.get() >= GIVE_UP_AFTER
            && !self.tally.borrow().report.error_examples.is_empty()
    }
}
