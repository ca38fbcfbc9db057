//! The elliptic curves: their scalars, their points, and Diffie-Hellman on them.

use std::any::Any;

use aws_lc_rs::agreement;
use kemtls_traits::{CryptoError, Random, SecretBytes};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::{
    kem::deliver,
    tuned::{self, Exchange, KnownPoint, PendingAgreement, X25519Function},
};

pub(crate) struct Curve {
    pub(crate) scalar_len: usize,
    pub(crate) point_len: usize,
    /// The DER of the curve's OID.
    pub(crate) oid: &'static [u8],
    /// The bits of a scalar's first byte that can be set.
    top_bits: u8,
    algorithm: &'static agreement::Algorithm,
    tuned: fn() -> Option<&'static dyn X25519Function>,
}

pub(crate) static X25519: Curve = Curve {
    scalar_len: 32,
    point_len: 32,
    oid: b"\x06\x03\x2b\x65\x6e",
    top_bits: 0xff,
    algorithm: &agreement::X25519,
    tuned: tuned::x25519,
};

pub(crate) static P256: Curve = Curve {
    scalar_len: 32,
    point_len: 65,
    oid: b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
    top_bits: 0xff,
    algorithm: &agreement::ECDH_P256,
    tuned: || None,
};

pub(crate) static P384: Curve = Curve {
    scalar_len: 48,
    point_len: 97,
    oid: b"\x06\x05\x2b\x81\x04\x00\x22",
    top_bits: 0xff,
    algorithm: &agreement::ECDH_P384,
    tuned: || None,
};

pub(crate) static P521: Curve = Curve {
    scalar_len: 66,
    point_len: 133,
    oid: b"\x06\x05\x2b\x81\x04\x00\x23",
    top_bits: 0x01,
    algorithm: &agreement::ECDH_P521,
    tuned: || None,
};

/// A scalar and its point.
pub(crate) struct KeyPair {
    curve: &'static Curve,
    scalar: SecretBytes,
    backend: Backend,
}

/// The variants have one size. The unused bytes of a smaller one would carry whatever secrets were
/// on the stack to the heap, where nothing wipes them.
enum Backend {
    General(Box<(agreement::PrivateKey, agreement::PublicKey)>),
    Tuned(Box<Tuned>),
}

struct Tuned {
    function: &'static dyn X25519Function,
    point: [u8; 32],
}

impl Curve {
    /// Draws scalars from `random` until one is in range. The library's own generator would cost
    /// a short-lived process its start-up time.
    pub(crate) fn generate(&'static self, random: &mut dyn Random) -> Result<KeyPair, CryptoError> {
        // A draw fails with probability 2^-32 at most, so only a broken source gets past four.
        for _ in 0..4 {
            let mut scalar = SecretBytes::zeroed(self.scalar_len);
            random.fill(&mut scalar)?;
            if let Some(top) = scalar.first_mut() {
                *top &= self.top_bits;
            }
            if let Ok(pair) = self.key_pair(scalar) {
                return Ok(pair);
            }
        }
        Err(CryptoError::NoRandomness)
    }

    pub(crate) fn key_pair(&'static self, scalar: SecretBytes) -> Result<KeyPair, CryptoError> {
        if scalar.len() != self.scalar_len {
            return Err(CryptoError::InvalidPrivateKey("the scalar has the wrong length"));
        }
        if let (Some(function), Ok(bytes)) = ((self.tuned)(), (*scalar).try_into()) {
            let backend =
                Backend::Tuned(Box::new(Tuned { function, point: function.point(bytes) }));
            return Ok(KeyPair { curve: self, scalar, backend });
        }
        let private = agreement::PrivateKey::from_private_key(self.algorithm, &scalar)
            .map_err(|_| CryptoError::InvalidPrivateKey("the scalar is out of range"))?;
        let point = private
            .compute_public_key()
            .map_err(|_| CryptoError::Failed("the curve point could not be computed"))?;
        Ok(KeyPair { curve: self, scalar, backend: Backend::General(Box::new((private, point))) })
    }

