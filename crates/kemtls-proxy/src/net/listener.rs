//! A listening socket, for TCP or at a Unix path.

use std::{
    fs,
    io::{self, ErrorKind},
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
    sync::Arc,
};

use socket2::SockAddr;
use tokio::io::{Interest, unix::AsyncFd};

use super::{
    Endpoint, Socket,
    endpoint::canonical,
    socket::{open, register},
};

/// The system lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// A connection, and its peer's address unless that is on a Unix socket.
type Accepted = (Socket, Option<SocketAddr>);

pub(crate) struct Listener {
    fd: AsyncFd<socket2::Socket>,
    /// With the port that was taken.
    address: String,
    /// A Unix socket's path and inode.
    file: Option<(Arc<Path>, u64)>,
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

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    pub(crate) async fn accept(&self) -> io::Result<Accepted> {
        self.fd.async_io(Interest::READABLE, |_| self.accept_waiting()).await
    }

    /// `WouldBlock` if nobody waits.
    pub(crate) fn accept_waiting(&self) -> io::Result<Accepted> {
        #[cfg(target_os = "linux")]
        let (socket, peer) = {
            use rustix::net::SocketFlags;
            let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
            self.fd.get_ref().accept4(flags.bits().cast_signed())?
        };
        #[cfg(not(target_os = "linux"))]
        let (socket, peer) = self.fd.get_ref().accept()?;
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
        let file = match endpoint {
            Endpoint::Tcp(_) | Endpoint::Wildcard(_) => None,
            Endpoint::Unix(path) => Some((path.clone(), fs::metadata(path)?.ino())),
        };
        let bound = socket.local_addr()?.as_socket();
        let address = bound.map_or_else(|| endpoint.to_string(), |bound| bound.to_string());
        Ok(Self { fd: register(socket, Interest::READABLE)?, address, file })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // A successor may have put its own socket there.
        if let Some((path, inode)) = &self.file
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
