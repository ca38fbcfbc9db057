//! The pre-distributed key handshake.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{Digest, KeyAlgorithm, KeyRef};

use super::{
    ClientAuth, ServerContext, ServerCredential, certificate,
    opening::{Accept, Opening, StoredSecret},
    resumption::Tickets,
};
use crate::{
    Credential, Error, Negotiated, Protocol,
    authentication::{Choice, Encapsulation, offered_algorithm},
    message::{ClientHello, Message, extension, parse_certificate},
    negotiated::Parameters,
    schedule::{EarlyStage, MainStage, Secret, Side},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

/// A stored key that is ours, and that our client policy may let us accept.
pub(super) struct KnownKey<'a> {
    pub(super) ours: Choice,
    encapsulation: &'a [u8],
    pub(super) reads_early_certificate: bool,
}

pub(super) fn find<'a, C: ServerContext>(
    context: &C,
    opening: &Opening<'a>,
) -> Result<Option<KnownKey<'a>>, Error> {
    let Some(offer) = opening.hello.stored_key()? else { return Ok(None) };
    // No certificate enters this transcript, so only the name asked binds the key to a service.
    let index = context.credentials().iter().position(|ours| {
        ours.fingerprint() == offer.fingerprint
            && matches!(ours.key(), KeyRef::Kem(..))
            && opening.wants(ours)
    });
    let policy = context.client_auth(opening.server_name());
    let reads_early_certificate = policy != ClientAuth::None
        && opening.hello.extensions.has(extension::EARLY_AUTH)
        && opening.hello.cipher_suites.iter().next() == Some(opening.parameters.cipher_suite.code);
    // This flow has no CertificateRequest. Even where a certificate is optional, a client that
    // tried to show one must not end up anonymous.
    let expects_certificate =
        policy == ClientAuth::Required || policy == ClientAuth::Optional && opening.early_auth;
    if expects_certificate && !reads_early_certificate {
        return Ok(None);
    }
    let encapsulation = offer.encapsulation;
    Ok(index.map(|index| KnownKey {
        ours: Choice::kem(index),
        encapsulation,
        reads_early_certificate,
    }))
}

pub(super) fn accept_key_alone<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    opening: Opening<'_>,
    known: &KnownKey<'_>,
) -> Next<C> {
    let KnownKey { ours, encapsulation, .. } = *known;
    ours.key_for(cx.context, encapsulation)?;
    if opening.parameters.group.slow_decapsulation {
        return accept(cx, opening, ours, StoredSecret::Encapsulated(encapsulation, ours), None);
    }
    accept(cx, opening, ours, StoredSecret::BesideKeyShare(encapsulation, ours), None)
}

pub(super) fn await_early_certificate<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    Opening { hello, parameters, .. }: Opening<'_>,
    known: &KnownKey<'_>,
) -> Next<C> {
    let secret = cx.decapsulate(known.encapsulation, known.ours, Side::Server)?;
    let suite = parameters.cipher_suite;
    let early_stage = EarlyStage::new(suite.hash, Some(&secret));
    cx.read_with(suite, &early_stage.early_handshake_secret(&suite.hash.hash(&[hello.raw])))?;
    Ok(Box::new(AwaitEarlyCertificate {
        hello: hello.raw.into(),
        parameters,
        ours: known.ours,
        secret: secret.into(),
    }))
}

struct AwaitEarlyCertificate {
    hello: Vec<u8>,
    parameters: Parameters,
    ours: Choice,
    secret: Box<Digest>,
}

/// A client whose early Certificate we trust. Anyone can replay that; its Finished is the proof.
struct EarlyClient<'a, P> {
    peer: P,
    certificate: &'a [u8],
    encapsulation: Encapsulation,
}

impl<C: ServerContext> State<C> for AwaitEarlyCertificate {
    fn takes_certificate(&self) -> bool {
        true
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { hello, parameters, ours, secret } = *self;
        let chain = match parse_certificate(message, cx.context.settings()) {
            Err(Error::TooLarge { .. }) => Vec::new(),
            chain => chain?,
        };
        cx.require_record_end()?;
        let opening = Opening {
            hello: ClientHello::parse(Message::new(&hello))?,
            parameters,
            prefix: &[],
            early_auth: true,
        };
        let client =
            trusted_client(cx, opening.server_name(), &chain).map(|(peer, encapsulation)| {
                EarlyClient { peer, certificate: message.raw, encapsulation }
            });
        if client.is_none() {
            // The full handshake asks again, and can tell the client what is wrong.
            return certificate::start(cx, opening);
        }
        accept(cx, opening, ours, StoredSecret::Known(&secret), client)
    }
}

fn trusted_client<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    server_name: Option<&str>,
    chain: &[&[u8]],
) -> Option<(C::Peer, Encapsulation)> {
    chain.first()?;
    let peer = cx.context.verify_client(server_name, chain).ok()?;
    let KeyAlgorithm::Kem(algorithm) = offered_algorithm(cx.context, &peer).ok()? else {
        return None;
    };
    let encapsulation = cx.encapsulate(algorithm, &peer, Side::Client).ok()?;
    Some((peer, encapsulation))
}

fn accept<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    opening: Opening<'_>,
    ours: Choice,
    secret: StoredSecret<'_>,
    client: Option<EarlyClient<'_, C::Peer>>,
) -> Next<C> {
    let tickets =
        Tickets::after_full_handshake(cx.context, &opening.hello, ours.credential(cx.context)?)?;
    let early_certificate = client.as_ref().map(|client| client.certificate);
    let Handshake { parameters, mut transcript, keys, .. } =
        opening.answer(cx, Accept::StoredKey { secret, early_certificate })?;
    let encapsulation = client.as_ref().map(|client| &client.encapsulation);
    if let Some(encapsulation) = encapsulation {
        cx.send(&mut transcript, &encapsulation.message)?;
    }
    let keys = keys.into_main(encapsulation.map(|encapsulation| &*encapsulation.secret));
    cx.send_finished(&mut transcript, &keys.finished_key(Side::Server))?;
    let hash = transcript.hash();
    cx.write_with(parameters.cipher_suite, &keys.server_traffic_secret(&hash))?;

    let negotiated = parameters.negotiated(Protocol::KemtlsPdk, ours.authentication(cx.context)?);
    cx.start_sending(negotiated.clone(), None);
    let (exporter, client) = (keys.exporter_secret(&hash), client.map(|client| client.peer));
    Ok(Box::new(AwaitClientFinished { negotiated, transcript, keys, exporter, tickets, client }))
}

struct AwaitClientFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    exporter: Secret,
    tickets: Tickets,
    client: Option<P>,
}

impl<C: ServerContext> State<C> for AwaitClientFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, exporter, tickets, client } = *self;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Client))?;
        cx.read_with(negotiated.cipher_suite, &keys.client_traffic_secret(&transcript.hash()))?;
        cx.establish(certificate::with_client(negotiated, client.as_ref()), client, exporter);
        tickets.issue(cx, keys, &transcript)
    }
}
