//! Every KEM in the cycle model: its answers are checked, and its costs measured.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::kem::{self as aws, DecapsulationKey, EncapsulationKey};
use kemtls_micro::{Kem, study::VARIANTS};
use kemtls_util::text::hex;
use serde_json::{Value, json};

use super::{
    build::Builder,
    elf::Image,
    emulator::{Emulator, Loaded, bytes, number},
    leaks,
};
use crate::vectors::micro::{Operations, pass_acvp};

pub(super) const OURS: &str = "kemtls-micro";

/// The lengths of the fields of `kem_bench::Buffers`.
const BUFFERS: [usize; 5] = [64, 32, 3168, 1568, 1568];

pub(super) struct Figures {
    pub(super) implementation: &'static str,
    pub(super) variant: &'static str,
    pub(super) kem: Kem,
    /// The cycles of key generation, encapsulation and decapsulation.
    pub(super) cycles: [usize; 3],
    pub(super) stacks: [usize; 3],
    pub(super) flash: usize,
}

pub(super) fn run(builder: &Builder, emulator: &mut Emulator) -> Result<Vec<Figures>> {
    let mut all = Vec::new();
    for implementation in [OURS, "ml-kem", "libcrux-ml-kem"] {
        let library = builder.kem_library(implementation)?;
        let variants = if implementation == OURS { VARIANTS } else { &VARIANTS[..1] };
        for (index, variant) in variants.iter().enumerate() {
            for kem in variant.levels {
                let name = format!("{implementation}: {} at {}", variant.name, kem.level());
                let table = match implementation {
                    OURS => format!("kemtls_micro_{index}_{}", kem.level()),
                    other => format!("{}_{}", other.replace('-', "_"), kem.level()),
                };
                let image = builder.link(&library, &table)?;
                let mut emulated = Emulated::new(emulator, &image, &table, kem)?;
                let [cycles, stacks] = measure(&mut emulated).with_context(|| name.clone())?;
                if index == 0 {
                    refuses_bad_keys(&mut emulated).with_context(|| name.clone())?;
                }
                if index == 0 && implementation == OURS {
                    let cases = pass_acvp(kem.level(), &mut emulated).context(name.clone())?;
                    agrees_with_aws_lc(&mut emulated).context(name.clone())?;
                    let faults = leaks::of_kem(&mut emulated)?;
                    ensure!(faults.is_empty(), "{name}: {}", faults.join("; "));
                    eprintln!(
                        "{name} passes {cases} ACVP cases, agrees with AWS-LC, leaks nothing"
                    );
                }
                let (variant, flash) = (variant.name, image.flash_bytes);
                all.push(Figures { implementation, variant, kem, cycles, stacks, flash });
            }
        }
        if implementation == OURS {
            let (table, kem) = ("planted_512", kemtls_micro::ML_KEM_512);
            let image = builder.link(&library, table)?;
            leaks::finds_the_planted(&mut Emulated::new(emulator, &image, table, kem)?)?;
        }
    }
    Ok(all)
}

/// Checks our ML-KEM on a core that is traced and not timed.
pub(super) fn trace(builder: &Builder, library: &Path, tracer: &mut Emulator) -> Result<()> {
    for kem in VARIANTS[0].levels {
        let table = format!("kemtls_micro_0_{}", kem.level());
        let image = builder.link(library, &table)?;
        let mut emulated = Emulated::new(tracer, &image, &table, kem)?;
        agrees_with_aws_lc(&mut emulated)?;
        let mut faults = leaks::of_kem(&mut emulated)?;
        faults.extend(leaks::on_the_stack(&mut emulated)?);
        ensure!(faults.is_empty(), "ML-KEM-{}: {}", kem.level(), faults.join("; "));
    }
    let (table, kem) = ("planted_512", kemtls_micro::ML_KEM_512);
    let image = builder.link(library, table)?;
    leaks::finds_the_planted(&mut Emulated::new(tracer, &image, table, kem)?)
}

/// Measures cycles and stack, for one fixed seed. Each answer must be that of the portable code.
fn measure(emulated: &mut Emulated) -> Result<[[usize; 3]; 2]> {
    let (seed, mut host) = (Vec::from_iter(0..96), emulated.kem);
    let keys = emulated.generate(&seed[..64])?;
    ensure!(keys == Operations::generate(&mut host, &seed[..64])?, "the keys are wrong");
    let sent = emulated.encapsulate(&keys.0, &seed[64..])?;
    ensure!(sent == host.encapsulate(&keys.0, &seed[64..])?, "the encapsulation is wrong");
    ensure!(emulated.decapsulate(&keys.1, &sent.0)? == sent.1, "the decapsulation is wrong");
    let last = emulated.last.each_ref();
    Ok([last.map(|call| number(call, "cycles")), last.map(|call| bytes(call, "stack").len())])
}

