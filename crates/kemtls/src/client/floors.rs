//! The protection against downgrades: for each server name, the least that a client accepts.
//!
//! This memory is apart from the cache and the tickets, which an attacker could make a client use
//! up or doubt by cutting its connections. Only a verified Finished, or a chain that validates as
//! it is read from the cache, adds to it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use kemtls_pki::{CertificateId, Standing};
use kemtls_util::sync::lock;

use super::cache::make_room;
use crate::{Peer, ServerName, TrustStore};

/// Far more than the cache and the tickets hold, since an entry is small.
const MAX_NAMES: usize = 65_536;

/// How much of a server's handshake was post-quantum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// Not its chain. An attacker who could force a weaker group could pose as this server too.
    Classical,
    /// Its chain, but not the group that it chose.
    Chain,
    ChainAndGroup,
}

impl Strength {
    pub(super) fn of(server: &Peer, pq_key_exchange: bool) -> Self {
        match (server.is_post_quantum(), pq_key_exchange) {
            (false, _) => Self::Classical,
            (true, false) => Self::Chain,
            (true, true) => Self::ChainAndGroup,
        }
    }
}

/// Clones share the memory.
#[derive(Clone, Default)]
pub(super) struct Floors(Arc<Mutex<HashMap<ServerName, Floor>>>);

/// It lasts as long as the chain that set it.
struct Floor {
    strength: Strength,
    path: Vec<CertificateId>,
    fingerprint: [u8; 32],
    not_after: SystemTime,
}

impl Floor {
    fn strength(&self, roots: &TrustStore, now: SystemTime) -> Strength {
        let holds = now <= self.not_after
            && roots.standing(&self.path, &self.fingerprint) == Standing::Trusted;
        if holds { self.strength } else { Strength::Classical }
    }
}

impl Floors {
    pub(super) fn get(&self, name: &ServerName, roots: &TrustStore, now: SystemTime) -> Strength {
        lock(&self.0).get(name).map_or(Strength::Classical, |floor| floor.strength(roots, now))
    }

    /// Remembers a server unless it is weaker than it was, and tells whether it was no weaker.
    pub(super) fn raise(
        &self,
        name: &ServerName,
        server: &Peer,
        strength: Strength,
        roots: &TrustStore,
        now: SystemTime,
    ) -> bool {
        let mut floors = lock(&self.0);
        if floors.get(name).is_some_and(|floor| strength < floor.strength(roots, now)) {
            return false;
        }
        if let Some(not_after) = server.not_after().filter(|_| strength > Strength::Classical) {
            let floor = Floor {
                strength,
                path: server.path().into(),
                fingerprint: server.fingerprint(),
                not_after,
            };
            make_room(&mut floors, MAX_NAMES, name);
            floors.insert(name.clone(), floor);
        }
        true
    }
}
