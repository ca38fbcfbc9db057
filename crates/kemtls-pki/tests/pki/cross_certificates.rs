//! Chains with certificates that only some peers need.

use kemtls_pki::{Chain, Identity};

use crate::kit::*;

fn identity(path: &Path, more: &[Vec<u8>]) -> Identity {
    let chain = [&path.chain(), more].concat();
    Identity::new(Chain::from_der(&slices(&chain)), path.leaf.key.clone()).unwrap()
}

/// `ca`'s name and key, as an older root certified them for these years.
fn cross(ca: &Draft, years: [u16; 2]) -> Vec<u8> {
    Draft { years, ..ca.clone() }.signed_by(&Draft::ca("legacy", "Ed25519"))
}

#[test]
fn a_cross_certificate_does_not_shorten_the_life_of_a_chain() {
    let path = Path::new();
    for years in [[2010, 2015], [2010, 2025], [2035, 2045]] {
        for ca in [&path.root, &path.issuer, &Draft::ca("stranger", "Ed25519")] {
            let identity = identity(&path, &[cross(ca, years)]);
            assert_eq!((identity.not_before(), identity.not_after()), (year(2020), year(2040)));
            let chain: Vec<_> = identity.chain().certificates().map(Vec::from).collect();
            assert_eq!(verify(&path.store(), &chain).unwrap().not_after(), year(2040));
        }
    }
}

#[test]
fn the_leafs_issuer_and_a_ca_in_the_middle_do_shorten_it() {
    let path = Path::with(|path| path.issuer.years = [2022, 2025]);
    let short = identity(&path, &[]);
    assert_eq!((short.not_before(), short.not_after()), (year(2022), year(2025)));

    let (path, top) = (Path::new(), Draft::ca("top", "Ed25519"));
    let middle = Draft { years: [2020, 2026], ..path.root.clone() }.signed_by(&top);
    assert_eq!(identity(&path, &[middle, cross(&top, [2010, 2045])]).not_after(), year(2026));
}

#[test]
fn a_classical_cross_certificate_counts_only_if_a_peer_could_follow_it() {
    let path = Path::under("ML-DSA-44", "ML-DSA-44");
    assert!(identity(&path, &[cross(&path.root, [2010, 2015])]).is_post_quantum());
    assert!(!identity(&path, &[cross(&path.root, [2010, 2025])]).is_post_quantum());
}
