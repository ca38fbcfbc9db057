//! TCP connections to a host that may have several addresses.

use std::{
    io,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use socket2::{SockRef, TcpKeepalive};

use crate::{Address, builder::TimeLimits};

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

/// The system's resolver keeps its own time here, since nothing can interrupt it.
pub(super) fn blocking(address: &Address, limits: TimeLimits) -> io::Result<TcpStream> {
    let found = (address.host().as_str(), address.port()).to_socket_addrs();
    let socket = found.and_then(|found| first_blocking(found.collect(), limits.handshake));
    let socket = socket.map_err(|cause| address.unreachable(cause))?;
    prepare((&socket).into(), limits).map(|()| socket)
}

#[cfg(feature = "tokio")]
pub(super) async fn tokio(
    address: &Address,
    limits: TimeLimits,
) -> io::Result<tokio::net::TcpStream> {
    let limit = limits.handshake;
    let socket = within(limit, async {
        let found = tokio::net::lookup_host((address.host().as_str(), address.port())).await?;
        first_tokio(found.collect(), limit).await
    });
    let socket = socket.await.map_err(|cause| address.unreachable(cause))?;
    prepare((&socket).into(), limits).map(|()| socket)
}

fn first_blocking(candidates: Vec<SocketAddr>, limit: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(untried(&candidates));
    for (candidate, time) in turns(candidates, limit) {
        outcome = TcpStream::connect_timeout(&candidate, time);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

#[cfg(feature = "tokio")]
async fn first_tokio(
    candidates: Vec<SocketAddr>,
    limit: Duration,
) -> io::Result<tokio::net::TcpStream> {
    let mut outcome = Err(untried(&candidates));
    for (candidate, time) in turns(candidates, limit) {
        outcome = within(time, tokio::net::TcpStream::connect(candidate)).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

#[cfg(feature = "tokio")]
async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

fn untried(candidates: &[SocketAddr]) -> io::Error {
    match candidates {
        [] => io::Error::new(io::ErrorKind::NotFound, "the host has no address"),
        _ => io::ErrorKind::TimedOut.into(),
    }
}

/// Each address with its share of the time that is left, so that a silent one leaves some for
/// the others. No share is under a quarter, which a slow but working path may need.
fn turns(
    candidates: Vec<SocketAddr>,
    limit: Duration,
) -> impl Iterator<Item = (SocketAddr, Duration)> {
    let (start, count) = (Instant::now(), candidates.len());
    candidates.into_iter().enumerate().map_while(move |(index, candidate)| {
        let time = limit.saturating_sub(start.elapsed()) / (count - index).min(4) as u32;
        (!time.is_zero()).then_some((candidate, time))
    })
}

#[cfg(test)]
#[cfg(all(feature = "tokio", target_os = "linux"))]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    /// Linux ignores a new connection while the listener's queue is full.
    fn silent() -> (TcpListener, Vec<TcpStream>) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(1).unwrap();
        let address = listener.local_addr().unwrap();
        let mut queued: Vec<_> = (0..2).map(|_| TcpStream::connect(address).unwrap()).collect();
        let one_more = |_| TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok();
        queued.extend((0..8).map_while(one_more));
        (listener, queued)
    }

    #[tokio::test]
    async fn an_address_that_stays_silent_leaves_time_for_the_next() {
        let (silent, open) = (silent(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let [silent, open] = [&silent.0, &open].map(|listener| listener.local_addr().unwrap());
        // The silent one gets a quarter, and the rest allows for a busy machine.
        let (candidates, limit) = (vec![silent, open, open, open], Duration::from_secs(12));
        let others = candidates.clone();
        let blocking = std::thread::spawn(move || first_blocking(others, limit));
        assert_eq!(first_tokio(candidates, limit).await.unwrap().peer_addr().unwrap(), open);
        assert_eq!(blocking.join().unwrap().unwrap().peer_addr().unwrap(), open);

        let short = Duration::from_millis(50);
        let error = first_tokio(vec![silent; 9], short).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        let error = first_blocking(vec![silent; 9], short).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
