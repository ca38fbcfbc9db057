//! The object behind `ssl.SSLSocket` and `ssl.SSLObject`, in the place of OpenSSL's.
//!
//! Its state is locked only for steps that do not wait, so one thread may read while another
//! writes. No Python code runs under that lock: exceptions are made after it is released.

use std::{
    io::ErrorKind,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use kemtls::{Connection, Error, Negotiated};
use kemtls_bindings::{Session, Step};
use pyo3::{
    exceptions::{PyRuntimeError, PyValueError},
    prelude::*,
    sync::MutexExt,
    types::{PyBytes, PyDict, PyWeakrefReference},
};

use crate::{
    buffer::{Buffer, WritableBuffer},
    config::Config,
    describe,
    errors::Stop,
    transport::{Link, NEXT_HEADER, Transport},
};

/// How much is encrypted ahead of the transport.
const CHUNK: usize = 64 * 1024;

/// How much of an interrupted write is kept, to recognise its repetition.
const SAMPLE: usize = 256;

/// How long closing waits for room for close_notify, if the socket's time-out is no shorter.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// How often this process has forked, or was forked.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// Is called on both sides of each fork.
#[pyfunction]
pub(crate) fn note_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// One connection, with the methods that the `ssl` module expects of its `_sslobj`.
#[pyclass(frozen, module = "kemtls._native")]
pub(crate) struct Channel {
    state: Mutex<State>,
    /// Is held through a handshake's waits. A second thread that waited for the same bytes would
    /// not wake when the first took them.
    handshake: Mutex<()>,
    transport: Transport,
    /// [`FORKS`] when this process last used the connection.
    forks_at_last_use: AtomicU64,
    #[pyo3(get)]
    server_side: bool,
    #[pyo3(get)]
    server_hostname: Option<String>,
}

struct State {
    session: Session,
    phase: Phase,
    interrupted: Option<InterruptedWrite>,
    /// A write is between two of its chunks.
    is_writing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Handshake,
    Open,
    /// Our close_notify is queued or sent.
    Closed,
}

/// A write that raised an exception after it had encrypted `len` bytes, which end in `sample`.
struct InterruptedWrite {
    len: usize,
    sample: Vec<u8>,
}

#[pymethods]
impl Channel {
    #[staticmethod]
    fn over_socket(
        config: &Config,
        server_hostname: Option<String>,
        socket: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let transport = Transport::Socket(PyWeakrefReference::new(socket)?.unbind());
        Self::new(socket.py(), config, server_hostname, transport)
    }

    #[staticmethod]
    fn over_memory(
        py: Python<'_>,
        config: &Config,
        server_hostname: Option<String>,
        incoming: Py<PyAny>,
        outgoing: Py<PyAny>,
    ) -> PyResult<Self> {
        Self::new(py, config, server_hostname, Transport::Memory { incoming, outgoing })
    }

    fn do_handshake(&self, py: Python<'_>) -> PyResult<()> {
        self.begin(py, "handshake").map(drop)
    }

    /// Gives at most one record's data: as bytes, or as their count if there is a buffer.
    #[pyo3(signature = (len, buffer = None, /))]
    fn read<'py>(
        &self,
        py: Python<'py>,
        len: isize,
        buffer: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let len = usize::try_from(len);
        let Some(buffer) = buffer.map(WritableBuffer::new).transpose()? else {
            let len = len.or(Err(PyValueError::new_err("size should not be negative")))?;
            return self.take(py, len, |data| PyBytes::new(py, data).into_any());
        };
        let len = len.ok().filter(|len| (1..buffer.len()).contains(len)).unwrap_or(buffer.len());
        Ok(self.take(py, len, |data| buffer.fill(data))?.into_pyobject(py)?.into_any())
    }

    /// Sends all of `data`. After an exception, the next write must repeat that data.
    fn write(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        let buffer = Buffer::readable(data)?;
        let (data, mut link) = (buffer.as_slice(), self.begin(py, "write")?);
        let mut done = self.run(&mut link, |state, _| state.resume_write(data))?;
        let outcome = loop {
            let chunk = self.run(&mut link, |state, link| {
                link.send(state.connection(), &[])?;
                let rest = data.get(done..).unwrap_or_default();
                let chunk = rest.get(..CHUNK).unwrap_or(rest);
                let sent = link.send(state.connection(), chunk);
                if matches!(sent, Ok(()) | Err(Stop::Wait(_))) {
                    done += chunk.len();
                }
                state.is_writing = (1..data.len()).contains(&done);
                sent
            });
            if chunk.is_err() || done == data.len() {
                break chunk;
            }
        };
        if outcome.is_err() && done > 0 {
            let sample = sample(data, done).unwrap_or_default().to_vec();
            let mut state = self.lock(py)?;
            (state.interrupted, state.is_writing) =
                (Some(InterruptedWrite { len: done, sample }), false);
        }
        outcome.map(|()| done)
    }

    /// Exchanges close_notify, and gives back the socket if there is one.
    fn shutdown<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut link = self.begin(py, "shutdown")?;
        self.run(&mut link, |state, link| {
            state.close(link)?;
            state.receive(link)?;
            match state.connection().unread() {
                [] => Ok(()),
                _ => Err(Stop::DataAfterClose),
            }
        })?;
        Ok(match &self.transport {
            Transport::Socket(socket) => socket.bind(py).upgrade(),
            Transport::Memory { .. } => None,
        })
    }

    /// Sends close_notify if all our data has gone out. `is_final` means that nothing will be read.
    fn notify_close(&self, py: Python<'_>, is_final: bool) -> PyResult<()> {
        // After a fork, the other process may be the one that goes on with the connection. A record
        // from this one would then use a nonce twice.
        if self.forks_at_last_use.load(Ordering::Relaxed) != FORKS.load(Ordering::Relaxed) {
            return Ok(());
        }
        let limit = is_final.then_some(CLOSE_TIMEOUT);
        let mut link = Link::new(py, &self.transport, "shutdown").with_limit(limit);
        self.run(&mut link, |state, link| match state.phase {
            Phase::Handshake => Ok(()),
            Phase::Open
                if state.is_writing || state.interrupted.is_some() || state.has_outgoing() =>
            {
                Ok(())
            }
            Phase::Open | Phase::Closed => {
                // TCP answers a close with a reset if anything is unread, such as a ticket, and
                // then discards what it has yet to deliver.
                if is_final {
                    let _ = state.receive(link);
                }
                state.close(link)
            }
        })
    }

    fn pending(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.lock(py)?.connection().unread().len())
    }

    fn cipher(&self, py: Python<'_>) -> PyResult<Option<(&'static str, &'static str, usize)>> {
        let suite = self.agreed(py, |agreed| agreed.cipher_suite)?;
        Ok(suite.map(|suite| (suite.name, "TLSv1.3", 8 * suite.aead.key_len())))
    }

    fn version(&self, py: Python<'_>) -> PyResult<Option<&'static str>> {
        self.agreed(py, |_| "TLSv1.3")
    }

    fn selected_alpn_protocol(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let protocol = self.agreed(py, |agreed| agreed.alpn.clone())?.flatten();
        Ok(protocol.map(|name| String::from_utf8_lossy(&name).into_owned()))
    }

    #[getter]
    fn session_reused(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.agreed(py, |agreed| agreed.resumed)?.unwrap_or(false))
    }

    fn negotiated<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let report = self.lock(py)?.session.report();
        report.map(|report| describe::handshake(py, report)).transpose()
    }

    fn peer(&self, py: Python<'_>) -> PyResult<Option<describe::Peer>> {
        let mut state = self.lock(py)?;
        if !state.connection().is_established() {
            return Err(PyValueError::new_err("handshake not done yet"));
        }
        Ok(state.connection().peer().cloned().map(describe::Peer))
    }

    /// The `tls-exporter` channel binding (RFC 9266).
    fn exporter_binding(&self, py: Python<'_>) -> PyResult<Option<[u8; 32]>> {
        let mut binding = [0; 32];
        let exported =
            self.lock(py)?.connection().export(b"EXPORTER-Channel-Binding", &[], &mut binding);
        Ok(exported.ok().map(|()| binding))
    }
}

