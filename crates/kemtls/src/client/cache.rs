//! Servers' chains, kept for PDK and cached information.
//!
//! A folder holds one `NAME.pem` for each server name: its chain, leaf first. Nothing there is
//! trusted. A chain is validated when it is read, for the name asked and under the reader's
//! settings.

use std::{
    collections::HashMap,
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use kemtls_pki::{Access, AtomicFile, Chain, LoadOptions, Overwrite};
use kemtls_proto::{Peer as _, Settings, certificate_message};
use kemtls_traits::{EncapsulationKey, KeyAlgorithm};

use crate::{ALGORITHMS, Error, Peer, ServerName, builder::lock, credential::hash};

/// How many servers are remembered in memory, here and for tickets.
const MAX_SERVERS: usize = 256;

/// A trusted server, prepared for the handshake that its key allows.
pub(super) struct KnownServer {
    pub(super) peer: Peer,
    pub(super) shortcut: Shortcut,
}

pub(super) enum Shortcut {
    StoredKey(Box<dyn EncapsulationKey>),
    CachedCertificate([u8; 32]),
    /// A pinned signing key.
    None,
}

impl KnownServer {
    pub(super) fn new(peer: Peer, settings: &Settings) -> Result<Self, Error> {
        let shortcut = match (peer.authentication().algorithm, peer.chain()) {
            (KeyAlgorithm::Kem(row), _) => {
                Shortcut::StoredKey(row.kem.load_public(kemtls_proto::Peer::public_key(&peer))?)
            }
            (KeyAlgorithm::Signature(_), Some(chain)) => {
                let message = certificate_message(chain.certificates())?;
                Shortcut::CachedCertificate(hash(settings.algorithms.sha256, &message))
            }
            (KeyAlgorithm::Signature(_), None) => Shortcut::None,
        };
        Ok(Self { peer, shortcut })
    }

    pub(super) fn has_stored_key(&self) -> bool {
        matches!(self.shortcut, Shortcut::StoredKey(_))
    }
}

pub(super) struct Cache {
    memory: Mutex<HashMap<ServerName, Arc<KnownServer>>>,
    folder: Option<PathBuf>,
}

impl Cache {
    pub(super) fn new(folder: Option<PathBuf>) -> Result<Self, Error> {
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|cause| {
                let text = format!("cannot use {} as a cache: {cause}", folder.display());
                io::Error::new(cause.kind(), text)
            })?;
        }
        Ok(Self { memory: Mutex::default(), folder })
    }

    /// A file that is missing, damaged or no longer trusted is a miss, and the handshake that
    /// follows replaces it.
    pub(super) fn get(
        &self,
        name: &ServerName,
        settings: &Settings,
        is_still_trusted: impl FnOnce(&Peer) -> bool,
        verify: impl FnOnce(&[&[u8]]) -> Option<Peer>,
    ) -> Option<Arc<KnownServer>> {
        let remembered = lock(&self.memory).get(name).cloned();
        if let Some(known) = remembered.filter(|known| is_still_trusted(&known.peer)) {
            return Some(known);
        }
        let options = LoadOptions::from(&settings.algorithms).max_chain(settings.max_chain);
        let chain =
            Chain::load_with(self.file(name).filter(|file| file.is_file())?, options).ok()?;
        let peer = verify(&chain.certificates().collect::<Vec<_>>())?;
        Some(self.remember(name, KnownServer::new(peer, settings).ok()?))
    }

    pub(super) fn put(
        &self,
        name: &ServerName,
        peer: &Peer,
        settings: &Settings,
    ) -> Result<(), Error> {
        let Some(chain) = peer.chain() else { return Ok(()) };
        self.remember(name, KnownServer::new(peer.clone(), settings)?);
        if let Some(file) = self.file(name) {
            AtomicFile::create(file, Access::Public, Overwrite::Yes)?
                .commit(chain.to_pem().as_bytes())?;
        }
        Ok(())
    }

    /// Forgets `stale`, unless another connection has replaced it since.
    pub(super) fn evict(&self, name: &ServerName, stale: &Arc<KnownServer>) {
        let mut memory = lock(&self.memory);
        if memory.get(name).is_some_and(|known| !Arc::ptr_eq(known, stale)) {
            return;
        }
        memory.remove(name);
        drop(memory);
        if let Some(file) = self.file(name) {
            // A file that stays costs the next connection a retry, and nothing more.
            let _ = fs::remove_file(file);
        }
    }

    fn remember(&self, name: &ServerName, known: KnownServer) -> Arc<KnownServer> {
        let known = Arc::new(known);
        *slot(&mut lock(&self.memory), name, || known.clone()) = known.clone();
        known
    }

    fn file(&self, name: &ServerName) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        // A parsed name has no separator, but an IPv6 address has colons, and the longest names
        // would pass the 255 bytes of a file's.
        let stem = match name.as_str() {
            long if long.len() > 200 => hex::encode(hash(ALGORITHMS.sha256, long.as_bytes())),
            name => name.replace(':', "+"),
        };
        Some(folder.join(stem + ".pem"))
    }
}

/// The entry for `name`. A full map first forgets some other server.
pub(super) fn slot<'a, T>(
    map: &'a mut HashMap<ServerName, T>,
    name: &ServerName,
    new: impl FnOnce() -> T,
) -> &'a mut T {
    if map.len() >= MAX_SERVERS
        && !map.contains_key(name)
        && let Some(other) = map.keys().next().cloned()
    {
        map.remove(&other);
    }
    map.entry(name.clone()).or_insert_with(new)
}
