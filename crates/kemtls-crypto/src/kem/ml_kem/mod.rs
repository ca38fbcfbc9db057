//! ML-KEM (FIPS 203): stored forms, input checks, and the choice of back end.

mod backend;
#[cfg(test)]
#[cfg(target_arch = "x86_64")]
mod comparison;
#[cfg(target_arch = "x86_64")]
mod kernel;
mod unpacked;

use kemtls_traits::{
    CryptoError::{self, InvalidPrivateKey, InvalidPublicKey},
    DecapsulationKey, EncapsulationKey, EphemeralKey, Kem, KemSizes, Random, SecretBytes,
};
use sha3::{Digest, Sha3_256};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use self::backend::{Backend, KeyPair};
use super::deliver;
use crate::{
    stored::seeded::{self, Form, WRONG_EXPANDED_LENGTH, WRONG_SEED_LENGTH},
    tuned::{self, OneUseKem},
};

pub(crate) const SEED_LEN: usize = 64;
pub(crate) const EXPANDED_LENS: [usize; 3] = [1632, 2400, 3168];

#[derive(Clone, Copy)]
pub(crate) struct MlKem {
    /// The length of a vector of k polynomials, at 12 bits a coefficient.
    vector_len: usize,
    ciphertext_len: usize,
    /// Whether the AVX-512 kernel, where it can run, takes the place of the two libraries below.
    prefers_kernel: bool,
    library: fn() -> &'static dyn Backend,
    one_use: fn() -> Option<&'static dyn OneUseKem>,
    stored: Stored,
}

#[derive(Clone, Copy)]
enum Stored {
    /// As half of a hybrid: the seed, or the expanded key if there is none.
    Bare,
    /// As a key by itself.
    Rfc9935,
}

pub(crate) static ML_KEM_512: MlKem = MlKem::new(2, 768, unpacked::mlkem512::best);
pub(crate) static ML_KEM_768: MlKem =
    MlKem { one_use: tuned::ml_kem_768, ..MlKem::new(3, 1088, unpacked::mlkem768::best) };
pub(crate) static ML_KEM_1024: MlKem = MlKem::new(4, 1568, unpacked::mlkem1024::best);

impl MlKem {
    const fn new(k: usize, ciphertext_len: usize, library: fn() -> &'static dyn Backend) -> Self {
        let stored = Stored::Bare;
        Self {
            vector_len: 384 * k,
            ciphertext_len,
            prefers_kernel: true,
            library,
            one_use: || None,
            stored,
        }
    }

