//! A listening socket, for TCP or at a Unix path.

use std::{
    fs,
    io::{self, ErrorKind},
    net::SocketAddr,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{FileTypeExt, MetadataExt},
    },
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use socket2::SockAddr;
use tokio::io::{Interest, unix::AsyncFd};

use super::{
    Endpoint, Socket,
    endpoint::canonical,
    socket::{open, register, set_tcp_options},
};

/// The system lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// A connection, and its peer's address unless that is on a Unix socket.
type Accepted = (Socket, Option<SocketAddr>);

/// Clones share the socket, which closes with the last of them.
#[derive(Clone)]
pub(crate) struct Listener(Arc<Inner>);

struct Inner {
    fd: AsyncFd<socket2::Socket>,
    bound: SockAddr,
    /// With the port that was taken.
    address: String,
    /// A Unix socket's path and inode.
    file: Option<(PathBuf, u64)>,
    owns_file: AtomicBool,
}

impl Listener {
    pub(crate) async fn bind(endpoint: &Endpoint) -> io::Result<Self> {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for address in endpoint.resolve().await? {
            outcome = Self::bind_to(endpoint, &address);
            // To take another address of a port that is in use would share its clients with
            // whoever has it.
            if !outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::AddrInUse) {
                break;
            }
        }
        outcome
    }

    /// Takes a socket that another process has bound. Its file, if it has one, stays that one's.
    pub(crate) fn adopt(socket: socket2::Socket) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if !socket.is_listener()? {
            return Err(io::Error::other("it is a connection, and not a listening socket"));
        }
        socket.set_nonblocking(true)?;
        set_tcp_options(&socket, &socket.local_addr()?)?;
        Self::new(socket, false)
    }

    pub(crate) fn address(&self) -> &str {
        &self.0.address
    }

    /// Whether binding `endpoint` could have given this socket.
    pub(crate) async fn is_at(&self, endpoint: &Endpoint) -> bool {
        if let (Endpoint::Unix(wanted), Some((ours, _))) = (endpoint, &self.0.file) {
            return wanted.canonicalize().is_ok_and(|it| ours.canonicalize().ok() == Some(it));
        }
        let Some(ours) = canonical(&self.0.bound) else { return false };
        let found = endpoint.resolve().await.unwrap_or_default();
        let mut found = found.iter().filter_map(canonical);
        found.any(|it| it.ip() == ours.ip() && [0, ours.port()].contains(&it.port()))
    }

    /// Whether closing the socket removes its file.
    pub(crate) fn owns_file(&self) -> bool {
        self.0.owns_file.load(Relaxed)
    }

    pub(crate) fn set_owns_file(&self, owns_file: bool) {
        self.0.owns_file.store(owns_file, Relaxed);
    }

    pub(crate) async fn accept(&self) -> io::Result<Accepted> {
        self.0.fd.async_io(Interest::READABLE, |_| self.accept_waiting()).await
    }

    /// `WouldBlock` if nobody waits.
    pub(crate) fn accept_waiting(&self) -> io::Result<Accepted> {
        #[cfg(target_os = "linux")]
        let (socket, peer) = {
            use rustix::net::SocketFlags;
            let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
            self.0.fd.get_ref().accept4(flags.bits().cast_signed())?
        };
        #[cfg(not(target_os = "linux"))]
        let (socket, peer) = self.0.fd.get_ref().accept()?;
        #[cfg(not(target_os = "linux"))]
        socket.set_nonblocking(true)?;
        // It has the listener's TCP options.
        Ok((Socket::new(socket, &peer)?, canonical(&peer)))
    }

    fn bind_to(endpoint: &Endpoint, address: &SockAddr) -> io::Result<Self> {
        let socket = open(address)?;
        match endpoint {
            Endpoint::Tcp(_) | Endpoint::Wildcard(_) => socket.set_reuse_address(true)?,
            Endpoint::Unix(path) if is_abandoned(path, address) => fs::remove_file(path)?,
            Endpoint::Unix(_) => {}
        }
        if address.is_ipv6() {
            // Whether [::] takes IPv4 too is otherwise up to the system. Some never allow it.
            let _ = socket.set_only_v6(false);
        }
        socket.bind(address)?;
        socket.listen(BACKLOG)?;
        Self::new(socket, true)
    }

    fn new(socket: socket2::Socket, owns_file: bool) -> io::Result<Self> {
        let bound = socket.local_addr()?;
        let path = bound.as_pathname();
        let file = path.and_then(|path| Some((path.into(), fs::metadata(path).ok()?.ino())));
        let address = match bound.as_socket() {
            Some(address) => address.to_string(),
            None => Endpoint::Unix(path.unwrap_or(Path::new("")).into()).to_string(),
        };
        let fd = register(socket, Interest::READABLE)?;
        Ok(Self(Arc::new(Inner { fd, bound, address, file, owns_file: owns_file.into() })))
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.fd.get_ref().as_fd()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // A successor may have put its own socket there.
        if let Some((path, inode)) = &self.file
            && *self.owns_file.get_mut()
            && fs::metadata(path).is_ok_and(|found| found.ino() == *inode)
        {
            let _ = fs::remove_file(path);
        }
    }
}

/// Whether `path` is the socket of a process that was killed.
fn is_abandoned(path: &Path, address: &SockAddr) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
        && open(address)
            .and_then(|probe| probe.connect(address))
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}
