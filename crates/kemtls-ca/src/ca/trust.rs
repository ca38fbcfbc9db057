//! `trust.pem`, the file that peers get: the root, and the issuers that they may meet below it. A
//! peer that knows an issuer need not be sent it.

use std::{fs, path::Path};

use kemtls_pki::{Chain, Error};
use kemtls_util::file::{Access, AtomicFile, Overwrite};

use super::{folder::TRUST, former, issuers::Issuers, replace};

/// The file's content.
pub(super) fn to_pem(folder: &Path, issuers: &Issuers) -> String {
    let in_use = issuers.all().filter(|&chain| {
        let is_done = *chain != issuers.current && former::is_known_to_be_done(folder, chain);
        !is_done && issuers.revocation(chain).is_none()
    });
    let mut all = vec![issuers.root.leaf()];
    for der in in_use.flat_map(Chain::certificates) {
        if !all.contains(&der) {
            all.push(der);
        }
    }
    Chain::from_der(&all).to_pem()
}

/// Writes the file unless it is right. An earlier release left none, or that of the CA which it
/// replaced, and a former issuer drops out when its last leaf has expired.
pub(super) fn refresh(folder: &Path, issuers: &Issuers) -> Result<(), Error> {
    let (path, content) = (folder.join(TRUST), to_pem(folder, issuers));
    if fs::read_to_string(&path).is_ok_and(|text| text == content) {
        return Ok(());
    }
    let _lock = replace::lock(folder)?;
    if issuers.are_in(folder)? {
        issuers.check_root_list(folder)?;
        AtomicFile::create(&path, Access::Public, Overwrite::Yes)?.commit(content.as_bytes())?;
    }
    Ok(())
}