    fn kernel(&self) -> Option<&'static dyn Backend> {
        #[cfg(target_arch = "x86_64")]
        let kernel = kernel::enabled(self.public_key_len());
        #[cfg(not(target_arch = "x86_64"))]
        let kernel = None;
        kernel.filter(|_| self.prefers_kernel)
    }

    fn backend(&self) -> &'static dyn Backend {
        self.kernel().unwrap_or_else(self.library)
    }

    fn one_use(&self) -> Option<&'static dyn OneUseKem> {
        if self.kernel().is_some() { None } else { (self.one_use)() }
    }

    /// The same KEM, with private keys in the forms of RFC 9935.
    pub(crate) const fn standalone(self) -> Self {
        Self { stored: Stored::Rfc9935, ..self }
    }

    pub(crate) const fn public_key_len(&self) -> usize {
        self.vector_len + 32
    }

    fn write(&self, seed: &[u8]) -> SecretBytes {
        match self.stored {
            Stored::Bare => seed.into(),
            Stored::Rfc9935 => seeded::write_seed(seed),
        }
    }

    fn read(&self, private_key: &[u8]) -> Result<PrivateKey, CryptoError> {
        let form = match self.stored {
            Stored::Bare if EXPANDED_LENS.contains(&private_key.len()) => {
                Form::Expanded(private_key)
            }
            Stored::Bare => Form::Seed(private_key),
            Stored::Rfc9935 => seeded::read(private_key)?,
        };
        let (pair, stored) = match form {
            Form::Seed(seed) => (self.expand(seed)?, self.write(seed)),
            Form::Expanded(expanded) => (self.check_expanded(expanded)?, private_key.into()),
            Form::Both { seed, expanded } => {
                let pair = self.expand(seed)?;
                seeded::check_both(&pair.expanded_key()?, expanded)?;
                (pair, self.write(seed))
            }
        };
        let mut public_key = vec![0; self.public_key_len()];
        pair.write_public_key(&mut public_key)?;
        Ok(PrivateKey { pair, public_key, stored })
    }

    fn expand(&self, seed: &[u8]) -> Result<Box<dyn KeyPair>, CryptoError> {
        self.backend().key_from_seed(seed.try_into().map_err(|_| WRONG_SEED_LENGTH)?)
    }

    /// FIPS 203's hash check (section 7.3) and pairwise test (section 7.1).
    fn check_expanded(&self, expanded: &[u8]) -> Result<Box<dyn KeyPair>, CryptoError> {
        let fields = || {
            let (secret, rest) = expanded.split_at_checked(self.vector_len)?;
            let (public_key, rest) = rest.split_at_checked(self.public_key_len())?;
            let (hash, z) = rest.split_at_checked(32)?;
            (z.len() == 32).then_some((secret, public_key, hash))
        };
        let (secret, public_key, hash) = fields().ok_or(WRONG_EXPANDED_LENGTH)?;
        if Sha3_256::digest(public_key).as_slice() != hash {
            return Err(InvalidPrivateKey("the hash of its public key is wrong"));
        }
        if !is_reduced(secret) || self.check_public_key(public_key).is_err() {
            return Err(InvalidPrivateKey("a coefficient is out of range"));
        }

        let backend = self.backend();
        let pair = backend.key_from_expanded(expanded)?;
        let mut ciphertext = vec![0; self.ciphertext_len];
        // Any message will do: the ciphertext never leaves this function.
        let sent = backend.encapsulate(public_key, &[0; 32], &mut ciphertext)?;
        if !bool::from(pair.decapsulate(&ciphertext)?.ct_eq(&sent)) {
            return Err(InvalidPrivateKey("its secret does not belong to its public key"));
        }
        Ok(pair)
    }

    /// FIPS 203's type and modulus checks (section 7.2).
    fn check_public_key(&self, public_key: &[u8]) -> Result<(), CryptoError> {
        let is_valid =
            public_key.len() == self.public_key_len() && self.backend().is_reduced(public_key);
        is_valid.then_some(()).ok_or(InvalidPublicKey)
    }
}

/// Whether every 12-bit coefficient is below q. It does not branch on them: they may be secret.
fn is_reduced(vector: &[u8]) -> bool {
    const LARGEST: u32 = 3328;
    let borrows = vector.as_chunks().0.iter().fold(0, |borrows, &[low, middle, high]| {
        let two = u32::from_le_bytes([low, middle, high, 0]);
        borrows | LARGEST.wrapping_sub(two & 0xfff) | LARGEST.wrapping_sub(two >> 12)
    });
    borrows >> 31 == 0
}

fn draw<const N: usize>(random: &mut dyn Random) -> Result<Zeroizing<[u8; N]>, CryptoError> {
    let mut bytes = Zeroizing::new([0; N]);
    random.fill(&mut *bytes)?;
    Ok(bytes)
}

