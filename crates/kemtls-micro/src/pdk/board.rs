//! A board's own SHA-256 and cipher, and how the engine is given them or ours.

use alloc::boxed::Box;
use core::{
    ptr::NonNull,
    slice,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use kemtls_traits::{
    Aead, AeadKey, CipherSuite, CryptoError, Digest, Hash, HashState, HmacKey, TAG_LEN,
};
use zeroize::Zeroizing;

use super::{memory::Callbacks, suite};
use crate::symmetric::Wiped;

/// A board's hash or cipher has failed. The connection ends in [`Hardware`](super::Error::Hardware).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareFailed;

/// Room for the state of a running hash.
pub type Sha256State = [u64; 32];

/// A board's SHA-256. Several hashes run at once, so all of a hash's state must be in its
/// [`Sha256State`], which is copied to fork the hash and wiped to end it.
pub trait Sha256: Sync {
    /// Begins a hash in `state`, which is all zeros.
    fn start(&self, state: &mut Sha256State) -> Result<(), HardwareFailed>;

    /// Appends `data`, which is not empty, and may lie in flash at any alignment.
    fn update(&self, state: &mut Sha256State, data: &[u8]) -> Result<(), HardwareFailed>;

    /// Writes the digest. `state` is not used again.
    fn finish(&self, state: &mut Sha256State, digest: &mut [u8; 32]) -> Result<(), HardwareFailed>;
}

/// The ciphers that a board can bring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CipherKind {
    /// For TLS_AES_128_GCM_SHA256. A key has 16 bytes.
    Aes128Gcm,
    /// For TLS_CHACHA20_POLY1305_SHA256. A key has 32 bytes.
    ChaCha20Poly1305,
}

/// A board's cipher. Each call brings its key, and `text` is in RAM at any alignment.
pub trait Cipher: Sync {
    /// Which cipher it is. The client offers that suite alone.
    fn kind(&self) -> CipherKind;

    /// Encrypts `text` in place, and writes its tag.
    fn seal(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &mut [u8; 16],
    ) -> Result<(), HardwareFailed>;

    /// Decrypts `text` in place, and tells whether its tag is right. It must compare that in
    /// constant time.
    fn open(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<bool, HardwareFailed>;
}

/// This crate's own SHA-256 or ChaCha20-Poly1305, which a [`Config`](super::Config) starts with.
#[derive(Clone, Copy, Debug)]
pub struct Software;

/// The hash and the cipher of a configuration: [`Software`], a `&dyn Sha256` or a `&dyn Cipher`.
/// They are types, so that the code of ours is not linked where the board's is used.
pub trait Primitives<'a>: sealed::Choose<'a> {}

impl<'a, T: sealed::Choose<'a>> Primitives<'a> for T {}

mod sealed {
    pub trait Choose<'a> {
        fn choose(&self) -> super::Choice<'a>;
    }

    /// It is in this module so that no program can name it.
    #[derive(Clone, Copy)]
    pub struct Choice<'a> {
        pub(in super::super) hash: Option<&'a dyn super::Sha256>,
        pub(in super::super) cipher: Option<&'a dyn super::Cipher>,
        pub(in super::super) build: fn(Self, super::Callbacks) -> super::Suite<'a>,
    }
}
pub(super) use sealed::Choice;

impl<'a> sealed::Choose<'a> for (Software, Software) {
    fn choose(&self) -> Choice<'a> {
        static SUITE: &CipherSuite = &suite::SUITE;
        let build = |_, _| Suite { row: &SUITE, board: None };
        Choice { hash: None, cipher: None, build }
    }
}

impl<'a> sealed::Choose<'a> for (&'a dyn Sha256, Software) {
    fn choose(&self) -> Choice<'a> {
        let build = |choice, calls| Board::suite(choice, calls, |it| (it, suite::SUITE.aead));
        Choice { hash: Some(self.0), cipher: None, build }
    }
}

impl<'a> sealed::Choose<'a> for (Software, &'a dyn Cipher) {
    fn choose(&self) -> Choice<'a> {
        let build = |choice, calls| Board::suite(choice, calls, |it| (&suite::Sha256, it));
        Choice { hash: None, cipher: Some(self.1), build }
    }
}

impl<'a> sealed::Choose<'a> for (&'a dyn Sha256, &'a dyn Cipher) {
    fn choose(&self) -> Choice<'a> {
        let build = |choice, calls| Board::suite(choice, calls, |it| (it, it));
        Choice { hash: Some(self.0), cipher: Some(self.1), build }
    }
}

