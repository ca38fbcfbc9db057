//! The public interface of both schemes. Every length is checked here, so that the code beneath
//! handles only sizes that its parameters fix.

use core::fmt;

use zeroize::Zeroizing;

use crate::{Error, Kernel, bike, hqc};

/// A scheme at one security level.
#[derive(Clone, Copy)]
pub struct Kem {
    name: &'static str,
    scheme: Scheme<&'static hqc::Parameters, &'static bike::Parameters>,
    forced: Option<Kernel>,
}

#[derive(Clone, Copy)]
enum Scheme<H, B> {
    Hqc(H),
    Bike(B),
}

impl Kem {
    /// HQC v5.1 at NIST's level 1.
    pub const HQC_1: Self = Self::hqc("HQC-1", &hqc::LEVEL_1);
    /// HQC v5.1 at NIST's level 3.
    pub const HQC_3: Self = Self::hqc("HQC-3", &hqc::LEVEL_3);
    /// HQC v5.1 at NIST's level 5.
    pub const HQC_5: Self = Self::hqc("HQC-5", &hqc::LEVEL_5);
    /// BIKE at NIST's level 1. At every level, the security of a key that is used more than once
    /// rests on a decoding failure rate that is estimated, not proven.
    pub const BIKE_L1: Self = Self::bike("BIKE-L1", &bike::LEVEL_1);
    /// BIKE at NIST's level 3, with the caveat of [`Kem::BIKE_L1`].
    pub const BIKE_L3: Self = Self::bike("BIKE-L3", &bike::LEVEL_3);
    /// BIKE at NIST's level 5, with the caveat of [`Kem::BIKE_L1`].
    pub const BIKE_L5: Self = Self::bike("BIKE-L5", &bike::LEVEL_5);

    /// Makes this KEM's keys use the given kernel, in place of the fastest.
    #[must_use]
    pub const fn with_kernel(mut self, kernel: Kernel) -> Self {
        self.forced = Some(kernel);
        self
    }

    /// The length of the seed that is a private key.
    pub const fn seed_len(&self) -> usize {
        match self.scheme {
            Scheme::Hqc(_) => hqc::SEED_LEN,
            Scheme::Bike(_) => bike::SEED_LEN,
        }
    }

    /// How many random bytes one encapsulation takes.
    pub const fn randomness_len(&self) -> usize {
        match self.scheme {
            Scheme::Hqc(parameters) => parameters.randomness_len(),
            Scheme::Bike(_) => bike::MESSAGE_LEN,
        }
    }

    /// The length of a public key.
    pub const fn public_key_len(&self) -> usize {
        match self.scheme {
            Scheme::Hqc(parameters) => parameters.public_key_len(),
            Scheme::Bike(parameters) => parameters.public_key_len(),
        }
    }

    /// The length of a ciphertext.
    pub const fn ciphertext_len(&self) -> usize {
        match self.scheme {
            Scheme::Hqc(parameters) => parameters.ciphertext_len(),
            Scheme::Bike(parameters) => parameters.ciphertext_len(),
        }
    }

    /// Expands a seed into a key pair. The seed is what to store.
    ///
    /// For HQC the time taken shows how many candidate positions were dropped, so expand a key
    /// once and keep it.
    pub fn private_key(&self, seed: &[u8]) -> Result<PrivateKey, Error> {
        require(seed.len() == self.seed_len(), Error::SeedLength)?;
        let key = match self.scheme {
            Scheme::Hqc(set) => Scheme::Hqc(hqc::PrivateKey::new(set, self.kernel(), seed)),
            Scheme::Bike(set) => Scheme::Bike(bike::PrivateKey::new(set, self.kernel(), seed)),
        };
        Ok(PrivateKey { kem: *self, key })
    }

    /// Checks a public key and expands it.
    pub fn public_key(&self, bytes: &[u8]) -> Result<PublicKey, Error> {
        require(bytes.len() == self.public_key_len(), Error::InvalidPublicKey)?;
        let kernel = self.kernel();
        let key = match self.scheme {
            Scheme::Hqc(set) => hqc::PublicKey::new(set, kernel, bytes).map(Scheme::Hqc),
            Scheme::Bike(set) => bike::PublicKey::new(set, kernel, bytes).map(Scheme::Bike),
        };
        Ok(PublicKey { kem: *self, key: key? })
    }

    const fn hqc(name: &'static str, parameters: &'static hqc::Parameters) -> Self {
        Self { name, scheme: Scheme::Hqc(parameters), forced: None }
    }

    const fn bike(name: &'static str, parameters: &'static bike::Parameters) -> Self {
        Self { name, scheme: Scheme::Bike(parameters), forced: None }
    }

    fn kernel(&self) -> Kernel {
        self.forced.unwrap_or_else(Kernel::fastest)
    }
}

/// An expanded private key, wiped when dropped.
pub struct PrivateKey {
    kem: Kem,
    key: Scheme<hqc::PrivateKey, bike::PrivateKey>,
}

impl PrivateKey {
    /// The bytes of the matching public key.
    pub fn public_key(&self) -> &[u8] {
        match &self.key {
            Scheme::Hqc(key) => key.public_key(),
            Scheme::Bike(key) => key.public_key(),
        }
    }

    /// Recovers the shared secret. A damaged ciphertext gives an unrelated secret.
    pub fn decapsulate(&self, ciphertext: &[u8]) -> Result<SharedSecret, Error> {
        require(ciphertext.len() == self.kem.ciphertext_len(), Error::CiphertextLength)?;
        Ok(SharedSecret(match &self.key {
            Scheme::Hqc(key) => key.decapsulate(ciphertext)?,
            Scheme::Bike(key) => key.decapsulate(ciphertext)?,
        }))
    }
}

/// An expanded public key.
pub struct PublicKey {
    kem: Kem,
    key: Scheme<hqc::PublicKey, bike::PublicKey>,
}

impl PublicKey {
    /// Fills `ciphertext` and gives the shared secret, which follows from `randomness`: that must
    /// be secret and never used again.
    pub fn encapsulate(
        &self,
        randomness: &[u8],
        ciphertext: &mut [u8],
    ) -> Result<SharedSecret, Error> {
        require(randomness.len() == self.kem.randomness_len(), Error::RandomnessLength)?;
        require(ciphertext.len() == self.kem.ciphertext_len(), Error::CiphertextLength)?;
        Ok(SharedSecret(match &self.key {
            Scheme::Hqc(key) => key.encapsulate(randomness, ciphertext),
            Scheme::Bike(key) => key.encapsulate(randomness, ciphertext)?,
        }))
    }
}

/// A shared secret, wiped when dropped.
pub struct SharedSecret(Zeroizing<[u8; 32]>);

impl SharedSecret {
    /// The secret itself.
    pub fn as_bytes(&self) -> &[u8] {
        &*self.0
    }
}

impl fmt::Debug for Kem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrivateKey").field(&self.kem).finish_non_exhaustive()
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PublicKey").field(&self.kem).finish_non_exhaustive()
    }
}

impl fmt::Debug for SharedSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedSecret(..)")
    }
}

fn require(condition: bool, otherwise: Error) -> Result<(), Error> {
    if condition { Ok(()) } else { Err(otherwise) }
}
