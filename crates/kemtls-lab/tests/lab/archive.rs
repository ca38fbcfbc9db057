//! The archive's rows in the lab's experiments.

use std::collections::BTreeSet;

use kemtls::ALGORITHMS;

use crate::kit::{Desk, named, number};

#[test]
fn only_the_lab_links_the_archive() {
    let lock = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.lock");
    let lock: toml::Table = std::fs::read_to_string(lock).unwrap().parse().unwrap();
    let packages = lock["package"].as_array().unwrap();
    // The lock file lists the dependencies of tests too, so this errs on the safe side.
    let links_it = |root: &str| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![root]);
        while let Some(name) = next.pop() {
            let versions = packages.iter().filter(|package| package["name"].as_str() == Some(name));
            let needs = versions.filter_map(|package| package.get("dependencies")?.as_array());
            let needs = needs.flatten().filter_map(|need| need.as_str()?.split(' ').next());
            next.extend(needs.filter(|need| seen.insert(*need)));
        }
        assert!(seen.contains("kemtls-crypto"), "{root}");
        seen.contains("kemtls-archive")
    };
    assert_eq!(["kemtls-lab", "kemtls-cli", "kemtls"].map(links_it), [true, false, false]);
}

/// Level 2 has few rows, but groups, keys and signatures, alone and hybrid.
#[test]
fn all_adds_the_archive_and_rsa_and_says_how_to_get_the_programs() {
    let desk = Desk::new();
    let printed = desk.succeeds("algorithms --all --quick --level 2 --out run");
    desk.marks_every_algorithm("run", &printed);
    let results = desk.results("run");
    let rows = &results["algorithms"];
    let mut table = ALGORITHMS.clone();
    kemtls_archive::extend(&mut table);
    for key in table.key_algorithms().filter(|key| key.info().level == 2) {
        assert!(number(&named(rows, key.info().name)["keygen_us"]["median"]) > 0.0);
    }
    for (name, status, revision, public_key, private_key) in [
        ("sntrup761", "withdrawn", "round 3", 1158, 1763),
        ("Dilithium2", "withdrawn", "round 3.1", 1312, 2528),
    ] {
        let row = named(rows, name);
        assert!(row["status"] == status && row["revision"].as_str().unwrap().starts_with(revision));
        assert!(row["public_key_bytes"] == public_key, "{row}");
        assert!(row["private_key_stored_bytes"] == private_key, "{row}");
    }
    assert!(named(rows, "RSA-3072")["ciphertext_bytes"] == 384 && results["complete"] == true);
    let warnings = results["warnings"].to_string();
    assert!(warnings.contains("NewHope, ThreeBears, SIKE") && warnings.contains("cargo xtask"));
}

#[test]
fn the_archive_runs_only_where_it_is_asked_for() {
    let desk = Desk::new();
    desk.succeeds("algorithms --quick --level 2 --out plain");
    let plain = desk.read("plain/results.json");
    assert!(plain.contains("ML-DSA-44") && !plain.contains("withdrawn"));

    desk.succeeds("algorithms --quick --alg ntru_hps2048509,P256-NTRU-HPS-2048-509 --out named");
    let rows = &desk.results("named")["algorithms"];
    let stored = |name| number(&named(rows, name)["private_key_stored_bytes"]);
    assert_eq!([stored("NTRU-HPS-2048-509"), stored("P256-NTRU-HPS-2048-509")], [935.0, 967.0]);
    assert!(desk.fails(2, "algorithms --alg SIKEp434").contains("cargo xtask"));
}
