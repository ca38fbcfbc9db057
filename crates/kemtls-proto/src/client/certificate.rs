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
    Credential, Error, Misbehaviour,
    authentication::{Choice, choose, offered_algorithm},
    error::Failed,
    message::{CertificateRequest, EMPTY_CERTIFICATE, Message, kind, parse_certificate},
    state::{Cx, Handshake, Next, State},
    transcript::Transcript,
};

/// Our answer to a CertificateRequest.
#[derive(Clone, Copy)]
pub(super) enum Answer {
    NotAsked,
    Empty,
    With(Choice),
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
            Self::With(ours) => {
                cx.send(transcript, ours.credential(cx.context)?.certificate_message())?;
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
        let offered = CertificateRequest::parse(message)?;
        // We authenticate as the server does, which only its Certificate will tell.
        let answer = |kem: bool| {
            let of_kind = |ours: &C::Credential| (ours.key().is_kem() == kem).then_some(());
            choose(cx.context.credentials(), offered, of_kind).map_or(Answer::Empty, Answer::With)
        };
        (next.kem_answer, next.signed_answer) = (answer(true), answer(false));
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
                if message.expect(kind::CERTIFICATE)?.only_field(1)?.rest() != hash {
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
        handshake.transcript.add(message.raw);
        match offered_algorithm(cx.context, &server)? {
            KeyAlgorithm::Kem(algorithm) => {
                let certified = Certified { server, from_cache, answer: kem_answer };
                kem::start(cx, handshake, algorithm, certified)
            }
            KeyAlgorithm::Signature(algorithm) => {
                let certified = Certified { server, from_cache, answer: signed_answer };
                Ok(signed::start(handshake, algorithm, certified))
            }
        }
    }
}
