//! The client certificates that a server keeps, and the decoy for one that it does not.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    sync::{
        Arc, Mutex, OnceLock, RwLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::SystemTime,
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::{Chain, Purpose, VerifyError};
use kemtls_traits::{CryptoError, KemAlgorithm, KeyAlgorithm};
use kemtls_util::sync;

use super::digest;
use crate::{ALGORITHMS, ConfigError, Error, Peer, TrustStore, credential::hash, defaults};

/// What an entry takes besides its certificates and its key.
const ENTRY_OVERHEAD: usize = 1024;

/// The clients' chains that a server keeps, so that in PDK a client can name its certificate
/// instead of sending it.
///
/// A chain is kept once its client has finished a handshake, and serves only under the roots that
/// validated it. Each use checks its dates and the CRLs again. When the store is full, a chain that
/// has not been used lately gives way; its client then dials a second time, once.
///
/// Clones share what handshakes have added. So give one store to several configurations, or to the
/// one that replaces another, with [`Builder::kept_certificates`](crate::Builder::kept_certificates).
#[derive(Clone)]
pub struct KeptCertificates {
    learned: Arc<RwLock<Learned>>,
    given: Arc<HashMap<Key, Arc<Entry>>>,
    max_bytes: usize,
}

/// The digest of the client roots, and the SHA-256 of the leaf.
type Key = ([u8; 32], [u8; 32]);

#[derive(Default)]
struct Learned {
    entries: HashMap<Key, Arc<Entry>>,
    /// The keys of `entries`, in the order in which they are considered for eviction.
    queue: VecDeque<Key>,
    bytes: usize,
    /// An entry under each set of roots. It is checked when none is found, to take as long.
    stand_ins: HashMap<[u8; 32], Arc<Entry>>,
}

pub(super) struct Entry {
    pub(super) client: Peer,
    not_before: SystemTime,
    bytes: usize,
    /// Its client has finished a handshake since the entry was last passed over for eviction.
    is_used: AtomicBool,
}

impl KeptCertificates {
    /// An empty store, for up to [64 MiB](defaults::MAX_KEPT_BYTES).
    pub fn new() -> Self {
        Self { learned: Arc::default(), given: Arc::default(), max_bytes: defaults::MAX_KEPT_BYTES }
    }

    /// Limits the memory for the chains that handshakes add. One of the default algorithms takes
    /// about 13 kB.
    #[must_use]
    pub fn with_max_bytes(self, bytes: usize) -> Self {
        sync::write(&self.learned).shrink_to(bytes);
        Self { max_bytes: bytes, ..self }
    }

    /// Gives this store chains beforehand, for the configurations with these client roots. They
    /// never give way, and do not count against the limit. It tells for each chain whether it was
    /// taken; CRLs, and a validity that has yet to begin, are left to each use.
    pub fn add(
        &mut self,
        roots: &TrustStore,
        chains: &[Chain],
    ) -> Result<Vec<Result<(), Error>>, Error> {
        let (binding, now) = (digest(roots)?, SystemTime::now());
        let roots = roots.clone().with_crls([])?.remembering_issuers();
        let add = |chain: &Chain| {
            let (certificates, time): (Vec<_>, _) =
                (chain.certificates().collect(), chain.not_before()?);
            let client =
                Peer::validate(&roots, None, &certificates, Purpose::Client, now.max(time));
            let client = client.map_err(Error::Certificate)?;
            match kemtls_proto::Peer::authentication(&client).algorithm {
                KeyAlgorithm::Kem(row) => {
                    let key = kemtls_proto::Peer::public_key(&client);
                    row.kem.encapsulate(
                        key,
                        &mut SystemRandom,
                        &mut vec![0; row.kem.sizes().ciphertext],
                    )?;
                }
                KeyAlgorithm::Signature(_) => return Err(ConfigError::KeptKeySigns.into()),
            }
            let (key, entry) = Entry::new(binding, &client)?;
            sync::write(&self.learned).stand_ins.insert(binding, entry.clone());
            Arc::make_mut(&mut self.given).insert(key, entry);
            Ok(())
        };
        Ok(chains.iter().map(add).collect())
    }

    /// The same store without the chains that were [added](Self::add), as for reading them anew.
    #[must_use]
    pub fn without_added(&self) -> Self {
        Self { given: Arc::default(), ..self.clone() }
    }

