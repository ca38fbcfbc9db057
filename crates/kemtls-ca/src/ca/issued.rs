//! Looking up what a CA has issued, in a folder that must still be this CA's.

use std::path::Path;

use kemtls_pki::{CertificateSummary, Chain, Error, ErrorKind, Revocation};
use kemtls_util::text::shorten;
use kemtls_x509::{certificate::Certificate, text};

use super::{
    Ca, folder,
    records::{self, is_new},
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
    /// copies of one folder in step. It is revoked if its key is blocked here, unless it has expired.
    pub fn record(&self, leaf: &[u8]) -> Result<Issued, Error> {
        self.write_records(|folder| {
            let certificate = self.add_own(folder, leaf)?;
            self.revoke_if_blocked(folder, &certificate)?;
            self.issued(leaf)
        })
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
        // A service may be allowed to write the records alone, and they do not need this file.
        _ = self.supply_trust_file(folder);
        self.check_in_force(folder).and(written)
    }

    pub(super) fn issued(&self, leaf: &[u8]) -> Result<Issued, Error> {
        let summary = CertificateSummary::from_der_with(leaf, &self.inner.algorithms)?;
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

    pub(super) fn check_in_force(&self, folder: &Path) -> Result<(), Error> {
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

    pub(super) fn add_own<'a>(
        &self,
        folder: &Path,
        leaf: &'a [u8],
    ) -> Result<Certificate<'a>, Error> {
        let certificate = Certificate::parse(leaf)?;
        if !self.has_signed(&certificate)? {
            let issuer = shorten(text::distinguished_name(certificate.issuer));
            return Err(ErrorKind::NotIssuedHere { issuer }.into());
        }
        is_new(records::add_certificate(folder, &certificate))?;
        Ok(certificate)
    }
}
