//! A connected socket, and how far its data has got.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use kemtls::dial::race;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{SockAddr, TcpKeepalive, Type};
use tokio::{
    io::{AsyncRead, AsyncWrite, Interest, ReadBuf, unix::AsyncFd},
    time::{sleep, timeout},
};

use super::{Endpoint, endpoint::canonical, send_queue};
use crate::Problem;

/// A connected stream. Clones share it, so that it can outlive a handshake that fails.
#[derive(Clone)]
pub(crate) struct Socket(Arc<Inner>);

struct Inner {
    fd: AsyncFd<socket2::Socket>,
    is_tcp: bool,
    received: AtomicU64,
    written: AtomicU64,
    resets_on_close: AtomicBool,
    is_shut_down: AtomicBool,
    /// The system reports a reset once. If a write took that, a read would see a clean end.
    was_reset: AtomicBool,
    retries_write: AtomicBool,
    expects_end: AtomicBool,
}

impl Socket {
    pub(crate) async fn connect(to: &Endpoint, limit: Duration) -> io::Result<Self> {
        let attempts = async { race(to.resolve().await?.iter(), Self::connect_to).await };
        let outcome = timeout(limit, attempts).await.unwrap_or_else(|_| {
            let problem = format!("timed out: the limit is {limit:?}");
            Err(io::Error::new(ErrorKind::TimedOut, Problem::set_by("connect-timeout", problem)))
        });
        outcome.map_err(|why| {
            let problem = Problem::from(&why).within(format_args!("cannot connect to {to}"));
            io::Error::new(why.kind(), problem)
        })
    }

    pub(crate) fn local_address(&self) -> Option<SocketAddr> {
        canonical(&self.raw().local_addr().ok()?)
    }

    /// Until a shutdown, closing resets the connection, even if the process is killed. A plain
    /// peer has no other way to tell a cut stream from a whole one.
    pub(crate) fn reset_unless_shut_down(&self) {
        self.0.resets_on_close.store(self.raw().set_linger(Some(Duration::ZERO)).is_ok(), Relaxed);
    }

    /// How many bytes have been read.
    pub(crate) fn received(&self) -> u64 {
        self.0.received.load(Relaxed)
    }

    /// How many of the bytes written have not reached the peer's system.
    pub(crate) fn undelivered(&self) -> u64 {
        if !self.0.is_tcp {
            return 0;
        }
        // A peer that resets does not first acknowledge the last that it got.
        let queued = match self.0.was_reset.load(Relaxed) {
            true => send_queue::unsent(self.raw()),
            false => send_queue::unacknowledged(self.raw()),
        };
        queued.unwrap_or(0).saturating_sub(self.is_shut_down().into())
    }

    /// A number that changes whenever the peer takes some of what was written.
    pub(crate) fn progress(&self) -> u64 {
        let queued = send_queue::unacknowledged(self.raw()).unwrap_or(0);
        self.0.written.load(Relaxed).wrapping_sub(queued)
    }

    /// How many bytes have come, whether or not they have been read.
    pub(crate) fn arrived(&self) -> u64 {
        self.received() + rustix::io::ioctl_fionread(self.raw()).unwrap_or(0)
    }

    /// Whether the connection was reset, has timed out, or has been closed by both sides.
    pub(crate) fn is_dead(&self) -> bool {
        if self.0.is_tcp {
            return self.raw().peer_addr().is_err();
        }
        let mut watched = [PollFd::new(self.raw(), PollFlags::empty())];
        let polled = poll(&mut watched, Some(&Timespec::default()));
        polled.is_ok() && watched.iter().any(|it| it.revents().contains(PollFlags::HUP))
    }

    /// Has the next write try its luck. The system announces room only when a third of its queue is
    /// free, which a slow reader takes so long to bring about that our own sender looks stuck.
    pub(crate) fn retry_write(&self) {
        self.0.retries_write.store(true, Relaxed);
    }

    /// Whether the peer is known to have ended its direction, so that no read will wait again.
    pub(crate) fn has_hung_up(&self, cx: &mut Context<'_>) -> bool {
        matches!(self.0.fd.poll_read_ready(cx), Poll::Ready(Ok(it)) if it.ready().is_read_closed())
    }

    /// While this is set, the last bytes of a write wait to share a packet with what follows. So
    /// another write or a shutdown must follow at once.
    pub(crate) fn expect_end(&self, is_expected: bool) {
        self.0.expects_end.store(is_expected, Relaxed);
    }

    /// Limits what waits unsent in the system. Megabytes there would be taken from our sender in
    /// one burst, after which its buffers are so large that it sees progress only in long steps.
    pub(crate) fn queue_little(&self) {
        // A Unix socket refuses this, and has a short queue anyway.
        #[cfg(target_os = "linux")]
        let _ = self.raw().set_tcp_notsent_lowat(64 * 1024);
    }

