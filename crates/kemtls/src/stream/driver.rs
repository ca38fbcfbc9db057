//! Moves bytes between a [`Connection`] and a transport.
//!
//! Every method can be called again after `WouldBlock`, so the same code serves threads and tasks.
//! What a call must remember for the next one is in the four states of [`state`](super::state).

use std::{
    io::{self, ErrorKind, IoSlice},
    time::Duration,
};

use super::{
    gather::gather,
    state::{Backlog, Deadline, ReadState, WriteState},
    wire::{Timeout, Wire, is_disconnect, is_our_timeout, is_stall},
};
use crate::{
    Connection, Error, Negotiated, ProtocolError, Work, connection::Side, error::ONE_SEGMENT,
    trace::event,
};

const MIN_READ: usize = 4 * 1024;
pub(super) const MAX_READ: usize = 128 * 1024;
/// How much one write encrypts, which bounds the outgoing buffer.
const MAX_WRITE: usize = 64 * 1024;
/// The wait for a write that is worth one attempt, and no more.
const BRIEFLY: Timeout = Timeout::Idle { limit: Duration::from_millis(100) };
/// How long an alert waits for a peer that reads nothing, unless there is a half-close limit.
const ALERT_TIMEOUT: Duration = Duration::from_secs(60);
/// More than a HelloRetryRequest, and less than any server's whole flight.
const RETRY_REQUEST: usize = 160;
/// The records of an alert and of a ChangeCipherSpec.
const ALERT_ALONE: usize = 13;

pub(super) struct Driver {
    pub(super) connection: Connection,
    side: Side,
    deadline: Deadline,
    writing: WriteState,
    backlog: Backlog,
    reading: ReadState,
    /// An error names this as a possible cause.
    large_hello: Option<LargeHello>,
    /// How much the next read asks for. It follows the size of the last ones.
    read_size: usize,
}

/// Our latest ClientHello, if it was larger than a segment.
#[derive(Clone, Copy)]
struct LargeHello {
    len: usize,
    /// The bytes of the records that had come before it.
    received: usize,
    /// Whether any byte has come since.
    has_reply: bool,
}

impl Driver {
    pub(super) fn new(connection: Connection, side: Side) -> Self {
        Self {
            deadline: Deadline::new(connection.started(), connection.limits().handshake),
            connection,
            side,
            writing: WriteState::Handshaking,
            backlog: Backlog::None,
            reading: if side == Side::Client { ReadState::Untouched } else { ReadState::Open },
            large_hello: None,
            read_size: 4 * MIN_READ,
        }
    }

    /// The limit on the next wait. An open connection has none.
    pub(super) fn timeout(&self) -> Option<Timeout> {
        let limits = self.connection.limits();
        if self.writing == WriteState::Handshaking || !self.connection.is_established() {
            let large_hello = self.large_hello.filter(|it| !it.has_reply).map(|it| it.len);
            return Some(Timeout::Handshake {
                deadline: self.deadline.instant()?,
                limit: limits.handshake,
                large_hello,
            });
        }
        let limit = match self.writing {
            WriteState::Aborted => limits.half_close.unwrap_or(ALERT_TIMEOUT),
            WriteState::Closed => limits.half_close?,
            _ if self.reading.peer_is_gone() || self.connection.peer_closed() => {
                limits.half_close?
            }
            _ => return None,
        };
        Some(Timeout::Idle { limit })
    }

    /// Runs the handshake until a client may send, or a server has the client's Finished. `None`
    /// means that the connection has paused: resume it and call this again, which reports any
    /// failure of that and sends its alert.
    pub(super) fn handshake<W: Wire>(&mut self, wire: &mut W) -> io::Result<Option<Negotiated>> {
        loop {
            self.process(wire)?;
            if let Some(work) = self.connection.pending_work() {
                // Part of a flight costs a packet more, so it goes only where the peer can use it.
                // What is left goes with the rest of the flight, which meets any error too.
                if matches!(work, Work::OurKey(operation) if operation.overlaps) {
                    self.send_briefly(wire);
                }
                return Ok(None);
            }
            self.note_large_hello();
            self.flush_flight(wire)?;
            match self.side {
                Side::Client if !self.connection.may_send() => self.fill(wire)?,
                Side::Server if !self.connection.is_established() => self.fill(wire)?,
                // The peer waits for our Finished, and we may not be called again for a while.
                _ if self.backlog != Backlog::None => return Err(ErrorKind::WouldBlock.into()),
                Side::Client | Side::Server => break,
            }
        }
        wire.write_files(&mut self.connection)?;
        self.writing = WriteState::Open;
        let unsettled = Error::from(ProtocolError::Misuse("the handshake settled nothing"));
        Ok(Some(self.connection.negotiated().ok_or(unsettled)?.clone()))
    }

