//! Private keys under a passphrase: PKCS#8 with PBES2 (RFC 8018), by PBKDF2 or scrypt (RFC 7914).
//!
//! The `pkcs5` crate would do this too, but it refuses salts of over 32 bytes, which OpenSSL can
//! write, and does not wipe the key that it derives.

use std::num::NonZeroU32;

use aws_lc_rs::{
    cipher::{
        self, DecryptingKey, DecryptionContext, EncryptingKey, EncryptionContext, UnboundCipherKey,
    },
    pbkdf2,
};
use des::{
    TdesEde3,
    cipher::{BlockCipherDecrypt, KeyInit},
};
use kemtls_crypto::SystemRandom;
use kemtls_der::{self as asn1, Reader, SEQUENCE};
use kemtls_traits::{Random, SecretBytes};
use kemtls_x509::{
    Loading,
    algorithm::{self, Identifier},
    input,
};

use crate::{Error, ErrorKind, LoadOptions};

const PBES2: &str = "1.2.840.113549.1.5.13";
const PBKDF2: &str = "1.2.840.113549.1.5.12";
const HMAC_SHA256: &str = "1.2.840.113549.2.9";
const AES_256_CBC: &str = "2.16.840.1.101.3.4.1.42";

/// The rounds of PBKDF2 for new keys. Unlike scrypt, it reads no address that depends on the
/// passphrase.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// A file sets its own cost. These bounds, of some seconds each, are far above what tools write.
const MAX_ITERATIONS: u64 = 10_000_000;
const MAX_SCRYPT_MEMORY: u64 = 256 << 20;
const MAX_SCRYPT_LANES: u64 = 16;
/// Besides its N blocks, scrypt takes p + 1 more.
const MAX_SCRYPT_BLOCK: u64 = 1024;

const DAMAGED: ErrorKind = ErrorKind::Malformed("encrypted private key");

enum Kdf {
    Pbkdf2(pbkdf2::Algorithm, NonZeroU32),
    Scrypt(scrypt::Params),
}

enum Cipher {
    Aes(&'static cipher::Algorithm),
    /// What `openssl req` chose before version 3.5.
    TripleDes,
}

/// The EncryptedPrivateKeyInfo of a PKCS#8 key: PBKDF2 over HMAC-SHA256, and AES-256 in CBC mode.
pub(crate) fn encrypt(pkcs8: &[u8], passphrase: &[u8]) -> Result<Vec<u8>, Error> {
    const BLOCK_LEN: usize = 16;
    if passphrase.is_empty() {
        return Err(ErrorKind::InvalidRequest("an empty passphrase would protect nothing").into());
    }
    let (mut salt, mut iv) = ([0; 16], [0; BLOCK_LEN]);
    SystemRandom
        .fill(&mut salt)
        .and_then(|()| SystemRandom.fill(&mut iv))
        .map_err(|_| ErrorKind::EncryptionFailed)?;
    let mut key = SecretBytes::zeroed(32);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, &salt, passphrase, &mut key);

    // Padded here, since a buffer that the cipher grew would leave a copy of the key unwiped.
    let padding = BLOCK_LEN - pkcs8.len() % BLOCK_LEN;
    let mut text = SecretBytes::from([pkcs8, &vec![padding as u8; padding]].concat());
    UnboundCipherKey::new(&cipher::AES_256, &key)
        .and_then(EncryptingKey::cbc)
        .and_then(|key| key.less_safe_encrypt(&mut text, EncryptionContext::Iv128(iv.into())))
        .map_err(|_| ErrorKind::EncryptionFailed)?;

    let octets = |bytes: &[u8]| asn1::encode(asn1::OCTET_STRING, &[bytes]);
    let with = |id, parameters: &[u8]| {
        Ok::<_, Error>(asn1::sequence(&[&algorithm::encode((id, &[]))?, parameters]))
    };
    let rounds = asn1::integer(&ITERATIONS.get().to_be_bytes());
    let cost = asn1::sequence(&[&octets(&salt), &rounds, &with(HMAC_SHA256, &[5, 0])?]);
    let parts = asn1::sequence(&[&with(PBKDF2, &cost)?, &with(AES_256_CBC, &octets(&iv))?]);
    Ok(asn1::sequence(&[&with(PBES2, &parts)?, &octets(&text)]))
}

/// The PKCS#8 key in an EncryptedPrivateKeyInfo. None stands for OpenSSL's traditional form.
pub(crate) fn decrypt(der: Option<&[u8]>, options: LoadOptions<'_>) -> Result<SecretBytes, Error> {
    let der = der.ok_or_else(input::traditional_encryption)?;
    let mut fields = Reader::new(asn1::only(SEQUENCE, der).ok_or(DAMAGED)?);
    let scheme = identifier(&mut fields)?;
    let ciphertext = fields.content(asn1::OCTET_STRING).ok_or(DAMAGED)?;
    if scheme.oid != PBES2 {
        return Err(unsupported(&scheme.name()));
    }
    let mut parts = Reader::new(asn1::only(SEQUENCE, scheme.parameters).ok_or(DAMAGED)?);
    let (kdf, salt) = Kdf::read(&identifier(&mut parts)?)?;
    let encryption = identifier(&mut parts)?;
    let (cipher, key_len, block_len) = match encryption.oid.as_str() {
        "2.16.840.1.101.3.4.1.2" => (Cipher::Aes(&cipher::AES_128), 16, 16),
        "2.16.840.1.101.3.4.1.22" => (Cipher::Aes(&cipher::AES_192), 24, 16),
        AES_256_CBC => (Cipher::Aes(&cipher::AES_256), 32, 16),
        "1.2.840.113549.3.7" => (Cipher::TripleDes, 24, 8),
        _ => return Err(unsupported(&format!("the cipher {}", encryption.name()))),
    };
    let iv = asn1::only(asn1::OCTET_STRING, encryption.parameters).ok_or(DAMAGED)?;
    if iv.len() != block_len || ciphertext.is_empty() || ciphertext.len() % block_len != 0 {
        return Err(DAMAGED.into());
    }

    let passphrase = options.get_passphrase()?;
    let mut key = SecretBytes::zeroed(key_len);
    match kdf {
        Kdf::Pbkdf2(hash, rounds) => pbkdf2::derive(hash, rounds, salt, &passphrase, &mut key),
        Kdf::Scrypt(cost) => {
            scrypt::scrypt(&passphrase, salt, &cost, &mut key).map_err(|_| DAMAGED)?;
        }
    }
    let padded = cipher.decrypt(&key, iv, ciphertext).ok_or(DAMAGED)?;
    Ok(unpad(&padded, block_len).ok_or(ErrorKind::WrongPassphrase)?.into())
}

