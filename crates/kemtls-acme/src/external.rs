//! The credentials of an external account binding (RFC 8555, section 7.3.4).

use std::fmt;

use zeroize::Zeroizing;

/// What a client needs to make one bound account.
#[derive(Clone)]
pub struct ExternalAccount {
    kid: String,
    hmac_key: Zeroizing<String>,
}

impl ExternalAccount {
    /// The environment variable in which a client may be given the secret.
    pub const VARIABLE: &str = "KEMTLS_EAB_HMAC_KEY";

    /// Takes the identifier and the secret as a CA's operator handed them out.
    pub fn new(kid: impl Into<String>, hmac_key: impl Into<String>) -> Self {
        Self { kid: kid.into(), hmac_key: Zeroizing::new(hmac_key.into()) }
    }

    /// The key's identifier.
    pub fn kid(&self) -> &str {
        &self.kid
    }

    /// The secret, in base64url.
    pub fn hmac_key(&self) -> &str {
        &self.hmac_key
    }
}

impl fmt::Debug for ExternalAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalAccount").field("kid", &self.kid).finish_non_exhaustive()
    }
}
