//! `pqcrypto-classicmceliece`'s C code, behind functions that check every length.
//!
//! The crate's own wrappers keep a megabyte on the stack. Its key generation takes no seed, so the
//! three steps of that are declared here, from its headers; this is why its version is pinned.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_longlong};

use pqcrypto_classicmceliece::ffi;

use super::parameters::{Parameters, SECRET_LEN};

/// One build of one parameter set, which this CPU can run.
#[derive(Clone, Copy)]
pub(super) struct Library {
    parameters: Parameters,
    genpoly_gen: unsafe extern "C" fn(*mut u16, *mut u16) -> c_int,
    pk_gen: unsafe extern "C" fn(*mut u8, *mut u8, *const u32, *mut i16) -> c_int,
    control_bits: unsafe extern "C" fn(*mut u8, *const i16, c_longlong, c_longlong),
    enc: unsafe extern "C" fn(*mut u8, *mut u8, *const u8) -> c_int,
    dec: unsafe extern "C" fn(*mut u8, *const u8, *const u8) -> c_int,
}

macro_rules! library {
    ($parameters:expr, $prefix:literal, $enc:ident, $dec:ident) => {{
        unsafe extern "C" {
            #[link_name = concat!($prefix, "genpoly_gen")]
            fn genpoly_gen(out: *mut u16, f: *mut u16) -> c_int;
            #[link_name = concat!($prefix, "pk_gen")]
            fn pk_gen(pk: *mut u8, irr: *mut u8, perm: *const u32, pi: *mut i16) -> c_int;
            #[link_name = concat!($prefix, "controlbitsfrompermutation")]
            fn control_bits(out: *mut u8, pi: *const i16, w: c_longlong, n: c_longlong);
        }
        let (enc, dec) = (ffi::$enc, ffi::$dec);
        Library { parameters: $parameters, genpoly_gen, pk_gen, control_bits, enc, dec }
    }};
}

impl Library {
    pub(super) fn fastest(parameters: Parameters) -> Self {
        Self::avx2(parameters).unwrap_or_else(|| Self::portable(parameters))
    }

    pub(super) fn portable(parameters: Parameters) -> Self {
        match parameters {
            Parameters::N3488 => library!(
                parameters,
                "PQCLEAN_MCELIECE348864_CLEAN_",
                PQCLEAN_MCELIECE348864_CLEAN_crypto_kem_enc,
                PQCLEAN_MCELIECE348864_CLEAN_crypto_kem_dec
            ),
            Parameters::N4608 => library!(
                parameters,
                "PQCLEAN_MCELIECE460896_CLEAN_",
                PQCLEAN_MCELIECE460896_CLEAN_crypto_kem_enc,
                PQCLEAN_MCELIECE460896_CLEAN_crypto_kem_dec
            ),
            Parameters::N6688 => library!(
                parameters,
                "PQCLEAN_MCELIECE6688128_CLEAN_",
                PQCLEAN_MCELIECE6688128_CLEAN_crypto_kem_enc,
                PQCLEAN_MCELIECE6688128_CLEAN_crypto_kem_dec
            ),
        }
    }

    #[cfg(all(target_arch = "x86_64", not(windows)))]
    fn avx2(parameters: Parameters) -> Option<Self> {
        use std::arch::is_x86_feature_detected as has;

        // The library tests only the first, but lets its compiler use them all.
        let runs = has!("avx2")
            && has!("bmi1")
            && has!("bmi2")
            && has!("popcnt")
            && has!("aes")
            && has!("pclmulqdq");
        runs.then_some(match parameters {
            Parameters::N3488 => library!(
                parameters,
                "PQCLEAN_MCELIECE348864_AVX2_",
                PQCLEAN_MCELIECE348864_AVX2_crypto_kem_enc,
                PQCLEAN_MCELIECE348864_AVX2_crypto_kem_dec
            ),
            Parameters::N4608 => library!(
                parameters,
                "PQCLEAN_MCELIECE460896_AVX2_",
                PQCLEAN_MCELIECE460896_AVX2_crypto_kem_enc,
                PQCLEAN_MCELIECE460896_AVX2_crypto_kem_dec
            ),
            Parameters::N6688 => library!(
                parameters,
                "PQCLEAN_MCELIECE6688128_AVX2_",
                PQCLEAN_MCELIECE6688128_AVX2_crypto_kem_enc,
                PQCLEAN_MCELIECE6688128_AVX2_crypto_kem_dec
            ),
        })
    }

    #[cfg(not(all(target_arch = "x86_64", not(windows))))]
    fn avx2(_: Parameters) -> Option<Self> {
        None
    }

    pub(super) fn parameters(self) -> Parameters {
        self.parameters
    }

