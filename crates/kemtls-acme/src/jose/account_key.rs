//! A client's side of a JWS.

use std::path::Path;

use aws_lc_rs::{
    hmac,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64ct::{Base64, Encoding};
use kemtls_pki::PrivateKey;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::Jwk;
use crate::{Error, text};

/// An ES256 key, the one kind that every CA takes.
pub(crate) struct AccountKey {
    pair: EcdsaKeyPair,
    pub(crate) public: Jwk,
}

impl AccountKey {
    pub(crate) const ALGORITHM: &str = "ECDSA-P256";

    pub(crate) fn new(key: &PrivateKey, file: &Path) -> Result<Self, Error> {
        let unfit = || {
            let (file, needed) = (file.display(), Self::ALGORITHM);
            Error::Settings(format!(
                "{file}: an account's key must be {needed}, not {}",
                key.algorithm()
            ))
        };
        // Whatever form the file had, this is plain PKCS#8.
        let pem = key.to_pem();
        let lines = str::from_utf8(&pem).map_err(|_| unfit())?.lines();
        let base64 = Zeroizing::new(
            lines.filter(|line| !line.starts_with('-')).collect::<Vec<_>>().concat(),
        );
        let pkcs8 = Zeroizing::new(Base64::decode_vec(&base64).map_err(|_| unfit())?);
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pkcs8)
            .map_err(|_| unfit())?;
        let point =
            pair.public_key().as_ref().get(1..).and_then(|point| point.split_at_checked(32));
        let (x, y) = point.ok_or_else(unfit)?;
        let jwk = json!({"kty": "EC", "crv": "P-256", "x": text::encode(x), "y": text::encode(y)});
        Ok(Self { public: Jwk::parse(&jwk).map_err(|_| unfit())?, pair })
    }

    /// Signs a request. Without an account's URL, the header holds the public key.
    pub(crate) fn sign(
        &self,
        account: Option<&str>,
        nonce: &str,
        url: &str,
        payload: &str,
    ) -> Result<Value, Error> {
        let header = match account {
            Some(account) => json!({"alg": "ES256", "kid": account, "nonce": nonce, "url": url}),
            None => json!({"alg": "ES256", "jwk": self.public.json(), "nonce": nonce, "url": url}),
        };
        flattened(&header, payload, |message| {
            let signature = self.pair.sign(&aws_lc_rs::rand::SystemRandom::new(), message);
            signature.map(text::encode).map_err(|_| Error::Crypto)
        })
    }

    /// Makes an external account binding for this key (RFC 8555, section 7.3.4).
    pub(crate) fn binding(&self, kid: &str, secret: &[u8], url: &str) -> Result<Value, Error> {
        let header = json!({"alg": "HS256", "kid": kid, "url": url});
        flattened(&header, &self.public.json().to_string(), |message| {
            Ok(text::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), message)))
        })
    }
}

fn flattened(
    header: &Value,
    payload: &str,
    sign: impl FnOnce(&[u8]) -> Result<String, Error>,
) -> Result<Value, Error> {
    let (protected, payload) = (text::encode(header.to_string()), text::encode(payload));
    let signature = sign(format!("{protected}.{payload}").as_bytes())?;
    Ok(json!({"protected": protected, "payload": payload, "signature": signature}))
}
