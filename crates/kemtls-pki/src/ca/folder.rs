//! The CA's folder. docs/pki.md describes it.

use std::{fs, io, path::Path};

use crate::{
    Access, AtomicFile, Chain, Error, ErrorKind, Identity, LoadOptions, Overwrite, PrivateKey,
    atomic::sync_name, decode_text, input,
};

/// Raise it when a release that knows only this format would do harm in a newer folder.
/// Format 1 has no index, and a release that knows no other would revoke without a mark in it.
const VERSION: u64 = 2;

const FORMAT: &str = "format";
const ROOT: &str = "root.pem";
const ROOT_KEY: &str = "root.key";
const ISSUER: &str = "issuer.pem";
const ISSUER_KEY: &str = "issuer.key";
pub(super) const ISSUED: &str = "issued";
pub(super) const INDEX: &str = "revoked.index";

pub(super) fn read(folder: &Path, options: LoadOptions<'_>) -> Result<(Chain, Identity), Error> {
    if !exists(&folder.join(FORMAT)) {
        fs::read_dir(folder).map_err(|cause| Error::io("open the CA", folder, cause))?;
        let problem = "it has no `format` file; `kemtls ca init` makes a CA";
        return Err(ErrorKind::InvalidCa(problem).in_file(folder));
    }
    check_format(folder)?;
    let root = Chain::load_with(folder.join(ROOT), options)?;
    Ok((root, Identity::load_with(folder.join(ISSUER), folder.join(ISSUER_KEY), options)?))
}

pub(super) fn write(
    folder: &Path,
    root: &Chain,
    root_key: &PrivateKey,
    issuer: &Identity,
    overwrite: Overwrite,
) -> Result<(), Error> {
    // Not even on request, since a newer CA may keep files of which we know nothing.
    if let Err(error) = check_format(folder)
        && matches!(error.kind(), ErrorKind::NewerCa { .. })
    {
        return Err(error);
    }
    let (root_key, issuer_key) = (root_key.to_pem(), issuer.key().to_pem());
    let (root, issuer, format) = (root.to_pem(), issuer.chain().to_pem(), format!("{VERSION}\n"));
    // Of two runs at once, the loser stops at the first file. The last marks the CA as complete.
    let files = [
        (ROOT_KEY, Access::Private, &*root_key),
        (ISSUER_KEY, Access::Private, &*issuer_key),
        (ROOT, Access::Public, root.as_bytes()),
        (ISSUER, Access::Public, issuer.as_bytes()),
        (FORMAT, Access::Public, format.as_bytes()),
    ];
    if overwrite == Overwrite::No {
        let names = files.iter().rev().map(|(name, ..)| *name).chain([ISSUED]);
        if let Some(name) = names.into_iter().find(|name| exists(&folder.join(name))) {
            let taken = if name == FORMAT { folder.into() } else { folder.join(name) };
            return Err(ErrorKind::Exists.in_file(&taken));
        }
    }
    create_private(folder).map_err(|cause| Error::io("create the folder", folder, cause))?;
    let pending = files.map(|(name, access, content)| {
        Ok((AtomicFile::create(folder.join(name), access, overwrite)?, content))
    });
    let pending = pending.into_iter().collect::<Result<Vec<_>, Error>>()?;
    // Forced runs take turns where the system can lock a folder, or their files could mix.
    let _turn = fs::File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    if overwrite == Overwrite::Yes {
        set_records_aside(folder)?;
    }
    let index = folder.join(INDEX);
    fs::create_dir_all(&index).map_err(|cause| Error::io("create the folder", &index, cause))?;
    AtomicFile::commit_all(pending)
}

fn check_format(folder: &Path) -> Result<(), Error> {
    let found = input::load(&folder.join(FORMAT), LoadOptions::default(), |bytes| {
        let text = decode_text(bytes);
        let number = text.split_whitespace().next();
        let number = number.and_then(|number| number.parse().ok()).filter(|&number| number > 0);
        Ok(number.ok_or(ErrorKind::InvalidCa("this file should hold the format's number"))?)
    })?;
    if found > VERSION {
        return Err(ErrorKind::NewerCa { found, known: VERSION }.in_file(folder));
    }
    Ok(())
}

/// The old CA's certificates must not pass for the new one's.
fn set_records_aside(folder: &Path) -> Result<(), Error> {
    let issued = folder.join(ISSUED);
    let mut names = (1..u32::MAX).map(|number| folder.join(format!("{ISSUED}.old{number}")));
    match names.find(|name| !exists(name)) {
        Some(free) if exists(&issued) => {
            fs::rename(&issued, free).map_err(|cause| Error::io("rename", &issued, cause))
        }
        _ => Ok(()),
    }
}

/// A folder that holds other files already keeps its mode, which is not ours to change.
fn create_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    sync_name(folder);
    #[cfg(unix)]
    if fs::read_dir(folder)?.next().is_none() {
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

pub(super) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
