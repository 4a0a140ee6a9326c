//! Accepts a worker's connections, and gives each request to the protocol that it is in.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{
    ais,
    config::Fault,
    ledger::CountedSocket,
    message::{Reply, Request},
    s3,
    worker::Worker,
};

/// Serves for ever, but for the times at which the worker is to be down.
pub(crate) async fn serve(worker: Arc<Worker>, mut listener: TcpListener) {
    let state = &worker.state;
    let mut outages = Vec::from_iter(state.config.outages(worker.index));
    outages.sort_by_key(|outage| outage.start);
    for outage in outages {
        let until = async |time: Duration| {
            sleep(time.saturating_sub(state.first_request.wait().await.elapsed())).await;
        };
        tokio::select! {
            () = accept(worker.clone(), listener) => {}
            () = until(outage.start) => {}
        }
        until(outage.end).await;
        listener = loop {
            match listen(state.addresses[worker.index].port()) {
                Ok(listener) => break listener,
                // Some connection has taken the port meanwhile.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        };
    }
    accept(worker, listener).await;
}

pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(16_384)
}

/// Dropping the future closes the listener and every connection.
async fn accept(worker: Arc<Worker>, listener: TcpListener) {
    let state = &worker.state;
    let mut http = http1::Builder::new();
    http.keep_alive(!state.config.has(Fault::NoKeepAlive));
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // As a rule the process is out of file descriptors, until some connection closes.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let _ = socket.set_nodelay(true);
        state.ledger.connections.fetch_add(1, Relaxed);
        let socket = TokioIo::new(CountedSocket { socket, ledger: state.ledger.clone() });
        let worker = worker.clone();
        let service = service_fn(move |request| answer(worker.clone(), request));
        connections.spawn(http.serve_connection(socket, service));
    }
}

async fn answer(worker: Arc<Worker>, request: Request) -> io::Result<Reply> {
    worker.state.ledger.requests.fetch_add(1, Relaxed);
    let _ = worker.state.first_request.set(Instant::now());
    if request.uri().path().starts_with("/v1/") {
        return Ok(ais::answer(worker, request).await);
    }
    Ok(s3::answer(worker, request).await)
}
