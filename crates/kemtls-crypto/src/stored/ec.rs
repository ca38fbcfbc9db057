//! RFC 5915's ECPrivateKey.

use kemtls_der::{self as der, Reader};
use kemtls_traits::{CryptoError, CryptoError::InvalidPrivateKey, SecretBytes};

use crate::curve::{Curve, KeyPair};

const VERSION: &[u8] = &[der::INTEGER, 1, 1];
const PARAMETERS: u8 = 0xa0;
const PUBLIC_KEY: u8 = 0xa1;
const MALFORMED: CryptoError = InvalidPrivateKey("it is not an ECPrivateKey");

/// The form for a key by itself: PKCS#8 names the curve, and some readers need the point.
pub(crate) fn write_with_point(pair: &KeyPair) -> SecretBytes {
    let point = der::bit_string(pair.point());
    write(pair, &der::encode(PUBLIC_KEY, &[&point]))
}

/// The form that the composite drafts require: the curve, and no point.
pub(crate) fn write_with_curve(curve: &Curve, pair: &KeyPair) -> SecretBytes {
    write(pair, &der::encode(PARAMETERS, &[curve.oid]))
}

fn write(pair: &KeyPair, last: &[u8]) -> SecretBytes {
    let scalar = SecretBytes::from(der::encode(der::OCTET_STRING, &[pair.scalar()]));
    der::sequence(&[VERSION, &scalar, last]).into()
}

/// Reads any form, and checks the curve and the point where they are given.
pub(crate) fn read(curve: &'static Curve, stored: &[u8]) -> Result<KeyPair, CryptoError> {
    let fields = der::only(der::SEQUENCE, stored).and_then(|all| all.strip_prefix(VERSION));
    let mut fields = Reader::new(fields.ok_or(MALFORMED)?);
    let scalar = fields.content(der::OCTET_STRING).ok_or(MALFORMED)?;
    let parameters = fields.content(PARAMETERS);
    let public_key = fields.content(PUBLIC_KEY);
    fields.end().ok_or(MALFORMED)?;
    if parameters.is_some_and(|oid| oid != curve.oid) {
        return Err(InvalidPrivateKey("it is for another curve"));
    }

    // Some writers drop leading zeros, which half of all P-521 scalars have.
    let padding = vec![0; curve.scalar_len.saturating_sub(scalar.len()).min(2)];
    let pair = curve.key_pair(SecretBytes::concat(&[&padding, scalar]))?;

    if let Some(public_key) = public_key {
        let bits = der::only(der::BIT_STRING, public_key).and_then(|bits| bits.strip_prefix(&[0]));
        if !is_same_point(bits.ok_or(MALFORMED)?, pair.point()) {
            return Err(InvalidPrivateKey("its public point does not belong to its scalar"));
        }
    }
    Ok(pair)
}

fn is_same_point(given: &[u8], uncompressed: &[u8]) -> bool {
    match (given, uncompressed) {
        ([form @ (2 | 3), x @ ..], [_, both @ ..]) => {
            both.get(..both.len() / 2) == Some(x) && both.last().map(|y| y & 1) == Some(form & 1)
        }
        _ => given == uncompressed,
    }
}
