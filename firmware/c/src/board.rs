//! The program's callbacks, as the traits that the client takes.

use core::ffi::{c_int, c_void};

use kemtls_micro::{
    pdk::{self, CipherKind, HardwareFailed, Sha256State},
    rand_core::{TryCryptoRng, TryRng, utils::next_word_via_fill},
};

use crate::status::Status;

pub(crate) type Random = unsafe extern "C" fn(*mut c_void, *mut u8, usize) -> c_int;

/// `kemtls_micro_sha256`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Sha256 {
    start: Option<unsafe extern "C" fn(*mut c_void, &mut Sha256State) -> c_int>,
    update: Option<unsafe extern "C" fn(*mut c_void, &mut Sha256State, *const u8, usize) -> c_int>,
    finish: Option<unsafe extern "C" fn(*mut c_void, &mut Sha256State, &mut [u8; 32]) -> c_int>,
}

/// `kemtls_micro_cipher`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Cipher {
    kind: c_int,
    seal: Option<Crypt<*mut u8>>,
    open: Option<Crypt<*const u8>>,
}

type Crypt<Tag> = unsafe extern "C" fn(
    context: *mut c_void,
    key: *const u8,
    nonce: &[u8; 12],
    aad: *const u8,
    aad_len: usize,
    text: *mut u8,
    len: usize,
    tag: Tag,
) -> c_int;

const AES_128_GCM: c_int = 1;
const CHACHA20_POLY1305: c_int = 2;

pub(crate) struct Board {
    context: *mut c_void,
    random: Random,
    sha256: Sha256,
    cipher: Cipher,
}

// SAFETY: it is used only within the library's lock.
unsafe impl Sync for Board {}

impl Board {
    pub(crate) fn new(
        context: *mut c_void,
        random: Random,
        sha256: Option<&Sha256>,
        cipher: Option<&Cipher>,
    ) -> Result<Self, Status> {
        let is_whole_hash =
            |it: &Sha256| it.start.is_some() && it.update.is_some() && it.finish.is_some();
        let is_whole_cipher = |it: &Cipher| {
            matches!(it.kind, AES_128_GCM | CHACHA20_POLY1305)
                && it.seal.is_some()
                && it.open.is_some()
        };
        if sha256.map(is_whole_hash) != cfg!(feature = "board-sha256").then_some(true)
            || cipher.map(is_whole_cipher) != cfg!(feature = "board-cipher").then_some(true)
        {
            return Err(Status::Hooks);
        }
        let (sha256, cipher) = (sha256.copied(), cipher.copied());
        Ok(Self {
            context,
            random,
            sha256: sha256.unwrap_or_default(),
            cipher: cipher.unwrap_or_default(),
        })
    }
}

fn done(status: Option<c_int>) -> Result<(), HardwareFailed> {
    if status == Some(0) { Ok(()) } else { Err(HardwareFailed) }
}

impl TryRng for &Board {
    type Error = core::fmt::Error;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
        // SAFETY: the arguments are as the header promises to the callback.
        let status = unsafe { (self.random)(self.context, bytes.as_mut_ptr(), bytes.len()) };
        if status == 0 { Ok(()) } else { Err(core::fmt::Error) }
    }
}

impl TryCryptoRng for &Board {}

impl pdk::Sha256 for Board {
    fn start(&self, state: &mut Sha256State) -> Result<(), HardwareFailed> {
        // SAFETY: the arguments are as the header promises to the callback.
        done(self.sha256.start.map(|start| unsafe { start(self.context, state) }))
    }

    fn update(&self, state: &mut Sha256State, data: &[u8]) -> Result<(), HardwareFailed> {
        let (data, len) = (data.as_ptr(), data.len());
        // SAFETY: as above.
        done(self.sha256.update.map(|update| unsafe { update(self.context, state, data, len) }))
    }

    fn finish(&self, state: &mut Sha256State, digest: &mut [u8; 32]) -> Result<(), HardwareFailed> {
        // SAFETY: as above.
        done(self.sha256.finish.map(|finish| unsafe { finish(self.context, state, digest) }))
    }
}

impl Board {
    fn crypt<Tag>(
        &self,
        crypt: Option<Crypt<Tag>>,
        [key, aad]: [&[u8]; 2],
        nonce: &[u8; 12],
        text: &mut [u8],
        tag: Tag,
    ) -> Option<c_int> {
        let (key, len, text) = (key.as_ptr(), text.len(), text.as_mut_ptr());
        // SAFETY: the arguments are as the header promises to the callback.
        Some(unsafe { crypt?(self.context, key, nonce, aad.as_ptr(), aad.len(), text, len, tag) })
    }
}

impl pdk::Cipher for Board {
    fn kind(&self) -> CipherKind {
        match self.cipher.kind {
            AES_128_GCM => CipherKind::Aes128Gcm,
            _ => CipherKind::ChaCha20Poly1305,
        }
    }

    fn seal(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &mut [u8; 16],
    ) -> Result<(), HardwareFailed> {
        done(self.crypt(self.cipher.seal, [key, aad], nonce, text, tag.as_mut_ptr()))
    }

    fn open(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<bool, HardwareFailed> {
        match self.crypt(self.cipher.open, [key, aad], nonce, text, tag.as_ptr()) {
            Some(status) if status == Status::BadRecord as c_int => Ok(false),
            status => done(status).map(|()| true),
        }
    }
}
