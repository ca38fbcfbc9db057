//! The pre-distributed key handshake (AuthKEM-PSK, section 3).
//!
//! The ClientHello holds an encapsulation to a key of ours, and the client's Certificate may follow
//! it at once. We send no Certificate, and our Finished ends our first flight.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{Cost, Digest, KemAlgorithm, KeyAlgorithm};

use super::{
    ClientAuth, KeptClient, ServerContext, ServerCredential, certificate,
    opening::{Accept, HelloSent, Opening},
    resumption::Tickets,
};
use crate::{
    Credential, Error, Misbehaviour, Negotiated, Peer, Protocol, Work,
    authentication::{Choice, Encapsulation, offered_algorithm},
    error::Failed,
    message::{ClientHello, KeptOffer, Message, extension, kind, parse_certificate},
    negotiated::{Naming, Parameters},
    pause::chain_work,
    private_key::{AfterKey, KeyUse},
    schedule::{EarlyStage, MainStage, Secret, Side},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

/// A stored key that is ours, and that our client policy may let us accept.
pub(super) struct KnownKey<'a> {
    ours: Choice,
    encapsulation: &'a [u8],
    pub(super) reads_early_certificate: bool,
    /// The algorithm of the client's key, if its early Certificate is the short form.
    named: Option<&'static KemAlgorithm>,
}

/// Looks up the key that `stored_auth_key` names (AuthKEM-PSK, section 4.2.1). `None` declines it.
pub(super) fn find<'a, C: ServerContext>(
    context: &C,
    opening: &Opening<'a>,
) -> Result<Option<KnownKey<'a>>, Error> {
    let Some(offer) = opening.hello.stored_key()? else { return Ok(None) };
    // No certificate enters this transcript, so only the name asked binds the key to a service.
    let index = context.credentials().iter().position(|ours| {
        ours.fingerprint() == offer.fingerprint && ours.key().is_kem() && opening.wants(ours)
    });
    let policy = context.client_auth(opening.server_name());
    let settings = context.settings();
    let (named, is_readable) = match opening.hello.kept_certificate()? {
        KeptOffer::Absent | KeptOffer::Asks => (None, true),
        // A scheme is declined for every client alike, so that tells nothing about what we keep.
        KeptOffer::Names(scheme) => {
            let row = settings.algorithms.kems.iter().copied().find(|row| row.scheme == scheme);
            let row = row.filter(|_| settings.kept_certificate);
            (row, row.is_some())
        }
    };
    let reads_early_certificate = policy != ClientAuth::None
        && is_readable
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
        named,
    }))
}

/// Answers a client that shows no certificate.
pub(super) fn accept_key_alone<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    opening: Opening<'_>,
    known: &KnownKey<'_>,
) -> Next<C> {
    let KnownKey { ours, encapsulation, .. } = *known;
    let overlaps = opening.parameters.group.slow_decapsulation;
    let key = KeyUse::new(ours, Side::Server).overlapping(overlaps);
    key.check_length(cx.context, encapsulation)?;
    let tickets = tickets(cx.context, &opening, ours)?;
    let accept = Accept::StoredKey { early_certificate: None };
    if key.pauses(cx, encapsulation)? {
        // There is no traffic key yet, so should the decapsulation fail, its alert is unprotected.
        let sent = opening.reply(cx, accept, None)?.send(cx)?;
        return key.decapsulate(cx, encapsulation, Accepted { sent, ours, tickets, client: None });
    }

    // The decapsulation and the key exchange may each hold an X25519 multiplication, and two at
    // once can cost little more than one.
    let mut begun = key.decapsulation_key(cx.context)?.begin_decapsulation(encapsulation);
    let reply = opening.reply(cx, accept, begun.as_deref_mut())?;
    let secret =
        key.decapsulate_here(cx, encapsulation, begun.as_deref_mut().unwrap_or(&mut ()))?;
    Accepted { sent: reply.send(cx)?, ours, tickets, client: None }.proceed(cx, &secret)
}

/// Decapsulates, since the client's Certificate is encrypted under the result.
pub(super) fn await_early_certificate<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    Opening { hello, parameters, .. }: Opening<'_>,
    known: &KnownKey<'_>,
) -> Next<C> {
    let early =
        EarlyOpening { hello: hello.raw.into(), parameters, ours: known.ours, named: known.named };
    KeyUse::new(known.ours, Side::Server).decapsulate(cx, known.encapsulation, early)
}

