//! TLS_CHACHA20_POLY1305_SHA256. Without hardware, AES-GCM takes more than twice as long.

use alloc::boxed::Box;

use kemtls_traits::{
    Aead, AeadKey, CipherSuite, CryptoError, Digest, Hash, HashState, HmacKey, TAG_LEN,
};

use crate::{
    chacha,
    sha256::{self, Hmac},
    symmetric::Wiped,
};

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
        let mut state = sha256::Sha256::new();
        parts.iter().for_each(|part| state.update(part));
        state.current()
    }

    fn start(&self) -> Box<dyn HashState> {
        Box::new(sha256::Sha256::new())
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        let mut hmac = Box::new(Hmac::default());
        hmac.set_key(key);
        hmac
    }
}

impl HashState for sha256::Sha256 {
    fn update(&mut self, data: &[u8]) {
        self.update(data);
    }

    fn current(&self) -> Digest {
        Digest::new(&Wiped(self.finish()).0)
    }
}

impl HmacKey for Hmac {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        Digest::new(&Wiped(self.sign(parts)).0)
    }
}

pub(super) struct ChaCha;

impl Aead for ChaCha {
    fn key_len(&self) -> usize {
        32
    }

    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError> {
        let key: &[u8; 32] = key.try_into().or(Err(CryptoError::Failed("a key has 32 bytes")))?;
        let mut boxed = Box::new(ChaChaKey(Wiped::EMPTY));
        boxed.0.0 = *key;
        Ok(boxed)
    }
}

struct ChaChaKey(Wiped<32>);

impl AeadKey for ChaChaKey {
    fn seal(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let failed = CryptoError::Failed("the record cannot be sealed");
        let (text, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(failed)?;
        *tag = chacha::seal(&self.0.0, nonce, aad, text);
        Ok(())
    }

    fn open(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let (text, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(CryptoError::BadTag)?;
        chacha::open(&self.0.0, nonce, aad, text, tag).then_some(()).ok_or(CryptoError::BadTag)
    }
}
