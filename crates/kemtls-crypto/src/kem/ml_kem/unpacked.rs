//! libcrux's ML-KEM with keys kept unpacked, so that the matrix is sampled once for each key.
//!
//! That API has a separate set of types for each instruction set and does no CPU check of its
//! own. The modules below are private, and `best` is the only way to their code.

use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPublicKey},
    EncapsulationKey, Random, SecretBytes,
};
use zeroize::Zeroize;

use super::{
    SEED_LEN,
    backend::{Backend, KeyPair},
    deliver, draw,
};
use crate::{stored::seeded::WRONG_EXPANDED_LENGTH, wiped::Wiped};

fn keep(secret: &mut [u8]) -> SecretBytes {
    let kept = SecretBytes::from(&*secret);
    secret.zeroize();
    kept
}

macro_rules! backend {
    ($set:ident, $isa:ident, $pair:ident, $public:ident) => {
        mod $isa {
            use libcrux_ml_kem::$set::$isa::unpacked;

            use super::super::*;

            pub(super) struct Implementation;

            impl Backend for Implementation {
                fn key_from_seed(
                    &self,
                    seed: &[u8; SEED_LEN],
                ) -> Result<Box<dyn KeyPair>, CryptoError> {
                    // Filled in place: a move would leave a copy on the stack.
                    let mut pair = Wiped::new(unpacked::init_key_pair());
                    unpacked::generate_key_pair_mut(*seed, pair.get_mut()?);
                    Ok(Box::new(Pair(pair)))
                }

                fn key_from_expanded(
                    &self,
                    expanded: &[u8],
                ) -> Result<Box<dyn KeyPair>, CryptoError> {
                    let packed = Wiped::new(expanded.try_into().or(Err(WRONG_EXPANDED_LENGTH))?);
                    let mut pair = Wiped::new(unpacked::init_key_pair());
                    unpacked::key_pair_from_private_mut(packed.get()?, pair.get_mut()?);
                    Ok(Box::new(Pair(pair)))
                }

                fn unpack_public_key(
                    &self,
                    key: &[u8],
                ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
                    let mut public = Box::new(Public(unpacked::init_public_key()));
                    public.unpack(key)?;
                    Ok(public)
                }

                fn encapsulate(
                    &self,
                    public_key: &[u8],
                    message: &[u8; 32],
                    ciphertext: &mut [u8],
                ) -> Result<SecretBytes, CryptoError> {
                    // libcrux's function for packed keys does the same, and takes long to compile.
                    let mut key = Public(unpacked::init_public_key());
                    key.unpack(public_key)?;
                    key.encapsulate_message(message, ciphertext)
                }
            }

            struct Pair(Wiped<unpacked::$pair>);

            impl KeyPair for Pair {
                fn write_public_key(&self, out: &mut [u8]) -> Result<(), CryptoError> {
                    deliver(unpacked::key_pair_serialized_public_key(self.0.get()?).as_ref(), out)
                }

                fn expanded_key(&self) -> Result<SecretBytes, CryptoError> {
                    let mut packed = Wiped::new(Default::default());
                    unpacked::key_pair_serialized_private_key_mut(self.0.get()?, packed.get_mut()?);
                    Ok(packed.get()?.as_ref().into())
                }

                fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
                    let ciphertext = ciphertext.try_into().or(Err(InvalidCiphertext))?;
                    Ok(keep(&mut unpacked::decapsulate(self.0.get()?, &ciphertext)))
                }
            }

            struct Public(unpacked::$public);

            impl Public {
                fn unpack(&mut self, key: &[u8]) -> Result<(), CryptoError> {
                    let packed = key.try_into().or(Err(InvalidPublicKey))?;
                    unpacked::unpacked_public_key(&packed, &mut self.0);
                    Ok(())
                }

                fn encapsulate_message(
                    &self,
                    message: &[u8; 32],
                    ciphertext: &mut [u8],
                ) -> Result<SecretBytes, CryptoError> {
                    let (sealed, mut secret) = unpacked::encapsulate(&self.0, *message);
                    let secret = keep(&mut secret);
                    deliver(sealed.as_ref(), ciphertext).map(|()| secret)
                }
            }

            impl EncapsulationKey for Public {
                fn encapsulate(
                    &self,
                    random: &mut dyn Random,
                    ciphertext: &mut [u8],
                ) -> Result<SecretBytes, CryptoError> {
                    self.encapsulate_message(&*draw(random)?, ciphertext)
                }
            }
        }
    };
}

macro_rules! parameter_set {
    ($set:ident, $pair:ident, $public:ident) => {
        pub(super) mod $set {
            use super::Backend;

            backend!($set, portable, $pair, $public);
            #[cfg(target_arch = "x86_64")]
            backend!($set, avx2, $pair, $public);
            #[cfg(target_arch = "aarch64")]
            backend!($set, neon, $pair, $public);

            pub(in super::super) fn best() -> &'static dyn Backend {
                #[cfg(target_arch = "x86_64")]
                if std::arch::is_x86_feature_detected!("avx2") {
                    return &avx2::Implementation;
                }
                #[cfg(target_arch = "aarch64")]
                if std::arch::is_aarch64_feature_detected!("neon") {
                    return &neon::Implementation;
                }
                portable()
            }

            pub(in super::super) fn portable() -> &'static dyn Backend {
                &portable::Implementation
            }
        }
    };
}

parameter_set!(mlkem512, MlKem512KeyPairUnpacked, MlKem512PublicKeyUnpacked);
parameter_set!(mlkem768, MlKem768KeyPairUnpacked, MlKem768PublicKeyUnpacked);
parameter_set!(mlkem1024, MlKem1024KeyPairUnpacked, MlKem1024PublicKeyUnpacked);
