//! The pre-distributed key handshake, from EncryptedExtensions on (AuthKEM-PSK, section 3).
//!
//! Our encapsulation to the server's stored key is in the key schedule already, so the server
//! sends no Certificate, and its Finished comes first.

use alloc::boxed::Box;

use super::{
    ClientContext, connected,
    encrypted_extensions::{self, CachedInfo},
};
use crate::{
    Authentication, Negotiated, Peer, Protocol,
    authentication::{Choice, receive_encapsulation},
    message::Message,
    private_key::{AfterKey, KeyUse},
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

/// The server took our early Certificate, and encapsulates to its key (AuthKEM-PSK, section 4.3).
struct AwaitEncapsulation<P> {
    handshake: Handshake,
    server: P,
    ours: Choice,
}

impl<C: ClientContext> State<C> for AwaitEncapsulation<C::Peer> {
    fn receive(mut self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let ciphertext = receive_encapsulation(&mut self.handshake.transcript, message)?;
        KeyUse::new(self.ours, Side::Client).decapsulate(cx, ciphertext, *self)
    }
}

impl<C: ClientContext> AfterKey<C> for AwaitEncapsulation<C::Peer> {
    fn proceed(self, cx: &mut Cx<'_, C>, secret: &[u8]) -> Next<C> {
        let Self { handshake, server, ours } = self;
        let client = (ours.authentication(cx.context)?, secret);
        let kept = handshake.parameters.keeps_certificate.then_some(ours.index);
        let mut next = Box::new(AwaitServerFinished::new(handshake, server, Some(client)));
        next.kept = kept;
        Ok(next)
    }
}

/// Both Finished keys come from the main secret (AuthKEM-PSK, section 4.4.3).
struct AwaitServerFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    server: P,
    /// The place of our credential, if the server says that it keeps it.
    kept: Option<usize>,
}

impl<P: Peer> AwaitServerFinished<P> {
    fn new(handshake: Handshake, server: P, client: Option<(Authentication, &[u8])>) -> Self {
        let Handshake { parameters, transcript, keys, .. } = handshake;
        let (client_auth, client_secret) = client.unzip();
        let negotiated = parameters.negotiated(Protocol::KemtlsPdk, server.authentication());
        let negotiated = Negotiated { client_auth, ..negotiated };
        // AuthKEM-PSK, section 4.4.1: SSc, if there is one, enters the main secret.
        Self { negotiated, transcript, keys: keys.into_main(client_secret), server, kept: None }
    }
}

impl<C: ClientContext> State<C> for AwaitServerFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, server, kept } = *self;
        let suite = negotiated.cipher_suite;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Server))?;
        // Before the server's Finished, anybody may have made that promise.
        kept.inspect(|&index| cx.context.note_kept(index));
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
