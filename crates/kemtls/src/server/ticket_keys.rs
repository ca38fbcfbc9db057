//! The keys that seal tickets.
//!
//! A ticket is `version | key id | salt | AES-256-GCM(content)`, under a key of its own:
//! HMAC-SHA-256 of the three fields before it, keyed by the secret that the id names.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::LoadOptions;
use kemtls_traits::{AeadKey, CryptoError, HmacKey, Random, SecretBytes, TAG_LEN};
use kemtls_util::sync::lock;

use super::ticket_file::{self, SECRET_LEN};
use crate::{ALGORITHMS, Error, credential::since_1970, defaults::SESSION_LIFETIME};

const VERSION: u8 = 1;
const HEADER_LEN: usize = 1 + 4 + 16;
const AES_256_GCM: u16 = 0x1302;
/// Every key seals one ticket.
const NONCE: [u8; 12] = [0; 12];

/// The secrets that protect a server's session tickets. Configurations that hold clones of one
/// value, or load one file, resume each other's sessions.
///
/// Whoever learns a secret can pose as the server to a client that resumes, and as any client to
/// the server. Recorded traffic stays safe, since each resumption has a key exchange of its own.
#[derive(Clone)]
pub struct TicketKeys(Arc<Source>);

enum Source {
    /// A secret for each period of [`SESSION_LIFETIME`], whose number is its id. Once no ticket
    /// under it can be valid, the next use of any forgets it.
    Memory(Mutex<Vec<(Key, SecretBytes)>>),
    /// With the time from which each seals, oldest first.
    File(Vec<(Duration, Key)>),
}

#[derive(Clone)]
struct Key {
    id: u32,
    /// It stays in its box: an `Arc<dyn HmacKey>` would copy it, and free the original unwiped.
    secret: Arc<Box<dyn HmacKey>>,
}

impl TicketKeys {
    /// Secrets that live in memory alone, and replace themselves every 6 hours.
    pub fn new() -> Self {
        Self(Arc::new(Source::Memory(Mutex::default())))
    }

    /// The secrets in a file that [`rotate`](Self::rotate) wrote. Load it again when it changes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`load`](Self::load), with another limit on the file's size.
    pub fn load_with(path: impl AsRef<Path>, options: LoadOptions<'_>) -> Result<Self, Error> {
        let keys = ticket_file::read(path.as_ref(), options)?.into_iter().map(|entry| {
            let secret = Arc::new(ALGORITHMS.sha256.hmac_key(&entry.secret));
            let id = secret.sign(&[b"key id"]).first_chunk().copied();
            let id = id.ok_or(CryptoError::Failed("an HMAC is too short for a ticket key's id"))?;
            Ok((entry.seals_from, Key { id: u32::from_be_bytes(id), secret }))
        });
        Ok(Self(Arc::new(Source::File(keys.collect::<Result<_, Error>>()?))))
    }

    /// Adds a secret to a file, and removes those under which no ticket can still be valid.
    ///
    /// The new one opens tickets as soon as it is loaded, but seals them only after `delay`, by
    /// when every replica should have the file. A file that is missing is made, and its one
    /// secret seals at once. Gives the time from which the new secret seals.
    pub fn rotate(path: impl AsRef<Path>, delay: Duration) -> Result<SystemTime, Error> {
        ticket_file::rotate(path.as_ref(), since_1970(SystemTime::now()), delay)
    }

    /// The secrets of [`new`](Self::new), for a process that takes over from this one and calls
    /// [`import`](Self::import). Keys that were loaded from a file give nothing.
    pub fn export(&self) -> Result<SecretBytes, Error> {
        let Source::Memory(keys) = &*self.0 else { return Ok(SecretBytes::zeroed(0)) };
        // The tickets that this process has yet to seal must open there too.
        let keys = &mut *lock(keys);
        current(keys, since_1970(SystemTime::now()))?;
        let entry = |(key, secret): &(Key, SecretBytes)| {
            SecretBytes::concat(&[&key.id.to_be_bytes(), secret])
        };
        let entries: Vec<_> = keys.iter().map(entry).collect();
        Ok(SecretBytes::concat(&entries.iter().map(|entry| &**entry).collect::<Vec<_>>()))
    }

