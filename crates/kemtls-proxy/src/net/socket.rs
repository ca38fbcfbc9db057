use std::{
    future::poll_fn,
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use socket2::{SockAddr, TcpKeepalive, Type};
use tokio::{
    io::{AsyncRead, AsyncWrite, Interest, ReadBuf, unix::AsyncFd},
    time::{sleep, timeout},
};

use super::{Endpoint, endpoint::canonical};

/// How long a peer that is being turned away has to hang up.
const LINGER: Duration = Duration::from_secs(2);

/// A connected stream. Clones share it, so that it can outlive a handshake that fails.
#[derive(Clone)]
pub(crate) struct Socket {
    fd: Arc<AsyncFd<socket2::Socket>>,
    resets_on_close: bool,
    /// The system reports a reset once. If a write took that, a read would see a clean end.
    was_reset: bool,
}

impl Socket {
    pub(crate) async fn connect(to: &Endpoint, limit: Duration) -> io::Result<Self> {
        let attempts = async {
            let addresses = to.resolve().await?;
            // An address that stays silent leaves time for the others.
            let share = limit / addresses.len().clamp(1, 4) as u32;
            let mut outcome = Err(io::Error::other("the name has no address"));
            for (index, address) in addresses.iter().enumerate() {
                outcome = if index + 1 == addresses.len() {
                    Self::connect_to(address).await
                } else {
                    timeout(share, Self::connect_to(address)).await.unwrap_or(outcome)
                };
                if outcome.is_ok() {
                    break;
                }
            }
            outcome
        };
        let outcome = timeout(limit, attempts).await.unwrap_or_else(|_| {
            let problem = format!("timed out: the limit is {limit:?} (set by connect-timeout)");
            Err(io::Error::new(ErrorKind::TimedOut, problem))
        });
        outcome.map_err(|why| io::Error::new(why.kind(), format!("cannot connect to {to}: {why}")))
    }

    pub(crate) fn local_address(&self) -> Option<SocketAddr> {
        canonical(&self.fd.get_ref().local_addr().ok()?)
    }

    /// Until a shutdown, closing resets the connection, even if the process is killed. A plain
    /// peer has no other way to tell a cut stream from a whole one.
    pub(crate) fn reset_unless_shut_down(&mut self) {
        self.resets_on_close = self.fd.get_ref().set_linger(Some(Duration::ZERO)).is_ok();
    }

    /// Ends our direction and discards what still comes, for a while. Closing with unread bytes
    /// would send a reset, which can overtake our last words.
    pub(crate) async fn linger(mut self) {
        if self.resets_on_close {
            return;
        }
        let _ = self.fd.get_ref().shutdown(Shutdown::Write);
        let drained = poll_fn(|cx| {
            loop {
                let mut room = [0; 16 * 1024];
                let mut room = ReadBuf::new(&mut room);
                let read = ready!(Pin::new(&mut self).poll_read(cx, &mut room));
                if read.is_err() || room.filled().is_empty() {
                    return Poll::Ready(());
                }
            }
        });
        let _ = timeout(LINGER, drained).await;
    }

    /// `socket` must be non-blocking.
    pub(super) fn new(socket: socket2::Socket) -> io::Result<Self> {
        let fd = register(socket, Interest::READABLE | Interest::WRITABLE)?.into();
        Ok(Self { fd, resets_on_close: false, was_reset: false })
    }

    async fn connect_to(address: &SockAddr) -> io::Result<Self> {
        let socket = open(address)?;
        loop {
            match socket.connect(address) {
                Ok(()) => return Self::new(socket),
                // A Unix listener's queue is full, and no event will tell when it has room.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    sleep(Duration::from_millis(5)).await;
                }
                Err(error) if is_in_progress(&error) => break,
                Err(error) => return Err(error),
            }
        }
        let socket = Self::new(socket)?;
        socket.fd.writable().await?.retain_ready();
        socket.fd.get_ref().take_error()?.map_or(Ok(socket), Err)
    }
}

/// A non-blocking socket for this address.
pub(super) fn open(address: &SockAddr) -> io::Result<socket2::Socket> {
    #[cfg(target_os = "linux")]
    let socket = socket2::Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
    #[cfg(not(target_os = "linux"))]
    let socket = socket2::Socket::new(address.domain(), Type::STREAM, None)
        .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))?;
    if !address.is_unix() {
        // We write whole flights and whatever has arrived, so holding bytes back only delays.
        socket.set_tcp_nodelay(true)?;
        // Finds peers that vanished, and keeps a quiet connection in firewalls' tables.
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
    }
    Ok(socket)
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
            let mut guard = ready!(self.fd.poll_read_ready(cx))?;
            let room = buffer.initialize_unfilled();
            let Ok(read) = guard.try_io(|fd| fd.get_ref().read(room)) else { continue };
            let len = read?;
            if len == 0 && self.was_reset {
                return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
            } else if (1..room.len()).contains(&len) {
                // The socket is empty, which saves asking it again.
                guard.clear_ready();
            }
            buffer.advance(len);
            return Poll::Ready(Ok(()));
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = loop {
            let mut guard = ready!(self.fd.poll_write_ready(cx))?;
            if let Ok(written) = guard.try_io(|fd| fd.get_ref().write(bytes)) {
                break written;
            }
        };
        // A broken pipe is different: the peer had ended its direction first.
        self.was_reset |= written.as_ref().is_err_and(|why| why.kind() != ErrorKind::BrokenPipe);
        Poll::Ready(written)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.resets_on_close) {
            self.fd.get_ref().set_linger(None)?;
        }
        Poll::Ready(self.fd.get_ref().shutdown(Shutdown::Write))
    }
}
