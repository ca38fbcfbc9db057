//! `known_issuers`: the CA certificates that a receiver has, and leaving them out of a chain.

use alloc::{borrow::Cow, vec::Vec};

use super::{Extensions, Message, encode, extension, kind};
use crate::{Context, Credential, Error, Settings, codec::Writer};

/// The first 8 bytes of the SHA-256 of a CA certificate's DER.
pub type IssuerId = [u8; 8];

/// The most ids in `known_issuers`.
pub const MAX_KNOWN_ISSUERS: usize = 8;

/// The ids that the peer listed in its ClientHello or CertificateRequest.
#[derive(Clone, Copy)]
pub(crate) struct KnownIssuers<'a>(&'a [IssuerId]);

/// The certificates that are left out of a chain: a bit for each, from the one after the leaf.
#[derive(Clone, Copy)]
pub(crate) struct Omitted(u64);

impl<'a> KnownIssuers<'a> {
    pub(crate) fn read(extensions: Extensions<'a>) -> Result<Self, Error> {
        let Some(body) = extensions.get(extension::KNOWN_ISSUERS) else { return Ok(Self(&[])) };
        match body.only_field(1)?.rest().as_chunks() {
            (ids, []) if ids.len() <= MAX_KNOWN_ISSUERS => Ok(Self(ids)),
            _ => Err(body.malformed()),
        }
    }

    /// Lists our own, if we have any.
    pub(crate) fn write(w: &mut Writer, context: &impl Context) {
        let ids = if context.settings().known_issuers { context.known_issuers() } else { &[] };
        if !ids.is_empty() {
            let ids = ids.get(..MAX_KNOWN_ISSUERS).unwrap_or(ids);
            w.extension(extension::KNOWN_ISSUERS, |w| w.bytes_field(1, ids.as_flattened()));
        }
    }

    /// What this peer need not be sent of our chain.
    pub(crate) fn omitted(self, ours: &impl Credential, settings: &Settings) -> Omitted {
        let ids = if settings.known_issuers { ours.issuer_ids() } else { &[] };
        let listed = (0..u64::BITS).zip(ids).filter(|(_, id)| self.0.contains(id));
        Omitted(listed.fold(0, |bits, (place, _)| bits | 1 << place))
    }
}

impl Omitted {
    pub(crate) fn is_any(self) -> bool {
        self.0 != 0
    }

    /// Our Certificate message without those certificates. It is copied only if there are any.
    pub(crate) fn message(self, ours: &impl Credential) -> Result<Cow<'_, [u8]>, Error> {
        let whole = ours.certificate_message();
        if self.is_any() { self.shorten(whole).map(Cow::Owned) } else { Ok(whole.into()) }
    }

    fn shorten(self, whole: &[u8]) -> Result<Vec<u8>, Error> {
        const INVALID: Error = Error::Misuse("our own Certificate message is malformed");
        let list = Message::new(whole).expect(kind::CERTIFICATE);
        let mut list =
            list.and_then(|mut body| body.field(1).and(body.field(3))).or(Err(INVALID))?;
        let entries = core::iter::from_fn(|| Some((list.field(3).ok()?, list.field(2).ok()?)));
        let is_sent = |place: u32| {
            place.checked_sub(1).and_then(|bit| self.0.checked_shr(bit)).unwrap_or(0) & 1 == 0
        };
        encode(kind::CERTIFICATE, whole.len(), |w| {
            w.bytes_field(1, &[]);
            w.field(3, |w| {
                for (_, (der, extensions)) in (0..).zip(entries).filter(|(at, _)| is_sent(*at)) {
                    w.bytes_field(3, der.rest());
                    w.bytes_field(2, extensions.rest());
                }
            });
        })
    }
}
