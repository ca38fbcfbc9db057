//! Moves bytes between a [`Connection`] and a transport. Every method can be called again after
//! `WouldBlock`, so the same code serves threads and tasks.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use crate::{Connection, Error, Negotiated, ProtocolError};

const MIN_READ: usize = 4 * 1024;
const MAX_READ: usize = 128 * 1024;
/// How much one write encrypts, which bounds the outgoing buffer.
const MAX_WRITE: usize = 64 * 1024;
/// The last chance of a Finished that came while the program was not reading.
const GRACE: Duration = Duration::from_millis(100);

/// A transport, as the driver uses it.
pub(super) trait Wire {
    fn read(&mut self, buffer: &mut [u8], patience: Option<Patience>) -> io::Result<usize>;
    fn write(&mut self, bytes: &[u8], patience: Option<Patience>) -> io::Result<usize>;
    fn flush(&mut self) -> io::Result<()>;
    fn shutdown(&mut self) -> io::Result<()>;
}

/// How long the transport may stand still.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Handshake { deadline: Instant, limit: Duration },
    HalfClosed { limit: Duration },
}

impl Patience {
    pub(super) fn left(self) -> Duration {
        match self {
            Self::Handshake { deadline, .. } => deadline.saturating_duration_since(Instant::now()),
            Self::HalfClosed { limit } => limit,
        }
    }

    pub(super) fn exhausted(self) -> io::Error {
        match self {
            Self::Handshake { limit, .. } => Error::HandshakeTimeout(limit).into(),
            Self::HalfClosed { limit } => Error::HalfCloseTimeout(limit).into(),
        }
    }
}

pub(super) struct Driver {
    pub(super) connection: Connection,
    /// `None` for a limit too far away to name.
    deadline: Option<Instant>,
    had_grace: bool,
    closed: bool,
    read_size: usize,
}

impl Driver {
    pub(super) fn new(connection: Connection) -> Self {
        let deadline = connection.started().checked_add(connection.environment().handshake_timeout);
        Self { connection, deadline, had_grace: false, closed: false, read_size: 4 * MIN_READ }
    }

    pub(super) fn patience(&self) -> Option<Patience> {
        let environment = self.connection.environment();
        if !self.connection.is_established() {
            let limit = environment.handshake_timeout;
            return self.deadline.map(|deadline| Patience::Handshake { deadline, limit });
        }
        let half_closed = self.closed || self.connection.peer_closed();
        half_closed.then_some(Patience::HalfClosed { limit: environment.half_close_timeout })
    }

    /// Runs the handshake until `done`.
    pub(super) fn handshake(
        &mut self,
        wire: &mut impl Wire,
        done: fn(&Connection) -> bool,
    ) -> io::Result<Negotiated> {
        loop {
            self.process(wire)?;
            match self.flush(wire) {
                // The peer may have said why it left, or sent data before it did.
                Err(error) if peer_is_gone(&error) => {}
                result => result?,
            }
            if done(&self.connection) {
                let unsettled = Error::from(ProtocolError::Misuse("the handshake settled nothing"));
                return Ok(self.connection.negotiated().ok_or(unsettled)?.clone());
            }
            self.fill(wire)?;
        }
    }

    pub(super) fn await_finished(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        self.allow_grace();
        self.process(wire)?;
        while !self.connection.is_established() {
            self.fill(wire)?;
            self.process(wire)?;
        }
        Ok(())
    }

    pub(super) fn read(&mut self, wire: &mut impl Wire, buffer: &mut [u8]) -> io::Result<usize> {
        self.allow_grace();
        loop {
            let len = self.connection.read(buffer).map_err(|error| self.send_alert(wire, error))?;
            if len > 0 || buffer.is_empty() || self.connection.peer_closed() {
                return Ok(len);
            }
            self.fill(wire)?;
        }
    }

    pub(super) fn write(&mut self, wire: &mut impl Wire, data: &[u8]) -> io::Result<usize> {
        // A program that only writes must still learn that the server's Finished never came.
        if matches!(self.patience(), Some(patience @ Patience::Handshake { .. }) if patience.left().is_zero())
        {
            self.await_finished(wire)?;
        }
        self.drain(wire)?;
        let data = data.get(..MAX_WRITE).unwrap_or(data);
        self.connection.write(data)?;
        match self.drain(wire) {
            // The data is ours now, and goes out with the next call.
            Err(error) if is_stall(&error) => Ok(data.len()),
            result => result.map(|()| data.len()),
        }
    }

    pub(super) fn flush(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        self.drain(wire)?;
        wire.flush()
    }

    pub(super) fn close(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if !self.closed {
            self.flush(wire)?;
            self.connection.close()?;
            self.closed = true;
        }
        let sent = self.flush(wire);
        if !sent.as_ref().is_err_and(is_stall) {
            self.await_finished(wire)?;
        }
        match sent {
            // A peer that ended cleanly need not stay for our close_notify.
            Err(error) if peer_is_gone(&error) && self.connection.peer_closed() => return Ok(()),
            result => result?,
        }
        wire.shutdown().or_else(|error| if peer_is_gone(&error) { Ok(()) } else { Err(error) })
    }

    pub(super) fn drain(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        loop {
            match self.write_out(wire) {
                // The handshake's limit must not fall on a write because nobody read the Finished.
                Err(error)
                    if is_stall(&error)
                        && self.connection.may_send()
                        && !self.connection.is_established() =>
                {
                    if error.kind() == ErrorKind::TimedOut {
                        self.deadline = self.deadline.min(Some(Instant::now()));
                    }
                    self.await_finished(wire)?;
                }
                Err(error) if peer_is_gone(&error) => {
                    return Err(self.last_words(wire).unwrap_or(error));
                }
                result => return result,
            }
        }
    }

    fn write_out(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        while !self.connection.outgoing().is_empty() {
            match wire.write(self.connection.outgoing(), self.patience()) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(len) => self.connection.sent(len),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn fill(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        let patience = self.patience();
        match self.connection.fill_with(self.read_size, |room| wire.read(room, patience)) {
            Ok(0) => {
                return Err(
                    Error::Truncated { in_handshake: !self.connection.is_established() }.into()
                );
            }
            Ok(len) if len == self.read_size => self.read_size = (2 * len).min(MAX_READ),
            Ok(len) if len < self.read_size / 4 => {
                self.read_size = (self.read_size / 2).max(MIN_READ)
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn process(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        self.connection.process().map_err(|error| self.send_alert(wire, error))
    }

    /// One attempt that hardly waits: the error matters more than its alert.
    fn send_alert(&mut self, wire: &mut impl Wire, error: Error) -> io::Error {
        if !self.connection.outgoing().is_empty()
            && let Ok(len) =
                wire.write(self.connection.outgoing(), Some(Patience::HalfClosed { limit: GRACE }))
        {
            self.connection.sent(len);
            let _ = wire.flush();
        }
        error.into()
    }

    /// The alert with which a peer that has gone may have explained itself.
    fn last_words(&mut self, wire: &mut impl Wire) -> Option<io::Error> {
        let patience = Some(Patience::HalfClosed { limit: GRACE });
        let _ = self.connection.fill_with(MIN_READ, |room| wire.read(room, patience));
        self.connection.process().err().map(Into::into)
    }

    fn allow_grace(&mut self) {
        if !self.had_grace
            && let Some(patience @ Patience::Handshake { .. }) = self.patience()
            && patience.left().is_zero()
        {
            (self.deadline, self.had_grace) = (Some(Instant::now() + GRACE), true);
        }
    }
}

pub(super) fn is_stall(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn peer_is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::BrokenPipe
            | ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::NotConnected
    )
}
