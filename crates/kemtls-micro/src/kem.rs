//! The interface: lengths are checked here, and nowhere below.

use core::fmt;

use rand_core::TryCryptoRng;

use crate::{
    Error,
    encoding::{difference, is_reduced},
    pke::Pke,
    symmetric::{Hashes, Wiped},
};

/// A KEM at one level, such as [`ML_KEM_512`](crate::ML_KEM_512).
#[derive(Clone, Copy)]
pub struct Kem {
    pub(crate) pke: Pke,
    pub(crate) hashes: Hashes,
    pub(crate) transform: Transform,
}

/// How the encryption becomes a KEM.
#[derive(Clone, Copy)]
pub(crate) struct Transform {
    /// Whether a private key ends with H(ek) and z, which decapsulation needs to re-encrypt.
    pub(crate) re_encrypts: bool,
    /// Whether G takes the rank behind the seed d.
    pub(crate) hashes_rank: bool,
    pub(crate) encapsulate: fn(&PublicKey<'_>, &[u8; 32], &mut [u8], &mut [u8; 32]),
    pub(crate) decapsulate: fn(&PrivateKey<'_>, &[u8], &mut [u8; 32]),
}

impl Kem {
    /// 512, 768 or 1024.
    pub const fn level(&self) -> usize {
        256 * self.pke.level.rank
    }

    /// The length of a public (encapsulation) key.
    pub const fn public_key_len(&self) -> usize {
        self.pke.level.vector_len() + 32
    }

    /// The length of a private (decapsulation) key, in FIPS 203's expanded form.
    pub const fn private_key_len(&self) -> usize {
        let tail = if self.transform.re_encrypts { 64 } else { 0 };
        self.pke.level.vector_len() + self.public_key_len() + tail
    }

    /// The length of a ciphertext.
    pub const fn ciphertext_len(&self) -> usize {
        self.pke.level.ciphertext_len()
    }

    /// Makes a key in `buffer`, which has [`private_key_len`](Self::private_key_len) bytes.
    pub fn generate<'a>(
        &'a self,
        random: &mut (impl TryCryptoRng + ?Sized),
        buffer: &'a mut [u8],
    ) -> Result<PrivateKey<'a>, Error> {
        let mut seed = Wiped::EMPTY;
        random.try_fill_bytes(&mut seed.0).map_err(|_| Error::NoRandomness)?;
        self.generate_from_seed(&seed.0, buffer)
    }

    /// Expands a key's seed, d and then z, which must be secret and random (algorithm 16).
    pub fn generate_from_seed<'a>(
        &'a self,
        seed: &[u8; 64],
        buffer: &'a mut [u8],
    ) -> Result<PrivateKey<'a>, Error> {
        check_len("private key", buffer, self.private_key_len())?;
        let mut rest = &mut *buffer;
        let mut next = |len| rest.split_off_mut(..len).unwrap_or_default();
        let (vector, public_key) = (next(self.pke.level.vector_len()), next(self.public_key_len()));

        let (d, z) = seed.split_at(32);
        let rank = [self.pke.level.rank as u8];
        let mut seeds = Wiped::EMPTY;
        (self.hashes.g)([d, if self.transform.hashes_rank { &rank } else { &[] }], &mut seeds.0);
        self.pke.generate(&seeds, vector, public_key);
        if let [hash, rejection_seed] = rest.as_chunks_mut().0 {
            (self.hashes.h)([public_key, &[]], hash);
            rejection_seed.copy_from_slice(z);
        }
        Ok(PrivateKey { kem: self, bytes: buffer })
    }

    /// Takes a public key, after the checks of FIPS 203, section 7.2.
    pub fn public_key<'a>(&'a self, bytes: &'a [u8]) -> Result<PublicKey<'a>, Error> {
        check_len("public key", bytes, self.public_key_len())?;
        if !is_reduced(bytes.get(..self.pke.level.vector_len()).unwrap_or_default()) {
            return Err(Error::InvalidPublicKey);
        }
        Ok(PublicKey { kem: self, bytes })
    }

    /// Takes a private key, after the checks of FIPS 203, section 7.3. It is used where it lies,
    /// which may be flash. Its hash is checked here alone, so keep the result for many uses.
    pub fn private_key<'a>(&'a self, bytes: &'a [u8]) -> Result<PrivateKey<'a>, Error> {
        check_len("private key", bytes, self.private_key_len())?;
        let key = PrivateKey { kem: self, bytes };
        if self.transform.re_encrypts
            && difference(&key.public_key().hash(), key.public_key_hash()) != 0
        {
            return Err(Error::InvalidPrivateKey);
        }
        Ok(key)
    }
}

