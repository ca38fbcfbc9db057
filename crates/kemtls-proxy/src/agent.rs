//! What the proxy asks of a CA. The command supplies it, since the ACME client and its HTTP are a
//! service beside this one.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use kemtls::{Identity, TrustStore, pki::Crl};

use crate::{Error, Problem, plan::AcmePlan};

/// Talks to CAs for a proxy. [`download`](Self::download) and [`renew`](Self::renew) block, and are
/// called on threads of their own.
pub trait Agent: Send + Sync {
    /// Fetches the lists at `url`, unchecked. An HTTPS server may have a certificate under `roots`.
    fn download(
        &self,
        url: &str,
        roots: &[TrustStore],
        timeout: Duration,
    ) -> Result<Vec<Crl>, Problem>;

    /// Refuses settings under which no certificate could be had. It asks nobody, and writes nothing.
    fn check(&self, plan: &AcmePlan) -> Result<(), Error>;

    /// Where the folder `state` has each chain and its key, once there is one.
    fn pairs(&self, state: &Path) -> Vec<(PathBuf, PathBuf)>;

    /// The answer to tls-alpn-01 for a hello with this name, while the name is being validated by
    /// any process that shares the folder.
    fn challenge(&self, state: &Path, server_name: &str) -> Option<Identity>;

    /// Stores the certificates that are missing or due. `last_retry` is the pause that the call
    /// before gave if it had a problem, and otherwise zero.
    fn renew(&self, plan: &AcmePlan, last_retry: Duration) -> Renewal;
}

/// What one call of [`Agent::renew`] did.
#[derive(Default)]
pub struct Renewal {
    /// The certificates that it stored.
    pub obtained: Vec<Identity>,
    /// What went wrong.
    pub problems: Vec<Problem>,
    /// How long to wait before the next call.
    pub pause: Duration,
}
