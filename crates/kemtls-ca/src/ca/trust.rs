//! `trust.pem`, the file that peers get: the root, and the issuers that they may meet below it. A
//! peer that knows an issuer need not be sent it.

use std::{fs, path::Path};

use kemtls_pki::{Chain, Error};
use kemtls_util::file::{Access, AtomicFile, Overwrite};

use super::{Ca, folder::TRUST, replace};

/// The file's content.
pub(super) fn to_pem(root: &Chain, issuer: &Chain) -> String {
    root.to_pem() + &issuer.to_pem()
}

impl Ca {
    /// Writes the file if an earlier release made the CA, and so left none or that of another CA.
    pub(super) fn supply_trust_file(&self, folder: &Path) -> Result<(), Error> {
        let path = folder.join(TRUST);
        let issuer = Chain::from_der(&[self.issuer().leaf()]).to_pem();
        if fs::read_to_string(&path).is_ok_and(|text| text.contains(&issuer)) {
            return Ok(());
        }
        let _lock = replace::lock(folder)?;
        self.check_in_force(folder)?;
        let file = AtomicFile::create(&path, Access::Public, Overwrite::Yes)?;
        Ok(file.commit(to_pem(self.root(), self.issuer()).as_bytes())?)
    }
}
