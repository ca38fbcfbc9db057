//! A KEM that is wrong, or that panics, costs only its own figures.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use kemtls::ALGORITHMS;
use kemtls_traits::{CryptoError, Family, Group, Info, Kem, KemSizes, Random, SecretBytes, Status};

use super::*;
use crate::run::Options;

/// A KEM of one byte, whose decapsulation is this function.
struct Toy(fn() -> u8);

impl Kem for Toy {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(1, 1)
    }

    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(SecretBytes::zeroed(1))
    }

    fn public_key(&self, _: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(vec![0])
    }

    fn encapsulate(
        &self,
        _: &[u8],
        _: &mut dyn Random,
        _: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        Ok(SecretBytes::zeroed(1))
    }

    fn decapsulate(&self, _: &[u8], _: &[u8]) -> Result<SecretBytes, CryptoError> {
        Ok(vec![self.0()].into())
    }
}

fn toy(name: &'static str, decapsulate: fn() -> u8) -> Subject {
    let info = Info::new(name, Family::PostQuantum, 1, Status::Experimental);
    let kem: &'static Toy = Box::leak(Box::new(Toy(decapsulate)));
    Subject::Group(Box::leak(Box::new(Group::new(info, 0xFEF0, kem))))
}

#[test]
#[cfg(target_os = "linux")]
fn a_kem_that_panics_in_a_handshake_fails_that_handshake() {
    use crate::{
        handshakes::{
            Client,
            path::{Path, Route},
        },
        setup::Setup,
    };

    let Subject::Group(group) = toy("panics", || panic!("a library's own")) else { panic!() };
    let mut table = ALGORITHMS.clone();
    table.groups.to_mut().push(group);
    let table = &*Box::leak(Box::new(table));
    let path = Path::new(
        None,
        crate::link::Queues::Shared,
        "reno",
        std::time::Duration::from_secs(120),
        1,
    )
    .unwrap();
    let path = path.served(crate::server::Registry::new(table, "reno")).unwrap();
    let classical = Setup::classical(table).unwrap();
    let outcomes = [Setup { group, ..classical.clone() }, classical].map(|setup| {
        let sample = Client::prepare(&path, &setup, table).unwrap().measure(Route::Measured);
        sample.err().map(|error| error.to_string())
    });
    assert_eq!(outcomes, [Some("it panicked".into()), None]);
}

#[test]
fn a_kem_that_is_wrong_or_panics_loses_its_own_row_and_no_other() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let subjects = [
        toy("wrong", || 1),
        toy("panics", || panic!("a library's own")),
        toy("wrong later", || u8::from(CALLS.fetch_add(1, Relaxed) > 4)),
        toy("sound", || 0),
    ];
    let folder = tempfile::tempdir().unwrap();
    let finished = Lab::run(&ALGORITHMS, &Options::new(Some(folder.path().into()), false), |lab| {
        let rows = measure(lab, &subjects, Effort::Quick)?;
        assert_eq!(rows.iter().map(|row| &row.name).collect::<Vec<_>>(), ["sound", "X25519"]);
        Ok(())
    });
    finished.unwrap().outcome.unwrap();
    let results = std::fs::read_to_string(folder.path().join("results.json")).unwrap();
    for warning in [
        "wrong is left out: decapsulation gives another secret",
        "panics is left out: it panicked",
        "wrong later is left out: decapsulation gives another secret",
    ] {
        assert!(results.contains(warning), "{warning}");
    }
}
