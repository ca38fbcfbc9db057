//! A memory of the good signatures on intermediate CAs, which most chains have in common.
//!
//! Only the arithmetic is remembered: that these exact bytes verify under that exact key. Dates,
//! names, constraints and revocation are checked each time, on the path that is found.

use kemtls_traits::CryptoError;

use super::recent::Recent;

/// Each takes about 10 kB under ML-DSA. Whoever holds a CA's key can make any number of CAs below
/// it, so the oldest gives way.
const MAX_ENTRIES: usize = 32;
/// More than an SLH-DSA signature on an ordinary certificate.
const MAX_ENTRY_LEN: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct GoodSignatures(Recent<[Box<[u8]>; 5], MAX_ENTRIES>);

impl GoodSignatures {
    /// Calls `verify` unless it has succeeded for the same `parts`. These are the identifiers of the
    /// key's and the signature's algorithms, the signature, the key and the message.
    pub(super) fn recall_or(
        &self,
        parts: [&[u8]; 5],
        verify: impl FnOnce() -> Result<(), CryptoError>,
    ) -> Result<(), CryptoError> {
        if parts.iter().map(|part| part.len()).sum::<usize>() > MAX_ENTRY_LEN {
            return verify();
        }
        // Comparing them whole is faster than hashing them.
        let is_same = |entry: &[Box<[u8]>; 5]| entry.iter().map(|part| &**part).eq(parts);
        if self.0.find(is_same).is_none() {
            verify()?;
            self.0.add(parts.map(Box::from), is_same);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use kemtls_traits::{SignatureScheme, Verifier};
    use rustls_pki_types::SignatureVerificationAlgorithm;

    use super::{
        super::{IssuerMemory, adapter::Adapter, signatures::SignatureChecker},
        *,
    };

    /// Takes a signature that equals the key, and counts its calls.
    struct Counting(AtomicUsize);

    impl Verifier for Counting {
        fn verify(&self, key: &[u8], _: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
            self.0.fetch_add(1, Relaxed);
            if key == signature { Ok(()) } else { Err(CryptoError::BadSignature) }
        }
    }

    #[test]
    fn only_an_exact_repeat_of_an_intermediates_good_signature_is_spared() {
        static VERIFIER: Counting = Counting(AtomicUsize::new(0));
        static SCHEME: SignatureScheme = SignatureScheme::new("test", 1, "1.1", &VERIFIER);
        let (memory, certificate) = (IssuerMemory::default(), (0..100).collect::<Vec<u8>>());
        let [one, other] = ["one", "other"].map(|name| Adapter {
            scheme: &SCHEME,
            key: b"key",
            signature: name.as_bytes(),
        });
        let checker = SignatureChecker {
            anchors: &[],
            root_keys: &Default::default(),
            memory: Some(&memory),
            intermediates: &[&certificate],
            stand_in: None,
        };
        // Whether it verifies, and whether the scheme was asked.
        let check = |adapter: &Adapter, key: &[u8], message: &[u8], signature: &[u8]| {
            let is_good = checker.of(adapter).verify_signature(key, message, signature).is_ok();
            (is_good, VERIFIER.0.swap(0, Relaxed) == 1)
        };
        let (message, leaf) = (&certificate[4..], vec![1; 9]);
        assert_eq!(check(&one, b"a", message, b"a"), (true, true));
        assert_eq!(check(&one, b"a", message, b"a"), (true, false));
        assert_eq!(check(&other, b"a", message, b"a"), (true, true));
        for _ in 0..2 {
            assert_eq!(check(&one, b"b", message, b"a"), (false, true));
            assert_eq!(check(&one, b"a", message, b"b"), (false, true));
            assert_eq!(check(&one, b"a", &leaf, b"a"), (true, true));
        }
        for start in 5..5 + MAX_ENTRIES {
            assert_eq!(check(&one, b"a", &certificate[start..], b"a"), (true, true));
        }
        assert_eq!(check(&one, b"a", &certificate[5..], b"a"), (true, false));
        assert_eq!(check(&one, b"a", message, b"a"), (true, true));
        assert_eq!(check(&one, b"a", &certificate[5..], b"a"), (true, true));
    }
}
