//! What a client knows before it connects, and how the engine asks for it.

use core::{
    marker::PhantomData,
    slice,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use kemtls_proto::{
    Authentication, ClientContext, Context, Credential, CredentialKey, EarlyCertificate, Peer,
    Settings, StoredKey,
};
use kemtls_traits::{
    Algorithms, CipherSuite, CryptoError, EncapsulationKey, Hash, KemAlgorithm, KeyAlgorithm,
    KeyRef, Random, SecretBytes,
};
use rand_core::TryCryptoRng;

use super::{
    ml_kem::StaticKey,
    rows::{ROWS, Row},
    suite::{SUITE, Sha256},
};
use crate::Error;

/// All of a ServerHello's record but its key share.
const SERVER_HELLO_OVERHEAD: usize = 80;
/// All of a KEMEncapsulation's body but its ciphertext.
const ENCAPSULATION_OVERHEAD: usize = 3;
/// A record's header, content type and tag.
const RECORD_OVERHEAD: usize = 22;

const UNKNOWN_KEY: Error = Error::Config(if cfg!(feature = "x25519") {
    "the server's key is not the DER SubjectPublicKeyInfo of an ML-KEM or MLKEM768-X25519 key"
} else {
    "the server's key is not the DER SubjectPublicKeyInfo of an ML-KEM key \
     (MLKEM768-X25519 needs the feature x25519)"
});

/// The server's key, and perhaps our own. Keys and certificates are borrowed, so they can stay in
/// flash.
pub struct Config<'a> {
    settings: Settings,
    server_hello_len: usize,
    server: ServerKey<'a>,
    server_name: Option<&'a str>,
    identity: Option<Identity<'a>>,
    /// The server keeps our certificate.
    is_kept: AtomicBool,
    /// The program will connect again if the server has lost it, so a handshake may name it.
    may_name: AtomicBool,
}

impl<'a> Config<'a> {
    /// For the server with this key, a DER SubjectPublicKeyInfo. The key exchange takes the same
    /// algorithm as the key.
    pub fn new(server_key: &'a [u8]) -> Result<Self, Error> {
        static SUITES: [&CipherSuite; 1] = [&SUITE];

        let (row, key) = parse(server_key).ok_or(UNKNOWN_KEY)?;
        let ml_kem = &row.ml_kem.0;
        ml_kem.public_key(key.get(..ml_kem.public_key_len()).unwrap_or_default())?;
        let fingerprint = *Sha256.hash(&[server_key]).first_chunk().ok_or(UNKNOWN_KEY)?;

        let (groups, kems) = (slice::from_ref(&row.group), slice::from_ref(&row.key));
        let mut settings = Settings::new(Algorithms::new(groups, kems, &[], &SUITES, &Sha256));
        settings.middlebox_compatibility = false;
        settings.kept_certificate = true;
        let server_hello_len = row.group.kem.sizes().ciphertext + SERVER_HELLO_OVERHEAD;
        settings.max_message_size = server_hello_len;
        let server = ServerKey { algorithm: row.key, key, fingerprint };
        let (is_kept, may_name) = (false.into(), false.into());
        Self {
            settings,
            server_hello_len,
            server,
            server_name: None,
            identity: None,
            is_kept,
            may_name,
        }
        .record_size(512)
    }

    /// The host name to ask for. A server with several names needs it to apply the right policy.
    pub fn server_name(mut self, name: &'a str) -> Result<Self, Error> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
        if !(1..=253).contains(&name.len()) || !name.bytes().all(allowed) {
            return Err(Error::Config("the server's name is not a host name in ASCII"));
        }
        self.server_name = Some(name);
        Ok(self)
    }