/// A ClientHello whose answer waits for the early Certificate.
struct EarlyOpening {
    hello: Vec<u8>,
    parameters: Parameters,
    ours: Choice,
    named: Option<&'static KemAlgorithm>,
}

impl<C: ServerContext> AfterKey<C> for EarlyOpening {
    /// AuthKEM-PSK, section 4.4.1: SSs gives the early secret, and that the Certificate's key.
    fn proceed(self, cx: &mut Cx<'_, C>, secret: &[u8]) -> Next<C> {
        let suite = self.parameters.cipher_suite;
        let early_stage = EarlyStage::new(suite.hash, Some(secret));
        cx.read_with(suite, &early_stage.early_handshake_secret(&suite.hash.hash(&[&self.hello])))?;
        Ok(Box::new(AwaitEarlyCertificate {
            early: self,
            secret: Digest::try_from(secret)?.into(),
        }))
    }
}

struct AwaitEarlyCertificate {
    early: EarlyOpening,
    secret: Box<Digest>,
}

/// A client whose early Certificate we trust. Anybody can replay that (AuthKEM-PSK, section 3.2),
/// so the client counts as authenticated only after its Finished.
struct EarlyClient<P> {
    claim: Claim<P>,
    encapsulation: Encapsulation,
}

/// Whom the client's Finished would authenticate.
enum Claim<P> {
    Anonymous,
    Client(P),
    /// It named a certificate that we lack or refuse, so no Finished will do.
    Decoy,
}

impl<C: ServerContext> State<C> for AwaitEarlyCertificate {
    fn takes_certificate(&self) -> bool {
        true
    }

    /// This message is followed by the key exchange too.
    fn work(&self, _: &C, message: Message<'_>) -> Option<Work<'static>> {
        let group = self.early.parameters.group;
        if group.info.cost == Cost::Slow {
            Some(Work::KeyExchange(group))
        } else if let Some(row) = self.early.named {
            // The cost follows the size of the key, whether that is a client's or a decoy.
            Some(Work::Chain { bytes: row.kem.sizes().public_key, certificates: 0 })
        } else {
            chain_work(message)
        }
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { early: EarlyOpening { hello, parameters, ours, named }, secret } = *self;
        let mut opening = Opening {
            hello: ClientHello::parse(Message::new(&hello))?,
            parameters,
            prefix: &[],
            early_auth: true,
        };
        let client = match named {
            Some(algorithm) => Some(named_client(cx, algorithm, message)?),
            None => {
                let chain = match parse_certificate(message, cx.context.settings()) {
                    Err(Error::TooLarge { .. }) => Vec::new(),
                    chain => chain?,
                };
                cx.require_record_end()?;
                trusted_client(cx, opening.server_name(), &chain)
            }
        };
        let Some(client) = client else {
            // The full handshake asks again, and can tell the client what is wrong.
            return certificate::start(cx, opening);
        };
        opening.parameters.naming = Naming::new(named.is_some(), true);
        opening.offer_to_keep(cx.context.settings());
        let tickets = tickets(cx.context, &opening, ours)?;
        let accept = Accept::StoredKey { early_certificate: Some(message.raw) };
        let sent = opening.reply(cx, accept, None)?.send(cx)?;
        Accepted { sent, ours, tickets, client: Some(client) }.proceed(cx, &secret)
    }
}

fn trusted_client<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    server_name: Option<&str>,
    chain: &[&[u8]],
) -> Option<EarlyClient<C::Peer>> {
    chain.first()?;
    let peer = cx.context.verify_client(server_name, chain).ok()?;
    let KeyAlgorithm::Kem(algorithm) = offered_algorithm(cx.context, &peer).ok()? else {
        return None;
    };
    let encapsulation = cx.encapsulate(algorithm, peer.public_key(), Side::Client, &mut ()).ok()?;
    Some(EarlyClient { claim: Claim::Client(peer), encapsulation })
}

