//! The whole lab, with a KEM of your own in it.
//!
//! ```sh
//! lab() { cargo run --release -p kemtls-lab --example own_kem -- "$@"; }
//! lab algorithms --alg Thesis-KEM,ML-KEM-512
//! lab cpu --hybrid Thesis-KEM --auth Thesis-KEM
//! lab handshakes --groups Thesis-KEM --auth Thesis-KEM
//! lab load --groups Thesis-KEM --auth Thesis-KEM
//! lab choose --level 1 --allow-pure
//! ```
//!
//! The KEM here runs ML-KEM-512 twice and joins the secrets. It stands in for yours, and is no
//! design to copy.

use std::process::ExitCode;

use kemtls::{
    ALGORITHMS,
    algorithms::{
        CryptoError, Family, Group, Info, Kem, KemAlgorithm, KemSizes, Random, SecretBytes, Status,
    },
};

const INFO: Info = Info::new("Thesis-KEM", Family::PostQuantum, 1, Status::Experimental);

// The numbers are from TLS's private ranges, and the OID from the arc for documentation.
static GROUP: Group = Group::new(INFO, 0xFEF0, &Thesis);
static KEY: KemAlgorithm = KemAlgorithm::new(INFO, 0xFFF0, "1.3.6.1.4.1.32473.1", &Thesis);

fn main() -> ExitCode {
    let mut algorithms = ALGORITHMS.clone();
    algorithms.groups.to_mut().push(&GROUP);
    algorithms.kems.to_mut().push(&KEY);
    kemtls_lab::run(algorithms)
}

struct Thesis;

impl Kem for Thesis {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(2 * 800, 2 * 768)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(SecretBytes::concat(&[&half()?.generate(random)?, &half()?.generate(random)?]))
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        let (first, second) = split(private_key);
        Ok([half()?.public_key(first)?, half()?.public_key(second)?].concat())
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let (keys, out) = (split(public_key), ciphertext.split_at_mut(ciphertext.len() / 2));
        let first = half()?.encapsulate(keys.0, random, out.0)?;
        Ok(SecretBytes::concat(&[&first, &half()?.encapsulate(keys.1, random, out.1)?]))
    }

    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        let (keys, ciphertexts) = (split(private_key), split(ciphertext));
        let first = half()?.decapsulate(keys.0, ciphertexts.0)?;
        Ok(SecretBytes::concat(&[&first, &half()?.decapsulate(keys.1, ciphertexts.1)?]))
    }
}

/// It checks the length and content of each half that it is given.
fn half() -> Result<&'static dyn Kem, CryptoError> {
    let row = ALGORITHMS.kems.iter().find(|row| row.info.name == "ML-KEM-512");
    row.map(|row| row.kem).ok_or(CryptoError::Failed("the table has no ML-KEM-512"))
}

fn split(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.len() / 2)
}
