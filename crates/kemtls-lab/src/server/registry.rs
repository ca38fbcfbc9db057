//! The set-ups that a lab server has prepared, and the keys that they share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, RwLock},
};

use anyhow::{Result, ensure};
use kemtls::{Identity, ServerConfig, TrustStore};
use kemtls_ca::{Ca, Request};
use kemtls_pki::Usage;
use kemtls_traits::{Algorithms, KeyAlgorithm};
use kemtls_util::sync;

use super::{
    control::Credentials,
    cost::Operations,
    settings::{SERVER_TIMEOUT, configure},
};
use crate::setup::{MAX_SETUPS, Setup};

const DOMAIN: &str = ".lab.test";

pub(crate) struct Registry {
    table: &'static Algorithms,
    congestion: String,
    /// Indexed by the number in the server name.
    configs: RwLock<Vec<ServerConfig>>,
    /// It has its own lock, since making a key may take seconds.
    prepared: Mutex<Prepared>,
}

#[derive(Default)]
struct Prepared {
    credentials: Vec<(Setup, Credentials)>,
    /// By root and issuer.
    authorities: HashMap<[&'static str; 2], Ca>,
    /// By root, issuer and key. One key serves both sides, since making it may be the slowest step.
    identities: HashMap<[&'static str; 3], (Identity, Operations)>,
}

impl Registry {
    pub(crate) fn new(table: &'static Algorithms, congestion: &str) -> Arc<Self> {
        let (configs, prepared) = Default::default();
        Arc::new(Self { table, congestion: congestion.into(), configs, prepared })
    }

    pub(crate) fn table(&self) -> &'static Algorithms {
        self.table
    }

    pub(super) fn config(&self, server_name: &[u8]) -> Option<ServerConfig> {
        let number = str::from_utf8(server_name).ok()?.strip_prefix('s')?.strip_suffix(DOMAIN)?;
        let configs = sync::read(&self.configs);
        configs.get(number.parse::<usize>().ok()?).cloned()
    }

    pub(super) fn prepare(&self, setup: Setup) -> Result<Credentials> {
        let setup = Setup { name: String::new(), ..setup };
        let mut prepared = sync::lock(&self.prepared);
        if let Some((_, credentials)) =
            prepared.credentials.iter().find(|(known, _)| *known == setup)
        {
            return Ok(credentials.clone());
        }
        let number = prepared.credentials.len();
        ensure!(number < MAX_SETUPS, "it holds {MAX_SETUPS} set-ups already; start it again");
        let ca = prepared.authority(&setup, self.table)?;
        let (identity, operations) = prepared.identity(&setup, setup.key, &ca)?;
        let (client, of_client) =
            prepared.identity(&setup, setup.client_key.unwrap_or(setup.key), &ca)?;
        let mut builder = configure(ServerConfig::builder(), &setup, self.table)
            .identity(identity.clone())
            .handshake_timeout(SERVER_TIMEOUT);
        let mut root = ca.root().to_pem();
        root.extend(setup.savings.known_issuers.then(|| ca.issuer().to_pem()));
        if setup.mutual {
            builder = builder
                .require_client_auth(TrustStore::from_bytes_with(root.as_bytes(), self.table)?);
        }
        let config = builder.build()?;
        let key = || String::from_utf8_lossy(&client.key().to_pem()).into_owned();
        let credentials = Credentials {
            // Of one length, so that no ClientHello is longer for its name.
            server_name: format!("s{number:03}{DOMAIN}"),
            root,
            client: setup.mutual.then(|| (client.chain().to_pem(), key())),
            cost: operations.cost(&of_client, &setup)?,
            congestion: self.congestion.clone(),
        };
        sync::write(&self.configs).push(config);
        prepared.credentials.push((setup, credentials.clone()));
        Ok(credentials)
    }

    /// The chain and the key of a set-up's server, and its issuer's certificate as PEM.
    pub(super) fn identity(&self, setup: &Setup) -> Result<(Identity, String)> {
        let mut prepared = sync::lock(&self.prepared);
        let ca = prepared.authority(setup, self.table)?;
        Ok((prepared.identity(setup, setup.key, &ca)?.0, ca.issuer().to_pem()))
    }
}

impl Prepared {
    fn authority(&mut self, setup: &Setup, table: &Algorithms) -> Result<Ca> {
        let names = [setup.root.info.name, setup.issuer.info.name];
        get_or_make(&mut self.authorities, names, || {
            Ok(Ca::new_with(setup.root, setup.issuer, table)?)
        })
    }

    fn identity(
        &mut self,
        setup: &Setup,
        key: KeyAlgorithm,
        ca: &Ca,
    ) -> Result<(Identity, Operations)> {
        let names = [setup.root.info.name, setup.issuer.info.name, key.info().name];
        get_or_make(&mut self.identities, names, || {
            let request = Request::new(&[&format!("*{DOMAIN}")], key).usage(Usage::Both);
            let identity = ca.issue(&request)?;
            let operations = Operations::measure(&identity, &ca.trust_store())?;
            Ok((identity, operations))
        })
    }
}

fn get_or_make<K: Eq + std::hash::Hash, T: Clone>(
    map: &mut HashMap<K, T>,
    key: K,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let value = map.get(&key).cloned().map_or_else(make, Ok)?;
    Ok(map.entry(key).or_insert(value).clone())
}
