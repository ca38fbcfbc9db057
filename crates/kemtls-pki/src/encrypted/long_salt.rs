//! Keys whose salt has more than the 32 bytes that `pkcs5` can hold, as `openssl pkcs8 -saltlen 64`
//! writes them. `pkcs5` reads their other parameters, and AWS-LC runs PBKDF2 and AES.

use aws_lc_rs::{
    cipher::{self, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey},
    pbkdf2,
};
use kemtls_der::{self as asn1, OCTET_STRING, Reader, SEQUENCE};
use kemtls_traits::SecretBytes;
use kemtls_x509::Loading;
use pkcs5::pbes2::{EncryptionScheme, Parameters, Pbkdf2Prf, Salt};

use super::{DAMAGED, unsupported};
use crate::{Error, LoadOptions};

/// PBES2-params that `pkcs5` can read, and the salt that had to be taken out of them, if any.
pub(super) fn split_off(parameters: &[u8]) -> Option<(Vec<u8>, Option<&[u8]>)> {
    let mut parts = Reader::new(asn1::only(SEQUENCE, parameters)?);
    let mut kdf = Reader::new(parts.content(SEQUENCE)?);
    let oid = kdf.element(asn1::OID)?.encoded;
    let mut cost = Reader::new(kdf.content(SEQUENCE).unwrap_or_default());
    let Some(salt) = cost.content(OCTET_STRING).filter(|salt| salt.len() > Salt::MAX_LEN) else {
        return Some((parameters.into(), None));
    };
    let kdf = asn1::sequence(&[oid, &asn1::sequence(&[&[OCTET_STRING, 0], cost.rest()])]);
    Some((asn1::sequence(&[&kdf, parts.rest()]), Some(salt)))
}

/// Decrypts `text` in place. The result is `None` if its padding is wrong.
pub(super) fn decrypt<'a>(
    parameters: &Parameters,
    salt: &[u8],
    options: LoadOptions<'_>,
    text: &'a mut [u8],
) -> Result<Option<&'a [u8]>, Error> {
    let refusal = || unsupported(format!("a salt of {} bytes under these algorithms", salt.len()));
    let cost = parameters.kdf.pbkdf2().ok_or_else(refusal)?;
    let hash = match cost.prf {
        Pbkdf2Prf::HmacWithSha1 => pbkdf2::PBKDF2_HMAC_SHA1,
        Pbkdf2Prf::HmacWithSha256 => pbkdf2::PBKDF2_HMAC_SHA256,
        Pbkdf2Prf::HmacWithSha384 => pbkdf2::PBKDF2_HMAC_SHA384,
        Pbkdf2Prf::HmacWithSha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        _ => return Err(refusal()),
    };
    let (aes, iv) = match parameters.encryption {
        EncryptionScheme::Aes128Cbc { iv } => (&cipher::AES_128, iv),
        EncryptionScheme::Aes192Cbc { iv } => (&cipher::AES_192, iv),
        EncryptionScheme::Aes256Cbc { iv } => (&cipher::AES_256, iv),
        _ => return Err(refusal()),
    };
    let rounds = cost.iteration_count.try_into().map_err(|_| DAMAGED)?;
    let mut key = SecretBytes::zeroed(parameters.encryption.key_size());
    pbkdf2::derive(hash, rounds, salt, &options.get_passphrase()?, &mut key);
    let key = UnboundCipherKey::new(aes, &key).and_then(PaddedBlockDecryptingKey::cbc_pkcs7);
    let key = key.map_err(|_| DAMAGED)?;
    Ok(key.decrypt(text, DecryptionContext::Iv128(iv.into())).ok().map(|plain| &*plain))
}
