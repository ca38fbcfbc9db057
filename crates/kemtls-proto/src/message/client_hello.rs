//! Reads a ClientHello. Each extension is parsed when it is asked for.

use alloc::string::String;

use super::{CACHED_CERTIFICATE, Extensions, Message, PSK_DHE, TLS_1_3, extension, items, kind};
use crate::{
    Error, Misbehaviour, Mismatch,
    codec::{Codes, Reader},
};

/// A ClientHello that offers TLS 1.3 (RFC 8446, section 4.1.2).
pub(crate) struct ClientHello<'a> {
    pub(crate) raw: &'a [u8],
    pub(crate) random: &'a [u8; 32],
    pub(crate) session_id: &'a [u8],
    pub(crate) cipher_suites: Codes<'a>,
    pub(crate) extensions: Extensions<'a>,
}

/// The body of `stored_auth_key`.
pub(crate) struct StoredKeyOffer<'a> {
    pub(crate) fingerprint: &'a [u8; 32],
    pub(crate) encapsulation: &'a [u8],
}

/// What `kept_certificate` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeptOffer {
    Absent,
    /// The client could name its certificate later.
    Asks,
    /// The early Certificate names a certificate, whose key is of this scheme.
    Names(u16),
}

/// One identity of `pre_shared_key`, with its binder.
pub(crate) struct PskOffer<'a> {
    pub(crate) index: u16,
    pub(crate) ticket: &'a [u8],
    pub(crate) binder: &'a [u8],
    /// The ClientHello up to the binders, which is what they cover.
    pub(crate) truncated_hello: &'a [u8],
}

impl<'a> ClientHello<'a> {
    pub(crate) fn parse(message: Message<'a>) -> Result<Self, Error> {
        let mut body = message.expect(kind::CLIENT_HELLO)?;
        let legacy_version = body.u16()?;
        let random = body.array()?;
        let session_id = body.field(1)?.rest();
        let cipher_suites = body.filled_field(2)?.codes()?;
        let compression = body.filled_field(1)?.rest();
        if session_id.len() > 32 {
            return Err(body.malformed());
        }
        let extensions =
            if body.is_empty() { Extensions::default() } else { Extensions::read_last(body)? };

        let versions = match extensions.get(extension::SUPPORTED_VERSIONS) {
            Some(versions) => versions.only_field(1)?.codes()?,
            None => Codes::default(),
        };
        // RFC 8446, appendix D.5: SSL 3.0 in the legacy field is refused as well.
        if !versions.contains(TLS_1_3) || legacy_version <= 0x0300 {
            return Err(Error::Incompatible(Mismatch::Version));
        }
        if compression != [0] {
            return Err(Misbehaviour::CompressionOffered.into());
        }
        Ok(Self { raw: message.raw, random, session_id, cipher_suites, extensions })
    }

    /// The host name, in lower case and without a final dot (RFC 6066, section 3).
    pub(crate) fn server_name(&self) -> Result<Option<String>, Error> {
        let Some(body) = self.extensions.get(extension::SERVER_NAME) else { return Ok(None) };
        let mut list = body.only_field(2)?;
        if list.u8()? != 0 {
            return Err(list.malformed());
        }
        let name = list.only_field(2)?.rest();
        let name = name.strip_suffix(b".").unwrap_or(name);
        // Some clients put an address here. Nothing that could forge a log line gets through.
        let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._:".contains(byte);
        let has_empty_label = name.split(|byte| *byte == b'.').any(<[u8]>::is_empty);
        if has_empty_label || name.len() > 253 || !name.iter().all(allowed) {
            return Err(Misbehaviour::InvalidServerName.into());
        }
        Ok(Some(name.iter().map(|byte| char::from(byte.to_ascii_lowercase())).collect()))
    }

