//! Moves bytes between a [`Connection`] and a transport. Every method can be called again after
//! `WouldBlock`, so the same code serves threads and tasks.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use super::wire::{Patience, Wire, is_exhausted, is_stall, peer_is_gone};
use crate::{Connection, Error, Negotiated, ProtocolError};

const MIN_READ: usize = 4 * 1024;
pub(super) const MAX_READ: usize = 128 * 1024;
/// How much one write encrypts, which bounds the outgoing buffer.
const MAX_WRITE: usize = 64 * 1024;
/// The last chance of a Finished that came while the program was not reading.
const GRACE: Duration = Duration::from_millis(100);
/// How long an alert waits for a peer that reads nothing, unless there is a half-close limit.
const ALERT_TIMEOUT: Duration = Duration::from_secs(60);
/// What one TCP segment is sure to hold, over IPv6 and with timestamps.
const ONE_SEGMENT: usize = 1208;
/// More than a HelloRetryRequest, and less than any server's whole flight.
const RETRY_REQUEST: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Server,
}

/// How far the outgoing direction has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    Handshake,
    Open,
    /// Our close_notify is written, if perhaps not sent.
    Closed,
    /// The same for a fatal alert.
    Aborted,
}

pub(super) struct Driver {
    pub(super) connection: Connection,
    side: Side,
    sending: Sending,
    /// `None` for a limit too far away to name.
    deadline: Option<Instant>,
    /// The size of a hello that is larger than a segment, until anything comes in answer.
    large_hello: Option<usize>,
    had_grace: bool,
    /// One read may begin after the deadline, so that the peer is not blamed for our delay.
    had_late_read: bool,
    /// A limit fell on a write after its data was taken. Writing again would repeat that data.
    gave_up: Option<Patience>,
    /// The transport takes no more, since the peer has gone.
    broken: bool,
    heard_last_words: bool,
    /// The outgoing bytes hold some of the program's, and not only our own records.
    holds_data: bool,
    owes_flush: bool,
    has_read: bool,
    read_size: usize,
}

impl Driver {
    pub(super) fn new(connection: Connection, side: Side) -> Self {
        Self {
            deadline: connection.started().checked_add(connection.limits().handshake),
            connection,
            side,
            sending: Sending::Handshake,
            large_hello: None,
            had_grace: false,
            had_late_read: false,
            gave_up: None,
            broken: false,
            heard_last_words: false,
            holds_data: false,
            owes_flush: false,
            has_read: false,
            read_size: 4 * MIN_READ,
        }
    }

    pub(super) fn patience(&self) -> Option<Patience> {
        let limits = self.connection.limits();
        if self.sending == Sending::Handshake || !self.connection.is_established() {
            let (limit, large_hello) = (limits.handshake, self.large_hello);
            return self.deadline.map(|deadline| Patience::Handshake {
                deadline,
                limit,
                large_hello,
            });
        }
        let half_closed =
            self.sending == Sending::Closed || self.broken || self.connection.peer_closed();
        let limit = match self.sending {
            Sending::Aborted => limits.half_close.or(Some(ALERT_TIMEOUT)),
            _ => limits.half_close.filter(|_| half_closed),
        };
        limit.map(|limit| Patience::HalfClosed { limit })
    }

    /// Runs the handshake of a server that pauses until it has.
    #[cfg(feature = "tokio")]
    pub(super) fn await_hello<W: Wire>(&mut self, wire: &mut W) -> io::Result<crate::Work> {
        loop {
            self.process(wire)?;
            if let Some(work) = self.connection.pending_work() {
                return Ok(work);
            }
            self.flush_flight(wire)?;
            self.fill(wire)?;
        }
    }

    /// Runs the handshake until a client may send, or a server has the client's Finished.
    pub(super) fn handshake<W: Wire>(&mut self, wire: &mut W) -> io::Result<Negotiated> {
        loop {
            self.process(wire)?;
            self.note_large_hello();
            self.flush_flight(wire)?;
            match self.side {
                Side::Client if !self.connection.may_send() => self.fill(wire)?,
                Side::Server if !self.connection.is_established() => self.fill(wire)?,
                // The peer waits for our Finished, and we may not be called again for a while.
                _ if self.owes_flush => return Err(ErrorKind::WouldBlock.into()),
                Side::Client | Side::Server => break,
            }
        }
        self.sending = Sending::Open;
        let unsettled = Error::from(ProtocolError::Misuse("the handshake settled nothing"));
        Ok(self.connection.negotiated().ok_or(unsettled)?.clone())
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
        self.has_read = true;
        if self.owes_flush || !self.connection.outgoing().is_empty() && !self.heard_last_words {
            // The answer that we wait for may need what was left behind. Should this fail, the
            // read will say more than the write could.
            self.owes_flush = self.flush(wire).is_err_and(|error| is_stall(&error));
        }
        self.allow_grace();
        loop {
            let len = self.connection.read(buffer).map_err(|error| self.send_alert(wire, error))?;
            if len > 0 || buffer.is_empty() || self.connection.peer_closed() {
                return Ok(len);
            }
            self.fill(wire)?;
        }
    }

