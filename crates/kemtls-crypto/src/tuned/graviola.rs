use graviola::{
    hashing::Sha256,
    key_agreement::{
        mlkem768::{DecapKey, EncapKey},
        x25519::{PublicKey, StaticPrivateKey},
    },
    signing::ecdsa::{P256, SigningKey},
};
use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPublicKey, NoRandomness},
    EphemeralKey, SecretBytes,
};

use super::{EcdsaKey, OneUseKem, X25519Function};
use crate::{kem::deliver, wiped::Wiped};

/// graviola panics on a CPU that fails its own check, and its code also uses BMI2 and SSSE3,
/// which that check takes for granted.
fn is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    if !(is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("ssse3")) {
        return false;
    }
    graviola::util::is_cpu_supported()
}

pub(crate) fn ml_kem_768() -> Option<&'static dyn OneUseKem> {
    is_supported().then_some(&MlKem768)
}

pub(super) fn x25519() -> Option<&'static dyn X25519Function> {
    is_supported().then_some(&X25519)
}

/// Loads an ECPrivateKey.
pub(crate) fn p256_signing_key(stored: &[u8]) -> Option<Box<dyn EcdsaKey>> {
    let key = is_supported().then(|| SigningKey::<P256>::from_sec1_der(stored))?;
    Some(Box::new(key.ok()?))
}

struct MlKem768;

impl OneUseKem for MlKem768 {
    fn ephemeral(&self, public_key: &mut [u8]) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let key = Wiped::new(DecapKey::generate().or(Err(NoRandomness))?);
        deliver(&key.get()?.encapsulation_key().as_bytes(), public_key)?;
        Ok(Box::new(Share(key)))
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let public_key = public_key.try_into().or(Err(InvalidPublicKey))?;
        let key = EncapKey::from_bytes(public_key).or(Err(InvalidPublicKey))?;
        let (secret, sealed) = key.encaps().or(Err(NoRandomness))?;
        deliver(sealed.as_ref(), ciphertext)?;
        Ok(secret.as_ref().as_slice().into())
    }
}

/// `decaps` takes the key by value, and so wipes a copy rather than the one on the heap.
struct Share(Wiped<DecapKey>);

impl EphemeralKey for Share {
    fn decapsulate(mut self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let ciphertext: [u8; 1088] = ciphertext.try_into().or(Err(InvalidCiphertext))?;
        Ok(self.0.take()?.decaps(&ciphertext.into()).as_ref().as_slice().into())
    }
}

struct X25519;

impl X25519Function for X25519 {
    fn point(&self, scalar: &[u8; 32]) -> [u8; 32] {
        StaticPrivateKey::from_array(scalar).public_key().as_bytes()
    }

    fn agree(&self, scalar: &[u8; 32], peer: &[u8; 32]) -> Option<SecretBytes> {
        let secret =
            StaticPrivateKey::from_array(scalar).diffie_hellman(&PublicKey::from_array(peer));
        Some(secret.ok()?.0.as_slice().into())
    }
}

impl EcdsaKey for SigningKey<P256> {
    fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        self.sign_asn1::<Sha256>(&[message], &mut [0; 72]).ok().map(<[u8]>::to_vec)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SystemRandom, curve, stored::ec};

    #[test]
    fn a_supported_cpu_does_not_fall_back_for_p256_keys() {
        let stored = ec::write_with_point(&curve::P256.generate(&mut SystemRandom).unwrap());
        assert_eq!(p256_signing_key(&stored).is_some(), is_supported());
    }
}
