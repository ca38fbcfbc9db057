//! Name constraints on a leaf's URIs, which webpki cannot compare and so is not shown.

use kemtls_der::Reader;
use kemtls_x509::{
    certificate::Certificate,
    constraints::NameConstraints,
    name::{self, URI},
};

use super::VerifyError;

/// As many as webpki allows itself for the other kinds of name.
const MAX_COMPARISONS: usize = 250_000;

/// `path` runs from the leaf to the root.
pub(super) fn check(path: &[&Certificate<'_>]) -> Result<(), VerifyError> {
    let Some((leaf, cas)) = path.split_first() else { return Ok(()) };
    let alt_names = leaf.extensions.alt_names.unwrap_or_default();
    let uris = Reader::new(alt_names).filter(|name| name.tag == URI);
    let mut all = cas.iter().filter_map(|ca| ca.extensions.name_constraints.map(NameConstraints));
    let subtrees: usize = all.clone().map(NameConstraints::count).sum();
    if subtrees == 0 {
        return Ok(());
    }
    if subtrees.saturating_mul(uris.clone().count()) > MAX_COMPARISONS {
        return Err(VerifyError::TooComplex("250,000 name comparisons"));
    }
    match all.all(|constraints| uris.clone().all(|uri| constraints.allow(uri))) {
        true => Ok(()),
        false => Err(VerifyError::NameConstraints { held: name::list(alt_names) }),
    }
}
