//! The coordinator's side of one agent.

use std::time::{Duration, Instant};

use objload_core::{Control, Report};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout},
    task::JoinHandle,
    time::{interval, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Fleet,
    wire::{HEARTBEAT, Inbox, News, Order, SILENCE, VERSION, send, unix_s},
};
use crate::Job;

/// For a login, a scheduler's queue, and the copying of a binary or a long list of keys.
const LAUNCH_TIME: Duration = Duration::from_secs(300);
const PINGS: usize = 5;

pub(super) struct Member {
    name: String,
    child: Child,
    orders: ChildStdin,
    news: Inbox<ChildStdout>,
    complaints: JoinHandle<String>,
    round_trip: Duration,
    clock_offset_s: f64,
}

impl Member {
    /// Starts an agent on `host`, gives it `job`, and measures the way there.
    pub(super) async fn enlist(
        fleet: &Fleet,
        host: &str,
        name: &str,
        binary: Option<&[u8]>,
        job: Job,
    ) -> Result<Self, String> {
        let mut command = fleet.command(host).map_err(|error| error.to_string())?;
        let mut child =
            command.spawn().map_err(|error| format!("cannot run the launcher: {error}"))?;
        let (Some(orders), Some(news), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("the launcher has no pipes".into());
        };
        let (news, complaints) = (Inbox::new(news), tokio::spawn(last_words(errors)));
        let mut member = Self {
            name: name.into(),
            child,
            orders,
            news,
            complaints,
            round_trip: Duration::MAX,
            clock_offset_s: 0.0,
        };
        match timeout(LAUNCH_TIME, member.handshake(fleet, binary, job)).await {
            Ok(Ok(())) => Ok(member),
            Ok(Err(cause)) => Err(member.explain(cause).await),
            Err(_) => Err(member.explain("not ready after five minutes".into()).await),
        }
    }

    pub(super) fn round_trip(&self) -> Duration {
        self.round_trip
    }

    async fn handshake(
        &mut self,
        fleet: &Fleet,
        binary: Option<&[u8]>,
        job: Job,
    ) -> Result<(), String> {
        if let Some(binary) = binary {
            let _ = self.orders.write_all(fleet.deploy_script(binary.len()).as_bytes()).await;
            self.hear().await?;
            let _ = self.orders.write_all(binary).await;
        }
        match self.hear().await.map_err(|cause| {
            format!("{cause} before objload answered (see --launcher, --remote-path and --deploy)")
        })? {
            News::Hello { version } if version == VERSION => {}
            News::Hello { version } => {
                return Err(format!(
                    "it has objload {version} and this is {VERSION}; install the same version there, or use --deploy"
                ));
            }
            _ => return Err("it did not greet as objload does".into()),
        }
        self.tell(&Order::Job(job.into())).await;
        for _ in 0..PINGS {
            let (sent, sent_unix_s) = (Instant::now(), unix_s());
            self.tell(&Order::Ping).await;
            if let News::Pong { unix_s } = self.hear().await?
                && sent.elapsed() < self.round_trip
            {
                self.round_trip = sent.elapsed();
                self.clock_offset_s = unix_s - sent_unix_s - self.round_trip.as_secs_f64() / 2.0;
            }
        }
        Ok(())
    }

    /// Has the agent load from `start` on. If it is lost, `stop` is cancelled, and the error is its
    /// name and the cause.
    pub(super) async fn load(
        mut self,
        start: Instant,
        stop: &CancellationToken,
        control: &Control,
    ) -> Result<Report, (String, String)> {
        let after =
            start.saturating_duration_since(Instant::now()).saturating_sub(self.round_trip / 2);
        self.tell(&Order::Start { after }).await;
        match self.await_report(stop, control).await {
            Ok(mut report) => {
                report.started_unix_s -= self.clock_offset_s;
                for client in &mut report.clients {
                    (client.name, client.clock_offset_s) =
                        (self.name.clone(), Some(self.clock_offset_s));
                }
                drop(self.orders);
                let _ = timeout(SILENCE, self.child.wait()).await;
                Ok(report)
            }
            Err(cause) => {
                stop.cancel();
                Err((self.name.clone(), self.explain(cause).await))
            }
        }
    }

    async fn await_report(
        &mut self,
        stop: &CancellationToken,
        control: &Control,
    ) -> Result<Report, String> {
        let (mut heartbeat, mut heard, mut stopped) = (interval(HEARTBEAT), Instant::now(), false);
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled(), if !stopped => {
                    stopped = true;
                    self.tell(&Order::Stop).await;
                }
                _ = heartbeat.tick() => {
                    self.tell(&Order::Ping).await;
                    if heard.elapsed() > SILENCE {
                        return Err(format!("silent for {SILENCE:?}"));
                    }
                }
                news = self.hear() => {
                    heard = Instant::now();
                    match news? {
                        News::Report(report) => return Ok(*report),
                        News::Progress(event) => control.tell(event),
                        _ => {}
                    }
                }
            }
        }
    }

    /// A failed write needs no handling: the end of the agent's output follows it.
    async fn tell(&mut self, order: &Order) {
        let _ = send(&mut self.orders, order).await;
    }

    async fn hear(&mut self) -> Result<News, String> {
        match self.news.next().await {
            Ok(Some(News::Failed(cause))) => Err(cause),
            Ok(Some(news)) => Ok(news),
            Ok(None) => Err("the launcher ended".into()),
            Err(error) => Err(error.to_string()),
        }
    }

    /// `cause`, with what the launcher wrote to its standard error.
    async fn explain(self, cause: String) -> String {
        drop(self.orders);
        match timeout(Duration::from_millis(500), self.complaints).await {
            Ok(Ok(words)) if !words.is_empty() => format!("{cause}: {words}"),
            _ => cause,
        }
    }
}

async fn last_words(mut errors: ChildStderr) -> String {
    let mut kept = Vec::new();
    while let Ok(1..) = errors.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(400));
    }
    String::from_utf8_lossy(&kept).split_whitespace().collect::<Vec<_>>().join(" ")
}
