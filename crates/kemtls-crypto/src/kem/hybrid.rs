//! Any post-quantum KEM joined to a curve.

use std::any::Any;

use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPrivateKey, InvalidPublicKey},
    DecapsulationKey, EncapsulationKey, EphemeralKey, Kem, KemSizes, Random, SecretBytes,
};
use shake::{ExtendableOutput, Shake256, Update, XofReader};

use super::{
    WRONG_BUFFER,
    combiner::{Combiner, Halves},
    dh::Dh,
    ml_kem::{self, MlKem},
};

/// A private key is the post-quantum key followed by the classical one, whatever the order on the
/// wire, and randomness is drawn in that order too.
pub(crate) struct Hybrid {
    pq: &'static dyn Kem,
    classical: &'static Dh,
    combiner: Combiner,
    /// Whether a loaded key keeps its post-quantum half as it is stored.
    keeps_stored: bool,
}

impl Hybrid {
    /// A group whose shares and secret start with the post-quantum half.
    pub(crate) const fn pq_first(pq: &'static dyn Kem, classical: &'static Dh) -> Self {
        Self::new(pq, classical, Combiner::PqFirst)
    }

    /// A group whose shares and secret start with the curve.
    pub(crate) const fn curve_first(classical: &'static Dh, pq: &'static dyn Kem) -> Self {
        Self::new(pq, classical, Combiner::CurveFirst)
    }

    /// A certificate KEM of the composite KEM draft, whose combiner suits no other KEM.
    pub(crate) const fn lamps(
        pq: &'static MlKem,
        classical: &'static Dh,
        label: &'static [u8],
    ) -> Self {
        Self::new(pq, classical, Combiner::Lamps { label })
    }

    /// A certificate KEM under this project's arc.
    pub(crate) const fn arc(scheme: u16, classical: &'static Dh, pq: &'static dyn Kem) -> Self {
        Self::new(pq, classical, Combiner::Arc { scheme })
    }

    /// For a KEM that decapsulates straight from its stored key. Loading that half would gain
    /// nothing but a second copy of its public key, which for Classic McEliece is up to a megabyte.
    #[cfg(feature = "mceliece")]
    pub(crate) const fn keeping_stored_key(self) -> Self {
        Self { keeps_stored: true, ..self }
    }

    const fn new(pq: &'static dyn Kem, classical: &'static Dh, combiner: Combiner) -> Self {
        Self { pq, classical, combiner, keeps_stored: false }
    }

    /// Where a public key or a ciphertext of `len` bytes divides, if `len` is `expected`.
    fn boundary(&self, len: usize, expected: usize) -> Option<usize> {
        let point_len = self.classical.curve.point_len;
        (len == expected).then(|| match self.combiner {
            Combiner::CurveFirst => point_len,
            _ => len - point_len,
        })
    }

    fn name_halves<T>(&self, (first, second): (T, T)) -> Halves<T> {
        match self.combiner {
            Combiner::CurveFirst => Halves { pq: second, classical: first },
            _ => Halves { pq: first, classical: second },
        }
    }

