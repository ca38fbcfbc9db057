//! The answers to tls-alpn-01, as files in a folder.
//!
//! The process that orders need not be the one that the CA reaches: two share the port during an
//! upgrade, and `acme renew` has none. So every server looks in the folder when a CA asks.

use std::path::{Path, PathBuf};

use kemtls::Identity;
use kemtls_pki::LoadOptions;
use kemtls_util::file::Access;

use super::{
    hook::Action,
    solver::KeyAuthorization,
    stored::{self, Stored},
};
use crate::{Error, text, tls_alpn};

impl Stored for KeyAuthorization {
    const VERSION: i64 = 1;
    const ACCESS: Access = Access::Public;
}

pub(super) fn change(
    folder: &Path,
    action: Action,
    answer: &KeyAuthorization,
) -> Result<(), Error> {
    let path = path(folder, &tls_alpn::server_name(&answer.name));
    match action {
        Action::Add => answer.save(&path),
        Action::Remove => stored::remove(&path),
    }
}

/// The certificate for a CA whose hello has this name, if an answer is published for it.
pub(super) fn identity(folder: &Path, server_name: &str) -> Result<Option<Identity>, Error> {
    let answer = KeyAuthorization::load_if_any(&path(folder, server_name), LoadOptions::default())?;
    answer.map(|answer| tls_alpn::identity(&answer.name, &answer.text())).transpose()
}

/// A name may be longer than a file's, and this one may be a stranger's, so it is hashed.
fn path(folder: &Path, server_name: &str) -> PathBuf {
    folder.join(format!(".challenge.{}.json", text::hash(server_name)))
}