    pub(super) fn is_queue_unknown(&self) -> bool {
        self.0.is_tcp && !cfg!(target_os = "linux")
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.0.is_shut_down.load(Relaxed)
    }

    pub(crate) fn resets_on_close(&self) -> bool {
        self.0.resets_on_close.load(Relaxed)
    }

    pub(super) fn shut_down(&self) -> io::Result<()> {
        if self.0.resets_on_close.swap(false, Relaxed) {
            self.raw().set_linger(None)?;
        }
        self.raw().shutdown(Shutdown::Write).inspect(|()| self.0.is_shut_down.store(true, Relaxed))
    }

    /// `socket` must be non-blocking.
    pub(super) fn new(socket: socket2::Socket, peer: &SockAddr) -> io::Result<Self> {
        Ok(Self(Arc::new(Inner {
            fd: register(socket, Interest::READABLE | Interest::WRITABLE)?,
            is_tcp: peer.as_socket().is_some(),
            received: 0.into(),
            written: 0.into(),
            resets_on_close: false.into(),
            is_shut_down: false.into(),
            was_reset: false.into(),
            retries_write: false.into(),
            expects_end: false.into(),
        })))
    }

    fn raw(&self) -> &socket2::Socket {
        self.0.fd.get_ref()
    }

    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(target_os = "linux")]
        if self.0.expects_end.load(Relaxed) {
            return Ok(rustix::net::send(self.raw(), bytes, rustix::net::SendFlags::MORE)?);
        }
        self.raw().write(bytes)
    }

    /// A broken pipe is different: the peer had ended its direction first.
    fn note_failure(&self, error: &io::Error) {
        if error.kind() != ErrorKind::BrokenPipe {
            self.0.was_reset.store(true, Relaxed);
        }
    }

    async fn connect_to(address: &SockAddr) -> io::Result<Self> {
        let socket = open(address)?;
        loop {
            match socket.connect(address) {
                Ok(()) => return Self::new(socket, address),
                // A Unix listener's queue is full, and no event will tell when it has room.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    sleep(Duration::from_millis(5)).await;
                }
                Err(error) if is_in_progress(&error) => break,
                Err(error) => return Err(error),
            }
        }
        let socket = Self::new(socket, address)?;
        socket.0.fd.writable().await?.retain_ready();
        socket.raw().take_error()?.map_or(Ok(socket), Err)
    }
}

/// A non-blocking socket for this address.
pub(super) fn open(address: &SockAddr) -> io::Result<socket2::Socket> {
    #[cfg(target_os = "linux")]
    let socket = socket2::Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
    #[cfg(not(target_os = "linux"))]
    let socket = socket2::Socket::new(address.domain(), Type::STREAM, None)
        .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))?;
    set_tcp_options(&socket, address).map(|()| socket)
}

/// Prepares a socket for this address. A listener's connections inherit its options.
pub(super) fn set_tcp_options(socket: &socket2::Socket, address: &SockAddr) -> io::Result<()> {
    if !address.is_unix() {
        // We write whole flights and whatever has arrived, so holding bytes back only delays.
        socket.set_tcp_nodelay(true)?;
        // Finds peers that vanished, and keeps a quiet connection in firewalls' tables.
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
    }
    Ok(())
}

#[allow(deprecated, reason = "it is unsound only for types that do not own their descriptor")]
pub(super) fn register(
    socket: socket2::Socket,
    interest: Interest,
) -> io::Result<AsyncFd<socket2::Socket>> {
    AsyncFd::with_interest(socket, interest)
}

fn is_in_progress(error: &io::Error) -> bool {
    rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::INPROGRESS)
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut guard = ready!(self.0.fd.poll_read_ready(cx))?;
            let room = buffer.initialize_unfilled();
            let Ok(read) = guard.try_io(|fd| fd.get_ref().read(room)) else { continue };
            let len = read.inspect_err(|error| self.note_failure(error))?;
            if len == 0 && self.0.was_reset.load(Relaxed) {
                return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
            } else if (1..room.len()).contains(&len) {
                // The socket is empty, which saves asking it again.
                guard.clear_ready();
            }
            buffer.advance(len);
            self.0.received.fetch_add(len as u64, Relaxed);
            return Poll::Ready(Ok(()));
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = loop {
            if self.0.retries_write.load(Relaxed) {
                match self.send(bytes) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        self.0.retries_write.store(false, Relaxed);
                    }
                    written => break written,
                }
            }
            let mut guard = ready!(self.0.fd.poll_write_ready(cx))?;
            if let Ok(written) = guard.try_io(|_| self.send(bytes)) {
                break written;
            }
        };
        let len = written.inspect_err(|error| self.note_failure(error))?;
        self.0.written.fetch_add(len as u64, Relaxed);
        Poll::Ready(Ok(len))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.shut_down())
    }
}
