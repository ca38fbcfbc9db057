//! The tables of `docs/wire-format.md` hold exactly the rows of the algorithm table.

use std::fs;

use kemtls_crypto::ALGORITHMS;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/wire-format.md");

/// Compares the first cells of each row of the table whose header begins so. `ARC` stands for the
/// OID that the page gives it.
#[track_caller]
fn assert_table(header: &str, expected: impl Iterator<Item = Vec<String>>) {
    let page = fs::read_to_string(PAGE).unwrap();
    let arc = page.lines().find_map(|line| line.strip_prefix("ARC = ")).unwrap();
    let mut expected: Vec<_> = expected.collect();
    let lines = page.lines().skip_while(|line| !line.starts_with(header)).skip(2);
    let rows = lines.take_while(|line| line.starts_with('|')).map(|line| {
        let cells = line.split('|').skip(1).take(expected[0].len());
        cells.map(|cell| cell.trim().replace("ARC", arc)).collect::<Vec<_>>()
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    expected.sort();
    assert_eq!(rows, expected);
}

fn number(code: u16) -> String {
    format!("0x{code:04X}")
}

#[test]
fn the_groups_are_listed() {
    let rows = ALGORITHMS.groups.iter().map(|row| {
        let sizes = row.kem.sizes();
        let (client, server) = (sizes.public_key.to_string(), sizes.ciphertext.to_string());
        vec![row.info.name.into(), number(row.code), client, server]
    });
    assert_table("| Group | Number |", rows);
}

#[test]
fn the_kems_are_listed() {
    let rows = ALGORITHMS.kems.iter().map(|row| {
        vec![
            row.info.name.into(),
            number(row.scheme),
            number(row.hpke_id),
            row.oid.into(),
            row.kem.sizes().public_key.to_string(),
            row.kem.sizes().ciphertext.to_string(),
        ]
    });
    assert_table("| KEM | Scheme |", rows);
}

#[test]
fn the_other_oids_of_kems_are_listed() {
    let rows = ALGORITHMS.kems.iter().flat_map(|row| {
        row.other_forms.iter().map(|form| vec![form.oid.into(), row.info.name.into()])
    });
    assert_table("| OID | KEM |", rows);
}

#[test]
fn the_signatures_are_listed() {
    let rows = ALGORITHMS.signatures.iter().flat_map(|row| {
        let size = |len: usize| match row.info.name {
            "RSA" => "varies".into(),
            _ => len.to_string(),
        };
        row.schemes.iter().filter(|scheme| scheme.signs_handshakes).map(move |scheme| {
            let (key, signature) = (size(row.public_key_len), size(row.signature_len));
            vec![scheme.name.into(), number(scheme.code), row.oid.into(), key, signature]
        })
    });
    assert_table("| Signature | Scheme |", rows);
}

#[test]
fn the_cipher_suites_are_listed() {
    let rows = ALGORITHMS.cipher_suites.iter().map(|suite| {
        assert!(suite.record_limit.is_power_of_two());
        vec![suite.name.into(), number(suite.code), format!("2^{}", suite.record_limit.ilog2())]
    });
    assert_table("| Cipher suite | Number |", rows);
}
