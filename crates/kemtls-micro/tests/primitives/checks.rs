//! What the client's primitives must give. The host's tests ask it of the portable code, and
//! `cargo xtask firmware` of the assembly.

#[path = "reference.rs"]
mod reference;

use aws_lc_rs::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey},
    agreement::{self, PrivateKey, UnparsedPublicKey, X25519},
    digest::{SHA256, digest},
    hmac,
};
use kemtls_micro::x25519::table;

use self::reference::{Modulus, Number, bytes, number, wrapping_sum};

/// The functions of `calls::CALLS`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    PublicKey,
    Ladder,
    Comb,
    Arithmetic,
    Divide,
    Sha256,
    Hmac,
    Poly1305,
    Seal,
    Open,
}

/// Runs a function on at most four inputs, which lie one behind the other.
pub(crate) type Run<'a> = &'a mut dyn FnMut(Function, &[&[u8]]) -> Option<Vec<u8>>;

const P: Modulus = Modulus((u128::MAX >> 1, u128::MAX - 18));

/// RFC 7748, sections 5.2 and 6.1. The second point is on the twist, and has its top bit set.
pub(crate) fn x25519_passes_rfc_7748(run: Run<'_>) {
    let alice = "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a";
    let nine = "0900000000000000000000000000000000000000000000000000000000000000";
    let public = "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a";
    assert_eq!(run(Function::PublicKey, &[&hex(alice)]), Some(hex(public)));
    for case in [
        [
            "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
            "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
            "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
        ],
        [
            "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
            "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
            "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
        ],
        [nine, nine, "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079"],
        [
            alice,
            "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f",
            "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742",
        ],
    ] {
        let [scalar, point, secret] = case.map(hex);
        assert_eq!(agree(run, &scalar, &point).0, Some(secret));
    }
}

/// Half of all points are on the twist, and most of the others have a part of small order.
pub(crate) fn x25519_agrees_with_aws_lc(run: Run<'_>, random_points: usize) {
    let mut random = Random::default();
    let mut points = Vec::from_iter([2, 3, 9, 18].map(|more| wrapping_sum(P.0, (0, more))));
    points.extend([(u128::MAX, u128::MAX), (1 << 127, 9)]);
    points.extend((0..random_points).map(|_| number(&random.bytes(32))));
    let mut tables = 0;
    for (index, point) in points.iter().copied().map(bytes).enumerate() {
        let scalar = match index {
            2 => vec![0; 32],
            5 => vec![0xFF; 32],
            _ => random.bytes(32),
        };
        let theirs = PrivateKey::from_private_key(&X25519, &scalar).unwrap();
        let public_key = theirs.compute_public_key().unwrap().as_ref().to_vec();
        assert_eq!(run(Function::PublicKey, &[&scalar]), Some(public_key));
        let (secret, has_table) = agree(run, &scalar, &point);
        assert!(secret.is_some() && secret == aws_lc(&scalar, &point), "at {point:02x?}");
        tables += usize::from(has_table);
    }
    assert!((3..points.len() - 1).contains(&tables), "the curve or its twist went untried");
}

pub(crate) fn x25519_refuses_points_of_small_order(run: Run<'_>) {
    let of_order_8 = [
        "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
        "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
    ];
    let near_p = [-1, 0, 1].map(|more| (P.0.0, P.0.1.wrapping_add_signed(more)));
    let points = [(0, 0), (0, 1), (1 << 127, 1)].into_iter().chain(near_p).map(bytes);
    for point in points.chain(of_order_8.map(hex)) {
        assert_eq!(aws_lc(&[7; 32], &point), None);
        assert_eq!(agree(run, &[7; 32], &point), (None, false));
    }
}

/// The ladder's secret, which a table must give too, and whether the point has one.
fn agree(run: Run<'_>, scalar: &[u8], point: &[u8]) -> (Option<Vec<u8>>, bool) {
    let (secret, table) =
        (run(Function::Ladder, &[scalar, point]), table(point.try_into().unwrap()));
    for (table, skew) in table.iter().flat_map(|table| [(table, 0), (table, 1 + point[0] % 3)]) {
        assert_eq!(run(Function::Comb, &[scalar, point, &vec![0; skew.into()], table]), secret);
    }
    (secret, table.is_some())
}

fn aws_lc(scalar: &[u8], point: &[u8]) -> Option<Vec<u8>> {
    let key = PrivateKey::from_private_key(&X25519, scalar).unwrap();
    agreement::agree(&key, UnparsedPublicKey::new(&X25519, point), (), |secret| Ok(secret.into()))
        .ok()
}

