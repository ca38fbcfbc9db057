//! RSA as a KEM: a random secret under OAEP with SHA-256. A public key is the modulus alone.

use aws_lc_rs::{
    encoding::{AsDer, Pkcs8V1Der, PublicKeyX509Der},
    rsa::{
        KeySize, OAEP_SHA256_MGF1SHA256, OaepPrivateDecryptingKey, OaepPublicEncryptingKey,
        PrivateDecryptingKey, PublicEncryptingKey, PublicKeyComponents,
    },
};
use kemtls_traits::{
    CryptoError::{self, InvalidCiphertext, InvalidPrivateKey, InvalidPublicKey},
    DecapsulationKey, Family, Info, Kem, KemAlgorithm, KemSizes, Random, SecretBytes, Status,
};

use crate::{FAILED, deliver};

/// The classical baseline of published comparisons of KEMs. It is in no table, since no handshake
/// uses it.
pub static RSA_3072: KemAlgorithm = KemAlgorithm::new(
    Info::new("RSA-3072", Family::Classical, 0, Status::Standard).with_revision("OAEP, RFC 8017"),
    0,
    "1.2.840.113549.1.1.7",
    &Rsa,
);

const MODULUS_LEN: usize = 384;
const SECRET_LEN: usize = 32;
const EXPONENT: &[u8] = &[1, 0, 1];
/// How a SubjectPublicKeyInfo with that exponent ends.
const EXPONENT_DER: &[u8] = &[2, 3, 1, 0, 1];

struct Rsa;

struct Key {
    key: OaepPrivateDecryptingKey,
    stored: SecretBytes,
    modulus: Vec<u8>,
}

impl Key {
    fn read(stored: &[u8]) -> Option<Self> {
        let key = PrivateDecryptingKey::from_pkcs8(stored).ok()?;
        let info: PublicKeyX509Der<'_> = key.public_key().as_der().ok()?;
        let modulus = info.as_ref().strip_suffix(EXPONENT_DER)?.last_chunk::<MODULUS_LEN>()?.into();
        let key = Some(key).filter(|key| key.key_size_bytes() == MODULUS_LEN)?;
        Some(Self { key: OaepPrivateDecryptingKey::new(key).ok()?, stored: stored.into(), modulus })
    }
}

impl Kem for Rsa {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(MODULUS_LEN, MODULUS_LEN)
    }

    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let key = PrivateDecryptingKey::generate(KeySize::Rsa3072).map_err(|_| FAILED)?;
        let stored: Pkcs8V1Der<'_> = key.as_der().map_err(|_| FAILED)?;
        Ok(stored.as_ref().into())
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(Self.load_private(private_key)?.public_key().into())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let key: Result<PublicEncryptingKey, _> =
            PublicKeyComponents { n: public_key, e: EXPONENT }.try_into();
        let key = key.ok().filter(|_| public_key.len() == MODULUS_LEN);
        let key =
            key.and_then(|key| OaepPublicEncryptingKey::new(key).ok()).ok_or(InvalidPublicKey)?;
        let (mut secret, mut sealed) = (SecretBytes::zeroed(SECRET_LEN), [0; MODULUS_LEN]);
        random.fill(&mut secret)?;
        let sealed = key.encrypt(&OAEP_SHA256_MGF1SHA256, &secret, &mut sealed, None);
        deliver(sealed.map_err(|_| InvalidPublicKey)?, ciphertext)?;
        Ok(secret)
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        Self.load_private(private_key)?.decapsulate(ciphertext)
    }

    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        let key = Key::read(private_key);
        Ok(Box::new(key.ok_or(InvalidPrivateKey("it is not RSA-3072 with the exponent 65537"))?))
    }
}

impl DecapsulationKey for Key {
    fn public_key(&self) -> &[u8] {
        &self.modulus
    }

    fn private_key(&self) -> SecretBytes {
        self.stored.clone()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        let mut room = SecretBytes::zeroed(MODULUS_LEN);
        let secret = self.key.decrypt(&OAEP_SHA256_MGF1SHA256, ciphertext, &mut room, None);
        Ok((&*secret.map_err(|_| InvalidCiphertext)?).into())
    }
}
