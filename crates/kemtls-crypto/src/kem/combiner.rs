//! The ways in which a hybrid's two secrets become one.

use kemtls_traits::{Hash, SecretBytes};
use sha3::{Digest, Sha3_256};
use zeroize::Zeroize;

use crate::symmetric::hash::SHA256;

/// One thing of each half of a hybrid.
#[derive(Clone, Copy)]
pub(super) struct Halves<T> {
    pub(super) pq: T,
    pub(super) classical: T,
}

#[derive(Clone, Copy)]
pub(super) enum Combiner {
    /// For groups, where the transcript binds the shares: the post-quantum half first.
    PqFirst,
    /// The same with the curve first, in shares and in the secret.
    CurveFirst,
    /// X-Wing's and the composite KEM draft's. It leaves out the post-quantum ciphertext and key,
    /// which is justified for ML-KEM alone.
    Lamps { label: &'static [u8] },
    /// Binds both ciphertexts and both keys, so it is sound for any KEM.
    Arc { scheme: u16 },
}

impl Combiner {
    /// What [`Combiner::combine`] needs of the public key. A long-term key computes it once,
    /// since a public key can be a megabyte.
    pub(super) fn binding(self, public_key: Halves<&[u8]>) -> Vec<u8> {
        match self {
            Self::PqFirst | Self::CurveFirst => Vec::new(),
            Self::Lamps { .. } => public_key.classical.to_vec(),
            Self::Arc { .. } => SHA256.hash(&[public_key.pq, public_key.classical]).to_vec(),
        }
    }

    pub(super) fn combine(
        self,
        secret: Halves<SecretBytes>,
        ciphertext: Halves<&[u8]>,
        binding: &[u8],
    ) -> SecretBytes {
        let (pq, classical) = (&*secret.pq, &*secret.classical);
        match self {
            Self::PqFirst => SecretBytes::concat(&[pq, classical]),
            Self::CurveFirst => SecretBytes::concat(&[classical, pq]),
            Self::Lamps { label } => {
                let mut hash = Sha3_256::new();
                for part in [pq, classical, ciphertext.classical, binding, label] {
                    hash.update(part);
                }
                let mut digest = hash.finalize_reset();
                let combined = digest.as_slice().into();
                digest.as_mut_slice().zeroize();
                combined
            }
            Self::Arc { scheme } => {
                let salt = [b"kemtls hybrid ".as_slice(), &scheme.to_be_bytes()].concat();
                let input = [pq, classical, ciphertext.pq, ciphertext.classical, binding];
                (*SHA256.hmac_key(&salt).sign(&input)).into()
            }
        }
    }
}
