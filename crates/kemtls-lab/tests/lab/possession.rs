//! `possession`: the rows for proofs, and for keys without one.

use crate::kit::{Desk, named, number};

#[test]
fn more_parties_give_a_shorter_and_slower_proof() {
    let desk = Desk::new();
    let printed =
        desk.succeeds("possession --quick --alg ml-kem-512 --parties 1024,\t32,256 --out run");
    desk.marks_every_algorithm("run", &printed);
    let rows = &desk.results("run")["possession"];
    let with = |parties: u32| {
        rows.as_array().unwrap().iter().find(|row| row["parties"] == parties).unwrap()
    };
    assert!(with(256)["proof_bytes"] == 36_739 && with(256)["repetitions"] == 16);
    assert!(number(&with(1024)["proof_bytes"]) < number(&with(32)["proof_bytes"]));
    let time = |row: &serde_json::Value| number(&row["generate_us"]["median"]);
    let plain = named(rows, "ML-KEM-512");
    assert!(plain["method"] == "plain" && time(plain) < time(with(32)));
    assert!(time(with(32)) < time(with(1024)));

    let chart = desk.read("run/charts/possession-ml-kem-512-proving-log.svg");
    for label in ["N = 1024 *", "N = 31 †", "ML-KEM-512, no proof", "ECDSA-P256"] {
        assert!(chart.contains(&format!(">{label}<")), "{label}");
    }
}

#[test]
fn a_kem_or_a_number_of_parties_without_a_proof_is_refused() {
    let desk = Desk::new();
    assert!(desk.fails(2, "possession --alg P256-HQC-1").contains("P256-HQC-1"));
    assert!(desk.fails(2, "possession --parties 100").contains("100"));
}