impl Channel {
    fn new(
        py: Python<'_>,
        config: &Config,
        server_hostname: Option<String>,
        transport: Transport,
    ) -> PyResult<Self> {
        let session = config.session(py, server_hostname.as_deref())?;
        Ok(Self {
            state: Mutex::new(State {
                session,
                phase: Phase::Handshake,
                interrupted: None,
                is_writing: false,
            }),
            handshake: Mutex::new(()),
            transport,
            forks_at_last_use: FORKS.load(Ordering::Relaxed).into(),
            server_side: config.is_server(),
            server_hostname,
        })
    }

    fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, State>> {
        let locked = self.state.lock_py_attached(py);
        locked.map_err(|_| PyRuntimeError::new_err("an earlier call on this connection panicked"))
    }

    fn agreed<T>(&self, py: Python<'_>, get: impl FnOnce(&Negotiated) -> T) -> PyResult<Option<T>> {
        let mut state = self.lock(py)?;
        let connection = state.connection();
        Ok(connection.negotiated().filter(|_| connection.is_established()).map(get))
    }

    /// Repeats `step`, which never waits, until the transport lets it finish.
    fn run<T>(
        &self,
        link: &mut Link<'_, '_>,
        mut step: impl FnMut(&mut State, &Link<'_, '_>) -> Result<T, Stop>,
    ) -> PyResult<T> {
        loop {
            let outcome = step(&mut *self.lock(link.py)?, link);
            match outcome {
                Ok(value) => return Ok(value),
                Err(Stop::Wait(direction)) => link.wait(direction)?,
                Err(stop) => return Err(stop.into_exception(link.py)),
            }
        }
    }

