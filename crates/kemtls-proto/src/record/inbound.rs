//! Checks and decrypts the records that arrive.

use alloc::boxed::Box;

use super::{HEADER_LEN, MAX_PLAINTEXT, Protection, SizeLimit, content};
use crate::{Alert, Error, Limit, Misbehaviour};

/// The receiving half of the record layer.
#[derive(Default)]
pub(crate) struct Inbound {
    pub(crate) key: Option<Protection>,
    /// Ours, once the peer has agreed to it.
    pub(crate) limit: SizeLimit,
    /// What to make of the next record, should it not decrypt.
    leniency: Leniency,
}

#[derive(Default)]
enum Leniency {
    #[default]
    None,
    /// A server that refuses the client's KEMEncapsulation still writes under the key before.
    AlertUnder(Box<Protection>),
    /// The client sent early records, which we declined.
    Skip { skipped: usize, limit: Limit, max: usize },
}

/// The content of a record. It starts just behind the header.
pub(crate) struct Opened<'a> {
    pub(crate) content_type: u8,
    pub(crate) payload: &'a [u8],
    pub(crate) protected: bool,
}

impl Inbound {
    /// Checks a header, and gives the length of the body that follows.
    pub(crate) fn body_len(header: &[u8; HEADER_LEN]) -> Result<usize, Error> {
        let [content_type, major_version, _, high, low] = *header;
        let len = usize::from(u16::from_be_bytes([high, low]));
        let max = match (content_type, major_version) {
            (content::APPLICATION_DATA, 3) => MAX_PLAINTEXT + 256,
            (content::CHANGE_CIPHER_SPEC | content::ALERT | content::HANDSHAKE, 3) => MAX_PLAINTEXT,
            _ => return Err(Error::NotTls),
        };
        if len > max { Err(overflow()) } else { Ok(len) }
    }

    /// Keeps the current key, for an alert in the next record alone.
    pub(crate) fn keep_key_for_alert(&mut self) {
        if let Some(key) = self.key.take() {
            self.leniency = Leniency::AlertUnder(Box::new(key));
        }
    }

    /// Skips records that do not decrypt, until one does or `max` bytes have passed.
    pub(crate) fn skip_early_records(&mut self, limit: Limit, max: usize) {
        self.leniency = Leniency::Skip { skipped: 0, limit, max };
    }

    /// Decrypts a record in place. `None` means that it was skipped. Without `may_be_lenient`, the
    /// code for a server and for full KEMTLS is not linked.
    #[inline]
    pub(crate) fn open<'a>(
        &mut self,
        header: &[u8; HEADER_LEN],
        body: &'a mut [u8],
        in_handshake: bool,
        may_be_lenient: bool,
    ) -> Result<Option<Opened<'a>>, Error> {
        let [content_type, ..] = *header;
        if content_type != content::APPLICATION_DATA {
            if content_type == content::HANDSHAKE {
                if self.key.is_some() {
                    return Err(Misbehaviour::UnprotectedHandshakeRecord.into());
                }
                self.leniency = Leniency::None;
            }
            return Ok(Some(Opened { content_type, payload: body, protected: false }));
        }

        let wire_len = HEADER_LEN + body.len();
        let leniency =
            if may_be_lenient { core::mem::take(&mut self.leniency) } else { Leniency::None };
        // A failed attempt destroys the record, so the second key needs a copy.
        let copy = matches!(leniency, Leniency::AlertUnder(_)).then(|| body.to_vec());
        if let Some(key) = &mut self.key
            && let Some(inner) = key.open(header, body)?
        {
            return unpad(inner, self.limit).map(Some);
        }
        match leniency {
            Leniency::Skip { skipped, limit, max } => {
                let size = skipped.saturating_add(wire_len);
                if size > max {
                    return Err(Error::TooLarge { limit, size, max });
                }
                self.leniency = Leniency::Skip { skipped: size, limit, max };
                Ok(None)
            }
            Leniency::AlertUnder(mut key) => {
                let mut copy = copy.unwrap_or_default();
                match key.open(header, &mut copy)?.map(|inner| unpad(inner, self.limit)) {
                    Some(Ok(Opened {
                        content_type: content::ALERT, payload: &[_, code], ..
                    })) => Err(Error::AlertReceived(Alert(code))),
                    _ => Err(Error::Undecryptable { in_handshake }),
                }
            }
            Leniency::None if self.key.is_none() => {
                Err(Misbehaviour::ProtectedRecordWithoutKeys.into())
            }
            Leniency::None => Err(Error::Undecryptable { in_handshake }),
        }
    }
}

/// RFC 8446, section 5.4.
fn unpad(inner: &[u8], limit: SizeLimit) -> Result<Opened<'_>, Error> {
    if inner.len() > MAX_PLAINTEXT + 1 {
        return Err(overflow());
    }
    if inner.len() > limit.0 + 1 {
        return Err(Misbehaviour::RecordOverOurLimit.into());
    }
    let end = inner.iter().rposition(|byte| *byte != 0);
    match end.and_then(|end| inner.split_at_checked(end)) {
        Some((payload, &[content_type, ..])) => {
            Ok(Opened { content_type, payload, protected: true })
        }
        _ => Err(Misbehaviour::MissingContentType.into()),
    }
}

fn overflow() -> Error {
    Misbehaviour::RecordTooLarge.into()
}
