//! Signing CRLs, once the records are known to be whole.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls_pki::{Chain, Crl, Error, ErrorKind, Identity, LoadOptions, PrivateKey, Revocation};
use kemtls_util::{file::exists, time};
use kemtls_x509::{
    certificate::{Certificate, KeyUsage},
    signed::Signed,
};

use super::{
    Ca, Inner, folder, former,
    issuers::{is_same_ca, revocation_in},
    records, trust,
};
use crate::crl;

impl Ca {
    /// Signs the current issuer's CRL, of the folder's revocations and `others`, which goes stale
    /// after `lifetime`. Once a CA has been rotated, peers need all of [`Ca::crls`].
    ///
    /// It fails if the folder shows that a revocation is missing from both.
    pub fn crl(&self, others: &[Revocation], lifetime: Duration) -> Result<Crl, Error> {
        self.crl_after(&[], others, lifetime)
    }

    /// As [`Ca::crl`], to follow lists that peers may hold. It keeps their entries and has a higher
    /// number, even if the folder or the clock has been put back. Lists of other CAs are skipped.
    pub fn crl_after(
        &self,
        earlier: &[Crl],
        others: &[Revocation],
        lifetime: Duration,
    ) -> Result<Crl, Error> {
        let ca = self.current();
        let (entries, now) = self.entries(ca, others, lifetime)?;
        self.sign_list(ca, &ca.issuer, &entries, earlier, now, lifetime)
    }

    /// As [`Ca::crl_after`], for every list that peers need: the issuer's, that of each former
    /// issuer whose leaves have not all expired, and the root's if it has revoked an issuer. A
    /// revoked issuer signs none. `options` open the former issuers' keys.
    pub fn crls<'a>(
        &self,
        earlier: &[Crl],
        others: &[Revocation],
        lifetime: Duration,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Vec<Crl>, Error> {
        let (ca, options) = (self.current(), options.into());
        let (entries, now) = self.entries(ca, others, lifetime)?;
        let earlier_of = |chain: &Chain| -> Vec<&Crl> {
            let signer = Certificate::parse(chain.leaf());
            signer.map(|signer| signed_by(&signer, earlier, ca)).unwrap_or_default()
        };
        let root_lists = earlier_of(&ca.issuers.root);
        let is_lost = |chain: &Chain| {
            ca.issuers.revocation(chain).is_none()
                && root_lists.iter().any(|list| revocation_in(list, chain).is_some())
        };
        if ca.issuers.all().any(is_lost) {
            let problem = "the lists to be replaced revoke an issuer that its root.crl does not\n  \
                           restore that file, or run `kemtls ca revoke` for the issuer again";
            return Err(ErrorKind::InvalidCa(problem).into());
        }
        let mut signers = Vec::new();
        if ca.issuers.revocation(&ca.issuers.current).is_none() {
            signers.push(ca.issuer.clone());
        }
        if let Some(folder) = &self.folder {
            let mut former = former::with_leaves(folder, &ca.issuers)?;
            // A proxy refuses lists that have no issuer in common with those in force.
            if former.is_empty() && earlier_of(&ca.issuers.current).is_empty() {
                former.extend(ca.issuers.former.iter().filter(|chain| {
                    !earlier_of(chain).is_empty()
                        && ca.issuers.revocation(chain).is_none()
                        && exists(&former::path(folder, chain, former::KEY))
                }));
            }
            for chain in former {
                let key_file = former::path(folder, chain, former::KEY);
                if !exists(&key_file) {
                    let problem = "this key of a former issuer is missing, and its certificates need \
                                   CRLs\n  restore it, or revoke that issuer";
                    return Err(ErrorKind::InvalidCa(problem).in_file(&key_file));
                }
                let key = PrivateKey::load_with(&key_file, options)?;
                let signer = Identity::new_with(chain.clone(), key, &ca.algorithms);
                signers.push(signer.map_err(|error| error.in_file(&key_file))?);
            }
            // Lists can be signed from a folder that is read-only.
            _ = trust::refresh(folder, &ca.issuers);
        }
        let lists = signers
            .iter()
            .map(|signer| self.sign_list(ca, signer, &entries, earlier, now, lifetime));
        lists.chain(ca.issuers.root_list.clone().map(Ok)).collect()
    }