    /// Starts an operation, and completes the handshake for it if that is still due.
    fn begin<'py>(&self, py: Python<'py>, operation: &'static str) -> PyResult<Link<'_, 'py>> {
        self.forks_at_last_use.store(FORKS.load(Ordering::Relaxed), Ordering::Relaxed);
        let mut link = Link::new(py, &self.transport, operation);
        if self.lock(py)?.phase == Phase::Handshake {
            let _turn = self.handshake.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
            self.run(&mut link, State::shake_hands)?;
        }
        Ok(link)
    }

    /// Shows `copy` up to `len` bytes of data. It sees none only at the peer's close_notify.
    fn take<T>(&self, py: Python<'_>, len: usize, copy: impl Fn(&[u8]) -> T) -> PyResult<T> {
        if len == 0 {
            return Ok(copy(&[]));
        }
        self.run(&mut self.begin(py, "read")?, |state, link| {
            state.receive(link)?;
            let data = state.connection().unread();
            let copied = copy(data.get(..len).unwrap_or(data));
            state.connection().consume(len);
            Ok(copied)
        })
    }
}

impl State {
    fn connection(&mut self) -> &mut Connection {
        self.session.connection_mut()
    }

    fn has_outgoing(&self) -> bool {
        !self.session.outgoing().is_empty()
    }

    fn shake_hands(&mut self, link: &Link<'_, '_>) -> Result<(), Stop> {
        while self.phase == Phase::Handshake {
            match link.send(self.connection(), &[]) {
                // A peer that has hung up may have left an alert, or data, for us to read.
                Err(Stop::Failed(Error::Io(error)))
                    if matches!(
                        error.kind(),
                        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
                    ) =>
                {
                    self.session.sent(self.session.outgoing().len());
                }
                sent => sent?,
            }
            if matches!(self.session.handshake(), Ok(Step::Done)) {
                self.phase = Phase::Open;
            } else {
                self.exchange(link, Connection::is_established)?;
            }
        }
        Ok(())
    }

    /// Receives until there is data to read, or the peer has closed.
    fn receive(&mut self, link: &Link<'_, '_>) -> Result<(), Stop> {
        let is_readable = |it: &Connection| !it.unread().is_empty() || it.peer_closed();
        while !is_readable(self.connection()) {
            self.exchange(link, is_readable)?;
        }
        Ok(())
    }

    fn exchange(
        &mut self,
        link: &Link<'_, '_>,
        is_enough: fn(&Connection) -> bool,
    ) -> Result<(), Stop> {
        // Once we have closed, plain text may follow the peer's close_notify.
        let ahead = if self.phase == Phase::Closed { 0 } else { NEXT_HEADER };
        // Reading nothing repeats an earlier failure.
        let received = match self.connection().read(&mut []) {
            Ok(_) => link.receive(self.connection(), ahead, is_enough),
            Err(error) => Err(error.into()),
        };
        // An alert or a KeyUpdate goes now if it can. A reader must not wait to write.
        if received.is_err() || self.phase != Phase::Handshake {
            let _ = link.send(self.connection(), &[]);
        }
        received
    }

    /// How much of `data` an interrupted write has encrypted already.
    fn resume_write(&mut self, data: &[u8]) -> Result<usize, Stop> {
        let Some(earlier) = &self.interrupted else { return Ok(0) };
        if sample(data, earlier.len) != Some(&earlier.sample) {
            return Err(Stop::BadWriteRetry);
        }
        Ok(self.interrupted.take().map_or(0, |earlier| earlier.len))
    }

    fn close(&mut self, link: &Link<'_, '_>) -> Result<(), Stop> {
        if self.interrupted.is_some() {
            return Err(Stop::BadWriteRetry);
        }
        if self.phase != Phase::Closed {
            self.connection().close()?;
            self.phase = Phase::Closed;
        }
        link.send(self.connection(), &[])
    }
}

fn sample(data: &[u8], len: usize) -> Option<&[u8]> {
    data.get(len.saturating_sub(SAMPLE)..len)
}
