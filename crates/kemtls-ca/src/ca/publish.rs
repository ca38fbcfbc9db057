//! Signing a CRL, once the records are known to be whole.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls_pki::{Crl, Error, ErrorKind, Revocation};
use kemtls_util::{file::exists, time};
use kemtls_x509::{
    certificate::{Certificate, KeyUsage},
    signed::Signed,
};

use super::{Ca, folder, records};
use crate::crl;

impl Ca {
    /// Signs a CRL of the folder's revocations and `others`, which goes stale after `lifetime`.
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
        let ca = &*self.inner;
        if lifetime.as_secs() == 0 {
            return Err(ErrorKind::InvalidRequest("a CRL must last for some time").into());
        }
        let issuer = Certificate::parse(ca.issuer.chain().leaf())?;
        if !issuer.allows(KeyUsage::CRL_SIGN) {
            return Err(ErrorKind::InvalidCa("its issuer may not sign CRLs").into());
        }
        // The clock is read first, so that a list has every revocation older than its number.
        let now = SystemTime::now();
        if time::seconds(now) < ca.not_before {
            return Err(self.not_valid());
        }
        let mut entries = self.read_records(|folder| self.all_revocations(folder, others))?;
        if let Some(folder) = &self.folder {
            // A list can be signed from a folder that is read-only.
            _ = self.supply_trust_file(folder);
        }
        let mut last_number = 0;
        for list in earlier {
            if Signed::parse(list.der()).is_some_and(|it| issuer.signed(&it, &ca.algorithms)) {
                entries.extend(list.revocations());
                let number = list.number().and_then(|hex| u128::from_str_radix(hex, 16).ok());
                last_number = last_number.max(number.unwrap_or(0));
            }
        }
        let der = crl::write(&ca.issuer, entries.iter().chain(others), last_number, now, lifetime)?;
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
                if !self.has_signed(&Certificate::parse(leaf.leaf())?)? {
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
