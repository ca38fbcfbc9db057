//! What a client knows before it connects, and what it remembers afterwards.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::{
    Cipher, KeyKind, Keys, Sha256, Software,
    identity::Identity,
    server_key::ServerKey,
    size::{self, Needs, WORD},
};
use crate::Error;

/// The server's key, perhaps a spare, and perhaps our own. Keys and certificates are borrowed, so
/// they can stay in flash. A configuration takes no heap.
///
/// `H` and `C` are the [hash](Self::hash) and the [cipher](Self::cipher).
pub struct Config<'a, H = Software, C = Software> {
    pub(super) profile: Profile<'a>,
    pub(super) primitives: (H, C),
}

/// All of a configuration but its hash and cipher.
pub(super) struct Profile<'a> {
    first: ServerKey<'a>,
    spare: Option<ServerKey<'a>>,
    pub(super) server_name: Option<&'a str>,
    pub(super) alpn: &'a [&'a [u8]],
    pub(super) identity: Option<Identity<'a>>,
    pub(super) record_size: usize,
    /// What the last verified Finished showed: `SPARE` and `KEPT`.
    learned: AtomicU8,
}

const SPARE: u8 = 1;
const KEPT: u8 = 2;
const REMEMBERED_VERSION: u8 = 1;

impl<'a> Config<'a> {
    /// For the server with this key, a DER SubjectPublicKeyInfo. The key exchange takes the same
    /// algorithm as the key.
    pub fn new(server_key: &'a [u8]) -> Result<Self, Error> {
        ServerKey::new(server_key).map(Self::for_server)
    }

    /// Reads what `kemtls device keys` wrote. More bytes may follow it, such as the rest of a page
    /// of flash.
    pub fn from_keys(bytes: &'a [u8]) -> Result<Self, Error> {
        let keys = Keys::parse(bytes)?;
        let mut config = Self::for_server(ServerKey::prepared(&keys.server)?);
        let profile = &mut config.profile;
        profile.spare = keys.spare.as_ref().map(ServerKey::prepared).transpose()?;
        profile.server_name = keys.server_name.map(host_name).transpose()?;
        profile.identity = keys.identity.as_ref().map(Identity::prepared).transpose()?;
        profile.learned = (if keys.is_kept { KEPT } else { 0 }).into();
        Ok(config)
    }

    fn for_server(first: ServerKey<'a>) -> Self {
        let profile = Profile {
            first,
            spare: None,
            server_name: None,
            alpn: &[],
            identity: None,
            record_size: 512,
            learned: 0.into(),
        };
        Self { profile, primitives: (Software, Software) }
    }
}

impl<'a, H, C> Config<'a, H, C> {
    /// A second key that the server may have, of any algorithm. It is tried when a handshake with
    /// the first fails, and from its first success on it is tried first.
    pub fn spare_key(mut self, server_key: &'a [u8]) -> Result<Self, Error> {
        self.profile.spare = Some(ServerKey::new(server_key)?);
        Ok(self)
    }

    /// Takes the server's key and the spare from other output of `kemtls device keys`, and keeps all
    /// else. This is how a device takes new server keys, which then need not come with its own.
    ///
    /// It refuses keys that need more than the `memory_size` bytes that the device has for a
    /// connection, so call it after the other settings. A device must not adopt keys that this refuses.
    ///
    /// The bytes are not signed. Take them only from a connection after whose handshake
    /// [`Config::uses_spare`] is true, since the other key may have been stolen.
    pub fn server_keys_from(mut self, bytes: &'a [u8], memory_size: usize) -> Result<Self, Error> {
        let remembered = self.remembered();
        let Profile { first, spare, .. } = Config::from_keys(bytes)?.profile;
        (self.profile.first, self.profile.spare) = (first, spare);
        if self.memory_size() > memory_size {
            return Err(Error::KeysTooLarge);
        }
        self.profile.learn(false, self.profile.is_kept());
        self.restore(remembered);
        Ok(self)
    }

    /// The host name to ask for. A server with several names needs it to apply the right policy.
    pub fn server_name(mut self, name: &'a str) -> Result<Self, Error> {
        self.profile.server_name = Some(host_name(name)?);
        Ok(self)
    }

