use super::{Extensions, LEGACY_VERSION, Message, TLS_1_3, extension, kind};
use crate::{Error, Mismatch};

/// The random that makes a ServerHello a HelloRetryRequest: SHA-256 of "HelloRetryRequest".
pub(crate) const RETRY_RANDOM: [u8; 32] = [
    0xCF, 0x21, 0xAD, 0x74, 0xE5, 0x9A, 0x61, 0x11, 0xBE, 0x1D, 0x8C, 0x02, 0x1E, 0x65, 0xB8, 0x91,
    0xC2, 0xA2, 0x11, 0x16, 0x7A, 0xBB, 0x8C, 0x5E, 0x07, 0x9E, 0x09, 0xE2, 0xC8, 0xA8, 0x33, 0x9C,
];

/// A ServerHello or HelloRetryRequest of TLS 1.3 (RFC 8446, section 4.1.3).
pub(crate) struct ServerHello<'a> {
    pub(crate) is_retry: bool,
    pub(crate) session_id: &'a [u8],
    pub(crate) cipher_suite: u16,
    pub(crate) extensions: Extensions<'a>,
}

impl<'a> ServerHello<'a> {
    pub(crate) fn parse(message: Message<'a>) -> Result<Self, Error> {
        let mut body = message.expect(kind::SERVER_HELLO)?;
        let legacy_version = body.u16()?;
        let is_retry = *body.array()? == RETRY_RANDOM;
        let session_id = body.field(1)?.rest();
        let cipher_suite = body.u16()?;
        let compression = body.u8()?;
        let extensions =
            if body.is_empty() { Extensions::default() } else { Extensions::read_last(body)? };

        let version = extensions.get(extension::SUPPORTED_VERSIONS);
        let version = version.ok_or(Error::Incompatible(Mismatch::Version))?.only_u16()?;
        if version != TLS_1_3 || legacy_version != LEGACY_VERSION {
            return Err(Error::illegal("chose a version that we did not offer"));
        }
        if compression != 0 {
            return Err(Error::illegal("chose compression"));
        }
        Ok(Self { is_retry, session_id, cipher_suite, extensions })
    }
}
