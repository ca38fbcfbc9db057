//! The command that puts a renewed certificate to use.
//!
//! A certificate that is renewed is not due at the next run, so a hook that failed or was killed
//! would never be made up for. Hence a file names the last certificate that needs no hook, from
//! before the renewal until the hook has succeeded.

use std::{ffi::OsStr, process::Command};

use kemtls_pki::{CertificateSummary, Chain};
use kemtls_util::file::Access;
use serde::{Deserialize, Serialize};

use super::{
    Client, Files, encryption,
    hook::Hooks,
    signals,
    stored::{self, Stored},
};
use crate::Error;

/// The certificate that was in use before a renewal.
#[derive(Debug, Deserialize, Serialize)]
pub struct InUse {
    /// `None` if there was no certificate that could be read.
    serial: Option<String>,
}

impl Stored for InUse {
    const VERSION: i64 = 1;
    const ACCESS: Access = Access::Public;
}

impl Client<'_> {
    /// Notes which certificate is in use, for [`Client::run_hook`] after a renewal.
    pub fn prepare_hook(&self, files: &Files) -> Result<InUse, Error> {
        let _lock = files.lock(self.load)?;
        if let Some(earlier) = InUse::load_if_any(&files.in_use(), self.load)? {
            return Ok(earlier);
        }
        let in_use = InUse { serial: self.leaf(files).map(|leaf| leaf.serial) };
        in_use.save(&files.in_use()).map(|()| in_use)
    }

    /// Has the shell run `command` if the certificate has been replaced, by this run or by one
    /// whose hook did not succeed.
    pub fn run_hook(&self, files: &Files, before: &InUse, command: &OsStr) -> Result<(), Error> {
        let (plan, _lock) = files.open(self.load)?;
        if let Some(leaf) = self.leaf(files).filter(|it| before.serial.as_ref() != Some(&it.serial))
        {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(command);
            shell.env("KEMTLS_CERT", super::absolute(&files.certificate())?);
            shell.env("KEMTLS_KEY", super::absolute(&files.key(&plan))?);
            shell.env("KEMTLS_NAMES", leaf.names.join(" "));
            let secrets = Vec::from_iter(encryption::given(self).ok().flatten());
            let hooks = Hooks::new(self.hook_timeout, &secrets);
            let action = format!("run the hook for {}", files.certificate().display());
            signals::defer_during(|| hooks.execute(shell, action, true))?;
        }
        stored::remove(&files.in_use())
    }

    fn leaf(&self, files: &Files) -> Option<CertificateSummary> {
        CertificateSummary::from_der(Chain::load_with(files.certificate(), self.load).ok()?.leaf())
            .ok()
    }
}
