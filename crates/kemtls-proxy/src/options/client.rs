use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use kemtls::{
    Builder, ClientConfig, Connection, PublicKey, Requirement, ServerName, TrustStore,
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
    /// Save a round trip by sending before the server's Finished, without full forward secrecy
    #[arg(long)]
    early: bool,
    /// Accept a classical group or key from a server that is known to be post-quantum
    #[arg(long)]
    allow_downgrade: bool,
    #[command(flatten)]
    pub(crate) tls: TlsOptions,
}

/// What a client's files hold.
pub(crate) struct Loaded {
    pub(crate) builder: Builder<ClientConfig>,
    /// `None` for a pin alone.
    pub(crate) roots: Option<TrustStore>,
    pub(crate) pin: Option<PublicKey>,
}

impl ClientOptions {
    /// Reads the files for a single connection, which has no use for tickets. Each warning is
    /// passed to `warn`.
    pub fn config(&self, load: LoadOptions<'_>, warn: fn(&str)) -> Result<ClientConfig, Error> {
        let mut loader = Loader::new(load, false)?;
        let loaded = self.load(&Origin::default(), &mut loader);
        loader.take_warnings().iter().for_each(|warning| warn(warning));
        let limit = self.half_close_timeout().into_iter();
        Ok(limit.fold(loaded?.builder, Builder::half_close_timeout).resumption(false).build()?)
    }

    /// The name that was given in place of the host's.
    pub fn name(&self) -> Option<&ServerName> {
        self.name.as_ref()
    }

    /// Whether a server's key is pinned.
    pub(crate) fn has_pin(&self) -> bool {
        self.server_key.is_some()
    }

    /// How long a half-closed connection may stand still.
    pub fn half_close_timeout(&self) -> Option<Duration> {
        self.tls.half_close_timeout
    }

    /// What to do about a failed handshake, where these options are the likely cause.
    pub fn advice(&self, error: &kemtls::Error) -> Option<&'static str> {
        let is_unknown =
            matches!(error, kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. }));
        (is_unknown && self.ca.is_none())
            .then_some("only the system's roots are trusted; --ca names others")
    }

    /// What a user must be told of a handshake that succeeded.
    pub fn warnings(&self, connection: &Connection) -> [Option<String>; 3] {
        // A pinned server has no chain.
        let has_chain = connection.peer().is_some_and(|server| server.chain().is_some());
        let unpinned = "fell back to the roots: the server's key is not the pinned one";
        let downgraded = "the server is known to be post-quantum, and this handshake was less so";
        [
            (self.has_pin() && has_chain).then(|| unpinned.into()),
            connection.is_downgraded().then(|| format!("allowed a downgrade: {downgraded}")),
            connection.cache_error().map(|why| format!("the server's chain was not cached: {why}")),
        ]
    }

    pub(super) fn read(table: &mut Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            ca: table.path("ca")?,
            name: table.one("name", ServerName::parse)?,
            cache: table.path("cache")?,
            server_key: table.path("server-key")?,
            require: table.list("require", str::parse)?,
            early: table.flag("early")?,
            allow_downgrade: table.flag("allow-downgrade")?,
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
        let builder = self.tls.apply(ClientConfig::builder(), loader);
        let mut builder = identities.into_iter().fold(builder, Builder::identity);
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
        let pin = self.server_key.as_ref().map(|file| PublicKey::load_with(file, loader.options));
        let pin = pin.transpose().map_err(|error| origin.blame("server-key", 0, error))?;
        builder = pin.iter().cloned().fold(builder, Builder::pin);
        if let Some(folder) = &self.cache {
            check_cache(folder).map_err(|error| origin.blame("cache", 0, error))?;
            if !loader.only_checks {
                builder = builder.cache_in_folder(folder);
            }
        }
        let builder =
            builder.send_before_server_finished(self.early).allow_downgrade(self.allow_downgrade);
        let builder = self.require.iter().copied().fold(builder, Builder::require);
        Ok(Loaded { builder, roots, pin })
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
