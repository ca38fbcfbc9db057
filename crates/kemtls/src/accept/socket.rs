//! The transport of an accepted stream, which carries the connection's permit.

use std::{
    fmt,
    io::{self, ErrorKind},
    ops::Deref,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

use super::Permit;
use crate::Error;

/// A TCP connection that counts against the limits of its [`Acceptor`](super::Acceptor) until it
/// is dropped. If it has to give way to another, its reads and writes fail with [`Error::Shed`].
#[derive(Debug)]
pub struct Socket {
    tcp: TcpStream,
    /// The handshake's task holds the permit until it is done.
    pub(super) permit: Option<Permit>,
    has_received: bool,
}

impl Socket {
    pub(super) fn new(tcp: TcpStream) -> Self {
        Self { tcp, permit: None, has_received: false }
    }

    /// Hands over the permit, for a server that must notice an eviction while it neither reads nor
    /// writes. The connection then counts for as long as the caller keeps the permit.
    pub fn take_permit(&mut self) -> Option<Permit> {
        self.permit.take()
    }

    fn check_permit(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        match self.permit.as_mut().map(|permit| permit.poll_evicted(cx)) {
            Some(Poll::Ready(why)) => Err(Error::Shed(why).into()),
            Some(Poll::Pending) | None => Ok(()),
        }
    }
}

impl Deref for Socket {
    type Target = TcpStream;

    fn deref(&self) -> &TcpStream {
        &self.tcp
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check_permit(cx)?;
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.tcp).poll_read(cx, buffer));
        self.has_received |= buffer.remaining() < room;
        Poll::Ready(if self.has_received { read } else { Err(NoHello.into()) })
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check_permit(cx)?;
        Pin::new(&mut self.tcp).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}

/// The client left without sending a byte, as a load balancer's check does.
#[derive(Debug)]
pub(super) struct NoHello;

impl NoHello {
    pub(super) fn is(error: &Error) -> bool {
        matches!(error, Error::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<Self>()))
    }
}

impl fmt::Display for NoHello {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the client left without sending a byte")
    }
}

impl std::error::Error for NoHello {}

impl From<NoHello> for io::Error {
    fn from(cause: NoHello) -> Self {
        Self::new(ErrorKind::UnexpectedEof, cause)
    }
}
