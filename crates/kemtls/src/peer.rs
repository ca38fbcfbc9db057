//! What is known of the other side of a connection, and how that came to be trusted.

use std::{sync::Arc, time::SystemTime};

use kemtls_pki::{CertificateId, Chain, Completed, Purpose, Standing, Usage, VerifyError};
use kemtls_proto::Authentication;
use kemtls_traits::Algorithms;

use crate::{
    Alert, PublicKey, Requirement, TrustStore,
    danger::{Approval, Presented, Refusal, Verifier},
    error::Failure,
    known_issuers::Listed,
};

/// The other side of a connection.
#[derive(Clone, Debug)]
pub struct Peer(Arc<Known>);

#[derive(Debug)]
enum Known {
    Certified(Completed),
    /// The program's own verifier has vouched for it.
    Approved {
        key: PublicKey,
        chain: Chain,
        approval: Approval,
    },
    Pinned(PublicKey),
    Remembered(Remembered),
}

/// What a ticket keeps of a client: a post-quantum chain would make it too large.
#[derive(Debug)]
pub(crate) struct Remembered {
    pub(crate) authentication: Authentication,
    pub(crate) fingerprint: [u8; 32],
    pub(crate) names: Vec<String>,
    pub(crate) common_name: Option<String>,
    pub(crate) not_after: SystemTime,
    pub(crate) path: Vec<CertificateId>,
}

