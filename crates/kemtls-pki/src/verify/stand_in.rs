//! A copy of a leaf that webpki can read, for a leaf that it would refuse unread: one with a KEM key
//! of over 64 KiB, a CA's certificate that is checked as a file, or one with URIs, which it cannot
//! compare with name constraints.
//!
//! The copy differs from the leaf only in fields that the caller checks itself, so every other
//! rule is still webpki's. The issuer's signature is checked over the leaf's true bytes, and never
//! over the copy's.

use kemtls_der::{self as asn1, Element, Reader, SEQUENCE};
use kemtls_x509::{
    certificate::{Certificate, oid},
    extension,
    name::URI,
    spki::encode_spki,
};

pub(super) struct StandIn<'a> {
    pub(super) der: Vec<u8>,
    true_tbs: &'a [u8],
}

impl<'a> StandIn<'a> {
    /// The leaf with an empty key. Path validation makes no use of a leaf's key.
    pub(super) fn without_key(leaf: &Certificate<'a>) -> Option<Self> {
        Self::new(leaf, leaf.der, |field| {
            std::ptr::eq(field.encoded, leaf.spki).then(|| encode_spki(leaf.key_algorithm, &[]))
        })
    }

    /// A CA's certificate, with basic constraints that call it none.
    pub(super) fn as_end_entity(ca: &Certificate<'a>) -> Option<Self> {
        Self::with_extension(ca, ca.der, oid::BASIC_CONSTRAINTS, &asn1::sequence(&[]))
    }

    /// `source`, which is `leaf` or a copy of it, without its URIs. `None` if it has none.
    pub(super) fn without_uris(leaf: &Certificate<'a>, source: &[u8]) -> Option<Self> {
        let mut names = Reader::new(leaf.extensions.alt_names?);
        names.clone().find(|name| name.tag == URI)?;
        let others: Vec<_> =
            names.by_ref().filter(|name| name.tag != URI).map(|name| name.encoded).collect();
        names.end()?;
        Self::with_extension(leaf, source, oid::SUBJECT_ALT_NAME, &asn1::sequence(&others))
    }

    fn with_extension(
        leaf: &Certificate<'a>,
        source: &[u8],
        id: &[u8],
        value: &[u8],
    ) -> Option<Self> {
        const EXTENSIONS: u8 = asn1::constructed(3);
        let (new, id) = (extension::encode(id, false, value), asn1::encode(asn1::OID, &[id]));
        Self::new(leaf, source, |field| {
            let list = asn1::only(SEQUENCE, asn1::only(EXTENSIONS, field.encoded)?)?;
            let list: Vec<_> = Reader::new(list)
                .map(|one| if one.content.starts_with(&id) { &new } else { one.encoded })
                .collect();
            Some(asn1::encode(EXTENSIONS, &[&asn1::sequence(&list)]))
        })
    }

    /// What a signature must cover, when webpki asks about `message`. `None` refuses it.
    pub(super) fn true_message<'m>(&'m self, message: &'m [u8]) -> Option<&'m [u8]> {
        let copy = self.tbs()?;
        // The copy is known by its address, so no other certificate can borrow its signature.
        // Equal bytes elsewhere are refused: were webpki ever to copy its input, validation would
        // fail, and not accept a signature that leaves out the replaced field.
        if std::ptr::eq(message, copy) {
            Some(self.true_tbs)
        } else {
            (message != copy).then_some(message)
        }
    }

    /// `replace` sees each field of the TBSCertificate. `source` is `leaf` or a copy of it, and
    /// that was parsed, so none is malformed.
    fn new(
        leaf: &Certificate<'a>,
        source: &[u8],
        replace: impl Fn(Element<'_>) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let mut outer = Reader::new(asn1::only(SEQUENCE, source)?);
        let tbs = outer.element(SEQUENCE)?;
        let mut fields = Vec::new();
        for field in Reader::new(tbs.content) {
            fields.extend_from_slice(replace(field).as_deref().unwrap_or(field.encoded));
        }
        let der = asn1::sequence(&[&asn1::sequence(&[&fields]), outer.rest()]);
        Some(Self { der, true_tbs: leaf.envelope.body.encoded })
    }

    fn tbs(&self) -> Option<&[u8]> {
        Some(Reader::new(asn1::only(SEQUENCE, &self.der)?).element(SEQUENCE)?.encoded)
    }
}
