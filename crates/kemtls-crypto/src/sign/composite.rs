//! Composite ML-DSA (draft-ietf-lamps-pq-composite-sigs-19), with an empty context.

use aws_lc_rs::{
    digest,
    signature::{KeyPair, PqdsaKeyPair},
};
use kemtls_traits::{
    CryptoError::{self, BadSignature, InvalidPrivateKey, InvalidPublicKey},
    Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier, VerifyingKey,
};

use super::{
    ecdsa::Ecdsa,
    ed25519::{self, Ed25519},
    ml_dsa::{self, MlDsa},
};

#[derive(Clone, Copy)]
pub(crate) struct Composite {
    ml_dsa: &'static MlDsa,
    classical: Classical,
    label: &'static str,
    prehash: &'static digest::Algorithm,
}

#[derive(Clone, Copy)]
enum Classical {
    Ecdsa(Ecdsa),
    Ed25519,
}

impl Composite {
    pub(crate) const fn ecdsa(ml_dsa: &'static MlDsa, ecdsa: &Ecdsa, label: &'static str) -> Self {
        let classical = Classical::Ecdsa(ecdsa.in_composite());
        Self { ml_dsa, classical, label, prehash: &digest::SHA512 }
    }

    pub(crate) const fn ed25519(ml_dsa: &'static MlDsa, label: &'static str) -> Self {
        Self { ml_dsa, classical: Classical::Ed25519, label, prehash: &digest::SHA512 }
    }

    pub(crate) const fn with_sha256_prehash(self) -> Self {
        Self { prehash: &digest::SHA256, ..self }
    }

    pub(crate) const fn public_key_len(&self) -> usize {
        self.ml_dsa.public_key_len()
            + match &self.classical {
                Classical::Ecdsa(ecdsa) => ecdsa.curve.point_len,
                Classical::Ed25519 => ed25519::PUBLIC_KEY_LEN,
            }
    }

    pub(crate) const fn signature_len(&self) -> usize {
        self.ml_dsa.signature_len()
            + match &self.classical {
                Classical::Ecdsa(ecdsa) => ecdsa.signature_len,
                Classical::Ed25519 => ed25519::SIGNATURE_LEN,
            }
    }

    /// What both halves sign. The label keeps either from being used without the other.
    fn representative(&self, message: &[u8]) -> Vec<u8> {
        const PREFIX: &[u8] = b"CompositeAlgorithmSignatures2025";
        let prehash = digest::digest(self.prehash, message);
        [PREFIX, self.label.as_bytes(), &[0], prehash.as_ref()].concat()
    }

    /// The ML-DSA half of a public key, and the classical one.
    fn split_key<'a>(&self, public_key: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let halves = public_key.split_at_checked(self.ml_dsa.public_key_len());
        halves.filter(|_| public_key.len() == self.public_key_len())
    }

    /// `verify_ml_dsa` takes what both halves sign, and the ML-DSA half of the signature.
    fn verify_halves(
        &self,
        verify_ml_dsa: impl FnOnce(&[u8], &[u8]) -> Result<(), CryptoError>,
        classical_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let (pq_signature, classical_signature) =
            signature.split_at_checked(self.ml_dsa.signature_len()).ok_or(BadSignature)?;
        let signed = self.representative(message);
        let post_quantum = verify_ml_dsa(&signed, pq_signature);
        // Its error comes first, since any bytes are an ML-DSA key but not a point on a curve.
        self.classical.verifier().verify(classical_key, &signed, classical_signature)?;
        post_quantum
    }
}

impl Classical {
    fn signer(&self) -> &dyn Signer {
        match self {
            Self::Ecdsa(ecdsa) => ecdsa,
            Self::Ed25519 => &Ed25519::InComposite,
        }
    }

    fn verifier(&self) -> &dyn Verifier {
        match self {
            Self::Ecdsa(ecdsa) => ecdsa,
            Self::Ed25519 => &Ed25519::InComposite,
        }
    }
}

impl Signer for Composite {
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let mut seed = SecretBytes::zeroed(ml_dsa::SEED_LEN);
        random.fill(&mut seed)?;
        Ok(SecretBytes::concat(&[&seed, &self.classical.signer().generate(random)?]))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let (seed, classical) = private_key
            .split_at_checked(ml_dsa::SEED_LEN)
            .ok_or(InvalidPrivateKey("it is too short to hold both halves"))?;
        let ml_dsa = self.ml_dsa.expand(seed)?;
        let classical = self.classical.signer().load_private(classical)?;
        let public_key = [ml_dsa.public_key().as_ref(), classical.public_key()].concat();
        Ok(Box::new(Key { composite: *self, seed: seed.into(), ml_dsa, classical, public_key }))
    }
}

impl Verifier for Composite {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let (pq_key, classical_key) = self.split_key(public_key).ok_or(InvalidPublicKey)?;
        let verify_ml_dsa = |signed: &[u8], signature: &[u8]| {
            self.ml_dsa.verify_with_context(pq_key, signed, self.label.as_bytes(), signature)
        };
        self.verify_halves(verify_ml_dsa, classical_key, message, signature)
    }

    fn prepare(&'static self, public_key: &[u8]) -> Option<Box<dyn VerifyingKey>> {
        let (pq_key, classical) = self.split_key(public_key)?;
        let ml_dsa = self.ml_dsa.prepare_with_context(pq_key, self.label.as_bytes())?;
        Some(Box::new(PreparedKey { composite: self, ml_dsa, classical: classical.into() }))
    }
}

struct PreparedKey {
    composite: &'static Composite,
    ml_dsa: Box<dyn VerifyingKey>,
    classical: Box<[u8]>,
}

impl VerifyingKey for PreparedKey {
    fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        let verify_ml_dsa = |signed: &[u8], signature: &[u8]| self.ml_dsa.verify(signed, signature);
        self.composite.verify_halves(verify_ml_dsa, &self.classical, message, signature)
    }
}

struct Key {
    composite: Composite,
    seed: SecretBytes,
    ml_dsa: PqdsaKeyPair,
    classical: Box<dyn SigningKey>,
    public_key: Vec<u8>,
}

impl SigningKey for Key {
    fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    fn private_key(&self) -> SecretBytes {
        SecretBytes::concat(&[&self.seed, &self.classical.private_key()])
    }

    fn sign(
        &self,
        scheme: &SignatureScheme,
        message: &[u8],
        random: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        let signed = self.composite.representative(message);
        let context = self.composite.label.as_bytes();
        let mut signature = ml_dsa::sign_with_context(&self.ml_dsa, &signed, context)?;
        signature.extend(self.classical.sign(scheme, &signed, random)?);
        Ok(signature)
    }
}
