//! Which CA signed a CRL. Most are signed by an intermediate, which a trust store lacks, so the answer
//! comes with the first chain that shows that CA, and is kept.

use std::sync::RwLock;

use kemtls_traits::Algorithms;
use kemtls_util::sync;
use kemtls_x509::{
    certificate::{Certificate, KeyUsage},
    foreign::Unsupported,
    signed::Signed,
};

use super::{CertificateId, Crl, id};

/// The result of checking a CRL against a CA whose name it bears.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// That CA signed it.
    Signed,
    /// It is from another CA of that name, as after a change of key.
    Foreign,
    /// It is not to be believed, for this reason.
    Bad(&'static str),
}

/// The CAs that a list was checked against. Only CAs on validated paths and those that the caller
/// names are added, so a stranger cannot make it grow.
#[derive(Default)]
pub(super) struct Signers(RwLock<Vec<Known>>);

struct Known {
    issuer: id::IssuerHash,
    certificate: Box<[u8]>,
    verdict: Verdict,
}

impl Crl {
    /// Checks the signature against `ca`, unless that was done before.
    pub(crate) fn check_against(&self, ca: &Certificate<'_>, table: &Algorithms) -> Verdict {
        let issuer = id::issuer_hash(ca);
        // The lock is held meanwhile, so that many first connections hash a large list only once.
        let mut known = sync::write(&self.0.signers.0);
        verdict_among(&known, issuer).unwrap_or_else(|| {
            let verdict = self.judge(ca, table);
            known.push(Known { issuer, certificate: ca.der.into(), verdict });
            verdict_among(&known, issuer).unwrap_or(verdict)
        })
    }

    /// What [`Crl::check_against`] found for that certificate's issuer, if it was called for it.
    pub(crate) fn verdict(&self, id: &CertificateId) -> Option<Verdict> {
        verdict_among(&sync::read(&self.0.signers.0), id.issuer)
    }

    /// The certificates that were found to have signed it.
    pub(crate) fn signers(&self) -> Vec<Vec<u8>> {
        let known = sync::read(&self.0.signers.0);
        let signers = known.iter().filter(|one| one.verdict == Verdict::Signed);
        signers.map(|one| one.certificate.to_vec()).collect()
    }

    /// Whether a trust store has seen a CA of this list's name, and so has checked its signature.
    /// Until then the list may be forged, or from a CA that is not below any root.
    pub fn is_issuer_known(&self) -> bool {
        !sync::read(&self.0.signers.0).is_empty()
    }

    /// False once it was checked against CAs of its name, and none of them signed it.
    pub(super) fn may_be_genuine(&self) -> bool {
        let known = sync::read(&self.0.signers.0);
        known.is_empty() || known.iter().any(|one| one.verdict == Verdict::Signed)
    }

    fn judge(&self, ca: &Certificate<'_>, table: &Algorithms) -> Verdict {
        let is_signed = Signed::parse(self.der()).is_some_and(|crl| ca.signed(&crl, table));
        let key_ids = self.0.authority_key_id.as_deref().zip(ca.extensions.key_id);
        match is_signed {
            true if ca.allows(KeyUsage::CRL_SIGN) => Verdict::Signed,
            true => Verdict::Bad("that CA's key usage lacks cRLSign"),
            false if key_ids.is_some_and(|(wanted, held)| wanted != held) => Verdict::Foreign,
            false if Unsupported::key_of(ca, table).is_some() => Verdict::Bad(
                "that CA's key is of a kind that is not supported, which `kemtls verify` without CRLs names",
            ),
            false => Verdict::Bad("its signature does not verify, so it was altered or forged"),
        }
    }
}

fn verdict_among(known: &[Known], issuer: id::IssuerHash) -> Option<Verdict> {
    let has_signer = || known.iter().any(|one| one.verdict == Verdict::Signed);
    match known.iter().find(|one| one.issuer == issuer)?.verdict {
        // Without key identifiers, only its true signer tells a foreign list from a forged one.
        Verdict::Bad(_) if has_signer() => Some(Verdict::Foreign),
        verdict => Some(verdict),
    }
}
