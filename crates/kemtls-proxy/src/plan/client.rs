//! The plan of a TLS client, for a tunnel or for a single connection, and the reading of its files.

use std::{path::PathBuf, sync::Arc};

use kemtls::{
    Builder, ClientConfig, Connection, PublicKey, Requirement, ServerName, TrustStore,
    pki::{LoadOptions, Usage, VerifyError},
};

use super::{Endpoint, ForwardingPlan, Origin, TlsPlan};
use crate::{
    Agent, Error, Naming, Problem,
    load::{Loader, check_folder},
};

/// One listener for plain connections, and the server that they are carried to.
#[derive(PartialEq)]
pub struct TunnelPlan {
    /// Where it listens.
    pub listen: Endpoint,
    /// It may listen beyond loopback although it has a certificate.
    pub expose: bool,
    /// The servers.
    pub to: Vec<Endpoint>,
    /// How the server is checked, and what is shown to it.
    pub client: ClientPlan,
    /// The time limits of forwarding.
    pub forwarding: ForwardingPlan,
}

/// How a client checks its server, and what it shows to it.
#[derive(Clone, PartialEq)]
pub struct ClientPlan {
    /// The trusted roots. Without them the system's are trusted, unless a key is pinned.
    pub ca: Option<PathBuf>,
    /// The name that the server's certificate must have, in place of its host's.
    pub name: Option<ServerName>,
    /// The folder for validated chains.
    pub cache: Option<PathBuf>,
    /// The public key to pin, or a certificate that holds it.
    pub server_key: Option<PathBuf>,
    /// What every handshake must meet.
    pub require: Vec<Requirement>,
    /// Data may be sent before the server's Finished.
    pub early: bool,
    /// A server that is known to be post-quantum may choose something classical.
    pub allow_downgrade: bool,
    /// Our certificates, the algorithms and the limits.
    pub tls: TlsPlan,
    /// Where all this was written.
    pub origin: Origin,
}

/// What a client's files hold.
pub(crate) struct Loaded {
    pub(crate) builder: Builder<ClientConfig>,
    /// It is `None` for a client that trusts only its pinned key.
    pub(crate) roots: Option<TrustStore>,
    pub(crate) pin: Option<PublicKey>,
}

impl TunnelPlan {
    /// Refuses to lend our certificate to a network, unless that was asked for.
    pub(crate) fn check_exposure(&self) -> Result<(), Error> {
        let Self { listen, client, .. } = self;
        if self.expose || client.tls.cert.is_empty() || listen.is_local() {
            return Ok(());
        }
        let problem = format!(
            "whoever can reach {listen} would speak with our certificate\n  \
             listen on 127.0.0.1, localhost or a Unix socket, or allow this with {}",
            client.origin.name("expose")
        );
        Err(client.origin.wrong("listen", problem))
    }

    /// The name that the certificate of the server at `to` must have.
    pub(crate) fn name_of(&self, to: &Endpoint) -> Result<ServerName, Error> {
        let ClientPlan { name, origin, .. } = &self.client;
        match (name, to) {
            (Some(name), Endpoint::Tcp(address)) => Ok(name.at_host(address.host())),
            (Some(name), _) => Ok(name.clone()),
            (None, Endpoint::Tcp(address)) => Ok(address.host().clone()),
            (None, _) => {
                let problem = format!("a server on a Unix socket needs {}", origin.name("name"));
                Err(origin.wrong("to", problem))
            }
        }
    }
}

impl ClientPlan {
    /// Reads the files for a single connection, which has no use for tickets. Each warning is
    /// passed to `warn`.
    ///
    /// Call the function that it gives after the handshake. That keeps what the server's chain has
    /// shown about the signers of fetched CRLs.
    pub fn config<'a>(
        &self,
        load: LoadOptions<'a>,
        agent: Arc<dyn Agent>,
        warn: fn(String),
    ) -> Result<(ClientConfig, impl FnOnce() + use<'a>), Error> {
        let mut loader = Loader::new(load, agent, false)?;
        let loaded = self.load(&mut loader);
        loader.take_warnings().into_iter().for_each(warn);
        loader.commit();
        let limit = self.tls.half_close_timeout.into_iter();
        let builder = limit.fold(loaded?.builder, Builder::half_close_timeout).resumption(false);
        let keep_signers = move || {
            loader.keep_new_signers().iter().for_each(|it| warn(it.to_text(Naming::Flags)));
        };
        Ok((builder.build()?, keep_signers))
    }

    /// Words a failed handshake, with advice where these options are the likely cause.
    pub fn explain(&self, error: &kemtls::Error) -> Problem {
        match error {
            kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. }) if self.ca.is_none() => {
                let ca = self.origin.name("ca");
                let advice = format!("only the system's roots are trusted; {ca} names others");
                Problem::from(error).with_advice(advice)
            }
            _ => error.into(),
        }
    }

    /// What a user must be told of a handshake that succeeded. Each kind has its own index.
    pub fn warnings(&self, connection: &Connection) -> [Option<String>; 3] {
        // A server that was taken for its pinned key has no chain.
        let has_chain = connection.peer().is_some_and(|server| server.chain().is_some());
        let unpinned = "fell back to the roots: the server's key is not the pinned one";
        let downgraded = "the server is known to be post-quantum, and this handshake was less so";
        [
            (self.server_key.is_some() && has_chain).then(|| unpinned.into()),
            connection.is_downgraded().then(|| format!("allowed a downgrade: {downgraded}")),
            connection.cache_error().map(|why| format!("the server's chain was not cached: {why}")),
        ]
    }

    pub(crate) fn load(&self, loader: &mut Loader<'_>) -> Result<Loaded, Error> {
        let (origin, has_roots) = (&self.origin, self.ca.is_some() || self.server_key.is_none());
        if !has_roots && !self.tls.crl.is_empty() {
            let [crl, ca] = ["crl", "ca"].map(|key| origin.name(key));
            let problem = format!("{crl} needs {ca}: no list can revoke a pinned key");
            return Err(origin.wrong("crl", problem));
        }
        self.tls.check_message_size(Usage::Client, &self.require, origin)?;
        let identities = self.tls.identities(Usage::Client, origin, loader)?;
        let builder = self.tls.apply(ClientConfig::builder(), loader);
        let mut builder = identities.into_iter().fold(builder, Builder::identity);
        let mut roots = None;
        if has_roots {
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
            check_folder(folder, "a cache").map_err(|error| origin.blame("cache", 0, error))?;
            if !loader.only_checks {
                builder = builder.cache_in_folder(folder);
            }
        }
        let builder =
            builder.send_before_server_finished(self.early).allow_downgrade(self.allow_downgrade);
        let builder = self.require.iter().copied().fold(builder, Builder::require);
        Ok(Loaded { builder, roots, pin })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tls.files().chain(&self.ca).chain(&self.server_key)
    }
}
