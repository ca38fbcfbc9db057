//! `kemtls-micro`: NIST's ACVP cases, which the emulator runs too, and the digests of the known
//! answers of ML-KEM, round-3 Kyber and Kyber-90s.

use anyhow::{Context, Result};
use kemtls_micro::{Kem, study::VARIANTS};
use serde_json::Value;

use super::{
    kat::{self, Generator, Record, same_digest},
    load::{self, Fields},
    suite::{Suite, same},
};

/// A KEM from bytes to bytes, on the host or in the emulator.
pub(crate) trait Operations {
    /// Returns the public and the private key.
    fn generate(&mut self, seed: &[u8]) -> Result<(Vec<u8>, Vec<u8>)>;
    /// Returns the ciphertext and the secret.
    fn encapsulate(&mut self, public_key: &[u8], seed: &[u8]) -> Result<(Vec<u8>, Vec<u8>)>;
    fn decapsulate(&mut self, private_key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>>;
}

impl Operations for Kem {
    fn generate(&mut self, seed: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let mut buffer = vec![0; self.private_key_len()];
        let key = self.generate_from_seed(seed.try_into()?, &mut buffer)?;
        Ok((key.public_key().as_bytes().into(), key.as_bytes().into()))
    }

    fn encapsulate(&mut self, public_key: &[u8], seed: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let (mut ciphertext, mut secret) = (vec![0; self.ciphertext_len()], [0; 32]);
        let key = self.public_key(public_key)?;
        key.encapsulate_from_seed(seed.try_into()?, &mut ciphertext, &mut secret)?;
        Ok((ciphertext, secret.into()))
    }

    fn decapsulate(&mut self, private_key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
        let mut secret = [0; 32];
        self.private_key(private_key)?.decapsulate(ciphertext, &mut secret)?;
        Ok(secret.into())
    }
}

/// Runs every ACVP case of a level, and gives their number.
pub(crate) fn pass_acvp(level: usize, kem: &mut dyn Operations) -> Result<usize> {
    let mut suite = Suite::default();
    acvp(&mut suite, level, kem)?;
    anyhow::ensure!(suite.failed() == 0 && suite.passed() > 0, "ACVP: {suite}");
    Ok(suite.passed())
}

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let file = load::json("kem-kat-digests.json")?;
    let (liboqs, pqclean) = (
        &file["liboqs"]["digests"],
        &file["pqclean_single"]["crate pqcrypto-kyber-0.7.6 META.yml"],
    );
    for (index, level) in [512, 768, 1024].into_iter().enumerate() {
        let kem = |name| {
            let variant = VARIANTS.iter().find(|variant| variant.name == name);
            variant.map(|variant| variant.levels[index]).context("a variant is missing")
        };
        acvp(suite, level, &mut kem("ML-KEM")?)?;
        // Kyber draws its key's two seeds one by one.
        for (name, draws, records, digest) in [
            ("ML-KEM", &[64][..], 100, liboqs[format!("ML-KEM-{level}")].hex("all")?),
            ("round 3", &[32, 32], 100, liboqs[format!("Kyber{level}")].hex("all")?),
            ("round 3", &[32, 32], 1, pqclean.hex(&format!("kyber{level}"))?),
            ("90s", &[32, 32], 1, pqclean.hex(&format!("kyber{level}-90s"))?),
        ] {
            let kem = kem(name)?;
            suite.case(format!("{name} at {level}, {records} known answers"), || {
                let text = kat::text(records, |generator| record(kem, draws, generator))?;
                same_digest("the records", text, &digest)
            });
        }
    }
    Ok(())
}

fn record(mut kem: Kem, draws: &[usize], generator: &mut Generator) -> Result<Record> {
    let seed: Vec<u8> = draws.iter().flat_map(|len| generator.draw(*len)).collect();
    let (pk, sk) = Operations::generate(&mut kem, &seed)?;
    let (ct, ss) = kem.encapsulate(&pk, &generator.draw(32))?;
    same("the receiver's secret", &kem.decapsulate(&sk, &ct)?, &ss)?;
    Ok(Record { pk, sk, ct, ss })
}

fn acvp(suite: &mut Suite, level: usize, kem: &mut dyn Operations) -> Result<()> {
    type Direction = fn(&mut dyn Operations, &Value) -> Result<()>;
    let directions: [(_, Direction); 3] = [
        ("keyGen", |kem, case| {
            let (ek, dk) = kem.generate(&[case.hex("d")?, case.hex("z")?].concat())?;
            same("ek", &ek, &case.hex("ek")?)?;
            same("dk", &dk, &case.hex("dk")?)
        }),
        ("encaps", |kem, case| {
            let (c, k) = kem.encapsulate(&case.hex("ek")?, &case.hex("m")?)?;
            same("c", &c, &case.hex("c")?)?;
            same("k", &k, &case.hex("k")?)
        }),
        ("decaps", |kem, case| {
            same("k", &kem.decapsulate(&case.hex("dk")?, &case.hex("c")?)?, &case.hex("k")?)
        }),
    ];
    let (file, set) = (load::json("ml-kem-acvp.json")?, format!("ML-KEM-{level}"));
    for (name, direction) in directions {
        for case in load::list(&file[name])?.iter().filter(|case| case["set"] == *set) {
            suite.case(format!("{set} {name} {}", case["tcId"]), || direction(kem, case));
        }
    }
    Ok(())
}
