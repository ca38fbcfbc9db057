//! How much of what was written to a socket is still in the system's hands. This is the proxy's one
//! binding to C: no safe crate has these two requests. Other systems than Linux give `None`.

use socket2::Socket;

/// The bytes that the peer has not acknowledged, and one more for an end of file. A reset leaves
/// the number as it was. On a Unix socket it is the memory of what the peer has not read.
pub(super) fn unacknowledged(socket: &Socket) -> Option<u64> {
    ask(socket, false)
}

/// Those among them that have not even been sent.
pub(super) fn unsent(socket: &Socket) -> Option<u64> {
    ask(socket, true)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask(socket: &Socket, only_unsent: bool) -> Option<u64> {
    use std::os::fd::AsRawFd;

    // SIOCOUTQ is TIOCOUTQ under another name.
    let request = if only_unsent { libc::SIOCOUTQNSD as libc::Ioctl } else { libc::TIOCOUTQ };
    let mut bytes: libc::c_int = 0;
    // SAFETY: The descriptor is open while `socket` is borrowed, and either request only writes one
    // `int` through its pointer, which leads to one that lives past the call.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), request, &raw mut bytes) };
    bytes.try_into().ok().filter(|_| status == 0)
}

#[cfg(not(target_os = "linux"))]
fn ask(_: &Socket, _: bool) -> Option<u64> {
    None
}
