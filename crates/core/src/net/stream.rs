//! A TCP connection, with or without TLS. Reads and writes never wait, and go straight to the
//! kernel: tokio would refuse to read the bytes that lie below the low-water mark.

use std::{
    io::{self, BufRead, ErrorKind::WouldBlock, Write},
    net::{IpAddr, SocketAddr},
    os::fd::{AsFd, BorrowedFd},
    task::{Context, Poll},
    time::Instant,
};

use rustix::net::{RecvFlags, SendFlags};
use rustls::ClientConnection;
use tokio::{
    io::Interest,
    net::{TcpSocket, TcpStream},
};

use super::{kernel, mark::Mark};
use crate::{Failure, FailureKind, Piece, Tuning};

/// The most of a TLS record that can be here already without having been decrypted.
const RECORD: u64 = 17 * 1024;
const MAX_DISCARD: u64 = 1 << 30;

/// What a read found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Got {
    Bytes(usize),
    Nothing,
    Closed,
}

pub(crate) struct Stream {
    tcp: TcpStream,
    tls: Option<Box<ClientConnection>>,
    mark: Mark,
    /// The last read emptied the socket.
    drained: bool,
    /// TLS's closure alert has come.
    closed: bool,
}

impl Stream {
    pub(crate) async fn connect(
        from: Option<IpAddr>,
        to: SocketAddr,
        tls: Option<ClientConnection>,
        tuning: &Tuning,
    ) -> Result<Self, Failure> {
        let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_nodelay(true)?;
        tuning.send_buffer.map(|size| socket.set_send_buffer_size(size)).transpose()?;
        tuning.receive_buffer.map(|size| socket.set_recv_buffer_size(size)).transpose()?;
        if tuning.close_with_reset {
            rustix::net::sockopt::set_socket_linger(&socket, Some(std::time::Duration::ZERO))
                .map_err(io::Error::from)?;
        }
        if let Some(from) = from {
            socket.bind((from, 0).into())?;
        }
        let tcp = socket.connect(to).await?;
        let mut stream =
            Self { tcp, tls: tls.map(Box::new), mark: Mark::new(), drained: true, closed: false };
        stream.handshake().await?;
        Ok(stream)
    }

    async fn handshake(&mut self) -> Result<(), Failure> {
        let Some(tls) = &mut self.tls else { return Ok(()) };
        while tls.is_handshaking() || tls.wants_write() {
            let (tcp, socket) = (&self.tcp, &mut Socket(self.tcp.as_fd()));
            if tls.wants_write() {
                tcp.async_io(Interest::WRITABLE, || tls.write_tls(socket)).await?;
            } else if tcp.async_io(Interest::READABLE, || tls.read_tls(socket)).await? == 0 {
                return Err(Failure::new(FailureKind::Tls, "closed during the TLS handshake"));
            } else {
                tls.process_new_packets()?;
            }
        }
        Ok(())
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub(crate) fn socket(&self) -> BorrowedFd<'_> {
        self.tcp.as_fd()
    }

    pub(crate) fn local_ip(&self) -> Option<IpAddr> {
        self.tcp.local_addr().ok().map(|address| address.ip())
    }

    pub(crate) fn poll_readable(&self, cx: &mut Context) -> Poll<()> {
        if self.closed { Poll::Ready(()) } else { self.tcp.poll_read_ready(cx).map(drop) }
    }

    pub(crate) fn poll_writable(&self, cx: &mut Context) -> Poll<()> {
        self.tcp.poll_write_ready(cx).map(drop)
    }

    /// Whether a read might find something. It costs no system call.
    pub(crate) fn seems_readable(&self) -> bool {
        self.closed || self.tcp.try_io(Interest::READABLE, || Ok(())).is_ok()
    }

    /// Prepares to wait for at least `coming` bytes, and says whether some may arrive unseen.
    pub(crate) fn expect(&mut self, coming: u64) -> bool {
        // While there is more to read there will be no wait, and a new mark would be wasted.
        if self.drained || coming == 0 {
            let coming = if self.is_tls() { coming.saturating_sub(RECORD) } else { coming };
            self.mark.set(self.tcp.as_fd(), coming);
        }
        self.mark.hides_bytes()
    }

    /// Whether the last read emptied the socket.
    pub(crate) fn is_drained(&self) -> bool {
        self.drained
    }