    /// While the connection is paused, watches for a client that hangs up before its hello is
    /// answered. It gives that error, or `WouldBlock`.
    #[cfg(feature = "tokio")]
    pub(super) fn watch_client(&mut self, wire: &mut impl Wire) -> io::Error {
        while self.connection.keeps_client_waiting() {
            match self.connection.fill_with(MIN_READ, |room| wire.read_arrived(room)) {
                Ok(0) => return Error::Abandoned.into(),
                Err(error) if is_disconnect(&error) => return Error::Abandoned.into(),
                Err(error) if error.kind() != ErrorKind::Interrupted => return error,
                Ok(_) | Err(_) => {}
            }
        }
        ErrorKind::WouldBlock.into()
    }

    /// Waits until the peer's Finished is verified, and what it proved is in the cache's folder.
    pub(super) fn await_finished(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if self.is_overdue() {
            self.deadline.start_grace();
        }
        self.process(wire)?;
        while !self.connection.is_established() {
            self.fill(wire)?;
            self.process(wire)?;
        }
        wire.write_files(&mut self.connection)
    }

    /// Waits until the connection holds data to read, or has had the peer's close_notify.
    pub(super) fn await_data(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        self.start_read(wire)?;
        self.await_finished(wire)?;
        while self.connection.unread().is_empty() && !self.connection.peer_closed() {
            self.fill(wire)?;
            self.process(wire)?;
        }
        Ok(())
    }

