//! Checking that the sender of a request holds its private key.

use std::time::SystemTime;

use kemtls_pki::{Error, TrustStore};
use kemtls_x509::{algorithm::Identifier, foreign::Unsupported};

use super::{
    Csr, Possession, Statement, generation,
    read::{Fields, UNSIGNED},
    refusal,
};

/// What a verifier of requests accepts.
#[derive(Clone, Debug)]
pub struct CsrPolicy {
    parties: Vec<u32>,
    signers: Option<TrustStore>,
}

impl CsrPolicy {
    /// The default of [`CsrPolicy::parties`]. It lacks 65536, which costs a verifier seconds.
    pub const DEFAULT_PARTIES: [u32; 3] = [32, 256, 1024];

    /// Sets the numbers of parties that a proof may have. Any other is refused before any work.
    pub fn parties(mut self, parties: &[u32]) -> Self {
        self.parties = parties.into();
        self
    }

    /// Sets the CAs whose certificates may sign statements; a [`Ca`](crate::Ca) also takes its
    /// own. A statement holds no chain, so the store must have the signer's own issuer.
    pub fn signers(mut self, signers: TrustStore) -> Self {
        self.signers = Some(signers);
        self
    }
}

impl Default for CsrPolicy {
    fn default() -> Self {
        Self { parties: Self::DEFAULT_PARTIES.into(), signers: None }
    }
}

impl Csr {
    /// Checks its signature, proof or statement. An unsigned request fails, and so does one with
    /// a name that no CA here would certify.
    pub fn verify(&self, policy: &CsrPolicy, now: SystemTime) -> Result<(), Error> {
        self.check_names()?;
        let (fields, key) = (Fields::parse(self.der())?, self.public_key());
        match self.possession() {
            Possession::Signature
                if Identifier::parse(fields.envelope.algorithm)?.oid == UNSIGNED =>
            {
                Err(refusal("it is unsigned, though its key can sign"))
            }
            Possession::Signature => match fields.envelope.is_by(key.algorithm(), key.key())? {
                true => Ok(()),
                false => match Unsupported::key_form(key.algorithm(), key.key()) {
                    Some(form) => Err(refusal(format_args!("its key is unsupported: {form}"))),
                    None => Err(refusal("its signature does not verify under its key")),
                },
            },
            Possession::Generation => generation::verify(&fields, key.algorithm(), &policy.parties),
            Possession::Statement => {
                let statement = Statement::of(self)?;
                let signers = policy.signers.as_ref().ok_or_else(|| {
                    refusal("the signer of its statement is not from a CA that is trusted here")
                })?;
                statement.verify(statement.certificate.as_slice(), signers, now)
            }
            Possession::Challenge => Err(refusal(
                "it has no proof of possession: it is unsigned, so its sender must answer a \
                 challenge",
            )),
        }
    }
}
