//! `requireExplicitPolicy` (RFC 5280, sections 4.2.1.11 and 6.1). We ask for no policy ourselves,
//! so policies matter only where a certificate demands that the path has one.

use std::collections::HashSet;

use kemtls_der::{self as asn1, Reader};
use kemtls_x509::certificate::{Certificate, oid};

use super::{VerifyError, rules::describe};

/// `path` runs from the leaf to the root.
pub(super) fn check(path: &[&Certificate<'_>]) -> Result<(), VerifyError> {
    let Some(demander) = demander(path) else { return Ok(()) };
    // A root's own policies are no part of the path, unless it is the leaf too.
    let issued = path.get(..path.len().saturating_sub(1).max(1)).unwrap_or_default();
    let problem = if issued.iter().any(|one| one.extensions.maps_policies) {
        "policy mappings are not supported"
    } else if !share_a_policy(issued, path.iter().any(|one| one.extensions.inhibits_any_policy)) {
        "the path's certificates have none in common"
    } else {
        return Ok(());
    };
    Err(VerifyError::PolicyRequired { certificate: describe(demander), problem })
}

/// A certificate whose demand takes effect within the path.
fn demander<'a, 'der>(path: &[&'a Certificate<'der>]) -> Option<&'a Certificate<'der>> {
    let mut below = 0;
    path.iter().copied().find(|one| {
        let takes_effect = one.extensions.require_policy_after.is_some_and(|skip| skip <= below);
        // Section 6.1.4 (h): a CA's certificate for its own new key does not count.
        below += u64::from(below == 0 || one.issuer != one.subject);
        takes_effect
    })
}

/// Where `anyPolicy` is inhibited at any depth, it counts nowhere. That errs towards refusing.
fn share_a_policy(issued: &[&Certificate<'_>], inhibits_any: bool) -> bool {
    let lists = issued.iter().map(|one| {
        let policies = Reader::new(one.extensions.policies.unwrap_or_default());
        let policies = policies.filter_map(|policy| Reader::new(policy.content).content(asn1::OID));
        policies.filter(|&id| !inhibits_any || id != oid::ANY_POLICY).collect::<HashSet<_>>()
    });
    let limits = lists.filter(|policies| !policies.contains(oid::ANY_POLICY));
    limits.reduce(|shared, policies| &shared & &policies).is_none_or(|shared| !shared.is_empty())
}