    /// The minimal polynomial of `element`. `None` if its degree is not t.
    pub(super) fn irreducible(self, element: &mut [u16], goppa: &mut [u16]) -> Option<()> {
        let (t, q) = (self.parameters.t(), self.parameters.q());
        (element.len() == t && goppa.len() == t).then_some(())?;
        element.iter_mut().for_each(|coefficient| *coefficient &= (q - 1) as u16);
        // SAFETY: it reads t coefficients and writes t, and both slices have that many.
        (unsafe { (self.genpoly_gen)(goppa.as_mut_ptr(), element.as_mut_ptr()) } == 0).then_some(())
    }

    /// The public key and the control bits for the field ordering that sorts `ranks`. `None` if
    /// two ranks are equal, or the matrix has no systematic form. It needs megabytes of stack.
    pub(super) fn matrix(
        self,
        goppa: &mut [u8],
        ranks: &[u32],
        public_key: &mut [u8],
        control_bits: &mut [u8],
    ) -> Option<()> {
        let set = self.parameters;
        let lengths = [goppa.len(), ranks.len(), public_key.len(), control_bits.len()];
        (lengths == [set.goppa_len(), set.q(), set.public_key_len(), set.control_bits_len()])
            .then_some(())?;
        let mut ordering = zeroize::Zeroizing::new(vec![0; set.q()]);
        // SAFETY: it reads 2t bytes and q ranks, and writes a public key and q positions. The
        // slices have those lengths.
        let status = unsafe {
            (self.pk_gen)(
                public_key.as_mut_ptr(),
                goppa.as_mut_ptr(),
                ranks.as_ptr(),
                ordering.as_mut_ptr(),
            )
        };
        (status == 0).then_some(())?;
        let (m, q) = (set.m() as c_longlong, set.q() as c_longlong);
        // SAFETY: `pk_gen` succeeded, so `ordering` is a permutation of 0..q, where q = 2^m. The
        // output has room for its (2m - 1) q / 2 bits.
        unsafe { (self.control_bits)(control_bits.as_mut_ptr(), ordering.as_ptr(), m, q) };
        Some(())
    }

    /// Draws its error vector from the operating system.
    pub(super) fn encapsulate(
        self,
        public_key: &[u8],
        ciphertext: &mut [u8],
        secret: &mut [u8],
    ) -> Option<()> {
        let set = self.parameters;
        let lengths = [public_key.len(), ciphertext.len(), secret.len()];
        (lengths == [set.public_key_len(), set.ciphertext_len(), SECRET_LEN]).then_some(())?;
        // SAFETY: the buffers have the set's lengths, and any bytes are a valid public key.
        let status = unsafe {
            (self.enc)(ciphertext.as_mut_ptr(), secret.as_mut_ptr(), public_key.as_ptr())
        };
        (status == 0).then_some(())
    }

    pub(super) fn decapsulate(
        self,
        private_key: &[u8],
        ciphertext: &[u8],
        secret: &mut [u8],
    ) -> Option<()> {
        let set = self.parameters;
        let lengths = [private_key.len(), ciphertext.len(), secret.len()];
        (lengths == [set.private_key_len(), set.ciphertext_len(), SECRET_LEN]).then_some(())?;
        // SAFETY: the buffers have the set's lengths, and no address depends on their content.
        let status =
            unsafe { (self.dec)(secret.as_mut_ptr(), ciphertext.as_ptr(), private_key.as_ptr()) };
        (status == 0).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lengths_are_the_librarys() {
        let ours = |set: Parameters| {
            [set.public_key_len(), set.private_key_len(), set.ciphertext_len(), SECRET_LEN]
        };
        assert_eq!(
            ours(Parameters::N3488),
            [
                ffi::PQCLEAN_MCELIECE348864_CLEAN_CRYPTO_PUBLICKEYBYTES,
                ffi::PQCLEAN_MCELIECE348864_CLEAN_CRYPTO_SECRETKEYBYTES,
                ffi::PQCLEAN_MCELIECE348864_CLEAN_CRYPTO_CIPHERTEXTBYTES,
                ffi::PQCLEAN_MCELIECE348864_CLEAN_CRYPTO_BYTES
            ]
        );
        assert_eq!(
            ours(Parameters::N4608),
            [
                ffi::PQCLEAN_MCELIECE460896_CLEAN_CRYPTO_PUBLICKEYBYTES,
                ffi::PQCLEAN_MCELIECE460896_CLEAN_CRYPTO_SECRETKEYBYTES,
                ffi::PQCLEAN_MCELIECE460896_CLEAN_CRYPTO_CIPHERTEXTBYTES,
                ffi::PQCLEAN_MCELIECE460896_CLEAN_CRYPTO_BYTES
            ]
        );
        assert_eq!(
            ours(Parameters::N6688),
            [
                ffi::PQCLEAN_MCELIECE6688128_CLEAN_CRYPTO_PUBLICKEYBYTES,
                ffi::PQCLEAN_MCELIECE6688128_CLEAN_CRYPTO_SECRETKEYBYTES,
                ffi::PQCLEAN_MCELIECE6688128_CLEAN_CRYPTO_CIPHERTEXTBYTES,
                ffi::PQCLEAN_MCELIECE6688128_CLEAN_CRYPTO_BYTES
            ]
        );
    }
}
