//! `kemtls-crypto` has the comparisons with other libraries.

mod arithmetic;
mod bounds;

use core::hint::black_box;

use super::*;
use crate::{cpu::for_test, sha256::ShaCpu, stack::residue};

fn bytes(hex: &str) -> [u8; 32] {
    core::array::from_fn(|i| u8::from_str_radix(hex.get(2 * i..2 * i + 2).unwrap(), 16).unwrap())
}

/// X25519(`scalar`, `peer`), on which all the ways to compute it must agree.
fn every_way(x25519: &X25519, scalar: &[u8; 32], peer: &[u8; 32]) -> [u8; 32] {
    let ([mut secret, mut nine], public_key) = ([[0; 32]; 2], x25519.public_key(scalar));
    x25519.agree(scalar, peer, &mut secret);
    x25519.agree(scalar, &BASE, &mut nine);
    assert_eq!(public_key, nine);

    let table = x25519.table(peer);
    for peer in [Peer::Point(peer)].into_iter().chain(table.as_ref().map(Peer::Table)) {
        let mut same = [1; 32];
        assert_eq!((x25519.exchange(scalar, peer, &mut same), same), (public_key, secret));
    }
    for [(new, for_new), (old, for_old)] in
        [[(peer, secret), (&BASE, nine)], [(&BASE, nine), (peer, secret)]]
    {
        let [mut first, mut second] = [[1; 32]; 2];
        let new = Job { scalar, peer: new, secret: &mut first };
        let sent = x25519.exchange_and_agree(new, Job { scalar, peer: old, secret: &mut second });
        assert_eq!([sent, first, second], [public_key, for_new, for_old]);
    }
    secret
}

#[test]
fn every_kernel_gives_the_answers_of_rfc_7748() {
    let Some(x25519) = for_test().map(X25519::new) else { return };
    // Section 5.2, whose second point is on the twist, and section 6.1.
    for (case, is_on_curve) in [
        (
            [
                "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
                "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
                "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
            ],
            true,
        ),
        (
            [
                "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
                "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
                "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
            ],
            false,
        ),
        (
            [
                "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a",
                "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f",
                "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742",
            ],
            true,
        ),
    ] {
        let [scalar, peer, secret] = case.map(bytes);
        assert_eq!(every_way(&x25519, &scalar, &peer), secret);
        assert_eq!(x25519.table(&peer).is_some(), is_on_curve);
    }
}

/// RFC 7748, section 5.2.
fn iterate(times: u32, expected: &str) {
    let Some(x25519) = for_test().map(X25519::new) else { return };
    let (mut k, mut u) = (BASE, BASE);
    for _ in 0..times {
        let scalar = k;
        x25519.agree(&scalar, &u, &mut k);
        u = scalar;
    }
    assert_eq!(k, bytes(expected));
}

#[test]
fn every_kernel_iterates_a_thousand_times_as_rfc_7748_does() {
    iterate(1, "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079");
    iterate(1000, "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51");
}

#[test]
#[ignore = "takes a quarter of a minute; run it before a release"]
fn a_million_iterations_end_as_in_rfc_7748() {
    iterate(1_000_000, "7c3911e0ab2586fd864497297e575e6f3bc601c0883c30df5f4dd2d24f665424");
}

#[test]
fn every_kernel_gives_zero_for_a_point_of_small_order_and_spoils_nothing_beside_it() {
    let Some(x25519) = for_test().map(X25519::new) else { return };
    for point in [
        "0000000000000000000000000000000000000000000000000000000000000000",
        "0100000000000000000000000000000000000000000000000000000000000000",
        "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
        "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
    ] {
        assert_eq!(every_way(&x25519, &[0x9c; 32], &bytes(point)), [0; 32]);
    }
}

#[test]
fn every_kernel_leaves_nothing_of_a_scalar_on_the_stack() {
    let Some(x25519) = &for_test().map(X25519::new) else { return };
    let peer = &x25519.public_key(&BASE);
    let table = &x25519.table(peer).unwrap();
    type Operation<'a> = &'a dyn Fn(&[u8; 32], &mut [[u8; 32]; 2]) -> [u8; 32];
    // Whether it leaves anything that differs with the scalar, apart from the public key.
    let leaks = |operation: Operation| {
        let [mut scalar, mut public_key] = [[0; 32]; 2];
        let (mut secrets, mut stacks) = ([[0; 32]; 2], std::vec::Vec::new());
        for byte in black_box([0x35, 0xca]).iter().take(black_box(2)) {
            scalar.fill(*byte);
            let stack = residue(&mut || public_key = operation(&scalar, &mut secrets));
            stacks.push((stack, public_key));
        }
        let [(first, public_key), (second, _)] = &stacks[..] else { panic!() };
        // Saved registers hold the loop's own pointers and counts, which have zero top bytes.
        let words = first.as_chunks::<8>().0.iter().zip(second.as_chunks::<8>().0);
        let mut differing = words.filter(|(a, b)| a != b && (a[6..] != [0; 2] || b[6..] != [0; 2]));
        differing.any(|(word, _)| !public_key.windows(8).any(|part| part == word))
    };

    assert!(leaks(&|scalar, _| {
        black_box(x25519.base.0.multiply(x25519.v, &Scalar::decode(scalar)));
        BASE
    }));
    assert!(!leaks(&|scalar, _| x25519.public_key(scalar)));
    assert!(!leaks(&|scalar, [secret, _]| {
        x25519.agree(scalar, peer, secret);
        BASE
    }));
    assert!(!leaks(&|scalar, [secret, _]| x25519.exchange(scalar, Peer::Point(peer), secret)));
    assert!(!leaks(&|scalar, [secret, _]| x25519.exchange(scalar, Peer::Table(table), secret)));
    assert!(!leaks(&|scalar, [secret, other]| {
        x25519.exchange_and_agree(Job { scalar, peer, secret }, Job { scalar, peer, secret: other })
    }));
    let Some(cpu) = for_test().and_then(ShaCpu::new) else { return };
    assert!(!leaks(&|scalar, [secret, _]| {
        let mut chain = [1; 8];
        let hashing = Hashing::take(cpu, &mut chain, &mut &[[2; 64]; 20][..]);
        x25519.exchange(scalar, Peer::PointAndHashing(peer, hashing), secret)
    }));
}
