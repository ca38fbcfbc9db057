//! What CRLs say about the certificates of a path. docs/pki.md gives the policy.

use std::collections::HashMap;

use kemtls_traits::Algorithms;

use super::{VerifyError, rules};
use crate::{
    CertificateId, Crl, Error, ErrorKind,
    certificate::Certificate,
    crl::{Crls, Verdict},
    text::shorten,
    time::system_time,
};

/// Checks a path, from its leaf to its root, and gives the identifiers of all but the root.
pub(super) fn check_path(
    crls: &Crls,
    path: &[&Certificate<'_>],
    table: &Algorithms,
    now: u64,
) -> Result<Vec<CertificateId>, VerifyError> {
    let links = || path.iter().copied().zip(path.iter().copied().skip(1));
    let ids: Vec<_> = links().map(|(one, issuer)| CertificateId::new(one, issuer)).collect();
    let outcomes = links().zip(&ids).enumerate().map(|(at, ((certificate, issuer), id))| {
        for crl in crls.about(id).filter(|crl| crl.verdict(id).is_none()) {
            crl.meet(issuer, table);
        }
        check(crls, id, Some(certificate), at == 0, now)
    });
    gravest(outcomes).map(|()| ids)
}

pub(super) fn recheck(crls: &Crls, ids: &[CertificateId], now: u64) -> Result<(), VerifyError> {
    gravest(ids.iter().enumerate().map(|(at, id)| check(crls, id, None, at == 0, now)))
}

/// Refuses a CRL that bears the name of one of `cas`, unless one of them signed it or it says that
/// it is another key's.
pub(super) fn check_signatures(
    crls: &[Crl],
    cas: &[Certificate<'_>],
    table: &Algorithms,
) -> Result<(), Error> {
    let mut by_subject = HashMap::<_, Vec<_>>::new();
    for ca in cas.iter().filter(|ca| ca.is_ca()) {
        by_subject.entry(ca.subject).or_default().push(ca);
    }
    for crl in crls {
        let named = || by_subject.get(crl.issuer_name()).into_iter().flatten();
        // Twice, since a later CA may turn out to be the signer.
        named().for_each(|ca| _ = crl.meet(ca, table));
        for ca in named() {
            if let Verdict::Bad(problem) = crl.meet(ca, table) {
                let kind = ErrorKind::BadCrl { issuer: shorten(crl.issuer()), problem };
                return Err(crl.file().map_or(kind.clone().into(), |file| kind.in_file(file)));
            }
        }
    }
    Ok(())
}

/// A revocation anywhere on the path says more than a list that is missing below it.
fn gravest(outcomes: impl Iterator<Item = Result<(), VerifyError>>) -> Result<(), VerifyError> {
    let errors = outcomes.filter_map(Result::err);
    errors.min_by_key(|error| !matches!(error, VerifyError::Revoked { .. })).map_or(Ok(()), Err)
}

fn check(
    crls: &Crls,
    id: &CertificateId,
    certificate: Option<&Certificate<'_>>,
    is_leaf: bool,
    now: u64,
) -> Result<(), VerifyError> {
    let mut is_required = is_leaf && !crls.all().is_empty();
    let mut newest: Option<&Crl> = None;
    let mut doubt = None;
    for crl in crls.about(id) {
        match crl.verdict(id) {
            Some(Verdict::Signed) => {
                if let Some(entry) = crl.find(id) {
                    return Err(VerifyError::Revoked {
                        certificate: certificate.map_or("(remembered)".into(), rules::describe),
                        revoked_at: system_time(entry.time),
                        reason: entry.reason,
                    });
                }
                is_required |= !crl.leaves_out_cas();
                if crl.covers(certificate) && newest.is_none_or(|other| other.end() < crl.end()) {
                    newest = Some(crl);
                }
            }
            // Or a forger could switch a list off by changing its key identifier.
            Some(Verdict::Foreign) => is_required = true,
            Some(Verdict::Bad(problem)) => {
                doubt = Some(VerifyError::BadCrl { issuer: shorten(crl.issuer()), problem });
            }
            None => doubt = Some(VerifyError::NotRechecked),
        }
    }
    match (doubt, newest, certificate) {
        (Some(doubt), ..) => Err(doubt),
        (_, Some(crl), _) if now > crl.end() => Err(VerifyError::StaleCrl {
            issuer: shorten(crl.issuer()),
            next_update: system_time(crl.end()),
        }),
        (_, None, Some(certificate)) if is_required => {
            Err(VerifyError::NoCrl { issuer: rules::issuer_of(certificate) })
        }
        (_, None, None) if is_required => Err(VerifyError::NotRechecked),
        _ => Ok(()),
    }
}
