//! The system calls of the emulated link and of timing over it.
//!
//! They go through rustix or socket2 where those have them. The rest are bindings: `TCP_INFO`,
//! `sched_setattr`, others' CPU clocks, ethtool's ioctl, and the address,
//! timestamps and statistics of a packet socket.

#![allow(unsafe_code, reason = "these are bindings to system calls")]

use std::{
    io,
    mem::zeroed,
    num::NonZero,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::thread::JoinHandleExt,
    },
    ptr,
    thread::JoinHandle,
    time::{Duration, SystemTime},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Resource, Rlimit, getpriority_process, getrlimit, setrlimit},
    thread::set_current_timer_slack,
};
use socket2::{SockFilter, Socket};

/// What the kernel knows of a TCP connection.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TcpInfo {
    /// The payload of a full segment.
    pub(crate) segment_size: u32,
    /// The congestion window, in segments.
    pub(crate) window: u32,
    pub(crate) least_rtt: Duration,
    /// Segments with data, repeats included.
    pub(crate) segments_sent: u32,
    pub(crate) segments_received: u32,
}

pub(crate) fn tcp_info(socket: &impl AsFd) -> io::Result<TcpInfo> {
    // The start of `struct tcp_info` as of Linux 4.6, in words. Not every C library has it all.
    let words: [u32; 40] = words(socket.as_fd(), libc::IPPROTO_TCP, libc::TCP_INFO)?;
    Ok(TcpInfo {
        segment_size: words[4],
        window: words[20],
        least_rtt: Duration::from_micros(words[37].into()),
        segments_received: words[38],
        segments_sent: words[39],
    })
}

/// Waits until one of the descriptors has one of the events, and tells which do. A signal ends the
/// wait early.
pub(crate) fn wait<const N: usize>(
    descriptors: [BorrowedFd<'_>; N],
    events: PollFlags,
    limit: Duration,
) -> io::Result<[bool; N]> {
    let mut polled = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, events));
    match poll(&mut polled, Some(&Timespec::try_from(limit).map_err(io::Error::other)?)) {
        Ok(_) | Err(Errno::INTR) => Ok(polled.map(|one| !one.revents().is_empty())),
        Err(error) => Err(error.into()),
    }
}

/// Makes this thread's sleeps end when asked, and not up to 50 µs later.
pub(crate) fn reduce_timer_slack() {
    // A refusal only makes the sleeps less exact.
    let _ = set_current_timer_slack(NonZero::new(1));
}

/// Asks that this thread run as soon as it wakes. Tells whether it got real-time priority; without
/// the right to that it takes a short time slice, which Linux 6.12 and later serve first.
pub(super) fn raise_priority() -> bool {
    let nice = getpriority_process(None).unwrap_or(0);
    let set = |policy: i32, priority, slice_ns| {
        // SAFETY: zero is valid for every field, and the structure gives its own size.
        unsafe {
            let mut wanted: libc::sched_attr = zeroed();
            wanted.size = size_of_val(&wanted) as u32;
            wanted.sched_policy = policy as u32;
            wanted.sched_nice = nice;
            (wanted.sched_priority, wanted.sched_runtime) = (priority, slice_ns);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const wanted, 0) == 0
        }
    };
    let real_time = set(libc::SCHED_FIFO, 1, 0);
    if !real_time {
        set(libc::SCHED_OTHER, 0, 100_000);
    }
    real_time
}

/// The CPU time of another process, with all its threads. `None` once it has gone.
pub(crate) fn process_cpu(id: i32) -> Option<Duration> {
    // SAFETY: this only writes the clock's number.
    read_clock(|clock| unsafe { libc::clock_getcpuclockid(id, clock) })
}

pub(super) fn thread_cpu(thread: &JoinHandle<()>) -> Option<Duration> {
    // SAFETY: the thread's id stays valid while its handle has not been joined or dropped.
    read_clock(|clock| unsafe { libc::pthread_getcpuclockid(thread.as_pthread_t() as _, clock) })
}

