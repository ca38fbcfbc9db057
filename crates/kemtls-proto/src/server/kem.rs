//! The full KEMTLS handshake, from our Certificate on (AuthKEM, sections 3 and 3.1).
//!
//! The client encapsulates to our certified key. If we asked for its certificate, we encapsulate
//! to that in turn. The client's Finished comes before ours.

use alloc::boxed::Box;

use kemtls_traits::KeyAlgorithm;

use super::{
    ClientAuth, ServerContext,
    certificate::{self, Presented},
    resumption::Tickets,
};
use crate::{
    Error, Negotiated, Peer, Protocol,
    authentication::parse_encapsulation,
    message::Message,
    private_key::{AfterKey, KeyUse},
    schedule::{AuthenticatedStage, HandshakeStage, MainStage, Side},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

pub(super) fn start<C: ServerContext>(
    cx: &Cx<'_, C>,
    handshake: Handshake,
    presented: Presented,
) -> Next<C> {
    let Handshake { parameters, transcript, keys, .. } = handshake;
    let keeps = parameters.keeps_certificate;
    let mut negotiated =
        parameters.negotiated(Protocol::Kemtls, presented.ours.authentication(cx.context)?);
    negotiated.cached_certificate = presented.cached.is_some();
    Ok(Box::new(AwaitEncapsulation { negotiated, transcript, keys, presented, keeps }))
}

/// Our Certificate is sent, but is not in the transcript yet. Hashing it is a sixth of a server's
/// work, which the decapsulation can do in its idle time.
struct AwaitEncapsulation {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: HandshakeStage,
    presented: Presented,
    /// We have promised to keep the client's certificate.
    keeps: bool,
}

impl<C: ServerContext> State<C> for AwaitEncapsulation {
    fn receive(mut self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let ciphertext = parse_encapsulation(message)?;
        let key = KeyUse::new(self.presented.ours, Side::Server);
        key.check_length(cx.context, ciphertext)?;
        let certificate = self.presented.message(cx.context)?;
        let messages = [&certificate, message.raw];
        if C::PAUSES && key.pauses(cx, ciphertext)? {
            messages.iter().for_each(|message| self.transcript.add(message));
            return key.pause(cx, ciphertext.into(), *self);
        }
        let decapsulate = |hashing: &mut _| key.decapsulate_here(cx, ciphertext, hashing);
        let secret = self.transcript.add_beside(&messages, decapsulate)?;
        self.proceed(cx, &secret)
    }
}

impl<C: ServerContext> AfterKey<C> for AwaitEncapsulation {
    /// AuthKEM, section 4.3.1: SSs gives the authenticated handshake secret.
    fn proceed(self, cx: &mut Cx<'_, C>, secret: &[u8]) -> Next<C> {
        let Self { negotiated, transcript, keys, presented, keeps } = self;
        let Presented { client_auth, tickets, .. } = presented;
        let keys = keys.into_authenticated(secret);
        let secrets = keys.traffic_secrets(&transcript.hash());
        cx.read_with(negotiated.cipher_suite, &secrets.client)?;
        cx.write_with(negotiated.cipher_suite, &secrets.server)?;
        if client_auth != ClientAuth::None {
            return Ok(Box::new(AwaitCertificate { negotiated, transcript, keys, tickets, keeps }));
        }
        let keys = keys.into_main(None);
        Ok(Box::new(AwaitClientFinished {
            negotiated,
            transcript,
            keys,
            tickets,
            keeps,
            client: None,
        }))
    }
}

/// AuthKEM, section 3.1, lets a server go on without a certificate that it refuses. We abort,
/// since the client would wait for our encapsulation while we waited for its Finished.
struct AwaitCertificate {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: AuthenticatedStage,
    tickets: Tickets,
    keeps: bool,
}

impl<C: ServerContext> State<C> for AwaitCertificate {
    fn takes_certificate(&self) -> bool {
        true
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut negotiated, mut transcript, keys, tickets, keeps } = *self;
        let client = certificate::receive(cx.context, &mut negotiated, &mut transcript, message)?;
        // AuthKEM, section 4.3.1: SSc, if there is one, enters the main secret.
        let keys = match client.as_ref().map(|client| (client, client.authentication().algorithm)) {
            None => keys.into_main(None),
            Some((client, KeyAlgorithm::Kem(algorithm))) => {
                let encapsulation =
                    cx.encapsulate(algorithm, client.public_key(), Side::Client, &mut ())?;
                cx.send(&mut transcript, &encapsulation.message)?;
                keys.into_main(Some(&encapsulation.secret))
            }
            Some((_, signing)) => return Err(Error::KeyNotOffered(signing).into()),
        };
        Ok(Box::new(AwaitClientFinished { negotiated, transcript, keys, tickets, keeps, client }))
    }
}

/// Both Finished keys come from the main secret (AuthKEM, section 4.3.3).
struct AwaitClientFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    tickets: Tickets,
    keeps: bool,
    client: Option<P>,
}

impl<C: ServerContext> State<C> for AwaitClientFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, tickets, keeps, client } = *self;
        let suite = negotiated.cipher_suite;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Client))?;
        cx.read_with(suite, &keys.client_traffic_secret(&transcript.hash()))?;

        cx.send_finished(&mut transcript, &keys.finished_key(Side::Server))?;
        let hash = transcript.hash();
        cx.write_with(suite, &keys.server_traffic_secret(&hash))?;
        client.as_ref().filter(|_| keeps).inspect(|client| cx.context.keep_client(client));
        let negotiated = certificate::with_client(negotiated, client.as_ref());
        cx.establish(negotiated, client, keys.exporter_secret(&hash));
        tickets.issue(cx, keys, &transcript)
    }
}
