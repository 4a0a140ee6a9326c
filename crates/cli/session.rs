//! What surrounds every command that sends traffic: the signals, and who follows its progress.

use std::{io::IsTerminal, time::Duration};

use objload_core::{Control, Progress};
use objload_report::live::{Intervals, News, Prometheus, Statsd};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    task::JoinHandle,
};

use crate::{
    args::MetricsArgs,
    exit::{Exit, Status, warn},
    progress::Display,
};

pub struct Session {
    pub control: Control,
    watcher: JoinHandle<()>,
}

impl Session {
    /// From now on one Ctrl-C winds the work down, and a second leaves at once.
    pub fn begin(quiet: bool) -> Result<Self, Exit> {
        Self::shown(quiet, None, None)
    }

    /// The same for a load, which may have live metrics.
    pub async fn with_metrics(quiet: bool, args: &MetricsArgs, rank: u64) -> Result<Self, Exit> {
        let mut statsd = None;
        if let Some(address) = &args.statsd {
            let opened =
                Statsd::new(address, &["objload", &format!("{}-{rank}", host_name())]).await;
            statsd = Some(opened.map_err(|error| Exit::usage(error).about("--statsd HOST:PORT"))?);
        }
        Self::shown(quiet, statsd, prometheus(args.prometheus.as_deref(), quiet).await?)
    }

    fn shown(
        quiet: bool,
        statsd: Option<Statsd>,
        prometheus: Option<Prometheus>,
    ) -> Result<Self, Exit> {
        let session = Self::watched_by(async move |events| {
            let (mut display, mut intervals) =
                (Display::new(quiet), Intervals::new(events, Duration::from_secs(1)));
            while let Some(news) = intervals.next().await {
                match news {
                    News::Interval(interval) => {
                        statsd.iter().for_each(|it| it.send_interval(&interval))
                    }
                    News::Event(event) => {
                        if let (Progress::Load(counts), Some(prometheus)) = (&event, &prometheus) {
                            prometheus.add(counts);
                        }
                        display.show(event);
                    }
                    _ => {}
                }
            }
        })?;
        // Without a terminal a hangup is left alone: under nohup it is meant to be ignored.
        if std::io::stderr().is_terminal() {
            let mut hangup = signal(SignalKind::hangup()).map_err(Exit::failure)?;
            let cancel = session.control.cancel.clone();
            tokio::spawn(async move { hangup.recv().await.map(|()| cancel.cancel()) });
        }
        Ok(session)
    }

    pub fn watched_by<F>(
        watcher: impl FnOnce(UnboundedReceiver<Progress>) -> F,
    ) -> Result<Self, Exit>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (progress, events) = unbounded_channel();
        let mut control = Control::default();
        control.progress = Some(progress);
        let listen = |kind| signal(kind).map_err(Exit::failure);
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let cancel = control.cancel.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                if cancel.is_cancelled() {
                    std::process::exit(Status::Interrupted as i32);
                }
                cancel.cancel();
            }
        });
        Ok(Self { control, watcher: tokio::spawn(watcher(events)) })
    }

    /// Lets the watcher finish, and says whether the user interrupted.
    pub async fn end(self) -> bool {
        let interrupted = self.control.cancel.is_cancelled();
        drop(self.control);
        let _ = self.watcher.await;
        interrupted
    }
}

/// The endpoint at `[HOST:]PORT`, if one is asked for.
pub async fn prometheus(address: Option<&str>, quiet: bool) -> Result<Option<Prometheus>, Exit> {
    let Some(address) = address else { return Ok(None) };
    let port = address.trim_start_matches(':').parse::<u16>();
    let address = port.map_or(address.into(), |port| format!("127.0.0.1:{port}"));
    let opened = Prometheus::listen(&address).await;
    let opened =
        opened.map_err(|error| Exit::usage(error).about(format!("--prometheus {address}")))?;
    if !quiet {
        warn(&format!("metrics are at http://{}/metrics", opened.address()));
    }
    Ok(Some(opened))
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
