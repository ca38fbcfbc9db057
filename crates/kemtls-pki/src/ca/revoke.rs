//! Listing and revoking what a CA has issued.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use super::{
    Ca,
    records::{self, is_new},
};
use crate::{
    CertificateSummary, Chain, Crl, Error, ErrorKind, PublicKey, Reason, Revocation,
    certificate::{Certificate, KeyUsage},
    crl, inspect, text,
};

/// A certificate that a CA has issued.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Issued {
    /// The leaf and its issuer.
    pub chain: Chain,
    /// What the leaf says.
    pub summary: CertificateSummary,
    /// Its revocation, if the CA's folder has one.
    pub revocation: Option<Revocation>,
}

impl Ca {
    /// Every certificate in the CA's folder, the oldest first. A CA in memory keeps no records.
    pub fn list(&self) -> Result<Vec<Issued>, Error> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        let serials = records::issued_serials(folder)?;
        let found = serials.iter().filter_map(|serial| self.find(serial).transpose());
        let mut all = found.collect::<Result<Vec<_>, _>>()?;
        all.sort_by_key(|issued| issued.summary.not_before);
        Ok(all)
    }

    /// The certificate with this hexadecimal serial, if the CA's folder has it.
    pub fn find(&self, serial: &str) -> Result<Option<Issued>, Error> {
        let (Some(folder), Some(serial)) = (&self.folder, text::parse_serial(serial)) else {
            return Ok(None);
        };
        let leaf = records::certificate(folder, &text::serial(&serial))?;
        leaf.map(|leaf| self.issued(leaf.leaf())).transpose()
    }

    /// Puts a DER certificate that this CA signed into its folder, unless it is there. This keeps
    /// copies of one folder in step.
    pub fn record(&self, leaf: &[u8]) -> Result<Issued, Error> {
        let certificate = Certificate::parse(leaf)?;
        if !self.has_signed(&certificate)? {
            let issuer = text::shorten(text::distinguished_name(certificate.issuer));
            return Err(ErrorKind::NotIssuedHere { issuer }.into());
        }
        is_new(records::add_certificate(self.records()?, &certificate))?;
        self.issued(leaf)
    }

    /// Revokes a DER certificate that this CA signed, durably and for good. Gives the revocation
    /// that stands, which is the first, and whether that is this one.
    ///
    /// After [`Reason::KeyCompromise`], the CA takes no request for that key, even if the
    /// revocation that stands has another reason.
    pub fn revoke(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        self.add_revocation(leaf, reason, time, Some(Certificate::parse(leaf)?.key))
    }

    /// As [`Ca::revoke`], on the word of somebody who has not shown that they hold the key. That
    /// never bars the key, which may be another's.
    #[doc(hidden)]
    pub fn revoke_unproven(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        self.add_revocation(leaf, reason, time, None)
    }

    /// Every revocation in the CA's folder. This searches the names of all its records.
    pub fn revocations(&self) -> Result<Vec<Revocation>, Error> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        records::revocations(folder, records::revoked_serials(folder)?)
    }

    /// The revocations whose serials the caller does not know yet. This is for polling: it goes by
    /// the folder's index, so its cost does not grow with what was issued.
    #[doc(hidden)]
    pub fn revocations_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Revocation>, Error> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        let mut serials = records::marked_serials(folder, None)?;
        serials.retain(|serial| !is_known(serial));
        records::revocations(folder, serials)
    }

    /// As [`Ca::revocations_except`], for the reports of a compromised key that came when its
    /// certificate was revoked already.
    #[doc(hidden)]
    pub fn late_compromises_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Revocation>, Error> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        let serials = records::late_serials(folder)?.into_iter().filter(|serial| !is_known(serial));
        serials.filter_map(|serial| records::compromise(folder, &serial).transpose()).collect()
    }

    /// The revocation in the CA's folder that bars this key, under whichever OID, if there is one.
    pub fn compromise(&self, key: &PublicKey) -> Result<Option<Revocation>, Error> {
        let Some(folder) = &self.folder else { return Ok(None) };
        for serial in records::marked_serials(folder, Some(key.key()))? {
            if let Some(revocation) = records::compromise(folder, &serial)?
                && let Some(revoked) = records::certificate(folder, &serial)?
                && Certificate::parse(revoked.leaf())?.key == key.key()
            {
                return Ok(Some(revocation));
            }
        }
        Ok(None)
    }

    /// Signs a CRL of the folder's revocations and `others`, which goes stale after `lifetime`.
    pub fn crl(&self, others: &[Revocation], lifetime: Duration) -> Result<Crl, Error> {
        let ca = &*self.inner;
        if lifetime.as_secs() == 0 {
            return Err(ErrorKind::InvalidRequest("a CRL must last for some time").into());
        }
        if !Certificate::parse(ca.issuer.chain().leaf())?.allows(KeyUsage::CRL_SIGN) {
            return Err(ErrorKind::InvalidCa("its issuer may not sign CRLs").into());
        }
        // Before reading, so that a list has every revocation that is older than its number.
        let now = SystemTime::now();
        let recorded = self.revocations()?;
        let der = crl::write(&ca.issuer, recorded.iter().chain(others), now, lifetime)?;
        Crl::from_der(&der, (&ca.algorithms).into())
    }

    pub(super) fn issued(&self, leaf: &[u8]) -> Result<Issued, Error> {
        let summary = inspect::summarise(&Certificate::parse(leaf)?, &self.inner.algorithms)?;
        let revocation = match &self.folder {
            Some(folder) => records::revocation(folder, &summary.serial)?,
            None => None,
        };
        Ok(Issued { chain: self.chain_of(leaf), summary, revocation })
    }

    pub(super) fn has_signed(&self, certificate: &Certificate<'_>) -> Result<bool, Error> {
        let issuer = Certificate::parse(self.issuer().leaf())?;
        Ok(certificate.issuer == issuer.subject
            && issuer.signed(&certificate.envelope, &self.inner.algorithms))
    }

    fn records(&self) -> Result<&Path, Error> {
        let problem = "a CA in memory keeps no records: save it, or give `crl` the revocations";
        Ok(self.folder.as_deref().ok_or(ErrorKind::InvalidRequest(problem))?)
    }

    fn add_revocation(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
        key: Option<&[u8]>,
    ) -> Result<(Revocation, bool), Error> {
        if !reason.fits_a_leaf() {
            let problem = "that reason is not one for revoking a leaf for good";
            return Err(ErrorKind::InvalidRequest(problem).into());
        }
        let (folder, serial) = (self.records()?, self.record(leaf)?.summary.serial);
        let ours = Revocation::new(&serial, time, reason)?;
        let is_new = is_new(records::add_revocation(folder, &ours, key))?;
        Ok((records::revocation(folder, &serial)?.unwrap_or(ours), is_new))
    }
}
