//! The full KEMTLS handshake, from the server's Certificate on.

use alloc::boxed::Box;

use kemtls_traits::KemAlgorithm;

use super::{ClientContext, certificate::Certified, connected};
use crate::{
    Negotiated, Peer, Protocol,
    authentication::Choice,
    message::Message,
    schedule::{AuthenticatedStage, MainStage, Side},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

pub(super) fn start<C: ClientContext>(
    cx: &mut Cx<'_, C>,
    handshake: Handshake,
    algorithm: &KemAlgorithm,
    Certified { server, from_cache, answer }: Certified<C::Peer>,
) -> Next<C> {
    let Handshake { parameters, mut transcript, keys, .. } = handshake;
    let suite = parameters.cipher_suite;
    cx.require_record_end()?;
    let encapsulation = cx.encapsulate(algorithm, &server, Side::Server)?;
    cx.send(&mut transcript, &encapsulation.message)?;

    let keys = keys.into_authenticated(&encapsulation.secret);
    let secrets = keys.traffic_secrets(&transcript.hash());
    cx.session.inbound.keep_key_for_alert();
    cx.read_with(suite, &secrets.server)?;
    cx.write_with(suite, &secrets.client)?;

    let mut negotiated = parameters.negotiated(Protocol::Kemtls, server.authentication());
    negotiated.cached_certificate = from_cache;
    match answer.send(cx, &mut transcript)? {
        Some(ours) => {
            negotiated.client_auth = Some(ours.authentication(cx.context)?);
            Ok(Box::new(AwaitEncapsulation { negotiated, transcript, keys, server, ours }))
        }
        None => finish(cx, negotiated, transcript, keys.into_main(None), server),
    }
}

/// We have sent our Certificate, and must now show that we hold its key.
struct AwaitEncapsulation<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: AuthenticatedStage,
    server: P,
    ours: Choice,
}

impl<C: ClientContext> State<C> for AwaitEncapsulation<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, server, ours } = *self;
        let secret = cx.receive_encapsulation(&mut transcript, message, ours, Side::Client)?;
        finish(cx, negotiated, transcript, keys.into_main(Some(&secret)), server)
    }
}

fn finish<C: ClientContext>(
    cx: &mut Cx<'_, C>,
    negotiated: Negotiated,
    mut transcript: Transcript,
    keys: MainStage,
    server: C::Peer,
) -> Next<C> {
    cx.send_finished(&mut transcript, &keys.finished_key(Side::Client))?;
    cx.write_with(negotiated.cipher_suite, &keys.client_traffic_secret(&transcript.hash()))?;
    cx.start_sending(negotiated.clone(), Some(server.clone()));
    Ok(Box::new(AwaitServerFinished { negotiated, transcript, keys, server }))
}

/// Data may flow to the server: only the holder of the certified key can read it, or answer.
struct AwaitServerFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    server: P,
}

impl<C: ClientContext> State<C> for AwaitServerFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, server } = *self;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Server))?;
        let hash = transcript.hash();
        cx.read_with(negotiated.cipher_suite, &keys.server_traffic_secret(&hash))?;
        cx.establish(negotiated, Some(server), keys.exporter_secret(&hash));
        Ok(connected::start(cx.context, keys, &hash))
    }
}
