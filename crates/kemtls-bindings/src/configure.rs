//! Reads the files that [`Options`] name, and builds the library's configurations.

use std::{fs::File, os::unix::fs::OpenOptionsExt};

use kemtls::{
    Builder, ClientConfig, Identity, PublicKey, ServerConfig, TrustStore,
    pki::{self, Chain, Crl, LoadOptions, PrivateKey},
};

use crate::{Cause, Error, Options, Source};

/// Reads a type of `kemtls::pki` from either kind of source. They share no trait for that.
macro_rules! load {
    ($type:ty, $source:expr, $options:expr, $option:expr) => {
        match $source {
            Source::File(path) => <$type>::load_with(path, $options),
            Source::Bytes(bytes) => <$type>::from_bytes_with(bytes, $options),
        }
        .map_err(blame($option))
    };
}

impl Options {
    /// A client's configuration.
    pub fn client(&self) -> Result<ClientConfig, Error> {
        Ok(self.client_builder()?.build()?)
    }

    /// A server's configuration.
    pub fn server(&self) -> Result<ServerConfig, Error> {
        Ok(self.server_builder()?.build()?)
    }

    /// As [`client`](Self::client), for a caller that has more to set.
    pub fn client_builder(&self) -> Result<Builder<ClientConfig>, Error> {
        let misplaced = [
            ("client_ca", !self.client_ca.is_empty()),
            ("client_cert_optional", self.client_cert_optional),
        ];
        refuse(&misplaced, "this option is for servers")?;
        let has_roots = !self.ca.is_empty() || !self.loaded.roots.is_empty() || !self.has_pin();
        let is_in_vain = !has_roots && self.has_crl();
        refuse(&[("crl", is_in_vain)], "it needs ca, since no list can revoke a pinned key")?;

        let mut builder = self.apply(ClientConfig::builder())?;
        if has_roots {
            builder = builder.trust(self.roots(&self.ca, "ca")?);
        }
        builder = self.loaded.server_key.iter().cloned().fold(builder, Builder::pin);
        if let Some(source) = &self.server_key {
            builder = builder.pin(load!(PublicKey, source, self.loading(), "server_key")?);
        }
        builder = match &self.cache {
            Some(folder) => builder.cache_in_folder(folder),
            None if self.cache_in_memory => builder.cache_in_memory(),
            None => builder,
        };
        Ok(builder.allow_downgrade(self.allow_downgrade))
    }

    /// As [`server`](Self::server), for a caller that has more to set.
    pub fn server_builder(&self) -> Result<Builder<ServerConfig>, Error> {
        let has_ca = !self.ca.is_empty();
        refuse(&[("ca", has_ca)], "a server takes the roots of its clients as client_ca")?;
        let misplaced = [
            ("server_key", self.has_pin()),
            ("cache", self.cache.is_some()),
            ("cache_in_memory", self.cache_in_memory),
            ("allow_downgrade", self.allow_downgrade),
        ];
        refuse(&misplaced, "this option is for clients")?;
        if self.client_ca.is_empty() && self.loaded.roots.is_empty() {
            let in_vain =
                [("crl", self.has_crl()), ("client_cert_optional", self.client_cert_optional)];
            refuse(&in_vain, "it needs client_ca")?;
            return self.apply(ServerConfig::builder());
        }
        let builder = self.apply(ServerConfig::builder().resumption(false))?;
        let roots = self.roots(&self.client_ca, "client_ca")?;
        Ok(match self.client_cert_optional {
            true => builder.allow_client_auth(roots),
            false => builder.require_client_auth(roots),
        })
    }

    /// Sets what clients and servers share.
    fn apply<Config>(&self, builder: Builder<Config>) -> Result<Builder<Config>, Error> {
        let mut builder = self.identities()?.into_iter().fold(builder, Builder::identity);
        builder = self.require.iter().copied().fold(builder, Builder::require).alpn(&self.alpn);
        if !self.groups.is_empty() {
            builder = builder.groups(&self.groups);
        }
        if !self.cipher_suites.is_empty() {
            builder = builder.cipher_suites(&self.cipher_suites);
        }
        if let Some(path) = &self.key_log {
            let file = File::options().mode(0o600).append(true).create(true).open(path);
            let file = file.map_err(|cause| pki::Error::io("write", path, cause));
            builder = builder.key_log(file.map_err(blame("key_log"))?);
        }
        builder = self.resumption.into_iter().fold(builder, Builder::resumption);
        builder = self.max_message_size.into_iter().fold(builder, Builder::max_message_size);
        builder =
            self.max_certificate_size.into_iter().fold(builder, Builder::max_certificate_size);
        builder = self.max_chain.into_iter().fold(builder, Builder::max_chain);
        Ok(self.handshake_timeout.into_iter().fold(builder, Builder::handshake_timeout))
    }

    fn identities(&self) -> Result<Vec<Identity>, Error> {
        let keys = if self.key.is_empty() { &self.cert } else { &self.key };
        refuse(&[("key", keys.len() != self.cert.len())], "there must be one for each cert")?;
        let options = self.loading();
        let identity = |sources: (&Source, &Source)| match sources {
            (Source::File(chain), Source::File(key)) => {
                Ok(Identity::load_with(chain, key, options)?)
            }
            (chain, key) => Ok(Identity::new(
                load!(Chain, chain, options, "cert")?,
                load!(PrivateKey, key, options, "key")?,
            )?),
        };
        let loaded = self.loaded.identities.iter().cloned().map(Ok);
        self.cert.iter().zip(keys).map(identity).chain(loaded).collect()
    }

    /// The roots of these sources, or the system's if there is none, with the CRLs.
    fn roots(&self, sources: &[Source], option: &'static str) -> Result<TrustStore, Error> {
        let options = self.loading();
        let stores = sources.iter().map(|source| load!(TrustStore, source, options, option));
        let stores = stores.chain(self.loaded.roots.iter().cloned().map(Ok));
        let store = match &stores.collect::<Result<Vec<_>, _>>()?[..] {
            [] => TrustStore::system_with(options)?,
            [only] => only.clone(),
            several => {
                let anchors = several.iter().flat_map(TrustStore::certificates);
                let issuers = several.iter().flat_map(TrustStore::issuers).map(|der| &**der);
                TrustStore::from_der(anchors.chain(issuers), options)?
            }
        };
        let mut lists = self.loaded.crls.clone();
        for source in &self.crl {
            lists.extend(load!(Crl, source, options, "crl")?);
        }
        store.with_crls(lists).map_err(blame("crl"))
    }

    fn has_pin(&self) -> bool {
        self.server_key.is_some() || self.loaded.server_key.is_some()
    }

    fn has_crl(&self) -> bool {
        !self.crl.is_empty() || !self.loaded.crls.is_empty()
    }

    fn loading(&self) -> LoadOptions<'_> {
        let options =
            self.max_chain.into_iter().fold(LoadOptions::default(), LoadOptions::max_chain);
        self.passphrase.iter().fold(options, |options, passphrase| options.passphrase(passphrase))
    }
}

/// Fails for the first option that is marked.
fn refuse(options: &[(&'static str, bool)], problem: &str) -> Result<(), Error> {
    match options.iter().find(|(_, is_wrong)| *is_wrong) {
        Some((option, _)) => Err(Error::new(Cause::Config, problem).in_option(option)),
        None => Ok(()),
    }
}

fn blame(option: &'static str) -> impl Fn(pki::Error) -> Error {
    move |error| Error::from(error).in_option(option)
}
