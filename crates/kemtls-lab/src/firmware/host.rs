//! The variants of `kemtls-micro` on this machine.

use anyhow::{Result, ensure};
use kemtls_crypto::SystemRandom;
use kemtls_micro::{Kem, study::VARIANTS};
use kemtls_traits::{Algorithms, Random};

use crate::{
    algorithms::{Row, Subject},
    status::AlgorithmStatus,
    timing::{Measurable, Operation, Slot, operation},
};

pub(super) enum Candidate {
    Variant(&'static str, &'static Kem),
    Classical(Subject),
}

pub(super) fn subjects(table: &Algorithms) -> Vec<Candidate> {
    let classical = table.group("X25519").map(|group| Candidate::Classical(Subject::Group(group)));
    let variants = VARIANTS
        .iter()
        .flat_map(|variant| variant.levels.iter().map(|kem| Candidate::Variant(variant.name, kem)));
    classical.into_iter().chain(variants).collect()
}

impl Measurable for Candidate {
    type Row = Row;

    fn name(&self) -> String {
        match self {
            Self::Variant(variant, kem) => super::name(variant, kem.level()),
            Self::Classical(subject) => subject.name(),
        }
    }

    fn prepare(&self) -> Result<(Row, Vec<Operation>)> {
        let (variant, kem) = match *self {
            Self::Variant(variant, kem) => (variant, kem),
            Self::Classical(subject) => return subject.prepare(),
        };
        let AlgorithmStatus { name, status, revision } =
            super::algorithm_status(variant, kem.level());
        let row = Row {
            name,
            kind: "kem".into(),
            status,
            revision,
            family: "post-quantum".into(),
            level: (kem.level() / 128 - 3) as u8,
            public_key_bytes: kem.public_key_len(),
            ciphertext_bytes: Some(kem.ciphertext_len()),
            private_key_stored_bytes: kem.private_key_len(),
            ..Row::default()
        };
        Ok((row, operations(kem)?))
    }

    fn slots(row: &mut Row) -> Vec<Slot<'_>> {
        Subject::slots(row)
    }
}

/// Keys are checked as they are taken in, as in the firmware.
fn operations(kem: &'static Kem) -> Result<Vec<Operation>> {
    let mut private_key = vec![0; kem.private_key_len()];
    let mut ciphertext = vec![0; kem.ciphertext_len()];
    let (mut sent, mut received) = ([0; 32], [0; 32]);
    let key = kem.generate_from_seed(&seed()?, &mut private_key)?;
    key.public_key().encapsulate_from_seed(&seed()?, &mut ciphertext, &mut sent)?;
    key.decapsulate(&ciphertext, &mut received)?;
    ensure!(sent == received, "decapsulation gives another secret than encapsulation");
    let public_key = key.public_key().as_bytes().to_vec();

    let keygen = operation(move || {
        let (seed, mut buffer) = (seed()?, vec![0; kem.private_key_len()]);
        Ok(move || kem.generate_from_seed(&seed, &mut buffer).map(drop))
    });
    let encaps = operation(move || {
        let (key, seed, mut out) = (public_key.clone(), seed()?, vec![0; kem.ciphertext_len()]);
        Ok(move || kem.public_key(&key)?.encapsulate_from_seed(&seed, &mut out, &mut sent))
    });
    let decaps = operation(move || {
        let (key, ciphertext) = (private_key.clone(), ciphertext.clone());
        Ok(move || kem.private_key(&key)?.decapsulate(&ciphertext, &mut received))
    });
    Ok(vec![keygen, encaps, decaps])
}

fn seed<const LEN: usize>() -> Result<[u8; LEN]> {
    let mut seed = [0; LEN];
    SystemRandom.fill(&mut seed)?;
    Ok(seed)
}