    /// Makes us prove who we are. `certificate_message` is our chain as
    /// [`kemtls_proto::certificate_message`] encodes it; it is encrypted a record at a time from
    /// where it lies. `private_key` is the leaf's ML-KEM key, in FIPS 203's expanded form.
    pub fn identity(
        mut self,
        certificate_message: &'a [u8],
        private_key: &'a [u8],
    ) -> Result<Self, Error> {
        let row = ROWS.iter().find(|row| row.ml_kem.0.private_key_len() == private_key.len());
        let row = row.ok_or(Error::Config("the client's key is not an expanded ML-KEM key"))?;
        let key = row.ml_kem.0.private_key(private_key)?;
        let leaf = leaf(certificate_message)
            .ok_or(Error::Config("the client's chain is not a Certificate message"))?;
        let public_key = key.public_key().as_bytes();
        if !certificate_message.windows(public_key.len()).any(|window| window == public_key) {
            return Err(Error::Config("the client's key does not belong to its certificate"));
        }
        let encapsulation_len = row.ml_kem.0.ciphertext_len() + ENCAPSULATION_OVERHEAD;
        self.settings.max_message_size = self.server_hello_len.max(encapsulation_len);
        let key = StaticKey(key);
        self.identity = Some(Identity { certificate_message, leaf, algorithm: row.key, key });
        Ok(self)
    }

    /// Whether the server keeps our certificate already, as `kemtls serve --client-certs` does, so
    /// that the first handshake names it instead of sending it. After this call, `Client::connect`
    /// can end in [`CertificateNotKept`](super::Error::CertificateNotKept), and you must connect again.
    pub fn set_kept(&self, is_kept: bool) {
        self.is_kept.store(is_kept, Relaxed);
        self.may_name.store(true, Relaxed);
    }

    /// Whether we ever name our certificate. On by default. Without it each handshake sends the whole
    /// chain, and none ends in [`CertificateNotKept`](super::Error::CertificateNotKept).
    #[must_use]
    pub fn keep_certificate(mut self, on: bool) -> Self {
        self.settings.kept_certificate = on;
        self
    }

    /// Whether the server has said that it keeps our certificate. Store this to
    /// [carry it](Self::set_kept) across a reset.
    pub fn is_kept(&self) -> bool {
        self.settings.kept_certificate && self.identity.is_some() && self.is_kept.load(Relaxed)
    }

    pub(super) fn names_certificate(&self) -> bool {
        self.is_kept() && self.may_name.load(Relaxed)
    }

    /// The most data in a record, in each direction (RFC 8449), from 64 to 16,384 bytes. The
    /// client has a buffer of about this size for each. 512 by default.
    pub fn record_size(mut self, bytes: usize) -> Result<Self, Error> {
        if !(64..=16_384).contains(&bytes) {
            return Err(Error::Config("the record size must be from 64 to 16,384 bytes"));
        }
        self.settings.max_fragment = bytes;
        self.settings.max_incoming_fragment = Some(bytes);
        Ok(self)
    }

    pub(super) fn fragment(&self) -> usize {
        self.settings.max_fragment
    }

    pub(super) fn outgoing_len(&self) -> usize {
        self.fragment() + RECORD_OVERHEAD
    }

    /// No limit applies to the ServerHello's record, which is not protected.
    pub(super) fn incoming_len(&self) -> usize {
        self.outgoing_len().max(self.server_hello_len)
    }
}

/// The row and the key of a SubjectPublicKeyInfo. DER leaves one encoding for each.
fn parse(spki: &[u8]) -> Option<(&'static Row, &[u8])> {
    let &[0x30, 0x82, high, low, 0x30, algorithm_len, 6, oid_len, ref rest @ ..] = spki else {
        return None;
    };
    let (oid, &[3, 0x82, key_high, key_low, 0, ref key @ ..]) =
        rest.split_at_checked(oid_len.into())?
    else {
        return None;
    };
    let row = ROWS.iter().find(|row| row.oid == oid)?;
    let is_framed = length([0, high, low]) == spki.len() - 4
        && usize::from(algorithm_len) == 2 + oid.len()
        && length([0, key_high, key_low]) == 1 + key.len();
    (is_framed && key.len() == row.key.kem.sizes().public_key).then_some((row, key))
}

