//! A copy of a leaf that webpki can read, for a leaf that it would refuse unread: one with a KEM key
//! of over 64 KiB, or a CA's certificate that is checked as a file.
//!
//! The copy differs from the leaf in one field, which the caller checks itself, so every other
//! rule is still webpki's. The issuer's signature is checked over the leaf's true bytes, and never
//! over the copy's.

use kemtls_der::{self as asn1, Element, Reader, SEQUENCE};
use kemtls_x509::{
    certificate::{Certificate, oid},
    spki::encode_spki,
};

pub(super) struct StandIn<'a> {
    pub(super) der: Vec<u8>,
    true_tbs: &'a [u8],
}

impl<'a> StandIn<'a> {
    /// The leaf with an empty key. Path validation makes no use of a leaf's key.
    pub(super) fn without_key(leaf: &Certificate<'a>) -> Option<Self> {
        Self::new(leaf, |field| {
            std::ptr::eq(field.encoded, leaf.spki).then(|| encode_spki(leaf.key_algorithm, &[]))
        })
    }

    /// A CA's certificate, with basic constraints that call it none.
    pub(super) fn as_end_entity(ca: &Certificate<'a>) -> Option<Self> {
        const EXTENSIONS: u8 = asn1::constructed(3);
        let id = asn1::encode(asn1::OID, &[oid::BASIC_CONSTRAINTS]);
        let value = asn1::encode(asn1::OCTET_STRING, &[&asn1::sequence(&[])]);
        let no_ca = asn1::sequence(&[&id, &value]);
        Self::new(ca, |field| {
            let list = asn1::only(SEQUENCE, asn1::only(EXTENSIONS, field.encoded)?)?;
            let list: Vec<_> = Reader::new(list)
                .map(|one| if one.content.starts_with(&id) { &no_ca } else { one.encoded })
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

    /// `replace` sees each field of the TBSCertificate. `leaf` was parsed, so none is malformed.
    fn new(
        leaf: &Certificate<'a>,
        replace: impl Fn(Element<'_>) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let mut outer = Reader::new(asn1::only(SEQUENCE, leaf.der)?);
        let tbs = outer.element(SEQUENCE)?;
        let mut fields = Vec::new();
        for field in Reader::new(tbs.content) {
            fields.extend_from_slice(replace(field).as_deref().unwrap_or(field.encoded));
        }
        let der = asn1::sequence(&[&asn1::sequence(&[&fields]), outer.rest()]);
        Some(Self { der, true_tbs: tbs.encoded })
    }

    fn tbs(&self) -> Option<&[u8]> {
        Some(Reader::new(asn1::only(SEQUENCE, &self.der)?).element(SEQUENCE)?.encoded)
    }
}
