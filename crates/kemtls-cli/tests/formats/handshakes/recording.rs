//! A recorded connection, and the KEMs that play its random choices back.
//!
//! A file has a line for each value: its name, a colon, and base64. Libraries may draw from their
//! own generators, so what is recorded is each key share's private key and each encapsulation.
//! Decapsulation, signing and verification are never played back.

use std::{cell::RefCell, fs, io::Write, path::PathBuf};

use base64ct::{Base64, Encoding};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{CryptoError, Kem, KemSizes, Random, SecretBytes};
use kemtls_util::text::hex;

use crate::samples::sample;

thread_local!(static CURRENT: RefCell<Recording> = RefCell::default());

#[derive(Default)]
struct Recording {
    values: Vec<(String, Vec<u8>)>,
    is_live: bool,
}

pub(super) fn file(flow: &str) -> PathBuf {
    sample(&format!("handshakes/{flow}.txt"))
}

/// From now on this thread's values come from the file, and one that it lacks is a failure.
pub(super) fn play(flow: &str) {
    let value = |line: &str| {
        let (name, value) = line.split_once(": ").unwrap();
        (name.into(), Base64::decode_vec(value).unwrap())
    };
    let values = fs::read_to_string(file(flow)).expect(flow).lines().map(value).collect();
    CURRENT.set(Recording { values, is_live: false });
}

/// From now on they are made afresh.
pub(super) fn go_live() {
    CURRENT.set(Recording { values: Vec::new(), is_live: true });
}

/// Never replaces a recording.
pub(super) fn save(flow: &str) {
    let mut file = fs::File::create_new(file(flow)).unwrap();
    for (name, value) in CURRENT.take().values {
        writeln!(file, "{name}: {}", Base64::encode_string(&value)).unwrap();
    }
}

pub(super) fn recorded(name: &str) -> Option<Vec<u8>> {
    CURRENT.with_borrow(|current| {
        current.values.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone())
    })
}

/// Records a value, or checks that it is the recorded one.
pub(super) fn witness(name: &str, found: &[u8]) {
    let expected = value(name, || found.into());
    let same = found.iter().zip(&expected).take_while(|(ours, theirs)| ours == theirs).count();
    assert!(found == expected, "{name} differs from the recording at byte {same}");
}

fn value(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    recorded(name).unwrap_or_else(|| {
        assert!(CURRENT.with_borrow(|current| current.is_live), "the recording has no {name}");
        let value = make();
        CURRENT.with_borrow_mut(|current| current.values.push((name.into(), value.clone())));
        value
    })
}

pub(super) struct RecordedKem {
    pub(super) name: &'static str,
    pub(super) real: &'static dyn Kem,
}

impl Kem for RecordedKem {
    fn sizes(&self) -> KemSizes {
        self.real.sizes()
    }

    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let make = || self.real.generate(&mut SystemRandom).unwrap().to_vec();
        Ok(value(&format!("{} private key", self.name), make).into())
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        self.real.public_key(private_key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        _: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let recipient = hex(&ALGORITHMS.sha256.hash(&[public_key])[..8]);
        let both = value(&format!("ciphertext and secret for {recipient}"), || {
            let secret = self.real.encapsulate(public_key, &mut SystemRandom, ciphertext).unwrap();
            [ciphertext, &*secret].concat()
        });
        let (recorded, secret) = both.split_at(ciphertext.len());
        ciphertext.copy_from_slice(recorded);
        Ok(secret.into())
    }

    fn decapsulate(&self, key: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.real.decapsulate(key, ciphertext)
    }
}

/// The engine's own draws are all of one byte, so that it is free to change their order.
pub(super) struct Constant(pub(super) u8);

impl Random for Constant {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        bytes.fill(self.0);
        Ok(())
    }
}
