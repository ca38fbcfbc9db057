//! A child process that holds the namespaces, and opens sockets and files in them.
//!
//! A process with threads cannot enter a user namespace, and need not: a socket stays in the
//! network namespace where it was made, and whoever made a user namespace has every capability in
//! it from outside. So the child only opens descriptors, and hands them over.

#![allow(unsafe_code, reason = "fork, and what its child does, have no safe form")]

use std::{
    ffi::CStr,
    fs::File,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    ptr,
    sync::Mutex,
};

use kemtls_util::sync::lock;
use rustix::{
    cmsg_space,
    fs::{Mode, OFlags, open},
    io::Errno,
    net::{
        AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, SocketType, recvmsg, send, sendmsg, socket,
    },
    process::{Pid, WaitOptions, waitpid},
    thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe},
};
use socket2::{Domain, Socket, Type};

use super::sys::check;

/// A request is one of these, the [`End`] that it is for, two numbers, and for `OPEN` a path. The
/// answer is an `errno`, with the descriptor if one was opened.
const NEW_USER: u32 = 0;
const NEW_NETWORK: u32 = 1;
const SOCKET: u32 = 2;
const OPEN: u32 = 3;

/// One of the two network namespaces.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Client,
    Server,
}

/// The parent's handle on the child.
pub(super) struct Namespaces {
    channel: Mutex<Socket>,
    child: Pid,
}

impl Namespaces {
    pub(super) fn new() -> io::Result<Self> {
        let (ours, theirs) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?;
        // SAFETY: the child runs `serve` alone, which makes system calls, neither allocates nor
        // locks, and never returns.
        let Some(child) = Pid::from_raw(check(unsafe { libc::fork() })?) else {
            drop(ours);
            serve(&theirs);
        };
        drop(theirs);
        let namespaces = Self { channel: Mutex::new(ours), child };
        namespaces.ask([NEW_USER, 0, 0, 0], "")?;
        Ok(namespaces)
    }

    /// Makes an end's network namespace.
    pub(super) fn add_network(&self, end: End) -> io::Result<()> {
        self.ask([NEW_NETWORK, end as u32, 0, 0], "").map(drop)
    }

    /// A process in the namespace that the last request was for.
    pub(super) fn process(&self) -> Pid {
        self.child
    }

    /// A socket with the default protocol of its family and type.
    pub(super) fn socket(
        &self,
        end: End,
        family: AddressFamily,
        kind: SocketType,
    ) -> io::Result<Socket> {
        opened(self.ask([SOCKET, end as u32, family.as_raw().into(), kind.as_raw()], "")?)
    }

    pub(super) fn open(&self, end: End, path: &str, flags: OFlags) -> io::Result<File> {
        opened(self.ask([OPEN, end as u32, flags.bits(), 0], path)?)
    }

    /// Has the command's process start at this end. It keeps its user's rights, and gains none.
    pub(super) fn start_in(&self, end: End, command: &mut Command) -> io::Result<()> {
        let [user, network] = ["user", "net"]
            .map(|kind| self.open(end, &format!("/proc/self/ns/{kind}"), OFlags::RDONLY));
        let files = [user?, network?];
        let enter = move || {
            Ok(files.iter().try_for_each(|file| move_into_link_name_space(file.as_fd(), None))?)
        };
        // SAFETY: between fork and exec the closure makes two system calls, and allocates nothing.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }

    fn ask(&self, numbers: [u32; 4], path: &str) -> io::Result<Option<OwnedFd>> {
        let request = [numbers.map(u32::to_ne_bytes).as_flattened(), path.as_bytes()].concat();
        let channel = lock(&self.channel);
        send(&*channel, &request, SendFlags::NOSIGNAL)?;
        let (mut errno, mut space) = ([0; 4], [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let parts = &mut [IoSliceMut::new(&mut errno)];
        let len = recvmsg(&*channel, parts, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        match (len, i32::from_ne_bytes(errno)) {
            (0, _) => Err(io::Error::other("the process that holds the namespaces has ended")),
            (_, 0) => Ok(descriptor),
            (_, errno) => Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        if lock(&self.channel).shutdown(Shutdown::Both).is_ok() {
            let _ = waitpid(Some(self.child), WaitOptions::empty());
        }
    }
}

/// The kernel leaves a descriptor out of a message if its receiver has no room for one.
fn opened<T: From<OwnedFd>>(descriptor: Option<OwnedFd>) -> io::Result<T> {
    descriptor.map(T::from).ok_or_else(|| Errno::MFILE.into())
}

/// The child. It ends with its channel, so also when its parent is killed.
fn serve(channel: &Socket) -> ! {
    let kept = channel.as_raw_fd();
    // SAFETY: the set is filled before it is read. The descriptors belong to values of the
    // parent's, which this process never uses or drops.
    unsafe {
        // Ctrl-C is for the parent, which still needs the link to finish its handshake.
        let mut signals = MaybeUninit::uninit();
        libc::sigfillset(signals.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
        libc::syscall(libc::SYS_close_range, 3, kept - 1, 0);
        libc::syscall(libc::SYS_close_range, kept + 1, i32::MAX, 0);
    }
    let mut networks = [None, None];
    loop {
        // The last byte stays zero, and so ends any path.
        let mut request = [0_u8; 256];
        let [room @ .., _] = &mut request;
        if matches!(rustix::io::read(channel, room), Ok(0) | Err(_)) {
            // SAFETY: unlike `exit`, this runs none of the parent's handlers.
            unsafe { libc::_exit(0) };
        }
        answer(channel, carry_out(&request, &mut networks));
    }
}

fn carry_out(request: &[u8], networks: &mut [Option<OwnedFd>]) -> Result<Option<OwnedFd>, Errno> {
    let ([kind, end, first, second, path @ ..], _) = request.as_chunks::<4>() else {
        return Err(Errno::INVAL);
    };
    let [kind, end, first, second] = [kind, end, first, second].map(|it| u32::from_ne_bytes(*it));
    let network = networks.get_mut(end as usize).ok_or(Errno::INVAL)?;
    if let Some(network) = network {
        move_into_link_name_space(network.as_fd(), None)?;
    }
    // SAFETY: only a user or a network namespace is asked for, never a table of descriptors.
    let unshare = |flags| unsafe { unshare_unsafe(flags) };
    match kind {
        NEW_USER => unshare(UnshareFlags::NEWUSER).map(|()| None),
        NEW_NETWORK => {
            unshare(UnshareFlags::NEWNET)?;
            *network = Some(open(c"/proc/self/ns/net", OFlags::RDONLY, Mode::empty())?);
            Ok(None)
        }
        SOCKET => socket(AddressFamily::from_raw(first as _), SocketType::from_raw(second), None)
            .map(Some),
        _ => {
            let path = CStr::from_bytes_until_nul(path.as_flattened()).map_err(|_| Errno::INVAL)?;
            open(path, OFlags::from_bits_retain(first), Mode::empty()).map(Some)
        }
    }
}

fn answer(channel: &Socket, outcome: Result<Option<OwnedFd>, Errno>) {
    let errno = outcome.as_ref().err().map_or(0, |errno| errno.raw_os_error()).to_ne_bytes();
    let descriptor = outcome.as_ref().ok().and_then(Option::as_ref).map(OwnedFd::as_fd);
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    // If the parent has gone, the next read says so.
    let _ = sendmsg(channel, &[IoSlice::new(&errno)], &mut control, SendFlags::NOSIGNAL);
}
