use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use kemtls_traits::{Aead, AeadKey, CryptoError, TAG_LEN};

pub(crate) struct Cipher(&'static aead::Algorithm);

pub(crate) static AES_128_GCM: Cipher = Cipher(&aead::AES_128_GCM);
pub(crate) static AES_256_GCM: Cipher = Cipher(&aead::AES_256_GCM);
pub(crate) static CHACHA20_POLY1305: Cipher = Cipher(&aead::CHACHA20_POLY1305);

const WRONG_LENGTH: CryptoError = CryptoError::Failed("the AEAD's output has the wrong length");

impl Aead for Cipher {
    fn key_len(&self) -> usize {
        self.0.key_len()
    }

    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError> {
        let key = UnboundKey::new(self.0, key)
            .map_err(|_| CryptoError::Failed("the AEAD's key has the wrong length"))?;
        Ok(Box::new(Key(LessSafeKey::new(key))))
    }
}

struct Key(LessSafeKey);

impl AeadKey for Key {
    fn seal(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let (body, tag) = buffer.split_last_chunk_mut::<TAG_LEN>().ok_or(WRONG_LENGTH)?;
        self.0
            .seal_in_place_scatter(Nonce::from(nonce), Aad::from(aad), body, &[], tag)
            .map_err(|_| WRONG_LENGTH)
    }

    fn open(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let opened = self.0.open_in_place(Nonce::from(nonce), Aad::from(aad), buffer);
        opened.map(drop).map_err(|_| CryptoError::BadTag)
    }

    fn seal_from(
        &self,
        nonce: &[u8; 12],
        aad: &[u8],
        plaintext: &[u8],
        last: u8,
        out: &mut [u8],
    ) -> Result<(), CryptoError> {
        let (body, end) = out.split_last_chunk_mut::<{ 1 + TAG_LEN }>().ok_or(WRONG_LENGTH)?;
        let (nonce, aad) = (Nonce::from(nonce), Aad::from(aad));
        self.0
            .seal_out_of_place_scatter(nonce, aad, plaintext, body, &[last], end)
            .map_err(|_| WRONG_LENGTH)
    }
}
