//! The C functions that carry a connection's bytes over a socket, blocking or not.

use std::{
    ffi::{c_char, c_int},
    io,
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, IntoRawFd},
    time::{Duration, Instant},
};

use kemtls::Address;
use kemtls_bindings::{Error, Session, Step};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{OFlags, fcntl_getfl},
    io::{Errno, retry_on_intr},
    net::{RecvFlags, SendFlags, recv, send},
};

use crate::{
    arguments::{Output, bytes, invalid, output, required, room, text},
    config::Config,
    connection::Connection,
    status::{Progress, status},
};

/// The most that is taken from the socket at once. It lies on the stack.
const READ_SIZE: usize = 32 * 1024;
/// The most that is encrypted at once, which bounds the outgoing buffer.
const WRITE_SIZE: usize = 64 * 1024;

/// What the helpers remember of a connection between calls.
pub(crate) struct SocketState {
    limit: Duration,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unused,
    /// The handshake began at this time.
    Handshaking(Instant),
    /// The program has never read, so another stack's tickets may be lying in the socket.
    Unread,
    Reading,
}

impl SocketState {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, stage: Stage::Unused }
    }
}

/// Whether a call on a blocking socket may wait.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    AsTheSocketDoes,
    Never,
}

/// A connection with its socket, for the length of one call.
struct Stream<'a> {
    session: &'a mut Session,
    state: &'a mut SocketState,
    socket: BorrowedFd<'a>,
}

impl<'a> Stream<'a> {
    fn new(connection: &'a mut Connection, socket: BorrowedFd<'a>) -> Self {
        Self { session: &mut connection.session, state: &mut connection.socket, socket }
    }

    fn handshake(&mut self) -> Result<Progress, Error> {
        let started = match self.state.stage {
            Stage::Unused => Instant::now(),
            Stage::Handshaking(started) => started,
            Stage::Unread | Stage::Reading => return Ok(Progress::Done),
        };
        self.state.stage = Stage::Handshaking(started);
        loop {
            let step = self.session.handshake();
            if matches!(step, Ok(Step::Redial)) {
                self.state.stage = Stage::Unused;
                return Ok(Progress::Redial);
            }
            let flushed = self.flush(Wait::Never);
            let is_done = step? == Step::Done;
            // If the peer has gone, what it sent before says more than the failed write.
            let wanted = match flushed {
                Ok(Progress::WantWrite) => Progress::WantWrite,
                Err(errno) if !is_disconnect(errno) => return Err(system_error(errno)),
                _ if is_done => break,
                _ => match self.fill(Wait::Never) {
                    Progress::Done => continue,
                    wanted => wanted,
                },
            };
            let Some(left) = self.state.limit.checked_sub(started.elapsed()) else {
                let problem =
                    format!("the handshake timed out: the limit is {:?}", self.state.limit);
                let timeout = || io::Error::new(io::ErrorKind::TimedOut, &*problem);
                if is_done {
                    return Err(timeout().into());
                }
                // The session decides whether another dial might do better.
                self.session.fail_transport(timeout());
                continue;
            };
            if !self.wait_if_blocking(wanted, left).map_err(system_error)? {
                return Ok(wanted);
            }
        }
        self.state.stage = Stage::Unread;
        Ok(Progress::Done)
    }

    fn read(&mut self, buffer: &mut [u8], len: &mut usize) -> Result<Progress, Error> {
        self.state.stage = Stage::Reading;
        loop {
            let read = self.session.read(buffer);
            if let Ok(Some(read)) = read {
                *len = read;
                return Ok(Progress::Done);
            }
            // This is an alert, or the rest of a write, whose own call will report any failure.
            let _ = self.flush(Wait::Never);
            read?;
            if self.fill(Wait::AsTheSocketDoes) == Progress::WantRead {
                return Ok(Progress::WantRead);
            }
        }
    }

    fn write(&mut self, data: &[u8], taken: &mut usize) -> Result<Progress, Error> {
        let mut chunks = data.chunks(WRITE_SIZE);
        loop {
            let flushed = self.flush(Wait::AsTheSocketDoes).map_err(|errno| self.explain(errno))?;
            let Some(chunk) = chunks.next().filter(|_| flushed == Progress::Done) else {
                return Ok(flushed);
            };
            self.session.write(chunk)?;
            *taken += chunk.len();
        }
    }

    fn close(&mut self) -> Result<Progress, Error> {
        self.session.close()?;
        // A socket that is closed with unread bytes discards what it had yet to send.
        let flushed = self.flush(Wait::AsTheSocketDoes);
        if self.state.stage == Stage::Unread && flushed == Ok(Progress::Done) {
            self.state.stage = Stage::Reading;
            self.fill(Wait::Never);
        }
        flushed.or_else(|errno| {
            match is_disconnect(errno) && self.session.connection().peer_closed() {
                // A peer that ended cleanly need not stay for our close_notify.
                true => Ok(Progress::Done),
                false => Err(self.explain(errno)),
            }
        })
    }

    /// Sends the outgoing bytes, as far as the socket takes them.
    fn flush(&mut self, wait: Wait) -> Result<Progress, Errno> {
        let mut flags = SendFlags::NOSIGNAL;
        flags.set(SendFlags::DONTWAIT, wait == Wait::Never);
        while !self.session.outgoing().is_empty() {
            match retry_on_intr(|| send(self.socket, self.session.outgoing(), flags)) {
                Err(Errno::AGAIN) => return Ok(Progress::WantWrite),
                sent => self.session.sent(sent?),
            }
        }
        Ok(Progress::Done)
    }

