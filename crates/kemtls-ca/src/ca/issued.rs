//! Looking up what a CA has issued, in a folder that must still be this CA's.

use std::path::Path;

use kemtls_pki::{CertificateSummary, Chain, Error, ErrorKind, Revocation};
use kemtls_util::text::shorten;
use kemtls_x509::{certificate::Certificate, text};

use super::{
    Ca,
    folder::{ISSUER, ROOT},
    former,
    issuers::{is_same_ca, read_chain},
    records::{self, is_new},
    replace, trust,
};

/// A certificate that a CA has issued.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Issued {
    /// The leaf and its issuer.
    pub chain: Chain,
    /// What the leaf says.
    pub summary: CertificateSummary,
    /// Its revocation, if the CA's folder has one, or else that of its issuer.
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
        let folder = self.folder()?;
        self.check_in_force(folder)?;
        let written = write(folder);
        // A service may be allowed to write the records alone, and they do not need this file.
        _ = trust::refresh(folder, &self.current().issuers);
        self.check_in_force(folder).and(written)
    }

    pub(super) fn folder(&self) -> Result<&Path, Error> {
        let problem = "a CA in memory keeps no records: save it, or give `crl` the revocations";
        Ok(self.folder.as_deref().ok_or(ErrorKind::InvalidRequest(problem))?)
    }

    pub(super) fn issued(&self, leaf: &[u8]) -> Result<Issued, Error> {
        let ca = self.current();
        let summary = CertificateSummary::from_der_with(leaf, &ca.algorithms)?;
        let issuer = ca.issuers.of(&Certificate::parse(leaf)?, &ca.algorithms);
        let issuer = issuer.unwrap_or(&ca.issuers.current);
        let revocation = match &self.folder {
            Some(folder) => records::revocation(folder, &summary.serial)?,
            None => None,
        };
        let revocation = revocation.or_else(|| {
            let Revocation { time, reason, .. } = ca.issuers.revocation(issuer)?;
            Revocation::new(&summary.serial, time, reason).ok()
        });
        Ok(Issued { chain: chain_of(leaf, issuer), summary, revocation })
    }

    /// The issuer, current or former, that signed a certificate.
    pub(super) fn signer_of(&self, certificate: &Certificate<'_>) -> Option<&Chain> {
        let ca = self.current();
        let has_signed = |chain: &&Chain| {
            let issuer = Certificate::parse(chain.leaf());
            issuer.is_ok_and(|issuer| issuer.signed(&certificate.envelope, &ca.algorithms))
        };
        ca.issuers.of(certificate, &ca.algorithms).filter(has_signed)
    }

    /// Fails if the folder holds another CA than this one. It may have been rotated.
    pub(super) fn check_in_force(&self, folder: &Path) -> Result<(), Error> {
        let problem = "another CA has been put into the folder since it was opened; start again";
        match is_same_ca(&read_chain(&folder.join(ROOT))?, self.root()) {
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
        let Some(issuer) = self.signer_of(&certificate) else {
            let issuer = shorten(text::distinguished_name(certificate.issuer));
            return Err(ErrorKind::NotIssuedHere { issuer }.into());
        };
        if !records::has_certificate(folder, &certificate) {
            is_new(add_leaf(folder, &certificate, issuer))?;
        }
        Ok(certificate)
    }
}

/// Records a leaf. If its issuer has been replaced, that must sign CRLs for as long as it lasts.
pub(super) fn add_leaf(folder: &Path, leaf: &Certificate<'_>, issuer: &Chain) -> Result<(), Error> {
    let lock_if_former = || match read_chain(&folder.join(ISSUER))? == *issuer {
        true => Ok(None),
        false => {
            let lock = replace::lock(folder)?;
            former::forget_last_leaf(folder, issuer).map(|()| Some(lock))
        }
    };
    let lock = lock_if_former()?;
    records::add_certificate(folder, leaf)?;
    // A rotation may have come in between.
    if lock.is_none() { lock_if_former().map(drop) } else { Ok(()) }
}

/// The chain to send. A root that is itself the issuer is left out, since peers hold it.
pub(super) fn chain_of(leaf: &[u8], issuer: &Chain) -> Chain {
    let is_root = |der: &&[u8]| Certificate::parse(der).is_ok_and(|ca| ca.looks_self_signed());
    let above = issuer.certificates().filter(|der| !is_root(der));
    Chain::from_der(&[leaf].into_iter().chain(above).collect::<Vec<_>>())
}