    /// Makes a key, writes its point to `point`, and gives its secret with `peer`.
    pub(crate) fn exchange(
        &'static self,
        peer: &[u8],
        random: &mut dyn Random,
        point: &mut [u8],
        pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        if let (Some(function), Ok(peer)) = ((self.tuned)(), peer.try_into()) {
            return x25519_exchange(random, point, |scalar| {
                function.exchange_beside(scalar, peer, pending)
            });
        }
        let pair = self.generate(random)?;
        deliver(pair.point(), point)?;
        pair.agree(peer).ok_or(CryptoError::InvalidPublicKey)
    }

    /// Prepares for many exchanges with `peer`, if that gains anything.
    pub(crate) fn keep(&self, peer: &[u8]) -> Option<Box<dyn KnownPoint>> {
        (self.tuned)()?.keep(peer.try_into().ok()?)
    }

    /// Whether `point` is encoded as TLS 1.3 requires. The library would also take compressed
    /// points and whole SubjectPublicKeyInfos.
    pub(crate) fn is_encoded_point(&self, point: &[u8]) -> bool {
        point.len() == self.point_len && (self.is_x25519() || point.first() == Some(&4))
    }

    /// Whether [`KeyPair::agree`] will accept `point`, found without a multiplication.
    pub(crate) fn is_valid_point(&self, point: &[u8]) -> bool {
        if self.is_x25519() {
            return point.try_into().is_ok_and(|point| !has_small_order(point));
        }
        self.parse(point).is_some()
    }

    /// The library checks here that a point of a NIST curve lies on it.
    fn parse(&self, point: &[u8]) -> Option<agreement::ParsedPublicKey> {
        let unparsed = agreement::UnparsedPublicKey::new(self.algorithm, point);
        self.is_encoded_point(point).then(|| unparsed.try_into().ok())?
    }

    fn is_x25519(&self) -> bool {
        *self.algorithm == agreement::X25519
    }
}

/// Runs `exchange` with a fresh scalar, which is drawn as [`Curve::generate`] draws it.
pub(crate) fn x25519_exchange(
    random: &mut dyn Random,
    point: &mut [u8],
    exchange: impl FnOnce(&[u8; 32]) -> Exchange,
) -> Result<SecretBytes, CryptoError> {
    let mut scalar = Zeroizing::new([0; 32]);
    random.fill(&mut *scalar)?;
    let (ours, secret) = exchange(&scalar);
    deliver(&ours, point)?;
    secret.ok_or(CryptoError::InvalidPublicKey)
}

impl KeyPair {
    pub(crate) fn scalar(&self) -> &[u8] {
        &self.scalar
    }

    pub(crate) fn point(&self) -> &[u8] {
        match &self.backend {
            Backend::General(keys) => keys.1.as_ref(),
            Backend::Tuned(tuned) => &tuned.point,
        }
    }

    /// The shared secret, unless `peer` is no valid point or the X25519 result is zero.
    pub(crate) fn agree(&self, peer: &[u8]) -> Option<SecretBytes> {
        match &self.backend {
            Backend::General(keys) => {
                agreement::agree(&keys.0, self.curve.parse(peer)?, (), |secret| Ok(secret.into()))
                    .ok()
            }
            Backend::Tuned(tuned) => {
                tuned.function.agree(self.scalar().try_into().ok()?, peer.try_into().ok()?)
            }
        }
    }

    /// An agreement for [`Curve::exchange`] to run beside its own, if that gains anything.
    pub(crate) fn begin_agreement(&self, peer: &[u8]) -> Option<Box<PendingAgreement>> {
        if !matches!(&self.backend, Backend::Tuned(tuned) if tuned.function.runs_two_at_once()) {
            return None;
        }
        let (scalar, peer): (&[u8; 32], _) =
            (self.scalar().try_into().ok()?, peer.try_into().ok()?);
        // The scalar goes straight to the heap, and leaves no copy on the stack.
        let mut pending = Box::new(PendingAgreement { scalar: [0; 32].into(), peer, secret: None });
        pending.scalar.copy_from_slice(scalar);
        Some(pending)
    }

