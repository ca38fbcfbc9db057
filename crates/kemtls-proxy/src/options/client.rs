use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use kemtls::{
    Builder, ClientConfig, Identity, PublicKey, Requirement, ServerName, TrustStore,
    pki::{LoadOptions, Usage, VerifyError},
};

use super::TlsOptions;
use crate::{
    Error,
    file::{Origin, Table},
    load::Loader,
};

/// The options that `connect` and `tunnel` share.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(about = None, long_about = None)]
pub struct ClientOptions {
    /// Trust these roots [default: the system's, unless --server-key is given]
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// The name that the server's certificate must have [default: HOST]
    #[arg(long, value_parser = ServerName::parse)]
    name: Option<ServerName>,
    /// Keep validated chains here; the next connection then uses PDK or cached information
    #[arg(long, value_name = "DIR")]
    pub(crate) cache: Option<PathBuf>,
    /// Pin this public key, or this certificate's, and use PDK
    #[arg(long, value_name = "FILE")]
    server_key: Option<PathBuf>,
    /// Send nothing to a server that falls short of these: pq-kex, pq-auth, kemtls
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) require: Vec<Requirement>,
    /// Send data before the server's Finished even in a tunnel, or with --require
    #[arg(long)]
    pub(crate) early: bool,
    #[command(flatten)]
    pub(crate) tls: TlsOptions,
}

/// What a client's files hold.
pub(crate) struct Loaded {
    pub(crate) builder: Builder<ClientConfig>,
    pub(crate) identities: Vec<Identity>,
    /// `None` for a pin alone.
    pub(crate) roots: Option<TrustStore>,
}

impl ClientOptions {
    /// Reads the files for a single connection, which has no use for tickets. Each warning is
    /// passed to `warn`.
    pub fn config(&self, load: LoadOptions<'_>, warn: fn(&str)) -> Result<ClientConfig, Error> {
        let mut loader = Loader::new(load, false)?;
        let loaded = self.load(&Origin::default(), &mut loader);
        loader.take_warnings().iter().for_each(|warning| warn(warning));
        Ok(loaded?.builder.resumption(false).build()?)
    }

    /// The name that was given in place of the host's.
    pub fn name(&self) -> Option<&ServerName> {
        self.name.as_ref()
    }

    /// Whether a server's key is pinned.
    pub fn has_pin(&self) -> bool {
        self.server_key.is_some()
    }

    /// How long a half-closed connection may stand still.
    pub fn half_close_timeout(&self) -> Duration {
        self.tls.half_close_timeout()
    }

    /// What to do about a failed handshake, where these options are the likely cause.
    pub fn advice(&self, error: &kemtls::Error) -> Option<&'static str> {
        let is_unknown =
            matches!(error, kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. }));
        (is_unknown && self.ca.is_none())
            .then_some("only the system's roots are trusted; --ca names others")
    }

    pub(super) fn read(table: &mut Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            ca: table.path("ca")?,
            name: table.one("name", ServerName::parse)?,
            cache: table.path("cache")?,
            server_key: table.path("server-key")?,
            require: table.list("require", str::parse)?,
            early: table.flag("early")?,
            tls: TlsOptions::read(table)?,
        })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tls.files().chain(&self.ca).chain(&self.server_key)
    }

    pub(crate) fn load(&self, origin: &Origin, loader: &mut Loader<'_>) -> Result<Loaded, Error> {
        if self.ca.is_none() && self.has_pin() && !self.tls.crl.is_empty() {
            let [crl, ca] = ["crl", "ca"].map(|key| origin.name(key));
            let problem = format!("{crl} needs {ca}: no list can revoke a pinned key");
            return Err(origin.wrong("crl", problem));
        }
        let identities = self.tls.identities(Usage::Client, origin, loader)?;
        let mut builder = self.tls.apply(ClientConfig::builder(), &identities, loader);
        let mut roots = None;
        if self.ca.is_some() || !self.has_pin() {
            let store = match &self.ca {
                Some(file) => TrustStore::load_with(file, loader.options),
                None => TrustStore::system_with(loader.options),
            };
            let store = store.map_err(|error| origin.blame("ca", 0, error))?;
            let store = loader.revoking(store, &self.tls.crl, origin)?;
            builder = builder.trust(roots.insert(store).clone());
        }
        if let Some(file) = &self.server_key {
            let key = PublicKey::load_with(file, loader.options);
            builder = builder.pin(key.map_err(|error| origin.blame("server-key", 0, error))?);
        }
        if let Some(folder) = &self.cache {
            check_cache(folder).map_err(|error| origin.blame("cache", 0, error))?;
            if !loader.only_checks {
                builder = builder.cache_in_folder(folder);
            }
        }
        if self.early {
            builder = builder.send_before_server_finished(true);
        }
        let builder = self.require.iter().copied().fold(builder, Builder::require);
        Ok(Loaded { builder, identities, roots })
    }
}

/// Whether `folder` is one, or nothing stands in the way of making it.
fn check_cache(folder: &Path) -> Result<(), Error> {
    match folder.ancestors().find(|path| path.symlink_metadata().is_ok()) {
        Some(found) if !found.is_dir() => {
            let (folder, found) = (folder.display(), found.display());
            Err(Error::Failed(format!("cannot use {folder} as a cache: {found} is not a folder")))
        }
        _ => Ok(()),
    }
}
