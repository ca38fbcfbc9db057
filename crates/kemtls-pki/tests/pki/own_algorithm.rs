//! A row from outside the built-in table needs nothing but itself.

use std::{sync::LazyLock, time::SystemTime};

use kemtls_ca::*;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::*;
use kemtls_traits::{Family, Info, KemAlgorithm, KeyAlgorithm, Status};

use crate::kit::*;

const OID: &str = "2.25.329800735698586629295641978511506172918";

static ROW: LazyLock<KemAlgorithm> = LazyLock::new(|| {
    let info = Info::new("Thesis-KEM", Family::PostQuantum, 1, Status::Experimental);
    KemAlgorithm::new(info, 0xFFF0, OID, ALGORITHMS.kem("ML-KEM-512").unwrap().kem)
});

#[test]
fn a_researchers_kem_is_issued_stored_and_verified_with_their_table() {
    let mut table = ALGORITHMS.clone();
    table.kems.to_mut().push(&ROW);
    let signature = table.signature("ML-DSA-44").unwrap();
    let ca = Ca::new_with(signature, signature, &table).unwrap();
    let identity = ca.issue(&Request::new(&[HOST], KeyAlgorithm::Kem(&ROW))).unwrap();
    let (key_file, chain) = (identity.key().to_pem(), identity.chain().certificates());
    let chain: Vec<_> = chain.collect();

    let peer = ca.trust_store().verify(&chain, Purpose::Any, SystemTime::now()).unwrap();
    assert!(peer.is_post_quantum());
    let key = PrivateKey::from_bytes_with(&key_file, &table).unwrap();
    assert_eq!(*peer.public_key(), key.public_key());

    assert_says(PrivateKey::from_bytes(&key_file).unwrap_err(), OID);
    let stock = TrustStore::from_bytes(ca.root().to_pem().as_bytes()).unwrap();
    assert_says(stock.verify(&chain, Purpose::Any, SystemTime::now()).unwrap_err(), OID);
}

#[test]
fn a_signature_that_is_taken_out_of_the_table_is_not_accepted() {
    let mut table = ALGORITHMS.clone();
    table.signatures.to_mut().retain(|row| row.info.is_post_quantum());
    let path = Path::new();
    let store = TrustStore::from_bytes_with(&path.root.self_signed(), &table).unwrap();
    refused!(verify(&store, &path.chain()), VerifyError::UnsupportedAlgorithm(_));
}
