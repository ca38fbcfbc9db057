//! Private keys under a passphrase: PKCS#8 with PBES2 (RFC 8018), through the `pkcs5` crate. This
//! module bounds the work that a file can demand, and names what it cannot open.

mod legacy;
mod long_salt;
mod pkcs12;

use kemtls_crypto::SystemRandom;
use kemtls_der::{self as asn1, OCTET_STRING, Reader, SEQUENCE};
use kemtls_traits::{Random, SecretBytes};
use kemtls_x509::{Loading, algorithm::Identifier, ber, input};
use pkcs5::{
    der::{self, Decode, Encode},
    pbes2::{self, Kdf, Parameters, ScryptParams},
};

pub(crate) use self::pkcs12::open as open_pkcs12;
use crate::{Error, ErrorKind, LoadOptions};

/// The rounds of PBKDF2 for new keys. Unlike scrypt, it reads no address that depends on the
/// passphrase.
const ITERATIONS: u32 = 600_000;

/// A file sets its own cost. These bounds, of some seconds each, are far above what tools write.
const MAX_ITERATIONS: u32 = 10_000_000;
const MAX_SCRYPT_MEMORY: u64 = 256 << 20;
const MAX_SCRYPT_LANES: u16 = 16;
/// Besides its N blocks, scrypt takes p + 1 more.
const MAX_SCRYPT_BLOCK: u16 = 1024;

const DAMAGED: ErrorKind = ErrorKind::Malformed("encrypted private key");

/// The EncryptedPrivateKeyInfo of a PKCS#8 key: PBKDF2 over HMAC-SHA256, and AES-256 in CBC mode.
pub(crate) fn encrypt(pkcs8: &[u8], passphrase: &[u8]) -> Result<Vec<u8>, Error> {
    if passphrase.is_empty() {
        return Err(ErrorKind::InvalidRequest("an empty passphrase would protect nothing").into());
    }
    let encrypt = || {
        let (mut salt, mut iv) = ([0; 16], [0; 16]);
        SystemRandom.fill(&mut salt).and_then(|()| SystemRandom.fill(&mut iv)).ok()?;
        let scheme = Parameters::generate_pbkdf2_sha256_aes256cbc(ITERATIONS, &salt, iv).ok()?;
        let mut padded = SecretBytes::concat(&[pkcs8, &[0; 16]]);
        let ciphertext = scheme.encrypt_in_place(passphrase, &mut padded, pkcs8.len()).ok()?;
        let mut room = [0; 128];
        let scheme = pkcs5::EncryptionScheme::from(scheme).encode_to_slice(&mut room).ok()?;
        Some(asn1::sequence(&[scheme, &asn1::encode(OCTET_STRING, &[ciphertext])]))
    };
    Ok(encrypt().ok_or(ErrorKind::EncryptionFailed)?)
}

/// The PKCS#8 key in an EncryptedPrivateKeyInfo. `None` stands for OpenSSL's traditional form.
pub(crate) fn decrypt(der: Option<&[u8]>, options: LoadOptions<'_>) -> Result<SecretBytes, Error> {
    let der = der.ok_or_else(input::traditional_encryption)?;
    let mut fields = Reader::new(asn1::only(SEQUENCE, der).ok_or(DAMAGED)?);
    let scheme = Identifier::parse(fields.content(SEQUENCE).ok_or(DAMAGED)?)?;
    decrypt_with(&scheme, fields.content(OCTET_STRING).ok_or(DAMAGED)?, options)
}

