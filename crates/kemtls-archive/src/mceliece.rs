//! Classic McEliece alone, which the product has only in hybrids. The library's wrappers copy the
//! public key on the stack, which takes longer than encapsulating, so its C functions are called.

#![allow(unsafe_code, reason = "bindings")]

use std::ffi::c_int;

use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPublicKey},
    Family, Info, Kem, KemAlgorithm, KemSizes, Random, SecretBytes, Status,
};

use crate::{FAILED, WRONG_LENGTH, deliver};

const SECRET_LEN: usize = 32;

macro_rules! row {
    ($name:literal, $level:literal, $module:ident, $prefix:literal) => {{
        use pqcrypto_classicmceliece::$module as library;
        let info = Info::new($name, Family::PostQuantum, $level, Status::Experimental);
        let kem = &McEliece {
            sizes: KemSizes::new(library::public_key_bytes(), library::ciphertext_bytes()),
            private_len: library::secret_key_bytes(),
            functions: || {
                #[cfg(all(target_arch = "x86_64", not(windows)))]
                if runs_avx2() {
                    return functions!($prefix, "_AVX2");
                }
                functions!($prefix, "_CLEAN")
            },
        };
        KemAlgorithm::new(info.with_revision("round 4"), 0, "", kem)
    }};
}

macro_rules! functions {
    ($prefix:literal, $build:literal) => {{
        unsafe extern "C" {
            #[link_name = concat!($prefix, $build, "_crypto_kem_keypair")]
            fn keypair(public_key: *mut u8, private_key: *mut u8) -> c_int;
            #[link_name = concat!($prefix, $build, "_crypto_kem_enc")]
            fn enc(ciphertext: *mut u8, secret: *mut u8, public_key: *const u8) -> c_int;
            #[link_name = concat!($prefix, $build, "_crypto_kem_dec")]
            fn dec(secret: *mut u8, ciphertext: *const u8, private_key: *const u8) -> c_int;
        }
        Functions { keypair, enc, dec }
    }};
}

/// Levels 1, 3 and 5, to compare with. They are in no table, and have no numbers. Key generation
/// needs a stack of 8 MiB.
pub static CLASSIC_MCELIECE: [KemAlgorithm; 3] = [
    row!("McEliece348864", 1, mceliece348864, "PQCLEAN_MCELIECE348864"),
    row!("McEliece460896", 3, mceliece460896, "PQCLEAN_MCELIECE460896"),
    row!("McEliece6688128", 5, mceliece6688128, "PQCLEAN_MCELIECE6688128"),
];

/// A stored key is the library's, followed by the public key.
struct McEliece {
    sizes: KemSizes,
    private_len: usize,
    /// The fastest that this CPU runs.
    functions: fn() -> Functions,
}

struct Functions {
    keypair: unsafe extern "C" fn(*mut u8, *mut u8) -> c_int,
    enc: unsafe extern "C" fn(*mut u8, *mut u8, *const u8) -> c_int,
    dec: unsafe extern "C" fn(*mut u8, *const u8, *const u8) -> c_int,
}

/// That build lets its compiler use all of these.
#[cfg(all(target_arch = "x86_64", not(windows)))]
fn runs_avx2() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2")
        && has!("bmi1")
        && has!("bmi2")
        && has!("popcnt")
        && has!("aes")
        && has!("pclmulqdq")
}

impl McEliece {
    fn parts<'a>(&self, stored: &'a [u8]) -> Result<(&'a [u8], &'a [u8]), CryptoError> {
        let parts = stored.split_at_checked(self.private_len);
        parts.filter(|(_, public)| public.len() == self.sizes.public_key).ok_or(WRONG_LENGTH)
    }
}

impl Kem for McEliece {
    fn sizes(&self) -> KemSizes {
        self.sizes
    }

    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let mut stored = SecretBytes::zeroed(self.private_len + self.sizes.public_key);
        let (private, public) = stored.split_at_mut(self.private_len);
        // SAFETY: the buffers have the library's sizes.
        let status =
            unsafe { ((self.functions)().keypair)(public.as_mut_ptr(), private.as_mut_ptr()) };
        (status == 0).then_some(stored).ok_or(FAILED)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(self.parts(private_key)?.1.into())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        _: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        if public_key.len() != self.sizes.public_key {
            return Err(InvalidPublicKey);
        }
        let (mut sealed, mut secret) =
            (vec![0; self.sizes.ciphertext], SecretBytes::zeroed(SECRET_LEN));
        // SAFETY: the buffers have the library's sizes.
        let status = unsafe {
            ((self.functions)().enc)(sealed.as_mut_ptr(), secret.as_mut_ptr(), public_key.as_ptr())
        };
        deliver(&sealed, ciphertext)?;
        (status == 0).then_some(secret).ok_or(InvalidPublicKey)
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        let (key, _) = self.parts(private_key)?;
        if ciphertext.len() != self.sizes.ciphertext {
            return Err(InvalidCiphertext);
        }
        let mut secret = SecretBytes::zeroed(SECRET_LEN);
        // SAFETY: the buffers have the library's sizes.
        let status = unsafe {
            ((self.functions)().dec)(secret.as_mut_ptr(), ciphertext.as_ptr(), key.as_ptr())
        };
        (status == 0).then_some(secret).ok_or(InvalidCiphertext)
    }
}