pub(crate) fn the_field_loses_no_carry(run: Run<'_>, random_pairs: usize) {
    let mut random = Random::default();
    let centres = [(0, 0), (1, 0), (u128::MAX, 0), (1 << 127, 0)];
    let near = |(high, low): Number| {
        [-39, -38, -20, -19, -1, 0, 1, 19]
            .map(|step: i128| wrapping_sum((high, low), ((step >> 127) as u128, step as u128)))
    };
    let edges = Vec::from_iter(centres.into_iter().flat_map(near));
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|a| edges.iter().map(|b| (*a, *b))));
    pairs.extend(
        (0..random_pairs).map(|_| (number(&random.extreme(32)), number(&random.extreme(32)))),
    );

    for batch in pairs.chunks(40) {
        let (a, b): (Vec<_>, Vec<_>) = batch.iter().map(|(a, b)| (bytes(*a), bytes(*b))).unzip();
        let (a, b) = (a.concat(), b.concat());
        let results = run(Function::Arithmetic, &[&a, &b]).unwrap();
        assert_eq!(results.len(), 6 * a.len());
        for (results, pair) in results.chunks(6 * 32).zip(batch) {
            let (a, b) = (P.reduce(pair.0), P.reduce(pair.1));
            let result = |index: usize| number(&results[32 * index..][..32]);
            let [sum, difference, scaled_sum, square, product] =
                [0, 1, 2, 3, 4].map(|index| P.reduce(result(index)));
            assert_eq!((sum, P.sum(difference, b)), (P.sum(a, b), a), "{pair:x?}");
            assert_eq!(scaled_sum, P.sum(P.product((0, 60_833), a), b), "{pair:x?}");
            assert_eq!((square, product), (P.product(a, a), P.product(a, b)), "{pair:x?}");
            assert_eq!(result(5), a);
        }
        // A division takes as long as 50 products, so it gets the first four pairs.
        let quotients = run(Function::Divide, &[&a[..a.len().min(128)], &b]).unwrap();
        for (quotient, pair) in quotients.chunks(32).map(number).zip(batch) {
            let (a, b) = (P.reduce(pair.0), P.reduce(pair.1));
            let is_right = if b == (0, 0) { quotient == b } else { P.product(quotient, b) == a };
            assert!(is_right && quotient < P.0, "{pair:x?}");
        }
    }
}

/// The lengths lie around each boundary of the padding, and the parts at each alignment.
pub(crate) fn sha256_and_hmac_agree_with_aws_lc(run: Run<'_>) {
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(run(Function::Sha256, &[b"abc"]), Some(hex(abc)));
    let mut random = Random::default();
    for len in [0, 1, 32, 55, 56, 57, 63, 64, 65, 119, 120, 128, 129, 130, 131, 1000] {
        let (key, message) = (random.bytes(len), random.bytes(len));
        let (start, end) = message.split_at(len / 3);
        let hashed = run(Function::Sha256, &[start, &[], end]).unwrap();
        assert_eq!(hashed, digest(&SHA256, &message).as_ref());
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
        assert_eq!(run(Function::Hmac, &[&key, &message]).unwrap(), tag.as_ref());
    }
}

pub(crate) fn poly1305_loses_no_carry(run: Run<'_>, random_cases: usize) {
    let (prime, mut random) = (Modulus((3, u128::MAX - 4)), Random::default());
    let mut cases = vec![(vec![0xFF; 32], vec![0xFF; 256])];
    // With r = 1, two blocks make each sum from just below the prime to 2¹³⁰ - 2.
    for less in 0..8 {
        cases.push((bytes((u128::MAX, 1)), bytes((u128::MAX, u128::MAX - less))));
    }
    cases.extend((0..random_cases).map(|_| (random.extreme(32), random.extreme(256))));
    for (key, message) in cases {
        let (s, r) = number(&key);
        let r = (0, r & 0x0FFF_FFFC_0FFF_FFFC_0FFF_FFFC_0FFF_FFFF);
        let step = |sum, block| prime.product(wrapping_sum(sum, (1, number(block).1)), r);
        let tag = message.chunks(16).fold((0, 0), step).1.wrapping_add(s);
        assert_eq!(run(Function::Poly1305, &[&key, &message]).unwrap(), tag.to_le_bytes());
    }
}

pub(crate) fn chacha20_poly1305_agrees_with_aws_lc(run: Run<'_>) {
    let mut random = Random::default();
    for len in [0, 1, 15, 16, 17, 63, 64, 65, 130, 513, 4000] {
        let [key, nonce, aad, text] = [32, 12, len % 37, len].map(|len| random.bytes(len));
        let theirs = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &key).unwrap());
        let (mut sealed, once) = (text.clone(), Nonce::try_assume_unique_for_key(&nonce).unwrap());
        theirs.seal_in_place_append_tag(once, Aad::from(&aad), &mut sealed).unwrap();
        assert_eq!(run(Function::Seal, &[&key, &nonce, &aad, &text]).unwrap(), sealed);
        assert_eq!(run(Function::Open, &[&key, &nonce, &aad, &sealed]), Some(text));
        for at in [0, sealed.len() - 1] {
            let mut damaged = sealed.clone();
            damaged[at] ^= 0x80;
            assert_eq!(run(Function::Open, &[&key, &nonce, &aad, &damaged]), None);
        }
    }
}

pub(crate) fn hex(text: &str) -> Vec<u8> {
    let digits = |at| u8::from_str_radix(text.get(at..at + 2).unwrap(), 16).unwrap();
    (0..text.len()).step_by(2).map(digits).collect()
}

/// The same bytes in each run.
#[derive(Default)]
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            self.0 += 1;
            bytes.extend(digest(&SHA256, &self.0.to_le_bytes()).as_ref());
        }
        bytes[..len].into()
    }

    /// Halves of words, of which most are at an end of their range, and many in runs.
    fn extreme(&mut self, len: usize) -> Vec<u8> {
        let mut half = 0xFFFF;
        let next = |choice: &[u8]| {
            let any = u16::from_le_bytes([choice[0], choice[1]]);
            let new = [0, 0, 1, 0x7FFF, 0x8000, 0xFFFE, 0xFFFF, 0xFFFF, 0xFFFF, any];
            half = new.get(usize::from(choice[0] % 16)).copied().unwrap_or(half);
            half.to_le_bytes()
        };
        self.bytes(len).chunks(2).flat_map(next).collect()
    }
}
