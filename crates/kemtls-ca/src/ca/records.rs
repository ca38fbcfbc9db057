//! What the CA has issued and revoked: a file for each fact, written whole and never replaced. So
//! runs need no lock, a kill loses nothing, and a serial that came twice would be refused.
//!
//! The index spares a search of all that was issued. Its marks are empty files. A serial's mark is
//! made after its record, so one without a record shows a loss. The mark of a blocked key is made
//! before, so that no block is ever overlooked, and says only where to look.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use kemtls_pki::{Chain, Error, ErrorKind, LoadOptions, Reason, Revocation};
use kemtls_util::{
    file::{Access, AtomicFile, Overwrite, exists, sync_name},
    text::{decode, hex},
    time::{self, format_time},
};
use kemtls_x509::{certificate::Certificate, input, pem, spki::sha256, text};

use super::folder::{INDEX, ISSUED};

const CERTIFICATE: &str = "pem";
pub(super) const REVOCATION: &str = "revoked";
/// A report that a key is compromised, for a certificate that was revoked before for another reason.
const COMPROMISE: &str = "compromised";

/// The last word of a compromise that somebody other than the key's holder reported. It blocks no key.
const UNPROVEN: &str = "unproven";

/// The format of a revocation's file, which is its first word.
const VERSION: u64 = 1;

/// Records are read without a limit on size, since they were accepted when they were written.
pub(super) fn unlimited() -> LoadOptions<'static> {
    LoadOptions::default().max_file_size(u64::MAX)
}

pub(super) fn add_certificate(folder: &Path, certificate: &Certificate<'_>) -> Result<(), Error> {
    let path = path(folder, &text::serial(certificate.serial), CERTIFICATE);
    add(&path, &pem::encode("CERTIFICATE", certificate.der))
}

pub(super) fn has_certificate(folder: &Path, certificate: &Certificate<'_>) -> bool {
    exists(&path(folder, &text::serial(certificate.serial), CERTIFICATE))
}

/// Records a revocation, and says whether it is the certificate's first. `key` is the certificate's
/// raw key, if a compromise is to block it.
pub(super) fn add_revocation(
    folder: &Path,
    revocation: &Revocation,
    key: Option<&[u8]>,
) -> Result<bool, Error> {
    let Revocation { serial, time, reason, .. } = revocation;
    let is_compromise = *reason == Reason::KeyCompromise;
    if let Some(key) = key.filter(|_| is_compromise) {
        mark(folder, Some(key), serial, REVOCATION)?;
    }
    let doubt = if is_compromise && key.is_none() { format!(" {UNPROVEN}") } else { String::new() };
    let line = format!("{VERSION} {} {reason}{doubt}\n", format_time(*time));
    let is_first = is_new(add(&path(folder, serial, REVOCATION), line.as_bytes()))?;
    mark(folder, None, serial, REVOCATION)?;
    if !is_first && is_compromise && key.is_some() {
        if compromise(folder, serial)?.is_none() {
            is_new(add(&path(folder, serial, COMPROMISE), line.as_bytes()))?;
        }
        if exists(&path(folder, serial, COMPROMISE)) {
            mark(folder, None, serial, COMPROMISE)?;
        }
    }
    Ok(is_first)
}

/// Makes the marks of a record that has none, after a kill or because it was restored alone.
pub(super) fn mark_again(folder: &Path, serial: &str) -> Result<(), Error> {
    if compromise(folder, serial)?.is_some()
        && let Some(chain) = certificate(folder, serial)?
    {
        mark(folder, Some(Certificate::parse(chain.leaf())?.key), serial, REVOCATION)?;
    }
    if exists(&path(folder, serial, COMPROMISE)) {
        mark(folder, None, serial, COMPROMISE)?;
    }
    mark(folder, None, serial, REVOCATION)
}

fn mark(folder: &Path, key: Option<&[u8]>, serial: &str, kind: &str) -> Result<(), Error> {
    // An operator may delete the index. One that was begun now would lack the earlier revocations.
    if !exists(&folder.join(INDEX)) {
        return Ok(());
    }
    is_new(add(&index(folder, key).join(format!("{serial}.{kind}")), &[])).map(drop)
}

/// A revocation or report that blocks this raw key, if any does.
pub(super) fn key_block(folder: &Path, key: &[u8]) -> Result<Option<Revocation>, Error> {
    for serial in marked_serials(folder, Some(key))? {
        let Some(revocation) = compromise(folder, &serial)? else { continue };
        let is_for_key = match certificate(folder, &serial)? {
            Some(revoked) => Certificate::parse(revoked.leaf())?.key == key,
            // The certificate is lost, but the index has named its key.
            None => exists(&folder.join(INDEX)),
        };
        if is_for_key {
            return Ok(Some(revocation));
        }
    }
    Ok(None)
}

/// Fails if a revocation that blocked this raw key has been lost.
pub(super) fn check_key_blocks(folder: &Path, key: &[u8]) -> Result<(), Error> {
    let is_lost = |serial: &&String| {
        exists(&index(folder, None).join(format!("{serial}.{REVOCATION}")))
            && !exists(&path(folder, serial, REVOCATION))
    };
    let serials = serials(&index(folder, Some(key)), REVOCATION)?;
    serials.iter().find(is_lost).map_or(Ok(()), |serial| Err(lost(folder, serial, 1)))
}

pub(super) fn lost(folder: &Path, serial: &str, count: usize) -> Error {
    ErrorKind::LostRevocation { serial: serial.into(), count }.in_file(folder)
}

