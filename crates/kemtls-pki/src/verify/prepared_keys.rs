//! The public keys of recent CAs, kept in the form in which they verify fastest.
//!
//! This changes no verdict: a prepared key accepts just the signatures that its bytes do.

use std::ptr;

use kemtls_traits::{CryptoError, SignatureScheme, VerifyingKey};

use super::recent::Recent;

/// An ML-DSA-65 key takes 38 KiB. The oldest gives way.
const MAX_KEYS: usize = 16;

#[derive(Default)]
pub(super) struct PreparedKeys(Recent<Entry, MAX_KEYS>);

struct Entry {
    scheme: &'static SignatureScheme,
    encoded: Box<[u8]>,
    key: Box<dyn VerifyingKey>,
}

impl PreparedKeys {
    /// A key is kept only once it has verified a signature, so a forged chain displaces none.
    pub(super) fn verify(
        &self,
        scheme: &'static SignatureScheme,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let is_same = |kept: &Entry| ptr::eq(kept.scheme, scheme) && *kept.encoded == *public_key;
        if let Some(entry) = self.0.find(is_same) {
            return entry.key.verify(message, signature);
        }
        let Some(key) = scheme.verifier.prepare(public_key) else {
            return scheme.verifier.verify(public_key, message, signature);
        };
        key.verify(message, signature)?;
        self.0.add(Entry { scheme, encoded: public_key.into(), key }, is_same);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use kemtls_traits::Verifier;

    use super::*;

    /// Takes a signature that equals the key, and counts the keys that it prepares.
    struct Counting(AtomicUsize);

    struct Key(Vec<u8>);

    impl Verifier for Counting {
        fn verify(&self, _: &[u8], _: &[u8], _: &[u8]) -> Result<(), CryptoError> {
            panic!("a key that can be prepared is used so")
        }

        fn prepare(&'static self, key: &[u8]) -> Option<Box<dyn VerifyingKey>> {
            self.0.fetch_add(1, Relaxed);
            Some(Box::new(Key(key.into())))
        }
    }

    impl VerifyingKey for Key {
        fn verify(&self, _: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
            if self.0 == signature { Ok(()) } else { Err(CryptoError::BadSignature) }
        }
    }

    #[test]
    fn a_key_is_kept_for_its_own_scheme_after_a_good_signature_until_it_is_the_oldest() {
        static VERIFIER: Counting = Counting(AtomicUsize::new(0));
        static ONE: SignatureScheme = SignatureScheme::new("one", 1, "1.1", &VERIFIER);
        static OTHER: SignatureScheme = SignatureScheme::new("other", 2, "1.2", &VERIFIER);
        let keys = PreparedKeys::default();
        // Whether it verifies, and whether the key was prepared for that.
        let check = |scheme, key: u8, signature: u8| {
            let is_good = keys.verify(scheme, &[key], b"", &[signature]).is_ok();
            (is_good, VERIFIER.0.swap(0, Relaxed) == 1)
        };
        assert_eq!(check(&ONE, 0, 1), (false, true));
        assert_eq!(check(&ONE, 0, 0), (true, true));
        assert_eq!(check(&ONE, 0, 0), (true, false));
        assert_eq!(check(&ONE, 0, 1), (false, false));
        assert_eq!(check(&OTHER, 0, 0), (true, true));
        for key in 1..MAX_KEYS as u8 {
            assert_eq!(check(&ONE, key, key), (true, true));
        }
        assert_eq!(check(&OTHER, 0, 0), (true, false));
        assert_eq!(check(&ONE, 0, 0), (true, true));
    }
}
