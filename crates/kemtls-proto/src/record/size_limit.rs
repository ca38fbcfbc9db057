//! RFC 8449's `record_size_limit`.

use super::MAX_PLAINTEXT;
use crate::{
    Error, Misbehaviour, Settings,
    codec::Writer,
    message::{Extensions, extension},
};

/// The number on the wire is one more: it counts the content type too.
const MIN_PLAINTEXT: usize = 63;

/// The most plaintext and padding that one side takes in a protected record.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimit(pub(super) usize);

impl Default for SizeLimit {
    fn default() -> Self {
        Self(MAX_PLAINTEXT)
    }
}

impl SizeLimit {
    pub(crate) fn ours(settings: &Settings) -> Self {
        settings.max_incoming_fragment.map_or_else(Self::default, Self::within_bounds)
    }

    /// The peer's, if it sent one. One above the protocol's is no error (section 4).
    pub(crate) fn read(extensions: Extensions<'_>) -> Result<Option<Self>, Error> {
        let Some(body) = extensions.get(extension::RECORD_SIZE_LIMIT) else { return Ok(None) };
        let limit = usize::from(body.only_u16()?);
        if limit <= MIN_PLAINTEXT {
            return Err(Misbehaviour::RecordSizeLimitTooSmall.into());
        }
        Ok(Some(Self::within_bounds(limit - 1)))
    }

    pub(crate) fn write(self, w: &mut Writer) {
        w.extension(extension::RECORD_SIZE_LIMIT, |w| w.u16(self.0 as u16 + 1));
    }

    fn within_bounds(plaintext: usize) -> Self {
        Self(plaintext.clamp(MIN_PLAINTEXT, MAX_PLAINTEXT))
    }
}
