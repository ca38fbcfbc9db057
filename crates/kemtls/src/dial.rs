//! TCP connections to a host that has several addresses, which race as in RFC 8305.
//!
//! The first address is dialled at once. Each further one starts when an attempt fails, or 250 ms
//! after the one before it, and the first to connect wins. The streams' `connect` does all this, so
//! the module is for programs that make their own sockets.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    iter,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};
use socket2::{Domain, Socket, Type};

use crate::{Address, ClientConfig, stream};

/// The Connection Attempt Delay that RFC 8305 recommends.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// Looks the host up, and connects to the first of its addresses that answers within `limit`. The
/// system's resolver keeps its own time, since nothing can interrupt it.
pub fn connect(address: &Address, limit: Duration) -> io::Result<TcpStream> {
    let found = (address.host().as_str(), address.port()).to_socket_addrs()?;
    race_blocking(interleave(found), limit)
}

/// The socket that a blocking stream would use: connected within the limit on a handshake, with
/// `TCP_NODELAY` and keepalives. An error names the address.
pub fn for_client(config: &ClientConfig, address: &Address) -> io::Result<TcpStream> {
    stream::dial::blocking(address, config.limits())
}

/// Makes IPv6 and IPv4 addresses alternate, beginning with the family of the first.
pub fn interleave(found: impl IntoIterator<Item = SocketAddr>) -> impl Iterator<Item = SocketAddr> {
    let (mut rest, mut last) = (VecDeque::from_iter(found), None);
    iter::from_fn(move || {
        let other = rest.iter().position(|address| Some(address.is_ipv4()) != last);
        rest.remove(other.unwrap_or(0)).inspect(|address| last = Some(address.is_ipv4()))
    })
}

/// Gives the first connection that `connect` makes to one of the candidates, and drops the other
/// attempts. If all fail, it gives the last error. It has no time limit of its own.
#[cfg(feature = "tokio")]
pub async fn race<A, T, F: Future<Output = io::Result<T>>>(
    candidates: impl Iterator<Item = A>,
    mut connect: impl FnMut(A) -> F,
) -> io::Result<T> {
    use std::{future::poll_fn, task::Poll};

    let mut candidates = candidates.peekable();
    let first = connect(candidates.next().ok_or_else(no_address)?);
    if candidates.peek().is_none() {
        return first.await;
    }
    let mut attempts = vec![Box::pin(first)];
    loop {
        let next_ended = poll_fn(|cx| {
            let mut polled = attempts.iter_mut().map(|attempt| attempt.as_mut().poll(cx)).zip(0..);
            let ended = polled.find(|(outcome, _)| outcome.is_ready());
            ended.map_or(Poll::Pending, |(outcome, index)| {
                attempts.remove(index);
                outcome
            })
        });
        let ended = match candidates.peek().is_some() {
            true => tokio::time::timeout(ATTEMPT_DELAY, next_ended).await.ok(),
            false => Some(next_ended.await),
        };
        match (ended, candidates.next()) {
            (Some(Ok(connection)), _) => return Ok(connection),
            (_, Some(next)) => attempts.push(Box::pin(connect(next))),
            (Some(error), None) if attempts.is_empty() => return error,
            (_, None) => {}
        }
    }
}

fn race_blocking(
    candidates: impl Iterator<Item = SocketAddr>,
    limit: Duration,
) -> io::Result<TcpStream> {
    let (mut candidates, start) = (candidates.peekable(), Instant::now());
    let (mut attempts, mut error) = (Vec::new(), no_address());
    loop {
        let left = limit.checked_sub(start.elapsed()).ok_or(ErrorKind::TimedOut)?;
        match candidates.next().map(begin) {
            Some(Ok(socket)) => attempts.push(socket),
            Some(Err(cause)) => {
                error = cause;
                continue;
            }
            None if attempts.is_empty() => return Err(error),
            None => {}
        }
        let wait = if candidates.peek().is_some() { left.min(ATTEMPT_DELAY) } else { left };
        let Some(index) = first_ended(&attempts, wait)? else { continue };
        let socket = attempts.remove(index);
        match socket.take_error()? {
            Some(cause) => error = cause,
            None => return socket.set_nonblocking(false).map(|()| socket.into()),
        }
    }
}

/// Starts to connect, and does not wait.
fn begin(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    let is_under_way = |error: &io::Error| {
        error.kind() == ErrorKind::WouldBlock
            || Errno::from_io_error(error) == Some(Errno::INPROGRESS)
    };
    match socket.connect(&address.into()) {
        Err(error) if !is_under_way(&error) => Err(error),
        _ => Ok(socket),
    }
}

/// Waits for an attempt to succeed or fail, and gives its index.
fn first_ended(attempts: &[Socket], wait: Duration) -> io::Result<Option<usize>> {
    let mut watched: Vec<_> = attempts.iter().map(|it| PollFd::new(it, PollFlags::OUT)).collect();
    // Some systems refuse a wait of weeks. The caller waits again.
    let wait = Timespec::try_from(wait.min(Duration::from_secs(3600))).map_err(io::Error::other)?;
    match poll(&mut watched, Some(&wait)) {
        Ok(_) | Err(Errno::INTR) => Ok(watched.iter().position(|it| !it.revents().is_empty())),
        Err(error) => Err(error.into()),
    }
}

fn no_address() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "the host has no address")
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
    async fn silent_and_closed_addresses_do_not_hold_up_one_that_answers() {
        let (silent, open) = (silent(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let [silent, open] = [&silent.0, &open].map(|listener| listener.local_addr().unwrap());
        let unheard = TcpSocket::new_v4().unwrap();
        unheard.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let closed = unheard.local_addr().unwrap();
        let asynchronous = |all: Vec<_>| race(all.into_iter(), tokio::net::TcpStream::connect);
        // No share of this limit could pass while the test runs.
        let blocking = |all: Vec<_>| race_blocking(all.into_iter(), Duration::MAX);

        let all = vec![silent, closed, silent, open];
        assert_eq!(asynchronous(all.clone()).await.unwrap().peer_addr().unwrap(), open);
        assert_eq!(blocking(all).unwrap().peer_addr().unwrap(), open);
        for (all, kind) in
            [(vec![closed; 2], ErrorKind::ConnectionRefused), (vec![], ErrorKind::NotFound)]
        {
            assert_eq!(asynchronous(all.clone()).await.unwrap_err().kind(), kind);
            assert_eq!(blocking(all).unwrap_err().kind(), kind);
        }
        let error = race_blocking([silent; 9].into_iter(), Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    }

    #[test]
    fn the_families_alternate_and_each_keeps_its_order() {
        let found = ["[::1]:1", "[::1]:3", "[::1]:5", "[::1]:6", "127.0.0.1:2", "127.0.0.1:4"];
        let order = interleave(found.map(|text| text.parse().unwrap())).map(|it| it.port());
        assert_eq!(order.collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
    }
}
