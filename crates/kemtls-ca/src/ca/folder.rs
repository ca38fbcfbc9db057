//! The CA's folder. docs/formats.md describes it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kemtls_pki::{Chain, Error, ErrorKind, Identity, LoadOptions};
use kemtls_util::{file::exists, text::decode};
use kemtls_x509::{certificate::Certificate, input};

use super::{records, replace};

/// The folder's format. Raise it when an earlier release would do harm in a newer folder.
pub(super) const VERSION: u64 = 2;

pub(super) const FORMAT: &str = "format";
pub(super) const ROOT: &str = "root.pem";
pub(super) const ROOT_KEY: &str = "root.key";
pub(super) const ISSUER: &str = "issuer.pem";
pub(super) const ISSUER_KEY: &str = "issuer.key";
pub(super) const TRUST: &str = "trust.pem";
pub(super) const ISSUED: &str = "issued";
/// With a number, the name of the records of a CA that was replaced.
pub(super) const ASIDE: &str = "issued.old";
pub(super) const INDEX: &str = "revoked.index";

pub(super) fn read(folder: &Path, options: LoadOptions<'_>) -> Result<(Chain, Identity), Error> {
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

fn read_files(folder: &Path, options: LoadOptions<'_>) -> Result<(Chain, Identity), Error> {
    if !exists(&folder.join(FORMAT)) {
        fs::read_dir(folder).map_err(|cause| Error::io("open the CA", folder, cause))?;
        let problem = "it has no `format` file; `kemtls ca init` makes a CA";
        return Err(ErrorKind::InvalidCa(problem).in_file(folder));
    }
    check_format(folder)?;
    let root = Chain::load_with(folder.join(ROOT), options)?;
    Ok((root, Identity::load_with(folder.join(ISSUER), folder.join(ISSUER_KEY), options)?))
}

pub(super) fn check_format(folder: &Path) -> Result<(), Error> {
    let found = input::load(&folder.join(FORMAT), LoadOptions::default(), |bytes| {
        let text = decode(bytes);
        let number = text.split_whitespace().next();
        let number =
            number.and_then(|number| number.parse().ok()).filter(|&number| number >= VERSION);
        Ok(number.ok_or(ErrorKind::InvalidCa("this file should hold the format's number, 2"))?)
    })?;
    if found > VERSION {
        return Err(ErrorKind::NewerCa { found, known: VERSION }.in_file(folder));
    }
    Ok(())
}

/// Whether the folder's issuer has this name and key. It may have been certified anew.
pub(super) fn has_issuer(folder: &Path, issuer: &Certificate<'_>) -> Result<bool, Error> {
    let chain = Chain::load_with(folder.join(ISSUER), records::unlimited())?;
    let found = Certificate::parse(chain.leaf())?;
    Ok((found.subject, found.spki) == (issuer.subject, issuer.spki))
}

pub(super) fn records_set_aside(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let paths = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|cause| Error::io("list", folder, cause))?;
    paths.retain(|path| {
        let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix(ASIDE));
        number.is_some_and(|number| number.parse::<u32>().is_ok()) && path.is_dir()
    });
    Ok(paths)
}
