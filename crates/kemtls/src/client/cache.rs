//! Servers' chains, kept for PDK and cached information.
//!
//! A folder holds one `NAME.pem` for each server name: its chain, leaf first. Nothing there is
//! trusted. A chain is validated when it is read, for the name asked and under the reader's
//! settings. Only a handshake that is verified, and no weaker, replaces a file; nothing removes one.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use kemtls_pki::{Chain, LoadOptions};
use kemtls_proto::{Peer as _, Settings, certificate_message};
use kemtls_traits::{EncapsulationKey, KeyAlgorithm};
use kemtls_util::{
    file::{Access, AtomicFile, Overwrite},
    sync::lock,
    text::hex,
};

use super::floors::Strength;
use crate::{ALGORITHMS, Error, Peer, ServerName, credential::hash, error::during};

/// How many servers are remembered in memory, here and for tickets.
pub(super) const MAX_SERVERS: usize = 256;
/// The first line of a file whose server has a post-quantum chain and yet chose a classical group.
/// Without it, that server's next handshake would be taken for a downgrade.
const CLASSICAL_GROUP: &str = "Key exchange: classical";

/// A trusted server, prepared for the handshake that its key allows.
pub(super) struct KnownServer {
    pub(super) peer: Peer,
    pub(super) shortcut: Shortcut,
    pub(super) strength: Strength,
    /// A handshake that offered its key has failed, so the next one does without.
    is_doubted: AtomicBool,
}

pub(super) enum Shortcut {
    StoredKey(Box<dyn EncapsulationKey>),
    CachedCertificate([u8; 32]),
    /// A pinned signing key.
    None,
}

impl KnownServer {
    pub(super) fn new(peer: Peer, strength: Strength, settings: &Settings) -> Result<Self, Error> {
        let shortcut = match (peer.authentication().algorithm, peer.chain()) {
            (KeyAlgorithm::Kem(row), _) => {
                Shortcut::StoredKey(row.kem.load_public(kemtls_proto::Peer::public_key(&peer))?)
            }
            (KeyAlgorithm::Signature(_), Some(chain)) => {
                let message = certificate_message(chain.certificates())?;
                Shortcut::CachedCertificate(hash(settings.algorithms.sha256, &message)?)
            }
            (KeyAlgorithm::Signature(_), None) => Shortcut::None,
        };
        Ok(Self { peer, shortcut, strength, is_doubted: false.into() })
    }

    pub(super) fn doubt(&self) {
        self.is_doubted.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_doubted(&self) -> bool {
        self.is_doubted.load(Ordering::Relaxed)
    }

    pub(super) fn has_stored_key(&self) -> bool {
        matches!(self.shortcut, Shortcut::StoredKey(_))
    }
}

pub(super) struct Cache {
    memory: Mutex<HashMap<ServerName, Arc<KnownServer>>>,
    folder: Option<PathBuf>,
    /// Is held from the decision to replace a file until it is replaced.
    writing: Mutex<()>,
}

impl Cache {
    pub(super) fn new(folder: Option<PathBuf>) -> Result<Self, Error> {
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|cause| {
                during(format!("cannot use {} as a cache", folder.display()), cause)
            })?;
        }
        Ok(Self { memory: Mutex::default(), folder, writing: Mutex::default() })
    }

    pub(super) fn has_folder(&self) -> bool {
        self.folder.is_some()
    }

    pub(super) fn in_memory(&self, name: &ServerName) -> Option<Arc<KnownServer>> {
        lock(&self.memory).get(name).cloned()
    }

    /// The chain in a name's file, unvalidated, and whether its server's group was post-quantum.
    /// A file that is missing or damaged is a miss, and the handshake that follows replaces it.
    pub(super) fn in_folder(
        &self,
        name: &ServerName,
        settings: &Settings,
    ) -> Option<(Chain, bool)> {
        let options = LoadOptions::from(&settings.algorithms).max_chain(settings.max_chain);
        let text = options.read_text(self.file(name).filter(|file| file.is_file())?).ok()?;
        let chain = Chain::from_bytes_with(text.as_bytes(), options).ok()?;
        Some((chain, !text.starts_with(CLASSICAL_GROUP)))
    }

    /// Replaces a name's file, if `may_replace` agrees when no other write is under way.
    pub(super) fn write_file(
        &self,
        name: &ServerName,
        chain: &Chain,
        strength: Strength,
        settings: &Settings,
        may_replace: impl FnOnce() -> bool,
    ) -> Result<(), Error> {
        let Some(file) = self.file(name) else { return Ok(()) };
        let is_group_strong = strength != Strength::Chain;
        let _writing = lock(&self.writing);
        // Many first connections at once all bring the same chain, and one write serves them all.
        let is_written = self
            .in_folder(name, settings)
            .is_some_and(|stored| (&stored.0, stored.1) == (chain, is_group_strong));
        if is_written || !may_replace() {
            return Ok(());
        }
        let pem = chain.to_pem();
        let text = if is_group_strong { pem } else { format!("{CLASSICAL_GROUP}\n{pem}") };
        let file = AtomicFile::create(file, Access::Public, Overwrite::Yes);
        Ok(file.and_then(|file| file.commit(text.as_bytes())).map_err(kemtls_pki::Error::from)?)
    }

    pub(super) fn remember(&self, name: &ServerName, known: KnownServer) -> Arc<KnownServer> {
        let (known, mut memory) = (Arc::new(known), lock(&self.memory));
        make_room(&mut memory, MAX_SERVERS, name);
        memory.insert(name.clone(), known.clone());
        known
    }

    fn file(&self, name: &ServerName) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        // A host's name has no separator, but a URI has, an IPv6 address has colons, and the longest
        // names would pass the 255 bytes of a file's.
        let stem = match name.as_str() {
            text if text.len() > 200 || name.is_uri() => {
                hex(hash(ALGORITHMS.sha256, text.as_bytes()).ok()?)
            }
            name => name.replace(':', "+"),
        };
        Some(folder.join(stem + ".pem"))
    }
}

/// Lets a map that is full forget some other server, so that `name` fits.
pub(super) fn make_room<T>(map: &mut HashMap<ServerName, T>, limit: usize, name: &ServerName) {
    if map.len() >= limit
        && !map.contains_key(name)
        && let Some(other) = map.keys().next().cloned()
    {
        map.remove(&other);
    }
}
