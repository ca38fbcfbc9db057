//! The keys and certificates of a PKCS#12 file (RFC 7292).

use aws_lc_rs::{hmac, pbkdf2};
use kemtls_der::{self as asn1, OCTET_STRING, OID, Reader, SEQUENCE};
use kemtls_traits::SecretBytes;
use kemtls_x509::{
    Loading,
    algorithm::Identifier,
    ber,
    bundle::Trust,
    input::{Item, KeyFormat},
};

use super::{
    check_rounds, decrypt, decrypt_with,
    legacy::{Derivation, Purpose, encodings},
    unsupported,
};
use crate::{Error, ErrorKind, LoadOptions};

const DATA: &str = "1.2.840.113549.1.7.1";
const ENCRYPTED_DATA: &str = "1.2.840.113549.1.7.6";
const KEY_BAG: &str = "1.2.840.113549.1.12.10.1.1";
const SHROUDED_KEY_BAG: &str = "1.2.840.113549.1.12.10.1.2";
const CERTIFICATE_BAG: &str = "1.2.840.113549.1.12.10.1.3";
const X509_CERTIFICATE: &str = "1.2.840.113549.1.9.22.1";
const PBKDF2: &str = "1.2.840.113549.1.5.12";
const PBMAC1: &str = "1.2.840.113549.1.5.14";

/// Each costs a key derivation. A key with its chain has two.
const MAX_ENCRYPTED_PARTS: usize = 8;

const DAMAGED: ErrorKind = ErrorKind::Malformed("PKCS#12 file");

/// Many files have an empty passphrase, so one is asked for only if that does not open the file.
pub(crate) fn open(der: &[u8], options: LoadOptions<'_>) -> Result<Vec<Item>, Error> {
    let opened = match read(der, options.passphrase(b"")) {
        Err(error) if matches!(error.kind(), ErrorKind::WrongPassphrase) => {
            read(der, options.passphrase(&options.get_passphrase()?))
        }
        opened => opened,
    };
    opened.map_err(|error| match error.kind() {
        ErrorKind::UnsupportedEncryption(what) => ErrorKind::UnsupportedPkcs12(what.clone()).into(),
        _ => error,
    })
}

fn read(file: &[u8], options: LoadOptions<'_>) -> Result<Vec<Item>, Error> {
    let file = ber::to_der(file).ok_or(DAMAGED)?;
    let mut fields = Reader::new(asn1::only(SEQUENCE, &file).ok_or(DAMAGED)?);
    fields.number().filter(|&version| version == 3).ok_or(DAMAGED)?;
    let (kind, content) = fields.content(SEQUENCE).and_then(typed).ok_or(DAMAGED)?;
    if kind != DATA {
        return Err(unsupported("a signature in place of a passphrase".into()));
    }
    let safes = asn1::only(OCTET_STRING, content).ok_or(DAMAGED)?;
    if let Some(mac) = fields.content(SEQUENCE) {
        check_mac(mac, safes, &options.get_passphrase()?)?;
    }
    fields.end().ok_or(DAMAGED)?;

    let mut opening = Opening { options, items: Vec::new(), encrypted_parts: 0 };
    each(safes, |kind, content| opening.add_safe(kind, content))?;
    if opening.items.is_empty() {
        opening.items.push(Item::Other("a PKCS#12 file without keys or certificates".into()));
    }
    Ok(opening.items)
}

struct Opening<'a> {
    options: LoadOptions<'a>,
    items: Vec<Item>,
    encrypted_parts: usize,
}

impl Opening<'_> {
    fn add_safe(&mut self, kind: &str, content: &[u8]) -> Result<(), Error> {
        let bags = match kind {
            DATA => asn1::only(OCTET_STRING, content).ok_or(DAMAGED)?.into(),
            ENCRYPTED_DATA => {
                let (scheme, ciphertext) = encrypted_content(content).ok_or(DAMAGED)?;
                decrypt_with(&Identifier::parse(scheme)?, &ciphertext, self.spend()?)?
            }
            _ => return Err(unsupported("encryption to a public key".into())),
        };
        each(&bags, |kind, content| self.add_bag(kind, content))
    }

    /// Other kinds of bag hold secrets or lists that have no use here.
    fn add_bag(&mut self, kind: &str, content: &[u8]) -> Result<(), Error> {
        let item = match kind {
            KEY_BAG => Item::PrivateKey(KeyFormat::Pkcs8, content.into()),
            SHROUDED_KEY_BAG => {
                Item::PrivateKey(KeyFormat::Pkcs8, decrypt(Some(content), self.spend()?)?)
            }
            CERTIFICATE_BAG => {
                let (kind, content) =
                    asn1::only(SEQUENCE, content).and_then(typed).ok_or(DAMAGED)?;
                let der = asn1::only(OCTET_STRING, content).filter(|_| kind == X509_CERTIFICATE);
                Item::Certificate(der.ok_or(DAMAGED)?.into(), Trust::FULL)
            }
            _ => return Ok(()),
        };
        self.items.push(item);
        Ok(())
    }

    /// Counts one more key derivation, and gives the options for it.
    fn spend(&mut self) -> Result<LoadOptions<'_>, Error> {
        self.encrypted_parts += 1;
        match self.encrypted_parts {
            ..=MAX_ENCRYPTED_PARTS => Ok(self.options),
            _ => Err(unsupported(format!("more than {MAX_ENCRYPTED_PARTS} encrypted parts"))),
        }
    }
}

