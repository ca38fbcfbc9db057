//! The list with which our CA answers a report of a compromised key.

use kemtls_pki::CertificateSummary;
use serde::{Deserialize, Serialize};

use crate::text;

/// The member of the answer that holds the list.
pub(crate) const MEMBER: &str = "kemtlsRevoked";

/// A certificate that is revoked.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Revoked {
    /// In hexadecimal.
    pub serial: String,
    /// Its DNS names and addresses.
    pub names: Vec<String>,
}

impl Revoked {
    pub(crate) fn printable(&self) -> Self {
        let names = self.names.iter().map(|name| text::printable(name)).collect();
        Self { serial: text::printable(&self.serial), names }
    }
}

impl From<CertificateSummary> for Revoked {
    fn from(summary: CertificateSummary) -> Self {
        Self { serial: summary.serial, names: summary.names }
    }
}