    /// Replaces the secrets of [`new`](Self::new) by those that [`export`](Self::export) gave.
    /// Keys that were loaded from a file stay as they are.
    pub fn import(&self, exported: &[u8]) {
        if let Source::Memory(keys) = &*self.0 {
            let entries =
                exported.chunks_exact(4 + SECRET_LEN).filter_map(<[u8]>::split_first_chunk);
            let entry =
                |(id, secret): (&[u8; 4], &[u8])| in_memory(u32::from_be_bytes(*id), secret.into());
            *lock(keys) = entries.map(entry).collect();
        }
    }

    /// The ticket opens only with the same `binding`.
    pub(super) fn seal(&self, now: Duration, binding: &[u8], content: &[u8]) -> Option<Vec<u8>> {
        let key = self.sealing_key(now)?;
        let mut salt = [0; 16];
        SystemRandom.fill(&mut salt).ok()?;
        let header = [&[VERSION], &key.id.to_be_bytes()[..], &salt].concat();
        let mut sealed = SecretBytes::concat(&[content, &[0; TAG_LEN]]);
        key.for_ticket(&header)?.seal(&NONCE, binding, &mut sealed).ok()?;
        Some([&header, &*sealed].concat())
    }

    pub(super) fn open(&self, now: Duration, binding: &[u8], ticket: &[u8]) -> Option<SecretBytes> {
        let (header, sealed) = ticket.split_at_checked(HEADER_LEN)?;
        let id = u32::from_be_bytes(*header.strip_prefix(&[VERSION])?.first_chunk()?);
        let mut content = SecretBytes::from(sealed);
        let key = self.opening_key(now, id)?;
        key.for_ticket(header)?.open(&NONCE, binding, &mut content).ok()?;
        content.get(..content.len().checked_sub(TAG_LEN)?).map(Into::into)
    }

    fn sealing_key(&self, now: Duration) -> Option<Key> {
        match &*self.0 {
            Source::Memory(keys) => current(&mut lock(keys), now).ok(),
            // A clock that is behind that of the file's maker must not stop resumption.
            Source::File(keys) => {
                let due = keys.iter().rfind(|(seals_from, _)| *seals_from <= now);
                due.or(keys.first()).map(|(_, key)| key.clone())
            }
        }
    }

    fn opening_key(&self, now: Duration, id: u32) -> Option<Key> {
        match &*self.0 {
            Source::Memory(keys) => {
                let keys = &mut *lock(keys);
                forget_old(keys, now);
                keys.iter().map(|(key, _)| key).find(|key| key.id == id).cloned()
            }
            Source::File(keys) => keys.iter().map(|(_, key)| key).find(|key| key.id == id).cloned(),
        }
    }
}

impl Default for TicketKeys {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TicketKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TicketKeys").finish_non_exhaustive()
    }
}

impl Key {
    fn for_ticket(&self, header: &[u8]) -> Option<Box<dyn AeadKey>> {
        let suite = ALGORITHMS.cipher_suites.iter().find(|suite| suite.code == AES_256_GCM)?;
        suite.aead.key(&self.secret.sign(&[header])).ok()
    }
}

/// The key of this period, which is made at its first use.
fn current(keys: &mut Vec<(Key, SecretBytes)>, now: Duration) -> Result<Key, CryptoError> {
    let id = forget_old(keys, now);
    if let Some((key, _)) = keys.iter().find(|(key, _)| key.id == id) {
        return Ok(key.clone());
    }
    let mut secret = SecretBytes::zeroed(SECRET_LEN);
    SystemRandom.fill(&mut secret)?;
    let (key, secret) = in_memory(id, secret);
    keys.push((key.clone(), secret));
    Ok(key)
}

fn in_memory(id: u32, secret: SecretBytes) -> (Key, SecretBytes) {
    (Key { id, secret: Arc::new(ALGORITHMS.sha256.hmac_key(&secret)) }, secret)
}

/// Gives the number of the current period.
fn forget_old(keys: &mut Vec<(Key, SecretBytes)>, now: Duration) -> u32 {
    let period = (now.as_secs() / SESSION_LIFETIME.as_secs()) as u32;
    keys.retain(|(key, _)| key.id.abs_diff(period) <= 1);
    period
}
