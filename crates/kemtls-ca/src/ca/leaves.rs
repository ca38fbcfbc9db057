//! Signing leaves, within what the issuer and the CAs above it allow.

use std::time::SystemTime;

use kemtls_pki::{Chain, Error, ErrorKind, Identity, PrivateKey, PublicKey, Purpose, Usage};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::time::{self, format_time};
use kemtls_x509::certificate::{Certificate, MAX_CERTIFICATE_LEN, oid};

use super::{
    BACKDATING, Ca, Inner, Request, Terms,
    external::unusable,
    issued::{add_leaf, chain_of},
    issuers, permitted,
    profile::{Draft, Profile},
};
use crate::{csr::refusal, subject};

impl Ca {
    /// Makes a key and certifies it. A CA with a folder has recorded the certificate durably by
    /// the time that this returns.
    pub fn issue(&self, request: &Request) -> Result<Identity, Error> {
        let names = subject::canonical_names(&request.names)?;
        let key = PrivateKey::generate(request.algorithm)?;
        let chain = self.certify(&key.public_key(), &names, &request.terms)?;
        Identity::new_with(chain, key, &self.current().algorithms)
    }

    /// Whether it could issue now on these terms, so that a service can refuse to start if not.
    pub fn check_terms(&self, terms: &Terms) -> Result<(), Error> {
        self.check_terms_of(self.current(), terms)
    }

    fn check_terms_of(&self, ca: &Inner, terms: &Terms) -> Result<(), Error> {
        terms.check()?;
        if let Some(folder) = &self.folder {
            issuers::check_not_revoked(folder, &ca.issuers.current)?;
        }
        if !(ca.not_before..ca.not_after).contains(&time::seconds(SystemTime::now())) {
            return Err(ca.not_valid());
        }
        let path = ca.issuers.path()?;
        let lacks = |purpose| !path.iter().all(|ca| ca.allows_purpose(purpose));
        let problem = match terms.usage {
            Usage::Server | Usage::Both if lacks(oid::SERVER_AUTH) => {
                "the extended key usage of the issuer, or of a CA above it, leaves out servers"
            }
            Usage::Client | Usage::Both if lacks(oid::CLIENT_AUTH) => {
                "the extended key usage of the issuer, or of a CA above it, leaves out clients"
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::InvalidCa(problem).into())
    }

    /// Signs and records a leaf. Its two callers have made the key, or seen possession shown.
    pub(super) fn certify(
        &self,
        key: &PublicKey,
        names: &[String],
        terms: &Terms,
    ) -> Result<Chain, Error> {
        let (ca, now) = (self.current(), time::seconds(SystemTime::now()));
        self.check_terms_of(ca, terms)?;
        permitted::check(&ca.issuers.path()?, names)?;
        let chain = ca.sign_leaf(key, names, terms, now)?;
        let is_kem = matches!(key.algorithm(), KeyAlgorithm::Kem(_));
        let size = chain.leaf().len() - if is_kem { key.key().len() } else { 0 };
        if size > MAX_CERTIFICATE_LEN {
            return Err(refusal(format_args!(
                "with these names the certificate has {size} bytes, and at most \
                 {MAX_CERTIFICATE_LEN} can be validated"
            )));
        }
        if self.folder.is_some() {
            let leaf = Certificate::parse(chain.leaf())?;
            self.write_records(|folder| add_leaf(folder, &leaf, &ca.issuers.current))?;
        }
        Ok(chain)
    }
}

impl Inner {
    /// Validates a leaf without names, which is then thrown away. That finds whatever in the path
    /// would make peers refuse every leaf.
    pub(super) fn check_with_a_leaf(&self) -> Result<(), Error> {
        // The clock of the CA above may be ahead of ours.
        let now = time::seconds(SystemTime::now()).max(self.not_before);
        if now >= self.not_after || now > time::seconds(SystemTime::now()) + BACKDATING {
            let [start, end] =
                [self.not_before, self.not_after].map(|it| format_time(time::system_time(it)));
            return Err(unusable(format_args!("its path is valid only from {start} to {end}")));
        }
        let terms = Terms::default().usage(Usage::Both);
        let chain = self.sign_leaf(self.issuer.public_key(), &[], &terms, now)?;
        let chain: Vec<_> = chain.certificates().collect();
        let verdict = self.trust_store.verify(&chain, Purpose::Any, time::system_time(now));
        verdict.map_err(|cause| {
            unusable(format_args!("peers would refuse what it signs: {cause}")).caused_by(cause)
        })?;
        Ok(())
    }

    fn sign_leaf(
        &self,
        key: &PublicKey,
        names: &[String],
        terms: &Terms,
        now: u64,
    ) -> Result<Chain, Error> {
        let lifetime = terms.lifetime.as_secs();
        // Renewal goes by the whole span, so a short one must not be mostly in the past.
        let backdating = BACKDATING.min(lifetime.div_ceil(10));
        let draft = Draft {
            profile: Profile::Leaf { names, terms },
            key,
            not_before: now.saturating_sub(backdating).max(self.not_before),
            not_after: now.saturating_add(lifetime).min(self.not_after),
        };
        let issuer = &self.issuers.current;
        let leaf = draft.sign(Some(&Certificate::parse(issuer.leaf())?), self.issuer.key())?;
        Ok(chain_of(&leaf, issuer))
    }
}