/// Takes the short form. Whoever has a client's certificate can send that, and must not learn
/// whether it is kept, so a decoy gets the same steps from here on as a client.
fn named_client<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    algorithm: &'static KemAlgorithm,
    message: Message<'_>,
) -> Result<EarlyClient<C::Peer>, Failed<C::Error>> {
    let body = message.expect(kind::CERTIFICATE)?;
    let leaf_hash = body.only_field(1)?.rest().try_into().map_err(|_| body.malformed())?;
    cx.require_record_end()?;
    let found = cx.context.kept_client(algorithm, leaf_hash).map_err(Failed)?;
    let public_key = match &found {
        KeptClient::Trusted(peer) => peer.public_key(),
        KeptClient::Decoy(public_key) => public_key,
    };
    let encapsulation = cx.encapsulate(algorithm, public_key, Side::Client, &mut ())?;
    let claim = match found {
        KeptClient::Trusted(peer) => Claim::Client(peer),
        KeptClient::Decoy(_) => Claim::Decoy,
    };
    Ok(EarlyClient { claim, encapsulation })
}

fn tickets<C: ServerContext>(
    context: &C,
    opening: &Opening<'_>,
    ours: Choice,
) -> Result<Tickets, Error> {
    Tickets::after_full_handshake(context, &opening.hello, ours.credential(context)?)
}

/// Our ServerHello has acknowledged the stored key.
struct Accepted<P> {
    sent: HelloSent,
    ours: Choice,
    tickets: Tickets,
    client: Option<EarlyClient<P>>,
}

impl<C: ServerContext> AfterKey<C> for Accepted<C::Peer> {
    /// AuthKEM-PSK, section 4.4.1: SSs enters the early secret, which alone authenticates us, and
    /// SSc, if there is one, enters the main secret.
    fn proceed(self, cx: &mut Cx<'_, C>, secret: &[u8]) -> Next<C> {
        let Self { sent, ours, tickets, client } = self;
        let Handshake { parameters, mut transcript, keys, .. } = sent.finish(cx, Some(secret))?;
        let encapsulation = client.as_ref().map(|client| &client.encapsulation);
        if let Some(encapsulation) = encapsulation {
            cx.send(&mut transcript, &encapsulation.message)?;
        }
        let keys = keys.into_main(encapsulation.map(|encapsulation| &*encapsulation.secret));
        cx.send_finished(&mut transcript, &keys.finished_key(Side::Server))?;
        let hash = transcript.hash();
        cx.write_with(parameters.cipher_suite, &keys.server_traffic_secret(&hash))?;

        let keeps = parameters.keeps_certificate && parameters.naming != Naming::Accepted;
        let negotiated =
            parameters.negotiated(Protocol::KemtlsPdk, ours.authentication(cx.context)?);
        cx.start_sending(negotiated.clone(), None);
        let exporter = keys.exporter_secret(&hash);
        let claim = client.map_or(Claim::Anonymous, |client| client.claim);
        Ok(Box::new(AwaitClientFinished {
            negotiated,
            transcript,
            keys,
            exporter,
            tickets,
            claim,
            keeps,
        }))
    }
}

/// The client's Finished authenticates it explicitly (AuthKEM-PSK, section 4.4.3).
struct AwaitClientFinished<P> {
    negotiated: Negotiated,
    transcript: Transcript,
    keys: MainStage,
    exporter: Secret,
    tickets: Tickets,
    claim: Claim<P>,
    /// We have promised to keep a certificate that came whole.
    keeps: bool,
}

impl<C: ServerContext> State<C> for AwaitClientFinished<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { negotiated, mut transcript, keys, exporter, tickets, claim, keeps } = *self;
        cx.receive_finished(&mut transcript, message, &keys.finished_key(Side::Client))?;
        let client = match claim {
            Claim::Anonymous => None,
            Claim::Client(client) => Some(client),
            Claim::Decoy => return Err(Misbehaviour::WrongFinished.into()),
        };
        client.as_ref().filter(|_| keeps).inspect(|client| cx.context.keep_client(client));
        cx.read_with(negotiated.cipher_suite, &keys.client_traffic_secret(&transcript.hash()))?;
        cx.establish(certificate::with_client(negotiated, client.as_ref()), client, exporter);
        tickets.issue(cx, keys, &transcript)
    }
}