    fn split<'a>(&self, whole: &'a [u8], expected: usize) -> Option<Halves<&'a [u8]>> {
        Some(self.name_halves(whole.split_at_checked(self.boundary(whole.len(), expected)?)?))
    }

    fn split_buffer<'a>(
        &self,
        whole: &'a mut [u8],
        expected: usize,
    ) -> Result<Halves<&'a mut [u8]>, CryptoError> {
        let boundary = self.boundary(whole.len(), expected);
        let parts = boundary.and_then(|at| whole.split_at_mut_checked(at));
        Ok(self.name_halves(parts.ok_or(WRONG_BUFFER)?))
    }

    fn split_public_key<'a>(&self, key: &'a [u8]) -> Result<Halves<&'a [u8]>, CryptoError> {
        self.split(key, self.sizes().public_key).ok_or(InvalidPublicKey)
    }

    fn split_ciphertext<'a>(&self, ciphertext: &'a [u8]) -> Result<Halves<&'a [u8]>, CryptoError> {
        self.split(ciphertext, self.sizes().ciphertext).ok_or(InvalidCiphertext)
    }

    fn load_halves(&self, key: &[u8]) -> Result<Halves<Box<dyn DecapsulationKey>>, CryptoError> {
        // Only one half's length is known: an ECPrivateKey's varies, and `Kem` states none.
        let before_scalar = key.len().checked_sub(self.classical.curve.scalar_len);
        let seedless = before_scalar.is_some_and(|len| ml_kem::EXPANDED_LENS.contains(&len));
        let composite = matches!(self.combiner, Combiner::Lamps { .. }) && !seedless;
        let pq_len = if composite { Some(ml_kem::SEED_LEN) } else { before_scalar };
        let (pq, classical) = pq_len
            .and_then(|at| key.split_at_checked(at))
            .ok_or(InvalidPrivateKey("it is too short to hold both halves"))?;
        Ok(Halves {
            pq: self.pq.load_private(pq)?,
            classical: match composite {
                true => self.classical.load_private(classical)?,
                false => self.classical.load_scalar(classical)?,
            },
        })
    }

    fn join_public_key(&self, key: Halves<&[u8]>) -> Vec<u8> {
        match self.combiner {
            Combiner::CurveFirst => [key.classical, key.pq].concat(),
            _ => [key.pq, key.classical].concat(),
        }
    }

    fn decapsulate_with(
        &self,
        keys: &Halves<Box<dyn DecapsulationKey>>,
        binding: &[u8],
        ciphertext: &[u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        let ciphertext = self.split_ciphertext(ciphertext)?;
        let secret = Halves {
            pq: keys.pq.decapsulate(ciphertext.pq)?,
            classical: keys.classical.finish_decapsulation(ciphertext.classical, pending)?,
        };
        Ok(self.combiner.combine(secret, ciphertext, binding))
    }
}

impl Kem for Hybrid {
    fn sizes(&self) -> KemSizes {
        let (pq, point_len) = (self.pq.sizes(), self.classical.curve.point_len);
        KemSizes::new(pq.public_key + point_len, pq.ciphertext + point_len)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(SecretBytes::concat(&[&self.pq.generate(random)?, &self.classical.generate(random)?]))
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(self.join_public_key(self.load_halves(private_key)?.public_keys()))
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.encapsulate_beside(public_key, random, ciphertext, &mut ())
    }

    fn encapsulate_beside(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        let key = self.split_public_key(public_key)?;
        let out = self.split_buffer(ciphertext, self.sizes().ciphertext)?;
        let secret = Halves {
            pq: self.pq.encapsulate(key.pq, random, out.pq)?,
            classical: self.classical.encapsulate_beside(
                key.classical,
                random,
                out.classical,
                pending,
            )?,
        };
        Ok(self.combiner.combine(secret, out.filled(), &self.combiner.binding(key)))
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        let keys = self.load_halves(private_key)?;
        self.decapsulate_with(
            &keys,
            &self.combiner.binding(keys.public_keys()),
            ciphertext,
            &mut (),
        )
    }

    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        let mut keys = self.load_halves(private_key)?;
        let public_key = self.join_public_key(keys.public_keys());
        let binding = self.combiner.binding(keys.public_keys());
        if self.keeps_stored {
            keys.pq = Box::new(StoredHalf { kem: self.pq, stored: keys.pq.private_key() });
        }
        Ok(Box::new(PrivateKey { hybrid: self, keys, public_key, binding }))
    }

    fn load_public(
        &'static self,
        public_key: &[u8],
    ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        let key = self.split_public_key(public_key)?;
        let keys = Halves {
            pq: self.pq.load_public(key.pq)?,
            classical: self.classical.load_public(key.classical)?,
        };
        Ok(Box::new(PublicKey { hybrid: self, keys, binding: self.combiner.binding(key) }))
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let out = self.split_buffer(public_key, self.sizes().public_key)?;
        let keys = Halves {
            pq: self.pq.ephemeral(random, out.pq)?,
            classical: self.classical.ephemeral(random, out.classical)?,
        };
        Ok(Box::new(Share { hybrid: self, keys, binding: self.combiner.binding(out.filled()) }))
    }
}

