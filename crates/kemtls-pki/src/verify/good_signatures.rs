//! A memory of the good signatures on intermediate CAs, which most chains have in common.
//!
//! Only the arithmetic is remembered: that these exact bytes verify under that exact key. Dates,
//! names, constraints and revocation are checked each time, on the path that is found.

use std::{collections::VecDeque, fmt, sync::RwLock};

use kemtls_util::sync;
use rustls_pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm};

/// Each takes about 10 kB under ML-DSA. Whoever holds a CA's key can make any number of CAs below
/// it, so the oldest gives way.
const MAX_ENTRIES: usize = 32;
/// More than an SLH-DSA signature on an ordinary certificate.
const MAX_ENTRY_LEN: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct GoodSignatures(RwLock<VecDeque<Entry>>);

/// The identifiers of the key's and the signature's algorithms, the signature, the key and the
/// message. Comparing them whole is faster than hashing them.
type Entry = [Box<[u8]>; 5];

/// A signature scheme that looks in the memory first.
pub(super) struct Remembering<'a> {
    pub(super) scheme: &'a dyn SignatureVerificationAlgorithm,
    pub(super) memory: &'a GoodSignatures,
    /// The chain without its leaf, whose signature is always verified.
    pub(super) intermediates: &'a [&'a [u8]],
}

impl SignatureVerificationAlgorithm for Remembering<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let (key_id, signature_id) = (self.public_key_alg_id(), self.signature_alg_id());
        let parts: [&[u8]; 5] = [&key_id, &signature_id, signature, public_key, message];
        let verify = || self.scheme.verify_signature(public_key, message, signature);
        if parts.iter().map(|part| part.len()).sum::<usize>() > MAX_ENTRY_LEN
            || !self.intermediates.iter().any(|der| der.as_ptr_range().contains(&message.as_ptr()))
        {
            return verify();
        }
        let is_same = |entry: &Entry| entry.iter().map(|part| &**part).eq(parts);
        if sync::read(&self.memory.0).iter().any(is_same) {
            return Ok(());
        }
        verify()?;
        let mut entries = sync::write(&self.memory.0);
        if !entries.iter().any(is_same) {
            entries.truncate(MAX_ENTRIES - 1);
            entries.push_front(parts.map(Box::from));
        }
        Ok(())
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.scheme.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.scheme.signature_alg_id()
    }
}

impl fmt::Debug for Remembering<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scheme.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    /// Takes a signature that equals the key, and counts its calls.
    #[derive(Debug)]
    struct Counting(&'static [u8], AtomicUsize);

    impl SignatureVerificationAlgorithm for Counting {
        fn verify_signature(
            &self,
            key: &[u8],
            _: &[u8],
            sig: &[u8],
        ) -> Result<(), InvalidSignature> {
            self.1.fetch_add(1, Relaxed);
            if key == sig { Ok(()) } else { Err(InvalidSignature) }
        }

        fn public_key_alg_id(&self) -> AlgorithmIdentifier {
            AlgorithmIdentifier::from_slice(b"key")
        }

        fn signature_alg_id(&self) -> AlgorithmIdentifier {
            AlgorithmIdentifier::from_slice(self.0)
        }
    }

    #[test]
    fn only_an_exact_repeat_of_an_intermediates_good_signature_is_spared() {
        let (memory, certificate) = (GoodSignatures::default(), (0..100).collect::<Vec<u8>>());
        let [one, other] = [&b"one"[..], b"other"].map(|name| Counting(name, 0.into()));
        // Whether it verifies, and whether the scheme was asked.
        let check = |scheme: &Counting, key: &[u8], message: &[u8], signature: &[u8]| {
            let remembering =
                Remembering { scheme, memory: &memory, intermediates: &[&certificate] };
            let is_good = remembering.verify_signature(key, message, signature).is_ok();
            (is_good, scheme.1.swap(0, Relaxed) == 1)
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
        assert_eq!(check(&one, b"a", message, b"a"), (true, true));
        assert_eq!(memory.0.read().unwrap().len(), MAX_ENTRIES);
    }
}