    pub(super) fn write<W: Wire>(&mut self, wire: &mut W, data: &[u8]) -> io::Result<usize> {
        if let Some(patience) = self.gave_up {
            return Err(patience.exhausted());
        }
        // A program that only writes must still learn that the server's Finished never came.
        if self.patience().is_some_and(Patience::is_overdue) {
            self.await_finished(wire)?;
        }
        self.drain(wire)?;
        let data = data.get(..MAX_WRITE).unwrap_or(data);
        self.connection.write(data)?;
        self.holds_data = !data.is_empty();
        match self.drain(wire) {
            Err(error) if is_exhausted(&error) => {
                self.gave_up = self.patience();
                Err(error)
            }
            // The data is ours now, and goes out with the next call.
            Err(error) if is_stall(&error) => Ok(data.len()),
            Err(error) => Err(error),
            Ok(()) => {
                // The transport may have a buffer of its own. The next read flushes that, but
                // another task's read may be waiting already.
                self.owes_flush = W::BLOCKS || wire.flush().is_err();
                Ok(data.len())
            }
        }
    }

    pub(super) fn flush<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        self.drain(wire)?;
        let flushed = wire.flush().inspect(|()| self.owes_flush = false);
        if flushed.as_ref().is_err_and(W::is_pending) && self.lacks_only_finished() {
            self.await_finished(wire)?;
        }
        flushed
    }

    pub(super) fn close(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if matches!(self.sending, Sending::Handshake | Sending::Open) {
            match self.flush(wire) {
                // None of the program's data is lost, and whether that matters is decided below.
                Err(error) if peer_is_gone(&error) && self.broken && !self.holds_data => {}
                result => result?,
            }
            self.connection.close()?;
            self.sending = Sending::Closed;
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
        wire.shutdown().or_else(|error| if peer_is_gone(&error) { Ok(()) } else { Err(error) })?;
        self.connection.release_buffers();
        self.take_tickets(wire)
    }

    /// Sends the rest, with the alert of an aborted connection.
    pub(super) fn send_last_words(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        self.sending = Sending::Aborted;
        self.write_out(wire).and_then(|()| wire.flush())
    }

    /// A socket that is dropped with unread bytes resets its connection, and discards what it
    /// had yet to send. For a client that only writes, another stack's tickets would be such bytes.
    fn take_tickets(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if self.side == Side::Server || std::mem::replace(&mut self.has_read, true) {
            return Ok(());
        }
        // A transport that has failed will say so to a read as well.
        let _ = self.connection.fill_with(self.read_size, |room| wire.read_arrived(room));
        self.process(wire)
    }

    fn flush_flight<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        self.owes_flush = match self.flush(wire) {
            // The peer may have said why it left, or sent data before it did.
            Err(error) if peer_is_gone(&error) => false,
            // The peer may be writing too, and unable to read until we do.
            Err(error) if W::is_pending(&error) => true,
            result => result.map(|()| false)?,
        };
        Ok(())
    }

    /// The handshake's limit must not fall on a write or a flush because nobody read the Finished.
    fn lacks_only_finished(&self) -> bool {
        self.connection.negotiated().is_some() && !self.connection.is_established()
    }

    fn drain<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        loop {
            match self.write_out(wire) {
                Err(error)
                    if (W::is_pending(&error) || is_exhausted(&error))
                        && self.lacks_only_finished() =>
                {
                    if is_exhausted(&error) && !self.had_grace {
                        self.deadline = Some(Instant::now());
                    }
                    self.await_finished(wire)?;
                }
                Err(error) if peer_is_gone(&error) => {
                    self.broken = true;
                    return self.last_words(wire).and(Err(error));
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
        self.holds_data = false;
        Ok(())
    }

    fn fill(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        let patience = self.patience();
        let overdue = patience.filter(|patience| patience.is_overdue());
        if let Some(patience) = overdue.filter(|_| self.had_late_read) {
            return Err(patience.exhausted());
        }
        let len = match self.connection.fill_with(self.read_size, |room| wire.read(room, patience))
        {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        };
        self.had_late_read = overdue.is_some();
        self.large_hello = None;
        if len == 0 {
            return Err(Error::Truncated { in_handshake: !self.connection.is_established() }.into());
        } else if len == self.read_size {
            self.read_size = (2 * len).min(MAX_READ);
        } else if len < self.read_size / 4 {
            self.read_size = (self.read_size / 2).max(MIN_READ);
        }
        Ok(())
    }

    fn process(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        // What one attempt leaves goes with the rest of its flight, which meets any error too.
        let mut send_ahead = |bytes: &[u8]| {
            let sent = wire.write(bytes, Some(Patience::HalfClosed { limit: GRACE })).unwrap_or(0);
            let _ = wire.flush();
            sent
        };
        self.connection.process_with(&mut send_ahead).map_err(|error| self.send_alert(wire, error))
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

    /// Fails with the alert by which a peer that has gone explained itself, if it did.
    fn last_words<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        self.connection.process()?;
        if !self.heard_last_words && !self.connection.peer_closed() {
            let read = self.connection.fill_with(self.read_size, |room| wire.read_arrived(room));
            // A runtime can learn that a write fails before it learns of bytes to read.
            if read.is_err_and(|error| W::is_pending(&error)) {
                return Err(ErrorKind::WouldBlock.into());
            }
        }
        self.heard_last_words = true;
        Ok(self.connection.process()?)
    }

    fn note_large_hello(&mut self) {
        let len = self.connection.outgoing().len();
        if self.side == Side::Client
            && len > ONE_SEGMENT
            && self.connection.stats().bytes_received < RETRY_REQUEST
        {
            self.large_hello.get_or_insert(len);
        }
    }

    fn allow_grace(&mut self) {
        if !self.had_grace && self.patience().is_some_and(Patience::is_overdue) {
            self.deadline = Some(Instant::now() + GRACE);
            (self.had_grace, self.had_late_read) = (true, false);
        }
    }
}