/// Expands X-Wing's 32-byte seed to the stored form of MLKEM768-X25519.
pub(crate) fn import_x_wing(seed: &[u8]) -> Result<SecretBytes, CryptoError> {
    if seed.len() != 32 {
        return Err(InvalidPrivateKey("an X-Wing key is a seed of 32 bytes"));
    }
    let mut key = SecretBytes::zeroed(ml_kem::SEED_LEN + 32);
    Shake256::default().chain(seed).finalize_xof().read(&mut key);
    Ok(key)
}

/// Takes a key whose ML-KEM half has no seed: the expanded key and the scalar, `LEN` bytes in all.
pub(crate) fn import_seedless<const LEN: usize>(key: &[u8]) -> Result<SecretBytes, CryptoError> {
    if key.len() != LEN {
        return Err(InvalidPrivateKey("it is not an expanded key followed by a scalar"));
    }
    Ok(key.into())
}

impl Halves<&mut [u8]> {
    fn filled(&self) -> Halves<&[u8]> {
        Halves { pq: self.pq, classical: self.classical }
    }
}

impl Halves<Box<dyn DecapsulationKey>> {
    fn public_keys(&self) -> Halves<&[u8]> {
        Halves { pq: self.pq.public_key(), classical: self.classical.public_key() }
    }
}

struct PrivateKey {
    hybrid: &'static Hybrid,
    keys: Halves<Box<dyn DecapsulationKey>>,
    public_key: Vec<u8>,
    binding: Vec<u8>,
}

impl DecapsulationKey for PrivateKey {
    fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    fn private_key(&self) -> SecretBytes {
        SecretBytes::concat(&[&self.keys.pq.private_key(), &self.keys.classical.private_key()])
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.finish_decapsulation(ciphertext, &mut ())
    }

    fn begin_decapsulation(&self, ciphertext: &[u8]) -> Option<Box<dyn Any>> {
        self.keys
            .classical
            .begin_decapsulation(self.hybrid.split_ciphertext(ciphertext).ok()?.classical)
    }

    fn finish_decapsulation(
        &self,
        ciphertext: &[u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.hybrid.decapsulate_with(&self.keys, &self.binding, ciphertext, pending)
    }
}

/// A half that has been checked, and whose public key lies in the hybrid's alone.
struct StoredHalf {
    kem: &'static dyn Kem,
    stored: SecretBytes,
}

impl DecapsulationKey for StoredHalf {
    fn public_key(&self) -> &[u8] {
        &[]
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.kem.decapsulate(&self.stored, ciphertext)
    }
}

struct PublicKey {
    hybrid: &'static Hybrid,
    keys: Halves<Box<dyn EncapsulationKey>>,
    binding: Vec<u8>,
}

impl EncapsulationKey for PublicKey {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let out = self.hybrid.split_buffer(ciphertext, self.hybrid.sizes().ciphertext)?;
        let secret = Halves {
            pq: self.keys.pq.encapsulate(random, out.pq)?,
            classical: self.keys.classical.encapsulate(random, out.classical)?,
        };
        Ok(self.hybrid.combiner.combine(secret, out.filled(), &self.binding))
    }
}

struct Share {
    hybrid: &'static Hybrid,
    keys: Halves<Box<dyn EphemeralKey>>,
    binding: Vec<u8>,
}

impl EphemeralKey for Share {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.decapsulate_beside(ciphertext, &mut ())
    }

    fn decapsulate_beside(
        self: Box<Self>,
        ciphertext: &[u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        let ciphertext = self.hybrid.split_ciphertext(ciphertext)?;
        let secret = Halves {
            pq: self.keys.pq.decapsulate(ciphertext.pq)?,
            classical: self.keys.classical.decapsulate_beside(ciphertext.classical, pending)?,
        };
        Ok(self.hybrid.combiner.combine(secret, ciphertext, &self.binding))
    }

    fn into_classical_half(self: Box<Self>) -> Option<Box<dyn EphemeralKey>> {
        Some(self.keys.classical)
    }
}
