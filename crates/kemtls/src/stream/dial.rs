//! The TCP sockets that streams dial or accept, and their options.

use std::{io, net::TcpStream, time::Duration};

use socket2::{SockRef, TcpKeepalive};

use crate::{Address, builder::TimeLimits, dial};

/// Sets the options of a socket that we dialled or accepted.
pub(crate) fn prepare(socket: SockRef<'_>, limits: TimeLimits) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    // Nothing else finds a peer that has vanished while we wait for it.
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
    // With megabytes queued, a write would stand still for long while the peer reads steadily.
    #[cfg(target_os = "linux")]
    if limits.half_close.is_some() {
        socket.set_tcp_notsent_lowat(128 * 1024)?;
    }
    Ok(())
}

pub(crate) fn blocking(address: &Address, limits: TimeLimits) -> io::Result<TcpStream> {
    let socket = dial::connect(address, limits.handshake);
    let socket = socket.map_err(|cause| address.unreachable(cause))?;
    prepare((&socket).into(), limits).map(|()| socket)
}

#[cfg(feature = "tokio")]
pub(super) async fn tokio(
    address: &Address,
    limits: TimeLimits,
) -> io::Result<tokio::net::TcpStream> {
    let socket = tokio::time::timeout(limits.handshake, async {
        let found = tokio::net::lookup_host((address.host().as_str(), address.port())).await?;
        dial::race(dial::interleave(found), tokio::net::TcpStream::connect).await
    });
    let socket = socket.await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
    let socket = socket.map_err(|cause| address.unreachable(cause))?;
    prepare((&socket).into(), limits).map(|()| socket)
}
