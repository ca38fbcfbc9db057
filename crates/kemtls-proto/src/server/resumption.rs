//! Tickets: sending them after a handshake, and resuming from one (RFC 8446, 4.6.1 and 4.2.11).

use alloc::boxed::Box;

use kemtls_traits::{Digest, KeyAlgorithm, Random, SecretBytes};

use super::{
    ClientAuth, ServerContext, ServerCredential,
    opening::{Accept, Opening},
    signed,
};
use crate::{
    Authentication, Credential, Error, Misbehaviour, Negotiated, Peer,
    codec::Reader,
    message::{self, ClientHello, MAX_TICKET_LIFETIME, Message, kind},
    schedule::{EarlyStage, MainStage, check_mac},
    state::{Cx, Next, Outcome, State},
    transcript::Transcript,
};

/// Two let a client open connections side by side without using one twice.
const TICKETS_SENT: u8 = 2;
/// Bounds the work that one hello can cause.
const TICKETS_TRIED: usize = 4;
const FORMAT: u8 = 1;

/// Whether tickets will follow this handshake.
#[derive(Clone, Copy)]
pub(super) enum Tickets {
    None,
    /// In seconds since 1970. A resumption inherits it, so authentication cannot be renewed
    /// without a key.
    ValidUntil(u64),
}

impl Tickets {
    pub(super) fn after_full_handshake<C: ServerContext>(
        context: &C,
        hello: &ClientHello<'_>,
        ours: &C::Credential,
    ) -> Result<Self, Error> {
        let settings = context.settings();
        if !(hello.allows_psk_dhe()? && settings.resumption) {
            return Ok(Self::None);
        }
        let lifetime = settings.session_lifetime.min(MAX_TICKET_LIFETIME);
        let now = context.now();
        let expiry = now.saturating_add(lifetime).min(*ours.validity().end()).as_secs();
        Ok(if expiry > now.as_secs() { Self::ValidUntil(expiry) } else { Self::None })
    }

    /// Makes them for a connection that has just been established, and gives its last state.
    pub(super) fn issue<C: ServerContext>(
        self,
        cx: &mut Cx<'_, C>,
        keys: MainStage,
        transcript: &Transcript,
    ) -> Next<C> {
        let (Self::ValidUntil(expiry), Some(Outcome { negotiated, peer, .. }), false) =
            (self, cx.session.progress.outcome(), cx.session.closed)
        else {
            return Ok(Box::new(Connected));
        };
        let lifetime =
            expiry.saturating_sub(cx.context.now().as_secs()).min(MAX_TICKET_LIFETIME.as_secs());
        let secret = keys.into_resumption(&transcript.hash());
        for nonce in 0..TICKETS_SENT {
            let session = encode_session(negotiated, expiry, &secret.psk(&[nonce]));
            let Some(ticket) = cx.context.seal_ticket(&session, peer.as_ref()) else { break };
            let mut age_add = [0; 4];
            cx.random.fill(&mut age_add)?;
            let message = message::encode(kind::NEW_SESSION_TICKET, 14 + ticket.len(), |w| {
                w.u32(lifetime as u32);
                w.bytes(&age_add);
                w.bytes_field(1, &[nonce]);
                w.bytes_field(2, &ticket);
                w.bytes_field(2, &[]);
            })?;
            cx.session.outbound.tickets.push(message);
        }
        Ok(Box::new(Connected))
    }
}

struct Connected;

impl<C: ServerContext> State<C> for Connected {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        cx.receive_key_update(message)?;
        Ok(self)
    }
}

/// An earlier session whose secret the client has shown that it knows.
pub(super) struct Session<P> {
    index: u16,
    psk: Digest,
    expiry: u64,
    server_auth: Authentication,
    client: Option<(P, Authentication)>,
}

