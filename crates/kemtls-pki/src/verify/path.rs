//! Path validation (RFC 5280, section 6).
//!
//! webpki builds the path and checks signatures, names, name constraints, and the validity, basic
//! constraints, extended key usage and critical extensions of all but the root. What it leaves out
//! is checked here: key usage throughout, policy constraints, revocation, and everything that a root
//! says about itself. A path has at most six intermediate CAs, since webpki searches no deeper.

use std::{
    cell::Cell,
    sync::{Arc, OnceLock},
    time::Duration,
};

use kemtls_traits::KeyAlgorithm;
use kemtls_util::time;
use kemtls_x509::{
    certificate::{Certificate, KeyUsage, MAX_CERTIFICATE_LEN},
    name,
};
use rustls_pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, VerifiedPath};

use super::{
    Leaf, Purpose, Roots, TrustStore, Verified, VerifyError,
    adapter::Adapter,
    causes,
    completion::Places,
    policy, revocation,
    roots::anchor,
    rules::{self, Role},
    signatures::SignatureChecker,
    stand_in::StandIn,
    uris,
};
use crate::{CertificateId, PublicKey, chain::validity};

type Schemes<'a> = &'a [&'static Adapter];

/// What the certificates above a leaf add to it.
struct Issuers {
    are_post_quantum: bool,
    not_after: u64,
    ids: Vec<CertificateId>,
    places: Places,
}

impl Issuers {
    fn none() -> Self {
        Self {
            are_post_quantum: true,
            not_after: u64::MAX,
            ids: Vec::new(),
            places: Places::default(),
        }
    }
}

struct Validation<'a> {
    roots: &'a Roots,
    store: &'a TrustStore,
    chain: &'a [&'a [u8]],
    leaf: &'a Certificate<'a>,
    /// What `end_entity` was read from, if not from the leaf itself.
    stand_in: Option<&'a StandIn<'a>>,
    end_entity: &'a EndEntityCert<'a>,
    intermediates: &'a [CertificateDer<'a>],
    now: u64,
}

pub(super) fn verify(
    store: &TrustStore,
    chain: &[&[u8]],
    purpose: Purpose<'_>,
    now: u64,
) -> Result<Verified, VerifyError> {
    let roots = &*store.roots;
    let (&leaf_der, others) = chain.split_first().ok_or(VerifyError::NoCertificate)?;
    let leaf = Certificate::parse(leaf_der).map_err(rules::unreadable)?;
    let public_key = PublicKey::from_spki(leaf.spki, roots.algorithms.key_algorithms())
        .map_err(rules::unreadable)?;
    public_key.check_form().map_err(rules::unreadable)?;
    let is_ca_file = leaf.is_ca() && matches!(purpose, Purpose::Any);
    let stand_in = match public_key.algorithm() {
        KeyAlgorithm::Signature(_) if is_ca_file => StandIn::as_end_entity(&leaf),
        // Its row has fixed the key's length.
        KeyAlgorithm::Kem(_) if leaf_der.len() > MAX_CERTIFICATE_LEN => StandIn::without_key(&leaf),
        _ => None,
    };
    let leaf_der = stand_in.as_ref().map_or(leaf_der, |copy| &copy.der);
    if leaf_der.len() > MAX_CERTIFICATE_LEN {
        return Err(VerifyError::TooLarge { size: leaf_der.len(), limit: MAX_CERTIFICATE_LEN });
    }
    let stand_in = StandIn::without_uris(&leaf, leaf_der).or(stand_in);
    let leaf_der = CertificateDer::from(stand_in.as_ref().map_or(leaf.der, |copy| &copy.der));
    let end_entity = EndEntityCert::try_from(&leaf_der)
        .map_err(|cause| rules::explain(cause, roots, chain, Role::Server, now))?;
    let intermediates: Vec<_> = others.iter().map(|&der| CertificateDer::from(der)).collect();
    let validation = Validation {
        roots,
        store,
        chain,
        leaf: &leaf,
        stand_in: stand_in.as_ref(),
        end_entity: &end_entity,
        intermediates: &intermediates,
        now,
    };

    let issuers = match purpose {
        Purpose::Server(_) => validation.best_path(Role::Server),
        Purpose::Client => validation.best_path(Role::Client),
        Purpose::Any => validation.path_for_either_role(),
    }?;
    // A trusted root is in order as it is, and any other CA was checked with its path.
    if !is_ca_file {
        rules::check_leaf_usage(&leaf, public_key.algorithm())?;
    }
    let alt_names = leaf.extensions.alt_names.unwrap_or_default();
    if let Purpose::Server(asked) = purpose {
        let is_held = match asked.for_webpki() {
            Some(host) => end_entity.verify_is_valid_for_subject_name(host).is_ok(),
            None => name::list(alt_names).iter().any(|held| held == asked.as_str()),
        };
        if !is_held {
            return Err(causes::wrong_name(&leaf, asked));
        }
    }
    Ok(Verified(Arc::new(Leaf {
        is_post_quantum: issuers.are_post_quantum
            && public_key.algorithm().info().is_post_quantum(),
        not_after: issuers.not_after.min(leaf.not_after),
        public_key,
        subject: leaf.subject.into(),
        alt_names: alt_names.into(),
        names: OnceLock::new(),
        ids: issuers.ids,
        places: issuers.places,
    })))
}

