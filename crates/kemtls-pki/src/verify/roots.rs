//! The trusted certificates, found by name so that a handshake's cost does not grow with them.

use std::{collections::HashMap, sync::OnceLock};

use kemtls_der::{self as asn1, Reader, SEQUENCE};
use kemtls_traits::Algorithms;
use kemtls_x509::{certificate::Certificate, signed::Signed};
use rustls_pki_types::TrustAnchor;

use super::{
    adapter::Schemes, completion::FileIssuers, issuers::KnownIssuers, prepared_keys::PreparedKeys,
    settings::TrustSettings, standing::Anchors,
};
use crate::crl::CaName;

pub(super) struct Roots {
    pub(super) certificates: Vec<Box<[u8]>>,
    /// Indices into `certificates`.
    pub(super) by_subject: HashMap<Box<[u8]>, Vec<usize>>,
    pub(super) file_issuers: FileIssuers,
    pub(super) is_system: bool,
    pub(super) settings: TrustSettings,
    /// Each subject by its meaning. It is made for the first chain that leads to no root.
    pub(super) spellings: OnceLock<HashMap<CaName, Box<[u8]>>>,
    pub(super) schemes: Schemes,
    pub(super) keys: PreparedKeys,
    pub(super) algorithms: Algorithms,
    pub(super) issuers: KnownIssuers,
    pub(super) anchors: OnceLock<Anchors>,
}

impl Roots {
    pub(super) fn new(roots: &[Certificate<'_>], algorithms: &Algorithms) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for (place, root) in roots.iter().enumerate() {
            by_subject.entry(root.subject.into()).or_default().push(place);
        }
        Self {
            certificates: roots.iter().map(|root| root.der.into()).collect(),
            by_subject,
            file_issuers: FileIssuers::default(),
            is_system: false,
            settings: TrustSettings::default(),
            spellings: OnceLock::new(),
            schemes: Schemes::new(algorithms),
            keys: PreparedKeys::default(),
            algorithms: algorithms.clone(),
            issuers: KnownIssuers::default(),
            anchors: OnceLock::new(),
        }
    }

    pub(super) fn named<'a>(
        &'a self,
        subject: &[u8],
    ) -> impl Iterator<Item = Certificate<'a>> + use<'a> {
        let places = self.by_subject.get(subject).into_iter().flatten();
        places.filter_map(|&place| Certificate::parse(self.certificates.get(place)?).ok())
    }

    /// The roots that a certificate of `chain` names as its issuer, each once.
    pub(super) fn above(&self, chain: &[&[u8]]) -> Vec<Certificate<'_>> {
        let mut names: Vec<_> = chain.iter().filter_map(|der| issuer_name(der)).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().flat_map(|name| self.named(name)).collect()
    }
}

/// webpki's view of a CA, which lacks its validity and most of its limits.
pub(super) fn anchor<'a>(ca: &Certificate<'a>) -> TrustAnchor<'a> {
    TrustAnchor {
        subject: ca.subject.into(),
        subject_public_key_info: asn1::only(SEQUENCE, ca.spki).unwrap_or_default().into(),
        name_constraints: ca.extensions.name_constraints.map(Into::into),
    }
}

/// The issuer's name, even of a certificate that is damaged further on, so that it is refused as
/// damaged and not as untrusted.
fn issuer_name(der: &[u8]) -> Option<&[u8]> {
    let fields = Reader::new(Signed::parse(der)?.body.content);
    fields.filter(|field| field.tag == SEQUENCE).nth(1).map(|name| name.content)
}