/// Whether a record was added, or was there already.
pub(super) fn is_new(added: Result<(), Error>) -> Result<bool, Error> {
    match added {
        Err(error) if matches!(error.kind(), ErrorKind::Exists) => Ok(false),
        added => added.map(|()| true),
    }
}

pub(super) fn certificate(folder: &Path, serial: &str) -> Result<Option<Chain>, Error> {
    certificate_in(&folder.join(ISSUED), serial)
}

pub(super) fn certificate_in(records: &Path, serial: &str) -> Result<Option<Chain>, Error> {
    let path = records.join(format!("{serial}.{CERTIFICATE}"));
    absent_as_none(Chain::load_with(&path, unlimited()), &path)
}

pub(super) fn revocation(folder: &Path, serial: &str) -> Result<Option<Revocation>, Error> {
    Ok(read_revocation(folder, serial, REVOCATION)?.map(|(revocation, _)| revocation))
}

pub(super) fn revocations(folder: &Path, serials: Vec<String>) -> Result<Vec<Revocation>, Error> {
    serials.iter().filter_map(|serial| revocation(folder, serial).transpose()).collect()
}

/// The revocation or the later report that blocks the certificate's key, if either does.
pub(super) fn compromise(folder: &Path, serial: &str) -> Result<Option<Revocation>, Error> {
    for kind in [REVOCATION, COMPROMISE] {
        if let Some((revocation, true)) = read_revocation(folder, serial, kind)? {
            return Ok(Some(revocation));
        }
    }
    Ok(None)
}

fn read_revocation(
    folder: &Path,
    serial: &str,
    kind: &str,
) -> Result<Option<(Revocation, bool)>, Error> {
    let path = path(folder, serial, kind);
    let read = input::load(&path, unlimited(), |bytes| {
        let damaged = ErrorKind::InvalidCa("this file should hold a format, a time and a reason");
        let line = decode(bytes);
        let mut words = line.split_whitespace();
        match words.next().and_then(|number| number.parse().ok()) {
            Some(VERSION) => {}
            Some(found @ VERSION..) => {
                return Err(ErrorKind::NewerCa { found, known: VERSION }.into());
            }
            _ => return Err(damaged.into()),
        }
        let time = words.next().and_then(time::parse);
        let (time, reason) = time.zip(words.next().and_then(Reason::from_name)).ok_or(damaged)?;
        let blocks_key = reason == Reason::KeyCompromise && words.next() != Some(UNPROVEN);
        Ok((Revocation::new(serial, time, reason)?, blocks_key))
    });
    absent_as_none(read, &path)
}

pub(super) fn issued_serials(folder: &Path) -> Result<Vec<String>, Error> {
    serials(&folder.join(ISSUED), CERTIFICATE)
}

pub(super) fn revoked_serials(folder: &Path) -> Result<Vec<String>, Error> {
    serials(&folder.join(ISSUED), REVOCATION)
}

/// The serials that are revoked, or with a raw key, those that block it. There may be others among
/// them, so the caller must read the records.
pub(super) fn marked_serials(folder: &Path, key: Option<&[u8]>) -> Result<Vec<String>, Error> {
    match exists(&folder.join(INDEX)) {
        true => serials(&index(folder, key), REVOCATION),
        false => revoked_serials(folder),
    }
}

/// The serials whose keys were blocked after their revocation, and perhaps others.
pub(super) fn late_serials(folder: &Path) -> Result<Vec<String>, Error> {
    serials(&folder.join(if exists(&folder.join(INDEX)) { INDEX } else { ISSUED }), COMPROMISE)
}

fn index(folder: &Path, key: Option<&[u8]>) -> PathBuf {
    key.iter().fold(folder.join(INDEX), |all, key| all.join(hex(sha256(key))))
}

/// The serials that have a file of this kind, in order.
pub(super) fn serials(files: &Path, kind: &str) -> Result<Vec<String>, Error> {
    let failed = |cause| Error::io("list", files, cause);
    let entries = match fs::read_dir(files) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && !files.is_symlink() => {
            return Ok(Vec::new());
        }
        entries => entries.map_err(failed)?,
    };
    let mut serials = Vec::new();
    for entry in entries {
        let name = entry.map_err(failed)?.file_name();
        // A killed run's temporary file, or an editor's, has no such name.
        let Some((stem, ending)) = name.to_str().and_then(|name| name.split_once('.')) else {
            continue;
        };
        if ending == kind && text::parse_serial(stem).is_some() {
            serials.push(stem.into());
        }
    }
    serials.sort();
    Ok(serials)
}

fn add(path: &Path, content: &[u8]) -> Result<(), Error> {
    if let Some(issued) = path.parent() {
        fs::create_dir_all(issued)
            .map_err(|cause| Error::io("create the folder", issued, cause))?;
        sync_name(issued);
    }
    Ok(AtomicFile::create(path, Access::Public, Overwrite::No)?.commit(content)?)
}

/// A record that cannot be read is an error: it must not pass for "not revoked".
fn absent_as_none<T>(read: Result<T, Error>, path: &Path) -> Result<Option<T>, Error> {
    match read.as_ref().map_err(Error::kind) {
        Err(ErrorKind::Io { cause, .. })
            if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() =>
        {
            Ok(None)
        }
        _ => read.map(Some),
    }
}

fn path(folder: &Path, serial: &str, kind: &str) -> PathBuf {
    folder.join(ISSUED).join(format!("{serial}.{kind}"))
}