/// Replaces a refusal about dates if the chain is also untrusted or revoked. Dates are checked
/// first, but those faults matter more: they end an open connection, and no clock can mend them.
pub(super) fn graver_than_dates(
    refusal: VerifyError,
    store: &TrustStore,
    chain: &[&[u8]],
    purpose: Purpose<'_>,
) -> VerifyError {
    let (VerifyError::Expired { not_after: edge, .. }
    | VerifyError::NotYetValid { not_before: edge, .. }) = refusal
    else {
        return refusal;
    };
    if store.roots.above(chain).is_empty() {
        return rules::explain(webpki::Error::UnknownIssuer, &store.roots, chain, Role::Server, 0);
    }
    if store.lists().given().is_empty() {
        return refusal;
    }
    let parsed: Vec<_> = chain.iter().flat_map(|der| Certificate::parse(der)).collect();
    let (start, end) = validity(&parsed).into_inner();
    match verify(store, chain, purpose, time::seconds(edge).max(start).min(end)) {
        Err(then) => refusal.or_revoked(then),
        Ok(_) => refusal,
    }
}

impl Validation<'_> {
    fn path_for_either_role(&self) -> Result<Issuers, VerifyError> {
        use VerifyError::{NotTrustedFor, WrongPurpose};
        self.best_path(Role::Server).or_else(|as_server| {
            self.best_path(Role::Client).map_err(|as_client| match (as_server, as_client) {
                (WrongPurpose { certificate, .. }, WrongPurpose { .. }) => {
                    WrongPurpose { certificate, purpose: "server or client" }
                }
                (NotTrustedFor { certificate, .. }, NotTrustedFor { .. }) => {
                    NotTrustedFor { certificate, purpose: "server or client" }
                }
                (WrongPurpose { .. } | NotTrustedFor { .. }, other) | (other, _) => other,
            })
        })
    }

    fn best_path(&self, role: Role) -> Result<Issuers, VerifyError> {
        let leaf = self.leaf;
        if leaf.looks_self_signed()
            && self.roots.named(leaf.subject).any(|root| root.der == leaf.der)
        {
            return self.trusted_leaf(role);
        }
        let schemes = &self.roots.schemes;
        let first = self.path(role, &schemes.all)?;
        // A CA in migration is certified by a classical root and by a post-quantum one, and webpki
        // stops at the first path. Looking again costs no signature unless there is a better one.
        let is_post_quantum = |scheme: &&Adapter| scheme.signature == leaf.signature_algorithm;
        if !first.are_post_quantum && schemes.post_quantum.iter().any(is_post_quantum) {
            return Ok(self.path(role, &schemes.post_quantum).unwrap_or(first));
        }
        Ok(first)
    }

    /// A self-signed leaf that is itself in the store vouches for nothing but itself, so it does
    /// not matter whether it calls itself a CA.
    fn trusted_leaf(&self, role: Role) -> Result<Issuers, VerifyError> {
        rules::check_trusted(self.leaf, role, self.now)?;
        self.roots.settings.check(self.leaf, role)?;
        policy::check(&[self.leaf])?;
        match self.leaf.is_signed_by(self.leaf, &self.roots.algorithms) {
            Ok(true) => Ok(Issuers::none()),
            Ok(false) => Err(VerifyError::BadSignature),
            Err(cause) => Err(rules::unreadable(cause)),
        }
    }

    fn path(&self, role: Role, schemes: Schemes<'_>) -> Result<Issuers, VerifyError> {
        let roots = self.roots.above(self.chain);
        let anchors: Vec<_> = roots.iter().map(anchor).collect();
        let check_found = |path: &VerifiedPath<'_>| {
            let encoded: Vec<_> = path.intermediate_certificates().map(|one| one.der()).collect();
            let intermediates = encoded.iter().map(|der| Certificate::parse(der));
            let intermediates =
                intermediates.collect::<Result<Vec<_>, _>>().map_err(rules::unreadable)?;
            // Roots are told apart by address, since a renewed one keeps its name and its key.
            let mut roots = anchors.iter().zip(&roots);
            let root = roots.find(|(anchor, _)| std::ptr::eq(*anchor, path.anchor()));
            let (_, root) = root.ok_or(VerifyError::BadSignature)?;
            self.check_issuers(&intermediates.iter().collect::<Vec<_>>(), root, role)
        };
        // Our rules run inside the search, so that a path that breaks one gives way to the next.
        let (accepted, refused) = (Cell::new(None), Cell::new(None));
        let check = |path: &VerifiedPath<'_>| match check_found(path) {
            Ok(issuers) => {
                accepted.set(Some(issuers));
                Ok(())
            }
            Err(reason) => {
                refused.set(
                    refused.take().into_iter().chain([reason]).reduce(VerifyError::or_revoked),
                );
                Err(webpki::Error::UnknownIssuer)
            }
        };
        let outcome = self.search(&anchors, role, schemes, &check);
        let outcome = outcome.and_then(|()| accepted.take().ok_or(webpki::Error::UnknownIssuer));
        // A path that we refused had passed all of webpki's checks, so it came nearest.
        let explain = |cause| rules::explain(cause, self.roots, self.chain, role, self.now);
        outcome.map_err(|cause| refused.into_inner().unwrap_or_else(|| explain(cause)))
    }

    /// Has webpki look for a path that `check` accepts.
    fn search(
        &self,
        anchors: &[TrustAnchor<'_>],
        role: Role,
        schemes: Schemes<'_>,
        check: &dyn Fn(&VerifiedPath<'_>) -> Result<(), webpki::Error>,
    ) -> Result<(), webpki::Error> {
        let usage = match role {
            Role::Server => webpki::KeyUsage::server_auth(),
            Role::Client => webpki::KeyUsage::client_auth(),
        };
        let checker = SignatureChecker {
            anchors,
            root_keys: &self.roots.keys,
            memory: self.store.issuers.as_deref(),
            intermediates: self.chain.get(1..).unwrap_or_default(),
            stand_in: self.stand_in,
        };
        let schemes: Vec<_> = schemes.iter().map(|adapter| checker.of(adapter)).collect();
        let schemes: Vec<_> = schemes.iter().map(|scheme| scheme as _).collect();
        let now = UnixTime::since_unix_epoch(Duration::from_secs(self.now));
        self.end_entity
            .verify_for_usage(&schemes, anchors, self.intermediates, now, usage, None, Some(check))
            .map(drop)
    }

    /// Checks what webpki leaves out. `intermediates` run from the leaf up.
    fn check_issuers(
        &self,
        intermediates: &[&Certificate<'_>],
        root: &Certificate<'_>,
        role: Role,
    ) -> Result<Issuers, VerifyError> {
        let mut issuers = Issuers::none();
        let mut add = |issuer: &Certificate<'_>| {
            issuers.are_post_quantum &= self.roots.schemes.is_post_quantum(issuer.key_algorithm);
            issuers.not_after = issuers.not_after.min(issuer.not_after);
            rules::check_key_usage(issuer, KeyUsage::KEY_CERT_SIGN)
        };
        let mut depth = 0;
        // webpki took a CA's stand-in for a leaf. It is in order only if it could issue one.
        if self.leaf.is_ca() {
            rules::check_key_usage(self.leaf, KeyUsage::KEY_CERT_SIGN)?;
            depth += usize::from(self.leaf.issuer != self.leaf.subject);
        }
        for intermediate in intermediates {
            add(intermediate)?;
            rules::check_path_length(intermediate, depth)?;
            // Section 6.1.4 (l): a CA's certificate for its own new key does not count.
            depth += usize::from(intermediate.issuer != intermediate.subject);
        }
        rules::check_is_ca(root)?;
        rules::check_trusted(root, role, self.now)?;
        rules::check_path_length(root, depth)?;
        add(root)?;
        let whole = [&[self.leaf], intermediates, &[root]].concat();
        whole.iter().try_for_each(|one| self.roots.settings.check(one, role))?;
        policy::check(&whole)?;
        uris::check(&whole)?;
        let place =
            |ca: &&Certificate<'_>| self.chain.iter().position(|der| std::ptr::eq(*der, ca.der));
        issuers.places = Places::new(intermediates.iter().filter_map(place));
        issuers.ids = revocation::check_path(self.store, &whole, self.now)?;
        Ok(issuers)
    }
}
