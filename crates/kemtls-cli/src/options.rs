//! Options and defaults that several commands share.

mod acme;
mod client;
pub(crate) mod crl;
mod passphrase;
pub(crate) mod tls;
pub(crate) mod values;

use std::path::{Path, PathBuf};

use kemtls_pki::LoadOptions;
use kemtls_proxy::plan::Origin;
use kemtls_util::file::Overwrite;

use self::values::{Size, with_default};
pub(crate) use self::{
    acme::AcmeOptions,
    client::ClientOptions,
    passphrase::{Encryption, Passphrases},
    tls::TlsOptions,
};
use crate::{
    config::{Resolve, value},
    failure::Failure,
};

pub(crate) const DEFAULT_GROUP: &str = "X25519MLKEM768";
pub(crate) const DEFAULT_KEY: &str = "MLKEM768-X25519";
pub(crate) const DEFAULT_CA: &str = "MLDSA65-ECDSA-P256";

#[derive(clap::Args, serde::Deserialize, Clone, Default, PartialEq)]
#[command(next_display_order = 100)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Limits {
    #[arg(long, global = true, value_name = "SIZE")]
    #[arg(help = with_default(
        "The largest key, certificate or CRL file to read, in bytes, KiB, MiB or GiB",
        Size(LoadOptions::DEFAULT_MAX_FILE_SIZE),
    ))]
    #[serde(deserialize_with = "value::one")]
    max_file_size: Option<Size>,
    #[arg(long, global = true, value_name = "SIZE")]
    #[arg(help = with_default(
        "The largest certificate request to read",
        Size(LoadOptions::DEFAULT_MAX_REQUEST_SIZE),
    ))]
    #[serde(deserialize_with = "value::one")]
    max_request_size: Option<Size>,
    /// Its first line opens encrypted keys, and encrypts those of `ca init`, `key new`, `csr new`
    /// and `acme order` [default: $KEMTLS_PASSPHRASE, or else a prompt to open a key]
    #[arg(long, global = true, value_name = "FILE")]
    #[serde(deserialize_with = "value::path")]
    passphrase_file: Option<PathBuf>,
}

impl Limits {
    pub(crate) fn with_paths_of(self, origin: &Origin) -> Self {
        Self { passphrase_file: self.passphrase_file.resolve("passphrase-file", origin), ..self }
    }

    pub(crate) fn load_options(&self) -> (LoadOptions<'static>, &'static Passphrases) {
        let bytes = self.max_file_size.map_or(LoadOptions::DEFAULT_MAX_FILE_SIZE, |size| size.0);
        let request =
            self.max_request_size.map_or(LoadOptions::DEFAULT_MAX_REQUEST_SIZE, |size| size.0);
        // These are made once, and a server needs them for as long as it reloads its keys.
        let passphrases = &*Box::leak(Box::new(Passphrases::new(self.passphrase_file.clone())));
        let ask = Box::leak(Box::new(move |key: Option<&Path>| passphrases.get(key)));
        let limited = LoadOptions::default().max_file_size(bytes).max_request_size(request);
        (limited.ask_passphrase(ask), passphrases)
    }
}

pub(crate) fn overwrite(force: bool) -> Overwrite {
    if force { Overwrite::Yes } else { Overwrite::No }
}

/// Adds an extension to the prefix of `--out`. `Path::with_extension`
/// would turn db.example.com into db.example.key.
pub(crate) fn appended(prefix: &Path, extension: &str) -> Result<PathBuf, Failure> {
    if prefix.file_name().is_none() || prefix.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(Failure::usage(format_args!(
            "--out takes the start of a file name, such as {}",
            prefix.join("server").display()
        )));
    }
    let mut path = prefix.as_os_str().to_owned();
    path.push(extension);
    Ok(path.into())
}
