//! The `kemtls` crate's blocking streams.

use std::{fs::File, io, path::Path};

use anyhow::Result;
use kemtls::{
    Builder, ClientConfig, Identity, ServerConfig, ServerName, TrustStore, blocking::Stream,
};

use super::{Feature, Outcome, Role, Server, Setup, Stack, key_log};
use crate::{
    PATIENCE,
    dialogue::{self, Channel, EXPORTER_LABEL, EXPORTER_LEN},
    facts::{Fact, Facts},
    relay,
};

pub struct Library;

impl Stack for Library {
    fn name(&self) -> &'static str {
        "library"
    }

    fn has(&self, feature: Feature) -> bool {
        use Feature::*;
        matches!(
            feature,
            ChooseSuite
                | Resume(_)
                | UpdateKeys
                | Export
                | HalfClose(_)
                | Fragment(_)
                | NoMiddleboxCompatibility(Role::Client)
        )
    }

    fn serve(&self, setup: &Setup, connections: usize, folder: &Path) -> Result<Server> {
        let mut builder = configure(ServerConfig::builder(), setup, folder)?;
        if let Some(root) = &setup.root {
            builder = builder.require_client_auth(TrustStore::load(root)?);
        }
        let (config, setup) = (builder.build()?, setup.clone());
        Server::in_process(connections, move |socket| {
            let mut stream = Stream::accept(&config, socket)?;
            dialogue::answer(&mut stream, &setup)?;
            facts(&stream)
        })
    }

    fn connect(
        &self,
        setup: &Setup,
        connections: usize,
        port: u16,
        folder: &Path,
    ) -> Result<Vec<Outcome>> {
        let mut builder = configure(ClientConfig::builder(), setup, folder)?
            .middlebox_compatibility(!setup.no_middlebox_compatibility);
        if let Some(root) = &setup.root {
            builder = builder.trust(TrustStore::load(root)?);
        }
        if let Some(cache) = &setup.cache {
            builder = builder.cache_in_folder(cache).resumption(false);
        }
        let (config, name) = (builder.build()?, ServerName::parse(setup.wanted_name())?);
        let connect = |_| {
            let dial = || relay::dial(port).map_err(io::Error::other);
            let mut stream = Stream::connect_with(&config, &name, dial)?;
            dialogue::ask(&mut stream, setup)?;
            facts(&stream)
        };
        Ok((0..connections).map(connect).collect())
    }
}

impl Channel for Stream {
    fn update_keys(&mut self) -> Result<()> {
        Ok(Stream::update_keys(self)?)
    }

    fn close(&mut self) -> Result<()> {
        Ok(Stream::close(self)?)
    }
}

fn configure<C>(mut builder: Builder<C>, setup: &Setup, folder: &Path) -> Result<Builder<C>> {
    for credential in &setup.credentials {
        builder = builder.identity(Identity::load(&credential.chain, &credential.key)?);
    }
    if !setup.groups.is_empty() {
        builder = builder.groups(setup.group_names());
    }
    if let Some(suite) = setup.suite {
        builder = builder.cipher_suites([suite.name]);
    }
    if let Some(size) = setup.fragment {
        builder = builder.max_fragment(size);
    }
    Ok(builder
        .alpn(&setup.alpn)
        .handshake_timeout(PATIENCE)
        .key_log(File::create(key_log(folder))?))
}

fn facts(stream: &Stream) -> Outcome {
    let negotiated = stream.negotiated();
    let mut exported = [0; EXPORTER_LEN];
    stream.connection().export(EXPORTER_LABEL.as_bytes(), &[], &mut exported)?;

    let mut facts = Facts::default();
    facts.set(Fact::Protocol, negotiated.protocol);
    facts.set(Fact::Group, negotiated.group);
    facts.set(Fact::Suite, negotiated.cipher_suite);
    facts.set(Fact::ServerKey, negotiated.server_auth.algorithm);
    facts.set_or_none(Fact::ClientKey, negotiated.client_auth.map(|auth| auth.algorithm));
    facts.set_or_none(Fact::ServerName, negotiated.server_name.as_ref());
    facts.set_alpn(negotiated.alpn.as_deref());
    facts.set(Fact::Resumed, negotiated.resumed);
    facts.set(Fact::Retried, negotiated.hello_retry);
    facts.set(Fact::Exported, hex::encode(exported));
    facts.set(Fact::CachedCertificate, negotiated.cached_certificate);
    facts.set(Fact::StoredKeyDeclined, negotiated.stored_key_declined);
    Ok(facts)
}
