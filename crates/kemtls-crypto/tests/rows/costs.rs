//! What the rows say of their cost and their primitives agrees with what their names say.

use kemtls_crypto::{ALGORITHMS, back_ends};
use kemtls_traits::{Cost, Info};

fn rows() -> impl Iterator<Item = &'static Info> {
    let groups = ALGORITHMS.groups.iter().map(|row| &row.info);
    groups.chain(ALGORITHMS.key_algorithms().map(|row| row.info()))
}

#[test]
fn codes_hashes_and_plain_lattices_are_slow_and_rsa_is_with_its_private_key() {
    for row in rows() {
        let slow = ["HQC", "BIKE", "McEliece", "Frodo", "SLH-DSA"];
        let expected = match row.name {
            "RSA" => Cost::SlowPrivateKey,
            name if slow.iter().any(|part| name.contains(part)) => Cost::Slow,
            _ => Cost::Quick,
        };
        assert_eq!(row.cost, expected, "{}", row.name);
    }
}

#[test]
fn a_back_end_serves_each_row_that_holds_its_primitive_and_no_other() {
    for (back_end, part) in back_ends().iter().zip(["X25519", "MLKEM", "MLDSA"]) {
        for row in rows() {
            let holds_it = row.name.replace('-', "").contains(part);
            assert_eq!(back_end.serves(row), holds_it, "{} in {}", back_end.operation, row.name);
        }
    }
}
