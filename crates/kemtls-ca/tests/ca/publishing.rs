//! The work of signing lists does not multiply with the number of issuers.

use std::{
    cell::RefCell,
    time::{Duration, SystemTime},
};

use kemtls_ca::{Ca, Overwrite};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::Reason;
use kemtls_traits::{CryptoError, SignatureAlgorithm, SignatureScheme, Verifier};

use crate::{
    kit::ca,
    rotation::{issue, lists, rotate},
};

thread_local! {
    static VERIFIED: RefCell<Vec<Vec<u8>>> = RefCell::default();
}

/// Notes each signature that it checks.
struct Noting(&'static dyn Verifier);

impl Verifier for Noting {
    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        VERIFIED.with_borrow_mut(|all| all.push(signature.into()));
        self.0.verify(key, message, signature)
    }
}

/// A folder with so many issuers. Each has a leaf, and the first has 20 revoked ones too.
fn with_issuers(count: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    ca("Ed25519").save(&folder, Overwrite::No).unwrap();
    let first = Ca::open(&folder).unwrap();
    for _ in 0..20 {
        first.revoke(issue(&first).leaf(), Reason::Superseded, SystemTime::now()).unwrap();
    }
    (1..count).for_each(|_| _ = issue(&rotate(&folder)));
    folder
}

#[test]
fn the_signature_of_each_earlier_list_is_checked_once() {
    let (row, mut table) = (ALGORITHMS.signature("Ed25519").unwrap(), ALGORITHMS.clone());
    let SignatureScheme { name, code, oid, verifier, .. } = row.schemes[0];
    let scheme = SignatureScheme::new(name, code, oid, Box::leak(Box::new(Noting(verifier))));
    let (key_len, len) = (row.public_key_len, row.signature_len);
    let schemes = vec![scheme].leak();
    let noting = SignatureAlgorithm::new(row.info, row.oid, key_len, len, schemes, row.signer);
    table.signatures = vec![&*Box::leak(Box::new(noting))].into();

    let folder = with_issuers(3);
    let earlier = lists(&Ca::open(&folder).unwrap());
    let ca = Ca::open_with(&folder, &table).unwrap();
    ca.crls(&earlier, &[], Duration::from_secs(60), &table).unwrap();
    let verified = VERIFIED.take();
    let checks = earlier.iter().map(|list| verified.iter().filter(|it| list.der().ends_with(it)));
    assert_eq!(checks.map(Iterator::count).collect::<Vec<_>>(), [1; 3]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_revoked_certificate_is_read_once_however_many_issuers_sign_a_list() {
    let reads_so_far = || -> u64 {
        let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("syscr: ")).unwrap().parse().unwrap()
    };
    let [two, three] = [2, 3].map(|issuers| {
        let folder = with_issuers(issuers);
        let ca = Ca::open(&folder).unwrap();
        // The first time, it also searches for each former issuer's last leaf.
        assert_eq!(lists(&ca).len(), issuers);
        let before = reads_so_far();
        lists(&ca);
        reads_so_far() - before
    });
    assert!(two >= 20 && three < two + 20, "{two} reads, and then {three}");
}
