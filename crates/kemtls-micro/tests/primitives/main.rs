//! X25519, SHA-256 and ChaCha20-Poly1305 in their portable form. `cargo xtask firmware` runs the
//! same checks on the assembly.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod calls;
mod checks;

use checks::{Function, Random, hex};
use kemtls_micro::{
    Error, chacha,
    x25519::{self, TABLE_LEN, Table},
};

const BASE_POINT: [u8; 32] = {
    let mut point = [0; 32];
    point[0] = 9;
    point
};

fn run(function: Function, inputs: &[&[u8]]) -> Option<Vec<u8>> {
    let inputs = std::array::from_fn(|at| inputs.get(at).copied().unwrap_or_default());
    let mut out = vec![0; 8192];
    let len = calls::CALLS[function as usize](inputs, &mut out)?;
    Some(out[..len].into())
}

#[test]
fn x25519_passes_rfc_7748() {
    checks::x25519_passes_rfc_7748(&mut run);
}

#[test]
fn x25519_passes_the_thousand_iterations_of_rfc_7748() {
    let (mut scalar, mut point) = (BASE_POINT, BASE_POINT);
    for _ in 0..1000 {
        let before = scalar;
        x25519::agree(&before, &point, &mut scalar).unwrap();
        point = before;
    }
    assert_eq!(scalar[..], hex("684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"));
}

#[test]
fn x25519_agrees_with_aws_lc_on_the_curve_and_its_twist() {
    checks::x25519_agrees_with_aws_lc(&mut run, 60);
}

#[test]
fn x25519_refuses_points_of_small_order() {
    checks::x25519_refuses_points_of_small_order(&mut run);
}

#[test]
fn the_field_loses_no_carry() {
    checks::the_field_loses_no_carry(&mut run, 8000);
}

/// Devices store tables, so this file is also the sample of their format.
#[test]
fn the_stored_table_is_that_of_the_base_point() {
    assert!(x25519::table(&BASE_POINT).unwrap() == *include_bytes!("../../src/x25519/base.bin"));
}

#[test]
fn a_table_that_is_damaged_or_for_another_key_is_refused() {
    let [point, other] = [1, 2].map(|byte| x25519::public_key(&[byte; 32]));
    let (table, others) = (x25519::table(&point).unwrap(), x25519::table(&other).unwrap());
    let refuses = |bytes: &[u8]| Table::new(&point, bytes).err() == Some(Error::InvalidTable);
    assert!(!refuses(&table) && refuses(&others) && refuses(&table[1..]) && refuses(&[]));
    for filling in [&others, &[0; TABLE_LEN], &[0xFF; TABLE_LEN]] {
        // As if writing the flash had stopped there.
        for end in (0..TABLE_LEN - 2).step_by(32) {
            assert!(refuses(&[&table[..end], &filling[end..]].concat()));
        }
    }
    for (at, bit) in Random::default().bytes(TABLE_LEN).into_iter().enumerate() {
        let mut damaged = table;
        damaged[at] ^= 1 << (bit % 8);
        assert!(refuses(&damaged));
    }
}

#[test]
fn sha256_and_hmac_agree_with_aws_lc() {
    checks::sha256_and_hmac_agree_with_aws_lc(&mut run);
}

#[test]
fn poly1305_loses_no_carry() {
    checks::poly1305_loses_no_carry(&mut run, 1000);
}

#[test]
fn chacha20_poly1305_agrees_with_aws_lc() {
    checks::chacha20_poly1305_agrees_with_aws_lc(&mut run);
}

#[test]
fn a_forged_record_is_not_decrypted() {
    let mut text = [1; 70];
    assert!(!chacha::open(&[2; 32], &[3; 12], &[], &mut text, &[4; 16]));
    assert_eq!(text, [1; 70]);
}
