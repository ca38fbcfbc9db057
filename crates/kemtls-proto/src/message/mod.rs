//! Handshake messages (RFC 8446, section 4). Parsing borrows, and checks the form alone.

mod certificate;
mod client_hello;
mod extensions;
mod joiner;
mod known_issuers;
mod server_hello;

use alloc::vec::Vec;
use core::time::Duration;

pub use certificate::certificate_message;
pub(crate) use certificate::{
    CertificateRequest, EMPTY_CERTIFICATE, OfferedSchemes, count_certificates, hash_certificate,
    parse_certificate,
};
pub(crate) use client_hello::{ClientHello, KeptOffer};
pub(crate) use extensions::{Extensions, extension};
pub(crate) use joiner::Joiner;
pub use known_issuers::{IssuerId, MAX_KNOWN_ISSUERS};
pub(crate) use known_issuers::{KnownIssuers, Omitted};
pub(crate) use server_hello::{RETRY_RANDOM, ServerHello};

use crate::{
    Error,
    codec::{Reader, Writer},
};

pub(crate) const LEGACY_VERSION: u16 = 0x0303;
pub(crate) const TLS_1_3: u16 = 0x0304;
pub(crate) const PSK_DHE: u8 = 1;
/// RFC 8446, section 4.6.1.
pub(crate) const MAX_TICKET_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// RFC 7924's `CachedInformationType` of the certificate.
pub(crate) const CACHED_CERTIFICATE: u8 = 1;

pub(crate) mod kind {
    pub(crate) const CLIENT_HELLO: u8 = 1;
    pub(crate) const SERVER_HELLO: u8 = 2;
    pub(crate) const NEW_SESSION_TICKET: u8 = 4;
    pub(crate) const ENCRYPTED_EXTENSIONS: u8 = 8;
    pub(crate) const CERTIFICATE: u8 = 11;
    pub(crate) const CERTIFICATE_REQUEST: u8 = 13;
    pub(crate) const CERTIFICATE_VERIFY: u8 = 15;
    pub(crate) const FINISHED: u8 = 20;
    pub(crate) const KEY_UPDATE: u8 = 24;
    pub(crate) const KEM_ENCAPSULATION: u8 = 30;
    pub(crate) const MESSAGE_HASH: u8 = 254;
}

pub(crate) fn name(kind: u8) -> Option<&'static str> {
    Some(match kind {
        kind::CLIENT_HELLO => "ClientHello",
        kind::SERVER_HELLO => "ServerHello",
        kind::NEW_SESSION_TICKET => "NewSessionTicket",
        kind::ENCRYPTED_EXTENSIONS => "EncryptedExtensions",
        kind::CERTIFICATE => "Certificate",
        kind::CERTIFICATE_REQUEST => "CertificateRequest",
        kind::CERTIFICATE_VERIFY => "CertificateVerify",
        kind::FINISHED => "Finished",
        kind::KEY_UPDATE => "KeyUpdate",
        kind::KEM_ENCAPSULATION => "KEMEncapsulation",
        _ => return None,
    })
}

/// One whole message.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub(crate) kind: u8,
    /// With its four-byte header, as the transcript takes it.
    pub(crate) raw: &'a [u8],
}

impl<'a> Message<'a> {
    pub(crate) fn new(raw: &'a [u8]) -> Self {
        Self { kind: raw.first().copied().unwrap_or_default(), raw }
    }

    /// The only way to a body, so that no state can forget to refuse another message.
    pub(crate) fn expect(self, kind: u8) -> Result<Reader<'a>, Error> {
        let expected = name(kind).unwrap_or_default();
        if self.kind != kind {
            return Err(Error::UnexpectedMessage { received: self.kind, expected });
        }
        Ok(Reader::new(self.raw.get(4..).unwrap_or_default(), expected))
    }
}

/// The items of a list, once all of it has been seen to parse.
fn items<'a, T>(
    mut list: Reader<'a>,
    read: fn(&mut Reader<'a>) -> Result<T, Error>,
) -> Result<impl Iterator<Item = T> + Clone + use<'a, T>, Error> {
    let mut check = list;
    while !check.is_empty() {
        read(&mut check)?;
    }
    Ok(core::iter::from_fn(move || read(&mut list).ok()))
}

/// Builds a message whose body has about `size` bytes.
pub(crate) fn encode(
    kind: u8,
    size: usize,
    body: impl FnOnce(&mut Writer),
) -> Result<Vec<u8>, Error> {
    let built = encode_with(kind, size, |w| {
        body(w);
        Ok(())
    });
    built.map(|(message, ())| message)
}

/// As [`encode`], for a body that takes a key or a ciphertext as an algorithm makes it.
pub(crate) fn encode_with<T>(
    kind: u8,
    size: usize,
    body: impl FnOnce(&mut Writer) -> Result<T, Error>,
) -> Result<(Vec<u8>, T), Error> {
    let mut writer = Writer::with_capacity(4 + size);
    writer.u8(kind);
    let made = writer.field(3, body)?;
    Ok((writer.finish()?, made))
}