/// The DER of the first certificate of a Certificate message.
fn leaf(message: &[u8]) -> Option<&[u8]> {
    let &[11, high, middle, low, ref body @ ..] = message else { return None };
    // An empty context and the list's length come first.
    let &[0, _, _, _, leaf_high, leaf_middle, leaf_low, ref rest @ ..] = body else { return None };
    let is_framed = body.len() == length([high, middle, low]);
    rest.get(..length([leaf_high, leaf_middle, leaf_low])).filter(|_| is_framed)
}

fn length([high, middle, low]: [u8; 3]) -> usize {
    u32::from_be_bytes([0, high, middle, low]) as usize
}

struct ServerKey<'a> {
    algorithm: &'static KemAlgorithm,
    key: &'a [u8],
    fingerprint: [u8; 32],
}

impl EncapsulationKey for ServerKey<'_> {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.algorithm.kem.encapsulate(self.key, random, ciphertext)
    }
}

pub(super) struct Identity<'a> {
    certificate_message: &'a [u8],
    leaf: &'a [u8],
    algorithm: &'static KemAlgorithm,
    key: StaticKey<'a>,
}

impl Credential for Identity<'_> {
    fn certificate_message(&self) -> &[u8] {
        self.certificate_message
    }

    fn key(&self) -> CredentialKey<'_> {
        KeyRef::Kem(self.algorithm, &self.key).into()
    }

    /// We do not read the chain, so we cannot vouch for its signatures.
    fn is_post_quantum(&self) -> bool {
        false
    }
}

/// The server, which is known by its pinned key alone.
#[derive(Clone)]
pub(super) struct Pinned(&'static KemAlgorithm);

impl Peer for Pinned {
    fn authentication(&self) -> Authentication {
        Authentication::new(KeyAlgorithm::Kem(self.0), true)
    }

    /// The engine asks this only of a peer that came from a chain.
    fn public_key(&self) -> &[u8] {
        &[]
    }
}

/// The program's random source, as the engine takes it.
pub(super) struct Generator<R>(pub(super) R);

impl<R: TryCryptoRng> Random for Generator<R> {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        self.0.try_fill_bytes(bytes).or(Err(CryptoError::NoRandomness))
    }
}

/// The engine's context.
pub(super) struct Device<'a, R>(pub(super) &'a Config<'a>, pub(super) PhantomData<R>);

impl<'a, R: TryCryptoRng> Context for Device<'a, R> {
    type Peer = Pinned;
    type Credential = Identity<'a>;
    type Random = Generator<R>;
    type Error = kemtls_proto::Error;

    fn settings(&self) -> &Settings {
        &self.0.settings
    }

    fn credentials(&self) -> &[Identity<'a>] {
        self.0.identity.as_slice()
    }
}

impl<R: TryCryptoRng> ClientContext for Device<'_, R> {
    const PDK_ONLY: bool = true;
    const RETRIES: bool = false;

    fn server_name(&self) -> Option<&str> {
        self.0.server_name
    }

    fn verify_server(&self, _: &[&[u8]]) -> Result<Pinned, kemtls_proto::Error> {
        // A server sends a chain only if it has declined the one key that we trust.
        Err(kemtls_proto::Error::StoredKeyDeclined)
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Pinned>> {
        let server = &self.0.server;
        Some(StoredKey::new(Pinned(server.algorithm), server, server.fingerprint))
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        // Never `None`, so that the compiler drops the engine's own choice.
        Some(match &self.0.identity {
            Some(identity) if self.0.names_certificate() => {
                let hash = Sha256.hash(&[identity.leaf]);
                EarlyCertificate::Kept(0, hash.first_chunk().copied().unwrap_or_default())
            }
            _ => EarlyCertificate::Whole(0),
        })
    }

    fn note_kept(&self, _: usize) {
        self.0.is_kept.store(true, Relaxed);
    }
}
