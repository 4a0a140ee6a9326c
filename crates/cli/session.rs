//! What surrounds every command that sends traffic: the signals, and the progress display.

use std::io::IsTerminal;

use objload_core::{Control, Progress};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc::unbounded_channel,
    task::JoinHandle,
};

use crate::{
    exit::{Exit, Status},
    progress::Display,
};

pub struct Session {
    pub control: Control,
    display: JoinHandle<()>,
}

impl Session {
    /// From now on one Ctrl-C winds the work down, and a second leaves at once.
    pub fn begin(quiet: bool) -> Result<Self, Exit> {
        let mut display = Display::new(quiet);
        Self::watched_by(move |event| display.show(event))
    }

    pub fn watched_by(mut watcher: impl FnMut(Progress) + Send + 'static) -> Result<Self, Exit> {
        let (progress, mut events) = unbounded_channel();
        let mut control = Control::default();
        control.progress = Some(progress);
        let listen = |kind| signal(kind).map_err(Exit::failure);
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        // Without a terminal a hangup is left alone: under nohup it is meant to be ignored.
        let on_terminal = std::io::stderr().is_terminal();
        let mut hangup = on_terminal.then(|| listen(SignalKind::hangup())).transpose()?;
        let cancel = control.cancel.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, Some(()) = async { hangup.as_mut()?.recv().await } => {
                cancel.cancel();
                continue;
                } }
                if cancel.is_cancelled() {
                    std::process::exit(Status::Interrupted as i32);
                }
                cancel.cancel();
            }
        });
        let display = tokio::spawn(async move {
            while let Some(event) = events.recv().await {
                watcher(event);
            }
        });
        Ok(Self { control, display })
    }

    /// Clears the display, and says whether the user interrupted.
    pub async fn end(self) -> bool {
        let interrupted = self.control.cancel.is_cancelled();
        drop(self.control);
        let _ = self.display.await;
        interrupted
    }
}
