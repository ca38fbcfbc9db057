//! From EncryptedExtensions to the server's Certificate, whose key decides between KEMTLS and
//! signed TLS.

use alloc::boxed::Box;

use kemtls_traits::KeyAlgorithm;

use super::{
    ClientContext,
    encrypted_extensions::{self, CachedInfo},
    kem, signed,
};
use crate::{
    Credential, Error, Misbehaviour, Peer,
    authentication::{Choice, choose, offered_algorithm},
    error::Failed,
    message::{CertificateRequest, EMPTY_CERTIFICATE, Message, Omitted, kind, parse_certificate},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

/// Our answer to a CertificateRequest.
#[derive(Clone, Copy)]
pub(super) enum Answer {
    NotAsked,
    Empty,
    With(Choice, Omitted),
}

impl Answer {
    /// Sends our Certificate, if one was asked for, and gives the credential that it holds.
    pub(super) fn send<C: ClientContext>(
        self,
        cx: &mut Cx<'_, C>,
        transcript: &mut Transcript,
    ) -> Result<Option<Choice>, Error> {
        match self {
            Self::NotAsked => Ok(None),
            Self::Empty => cx.send(transcript, EMPTY_CERTIFICATE).map(|()| None),
            Self::With(ours, omitted) => {
                cx.send(transcript, &omitted.message(ours.credential(cx.context)?)?)?;
                Ok(Some(ours))
            }
        }
    }
}

/// A server that has shown a trusted chain.
pub(super) struct Certified<P> {
    pub(super) server: P,
    pub(super) from_cache: bool,
    pub(super) answer: Answer,
}

pub(super) fn start<C: ClientContext>(
    handshake: Handshake,
    cached: Option<(C::Peer, [u8; 32])>,
) -> Box<dyn State<C>> {
    Box::new(AwaitEncryptedExtensions { handshake, cached })
}

struct AwaitEncryptedExtensions<P> {
    handshake: Handshake,
    cached: Option<(P, [u8; 32])>,
}

impl<C: ClientContext> State<C> for AwaitEncryptedExtensions<C::Peer> {
    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut handshake, cached } = *self;
        let offered = if cached.is_some() { CachedInfo::Offered } else { CachedInfo::NotOffered };
        let accepted = encrypted_extensions::receive(cx, &mut handshake, message, offered)?;
        Ok(Box::new(AwaitRequestOrCertificate(AwaitCertificate {
            handshake,
            cached: cached.filter(|_| accepted),
            kem_answer: Answer::NotAsked,
            signed_answer: Answer::NotAsked,
        })))
    }
}

struct AwaitRequestOrCertificate<P>(AwaitCertificate<P>);

impl<C: ClientContext> State<C> for AwaitRequestOrCertificate<C::Peer> {
    fn takes_certificate(&self) -> bool {
        true
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let mut next = Box::new(self.0);
        if message.kind != kind::CERTIFICATE_REQUEST {
            return next.receive(cx, message);
        }
        let request = CertificateRequest::parse(message)?;
        let authorities = request.authorities()?;
        // We authenticate as the server does, which only its Certificate will tell.
        let answer = |kem: bool| {
            // RFC 8446, section 4.4.2.3: a chain should come from one of the CAs that are named.
            let fitness = |ours: &C::Credential| {
                let is_named = || authorities.clone().any(|name| ours.is_under(name));
                (ours.key().is_kem() == kem).then(is_named)
            };
            let Some(ours) = choose(cx.context.credentials(), request.schemes, fitness) else {
                return Ok::<_, Error>(Answer::Empty);
            };
            let (credential, settings) = (ours.credential(cx.context)?, cx.context.settings());
            Ok(Answer::With(ours, request.known_issuers.omitted(credential, settings)))
        };
        (next.kem_answer, next.signed_answer) = (answer(true)?, answer(false)?);
        cx.context.note_certificate_request();
        next.handshake.transcript.add(message.raw);
        Ok(next)
    }
}

struct AwaitCertificate<P> {
    handshake: Handshake,
    /// The server that will be meant, and the hash that will stand for its chain.
    cached: Option<(P, [u8; 32])>,
    kem_answer: Answer,
    signed_answer: Answer,
}

impl<C: ClientContext> State<C> for AwaitCertificate<C::Peer> {
    fn takes_certificate(&self) -> bool {
        true
    }

    fn receive(self: Box<Self>, cx: &mut Cx<'_, C>, message: Message<'_>) -> Next<C> {
        let Self { mut handshake, cached, kem_answer, signed_answer } = *self;
        let from_cache = cached.is_some();
        let server = match cached {
            Some((server, hash)) => {
                let sent = message.expect(kind::CERTIFICATE)?.only_field(1)?.rest();
                if sent != hash && cx.context.shortened_certificate().is_none_or(|it| sent != it) {
                    return Err(Misbehaviour::WrongCachedHash.into());
                }
                server
            }
            None => {
                let chain = parse_certificate(message, cx.context.settings())?;
                if chain.is_empty() {
                    return Err(Error::Malformed("Certificate, with no certificate in it").into());
                }
                cx.context.verify_server(&chain).map_err(Failed)?
            }
        };
        let algorithm = offered_algorithm(cx.context, &server)?;
        let answer =
            if matches!(algorithm, KeyAlgorithm::Kem(_)) { kem_answer } else { signed_answer };
        handshake.parameters.issuers_omitted = !from_cache && server.issuers_omitted()
            || matches!(answer, Answer::With(_, omitted) if omitted.is_any());
        let certified = Certified { server, from_cache, answer };
        match algorithm {
            KeyAlgorithm::Kem(algorithm) => {
                kem::start(cx, handshake, message, algorithm, certified)
            }
            KeyAlgorithm::Signature(algorithm) => {
                handshake.transcript.add(message.raw);
                Ok(signed::start(handshake, algorithm, certified))
            }
        }
    }
}
