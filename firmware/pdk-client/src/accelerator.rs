//! Stands in for a chip's hash and cipher engines, which the nRF51 lacks, with RustCrypto's code.

use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};
use kemtls_micro::pdk::{Cipher, CipherKind, HardwareFailed, Sha256, Sha256State};
use sha2::Digest;

pub struct Accelerator;

fn place(state: &mut Sha256State) -> *mut sha2::Sha256 {
    const { assert!(size_of::<sha2::Sha256>() <= size_of::<Sha256State>()) };
    const { assert!(align_of::<sha2::Sha256>() <= align_of::<Sha256State>()) };
    state.as_mut_ptr().cast()
}

impl Sha256 for Accelerator {
    fn start(&self, state: &mut Sha256State) -> Result<(), HardwareFailed> {
        // SAFETY: it fits. It holds no pointer, so the client may copy it.
        unsafe { place(state).write(sha2::Sha256::new()) };
        Ok(())
    }

    fn update(&self, state: &mut Sha256State, data: &[u8]) -> Result<(), HardwareFailed> {
        // SAFETY: the client passes only a state that `start` has filled.
        unsafe { &mut *place(state) }.update(data);
        Ok(())
    }

    fn finish(&self, state: &mut Sha256State, digest: &mut [u8; 32]) -> Result<(), HardwareFailed> {
        // SAFETY: as in `update`.
        *digest = unsafe { place(state).read() }.finalize().0;
        Ok(())
    }
}

impl Cipher for Accelerator {
    fn kind(&self) -> CipherKind {
        CipherKind::ChaCha20Poly1305
    }

    fn seal(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &mut [u8; 16],
    ) -> Result<(), HardwareFailed> {
        let key = ChaCha20Poly1305::new_from_slice(key).or(Err(HardwareFailed))?;
        *tag =
            key.encrypt_inout_detached(nonce.into(), aad, text.into()).or(Err(HardwareFailed))?.0;
        Ok(())
    }

    fn open(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<bool, HardwareFailed> {
        let key = ChaCha20Poly1305::new_from_slice(key).or(Err(HardwareFailed))?;
        Ok(key.decrypt_inout_detached(nonce.into(), aad, text.into(), tag.into()).is_ok())
    }
}
