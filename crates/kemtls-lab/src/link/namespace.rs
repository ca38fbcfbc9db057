//! A child process that holds the namespaces, and opens sockets and files in them.
//!
//! A process with threads cannot enter a user namespace, and need not: a socket stays in the
//! network namespace where it was made, and whoever made a user namespace has every capability in
//! it from outside. So the child only opens descriptors, and hands them over.

#![allow(unsafe_code, reason = "fork, and passing descriptors, have no safe form")]

use std::{
    ffi::CStr,
    fs::File,
    io,
    mem::{MaybeUninit, zeroed},
    net::Shutdown,
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
    ptr,
    sync::{Mutex, PoisonError},
};

use socket2::{Domain, Protocol, Socket, Type};

use super::sys::{self, check};

/// A request is one of these, three numbers, and for `OPEN` a path.
const UNSHARE: i32 = 0;
const SOCKET: i32 = 1;
const OPEN: i32 = 2;

pub(super) struct Namespaces {
    channel: Mutex<Socket>,
    child: libc::pid_t,
}

impl Namespaces {
    pub(super) fn new() -> io::Result<Self> {
        let (ours, theirs) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?;
        // SAFETY: the child runs `serve` alone, which makes system calls, neither allocates nor
        // locks, and never returns.
        let child = check(unsafe { libc::fork() })?;
        if child == 0 {
            drop(ours);
            serve(&theirs);
        }
        drop(theirs);
        let namespaces = Self { channel: Mutex::new(ours), child };
        namespaces.ask([UNSHARE, libc::CLONE_NEWUSER, 0, 0], "")?;
        Ok(namespaces)
    }

    /// From now on, sockets and files are those of a new network namespace. The one before lasts
    /// as long as a socket in it.
    pub(super) fn enter_new_network(&self) -> io::Result<()> {
        self.ask([UNSHARE, libc::CLONE_NEWNET, 0, 0], "").map(drop)
    }

    /// A process in the newest network namespace.
    pub(super) fn process(&self) -> libc::pid_t {
        self.child
    }

    pub(super) fn socket(
        &self,
        domain: Domain,
        ty: Type,
        protocol: Protocol,
    ) -> io::Result<Socket> {
        opened(self.ask([SOCKET, domain.into(), ty.into(), protocol.into()], "")?)
    }

    pub(super) fn open_for_writing(&self, path: &str) -> io::Result<File> {
        opened(self.ask([OPEN, 0, 0, 0], path)?)
    }

    fn ask(&self, numbers: [i32; 4], path: &str) -> io::Result<Option<OwnedFd>> {
        let request = [numbers.map(i32::to_ne_bytes).as_flattened(), path.as_bytes()].concat();
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        channel.send_with_flags(&request, libc::MSG_NOSIGNAL)?;
        let mut errno = [0; 4];
        // SAFETY: any bytes are a valid `RawFd`.
        let (len, descriptor) = unsafe {
            sys::receive::<RawFd>(&channel, &mut errno, libc::MSG_CMSG_CLOEXEC, libc::SCM_RIGHTS)?
        };
        // SAFETY: the kernel has just made this descriptor, and nothing else knows it.
        let descriptor = descriptor.map(|raw| unsafe { OwnedFd::from_raw_fd(raw) });
        match (len, i32::from_ne_bytes(errno)) {
            (0, _) => Err(io::Error::other("the process that holds the namespaces has ended")),
            (_, 0) => Ok(descriptor),
            (_, errno) => Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        let channel = self.channel.get_mut().unwrap_or_else(PoisonError::into_inner);
        if channel.shutdown(Shutdown::Both).is_ok() {
            // SAFETY: the status may be null, and the process is our child.
            unsafe { libc::waitpid(self.child, ptr::null_mut(), 0) };
        }
    }
}

fn opened<T: From<OwnedFd>>(descriptor: Option<OwnedFd>) -> io::Result<T> {
    descriptor.map(T::from).ok_or_else(|| io::Error::from_raw_os_error(libc::EMFILE))
}

/// The child. It ends with its channel, so also when its parent is killed.
fn serve(channel: &Socket) -> ! {
    let channel = channel.as_raw_fd();
    // SAFETY: the set is filled before it is read. The descriptors belong to values of the
    // parent's, which this process never uses or drops.
    unsafe {
        // Ctrl-C is for the parent, which still needs the link to finish its handshake.
        let mut signals = MaybeUninit::uninit();
        libc::sigfillset(signals.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
        libc::syscall(libc::SYS_close_range, 3, channel - 1, 0);
        libc::syscall(libc::SYS_close_range, channel + 1, i32::MAX, 0);
    }
    loop {
        let mut request = [0_u8; 256];
        // SAFETY: the buffer is longer than the length given.
        if unsafe { libc::read(channel, request.as_mut_ptr().cast(), request.len() - 1) } <= 0 {
            // SAFETY: unlike `exit`, this runs none of the parent's handlers.
            unsafe { libc::_exit(0) };
        }
        answer(channel, carry_out(&request));
    }
}

fn carry_out(request: &[u8]) -> io::Result<Option<OwnedFd>> {
    let ([kind, first, second, third, path @ ..], _) = request.as_chunks::<4>() else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let [kind, first, second, third] = [kind, first, second, third].map(|n| i32::from_ne_bytes(*n));
    let path = CStr::from_bytes_until_nul(path.as_flattened()).unwrap_or_default();
    // SAFETY: the path ends in a zero, and a descriptor that these calls return is new.
    unsafe {
        let descriptor = match kind {
            UNSHARE => return check(libc::unshare(first)).map(|_| None),
            SOCKET => libc::socket(first, second, third),
            _ => libc::open(path.as_ptr(), libc::O_WRONLY),
        };
        Ok(Some(OwnedFd::from_raw_fd(check(descriptor)?)))
    }
}

fn answer(channel: RawFd, outcome: io::Result<Option<OwnedFd>>) {
    let failure = outcome.as_ref().err();
    let mut errno = failure.map_or(0, |error| error.raw_os_error().unwrap_or(libc::EINVAL));
    let mut part = libc::iovec { iov_base: (&raw mut errno).cast(), iov_len: size_of::<i32>() };
    let mut control = [0_u64; 4];
    // SAFETY: zero is a valid header. Its pointers outlive the call, and `control` is aligned and
    // long enough for one descriptor.
    unsafe {
        let mut header: libc::msghdr = zeroed();
        (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
        if let Ok(Some(descriptor)) = &outcome {
            header.msg_control = control.as_mut_ptr().cast();
            header.msg_controllen = libc::CMSG_SPACE(4) as _;
            let message = libc::CMSG_FIRSTHDR(&header);
            (*message).cmsg_level = libc::SOL_SOCKET;
            (*message).cmsg_type = libc::SCM_RIGHTS;
            (*message).cmsg_len = libc::CMSG_LEN(4) as _;
            libc::CMSG_DATA(message).cast::<RawFd>().write_unaligned(descriptor.as_raw_fd());
        }
        // If the parent has gone, the next read says so.
        libc::sendmsg(channel, &header, libc::MSG_NOSIGNAL);
    }
}
