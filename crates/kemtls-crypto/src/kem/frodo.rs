//! Salted FrodoKEM with SHAKE, from `frodo-kem`.
//!
//! This uses the library's lower layer, which borrows its input. The upper one copies private keys
//! and does not wipe every copy.

use std::{convert::Infallible, marker::PhantomData};

use frodo_kem::hazmat::{
    CiphertextRef, DecryptionKey, EncryptionKey, FrodoKem640Shake, FrodoKem976Shake,
    FrodoKem1344Shake, Kem,
};
use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPrivateKey, InvalidPublicKey},
    EncapsulationKey, KemSizes, Random, SecretBytes,
};
use rand_core::{TryCryptoRng, TryRng, utils::next_word_via_fill};
use shake::{ExtendableOutput, Shake128, Shake256};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{
    deliver,
    seeded::{ExpandedKey, Scheme, Seeded, draw},
};

pub(crate) static FRODO_640: Seeded<Frodo<FrodoKem640Shake>> = Seeded(Frodo(PhantomData));
pub(crate) static FRODO_976: Seeded<Frodo<FrodoKem976Shake>> = Seeded(Frodo(PhantomData));
pub(crate) static FRODO_1344: Seeded<Frodo<FrodoKem1344Shake>> = Seeded(Frodo(PhantomData));

pub(crate) struct Frodo<K>(PhantomData<K>);

impl<K: Kem + Send + Sync + 'static> Scheme for Frodo<K> {
    type Private = PrivateKey<K>;
    type Public = Recipient<K>;

    fn sizes(&self) -> KemSizes {
        KemSizes::new(K::PUBLIC_KEY_LENGTH, K::CIPHERTEXT_LENGTH)
    }

    fn seed_len(&self) -> usize {
        K::KEY_SEED_SIZE
    }

    fn expand_private(&self, seed: &[u8]) -> Result<PrivateKey<K>, CryptoError> {
        let mut source = SeedSource { rest: seed, overdrawn: false };
        let key = PrivateKey(Zeroizing::new(K::default().generate_keypair(&mut source).1));
        if source.overdrawn || !source.rest.is_empty() {
            return Err(CryptoError::Failed("FrodoKEM's key generation did not take its seed"));
        }
        Ok(key)
    }

    /// The specification's private key, which is all that verifiable generation leaves.
    fn read_seedless(&self, stored: &[u8]) -> Result<PrivateKey<K>, CryptoError> {
        let key = DecryptionKey::from_slice(stored).map_err(|_| {
            InvalidPrivateKey("it has the length of neither a seed nor an expanded key")
        })?;
        let key = PrivateKey(Zeroizing::new(key));

        let mut hash = vec![0; K::BYTES_PK_HASH];
        match K::N {
            640 => Shake128::digest_xof(key.public_key(), &mut hash),
            _ => Shake256::digest_xof(key.public_key(), &mut hash),
        }
        if hash != key.0.hpk() {
            return Err(InvalidPrivateKey("the hash of its public key is wrong"));
        }

        // Any message will do: the ciphertext never leaves this function.
        let (message, salt) = (vec![0; K::BYTES_MU], vec![0; K::BYTES_SALT]);
        let recipient = self.expand_public(key.public_key())?;
        let (ciphertext, sent) = K::default().encapsulate(&recipient.0, &message, &salt);
        if !bool::from(key.decapsulate(ciphertext.as_ref())?.ct_eq(sent.as_ref())) {
            return Err(InvalidPrivateKey("its secret does not belong to its public key"));
        }
        Ok(key)
    }

    fn expand_public(&self, public_key: &[u8]) -> Result<Recipient<K>, CryptoError> {
        EncryptionKey::from_slice(public_key).map(Recipient).map_err(|_| InvalidPublicKey)
    }
}

pub(crate) struct PrivateKey<K: Kem>(Zeroizing<DecryptionKey<K>>);

impl<K: Kem + Send + Sync + 'static> ExpandedKey for PrivateKey<K> {
    fn public_key(&self) -> &[u8] {
        self.0.public_key()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let ciphertext = CiphertextRef::from_slice(ciphertext).map_err(|_| InvalidCiphertext)?;
        let (secret, message) = K::default().decapsulate(&*self.0, ciphertext);
        let (secret, _message) = (Zeroizing::new(secret), Zeroizing::new(message));
        Ok((*secret).as_ref().into())
    }
}

pub(crate) struct Recipient<K: Kem>(EncryptionKey<K>);

impl<K: Kem + Send + Sync> EncapsulationKey for Recipient<K> {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let randomness = draw(random, K::BYTES_MU + K::BYTES_SALT)?;
        let (message, salt) = randomness.split_at(K::BYTES_MU);
        let (sealed, secret) = K::default().encapsulate(&self.0, message, salt);
        let secret = Zeroizing::new(secret);
        deliver(sealed.as_ref(), ciphertext)?;
        Ok((*secret).as_ref().into())
    }
}

/// Hands a seed to key generation, which takes only a generator that cannot fail.
struct SeedSource<'a> {
    rest: &'a [u8],
    overdrawn: bool,
}

impl TryRng for SeedSource<'_> {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        match self.rest.split_off(..bytes.len()) {
            Some(next) => bytes.copy_from_slice(next),
            None => self.overdrawn = true,
        }
        Ok(())
    }
}

impl TryCryptoRng for SeedSource<'_> {}
