//! The full KEMTLS handshake, from the server's Certificate on (AuthKEM, sections 3 and 3.1).
//!
//! We encapsulate to the certified key, and send our Finished before the server sends its own. If
//! we show a certificate, the server's encapsulation to it must come first.

use alloc::boxed::Box;

use kemtls_traits::KemAlgorithm;

use super::{ClientContext, certificate::Certified, connected};
use crate::{
    Negotiated, Peer, Protocol,
    authentication::{Choice, receive_encapsulation},
    message::Message,
    private_key::{AfterKey, KeyUse},
    schedule::{AuthenticatedStage, MainStage, Side},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

/// `certificate` is not in the transcript yet, since the KEM may hash it in its idle time.
pub(super) fn start<C: ClientContext>(
    cx: &mut Cx<'_, C>,
    handshake: Handshake,
    certificate: Message<'_>,
    algorithm: &KemAlgorithm,
    Certified { server, from_cache, answer }: Certified<C::Peer>,
) -> Next<C> {
    let Handshake { parameters, mut transcript, keys, .. } = handshake;
    let (suite, is_kept) = (parameters.cipher_suite, parameters.keeps_certificate);
    cx.require_record_end()?;
    let encapsulation = transcript.add_beside(&[certificate.raw], |hashing| {
        cx.encapsulate(algorithm, server.public_key(), Side::Server, hashing)
    })?;
    cx.send(&mut transcript, &encapsulation.message)?;

    // AuthKEM, section 4.3.1: SSs gives the authenticated handshake secret.
    let keys = keys.into_authenticated(&encapsulation.secret);
    let secrets = keys.traffic_secrets(&transcript.hash());
    cx.session.inbound.keep_key_for_alert();
    cx.read_with(suite, &secrets.server)?;
    cx.write_with(suite, &secrets.client)?;

    let mut negotiated = parameters.negotiated(Protocol::Kemtls, server.authentication());
    negotiated.cached_certificate = from_cache;
    // AuthKEM, section 3.1: a CertificateRequest is answered, if only by an empty Certificate.
    match answer.send(cx, &mut transcript)? {
        Some(ours) => {
            negotiated.client_auth = Some(ours.authentication(cx.context)?);
            Ok(Box::new(AwaitEncapsulation { negotiated, transcript, keys, server, ours, is_kept }))
        }
        None => finish(cx, negotiated, transcript, keys.into_main(None), server, None),
    }
}

/// We have sent our Certificate, and must now show that we hold its key.
struct AwaitEncapsulation<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: AuthenticatedStage,
    server: P,
    ours: Choice,
    is_kept: bool,
}

impl<C: ClientContext> State<C> for AwaitEncapsulation<C::Peer> {
    fn receive(mut self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let ciphertext = receive_encapsulation(&mut self.transcript, message)?;
        KeyUse::new(self.ours, Side::Client).decapsulate(cx, ciphertext, *self)
    }
}

impl<C: ClientContext> AfterKey<C> for AwaitEncapsulation<C::Peer> {
    /// AuthKEM, section 4.3.1: SSc enters the main secret.
    fn proceed(self, cx: &mut Cx<'_, C>, secret: &[u8]) -> Next<C> {
        let Self { negotiated, transcript, keys, server, ours, is_kept } = self;
        finish(
            cx,
            negotiated,
            transcript,
            keys.into_main(Some(secret)),
            server,
            is_kept.then_some(ours),
        )
    }
}

/// Sends our Finished, whose key comes from the main secret (AuthKEM, section 4.3.3).
fn finish<C: ClientContext>(
    cx: &mut Cx<'_, C>,
    negotiated: Negotiated,
    mut transcript: Transcript,
    keys: MainStage,
    server: C::Peer,
    kept: Option<Choice>,
) -> Next<C> {
    cx.send_finished(&mut transcript, &keys.finished_key(Side::Client))?;
    cx.write_with(negotiated.cipher_suite, &keys.client_traffic_secret(&transcript.hash()))?;
    cx.start_sending(negotiated.clone(), Some(server.clone()));
    Ok(Box::new(AwaitServerFinished { negotiated, transcript, keys, server, kept }))
}

/// The server is authenticated implicitly: only the holder of the certified key can read our data.
/// Its Finished makes that explicit (AuthKEM, section 3.4).
struct AwaitServerFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    server: P,
    /// Our credential, if the server says that it will keep it.
    kept: Option<Choice>,
}

impl<C: ClientContext> State<C> for AwaitServerFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, server, kept } = *self;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Server))?;
        // Before the server's Finished, anybody may have made that promise.
        kept.inspect(|ours| cx.context.note_kept(ours.index));
        let hash = transcript.hash();
        cx.read_with(negotiated.cipher_suite, &keys.server_traffic_secret(&hash))?;
        cx.establish(negotiated, Some(server), keys.exporter_secret(&hash));
        Ok(connected::start(cx.context, keys, &hash))
    }
}
