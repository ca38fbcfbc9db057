//! The trusted certificates, found by name so that a handshake's cost does not grow with them.

use std::{collections::HashMap, env, sync::OnceLock};

use kemtls_der::{self as asn1, Reader, SEQUENCE};
use kemtls_traits::Algorithms;
use kemtls_x509::{certificate::Certificate, input, signed::Signed};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use rustls_pki_types::{CertificateDer, TrustAnchor, pem::PemObject};

use super::{
    adapter::Schemes, completion::FileIssuers, issuers::KnownIssuers, prepared_keys::PreparedKeys,
    standing::Anchors,
};
use crate::{Error, ErrorKind, LoadOptions};

pub(super) struct Roots {
    pub(super) certificates: Vec<Box<[u8]>>,
    /// Indices into `certificates`.
    pub(super) by_subject: HashMap<Box<[u8]>, Vec<usize>>,
    pub(super) file_issuers: FileIssuers,
    pub(super) is_system: bool,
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

/// The system's roots, and what first went wrong in reading them.
pub(super) fn of_the_system(
    options: LoadOptions<'_>,
) -> Result<(Vec<CertificateDer<'static>>, Option<String>), Error> {
    let Some(file) = env::var_os("SSL_CERT_FILE") else {
        let found = load_native_certs();
        return Ok((found.certs, found.errors.first().map(ToString::to_string)));
    };
    // rustls-native-certs would read a file of any size.
    let parse = |bytes: &[u8]| Ok(CertificateDer::pem_slice_iter(bytes).flatten().collect());
    let (mut roots, problem): (Vec<_>, _) = match input::load(file.as_ref(), options, parse) {
        Ok(roots) => (roots, None),
        Err(error) if matches!(error.kind(), ErrorKind::TooLarge { .. }) => return Err(error),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    for folder in env::split_paths(&env::var_os("SSL_CERT_DIR").unwrap_or_default()) {
        roots.extend(load_certs_from_paths(None, Some(&folder)).certs);
    }
    roots.sort_unstable_by(|a, b| a.as_ref().cmp(b.as_ref()));
    roots.dedup();
    Ok((roots, problem))
}
