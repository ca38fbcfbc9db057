//! The files of former issuers, which go on signing CRLs until their last leaves expire.
//!
//! They stand beside `issuer.pem`, so whoever may read that can reach them. Each is named
//! `former-ID.KIND`, after the hash of the issuer's certificate.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use kemtls_pki::{Chain, Error};
use kemtls_util::{
    file::{self, Access, AtomicFile, Overwrite, exists, sync_name},
    text::hex,
    time::{self, format_time},
};
use kemtls_x509::{Loading, certificate::Certificate, spki::sha256};

use super::{
    folder::{ISSUER, ISSUER_KEY},
    issuers::{Issuers, is_same_ca, read_chain},
    records, replace,
};

const PREFIX: &str = "former-";

pub(super) const CHAIN: &str = "pem";
pub(super) const KEY: &str = "key";
/// An empty file that is made once the root's list has the issuer, so that a loss of the list shows.
pub(super) const REVOKED: &str = "revoked";
/// When its last leaf expires. This spares a search of all the records, and may be deleted.
const UNTIL: &str = "until";

pub(super) fn path(folder: &Path, issuer: &Chain, kind: &str) -> PathBuf {
    folder.join(format!("{PREFIX}{}.{kind}", hex(&sha256(issuer.leaf())[..8])))
}

pub(super) fn chains(folder: &Path) -> Result<Vec<Chain>, Error> {
    let files = files(folder)?;
    let chains = files.iter().filter(|file| file.extension().is_some_and(|kind| kind == CHAIN));
    chains.map(|file| read_chain(file)).collect()
}

/// Every file of every former issuer.
pub(super) fn files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_ours = |path: &PathBuf| {
        let id = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(PREFIX));
        id.is_some_and(|id| id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit()))
    };
    Ok(file::list(folder)?.into_iter().filter(is_ours).collect())
}

/// Files the folder's issuer as a former one. Its key may have been lost.
pub(super) fn keep(folder: &Path, issuer: &Chain) -> Result<(), Error> {
    for (name, kind, access) in
        [(ISSUER_KEY, KEY, Access::Private), (ISSUER, CHAIN, Access::Public)]
    {
        let (from, to) = (folder.join(name), path(folder, issuer, kind));
        if exists(&from) {
            let content = records::unlimited().read(&from)?;
            AtomicFile::create(&to, access, Overwrite::Yes)?.commit(&content)?;
            file::copy_access(&from, &to, access)?;
        }
    }
    forget_last_leaf(folder, issuer)
}

pub(super) fn mark_revoked(folder: &Path, issuer: &Chain) -> Result<(), Error> {
    Ok(AtomicFile::create(path(folder, issuer, REVOKED), Access::Public, Overwrite::Yes)?
        .commit(&[])?)
}

pub(super) fn is_marked(folder: &Path, issuer: &Chain) -> bool {
    exists(&path(folder, issuer, REVOKED))
}

/// Whether all its leaves have expired, as far as that is known without a search.
pub(super) fn is_known_to_be_done(folder: &Path, issuer: &Chain) -> bool {
    let now = SystemTime::now();
    Certificate::parse(issuer.leaf()).is_ok_and(|it| it.not_after < time::seconds(now))
        || last_leaf(folder, issuer).is_some_and(|end| end < now)
}

/// The former issuers that must still sign CRLs, each once.
pub(super) fn with_leaves<'a>(
    folder: &Path,
    issuers: &'a Issuers,
) -> Result<Vec<&'a Chain>, Error> {
    let mut needed: Vec<&Chain> = Vec::new();
    for issuer in &issuers.former {
        let has_a_list = needed.iter().any(|other| is_same_ca(issuer, other));
        if has_a_list
            || is_same_ca(issuer, &issuers.current)
            || issuers.revocation(issuer).is_some()
            || is_known_to_be_done(folder, issuer)
        {
            continue;
        }
        if last_leaf(folder, issuer).is_some()
            || find_last_leaf(folder, issuer)? >= SystemTime::now()
        {
            needed.push(issuer);
        }
    }
    Ok(needed)
}

/// For a run that holds the folder's lock, when a leaf of this issuer is recorded late.
pub(super) fn forget_last_leaf(folder: &Path, issuer: &Chain) -> Result<(), Error> {
    remove(&path(folder, issuer, UNTIL))
}

/// Removes a file durably, if it is there.
pub(super) fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Ok(()) => sync_name(path),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
        Err(cause) => return Err(Error::io("remove", path, cause)),
    }
    Ok(())
}

fn last_leaf(folder: &Path, issuer: &Chain) -> Option<SystemTime> {
    time::parse(records::unlimited().read_text(path(folder, issuer, UNTIL)).ok()?.trim())
}

fn find_last_leaf(folder: &Path, issuer: &Chain) -> Result<SystemTime, Error> {
    // Without the lock, as in a folder that is read-only, the result is not kept.
    let lock = replace::lock(folder);
    let (parsed, mut end) = (Certificate::parse(issuer.leaf())?, 0);
    for serial in records::issued_serials(folder)? {
        let Some(chain) = records::certificate(folder, &serial)? else { continue };
        let leaf = Certificate::parse(chain.leaf())?;
        if leaf.names_issuer(&parsed) {
            end = end.max(leaf.not_after);
        }
    }
    let end = time::system_time(end);
    if lock.is_ok() {
        let file = AtomicFile::create(path(folder, issuer, UNTIL), Access::Public, Overwrite::Yes);
        _ = file.and_then(|file| file.commit(format!("{}\n", format_time(end)).as_bytes()));
    }
    Ok(end)
}
