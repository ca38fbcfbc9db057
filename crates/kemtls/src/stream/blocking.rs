//! Streams over blocking transports.

use std::{
    fmt,
    io::{self, BufRead, IoSlice, Read, Write},
    net::{Shutdown, TcpStream},
    time::{Duration, Instant},
};

use super::{
    dial,
    driver::Driver,
    wire::{LINGER, LINGER_BYTES, Timeout, Wire, is_stall},
};
use crate::{
    Address, Alert, ClientConfig, Connection, Dials, Error, Negotiated, Peer, ServerConfig,
    ServerName,
    connection::{Pausing, Side},
};

const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// A TLS connection over a blocking transport.
///
/// A read gives 0 only after the peer's close_notify; a connection that was cut is an error.
/// So [`close`](Self::close) a stream when all is written: dropping it looks like a cut.
///
/// If the peer may still send, read to the end before you drop a stream: TCP resets a connection
/// when bytes reach a dropped socket, and discards what it had yet to send. A clean end shows that
/// all of the peer's data came; only its answer shows that it has had ours.
pub struct Stream<T = TcpStream> {
    driver: Driver,
    negotiated: Negotiated,
    wire: Timed<T>,
}

impl Stream {
    /// Connects over TCP to `HOST:PORT`, and expects a certificate for that host.
    pub fn connect(config: &ClientConfig, address: &str) -> Result<Self, Error> {
        let address: Address = address.parse()?;
        Self::connect_with(config, address.host(), || dial::blocking(&address, config.limits()))
    }
}

impl<T: Transport> Stream<T> {
    /// Runs a client's handshake over the transport that `dial` gives, until data may be sent.
    /// If a handshake with a cached key or a kept certificate fails, it dials again and does
    /// without.
    pub fn connect_with(
        config: &ClientConfig,
        name: &ServerName,
        mut dial: impl FnMut() -> io::Result<T>,
    ) -> Result<Self, Error> {
        let mut dials = Dials::new(config, name);
        loop {
            let outcome = Self::attempt(&mut dials, dial()?);
            if !dials.take_due() {
                return outcome;
            }
        }
    }

    /// As [`connect_with`](Self::connect_with), over this one transport and so with no retry.
    pub fn client(config: &ClientConfig, name: &ServerName, transport: T) -> Result<Self, Error> {
        Self::attempt(&mut Dials::once(config, name), transport)
    }

    /// Runs a server's handshake until the client's Finished. A TCP socket should have
    /// `set_nodelay(true)`, or the first answer may wait for an acknowledgement.
    pub fn accept(config: &ServerConfig, transport: T) -> Result<Self, Error> {
        let (mut driver, mut wire) = (
            Driver::new(Connection::server_with(config, Pausing::ToSend), Side::Server),
            Timed(transport),
        );
        let negotiated = handshake(&mut driver, &mut wire)?;
        Ok(Self { driver, negotiated, wire })
    }

    /// Waits for the server's Finished, which a client that sends early may lack. Reading and
    /// closing do so as well.
    pub fn wait_until_established(&mut self) -> Result<(), Error> {
        Ok(self.driver.await_finished(&mut self.wire)?)
    }

    /// Ends our direction with close_notify. Reading goes on until the peer does the same.
    pub fn close(&mut self) -> io::Result<()> {
        self.driver.close(&mut self.wire)
    }

    /// Ends both directions with a fatal alert, so that the peer learns why, and gives it up to
    /// two seconds to hang up. It sends nothing more after a failure, or once our direction is
    /// closed.
    pub fn abort(&mut self, alert: Alert) -> io::Result<()> {
        self.driver.connection.abort(alert);
        self.driver.send_fatal_alert(&mut self.wire).inspect(|()| self.wire.0.linger(LINGER))
    }

    /// Moves to a new sending key, and asks the peer to do the same. A kemtls peer ends the
    /// connection after more than 32 updates with no data between them.
    pub fn update_keys(&mut self) -> Result<(), Error> {
        self.driver.connection.update_keys()?;
        Ok(self.flush()?)
    }

    /// What was agreed.
    pub fn negotiated(&self) -> &Negotiated {
        &self.negotiated
    }

    /// The peer; `None` for a client without a certificate.
    pub fn peer(&self) -> Option<&Peer> {
        self.connection().peer()
    }

    /// The connection, for its statistics, its state and its exporter.
    pub fn connection(&self) -> &Connection {
        &self.driver.connection
    }

    /// The transport.
    #[doc(alias = "get_ref")]
    pub fn transport(&self) -> &T {
        &self.wire.0
    }

    /// The transport, as for changing its options. To read or write it would break the stream.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.wire.0
    }

    /// Takes the stream apart, and sends nothing. The connection holds whatever was not yet read
    /// or sent, and can carry on.
    pub fn into_inner(self) -> (T, Connection) {
        (self.wire.0, self.driver.connection)
    }

    /// Runs one handshake, and notes in `dials` whether another must follow.
    fn attempt(dials: &mut Dials, transport: T) -> Result<Self, Error> {
        let connection = dials.start(Pausing::ToSend)?;
        let (mut driver, mut wire) = (Driver::new(connection, Side::Client), Timed(transport));
        let outcome = handshake(&mut driver, &mut wire);
        let negotiated = dials.conclude(&driver.connection, outcome)?;
        Ok(Self { driver, negotiated, wire })
    }
}

