//! The steps of authentication that both sides share: choosing a credential, using the peer's key,
//! and Finished. Our own key is used in [`private_key`](crate::private_key).

use alloc::vec::Vec;
use core::any::Any;

use kemtls_traits::{Digest, KemAlgorithm, KeyAlgorithm, SignatureAlgorithm, SignatureScheme};

use crate::{
    Authentication, Context, Credential, Error, Misbehaviour, Peer, hpke,
    message::{self, Message, OfferedSchemes, kind},
    schedule::{FinishedKey, Side},
    state::Cx,
    transcript::Transcript,
};

/// One of our credentials, and how it would be used.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub(crate) index: usize,
    /// `None` for a KEM key.
    pub(crate) signature: Option<&'static SignatureScheme>,
}

impl Choice {
    pub(crate) fn kem(index: usize) -> Self {
        Self { index, signature: None }
    }

    pub(crate) fn credential<C: Context>(self, context: &C) -> Result<&C::Credential, Error> {
        context.credentials().get(self.index).ok_or(CHANGED)
    }

    pub(crate) fn authentication<C: Context>(self, context: &C) -> Result<Authentication, Error> {
        let credential = self.credential(context)?;
        Ok(Authentication::new(credential.key().algorithm(), credential.is_post_quantum()))
    }
}

pub(crate) const CHANGED: Error = Error::Misuse("the credentials changed during a handshake");

/// The best credential that the peer can use. `fitness` rules one out, or gives its first rank.
/// Ties go to a chain that the peer can check, then to a post-quantum key, then to a KEM, and then
/// to a post-quantum chain.
pub(crate) fn choose<T: Credential, Fitness: Ord + Copy>(
    credentials: &[T],
    offered: OfferedSchemes<'_>,
    fitness: impl Fn(&T) -> Option<Fitness>,
) -> Option<Choice> {
    let usable = credentials.iter().enumerate().filter_map(|(index, credential)| {
        let fitness = fitness(credential)?;
        let key = credential.key().algorithm();
        // AuthKEM, section 4.1: KEMs are offered among the signature algorithms.
        let signature = match key {
            KeyAlgorithm::Kem(algorithm) if offered.keys.contains(algorithm.scheme) => None,
            KeyAlgorithm::Kem(_) => return None,
            KeyAlgorithm::Signature(algorithm) => {
                Some(handshake_schemes(algorithm).find(|s| offered.keys.contains(s.code))?)
            }
        };
        let rank = [
            credential.chain_schemes().iter().all(|code| offered.certificates.contains(*code)),
            key.info().is_post_quantum(),
            signature.is_none(),
            credential.is_post_quantum(),
        ];
        Some((core::cmp::Reverse((fitness, rank)), Choice { index, signature }))
    });
    usable.min_by_key(|(rank, _)| *rank).map(|(_, choice)| choice)
}

/// The strongest KEM credential, for an early Certificate, which no request guides.
pub(crate) fn choose_kem<T: Credential>(credentials: &[T]) -> Option<Choice> {
    let kems =
        credentials.iter().enumerate().filter_map(|(index, ours)| match ours.key().algorithm() {
            KeyAlgorithm::Kem(row) => {
                Some((!ours.is_post_quantum(), !row.info.is_post_quantum(), index))
            }
            KeyAlgorithm::Signature(_) => None,
        });
    kems.min().map(|(.., index)| Choice::kem(index))
}

/// Refuses a peer whose key is of an algorithm that we did not offer (AuthKEM, section 4.2).
pub(crate) fn offered_algorithm<C: Context>(
    context: &C,
    peer: &C::Peer,
) -> Result<KeyAlgorithm, Error> {
    let algorithm = peer.authentication().algorithm;
    if context.settings().accepts(algorithm) {
        Ok(algorithm)
    } else {
        Err(Error::KeyNotOffered(algorithm))
    }
}

/// A KEMEncapsulation message, and the secret that it shares with its recipient.
pub(crate) struct Encapsulation {
    pub(crate) message: Vec<u8>,
    pub(crate) secret: Digest,
}

