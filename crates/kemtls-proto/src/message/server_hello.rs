//! Reads a ServerHello or a HelloRetryRequest, and checks its version.

use super::{Extensions, LEGACY_VERSION, Message, TLS_1_3, extension, kind};
use crate::{Error, Misbehaviour, Mismatch};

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
    pub(crate) fn parse(message: Message<'a>, after_retry: bool) -> Result<Self, Error> {
        let mut body = message.expect(kind::SERVER_HELLO)?;
        let legacy_version = body.u16()?;
        let random = body.array::<32>()?;
        let session_id = body.field(1)?.rest();
        let cipher_suite = body.u16()?;
        let compression = body.u8()?;
        let extensions =
            if body.is_empty() { Extensions::default() } else { Extensions::read_last(body)? };

        let Some(version) = extensions.get(extension::SUPPORTED_VERSIONS) else {
            // RFC 8446, sections 4.1.3 and 4.1.4: either shows that the server has TLS 1.3.
            let is_marked = matches!(random, [.., b'D', b'O', b'W', b'N', b'G', b'R', b'D', 0 | 1]);
            return Err(if is_marked || after_retry {
                Misbehaviour::VersionDowngrade.into()
            } else {
                Error::Incompatible(Mismatch::Version)
            });
        };
        if version.only_u16()? != TLS_1_3 {
            return Err(Misbehaviour::VersionNotOffered.into());
        }
        if legacy_version != LEGACY_VERSION {
            return Err(Misbehaviour::WrongLegacyVersion.into());
        }
        if compression != 0 {
            return Err(Misbehaviour::CompressionChosen.into());
        }
        // The random is public, but with an early exit one session in 256 would fail a check that all
        // of a device's sessions run the same instructions.
        let is_retry = random.iter().zip(RETRY_RANDOM).fold(0, |any, (a, b)| any | (a ^ b)) == 0;
        Ok(Self { is_retry, session_id, cipher_suite, extensions })
    }
}
