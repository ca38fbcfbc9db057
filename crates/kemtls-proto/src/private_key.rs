//! The two uses of our own private key, signing and decapsulating. Either runs at once or after a
//! [pause](crate::pause), and then hands its result to the rest of the state that asked for it.

use alloc::{boxed::Box, vec::Vec};
use core::any::Any;

use kemtls_traits::{DecapsulationKey, Digest, KemAlgorithm, KeyAlgorithm, KeyRef};

use crate::{
    Context, Credential, CredentialKey, Error, KeyOperation, Misbehaviour, Work,
    authentication::{CHANGED, Choice, signed_content},
    message::{self, kind},
    pause::Paused,
    schedule::Side,
    state::{Cx, Next, State},
    transcript::Transcript,
};

const EXTERNAL: Error = Error::Misuse("only the program can use an external key");

/// The rest of a state's step, which needs the result of our key.
pub(crate) trait AfterKey<C: Context>: Send + Sync + 'static {
    /// `result` is our CertificateVerify message, or the secret that was encapsulated to us.
    fn proceed(self, cx: &mut Cx<'_, C>, result: &[u8]) -> Next<C>;
}

/// Which of our keys is to be used, and for which side.
#[derive(Clone, Copy)]
pub(crate) struct KeyUse {
    ours: Choice,
    we: Side,
    overlaps: bool,
}

impl KeyUse {
    pub(crate) fn new(ours: Choice, we: Side) -> Self {
        Self { ours, we, overlaps: false }
    }

    /// Sets [`KeyOperation::overlaps`].
    pub(crate) fn overlapping(self, overlaps: bool) -> Self {
        Self { overlaps, ..self }
    }

    /// What our CertificateVerify signs (RFC 8446, section 4.4.3).
    pub(crate) fn content(self, transcript: &Transcript) -> Vec<u8> {
        signed_content(transcript, self.we)
    }

    /// Signs [`content`](Self::content).
    pub(crate) fn sign<C: Context>(
        self,
        cx: &mut Cx<'_, C>,
        content: Vec<u8>,
        next: impl AfterKey<C>,
    ) -> Next<C> {
        if C::PAUSES && self.pauses(cx, &content)? {
            return self.pause(cx, content, next);
        }
        let message = self.sign_here(cx, &content)?;
        next.proceed(cx, &message)
    }

    pub(crate) fn decapsulate<C: Context>(
        self,
        cx: &mut Cx<'_, C>,
        ciphertext: &[u8],
        next: impl AfterKey<C>,
    ) -> Next<C> {
        self.check_length(cx.context, ciphertext)?;
        if C::PAUSES && self.pauses(cx, ciphertext)? {
            return self.pause(cx, ciphertext.into(), next);
        }
        let secret = self.decapsulate_here(cx, ciphertext, &mut ())?;
        next.proceed(cx, &secret)
    }

    /// No key, here or elsewhere, is given a ciphertext of another length than its KEM's.
    pub(crate) fn check_length(
        self,
        context: &impl Context,
        ciphertext: &[u8],
    ) -> Result<(), Error> {
        if ciphertext.len() != self.kem(context)?.kem.sizes().ciphertext {
            return Err(Misbehaviour::WrongEncapsulationLength.into());
        }
        Ok(())
    }

    pub(crate) fn pauses<C: Context>(self, cx: &Cx<'_, C>, input: &[u8]) -> Result<bool, Error> {
        Ok(match self.ours.credential(cx.context)?.key() {
            CredentialKey::External(_) => C::PAUSES,
            CredentialKey::Local(key) => cx.pauses_for(self.work(key.algorithm(), input)),
        })
    }

    pub(crate) fn decapsulation_key<C: Context>(
        self,
        context: &C,
    ) -> Result<&dyn DecapsulationKey, Error> {
        match self.ours.credential(context)?.key() {
            CredentialKey::Local(KeyRef::Kem(_, key)) => Ok(key),
            CredentialKey::Local(KeyRef::Signing(..)) => Err(CHANGED),
            CredentialKey::External(_) => Err(EXTERNAL),
        }
    }

