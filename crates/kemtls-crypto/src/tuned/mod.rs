//! Faster code for the default handshake's operations, on the CPUs that can run it. Each function
//! gives `None` elsewhere, and its caller has a general way to do the same.

use std::any::Any;

use kemtls_traits::{CryptoError, EphemeralKey, SecretBytes};
use zeroize::Zeroizing;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod graviola;
#[cfg(target_arch = "x86_64")]
mod ifma;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use self::graviola::{ml_kem_768, p256_signing_key};
#[cfg(target_arch = "x86_64")]
pub(crate) use self::ifma::bytes_hashed_in_ladder;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) fn x25519() -> Option<&'static dyn X25519Function> {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = ifma::x25519() {
        return Some(kernel);
    }
    graviola::x25519()
}

/// A KEM for keys that are used once. It draws from the operating system's random source.
pub(crate) trait OneUseKem: Sync {
    fn ephemeral(&self, public_key: &mut [u8]) -> Result<Box<dyn EphemeralKey>, CryptoError>;

    /// Checks `public_key`, and encapsulates to it.
    fn encapsulate(
        &self,
        public_key: &[u8],
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError>;
}

/// X25519 on plain bytes, with no key objects to allocate, count and lock.
pub(crate) trait X25519Function: Sync {
    fn point(&self, scalar: &[u8; 32]) -> [u8; 32];

    /// `None` if the result is zero.
    fn agree(&self, scalar: &[u8; 32], peer: &[u8; 32]) -> Option<SecretBytes>;

    /// [`Self::point`] and [`Self::agree`] for a new key.
    fn exchange(&self, scalar: &[u8; 32], peer: &[u8; 32]) -> Exchange {
        (self.point(scalar), self.agree(scalar, peer))
    }

    /// Whether [`Self::exchange_beside`] runs a [`PendingAgreement`].
    fn runs_two_at_once(&self) -> bool {
        false
    }

    /// [`Self::exchange`], which may also do a [`PendingAgreement`] or a [`PendingHash`].
    fn exchange_beside(&self, scalar: &[u8; 32], peer: &[u8; 32], _: &mut dyn Any) -> Exchange {
        self.exchange(scalar, peer)
    }

    /// [`Self::agree`], which may also do a [`PendingHash`].
    fn agree_beside(
        &self,
        scalar: &[u8; 32],
        peer: &[u8; 32],
        _: &mut dyn Any,
    ) -> Option<SecretBytes> {
        self.agree(scalar, peer)
    }

    /// Prepares for many exchanges with one peer, if that gains anything.
    fn keep(&'static self, _peer: &[u8; 32]) -> Option<Box<dyn KnownPoint>> {
        None
    }
}

/// A new key's point, and its secret with the peer unless that is zero.
pub(crate) type Exchange = ([u8; 32], Option<SecretBytes>);

/// A peer's long-term X25519 key.
pub(crate) trait KnownPoint: Send + Sync {
    /// As [`X25519Function::exchange`].
    fn exchange(&self, scalar: &[u8; 32]) -> Exchange;
}

/// A long-term key's agreement, which waits to run beside a new key's exchange.
pub(crate) struct PendingAgreement {
    pub(crate) scalar: Zeroizing<[u8; 32]>,
    pub(crate) peer: [u8; 32],
    /// `None` until it has run, and if the result is zero.
    pub(crate) secret: Option<SecretBytes>,
}

/// Input to SHA-256 that waits to be compressed within a ladder.
pub(crate) struct PendingHash {
    pub(crate) chain: [u32; 8],
    /// They begin a block.
    pub(crate) bytes: Vec<u8>,
    /// How many of them have entered `chain`.
    pub(crate) hashed: usize,
}

/// An ECDSA key that hashes with its curve's usual SHA-2, and writes signatures in DER.
pub(crate) trait EcdsaKey: Send + Sync {
    fn sign(&self, message: &[u8]) -> Option<Vec<u8>>;
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn bytes_hashed_in_ladder() -> Option<usize> {
    None
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) fn ml_kem_768() -> Option<&'static dyn OneUseKem> {
    None
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) fn p256_signing_key(_: &[u8]) -> Option<Box<dyn EcdsaKey>> {
    None
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) fn x25519() -> Option<&'static dyn X25519Function> {
    None
}