    /// As [`Self::agree`], but takes the result of `pending` if that is this very agreement, and may
    /// do `pending` if that is hashing.
    pub(crate) fn agree_beside(&self, peer: &[u8], pending: &mut dyn Any) -> Option<SecretBytes> {
        let Backend::Tuned(tuned) = &self.backend else { return self.agree(peer) };
        let Some(pending) = pending.downcast_mut::<PendingAgreement>() else {
            let (scalar, peer) = (self.scalar().try_into().ok()?, peer.try_into().ok()?);
            return tuned.function.agree_beside(scalar, peer, pending);
        };
        let is_same = pending.peer == peer && bool::from(pending.scalar.ct_eq(self.scalar()));
        pending.secret.take().filter(|_| is_same).or_else(|| self.agree(peer))
    }
}

/// The u-coordinates that X25519 takes to zero under every scalar, as little-endian halves:
/// 0, 1, the two of order 8, p - 1, p and p + 1.
const SMALL_ORDER: [[u128; 2]; 7] = [
    [0, 0],
    [1, 0],
    [0x6ac49ff1_fae35616_aeb8413b_7c7aebe0, 0x00b8495f_16056286_fdb1329c_eb8d09da],
    [0x5bef839c_55b1d0b1_248c50a3_bc959c5f, 0x57119fd0_dd4e22d8_868e1c58_c45c4404],
    [u128::MAX - 19, u128::MAX >> 1],
    [u128::MAX - 18, u128::MAX >> 1],
    [u128::MAX - 17, u128::MAX >> 1],
];

fn has_small_order(point: &[u8; 32]) -> bool {
    // X25519 ignores the top bit (RFC 7748, section 5).
    matches!(point.as_chunks().0, &[low, high] if SMALL_ORDER
        .contains(&[u128::from_le_bytes(low), u128::from_le_bytes(high) & (u128::MAX >> 1)]))
}

#[cfg(test)]
mod tests {
    use kemtls_traits::Hash;

    use super::*;
    use crate::{SystemRandom, symmetric::hash::SHA256};

    /// What a CPU without graviola's features gets.
    static GENERAL_X25519: Curve = Curve { tuned: || None, ..X25519 };

    #[test]
    fn both_back_ends_of_x25519_give_the_same_points_and_secrets() {
        for seed in 0..32 {
            let bytes = |salt: u8| SecretBytes::from(&*SHA256.hash(&[&[seed, salt]]));
            let [tuned, general] =
                [&X25519, &GENERAL_X25519].map(|x| x.key_pair(bytes(0)).unwrap());
            assert_eq!(tuned.point(), general.point());
            // Any bytes are a point, with the top bit set or not, on the curve or its twist.
            assert_eq!(*tuned.agree(&bytes(1)).unwrap(), *general.agree(&bytes(1)).unwrap());
        }
    }

    #[test]
    fn the_result_of_another_agreement_is_not_taken() {
        let [ours, other] = [(); 2].map(|()| X25519.generate(&mut SystemRandom).unwrap());
        let expected = ours.agree(other.point()).unwrap();
        for (key, peer) in [(&other, other.point()), (&ours, ours.point())] {
            let scalar = Zeroizing::new(key.scalar().try_into().unwrap());
            let (secret, peer) = (key.agree(peer), peer.try_into().unwrap());
            let pending = &mut PendingAgreement { scalar, peer, secret };
            assert_eq!(*ours.agree_beside(other.point(), pending).unwrap(), *expected);
        }
    }

    #[test]
    fn every_listed_small_order_point_is_refused_by_the_check_and_by_the_multiplication() {
        let pairs = [&X25519, &GENERAL_X25519].map(|x| x.generate(&mut SystemRandom).unwrap());
        for [low, high] in SMALL_ORDER {
            for top_bit in [0, 1 << 127] {
                let point = [low.to_le_bytes(), (high | top_bit).to_le_bytes()].concat();
                assert!(!X25519.is_valid_point(&point));
                assert!(pairs.iter().all(|pair| pair.agree(&point).is_none()));
            }
        }
    }
}