    pub(super) fn read(&mut self, wire: &mut impl Wire, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            self.start_read(wire)?;
            return self.process(wire).map(|()| 0);
        }
        self.await_data(wire)?;
        Ok(self.connection.read(buffer)?)
    }

    /// Takes data from the front of `slices`, and returns how much. After a stall, none was taken.
    pub(super) fn write<W: Wire>(
        &mut self,
        wire: &mut W,
        slices: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        if let WriteState::TimedOut(timeout) = self.writing {
            return Err(timeout.error());
        }
        // A program that only writes must still learn that the server's Finished never came.
        if self.is_overdue() {
            self.await_finished(wire)?;
        }
        self.drain(wire)?;
        // A failure that lasts has just been met again, with its details.
        if let WriteState::Failed(kind) = self.writing {
            self.process(wire)?;
            return Err(io::Error::new(kind, "an earlier write failed, so no data may follow it"));
        }
        let len = gather(slices, MAX_WRITE, |data| self.connection.write(data))?;
        if len > 0 {
            self.backlog = Backlog::Data;
        }
        // The transport may have a buffer of its own. The next read flushes that, but another
        // task's read may be waiting already.
        let sent = self.drain(wire);
        match sent.and_then(|()| if W::BLOCKS { Ok(()) } else { self.flush_transport(wire) }) {
            Ok(()) => {}
            // The data is ours now, and goes out with the next call.
            Err(error) if is_stall(&error) && !is_our_timeout(&error) => {}
            Err(error) => {
                self.writing = match self.timeout() {
                    Some(timeout) if is_our_timeout(&error) => WriteState::TimedOut(timeout),
                    _ => WriteState::Failed(error.kind()),
                };
                return Err(error);
            }
        }
        Ok(len)
    }

    pub(super) fn flush<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        self.drain(wire)?;
        let flushed = self.flush_transport(wire);
        if flushed.as_ref().is_err_and(W::is_pending) && self.lacks_only_finished() {
            self.await_finished(wire)?;
        }
        flushed
    }

    /// Sends the rest and close_notify, and ends the transport's sending direction.
    pub(super) fn close(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if !matches!(self.writing, WriteState::Closed | WriteState::Aborted) {
            match self.flush(wire) {
                // None of the program's data is lost, and whether that matters is decided below.
                Err(error)
                    if is_disconnect(&error)
                        && self.reading.peer_is_gone()
                        && self.backlog != Backlog::Data => {}
                result => result?,
            }
            self.connection.close()?;
            self.writing = WriteState::Closed;
            event!(TRACE, side = ?self.side, "sending close_notify");
        }
        let sent = self.flush(wire);
        if !sent.as_ref().is_err_and(is_stall) {
            self.await_finished(wire)?;
        }
        match sent {
            // A peer that ended cleanly need not stay for our close_notify.
            Err(error) if is_disconnect(&error) && self.connection.peer_closed() => return Ok(()),
            result => result?,
        }
        wire.shutdown().or_else(|error| if is_disconnect(&error) { Ok(()) } else { Err(error) })?;
        self.connection.release_buffers();
        self.take_tickets(wire)
    }

    /// Sends the rest, which ends in the alert of a connection that was aborted.
    pub(super) fn send_fatal_alert(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        self.writing = WriteState::Aborted;
        self.write_out(wire).and_then(|()| self.flush_transport(wire))
    }

    /// Adds to the error of a handshake what its course tells of the cause.
    pub(super) fn explain(&self, error: Error) -> Error {
        let received = self.connection.stats().bytes_received;
        let is_of_transport = |error: &io::Error| is_disconnect(error) || is_stall(error);
        match (self.connection.explain_ending(error), self.large_hello) {
            (Error::Io(error), _) if !is_of_transport(&error) => Error::Io(error),
            (error, Some(hello)) if received <= hello.received + ALERT_ALONE => {
                error.after_large_hello(hello.len)
            }
            (error, _) => error,
        }
    }

    /// Reports how the handshake ended to `tracing`.
    pub(super) fn trace_handshake(&self, outcome: &Result<Negotiated, Error>) {
        match outcome {
            Ok(_negotiated) => event!(
                DEBUG,
                side = ?self.side,
                protocol = %_negotiated.protocol,
                group = %_negotiated.group,
                cipher_suite = _negotiated.cipher_suite.name,
                resumed = _negotiated.resumed,
                server_name = ?_negotiated.server_name,
                established = self.connection.is_established(),
                "handshake done"
            ),
            Err(_error) => event!(DEBUG, side = ?self.side, error = %_error, "handshake failed"),
        }
    }

    /// Sends what earlier calls left behind, since the answer that a read waits for may need it.
    fn start_read(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if self.reading == ReadState::Untouched {
            self.reading = ReadState::Open;
        }
        let can_send =
            !self.connection.outgoing().is_empty() && self.reading != ReadState::PeerGone;
        if !can_send && self.backlog != Backlog::Unflushed {
            return Ok(());
        }
        let is_data_at_stake = self.backlog != Backlog::None && self.writing == WriteState::Open;
        match self.flush(wire) {
            Ok(()) => {}
            Err(error) if is_stall(&error) => self.backlog.set_unflushed(true),
            // The peer would wait for data that a write has reported as taken, and we for it.
            Err(error) if is_data_at_stake && !is_disconnect(&error) => {
                self.writing = WriteState::Failed(error.kind());
                return Err(error);
            }
            // The read will say more than the write could.
            Err(_) => self.backlog.set_unflushed(false),
        }
        Ok(())
    }

    /// A socket that is dropped with unread bytes resets its connection, and discards what it
    /// had yet to send. For a client that only writes, another stack's tickets would be such bytes.
    fn take_tickets(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        if self.reading != ReadState::Untouched {
            return Ok(());
        }
        self.reading = ReadState::Open;
        // A transport that has failed will say so to a read as well.
        let _ = self.connection.fill_with(self.read_size, |room| wire.read_arrived(room));
        self.process(wire)
    }

    /// Sends a flight of the handshake, as far as the transport takes it.
    fn flush_flight<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        self.backlog = match self.flush(wire) {
            Ok(()) => Backlog::None,
            // The peer may have said why it left, or sent data before it did.
            Err(error) if is_disconnect(&error) => Backlog::None,
            // The peer may be writing too, and unable to read until we do.
            Err(error) if W::is_pending(&error) => Backlog::Unflushed,
            Err(error) => return Err(error),
        };
        Ok(())
    }

    fn is_overdue(&self) -> bool {
        self.timeout().is_some_and(Timeout::is_overdue)
    }

    /// The handshake's limit must not fall on a write or a flush because nobody read the Finished.
    fn lacks_only_finished(&self) -> bool {
        self.connection.negotiated().is_some() && !self.connection.is_established()
    }

    /// Empties the outgoing buffer, and reads where that helps it along or explains its failure.
    fn drain<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        loop {
            match self.write_out(wire) {
                Err(error) if W::is_pending(&error) && self.lacks_only_finished() => {}
                Err(error) if is_our_timeout(&error) && self.lacks_only_finished() => {
                    self.deadline.start_grace();
                }
                Err(error) if is_disconnect(&error) => {
                    return self.read_final_alert(wire).and(Err(error));
                }
                result => return result,
            }
            self.await_finished(wire)?;
        }
    }

    fn write_out(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        while !self.connection.outgoing().is_empty() {
            match wire.write(self.connection.outgoing(), self.timeout()) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(len) => self.connection.sent(len),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if self.backlog == Backlog::Data {
            self.backlog = Backlog::Unflushed;
        }
        Ok(())
    }

    /// Flushes the transport's own buffer, once the outgoing one is empty.
    fn flush_transport(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        loop {
            match wire.flush() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                flushed => return flushed.inspect(|()| self.backlog = Backlog::None),
            }
        }
    }

    /// Reads from the transport once. Its end is an error, since close_notify must come first.
    fn fill(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        let timeout = self.timeout();
        let overdue = timeout.filter(|timeout| timeout.is_overdue());
        if let Some(timeout) = overdue.filter(|_| !self.deadline.allows_read()) {
            return Err(timeout.error());
        }
        let len = match self.connection.fill_with(self.read_size, |room| wire.read(room, timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        };
        if overdue.is_some() {
            self.deadline.note_late_read();
        }
        self.large_hello.iter_mut().for_each(|hello| hello.has_reply = true);
        if len == 0 {
            event!(DEBUG, side = ?self.side, "the transport ended without close_notify");
            let in_handshake = !self.connection.is_established();
            return Err(Error::Truncated { in_handshake, large_hello: None }.into());
        } else if len == self.read_size {
            self.read_size = (2 * len).min(MAX_READ);
        } else if len < self.read_size / 4 {
            self.read_size = (self.read_size / 2).max(MIN_READ);
        }
        Ok(())
    }

    /// Handles the records that have come, up to the first that holds data.
    fn process(&mut self, wire: &mut impl Wire) -> io::Result<()> {
        let processed = self.connection.process();
        // This only starts the work under tokio. The calls that end a handshake wait for it.
        let _ = wire.write_files(&mut self.connection);
        // The error matters more than its alert.
        Ok(processed.inspect_err(|_| self.send_briefly(wire))?)
    }

    /// Gives the outgoing bytes one attempt that hardly waits.
    fn send_briefly(&mut self, wire: &mut impl Wire) {
        if !self.connection.outgoing().is_empty()
            && let Ok(len) = wire.write(self.connection.outgoing(), Some(BRIEFLY))
        {
            self.connection.sent(len);
            let _ = wire.flush();
        }
    }

    /// Fails with the alert by which a peer that has gone explained itself, if it sent one.
    fn read_final_alert<W: Wire>(&mut self, wire: &mut W) -> io::Result<()> {
        if !self.reading.peer_is_gone() {
            self.reading = ReadState::AlertDue;
        }
        self.process(wire)?;
        if self.reading == ReadState::AlertDue && !self.connection.peer_closed() {
            let read = self.connection.fill_with(self.read_size, |room| wire.read_arrived(room));
            // A runtime can learn that a write fails before it learns of bytes to read.
            if read.is_err_and(|error| W::is_pending(&error)) {
                return Err(ErrorKind::WouldBlock.into());
            }
        }
        self.reading = ReadState::PeerGone;
        self.process(wire)
    }

    fn note_large_hello(&mut self) {
        let (len, received) =
            (self.connection.outgoing().len(), self.connection.stats().bytes_received);
        if self.side == Side::Client
            && len > ONE_SEGMENT
            && received < RETRY_REQUEST
            && self.large_hello.is_none_or(|earlier| earlier.received != received)
        {
            self.large_hello = Some(LargeHello { len, received, has_reply: false });
        }
    }
}