/// The DER of the SEQUENCE that `ciphertext` holds.
fn decrypt_with(
    scheme: &Identifier<'_>,
    ciphertext: &[u8],
    options: LoadOptions<'_>,
) -> Result<SecretBytes, Error> {
    if scheme.oid != pbes2::PBES2_OID.to_string() {
        return legacy::decrypt(scheme, ciphertext, options);
    }
    let mut text = SecretBytes::from(ciphertext);
    check_cipher(scheme.parameters, text.len())?;
    let (parameters, long_salt) = long_salt::split_off(scheme.parameters).ok_or(DAMAGED)?;
    let parameters = Parameters::from_der(&parameters).map_err(|cause| match cause.kind() {
        der::ErrorKind::OidUnknown { oid } => unsupported(format!("the key derivation {oid}")),
        _ => DAMAGED.into(),
    })?;
    check_cost(&parameters.kdf)?;

    let key = match long_salt {
        Some(salt) => long_salt::decrypt(&parameters, salt, options, &mut text)?,
        None => match parameters.decrypt_in_place(&*options.get_passphrase()?, &mut text) {
            Err(pkcs5::Error::DecryptFailed) => None,
            decrypted => Some(decrypted.map_err(|_| DAMAGED)?),
        },
    };
    Ok(key.and_then(as_sequence).ok_or(ErrorKind::WrongPassphrase)?)
}

/// CBC has no tag, so a wrong passphrase shows only in the shape of what comes out.
fn as_sequence(plaintext: &[u8]) -> Option<SecretBytes> {
    ber::to_der(plaintext)
        .filter(|der| der.starts_with(&[SEQUENCE]))
        .map(|der| SecretBytes::from(&der[..]))
}

fn check_rounds(rounds: u64) -> Result<u32, Error> {
    match u32::try_from(rounds) {
        Ok(0) => Err(DAMAGED.into()),
        Ok(rounds @ ..=MAX_ITERATIONS) => Ok(rounds),
        _ => Err(unsupported(format!(
            "{rounds} rounds of its key derivation, where the limit is {MAX_ITERATIONS}"
        ))),
    }
}

/// Admits AES and triple DES in CBC mode, with an IV of one block and a text of whole ones. This
/// comes before `pkcs5` reads the parameters, since it panics on a short IV for triple DES.
fn check_cipher(parameters: &[u8], text_len: usize) -> Result<(), Error> {
    let cipher = Reader::new(asn1::only(SEQUENCE, parameters).ok_or(DAMAGED)?).nth(1);
    let cipher = Identifier::parse(cipher.ok_or(DAMAGED)?.content)?;
    let block_len = match cipher.oid.parse() {
        Ok(pbes2::AES_128_CBC_OID | pbes2::AES_192_CBC_OID | pbes2::AES_256_CBC_OID) => 16,
        // `openssl req` chose this before version 3.5.
        Ok(pbes2::DES_EDE3_CBC_OID) => 8,
        _ => return Err(unsupported(format!("the cipher {}", cipher.name()))),
    };
    let iv = asn1::only(OCTET_STRING, cipher.parameters).ok_or(DAMAGED)?;
    match iv.len() == block_len && text_len > 0 && text_len.is_multiple_of(block_len) {
        true => Ok(()),
        false => Err(DAMAGED.into()),
    }
}

fn check_cost(kdf: &Kdf) -> Result<(), Error> {
    match *kdf {
        Kdf::Pbkdf2(cost) => check_rounds(cost.iteration_count.into()).map(drop),
        Kdf::Scrypt(ScryptParams {
            cost_parameter: n, block_size: r, parallelization: p, ..
        }) => {
            if n.saturating_mul(128 * u64::from(r)) > MAX_SCRYPT_MEMORY
                || r > MAX_SCRYPT_BLOCK
                || p > MAX_SCRYPT_LANES
            {
                return Err(unsupported(format!(
                    "scrypt at N={n}, r={r}, p={p}, where the limit is {} MiB, \
                     r={MAX_SCRYPT_BLOCK} and p={MAX_SCRYPT_LANES}",
                    MAX_SCRYPT_MEMORY >> 20
                )));
            }
            // `pkcs5` would panic if N were zero.
            if n.is_power_of_two() && r > 0 && p > 0 { Ok(()) } else { Err(DAMAGED.into()) }
        }
        _ => Err(unsupported(format!("the key derivation {}", kdf.oid()))),
    }
}

fn unsupported(what: String) -> Error {
    ErrorKind::UnsupportedEncryption(what).into()
}
