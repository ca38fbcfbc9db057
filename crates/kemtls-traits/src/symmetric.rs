//! Cipher suites, with the traits for their hashes and AEADs.

use alloc::boxed::Box;
use core::{any::Any, fmt, ops};

use zeroize::Zeroize;

use crate::{CryptoError, info::named_row};

/// The length of every AEAD tag.
pub const TAG_LEN: usize = 16;

/// A TLS 1.3 cipher suite.
#[non_exhaustive]
pub struct CipherSuite {
    /// IANA's name.
    pub name: &'static str,
    /// Its number.
    pub code: u16,
    /// The hash of the transcript and the key schedule.
    pub hash: &'static dyn Hash,
    /// Protects records.
    pub aead: &'static dyn Aead,
    /// How many records one key may protect (RFC 8446, section 5.5).
    pub record_limit: u64,
}

impl CipherSuite {
    /// A row.
    pub const fn new(
        name: &'static str,
        code: u16,
        hash: &'static dyn Hash,
        aead: &'static dyn Aead,
        record_limit: u64,
    ) -> Self {
        Self { name, code, hash, aead, record_limit }
    }
}

named_row!(CipherSuite, name);

/// A hash function, and HMAC over it. Input comes in parts, so that callers need not join them.
pub trait Hash: Sync {
    /// Its name, such as "SHA-256", which tells it from other hashes.
    fn name(&self) -> &'static str;

    /// The length of a digest, at most 48.
    fn output_len(&self) -> usize;

    /// Hashes the parts, one after the other.
    fn hash(&self, parts: &[&[u8]]) -> Digest;

    /// Begins a running hash.
    fn start(&self) -> Box<dyn HashState>;

    /// Prepares an HMAC key, so that its two padded blocks are hashed once for many uses.
    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey>;
}

/// A running hash.
pub trait HashState: Send + Sync {
    /// Appends `data`.
    fn update(&mut self, data: &[u8]);

    /// Appends the parts, and calls `work` once. Its argument stands for that hashing, for a KEM
    /// that can do it in its idle time: see [`Kem::encapsulate_beside`](crate::Kem::encapsulate_beside).
    fn update_beside(&mut self, parts: &[&[u8]], work: &mut dyn FnMut(&mut dyn Any)) {
        parts.iter().for_each(|part| self.update(part));
        work(&mut ());
    }

    /// The digest of all data so far. More may follow.
    fn current(&self) -> Digest;
}

/// A prepared HMAC key, which wipes itself when dropped.
pub trait HmacKey: Send + Sync {
    /// The HMAC of the parts, one after the other.
    fn sign(&self, parts: &[&[u8]]) -> Digest;

    /// The HMACs of two messages. A CPU that waits on each round of one can do the other meanwhile.
    fn sign_two(&self, first: &[&[u8]], second: &[&[u8]]) -> [Digest; 2] {
        [self.sign(first), self.sign(second)]
    }
}

/// An AEAD with 12-byte nonces and tags of [`TAG_LEN`] bytes.
pub trait Aead: Sync {
    /// The length of a key, at most 32.
    fn key_len(&self) -> usize;

    /// Prepares a key.
    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError>;
}

/// A prepared AEAD key, which wipes itself when dropped.
pub trait AeadKey: Send + Sync {
    /// Encrypts `buffer` in place, but for its last [`TAG_LEN`] bytes, which receive the tag.
    fn seal(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError>;

    /// Decrypts `buffer`, a ciphertext and its tag, in place. After a failure it holds rubbish.
    fn open(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError>;

    /// Writes the encryption of `plaintext` and then `last`, and the tag, to `out`, which has
    /// exactly that length. An implementation that can read and write apart saves the copy.
    fn seal_from(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        plaintext: &[u8],
        last: u8,
        out: &mut [u8],
    ) -> Result<(), CryptoError> {
        let Some((body, [slot, ..])) = out.split_at_mut_checked(plaintext.len()) else {
            return Err(CryptoError::Failed("the AEAD's output is too short"));
        };
        body.iter_mut().zip(plaintext).for_each(|(to, from)| *to = *from);
        *slot = last;
        self.seal(nonce, aad, out)
    }
}

/// The output of a hash or an HMAC, without an allocation. Key schedule secrets are such
/// outputs, so it is wiped when dropped and never printed.
///
/// A move leaves a copy that nothing wipes. So keep a secret one in a `Box` of its own, not in a
/// struct or a collection that it will be moved out of.
#[derive(Clone)]
pub struct Digest {
    bytes: [u8; Self::MAX_LEN],
    len: u8,
}

impl Digest {
    const MAX_LEN: usize = 48;

    /// A copy of the output of a [`Hash`](trait@Hash). More than 48 bytes are cut, and the engine
    /// then fails the handshake before it uses a key. For other bytes, use `try_from`.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut digest = Self { bytes: [0; Self::MAX_LEN], len: 0 };
        digest.bytes.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        digest.len = bytes.len().min(Self::MAX_LEN) as u8;
        digest
    }
}

impl TryFrom<&[u8]> for Digest {
    type Error = CryptoError;

    /// A copy of `bytes`, unless there are more than 48.
    fn try_from(bytes: &[u8]) -> Result<Self, CryptoError> {
        if bytes.len() > Self::MAX_LEN {
            return Err(CryptoError::Failed("a digest has at most 48 bytes"));
        }
        Ok(Self::new(bytes))
    }
}

impl ops::Deref for Digest {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes.get(..usize::from(self.len)).unwrap_or_default()
    }
}

impl Drop for Digest {
    #[inline]
    fn drop(&mut self) {
        // A slice is wiped in bulk, an array byte by byte.
        self.bytes.as_mut_slice().zeroize();
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Digest(..)")
    }
}