/// Visits each ContentInfo or SafeBag of a list in BER.
fn each(list: &[u8], mut visit: impl FnMut(&str, &[u8]) -> Result<(), Error>) -> Result<(), Error> {
    let list = ber::to_der(list).ok_or(DAMAGED)?;
    Reader::new(asn1::only(SEQUENCE, &list).ok_or(DAMAGED)?).try_for_each(|member| {
        let (kind, content) = typed(member.content).ok_or(DAMAGED)?;
        visit(&kind, content)
    })
}

/// An OID, and the element under the tag `[0]` that follows it.
fn typed(content: &[u8]) -> Option<(String, &[u8])> {
    let mut fields = Reader::new(content);
    Some((asn1::dotted(fields.content(OID)?)?, fields.content(asn1::constructed(0))?))
}

/// The scheme and the ciphertext of an EncryptedData, where that may come in pieces.
fn encrypted_content(data: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let info = Reader::new(asn1::only(SEQUENCE, data)?).nth(1)?;
    let mut fields = Reader::new(info.content).skip(1);
    let (scheme, text) = (fields.next()?.content, fields.next()?);
    Some(match text.tag == asn1::constructed(0) {
        true => {
            (scheme, Reader::new(text.content).flat_map(|piece| piece.content).copied().collect())
        }
        false => (scheme, text.content.into()),
    })
}

fn check_mac(mac_data: &[u8], content: &[u8], passphrase: &[u8]) -> Result<(), Error> {
    let mut fields = Reader::new(mac_data);
    let mut digest_info = Reader::new(fields.content(SEQUENCE).ok_or(DAMAGED)?);
    let identifier = Identifier::parse(digest_info.content(SEQUENCE).ok_or(DAMAGED)?)?;
    let tag = digest_info.content(OCTET_STRING).ok_or(DAMAGED)?;
    let (algorithm, keys) = if identifier.oid == PBMAC1 {
        pbmac1_key(identifier.parameters, passphrase)
            .map(|(algorithm, key)| (algorithm, vec![key]))?
    } else {
        let (algorithm, salt) =
            (hmac_for(&identifier)?, fields.content(OCTET_STRING).ok_or(DAMAGED)?);
        let (hash, rounds) =
            (algorithm.digest_algorithm(), check_rounds(fields.number().unwrap_or(1))?);
        let derive = |password: &SecretBytes| {
            Derivation { hash, salt, rounds }.derive(password, Purpose::Mac, hash.output_len())
        };
        (algorithm, encodings(passphrase).iter().map(derive).collect())
    };
    let fits =
        |key: &SecretBytes| hmac::verify(&hmac::Key::new(algorithm, key), content, tag).is_ok();
    if keys.iter().any(fits) { Ok(()) } else { Err(ErrorKind::WrongPassphrase.into()) }
}

/// The MAC and its key from PBMAC1-params (RFC 8018, appendix A.5).
fn pbmac1_key(
    parameters: &[u8],
    passphrase: &[u8],
) -> Result<(hmac::Algorithm, SecretBytes), Error> {
    let mut parts = Reader::new(asn1::only(SEQUENCE, parameters).ok_or(DAMAGED)?);
    let derivation = Identifier::parse(parts.content(SEQUENCE).ok_or(DAMAGED)?)?;
    let mac = hmac_for(&Identifier::parse(parts.content(SEQUENCE).ok_or(DAMAGED)?)?)?;
    let refusal = || unsupported("PBMAC1 with another derivation than PBKDF2 over SHA-2".into());
    let cost = asn1::only(SEQUENCE, derivation.parameters).filter(|_| derivation.oid == PBKDF2);
    let mut cost = Reader::new(cost.ok_or_else(refusal)?);
    let salt = cost.content(OCTET_STRING).ok_or(DAMAGED)?;
    let rounds = check_rounds(cost.number().ok_or(DAMAGED)?)?.try_into().map_err(|_| DAMAGED)?;
    // A short key could be guessed, whatever the passphrase.
    let len = cost.number().filter(|len| (20..=128).contains(len)).ok_or(DAMAGED)?;
    let hash = match hmac_for(&Identifier::parse(cost.content(SEQUENCE).ok_or_else(refusal)?)?)?
        .tag_len()
    {
        32 => pbkdf2::PBKDF2_HMAC_SHA256,
        48 => pbkdf2::PBKDF2_HMAC_SHA384,
        64 => pbkdf2::PBKDF2_HMAC_SHA512,
        _ => return Err(refusal()),
    };
    let mut key = SecretBytes::zeroed(len as usize);
    pbkdf2::derive(hash, rounds, salt, passphrase, &mut key);
    Ok((mac, key))
}

/// By the OID of the hash, or of the HMAC over it.
fn hmac_for(identifier: &Identifier<'_>) -> Result<hmac::Algorithm, Error> {
    Ok(match identifier.oid.as_str() {
        "1.3.14.3.2.26" | "1.2.840.113549.2.7" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        "2.16.840.1.101.3.4.2.4" | "1.2.840.113549.2.8" => hmac::HMAC_SHA224,
        "2.16.840.1.101.3.4.2.1" | "1.2.840.113549.2.9" => hmac::HMAC_SHA256,
        "2.16.840.1.101.3.4.2.2" | "1.2.840.113549.2.10" => hmac::HMAC_SHA384,
        "2.16.840.1.101.3.4.2.3" | "1.2.840.113549.2.11" => hmac::HMAC_SHA512,
        _ => return Err(unsupported(format!("a MAC over {}", identifier.name()))),
    })
}