    pub(crate) fn groups(&self) -> Result<Codes<'a>, Error> {
        let body = self.extensions.get(extension::SUPPORTED_GROUPS);
        body.ok_or(Misbehaviour::MissingSupportedGroups)?.only_field(2)?.codes()
    }

    /// Each share's group and public key.
    pub(crate) fn key_shares(
        &self,
    ) -> Result<impl Iterator<Item = (u16, &'a [u8])> + Clone + use<'a>, Error> {
        let body = self.extensions.get(extension::KEY_SHARE);
        let mut body = body.ok_or(Misbehaviour::MissingKeyShare)?;
        let list = body.field(2)?;
        body.end()?;
        items(list, |list| Ok((list.u16()?, list.filled_field(2)?.rest())))
    }

    pub(crate) fn alpn(
        &self,
    ) -> Result<Option<impl Iterator<Item = &'a [u8]> + Clone + use<'a>>, Error> {
        let Some(body) = self.extensions.get(extension::ALPN) else { return Ok(None) };
        items(body.only_field(2)?, |list| Ok(list.filled_field(1)?.rest())).map(Some)
    }

    /// Whether the client holds the Certificate message with this hash (RFC 7924, section 3).
    pub(crate) fn has_cached(&self, hash: &[u8]) -> Result<bool, Error> {
        let Some(body) = self.extensions.get(extension::CACHED_INFO) else { return Ok(false) };
        let read = |list: &mut Reader<'a>| Ok((list.u8()?, list.filled_field(1)?.rest()));
        Ok(items(body.only_field(2)?, read)?.any(|object| object == (CACHED_CERTIFICATE, hash)))
    }

    pub(crate) fn stored_key(&self) -> Result<Option<StoredKeyOffer<'a>>, Error> {
        let Some(mut body) = self.extensions.get(extension::STORED_AUTH_KEY) else {
            return Ok(None);
        };
        let fingerprint = body.field(1)?.rest().try_into().map_err(|_| body.malformed())?;
        let encapsulation = body.field(2)?.rest();
        body.end()?;
        Ok(Some(StoredKeyOffer { fingerprint, encapsulation }))
    }

    pub(crate) fn kept_certificate(&self) -> Result<KeptOffer, Error> {
        match self.extensions.get(extension::KEPT_CERTIFICATE) {
            None => Ok(KeptOffer::Absent),
            Some(body) if body.is_empty() => Ok(KeptOffer::Asks),
            Some(body) => match (body.only_u16()?, self.extensions.has(extension::EARLY_AUTH)) {
                (scheme, true) => Ok(KeptOffer::Names(scheme)),
                (_, false) => Err(Misbehaviour::MisplacedKeptCertificate.into()),
            },
        }
    }

    pub(crate) fn allows_psk_dhe(&self) -> Result<bool, Error> {
        match self.extensions.get(extension::PSK_KEY_EXCHANGE_MODES) {
            Some(body) => Ok(body.only_field(1)?.rest().contains(&PSK_DHE)),
            None if self.extensions.has(extension::PRE_SHARED_KEY) => {
                Err(Misbehaviour::MissingPskModes.into())
            }
            None => Ok(false),
        }
    }

    /// RFC 8446, section 4.2.11.
    pub(crate) fn psk_offers(
        &self,
    ) -> Result<Option<impl Iterator<Item = PskOffer<'a>> + use<'a>>, Error> {
        let Some(mut body) = self.extensions.get(extension::PRE_SHARED_KEY) else {
            return Ok(None);
        };
        if self.extensions.iter().last().map(|(kind, _)| kind) != Some(extension::PRE_SHARED_KEY) {
            return Err(Misbehaviour::PskNotLast.into());
        }
        let tickets = items(body.filled_field(2)?, |list| {
            let ticket = list.filled_field(2)?.rest();
            list.u32().map(|_age| ticket)
        })?;
        let truncated_hello =
            self.raw.get(..self.raw.len() - body.rest().len()).unwrap_or_default();
        let binders = items(body.only_field(2)?, |list| Ok(list.filled_field(1)?.rest()))?;
        if tickets.clone().count() != binders.clone().count() {
            return Err(Misbehaviour::BinderCountMismatch.into());
        }
        let offers = (0..=u16::MAX).zip(tickets.zip(binders));
        Ok(Some(offers.map(move |(index, (ticket, binder))| PskOffer {
            index,
            ticket,
            binder,
            truncated_hello,
        })))
    }
}