    /// The application protocols to offer (ALPN), preferred first.
    pub fn alpn(mut self, protocols: &'a [&'a [u8]]) -> Result<Self, Error> {
        if protocols.len() > 16 || protocols.iter().any(|name| !(1..=255).contains(&name.len())) {
            return Err(Error::Config("ALPN takes up to 16 protocols, each of 1 to 255 bytes"));
        }
        self.profile.alpn = protocols;
        Ok(self)
    }

    /// Makes us prove who we are. `certificate_message` is our chain as
    /// [`kemtls_proto::certificate_message`] encodes it; it is encrypted a record at a time from
    /// where it lies. `private_key` is the leaf's ML-KEM key, in FIPS 203's expanded form. For
    /// MLKEM768-X25519, the X25519 scalar and its public point follow that.
    pub fn identity(
        mut self,
        certificate_message: &'a [u8],
        private_key: &'a [u8],
    ) -> Result<Self, Error> {
        self.profile.identity = Some(Identity::new(certificate_message, private_key)?);
        Ok(self)
    }

    /// The most data in a record, in each direction (RFC 8449), from 64 to 16,384 bytes. The
    /// client has a buffer of about this size for each. 512 by default.
    pub fn record_size(mut self, bytes: usize) -> Result<Self, Error> {
        if !(64..=16_384).contains(&bytes) {
            return Err(Error::Config("the record size must be from 64 to 16,384 bytes"));
        }
        self.profile.record_size = bytes;
        Ok(self)
    }

    /// Uses the board's SHA-256, and leaves ours out of the program.
    pub fn hash(self, hash: &'a dyn Sha256) -> Config<'a, &'a dyn Sha256, C> {
        Config { profile: self.profile, primitives: (hash, self.primitives.1) }
    }

    /// Uses the board's cipher, and leaves our ChaCha20-Poly1305 out of the program.
    pub fn cipher(self, cipher: &'a dyn Cipher) -> Config<'a, H, &'a dyn Cipher> {
        Config { profile: self.profile, primitives: (self.primitives.0, cipher) }
    }

    /// The bytes of [`Memory`](super::Memory) that a connection needs. That is
    /// [`memory_size`](super::memory_size) for these keys, and more only for long names.
    pub fn memory_size(&self) -> usize {
        self.profile.memory_size(WORD)
    }

    /// The same for a device with pointers of 32 bits, wherever this is asked.
    pub fn memory_size_on_32_bits(&self) -> usize {
        self.profile.memory_size(4)
    }

    /// Whether the last handshake that succeeded used the spare key.
    pub fn uses_spare(&self) -> bool {
        self.profile.prefers_spare()
    }

    /// Which server key worked last, and whether the server keeps our certificate. These bytes are
    /// no secret. Store them when a handshake has changed them, and [restore](Self::restore) them
    /// after a reset.
    pub fn remembered(&self) -> [u8; 8] {
        let [a, b, c, d, e, f] = self.profile.server_key(self.uses_spare()).tag();
        [REMEMBERED_VERSION, self.profile.is_kept().into(), a, b, c, d, e, f]
    }

    /// Takes what [`remembered`](Self::remembered) gave. It only orders the attempts, so erased
    /// flash, and what was stored for other keys, are ignored.
    pub fn restore(&self, remembered: [u8; 8]) {
        let [REMEMBERED_VERSION, kept @ (0 | 1), tag @ ..] = remembered else { return };
        let matches = |is_spare: &bool| self.profile.server_key(*is_spare).tag() == tag;
        if let Some(is_spare) = [false, true].into_iter().find(matches) {
            self.profile.learn(is_spare, kept == 1);
        }
    }
}

impl<'a> Profile<'a> {
    pub(super) fn server_key(&self, is_spare: bool) -> &ServerKey<'a> {
        self.spare.as_ref().filter(|_| is_spare).unwrap_or(&self.first)
    }

    pub(super) fn has_spare(&self) -> bool {
        self.spare.is_some()
    }

    pub(super) fn prefers_spare(&self) -> bool {
        self.learned.load(Relaxed) & SPARE != 0
    }

    pub(super) fn is_kept(&self) -> bool {
        self.identity.is_some() && self.learned.load(Relaxed) & KEPT != 0
    }

    pub(super) fn learn(&self, is_spare: bool, is_kept: bool) {
        self.learned.store((u8::from(is_spare) * SPARE) | (u8::from(is_kept) * KEPT), Relaxed);
    }

    pub(super) fn needs(&self, server: &ServerKey<'_>, has_board: bool) -> Needs {
        let kinds = [server.kind(), self.our_kind(), self.largest_key()];
        Needs::new(kinds, self.record_size, self.names(WORD), has_board)
    }

    fn memory_size(&self, word: usize) -> usize {
        size::total(self.largest_key(), self.record_size, self.names(word), word)
    }

    fn names(&self, word: usize) -> usize {
        let protocols = self.alpn.iter().map(|protocol| size::protocol_cost(protocol.len(), word));
        size::name_cost(self.server_name.map_or(0, str::len)) + protocols.sum::<usize>()
    }

    fn largest_key(&self) -> KeyKind {
        self.first.kind().max(self.server_key(true).kind()).max(self.our_kind())
    }

    /// No key of our own needs as much memory as the smallest.
    fn our_kind(&self) -> KeyKind {
        self.identity.as_ref().map_or(KeyKind::MlKem512, Identity::kind)
    }
}

fn host_name(name: &str) -> Result<&str, Error> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
    if !(1..=253).contains(&name.len()) || !name.bytes().all(allowed) {
        return Err(Error::Config("the server's name is not a host name in ASCII"));
    }
    Ok(name)
}
