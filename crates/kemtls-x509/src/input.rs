//! Reading a file of keys or certificates, and telling what it holds.

use std::path::Path;

use kemtls_der::{
    self as asn1, BIT_STRING, GENERALIZED_TIME, INTEGER, OCTET_STRING, Reader, SEQUENCE, UTC_TIME,
};
use kemtls_traits::SecretBytes;
use kemtls_util::text::{self, printable};

use crate::{
    Error, ErrorKind, LoadOptions, Loading, algorithm, ber,
    bundle::{self, Trust},
    certificate, diagnosis, pem,
    spki::encode_spki,
};

const NOT_TEXT: &str =
    "neither PEM nor DER; save all of the text as UTF-8, or as UTF-16 with a byte-order mark";

/// One object of a file, with its DER.
#[expect(missing_docs)]
pub enum Item {
    Certificate(Vec<u8>, Trust),
    PublicKey(Vec<u8>),
    PrivateKey(KeyFormat, SecretBytes),
    /// The DER is `None` for OpenSSL's traditional encryption, which is not supported.
    EncryptedKey(Option<Vec<u8>>),
    /// It is yet to be opened.
    Pkcs12(SecretBytes),
    Crl(Vec<u8>),
    Request(Vec<u8>),
    Challenge(Vec<u8>),
    /// Something that has no use here, described for a message.
    Other(String),
}

/// The structure that holds a private key.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum KeyFormat {
    Pkcs8,
    Sec1,
    Pkcs1,
}

/// The objects of a file, in its order.
pub struct Contents(pub Vec<Item>);

