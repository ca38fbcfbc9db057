//! Public keys as JSON (RFC 7517), and their thumbprints (RFC 7638).

use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use kemtls_der::{integer, magnitude, sequence};
use serde_json::{Value, json};

use crate::text;

/// A curve's name, the JWS algorithm that goes with it, and the bytes in a coordinate.
static CURVES: [(&str, &str, usize, &signature::EcdsaVerificationAlgorithm); 3] = [
    ("P-256", "ES256", 32, &signature::ECDSA_P256_SHA256_FIXED),
    ("P-384", "ES384", 48, &signature::ECDSA_P384_SHA384_FIXED),
    ("P-521", "ES512", 66, &signature::ECDSA_P521_SHA512_FIXED),
];

pub(crate) struct Jwk {
    /// The required members alone, in the order of their names.
    canonical: Value,
    algorithm: &'static str,
    /// The key as a SubjectPublicKeyInfo holds it.
    raw: Vec<u8>,
    parsed: ParsedPublicKey,
}

impl Jwk {
    pub(crate) const ALGORITHMS: [&str; 5] = ["ES256", "ES384", "ES512", "EdDSA", "RS256"];

    pub(crate) fn parse(jwk: &Value) -> Result<Self, &'static str> {
        let member = |name: &str| jwk.get(name).and_then(Value::as_str);
        let bytes = |name| {
            member(name).and_then(text::decode).ok_or("a member is missing, or is not base64url")
        };
        if jwk.get("d").is_some() {
            return Err("it holds a private key");
        }
        match (member("kty"), member("crv")) {
            (Some("EC"), curve) => {
                let row = CURVES.iter().find(|row| Some(row.0) == curve);
                let &(curve, algorithm, len, verifier) =
                    row.ok_or("its curve is none of P-256, P-384 and P-521")?;
                let (x, y) = (bytes("x")?, bytes("y")?);
                if (x.len(), y.len()) != (len, len) {
                    return Err("a coordinate has the wrong length");
                }
                let canonical = json!({"crv": curve, "kty": "EC", "x": text::encode(&x), "y": text::encode(&y)});
                Self::new(canonical, algorithm, verifier, [vec![4], x, y].concat())
            }
            (Some("OKP"), Some("Ed25519")) => {
                let x =
                    <[u8; 32]>::try_from(bytes("x")?).map_err(|_| "`x` has the wrong length")?;
                let canonical = json!({"crv": "Ed25519", "kty": "OKP", "x": text::encode(x)});
                Self::new(canonical, "EdDSA", &signature::ED25519, x.into())
            }
            (Some("RSA"), _) => Self::rsa(&bytes("n")?, &bytes("e")?)
                .ok_or("an RSA key must be well formed, and have 2048 to 8192 bits"),
            _ => Err("it is none of EC, Ed25519 and RSA"),
        }
    }

    pub(crate) fn json(&self) -> &Value {
        &self.canonical
    }

    pub(crate) fn algorithm(&self) -> &str {
        self.algorithm
    }

    pub(crate) fn thumbprint(&self) -> String {
        text::hash(self.canonical.to_string())
    }

    /// The key as a certificate would hold it.
    pub(crate) fn raw(&self) -> &[u8] {
        &self.raw
    }

    /// The key decides the algorithm; the header must merely agree.
    pub(super) fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        algorithm == self.algorithm && self.parsed.verify_sig(message, signature).is_ok()
    }

    fn rsa(n: &[u8], e: &[u8]) -> Option<Self> {
        // Leading zeros would give one key several thumbprints.
        let [n, e] = [n, e].map(magnitude);
        let bits = 8 * n.len() - n.first()?.leading_zeros() as usize;
        ((2048..=8192).contains(&bits) && e.len() <= n.len()).then_some(())?;
        let canonical = json!({"e": text::encode(e), "kty": "RSA", "n": text::encode(n)});
        let verifier = &signature::RSA_PKCS1_2048_8192_SHA256;
        Self::new(canonical, "RS256", verifier, sequence(&[&integer(n), &integer(e)])).ok()
    }

    fn new(
        canonical: Value,
        algorithm: &'static str,
        verifier: &'static dyn VerificationAlgorithm,
        raw: Vec<u8>,
    ) -> Result<Self, &'static str> {
        let parsed =
            ParsedPublicKey::new(verifier, &raw).map_err(|_| "it is no valid public key")?;
        Ok(Self { canonical, algorithm, raw, parsed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 8037, appendices A.2 to A.4.
    #[test]
    fn the_published_ed25519_key_has_its_thumbprint_and_signature() {
        let x = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo";
        let key =
            Jwk::parse(&json!({"x": x, "use": "sig", "kty": "OKP", "crv": "Ed25519"})).unwrap();
        assert_eq!(key.thumbprint(), "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k");
        let message = b"eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc";
        let signature = "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg";
        let signature = text::decode(signature).unwrap();
        assert!(key.verifies("EdDSA", message, &signature));
        assert!(!key.verifies("ES256", message, &signature));
    }

    #[test]
    fn an_rsa_key_has_one_thumbprint_and_a_least_size() {
        let rsa = |n: &[u8]| Jwk::parse(&json!({"kty": "RSA", "n": text::encode(n), "e": "AQAB"}));
        let padded = [&[0][..], &[0xc5; 256]].concat();
        assert_eq!(rsa(&padded).unwrap().thumbprint(), rsa(&padded[1..]).unwrap().thumbprint());
        for weak in [&[0xc5; 128][..], &[0x45; 256], &[0], &[]] {
            assert!(rsa(weak).is_err());
        }
    }
}