impl<'a> Choice<'a> {
    pub(super) fn of(primitives: &impl Primitives<'a>) -> Self {
        primitives.choose()
    }

    pub(super) fn suite(self, callbacks: Callbacks) -> Suite<'a> {
        (self.build)(self, callbacks)
    }
}

/// A connection's cipher suite. **It must be dropped after the engine**, and nothing that the engine
/// makes of it may leave the connection: the engine takes only a `'static` row, and a board's lasts
/// only as long as this.
pub(super) struct Suite<'a> {
    row: &'static &'static CipherSuite,
    /// A leaked box, since moving a `Box` would invalidate the references into it.
    board: Option<NonNull<Rows<'a>>>,
}

#[allow(unsafe_code)]
// SAFETY: `board` stands for a `Box<Rows>`, whose content is `Send` and `Sync`.
unsafe impl Send for Suite<'_> {}
#[allow(unsafe_code)]
// SAFETY: as above.
unsafe impl Sync for Suite<'_> {}

#[allow(unsafe_code)]
impl Suite<'_> {
    pub(super) fn rows(&self) -> &'static [&'static CipherSuite] {
        slice::from_ref(self.row)
    }

    pub(super) fn hash(&self) -> &'static dyn Hash {
        self.row.hash
    }

    /// The engine's hashes cannot report a failure, so this must be asked after each of its steps,
    /// and all that the step made be discarded.
    pub(super) fn has_failed(&self) -> bool {
        // SAFETY: the box lives as long as `self`.
        self.board.is_some_and(|rows| unsafe { rows.as_ref() }.failed.load(Relaxed))
    }
}

#[allow(unsafe_code)]
impl Drop for Suite<'_> {
    fn drop(&mut self) {
        // SAFETY: `Board::suite` leaked it, and the engine that referred to it is gone.
        drop(self.board.map(|rows| unsafe { Box::from_raw(rows.as_ptr()) }));
    }
}

/// What the engine refers to, for a connection that uses the board.
struct Rows<'a> {
    choice: Choice<'a>,
    callbacks: Callbacks,
    kind: CipherKind,
    failed: AtomicBool,
    board: Option<Board>,
    suite: Option<CipherSuite>,
    row: Option<&'static CipherSuite>,
}

