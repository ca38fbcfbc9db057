//! ML-KEM-768 and X25519, in that order in keys, ciphertexts and secrets.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{
    CryptoError, DecapsulationKey, EphemeralKey, Kem, KemSizes, Random, SecretBytes,
};

use super::{
    ml_kem::{self, Share},
    rows::ML_KEM_768,
};
use crate::{
    Error, PrivateKey,
    sponge::{SHA3_256, SHAKE256},
    symmetric::Wiped,
    x25519::{self, Table},
};

const BAD_PRIVATE_KEY: CryptoError = CryptoError::InvalidPrivateKey("it is too short");

#[derive(Clone, Copy)]
pub(super) enum Hybrid {
    /// The group X25519MLKEM768, whose secrets are joined.
    Group,
    /// The certificate key MLKEM768-X25519, whose secrets are hashed as in X-Wing.
    Certified,
}

impl Hybrid {
    /// `points` are the sender's and the recipient's.
    fn combine(self, ml_kem: &[u8], curve: &[u8], points: [&[u8; 32]; 2]) -> SecretBytes {
        match self {
            Self::Group => SecretBytes::concat(&[ml_kem, curve]),
            Self::Certified => {
                let mut secret = SecretBytes::zeroed(32);
                SHA3_256.hash(&[ml_kem, curve, points[0], points[1], br"\.//^\"], &mut secret);
                secret
            }
        }
    }

    fn receive(
        self,
        decapsulate: &dyn Fn(&[u8]) -> Result<SecretBytes, CryptoError>,
        (scalar, ours): (&[u8], &[u8; 32]),
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        let invalid = CryptoError::InvalidCiphertext;
        let (ciphertext, theirs) = ciphertext.split_last_chunk().ok_or(invalid)?;
        let ml_kem = decapsulate(ciphertext)?;
        let mut curve = Wiped::EMPTY;
        x25519::agree(sized(scalar)?, theirs, &mut curve.0).or(Err(invalid))?;
        Ok(self.combine(&ml_kem, &curve.0, [theirs, ours]))
    }

    /// `table`, if there is one, is that of the point in `public_key`.
    fn send(
        self,
        (public_key, table): (&[u8], Option<Table<'_>>),
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let invalid = CryptoError::InvalidPublicKey;
        let (key, theirs) = public_key.split_last_chunk().ok_or(invalid)?;
        let (ciphertext, ours) =
            ciphertext.split_last_chunk_mut().ok_or(CryptoError::InvalidCiphertext)?;
        let ml_kem = ML_KEM_768.encapsulate(key, random, ciphertext)?;
        let (mut scalar, mut curve) = (Wiped::EMPTY, Wiped::EMPTY);
        random.fill(&mut scalar.0)?;
        *ours = x25519::public_key(&scalar.0);
        match table {
            Some(table) => table.agree(&scalar.0, &mut curve.0),
            None => x25519::agree(&scalar.0, theirs, &mut curve.0),
        }
        .or(Err(invalid))?;
        Ok(self.combine(&ml_kem, &curve.0, [ours, theirs]))
    }
}

impl Kem for Hybrid {
    fn sizes(&self) -> KemSizes {
        let sizes = ML_KEM_768.sizes();
        KemSizes::new(sizes.public_key + 32, sizes.ciphertext + 32)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(SecretBytes::concat(&[&ML_KEM_768.generate(random)?, &new_scalar(random)?]))
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        let (key, scalar) = private_key.split_last_chunk::<32>().ok_or(BAD_PRIVATE_KEY)?;
        Ok([&ML_KEM_768.public_key(key)?[..], &point(scalar)?].concat())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.send((public_key, None), random, ciphertext)
    }

    fn decapsulate(&self, key: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let (key, scalar) = key.split_last_chunk::<32>().ok_or(BAD_PRIVATE_KEY)?;
        let ml_kem = |ciphertext: &[u8]| ML_KEM_768.decapsulate(key, ciphertext);
        self.receive(&ml_kem, (scalar, &point(scalar)?), ciphertext)
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let (key, ours) = public_key.split_last_chunk_mut().ok_or(CryptoError::InvalidPublicKey)?;
        let (ml_kem, scalar) = (ML_KEM_768.share(random, key)?, new_scalar(random)?);
        *ours = point(&scalar)?;
        Ok(Box::new(HybridShare { hybrid: *self, ml_kem, scalar, point: *ours }))
    }
}

/// Encapsulates to a server's key, with the table of its point if the device has that.
pub(super) fn encapsulate(
    server_key: &[u8],
    table: Option<Table<'_>>,
    random: &mut dyn Random,
    ciphertext: &mut [u8],
) -> Result<SecretBytes, CryptoError> {
    Hybrid::Certified.send((server_key, table), random, ciphertext)
}

/// The length of a client's MLKEM768-X25519 key as a device holds it: ML-KEM-768's expanded private
/// key, the X25519 scalar, and its public point.
pub const HYBRID_KEY_LEN: usize = crate::ML_KEM_768.private_key_len() + 64;

/// Makes a device's form of an MLKEM768-X25519 key from the seed in its key file.
pub fn expand_hybrid_key(seed: &[u8; 32], key: &mut [u8; HYBRID_KEY_LEN]) {
    let mut seeds = Wiped::<96>::EMPTY;
    SHAKE256.hash(&[seed], &mut seeds.0);
    let (Some(ml_kem_seed), Some(scalar)) = (seeds.0.first_chunk(), seeds.0.last_chunk()) else {
        return;
    };
    // Only a wrong length could fail.
    _ = crate::ML_KEM_768.generate_from_seed(ml_kem_seed, &mut key[..HYBRID_KEY_LEN - 64]);
    key[HYBRID_KEY_LEN - 64..][..32].copy_from_slice(scalar);
    key[HYBRID_KEY_LEN - 32..].copy_from_slice(&x25519::public_key(scalar));
}

/// The client's own key, where it lies.
#[derive(Clone, Copy)]
pub(super) struct HybridKey<'a> {
    ml_kem: PrivateKey<'a>,
    scalar: &'a [u8; 32],
    point: &'a [u8; 32],
}

impl<'a> HybridKey<'a> {
    /// The point is taken as it is stored. If it is not the scalar's, every handshake fails.
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let (rest, point) = bytes.split_last_chunk().ok_or(Error::InvalidPrivateKey)?;
        let (ml_kem, scalar) = rest.split_last_chunk().ok_or(Error::InvalidPrivateKey)?;
        Ok(Self { ml_kem: ML_KEM_768.0.private_key(ml_kem)?, scalar, point })
    }

    /// The public key, which does not lie in one piece.
    pub(super) fn public_parts(&self) -> [&'a [u8]; 2] {
        [self.ml_kem.public_key().as_bytes(), self.point]
    }
}

impl DecapsulationKey for HybridKey<'_> {
    /// The ML-KEM half alone. The engine's client never asks for it.
    fn public_key(&self) -> &[u8] {
        self.public_parts()[0]
    }

    fn private_key(&self) -> SecretBytes {
        SecretBytes::concat(&[self.ml_kem.as_bytes(), self.scalar])
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let ml_kem = |ciphertext: &[u8]| ml_kem::decapsulate(self.ml_kem, ciphertext);
        Hybrid::Certified.receive(&ml_kem, (self.scalar, self.point), ciphertext)
    }
}

struct HybridShare {
    hybrid: Hybrid,
    ml_kem: Share,
    scalar: SecretBytes,
    point: [u8; 32],
}

impl EphemeralKey for HybridShare {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let ml_kem = |ciphertext: &[u8]| ml_kem::decapsulate(self.ml_kem.key(), ciphertext);
        self.hybrid.receive(&ml_kem, (&self.scalar, &self.point), ciphertext)
    }
}

fn new_scalar(random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
    let mut scalar = SecretBytes::zeroed(32);
    random.fill(&mut scalar).map(|()| scalar)
}

fn point(scalar: &[u8]) -> Result<[u8; 32], CryptoError> {
    sized(scalar).map(x25519::public_key)
}

fn sized(scalar: &[u8]) -> Result<&[u8; 32], CryptoError> {
    scalar.try_into().or(Err(BAD_PRIVATE_KEY))
}
