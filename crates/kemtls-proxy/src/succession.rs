//! Files that are valid in themselves, and yet should not take the place of those in force.

use std::time::SystemTime;

use kemtls::{
    Identity, TrustStore,
    pki::{CertificateSummary, Chain, Crl, LoadOptions, Purpose, VerifyError, format_time},
};

/// Why no peer could follow the chain up from its leaf. `before` is what its file held.
pub(crate) fn chain_problem(
    identity: &Identity,
    before: Option<&Identity>,
    options: LoadOptions<'_>,
) -> Option<&'static str> {
    let leaf = identity.chain().certificates().next()?;
    let under_issuers_of = |chain: &Chain| {
        let issuers = Chain::from_der(&chain.certificates().skip(1).collect::<Vec<_>>());
        let issuers = TrustStore::from_bytes_with(issuers.to_pem().as_bytes(), options).ok()?;
        Some(issuers.verify(&[leaf], Purpose::Any, identity.not_before()))
    };
    match under_issuers_of(identity.chain()) {
        Some(Err(VerifyError::BadSignature)) => Some("has a leaf whose signature does not verify"),
        Some(Err(VerifyError::UnknownIssuer { .. })) => {
            Some("has CA certificates, but not that of its leaf's issuer")
        }
        Some(_) => None,
        // A leaf alone is in order directly under a root.
        None => under_issuers_of(before?.chain())?.ok().map(|_| "has lost its leaf's issuer"),
    }
}

/// Why the lists of `store` should not follow those of `before`, which came from the same files.
/// Only lists that were seen to be genuine count, so that a wrong one can always be put right.
pub(crate) fn crl_problem(store: &TrustStore, before: &TrustStore) -> Option<String> {
    let roots = store.clone().with_crls([]).ok()?;
    let mut known = before.crl_issuers();
    known.retain(|ca| roots.verify(&[ca], Purpose::Any, SystemTime::now()).is_ok());
    let name = |ca: &Vec<u8>| CertificateSummary::from_der(ca).ok().map(|ca| ca.subject);

    let signers = store.crl_issuers();
    if !known.iter().any(|ca| signers.contains(ca)) {
        let issuer = name(known.first()?)?;
        return Some(format!(
            "no CRL is from {issuer} any more, which would shut out its certificates\n  \
             to change to another issuer under the same root, give the lists of both at first"
        ));
    }
    known.iter().filter_map(name).find_map(|issuer| {
        let (new, old) = (newest(store, &issuer)?, newest(before, &issuer)?);
        (order(&new) < order(&old)).then(|| {
            let made = format_time(new.this_update());
            format!("the CRL of {issuer} from {made} is older than the one in force")
        })
    })
}

fn newest(store: &TrustStore, issuer: &str) -> Option<Crl> {
    store
        .crls()
        .iter()
        .filter(|list| list.issuer() == issuer)
        .max_by_key(|list| order(list))
        .cloned()
}

/// Greater for a later list. Within a second only the number tells.
fn order(list: &Crl) -> (SystemTime, usize, &str) {
    let number = list.number().unwrap_or_default();
    (list.this_update(), number.len(), number)
}