fn handshake<T: Transport>(driver: &mut Driver, wire: &mut Timed<T>) -> Result<Negotiated, Error> {
    let outcome = loop {
        match driver.handshake(wire).transpose() {
            Some(outcome) => break outcome.map_err(Error::from),
            // A failure is final, so the driver meets it again.
            None => drop(driver.connection.proceed()),
        }
    };
    let outcome = outcome.map_err(|error| driver.explain(error));
    driver.trace_handshake(&outcome);
    if outcome.as_ref().is_err_and(Error::has_sent_alert) {
        wire.0.linger(LINGER);
    }
    outcome
}

impl<T: Transport> Read for Stream<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.driver.read(&mut self.wire, buffer)
    }
}

/// Lends the data of one record at a time from where it was decrypted, with no copy.
impl<T: Transport> BufRead for Stream<T> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.driver.await_data(&mut self.wire)?;
        Ok(self.driver.connection.unread())
    }

    fn consume(&mut self, len: usize) {
        self.driver.connection.consume(len);
    }
}

impl<T: Transport> Write for Stream<T> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(data)])
    }

    /// Short slices share a record.
    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.driver.write(&mut self.wire, slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.driver.flush(&mut self.wire)
    }
}

impl<T> fmt::Debug for Stream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("negotiated", &self.negotiated).finish_non_exhaustive()
    }
}

/// A reliable, ordered byte stream. With the provided methods alone, which suit
/// `impl Transport for MyPipe {}`, a stream cannot keep its time limits while it is blocked.
pub trait Transport: Read + Write {
    /// As `read`, but gives up with `WouldBlock` or `TimedOut` after at most `limit`. A limit
    /// of zero asks only for what has already come.
    fn read_within(&mut self, buffer: &mut [u8], limit: Duration) -> io::Result<usize> {
        if limit.is_zero() { Err(io::ErrorKind::WouldBlock.into()) } else { self.read(buffer) }
    }

    /// The same for `write`, whose limit is never zero.
    fn write_within(&mut self, bytes: &[u8], _limit: Duration) -> io::Result<usize> {
        self.write(bytes)
    }

    /// Ends the sending direction, after close_notify.
    fn shutdown_write(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Is called after a fatal alert. A transport that could lose the alert when it is dropped
    /// waits here, for at most `limit`, until the peer hangs up.
    fn linger(&mut self, _limit: Duration) {}
}

/// A timeout that the program set on its socket holds if it is shorter, and is put back.
macro_rules! socket_transport {
    ($socket:ty $(, $more:item)?) => {
        impl Transport for $socket {
            fn read_within(&mut self, buffer: &mut [u8], limit: Duration) -> io::Result<usize> {
                // To a socket, zero would mean for ever.
                let (own, limit) = (self.read_timeout()?, limit.max(SHORTEST_WAIT));
                self.set_read_timeout(Some(own.map_or(limit, |own| own.min(limit))))?;
                let result = self.read(buffer);
                // This fails only on a dead socket, and must not hide what was read.
                let _ = self.set_read_timeout(own);
                result
            }

            fn write_within(&mut self, bytes: &[u8], limit: Duration) -> io::Result<usize> {
                let own = self.write_timeout()?;
                self.set_write_timeout(Some(own.map_or(limit, |own| own.min(limit))))?;
                let result = self.write(bytes);
                let _ = self.set_write_timeout(own);
                result
            }

            fn shutdown_write(&mut self) -> io::Result<()> {
                self.shutdown(Shutdown::Write)
            }

            $($more)?
        }
    };
}

socket_transport!(
    TcpStream,
    fn linger(&mut self, limit: Duration) {
        let (start, mut room, mut discarded) = (Instant::now(), [0; 4096], 0);
        let _ = self.shutdown_write();
        while discarded < LINGER_BYTES
            && let Some(left) = limit.checked_sub(start.elapsed())
            && let Ok(len @ 1..) = self.read_within(&mut room, left)
        {
            discarded += len;
        }
    }
);
#[cfg(unix)]
socket_transport!(std::os::unix::net::UnixStream);

/// A transport whose calls block, for no longer than their timeouts.
struct Timed<T>(T);

impl<T: Transport> Wire for Timed<T> {
    const BLOCKS: bool = true;

    fn read(&mut self, buffer: &mut [u8], timeout: Option<Timeout>) -> io::Result<usize> {
        match timeout {
            Some(timeout) => within(timeout, |limit| self.0.read_within(buffer, limit)),
            None => self.0.read(buffer),
        }
    }

    fn read_arrived(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_within(buffer, Duration::ZERO)
    }

    fn write(&mut self, bytes: &[u8], timeout: Option<Timeout>) -> io::Result<usize> {
        match timeout {
            Some(timeout) => within(timeout, |limit| self.0.write_within(bytes, limit)),
            None => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn shutdown(&mut self) -> io::Result<()> {
        self.0.shutdown_write()
    }

    fn write_files(&mut self, connection: &mut Connection) -> io::Result<()> {
        connection.write_files();
        Ok(())
    }
}

/// Makes one call, and tells our timeout from a shorter one that the program set on its socket.
fn within(timeout: Timeout, call: impl FnOnce(Duration) -> io::Result<usize>) -> io::Result<usize> {
    let (left, start) = (timeout.remaining().max(SHORTEST_WAIT), Instant::now());
    // The kernel counts in ticks, and may wake us one early.
    let ran_out = || start.elapsed() + Duration::from_millis(10) >= left;
    call(left).map_err(|error| if is_stall(&error) && ran_out() { timeout.error() } else { error })
}
