//! ML-KEM-768 and X25519, in that order in keys, ciphertexts and secrets.

use alloc::{boxed::Box, vec::Vec};

use kemtls_traits::{CryptoError, EphemeralKey, Kem, KemSizes, Random, SecretBytes};
use x25519_dalek::{X25519_BASEPOINT_BYTES, x25519};

use super::{
    ml_kem::{self, Share},
    rows::ML_KEM_768,
};
use crate::{encoding::difference, sponge::SHA3_256, symmetric::Wiped};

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
        let curve = agree(scalar, theirs)?.ok_or(invalid)?;
        Ok(self.combine(&decapsulate(ciphertext)?, &curve, [theirs, ours]))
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
        let invalid = CryptoError::InvalidPublicKey;
        let (key, theirs) = public_key.split_last_chunk().ok_or(invalid)?;
        let (ciphertext, ours) =
            ciphertext.split_last_chunk_mut().ok_or(CryptoError::InvalidCiphertext)?;
        let ml_kem = ML_KEM_768.encapsulate(key, random, ciphertext)?;
        let scalar = new_scalar(random)?;
        *ours = point(&scalar)?;
        Ok(self.combine(&ml_kem, &agree(&scalar, theirs)?.ok_or(invalid)?, [ours, theirs]))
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
    Ok(multiply(sized(scalar)?, &X25519_BASEPOINT_BYTES))
}

/// `None` for a point of small order (RFC 8446, section 7.4.2).
fn agree(scalar: &[u8], point: &[u8; 32]) -> Result<Option<SecretBytes>, CryptoError> {
    let shared = Wiped(multiply(sized(scalar)?, point));
    Ok((core::hint::black_box(difference(&shared.0, &[0; 32])) != 0).then(|| shared.0[..].into()))
}

fn sized(scalar: &[u8]) -> Result<&[u8; 32], CryptoError> {
    scalar.try_into().or(Err(BAD_PRIVATE_KEY))
}

/// Not inlined, so that its frame and ML-KEM's are never on the stack together.
#[inline(never)]
fn multiply(scalar: &[u8; 32], point: &[u8; 32]) -> [u8; 32] {
    x25519(*scalar, *point)
}
