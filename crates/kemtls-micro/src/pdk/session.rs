//! The part of a connection that lives in its memory: the engine, and one record's buffer each way.

use alloc::boxed::Box;
use core::ops::Range;

use kemtls_proto::{Alert, Output, Unwritten};
use kemtls_traits::{CryptoError, SecretBytes};

use super::{
    Error,
    board::Suite,
    connection::{Draw, Plan},
    context::{Device, Drawn},
    memory::Callbacks,
    size::Needs,
};
use crate::kernel::words::copy;

const HEADER_LEN: usize = 5;

pub(super) struct Session<'a> {
    // The engine refers to the suite, so it is dropped first.
    engine: kemtls_proto::Connection<Device<'a>>,
    suite: Suite<'a>,
    unwritten: Unwritten,
    pub(super) outgoing: Outgoing,
    /// It is empty until the hello's memory is free.
    incoming: SecretBytes,
    incoming_len: usize,
    /// How much of the next record has come, and how much must before the engine can go on.
    filled: usize,
    needed: usize,
    /// The data of the last record that is still to be read.
    unread: Range<usize>,
    /// Unlike the engine's, this is set only once the board is known not to have failed.
    pub(super) is_established: bool,
    failure: Option<Error>,
}

impl<'a> Session<'a> {
    /// Not inlined, so that its copies of the session are off the stack when the keys are made.
    #[inline(never)]
    pub(super) fn new(
        plan: &Plan<'a>,
        needs: &Needs,
        callbacks: Callbacks,
        draw: Draw<'_>,
    ) -> Result<Box<Self>, Error> {
        let Plan { profile, primitives, attempt } = *plan;
        let mut outgoing = Outgoing { bytes: SecretBytes::zeroed(needs.outgoing), unsent: 0..0 };
        let suite = primitives.suite(callbacks);
        let device = Device::new(profile, attempt, &suite, needs);
        let random = Drawn::new(profile.server_key(attempt.is_spare).kind(), |bytes| {
            let mut is_drawn = false;
            callbacks.run(&mut || is_drawn = draw(bytes));
            is_drawn
        });
        let random = random.ok_or(kemtls_proto::Error::Crypto(CryptoError::NoRandomness))?;
        let engine = kemtls_proto::Connection::client(device, random, &mut outgoing)?;
        Ok(Box::new(Self {
            engine,
            suite,
            unwritten: Unwritten::Hello,
            outgoing,
            incoming: SecretBytes::zeroed(0),
            incoming_len: needs.incoming,
            filled: 0,
            needed: HEADER_LEN,
            unread: 0..0,
            is_established: false,
            failure: None,
        }))
    }

    /// Runs a step, unless the connection has failed, and lets out what it made only if the board
    /// did its part.
    pub(super) fn guard(
        &mut self,
        plan: &Plan<'_>,
        step: &mut dyn FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check()?;
        let before = self.outgoing.unsent.clone();
        let result = step(self);
        if self.suite.has_failed() {
            self.engine.abort(Alert::INTERNAL_ERROR, &mut self.outgoing);
            (self.outgoing.unsent, self.unread) = (before, 0..0);
            return self.fail(Error::Hardware);
        }
        if self.engine.is_established() && !self.is_established {
            self.is_established = true;
            plan.profile.learn(plan.attempt.is_spare, self.engine.context().is_kept());
        }
        result
    }

    /// Whether the handshake is unfinished, for a reason that may lie with the server.
    pub(super) fn may_be_refused(&self) -> bool {
        use kemtls_proto::Error::{Crypto, Misuse};
        let is_our_fault =
            matches!(self.failure, Some(Error::Hardware | Error::Protocol(Crypto(_) | Misuse(_))));
        !self.is_established && !is_our_fault
    }

    pub(super) fn owes_first_flight(&self) -> bool {
        self.unwritten != Unwritten::Nothing && self.outgoing.unsent.is_empty()
    }

