//! The full KEMTLS handshake, from our Certificate on.

use alloc::boxed::Box;

use kemtls_traits::KeyAlgorithm;

use super::{
    ClientAuth, ServerContext,
    certificate::{self, Presented},
    resumption::Tickets,
};
use crate::{
    Error, Negotiated, Peer, Protocol,
    message::Message,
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
    let mut negotiated =
        parameters.negotiated(Protocol::Kemtls, presented.ours.authentication(cx.context)?);
    negotiated.cached_certificate = presented.cached;
    Ok(Box::new(AwaitEncapsulation { negotiated, transcript, keys, presented }))
}

struct AwaitEncapsulation {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: HandshakeStage,
    presented: Presented,
}

impl<C: ServerContext> State<C> for AwaitEncapsulation {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, presented } = *self;
        let Presented { ours, client_auth, tickets, .. } = presented;
        let secret = cx.receive_encapsulation(&mut transcript, message, ours, Side::Server)?;
        let keys = keys.into_authenticated(&secret);
        let secrets = keys.traffic_secrets(&transcript.hash());
        cx.read_with(negotiated.cipher_suite, &secrets.client)?;
        cx.write_with(negotiated.cipher_suite, &secrets.server)?;
        if client_auth != ClientAuth::None {
            return Ok(Box::new(AwaitCertificate { negotiated, transcript, keys, tickets }));
        }
        let keys = keys.into_main(None);
        Ok(Box::new(AwaitClientFinished { negotiated, transcript, keys, tickets, client: None }))
    }
}

struct AwaitCertificate {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: AuthenticatedStage,
    tickets: Tickets,
}

impl<C: ServerContext> State<C> for AwaitCertificate {
    fn takes_certificate(&self) -> bool {
        true
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, tickets } = *self;
        let client = certificate::receive(cx.context, &negotiated, &mut transcript, message)?;
        let keys = match client.as_ref().map(|client| (client, client.authentication().algorithm)) {
            None => keys.into_main(None),
            Some((client, KeyAlgorithm::Kem(algorithm))) => {
                let encapsulation = cx.encapsulate(algorithm, client, Side::Client)?;
                cx.send(&mut transcript, &encapsulation.message)?;
                keys.into_main(Some(&encapsulation.secret))
            }
            Some((_, signing)) => return Err(Error::KeyNotOffered(signing).into()),
        };
        Ok(Box::new(AwaitClientFinished { negotiated, transcript, keys, tickets, client }))
    }
}

struct AwaitClientFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    tickets: Tickets,
    client: Option<P>,
}

impl<C: ServerContext> State<C> for AwaitClientFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, tickets, client } = *self;
        let suite = negotiated.cipher_suite;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Client))?;
        cx.read_with(suite, &keys.client_traffic_secret(&transcript.hash()))?;

        cx.send_finished(&mut transcript, &keys.finished_key(Side::Server))?;
        let hash = transcript.hash();
        cx.write_with(suite, &keys.server_traffic_secret(&hash))?;
        let negotiated = certificate::with_client(negotiated, client.as_ref());
        cx.establish(negotiated, client, keys.exporter_secret(&hash));
        tickets.issue(cx, keys, &transcript)
    }
}
