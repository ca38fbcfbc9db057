//! What CRLs say about the certificates of a path. docs/pki.md gives the policy.

use kemtls_traits::Algorithms;
use kemtls_util::{text::shorten, time::system_time};
use kemtls_x509::certificate::Certificate;

use super::{TrustStore, VerifyError, rules};
use crate::{
    CertificateId, Crl, Error, ErrorKind,
    crl::{Crls, Lists, Verdict},
};

/// The certificate that is asked about.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Shown(&'a Certificate<'a>),
    /// Only its identifier is left.
    Remembered,
    /// Any leaf that this CA has issued and not revoked.
    LeafOf(&'a Certificate<'a>),
}

/// Checks a path, from its leaf to its root, and gives the identifiers of all but the root.
pub(super) fn check_path(
    store: &TrustStore,
    path: &[&Certificate<'_>],
    now: u64,
) -> Result<Vec<CertificateId>, VerifyError> {
    let links = path.iter().zip(path.iter().skip(1));
    let ids: Vec<_> = links.map(|(one, issuer)| CertificateId::new(one, issuer)).collect();
    let crls = store.lists();
    let Some((leaf, cas)) = path.split_first().filter(|_| !crls.given().is_empty()) else {
        return Ok(ids);
    };
    if !leaf.is_ca() {
        store.roots.issuers.note(cas, &ids, true);
    }
    check_links(store, &crls, Subject::Shown(leaf), cas, &ids, now).map(|()| ids)
}

/// As [`check_path`], for any leaf of the first of `cas`.
pub(super) fn check_issuers(
    store: &TrustStore,
    crls: &Crls,
    cas: &[&Certificate<'_>],
    ids: &[CertificateId],
    now: u64,
) -> Result<(), VerifyError> {
    let issuer = cas.first().ok_or(VerifyError::NoCertificate)?;
    check_links(store, crls, Subject::LeafOf(issuer), cas, ids, now)
}

pub(super) fn recheck(crls: &Crls, ids: &[CertificateId], now: u64) -> Result<(), VerifyError> {
    if crls.given().is_empty() {
        return Ok(());
    }
    gravest(ids.iter().enumerate().map(|(at, id)| {
        let lists = crls.about(id).ok_or(VerifyError::NotRechecked)?;
        check(lists, id, Subject::Remembered, at == 0, now)
    }))
}

/// Refuses a CRL that bears the name of one of `cas`, unless one of them signed it or it says that
/// it is another key's.
pub(super) fn check_signatures(
    crls: &Crls,
    cas: &[Certificate<'_>],
    table: &Algorithms,
) -> Result<(), Error> {
    let cas = cas.iter().filter(|ca| ca.is_ca());
    let cas: Vec<_> = cas.map(|ca| (ca, crls.of(ca.subject))).collect();
    // All of them first, since a later CA may turn out to be the signer.
    for (ca, lists) in &cas {
        lists.all().for_each(|crl| _ = crl.check_against(ca, table));
    }
    for (ca, lists) in cas {
        for crl in &lists.given {
            if let Verdict::Bad(problem) = crl.check_against(ca, table) {
                let kind = ErrorKind::BadCrl { issuer: shorten(crl.issuer()), problem };
                return Err(crl.file().map_or(kind.clone().into(), |file| kind.in_file(file)));
            }
        }
    }
    Ok(())
}

/// Whether one of the lists that `count` is valid now. `None` if none counts.
pub(super) fn check_dates(
    lists: &Lists,
    count: impl Fn(&Crl) -> bool,
    now: u64,
) -> Option<Result<(), VerifyError>> {
    let issuer = |crl: &Crl| shorten(crl.issuer());
    match lists.current(&count, now) {
        Some(crl) if now <= crl.end() => Some(Ok(())),
        Some(crl) => {
            let next_update = system_time(crl.end());
            Some(Err(VerifyError::StaleCrl { issuer: issuer(crl), next_update }))
        }
        None => lists.given.iter().find(|crl| count(crl)).map(|crl| {
            Err(VerifyError::FutureCrl { issuer: issuer(crl), this_update: crl.this_update() })
        }),
    }
}

fn check_links(
    store: &TrustStore,
    crls: &Crls,
    leaf: Subject<'_>,
    cas: &[&Certificate<'_>],
    ids: &[CertificateId],
    now: u64,
) -> Result<(), VerifyError> {
    let subjects = [leaf].into_iter().chain(cas.iter().map(|ca| Subject::Shown(ca)));
    gravest(subjects.zip(cas).zip(ids).enumerate().map(|(at, ((subject, issuer), id))| {
        let lists = crls.of(issuer.subject);
        for crl in lists.all().filter(|crl| crl.verdict(id).is_none()) {
            crl.check_against(issuer, &store.roots.algorithms);
        }
        check(lists, id, subject, at == 0, now)
    }))
}

/// A revocation anywhere on the path says more than a list that is missing below it.
fn gravest(outcomes: impl Iterator<Item = Result<(), VerifyError>>) -> Result<(), VerifyError> {
    outcomes.filter_map(Result::err).reduce(VerifyError::or_revoked).map_or(Ok(()), Err)
}

fn check(
    lists: &Lists,
    id: &CertificateId,
    subject: Subject<'_>,
    is_leaf: bool,
    now: u64,
) -> Result<(), VerifyError> {
    let is_signed = |crl: &Crl| crl.verdict(id) == Some(Verdict::Signed);
    // A revocation stands whatever the dates of its list.
    if let Some(entry) = lists.all().find_map(|crl| crl.find(id).filter(|_| is_signed(crl))) {
        let certificate = match subject {
            Subject::Shown(certificate) => rules::describe(certificate),
            _ => "(remembered)".into(),
        };
        let (revoked_at, reason) = (system_time(entry.time), entry.reason);
        return Err(VerifyError::Revoked { certificate, revoked_at, reason });
    }
    if lists.all().any(|crl| crl.verdict(id).is_none()) {
        return Err(VerifyError::NotRechecked);
    }
    let mut is_required = is_leaf;
    for crl in &lists.given {
        is_required |= match crl.verdict(id) {
            Some(Verdict::Signed) => !crl.leaves_out_cas(),
            Some(Verdict::Bad(problem)) => {
                return Err(VerifyError::BadCrl { issuer: shorten(crl.issuer()), problem });
            }
            // Or a forger could switch a list off by changing its key identifier.
            _ => true,
        };
    }
    let covers = |crl: &Crl| match subject {
        Subject::Shown(certificate) => crl.covers(Some(certificate)),
        Subject::Remembered => crl.covers(None),
        Subject::LeafOf(_) => !crl.leaves_out_leaves(),
    };
    check_dates(lists, |crl| is_signed(crl) && covers(crl), now).unwrap_or_else(|| match subject {
        _ if !is_required => Ok(()),
        Subject::Shown(one) => Err(VerifyError::NoCrl { issuer: rules::issuer_of(one) }),
        Subject::LeafOf(issuer) => Err(VerifyError::NoCrl { issuer: rules::describe(issuer) }),
        Subject::Remembered => Err(VerifyError::NotRechecked),
    })
}