impl Kem for MlKem {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(self.public_key_len(), self.ciphertext_len)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(self.write(&*draw::<SEED_LEN>(random)?))
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(self.read(private_key)?.public_key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        if let Some(one_use) = self.one_use() {
            return one_use.encapsulate(public_key, ciphertext);
        }
        self.check_public_key(public_key)?;
        self.backend().encapsulate(public_key, &*draw(random)?, ciphertext)
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.read(private_key)?.pair.decapsulate(ciphertext)
    }

    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        Ok(Box::new(self.read(private_key)?))
    }

    fn load_public(
        &'static self,
        public_key: &[u8],
    ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        self.check_public_key(public_key)?;
        self.backend().unpack_public_key(public_key)
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        if let Some(one_use) = self.one_use() {
            return one_use.ephemeral(public_key);
        }
        let pair = self.backend().share_from_seed(&*draw(random)?)?;
        pair.write_public_key(public_key)?;
        Ok(Box::new(Share(pair)))
    }
}

struct PrivateKey {
    pair: Box<dyn KeyPair>,
    public_key: Vec<u8>,
    stored: SecretBytes,
}

impl DecapsulationKey for PrivateKey {
    fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.pair.decapsulate(ciphertext)
    }
}

struct Share(Box<dyn KeyPair>);

impl EphemeralKey for Share {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.0.decapsulate(ciphertext)
    }
}

#[cfg(test)]
mod tests {
    use super::{unpacked::*, *};
    use crate::SystemRandom;

    /// What this CPU gets, what it gets with the kernels off, what one without graviola's features
    /// gets, and what any CPU can run.
    static BACK_ENDS: [[MlKem; 4]; 3] = [
        back_ends(ML_KEM_512, mlkem512::portable),
        back_ends(ML_KEM_768, mlkem768::portable),
        back_ends(ML_KEM_1024, mlkem1024::portable),
    ];

    const fn back_ends(best: MlKem, portable: fn() -> &'static dyn Backend) -> [MlKem; 4] {
        let tuned = MlKem { prefers_kernel: false, ..best };
        let general = MlKem { one_use: || None, ..tuned };
        [best, tuned, general, MlKem { library: portable, ..general }]
    }

    fn pairs() -> impl Iterator<Item = (&'static MlKem, &'static MlKem)> {
        BACK_ENDS.iter().flat_map(|set| set.iter().flat_map(|a| set.iter().map(move |b| (a, b))))
    }

    #[test]
    fn every_back_end_answers_the_share_of_every_other() {
        for (client, server) in pairs() {
            let mut public_key = vec![0; client.public_key_len()];
            let mut ciphertext = vec![0; client.ciphertext_len];
            let key = client.ephemeral(&mut SystemRandom, &mut public_key).unwrap();
            let sent = server.encapsulate(&public_key, &mut SystemRandom, &mut ciphertext).unwrap();
            assert_eq!(*key.decapsulate(&ciphertext).unwrap(), *sent);
        }
    }

    #[test]
    fn every_back_end_derives_the_same_key_secret_and_rejection() {
        for (a, b) in pairs() {
            let seed = a.generate(&mut SystemRandom).unwrap();
            let keys = [a, b].map(|kem| kem.load_private(&seed).unwrap());
            assert_eq!(keys[0].public_key(), keys[1].public_key());

            let mut ciphertext = vec![0; a.ciphertext_len];
            let public_key = a.load_public(keys[0].public_key()).unwrap();
            let sent = public_key.encapsulate(&mut SystemRandom, &mut ciphertext).unwrap();
            assert_eq!(*keys[1].decapsulate(&ciphertext).unwrap(), *sent);

            ciphertext[0] ^= 1;
            let [first, second] = keys.map(|key| key.decapsulate(&ciphertext).unwrap());
            assert!(*first == *second && *first != *sent);
        }
    }

    #[test]
    fn every_back_end_refuses_an_unreduced_public_key() {
        for kem in BACK_ENDS.as_flattened() {
            let public_key = vec![0xff; kem.public_key_len()];
            let result =
                kem.encapsulate(&public_key, &mut SystemRandom, &mut vec![0; kem.ciphertext_len]);
            assert_eq!(result.err(), Some(InvalidPublicKey));
        }
    }
}
