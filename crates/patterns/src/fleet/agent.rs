//! The far side: runs one job, and stops as soon as its coordinator is gone.

use std::{io, pin::pin, time::Instant};

use objload_core::Control;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc::unbounded_channel,
    time::{sleep_until, timeout},
};

use super::wire::{Inbox, News, Order, SILENCE, VERSION, send, unix_s};
use crate::Job;

/// Serves the coordinator at the other end of `input` and `output`. This is `objload agent`.
pub async fn serve_agent(
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut orders = Inbox::new(input);
    send(&mut output, &News::Hello { version: VERSION.into() }).await?;
    let mut job = None;
    loop {
        match (orders.next().await?, &job) {
            (Some(Order::Job(given)), _) => job = Some(given),
            (Some(Order::Ping), _) => send(&mut output, &News::Pong { unix_s: unix_s() }).await?,
            (Some(Order::Start { after }), Some(job)) => {
                return load(job, Instant::now() + after, &mut orders, &mut output).await;
            }
            _ => return Ok(()),
        }
    }
}

async fn load(
    job: &Job,
    start: Instant,
    orders: &mut Inbox<impl AsyncRead + Unpin>,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let (progress, mut events) = unbounded_channel();
    let mut control = Control::default();
    (control.progress, control.start) = (Some(progress), Some(start));
    let mut run = pin!(job.run(&control));
    let mut heard = Instant::now();
    let result = loop {
        let news = tokio::select! {
            biased;
            Some(event) = events.recv() => Some(News::Progress(event)),
            result = &mut run => break result,
            order = orders.next(), if !control.cancel.is_cancelled() => {
                heard = Instant::now();
                matches!(order, Ok(Some(Order::Ping))).then(|| News::Pong { unix_s: unix_s() })
            }
            () = sleep_until((heard + SILENCE).into()), if !control.cancel.is_cancelled() => None,
        };
        // The run is wound down, not dropped, so that it still cleans up after itself.
        let Some(news) = news else {
            control.cancel.cancel();
            continue;
        };
        if !matches!(timeout(SILENCE, send(output, &news)).await, Ok(Ok(()))) {
            control.cancel.cancel();
            let _ = run.await;
            return Err(io::ErrorKind::BrokenPipe.into());
        }
    };
    while let Ok(event) = events.try_recv() {
        send(output, &News::Progress(event)).await?;
    }
    send(
        output,
        &result.map_or_else(
            |error| News::Failed(error.to_string()),
            |report| News::Report(report.into()),
        ),
    )
    .await
}
