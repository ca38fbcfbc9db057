//! PQClean's KEMs behind the [`Kem`] trait. They draw from the system's generator themselves.

use std::panic::RefUnwindSafe;

use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPublicKey},
    Kem, KemSizes, Random, SecretBytes,
};
use pqcrypto_traits::kem::{Ciphertext, PublicKey, SecretKey, SharedSecret};

use crate::{FAILED, WRONG_LENGTH, deliver, guarded};

/// What a row needs to know of a KEM.
pub(crate) trait ArchivedKem: Kem {
    /// See [`crate::appended_len`].
    fn appended_len(&self) -> usize;
}

/// One module of a `pqcrypto` crate.
pub(crate) struct Pqclean<Public, Private, Sealed, Secret> {
    pub(crate) sizes: KemSizes,
    pub(crate) private_len: usize,
    pub(crate) public_part: PublicPart,
    pub(crate) generate: fn() -> (Public, Private),
    pub(crate) encapsulate: fn(&Public) -> (Secret, Sealed),
    pub(crate) decapsulate: fn(&Sealed, &Private) -> Secret,
}

/// Where a stored private key holds its public key.
#[derive(Clone, Copy)]
pub(crate) enum PublicPart {
    /// The library's key holds it, with this many bytes behind it.
    Before(usize),
    /// The library's key does not, so we store both.
    Appended,
}

macro_rules! pqclean_kem {
    ($library:ident :: $module:ident, $public_part:expr) => {
        &$crate::kem::Pqclean {
            sizes: kemtls_traits::KemSizes::new(
                $library::$module::public_key_bytes(),
                $library::$module::ciphertext_bytes(),
            ),
            private_len: $library::$module::secret_key_bytes(),
            public_part: $public_part,
            generate: $library::$module::keypair,
            encapsulate: $library::$module::encapsulate,
            decapsulate: $library::$module::decapsulate,
        }
    };
}
pub(crate) use pqclean_kem;

impl<Public, Private, Sealed, Secret> Pqclean<Public, Private, Sealed, Secret> {
    /// The library's private key, and the public key.
    fn parts<'a>(&self, stored: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let (len, behind) = match self.public_part {
            PublicPart::Before(behind) => (self.private_len, behind),
            PublicPart::Appended => (self.private_len + self.sizes.public_key, 0),
        };
        let stored = Some(stored).filter(|stored| stored.len() == len)?;
        let end = len - behind;
        stored.get(..self.private_len).zip(stored.get(end - self.sizes.public_key..end))
    }
}

impl<Public, Private, Sealed, Secret> ArchivedKem for Pqclean<Public, Private, Sealed, Secret>
where
    Self: Kem,
{
    fn appended_len(&self) -> usize {
        match self.public_part {
            PublicPart::Before(_) => 0,
            PublicPart::Appended => self.sizes.public_key,
        }
    }
}

impl<Public, Private, Sealed, Secret> Kem for Pqclean<Public, Private, Sealed, Secret>
where
    Public: PublicKey + Clone + RefUnwindSafe + 'static,
    Private: SecretKey + Clone + RefUnwindSafe + 'static,
    Sealed: Ciphertext + Copy + RefUnwindSafe + 'static,
    Secret: SharedSecret + 'static,
{
    fn sizes(&self) -> KemSizes {
        self.sizes
    }

    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let (public, private) = guarded(self.generate, FAILED)?;
        Ok(match self.public_part {
            PublicPart::Before(_) => private.as_bytes().into(),
            PublicPart::Appended => SecretBytes::concat(&[private.as_bytes(), public.as_bytes()]),
        })
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(self.parts(private_key).ok_or(WRONG_LENGTH)?.1.into())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        _: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let key = Public::from_bytes(public_key).map_err(|_| InvalidPublicKey)?;
        let (secret, sealed) = guarded(|| (self.encapsulate)(&key), InvalidPublicKey)?;
        deliver(sealed.as_bytes(), ciphertext)?;
        Ok(secret.as_bytes().into())
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        let key = self.parts(private_key).and_then(|(key, _)| Private::from_bytes(key).ok());
        let key = key.ok_or(WRONG_LENGTH)?;
        let sealed = Sealed::from_bytes(ciphertext).map_err(|_| InvalidCiphertext)?;
        Ok(guarded(|| (self.decapsulate)(&sealed, &key), InvalidCiphertext)?.as_bytes().into())
    }
}
