//! A leaf past webpki's 64 KiB is validated through a copy without its key. No rule may be lost.

use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Purpose, VerifyError::*};

use crate::kit::*;

const KEY_LEN: usize = 261_185;

/// Validation does not look inside a KEM key, so none need be generated.
fn spki(key: &[u8]) -> Vec<u8> {
    let id = oid(ALGORITHMS.kem("P256-McEliece348864").unwrap().oid);
    sequence(&[&sequence(&[&id]), &der(3, &[&[0], key])])
}

fn large(change: impl FnOnce(&mut Path)) -> Path {
    Path::with(|path| {
        path.leaf.spki = spki(&vec![0xa5; KEY_LEN]);
        change(path);
    })
}

/// `certificate` with the Ed25519 signature of `other`.
fn with_signature_of(certificate: &[u8], other: &[u8]) -> Vec<u8> {
    [&certificate[..certificate.len() - 64], other.last_chunk::<64>().unwrap()].concat()
}

#[test]
fn a_large_leaf_gives_its_whole_key() {
    let path = large(|_| ());
    let peer = path.verify().unwrap();
    assert!(peer.public_key().spki() == path.leaf.spki);
    assert_eq!(peer.names(), [HOST]);
    assert!(!peer.is_post_quantum());
    let path = Path { leaf: path.leaf, ..Path::under("ML-DSA-44", "MLDSA44-Ed25519") };
    assert!(path.verify().unwrap().is_post_quantum());
}

#[test]
fn a_changed_byte_of_the_key_of_any_other_field_or_of_a_signature_fails() {
    let path = large(|_| ());
    let (store, chain) = (path.store(), path.chain());
    let changed = |certificate: usize, at: usize| {
        let mut chain = chain.clone();
        chain[certificate][at] ^= 1;
        verify(&store, &chain)
    };
    let start = chain[0].windows(8).position(|bytes| bytes == [0xa5; 8]).unwrap();
    for at in [0, 65_535, 65_536, KEY_LEN / 2, KEY_LEN - 1] {
        refused!(changed(0, start + at), BadSignature);
    }
    for at in (0..start).chain(start + KEY_LEN..chain[0].len()) {
        assert!(changed(0, at).is_err(), "{at}");
    }
    for certificate in [0, 1] {
        refused!(changed(certificate, chain[certificate].len() - 10), BadSignature);
    }
}

#[test]
fn a_signature_on_the_copy_certifies_no_key() {
    let path = large(|_| ());
    let [leaf, issuer] = path.chain().try_into().unwrap();
    let copy = Draft { spki: spki(&[]), ..path.leaf.clone() }.signed_by(&path.issuer);
    let forged = with_signature_of(&leaf, &copy);
    refused!(verify(&path.store(), &[forged.clone(), issuer.clone()]), BadSignature);
    refused!(verify(&path.store(), &[forged, copy.clone(), issuer.clone()]), BadSignature);
    refused!(verify(&path.store(), &[with_signature_of(&copy, &leaf), issuer]), InvalidKey(_));
}

#[test]
fn the_leafs_signature_serves_for_no_other_key_and_no_other_certificate() {
    let path = large(|_| ());
    let [leaf, issuer] = path.chain().try_into().unwrap();
    let other = Draft { spki: spki(&vec![7; KEY_LEN]), ..path.leaf.clone() };
    let other = with_signature_of(&other.signed_by(&path.issuer), &leaf);
    refused!(verify(&path.store(), &[other, issuer]), BadSignature);

    // The root's own key signs the leaf, and the forged issuer repeats that signature.
    let impostor = Draft { name: "issuer".into(), ..path.root.clone() };
    let leaf = path.leaf.signed_by(&impostor);
    let forged = with_signature_of(&impostor.signed_by(&path.root), &leaf);
    refused!(verify(&path.store(), &[leaf, forged]), BadSignature);
}

#[test]
fn names_validity_usage_and_constraints_still_apply() {
    let check = |change: &dyn Fn(&mut Path)| large(change).verify();
    refused!(large(|_| ()).verify_for("example.org"), WrongName { .. });
    refused!(large(|_| ()).verify_as(Purpose::Client), WrongPurpose { .. });
    refused!(check(&|path| path.leaf.years = [2020, 2029]), Expired { .. });
    refused!(check(&|path| path.leaf.years = [2031, 2040]), NotYetValid { .. });
    refused!(check(&|path| _ = path.leaf.key_usage(DIGITAL_SIGNATURE)), WrongKeyUsage { .. });
    refused!(check(&|path| _ = path.leaf.constraints(true, None)), LeafIsCa { .. });
    refused!(
        check(&|path| _ = path.leaf.set("1.2.3.4", true, vec![5, 0])),
        UnknownCriticalExtension { .. }
    );
    refused!(check(&|path| _ = path.issuer.exclude(&dns(HOST))), NameConstraints { .. });
    refused!(check(&|path| _ = path.root.permit(&dns("example.org"))), NameConstraints { .. });
    refused!(check(&|path| _ = path.root.constraints(true, Some(0))), PathTooLong);
    refused!(check(&|path| path.leaf.spki = spki(&vec![1; KEY_LEN + 1])), InvalidKey(_));
    refused!(
        check(&|path| _ = path.leaf.set("1.2.3.4", false, vec![0; 70_000])),
        TooLarge { size: ..71_000, .. }
    );
}