pub(super) fn find<C: ServerContext>(
    context: &C,
    opening: &Opening<'_>,
) -> Result<Option<Session<C::Peer>>, Error> {
    let allowed = opening.hello.allows_psk_dhe()? && context.settings().resumption;
    let Some(offers) = opening.hello.psk_offers()?.filter(|_| allowed) else { return Ok(None) };
    for offer in offers.take(TICKETS_TRIED) {
        let Some((encoded, client)) = context.open_ticket(offer.ticket) else { continue };
        let Ok(Some(session)) = decode_session(context, opening, offer.index, &encoded, client)
        else {
            continue;
        };
        let hash = opening.parameters.cipher_suite.hash;
        let covered = hash.hash(&[opening.prefix, offer.truncated_hello]);
        let binder = EarlyStage::new(hash, Some(&session.psk)).binder(&covered);
        check_mac(&binder, offer.binder, Misbehaviour::WrongBinder)?;
        return Ok(Some(session));
    }
    Ok(None)
}

pub(super) fn resume<C: ServerContext>(
    cx: &mut Cx<'_, C>,
    opening: Opening<'_>,
    session: Session<C::Peer>,
) -> Next<C> {
    let Session { index, psk, expiry, server_auth, client } = session;
    let handshake = opening.answer(cx, Accept::Ticket { index }, Some(&psk))?;
    signed::resume(cx, handshake, server_auth, client, Tickets::ValidUntil(expiry))
}

fn encode_session(negotiated: &Negotiated, expiry: u64, psk: &[u8]) -> SecretBytes {
    let post_quantum = |auth| u8::from(negotiated.after_resumption(auth).post_quantum);
    SecretBytes::concat(&[
        &[
            FORMAT,
            post_quantum(negotiated.server_auth),
            negotiated.client_auth.map_or(0, post_quantum),
        ],
        &negotiated.cipher_suite.code.to_be_bytes(),
        &scheme(negotiated.server_auth.algorithm).to_be_bytes(),
        &expiry.to_be_bytes(),
        &[psk.len() as u8],
        psk,
        negotiated.server_name.as_deref().unwrap_or_default().as_bytes(),
    ])
}

/// `None` for a session that may not be resumed here and now.
fn decode_session<C: ServerContext>(
    context: &C,
    opening: &Opening<'_>,
    index: u16,
    encoded: &[u8],
    client: Option<C::Peer>,
) -> Result<Option<Session<C::Peer>>, Error> {
    let mut reader = Reader::new(encoded, "ticket");
    let &[format, server_is_post_quantum, client_is_post_quantum] = reader.array()?;
    let (suite_code, server_scheme) = (reader.u16()?, reader.u16()?);
    let expiry = u64::from_be_bytes(*reader.array()?);
    let psk = Digest::try_from(reader.field(1)?.rest())?;
    let server_name = reader.rest();

    let hash = opening.parameters.cipher_suite.hash.name();
    let mut suites = context.settings().algorithms.cipher_suites.iter();
    let fits_policy = match context.client_auth(opening.server_name()) {
        ClientAuth::None => client.is_none(),
        ClientAuth::Optional => true,
        ClientAuth::Required => client.is_some(),
    };
    let usable = format == FORMAT
        && context.now().as_secs() < expiry
        && server_name == opening.server_name().unwrap_or_default().as_bytes()
        && suites.any(|suite| suite.code == suite_code && suite.hash.name() == hash)
        && fits_policy;
    let mut algorithms = context.credentials().iter().map(|ours| ours.key().algorithm());
    let algorithm = algorithms.find(|algorithm| scheme(*algorithm) == server_scheme);

    let session = algorithm.filter(|_| usable).map(|algorithm| Session {
        index,
        psk,
        expiry,
        server_auth: Authentication::new(algorithm, server_is_post_quantum == 1),
        client: client.map(|peer| {
            let algorithm = peer.authentication().algorithm;
            (peer, Authentication::new(algorithm, client_is_post_quantum == 1))
        }),
    });
    Ok(session.filter(|session| {
        context.resumes(session.server_auth, session.client.as_ref().map(|(_, auth)| *auth))
    }))
}

fn scheme(algorithm: KeyAlgorithm) -> u16 {
    match algorithm {
        KeyAlgorithm::Kem(row) => row.scheme,
        KeyAlgorithm::Signature(row) => row.schemes.first().map_or(0, |scheme| scheme.code),
    }
}
