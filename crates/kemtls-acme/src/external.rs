use std::fmt;

/// What a client needs to make one bound account.
#[derive(Clone)]
#[non_exhaustive]
pub struct ExternalAccount {
    /// The key's identifier.
    pub kid: String,
    /// The secret, in base64url.
    pub hmac_key: String,
}

impl ExternalAccount {
    /// As a CA's operator handed them out.
    pub fn new(kid: impl Into<String>, hmac_key: impl Into<String>) -> Self {
        Self { kid: kid.into(), hmac_key: hmac_key.into() }
    }
}

impl fmt::Debug for ExternalAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalAccount").field("kid", &self.kid).finish_non_exhaustive()
    }
}
