//! The engine's one entry point. It takes records apart, hands each handshake message to the
//! current state, and keeps the first failure.

use alloc::{borrow::Cow, boxed::Box};
use core::ops::Range;

use kemtls_traits::Digest;

use crate::{
    Alert, ClientContext, Context, Error, Failure, Misbehaviour, Negotiated, Output, ServerContext,
    Unwritten, Work, client,
    error::Failed,
    message::{Joiner, Message, kind},
    pause::Paused,
    record::{HEADER_LEN, Inbound, Opened, Outbound, content},
    schedule, server,
    state::{Cx, Progress, Session, State},
};

/// How many records or KeyUpdates without data may follow one another while no data flows.
const MAX_IDLE_RECORDS: u8 = 32;
/// How many such records a user_canceled alert counts as. An honest peer sends one at most.
const CANCELLATION: u8 = MAX_IDLE_RECORDS / 4;

const WARNING: u8 = 1;
const FATAL: u8 = 2;

/// One side of a connection.
///
/// # The order of calls
///
/// 1. Make it with [`client`](Self::client), which writes the ClientHello, or with
///    [`server`](Self::server).
/// 2. Give [`receive`](Self::receive) the bytes that have arrived. It handles one record, and says
///    how many bytes that used, or how many it needs. Drop the used ones, and call it again.
/// 3. After every call that takes an [`Output`], send what it wrote there, even if it failed.
/// 4. If [`pending_work`](Self::pending_work) gives something, call [`resume`](Self::resume) or
///    [`resume_with`](Self::resume_with), at any time and on any thread, and go back to 2. Only a
///    context with [`PAUSES`](Context::PAUSES) meets this.
/// 5. From [`may_send`](Self::may_send) on, [`send`](Self::send) takes data. From
///    [`is_established`](Self::is_established) on, `receive` gives the peer's.
/// 6. [`close`](Self::close) ends our direction, and [`peer_closed`](Self::peer_closed) tells
///    when the peer has ended its own.
///
/// An error from `receive` or from resuming is final: the alert for it is in the output, and every
/// later call gives the same error.
pub struct Connection<C: Context> {
    context: C,
    random: C::Random,
    state: Result<Box<dyn State<C>>, C::Error>,
    paused: Option<Box<dyn Paused<C>>>,
    session: Session<C::Peer>,
    joiner: Joiner,
    bytes_received: usize,
    idle_records: u8,
    peer_closed: bool,
}

/// What [`Connection::receive`] did with its input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Received {
    /// How many bytes it used up; 0 if the input does not yet hold a whole record.
    pub consumed: usize,
    /// Where in those bytes the peer's application data now lies. It may be empty.
    pub data: Range<usize>,
    /// If nothing was consumed: the length to which the input must grow.
    pub needed: usize,
}

impl<C: ClientContext> Connection<C> {
    /// Starts a client, and writes its first flight unless it is [paced](Context::PACED) or pauses
    /// before that.
    pub fn client(context: C, random: C::Random, out: &mut dyn Output) -> Result<Self, C::Error> {
        let mut connection = Self::new(context, random);
        if C::PACED {
            return Ok(Self { state: Ok(Box::new(client::BeforeFlight)), ..connection });
        }
        let state = client::start(&mut connection.cx(out, true)).map_err(|Failed(error)| error)?;
        connection.state = Ok(state);
        Ok(connection)
    }

    /// Writes one record of a [paced](Context::PACED) client's first flight, and tells what is left.
    /// The first call makes the hello's keys, when the connection need no longer be on the stack. An
    /// error is final.
    pub fn write_first_flight(&mut self, out: &mut dyn Output) -> Result<Unwritten, C::Error> {
        self.check()?;
        self.write_flight_record(out).map_err(|Failed(error)| self.fail(error, out))
    }

    fn write_flight_record(&mut self, out: &mut dyn Output) -> Result<Unwritten, Failed<C::Error>> {
        let mut state =
            core::mem::replace(&mut self.state, Err(INTERRUPTED.into())).map_err(Failed)?;
        if C::PACED && self.session.client_random.is_none() {
            state = client::start(&mut self.cx(out, true))?;
        }
        let unwritten = state.write_first_flight(&mut self.cx(out, true))?;
        self.state = Ok(state);
        if C::PACED && unwritten != Unwritten::Hello {
            // This takes the place of the hello, which has just been freed.
            self.joiner.reserve(self.context.settings().max_message_size);
        }
        Ok(unwritten)
    }
}

impl<C: ServerContext> Connection<C> {
    /// Starts a server, which waits for a ClientHello.
    pub fn server(context: C, random: C::Random) -> Self {
        Self { state: Ok(server::start()), ..Self::new(context, random) }
    }

