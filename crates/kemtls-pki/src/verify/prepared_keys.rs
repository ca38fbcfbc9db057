//! The public keys of recent CAs, kept in the form in which they verify fastest.
//!
//! This changes no verdict: a prepared key accepts just the signatures that its bytes do.

use std::{
    collections::VecDeque,
    fmt, ptr,
    sync::{Arc, RwLock},
};

use kemtls_traits::{CryptoError, SignatureScheme, VerifyingKey};
use kemtls_util::sync;
use rustls_pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, TrustAnchor,
};

use super::adapter::Adapter;

/// An ML-DSA-65 key takes 38 KiB. The oldest gives way.
const MAX_KEYS: usize = 16;

#[derive(Default)]
pub(super) struct PreparedKeys(RwLock<VecDeque<Arc<Entry>>>);

struct Entry {
    scheme: &'static SignatureScheme,
    encoded: Box<[u8]>,
    key: Box<dyn VerifyingKey>,
}

impl PreparedKeys {
    /// A key is kept only once it has verified a signature, so a forged chain displaces none.
    fn verify(
        &self,
        scheme: &'static SignatureScheme,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let is_same =
            |kept: &&Arc<Entry>| ptr::eq(kept.scheme, scheme) && *kept.encoded == *public_key;
        let found = sync::read(&self.0).iter().find(is_same).cloned();
        if let Some(entry) = found {
            return entry.key.verify(message, signature);
        }
        let Some(key) = scheme.verifier.prepare(public_key) else {
            return scheme.verifier.verify(public_key, message, signature);
        };
        key.verify(message, signature)?;
        let mut entries = sync::write(&self.0);
        if entries.iter().find(is_same).is_none() {
            entries.truncate(MAX_KEYS - 1);
            entries.push_front(Arc::new(Entry { scheme, encoded: public_key.into(), key }));
        }
        Ok(())
    }
}

/// Where one search for a path keeps its keys.
pub(super) struct Keeping<'a> {
    pub(super) anchors: &'a [TrustAnchor<'a>],
    pub(super) root_keys: &'a PreparedKeys,
    /// A peer can tell from the time taken that its issuer's key was kept, so a store has these only
    /// if it was asked to remember issuers.
    pub(super) issuer_keys: Option<&'a PreparedKeys>,
}

/// A signature scheme that uses the prepared keys.
pub(super) struct Preparing<'a> {
    pub(super) adapter: &'static Adapter,
    pub(super) keeping: &'a Keeping<'a>,
}

impl SignatureVerificationAlgorithm for Preparing<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let Keeping { anchors, root_keys, issuer_keys } = *self.keeping;
        let is_root = anchors.iter().any(|root| root.subject_public_key_info.ends_with(public_key));
        match if is_root { Some(root_keys) } else { issuer_keys } {
            Some(keys) => (keys.verify(self.adapter.scheme, public_key, message, signature))
                .or(Err(InvalidSignature)),
            None => self.adapter.verify_signature(public_key, message, signature),
        }
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.adapter.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.adapter.signature_alg_id()
    }
}

impl fmt::Debug for Preparing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.adapter.fmt(f)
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