/// A public key that has passed its checks, or came from a private key.
#[derive(Clone, Copy, Debug)]
pub struct PublicKey<'a> {
    pub(crate) kem: &'a Kem,
    bytes: &'a [u8],
}

impl<'a> PublicKey<'a> {
    /// Its encoding.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Makes a shared secret, and the `ciphertext` that carries it to the key's holder.
    pub fn encapsulate(
        &self,
        random: &mut (impl TryCryptoRng + ?Sized),
        ciphertext: &mut [u8],
        secret: &mut [u8; 32],
    ) -> Result<(), Error> {
        let mut seed = Wiped::EMPTY;
        random.try_fill_bytes(&mut seed.0).map_err(|_| Error::NoRandomness)?;
        self.encapsulate_from_seed(&seed.0, ciphertext, secret)
    }

    /// The same from a seed, which must be secret, random and never used again (algorithm 17).
    pub fn encapsulate_from_seed(
        &self,
        seed: &[u8; 32],
        ciphertext: &mut [u8],
        secret: &mut [u8; 32],
    ) -> Result<(), Error> {
        check_len("ciphertext", ciphertext, self.kem.ciphertext_len())?;
        (self.kem.transform.encapsulate)(self, seed, ciphertext, secret);
        Ok(())
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        let mut hash = [0; 32];
        (self.kem.hashes.h)([self.bytes, &[]], &mut hash);
        hash
    }
}

/// A private key that was just made, or has passed its checks.
#[derive(Clone, Copy)]
pub struct PrivateKey<'a> {
    pub(crate) kem: &'a Kem,
    pub(crate) bytes: &'a [u8],
}

impl<'a> PrivateKey<'a> {
    /// Its encoding, which is secret.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The matching public key.
    pub fn public_key(&self) -> PublicKey<'a> {
        let bytes = self.part(self.kem.pke.level.vector_len(), self.kem.public_key_len());
        PublicKey { kem: self.kem, bytes }
    }

    /// Recovers the shared secret. A damaged ciphertext of the right length is no error: it gives
    /// a secret that its sender cannot know.
    pub fn decapsulate(&self, ciphertext: &[u8], secret: &mut [u8; 32]) -> Result<(), Error> {
        check_len("ciphertext", ciphertext, self.kem.ciphertext_len())?;
        (self.kem.transform.decapsulate)(self, ciphertext, secret);
        Ok(())
    }

    pub(crate) fn vector(&self) -> &'a [u8] {
        self.part(0, self.kem.pke.level.vector_len())
    }

    pub(crate) fn public_key_hash(&self) -> &'a [u8] {
        self.part(self.bytes.len() - 64, 32)
    }

    pub(crate) fn rejection_seed(&self) -> &'a [u8] {
        self.part(self.bytes.len() - 32, 32)
    }

    fn part(&self, start: usize, len: usize) -> &'a [u8] {
        self.bytes.get(start..start + len).unwrap_or_default()
    }
}

impl fmt::Debug for Kem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kem").field("level", &self.level()).finish_non_exhaustive()
    }
}

impl fmt::Debug for PrivateKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("kem", self.kem).finish_non_exhaustive()
    }
}

fn check_len(what: &'static str, bytes: &[u8], expected: usize) -> Result<(), Error> {
    let len = bytes.len();
    if len == expected { Ok(()) } else { Err(Error::Length { what, len, expected }) }
}
