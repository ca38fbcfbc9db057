//! Finds the true cause behind those verdicts of webpki that would mislead: a bad signature that is
//! a key of an unsupported kind, an issuer that is only spelled otherwise, a name that is there but
//! can match nothing.

use kemtls_der::{self as asn1, Reader};
use kemtls_util::text::{printable, shorten};
use kemtls_x509::{certificate::Certificate, diagnosis, foreign::Unsupported, name, text};

use super::{
    Roots, VerifyError,
    rules::{describe, issuer_of},
};
use crate::{ServerName, crl::CaName};

/// An issuer on `path`, or a root above it, whose key could verify no signature here.
pub(super) fn unusable_issuer_key(roots: &Roots, path: &[&Certificate<'_>]) -> Option<VerifyError> {
    let top = path.last()?;
    let above: Vec<_> = roots.named(top.issuer).filter(|root| top.names_issuer(root)).collect();
    path.iter().copied().skip(1).chain(&above).find_map(|ca| {
        let Unsupported { what, remedy } = Unsupported::key_of(ca, &roots.algorithms)?;
        let ca = describe(ca);
        Some(VerifyError::UnsupportedAlgorithm(format!(
            "{what}, in the key of the CA \"{ca}\"; {remedy}"
        )))
    })
}

/// A certificate whose issuer is at hand, but under a name with other bytes.
pub(super) fn misspelled_issuer(
    roots: &Roots,
    chain: &[Certificate<'_>],
    top: &Certificate<'_>,
) -> Option<VerifyError> {
    let wanted = CaName::of(top.issuer);
    let spellings = roots.spellings.get_or_init(|| {
        roots.by_subject.keys().map(|subject| (CaName::of(subject), subject.clone())).collect()
    });
    let in_chain =
        chain.iter().map(|ca| ca.subject).filter(|subject| CaName::of(subject) == wanted);
    let mut alike = in_chain.chain(spellings.get(&wanted).map(|subject| &**subject));
    alike.find(|subject| *subject != top.issuer)?;
    let fault = format!(
        "names its issuer \"{}\" with another string type, case or spacing than that CA's own \
         certificate does; have it issued again with the name copied exactly",
        issuer_of(top)
    );
    Some(VerifyError::Unusual { certificate: describe(top), fault })
}

/// The first certificate with a field that our reader or webpki's refuses.
pub(super) fn unusual_field(chain: &[&[u8]]) -> Option<VerifyError> {
    chain.iter().enumerate().find_map(|(at, der)| {
        let parsed = Certificate::parse(der).ok();
        // A peer may send its root along, which nothing reads.
        if at > 0 && parsed.as_ref().is_some_and(Certificate::looks_self_signed) {
            return None;
        }
        let certificate =
            parsed.map_or_else(|| format!("number {} of the chain", at + 1), |it| describe(&it));
        Some(VerifyError::Unusual { certificate, fault: diagnosis::explain(der)? })
    })
}

pub(super) fn wrong_name(leaf: &Certificate<'_>, asked: &ServerName) -> VerifyError {
    let alt_names = leaf.extensions.alt_names.unwrap_or_default();
    let is_useless = |entry: &asn1::Element<'_>| {
        matches!(entry.tag, name::DNS_NAME | name::URI) && name::decode(*entry).is_none()
    };
    let useless = Reader::new(alt_names).find(is_useless).map(|entry| {
        let listed = String::from_utf8_lossy(entry.content);
        let why = match &*listed {
            _ if entry.tag == name::URI => {
                "a URI must be SCHEME://HOST/PATH or urn:NAME, in plain ASCII"
            }
            it if it.parse::<std::net::IpAddr>().is_ok() => {
                "an address must be listed as one, not as a DNS name"
            }
            it if it.contains('*') => "a wildcard must be the whole first label, before two more",
            it if it.ends_with('.') => "a DNS name must not end in a dot",
            it if !it.is_ascii() => "an international name must be in its xn-- form",
            _ => "it is no valid DNS name",
        };
        format!("its name \"{}\" matches nothing, since {why}", shorten(printable(&listed)))
    });
    let common =
        text::common_name(leaf.subject).filter(|common| name::covers(common, asked.as_str()));
    let hint = useless.or(common.map(|_| "the name is only in its common name".into()));
    VerifyError::WrongName { asked: asked.clone(), held: name::list(alt_names), hint }
}
