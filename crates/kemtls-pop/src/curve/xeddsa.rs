//! XEdDSA (Perrin, 2016): an Ed25519 signature by an X25519 key. A u-coordinate names two Edwards
//! points, of which the one with sign bit 0 is the public key.

use curve25519_dalek::{EdwardsPoint, MontgomeryPoint, Scalar, scalar::clamp_integer};
use sha2::{Digest, Sha512};
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

use crate::{Error, secret::Buffer};

pub(super) fn generate() -> Result<(Buffer<u8>, Vec<u8>), Error> {
    let private_key = Buffer::random(32)?;
    let point = MontgomeryPoint::mul_base(&*scalar(&private_key)?);
    Ok((private_key, point.as_bytes().to_vec()))
}

pub(super) fn sign(private_key: &[u8], message: &[u8]) -> Result<Vec<u8>, Error> {
    let k = scalar(private_key)?;
    let mut public = EdwardsPoint::mul_base(&k).compress().to_bytes();
    let a = Zeroizing::new(Scalar::conditional_select(&k, &-*k, Choice::from(public[31] >> 7)));
    public[31] &= 0x7f;

    let r =
        Zeroizing::new(hash(&[&[0xfe], &[0xff; 31], a.as_bytes(), message, &Buffer::random(64)?]));
    let commitment = EdwardsPoint::mul_base(&r).compress().to_bytes();
    let s = *r + hash(&[&commitment, &public, message]) * *a;
    Ok([commitment, s.to_bytes()].concat())
}

/// Stricter than XEdDSA asks: s is reduced, and the key is one that X25519 can make. Anybody could
/// sign for a point of small order.
pub(super) fn verify(point: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Error> {
    let public = point.try_into().ok().and_then(|u| MontgomeryPoint(u).to_edwards(0));
    let public = public
        .filter(|public| public.to_montgomery().as_bytes() == point)
        .filter(|public| !public.is_small_order() && public.is_torsion_free())
        .ok_or(Error::MalformedPublicKey)?;
    let (commitment, s) = signature.split_last_chunk().ok_or(Error::CurveSignature)?;
    let s = Scalar::from_canonical_bytes(*s).into_option().ok_or(Error::CurveSignature)?;
    let h = hash(&[commitment, public.compress().as_bytes(), message]);
    let expected = EdwardsPoint::vartime_double_scalar_mul_basepoint(&h, &-public, &s);
    if expected.compress().as_bytes() == commitment { Ok(()) } else { Err(Error::CurveSignature) }
}

fn scalar(private_key: &[u8]) -> Result<Zeroizing<Scalar>, Error> {
    let bytes = private_key.try_into().map_err(|_| Error::CurveFailed)?;
    Ok(Zeroizing::new(Scalar::from_bytes_mod_order(clamp_integer(bytes))))
}

fn hash(parts: &[&[u8]]) -> Scalar {
    let digest = parts.iter().fold(Sha512::new(), Digest::chain_update).finalize();
    Scalar::from_bytes_mod_order_wide(&digest.into())
}
