//! The set-ups that a lab server has prepared, and the keys that they share.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError, RwLock},
};

use anyhow::{Result, ensure};
use kemtls::{Identity, ServerConfig};
use kemtls_ca::{Ca, Request};
use kemtls_pki::Usage;
use kemtls_traits::Algorithms;

use super::{configure, control::Offer, cost::Operations};
use crate::setup::{MAX_SETUPS, Setup};

const DOMAIN: &str = ".lab.test";

pub(super) struct Shelf {
    table: &'static Algorithms,
    congestion: String,
    /// By the number in their names.
    configs: RwLock<Vec<ServerConfig>>,
    /// Apart from `configs`, since making a key may take seconds.
    made: Mutex<Made>,
}

#[derive(Default)]
struct Made {
    offers: Vec<(Setup, Offer)>,
    /// By root and issuer.
    authorities: HashMap<[&'static str; 2], Ca>,
    /// By root, issuer and key. One key serves both sides, since making it may be the slowest step.
    identities: HashMap<[&'static str; 3], (Identity, Operations)>,
}

impl Shelf {
    pub(super) fn new(table: &'static Algorithms, congestion: &str) -> Self {
        let (configs, made) = Default::default();
        Self { table, congestion: congestion.into(), configs, made }
    }

    pub(super) fn table(&self) -> &'static Algorithms {
        self.table
    }

    pub(super) fn config(&self, server_name: &[u8]) -> Option<ServerConfig> {
        let number = str::from_utf8(server_name).ok()?.strip_prefix('s')?.strip_suffix(DOMAIN)?;
        let configs = self.configs.read().unwrap_or_else(PoisonError::into_inner);
        configs.get(number.parse::<usize>().ok()?).cloned()
    }

    pub(super) fn prepare(&self, setup: Setup) -> Result<Offer> {
        let setup = Setup { name: String::new(), ..setup };
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, offer)) = made.offers.iter().find(|(known, _)| *known == setup) {
            return Ok(offer.clone());
        }
        let number = made.offers.len();
        ensure!(number < MAX_SETUPS, "it holds {MAX_SETUPS} set-ups already; start it again");
        let ca = made.authority(&setup, self.table)?;
        let (identity, operations) = made.identity(&setup, &ca)?;
        let mut builder = configure(ServerConfig::builder(), &setup, self.table)
            .identity(identity.clone())
            .handshake_timeout(super::serving::PATIENCE);
        if setup.mutual {
            builder = builder.require_client_auth(ca.trust_store());
        }
        let config = builder.build()?;
        let key = || String::from_utf8_lossy(&identity.key().to_pem()).into_owned();
        let offer = Offer {
            // Of one length, so that no ClientHello is longer for its name.
            server_name: format!("s{number:03}{DOMAIN}"),
            root: ca.root().to_pem(),
            client: setup.mutual.then(|| (identity.chain().to_pem(), key())),
            cost: operations.cost(&setup)?,
            congestion: self.congestion.clone(),
        };
        self.configs.write().unwrap_or_else(PoisonError::into_inner).push(config);
        made.offers.push((setup, offer.clone()));
        Ok(offer)
    }
}

impl Made {
    fn authority(&mut self, setup: &Setup, table: &Algorithms) -> Result<Ca> {
        let names = [setup.root.info.name, setup.issuer.info.name];
        remembered(&mut self.authorities, names, || {
            Ok(Ca::new_with(setup.root, setup.issuer, table)?)
        })
    }

    fn identity(&mut self, setup: &Setup, ca: &Ca) -> Result<(Identity, Operations)> {
        let names = [setup.root.info.name, setup.issuer.info.name, setup.key.info().name];
        remembered(&mut self.identities, names, || {
            let request = Request::new(&[&format!("*{DOMAIN}")], setup.key).usage(Usage::Both);
            let identity = ca.issue(&request)?;
            let operations = Operations::measure(&identity, &ca.trust_store())?;
            Ok((identity, operations))
        })
    }
}

fn remembered<K: Eq + std::hash::Hash, T: Clone>(
    map: &mut HashMap<K, T>,
    key: K,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let value = map.get(&key).cloned().map_or_else(make, Ok)?;
    Ok(map.entry(key).or_insert(value).clone())
}
