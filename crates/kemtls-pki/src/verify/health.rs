//! Health checks: whether any peer could pass validation, told without a peer's chain.

use std::{collections::HashSet, time::SystemTime};

use kemtls_util::time;
use kemtls_x509::certificate::{Certificate, KeyUsage};

use super::{
    TrustStore, VerifyError,
    issuers::ids_under,
    revocation,
    rules::{self, Role},
};
use crate::{
    Usage,
    crl::{Crls, Lists},
};

type Verdict = Result<(), VerifyError>;

/// One health check, for one side at one time.
struct Check<'a> {
    store: &'a TrustStore,
    crls: &'a Crls,
    role: Role,
    now: u64,
}

impl TrustStore {
    /// For each CA that peers on that `side` are expected to come from, what validation would say
    /// of a flawless leaf from it. If none is `Ok`, no peer can connect: the roots have expired,
    /// for example, or the CRLs are stale.
    ///
    /// The expected CAs are those that peers have shown, those that came with the CRLs or through
    /// [`TrustStore::learn_issuers`], and otherwise the roots. There is always a verdict, and no
    /// signature is checked twice, so a health check can call this often.
    pub fn issuer_verdicts(&self, side: Usage, now: SystemTime) -> Vec<Result<(), VerifyError>> {
        let (crls, now) = (self.lists(), time::seconds(now));
        let check = Check { store: self, crls: &crls, role: side.into(), now };
        let roots = self.certificates().flat_map(Certificate::parse);
        if crls.given().is_empty() {
            return vec![any(roots.map(|root| check.of_root(&root)))];
        }
        check.with_lists(&roots.collect::<Vec<_>>())
    }
}

impl Check<'_> {
    fn with_lists(&self, roots: &[Certificate<'_>]) -> Vec<Verdict> {
        let known = self.store.roots.issuers.all();
        let known: Vec<_> = known.iter().map(|one| (one.path(), one.has_peers)).collect();
        // Lists of CAs that we have never seen, which may be below any root or below none.
        let is_unplaced = |lists: &&Lists| lists.given.iter().any(|crl| !crl.is_issuer_known());
        let unplaced: Vec<_> = self.crls.groups().filter(is_unplaced).collect();
        let has_lists = |ca: &Certificate<'_>| !self.crls.of(ca.subject).given.is_empty();

        // A CA that has certified another is taken to issue no leaves, until a peer shows one.
        let certified = known.iter().flat_map(|(path, _)| path).chain(roots);
        let certified = certified.filter(|one| one.is_ca() && one.issuer != one.subject);
        let upper: HashSet<_> = certified.map(|ca| ca.issuer).collect();
        let issuers = known.iter().filter(|(path, has_peers)| match path.as_slice() {
            _ if *has_peers => true,
            [root] if has_lists(root) && !unplaced.is_empty() => false,
            [issuer, ..] => {
                !upper.contains(issuer.subject) && rules::check_purpose(issuer, self.role).is_ok()
            }
            [] => false,
        });
        let (mut verdicts, mut judged) = (Vec::new(), HashSet::new());
        for (path, _) in issuers {
            let Some((root, below)) = path.split_last() else { continue };
            judged.insert(root.subject);
            let roots = self.store.roots.like(root);
            verdicts.push(any(roots.map(|root| self.of_path(below, &root))));
        }

        let mut hosts = Vec::new();
        for root in roots.iter().filter(|root| !judged.contains(root.subject)) {
            let may_have_cas = root.is_ca() && rules::check_path_length(root, 1).is_ok();
            if is_a_peer(root) {
                verdicts.push(self.of_root(root));
            } else if may_have_cas && !unplaced.is_empty() {
                hosts.push(self.of_root(root).and_then(|()| self.of_cas_below(root)));
            } else if has_lists(root) && !upper.contains(root.subject) {
                verdicts.push(self.of_path(&[], root));
            }
        }
        // An unknown CA may be in order only if some root has no known issuer below it, and only
        // until peers have shown where they come from. Otherwise one unused root would hide that
        // every peer is refused.
        let has_peers = known.iter().any(|(_, has_peers)| *has_peers);
        let host = (!hosts.is_empty() && !has_peers).then(|| any(hosts.into_iter()));
        for lists in unplaced {
            match revocation::check_dates(lists, |_| true, self.now) {
                Some(Err(out_of_date)) => verdicts.push(Err(out_of_date)),
                _ => verdicts.extend(host.clone()),
            }
        }
        if verdicts.is_empty() {
            let missing = |root| Err(VerifyError::NoCrl { issuer: rules::describe(root) });
            verdicts.push(any(roots.iter().map(|root| self.of_root(root).and(missing(root)))));
        }
        verdicts
    }

    fn of_root(&self, root: &Certificate<'_>) -> Verdict {
        rules::check_trusted(root, self.role, self.now)?;
        self.store.roots.settings.check(root, self.role)?;
        if root.looks_self_signed() && root.allows(KeyUsage::DIGITAL_SIGNATURE) {
            // It may be a peer's own certificate.
            return Ok(());
        }
        rules::check_is_ca(root)?;
        rules::check_key_usage(root, KeyUsage::KEY_CERT_SIGN)
    }

    fn of_path(&self, below: &[Certificate<'_>], root: &Certificate<'_>) -> Verdict {
        let path: Vec<_> = below.iter().chain([root]).collect();
        for ca in &path {
            rules::check_trusted(ca, self.role, self.now)?;
            self.store.roots.settings.check(ca, self.role)?;
            rules::check_key_usage(ca, KeyUsage::KEY_CERT_SIGN)?;
        }
        revocation::check_issuers(self.store, self.crls, &path, &ids_under(&path), self.now)
    }

    /// A root needs no list, but one that is out of date refuses every CA below it.
    fn of_cas_below(&self, root: &Certificate<'_>) -> Verdict {
        let lists = self.crls.of(root.subject);
        revocation::check_dates(lists, |crl| !crl.leaves_out_cas(), self.now).unwrap_or(Ok(()))
    }
}

/// A peer's own certificate in the store, which no list reaches.
fn is_a_peer(root: &Certificate<'_>) -> bool {
    let is_leaf = !root.is_ca() || root.extensions.alt_names.is_some();
    is_leaf && root.looks_self_signed() && root.allows(KeyUsage::DIGITAL_SIGNATURE)
}

/// A pass if there is one, or else the first refusal.
fn any(mut verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let first = verdicts.next().unwrap_or(Err(VerifyError::NoCertificate));
    first.or_else(|refusal| verdicts.find(Result::is_ok).unwrap_or(Err(refusal)))
}
