//! The handshake, which rustls makes. It then hands its keys to a [`Session`].

use std::io;

use rustls::{
    client::UnbufferedClientConnection,
    unbuffered::{ConnectionState, EncodeError, EncodeTlsData, UnbufferedStatus},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    record::{self, HEADER},
    session::Session,
};
use crate::{Failure, FailureKind};

/// Reads no byte past the handshake's last record, so that the session begins with an empty buffer.
pub(crate) async fn handshake(
    tcp: &mut TcpStream,
    mut tls: UnbufferedClientConnection,
) -> Result<Session, Failure> {
    let mut incoming = Vec::new();
    let mut outgoing = Vec::new();
    // The length of the record whose header was read last, until that record has been read too.
    let mut announced = None;
    loop {
        let UnbufferedStatus { discard, state } = tls.process_tls_records(&mut incoming);
        match state? {
            ConnectionState::EncodeTlsData(message) => encode(message, &mut outgoing)?,
            ConnectionState::TransmitTlsData(flight) => {
                tcp.write_all(&outgoing).await?;
                outgoing.clear();
                flight.done();
            }
            ConnectionState::BlockedHandshake => match announced.take() {
                Some(length) => read(tcp, length, &mut incoming).await?,
                None => {
                    read(tcp, HEADER, &mut incoming).await?;
                    announced = incoming.last_chunk().map(record::stated_length);
                }
            },
            ConnectionState::WriteTraffic(_) => return Session::after_handshake(tls),
            _ => return Err(closed()),
        }
        incoming.drain(..discard);
    }
}

fn encode<T>(mut message: EncodeTlsData<T>, outgoing: &mut Vec<u8>) -> Result<(), Failure> {
    let start = outgoing.len();
    // Given no room, rustls says how much it needs.
    if let Err(EncodeError::InsufficientSize(needed)) = message.encode(&mut []) {
        outgoing.resize(start + needed.required_size, 0);
        let encoded = message.encode(&mut outgoing[start..]);
        encoded.map_err(|error| Failure::new(FailureKind::Tls, error))?;
    }
    Ok(())
}

async fn read(tcp: &mut TcpStream, count: usize, incoming: &mut Vec<u8>) -> Result<(), Failure> {
    let start = incoming.len();
    incoming.resize(start + count, 0);
    match tcp.read_exact(&mut incoming[start..]).await {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(closed()),
        Err(error) => Err(error.into()),
    }
}

fn closed() -> Failure {
    Failure::new(FailureKind::Tls, "the connection closed during the TLS handshake")
}