    /// `begun` is what [`DecapsulationKey::begin_decapsulation`] gave, or other pending work.
    pub(crate) fn decapsulate_here<C: Context>(
        self,
        cx: &Cx<'_, C>,
        ciphertext: &[u8],
        begun: &mut dyn Any,
    ) -> Result<Digest, Error> {
        let kem_secret =
            self.decapsulation_key(cx.context)?.finish_decapsulation(ciphertext, begun);
        let kem_secret = kem_secret
            .map_err(|error| Error::blaming_peer(error, Misbehaviour::InvalidEncapsulation))?;
        self.authentication_secret(cx, &kem_secret)
    }

    fn authentication_secret<C: Context>(
        self,
        cx: &Cx<'_, C>,
        kem_secret: &[u8],
    ) -> Result<Digest, Error> {
        Ok(cx.hpke_secret(self.kem(cx.context)?, kem_secret, self.we))
    }

    fn sign_here<C: Context>(self, cx: &mut Cx<'_, C>, content: &[u8]) -> Result<Vec<u8>, Error> {
        match (self.ours.credential(cx.context)?.key(), self.ours.signature) {
            (CredentialKey::Local(KeyRef::Signing(_, key)), Some(scheme)) => {
                self.certificate_verify(&key.sign(scheme, content, cx.random)?)
            }
            (CredentialKey::Local(_), _) => Err(CHANGED),
            (CredentialKey::External(_), _) => Err(EXTERNAL),
        }
    }

    fn certificate_verify(self, signature: &[u8]) -> Result<Vec<u8>, Error> {
        let scheme = self.ours.signature.ok_or(CHANGED)?;
        message::encode(kind::CERTIFICATE_VERIFY, 4 + signature.len(), |w| {
            w.u16(scheme.code);
            w.bytes_field(2, signature);
        })
    }

    fn kem(self, context: &impl Context) -> Result<&'static KemAlgorithm, Error> {
        match self.ours.credential(context)?.key().algorithm() {
            KeyAlgorithm::Kem(algorithm) => Ok(algorithm),
            KeyAlgorithm::Signature(_) => Err(CHANGED),
        }
    }

    fn work(self, algorithm: KeyAlgorithm, input: &[u8]) -> Work<'_> {
        let Self { ours: Choice { index: credential, signature: scheme }, overlaps, .. } = self;
        Work::OurKey(KeyOperation { credential, algorithm, scheme, input, overlaps })
    }

    pub(crate) fn pause<C: Context>(
        self,
        cx: &mut Cx<'_, C>,
        input: Vec<u8>,
        next: impl AfterKey<C>,
    ) -> Next<C> {
        let algorithm = self.ours.credential(cx.context)?.key().algorithm();
        cx.pause(BeforeKey { key: self, algorithm, input, next })
    }
}

struct BeforeKey<Rest> {
    key: KeyUse,
    algorithm: KeyAlgorithm,
    input: Vec<u8>,
    next: Rest,
}

impl<C: Context, Rest: AfterKey<C>> Paused<C> for BeforeKey<Rest> {
    fn work(&self) -> Work<'_> {
        self.key.work(self.algorithm, &self.input)
    }

    fn resume(
        self: Box<Self>,
        _: Box<dyn State<C>>,
        cx: &mut Cx<'_, C>,
        answer: Option<&[u8]>,
    ) -> Next<C> {
        let Self { key, algorithm, input, next } = *self;
        match algorithm {
            KeyAlgorithm::Signature(_) => {
                let message = match answer {
                    Some(signature) => key.certificate_verify(signature)?,
                    None => key.sign_here(cx, &input)?,
                };
                next.proceed(cx, &message)
            }
            KeyAlgorithm::Kem(_) => {
                let secret = match answer {
                    Some(kem_secret) => key.authentication_secret(cx, kem_secret)?,
                    None => key.decapsulate_here(cx, &input, &mut ())?,
                };
                next.proceed(cx, &secret)
            }
        }
    }
}
