//! The variants of `kemtls-micro` on this machine.

use std::iter::repeat;

use anyhow::{Result, ensure};
use kemtls_crypto::SystemRandom;
use kemtls_micro::{
    Kem,
    study::{VARIANTS, Variant, variants_with},
};
use kemtls_traits::{Algorithms, Random};

use super::software::Software;
use crate::{
    algorithms::{Row, Subject},
    status::AlgorithmStatus,
    timing::{Measurable, Operation, Slot, operation},
};

static IN_SOFTWARE: [Variant; 3] = variants_with::<Software>();

pub(super) enum Candidate {
    /// The end of its name says whether it is held to software.
    Variant(&'static str, &'static Kem, &'static str),
    Classical(Subject),
}

pub(super) fn subjects(table: &Algorithms) -> Vec<Candidate> {
    let classical = table.group("X25519").map(|group| Candidate::Classical(Subject::Group(group)));
    let variants =
        VARIANTS.iter().zip(repeat("")).chain(IN_SOFTWARE.iter().zip(repeat(super::IN_SOFTWARE)));
    let variants = variants.flat_map(|(variant, ending)| {
        variant.levels.iter().map(move |kem| Candidate::Variant(variant.name, kem, ending))
    });
    classical.into_iter().chain(variants).collect()
}

impl Measurable for Candidate {
    type Row = Row;

    fn name(&self) -> String {
        match self {
            Self::Variant(variant, kem, ending) => super::name(variant, kem.level()) + ending,
            Self::Classical(subject) => subject.name(),
        }
    }

    fn prepare(&self) -> Result<(Row, Vec<Operation>)> {
        let (variant, kem) = match *self {
            Self::Variant(variant, kem, _) => (variant, kem),
            Self::Classical(subject) => return subject.prepare(),
        };
        let AlgorithmStatus { status, revision, .. } =
            super::algorithm_status(variant, kem.level());
        let row = Row {
            name: self.name(),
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

    fn labels(row: &Row) -> ([String; 2], &'static [&'static str]) {
        Subject::labels(row)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_in_software_gives_the_same_bytes() {
        let outputs = |kem: &Kem| {
            let (mut private, mut sealed) =
                (vec![0; kem.private_key_len()], vec![0; kem.ciphertext_len()]);
            let (key, mut secret) =
                (kem.generate_from_seed(&[1; 64], &mut private).unwrap(), [0; 32]);
            key.public_key().encapsulate_from_seed(&[2; 32], &mut sealed, &mut secret).unwrap();
            (private, sealed, secret)
        };
        for variant in &IN_SOFTWARE {
            let usual = VARIANTS.iter().find(|usual| usual.name == variant.name).unwrap();
            assert!(variant.levels.each_ref().map(outputs) == usual.levels.each_ref().map(outputs));
        }
    }
}