/// The board's hash and cipher, as the engine takes them.
#[derive(Clone, Copy)]
struct Board(NonNull<Rows<'static>>);

#[allow(unsafe_code)]
// SAFETY: it stands for a `&Rows`, whose content is `Sync`.
unsafe impl Send for Board {}
#[allow(unsafe_code)]
// SAFETY: as above.
unsafe impl Sync for Board {}

type Pick = fn(&'static Board) -> (&'static dyn Hash, &'static dyn Aead);

impl Board {
    #[allow(unsafe_code)]
    fn suite(choice: Choice<'_>, callbacks: Callbacks, pick: Pick) -> Suite<'_> {
        let mut kind = CipherKind::ChaCha20Poly1305;
        callbacks.run(&mut || kind = choice.cipher.map_or(kind, Cipher::kind));
        let (name, code, record_limit) = match kind {
            // RFC 8446, section 5.5.
            CipherKind::Aes128Gcm => ("TLS_AES_128_GCM_SHA256", 0x1301, 1 << 24),
            CipherKind::ChaCha20Poly1305 => ("TLS_CHACHA20_POLY1305_SHA256", 0x1303, 1 << 62),
        };
        let failed = false.into();
        let rows = Rows { choice, callbacks, kind, failed, board: None, suite: None, row: None };
        let rows = NonNull::from(Box::leak(Box::new(rows)));
        // SAFETY: each field is written once, before it is referred to. The references go only to
        // the engine, which is dropped before the `Suite` and within the lifetime of `choice`.
        let row = unsafe {
            let rows = rows.cast::<Rows<'static>>();
            let at = rows.as_ptr();
            let (hash, aead) = pick((*at).board.insert(Self(rows)));
            (*at).row.insert((*at).suite.insert(CipherSuite::new(
                name,
                code,
                hash,
                aead,
                record_limit,
            )))
        };
        Suite { row, board: Some(rows) }
    }

    #[allow(unsafe_code)]
    fn rows(&self) -> &Rows<'static> {
        // SAFETY: only the engine holds a `Board`, and it is dropped before the `Suite`.
        unsafe { self.0.as_ref() }
    }

    /// Calls the board, unless it has failed before. Tells whether all is well.
    fn call(&self, call: &mut dyn FnMut(Choice<'_>) -> Option<()>) -> bool {
        let Rows { choice, callbacks, failed, .. } = self.rows();
        if !failed.load(Relaxed) {
            callbacks.run(&mut || failed.store(call(*choice).is_none(), Relaxed));
        }
        !failed.load(Relaxed)
    }

    fn running(self) -> Running {
        let mut running = Running { board: self, state: Zeroizing::new([0; 32]) };
        self.call(&mut |board| board.hash?.start(&mut running.state).ok());
        running
    }

    /// The hash of `first` and then of `parts`. Not inlined, so that one state is on the stack at a time.
    #[inline(never)]
    fn digest(self, first: &[u8], parts: &[&[u8]]) -> Digest {
        let mut running = self.running();
        running.update(first);
        parts.iter().for_each(|part| running.update(part));
        running.finish()
    }
}

impl Hash for Board {
    fn name(&self) -> &'static str {
        "SHA-256"
    }

    fn output_len(&self) -> usize {
        32
    }

    fn hash(&self, parts: &[&[u8]]) -> Digest {
        self.digest(&[], parts)
    }

    fn start(&self) -> Box<dyn HashState> {
        Box::new(self.running())
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        let hashed = (key.len() > 64).then(|| self.hash(&[key]));
        Box::new(Key::<64>::new(*self, hashed.as_deref().unwrap_or(key)))
    }
}

#[derive(Clone)]
struct Running {
    board: Board,
    state: Zeroizing<Sha256State>,
}

impl Running {
    fn finish(&mut self) -> Digest {
        let mut digest = Wiped::<32>::EMPTY;
        self.board.call(&mut |board| board.hash?.finish(&mut self.state, &mut digest.0).ok());
        Digest::new(&digest.0)
    }
}

impl HashState for Running {
    fn update(&mut self, data: &[u8]) {
        if !data.is_empty() {
            self.board.call(&mut |board| board.hash?.update(&mut self.state, data).ok());
        }
    }

    fn current(&self) -> Digest {
        self.clone().finish()
    }
}

/// A key of HMAC or of the cipher, padded with zeros.
struct Key<const N: usize> {
    board: Board,
    bytes: Wiped<N>,
}

impl<const N: usize> Key<N> {
    fn new(board: Board, key: &[u8]) -> Self {
        let mut padded = Self { board, bytes: Wiped::EMPTY };
        padded.bytes.0.iter_mut().zip(key).for_each(|(to, from)| *to = *from);
        padded
    }
}

/// RFC 2104. The padded key is hashed for each use, since two of a board's states take more memory.
impl HmacKey for Key<64> {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        let mut block = Wiped(self.bytes.0);
        block.0.iter_mut().for_each(|byte| *byte ^= 0x36);
        let inner = self.board.digest(&block.0, parts);
        block.0.iter_mut().for_each(|byte| *byte ^= 0x36 ^ 0x5C);
        self.board.digest(&block.0, &[&inner])
    }
}

impl Aead for Board {
    fn key_len(&self) -> usize {
        match self.rows().kind {
            CipherKind::Aes128Gcm => 16,
            CipherKind::ChaCha20Poly1305 => 32,
        }
    }

    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError> {
        Ok(Box::new(Key::<32>::new(*self, key)))
    }
}

impl AeadKey for Key<32> {
    fn seal(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let failed = CryptoError::Failed("the record cannot be sealed");
        let (text, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(failed)?;
        let key = self.bytes.0.get(..self.board.key_len()).ok_or(failed)?;
        let is_done = self.board.call(&mut |it| it.cipher?.seal(key, nonce, aad, text, tag).ok());
        if is_done { Ok(()) } else { Err(failed) }
    }

    fn open(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let (text, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(CryptoError::BadTag)?;
        let key = self.bytes.0.get(..self.board.key_len()).ok_or(CryptoError::BadTag)?;
        let mut is_genuine = false;
        self.board.call(&mut |board| {
            is_genuine = board.cipher?.open(key, nonce, aad, text, tag).ok()?;
            Some(())
        });
        if is_genuine { Ok(()) } else { Err(CryptoError::BadTag) }
    }
}
