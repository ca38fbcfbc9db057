//! Reading a JWS in the one form that RFC 8555, section 6.2, allows.

use aws_lc_rs::hmac;
use serde::Deserialize;
use serde_json::Value;

use super::Jwk;
use crate::text;

/// A key of 8192 bits needs less than 2 KiB. Parsed JSON is many times larger than its text.
const MAX_HEADER_LEN: usize = 16 << 10;

/// A JWS in the flattened JSON form. Other members are refused, since they would be an unprotected
/// header or further signatures.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Flattened {
    protected: String,
    payload: String,
    signature: String,
}

#[derive(Deserialize)]
pub(crate) struct Header {
    pub(crate) alg: String,
    pub(crate) url: String,
    pub(crate) nonce: Option<String>,
    pub(crate) kid: Option<String>,
    pub(crate) jwk: Option<Value>,
    crit: Option<Value>,
    b64: Option<Value>,
}

/// A parsed JWS, whose payload can be had only by checking the signature.
pub(crate) struct Jws {
    pub(crate) header: Header,
    signed: String,
    payload: Vec<u8>,
    signature: Vec<u8>,
}

impl Jws {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, String> {
        let parts: Flattened = text::object(json)
            .map_err(|error| format!("expected a JWS in flattened JSON: {error}"))?;
        let decode = |name, part| {
            text::decode(part).ok_or(format!("the JWS's `{name}` is not base64url without padding"))
        };
        if parts.protected.len() > MAX_HEADER_LEN {
            let len = parts.protected.len();
            return Err(format!("the JWS's header has {len} bytes, of at most {MAX_HEADER_LEN}"));
        }
        let header: Header = text::object(&decode("protected", &parts.protected)?)
            .map_err(|error| format!("the JWS's header is wrong: {error}"))?;
        if header.crit.is_some() || header.b64.is_some() {
            return Err("the JWS's header must have neither `crit` nor `b64`".into());
        }
        if header.jwk.is_some() == header.kid.is_some() {
            return Err("the JWS's header must have either `jwk` or `kid`".into());
        }
        Ok(Self {
            header,
            payload: decode("payload", &parts.payload)?,
            signature: decode("signature", &parts.signature)?,
            signed: format!("{}.{}", parts.protected, parts.payload),
        })
    }

    pub(crate) fn verify(self, key: &Jwk) -> Option<Vec<u8>> {
        key.verifies(&self.header.alg, self.signed.as_bytes(), &self.signature)
            .then_some(self.payload)
    }

    pub(crate) fn verify_mac(self, secret: &[u8]) -> Option<Vec<u8>> {
        let algorithm = match self.header.alg.as_str() {
            "HS256" => hmac::HMAC_SHA256,
            "HS384" => hmac::HMAC_SHA384,
            "HS512" => hmac::HMAC_SHA512,
            _ => return None,
        };
        let key = hmac::Key::new(algorithm, secret);
        hmac::verify(&key, self.signed.as_bytes(), &self.signature).ok().map(|()| self.payload)
    }
}
