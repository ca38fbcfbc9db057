//! PQClean's signatures behind [`Signer`] and [`Verifier`]. A stored private key is the library's,
//! followed by the public key.

use std::panic::RefUnwindSafe;

use kemtls_traits::{
    CryptoError::{self, BadSignature, InvalidPublicKey},
    Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier,
};
use pqcrypto_traits::sign::{DetachedSignature, PublicKey, SecretKey, VerificationError};

use crate::{FAILED, WRONG_LENGTH, guarded};

/// What a row needs of a way to sign.
pub(crate) trait Scheme: Signer + Verifier {
    fn public_key_len(&self) -> usize;
    /// The greatest.
    fn signature_len(&self) -> usize;
    /// That of a stored private key.
    fn stored_len(&self) -> usize;
}

/// One module of a `pqcrypto` crate.
pub(crate) struct Pqclean<Public, Private, Signature> {
    pub(crate) public_len: usize,
    pub(crate) private_len: usize,
    pub(crate) signature_len: usize,
    pub(crate) generate: fn() -> (Public, Private),
    pub(crate) sign: fn(&[u8], &Private) -> Signature,
    pub(crate) verify: fn(&Signature, &[u8], &Public) -> Result<(), VerificationError>,
}

macro_rules! pqclean_signature {
    ($library:ident :: $module:ident) => {
        &$crate::signature::Pqclean {
            public_len: $library::$module::public_key_bytes(),
            private_len: $library::$module::secret_key_bytes(),
            signature_len: $library::$module::signature_bytes(),
            generate: $library::$module::keypair,
            sign: $library::$module::detached_sign,
            verify: $library::$module::verify_detached_signature,
        }
    };
}
pub(crate) use pqclean_signature;

impl<Public, Private, Signature> Scheme for Pqclean<Public, Private, Signature>
where
    Self: Signer + Verifier,
{
    fn public_key_len(&self) -> usize {
        self.public_len
    }

    fn signature_len(&self) -> usize {
        self.signature_len
    }

    fn stored_len(&self) -> usize {
        self.private_len + self.public_len
    }
}

impl<Public, Private, Signature> Signer for Pqclean<Public, Private, Signature>
where
    Public: PublicKey,
    Private: SecretKey + RefUnwindSafe + Send + Sync + 'static,
    Signature: DetachedSignature + 'static,
{
    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let (public, private) = guarded(self.generate, FAILED)?;
        Ok(SecretBytes::concat(&[private.as_bytes(), public.as_bytes()]))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let parts = private_key.split_at_checked(self.private_len);
        let (private, public) =
            parts.filter(|(_, public)| public.len() == self.public_len).ok_or(WRONG_LENGTH)?;
        let private = Private::from_bytes(private).map_err(|_| WRONG_LENGTH)?;
        Ok(Box::new(Key { private, public: public.into(), sign: self.sign }))
    }
}

impl<Public, Private, Signature> Verifier for Pqclean<Public, Private, Signature>
where
    Public: PublicKey + RefUnwindSafe,
    Signature: DetachedSignature + RefUnwindSafe,
{
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let key = Public::from_bytes(public_key).map_err(|_| InvalidPublicKey)?;
        let signature = Signature::from_bytes(signature).map_err(|_| BadSignature)?;
        guarded(|| (self.verify)(&signature, message, &key), BadSignature)?
            .map_err(|_| BadSignature)
    }
}

struct Key<Private, Signature> {
    private: Private,
    public: Vec<u8>,
    sign: fn(&[u8], &Private) -> Signature,
}

impl<Private, Signature> SigningKey for Key<Private, Signature>
where
    Private: SecretKey + RefUnwindSafe + Send + Sync,
    Signature: DetachedSignature,
{
    fn public_key(&self) -> &[u8] {
        &self.public
    }

    fn private_key(&self) -> SecretBytes {
        SecretBytes::concat(&[self.private.as_bytes(), &self.public])
    }

    fn sign(
        &self,
        _: &SignatureScheme,
        message: &[u8],
        _: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        Ok(guarded(|| (self.sign)(message, &self.private), FAILED)?.as_bytes().into())
    }
}