    /// Has the kernel drop up to `count` bytes. Not for TLS.
    pub(crate) fn discard(&mut self, count: u64, now: Instant) -> io::Result<Got> {
        let count = count.min(MAX_DISCARD) as usize;
        self.note_read(kernel::discard(self.tcp.as_fd(), count), count, now)
    }

    /// Reads once, through `buffer`, and hands what came to `deliver`.
    pub(crate) fn read(
        &mut self,
        buffer: &mut [u8],
        now: Instant,
        mut deliver: impl FnMut(&[u8]),
    ) -> Result<Got, Failure> {
        if self.closed {
            return Ok(Got::Closed);
        }
        let result = io::Read::read(&mut Socket(self.tcp.as_fd()), buffer);
        let got = self.note_read(result, buffer.len(), now)?;
        let Got::Bytes(count) = got else { return Ok(got) };
        let mut input = &buffer[..count];
        let Some(tls) = &mut self.tls else {
            deliver(input);
            return Ok(got);
        };
        while !input.is_empty() && !self.closed {
            tls.read_tls(&mut input)?;
            self.closed = tls.process_new_packets()?.peer_has_closed();
            let mut reader = tls.reader();
            while let Ok(text @ [_, ..]) = reader.fill_buf() {
                let length = text.len();
                deliver(text);
                reader.consume(length);
            }
        }
        Ok(got)
    }

    /// Whether a close can be trusted to be the server's own: over TLS, only with its alert.
    pub(crate) fn closed_cleanly(&self) -> bool {
        self.closed || !self.is_tls()
    }

    fn note_read(
        &mut self,
        result: io::Result<usize>,
        asked: usize,
        now: Instant,
    ) -> io::Result<Got> {
        let count = match result {
            Ok(0) => return Ok(Got::Closed),
            Ok(count) => count,
            Err(error) if error.kind() == WouldBlock => 0,
            Err(error) => return Err(error),
        };
        self.drained = count < asked;
        if self.drained {
            self.clear(Interest::READABLE);
        }
        self.mark.took(count, now);
        Ok(if count == 0 { Got::Nothing } else { Got::Bytes(count) })
    }

    /// Writes what the socket will take of `piece`, after any TLS records still held here.
    pub(crate) fn write(&mut self, piece: &Piece) -> io::Result<usize> {
        let mut socket = Socket(self.tcp.as_fd());
        let written = match (&mut self.tls, piece.file) {
            (Some(tls), _) => flush(tls, &mut socket).and_then(|()| {
                let taken = tls.writer().write(piece.bytes)?;
                match flush(tls, &mut socket) {
                    Err(error) if error.kind() != WouldBlock => Err(error),
                    _ => Ok(taken),
                }
            }),
            (None, Some((file, offset))) => {
                match kernel::send_file(socket.0, file, offset, piece.bytes.len()) {
                    Err(error) if kernel::is_refusal(&error) => socket.write(piece.bytes),
                    sent => sent,
                }
            }
            (None, None) => socket.write(piece.bytes),
        };
        match written {
            Err(error) if error.kind() == WouldBlock => {
                self.clear(Interest::WRITABLE);
                Ok(0)
            }
            written => written,
        }
    }

    /// Whether TLS records wait here for room in the socket.
    pub(crate) fn holds_output(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    /// At most how many written bytes the peer has not acknowledged.
    pub(crate) fn unacknowledged(&self) -> u64 {
        let held = if self.holds_output() { 64 * 1024 } else { 0 };
        kernel::unacknowledged(self.tcp.as_fd()).map_or(u64::MAX, |queued| queued + held)
    }

    /// Tells tokio to wait for the kernel's next event. On one thread none can come in between.
    fn clear(&self, interest: Interest) {
        let _ = self.tcp.try_io(interest, || Err::<(), _>(WouldBlock.into()));
    }
}

fn flush(tls: &mut ClientConnection, socket: &mut Socket) -> io::Result<()> {
    while tls.wants_write() {
        tls.write_tls(socket)?;
    }
    Ok(())
}

struct Socket<'a>(BorrowedFd<'a>);

impl io::Read for Socket<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::net::recv(self.0, buffer, RecvFlags::empty())?.0)
    }
}

impl Write for Socket<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(self.0, bytes, SendFlags::empty())?)
    }

    fn write_vectored(&mut self, parts: &[io::IoSlice]) -> io::Result<usize> {
        Ok(rustix::io::writev(self.0, parts)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
