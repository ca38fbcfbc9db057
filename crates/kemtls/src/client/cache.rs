//! Servers' chains, kept for PDK and cached information.
//!
//! A folder holds one `NAME.pem` for each server name: its chain, leaf first. Nothing there is
//! trusted. A chain is validated when it is read, for the name asked and under the reader's
//! settings. Only a handshake that is verified, and no weaker, replaces a file; nothing removes one.
//! Lines before the chain say whether the server's group was classical, and which clients'
//! certificates it keeps.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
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
    text::{from_hex, hex},
};

use super::{floors::Strength, kept::Kept};
use crate::{
    ALGORITHMS, Error, Peer, ServerName,
    credential::{Credential, hash},
    error::during,
};

/// How many servers are remembered in memory, here and for tickets.
pub(super) const MAX_SERVERS: usize = 256;
/// The first line of a file whose server has a post-quantum chain and yet chose a classical group.
/// Without it, that server's next handshake would be taken for a downgrade.
const CLASSICAL_GROUP: &str = "Key exchange: classical";
/// Begins a line with the SHA-256 of a client's leaf that the server keeps.
const KEPT: &str = "Kept certificate: ";
/// The most such lines, for the clients that share a folder.
const MAX_KEPT: usize = 8;
/// How many of a folder's entries are looked at for issuers, and how many of the newest are read.
const SEARCHED_ENTRIES: usize = 1024;
const SEARCHED_FILES: usize = 16;

/// What a server's file says. None of it is validated.
#[derive(PartialEq)]
pub(super) struct Stored {
    pub(super) chain: Chain,
    pub(super) is_group_strong: bool,
    pub(super) kept: Vec<[u8; 32]>,
}

/// A trusted server, prepared for the handshake that its key allows.
pub(super) struct KnownServer {
    pub(super) peer: Peer,
    pub(super) shortcut: Shortcut,
    pub(super) strength: Strength,
    /// A handshake that offered its key has failed, so the next one does without.
    is_doubted: AtomicBool,
    kept: Mutex<Option<Kept>>,
}

pub(super) enum Shortcut {
    StoredKey(Box<dyn EncapsulationKey>),
    CachedCertificate([u8; 32]),
    /// A pinned signing key.
    None,
}

impl KnownServer {
    pub(super) fn new(
        peer: Peer,
        strength: Strength,
        kept: Option<usize>,
        settings: &Settings,
    ) -> Result<Self, Error> {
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
        let kept = kept.map(Kept::new).into();
        Ok(Self { peer, shortcut, strength, is_doubted: false.into(), kept })
    }

    pub(super) fn kept(&self) -> Option<Kept> {
        *lock(&self.kept)
    }

    /// Notes what the server has promised in a handshake, and tells whether that is news.
    pub(super) fn set_kept(&self, credential: Option<usize>, was_named: bool) -> bool {
        match &mut *lock(&self.kept) {
            Some(kept) if Some(kept.credential) == credential => {
                kept.succeed(was_named);
                false
            }
            other => std::mem::replace(other, credential.map(Kept::new)).or(*other).is_some(),
        }
    }

    pub(super) fn doubt_kept(&self) {
        lock(&self.kept).iter_mut().for_each(Kept::doubt);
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

    /// A file that is missing or damaged is a miss, and the handshake that follows replaces it.
    pub(super) fn in_folder(&self, name: &ServerName, settings: &Settings) -> Option<Stored> {
        Stored::read(&self.file(name)?, settings)
    }

    /// The chains of the files that were written last, oldest first.
    pub(super) fn latest_chains(&self, settings: &Settings) -> impl Iterator<Item = Chain> {
        let entries = self.folder.iter().flat_map(fs::read_dir).flatten().take(SEARCHED_ENTRIES);
        let mut files: Vec<_> = (entries.flatten())
            .map(|entry| {
                (Reverse(entry.metadata().and_then(|it| it.modified()).ok()), entry.path())
            })
            .filter(|(_, file)| file.extension().is_some_and(|extension| extension == "pem"))
            .collect();
        files.sort_unstable();
        files.truncate(SEARCHED_FILES);
        files.into_iter().rev().filter_map(|(_, file)| Some(Stored::read(&file, settings)?.chain))
    }

    /// Replaces a name's file, if `may_replace` agrees when no other write is under way. The kept
    /// certificates that are not `ours` stay, as long as the server's chain does.
    pub(super) fn write_file(
        &self,
        name: &ServerName,
        mut new: Stored,
        ours: &[Credential],
        settings: &Settings,
        may_replace: impl FnOnce() -> bool,
    ) -> Result<(), Error> {
        let Some(file) = self.file(name) else { return Ok(()) };
        let _writing = lock(&self.writing);
        let old = self.in_folder(name, settings);
        let others = old.iter().filter(|old| old.chain == new.chain).flat_map(|old| &old.kept);
        new.kept.extend(others.filter(|hash| ours.iter().all(|one| one.leaf_hash != **hash)));
        new.kept.truncate(MAX_KEPT);
        // Many first connections at once all bring the same chain, and one write serves them all.
        if old.as_ref() == Some(&new) || !may_replace() {
            return Ok(());
        }
        let mut text =
            if new.is_group_strong { String::new() } else { format!("{CLASSICAL_GROUP}\n") };
        text.extend(new.kept.iter().map(|hash| format!("{KEPT}{}\n", hex(hash))));
        text += &new.chain.to_pem();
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

impl Stored {
    fn read(file: &Path, settings: &Settings) -> Option<Self> {
        let options = LoadOptions::from(&settings.algorithms).max_chain(settings.max_chain);
        let text = options.read_text(file.is_file().then_some(file)?).ok()?;
        let lines = text.lines().take(1 + MAX_KEPT);
        let kept =
            lines.filter_map(|line| from_hex(line.strip_prefix(KEPT)?.trim())?.try_into().ok());
        Some(Self {
            chain: Chain::from_bytes_with(text.as_bytes(), options).ok()?,
            is_group_strong: !text.starts_with(CLASSICAL_GROUP),
            kept: kept.collect(),
        })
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
