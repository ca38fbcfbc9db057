//! A KEM from outside the built-in table, with the five required methods alone. It remembers its
//! shared secrets, so that a test can work out a key schedule for itself.

use std::{cell::RefCell, sync::LazyLock};

use kemtls::{ALGORITHMS, algorithms::*};

use super::{Item, contains};

pub const NAME: &str = "Thesis-KEM";
pub const SCHEME: u16 = 0xFFF0;

const INFO: Info = Info::new(NAME, Family::PostQuantum, 1, Status::Experimental);
static GROUP: Group = Group::new(INFO, 0xFEF0, &Thesis);
static ROW: KemAlgorithm = KemAlgorithm::new(INFO, SCHEME, "1.3.6.1.4.1.32473.1", &Thesis);

/// The built-in table, with this KEM as a group and as a certificate's key.
pub static TABLE: LazyLock<Algorithms> = LazyLock::new(|| {
    let mut table = ALGORITHMS.clone();
    table.groups.to_mut().push(&GROUP);
    table.kems.to_mut().push(&ROW);
    table
});

thread_local! {
    static ENCAPSULATED: RefCell<Vec<(Vec<u8>, Vec<u8>)>> = RefCell::default();
}

/// The shared secret behind the ciphertext that a message holds.
pub fn secret_in(message: &Item) -> Vec<u8> {
    ENCAPSULATED.with_borrow(|all| {
        all.iter().rfind(|(ciphertext, _)| contains(&message.body, ciphertext)).unwrap().1.clone()
    })
}

struct Thesis;

fn inner() -> &'static dyn Kem {
    ALGORITHMS.kem("ML-KEM-512").unwrap().kem
}

impl Kem for Thesis {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(800, 768)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        inner().generate(random)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        inner().public_key(private_key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let secret = inner().encapsulate(public_key, random, ciphertext)?;
        ENCAPSULATED.with_borrow_mut(|all| all.push((ciphertext.to_vec(), secret.to_vec())));
        Ok(secret)
    }

    fn decapsulate(&self, private: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        inner().decapsulate(private, ciphertext)
    }
}
