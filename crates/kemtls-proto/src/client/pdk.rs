//! The pre-distributed key handshake, from EncryptedExtensions on.

use alloc::boxed::Box;

use kemtls_traits::Digest;

use super::{
    ClientContext, connected,
    encrypted_extensions::{self, CachedInfo},
};
use crate::{
    Authentication, Negotiated, Peer, Protocol,
    authentication::Choice,
    message::Message,
    schedule::{MainStage, Side},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

/// `early_auth` is our credential, if the server accepted its early Certificate.
pub(super) fn start<C: ClientContext>(
    handshake: Handshake,
    server: C::Peer,
    early_auth: Option<Choice>,
    offered_cache: bool,
) -> Box<dyn State<C>> {
    let cached_info = CachedInfo::without_certificate(offered_cache);
    Box::new(AwaitEncryptedExtensions { handshake, server, early_auth, cached_info })
}

struct AwaitEncryptedExtensions<P> {
    handshake: Handshake,
    server: P,
    early_auth: Option<Choice>,
    cached_info: CachedInfo,
}

impl<C: ClientContext> State<C> for AwaitEncryptedExtensions<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut handshake, server, early_auth, cached_info } = *self;
        encrypted_extensions::receive(cx, &mut handshake, message, cached_info)?;
        Ok(match early_auth {
            Some(ours) => Box::new(AwaitEncapsulation { handshake, server, ours }),
            None => Box::new(AwaitServerFinished::new(handshake, server, None)),
        })
    }
}

struct AwaitEncapsulation<P> {
    handshake: Handshake,
    server: P,
    ours: Choice,
}

impl<C: ClientContext> State<C> for AwaitEncapsulation<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut handshake, server, ours } = *self;
        let secret =
            cx.receive_encapsulation(&mut handshake.transcript, message, ours, Side::Client)?;
        let client = (ours.authentication(cx.context)?, secret);
        Ok(Box::new(AwaitServerFinished::new(handshake, server, Some(client))))
    }
}

struct AwaitServerFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    server: P,
}

impl<P: Peer> AwaitServerFinished<P> {
    fn new(handshake: Handshake, server: P, client: Option<(Authentication, Digest)>) -> Self {
        let Handshake { parameters, transcript, keys, .. } = handshake;
        let (client_auth, client_secret) = client.unzip();
        let negotiated = parameters.negotiated(Protocol::KemtlsPdk, server.authentication());
        let negotiated = Negotiated { client_auth, ..negotiated };
        Self { negotiated, transcript, keys: keys.into_main(client_secret.as_deref()), server }
    }
}

impl<C: ClientContext> State<C> for AwaitServerFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, server } = *self;
        let suite = negotiated.cipher_suite;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Server))?;
        let hash = transcript.hash();
        cx.read_with(suite, &keys.server_traffic_secret(&hash))?;
        let exporter = keys.exporter_secret(&hash);

        cx.send_finished(&mut transcript, &keys.finished_key(Side::Client))?;
        let hash = transcript.hash();
        cx.write_with(suite, &keys.client_traffic_secret(&hash))?;
        cx.establish(negotiated, Some(server), exporter);
        Ok(connected::start(cx.context, keys, &hash))
    }
}