impl Peer {
    /// The DNS names, IP addresses and URIs that its certificate holds; none for a pinned key. Under a
    /// [verifier](Verifier) of your own, they are those of its [`Approval`].
    pub fn names(&self) -> &[String] {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) => verified.names(),
            Known::Approved { approval, .. } => &approval.names,
            Known::Pinned(_) => &[],
            Known::Remembered(client) => &client.names,
        }
    }

    /// The common name of a certificate that has no [names](Peer::names), safe to print. Name
    /// constraints do not cover it, so it suits a log and not an access rule.
    pub fn common_name(&self) -> Option<String> {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) if verified.names().is_empty() => {
                verified.common_name()
            }
            Known::Remembered(client) => client.common_name.clone(),
            _ => None,
        }
    }

    /// The SHA-256 of its key's SubjectPublicKeyInfo.
    pub fn fingerprint(&self) -> [u8; 32] {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) => verified.public_key().fingerprint(),
            Known::Approved { key, .. } | Known::Pinned(key) => key.fingerprint(),
            Known::Remembered(client) => client.fingerprint,
        }
    }

    /// Its key; `None` for a client that resumed a session.
    pub fn public_key(&self) -> Option<&PublicKey> {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) => Some(verified.public_key()),
            Known::Approved { key, .. } | Known::Pinned(key) => Some(key),
            Known::Remembered(_) => None,
        }
    }

    /// Its validated chain, with any issuers that it left out; `None` for a pinned key, and for a
    /// client that resumed a session.
    pub fn chain(&self) -> Option<&Chain> {
        match &*self.0 {
            Known::Certified(Completed { chain, .. }) | Known::Approved { chain, .. } => {
                Some(chain)
            }
            Known::Pinned(_) | Known::Remembered(_) => None,
        }
    }

    /// When the first certificate of its path expires; `None` for a pinned key, and for a peer that
    /// your own verifier approved.
    pub fn not_after(&self) -> Option<SystemTime> {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) => Some(verified.not_after()),
            Known::Approved { .. } | Known::Pinned(_) => None,
            Known::Remembered(client) => Some(client.not_after),
        }
    }

    /// The same peer without its certificates and key, as a resumed client is. A post-quantum
    /// chain is most of what an idle connection holds.
    #[must_use]
    pub fn without_chain(&self) -> Self {
        let Known::Certified(Completed { verified, .. }) = &*self.0 else { return self.clone() };
        Self::remembered(Remembered {
            authentication: kemtls_proto::Peer::authentication(self),
            fingerprint: self.fingerprint(),
            names: verified.names().into(),
            common_name: self.common_name(),
            not_after: verified.not_after(),
            path: verified.ids().into(),
        })
    }

    /// Whether other roots and CRLs than those that validated it have withdrawn its trust, so that
    /// its open connections should end. `side` is the peer's, since a root may be trusted for one
    /// side alone.
    pub fn standing(&self, roots: &TrustStore, side: Usage) -> Standing {
        roots.standing_as(side, self.path(), &self.fingerprint())
    }

    /// Refuses a chain that is classical anywhere, if `pq-auth` is required.
    pub(crate) fn check(&self, requirements: &[Requirement]) -> Result<(), Failure> {
        if requirements.contains(&Requirement::PqAuthentication) && !self.is_post_quantum() {
            return Err(Failure::ClassicalPeer);
        }
        Ok(())
    }

    pub(crate) fn is_post_quantum(&self) -> bool {
        kemtls_proto::Peer::authentication(self).post_quantum
    }

    /// The peer whose chain this is, if it validates under these roots. It may lack the issuers that
    /// we have `listed`.
    pub(crate) fn validate(
        roots: &TrustStore,
        listed: Option<&Listed>,
        chain: &[&[u8]],
        purpose: Purpose<'_>,
        now: SystemTime,
    ) -> Result<Self, VerifyError> {
        let learned = listed.map_or(&[][..], |listed| &listed.certificates);
        Ok(Self(Arc::new(Known::Certified(roots.complete(chain, learned, purpose, now)?))))
    }

    /// The same, if the program's verifier approves the chain.
    pub(crate) fn approve(
        verifier: &dyn Verifier,
        algorithms: &Algorithms,
        chain: &[&[u8]],
        purpose: Purpose<'_>,
        now: SystemTime,
    ) -> Result<Self, Failure> {
        let key =
            PublicKey::from_certificate(chain.first().copied().unwrap_or_default(), algorithms)
                .map_err(|error| Failure::Refused(Refusal::new(Alert::BAD_CERTIFICATE, error)))?;
        let presented = Presented { chain, public_key: &key, purpose, now };
        let approval = verifier.verify(&presented).map_err(Failure::Refused)?;
        Ok(Self(Arc::new(Known::Approved { key, chain: Chain::from_der(chain), approval })))
    }

    pub(crate) fn pinned(key: PublicKey) -> Self {
        Self(Arc::new(Known::Pinned(key)))
    }

    pub(crate) fn remembered(client: Remembered) -> Self {
        Self(Arc::new(Known::Remembered(client)))
    }

    /// The certificates that vouch for it, leaf first and without the root.
    pub(crate) fn path(&self) -> &[CertificateId] {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) => verified.ids(),
            Known::Approved { approval, .. } => &approval.path,
            Known::Pinned(_) => &[],
            Known::Remembered(client) => &client.path,
        }
    }

    /// The DER of the intermediate CAs on its path, if roots have validated one.
    pub(crate) fn issuers(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let completed = if let Known::Certified(it) = &*self.0 { Some(it.issuers()) } else { None };
        completed.into_iter().flatten()
    }

    /// Whether a peer that these roots validated earlier has neither expired nor been revoked.
    pub(crate) fn is_still_trusted(&self, roots: Option<&TrustStore>, now: SystemTime) -> bool {
        self.not_after().is_none_or(|end| {
            now <= end && roots.is_some_and(|roots| roots.recheck(self.path(), now).is_ok())
        })
    }
}

impl kemtls_proto::Peer for Peer {
    fn authentication(&self) -> Authentication {
        match &*self.0 {
            Known::Certified(Completed { verified, .. }) => {
                Authentication::new(verified.public_key().algorithm(), verified.is_post_quantum())
            }
            Known::Approved { key, approval, .. } => {
                Authentication::new(key.algorithm(), approval.is_post_quantum)
            }
            Known::Pinned(key) => Authentication::new(key.algorithm(), true),
            Known::Remembered(client) => client.authentication,
        }
    }

    fn public_key(&self) -> &[u8] {
        Self::public_key(self).map_or(&[], PublicKey::key)
    }

    fn issuers_omitted(&self) -> bool {
        matches!(&*self.0, Known::Certified(completed) if completed.has_additions)
    }
}
