//! RSA with moduli of 2048 to 8192 bits. It signs with PSS alone.

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, KeyPair, RsaEncoding, RsaKeyPair, RsaParameters},
};
use kemtls_der::{self as der, Reader};
use kemtls_traits::{
    CryptoError::{self, InvalidPrivateKey, InvalidPublicKey},
    Random, SecretBytes, SignatureScheme, Signer, SigningKey, Verifier,
};

use super::{SIGNING_FAILED, WRONG_SCHEME};

/// The lengths for a generated key, of 3072 bits.
pub(crate) const PUBLIC_KEY_LEN: usize = 398;
pub(crate) const SIGNATURE_LEN: usize = 384;

pub(crate) const PSS_SHA256: u16 = 0x0804;
pub(crate) const PSS_SHA384: u16 = 0x0805;
pub(crate) const PSS_SHA512: u16 = 0x0806;

pub(crate) struct Rsa;

impl Signer for Rsa {
    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let generate = || {
            let pkcs8 = RsaKeyPair::generate(KeySize::Rsa3072).ok()?.as_der().ok()?;
            let mut fields = Reader::new(der::only(der::SEQUENCE, pkcs8.as_ref())?);
            fields.content(der::INTEGER)?;
            fields.content(der::SEQUENCE)?;
            fields.content(der::OCTET_STRING).map(SecretBytes::from)
        };
        generate().ok_or(CryptoError::Failed("the RSA key could not be generated"))
    }

    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        let modulus =
            der::only(der::SEQUENCE, private_key).map(Reader::new).and_then(|mut fields| {
                fields.content(der::INTEGER)?;
                fields.content(der::INTEGER)
            });
        if !has_allowed_size(modulus.ok_or(InvalidPrivateKey("it is not an RSAPrivateKey"))?) {
            return Err(InvalidPrivateKey("an RSA key must have 2048 to 8192 bits"));
        }
        let pair = RsaKeyPair::from_der(private_key)
            .or(Err(InvalidPrivateKey("the numbers of the RSA key do not belong together")))?;
        Ok(Box::new(Key { pair, stored: private_key.into() }))
    }
}

fn has_allowed_size(modulus: &[u8]) -> bool {
    // DER gives a positive number one leading zero byte at most.
    let unused = modulus.first().map_or(0, |top| top.leading_zeros() as usize);
    (2048..=8192).contains(&(8 * modulus.len() - unused))
}

/// One padding with one hash.
pub(crate) struct Padding(pub(crate) &'static RsaParameters);

impl Verifier for Padding {
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError> {
        let modulus = der::only(der::SEQUENCE, public_key)
            .and_then(|fields| Reader::new(fields).content(der::INTEGER));
        if !modulus.is_some_and(has_allowed_size) {
            return Err(InvalidPublicKey);
        }
        super::verify(self.0, public_key, message, signature)
    }
}

struct Key {
    pair: RsaKeyPair,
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
        scheme: &SignatureScheme,
        message: &[u8],
        _: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        let padding: &'static dyn RsaEncoding = match scheme.code {
            PSS_SHA256 => &signature::RSA_PSS_SHA256,
            PSS_SHA384 => &signature::RSA_PSS_SHA384,
            PSS_SHA512 => &signature::RSA_PSS_SHA512,
            _ => return Err(WRONG_SCHEME),
        };
        let mut signature = vec![0; self.pair.public_modulus_len()];
        let signed = self.pair.sign(padding, &SystemRandom::new(), message, &mut signature);
        signed.map(|()| signature).or(Err(SIGNING_FAILED))
    }
}
