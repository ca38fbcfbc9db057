//! Extensions' numbers, and the list that carries them (RFC 8446, section 4.2).

use crate::{Error, Misbehaviour, codec::Reader};

pub(crate) mod extension {
    pub(crate) const SERVER_NAME: u16 = 0;
    pub(crate) const SUPPORTED_GROUPS: u16 = 10;
    pub(crate) const SIGNATURE_ALGORITHMS: u16 = 13;
    pub(crate) const ALPN: u16 = 16;
    pub(crate) const CACHED_INFO: u16 = 25;
    pub(crate) const RECORD_SIZE_LIMIT: u16 = 28;
    pub(crate) const PRE_SHARED_KEY: u16 = 41;
    pub(crate) const EARLY_DATA: u16 = 42;
    pub(crate) const SUPPORTED_VERSIONS: u16 = 43;
    pub(crate) const COOKIE: u16 = 44;
    pub(crate) const PSK_KEY_EXCHANGE_MODES: u16 = 45;
    pub(crate) const CERTIFICATE_AUTHORITIES: u16 = 47;
    pub(crate) const SIGNATURE_ALGORITHMS_CERT: u16 = 50;
    pub(crate) const KEY_SHARE: u16 = 51;
    pub(crate) const STORED_AUTH_KEY: u16 = 0xFF4B;
    pub(crate) const EARLY_AUTH: u16 = 0xFF4C;
    pub(crate) const KNOWN_ISSUERS: u16 = 0xFF4D;
    pub(crate) const KEPT_CERTIFICATE: u16 = 0xFF4E;
}

/// Bounds the search for duplicates. Browsers send about twenty.
const MAX_EXTENSIONS: usize = 256;

fn name(kind: u16) -> Option<&'static str> {
    Some(match kind {
        extension::SERVER_NAME => "server_name",
        extension::SUPPORTED_GROUPS => "supported_groups",
        extension::SIGNATURE_ALGORITHMS => "signature_algorithms",
        extension::ALPN => "application_layer_protocol_negotiation",
        extension::CACHED_INFO => "cached_info",
        extension::RECORD_SIZE_LIMIT => "record_size_limit",
        extension::PRE_SHARED_KEY => "pre_shared_key",
        extension::EARLY_DATA => "early_data",
        extension::SUPPORTED_VERSIONS => "supported_versions",
        extension::COOKIE => "cookie",
        extension::PSK_KEY_EXCHANGE_MODES => "psk_key_exchange_modes",
        extension::CERTIFICATE_AUTHORITIES => "certificate_authorities",
        extension::SIGNATURE_ALGORITHMS_CERT => "signature_algorithms_cert",
        extension::KEY_SHARE => "key_share",
        extension::STORED_AUTH_KEY => "stored_auth_key",
        extension::EARLY_AUTH => "early_auth",
        extension::KNOWN_ISSUERS => "known_issuers",
        extension::KEPT_CERTIFICATE => "kept_certificate",
        _ => return None,
    })
}

/// A list of extensions that is well framed and has no type twice (RFC 8446, section 4.2).
#[derive(Clone, Copy, Default)]
pub(crate) struct Extensions<'a>(&'a [u8]);

impl<'a> Extensions<'a> {
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, Error> {
        let mut list = reader.field(2)?;
        let all = Self(list.rest());
        let mut count = 0;
        while !list.is_empty() {
            let kind = list.u16()?;
            list.field(2)?;
            if all.iter().take(count).any(|(earlier, _)| earlier == kind) {
                return Err(Misbehaviour::DuplicateExtension.into());
            }
            count += 1;
            if count > MAX_EXTENSIONS {
                return Err(Misbehaviour::TooManyExtensions.into());
            }
        }
        Ok(all)
    }

    /// Reads a list that ends its message.
    pub(crate) fn read_last(mut reader: Reader<'a>) -> Result<Self, Error> {
        let extensions = Self::read(&mut reader)?;
        reader.end().map(|()| extensions)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut rest = self.0;
        core::iter::from_fn(move || {
            let &[kind_high, kind_low, high, low] = rest.split_off(..4)? else { return None };
            let body = rest.split_off(..usize::from(u16::from_be_bytes([high, low])))?;
            Some((u16::from_be_bytes([kind_high, kind_low]), body))
        })
    }

    pub(crate) fn get(self, kind: u16) -> Option<Reader<'a>> {
        let (_, body) = self.iter().find(|(other, _)| *other == kind)?;
        Some(Reader::new(body, name(kind).unwrap_or("extension")))
    }

    pub(crate) fn has(self, kind: u16) -> bool {
        self.get(kind).is_some()
    }

    /// Whether an extension that must be empty is there.
    pub(crate) fn flag(self, kind: u16) -> Result<bool, Error> {
        self.get(kind).map_or(Ok(false), |body| body.end().map(|()| true))
    }

    /// Refuses, in an answer, all extensions but those that belong in it.
    pub(crate) fn allow_only(self, allowed: &[u16]) -> Result<(), Error> {
        self.refuse_misplaced(allowed)?;
        if self.iter().all(|(kind, _)| allowed.contains(&kind)) {
            Ok(())
        } else {
            Err(Self::unasked())
        }
    }

    /// Refuses the extensions that we know to belong in other messages.
    pub(crate) fn refuse_misplaced(self, allowed: &[u16]) -> Result<(), Error> {
        if self.iter().any(|(kind, _)| !allowed.contains(&kind) && name(kind).is_some()) {
            return Err(Misbehaviour::MisplacedExtension.into());
        }
        Ok(())
    }

    pub(crate) fn unasked() -> Error {
        Misbehaviour::UnsolicitedExtension.into()
    }
}