    /// Keeps a client that has just finished a handshake under the roots with this digest.
    pub(super) fn keep(&self, roots: [u8; 32], client: &Peer) {
        let Ok((key, entry)) = Entry::new(roots, client) else { return };
        let Some(room) = self.max_bytes.checked_sub(entry.bytes) else { return };
        let mut learned = sync::write(&self.learned);
        learned.stand_ins.insert(roots, entry.clone());
        // The same leaf may have come with other issuers.
        if let Some(earlier) = learned.entries.insert(key, entry.clone()) {
            entry.note_use();
            learned.bytes = learned.bytes + entry.bytes - earlier.bytes;
            return learned.shrink_to(self.max_bytes);
        }
        learned.shrink_to(room);
        learned.queue.push_back(key);
        learned.bytes += entry.bytes;
    }

    /// The entry under this name, if it `is_acceptable`. Anybody can ask, so this changes nothing,
    /// and does the same work whether or not there is one.
    pub(super) fn find(
        &self,
        key: Key,
        is_acceptable: impl FnOnce(&Entry) -> bool,
    ) -> Option<Arc<Entry>> {
        let learned = sync::read(&self.learned);
        let found = learned.entries.get(&key).or(self.given.get(&key));
        let (is_found, checked) =
            (found.is_some(), found.or(learned.stand_ins.get(&key.0)).cloned());
        drop(learned);
        checked.filter(|entry| is_acceptable(entry) & is_found)
    }
}

impl Default for KeptCertificates {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for KeptCertificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeptCertificates")
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}

impl Learned {
    /// Evicts from the front of the queue. An entry that was used gets one more turn.
    fn shrink_to(&mut self, bytes: usize) {
        let mut reprieves = self.queue.len();
        while self.bytes > bytes
            && let Some(key) = self.queue.pop_front()
        {
            if reprieves > 0
                && self.entries.get(&key).is_some_and(|it| it.is_used.swap(false, Relaxed))
            {
                reprieves -= 1;
                self.queue.push_back(key);
            } else if let Some(entry) = self.entries.remove(&key) {
                self.bytes -= entry.bytes;
            }
        }
    }
}

impl Entry {
    fn new(roots: [u8; 32], client: &Peer) -> Result<(Key, Arc<Self>), Error> {
        let chain = client.chain().ok_or(Error::Certificate(VerifyError::NoCertificate))?;
        let held = chain.certificates().chain([kemtls_proto::Peer::public_key(client)]);
        let entry = Self {
            client: client.clone(),
            not_before: chain.not_before()?,
            bytes: ENTRY_OVERHEAD + held.map(<[u8]>::len).sum::<usize>(),
            is_used: false.into(),
        };
        Ok(((roots, hash(ALGORITHMS.sha256, chain.leaf())?), entry.into()))
    }

    /// Whether its chain is in date, and passes the CRLs of these roots.
    pub(super) fn is_trusted(&self, roots: &TrustStore, now: SystemTime) -> bool {
        let is_in_date =
            self.not_before <= now && self.client.not_after().is_some_and(|end| now <= end);
        let is_unrevoked = match (roots.recheck(self.client.path(), now), self.client.chain()) {
            // Some lists can be applied only to the certificates themselves.
            (Err(VerifyError::NotRechecked), Some(chain)) => roots
                .verify(&chain.certificates().collect::<Vec<_>>(), Purpose::Client, now)
                .is_ok(),
            (outcome, _) => outcome.is_ok(),
        };
        is_in_date & is_unrevoked
    }

    pub(super) fn note_use(&self) {
        self.is_used.store(true, Relaxed);
    }
}

/// A public key of this algorithm whose private key was wiped at once. It is made once in a
/// process, since that takes long for some algorithms.
pub(super) fn decoy_key(algorithm: &'static KemAlgorithm) -> Result<&'static [u8], CryptoError> {
    type Slot = &'static OnceLock<Result<Vec<u8>, CryptoError>>;
    static DECOYS: Mutex<Vec<(&'static KemAlgorithm, Slot)>> = Mutex::new(Vec::new());

    let mut decoys = sync::lock(&DECOYS);
    let found = decoys.iter().find(|(row, _)| std::ptr::eq(*row, algorithm)).map(|(_, slot)| *slot);
    let slot = found.unwrap_or_else(|| {
        let slot: Slot = Box::leak(Box::default());
        decoys.push((algorithm, slot));
        slot
    });
    drop(decoys);
    let make = || algorithm.kem.public_key(&algorithm.kem.generate(&mut SystemRandom)?);
    slot.get_or_init(make).as_deref().map_err(Clone::clone)
}
