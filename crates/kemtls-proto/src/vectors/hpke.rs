//! HPKE's key schedule and exporter: from `shared_secret` to each `exported_value`.

use kemtls_crypto::ALGORITHMS;

use super::{bytes, load, pass_over, same};
use crate::hpke::export;

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn exports_are_those_of_rfc_9180() {
    check("hpke-rfc9180/appendix-a.json");
}

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn exports_are_those_of_the_post_quantum_draft() {
    check("hpke-pq/test-vectors.json");
}

fn check(file: &str) {
    let mut checked = 0;
    for (number, case) in load(file).as_array().unwrap().iter().enumerate() {
        let [mode, kdf_id, kem_id, aead_id] = ["mode", "kdf_id", "kem_id", "aead_id"]
            .map(|field| u16::try_from(case[field].as_u64().unwrap()).unwrap());
        if mode != 0 {
            pass_over("modes but base");
            continue;
        }
        if kdf_id != 1 {
            pass_over("KDFs but HKDF-SHA256");
            continue;
        }
        let (secret, info) = (bytes(&case["shared_secret"]), bytes(&case["info"]));
        for expected in case["exports"].as_array().unwrap() {
            let context = bytes(&expected["exporter_context"]);
            let ours = export(ALGORITHMS.sha256, [kem_id, aead_id], &secret, &info, &context);
            same(format_args!("{file}, case {number}"), &ours, &bytes(&expected["exported_value"]));
            checked += 1;
        }
    }
    assert!(checked > 0, "{file} has no case for us");
}
