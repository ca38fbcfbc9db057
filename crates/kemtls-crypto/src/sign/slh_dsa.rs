//! SLH-DSA (FIPS 205), pure and hedged, with keys stored as RFC 9909 says.

use core::{convert::Infallible, marker::PhantomData};

use kemtls_traits::{
    CryptoError::{self, BadSignature, InvalidPrivateKey, InvalidPublicKey},
    Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier,
};
use slh_dsa::{
    ParameterSet, Signature, VerifyingKey,
    signature::rand_core::{TryCryptoRng, TryRng, utils},
};

use super::SIGNING_FAILED;

pub(crate) struct SlhDsa<P> {
    /// FIPS 205's n. A private key is SK.seed, SK.prf, PK.seed and PK.root, of n bytes each.
    n: usize,
    signature_len: usize,
    set: PhantomData<fn() -> P>,
}

impl<P> SlhDsa<P> {
    pub(crate) const fn new(n: usize, signature_len: usize) -> Self {
        Self { n, signature_len, set: PhantomData }
    }

    pub(crate) const fn public_key_len(&self) -> usize {
        2 * self.n
    }

    pub(crate) const fn signature_len(&self) -> usize {
        self.signature_len
    }
}

impl<P: ParameterSet + 'static> Signer for SlhDsa<P>
where
    slh_dsa::SigningKey<P>: Send + Sync,
{
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let mut seeds = SecretBytes::zeroed(3 * self.n);
        random.fill(&mut seeds)?;
        let key = slh_dsa::SigningKey::<P>::new(&mut Seeds(&seeds));
        let public_key = key.as_ref().to_bytes();
        Ok(SecretBytes::concat(&[&seeds, public_key.get(self.n..).unwrap_or_default()]))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        if private_key.len() != 4 * self.n {
            return Err(InvalidPrivateKey("it has the wrong length"));
        }
        let key = slh_dsa::SigningKey::<P>::new(&mut Seeds(private_key));
        let public_key = key.as_ref().to_bytes().to_vec();
        if !private_key.ends_with(&public_key) {
            return Err(InvalidPrivateKey("its root does not come from its seeds"));
        }
        Ok(Box::new(Key { key, n: self.n, public_key, stored: private_key.into() }))
    }
}

impl<P: ParameterSet> Verifier for SlhDsa<P> {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let key = VerifyingKey::<P>::try_from(public_key).or(Err(InvalidPublicKey))?;
        let signature = Signature::try_from(signature).or(Err(BadSignature))?;
        key.try_verify_with_context(message, &[], &signature).or(Err(BadSignature))
    }
}

struct Key<P: ParameterSet> {
    key: slh_dsa::SigningKey<P>,
    n: usize,
    public_key: Vec<u8>,
    stored: SecretBytes,
}

impl<P: ParameterSet> SigningKey for Key<P>
where
    slh_dsa::SigningKey<P>: Send + Sync,
{
    fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn sign(
        &self,
        _: &SignatureScheme,
        message: &[u8],
        random: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        let mut hedge = SecretBytes::zeroed(self.n);
        random.fill(&mut hedge)?;
        let signature = self.key.try_sign_with_context(message, &[], Some(&hedge));
        Ok(signature.or(Err(SIGNING_FAILED))?.to_bytes().to_vec())
    }
}

/// Hands SK.seed, SK.prf and PK.seed to key generation, whose only documented input is a
/// generator that cannot fail. Loading compares the result, so a change of order would show.
struct Seeds<'a>(&'a [u8]);

impl TryRng for Seeds<'_> {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        if let Some(next) = self.0.split_off(..out.len()) {
            out.copy_from_slice(next);
        }
        Ok(())
    }
}

impl TryCryptoRng for Seeds<'_> {}