/// Shows that the measured code makes FIPS 203's checks on keys, so that the figures include them.
fn refuses_bad_keys(emulated: &mut Emulated) -> Result<()> {
    let (mut public_key, mut private_key) = Operations::generate(&mut { emulated.kem }, &[1; 64])?;
    // This damages the public key's last coefficient, and the last byte of the private key's hash.
    for key in [&mut public_key, &mut private_key] {
        let at = key.len() - 33;
        key[at] = if key[at] == 0xFF { 0xFE } else { 0xFF };
    }
    let refused = |result: Result<Vec<u8>>| result.is_err_and(|error| error.is::<Refused>());
    let sent = emulated.encapsulate(&public_key, &[2; 32]).map(|(_, secret)| secret);
    ensure!(refused(sent), "a bad public key was not refused");
    ensure!(refused(emulated.decapsulate(&private_key, &[])), "a bad private key was not refused");
    Ok(())
}

fn agrees_with_aws_lc(emulated: &mut Emulated) -> Result<()> {
    let algorithm = match emulated.kem.level() {
        512 => &aws::ML_KEM_512,
        768 => &aws::ML_KEM_768,
        _ => &aws::ML_KEM_1024,
    };
    let mut seed = [0; 96];
    aws_lc_rs::rand::fill(&mut seed)?;
    let disagreement = format!("AWS-LC disagrees, from the seed {}", hex(seed));

    let (public_key, private_key) = emulated.generate(&seed[..64])?;
    let (ciphertext, secret) = EncapsulationKey::new(algorithm, &public_key)?.encapsulate()?;
    let received = emulated.decapsulate(&private_key, ciphertext.as_ref())?;
    ensure!(received == secret.as_ref(), "{disagreement}");

    let theirs = DecapsulationKey::new(algorithm, &private_key)?;
    let (mut ciphertext, secret) = emulated.encapsulate(&public_key, &seed[64..])?;
    ensure!(theirs.decapsulate(ciphertext[..].into())?.as_ref() == secret, "{disagreement}");
    *ciphertext.last_mut().unwrap() ^= 1;
    let rejection = emulated.decapsulate(&private_key, &ciphertext)?;
    ensure!(theirs.decapsulate(ciphertext[..].into())?.as_ref() == rejection, "{disagreement}");
    Ok(())
}

/// The emulated KEM ran, and refused its input.
#[derive(Debug, thiserror::Error)]
#[error("the input was refused")]
struct Refused;

/// One KEM of `firmware/kem-bench` in the emulator, called through its table of functions.
pub(super) struct Emulated<'a> {
    emulator: &'a mut Emulator,
    pub(super) program: Loaded<'a>,
    table: usize,
    /// The same KEM, compiled for the host.
    pub(super) kem: Kem,
    pub(super) trace: bool,
    /// The emulator's last answer for each operation.
    pub(super) last: [Value; 3],
}

impl<'a> Emulated<'a> {
    fn new(emulator: &'a mut Emulator, image: &'a Image, table: &str, kem: Kem) -> Result<Self> {
        let (program, table) = (Loaded::new(image, &image.flash)?, image.address(table)?);
        Ok(Self { emulator, program, table, kem, trace: false, last: Default::default() })
    }

    /// Runs one operation on the buffers, and returns them cut to this level's lengths.
    fn call(&mut self, operation: usize, buffers: [&[u8]; 5]) -> Result<[Vec<u8>; 5]> {
        let padded = buffers
            .iter()
            .zip(BUFFERS)
            .flat_map(|(start, len)| start.iter().copied().chain(std::iter::repeat(0)).take(len));
        let function = self.program.image.word(self.table + 4 * operation);
        let request = json!({ "call": function, "buffers": hex(Vec::from_iter(padded)) });
        let answer = self.emulator.run(&self.program, self.trace, request)?;
        ensure!(answer["accepted"] == true, Refused);
        let (all, kem) = (bytes(&answer, "buffers"), &self.kem);
        self.last[operation] = answer;
        let lens = [64, 32, kem.private_key_len(), kem.public_key_len(), kem.ciphertext_len()];
        Ok(std::array::from_fn(|i| all[BUFFERS[..i].iter().sum()..][..lens[i]].into()))
    }
}

impl Operations for Emulated<'_> {
    fn generate(&mut self, seed: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let [_, _, private_key, public_key, _] = self.call(0, [seed, &[], &[], &[], &[]])?;
        Ok((public_key, private_key))
    }

    fn encapsulate(&mut self, public_key: &[u8], seed: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let [_, secret, _, _, ciphertext] = self.call(1, [seed, &[], &[], public_key, &[]])?;
        Ok((ciphertext, secret))
    }

    fn decapsulate(&mut self, private_key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
        let [_, secret, ..] = self.call(2, [&[], &[], private_key, &[], ciphertext])?;
        Ok(secret)
    }
}
