//! ML-DSA (FIPS 204), pure and hedged.

#[cfg(test)]
#[cfg(target_arch = "x86_64")]
mod comparison;
#[cfg(target_arch = "x86_64")]
mod expanded;
#[cfg(test)]
#[cfg(target_arch = "x86_64")]
mod forgery;

use aws_lc_rs::{
    encoding::AsRawBytes,
    signature::{self, KeyPair, PqdsaKeyPair, PqdsaSigningAlgorithm, PqdsaVerifier},
};
#[cfg(target_arch = "x86_64")]
use kemtls_kernels::{Cpu, ml_dsa as kernel};
use kemtls_traits::{
    CryptoError::{self, BadSignature, InvalidPrivateKey, InvalidPublicKey},
    Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier, VerifyingKey,
};

use super::SIGNING_FAILED;
use crate::stored::seeded::{self, Form, WRONG_EXPANDED_LENGTH, WRONG_SEED_LENGTH};

pub(super) const SEED_LEN: usize = 32;

pub(crate) struct MlDsa {
    public_key_len: usize,
    signature_len: usize,
    expanded_len: usize,
    algorithm: &'static PqdsaSigningAlgorithm,
    #[cfg(target_arch = "x86_64")]
    kernel: &'static kernel::Parameters,
}

pub(crate) static ML_DSA_44: MlDsa = MlDsa {
    public_key_len: 1312,
    signature_len: 2420,
    expanded_len: 2560,
    algorithm: &signature::ML_DSA_44_SIGNING,
    #[cfg(target_arch = "x86_64")]
    kernel: &kernel::ML_DSA_44,
};

pub(crate) static ML_DSA_65: MlDsa = MlDsa {
    public_key_len: 1952,
    signature_len: 3309,
    expanded_len: 4032,
    algorithm: &signature::ML_DSA_65_SIGNING,
    #[cfg(target_arch = "x86_64")]
    kernel: &kernel::ML_DSA_65,
};

pub(crate) static ML_DSA_87: MlDsa = MlDsa {
    public_key_len: 2592,
    signature_len: 4627,
    expanded_len: 4896,
    algorithm: &signature::ML_DSA_87_SIGNING,
    #[cfg(target_arch = "x86_64")]
    kernel: &kernel::ML_DSA_87,
};

impl MlDsa {
    pub(crate) const fn public_key_len(&self) -> usize {
        self.public_key_len
    }

    pub(crate) const fn signature_len(&self) -> usize {
        self.signature_len
    }

    pub(super) fn expand(&self, seed: &[u8]) -> Result<PqdsaKeyPair, CryptoError> {
        PqdsaKeyPair::from_seed(self.algorithm, seed).or(Err(WRONG_SEED_LENGTH))
    }

    /// The library derives the public key from the secret vectors, and compares t0 and tr.
    fn check_expanded(&self, expanded: &[u8]) -> Result<PqdsaKeyPair, CryptoError> {
        // It would tell parameter sets and seeds apart by length.
        if expanded.len() != self.expanded_len {
            return Err(WRONG_EXPANDED_LENGTH);
        }
        PqdsaKeyPair::from_raw_private_key(self.algorithm, expanded)
            .or(Err(InvalidPrivateKey("the parts of the expanded key do not belong together")))
    }

    pub(super) fn verify_with_context(
        &self,
        public_key: &[u8],
        message: &[u8],
        context: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        if public_key.len() != self.public_key_len {
            return Err(InvalidPublicKey);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = Cpu::enabled() {
            let verdict = self.kernel.verify(cpu, public_key, message, context, signature);
            return verdict.or(Err(BadSignature));
        }
        self.verify_by_library(public_key, message, context, signature)
    }

    /// As [`Verifier::prepare`], for signatures with this context.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(super) fn prepare_with_context(
        &self,
        public_key: &[u8],
        context: &'static [u8],
    ) -> Option<Box<dyn VerifyingKey>> {
        #[cfg(target_arch = "x86_64")]
        return expanded::expand(self, public_key, context);
        #[cfg(not(target_arch = "x86_64"))]
        None
    }

    fn verify_by_library(
        &self,
        public_key: &[u8],
        message: &[u8],
        context: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let key = super::parse(self.algorithm.verification_algorithm(), public_key)?;
        let verifier = PqdsaVerifier::new(&key).or(Err(InvalidPublicKey))?;
        verifier.verify_with_context(message, context, signature).or(Err(BadSignature))
    }
}

pub(super) fn sign_with_context(
    pair: &PqdsaKeyPair,
    message: &[u8],
    context: &[u8],
) -> Result<Vec<u8>, CryptoError> {
    let mut signature = vec![0; pair.algorithm().signature_len()];
    pair.sign_with_context(message, context, &mut signature).or(Err(SIGNING_FAILED))?;
    Ok(signature)
}

impl Signer for MlDsa {
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let mut seed = SecretBytes::zeroed(SEED_LEN);
        random.fill(&mut seed)?;
        Ok(seeded::write_seed(&seed))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let (pair, stored) = match seeded::read(private_key)? {
            Form::Seed(seed) => (self.expand(seed)?, seeded::write_seed(seed)),
            Form::Expanded(expanded) => (self.check_expanded(expanded)?, private_key.into()),
            Form::Both { seed, expanded } => {
                let pair = self.expand(seed)?;
                let derived = (pair.private_key().as_raw_bytes())
                    .or(Err(CryptoError::Failed("the seed could not be expanded")))?;
                seeded::check_both(derived.as_ref(), expanded)?;
                (pair, seeded::write_seed(seed))
            }
        };
        Ok(Box::new(Key { pair, stored }))
    }
}

impl Verifier for MlDsa {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        self.verify_with_context(public_key, message, &[], signature)
    }

    fn prepare(&'static self, public_key: &[u8]) -> Option<Box<dyn VerifyingKey>> {
        self.prepare_with_context(public_key, &[])
    }
}

struct Key {
    pair: PqdsaKeyPair,
    stored: SecretBytes,
}

impl SigningKey for Key {
    fn public_key(&self) -> &[u8] {
        self.pair.public_key().as_ref()
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn sign(
        &self,
        _: &SignatureScheme,
        message: &[u8],
        _: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        sign_with_context(&self.pair, message, &[])
    }
}