    /// Whether it is paused with the flight that answers the ClientHello unfinished. The client
    /// cannot have replied to that, so one that has hung up will never complete the handshake.
    pub fn is_answering_hello(&self) -> bool {
        self.pending_work().is_some_and(|work| {
            let signs = matches!(work, Work::OurKey(operation) if operation.scheme.is_some());
            signs || self.session.outbound.key.is_none()
        })
    }
}

impl<C: Context> Connection<C> {
    /// Handles the first record of `input`, decrypting it in place, and writes any answer.
    pub fn receive(
        &mut self,
        input: &mut [u8],
        out: &mut dyn Output,
    ) -> Result<Received, C::Error> {
        self.check()?;
        if self.pending_work().is_some() {
            return Ok(Received::default());
        }
        self.receive_record(input, out).map_err(|Failed(error)| self.fail(error, out))
    }

    /// The step before which the connection has paused. It consumes no input until it is resumed.
    pub fn pending_work(&self) -> Option<Work<'_>> {
        self.paused.as_ref().filter(|_| C::PAUSES).map(|paused| paused.work())
    }

    /// Does the pending work on this thread, and goes on to the end of its record or to the next
    /// pause. Without pending work it does nothing. It fails the handshake for an external key.
    pub fn resume(&mut self, out: &mut dyn Output) -> Result<(), C::Error> {
        self.check()?;
        self.end_pause(None, out).map_err(|Failed(error)| self.fail(error, out))
    }

    /// Goes on with the result of the pending [key operation](Work::OurKey): the signature as
    /// CertificateVerify holds it, or the KEM's shared secret. An error fails the handshake.
    pub fn resume_with(
        &mut self,
        result: Result<&[u8], C::Error>,
        out: &mut dyn Output,
    ) -> Result<(), C::Error> {
        self.check()?;
        if !matches!(self.pending_work(), Some(Work::OurKey(_))) {
            return Err(Error::Misuse("no key operation is pending").into());
        }
        let resumed = result.map_err(Failed).and_then(|answer| self.end_pause(Some(answer), out));
        resumed.map_err(|Failed(error)| self.fail(error, out))
    }

    /// Writes `data` as records, with a KeyUpdate where one is due, and before a server's first
    /// data its tickets. It is an error before [`may_send`](Self::may_send).
    pub fn send(&mut self, data: &[u8], out: &mut dyn Output) -> Result<(), C::Error> {
        self.check_sending()?;
        self.idle_records = 0;
        self.session.outbound.data(data, out).map_err(|error| self.fail(error, out))
    }

    /// Moves to a new sending key, and asks the peer to do the same.
    pub fn update_keys(&mut self, out: &mut dyn Output) -> Result<(), C::Error> {
        self.check_sending()?;
        self.session.outbound.update_key(true, out).map_err(|error| self.fail(error, out))
    }

    /// Writes close_notify. The peer may go on sending. Before data may be sent, this gives up
    /// the handshake.
    pub fn close(&mut self, out: &mut dyn Output) -> Result<(), C::Error> {
        self.check()?;
        if core::mem::replace(&mut self.session.closed, true) {
            return Ok(());
        }
        let sent = self.session.outbound.alert(Alert::CLOSE_NOTIFY, out);
        if self.session.progress.outcome().is_none() {
            self.fail(Error::Misuse("the connection was closed during its handshake"), out);
        }
        sent.map_err(|error| self.fail(error, out))
    }

    /// Ends both directions with a fatal alert, unless the connection has failed already. After
    /// close_notify nothing more is written.
    pub fn abort(&mut self, alert: Alert, out: &mut dyn Output) {
        if self.check().is_ok() {
            self.fail(Error::Aborted(alert.fatal()), out);
        }
    }

    /// Whether [`send`](Self::send) will take data.
    ///
    /// A KEMTLS client and a PDK server may send before [`is_established`](Self::is_established).
    /// Only the holder of the peer's key can read such data (implicit authentication), but the
    /// peer is not yet known to be there, the negotiation is unconfirmed, and forward secrecy
    /// holds only against an attacker who was passive.
    pub fn may_send(&self) -> bool {
        self.check_sending().is_ok()
    }

    /// The most data that [`send`](Self::send) puts in one record. The peer may have lowered it.
    pub fn max_fragment(&self) -> usize {
        self.session.outbound.fragment()
    }

    /// Whether the peer's Finished was verified (explicit authentication). No data is received
    /// before that.
    pub fn is_established(&self) -> bool {
        matches!(self.session.progress, Progress::Established(..))
    }

    /// Whether the peer ended its direction with close_notify. A transport that ends without
    /// this was cut short.
    pub fn peer_closed(&self) -> bool {
        self.peer_closed
    }

    /// What was agreed, from the time that data may be sent. A handshake that fails after that
    /// withdraws this, and the [`peer`](Self::peer).
    pub fn negotiated(&self) -> Option<&Negotiated> {
        self.session.progress.outcome().map(|outcome| &outcome.negotiated)
    }

    /// The peer. A client has it once it may send; a server once the connection is established,
    /// if the client authenticated.
    pub fn peer(&self) -> Option<&C::Peer> {
        self.session.progress.outcome()?.peer.as_ref()
    }

    /// Hands over the [`peer`](Self::peer) of an established connection, which needs it no more.
    pub fn take_peer(&mut self) -> Option<C::Peer> {
        let Progress::Established(outcome, _) = &mut self.session.progress else { return None };
        outcome.peer.take()
    }

    /// The bytes of the handshake written so far, record headers included, tickets not.
    pub fn handshake_bytes_sent(&self) -> usize {
        let outcome = self.session.progress.outcome();
        outcome.map_or(self.session.outbound.control_bytes, |outcome| outcome.bytes_sent)
    }

    /// The same for bytes received.
    pub fn handshake_bytes_received(&self) -> usize {
        self.bytes_received
    }

    /// Fills `out` with keying material (RFC 8446, section 7.5), once established.
    pub fn export(&self, label: &[u8], context: &[u8], out: &mut [u8]) -> Result<(), C::Error> {
        self.check()?;
        let Progress::Established(outcome, secret) = &self.session.progress else {
            return Err(Error::Misuse("keys cannot be exported before the peer's Finished").into());
        };
        Ok(schedule::export(outcome.negotiated.cipher_suite.hash, secret, label, context, out)?)
    }

    /// The context that the connection was given.
    pub fn context(&self) -> &C {
        &self.context
    }

    /// The same, so that an established connection can let go of what only its handshake needed.
    pub fn context_mut(&mut self) -> &mut C {
        &mut self.context
    }

    fn new(context: C, random: C::Random) -> Self {
        let session = Session {
            inbound: Inbound::default(),
            outbound: Outbound::new(context.settings().max_fragment),
            client_random: None,
            progress: Progress::Handshaking,
            closed: false,
        };
        Self {
            context,
            random,
            state: Err(INTERRUPTED.into()),
            paused: None,
            session,
            joiner: Joiner::default(),
            bytes_received: 0,
            idle_records: 0,
            peer_closed: false,
        }
    }

    fn cx<'a>(&'a mut self, out: &'a mut dyn Output, ends_record: bool) -> Cx<'a, C> {
        let Self { context, random, session, paused, .. } = self;
        Cx { context, random, session, out, paused, ends_record }
    }

    fn check(&self) -> Result<(), C::Error> {
        self.state.as_ref().map(|_| ()).map_err(Clone::clone)
    }

    fn check_sending(&self) -> Result<(), C::Error> {
        self.check()?;
        match self.session.progress {
            _ if self.session.closed => {
                Err(Error::Misuse("this direction of the connection is closed").into())
            }
            Progress::Handshaking => {
                Err(Error::Misuse("the handshake does not allow data yet").into())
            }
            Progress::Sending(_) | Progress::Established(..) => Ok(()),
        }
    }

    fn fail(&mut self, error: impl Into<C::Error>, out: &mut dyn Output) -> C::Error {
        let error = error.into();
        if let Some(alert) = error.alert().filter(|_| !self.session.closed) {
            // The first error is the one to report, whether or not its alert fits.
            let _ = self.session.outbound.alert(alert, out);
        }
        match &mut self.session.progress {
            // RFC 8446, section 6: a failed connection forgets its secrets.
            Progress::Established(_, exporter) => Digest::clone_from(exporter, &Digest::new(&[])),
            // Nothing confirmed the peer or the negotiation, so neither may be reported.
            unconfirmed => *unconfirmed = Progress::Handshaking,
        }
        self.session.inbound = Inbound::default();
        self.session.outbound.key = None;
        self.joiner = Joiner::default();
        self.paused = None;
        self.state = Err(error.clone());
        error
    }

    fn receive_record(
        &mut self,
        input: &mut [u8],
        out: &mut dyn Output,
    ) -> Result<Received, Failed<C::Error>> {
        if self.peer_closed {
            // RFC 8446, section 6.1: whatever follows close_notify is ignored.
            return Ok(Received { consumed: input.len(), ..Received::default() });
        }
        let Some((header, rest)) = input.split_first_chunk_mut() else {
            return Ok(Received { needed: HEADER_LEN, ..Received::default() });
        };
        let body_len = Inbound::body_len(header)?;
        let Some(body) = rest.get_mut(..body_len) else {
            return Ok(Received { needed: HEADER_LEN + body_len, ..Received::default() });
        };
        let in_handshake = !self.is_established();
        if in_handshake {
            self.bytes_received = self.bytes_received.saturating_add(HEADER_LEN + body_len);
        }
        let data_len = match self.session.inbound.open(header, body, in_handshake, !C::PACED)? {
            Some(record) => self.receive_content(record, out)?,
            None => 0,
        };
        let data = HEADER_LEN..HEADER_LEN + data_len;
        Ok(Received { consumed: HEADER_LEN + body_len, data, needed: 0 })
    }

    /// Gives the length of the record's application data.
    fn receive_content(
        &mut self,
        record: Opened<'_>,
        out: &mut dyn Output,
    ) -> Result<usize, Failed<C::Error>> {
        let Opened { content_type, payload, protected } = record;
        let established = self.is_established();
        match content_type {
            content::HANDSHAKE => self.receive_messages(payload, out)?,
            // Before Finished anyone may have sent it, so no alert is taken for a clean end.
            content::ALERT if !established => {
                return Err(Error::AlertReceived(alert(payload)?.1).into());
            }
            _ if !self.joiner.is_empty() => {
                return Err(Misbehaviour::InterruptedMessage.into());
            }
            content::APPLICATION_DATA if established && payload.is_empty() => self.count_idle(1)?,
            content::APPLICATION_DATA if established => {
                self.idle_records = 0;
                return Ok(payload.len());
            }
            content::APPLICATION_DATA => {
                return Err(Misbehaviour::DataBeforeFinished.into());
            }
            content::ALERT if protected => match alert(payload)? {
                (_, Alert::CLOSE_NOTIFY) => self.peer_closed = true,
                (WARNING, Alert::USER_CANCELED) => self.count_idle(CANCELLATION)?,
                (_, other) => return Err(Error::AlertReceived(other).into()),
            },
            content::CHANGE_CIPHER_SPEC
                if !protected
                    && !established
                    && self.session.client_random.is_some()
                    && payload == [1] =>
            {
                self.count_idle(1)?;
            }
            _ => return Err(Misbehaviour::UnexpectedRecordType.into()),
        }
        Ok(0)
    }

    fn receive_messages(
        &mut self,
        mut payload: &[u8],
        out: &mut dyn Output,
    ) -> Result<(), Failed<C::Error>> {
        if payload.is_empty() {
            return Err(Misbehaviour::EmptyHandshakeRecord.into());
        }
        loop {
            let settings = self.context.settings();
            let is_due = self.state.as_ref().is_ok_and(|state| state.takes_certificate());
            let max_certificate = settings.max_certificate_size.filter(|_| is_due);
            let next = self.joiner.next(&mut payload, settings.max_message_size, max_certificate);
            let Some(raw) = next? else { return Ok(()) };
            let message = Message::new(&raw);
            if !self.is_established() {
                self.idle_records = 0;
            } else if message.kind == kind::KEY_UPDATE {
                self.count_idle(1)?;
            }
            let state =
                core::mem::replace(&mut self.state, Err(INTERRUPTED.into())).map_err(Failed)?;
            let next = self.cx(out, payload.is_empty()).deliver(state, message)?;
            self.state = Ok(next);
            if C::PACED
                && let Cow::Owned(buffer) = raw
            {
                self.joiner.reuse(buffer);
            }
            if self.pending_work().is_some() {
                self.joiner.hold(payload);
                return Ok(());
            }
        }
    }

    fn end_pause(
        &mut self,
        answer: Option<&[u8]>,
        out: &mut dyn Output,
    ) -> Result<(), Failed<C::Error>> {
        let Some(paused) = self.paused.take() else { return Ok(()) };
        let state = core::mem::replace(&mut self.state, Err(INTERRUPTED.into())).map_err(Failed)?;
        let ends_record = self.joiner.is_empty();
        let next = paused.resume(state, &mut self.cx(out, ends_record), answer)?;
        self.state = Ok(next);
        if ends_record || self.paused.is_some() {
            return Ok(());
        }
        let rest = self.joiner.release();
        self.receive_messages(&rest, out)
    }

    fn count_idle(&mut self, weight: u8) -> Result<(), Error> {
        self.idle_records += weight;
        if self.idle_records > MAX_IDLE_RECORDS {
            return Err(Misbehaviour::TooManyEmptyRecords.into());
        }
        Ok(())
    }
}

/// Stands in for the state while a state is at work.
const INTERRUPTED: Error = Error::Misuse("the handshake was interrupted");

/// An alert's level and description.
fn alert(payload: &[u8]) -> Result<(u8, Alert), Error> {
    match *payload {
        [level @ (WARNING | FATAL), description] => Ok((level, Alert(description))),
        [_, _] => Err(Misbehaviour::UnknownAlertLevel.into()),
        // RFC 8446, section 5.4.
        [] => Err(Misbehaviour::EmptyAlertRecord.into()),
        _ => Err(Error::Malformed("alert")),
    }
}
