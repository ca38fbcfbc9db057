//! What the CA has issued and revoked: a file for each fact, written whole and never replaced. So
//! runs need no lock, a kill loses nothing, and a serial that came twice would be refused.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::folder::{ISSUED, exists};
use crate::{
    Access, AtomicFile, Chain, Error, ErrorKind, LoadOptions, Overwrite, Reason, Revocation,
    atomic::sync_name, certificate::Certificate, format_time, input, pem, text, time,
};

pub(super) const CERTIFICATE: &str = "pem";
pub(super) const REVOCATION: &str = "revoked";

/// The first word of a revocation's file.
const VERSION: u64 = 1;

/// A record was small enough to be signed, whatever the limit of the run that reads it.
fn unlimited() -> LoadOptions<'static> {
    LoadOptions::default().max_file_size(u64::MAX)
}

pub(super) fn add_certificate(folder: &Path, certificate: &Certificate<'_>) -> Result<(), Error> {
    let path = path(folder, &text::serial(certificate.serial), CERTIFICATE);
    add(&path, &pem::encode("CERTIFICATE", certificate.der))
}

pub(super) fn add_revocation(folder: &Path, revocation: &Revocation) -> Result<(), Error> {
    let line = format!("{VERSION} {} {}\n", format_time(revocation.time), revocation.reason);
    add(&path(folder, &revocation.serial, REVOCATION), line.as_bytes())
}

pub(super) fn certificate(folder: &Path, serial: &str) -> Result<Option<Chain>, Error> {
    let path = path(folder, serial, CERTIFICATE);
    absent_as_none(Chain::load_with(&path, unlimited()), &path)
}

pub(super) fn revocation(folder: &Path, serial: &str) -> Result<Option<Revocation>, Error> {
    let path = path(folder, serial, REVOCATION);
    let read = input::load(&path, unlimited(), |bytes| {
        let damaged = ErrorKind::InvalidCa("this file should hold a format, a time and a reason");
        let line = crate::decode_text(bytes);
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
        Revocation::new(serial, time, reason)
    });
    absent_as_none(read, &path)
}

/// The serials that have a record of this kind, in order.
pub(super) fn serials(folder: &Path, kind: &str) -> Result<Vec<String>, Error> {
    let issued = folder.join(ISSUED);
    let failed = |cause| Error::io("list", &issued, cause);
    let entries = match fs::read_dir(&issued) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && !exists(&issued) => {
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
    AtomicFile::create(path, Access::Public, Overwrite::No)?.commit(content)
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
