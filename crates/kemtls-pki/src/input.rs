//! The one place that reads files and tells what they hold.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use kemtls_traits::SecretBytes;
use zeroize::Zeroizing;

use crate::{
    Error, ErrorKind, LoadOptions,
    asn1::{
        self, BIT_STRING, GENERALIZED_TIME, INTEGER, OCTET_STRING, OID, Reader, SEQUENCE, UTC_TIME,
    },
    pem,
    text::printable,
};

/// One object of a file.
pub(crate) enum Item {
    Certificate(Vec<u8>),
    PublicKey(Vec<u8>),
    PrivateKey(KeyFormat, SecretBytes),
    /// None for OpenSSL's traditional form.
    EncryptedKey(Option<Vec<u8>>),
    Crl(Vec<u8>),
    Request(Vec<u8>),
    Challenge(Vec<u8>),
    /// Something that has no use here, described for a message.
    Other(String),
}

#[derive(Clone, Copy)]
pub(crate) enum KeyFormat {
    Pkcs8,
    Sec1,
    Pkcs1,
}

/// The objects of a file, in its order.
pub(crate) struct Contents(pub(crate) Vec<Item>);

impl Contents {
    pub(crate) fn parse(bytes: &[u8], options: LoadOptions<'_>) -> Result<Self, Error> {
        options.check_size(bytes.len() as u64)?;
        if let Some(items) = der_items(bytes) {
            return Ok(Self(items));
        }
        let blocks = pem::decode(bytes)?;
        if !blocks.is_empty() {
            return Ok(Self(blocks.into_iter().map(pem_item).collect::<Result<_, _>>()?));
        }
        if let Some(items) = pem::base64(bytes).and_then(|der| der_items(&der)) {
            return Ok(Self(items));
        }
        let found = match bytes.trim_ascii() {
            [] => "an empty file",
            [SEQUENCE, 0x80, ..] => "BER of indefinite length, which is not DER",
            [SEQUENCE, 0x81..=0x84, ..] => "DER that is cut short or damaged",
            _ => "neither PEM nor DER",
        };
        Ok(Self(vec![Item::Other(found.into())]))
    }

    pub(crate) fn certificates(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(|item| match item {
            Item::Certificate(der) => Some(der.as_slice()),
            _ => None,
        })
    }

    /// The one object that `pick` takes, however often it is repeated.
    pub(crate) fn one(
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
    pub(crate) fn lacks(&self, expected: &'static str) -> Error {
        let mut found = Vec::new();
        for item in &self.0 {
            let description = match item {
                Item::Certificate(_) => "a certificate",
                Item::PublicKey(_) => "a public key",
                Item::PrivateKey(..) => "a private key",
                Item::EncryptedKey(_) => "an encrypted private key",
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
pub(crate) fn load<T>(
    path: &Path,
    options: LoadOptions<'_>,
    parse: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T, Error> {
    parse(&read(path, options)?).map_err(|error| error.in_file(path))
}

fn read(path: &Path, options: LoadOptions<'_>) -> Result<Zeroizing<Vec<u8>>, Error> {
    let limit = options.max_file_size;
    let failed = |cause| Error::io("read", path, cause);
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if metadata.is_file() && metadata.len() > limit {
        return Err(options.too_large(Some(metadata.len())).in_file(path));
    }
    // A pipe or a device has no size to check beforehand.
    let mut file = file.take(limit.saturating_add(1));
    let mut bytes =
        with_room(if metadata.is_file() { metadata.len() } else { 0 }).map_err(failed)?;
    let mut chunk = Zeroizing::new([0; 8192]);
    loop {
        let new = match file.read(&mut *chunk) {
            Ok(0) => break,
            Ok(len) => chunk.get(..len).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(failed(error)),
        };
        // A Vec that grows by itself would free the old copy unwiped.
        if bytes.capacity() - bytes.len() < new.len() {
            let room = 2 * bytes.len() as u64 + new.len() as u64;
            let mut larger = with_room(room.min(limit.saturating_add(1))).map_err(failed)?;
            larger.extend_from_slice(&bytes);
            bytes = larger;
        }
        bytes.extend_from_slice(new);
    }
    if bytes.len() as u64 > limit {
        return Err(options.too_large(None).in_file(path));
    }
    Ok(bytes)
}

/// A limit may have been raised past what the machine has.
fn with_room(len: u64) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(len.try_into().unwrap_or(usize::MAX));
    reserved.map(|()| Zeroizing::new(bytes)).map_err(|_| io::ErrorKind::OutOfMemory.into())
}

/// The objects of a DER file, which may be several, and may have gained a final newline.
fn der_items(bytes: &[u8]) -> Option<Vec<Item>> {
    let mut reader = Reader::new(bytes);
    let mut items = Vec::new();
    while let Some(element) = reader.element(SEQUENCE) {
        items.push(recognise(element.encoded)?);
    }
    (!items.is_empty() && reader.rest().trim_ascii().is_empty()).then_some(items)
}

fn pem_item(block: pem::Block) -> Result<Item, Error> {
    let Some(der) = block.der else { return Ok(Item::EncryptedKey(None)) };
    // The structure decides, since tools disagree about labels. A block that only claims to be
    // one of ours is an error, or a damaged root or issuer would go missing unnoticed.
    let damaged = match (recognise(&der), block.label.as_str()) {
        // OpenSSL's trust settings follow the certificate, and may forbid its use.
        (_, "TRUSTED CERTIFICATE") => None,
        (Some(item), _) => return Ok(item),
        (None, "CERTIFICATE") => Some("certificate"),
        (None, "X509 CRL") => Some("revocation list"),
        (None, "ENCRYPTED PRIVATE KEY") => Some("encrypted private key"),
        (None, "CERTIFICATE REQUEST" | "NEW CERTIFICATE REQUEST") => Some("certificate request"),
        (None, "KEMTLS CHALLENGE") => Some("challenge"),
        (None, "PUBLIC KEY") => Some("public key"),
        (None, "PRIVATE KEY" | "EC PRIVATE KEY" | "RSA PRIVATE KEY") => Some("private key"),
        (None, _) => None,
    };
    match damaged {
        Some(what) => Err(ErrorKind::Malformed(what).into()),
        None => Ok(Item::Other(format!("a PEM block of type {}", printable(&block.label)))),
    }
}

/// Tells the kinds of object apart by the tags of their first fields.
fn recognise(der: &[u8]) -> Option<Item> {
    let content = asn1::only(SEQUENCE, der)?;
    let tags = |content| Reader::new(content).take(10).map(|field| field.tag).collect::<Vec<_>>();
    let other = |description: &str| Item::Other(description.into());
    Some(match tags(content).as_slice() {
        [SEQUENCE, SEQUENCE, BIT_STRING] => match tags(Reader::new(content).next()?.content)[..] {
            [INTEGER, SEQUENCE, SEQUENCE] | [INTEGER, SEQUENCE, SEQUENCE, 0xa0] => {
                Item::Request(der.into())
            }
            [0xa0, ..] | [INTEGER, SEQUENCE, SEQUENCE, SEQUENCE, ..] => {
                Item::Certificate(der.into())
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
        [INTEGER, SEQUENCE] | [INTEGER, SEQUENCE, SEQUENCE] => {
            other("a PKCS#12 file (`openssl pkcs12 -noenc -in FILE` converts it)")
        }
        [INTEGER, UTC_TIME | GENERALIZED_TIME, ..] => Item::Challenge(der.into()),
        [OID, 0xa0] => other("a PKCS#7 file (`openssl pkcs7 -print_certs -in FILE` converts it)"),
        _ => return None,
    })
}