    /// All that the lists are to hold, and the time that they bear.
    fn entries(
        &self,
        ca: &Inner,
        others: &[Revocation],
        lifetime: Duration,
    ) -> Result<(Vec<Revocation>, SystemTime), Error> {
        if lifetime.as_secs() == 0 {
            return Err(ErrorKind::InvalidRequest("a CRL must last for some time").into());
        }
        // The clock is read first, so that a list has every revocation older than its number.
        let now = SystemTime::now();
        if time::seconds(now) < ca.not_before {
            return Err(ca.not_valid());
        }
        let mut entries = self.read_records(|folder| {
            let entries = self.all_revocations(folder, others)?;
            if !ca.issuers.are_in(folder)? {
                let problem = "its issuers have changed since it was opened; try again";
                return Err(ErrorKind::InvalidCa(problem).in_file(folder));
            }
            ca.issuers.check_root_list(folder).map(|()| entries)
        })?;
        entries.extend_from_slice(others);
        Ok((entries, now))
    }

    fn sign_list(
        &self,
        ca: &Inner,
        signer: &Identity,
        entries: &[Revocation],
        earlier: &[Crl],
        now: SystemTime,
        lifetime: Duration,
    ) -> Result<Crl, Error> {
        let issuer = Certificate::parse(signer.chain().leaf())?;
        if !issuer.allows(KeyUsage::CRL_SIGN) {
            return Err(ErrorKind::InvalidCa("its issuer may not sign CRLs").into());
        }
        // An entry whose certificate cannot be read goes on every list, where it does no harm.
        let is_anothers = |entry: &Revocation| {
            let folder = self.folder.as_ref().filter(|_| !ca.issuers.former.is_empty())?;
            let record = records::certificate(folder, &entry.serial).ok()??;
            let its_issuer =
                ca.issuers.of(&Certificate::parse(record.leaf()).ok()?, &ca.algorithms)?;
            Some(!is_same_ca(its_issuer, signer.chain()))
        };
        let earlier = signed_by(&issuer, earlier, ca);
        let kept: Vec<_> = earlier.iter().flat_map(|list| list.revocations()).collect();
        let last_number = earlier.iter().map(|list| crl::number(list)).max().unwrap_or(0);
        let own = entries.iter().filter(|entry| is_anothers(entry) != Some(true));
        let der = crl::write(signer, own.chain(&kept), last_number, now, lifetime)?;
        Crl::from_der(&der, (&ca.algorithms).into())
    }

    /// The folder's revocations, checked against its index and the records that were set aside.
    fn all_revocations(
        &self,
        folder: &Path,
        others: &[Revocation],
    ) -> Result<Vec<Revocation>, Error> {
        if !exists(&folder.join(folder::ISSUED)) && !exists(&folder.join(folder::INDEX)) {
            return Err(ErrorKind::InvalidCa(
                "it has neither `issued` nor `revoked.index`, so its revocations are not known\n  \
                 restore them, or make an empty folder `issued` if it never issued a certificate",
            )
            .in_file(folder));
        }
        // A mark is made after its record, so a run at the same time cannot make one seem lost.
        let marked: BTreeSet<_> = records::marked_serials(folder, None)?.into_iter().collect();
        let recorded = records::revocations(folder, records::revoked_serials(folder)?)?;
        let known: HashSet<_> = recorded.iter().chain(others).map(|one| &one.serial).collect();
        let mut lost: BTreeSet<_> = marked.iter().filter(|one| !known.contains(one)).collect();

        // Version 0.1.0 set the records aside even if `ca init --force` then failed, and left
        // their marks in the index if it did not.
        for aside in folder::records_set_aside(folder)? {
            for serial in records::serials(&aside, records::REVOCATION)? {
                let Ok(Some(leaf)) = records::certificate_in(&aside, &serial) else { continue };
                if self.signer_of(&Certificate::parse(leaf.leaf())?).is_none() {
                    lost.remove(&serial);
                } else if !known.contains(&serial) {
                    return Err(ErrorKind::InvalidCa(
                        "this folder holds revocations of the CA that is in force; move its files \
                         back into `issued`",
                    )
                    .in_file(&aside));
                }
            }
        }
        if let Some(serial) = lost.first() {
            return Err(records::lost(folder, serial, lost.len()));
        }
        for revocation in recorded.iter().filter(|one| !marked.contains(&one.serial)) {
            records::mark_again(folder, &revocation.serial)?;
        }
        Ok(recorded)
    }
}

fn signed_by<'a>(signer: &Certificate<'_>, lists: &'a [Crl], ca: &Inner) -> Vec<&'a Crl> {
    let is_own = |list: &&Crl| {
        Signed::parse(list.der()).is_some_and(|it| signer.signed(&it, &ca.algorithms))
    };
    lists.iter().filter(is_own).collect()
}
