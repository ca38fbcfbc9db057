//! What every handshake state is, and what it can reach.

use alloc::boxed::Box;

use kemtls_traits::{CipherSuite, Digest, Random};

use crate::{
    Context, Error, Misbehaviour, Negotiated, Output, Unwritten, Work,
    error::Failed,
    message::{Message, kind},
    negotiated::Parameters,
    pause::{Paused, chain_work},
    record::{Inbound, Outbound, Protection, SizeLimit},
    schedule::{HandshakeStage, Secret, TrafficSecrets},
    transcript::Transcript,
};

/// A point in a handshake. It takes one message and becomes the next point.
pub(crate) trait State<C: Context>: Send + Sync {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C>;

    /// Whether the next message may be a Certificate. Only then may it pass the message limit.
    fn takes_certificate(&self) -> bool {
        false
    }

    /// Writes the next record of a paced client's first flight.
    fn write_first_flight(&mut self, _: &mut Cx<'_, C>) -> Result<Unwritten, Error> {
        Ok(Unwritten::Nothing)
    }

    /// The costly step that this message would begin, if any, so that a pause can precede it.
    fn work(&self, _: &C, message: Message<'_>) -> Option<Work<'static>> {
        if C::PAUSES && self.takes_certificate() { chain_work(message) } else { None }
    }
}

pub(crate) type Next<C> = Result<Box<dyn State<C>>, Failed<<C as Context>::Error>>;

/// A handshake between ServerHello and the stage that follows the handshake secret.
pub(crate) struct Handshake {
    pub(crate) parameters: Parameters,
    pub(crate) transcript: Transcript,
    pub(crate) keys: HandshakeStage,
    pub(crate) secrets: TrafficSecrets,
}

/// The part of a connection that outlives its states.
pub(crate) struct Session<P> {
    pub(crate) inbound: Inbound,
    pub(crate) outbound: Outbound,
    /// Known from the first ClientHello on.
    pub(crate) client_random: Option<[u8; 32]>,
    pub(crate) progress: Progress<P>,
    /// We have sent close_notify, so nothing more may follow.
    pub(crate) closed: bool,
}

/// What the handshake allows so far.
pub(crate) enum Progress<P> {
    Handshaking,
    /// We have sent our Finished and may send data; the peer's Finished is still due.
    Sending(Outcome<P>),
    /// Both Finished messages have passed. With the exporter secret.
    Established(Outcome<P>, Box<Digest>),
}

pub(crate) struct Outcome<P> {
    pub(crate) negotiated: Negotiated,
    pub(crate) peer: Option<P>,
    pub(crate) bytes_sent: usize,
}

impl<P> Progress<P> {
    pub(crate) fn outcome(&self) -> Option<&Outcome<P>> {
        match self {
            Self::Handshaking => None,
            Self::Sending(outcome) | Self::Established(outcome, _) => Some(outcome),
        }
    }
}

/// A state's view of its connection while it handles one message.
pub(crate) struct Cx<'a, C: Context> {
    pub(crate) context: &'a C,
    pub(crate) random: &'a mut C::Random,
    pub(crate) session: &'a mut Session<C::Peer>,
    pub(crate) out: &'a mut dyn Output,
    pub(crate) paused: &'a mut Option<Box<dyn Paused<C>>>,
    /// Whether the message in hand is the last of its record.
    pub(crate) ends_record: bool,
}

impl<C: Context> Drop for Cx<'_, C> {
    fn drop(&mut self) {
        self.random.discard_unused();
    }
}

impl<C: Context> Cx<'_, C> {
    pub(crate) fn send(
        &mut self,
        transcript: &mut Transcript,
        message: &[u8],
    ) -> Result<(), Error> {
        transcript.add(message);
        self.session.outbound.handshake(message, self.out)
    }

    /// RFC 8446, section 5.1: no message may span a key change.
    pub(crate) fn require_record_end(&self) -> Result<(), Error> {
        if self.ends_record { Ok(()) } else { Err(Misbehaviour::RecordAcrossKeyChange.into()) }
    }

    pub(crate) fn read_with(
        &mut self,
        suite: &'static CipherSuite,
        secret: &Secret,
    ) -> Result<(), Error> {
        self.require_record_end()?;
        self.session.inbound.key = Some(self.protection(suite, secret)?);
        Ok(())
    }

    pub(crate) fn write_with(
        &mut self,
        suite: &'static CipherSuite,
        secret: &Secret,
    ) -> Result<(), Error> {
        self.session.outbound.key = Some(self.protection(suite, secret)?);
        Ok(())
    }

    /// Puts both sides' record size limits in force, where both have sent one.
    pub(crate) fn limit_records(&mut self, theirs: SizeLimit) {
        self.session.outbound.limit(theirs);
        self.session.inbound.limit = SizeLimit::ours(self.context.settings());
    }

    /// Lets data go out before the peer's Finished.
    pub(crate) fn start_sending(&mut self, negotiated: Negotiated, peer: Option<C::Peer>) {
        self.session.progress = Progress::Sending(self.outcome(negotiated, peer));
    }

    /// Ends the handshake. The peer's Finished must have been verified.
    pub(crate) fn establish(
        &mut self,
        negotiated: Negotiated,
        peer: Option<C::Peer>,
        exporter: Secret,
    ) {
        self.log(&exporter);
        self.session.progress =
            Progress::Established(self.outcome(negotiated, peer), exporter.value);
    }

    /// RFC 8446, section 4.6.3.
    pub(crate) fn receive_key_update(&mut self, message: Message<'_>) -> Result<(), Error> {
        let mut body = message.expect(kind::KEY_UPDATE)?;
        let request = body.u8()?;
        body.end()?;
        if request > 1 {
            return Err(Misbehaviour::UnknownKeyUpdateRequest.into());
        }
        self.require_record_end()?;
        if let Some(key) = &mut self.session.inbound.key {
            *key = key.updated()?;
        }
        self.session.outbound.owes_key_update |= request == 1;
        Ok(())
    }

    fn outcome(&self, negotiated: Negotiated, peer: Option<C::Peer>) -> Outcome<C::Peer> {
        // Our last handshake message went out before data could, so an earlier count stands.
        let earlier = self.session.progress.outcome().map(|outcome| outcome.bytes_sent);
        Outcome {
            negotiated,
            peer,
            bytes_sent: earlier.unwrap_or(self.session.outbound.control_bytes),
        }
    }

    fn protection(
        &self,
        suite: &'static CipherSuite,
        secret: &Secret,
    ) -> Result<Protection, Error> {
        self.log(secret);
        Protection::new(suite, Digest::clone(&secret.value))
    }

    fn log(&self, secret: &Secret) {
        if let Some(client_random) = &self.session.client_random {
            self.context.log_secret(secret.label, client_random, &secret.value);
        }
    }
}