    /// Reads from the socket once, and tells the session of its bytes, its end or its failure.
    fn fill(&mut self, wait: Wait) -> Progress {
        let flags = if wait == Wait::Never { RecvFlags::DONTWAIT } else { RecvFlags::empty() };
        let mut buffer = [MaybeUninit::<u8>::uninit(); READ_SIZE];
        match recv(self.socket, &mut buffer, flags) {
            Ok((_, 0)) => self.session.end_input(),
            Ok(((bytes, _), _)) => self.session.receive(bytes),
            Err(Errno::AGAIN) => return Progress::WantRead,
            Err(Errno::INTR) => {}
            Err(errno) => self.session.fail_transport(errno.into()),
        }
        Progress::Done
    }

    /// Waits up to `limit` for what is `wanted`. It gives false at once if the socket never waits.
    fn wait_if_blocking(&self, wanted: Progress, limit: Duration) -> Result<bool, Errno> {
        if fcntl_getfl(self.socket)?.contains(OFlags::NONBLOCK) {
            return Ok(false);
        }
        let event = if wanted == Progress::WantWrite { PollFlags::OUT } else { PollFlags::IN };
        let limit = Timespec::try_from(limit).ok();
        match poll(&mut [PollFd::new(&self.socket, event)], limit.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(true),
            Err(errno) => Err(errno),
        }
    }

    /// The error for a failed write: the alert of a peer that has gone, if it left one.
    fn explain(&mut self, errno: Errno) -> Error {
        if is_disconnect(errno) {
            self.fill(Wait::Never);
        }
        self.session.read(&mut []).err().unwrap_or_else(|| system_error(errno))
    }
}

fn is_disconnect(errno: Errno) -> bool {
    matches!(errno, Errno::PIPE | Errno::CONNRESET)
}

fn system_error(errno: Errno) -> Error {
    io::Error::from(errno).into()
}

/// Finishes the handshake over `fd`, and then makes the call.
///
/// # Safety
/// `fd` is not closed during the call.
unsafe fn on_stream(
    connection: Option<&mut Connection>,
    fd: c_int,
    call: impl FnOnce(&mut Stream<'_>) -> Result<Progress, Error>,
) -> Result<Progress, Error> {
    if fd < 0 {
        return Err(invalid(format!("`fd` is {fd}")));
    }
    Connection::enter(connection, |connection| {
        // SAFETY: the caller's promise. The system refuses a number that is no open socket's.
        let mut stream = Stream::new(connection, unsafe { BorrowedFd::borrow_raw(fd) });
        match stream.handshake()? {
            Progress::Done => call(&mut stream),
            wanted => Ok(wanted),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_socket_connect(
    config: Option<&Config>,
    address: *const c_char,
    name: *const c_char,
    connection: Output<'_, Option<Box<Connection>>>,
    fd: Output<'_, c_int>,
) -> c_int {
    status(|| {
        let (connection, fd) = (output(connection, "connection", None), output(fd, "fd", -1));
        let (connection, fd, config) = (connection?, fd?, required(config, "config")?);
        // SAFETY: the header asks this of our caller.
        let (address, name) =
            unsafe { (text(address, "address")?, (!name.is_null()).then(|| text(name, "name"))) };
        let address = address.parse::<Address>().map_err(|error| invalid(error.to_string()))?;
        let name = name.unwrap_or(Ok(address.host().as_str()))?;
        let mut client =
            Connection::new(Session::redialling_client(config.client()?, name)?, config);
        let socket = loop {
            let socket = kemtls::dial::for_client(config.client()?, &address)?;
            if Stream::new(&mut client, socket.as_fd()).handshake()? == Progress::Done {
                break socket;
            }
        };
        (*connection, *fd) = (Some(client), socket.into_raw_fd());
        Ok(Progress::Done)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_socket_handshake(
    connection: Option<&mut Connection>,
    fd: c_int,
) -> c_int {
    // SAFETY: the header asks this of our caller.
    status(|| unsafe { on_stream(connection, fd, |_| Ok(Progress::Done)) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_socket_read(
    connection: Option<&mut Connection>,
    fd: c_int,
    buffer: *mut u8,
    capacity: usize,
    len: Output<'_, usize>,
) -> c_int {
    // SAFETY: the header asks this of our caller, and a read only writes to its buffer.
    status(|| unsafe {
        let (len, buffer) = (output(len, "len", 0)?, room(buffer, capacity, "buffer")?);
        on_stream(connection, fd, |stream| stream.read(buffer, len))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_socket_write(
    connection: Option<&mut Connection>,
    fd: c_int,
    data: *const u8,
    len: usize,
    taken: Output<'_, usize>,
) -> c_int {
    // SAFETY: the header asks this of our caller.
    status(|| unsafe {
        let (taken, data) = (output(taken, "taken", 0)?, bytes(data, len, "data")?);
        on_stream(connection, fd, |stream| stream.write(data, taken))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_socket_close(connection: Option<&mut Connection>, fd: c_int) -> c_int {
    // SAFETY: the header asks this of our caller.
    status(|| unsafe { on_stream(connection, fd, |stream| stream.close()) })
}
