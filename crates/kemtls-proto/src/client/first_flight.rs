//! The first flight of a [paced](crate::Context::PACED) client, written one record at a time.

use alloc::boxed::Box;

use kemtls_traits::CipherSuite;

use super::{ClientContext, hello::Offer};
use crate::{
    Error, Misbehaviour,
    message::Message,
    state::{Cx, Next, State},
    transcript::Transcript,
};

/// The message of a [paced](crate::Context::PACED) client's first flight whose record comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwritten {
    /// The ClientHello. The connection takes no input yet.
    Hello,
    /// The early Certificate. If the server answers first, it has declined that, and the rest is
    /// never written.
    Certificate,
    /// The flight is complete.
    Nothing,
}

/// A paced client that has yet to make its hello.
pub(crate) struct BeforeFlight;

impl<C: ClientContext> State<C> for BeforeFlight {
    fn receive(self: Box<Self>, _: &mut Cx<'_, C>, _: Message<'_>) -> Next<C> {
        Err(TOO_EARLY.into())
    }
}

const TOO_EARLY: Error = Error::Misuse("the hello is not yet written");

/// How much of the first flight is written.
pub(super) struct FirstFlight {
    suite: &'static CipherSuite,
    /// The hello is hashed at once, so that its memory is free when the server answers.
    transcript: Transcript,
    unwritten: Unwritten,
    /// The bytes of the current message that are written.
    written: usize,
}

impl FirstFlight {
    pub(super) fn new(suite: &'static CipherSuite, hello: &[u8]) -> Self {
        let transcript = Transcript::new(suite.hash, &[hello]);
        Self { suite, transcript, unwritten: Unwritten::Hello, written: 0 }
    }

    pub(super) fn write_record<C: ClientContext>(
        &mut self,
        cx: &mut Cx<'_, C>,
        offer: &mut Offer<C::Peer>,
    ) -> Result<Unwritten, Error> {
        // Only now, so that the key schedule does not take memory beside the hello.
        if (self.unwritten, self.written) == (Unwritten::Certificate, 0) {
            offer.begin_early_auth(cx, self.suite, || self.transcript.hash())?;
        }
        let early_auth = offer.stored_key.as_ref().and_then(|key| key.early_auth.as_ref());
        let message = match (self.unwritten, early_auth) {
            (Unwritten::Hello, _) => &offer.hello,
            (Unwritten::Certificate, Some(early)) => early.certificate(cx.context)?,
            _ => return Ok(Unwritten::Nothing),
        };
        let rest = message.get(self.written..).unwrap_or_default();
        let part = rest.get(..cx.session.outbound.fragment()).unwrap_or(rest);
        let is_hello = self.unwritten == Unwritten::Hello;
        if is_hello {
            cx.session.outbound.first_hello(part, cx.out)?;
        } else {
            cx.session.outbound.handshake(part, cx.out)?;
        }
        self.written += part.len();
        if self.written < message.len() {
            return Ok(self.unwritten);
        }

        let continues = is_hello && early_auth.is_some();
        self.unwritten = if continues { Unwritten::Certificate } else { Unwritten::Nothing };
        self.written = 0;
        if is_hello {
            offer.keep_only_session_id();
        }
        Ok(self.unwritten)
    }

    /// The transcript of the hello, once the server has answered.
    pub(super) fn into_transcript(self, accepts_certificate: bool) -> Result<Transcript, Error> {
        match self.unwritten {
            Unwritten::Hello => Err(TOO_EARLY),
            Unwritten::Certificate if accepts_certificate => {
                Err(Misbehaviour::UnreadableEarlyCertificate.into())
            }
            Unwritten::Certificate | Unwritten::Nothing => Ok(self.transcript),
        }
    }
}