impl Contents {
    /// Reads DER, PEM or bare base64. PKCS#7 is unpacked.
    pub fn parse(bytes: &[u8], options: LoadOptions<'_>) -> Result<Self, Error> {
        options.check_size(bytes.len() as u64)?;
        if let Some(items) = der_items(bytes) {
            return Ok(Self(items));
        }
        let text = text::decode(bytes);
        let text = text.trim_end_matches('\0');
        // Blocks in UTF-16 without a mark would be skipped unseen, as after PowerShell's `>>`. So
        // would blocks in UTF-8 behind a start in UTF-16.
        let is_mixed = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
            && bytes.windows(10).any(|part| part == b"-----BEGIN");
        let is_text = !text.contains('\0') && !is_mixed;
        if is_text {
            let blocks = pem::decode(text.as_bytes())?;
            if !blocks.is_empty() {
                let items = blocks.into_iter().map(pem_items).collect::<Result<Vec<_>, _>>()?;
                return Ok(Self(items.into_iter().flatten().collect()));
            }
            if let Some(items) = pem::base64(text.as_bytes()).and_then(|der| der_items(&der)) {
                return Ok(Self(items));
            }
        }
        let found = match bytes.trim_ascii() {
            [] => "an empty file",
            [SEQUENCE, ..] if diagnosis::is_ber(bytes) => {
                "BER, with lengths that DER does not allow"
            }
            [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => {
                "a Java key store; `keytool -importkeystore -srckeystore FILE -destkeystore NEW.p12` converts it"
            }
            _ if text.starts_with("PuTTY-User-Key-File") => {
                "a PuTTY key; `puttygen FILE -O private-openssh` exports it"
            }
            _ if text.contains("\"kty\"") => "a JSON Web Key; export it as PKCS#8",
            [SEQUENCE, 0x80..=0x84, ..] => "DER that is cut short or damaged",
            _ if !is_text => NOT_TEXT,
            _ => "neither PEM nor DER",
        };
        Ok(Self(vec![Item::Other(found.into())]))
    }

    /// The DER of each certificate.
    pub fn certificates(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(|item| match item {
            Item::Certificate(der, _) => Some(der.as_slice()),
            _ => None,
        })
    }

    /// The one object that `pick` takes, however often it is repeated.
    pub fn one(
        &self,
        expected: &'static str,
        pick: fn(&Item) -> Option<&Vec<u8>>,
    ) -> Result<&[u8], Error> {
        let mut all = self.0.iter().filter_map(pick);
        let first = all.next().ok_or_else(|| self.lacks(expected))?;
        if all.any(|other| other != first) {
            return Err(ErrorKind::WrongContent { expected, found: "several".into() }.into());
        }
        Ok(first)
    }

    /// The error for a file that lacks what is `expected`.
    pub fn lacks(&self, expected: &'static str) -> Error {
        let mut found = Vec::new();
        for item in &self.0 {
            let description = match item {
                Item::Certificate(..) => "a certificate",
                Item::PublicKey(_) => "a public key",
                Item::PrivateKey(..) => "a private key",
                Item::EncryptedKey(_) => "an encrypted private key",
                Item::Pkcs12(_) => "a PKCS#12 file",
                Item::Crl(_) => "a revocation list",
                Item::Request(_) => "a certificate request",
                Item::Challenge(_) => "a challenge",
                Item::Other(description) => description,
            };
            if found.len() < 4 && !found.contains(&description) {
                found.push(description);
            }
        }
        ErrorKind::WrongContent { expected, found: found.join(" and ") }.into()
    }
}

/// Reads a file and hands its bytes to `parse`, naming the file in any error.
pub fn load<T>(
    path: &Path,
    options: LoadOptions<'_>,
    parse: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T, Error> {
    parse(&options.read(path)?).map_err(|error| error.in_file(path))
}

/// The refusal of an [`Item::EncryptedKey`] without DER.
pub fn traditional_encryption() -> Error {
    ErrorKind::UnsupportedEncryption("OpenSSL's traditional PEM scheme (MD5)".into()).into()
}

/// The objects of a DER file, which may be several, and may have gained a final newline.
fn der_items(bytes: &[u8]) -> Option<Vec<Item>> {
    let mut reader = Reader::new(bytes);
    let mut items = Vec::new();
    while let Some(element) = reader.element(SEQUENCE) {
        items.extend(unpack(element.encoded)?);
    }
    match items.is_empty() {
        true => bytes.starts_with(&[SEQUENCE]).then(|| unpack(bytes))?,
        false => reader.rest().trim_ascii().is_empty().then_some(items),
    }
}

/// The objects in one element. Only PKCS#7 and PKCS#12 may be BER.
fn unpack(encoded: &[u8]) -> Option<Vec<Item>> {
    let pkcs12 =
        || recognise(&ber::to_der(encoded)?).filter(|item| matches!(item, Item::Pkcs12(_)));
    recognise(encoded).or_else(pkcs12).map(|item| vec![item]).or_else(|| bundle::pkcs7(encoded))
}

fn pem_items(block: pem::Block) -> Result<Vec<Item>, Error> {
    let Some(der) = block.der else { return Ok(vec![Item::EncryptedKey(None)]) };
    let label = block.label.as_str();
    // The structure decides, since tools disagree about labels. A block that only claims to be
    // one of ours is an error, or a damaged root or issuer would go missing unnoticed.
    if let Some(items) = unpack(&der) {
        return Ok(items);
    }
    let damaged = |what| {
        let found = format!(
            "the {what} in BER, with lengths that are padded or indefinite; have it written again"
        );
        Error::from(match diagnosis::is_ber(&der) {
            true => ErrorKind::WrongContent { expected: "DER", found },
            false => ErrorKind::Malformed(what),
        })
    };
    let other = |more: &str| Item::Other(format!("a PEM block of type {}{more}", printable(label)));
    Ok(vec![match label {
        "TRUSTED CERTIFICATE" => {
            bundle::trusted_certificate(&der).ok_or_else(|| damaged("certificate"))?
        }
        "RSA PUBLIC KEY" => Item::PublicKey(encode_spki(
            &algorithm::encode((algorithm::RSA_ENCRYPTION, algorithm::NULL))?,
            &der,
        )),
        "CERTIFICATE" => return Err(certificate::unreadable(&der)),
        "PKCS7" | "CMS" => return Err(damaged("PKCS#7 file")),
        "X509 CRL" => return Err(damaged("revocation list")),
        "ENCRYPTED PRIVATE KEY" => return Err(damaged("encrypted private key")),
        "CERTIFICATE REQUEST" | "NEW CERTIFICATE REQUEST" => {
            return Err(damaged("certificate request"));
        }
        "KEMTLS CHALLENGE" => return Err(damaged("challenge")),
        "PUBLIC KEY" => return Err(damaged("public key")),
        "PRIVATE KEY" | "EC PRIVATE KEY" | "RSA PRIVATE KEY" => return Err(damaged("private key")),
        "OPENSSH PRIVATE KEY" => other(", which `ssh-keygen -p -m PKCS8 -f COPY` converts"),
        "DSA PRIVATE KEY" => other(", and TLS 1.3 has no DSA; make a new key"),
        _ => other(""),
    }])
}

/// Tells the kinds of object apart by the tags of their first fields.
fn recognise(der: &[u8]) -> Option<Item> {
    let content = asn1::only(SEQUENCE, der)?;
    let tags = |content| Reader::new(content).take(10).map(|field| field.tag).collect::<Vec<_>>();
    Some(match tags(content).as_slice() {
        [SEQUENCE, SEQUENCE, BIT_STRING] => match tags(Reader::new(content).next()?.content)[..] {
            [INTEGER, SEQUENCE, SEQUENCE] | [INTEGER, SEQUENCE, SEQUENCE, 0xa0] => {
                Item::Request(der.into())
            }
            [0xa0, ..] | [INTEGER, SEQUENCE, SEQUENCE, SEQUENCE, ..] => {
                Item::Certificate(der.into(), Trust::FULL)
            }
            [INTEGER, SEQUENCE, SEQUENCE, UTC_TIME | GENERALIZED_TIME, ..]
            | [SEQUENCE, SEQUENCE, UTC_TIME | GENERALIZED_TIME, ..] => Item::Crl(der.into()),
            _ => return None,
        },
        [SEQUENCE, BIT_STRING] => Item::PublicKey(der.into()),
        [SEQUENCE, OCTET_STRING] => Item::EncryptedKey(Some(der.into())),
        [INTEGER, SEQUENCE, OCTET_STRING, ..] => Item::PrivateKey(KeyFormat::Pkcs8, der.into()),
        [INTEGER, OCTET_STRING, ..] => Item::PrivateKey(KeyFormat::Sec1, der.into()),
        [INTEGER, INTEGER, _, _, _, _, _, _, _, ..] => {
            Item::PrivateKey(KeyFormat::Pkcs1, der.into())
        }
        [INTEGER, SEQUENCE] | [INTEGER, SEQUENCE, SEQUENCE] => Item::Pkcs12(der.into()),
        [INTEGER, UTC_TIME | GENERALIZED_TIME, ..] => Item::Challenge(der.into()),
        _ => return None,
    })
}

/// Defines the four ways to load a type (`load`, `from_bytes` and their `_with` forms) from its
/// `from_contents(&Contents, LoadOptions)` and the function that reads those contents. The
/// documentation given is that of `load`.
#[macro_export]
macro_rules! loaders {
    ($(#[$documentation:meta])* $output:ty, $read:path) => {
        $(#[$documentation])*
        pub fn load(path: impl AsRef<std::path::Path>) -> Result<$output, Error> {
            Self::load_with(path, LoadOptions::default())
        }

        /// As [`Self::load`], with another algorithm table, other limits or a passphrase.
        pub fn load_with<'a>(
            path: impl AsRef<std::path::Path>,
            options: impl Into<LoadOptions<'a>>,
        ) -> Result<$output, Error> {
            let path = path.as_ref();
            let options = $crate::Loading::for_file(options.into(), path);
            $crate::input::load(path, options, |bytes| Self::from_bytes_with(bytes, options))
        }

        /// As [`Self::load`], from a file's content.
        pub fn from_bytes(bytes: &[u8]) -> Result<$output, Error> {
            Self::from_bytes_with(bytes, LoadOptions::default())
        }

        /// As [`Self::from_bytes`], with another algorithm table, other limits or a passphrase.
        pub fn from_bytes_with<'a>(
            bytes: &[u8],
            options: impl Into<LoadOptions<'a>>,
        ) -> Result<$output, Error> {
            let options = options.into();
            Self::from_contents(&$read(bytes, options)?, options)
        }
    };
}