impl Kdf {
    /// The function, within the bounds, and its salt.
    fn read<'a>(function: &Identifier<'a>) -> Result<(Self, &'a [u8]), Error> {
        let read = match function.oid.as_str() {
            PBKDF2 => Self::pbkdf2,
            "1.3.6.1.4.1.11591.4.11" => Self::scrypt,
            _ => return Err(unsupported(&format!("the key derivation {}", function.name()))),
        };
        let mut fields = Reader::new(asn1::only(SEQUENCE, function.parameters).ok_or(DAMAGED)?);
        let salt = fields.content(asn1::OCTET_STRING).ok_or(DAMAGED)?;
        Ok((read(fields)?, salt))
    }

    fn pbkdf2(mut fields: Reader<'_>) -> Result<Self, Error> {
        let rounds = fields.number().ok_or(DAMAGED)?;
        if rounds > MAX_ITERATIONS {
            let what = format!("{rounds} rounds of PBKDF2, where the limit is {MAX_ITERATIONS}");
            return Err(unsupported(&what));
        }
        let _key_len = fields.number();
        let hash = fields.content(SEQUENCE).map(Identifier::parse).transpose()?;
        let hash = match hash.as_ref().map(|hash| hash.oid.as_str()) {
            None | Some("1.2.840.113549.2.7") => pbkdf2::PBKDF2_HMAC_SHA1,
            Some(HMAC_SHA256) => pbkdf2::PBKDF2_HMAC_SHA256,
            Some("1.2.840.113549.2.10") => pbkdf2::PBKDF2_HMAC_SHA384,
            Some("1.2.840.113549.2.11") => pbkdf2::PBKDF2_HMAC_SHA512,
            Some(other) => return Err(unsupported(&format!("PBKDF2 over the HMAC {other}"))),
        };
        Ok(Self::Pbkdf2(hash, NonZeroU32::new(rounds as u32).ok_or(DAMAGED)?))
    }

    fn scrypt(mut fields: Reader<'_>) -> Result<Self, Error> {
        let mut number = || fields.number().filter(|&number| number > 0).ok_or(DAMAGED);
        let (n, r, p) = (number()?, number()?, number()?);
        if n.saturating_mul(r).saturating_mul(128) > MAX_SCRYPT_MEMORY
            || r > MAX_SCRYPT_BLOCK
            || p > MAX_SCRYPT_LANES
        {
            return Err(unsupported(&format!(
                "scrypt at N={n}, r={r}, p={p}, where the limit is {} MiB, \
                 r={MAX_SCRYPT_BLOCK} and p={MAX_SCRYPT_LANES}",
                MAX_SCRYPT_MEMORY >> 20
            )));
        }
        let cost = scrypt::Params::new(n.ilog2() as u8, r as u32, p as u32).ok();
        Ok(Self::Scrypt(cost.filter(|_| n.is_power_of_two()).ok_or(DAMAGED)?))
    }
}

impl Cipher {
    /// In CBC mode, over whole blocks.
    fn decrypt(&self, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Option<SecretBytes> {
        let mut text = SecretBytes::from(ciphertext);
        match self {
            Self::Aes(aes) => {
                let key = DecryptingKey::cbc(UnboundCipherKey::new(aes, key).ok()?).ok()?;
                key.decrypt(&mut text, DecryptionContext::Iv128(iv.try_into().ok()?)).ok()?;
            }
            Self::TripleDes => {
                let key = TdesEde3::new_from_slice(key).ok()?;
                for block in text.as_chunks_mut::<8>().0 {
                    key.decrypt_block(block.into());
                }
                let before = iv.iter().chain(ciphertext);
                text.iter_mut().zip(before).for_each(|(byte, before)| *byte ^= before);
            }
        }
        Some(text)
    }
}

/// CBC has no tag, so a wrong passphrase shows only in the shape of what comes out.
fn unpad(padded: &[u8], block_len: usize) -> Option<&[u8]> {
    let mut reader = Reader::new(padded);
    let key = reader.element(SEQUENCE)?;
    let padding = reader.rest();
    let is_padded = (1..=block_len).contains(&padding.len())
        && padding.iter().all(|&byte| usize::from(byte) == padding.len());
    is_padded.then_some(key.encoded)
}

fn identifier<'a>(fields: &mut Reader<'a>) -> Result<Identifier<'a>, Error> {
    Identifier::parse(fields.content(SEQUENCE).ok_or(DAMAGED)?)
}

fn unsupported(what: &str) -> Error {
    ErrorKind::UnsupportedEncryption(what.into()).into()
}