impl<C: Context> Cx<'_, C> {
    /// Makes a KEMEncapsulation for the peer's certified key (AuthKEM, sections 4.2 and 4.3.2). The
    /// KEM may do `pending` meanwhile.
    pub(crate) fn encapsulate(
        &mut self,
        algorithm: &KemAlgorithm,
        public_key: &[u8],
        recipient: Side,
        pending: &mut dyn Any,
    ) -> Result<Encapsulation, Error> {
        let len = algorithm.kem.sizes().ciphertext;
        let (message, kem_secret) = message::encode_with(kind::KEM_ENCAPSULATION, 3 + len, |w| {
            w.bytes_field(1, &[]);
            w.field(2, |w| {
                algorithm.kem.encapsulate_beside(public_key, self.random, w.space(len), pending)
            })
            .map_err(|error| Error::blaming_peer(error, Misbehaviour::InvalidCertifiedKey))
        })?;
        Ok(Encapsulation { message, secret: self.hpke_secret(algorithm, &kem_secret, recipient) })
    }

    pub(crate) fn hpke_secret(
        &self,
        algorithm: &KemAlgorithm,
        kem_secret: &[u8],
        owner: Side,
    ) -> Digest {
        hpke::authentication_secret(
            self.context.settings().algorithms.sha256,
            algorithm,
            kem_secret,
            owner,
        )
    }

    pub(crate) fn send_finished(
        &mut self,
        transcript: &mut Transcript,
        key: &FinishedKey,
    ) -> Result<(), Error> {
        let verify_data = key.verify_data(&transcript.hash());
        let message =
            message::encode(kind::FINISHED, verify_data.len(), |w| w.bytes(&verify_data))?;
        self.send(transcript, &message)
    }

    pub(crate) fn receive_finished(
        &self,
        transcript: &mut Transcript,
        message: Message<'_>,
        key: &FinishedKey,
    ) -> Result<(), Error> {
        key.verify(&transcript.hash(), message.expect(kind::FINISHED)?.rest())?;
        transcript.add(message.raw);
        self.require_record_end()
    }
}

/// Adds a KEMEncapsulation to the transcript, and gives its ciphertext.
pub(crate) fn receive_encapsulation<'a>(
    transcript: &mut Transcript,
    message: Message<'a>,
) -> Result<&'a [u8], Error> {
    parse_encapsulation(message).inspect(|_| transcript.add(message.raw))
}

/// The ciphertext of a KEMEncapsulation (AuthKEM, section 4.2).
pub(crate) fn parse_encapsulation(message: Message<'_>) -> Result<&[u8], Error> {
    let mut body = message.expect(kind::KEM_ENCAPSULATION)?;
    let context = body.field(1)?;
    let ciphertext = body.field(2)?.rest();
    body.end()?;
    // It repeats our Certificate's context, which is empty during a handshake.
    if !context.is_empty() {
        return Err(Misbehaviour::EncapsulationWithContext.into());
    }
    Ok(ciphertext)
}

/// RFC 8446, section 4.4.3.
pub(crate) fn receive_certificate_verify(
    transcript: &mut Transcript,
    message: Message<'_>,
    algorithm: &'static SignatureAlgorithm,
    peer: &impl Peer,
    signer: Side,
) -> Result<(), Error> {
    let mut body = message.expect(kind::CERTIFICATE_VERIFY)?;
    let code = body.u16()?;
    let signature = body.field(2)?.rest();
    body.end()?;
    let scheme = handshake_schemes(algorithm).find(|scheme| scheme.code == code);
    let scheme = scheme.ok_or(Misbehaviour::WrongSignatureScheme)?;
    scheme
        .verifier
        .verify(peer.public_key(), &signed_content(transcript, signer), signature)
        .map_err(|_| Misbehaviour::WrongSignature)?;
    transcript.add(message.raw);
    Ok(())
}

fn handshake_schemes(
    algorithm: &'static SignatureAlgorithm,
) -> impl Iterator<Item = &'static SignatureScheme> {
    algorithm.schemes.iter().filter(|scheme| scheme.signs_handshakes)
}

/// RFC 8446, section 4.4.3.
pub(crate) fn signed_content(transcript: &Transcript, signer: Side) -> Vec<u8> {
    let context: &[u8] = match signer {
        Side::Client => b"TLS 1.3, client CertificateVerify\0",
        Side::Server => b"TLS 1.3, server CertificateVerify\0",
    };
    [&[b' '; 64], context, &transcript.hash()].concat()
}
