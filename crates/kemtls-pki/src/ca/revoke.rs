//! Listing and revoking what a CA has issued.

use std::{path::Path, time::SystemTime};

use super::{
    Ca, folder,
    records::{self, is_new},
};
use crate::{
    CertificateSummary, Chain, Error, ErrorKind, PublicKey, Reason, Revocation,
    certificate::Certificate, inspect, text, time,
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
        self.read_records(|folder| {
            let serials = records::issued_serials(folder)?;
            let found = serials.iter().filter_map(|one| self.find_in(folder, one).transpose());
            let mut all = found.collect::<Result<Vec<_>, _>>()?;
            all.sort_by_key(|issued| issued.summary.not_before);
            Ok(all)
        })
    }

    /// The certificate with this hexadecimal serial, if the CA's folder has it.
    pub fn find(&self, serial: &str) -> Result<Option<Issued>, Error> {
        self.read_records(|folder| self.find_in(folder, serial))
    }

    /// Puts a DER certificate that this CA signed into its folder, unless it is there. This keeps
    /// copies of one folder in step. If its key is barred here and it has not expired, it is revoked.
    pub fn record(&self, leaf: &[u8]) -> Result<Issued, Error> {
        self.write_records(|folder| {
            let certificate = self.add_own(folder, leaf)?;
            self.revoke_if_barred(folder, &certificate)?;
            self.issued(leaf)
        })
    }

    /// Revokes a DER certificate that this CA signed, durably and for good. Gives the revocation
    /// that stands, which is the first, and whether that is this one.
    ///
    /// With [`Reason::KeyCompromise`], it does all that [`Ca::revoke_key`] does.
    pub fn revoke(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        let revoked = self.revoke_alone(leaf, reason, time)?;
        if reason == Reason::KeyCompromise {
            self.revoke_others(leaf, time)?;
        }
        Ok(revoked)
    }

    /// Revokes as compromised a DER certificate that this CA signed, and every unexpired one in its
    /// folder that has the same key. The CA takes no request for that key again. A certificate
    /// that was revoked before keeps its first revocation.
    ///
    /// Gives them all, `leaf` first, each with whether this call revoked it. It reads every
    /// certificate in the folder. If it fails or is killed, another call finishes the job.
    pub fn revoke_key(&self, leaf: &[u8], time: SystemTime) -> Result<Vec<(Issued, bool)>, Error> {
        // The bar comes first: a certificate that is signed during the search is revoked by it.
        let (_, is_new) = self.revoke_alone(leaf, Reason::KeyCompromise, time)?;
        let mut all = vec![(self.issued(leaf)?, is_new)];
        all.extend(self.revoke_others(leaf, time)?);
        Ok(all)
    }

    /// As [`Ca::revoke`], without the search for other certificates of a compromised key. This is
    /// for copying revocations from elsewhere.
    #[doc(hidden)]
    pub fn revoke_alone(
        &self,
        leaf: &[u8],
        reason: Reason,
        time: SystemTime,
    ) -> Result<(Revocation, bool), Error> {
        self.add_revocation(leaf, reason, time, Some(Certificate::parse(leaf)?.key))
    }

    /// As [`Ca::revoke`], on the word of somebody who has not shown that they hold the key. That
    /// never bars the key, which may be another's, nor touches its other certificates.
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
        self.read_records(|folder| records::revocations(folder, records::revoked_serials(folder)?))
    }

    /// The revocations whose serials the caller does not know yet. This is for polling: it goes by
    /// the folder's index, so its cost does not grow with what was issued.
    #[doc(hidden)]
    pub fn revocations_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Revocation>, Error> {
        self.read_records(|folder| {
            let mut serials = records::marked_serials(folder, None)?;
            serials.retain(|serial| !is_known(serial));
            records::revocations(folder, serials)
        })
    }

    /// As [`Ca::revocations_except`], for the reports of a compromised key that came when its
    /// certificate was revoked already.
    #[doc(hidden)]
    pub fn late_compromises_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Revocation>, Error> {
        self.read_records(|folder| {
            let serials =
                records::late_serials(folder)?.into_iter().filter(|serial| !is_known(serial));
            serials.filter_map(|serial| records::compromise(folder, &serial).transpose()).collect()
        })
    }

    /// The revocation in the CA's folder that bars this key, under whichever OID, if there is one.
    pub fn compromise(&self, key: &PublicKey) -> Result<Option<Revocation>, Error> {
        self.read_records(|folder| records::bar(folder, key.key()))
    }

    /// Reads the records, if there is a folder, and checks that they were this CA's all along.
    pub(super) fn read_records<T: Default>(
        &self,
        read: impl FnOnce(&Path) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(folder) = &self.folder else { return Ok(T::default()) };
        let read = read(folder);
        self.check_in_force(folder).and(read)
    }

    /// Changes the records, and checks that they were this CA's all along.
    pub(super) fn write_records<T>(
        &self,
        write: impl FnOnce(&Path) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let problem = "a CA in memory keeps no records: save it, or give `crl` the revocations";
        let folder = self.folder.as_deref().ok_or(ErrorKind::InvalidRequest(problem))?;
        self.check_in_force(folder)?;
        let written = write(folder);
        self.check_in_force(folder).and(written)
    }

    /// Gives the revocation that bars the key of a recorded certificate, if one does.
    pub(super) fn revoke_if_barred(
        &self,
        folder: &Path,
        certificate: &Certificate<'_>,
    ) -> Result<Option<Revocation>, Error> {
        let bar = records::bar(folder, certificate.key)?;
        if bar.is_some() && !has_expired(certificate) {
            revoke_with_its_key(folder, certificate, SystemTime::now())?;
        }
        Ok(bar)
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

    fn check_in_force(&self, folder: &Path) -> Result<(), Error> {
        let problem = "another CA has been put into the folder since it was opened; start again";
        match folder::has_issuer(folder, &Certificate::parse(self.issuer().leaf())?)? {
            true => Ok(()),
            false => Err(ErrorKind::InvalidCa(problem).in_file(folder)),
        }
    }

    fn find_in(&self, folder: &Path, serial: &str) -> Result<Option<Issued>, Error> {
        let Some(serial) = text::parse_serial(serial) else { return Ok(None) };
        let leaf = records::certificate(folder, &text::serial(&serial))?;
        leaf.map(|leaf| self.issued(leaf.leaf())).transpose()
    }

    fn add_own<'a>(&self, folder: &Path, leaf: &'a [u8]) -> Result<Certificate<'a>, Error> {
        let certificate = Certificate::parse(leaf)?;
        if !self.has_signed(&certificate)? {
            let issuer = text::shorten(text::distinguished_name(certificate.issuer));
            return Err(ErrorKind::NotIssuedHere { issuer }.into());
        }
        is_new(records::add_certificate(folder, &certificate))?;
        Ok(certificate)
    }

    /// The other unexpired certificates for the key of `leaf`, the oldest first.
    fn revoke_others(&self, leaf: &[u8], time: SystemTime) -> Result<Vec<(Issued, bool)>, Error> {
        let named = Certificate::parse(leaf)?;
        self.write_records(|folder| {
            let revoke = |serial: &String| {
                let Some(chain) = records::certificate(folder, serial)? else { return Ok(None) };
                let other = Certificate::parse(chain.leaf())?;
                if other.key != named.key || other.serial == named.serial || has_expired(&other) {
                    return Ok(None);
                }
                let is_new = revoke_with_its_key(folder, &other, time)?;
                Ok(Some((self.issued(chain.leaf())?, is_new)))
            };
            // All are tried before the first error is given, so one damaged record spares no other.
            let serials = records::issued_serials(folder)?;
            let tried: Vec<_> = serials.iter().filter_map(|one| revoke(one).transpose()).collect();
            let mut all = tried.into_iter().collect::<Result<Vec<_>, Error>>()?;
            all.sort_by_key(|(issued, _)| issued.summary.not_before);
            Ok(all)
        })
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
        self.write_records(|folder| {
            let serial = text::serial(self.add_own(folder, leaf)?.serial);
            let ours = Revocation::new(&serial, time, reason)?;
            let is_new = records::add_revocation(folder, &ours, key)?;
            Ok((records::revocation(folder, &serial)?.unwrap_or(ours), is_new))
        })
    }
}

fn revoke_with_its_key(
    folder: &Path,
    certificate: &Certificate<'_>,
    time: SystemTime,
) -> Result<bool, Error> {
    let serial = text::serial(certificate.serial);
    let revocation = Revocation::new(&serial, time, Reason::KeyCompromise)?;
    // Another certificate bars the key already, so one that is revoked needs no second record.
    let key = records::revocation(folder, &serial)?.is_none().then_some(certificate.key);
    records::add_revocation(folder, &revocation, key)
}

fn has_expired(certificate: &Certificate<'_>) -> bool {
    certificate.not_after < time::seconds(SystemTime::now())
}
