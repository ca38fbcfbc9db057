//! The options with which `serve` gets its own certificates.

use std::path::PathBuf;

use kemtls_proxy::{
    Error,
    plan::{AcmePlan, Origin},
};

use crate::config::{Resolve, value};

const HEADING: &str = "Certificates by ACME";

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct AcmeOptions {
    /// Get and renew certificates at this ACME CA, over tls-alpn-01 on our own port
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    #[serde(deserialize_with = "value::one")]
    acme_directory: Option<String>,

    /// The DNS names and IP addresses to get them for
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = HEADING)]
    #[serde(deserialize_with = "value::list")]
    acme_name: Vec<String>,

    /// Keep them, their keys and the account in this folder
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    #[serde(deserialize_with = "value::path")]
    acme_state: Option<PathBuf>,

    /// The roots of the CA's HTTPS certificate [default: the system's]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    #[serde(deserialize_with = "value::path")]
    acme_ca: Option<PathBuf>,

    /// Contact addresses for a new account
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = HEADING)]
    #[serde(deserialize_with = "value::list")]
    acme_email: Vec<String>,

    /// Agree to the CA's terms of service, if it has any
    #[arg(long, help_heading = HEADING)]
    acme_agree_tos: bool,

    /// Bind a new account with the key that has this identifier, and is in $KEMTLS_EAB_HMAC_KEY
    #[arg(long, value_name = "KID", allow_hyphen_values = true, help_heading = HEADING)]
    #[serde(deserialize_with = "value::one")]
    acme_eab_kid: Option<String>,
}

impl AcmeOptions {
    pub(crate) fn plan(self, origin: &Origin) -> Result<Option<AcmePlan>, Error> {
        if self == Self::default() {
            return Ok(None);
        }
        let directory = self.acme_directory.ok_or_else(|| origin.missing("acme-directory"))?;
        let names = Some(self.acme_name).filter(|names| !names.is_empty());
        let state = self.acme_state.resolve("acme-state", origin);
        Ok(Some(AcmePlan {
            directory,
            names: names.ok_or_else(|| origin.missing("acme-name"))?,
            state: state.ok_or_else(|| origin.missing("acme-state"))?,
            ca: self.acme_ca.resolve("acme-ca", origin),
            emails: self.acme_email,
            agree_tos: self.acme_agree_tos,
            eab_kid: self.acme_eab_kid,
        }))
    }
}
