//! The certificate messages of the full handshakes: ours, whose key decides between KEMTLS and
//! signed TLS, and the client's.

use alloc::borrow::Cow;

use super::{
    ClientAuth, ServerContext, ServerCredential, kem,
    opening::{Accept, Opening},
    resumption::Tickets,
    signed,
};
use crate::{
    Error, Mismatch, Negotiated, Peer,
    authentication::{Choice, choose, offered_algorithm},
    error::Failed,
    message::{
        CertificateRequest, KnownIssuers, Message, OfferedSchemes, Omitted, extension,
        hash_certificate, parse_certificate,
    },
    state::{Cx, Next},
    transcript::Transcript,
};

/// The best of our certificates that this client can use.
fn select<C: ServerContext>(context: &C, opening: &Opening<'_>) -> Result<Option<Choice>, Error> {
    let offered = OfferedSchemes::read(opening.hello.extensions)?;
    // A name that no certificate has gets the best of all, and the client decides.
    let name_is_known =
        context.credentials().iter().any(|ours| !ours.is_retired() && opening.wants(ours));
    let now = context.now();
    Ok(choose(context.credentials(), offered, |ours| {
        let fits_address = opening.server_name().is_none() && ours.has_address();
        (!ours.is_retired() && (!name_is_known || opening.wants(ours)))
            .then(|| (ours.validity().contains(&now), fits_address))
    }))
}

pub(super) fn start<C: ServerContext>(cx: &mut Cx<'_, C>, mut opening: Opening<'_>) -> Next<C> {
    let (context, settings) = (cx.context, cx.context.settings());
    let Some(ours) = select(context, &opening)? else {
        let hello =
            super::ClientHello { parsed: &opening.hello, server_name: opening.server_name() };
        context.note_mismatch(&hello, Mismatch::Certificate);
        return Err(Error::Incompatible(Mismatch::Certificate).into());
    };
    let credential = ours.credential(context)?;
    let omitted = KnownIssuers::read(opening.hello.extensions)?.omitted(credential, settings);
    let certificate = omitted.message(credential)?;
    // Cached information speaks of the message that this client would be sent.
    let mut hash = *credential.certificate_hash();
    if omitted.is_any() && opening.hello.extensions.has(extension::CACHED_INFO) {
        let digest = settings.algorithms.sha256.hash(&[&certificate]);
        hash = *digest.first_chunk().ok_or(Error::Misuse("SHA-256 must give 32 bytes"))?;
    }
    let cached = opening.hello.has_cached(&hash)?;
    opening.parameters.issuers_omitted = omitted.is_any() && !cached;
    let client_auth = context.client_auth(opening.server_name());
    if client_auth != ClientAuth::None && ours.signature.is_none() {
        opening.offer_to_keep(settings);
    }
    let tickets = Tickets::after_full_handshake(context, &opening.hello, credential)?;

    let accept = if cached { Accept::CachedCertificate } else { Accept::Nothing };
    let mut handshake = opening.answer(cx, accept, None)?;
    let transcript = &mut handshake.transcript;
    if client_auth != ClientAuth::None {
        // Both sides authenticate in the same way.
        let names = context.certificate_authorities();
        let request = match ours.signature {
            None => CertificateRequest::encode(settings.kem_schemes(), names, context),
            Some(_) => CertificateRequest::encode(settings.signature_schemes(), names, context),
        };
        cx.send(transcript, &request?)?;
    }
    let short = hash_certificate(&hash);
    let message = if cached { &short[..] } else { &certificate };
    cx.session.outbound.handshake(message, cx.out)?;

    let cached = cached.then_some(hash);
    let presented = Presented { ours, omitted, cached, client_auth, tickets };
    if ours.signature.is_none() {
        return kem::start(cx, handshake, presented);
    }
    transcript.add(message);
    signed::start(cx, handshake, presented)
}

/// What was decided when we sent our Certificate.
#[derive(Clone, Copy)]
pub(super) struct Presented {
    pub(super) ours: Choice,
    omitted: Omitted,
    /// The hash that stood for the message, if the client has that.
    pub(super) cached: Option<[u8; 32]>,
    pub(super) client_auth: ClientAuth,
    pub(super) tickets: Tickets,
}

impl Presented {
    /// The Certificate message that we sent. It is made again, so that no handshake holds a copy.
    pub(super) fn message<'a, C: ServerContext>(
        &self,
        context: &'a C,
    ) -> Result<Cow<'a, [u8]>, Error> {
        match &self.cached {
            Some(hash) => Ok(hash_certificate(hash).to_vec().into()),
            None => self.omitted.message(self.ours.credential(context)?),
        }
    }
}

/// Takes the answer to our CertificateRequest. `None` is a client that may stay anonymous.
pub(super) fn receive<C: ServerContext>(
    context: &C,
    negotiated: &mut Negotiated,
    transcript: &mut Transcript,
    message: Message<'_>,
) -> Result<Option<C::Peer>, Failed<C::Error>> {
    let server_name = negotiated.server_name.as_deref();
    let chain = parse_certificate(message, context.settings())?;
    transcript.add(message.raw);
    if chain.is_empty() {
        return match context.client_auth(server_name) {
            ClientAuth::Required => Err(Error::CertificateRequired.into()),
            ClientAuth::None | ClientAuth::Optional => Ok(None),
        };
    }
    let client = context.verify_client(server_name, &chain).map_err(Failed)?;
    offered_algorithm(context, &client)?;
    negotiated.issuers_omitted |= client.issuers_omitted();
    Ok(Some(client))
}

/// The client counts as authenticated only now that its Finished is verified.
pub(super) fn with_client(negotiated: Negotiated, client: Option<&impl Peer>) -> Negotiated {
    Negotiated { client_auth: client.map(Peer::authentication), ..negotiated }
}