fn read_clock(find: impl FnOnce(&mut libc::clockid_t) -> i32) -> Option<Duration> {
    // SAFETY: zero is a valid time, and the call writes a whole one or fails.
    unsafe {
        let (mut clock, mut time): (_, libc::timespec) = (0, zeroed());
        (find(&mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0)
            .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// Lifts the limit on open files as far as this process may.
pub(crate) fn raise_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // After a refusal, a connection that finds no descriptor reports that itself.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Turns off checksum offload for an interface in the socket's namespace.
pub(super) fn disable_checksum_offload(socket: &Socket, interface: &str) -> io::Result<()> {
    const ETHTOOL_STXCSUM: u32 = 0x17;
    let mut command = [ETHTOOL_STXCSUM, 0];
    // SAFETY: zero is a valid request, its name keeps a final zero, and it points to an
    // `ethtool_value` that outlives the call.
    unsafe {
        let mut request: libc::ifreq = zeroed();
        for (to, from) in request.ifr_name.iter_mut().zip(interface.bytes().take(15)) {
            *to = from as _;
        }
        request.ifr_ifru.ifru_data = command.as_mut_ptr().cast();
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request)).map(drop)
    }
}

/// Gives a packet socket the IPv4 frames that reach an interface but are addressed elsewhere, each
/// with its time of arrival.
pub(super) fn capture_misaddressed_frames(socket: &Socket, interface: i32) -> io::Result<()> {
    let step = |code: u32, jf, k| SockFilter::new(code as u16, 0, jf, k);
    let packet_type = (libc::SKF_AD_OFF + libc::SKF_AD_PKTTYPE) as u32;
    let filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, packet_type),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::PACKET_OTHERHOST.into()),
        step(libc::BPF_RET, 0, u32::MAX),
        step(libc::BPF_RET, 0, 0),
    ];
    socket.attach_filter(&filter)?;
    let (fd, level) = (socket.as_raw_fd(), libc::SOL_SOCKET);
    // SAFETY: each call gets a value of the type that it expects, with its size. Zero is a valid
    // address.
    unsafe {
        check(libc::setsockopt(fd, level, libc::SO_TIMESTAMPNS, ptr::from_ref(&1_i32).cast(), 4))?;
        let mut address: libc::sockaddr_ll = zeroed();
        address.sll_family = libc::AF_PACKET as u16;
        address.sll_protocol = (libc::ETH_P_IP as u16).to_be();
        address.sll_ifindex = interface;
        check(libc::bind(fd, (&raw const address).cast(), size_of_val(&address) as _)).map(drop)
    }
}

/// Reads a frame without waiting, and gives its length and the time at which it arrived.
pub(super) fn next_frame(socket: &Socket, frame: &mut [u8]) -> io::Result<(usize, SystemTime)> {
    let mut part = libc::iovec { iov_base: frame.as_mut_ptr().cast(), iov_len: frame.len() };
    let mut control = [0_u64; 8];
    // SAFETY: zero is a valid header, and its pointers outlive the call. The timestamp is read only
    // if the kernel wrote one that is long enough.
    let (len, stamp) = unsafe {
        let mut header: libc::msghdr = zeroed();
        (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
        header.msg_control = control.as_mut_ptr().cast();
        header.msg_controllen = size_of_val(&control) as _;
        let len = libc::recvmsg(socket.as_raw_fd(), &mut header, libc::MSG_DONTWAIT);
        let len = usize::try_from(len).map_err(|_| io::Error::last_os_error())?;
        let message = libc::CMSG_FIRSTHDR(&header);
        let is_stamp = !message.is_null()
            && (*message).cmsg_level == libc::SOL_SOCKET
            && (*message).cmsg_type == libc::SCM_TIMESTAMPNS
            && (*message).cmsg_len >= libc::CMSG_LEN(size_of::<libc::timespec>() as u32) as _;
        (len, is_stamp.then(|| libc::CMSG_DATA(message).cast::<libc::timespec>().read_unaligned()))
    };
    let since_1970 = stamp.map(|stamp| Duration::new(stamp.tv_sec as u64, stamp.tv_nsec as u32));
    Ok((len, since_1970.map_or_else(SystemTime::now, |time| SystemTime::UNIX_EPOCH + time)))
}

/// How many frames a packet socket has dropped for want of room, since the last call.
pub(super) fn overruns(socket: &Socket) -> io::Result<u32> {
    let [_, dropped] = words(socket.as_fd(), libc::SOL_PACKET, libc::PACKET_STATISTICS)?;
    Ok(dropped)
}

pub(super) fn check(outcome: i32) -> io::Result<i32> {
    if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(outcome) }
}

fn words<const N: usize>(socket: BorrowedFd<'_>, level: i32, option: i32) -> io::Result<[u32; N]> {
    let mut words = [0; N];
    let mut len = size_of_val(&words) as libc::socklen_t;
    // SAFETY: the kernel writes at most `len` bytes.
    check(unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, option, words.as_mut_ptr().cast(), &mut len)
    })?;
    Ok(words)
}
