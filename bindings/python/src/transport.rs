//! Carries a connection's records over a Python socket or a pair of `ssl.MemoryBIO`s.
//!
//! Like OpenSSL, it takes one record at a time. A program that waits in `select` would otherwise
//! never hear of the records that we had read ahead.

use std::{
    io,
    os::fd::{BorrowedFd, RawFd},
    time::{Duration, Instant},
};

use kemtls::{Connection, Error};
use pyo3::{
    exceptions::PyTimeoutError,
    intern,
    prelude::*,
    types::{PyBytes, PyWeakrefReference},
};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    net::{self, RecvFlags, SendFlags},
};

use crate::errors::{self, Direction, Stop};

/// Taking the next record's header with each record saves a call. The rest of that record stays
/// behind, so the transport is still readable.
pub(crate) const NEXT_HEADER: usize = 5;

pub(crate) enum Transport {
    /// The socket owns the channel, so the reference is weak.
    Socket(Py<PyWeakrefReference>),
    Memory {
        incoming: Py<PyAny>,
        outgoing: Py<PyAny>,
    },
}

/// A transport during one call from Python, all of whose waits share one deadline.
pub(crate) struct Link<'a, 'py> {
    pub(crate) py: Python<'py>,
    transport: &'a Transport,
    /// What the call is, for the message of a time-out.
    operation: &'static str,
    /// A bound on the socket's time-out.
    limit: Option<Duration>,
    first_wait: Option<Instant>,
}

impl<'a, 'py> Link<'a, 'py> {
    pub(crate) fn new(py: Python<'py>, transport: &'a Transport, operation: &'static str) -> Self {
        Self { py, transport, operation, limit: None, first_wait: None }
    }

    pub(crate) fn with_limit(self, limit: Option<Duration>) -> Self {
        Self { limit, ..self }
    }

    /// Encrypts `data`, and sends all that is outgoing. It never waits.
    pub(crate) fn send(&self, connection: &mut Connection, data: &[u8]) -> Result<(), Stop> {
        if data.is_empty() && connection.outgoing().is_empty() {
            return Ok(());
        }
        let encrypt = |connection: &mut Connection| match data {
            [] => Ok(()),
            _ => connection.write(data),
        };
        match self.transport {
            Transport::Socket(socket) => self.with_descriptor(socket, |descriptor| {
                encrypt(connection)?;
                while !connection.outgoing().is_empty() {
                    match net::send(descriptor, connection.outgoing(), SendFlags::DONTWAIT) {
                        Ok(len) => connection.sent(len),
                        Err(Errno::AGAIN) => return Err(Stop::Wait(Direction::Write)),
                        Err(error) => return Err(Error::Io(error.into()).into()),
                    }
                }
                Ok(())
            }),
            Transport::Memory { outgoing, .. } => {
                self.py.detach(|| encrypt(connection))?;
                let records = PyBytes::new(self.py, connection.outgoing());
                outgoing.call_method1(self.py, intern!(self.py, "write"), (records,))?;
                connection.sent(connection.outgoing().len());
                Ok(())
            }
        }
    }

    /// Takes records until `is_enough`, or until one needs an answer. It never waits, and takes at
    /// most `ahead` bytes beyond the last record.
    pub(crate) fn receive(
        &self,
        connection: &mut Connection,
        ahead: usize,
        is_enough: fn(&Connection) -> bool,
    ) -> Result<(), Stop> {
        let queued = connection.outgoing().len();
        let wants_more = |it: &Connection| !is_enough(it) && it.outgoing().len() == queued;
        match self.transport {
            Transport::Socket(socket) => self.with_descriptor(socket, |descriptor| {
                let read =
                    |room: &mut [u8]| Ok(net::recv(descriptor, room, RecvFlags::DONTWAIT)?.0);
                while wants_more(connection) {
                    match connection.receive_with(connection.missing() + ahead, read) {
                        Ok(0) => return Err(connection.transport_lost(None).into()),
                        Err(Error::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                            return Err(Stop::Wait(Direction::Read));
                        }
                        Err(Error::Io(error)) => {
                            return Err(connection.transport_lost(Some(error)).into());
                        }
                        outcome => outcome?,
                    };
                }
                Ok(())
            }),
            Transport::Memory { incoming, .. } => {
                let (py, incoming) = (self.py, incoming.bind(self.py));
                while wants_more(connection) {
                    let len = connection.missing() + ahead;
                    let bytes = incoming.call_method1(intern!(py, "read"), (len,))?;
                    match bytes.cast::<PyBytes>().map_err(PyErr::from)?.as_bytes() {
                        [] if incoming.getattr(intern!(py, "eof"))?.is_truthy()? => {
                            return Err(connection.transport_lost(None).into());
                        }
                        [] => return Err(Stop::Wait(Direction::Read)),
                        bytes => py.detach(|| connection.receive(bytes))?,
                    }
                }
                Ok(())
            }
        }
    }

    /// Waits as the socket's time-out says. It may return early, and the caller then tries again.
    pub(crate) fn wait(&mut self, direction: Direction) -> PyResult<()> {
        let py = self.py;
        let Transport::Socket(socket) = self.transport else {
            return Err(errors::would_block(py, direction));
        };
        let timeout = upgrade(py, socket)?.call_method0(intern!(py, "gettimeout"))?;
        let timeout = timeout.extract::<Option<f64>>()?;
        let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        if timeout == Some(Duration::ZERO) {
            return Err(errors::would_block(py, direction));
        }
        let waited = self.first_wait.get_or_insert_with(Instant::now).elapsed();
        let left = timeout.into_iter().chain(self.limit).min().map(|it| it.saturating_sub(waited));
        if left == Some(Duration::ZERO) {
            let operation = self.operation;
            return Err(PyTimeoutError::new_err(format!("The {operation} operation timed out")));
        }
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        let events = match direction {
            Direction::Read => PollFlags::IN,
            Direction::Write => PollFlags::OUT,
        };
        py.check_signals()?;
        let polled = self.with_descriptor(socket, |descriptor| {
            match poll(&mut [PollFd::from_borrowed_fd(descriptor, events)], left.as_ref()) {
                Ok(_) | Err(Errno::INTR) => Ok(()),
                Err(error) => Err(Error::Io(error.into()).into()),
            }
        });
        polled.map_err(|stop| stop.into_exception(py))?;
        py.check_signals()
    }

    /// Runs `work` without the GIL. The descriptor is asked for each time, since another thread may
    /// have closed the socket.
    #[allow(unsafe_code)]
    fn with_descriptor(
        &self,
        socket: &Py<PyWeakrefReference>,
        work: impl FnOnce(BorrowedFd<'_>) -> Result<(), Stop> + Send,
    ) -> Result<(), Stop> {
        let socket = upgrade(self.py, socket)?;
        let descriptor: RawFd = socket.call_method0(intern!(self.py, "fileno"))?.extract()?;
        if descriptor < 0 {
            return Err(Error::Io(Errno::BADF.into()).into());
        }
        // SAFETY: The descriptor is not -1, and `socket` keeps its owner alive. A thread that closes
        // it meanwhile races with these system calls as it does with those of any Python socket.
        self.py.detach(|| work(unsafe { BorrowedFd::borrow_raw(descriptor) }))
    }
}

fn upgrade<'py>(py: Python<'py>, socket: &Py<PyWeakrefReference>) -> PyResult<Bound<'py, PyAny>> {
    socket.bind(py).upgrade().ok_or_else(|| errors::exception(py, Error::Io(Errno::BADF.into())))
}
