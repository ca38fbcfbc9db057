//! An optional algorithm is either in the table, or refused with the name of its feature. Alone,
//! this package is built without those features, and with the workspace it has them all.

#![allow(clippy::unwrap_used)]

use kemtls_crypto::ALGORITHMS;
use kemtls_x509::algorithm::Identifier;

const ARC: &str = "1.2.840.113556.1.8000.2554.41764.40400.37167.17812.34671.12474554.4226936";

#[test]
fn an_optional_algorithm_is_there_or_names_its_feature_by_name_and_by_oid() {
    for (name, oid, feature) in [
        ("frodokem-976", format!("{ARC}.1.26"), "frodo"),
        ("P256-McEliece348864", format!("{ARC}.1.22"), "mceliece"),
        ("SLH-DSA-SHA2-128s", "2.16.840.1.101.3.4.3.20".into(), "slh-dsa"),
    ] {
        let by_name = ALGORITHMS.key_algorithm(name);
        let by_oid = Identifier { oid, parameters: &[] }.key_algorithm(ALGORITHMS.key_algorithms());
        if ALGORITHMS.left_out.iter().any(|family| family.feature == feature) {
            for message in [by_name.unwrap_err().to_string(), by_oid.unwrap_err().to_string()] {
                assert!(message.contains(&format!("the Cargo feature `{feature}`")), "{message}");
            }
        } else {
            assert_eq!(by_name.unwrap(), by_oid.unwrap());
        }
    }
}
