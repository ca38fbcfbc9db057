use std::{collections::HashSet, fmt::Debug, hash::Hash};

use kemtls_crypto::ALGORITHMS;
use kemtls_traits::{Family, Info, Status};

fn assert_unique<T: Eq + Hash + Debug + Clone>(values: impl Iterator<Item = T>) {
    let mut seen = HashSet::new();
    values.for_each(|value| assert!(seen.insert(value.clone()), "{value:?} is used twice"));
}

fn spellings(info: &Info) -> impl Iterator<Item = String> {
    let names = [&[info.name], info.aliases].concat().into_iter();
    names.flat_map(|name| [name.to_owned(), name.to_lowercase().replace('-', "_")])
}

#[test]
fn every_name_and_alias_finds_its_own_row() {
    for &row in ALGORITHMS.groups.iter() {
        spellings(&row.info).for_each(|name| assert_eq!(ALGORITHMS.group(&name), Ok(row)));
    }
    for row in ALGORITHMS.key_algorithms() {
        spellings(row.info()).for_each(|name| assert_eq!(ALGORITHMS.key_algorithm(&name), Ok(row)));
    }
}

#[test]
fn names_from_other_tools_find_the_row_that_they_mean() {
    for (given, meant) in [
        ("MLKEM768-X25519", "X25519MLKEM768"),
        ("p256_mlkem768", "SecP256r1MLKEM768"),
        ("mlkem768_p256", "SecP256r1MLKEM768"),
        ("mlkem768_p384", "P384-MLKEM768"),
        ("mlkem512_p256", "P256-MLKEM512"),
        ("p384_mlkem1024", "SecP384r1MLKEM1024"),
        ("ML-KEM-768", "MLKEM768"),
        ("p256_hqc128", "P256-HQC-1"),
        ("hqc256", "HQC-5"),
        ("p384_bikel3", "P384-BIKE-L3"),
        ("p521_frodo1344shake", "P521-FrodoKEM-1344"),
        ("prime256v1", "P-256"),
    ] {
        assert_eq!(ALGORITHMS.group(given).unwrap().info.name, meant);
    }
    for (given, meant) in [
        ("xwing", "MLKEM768-X25519"),
        ("X25519MLKEM768", "MLKEM768-X25519"),
        ("p384_mlkem768", "MLKEM768-P384"),
        ("MLKEM512-P256", "P256-MLKEM512"),
        ("p256_hqc128", "P256-HQC-1"),
        ("bikel5_p521", "P521-BIKE-L5"),
        ("frodo976shake", "FrodoKEM-976"),
        ("p256_mldsa65", "MLDSA65-ECDSA-P256"),
        ("SecP256r1MLKEM768", "MLKEM768-P256"),
        ("SecP384r1MLKEM1024", "MLKEM1024-P384"),
        ("secp256r1-mlkem512", "P256-MLKEM512"),
        ("hqc5_secp521r1", "P521-HQC-5"),
        ("mldsa65_secp256r1", "MLDSA65-ECDSA-P256"),
        ("secp521r1_mldsa87", "MLDSA87-ECDSA-P521"),
        ("mldsa87", "ML-DSA-87"),
        ("ecdsa", "ECDSA-P256"),
        ("P-384", "ECDSA-P384"),
    ] {
        assert_eq!(ALGORITHMS.key_algorithm(given).unwrap().info().name, meant);
    }
}

#[test]
fn p256_with_ml_kem_512_has_ianas_number_by_its_standard_name_and_keeps_the_old_one() {
    let code = |name| ALGORITHMS.group(name).unwrap().code;
    assert_eq!(["SecP256r1MLKEM512", "secp256r1_mlkem512"].map(code), [0x11E9; 2]);
    assert_eq!(["P256-MLKEM512", "p256_mlkem512"].map(code), [0x2F4B; 2]);
}

#[test]
fn only_the_two_parts_of_a_hybrid_may_change_places() {
    for name in ["r1secp256", "v1prime256", "r1mlkem768secp256"] {
        assert!(ALGORITHMS.group(name).is_err(), "{name}");
    }
    assert!(ALGORITHMS.key_algorithm("shake-frodokem-640").is_err());
}

#[test]
fn numbers_and_oids_are_unique() {
    let (kems, signatures) = (ALGORITHMS.kems.iter(), ALGORITHMS.signatures.iter());
    let schemes = signatures.clone().flat_map(|row| row.schemes);

    assert_unique(ALGORITHMS.groups.iter().map(|row| row.code));
    assert_unique(ALGORITHMS.cipher_suites.iter().map(|row| row.code));
    assert_unique(kems.clone().map(|row| row.hpke_id));
    assert_unique(schemes.clone().map(|scheme| scheme.name));
    let handshake_codes = schemes.filter(|scheme| scheme.signs_handshakes).map(|s| s.code);
    assert_unique(kems.clone().map(|row| row.scheme).chain(handshake_codes));

    let other_oids = kems.clone().flat_map(|row| row.other_forms).map(|form| form.oid);
    let kem_oids = kems.map(|row| row.oid).chain(other_oids).map(|oid| (oid, &[][..]));
    assert_unique(kem_oids.chain(signatures.clone().map(|row| (row.oid, row.parameters))));
    for row in signatures {
        assert_unique(row.schemes.iter().map(|scheme| (scheme.oid, scheme.parameters)));
    }
}

#[test]
fn the_standard_groups_are_the_registered_ones_hybrids_first() {
    let standard = ALGORITHMS.groups.iter().filter(|row| row.info.status == Status::Standard);
    assert_eq!(
        standard.map(|row| row.code).collect::<Vec<_>>(),
        [0x11EC, 0x11EB, 0x11ED, 0x0201, 0x0202, 0x0200, 0x001D, 0x0017, 0x0018, 0x0019],
    );
}

#[test]
fn keys_are_preferred_hybrid_then_post_quantum_then_classical() {
    let rank = |info: &Info| (!info.is_post_quantum(), info.family != Family::Hybrid);
    assert!(ALGORITHMS.kems.is_sorted_by_key(|row| rank(&row.info)));
    assert!(ALGORITHMS.signatures.is_sorted_by_key(|row| rank(&row.info)));
    assert_eq!(ALGORITHMS.kems[0].info.name, "MLKEM768-X25519");
    assert_eq!(ALGORITHMS.signatures[0].info.name, "MLDSA65-ECDSA-P256");
}

#[test]
fn exactly_the_post_quantum_rows_have_a_level_and_a_revision() {
    let groups = ALGORITHMS.groups.iter().map(|row| &row.info);
    for info in groups.chain(ALGORITHMS.key_algorithms().map(|row| row.info())) {
        assert_eq!(info.is_post_quantum(), (1..=5).contains(&info.level), "{}", info.name);
        assert_eq!(info.is_post_quantum(), info.revision.is_some(), "{}", info.name);
    }
}