    pub(super) fn write_first_flight(&mut self) -> Result<(), Error> {
        match self.engine.write_first_flight(&mut self.outgoing) {
            Ok(unwritten) => self.unwritten = unwritten,
            Err(error) => return self.fail(error.into()),
        }
        if self.unwritten != Unwritten::Hello && self.incoming.is_empty() {
            self.incoming = SecretBytes::zeroed(self.incoming_len);
        }
        Ok(())
    }

    pub(super) fn incoming(&mut self) -> &mut [u8] {
        let is_open = self.unread.is_empty() && self.failure.is_none();
        self.incoming.get_mut(self.filled..self.needed).filter(|_| is_open).unwrap_or_default()
    }

    pub(super) fn filled(&mut self, len: usize) {
        self.filled += len.min(self.incoming().len());
    }

    /// Hands the engine the header or the record that has arrived, if it is whole.
    pub(super) fn handle_record(&mut self) -> Result<(), Error> {
        if self.filled < self.needed || self.suite.has_failed() {
            return Ok(());
        }
        let record = self.incoming.get_mut(..self.filled).unwrap_or_default();
        let (received, max) = (self.engine.receive(record, &mut self.outgoing), self.incoming_len);
        match received {
            Ok(done) if done.needed == 0 => {
                (self.filled, self.needed, self.unread) = (0, HEADER_LEN, done.data);
            }
            Ok(part) if part.needed <= max => self.needed = part.needed,
            Ok(part) => {
                self.engine.abort(Alert::RECORD_OVERFLOW, &mut self.outgoing);
                return self.fail(Error::RecordTooLarge { size: part.needed, max });
            }
            Err(error) => return self.fail(error.into()),
        }
        Ok(())
    }

    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        if self.unread.is_empty() {
            self.check()?;
        }
        let len = copy(buffer, self.incoming.get(self.unread.clone()).unwrap_or_default());
        self.unread.start += len;
        Ok(len)
    }

    pub(super) fn write(&mut self, data: &[u8]) -> Result<usize, Error> {
        if !self.is_established || !self.outgoing.unsent.is_empty() {
            return Ok(0);
        }
        let part = data.get(..self.engine.max_fragment()).unwrap_or(data);
        // Writing after a close is refused, but the server's data can still be read.
        self.engine.send(part, &mut self.outgoing)?;
        Ok(part.len())
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        self.engine.close(&mut self.outgoing)?;
        if !self.is_established {
            let closed =
                kemtls_proto::Error::Misuse("the connection was closed during its handshake");
            _ = self.fail(closed.into());
        }
        Ok(())
    }

    pub(super) fn peer_closed(&self) -> bool {
        self.engine.peer_closed() && !self.suite.has_failed()
    }

    pub(super) fn alpn(&self) -> Option<&[u8]> {
        self.engine.negotiated().filter(|_| self.is_established)?.alpn.as_deref()
    }

    fn check(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn fail(&mut self, error: Error) -> Result<(), Error> {
        (self.failure, self.unwritten) = (Some(error), Unwritten::Nothing);
        self.check()
    }
}

/// The records that wait to be sent. One of data or of the first flight is added only when no
/// other waits, so the buffer holds that and the few short ones that can follow it.
pub(super) struct Outgoing {
    bytes: SecretBytes,
    unsent: Range<usize>,
}

impl Outgoing {
    pub(super) fn unsent(&self) -> &[u8] {
        self.bytes.get(self.unsent.clone()).unwrap_or_default()
    }

    pub(super) fn sent(&mut self, len: usize) {
        self.unsent.start += len.min(self.unsent.len());
        if self.unsent.is_empty() {
            self.unsent = 0..0;
        }
    }
}

impl Output for Outgoing {
    fn append(&mut self, len: usize) -> Result<&mut [u8], kemtls_proto::Error> {
        let room = self.bytes.get_mut(self.unsent.end..).and_then(|room| room.get_mut(..len));
        let room = room.ok_or(kemtls_proto::Error::OutputFailed)?;
        self.unsent.end += len;
        Ok(room)
    }
}
