//! The CA's folder. docs/formats.md describes it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kemtls_pki::{Error, ErrorKind, Identity, LoadOptions, PrivateKey};
use kemtls_util::{
    file::{exists, list},
    text::decode,
};
use kemtls_x509::input;

use super::{issuers::Issuers, replace};

/// The folder's format. Raise it when an earlier release would do harm in a newer folder.
pub(super) const VERSION: u64 = 3;
/// The format of a CA that has only ever had one issuer, of its own making and without name
/// constraints. It stays at this one, so that an upgrade can be undone.
pub(super) const PLAIN_VERSION: u64 = 2;

pub(super) const FORMAT: &str = "format";
pub(super) const ROOT: &str = "root.pem";
pub(super) const ROOT_KEY: &str = "root.key";
pub(super) const ISSUER: &str = "issuer.pem";
pub(super) const ISSUER_KEY: &str = "issuer.key";
pub(super) const TRUST: &str = "trust.pem";
pub(super) const ROOT_LIST: &str = "root.crl";
/// The request for an issuer's certificate, and in a rotation, the key that waits for it.
pub(super) const REQUEST: &str = "issuer.csr";
pub(super) const NEXT_KEY: &str = "next.key";
pub(super) const ISSUED: &str = "issued";
/// With a number, the name of the records of a CA that was replaced.
pub(super) const ASIDE: &str = "issued.old";
pub(super) const INDEX: &str = "revoked.index";

pub(super) fn read(
    folder: &Path,
    options: LoadOptions<'_>,
) -> Result<(Issuers, PrivateKey), Error> {
    loop {
        let read = read_files(folder, options);
        let is_newer =
            read.as_ref().is_err_and(|it| matches!(it.kind(), ErrorKind::NewerCa { .. }));
        // A replacement is looked for after the read. Otherwise a new CA could be used while the
        // old one's records are still in place.
        if is_newer || !replace::wait(folder)? {
            return read;
        }
    }
}

fn read_files(folder: &Path, options: LoadOptions<'_>) -> Result<(Issuers, PrivateKey), Error> {
    check_complete(folder)?;
    let issuer = Identity::load_with(folder.join(ISSUER), folder.join(ISSUER_KEY), options)?;
    Ok((Issuers::read(folder, issuer.chain().clone(), options)?, issuer.key().clone()))
}

/// Fails unless the folder is a CA's that this release can use, and has its issuer's certificate.
pub(super) fn check_complete(folder: &Path) -> Result<(), Error> {
    check_is_ca(folder)?;
    if !has_certificates(folder) && folder.join(REQUEST).exists() {
        let problem =
            "its issuer is not certified yet; have issuer.csr signed, and run `kemtls ca import`";
        return Err(ErrorKind::InvalidCa(problem).in_file(folder));
    }
    Ok(())
}

pub(super) fn check_is_ca(folder: &Path) -> Result<(), Error> {
    if !exists(&folder.join(FORMAT)) {
        fs::read_dir(folder).map_err(|cause| Error::io("open the CA", folder, cause))?;
        let problem = "it has no `format` file; `kemtls ca init` makes a CA";
        return Err(ErrorKind::InvalidCa(problem).in_file(folder));
    }
    check_format(folder)
}

pub(super) fn has_certificates(folder: &Path) -> bool {
    [FORMAT, ROOT, ISSUER].iter().all(|name| folder.join(name).exists())
}

pub(super) fn check_format(folder: &Path) -> Result<(), Error> {
    let found = input::load(&folder.join(FORMAT), LoadOptions::default(), |bytes| {
        let text = decode(bytes);
        let number = text.split_whitespace().next();
        let number =
            number.and_then(|number| number.parse().ok()).filter(|&number| number >= PLAIN_VERSION);
        Ok(number
            .ok_or(ErrorKind::InvalidCa("this file should hold the format's number, 2 or 3"))?)
    })?;
    if found > VERSION {
        return Err(ErrorKind::NewerCa { found, known: VERSION }.in_file(folder));
    }
    Ok(())
}

pub(super) fn records_set_aside(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = list(folder)?;
    paths.retain(|path| {
        let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix(ASIDE));
        number.is_some_and(|number| number.parse::<u32>().is_ok()) && path.is_dir()
    });
    Ok(paths)
}
