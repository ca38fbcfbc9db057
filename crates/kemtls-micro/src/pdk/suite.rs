//! TLS_CHACHA20_POLY1305_SHA256. Without hardware, AES-GCM takes more than twice as long.

use alloc::boxed::Box;

use chacha20poly1305::{AeadInOut, ChaCha20Poly1305};
use hmac::{Hmac, KeyInit, Mac};
use kemtls_traits::{
    Aead, AeadKey, CipherSuite, CryptoError, Digest, Hash, HashState, HmacKey, TAG_LEN,
};
use sha2::Digest as _;

use crate::symmetric::Wiped;

pub(super) static SUITE: CipherSuite =
    CipherSuite::new("TLS_CHACHA20_POLY1305_SHA256", 0x1303, &Sha256, &ChaCha, 1 << 62);

pub(super) struct Sha256;

impl Hash for Sha256 {
    fn name(&self) -> &'static str {
        "SHA-256"
    }

    fn output_len(&self) -> usize {
        32
    }

    fn hash(&self, parts: &[&[u8]]) -> Digest {
        let mut state = Running::default();
        parts.iter().for_each(|part| state.update(part));
        state.current()
    }

    fn start(&self) -> Box<dyn HashState> {
        Box::new(Running::default())
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        // The key is padded to a block here, as HMAC would do, since only the constructor for a
        // whole block cannot fail.
        let hashed = (key.len() > 64).then(|| self.hash(&[key]));
        let mut block = Wiped::<64>::EMPTY;
        block.0.iter_mut().zip(hashed.as_deref().unwrap_or(key)).for_each(|(to, from)| *to = *from);
        Box::new(Keyed(Hmac::new((&block.0).into())))
    }
}

#[derive(Default)]
struct Running(sha2::Sha256);

impl HashState for Running {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn current(&self) -> Digest {
        Digest::new(&self.0.clone().finalize())
    }
}

struct Keyed(Hmac<sha2::Sha256>);

impl HmacKey for Keyed {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        let mut mac = self.0.clone();
        parts.iter().for_each(|part| mac.update(part));
        Digest::new(mac.finalize().as_bytes())
    }
}

struct ChaCha;

impl Aead for ChaCha {
    fn key_len(&self) -> usize {
        32
    }

    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError> {
        let key = ChaCha20Poly1305::new_from_slice(key);
        Ok(Box::new(ChaChaKey(key.map_err(|_| CryptoError::Failed("a key has 32 bytes"))?)))
    }
}

struct ChaChaKey(ChaCha20Poly1305);

impl AeadKey for ChaChaKey {
    fn seal(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let failed = CryptoError::Failed("the record cannot be sealed");
        let (text, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(failed)?;
        *tag = self.0.encrypt_inout_detached(nonce.into(), aad, text.into()).or(Err(failed))?.0;
        Ok(())
    }

    fn open(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let (text, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(CryptoError::BadTag)?;
        let opened = self.0.decrypt_inout_detached(nonce.into(), aad, text.into(), (&*tag).into());
        opened.or(Err(CryptoError::BadTag))
    }
}
